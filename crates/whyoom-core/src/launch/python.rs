//! A call such as `LLM(model=…)` in a script, whose keywords are an engine's flags.

use super::find::MOST_READS;
use super::flags::{MODEL, Meaning};
use super::reader::Reader;
use super::source::{Layout, Place, Site};
use super::variables::Scope;
use super::words::{QUOTES, Span, is_variable_name, unquoted};
use super::{Launch, Lexicon, Program};

const LONGEST_CALL: usize = 2 << 10;

/// The calls of the class that `program` names.
pub fn calls(lexicon: &Lexicon, text: &str, program: &'static Program) -> Vec<Launch> {
    let is_word = |at: &usize| !text[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    memchr::memmem::find_iter(text.as_bytes(), &format!("{}(", program.command))
        .filter(is_word)
        .take(MOST_READS)
        .filter_map(|start| call(lexicon, text, program, start))
        .collect()
}

/// Each argument of the call whose bracket opens before `start`, and where the call ends.
pub(super) fn arguments(text: &str, start: usize) -> Option<(Vec<Span>, usize)> {
    let (mut spans, mut from, mut depth, mut in_comment) = (Vec::new(), start, 0, false);
    for (at, c) in text[start..]
        .char_indices()
        .take(LONGEST_CALL)
        .map(|(at, c)| (start + at, c))
    {
        let ends_argument = !in_comment && depth == 0 && matches!(c, ',' | ')' | '#');
        if ends_argument {
            let piece = text[from..at].trim_start();
            spans.extend(
                (!piece.is_empty())
                    .then(|| at - piece.len()..at - piece.len() + piece.trim_end().len()),
            );
        }
        if ends_argument || in_comment {
            from = at + c.len_utf8();
        }
        match c {
            _ if in_comment => in_comment = c != '\n',
            '#' => in_comment = depth == 0,
            ')' if depth == 0 => return Some((spans, at + 1)),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn call(lexicon: &Lexicon, text: &str, program: &'static Program, start: usize) -> Option<Launch> {
    let (spans, end) = arguments(text, start + program.command.len() + 1)?;
    let scope = Scope::default();
    let mut reader = Reader::new(lexicon, text, &scope);
    let last = spans.last()?;
    let indent = text[start..last.start]
        .rsplit_once('\n')
        .map(|(_, indent)| indent)
        .filter(|indent| indent.trim().is_empty());
    reader.source.layout =
        Layout::Python(indent.map_or(", ".to_owned(), |indent| format!(",\n{indent}")));
    (
        reader.launch.span,
        reader.launch.program,
        reader.source.arguments_end,
    ) = (start..end, program, last.end);
    for whole in spans {
        let raw = &text[whole.clone()];
        let keyword = raw
            .split_once('=')
            .filter(|(name, _)| is_variable_name(name.trim_end()));
        let (name, value) = keyword.map_or((None, raw), |(name, value)| {
            (Some(name.trim_end()), value.trim_start())
        });
        let is_literal = value.starts_with(QUOTES)
            || value.starts_with(|c: char| c.is_ascii_digit())
            || matches!(value, "True" | "False" | "None");
        let span = unquoted(text, whole.end - value.len()..whole.end);
        match name.map_or(
            Meaning::Sets {
                flag: &MODEL,
                negated: false,
            },
            |name| program.dialect.meaning(name),
        ) {
            Meaning::Sets { flag, .. } if is_literal => {
                reader.given.push((
                    Site {
                        flag,
                        whole,
                        value: Some(span.clone()),
                        place: Place::Argument,
                    },
                    text[span].to_owned(),
                ));
            }
            Meaning::Group => reader.group(name?, span),
            Meaning::Harmless { .. } => {}
            _ => reader
                .launch
                .unknown_flags
                .extend(name.filter(|name| *name != "model").map(str::to_owned)),
        }
    }
    reader.finish()
}
