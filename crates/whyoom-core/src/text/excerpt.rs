//! The parts of a log that matter, in bounded memory: its start, its end, and the text around each kind of landmark.

use std::sync::Arc;

use super::search::{Landmark, Search};

const CHUNK: usize = 16 << 10;
/// Kept at each end, so that a paste of up to 1 MiB is read whole.
pub(super) const END: usize = 34 * CHUNK;
const BRIEF_END: usize = 6 * CHUNK;
/// A log of this length is a server's traffic, so its ends are kept brief too.
const VERY_LONG: u64 = 32 << 20;
/// For each landmark we keep its first place and this many of its latest.
const LATEST_PLACES: u8 = 2;
/// Chunks that come between two clearings.
const CLEARING_INTERVAL: u64 = 8;
/// The search is tuned to this many chunks.
const SAMPLES: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Chunk {
    index: u64,
    first_line: u64,
    pub bytes: Arc<Vec<u8>>,
    /// `None` for the start of a log, which is kept in any case.
    landmarks: Option<Vec<usize>>,
}

/// A stretch of the log with nothing left out.
pub struct Passage {
    pub first_line: u64,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Excerpt {
    landmarks: fn() -> &'static [Landmark],
    /// Built only once a log proves long, since a paste should not wait for it.
    search: Option<Arc<Search>>,
    end: usize,
    pub(super) kept: Vec<Chunk>,
    pending: Vec<u8>,
    chunks: u64,
    lines: u64,
    bytes: u64,
    has_text: bool,
    /// Its lines are the rows of [`super::export`].
    pub(super) is_export: bool,
    /// What the user should know about how it was read. Each follows the file's name in a sentence.
    pub(super) remarks: Vec<String>,
}

impl Excerpt {
    pub fn new(landmarks: fn() -> &'static [Landmark]) -> Self {
        Self {
            landmarks,
            search: None,
            end: END,
            kept: Vec::new(),
            pending: Vec::new(),
            chunks: 0,
            lines: 0,
            bytes: 0,
            has_text: false,
            is_export: false,
            remarks: Vec::new(),
        }
    }

