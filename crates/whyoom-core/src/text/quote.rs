//! Quotes a span as evidence: a short piece of the user's own line, free of secrets.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::document::{Document, Span};
use super::fold::fold;
use super::secrets::{REDACTED, Rule};
use super::style::inert;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Evidence {
    pub file: String,
    /// Counted from 1.
    pub line: u64,
    /// Which line of the log it is, where an export has several on this line.
    #[serde(skip)]
    pub(crate) part: usize,
    /// A part of that line, with `…` for a cut and `[redacted]` for a secret.
    pub text: String,
    /// The characters of `text` that matter, as start and end.
    pub mark: Option<[usize; 2]>,
    /// What the marked part shows.
    pub note: Option<String>,
}

/// The length that a quote aims for, and the most of it that may be marked.
const QUOTE_BYTES: usize = 110;
const MARK_BYTES: usize = 150;

/// The secrets of a document.
#[derive(Clone, Default)]
pub(super) struct Hidden {
    /// In [`Document::written`], in order.
    ranges: Vec<Range<usize>>,
    values: Vec<String>,
}

impl Document {
    /// Comes after the last line is added, and before any is quoted: one line may show that another holds a secret.
    pub fn find_secrets(&mut self, rule: &Rule) {
        let (secrets, values) = rule.secrets_and_values(self.written());
        self.hidden = Hidden {
            ranges: secrets.into_iter().map(|secret| secret.range).collect(),
            values,
        };
    }

    /// A text that may hold pieces of this document, without their secrets.
    pub fn redact(&self, text: &str) -> String {
        let rule = Rule {
            known: &self.hidden.values,
            ..Rule::PLAIN
        };
        rule.redact(text)
    }

    /// A range of [`Self::written`], with its secrets replaced.
    pub(super) fn shown(&self, part: Range<usize>) -> String {
        let (written, ranges) = (self.written(), &self.hidden.ranges);
        let first = ranges.partition_point(|secret| secret.end <= part.start);
        let (mut shown, mut at) = (String::new(), part.start);
        for secret in ranges[first..]
            .iter()
            .take_while(|secret| secret.start.max(part.start) < part.end)
        {
            shown.extend([&written[at..secret.start.max(at)], REDACTED]);
            at = secret.end.min(part.end);
        }
        inert(&(shown + &written[at..part.end]))
    }

    /// The line above a span, where its own is too short to say anything alone, as `Killed` is.
    pub fn context_of(&self, span: Span) -> Option<Span> {
        let index = self
            .lines
            .partition_point(|line| line.folded_start <= span.start)
            .checked_sub(1)?;
        let (above, line) = (self.lines.get(index.checked_sub(1)?)?, &self.lines[index]);
        (line.written.len() < 16 && above.file == line.file).then_some(Span {
            start: above.folded_start,
            end: above.folded_start,
        })
    }

    pub fn quote(&self, span: Span, note: Option<String>) -> Option<Evidence> {
        let line = self.lines.get(
            self.lines
                .partition_point(|line| line.folded_start <= span.start)
                .checked_sub(1)?,
        )?;
        let text = &self.written()[line.written.clone()];
        let mark = written_range(
            text,
            span.start - line.folded_start..span.end.saturating_sub(line.folded_start),
        );
        let window = window(text, &mark);
        let offset = line.written.start;
        let shown =
            |part: Range<usize>| closed_up(&self.shown(offset + part.start..offset + part.end));

        let opening = if text[..window.start].trim().is_empty() {
            ""
        } else {
            "… "
        };
        let closing = if text[window.end..].trim().is_empty() {
            ""
        } else {
            " …"
        };
        let before = opening.to_owned() + shown(window.start..mark.start).trim_start();
        let marked = shown(mark.clone());
        let start = before.chars().count();
        Some(Evidence {
            file: self.files[line.file].clone(),
            line: line.number,
            part: line.part,
            text: format!(
                "{before}{marked}{}{closing}",
                shown(mark.end..window.end).trim_end()
            ),
            mark: Some([start, start + marked.chars().count()]),
            note,
        })
    }
}

/// Where a range of the folded line lies in the line as written.
fn written_range(text: &str, folded: Range<usize>) -> Range<usize> {
    let (mut length, mut start, mut end) = (0, None, None);
    fold(text, |c, offset| {
        start = start.or((length >= folded.start).then_some(offset));
        end = end.or((length >= folded.end).then_some(offset));
        length += c.len_utf8();
    });
    let start = start.unwrap_or(text.len());
    let end = text
        .floor_char_boundary(end.unwrap_or(text.len()).min(start + MARK_BYTES))
        .max(start);
    start..start + text[start..end].trim_end().len()
}

/// The mark with whole words on both sides.
fn window(text: &str, mark: &Range<usize>) -> Range<usize> {
    let spare = QUOTE_BYTES.saturating_sub(mark.len());
    let after = (text.len() - mark.end).min(spare - mark.start.min(spare * 3 / 5));
    let mut start = text.ceil_char_boundary(mark.start.saturating_sub(spare - after));
    let mut end = text.floor_char_boundary(mark.end + after);
    if start > 0 {
        start += text[start..mark.start]
            .find(' ')
            .map_or(0, |space| space + 1);
    }
    if end < text.len() {
        end = text[mark.end..end]
            .rfind(' ')
            .map_or(end, |space| mark.end + space);
    }
    start..end
}

/// With each run of spaces made one.
fn closed_up(text: &str) -> String {
    let mut closed = String::new();
    for c in text.chars() {
        if c != ' ' || !closed.ends_with(' ') {
            closed.push(c);
        }
    }
    closed
}
