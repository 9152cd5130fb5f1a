//! The stored form: a line of JSON for each record. A line that was cut short is not JSON, so it never counts.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use super::{Neighbour, Recording, Sample};
use crate::bytes::Bytes;
use crate::fit::Fit;
use crate::ledger::Verdict;
use crate::machine::snapshot::Snapshot;

const FORMAT: u64 = 1;
const KIND: &str = "whyoom-recording";
const LONGEST_LINE: u64 = 1 << 20;
/// Output is stored in pieces that stay within a line even if every byte needs an escape.
const PIECE: usize = 64 << 10;
/// A rewritten recording keeps this much of the start of the output, and three times as much of its end.
const STORED_OUTPUT_HEAD: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub unix_seconds: u64,
    pub interval_ms: u64,
    /// Quoted for a shell. `watch` has none.
    pub command: Option<String>,
    pub forecast: Option<Forecast>,
}

/// What `fit` expected the command to need of the host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub needed: Bytes,
    pub cache: Bytes,
}

impl Forecast {
    pub fn of(fit: &Fit) -> Option<Self> {
        let host = fit
            .devices
            .last()
            .filter(|_| fit.verdict != Verdict::Unknown)?;
        Some(Self {
            needed: host.used(),
            cache: host.kv_bytes,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    Machine(Box<Snapshot>),
    Sample(Sample),
    Neighbours { ms: u64, processes: Vec<Neighbour> },
    Kernel { ms: u64, text: String },
    Output { line: u64, text: String },
    End(Ending),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub ms: u64,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// The command was told to stop, through whyoom or by its terminal.
    pub asked_to_stop: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    schema: u64,
    #[serde(default)]
    written_by: String,
    #[serde(flatten)]
    start: Start,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error(
        "the recording is damaged, reformatted or cut short in its first line, so it holds nothing"
    )]
    NoHeader,
    #[error(
        "the recording's format ({0}) is newer than this whyoom reads ({FORMAT}); upgrade whyoom"
    )]
    Newer(u64),
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

impl Ending {
    const SIGINT: i32 = 2;
    const SIGABRT: i32 = 6;
    const SIGKILL: i32 = 9;
    const SIGSEGV: i32 = 11;
    const SIGPIPE: i32 = 13;
    const SIGTERM: i32 = 15;

    /// As a shell gives it.
    pub fn status(self) -> i32 {
        self.signal
            .map_or(self.code.unwrap_or(0), |signal| signal.saturating_add(128))
    }

    pub fn is_kill(self) -> bool {
        self.status() == 128 + Self::SIGKILL
    }

    pub fn is_crash(self) -> bool {
        matches!(
            self.status().saturating_sub(128),
            Self::SIGABRT | Self::SIGSEGV
        )
    }

    /// To stop when told to, or when the reader of the output has gone, is no failure.
    pub fn is_failure(self) -> bool {
        match self.status().saturating_sub(128) {
            -128 | Self::SIGINT | Self::SIGPIPE => false,
            ..=3 | Self::SIGTERM => !self.asked_to_stop,
            _ => true,
        }
    }
}

/// What follows "the command".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            None => write!(f, "exited with status {}", self.status()),
            Some(Self::SIGKILL) => f.write_str("was ended by SIGKILL"),
            Some(Self::SIGTERM) => f.write_str("was ended by SIGTERM"),
            Some(Self::SIGABRT) => f.write_str("aborted (SIGABRT)"),
            Some(Self::SIGSEGV) => f.write_str("crashed (SIGSEGV)"),
            Some(signal) => write!(f, "was ended by signal {signal}"),
        }
    }
}

impl Record {
    /// Records for a stretch of output that holds no secrets.
    pub(super) fn of_output(mut line: u64, mut text: &str) -> Vec<Self> {
        let mut records = Vec::new();
        while !text.is_empty() {
            let most = &text[..text.floor_char_boundary(PIECE)];
            let (piece, rest) = text.split_at(most.rfind('\n').map_or(most.len(), |end| end + 1));
            records.push(Self::Output {
                line,
                text: piece.to_owned(),
            });
            line += piece.matches('\n').count() as u64;
            text = rest;
        }
        records
    }

