//! The readers' words for finding what matters in a long log, and in a running command's output.
//!
//! A word has at least five bytes, and should be rare in healthy traffic. First letters are left off where their case
//! varies.

use std::io::Read;
use std::sync::LazyLock;

use super::READERS;
use crate::text::{self, Excerpt, InputError, Landmark, Search, Text};

/// Every load prints these, with the layers on the GPU and all layers. A spill must not be lost among the healthy loads.
const LAYER_COUNTS: [&str; 2] = ["offloaded ", "layers.model="];

static LANDMARKS: LazyLock<Vec<Landmark>> = LazyLock::new(|| {
    let words = READERS
        .iter()
        .flat_map(|reader| reader.alarms.iter().chain(reader.landmarks).copied());
    let spills = LAYER_COUNTS.map(|word| Landmark {
        word,
        counts: first_two_numbers_differ,
    });
    words.map(Landmark::always).chain(spills).collect()
});

static ALARMS: LazyLock<Search> = LazyLock::new(|| {
    let words = READERS
        .iter()
        .flat_map(|reader| reader.alarms.iter().copied());
    Search::new(Vec::from_iter(words.map(Landmark::always)).leak(), [])
});

pub(super) fn landmarks() -> &'static [Landmark] {
    &LANDMARKS
}

fn first_two_numbers_differ(text: &[u8]) -> bool {
    const REACH: usize = "100 layers.offload=100 ".len();
    let parts = text[..text.len().min(REACH)].split(|byte| !byte.is_ascii_digit());
    let mut numbers = parts.filter(|part| !part.is_empty());
    matches!((numbers.next(), numbers.next()), (Some(first), Some(second)) if first != second)
}

/// A quick test of whether a running command's output deserves a diagnosis. The diagnosis decides.
pub fn is_alarming(output: &[u8]) -> bool {
    !ALARMS.in_text(output).is_empty()
}

/// Reads a log to its end in bounded memory.
pub fn read_log<'a>(input: impl Read + 'a) -> Result<Excerpt, InputError> {
    read_text(text::open(input)?)
}

/// The same, of a file that is already open.
pub fn read_text(open: Text) -> Result<Excerpt, InputError> {
    text::fill(Excerpt::default(), open)
}

impl Default for Excerpt {
    fn default() -> Self {
        Self::new(landmarks)
    }
}

impl Excerpt {
    pub fn of(text: &str) -> Self {
        let mut excerpt = Self::default();
        excerpt.feed(text.as_bytes());
        excerpt
    }

    pub fn brief() -> Self {
        Self::default().made_brief()
    }
}
