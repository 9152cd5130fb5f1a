//! Strips what a terminal, a log collector or a mail reader put around a line.

use std::borrow::Cow;

use super::export::TRACEBACKS;
use super::origin::find;
use super::prefixes::{after_prefix, after_time_columns};

/// No real prefix is longer, and none is nested deeper.
const PREFIX_REACH: usize = 200;
const MOST_PREFIXES: usize = 8;

/// What the program itself wrote on this line.
pub fn unwrap_line(raw: &str) -> String {
    let mut line = plain(after_time_columns(raw.trim_start_matches('\u{feff}')));
    for _ in 0..MOST_PREFIXES {
        let start = &line[..line.floor_char_boundary(PREFIX_REACH)];
        if let Some(message) = json_message(&line) {
            line = plain(&message);
        } else if let Some(rest) = after_prefix(start) {
            line.drain(..start.len() - rest.len());
        } else {
            break;
        }
    }
    line
}

/// The program that the journal names as the writer of a line.
pub fn journal_program(raw: &str) -> Option<&str> {
    let before = &raw[..find(&raw[..raw.floor_char_boundary(PREFIX_REACH)], "]: ")?];
    let (program, pid) = before.rsplit(' ').next()?.split_once('[')?;
    pid.parse::<u32>().ok().map(|_| program)
}

/// The line less colours and controls. The states of a progress bar stay, side by side.
fn plain(raw: &str) -> String {
    let raw = raw.trim_start_matches('\u{feff}').trim_end();
    if !raw.bytes().any(|byte| byte.is_ascii_control())
        && (raw.is_ascii() || !raw.contains('\u{a0}'))
    {
        return raw.to_owned();
    }
    let uncoloured: Cow<str> = if raw.contains('\x1b') {
        anstream::adapter::strip_str(raw).to_string().into()
    } else {
        raw.into()
    };
    let spaced = uncoloured
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    spaced.filter(|c| !c.is_control()).collect()
}

/// The text inside a collector's line of JSON. A program's own JSON stays whole, since its other fields tell much.
fn json_message(line: &str) -> Option<String> {
    /// A key that only a collector writes, and where its text is.
    const COLLECTORS: [(&str, &str); 9] = [
        ("\"log\"", "/log"),
        ("\"MESSAGE\"", "/MESSAGE"),
        ("\"line\"", "/line"),
        ("\"textPayload\"", "/textPayload"),
        ("\"jsonPayload\"", "/jsonPayload/message"),
        ("\"@message\"", "/@message"),
        ("\"@timestamp\"", "/message"),
        ("\"logStreamName\"", "/message"),
        ("\"_raw\"", "/result/_raw"),
    ];
    if !line.starts_with('{') {
        return None;
    }
    let mut present = COLLECTORS
        .iter()
        .filter(|(key, _)| line.contains(key))
        .peekable();
    present.peek()?;
    let record: serde_json::Value = serde_json::from_str(line).ok()?;
    if TRACEBACKS.iter().any(|key| record.get(key).is_some()) {
        return None;
    }
    let text = present.find_map(|(_, place)| record.pointer(place)?.as_str())?;
    let is_line_number = text.parse::<u32>().is_ok() && record.get("line").is_some();
    (!is_line_number).then(|| text.to_owned())
}

/// The width at which a terminal broke these lines in mid-word, if one did. Wrapping between words, by contrast,
/// leaves more lines just short of the width than exactly at it.
pub fn terminal_width(lines: &[String]) -> Option<usize> {
    let widths: Vec<usize> = lines
        .iter()
        .filter(|line| !is_table_row(line))
        .map(|line| line.chars().count())
        .collect();
    let widest = widths
        .iter()
        .copied()
        .max()
        .filter(|widest| (60..=300).contains(widest))?;
    // One message, repeated, has one length by itself.
    let endings = lines
        .iter()
        .filter(|line| line.chars().count() == widest && !is_table_row(line))
        .map(|line| &line[line.floor_char_boundary(line.len() - 4)..]);
    let full = endings.collect::<std::collections::BTreeSet<&str>>().len();
    let nearly = widths
        .iter()
        .filter(|width| (widest - 8..widest - 1).contains(width))
        .count();
    (full >= 3 && full > 2 * nearly).then_some(widest)
}

/// Whether `next` is the rest of `line`, which filled the terminal. Records of one log start alike, so are not.
pub fn runs_on(line: &str, next: &str, width: usize) -> bool {
    line.chars().count() == width && !is_table_row(line) && line.get(..4) != next.get(..4)
}

fn is_table_row(line: &str) -> bool {
    line.ends_with(['|', '+', '=', '│']) || line.trim_start().contains("   ")
}
