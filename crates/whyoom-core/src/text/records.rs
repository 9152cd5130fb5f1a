//! The lines of a log with their numbers and times, oldest first.

use super::excerpt::{Excerpt, Passage};
use super::export::{Row, time_of_json};
use super::time::Time;

/// A time that is not in a file's first lines is not its start.
const FIRST_LINES: usize = 100;
/// Times that go back so often were not pasted in pieces, even if most lines have none.
const MANY_STEPS: usize = 8;

pub struct Record<'a> {
    pub number: u64,
    pub time: Option<Time>,
    pub text: &'a str,
}

/// The order in which a file had its lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
    /// An export may have either, and this one's times do not tell.
    Unknown,
}

impl Order {
    /// What follows the file's name in a note.
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::OldestFirst => None,
            Self::NewestFirst => {
                Some("has its newest line first, so it was read from the bottom up.")
            }
            Self::Unknown => Some(
                "has no times that show the order of its rows, so it was read from the top down. If its newest row is \
                 first, export it again with the oldest first.",
            ),
        }
    }
}

pub fn first_time(excerpt: &Excerpt) -> Option<Time> {
    let bytes = &excerpt.kept.first()?.bytes;
    let mut lines = bytes.split(|byte| *byte == b'\n').take(FIRST_LINES);
    lines.find_map(|line| Time::in_prefix(str::from_utf8(line).ok()?))
}

pub fn of_lines(passages: &[Passage]) -> (Vec<Record<'_>>, Order) {
    let mut records = Vec::new();
    for Passage { first_line, text } in passages {
        // A file with no other line ends than carriage returns is not one long progress bar.
        let line_end = if text.trim_end().contains('\n') {
            '\n'
        } else {
            '\r'
        };
        let lines = (*first_line..).zip(text.split(line_end));
        records.extend(lines.map(|(number, text)| Record {
            number,
            time: time_of_json(text).or_else(|| Time::in_prefix(text)),
            text,
        }));
    }
    let order = order_lines(&mut records);
    (records, order)
}

/// An export's collector gave each row a time.
pub fn of_rows(passages: &[Passage]) -> (Vec<Record<'_>>, Order) {
    let (mut records, mut number, mut dated_rows) = (Vec::new(), 1, 0);
    let mut end_of_entries = 0;
    for line in passages.iter().flat_map(|passage| passage.text.lines()) {
        // A passage may start in the middle of a very long row.
        let row = Row::decode(line).unwrap_or(Row {
            line: number,
            time: "",
            text: line,
        });
        number = row.line;
        if !row.time.is_empty() {
            dated_rows += usize::from(row.time != Row::GOES_ON);
            end_of_entries = records.len() + 1;
        }
        records.push(Record {
            number,
            time: Time::of_cell(row.time),
            text: row.text,
        });
    }
    let steps = Steps::of(&records);
    if steps.back + steps.forward > 0 {
        let below = records.split_off(end_of_entries);
        let order = order_rows(&mut records, steps);
        records.extend(below);
        return (records, order);
    }
    for record in &mut records {
        record.time = Time::in_prefix(record.text);
    }
    let is_unknown = dated_rows > 1 && Steps::of(&records).forward == 0;
    let order = match order_lines(&mut records) {
        Order::OldestFirst if is_unknown => Order::Unknown,
        order => order,
    };
    (records, order)
}

/// How often the time goes each way from one line to the next.
#[derive(Clone, Copy)]
struct Steps {
    back: usize,
    forward: usize,
}

impl Steps {
    fn of(records: &[Record]) -> Self {
        let times = records.iter().filter_map(|record| record.time).collect();
        let times: Vec<Time> = Time::in_one_calendar(times).collect();
        Self {
            back: times.windows(2).filter(|pair| pair[1] < pair[0]).count(),
            forward: times.windows(2).filter(|pair| pair[1] > pair[0]).count(),
        }
    }
}

fn order_rows(records: &mut Vec<Record>, steps: Steps) -> Order {
    let is_newest_first = steps.back > steps.forward;
    if is_newest_first {
        reverse_entries(records);
    }
    // Loki gives each stream apart, such as standard output and standard error.
    let mut times = records.iter().filter_map(|record| record.time);
    if times.all(|time| time.year.is_some()) {
        let mut entries = entries(std::mem::take(records));
        entries.sort_by_key(|entry| entry[0].time);
        records.extend(entries.into_iter().flatten());
    }
    if is_newest_first {
        Order::NewestFirst
    } else {
        Order::OldestFirst
    }
}

/// Turns a log round if its times run backwards. A post whose pieces are in another order stays as it is.
fn order_lines(records: &mut Vec<Record>) -> Order {
    let Steps { back, forward } = Steps::of(records);
    if back < 2 || back <= 4 * forward {
        return Order::OldestFirst;
    }
    let timed = records.iter().filter(|record| record.time.is_some());
    let written = records
        .iter()
        .filter(|record| !record.text.trim().is_empty());
    if back < MANY_STEPS && timed.clone().count() * 2 <= written.count() {
        return Order::OldestFirst;
    }
    // A collector starts each entry with its time, as `journalctl --reverse` does, and leaves an entry's own lines in
    // order. Where the times are the program's, each line was an entry.
    let starts_with_its_time = |record: &Record| {
        let mut words = record.text.split_ascii_whitespace();
        let is_figure = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        record.text.starts_with(|c: char| c.is_ascii_digit()) || words.nth(1).is_some_and(is_figure)
    };
    if timed.clone().all(starts_with_its_time) {
        reverse_entries(records);
    } else {
        records.reverse();
    }
    Order::NewestFirst
}

/// Each line that has a time, with those after it that have none.
fn entries(records: Vec<Record>) -> Vec<Vec<Record>> {
    let mut entries: Vec<Vec<Record>> = Vec::new();
    for record in records {
        match entries.last_mut() {
            Some(entry) if record.time.is_none() => entry.push(record),
            _ => entries.push(vec![record]),
        }
    }
    entries
}

/// What stands above the first entry stays there.
fn reverse_entries(records: &mut Vec<Record>) {
    let above = records.iter().take_while(|record| record.time.is_none());
    let entries = entries(records.split_off(above.count()));
    records.extend(entries.into_iter().rev().flatten());
}
