//! A table with the time in one column and the line in another.

use std::io::{self, BufRead};

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::fields::{Field, TRACEBACKS};
use super::{Ending, LONGEST_PART, Put, Row, Source, line_ends};
use crate::text::time::Time;

const DELIMITERS: [u8; 3] = *b",;\t";
const MOST_COLUMNS: usize = 4096;

pub struct Layout {
    delimiter: u8,
    /// `None` if it has no header.
    columns: Option<usize>,
    time: usize,
    /// A row's text is in the first of these that is not empty.
    messages: Vec<usize>,
    tracebacks: Vec<usize>,
}

impl Layout {
    /// `table` starts with `line`, which may be its header.
    pub fn under_header(line: &[u8], table: &[u8]) -> Option<Self> {
        let delimiter = DELIMITERS.into_iter().find(|delimiter| {
            let names = || line.split(|byte| byte == delimiter).map(field);
            line.contains(delimiter)
                && names().any(|name| matches!(name, Some(Field::Time(_))))
                && names().any(|name| matches!(name, Some(Field::Message(_))))
        })?;
        let rows = sample(table, delimiter);
        let (header, rows) = rows.split_first()?;
        let mut columns: Vec<(Field, usize)> = Vec::new();
        for (column, name) in header.iter().enumerate() {
            columns.extend(field(name.as_bytes()).map(|field| (field, column)));
        }
        columns.sort();
        let (mut times, mut messages, mut tracebacks) = (Vec::new(), Vec::new(), Vec::new());
        for (field, column) in columns {
            match field {
                Field::Time(_) => times.push(column),
                Field::Message(_) => messages.push(column),
                Field::Traceback if tracebacks.len() < TRACEBACKS.len() => tracebacks.push(column),
                Field::Traceback => {}
            }
        }
        // A spreadsheet rounds a count of nanoseconds to `1.77E+18`.
        let is_readable = |column: &&usize| {
            let mut cells = rows.iter().filter_map(|row| row.get(**column));
            cells.any(|cell| Time::of_cell(cell).is_some())
        };
        let has_times = |column: &&usize| {
            let cell = rows.first().and_then(|row| row.get(**column));
            cell.is_some_and(|cell| cell.len() >= "1/2 3:04".len() && is_mostly_digits(cell))
        };
        let time = times.iter().find(is_readable);
        Some(Self {
            delimiter,
            columns: Some(header.len()),
            time: *time.or_else(|| times.iter().find(has_times))?,
            messages,
            tracebacks,
        })
    }

    /// With no header that we know, most lines must start with a time, and the text is the column with the most words.
    pub fn of_bare_rows(head: &[u8]) -> Option<Self> {
        let lines = head.split(|byte| *byte == b'\n');
        let written = lines.filter(|line| !line.trim_ascii().is_empty());
        let rows = written.clone().filter(|line| is_bare_row(line)).count();
        if rows * 2 <= written.count().saturating_sub(1) {
            return None;
        }
        let mut rows = sample(head, b',');
        rows.retain(|row| Time::of_cell(&row[0]).is_some());
        let letters = |column: &usize| -> usize {
            let cells = rows.iter().filter_map(|row| row.get(*column));
            cells
                .map(|cell| cell.chars().filter(|c| !c.is_ascii_digit()).count())
                .sum()
        };
        Some(Self {
            delimiter: b',',
            columns: None,
            time: 0,
            messages: vec![(1..rows.first()?.len()).max_by_key(letters)?],
            tracebacks: Vec::new(),
        })
    }

    pub(super) fn read(&self, source: &mut Source<impl BufRead>, put: Put) -> io::Result<Ending> {
        let mut table = Table::new(self.delimiter, LONGEST_PART);
        if self.columns.is_some() {
            table.next_row(source)?;
        }
        while let Some((line, cells)) = table.next_row(source)? {
            self.put_row(line, &cells, put);
            if table.is_past_a_limit {
                return Ok(Ending::PastALimit("a row of over 1 MiB or 4,096 columns"));
            }
        }
        Ok(Ending::Done)
    }

