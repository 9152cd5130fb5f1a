//! Logs as they are exported and rotated give the answer that the plain log gives.

use std::fs;
use std::path::Path;

use whyoom_core::internal::{Cause, Clues, Incident, Report, diagnose, read_log};

const ACCESS: &str = "INFO:     192.0.2.1:40000 - \"GET /v1/models HTTP/1.1\" 200 OK\n";

fn clues_of(files: &[(&str, &[u8])]) -> Clues {
    let mut clues = Clues::default();
    for (name, bytes) in files {
        clues.add_file_among_others(name, *bytes).unwrap();
    }
    clues
}

fn explain_files(files: &[(&str, &[u8])]) -> Report {
    diagnose(&Incident::new(clues_of(files)))
}

fn explain(text: &str) -> Report {
    explain_files(&[("log", text.as_bytes())])
}

fn in_tests(path: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests")
            .join(path),
    )
    .unwrap()
}

fn sample(name: &str) -> String {
    in_tests(&format!("bad_input/seeds/files/{name}"))
}

fn log_of(cause: Cause) -> String {
    in_tests(&format!("causes/{cause}.log"))
}

fn lines_read(text: &str) -> String {
    let incident = Incident::new(clues_of(&[("log", text.as_bytes())]));
    incident.document.folded().to_owned()
}

fn has_note(report: &Report, words: &str) -> bool {
    report.notes.iter().any(|note| note.contains(words))
}

/// Quick to read, and enough to push what is between two of them out of both ends of a log.
fn padding() -> String {
    (" ".repeat(1000) + "\n").repeat(650)
}

#[test]
fn each_export_is_read_as_its_plain_log() {
    let plain = lines_read(&sample("plain.txt"));
    let answer = explain(&sample("plain.txt"));
    assert_eq!(answer.cause, Cause::HostRamExhausted);
    for name in [
        "cloud-logging.json",
        "cloudwatch-query.json",
        "cloudwatch.csv",
        "cloudwatch.json",
        "datadog.csv",
        "datadog.json",
        "elasticsearch.json",
        "grafana.csv",
        "grafana.json",
        "grafana.txt",
        "journal-reversed.txt",
        "kibana.csv",
        "logcli.jsonl",
        "logcli.txt",
        "loki.json",
        "no-header.csv",
        "page.html",
        "spreadsheet.csv",
    ] {
        let export = sample(name);
        for text in [format!("\u{feff}{}", export.replace('\n', "\r\n")), export] {
            let read = lines_read(&text);
            assert!(read.contains(&plain), "{name}: {read}");
            let report = explain(&text);
            assert_eq!(report.summary, answer.summary, "{name}");
            let quotes = &report.findings[0].evidence;
            let kill = quotes.iter().find(|quote| quote.text == "Killed").unwrap();
            let line = text.lines().nth(kill.line as usize - 1).unwrap();
            assert!(line.contains("Killed"), "{name}: {line}");
        }
    }
}

#[test]
fn each_cause_survives_a_newest_first_export() {
    for &cause in Cause::ALL {
        let log = log_of(cause);
        let rows = log.lines().enumerate().map(|(index, line)| {
            let time = 1_775_000_000_000 + index / 2;
            (time, line)
        });
        let mut rows: Vec<_> = rows.collect();
        rows.reverse();
        let quoted =
            |(time, line): &(usize, &str)| format!("{time},\"{}\"\n", line.replace('"', "\"\""));
        let csv = "timestamp,message\n".to_owned() + &rows.iter().map(quoted).collect::<String>();
        let entry =
            |(time, line): &(usize, &str)| serde_json::json!({"timestamp": time, "message": line});
        let json = serde_json::to_string(&Vec::from_iter(rows.iter().map(entry))).unwrap();
        assert_eq!(explain(&csv).cause, cause, "as CSV");
        assert_eq!(explain(&json).cause, cause, "as JSON");
    }
}

#[test]
fn a_log_whose_own_times_run_backwards_is_turned_round() {
    let lines = [
        "INFO 12-31 23:59:58 a",
        "b",
        "INFO 12-31 23:59:59 c",
        "INFO 01-01 00:00:00 d",
    ];
    let reversed: Vec<_> = lines.into_iter().rev().collect();
    assert_eq!(lines_read(&reversed.join("\n")), lines.join("\n") + "\n");
    assert!(has_note(
        &explain(&reversed.join("\n")),
        "newest line first"
    ));
}

