//! All the text of one incident, in which every position leads back to a line of the user's file.

use std::collections::BTreeSet;
use std::ops::Range;

use super::excerpt::Excerpt;
use super::fold::{fold, fold_into};
use super::logs::Logs;
use super::origin::{Origin, starts_a_boot};
use super::quote::Hidden;
use super::records::{self, Record};
use super::voice::{Listener, Voice};
use super::wrappers::{journal_program, runs_on, terminal_width, unwrap_line};

/// Bytes between the places in a long line from which folding can start again.
const WAYPOINT_GAP: usize = 1 << 10;
/// Folding looks no further ahead.
const LOOK_AHEAD: usize = 8;

/// A range of [`Document::folded`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Clone)]
pub(super) struct Line {
    pub file: usize,
    pub number: u64,
    /// An export may hold many lines of a log on one line of its file. This counts them from 0.
    pub part: usize,
    pub written: Range<usize>,
    pub folded_start: usize,
}

/// Lines in a row that have one voice and one origin.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub span: Span,
    /// The files of a rotated log all count as its first.
    pub file: usize,
    pub voice: Voice,
    pub origin: Origin,
}

#[derive(Clone, Default)]
pub struct Document {
    blocks: Vec<Block>,
    pub(super) files: Vec<String>,
    pub(super) lines: Vec<Line>,
    /// The programs that the journal names as the writers of lines.
    pub programs: BTreeSet<String>,
    /// A log was too long to be read whole.
    pub has_gaps: bool,
    /// What the user should know about how the files were read.
    pub notes: Vec<String>,
    pub(super) hidden: Hidden,
    written: String,
    folded: String,
    /// Pairs of a written and a folded offset, so that to find a place in a long line is not to fold all of it.
    waypoints: Vec<(usize, usize)>,
}

/// What carries over from one file of a rotated log to the next.
#[derive(Default)]
struct Progress {
    first_file: usize,
    listener: Listener,
    boot: u32,
}

impl Document {
    pub fn new(logs: Logs) -> Self {
        let mut document = Self::default();
        if let Some(count) = logs.too_many() {
            document.has_gaps = true;
            document.notes.push(format!(
                "The {count} files are too large to read whole. All were searched, and their ends and the lines near \
                 words of error were read."
            ));
        }
        let logs = logs.oldest_first();
        for set in logs.chunk_by(|a, b| a.name.is_followed_by(&b.name)) {
            let mut progress = Progress {
                first_file: document.files.len(),
                ..Progress::default()
            };
            for log in set {
                document.add(&log.name.whole, &log.excerpt, &mut progress);
            }
        }
        document
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        let mut logs = Logs::default();
        logs.add("log", &Excerpt::of(text));
        Self::new(logs)
    }

    fn add(&mut self, name: &str, excerpt: &Excerpt, progress: &mut Progress) {
        self.files.push(name.to_owned());
        let passages = excerpt.passages();
        self.has_gaps |= passages.len() > 1;
        let (records, order) = if excerpt.is_export {
            records::of_rows(&passages)
        } else {
            records::of_lines(&passages)
        };
        let remarks = excerpt.remarks.iter().map(String::as_str);
        for remark in remarks.chain(order.remark()) {
            self.notes.push(format!("{name} {remark}"));
        }
        let lines: Vec<String> = records
            .iter()
            .map(|record| unwrap_line(record.text))
            .collect();
        let width = terminal_width(&lines);
        for (index, (line, Record { number, time, text })) in lines.iter().zip(records).enumerate()
        {
            if let Some(program) = journal_program(text)
                && !self.programs.contains(program)
            {
                self.programs.insert(program.to_owned());
            }
            let continued = width
                .zip(lines.get(index + 1))
                .is_some_and(|(width, next)| runs_on(line, next, width));
            let is_boot = starts_a_boot(line);
            progress.boot += u32::from(is_boot);
            let heard = progress.listener.hear(if is_boot { "" } else { line });
            let start = self.folded.len();
            self.push(number, line, !continued);
            let origin = Origin::of(text, time, progress.boot);
            self.extend_blocks(progress.first_file, start, heard, origin);
        }
    }

