//! An engine's arguments, and where they end when prose or a log follows them.

use super::flags::{Dialect, Flag, Form, MODEL, Meaning};
use super::reader::Reader;
use super::source::{Layout, Place, Site};
use super::value::Value;
use super::variables::{Scope, Variable, is_unresolved};
use super::words::{Gap, QUOTES, Span, Word, Words, after_equals, unquoted};
use super::{Program, Setting};

/// A variable of flags may be used many times over.
const MOST_FLAGS: usize = 512;

/// The value of a flag: its text and its place.
type Given = (String, Span);

impl Reader<'_> {
    /// Reads what follows the name of `program`. `None` if that shows it to be something else.
    pub fn arguments(&mut self, program: &'static Program, words: &mut Words) -> Option<()> {
        self.launch.program = program;
        if let Some(verb) = words.next_if(|word| word.text == "serve") {
            self.take(&verb);
        }
        self.source.arguments_end = self.taken_to;
        while self.argument(words).is_some() {
            self.source.arguments_end = self.taken_to;
        }
        if !(program.complete)(self) {
            return None;
        }
        Some(())
    }

    fn argument(&mut self, words: &mut Words) -> Option<()> {
        if self.recognised + self.launch.unknown_flags.len() >= MOST_FLAGS {
            return None;
        }
        let dialect = self.launch.program.dialect;
        if let Some(word) = words.next_if(|word| is_flag_of(dialect, word)) {
            self.flag(&word, words);
            return Some(());
        }
        let before_flag = words
            .peek(1)
            .is_some_and(|next| next.flag().is_some() && next.gap < Gap::BlankLine);
        let ends_line = words.peek(1).is_none_or(|next| !next.on_same_line());
        let wants_model = self.launch.program.positional_model && !self.has_model();
        let alone = before_flag || (ends_line && self.starts_line());
        if let Some(word) =
            words.next_if(|word| wants_model && names_model(word, alone) && !self.holds_flags(word))
        {
            self.take(&word);
            let span = unquoted(self.text, word.span.clone());
            let name = self
                .scope
                .expand(word.text.trim_end_matches([',', '.', ':']));
            self.given.push((
                Site {
                    flag: &MODEL,
                    whole: word.span,
                    value: Some(span),
                    place: Place::Argument,
                },
                name,
            ));
            return Some(());
        }
        let is_mode = |word: &Word| dialect.bare_words.contains(&word.text.as_str());
        let is_variable = |word: &Word| {
            let splatted = word
                .text
                .strip_prefix('@')
                .is_some_and(|name| self.scope.get(name).is_some());
            word.text.len() > 1
                && (word.text.starts_with(['$', '%']) || splatted)
                && word.on_same_line()
        };
        let word = words.next_if(|word| is_mode(word) || is_variable(word))?;
        self.take(&word);
        // The script's own arguments are taken to be none.
        if !is_mode(&word) && !["$@", "${@}", "$*", "%*"].contains(&word.text.as_str()) {
            self.variable_of_flags(&word);
        }
        Some(())
    }

    fn has_model(&self) -> bool {
        self.given
            .iter()
            .any(|(site, _)| site.flag.1 == Setting::Model)
    }

    fn starts_line(&self) -> bool {
        let before = self.text[..self.launch.span.start].trim_end_matches(' ');
        before.is_empty() || before.ends_with(['\n', '$', '#', '>', '%', '`', '&', '❯'])
    }

    fn holds_flags(&self, word: &Word) -> bool {
        let value = self.scope.expand(&word.text);
        value.trim_start_matches(['(', ' ', '\n']).starts_with('-')
    }

    /// `$ARGS`, read where the script sets it, or else from its value.
    fn variable_of_flags(&mut self, word: &Word) {
        let name = word
            .text
            .trim_matches(['$', '{', '}', '%', '@'])
            .trim_end_matches("[@]");
        let variable = self.scope.get(name);
        let is_whole =
            |variable: &&Variable| self.text[variable.value_span.clone()] == variable.value;
        if let Some(variable) = variable.filter(is_whole).filter(|_| !self.in_variable) {
            let mut span = variable.value_span.clone();
            span.start = span.end - variable.value.trim_start_matches(['@', '(']).len();
            let taken_to = self.taken_to;
            self.arguments_within(span);
            self.taken_to = taken_to;
            return;
        }
        let value = variable.map_or_else(
            || self.scope.expand(&word.text),
            |variable| variable.value.clone(),
        );
        let value = value.trim_start_matches(['@', '(']);
        if is_unresolved(value.split_whitespace().next().unwrap_or_default()) {
            return self.launch.unread.push(word.text.clone());
        }
        // It is one more value of a flag, such as a second key.
        if self.has_model()
            && !value.contains(char::is_whitespace)
            && !value.starts_with(['-', '"', '\''])
        {
            return;
        }
        // The value is already filled in.
        let scope = Scope::default();
        let mut inner = Reader::new(self.lexicon, value, &scope);
        inner.launch.program = self.launch.program;
        inner.arguments_within(0..value.len());
        let elsewhere = |(site, value): (Site, String)| {
            (
                Site {
                    whole: 0..0,
                    value: None,
                    ..site
                },
                value,
            )
        };
        self.given.extend(inner.given.into_iter().map(elsewhere));
        self.recognised += inner.recognised + 1;
        self.launch.unknown_flags.extend(inner.launch.unknown_flags);
        self.launch.unread.extend(inner.launch.unread);
    }

    pub fn arguments_within(&mut self, span: Span) {
        let mut words = Words::new(self.text, span);
        self.in_variable = true;
        while self.argument(&mut words).is_some() {}
        self.in_variable = false;
    }

    fn flag(&mut self, word: &Word, words: &mut Words) {
        let dialect = self.launch.program.dialect;
        let name = word.flag().unwrap_or_default();
        let meaning = dialect.meaning(name);
        self.take_flag(word, dialect.is_short(name));
        if !self.in_variable {
            self.source.last_flag = Some(word.clone());
            if self.text[word.gap_start..word.span.start].starts_with(',') {
                self.source.layout = Layout::List(", ".to_owned());
            }
        }
        self.recognised += usize::from(!matches!(meaning, Meaning::Unknown));
        let value = match word.text.split_once('=') {
            Some((_, value)) => Some((value.to_owned(), after_equals(self.text, word))),
            None => self.value(meaning, words),
        };
        let whole = word.span.start..self.taken_to;
        match (meaning, value) {
            (Meaning::Sets { flag, negated }, None) if flag.is_switch() => {
                self.give(flag, whole, None, &(!negated).to_string())
            }
            (Meaning::Sets { flag, .. }, Some((value, span))) => {
                self.give(flag, whole, Some(span), &value)
            }
            (Meaning::Group, Some((_, span))) => self.group(name, span),
            (Meaning::Harmless { .. }, _) => {}
            _ => self.launch.unknown_flags.push(format!(
                "{}{name}",
                if dialect.is_short(name) { "-" } else { "--" }
            )),
        }
    }

    fn give(&mut self, flag: &'static Flag, whole: Span, value: Option<Span>, text: &str) {
        self.given.push((
            Site {
                flag,
                whole,
                value,
                place: Place::Argument,
            },
            self.scope.expand(text),
        ));
    }

    fn value(&mut self, meaning: Meaning, words: &mut Words) -> Option<Given> {
        let flag_follows = words
            .peek(1)
            .is_some_and(|next| next.flag().is_some() && next.gap < Gap::BlankLine);
        let first = words.next_if(|word| {
            word.flag().is_none()
                && word.gap < Gap::BlankLine
                && match meaning {
                    Meaning::Sets { flag, .. } if flag.is_switch() => is_switch_value(word),
                    Meaning::Harmless { takes_value: false } => is_switch_value(word),
                    Meaning::Unknown => word.on_same_line() || flag_follows,
                    _ => true,
                }
        })?;
        self.take(&first);
        let mut given = (first.text, unquoted(self.text, first.span));
        // `'a=CPU','b=CPU'` is one word to the shell.
        while matches!(meaning, Meaning::Sets { flag, .. } if flag.1 == Setting::TensorOverrides)
            && let Some(word) = words.next_if(|word| {
                &self.text[word.gap_start..word.span.start] == ","
                    && word.flag().is_none()
                    && word.text.contains('=')
            })
        {
            self.take(&word);
            given = (
                format!("{},{}", given.0, word.text),
                given.1.start..word.span.end,
            );
        }
        let more = match meaning {
            Meaning::Sets { flag, .. } if flag.2 != Form::List => 0,
            _ => further_values(&given.0, words),
        };
        for word in words.take(more) {
            self.take(&word);
            given = (
                format!("{},{}", given.0, word.text),
                given.1.start..word.span.end,
            );
        }
        Some(given)
    }

    /// The pairs of `{"key": value}` or `key=value;key=value`.
    pub fn group(&mut self, name: &str, span: Span) {
        let mut at = span.start;
        for pair in self.text[span.clone()].split_inclusive([',', ';', '{', '}']) {
            let padding =
                |c: char| c.is_whitespace() || QUOTES.contains(&c) || "\\,;{}".contains(c);
            if let Some((key, rest)) = pair.split_once([':', '='])
                && let Some(flag) = self
                    .launch
                    .program
                    .dialect
                    .flag(&format!("{name}.{}", key.trim_matches(padding)))
            {
                let start = at + pair.len() - rest.trim_start_matches(padding).len();
                let value = rest.trim_matches(padding);
                let site = Site {
                    flag,
                    whole: at..start + value.len(),
                    value: Some(start..start + value.len()),
                    place: Place::Group,
                };
                self.given.push((site, self.scope.expand(value)));
            }
            at += pair.len();
        }
        self.source.group = Some(span);
    }
}