#[test]
fn a_post_with_its_pieces_out_of_order_stays_as_it_is() {
    let post = "It ends with:\nINFO 03-03 10:00:00 c\nBefore that:\nINFO 03-02 10:00:00 b\nAnd at first:\n\
        INFO 03-01 10:00:00 a\nWhy?\n";
    assert_eq!(lines_read(post), post);
}

#[test]
fn an_export_whose_order_cannot_be_told_says_so() {
    let report = explain("Time,Line\n4/9/26 23:59,Killed\n4/9/26 23:59,loading\n");
    assert!(has_note(&report, "order of its rows"), "{:?}", report.notes);
}

#[test]
fn words_around_an_export_are_kept() {
    let (above, below) = (
        "My server died, see below.\n",
        "It is a 4090, with 32 GB of RAM.\n",
    );
    let plain = lines_read(&sample("plain.txt"));
    for name in ["datadog.csv", "cloud-logging.json", "grafana.json"] {
        let post = format!("{above}```\n{}```\n{below}", sample(name));
        assert_eq!(
            lines_read(&post),
            format!("{above}{plain}{below}"),
            "{name}"
        );
    }
}

#[test]
fn a_structured_row_gives_its_message_and_its_traceback() {
    for export in [
        "time,line,message,exc_info\n2026-04-09 10:00:00,42,a,b\n",
        r#"[{"time": "2026-04-09 10:00:00", "line": "42", "message": "a", "exc_info": "b"}]"#,
    ] {
        assert_eq!(lines_read(export), "a\nb\n");
    }
}

#[test]
fn a_row_that_lost_its_time_keeps_its_text() {
    let table = "Time,Line\n2026-04-09 10:00:00,a\n#VALUE!,b\n,c\n2026-04-09 10:00:01,d\n";
    assert_eq!(lines_read(table), "a\nb\nc\nd\n");
}

#[test]
fn what_only_resembles_an_export_is_read_whole() {
    for text in [
        "2026-03-02 10:00:00,123 - root - ERROR - a, b\n2026-03-02 10:00:01,123 - root - ERROR - c, d\n",
        "timestamp, name, memory.used [MiB]\n2026/03/02 10:00:00.000, NVIDIA L4, 22000 MiB\n",
        "{\"timestamp\": \"2026-03-02T10:00:00Z\", \"message\": \"a\", \"target\": \"b\"}\n",
        "[{\"Created\": \"2026-03-02T10:00:00Z\", \"State\": {\"OOMKilled\": true}}]\n",
        "{\"line\": \"42\", \"message\": \"a\"}\n",
        "{\"@timestamp\": \"2026-03-02T10:00:00Z\", \"message\": \"a\", \"error\": {\"type\": \"b\"}}\n",
        "<details>\nFile \"a.py\", line 1, in <module>\n",
        "Each time, message 2 fails.\n",
        "Every so often, time, message after message, it dies.\nIt is 1, 2, 3.\n",
    ] {
        assert_eq!(lines_read(text), text);
    }
}

#[test]
fn an_export_that_is_cut_or_past_a_limit_keeps_its_text() {
    let json = sample("cloudwatch.json");
    let cut = &json[..json.find("Killed").unwrap() + "Killed".len()];
    assert_eq!(explain(cut).cause, Cause::HostRamExhausted);
    let rest = padding().repeat(2) + &log_of(Cause::GpuFault);
    for (start, limit) in [
        (
            "Time,Line\n2026-04-09T10:00:00Z,\"a\n",
            "a row of over 1 MiB",
        ),
        (
            &format!("{cut}\"}}, {{\"message\": \"a"),
            "a string of over 1 MiB",
        ),
        (&format!("{cut}\"}}, {}", "[".repeat(99)), "64 levels"),
        ("<html>a<b ", "a tag of over 1 MiB"),
    ] {
        let report = explain(&format!("{start}{rest}"));
        assert!(has_note(&report, limit), "{limit}: {:?}", report.notes);
        assert_eq!(report.cause, Cause::GpuFault, "{limit}");
    }
}