    fn put_row(&self, line: u64, cells: &[String], put: Put) {
        let time = cells.get(self.time).map_or("", String::as_str);
        // A sentence below the table may have as many commas as a row, but not one word in the place of the time.
        let lacks_only_its_time = self.columns == Some(cells.len()) && !time.trim().contains(' ');
        let has_time = Time::of_cell(time).is_some() || is_mostly_digits(time);
        let is_row = (has_time || lacks_only_its_time)
            && self.messages.iter().any(|column| *column < cells.len());
        if !is_row {
            let text = cells.join(&char::from(self.delimiter).to_string());
            return put(Row::untimed(line, text.trim_end_matches([',', ';'])));
        }
        // Kibana writes a dash for no value.
        let has_text = |column: &&usize| {
            let cell = cells.get(**column);
            cell.is_some_and(|cell| !["", "-"].contains(&cell.as_str()))
        };
        let message = self.messages.iter().find(has_text);
        let mut time = if has_time { time } else { Row::GOES_ON };
        for &column in message
            .into_iter()
            .chain(self.tracebacks.iter().filter(has_text))
        {
            let above = cells[..column]
                .iter()
                .map(|cell| line_ends(cell.as_bytes()));
            for (line, text) in (line + above.sum::<u64>()..).zip(cells[column].lines()) {
                put(Row { line, time, text });
                time = Row::GOES_ON;
            }
        }
    }
}

fn field(name: &[u8]) -> Option<Field> {
    let name = name.trim_ascii();
    let unquoted = name
        .strip_prefix(b"\"")
        .and_then(|name| name.strip_suffix(b"\""));
    Field::named(unquoted.unwrap_or(name))
}

/// A time in a spelling that we do not know.
fn is_mostly_digits(cell: &str) -> bool {
    cell.bytes().filter(u8::is_ascii_digit).count() * 3 > cell.len()
}

fn is_bare_row(line: &[u8]) -> bool {
    let Some(comma) = memchr::memchr(b',', line) else {
        return false;
    };
    let time = String::from_utf8_lossy(&line[..comma]);
    let is_whole = time
        .trim_matches('"')
        .chars()
        .all(|c| c.is_ascii_digit() || "-:.+TZ ".contains(c));
    let is_bare = match line.get(comma + 1) {
        // Python's logging parts the milliseconds with a comma.
        Some(b'0'..=b'9') => time.ends_with(['"', 'Z']) || time.contains('.'),
        _ => true,
    };
    is_whole
        && is_bare
        && Time::of_cell(time.trim_matches('"')).is_some_and(|time| time.year.is_some())
}

/// The rows in the first bytes of a file.
fn sample(head: &[u8], delimiter: u8) -> Vec<Vec<String>> {
    let mut source = Source {
        input: head,
        line: 1,
    };
    let mut table = Table::new(delimiter, head.len() + 1);
    std::iter::from_fn(|| Some(table.next_row(&mut source).ok()??.1)).collect()
}

/// Reads rows into buffers of a fixed size, since a quote that is never closed would make one row of a whole file.
struct Table {
    reader: Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    is_past_a_limit: bool,
}

impl Table {
    fn new(delimiter: u8, longest_row: usize) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(delimiter).build(),
            text: vec![0; longest_row],
            ends: vec![0; MOST_COLUMNS],
            is_past_a_limit: false,
        }
    }

    /// The line on which it starts, and at least one cell.
    fn next_row(
        &mut self,
        source: &mut Source<impl BufRead>,
    ) -> io::Result<Option<(u64, Vec<String>)>> {
        while let Some(byte @ (b'\r' | b'\n')) = source.peek()? {
            source.pass(byte);
        }
        if self.is_past_a_limit {
            return Ok(None);
        }
        let (line, mut length, mut count) = (source.line, 0, 0);
        loop {
            let input = source.input.fill_buf()?;
            let (text, ends) = (&mut self.text[length..], &mut self.ends[count..]);
            let (result, read, written, ended) = self.reader.read_record(input, text, ends);
            source.line += line_ends(&input[..read]);
            source.input.consume(read);
            (length, count) = (length + written, count + ended);
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::End => return Ok(None),
                ReadRecordResult::Record => break,
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                    self.is_past_a_limit = true;
                    count = MOST_COLUMNS.min(count + 1);
                    self.ends[count - 1] = length;
                    break;
                }
            }
        }
        let (mut cells, mut start) = (Vec::with_capacity(count), 0);
        for &end in &self.ends[..count] {
            cells.push(String::from_utf8_lossy(&self.text[start..end]).into_owned());
            start = end;
        }
        Ok(Some((line, cells)))
    }
}
