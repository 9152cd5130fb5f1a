//! One Python statement that makes a call, such as `model = AutoModel.from_pretrained(…)`, and edits to its keywords.

use std::fmt;

use super::find::MOST_READS;
use super::python::arguments;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// The variable that is assigned, if one is.
    pub target: Option<String>,
    /// With all that stands before its name, such as `AutoModel.from_pretrained`.
    pub function: String,
    arguments: Vec<String>,
    /// What follows on its last line, such as `.to("cuda")`.
    pub chain: String,
    is_on_several_lines: bool,
}

/// A statement's start is looked for no further back than this.
const LONGEST_START: usize = 256;

impl Statement {
    /// The whole statements that call a function whose name ends in `name`, in a script or a traceback; last first.
    pub fn calling<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Self> + 'a {
        memchr::memmem::rfind_iter(text.as_bytes(), name)
            .take(MOST_READS)
            .filter_map(move |at| Self::at(text, at + name.len()))
    }

    fn at(text: &str, bracket: usize) -> Option<Self> {
        if !text[bracket..].starts_with('(') {
            return None;
        }
        let before = &text[text.ceil_char_boundary(bracket.saturating_sub(LONGEST_START))..bracket];
        let start = without_line_number(before.rsplit('\n').next()?);
        let (target, function) = match start.split_once('=') {
            Some((target, function)) => (Some(target.trim()), function.trim()),
            None => (None, start),
        };
        if !is_dotted_name(function) || !target.is_none_or(is_dotted_name) {
            return None;
        }
        let (spans, end) = arguments(text, bracket + 1)?;
        let arguments: Vec<String> = spans.into_iter().map(|span| text[span].into()).collect();
        let rest = &text[end..text.floor_char_boundary(end + LONGEST_START)];
        let chain = rest.split(['\n', '#']).next()?.trim();
        let is_whole = chain.is_empty() || chain.starts_with('.') && chain.ends_with(')');
        if !is_whole || !arguments.iter().all(|argument| is_plain(argument)) {
            return None;
        }
        Some(Self {
            target: target.map(str::to_owned),
            function: function.to_owned(),
            arguments,
            chain: chain.to_owned(),
            is_on_several_lines: text[bracket..end].contains('\n'),
        })
    }

    fn position(&self, keyword: &str) -> Option<usize> {
        self.arguments.iter().position(|argument| {
            argument
                .split_once('=')
                .is_some_and(|(name, _)| name.trim_end() == keyword)
        })
    }

    /// The keyword's value, as it is written.
    pub fn value(&self, keyword: &str) -> Option<&str> {
        let (_, value) = self.arguments[self.position(keyword)?].split_once('=')?;
        Some(value.trim_start())
    }

    pub fn with(mut self, keyword: &str, value: impl fmt::Display) -> Self {
        let argument = format!("{keyword}={value}");
        match self.position(keyword) {
            Some(position) => self.arguments[position] = argument,
            None => self.arguments.push(argument),
        }
        self
    }

    pub fn with_first(mut self, value: &str) -> Self {
        self.arguments
            .splice(..self.arguments.len().min(1), [value.to_owned()]);
        self
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(target) = &self.target {
            write!(f, "{target} = ")?;
        }
        let arguments = if self.is_on_several_lines {
            format!("\n    {},\n", self.arguments.join(",\n    "))
        } else {
            self.arguments.join(", ")
        };
        write!(f, "{}({arguments}){}", self.function, self.chain)
    }
}

/// IPython shows a cell's lines as `----> 4 model = …`.
fn without_line_number(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '-', '>'])
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim()
}

fn is_dotted_name(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
}

/// `**options` hides keywords. The other tests fail where a string was cut, or where a traceback shows only a call's
/// first line, or numbers each line.
fn is_plain(argument: &str) -> bool {
    let is_closed = |quote| argument.matches(quote).count().is_multiple_of(2);
    let is_numbered = argument
        .split_once(' ')
        .is_some_and(|(first, _)| first.parse::<u32>().is_ok() || first.ends_with("->"));
    !argument.starts_with('*')
        && !argument.contains("File \"")
        && !is_numbered
        && is_closed('"')
        && is_closed('\'')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str) -> Option<String> {
        let statement = Statement::calling(text, "load").next()?;
        Some(statement.with("bits", 4).to_string())
    }

    #[test]
    fn a_keyword_is_replaced_or_added_and_the_rest_is_kept() {
        let cases = [
            (
                "x = A.load(p, bits = 16).eval()  # now",
                "x = A.load(p, bits=4).eval()",
            ),
            (
                "----> 7 self.x = A.load('a/b', m={0: f(1, 2)})",
                "self.x = A.load('a/b', m={0: f(1, 2)}, bits=4)",
            ),
            (
                "  x = A.load(\n    p,  # a path, (local)\n  )\n",
                "x = A.load(\n    p,\n    bits=4,\n)",
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(edited(text).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_statement_that_is_not_all_there_is_left_alone() {
        for text in [
            "    x = A.load(\n  File \"a.py\", line 3, in load\n    y = g(a))\n",
            "----> 1 x = A.load(\n      2     p,\n      3 )\n",
            "x = A.load(p, **options)",
            "x = A.load('a, b')",
            "    return A.load(p)",
            "I call A.load(p) and it fails",
        ] {
            assert_eq!(edited(text), None, "{text}");
        }
    }
}