    pub fn to_line(&self) -> String {
        line_of(self)
    }
}

fn line_of(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string") + "\n"
}

impl Recording {
    /// A writer starts afresh with [`Self::lines`] before its file grows past this.
    pub const LARGEST: Bytes = Bytes::mib(16);

    /// Whether a file that starts so is a recording.
    pub fn starts(bytes: &[u8]) -> bool {
        without_mark(bytes).starts_with(format!("{{\"kind\":\"{KIND}\"").as_bytes())
    }

    /// Where a recording starts in a text that a post or a JSON tool may have changed.
    pub(super) fn find(head: &[u8]) -> Option<usize> {
        let kind = memchr::memmem::find(head, format!("\"{KIND}\"").as_bytes())?;
        let start = memchr::memrchr(b'\n', &head[..kind]).map_or(0, |newline| newline + 1);
        let line = without_mark(&head[start..]);
        ["{", "[{", "\"kind\""]
            .iter()
            .any(|opening| line.starts_with(opening.as_bytes()))
            .then_some(start)
    }

    /// The whole recording, as stored.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let start = Start {
            command: self.shown_command(),
            ..self.start.clone()
        };
        let header = Header {
            kind: KIND.into(),
            schema: FORMAT,
            written_by: env!("CARGO_PKG_VERSION").into(),
            start,
        };
        let records = (self.machine.clone().map(Record::Machine).into_iter())
            .chain(
                self.neighbours
                    .iter()
                    .cloned()
                    .map(|(ms, processes)| Record::Neighbours { ms, processes }),
            )
            .chain(
                self.kernel
                    .iter()
                    .cloned()
                    .map(|(ms, text)| Record::Kernel { ms, text }),
            )
            .chain(self.samples.iter().cloned().map(Record::Sample));
        let ending = self.ending.map(|ending| Record::End(ending).to_line());
        [line_of(&header)]
            .into_iter()
            .chain(records.map(|record| record.to_line()))
            .chain(self.output_lines())
            .chain(ending)
    }

    fn output_lines(&self) -> Vec<String> {
        let (mut head, mut tail) = (Vec::new(), std::collections::VecDeque::new());
        let (mut seen, mut in_tail) = (0, 0);
        for passage in self.output.passages() {
            let text = self.shown_output(passage.text.as_bytes());
            for record in Record::of_output(passage.first_line, &text) {
                let line = record.to_line();
                seen += line.len();
                if seen <= STORED_OUTPUT_HEAD {
                    head.push(line);
                    continue;
                }
                in_tail += line.len();
                tail.push_back(line);
                while in_tail > 3 * STORED_OUTPUT_HEAD {
                    in_tail -= tail.pop_front().map_or(in_tail, |line| line.len());
                }
            }
        }
        head.extend(tail);
        head
    }

    /// Reads every whole record. Damaged lines are counted, and records of unknown kinds are passed over.
    pub fn read(mut input: impl BufRead) -> Result<Self, RecordingError> {
        let mut line = Vec::new();
        next_line(&mut input, &mut line)?;
        let header: Header =
            serde_json::from_slice(without_mark(&line)).map_err(|_| RecordingError::NoHeader)?;
        if header.schema > FORMAT {
            return Err(RecordingError::Newer(header.schema));
        }
        let mut recording = Self::new(header.start);
        while next_line(&mut input, &mut line)? {
            match serde_json::from_slice(&line) {
                Ok(record) => recording.add(record),
                Err(error)
                    if error.to_string().starts_with("unknown variant")
                        || line.starts_with(b"```") => {}
                Err(_) => {
                    recording.damaged_lines +=
                        u64::from(line.ends_with(b"\n") && !line.trim_ascii().is_empty())
                }
            }
        }
        recording.is_cut = recording.ending.is_none();
        Ok(recording)
    }
}

/// An editor may have put a byte order mark in front.
fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
}

fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    Ok(input.take(LONGEST_LINE).read_until(b'\n', line)? > 0)
}