    /// Adds one line that another part of whyoom has already understood, so that it can be quoted.
    pub fn add_line(&mut self, file: &str, number: u64, text: &str) -> Span {
        self.files.push(file.to_owned());
        let start = self.folded.len();
        self.push(number, &unwrap_line(text), true);
        Span {
            start,
            end: self.folded.len(),
        }
    }

    fn extend_blocks(&mut self, file: usize, start: usize, voice: Voice, origin: Origin) {
        let end = self.folded.len();
        match self.blocks.last_mut() {
            _ if start == end => {}
            Some(last) if (last.file, last.voice, last.origin) == (file, voice, origin) => {
                last.span.end = end
            }
            _ => self.blocks.push(Block {
                span: Span { start, end },
                file,
                voice,
                origin,
            }),
        }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block that holds a span. A line that was added alone is in none.
    pub fn block_of(&self, span: Span) -> Option<&Block> {
        let index = self
            .blocks
            .partition_point(|block| block.span.end <= span.start);
        self.blocks.get(index)
    }

    /// The number of the line in its file.
    pub fn line_of(&self, span: Span) -> Option<u64> {
        let after = self
            .lines
            .partition_point(|line| line.folded_start <= span.start);
        Some(self.lines[after.checked_sub(1)?].number)
    }

    fn push(&mut self, number: u64, line: &str, ended: bool) {
        let (written_start, folded_start) = (self.written.len(), self.folded.len());
        self.written.push_str(line);
        let written = written_start..self.written.len();
        if line.len() < WAYPOINT_GAP {
            fold_into(line, &mut self.folded);
        } else {
            self.fold_with_waypoints(line, written_start);
        }
        if self.folded.len() > folded_start {
            let file = self.files.len() - 1;
            let part = match self.lines.last() {
                Some(last) if (last.file, last.number) == (file, number) => last.part + 1,
                _ => 0,
            };
            self.lines.push(Line {
                file,
                number,
                part,
                written,
                folded_start,
            });
            self.folded.extend(ended.then_some('\n'));
        }
        self.written.extend(ended.then_some('\n'));
    }

    fn fold_with_waypoints(&mut self, line: &str, written_start: usize) {
        let mut due = WAYPOINT_GAP;
        fold(line, |c, offset| {
            if offset >= due && c != ' ' {
                self.waypoints
                    .push((written_start + offset, self.folded.len()));
                due = offset + WAYPOINT_GAP;
            }
            self.folded.push(c);
        });
    }

    /// The lines as their programs and authors wrote them.
    pub fn written(&self) -> &str {
        &self.written
    }

    /// The same in plain typography, with single spaces and no blank lines.
    pub fn folded(&self) -> &str {
        &self.folded
    }

    /// The span that holds a range of [`Self::written`], cut to the line on which it starts.
    pub fn span_of_written(&self, range: Range<usize>) -> Option<Span> {
        let line = self.lines.get(
            self.lines
                .partition_point(|line| line.written.end <= range.start),
        )?;
        Some(Span {
            start: self.folded_offset(line, range.start),
            end: self.folded_offset(line, range.end),
        })
    }

    fn folded_offset(&self, line: &Line, written: usize) -> usize {
        let written = written.clamp(line.written.start, line.written.end);
        let (before, after) = self
            .waypoints
            .split_at(self.waypoints.partition_point(|(at, _)| *at <= written));
        let line_start = (line.written.start, line.folded_start);
        let (from, mut folded) = before
            .last()
            .map_or(line_start, |waypoint| line_start.max(*waypoint));
        let to = after.first().map_or(usize::MAX, |(at, _)| {
            self.written.ceil_char_boundary(at + LOOK_AHEAD)
        });
        fold(
            &self.written[from..to.min(line.written.end)],
            |c, offset| {
                folded += if from + offset < written {
                    c.len_utf8()
                } else {
                    0
                };
            },
        );
        folded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_in_a_long_line_is_found_from_a_waypoint() {
        let line = "a   &quot;é” **b** –flag word ".repeat(200);
        let document = Document::of(&format!("{line}\n{line}\n"));
        assert!(document.waypoints.len() > 10);
        for (at, _) in document.written().match_indices("–flag") {
            let span = document
                .span_of_written(at..at + "–flag word".len())
                .unwrap();
            assert_eq!(&document.folded()[span.start..span.end], "--flag word");
        }
    }
}
