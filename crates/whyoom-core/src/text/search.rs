//! Finds which of a hundred words a text holds, at several gigabytes a second.
//!
//! A vectorised search compares the first bytes of each word, and slows to a crawl when a log's everyday lines share
//! them. This one looks up four bytes in a table at every second place, and takes from each word the four bytes that are
//! rarest in a sample of the log itself.

const PIECE: usize = 4;
const STRIDE: usize = 2;
/// The bytes that are passed with one branch.
const STEP: usize = 8 * STRIDE;
/// The table fits in the processor's fastest cache.
const SLOT_BITS: u32 = 15;
const SLOTS: usize = 1 << SLOT_BITS;
const BUCKETS: usize = 1 << 9;

/// Words near which a long log is worth reading.
#[derive(Clone, Copy, Debug)]
pub struct Landmark {
    pub word: &'static str,
    /// Whether it counts, by the text after it.
    pub counts: fn(&[u8]) -> bool,
}

impl Landmark {
    /// A shorter word could lie between two of the places that are looked at.
    #[cfg(test)]
    pub const SHORTEST: usize = PIECE + STRIDE - 1;

    pub fn always(word: &'static str) -> Self {
        Self {
            word,
            counts: |_| true,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    slot: usize,
    landmark: usize,
    /// Where it lies in its word.
    offset: usize,
}

#[derive(Debug)]
pub struct Search {
    landmarks: &'static [Landmark],
    is_wanted: Box<[bool; SLOTS]>,
    /// By the remainder of their slots.
    pieces: Vec<Vec<Piece>>,
}

impl Search {
    /// The samples change only how fast it is.
    pub fn new<'a>(
        landmarks: &'static [Landmark],
        samples: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        let mut seen = vec![0_u8; SLOTS];
        for sample in samples {
            for at in 0..sample.len().saturating_sub(PIECE) {
                let count = &mut seen[slot(sample, at)];
                *count = count.saturating_add(1);
            }
        }
        let mut is_wanted = Box::new([false; SLOTS]);
        let mut pieces = vec![Vec::new(); BUCKETS];
        for (landmark, Landmark { word, .. }) in landmarks.iter().enumerate() {
            // One piece for a word that starts at an even place, and one for an odd place.
            for first in 0..STRIDE {
                let candidates = word.as_bytes().windows(PIECE).enumerate();
                let rarest = candidates
                    .skip(first)
                    .step_by(STRIDE)
                    .map(|(offset, bytes)| Piece {
                        slot: slot(bytes, 0),
                        landmark,
                        offset,
                    })
                    .min_by_key(|piece| seen[piece.slot]);
                if let Some(piece) = rarest {
                    is_wanted[piece.slot] = true;
                    pieces[piece.slot % BUCKETS].push(piece);
                }
            }
        }
        Self {
            landmarks,
            is_wanted,
            pieces,
        }
    }

    /// The number of each landmark that is in `text`, once.
    pub fn in_text(&self, text: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let mut start = 0;
        while start + PIECE <= text.len() {
            start += self.clear_length(&text[start..]);
            let end = (start + STEP).min(text.len() + 1 - PIECE);
            while start < end {
                if self.is_wanted[slot(text, start)] {
                    self.compare(text, start, &mut found);
                }
                start += STRIDE;
            }
        }
        found
    }

    /// How much of the start of `text`, in whole steps, holds no piece. A long log's time is spent here.
    #[inline(never)]
    fn clear_length(&self, text: &[u8]) -> usize {
        let is_wanted = &*self.is_wanted;
        let mut rest = text;
        while let Some(step) = rest.first_chunk::<{ STEP + PIECE }>() {
            // Written out, since a build for size does not unroll loops.
            let has_piece = is_wanted[slot(step, 0)]
                | is_wanted[slot(step, STRIDE)]
                | is_wanted[slot(step, 2 * STRIDE)]
                | is_wanted[slot(step, 3 * STRIDE)]
                | is_wanted[slot(step, 4 * STRIDE)]
                | is_wanted[slot(step, 5 * STRIDE)]
                | is_wanted[slot(step, 6 * STRIDE)]
                | is_wanted[slot(step, 7 * STRIDE)];
            if has_piece {
                break;
            }
            rest = &rest[STEP..];
        }
        text.len() - rest.len()
    }

    fn compare(&self, text: &[u8], at: usize, found: &mut Vec<usize>) {
        let slot = slot(text, at);
        for piece in &self.pieces[slot % BUCKETS] {
            let Landmark { word, counts } = self.landmarks[piece.landmark];
            let Some(start) = at.checked_sub(piece.offset).filter(|_| piece.slot == slot) else {
                continue;
            };
            if let Some(after) = text[start..].strip_prefix(word.as_bytes())
                && !found.contains(&piece.landmark)
                && counts(after)
            {
                found.push(piece.landmark);
            }
        }
    }
}

#[inline(always)]
fn slot(text: &[u8], at: usize) -> usize {
    const GOLDEN_RATIO: u32 = 0x9e37_79b1;
    let piece = text[at..at + PIECE].try_into().expect("four bytes");
    (u32::from_le_bytes(piece).wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - SLOT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const WORDS: [&str; 5] = ["aaaaa", "ababa", "abbab", "bbaabb", "babbbaaab"];

    proptest! {
        #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_finds_what_a_plain_search_finds(text in "x{0,40}[ab]{0,30}x{0,40}[ab]{0,12}", sample in "[ab]{0,20}") {
            let search = Search::new(WORDS.map(Landmark::always).to_vec().leak(), [sample.as_bytes()]);
            let mut found = search.in_text(text.as_bytes());
            found.sort_unstable();
            let expected: Vec<usize> = (0..WORDS.len()).filter(|word| text.contains(WORDS[*word])).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
