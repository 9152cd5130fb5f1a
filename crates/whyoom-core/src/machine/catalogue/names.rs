//! GPU names as drivers print them and as people say them.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Card, ROWS, Row};

static KEYS: LazyLock<Vec<(&'static str, &'static Row)>> = LazyLock::new(|| {
    let mut keys: Vec<_> = ROWS
        .iter()
        .flat_map(|row| row.keys.split(' ').map(move |key| (key, row)))
        .collect();
    keys.sort_unstable_by_key(|(key, _)| *key);
    keys
});

/// Which hashes are those of the start of a key. Most words of a log are turned away by this alone.
static KEY_STARTS: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let mut starts = vec![false; 1 << u16::BITS];
    for (key, _) in KEYS.iter() {
        for length in 1..=key.len() {
            starts[caseless_hash(&key.as_bytes()[..length])] = true;
        }
    }
    starts
});

fn caseless_hash(word: &[u8]) -> usize {
    let mix = |hash: u16, byte: &u8| hash.wrapping_mul(199).wrapping_add(u16::from(byte | 0x20));
    usize::from(word.iter().fold(0, mix))
}

/// Words that make a short or numeric name a GPU's.
const MAKERS: &str =
    "rtx gtx geforce nvidia tesla quadro radeon rx instinct arc apple mac macbook mini air studio";
const HINTS_BEFORE: &str = "my dual single gpu gpus x two four";
const HINTS_AFTER: &str = "gpu gpus card cards mac macbook";
/// Words that make a name another card's.
const SUFFIXES: &str = "laptop mobile ti super xt xtx ada ultra";

/// The length of ` 128 GB`.
const SIZE_REACH: usize = 7;

fn is_one_of(words: &str, word: &str) -> bool {
    words
        .split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    start: usize,
}

impl Word<'_> {
    fn end(self) -> usize {
        self.start + self.text.len()
    }
}

fn words(text: &str, from: usize) -> impl Iterator<Item = Word<'_>> {
    let (bytes, mut at) = (text.as_bytes(), from);
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(u8::is_ascii_alphanumeric)?;
        let length = bytes[start..]
            .iter()
            .position(|byte| !byte.is_ascii_alphanumeric());
        at = length.map_or(bytes.len(), |length| start + length);
        Some(Word {
            text: &text[start..at],
            start,
        })
    })
}

/// The words from `from` on, as long as nothing but spaces and dashes parts them.
fn phrase(text: &str, from: usize) -> impl Iterator<Item = Word<'_>> {
    let mut at = from;
    words(&text[..text.floor_char_boundary(from + 64)], from).take_while(move |word| {
        let gap = &text[std::mem::replace(&mut at, word.end())..word.start];
        gap.len() <= 3 && gap.chars().all(|c| c.is_whitespace() || "-_(+".contains(c))
    })
}

/// The longest key that the words at `from` spell, and where it ends.
fn key_at(text: &str, from: usize) -> Option<(&'static str, &'static Row, usize)> {
    let (mut spelled, mut found) = (String::new(), None);
    for word in phrase(text, from) {
        spelled.extend(word.text.chars().map(|c| c.to_ascii_lowercase()));
        match KEYS.get(KEYS.partition_point(|(key, _)| *key < spelled.as_str())) {
            Some((key, row)) if *key == spelled => found = Some((*key, *row, word.end())),
            Some((key, _)) if key.starts_with(&spelled) => {}
            _ => break,
        }
    }
    found
}

/// The size, such as `80GB`, among the few words at `from`, and where it ends.
fn size_at(text: &str, from: usize) -> Option<(u64, usize)> {
    let near: Vec<Word> = phrase(text, from).take(6).collect();
    near.iter().enumerate().take(4).find_map(|(index, word)| {
        let digits = word.text.trim_end_matches(char::is_alphabetic);
        let unit = if digits == word.text {
            *near.get(index + 1)?
        } else {
            Word {
                text: &word.text[digits.len()..],
                start: word.start + digits.len(),
            }
        };
        is_one_of("g gb gib", unit.text).then_some((
            digits
                .parse()
                .ok()
                .filter(|size| (1..=4096).contains(size))?,
            unit.end(),
        ))
    })
}

/// What may be joined to the front of a name: a count such as `8x`, a maker, or both.
fn joined_prefix(word: &str) -> Option<usize> {
    word.bytes()
        .take(3)
        .find(|byte| matches!(byte, b'x' | b'X'))?;

    let count = word.find(['x', 'X']).filter(|at| {
        (1..=2).contains(at) && word[..*at].parse::<u8>().is_ok_and(|count| count > 0)
    });
    let after_count = count.map_or(0, |at| at + 1);
    let is_maker = |length: &usize| {
        word.get(after_count..after_count + length)
            .is_some_and(|start| {
                is_one_of(
                    "rtx gtx \
    rx",
                    start,
                )
            })
    };
    let length = after_count + [3, 2].into_iter().find(is_maker).unwrap_or(0);
    (length > 0).then_some(length)
}

struct Mention {
    row: &'static Row,
    size: Option<(u64, usize)>,
    span: Range<usize>,
    /// It cannot be a number, a hash or an ordinary word.
    evident: bool,
}

