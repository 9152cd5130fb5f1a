//! What is kept of a command's text, so that it can be edited later.

use super::Launch;
use super::container::ContainerSites;
use super::flags::Flag;
use super::variables::Variable;
use super::words::{DASHES, QUOTES, Span, Word};

/// A command's text, and where its parts stand. Positions count from the start of the text that it was found in.
#[derive(Clone, Debug, Default)]
pub struct Source {
    text: String,
    pub span: Span,
    pub sites: Vec<Site>,
    pub repairs: Vec<Patch>,
    pub unclosed_quote: Option<char>,
    /// The variables set within the command, and where a new one goes.
    pub variables: Vec<Variable>,
    pub variables_at: usize,
    /// Variables from earlier lines that the command depends on, each with whether the engine inherits it.
    pub preamble: Vec<(Variable, bool)>,
    /// The secret values among the variables before it, which those of the preamble may have been built from.
    pub secrets: Vec<String>,
    pub container: Option<ContainerSites>,
    pub arguments_end: usize,
    /// New flags are laid out like this one.
    pub last_flag: Option<Word>,
    /// The value of a flag that holds pairs.
    pub group: Option<Span>,
    pub layout: Layout,
    pub manifest: Option<Manifest>,
    /// The command that serves an `ollama run`.
    pub server: Option<Box<Launch>>,
}

/// How arguments are written, with the text that goes between two of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Layout {
    #[default]
    Shell,
    List(String),
    Python(String),
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub kubernetes: bool,
    /// A line break and the indentation of the container's keys.
    pub margin: String,
    /// Where a new variable goes, and its text with `NAME` and `VALUE` to be filled in.
    pub new_variable: Option<(usize, String)>,
}

/// A place where a setting is given.
#[derive(Clone, Debug)]
pub struct Site {
    pub flag: &'static Flag,
    pub whole: Span,
    pub value: Option<Span>,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Argument,
    Variable,
    Group,
}

#[derive(Clone, Debug)]
pub struct Patch {
    pub span: Span,
    pub text: String,
}

impl Site {
    /// Its flag or variable, for a message.
    pub fn name(&self, text: &str) -> String {
        let end = self
            .value
            .as_ref()
            .map_or(self.whole.end, |value| value.start);
        let padding = |c: char| c.is_whitespace() || QUOTES.contains(&c) || "=:,\\".contains(c);
        let name = text[self.whole.start..end]
            .split(padding)
            .rfind(|word| word.len() > 1)
            .unwrap_or_default();
        name.replace(&DASHES[1..], "--")
    }
}

impl Source {
    pub fn keep_text(&mut self, text: &str, span: Span) {
        self.text = text[span.clone()].to_owned();
        self.span = span;
    }

    pub fn holds(&self, span: &Span) -> bool {
        self.span.start <= span.start && span.end <= self.span.end
    }

    pub fn slice(&self, span: Span) -> &str {
        if self.holds(&span) {
            &self.text[span.start - self.span.start..span.end - self.span.start]
        } else {
            ""
        }
    }
}
