//! A log as Grafana, CloudWatch, Kibana, Datadog or Cloud Logging export it, or as a web page shows it.
//!
//! Each form is turned into rows as it streams by, so that an excerpt holds what the program wrote and no markup.

mod csv;
mod fields;
mod html;
mod json;

use std::io::{self, BufRead, Read};

pub use fields::TRACEBACKS;
pub use json::time_of_json;

use super::excerpt::{Excerpt, line_ends};

/// The longest row of CSV, string of JSON, and tag or run of text in HTML.
const LONGEST_PART: usize = 1 << 20;
/// A CRLF counts twice.
const MOST_LINES_ABOVE: usize = 100;
const SEPARATOR: char = '\x1f';
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Export {
    form: Form,
    /// The bytes of a title, a code fence or a person's words above it.
    preamble: usize,
}

enum Form {
    Csv(csv::Layout),
    Json,
    Html,
}

impl Export {
    /// By the first bytes of a file.
    pub fn of(head: &[u8]) -> Option<Self> {
        let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
        let whole = |form| Self { form, preamble: 0 };
        if html::is_page(head) {
            return Some(whole(Form::Html));
        }
        let mut preamble = 0;
        for line in head
            .split_inclusive(|byte| b"\r\n".contains(byte))
            .take(MOST_LINES_ABOVE)
        {
            let rest = &head[preamble..];
            if json::is_export(rest) {
                return Some(Self {
                    form: Form::Json,
                    preamble,
                });
            }
            if let Some(layout) = csv::Layout::under_header(line, rest) {
                return Some(Self {
                    form: Form::Csv(layout),
                    preamble,
                });
            }
            preamble += line.len();
        }
        csv::Layout::of_bare_rows(head).map(Form::Csv).map(whole)
    }

    pub fn read(self, mut input: impl BufRead, excerpt: &mut Excerpt) -> io::Result<()> {
        excerpt.is_export = true;
        if input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
        }
        let mut put = |row: Row| row.add_to(excerpt);
        let mut source = Source { input, line: 1 };
        let mut preamble = vec![0; self.preamble];
        source.input.read_exact(&mut preamble)?;
        for line in String::from_utf8_lossy(&preamble).lines() {
            put(Row::untimed(source.line, line));
            source.line += 1;
        }
        let ending = match self.form {
            Form::Csv(layout) => layout.read(&mut source, &mut put)?,
            Form::Json => json::read(&mut source, &mut put)?,
            Form::Html => html::read(&mut source, &mut put)?,
        };
        let line = source.line;
        while source.pass_line(&mut put)? {}
        if let Ending::PastALimit(what) = ending {
            excerpt.remarks.push(format!(
                "has {what} at line {line}. The rest of it was read as plain text."
            ));
        }
        Ok(())
    }
}

/// Why a reader stopped. Whatever is left of the file is read as plain text.
enum Ending {
    Done,
    PastALimit(&'static str),
}

/// What a program wrote, and where and when the export has it.
pub struct Row<'a> {
    pub line: u64,
    /// [`Row::GOES_ON`] for the later lines of an entry, and empty for text that is in no entry.
    pub time: &'a str,
    pub text: &'a str,
}

impl<'a> Row<'a> {
    pub const GOES_ON: &'static str = "+";

    fn untimed(line: u64, text: &'a str) -> Self {
        Self {
            line,
            time: "",
            text,
        }
    }

    /// Only the first line of a message has the time, so that its lines stay together.
    fn add_to(&self, excerpt: &mut Excerpt) {
        let mut time = self.time.replace(char::is_control, " ");
        for text in self.text.trim_end().split('\n') {
            if excerpt.is_blank() && text.trim().is_empty() {
                continue;
            }
            let encoded = format!("{}{SEPARATOR}{time}{SEPARATOR}{text}\n", self.line);
            excerpt.feed(encoded.as_bytes());
            if !time.is_empty() {
                Self::GOES_ON.clone_into(&mut time);
            }
        }
    }

    pub fn decode(encoded: &'a str) -> Option<Self> {
        let mut parts = encoded.splitn(3, SEPARATOR);
        Some(Self {
            line: parts.next()?.parse().ok()?,
            time: parts.next()?,
            text: parts.next()?,
        })
    }
}

type Put<'a> = &'a mut dyn FnMut(Row);

/// A file, and the line that has been reached in it.
struct Source<R> {
    input: R,
    line: u64,
}

impl<R: BufRead> Source<R> {
    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    /// Passes the byte that was peeked at.
    fn pass(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.input.consume(1);
    }

    /// Adds to `part` up to and with the next `end`, within the limit. Returns whether it came.
    fn read_until(&mut self, end: u8, part: &mut Vec<u8>) -> io::Result<bool> {
        let before = part.len();
        let room = LONGEST_PART.saturating_sub(before) as u64;
        (&mut self.input).take(room).read_until(end, part)?;
        self.line += line_ends(&part[before..]);
        Ok(part[before..].last() == Some(&end))
    }

    /// Gives the rest of the line as it is. Returns false at the end of the file.
    fn pass_line(&mut self, put: Put) -> io::Result<bool> {
        let (line, mut text) = (self.line, Vec::new());
        self.read_until(b'\n', &mut text)?;
        put(Row::untimed(line, &String::from_utf8_lossy(&text)));
        Ok(!text.is_empty())
    }
}
