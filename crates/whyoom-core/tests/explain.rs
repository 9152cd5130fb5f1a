//! `explain` from text to report. Each cause has a log that shows it, and a near miss that must not.

use std::io::Write;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use whyoom_core::internal::{Cause, Clues, Incident, Report, Style, diagnose, read_log};

fn explain(bytes: &[u8]) -> Report {
    let mut clues = Clues::default();
    clues.add_log("log", &read_log(bytes).unwrap());
    diagnose(&Incident::new(clues))
}

fn in_package(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn log(name: &str) -> String {
    std::fs::read_to_string(in_package(&format!("tests/causes/{name}.log"))).unwrap()
}

fn logs() -> Vec<(Cause, String)> {
    Cause::ALL
        .iter()
        .map(|cause| (*cause, log(&cause.to_string())))
        .collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_cause_is_named_and_its_near_miss_is_not() {
    for (cause, text) in logs() {
        let (report, near) = (
            explain(text.as_bytes()),
            explain(log(&format!("{cause}.near-miss")).as_bytes()),
        );
        assert_eq!(report.cause, cause);
        assert_ne!(near.cause, cause);
        let shown = format!(
            "{}\n--- near miss ---\n{}",
            report.text(Style::default()),
            near.text(Style::default())
        );
        insta::assert_snapshot!(cause.to_string(), shown);
    }
}

#[test]
fn each_message_gets_its_cause() {
    let cases = include_str!("messages.txt")
        .split("\n== ")
        .skip(1)
        .map(|case| case.split_once('\n').unwrap());
    let misses: Vec<_> = cases
        .map(|(title, text)| (title, explain(text.as_bytes()).cause))
        .filter(|(title, cause)| !title.starts_with(&format!("{cause}: ")))
        .collect();
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn every_root_has_a_fix_and_quotes_its_own_lines() {
    let squeezed = |text: &str| text.replace(' ', "");
    for (cause, text) in logs() {
        let report = explain(text.as_bytes());
        let Some(root) = report.findings.first() else {
            continue;
        };
        assert!(
            !root.evidence.is_empty() && (cause == Cause::NotMemory || !root.fixes.is_empty()),
            "{cause}"
        );
        for quote in &root.evidence {
            let line = squeezed(text.lines().nth(quote.line as usize - 1).unwrap());
            assert!(
                quote
                    .text
                    .split('…')
                    .all(|part| line.contains(&squeezed(part))),
                "{cause}: {}",
                quote.text
            );
        }
    }
}

#[test]
fn the_cause_is_the_same_however_the_log_was_saved() {
    let each_line = |text: &str, change: &dyn Fn(&str) -> String| -> Vec<u8> {
        text.lines()
            .map(|line| change(line) + "\n")
            .collect::<String>()
            .into()
    };
    for (cause, text) in logs() {
        let windows = text.replace('\n', "\r\n");
        let forms: [(&str, Vec<u8>); 12] = [
            ("CRLF", format!("\u{feff}{windows}").into()),
            ("CR", text.replace('\n', "\r").into()),
            (
                "UTF-16",
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            ),
            (
                "UTF-16BE",
                format!("\u{feff}{text}")
                    .encode_utf16()
                    .flat_map(u16::to_be_bytes)
                    .collect(),
            ),
            ("gzip", gzip(&text)),
            (
                "zstd",
                ruzstd::encoding::compress_to_vec(
                    text.as_bytes(),
                    ruzstd::encoding::CompressionLevel::Fastest,
                ),
            ),
            (
                "colour",
                each_line(&text, &|line| format!("\x1b[31m{line}\x1b[0m")),
            ),
            (
                "journal in a quote",
                each_line(&text, &|line| {
                    format!("> Jan 05 10:00:00 box app[7]: {line}")
                }),
            ),
            (
                "compose",
                each_line(&text, &|line| {
                    format!("web-1  | 2026-01-05T10:00:00.5Z {line}")
                }),
            ),
            (
                "Docker JSON",
                each_line(&text, &|line| {
                    serde_json::json!({"log": format!("{line}\n")}).to_string()
                }),
            ),
            (
                "forum",
                each_line(&text, &|line| {
                    line.replace(" --", " –").replace('\'', "’") + "\n"
                }),
            ),
            (
                "wrapped",
                each_line(&text, &|line| {
                    textwrap::fill(
                        line,
                        textwrap::Options::new(100)
                            .break_words(false)
                            .word_splitter(textwrap::WordSplitter::NoHyphenation)
                            .word_separator(textwrap::WordSeparator::AsciiSpace),
                    )
                }),
            ),
        ];
        for (form, bytes) in forms {
            assert_eq!(explain(&bytes).cause, cause, "as {form}");
        }
    }
}

#[test]
fn a_flattened_log_with_decimal_commas_gives_the_same_figures() {
    let text = log("allocator-fragmentation");
    let commas = regex_lite::Regex::new(r"(\d)\.(\d)")
        .unwrap()
        .replace_all(&text, "$1,$2")
        .replace('\n', " ");
    assert_eq!(
        explain(commas.as_bytes()).summary,
        explain(text.as_bytes()).summary
    );
}

#[test]
fn a_failure_in_the_middle_of_a_long_log_keeps_its_line_number() {
    let traffic = "INFO:     127.0.0.1:40000 - \"GET /v1/models HTTP/1.1\" 200 OK\n".repeat(20_000);
    let report = explain(format!("{traffic}{}{traffic}", log("memory-held-by-others")).as_bytes());
    assert_eq!(
        (report.cause, report.findings[0].evidence[0].line),
        (Cause::MemoryHeldByOthers, 20_001)
    );
}

#[test]
fn each_failure_is_found_in_the_middle_of_a_long_log() {
    // Blank lines are the quickest to read, and push the failure out of both ends all the same.
    let padding = (" ".repeat(1000) + "\n").repeat(650);
    let failures = logs()
        .into_iter()
        .filter(|(cause, _)| *cause != Cause::NoFailure);
    let found = failures.map(|(cause, text)| {
        (
            cause,
            explain(format!("{padding}{text}{padding}").as_bytes()).cause,
        )
    });
    assert_eq!(
        found
            .filter(|(cause, found)| cause != found)
            .collect::<Vec<_>>(),
        []
    );
}

#[test]
fn a_cut_archive_is_read_as_far_as_it_goes() {
    let padding: String = (0..20_000)
        .map(|count| format!("request {count} done\n"))
        .collect();
    let whole = gzip(&(log("gpu-fault") + &padding));
    let report = explain(&whole[..whole.len() / 2]);
    assert_eq!(report.cause, Cause::GpuFault);
    assert!(report.notes[0].contains("breaks off"), "{:?}", report.notes);
}

#[test]
fn what_is_no_log_is_refused_by_name() {
    let refusal = |bytes: &[u8]| read_log(bytes).unwrap_err().to_string();
    assert_eq!(refusal(b" \n\n"), "it is empty");
    assert_eq!(
        refusal(&[0, 1, 2].repeat(99)),
        "it is binary data, not a log"
    );
    assert!(refusal(b"\x89PNG\r\n\x1a\n").contains("picture"));
    assert!(refusal(&gzip("a log")[..6]).contains("cannot be read"));
}

#[test]
fn an_opinion_changes_nothing() {
    let text = log("apu-ttm-limit");
    let reply = "This is fragmentation, or your context is too long. Try lowering --max-model-len; the limit is fixed.";
    let (plain, with_reply) = (
        explain(text.as_bytes()),
        explain(format!("{text}\n{reply}\n").as_bytes()),
    );
    assert_eq!(
        with_reply.text(Style::default()),
        plain.text(Style::default())
    );
    assert_eq!(plain.findings[1].cause, Cause::WeightsExceedMemory);
}

#[test]
fn no_format_shows_a_secret_or_lets_input_act() {
    let secret = "hf_abcdefghijklmnopqrstuvwxyzABCDEFGH";
    let text = format!(
        "$ HF_TOKEN={secret} vllm serve Qwen/Qwen3-4B --api-key swordfish99\n\
         token={secret} \x1b]0;title\x07\u{202e}``` <img src=x> CUDA error: an illegal memory access was encountered\n"
    );
    let report = explain(text.as_bytes());
    let (plain, markdown) = (report.text(Style::default()), report.markdown());
    for shown in [&plain, &markdown, &serde_json::to_string(&report).unwrap()] {
        assert!(
            shown.contains("vllm serve") && shown.contains("illegal memory access"),
            "{shown}"
        );
        assert!(
            !["mnopqrst", "swordfish", "\x1b", "\u{202e}"]
                .iter()
                .any(|bad| shown.contains(bad)),
            "{shown}"
        );
    }
    assert!(markdown.contains("````text\n"), "{markdown}");
}

#[test]
fn markdown_is_ready_to_post() {
    insta::assert_snapshot!(explain(log("apu-ttm-limit").as_bytes()).markdown());
}

#[test]
fn a_narrow_terminal_folds_all_but_commands() {
    let style = Style {
        width: 48,
        ..Style::default()
    };
    let text = explain(log("activation-peak").as_bytes()).text(style);
    assert!(
        text.lines().all(|line| line.chars().count() <= style.width),
        "{text}"
    );
}

#[test]
fn the_manual_has_the_current_pages() {
    let path = in_package("../../docs/causes.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, Cause::manual()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == Cause::manual(),
        "run the tests with UPDATE_DOCS=1"
    );
}

/// Pieces of the logs above, spliced, with their numbers made extreme.
fn mangled() -> impl Strategy<Value = String> {
    let numbers = prop::sample::select(vec![
        "0",
        "-1",
        "1,5",
        "99999999999999999999999",
        "0.0000001",
        "é",
        "$0",
    ]);
    let piece = (
        prop::sample::select(logs()),
        0..600_usize,
        0..600_usize,
        numbers,
    )
        .prop_map(|((_, text), skip, take, number)| {
            let cut: String = text.chars().skip(skip % text.len()).take(take).collect();
            regex_lite::Regex::new(r"\d[\d.]+")
                .unwrap()
                .replacen(&cut, 1 + take % 3, number)
                .into_owned()
        });
    prop::collection::vec(piece, 1..5).prop_map(|pieces| pieces.concat() + ".")
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mangled_log_still_gives_a_whole_report(text in mangled(), width in 0..120_usize) {
        let report = explain(text.as_bytes());
        prop_assert!(!report.text(Style { width, colour: true, verbose: true }).is_empty(), "no text");
        prop_assert!(report.markdown().starts_with("**"));
        prop_assert!(report.cause != Cause::Undetermined || !report.collect.is_empty());
    }
}