fn is_switch_value(word: &Word) -> bool {
    word.text == "auto" || (word.text != "no" && bool::read(&word.text).is_some())
}

/// The further a word stands from the command, the more it must look like one of its flags.
fn is_flag_of(dialect: &Dialect, word: &Word) -> bool {
    word.flag().is_some_and(|name| {
        let long = !word.text.starts_with('-') || word.text.starts_with("--");
        word.on_same_line()
            || (word.gap == Gap::Line && (long || !name.contains('-')))
            || !matches!(dialect.meaning(name), Meaning::Unknown)
    })
}

/// How many more words belong to a list: numbers after a number, or a few names before a flag or the line's end.
fn further_values(first: &str, words: &mut Words) -> usize {
    const MOST_NAMES: usize = 3;
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    if is_number(first) {
        return (0..)
            .take_while(|at| {
                words
                    .peek(*at)
                    .is_some_and(|word| word.on_same_line() && is_number(&word.text))
            })
            .count();
    }
    for names in 0..=MOST_NAMES {
        match words.peek(names) {
            Some(word) if word.flag().is_some() || !word.on_same_line() => return names,
            Some(word) if word.text.starts_with('$') => return names,
            Some(word) if word.text.contains('/') && !word.text.contains('=') => break,
            Some(_) => {}
            None => return names,
        }
    }
    0
}

/// Prose follows `vllm serve` as often as a model does, so a plain word needs to stand `alone`.
fn names_model(word: &Word, alone: bool) -> bool {
    let name = word.text.trim_end_matches([',', '.', ':']);
    let spelled = name.contains(['/', '\\', '$', '%'])
        || (name.contains(char::is_alphabetic)
            && name.contains(|c: char| c.is_ascii_digit() || c == ':'));
    word.gap < Gap::BlankLine
        && !name.starts_with(['[', '('])
        && !name.is_empty()
        && (spelled || (alone && word.on_same_line() && name == word.text))
}