#[test]
fn a_spill_is_found_among_healthy_loads_in_a_long_log() {
    let load = |layers: u32| {
        format!(
            "time=2026-01-05T10:00:00.000Z level=INFO source=server.go:105 msg=\"system memory\" total=\"62.7 GiB\" \
             free=\"55.1 GiB\"\nload_tensors: offloaded {layers}/41 layers to GPU\n\
             time=2026-01-05T10:00:02.000Z level=INFO source=server.go:637 msg=\"llama runner started in 2 seconds\"\n{}",
            (" ".repeat(1000) + "\n").repeat(100)
        )
    };
    let healthy = load(41).repeat(12);
    let report = explain(&format!("{healthy}{}{healthy}", load(17)));
    assert_eq!(report.cause, Cause::CpuSpill);
    assert!(
        report.summary.contains("17") || report.summary.contains("24"),
        "{}",
        report.summary
    );
}

#[test]
fn the_start_of_a_very_long_log_is_still_searched() {
    let start = padding()[..300_000].to_owned() + "\n" + &log_of(Cause::GpuFault);
    let report = explain(&(start + &padding().repeat(54)));
    assert_eq!(report.cause, Cause::GpuFault);
}

#[test]
fn a_rotated_set_gives_one_answer_in_any_order() {
    let (old, new) = (log_of(Cause::KvCacheTooLarge), sample("plain.txt"));
    let whole = explain(&format!("{old}{ACCESS}{new}"));
    assert_eq!(whole.cause, Cause::HostRamExhausted);
    let mut files = [
        ("app.log", new.as_bytes()),
        ("app.log.10", old.as_bytes()),
        ("app.log.2", ACCESS.as_bytes()),
    ];
    for _ in 0..files.len() {
        assert_eq!(explain_files(&files).summary, whole.summary);
        files.rotate_left(1);
    }
}

#[test]
fn a_reboot_parts_the_files_of_a_rotated_journal() {
    let fault =
        "Mar 01 10:00:00 box kernel: NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n";
    let later = format!("-- Boot 0123 --\n{}", log_of(Cause::KvCacheTooLarge));
    let report = explain_files(&[("syslog", later.as_bytes()), ("syslog.1", fault.as_bytes())]);
    assert_eq!(report.cause, Cause::KvCacheTooLarge);
}

#[test]
fn many_files_are_kept_within_a_bound_and_a_failure_among_them_is_found() {
    let quiet = ACCESS.to_owned() + &padding()[..200_000];
    let failed = format!("{quiet}\n{}{quiet}", log_of(Cause::MemoryHeldByOthers));
    let names: Vec<String> = (1..=150).map(|age| format!("app.log.{age}")).collect();
    let mut files: Vec<(&str, &[u8])> = names
        .iter()
        .map(|name| (&**name, quiet.as_bytes()))
        .collect();
    files[70].1 = failed.as_bytes();
    let incident = Incident::new(clues_of(&files));
    assert!(incident.document.written().lines().count() < 2000);
    let report = diagnose(&incident);
    assert_eq!(report.cause, Cause::MemoryHeldByOthers);
    assert_eq!(report.findings[0].evidence[0].file, "app.log.71");
    assert!(has_note(&report, "150 files"), "{:?}", report.notes);
}

#[test]
fn an_empty_file_among_others_and_a_hole_get_a_note() {
    let holed = "\0".repeat(100_000) + &log_of(Cause::GpuFault);
    let report = explain_files(&[("new.log", b""), ("old.log", holed.as_bytes())]);
    assert_eq!(report.cause, Cause::GpuFault);
    assert!(has_note(&report, "new.log is empty") && has_note(&report, "NUL bytes"));
    assert!(clues_of(&[("a", b""), ("b", b"\n")]).check_files().is_err());
    let crashed = format!("{ACCESS}{}{}", "\0".repeat(3000), log_of(Cause::GpuFault));
    assert_eq!(explain(&crashed).cause, Cause::GpuFault);
}

#[test]
fn a_form_that_is_not_read_is_named_with_what_to_do() {
    let refusal = |bytes: &[u8]| read_log(bytes).unwrap_err().to_string();
    let mut tar = [0; 512].to_vec();
    tar[..7].copy_from_slice(b"app.log");
    tar[257..262].copy_from_slice(b"ustar");
    tar.extend(ACCESS.repeat(200).bytes());
    assert!(refusal(&tar).contains("tar archive (unpack it"));
    assert!(refusal(b"PK\x03\x04\x14\0").contains("unpack it"));
    assert!(refusal(b"---\ninsertId: a\nlogName: b\ntextPayload: c\n").contains("--format=json"));
}
