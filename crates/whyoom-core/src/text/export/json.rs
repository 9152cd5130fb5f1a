//! A JSON document with a list of entries, at any depth and on any number of lines.
//!
//! It is walked, and not parsed into values, since it may be larger than memory or cut short, and since a quote needs
//! its line.

use std::io::{self, BufRead};

use super::fields::Field;
use super::{Ending, LONGEST_PART, Put, Row, Source};
use crate::json::DEEPEST;
use crate::text::time::Time;

pub fn is_export(head: &[u8]) -> bool {
    if !matches!(head, [b'[' | b'{', ..]) {
        return false;
    }
    let mut source = Source {
        input: head,
        line: 1,
    };
    let mut has_entry = false;
    let mut put = |row: Row| has_entry |= Time::of_cell(row.time).is_some();
    read(&mut source, &mut put).is_ok() && has_entry
}

/// The time in a line of JSON, as collectors write one for each line of a log.
pub fn time_of_json(line: &str) -> Option<Time> {
    if !line.starts_with('{') {
        return None;
    }
    let keys = ["timestamp\":", "\"time\":", "REALTIME_TIMESTAMP\":"];
    let (_, after) = keys.iter().find_map(|key| line.rsplit_once(key))?;
    let mut parts = after.trim_start_matches([' ', '"']).split(['"', ',', '}']);
    Time::of_cell(parts.next()?)
}

pub(super) fn read(source: &mut Source<impl BufRead>, put: Put) -> io::Result<Ending> {
    let mut open = Vec::new();
    let ending = walk(source, &mut open, put);
    // An entry that was cut short still has what came before the cut.
    while !open.is_empty() {
        close(&mut open, put);
    }
    ending
}

fn walk(source: &mut Source<impl BufRead>, open: &mut Vec<Value>, put: Put) -> io::Result<Ending> {
    let mut token = Vec::new();
    while let Some(byte) = source.peek()? {
        let depth = open.len();
        match (byte, open.last_mut()) {
            (b' ' | b'\t' | b'\r' | b'\n', _) | (b':', Some(_)) => {}
            (b'[' | b'{', _) if depth == DEEPEST => {
                return Ok(Ending::PastALimit("more than 64 levels of nesting"));
            }
            (b'[' | b'{', parent) => {
                let value = Value::new(byte == b'[', parent.and_then(|parent| parent.key));
                open.push(value);
            }
            (b']' | b'}', Some(_)) => {
                close(open, put);
                if open.is_empty() {
                    source.pass(byte);
                    break;
                }
            }
            (b',', Some(value)) => value.awaits_key = !value.is_list,
            (b'"', Some(value)) => {
                let line = source.line;
                let is_whole = read_string(source, &mut token)?;
                value.take(&token, line, depth);
                if !is_whole && token.len() >= LONGEST_PART {
                    return Ok(Ending::PastALimit("a string of over 1 MiB"));
                }
                continue;
            }
            (b'-' | b'0'..=b'9' | b't' | b'f' | b'n', Some(value)) => {
                read_literal(source, &mut token)?;
                if byte.is_ascii_digit() && matches!(value.key, Some(Key::Field(Field::Time(_)))) {
                    value.take(&token, source.line, depth);
                }
                continue;
            }
            _ => break,
        }
        source.pass(byte);
    }
    Ok(Ending::Done)
}

/// Leaves the string in `token`, with its escapes and without its quotes. Returns whether its end came.
fn read_string(source: &mut Source<impl BufRead>, token: &mut Vec<u8>) -> io::Result<bool> {
    source.pass(b'"');
    token.clear();
    while source.read_until(b'"', token)? {
        let before_the_quote = token.iter().rev().skip(1);
        if before_the_quote.take_while(|byte| **byte == b'\\').count() % 2 == 0 {
            token.pop();
            return Ok(true);
        }
    }
    Ok(false)
}

/// A number, `true`, `false` or `null`.
fn read_literal(source: &mut Source<impl BufRead>, token: &mut Vec<u8>) -> io::Result<()> {
    token.clear();
    while let Some(byte @ (b'0'..=b'9' | b'a'..=b'z' | b'E' | b'+' | b'-' | b'.')) =
        source.peek()?
        && token.len() < LONGEST_PART
    {
        token.push(byte);
        source.pass(byte);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Field(Field),
    /// CloudWatch's queries give each field as `{"field": NAME, "value": TEXT}`.
    NameOfField,
    /// Loki's entries are lists: `"values": [[TIME, LINE]]`.
    Values,
}

/// A string that may be an entry's time or text.
struct Candidate {
    /// The least is taken: the one nearest to the entry, and then the one with the best name.
    rank: (usize, Field),
    line: u64,
    escaped: Vec<u8>,
}

/// An object or a list that is being read, and the best that it holds so far.
#[derive(Default)]
struct Value {
    is_list: bool,
    is_named_field: bool,
    awaits_key: bool,
    /// What the next string is.
    key: Option<Key>,
    time: Option<Candidate>,
    message: Option<Candidate>,
    traceback: Option<Candidate>,
}

impl Value {
    fn new(is_list: bool, key: Option<Key>) -> Self {
        Self {
            is_list,
            awaits_key: !is_list,
            // Elasticsearch puts each value in a list.
            key: key.filter(|_| is_list),
            ..Self::default()
        }
    }

    fn take(&mut self, string: &[u8], line: u64, depth: usize) {
        let named = || Field::named(string).map(Key::Field);
        if std::mem::take(&mut self.awaits_key) {
            self.key = match string {
                b"field" => Some(Key::NameOfField),
                b"value" if self.is_named_field => self.key,
                b"values" => Some(Key::Values),
                _ => named(),
            };
            return;
        }
        let field = match self.key {
            None => return,
            Some(Key::NameOfField) => {
                (self.key, self.is_named_field) = (named(), true);
                return;
            }
            Some(Key::Values) if self.time.is_none() => Field::Time(0),
            Some(Key::Values) => Field::Message(0),
            Some(Key::Field(field)) => field,
        };
        self.offer(Candidate {
            rank: (depth, field),
            line,
            escaped: string.to_vec(),
        });
    }

    fn offer(&mut self, candidate: Candidate) {
        let best = match candidate.rank.1 {
            Field::Time(_) => &mut self.time,
            Field::Message(_) => &mut self.message,
            Field::Traceback => &mut self.traceback,
        };
        if best.as_ref().is_none_or(|best| candidate.rank < best.rank) {
            *best = Some(candidate);
        }
    }
}

/// An item of a list is an entry. Any other value is a part of the one around it.
fn close(open: &mut Vec<Value>, put: Put) {
    let (Some(value), Some(parent)) = (open.pop(), open.last_mut()) else {
        return;
    };
    if !parent.is_list || value.is_named_field {
        for candidate in [value.time, value.message, value.traceback] {
            candidate.into_iter().for_each(|found| parent.offer(found));
        }
        return;
    }
    let mut time = value.time.map_or(Row::GOES_ON.into(), |time| time.text());
    for part in [value.message, value.traceback].into_iter().flatten() {
        put(Row {
            line: part.line,
            time: &std::mem::replace(&mut time, Row::GOES_ON.into()),
            text: &part.text(),
        });
    }
}

impl Candidate {
    fn text(&self) -> String {
        let escaped = String::from_utf8_lossy(&self.escaped);
        serde_json::from_str(&format!("\"{escaped}\"")).unwrap_or_else(|_| escaped.into_owned())
    }
}