fn mentions(text: &str) -> impl Iterator<Item = Mention> {
    let mut previous: Option<Word> = None;
    words(text, 0).filter_map(move |word| {
        let before = previous
            .replace(word)
            .filter(|before| word.start - before.end() <= 4);
        let prefix = joined_prefix(word.text);
        if prefix.is_none() && !KEY_STARTS[caseless_hash(word.text.as_bytes())] {
            return None;
        }
        let (key, row, end) =
            key_at(text, word.start).or_else(|| key_at(text, word.start + prefix?))?;
        let after = phrase(text, end).next().map_or("", |word| word.text);
        if is_one_of(SUFFIXES, after) {
            return None;
        }
        let size = size_at(text, end);
        let maker = before.filter(|before| is_one_of(MAKERS, before.text));
        let spaced = before.is_some_and(|before| &text[before.end()..word.start] == " ");
        let counted = |before: Word| {
            joined_prefix(before.text) == Some(before.text.len())
                || is_one_of(HINTS_BEFORE, before.text)
        };
        let letters = key.chars().filter(char::is_ascii_alphabetic).count();
        let capital = word.text.contains(|c: char| c.is_ascii_uppercase());
        let is_amount = key.ends_with('m') && letters == 1;
        let distinct = (letters >= 2 && key.len() >= 5)
            || (letters >= 1 && key.len() >= 4 && capital && !is_amount);
        let hinted = (spaced && before.is_some_and(counted))
            || (is_one_of(HINTS_AFTER, after) && text[end..].starts_with(' '));
        let sized = size.is_some_and(|size| row.is_sold_with(size.0) && size.1 - end <= SIZE_REACH);
        let in_hash = text[..word.start].ends_with(['-', ':'])
            && text[end..].starts_with(['-', ':'])
            && size.is_none();
        let evident =
            maker.is_some() || prefix.is_some() || ((distinct || hinted || sized) && !in_hash);
        Some(Mention {
            row,
            size,
            span: maker.map_or(word.start, |maker| maker.start)..end,
            evident,
        })
    })
}

/// The card that `name` as a whole refers to. A size in the name is believed, even if no such card is sold.
pub fn by_name(name: &str) -> Option<Card> {
    let mention = mentions(name).next()?;
    // A MIG instance, `1g.5gb`, has a little less than its profile says.
    let instance = name
        .split_once("MIG ")
        .and_then(|(_, profile)| size_at(profile, profile.find('.')? + 1));
    let size = instance.map(|size| size.0).or_else(|| {
        let anywhere = || {
            words(name, mention.span.end)
                .chain(words(&name[..mention.span.start], 0))
                .find_map(|word| size_at(name, word.start))
        };
        mention.size.or_else(anywhere).map(|size| size.0)
    });
    Some(mention.row.card(size))
}

/// The first GPU that a sentence or a log line names, and where.
pub fn find_in(text: &str) -> Option<(Card, Range<usize>)> {
    let Mention {
        row, size, span, ..
    } = mentions(text).find(|mention| mention.evident)?;
    // Another size right after the name is the host's RAM, or that of a modified card.
    let in_doubt =
        size.is_some_and(|size| !row.is_sold_with(size.0) && size.1 - span.end <= SIZE_REACH);
    let size = size.filter(|size| row.is_sold_with(size.0));
    let mut card = row.card(size.map(|size| size.0));
    card.size_assumed |= in_doubt;
    Some((card, span.start..size.map_or(span.end, |size| size.1)))
}

/// Where a person first names a GPU. In a sentence, a bare `4090` or `A10` is one.
pub fn find_said(text: &str) -> Option<Range<usize>> {
    let is_said = |mention: &Mention| {
        let (before, name) = (&text[..mention.span.start], &text[mention.span.clone()]);
        let is_counted = ["pid", "line", "port", "=", "#", ".", "-", "b"]
            .iter()
            .any(|word| {
                before.trim_end_matches(' ').ends_with(word)
                    && (word.len() > 1 || !before.ends_with(' '))
            });
        let is_amount = name.ends_with(['m', 'M'])
            && !name.starts_with(char::is_alphabetic)
            && mention.row.platform != super::Platform::AmdApu;
        let is_distinct = name.len() >= 3 || name.starts_with(|c: char| c.is_ascii_uppercase());
        mention.evident || is_distinct && !is_counted && !is_amount
    };
    let Mention {
        row, size, span, ..
    } = mentions(text).find(is_said)?;
    let size = size.filter(|size| row.is_sold_with(size.0) && size.1 - span.end <= SIZE_REACH * 2);
    Some(span.start..size.map_or(span.end, |size| size.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_drivers_and_people_write_them() {
        for (name, expected) in [
            ("NVIDIA H100 80GB HBM3", "NVIDIA H100"),
            ("NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB"),
            ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA A100 5GB"),
            ("rtx4090", "NVIDIA GeForce RTX 4090"),
            ("4090 48GB", "NVIDIA GeForce RTX 4090 48GB"),
            ("4070-ti-super", "NVIDIA GeForce RTX 4070 Ti SUPER"),
            ("orin-nano-8gb", "Jetson Orin Nano 8GB"),
            ("64 GB M3 Max", "Apple M3 Max 64GB"),
            ("t4", "Tesla T4"),
        ] {
            assert_eq!(
                by_name(name).map(|card| card.name).as_deref(),
                Some(expected)
            );
        }
        assert_eq!(by_name("RTX 9999"), None);
    }

    #[test]
    fn a_gpu_is_found_in_a_sentence() {
        for (text, expected) in [
            ("It fails on my RTX 3060 12GB, sadly", "RTX 3060 12GB"),
            ("Device 0: NVIDIA L4, compute capability 8.9", "NVIDIA L4"),
            ("we have 8xH100 here", "8xH100"),
            ("a 7900 XTX with 64 GB of RAM", "7900 XTX"),
        ] {
            assert_eq!(find_in(text).map(|(_, span)| &text[span]), Some(expected));
        }
    }

    #[test]
    fn numbers_and_hashes_are_not_gpus() {
        for text in [
            "pid 4090 exited",
            "line 3060, in forward",
            "id 1f-a100-77",
            "t4 = l4 + m1",
            "used 890M",
            "at 0x4090",
        ] {
            assert_eq!(find_in(text), None, "{text}");
        }
    }
}
