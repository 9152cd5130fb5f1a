//! What was released keeps working. The lists here only ever grow.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use whyoom_core::internal::{Recording, Snapshot};

use crate::program::{stdout, whyoom};

const TARGET: &str = "--gpu --gpus --memory --ram --held --machine";

/// Each subcommand's flags, and the values that those take.
const FLAGS: [(&str, &str); 10] = [
    ("explain", TARGET),
    (
        "explain",
        "--json --format text markdown json html --model --here -v --verbose --unit --container --pod -n --namespace",
    ),
    (
        "explain",
        "--engine --context --symptom refused killed frozen slow grows crash --ask --trace --running --pid --url",
    ),
    ("fit", TARGET),
    (
        "fit",
        "-f --file --launch --model --engine-version --offline --fail-on tight spills --json -v --verbose",
    ),
    ("fit", "--users --context --format text json github"),
    ("probe", "--json --root --machine --save -v --verbose"),
    ("run", "--record --report --interval --termination-log"),
    ("run", "--mend --keep context accuracy"),
    ("watch", "--listen --record --root --node --interval"),
];

#[test]
fn every_subcommand_still_has_its_flags() {
    for (subcommand, flags) in FLAGS
        .into_iter()
        .chain([("causes", "--help"), ("mcp", "--help")])
    {
        let help = stdout(whyoom().args([subcommand, "--help"]));
        let words: Vec<&str> = help
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .collect();
        for flag in flags.split(' ') {
            assert!(words.contains(&flag), "{subcommand} has lost {flag}");
        }
    }
}

#[cfg(unix)]
#[test]
fn run_exits_as_a_shell_does_if_it_cannot_start_the_command() {
    for (program, status) in [("/no/such/program", 127), ("/", 126)] {
        let output = whyoom().args(["run", "--", program]).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
    }
}

fn fixtures(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(folder);
    let paths: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    paths
}

/// Whether `new` has every value of `old` in the same place.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(fields)) => fields
            .iter()
            .all(|(name, old)| name == "written_by" || holds(&new[name], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn an_old_snapshot_loses_no_reading() {
    for path in fixtures("snapshot-format-1") {
        let old = fs::read(&path).unwrap();
        let new = serde_json::from_str(&Snapshot::from_json(&old).unwrap().to_json()).unwrap();
        assert!(
            holds(&new, &serde_json::from_slice(&old).unwrap()),
            "{}",
            path.display()
        );
    }
}

#[test]
fn an_old_recording_loses_no_record() {
    for path in fixtures("recording-format-1") {
        let old = fs::read_to_string(&path).unwrap();
        let recording = Recording::read(old.as_bytes()).unwrap();
        let new: Vec<Value> = recording
            .lines()
            .map(|line| serde_json::from_str(&line).unwrap())
            .collect();
        for line in old.lines() {
            let record = serde_json::from_str(line).unwrap();
            assert!(
                new.iter().any(|new| holds(new, &record)),
                "{}: {line}",
                path.display()
            );
        }
    }
}