    /// Keeps less of each end, for a diagnosis that has to be made beside a process that is short of memory.
    pub(crate) fn made_brief(self) -> Self {
        Self {
            end: BRIEF_END,
            ..self
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        self.has_text = self.has_text
            || bytes
                .iter()
                .any(|byte| byte.is_ascii_graphic() || !byte.is_ascii());
        while let Some((filling, rest)) = bytes.split_at_checked(CHUNK - self.pending.len()) {
            bytes = rest;
            let mut chunk = std::mem::replace(&mut self.pending, Vec::with_capacity(CHUNK));
            chunk.extend_from_slice(filling);
            // End on a line where there is one, so that no landmark is cut in two.
            let length = memchr::memrchr(b'\n', &chunk).map_or(CHUNK, |newline| newline + 1);
            self.pending.extend_from_slice(&chunk[length..]);
            chunk.truncate(length);
            self.keep(chunk);
        }
        self.pending.extend_from_slice(bytes);
    }

    /// How many whole lines have been fed.
    pub fn lines(&self) -> u64 {
        self.lines + line_ends(&self.pending)
    }

    /// Leaves a gap, for a log of which only parts were kept. What is fed next is on this line.
    pub fn skip_to(&mut self, line: u64) {
        /// More than any log has, and far from overflow.
        const MOST_LINES: u64 = 1 << 53;
        if (self.lines() + 2..MOST_LINES).contains(&line) {
            let pending = std::mem::take(&mut self.pending);
            self.keep(pending);
            (self.chunks, self.lines) = (self.chunks + 1, line - 1);
        }
    }

    pub fn is_blank(&self) -> bool {
        !self.has_text
    }

    fn keep(&mut self, mut bytes: Vec<u8>) {
        if bytes.len() < CHUNK / 2 {
            bytes.shrink_to_fit();
        }
        let first_line = self.lines + 1;
        self.lines += line_ends(&bytes);
        self.bytes += bytes.len() as u64;
        if self.bytes > VERY_LONG && self.end > BRIEF_END {
            self.end = BRIEF_END;
            self.search_the_start();
        }
        let is_past_the_start = self.bytes > self.end as u64;
        let landmarks = is_past_the_start.then(|| self.search().in_text(&bytes));
        self.kept.push(Chunk {
            index: self.chunks,
            first_line,
            bytes: Arc::new(bytes),
            landmarks,
        });
        self.chunks += 1;
        // It is tuned again each time the log doubles, as start-up gives way to traffic.
        if self.chunks.is_power_of_two() {
            self.search = None;
        }
        if self.chunks.is_multiple_of(CLEARING_INTERVAL) {
            self.clear_out();
        }
    }

    fn search(&mut self) -> &Search {
        self.search.get_or_insert_with(|| {
            let samples = self.kept.iter().rev().take(SAMPLES);
            let samples = samples.map(|chunk| chunk.bytes.as_slice());
            Arc::new(Search::new((self.landmarks)(), samples))
        })
    }

    fn clear_out(&mut self) {
        let mut wanted = worth_keeping(&Vec::from_iter(&self.kept), self.end).into_iter();
        self.kept.retain(|_| wanted.next() == Some(true));
    }

    /// What has been fed so far, all in chunks.
    pub(super) fn finished(&self) -> Self {
        let mut finished = self.clone();
        let pending = std::mem::take(&mut finished.pending);
        if !pending.is_empty() {
            finished.keep(pending);
            finished.clear_out();
        }
        finished.search = None;
        finished
    }

    /// Finds the landmarks at the start too, for a log that may have to give it up.
    pub(super) fn search_the_start(&mut self) {
        for index in 0..self.kept.len() {
            if self.kept[index].landmarks.is_none() {
                let bytes = self.kept[index].bytes.clone();
                self.kept[index].landmarks = Some(self.search().in_text(&bytes));
            }
        }
        self.search = None;
    }

    pub(crate) fn passages(&self) -> Vec<Passage> {
        let kept = self.finished().kept;
        let passage = |chunks: &[Chunk]| {
            let parts: Vec<&[u8]> = chunks.iter().map(|chunk| chunk.bytes.as_slice()).collect();
            let text = String::from_utf8(parts.concat());
            Passage {
                first_line: chunks[0].first_line,
                text: text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()),
            }
        };
        kept.chunk_by(|a, b| a.index + 1 == b.index)
            .map(passage)
            .collect()
    }
}

pub(super) fn line_ends(bytes: &[u8]) -> u64 {
    bytecount::count(bytes, b'\n') as u64
}

/// Which chunks lie within `end` bytes of either end, or beside the first or the latest places of a landmark.
pub(super) fn worth_keeping(chunks: &[&Chunk], end: usize) -> Vec<bool> {
    let mut wanted = near_an_end(chunks, end);
    mark_places(chunks, 0..chunks.len(), 1, &mut wanted);
    mark_places(chunks, (0..chunks.len()).rev(), LATEST_PLACES, &mut wanted);
    wanted
}

pub(super) fn near_an_end(chunks: &[&Chunk], end: usize) -> Vec<bool> {
    // An empty chunk takes room too.
    let size = |chunk: &&Chunk| chunk.bytes.len().max(size_of::<Chunk>());
    let (mut before, mut after) = (0, chunks.iter().map(size).sum::<usize>());
    let mut is_near = Vec::with_capacity(chunks.len());
    for chunk in chunks {
        before += size(chunk);
        is_near.push(before <= end || after <= end);
        after -= size(chunk);
    }
    is_near
}

/// Marks each landmark's first `places` chunks in this order, with their neighbours.
fn mark_places(
    chunks: &[&Chunk],
    order: impl Iterator<Item = usize>,
    places: u8,
    wanted: &mut [bool],
) {
    let mut taken: Vec<u8> = Vec::new();
    for index in order {
        for &landmark in chunks[index].landmarks.as_deref().unwrap_or_default() {
            if landmark >= taken.len() {
                taken.resize(landmark + 1, 0);
            }
            if taken[landmark] < places {
                taken[landmark] += 1;
                wanted[index.saturating_sub(1)..chunks.len().min(index + 2)].fill(true);
            }
        }
    }
}
