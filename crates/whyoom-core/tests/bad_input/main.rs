//! Every parser answers or refuses, whatever was done to a good file. `scripts/fuzz` searches further.

mod answers;
mod numbers;

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index),
    Byte(Index, u8),
    Insert(Index, &'static str),
    Repeat(Index, Index),
    Remove(Index, Index),
    Extreme(usize),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let place = any::<Index>;
        let awkward = select(
            &[
                "\n", "\r", "\"", "'", "\\", "$", "{", "[", "é", "“", "–", "\x1b[", "\0",
            ][..],
        );
        prop_oneof![
            1 => place().prop_map(Self::Cut),
            2 => (place(), any::<u8>()).prop_map(|(at, byte)| Self::Byte(at, byte)),
            2 => (place(), awkward).prop_map(|(at, text)| Self::Insert(at, text)),
            1 => (place(), place()).prop_map(|(from, length)| Self::Repeat(from, length)),
            1 => (place(), place()).prop_map(|(from, length)| Self::Remove(from, length)),
            7 => any::<usize>().prop_map(Self::Extreme),
        ]
    }

    fn done_to(&self, file: &[u8]) -> Vec<u8> {
        let place = |at: &Index| at.index(file.len() + 1);
        let replace = |at, length: usize, new: &[u8]| {
            let (before, after) = file.split_at(place(at));
            [before, new, after.get(length..).unwrap_or_default()].concat()
        };
        match self {
            Self::Cut(at) => replace(at, file.len(), &[]),
            Self::Byte(at, byte) => replace(at, 1, &[*byte]),
            Self::Insert(at, text) => replace(at, 0, text.as_bytes()),
            Self::Repeat(at, from) => replace(at, 0, &file[place(from)..]),
            Self::Remove(at, length) => replace(at, length.index(40), &[]),
            Self::Extreme(choice) => numbers::with_extreme(file, *choice),
        }
    }
}

/// A file of this folder, damaged in a few places.
fn damaged(folder: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    (select(paths), prop::collection::vec(Damage::any(), 0..4)).prop_map(|(path, damage)| {
        damage.iter().fold(fs::read(path).unwrap(), |file, damage| {
            damage.done_to(&file)
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_log_is_answered_safely(file in damaged("tests/causes")) {
        answers::logs(&file);
    }

    #[test]
    fn a_damaged_export_is_answered_safely(file in damaged("tests/bad_input/seeds/files")) {
        answers::files(&file);
    }

    #[test]
    fn a_damaged_command_is_answered_safely(file in damaged("tests/bad_input/seeds/commands")) {
        answers::commands(&file);
    }

    #[test]
    fn a_damaged_header_is_answered_safely(file in damaged("tests/bad_input/seeds/headers")) {
        answers::headers(&file);
    }

    #[test]
    fn a_damaged_config_is_answered_safely(file in damaged("tests/bad_input/seeds/configs")) {
        answers::configs(&file);
    }

    #[test]
    fn a_damaged_snapshot_is_answered_safely(file in prop_oneof![
        damaged("tests/bad_input/seeds/snapshots"),
        damaged("../whyoom/tests/fixtures/snapshot-format-1"),
    ]) {
        answers::snapshots(&file);
    }

    #[test]
    fn a_damaged_recording_is_answered_safely(file in damaged("../whyoom/tests/fixtures/recording-format-1")) {
        answers::recordings(&file);
    }
}
