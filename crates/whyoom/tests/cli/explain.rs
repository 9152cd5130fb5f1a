//! `whyoom explain` as a program: its inputs, streams and errors. The core's tests cover the diagnosis.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use crate::program::{json, stdout, whyoom};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/ryzen-igpu.log");

#[test]
fn a_pipe_needs_no_subcommand_and_gets_no_colour() {
    let piped = stdout(whyoom().stdin(File::open(SAMPLE).unwrap()));
    assert_eq!(piped, stdout(whyoom().args(["explain", SAMPLE])));
    assert!(
        piped.contains("apu-ttm-limit") && !piped.contains('\x1b'),
        "{piped}"
    );
}

#[test]
fn several_files_are_one_incident() {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(SAMPLE).unwrap();
    let (machine, engine) = text.split_at(text.find("$ vllm").unwrap());
    fs::write(folder.path().join("machine"), machine).unwrap();
    fs::write(folder.path().join("engine"), engine).unwrap();
    let report = json(
        whyoom()
            .current_dir(&folder)
            .args(["explain", "machine", "engine"]),
    );
    let quoted: Vec<_> = report["findings"][0]["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .map(|at| &at["file"])
        .collect();
    assert_eq!(report["cause"], "apu-ttm-limit");
    assert!(
        ["machine", "engine"]
            .iter()
            .all(|name| quoted.iter().any(|file| file == name)),
        "{quoted:?}"
    );
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let mut child = whyoom()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&fs::read(SAMPLE).unwrap())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn what_cannot_be_read_gets_one_line_and_status_2() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    fs::write(folder.path().join("binary"), [1, 2, 3, 200].repeat(100)).unwrap();
    for (name, why) in [
        ("empty", "is empty"),
        ("binary", "binary data"),
        (".", "a folder"),
        ("absent", "os error 2"),
    ] {
        let output = whyoom()
            .current_dir(&folder)
            .args(["explain", name])
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (
                output.status.code(),
                output.stdout.len(),
                said.lines().count()
            ),
            (Some(2), 0, 1),
            "{said}"
        );
        assert!(
            said.starts_with(&format!("whyoom: {name}: ")) && said.contains(why),
            "{said}"
        );
    }
}

#[test]
fn with_no_gpu_it_is_ram_that_runs_out() {
    let flags = "explain --symptom refused --gpu none --ram 16GiB --model llama3.1:70b";
    let output = whyoom().args(flags.split(' ')).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(said.contains("16.00 GiB of RAM"), "{said}");
}
