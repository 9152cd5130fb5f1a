//! What a log collector, a launcher or a mail reader puts before each line.
//!
//! Each function gives the rest of a line that starts with its prefix. They run on every line, where a regular
//! expression cost more than all the readers together.

use super::time::Time;

const PREFIXES: [fn(&str) -> Option<&str>; 7] = [
    quoted_reply,
    compose_service,
    journal,
    collectors_time,
    bracketed,
    process,
    error_level,
];

pub fn after_prefix(line: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|after| after(line))
}

/// The columns of time that Grafana's text export parts from the line with tabs.
pub fn after_time_columns(mut line: &str) -> &str {
    while line.starts_with(is_digit)
        && let Some((cell, rest)) = line.split_once('\t')
        && Time::of_cell(cell).is_some()
    {
        line = rest;
    }
    line
}

fn quoted_reply(line: &str) -> Option<&str> {
    Some(after_a_space(after_some(line, |c| c == '>')?))
}

/// `web-1  | `.
fn compose_service(line: &str) -> Option<&str> {
    let rest = line.strip_prefix(|c: char| c.is_ascii_alphabetic())?;
    let rest = after_spaces(rest.trim_start_matches(is_in_name))?;
    after_its_end(rest.strip_prefix('|')?)
}

/// `Mar  7 03:00:00 box ollama[91]: `, or the same with an ISO time.
fn journal(line: &str) -> Option<&str> {
    let rest = after_iso_time(line).or_else(|| after_syslog_time(line))?;
    let rest = after_word(rest.strip_prefix(' ')?)?.strip_prefix(' ')?;
    if let Some(rest) = rest.strip_prefix("kernel:").and_then(after_its_end) {
        return Some(rest);
    }
    let pid = after_some(rest, |c| c != ' ' && c != '[')?.strip_prefix('[')?;
    after_its_end(after_some(pid, is_digit)?.strip_prefix("]:")?)
}

fn after_syslog_time(line: &str) -> Option<&str> {
    let (month, rest) = line.split_once(' ')?;
    let rest = rest.trim_start_matches(' ');
    let rest = after_shape(rest, "0 00:00:00").or_else(|| after_shape(rest, "00 00:00:00"))?;
    let is_month = (2..=5).contains(&month.chars().count());
    is_month.then(|| rest.trim_start_matches(|c| c != ' '))
}

fn after_iso_time(line: &str) -> Option<&str> {
    after_word(after_shape(line, "0000-00-00T")?)
}

/// The time from `docker logs --timestamps`, with the kubelet's stream or the labels of Loki's `logcli`.
fn collectors_time(line: &str) -> Option<&str> {
    let rest = after_iso_time(line)?;
    for stream in [" stdout F", " stdout P", " stderr F", " stderr P"] {
        if let Some(rest) = rest.strip_prefix(stream).and_then(after_its_end) {
            return Some(rest);
        }
    }
    after_labels(rest).or_else(|| after_its_end(rest))
}

/// ` {} ` or ` {app="vllm"} `.
fn after_labels(text: &str) -> Option<&str> {
    let (labels, rest) = text.strip_prefix(" {")?.split_once('}')?;
    if !labels.is_empty() && !after_some(labels, is_in_name)?.starts_with("=\"") {
        return None;
    }
    after_its_end(rest)
}

/// `kubectl logs --prefix`, torchrun's rank, and the kernel's clock.
fn bracketed(line: &str) -> Option<&str> {
    let inside = line.strip_prefix('[')?;
    let rest = if let Some(pod) = inside.strip_prefix("pod/") {
        after_some(pod, |c| c != ' ' && c != ']')?.strip_prefix(']')?
    } else if let Some(rank) = inside.strip_prefix("rank") {
        after_some(rank, is_digit)?.strip_prefix("]:")?
    } else {
        let fraction = after_some(inside.trim_start_matches(' '), is_digit)?.strip_prefix('.')?;
        after_some(fraction, is_digit)?.strip_prefix(']')?
    };
    Some(after_a_space(rest))
}

/// vLLM's and Ray's `(Worker pid=52) `.
fn process(line: &str) -> Option<&str> {
    let pid = after_some(line.strip_prefix('(')?, is_in_name)?.strip_prefix(" pid=")?;
    let (_, rest) = after_some(pid, is_digit)?.split_once(')')?;
    Some(after_a_space(rest))
}

/// `ERROR 03-02 10:00:40 [core.py:708] `, which vLLM repeats on each line of a traceback.
fn error_level(line: &str) -> Option<&str> {
    let rest = after_shape(line, "ERROR 00-00 00:00:00")?.trim_start_matches(|c| c != ' ');
    let rest = rest.strip_prefix(' ')?;
    let file = rest.strip_prefix('[').unwrap_or(rest);
    let number = after_some(file, |c| c.is_ascii_alphanumeric() || "_./".contains(c))?;
    let rest = after_some(number.strip_prefix(':')?, is_digit)?.strip_prefix(']')?;
    Some(after_a_space(rest))
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

/// After one or more such characters.
fn after_some(text: &str, is_such: impl Fn(char) -> bool) -> Option<&str> {
    let rest = text.trim_start_matches(is_such);
    (rest.len() < text.len()).then_some(rest)
}

fn after_word(text: &str) -> Option<&str> {
    after_some(text, |c| c != ' ')
}

fn after_spaces(text: &str) -> Option<&str> {
    after_some(text, |c| c == ' ')
}

fn after_a_space(text: &str) -> &str {
    text.strip_prefix(' ').unwrap_or(text)
}

/// A prefix ends with a space, or with its line.
fn after_its_end(text: &str) -> Option<&str> {
    if text.is_empty() {
        return Some(text);
    }
    text.strip_prefix(' ')
}

/// After `shape`, in which `0` stands for any digit.
fn after_shape<'a>(text: &'a str, shape: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(shape.len())?;
    let fits = |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'0' && byte.is_ascii_digit();
    start.bytes().zip(shape.bytes()).all(fits).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_prefix_is_passed_and_what_resembles_one_stays() {
        for prefix in [
            ">> ",
            "web-1  | ",
            "Mar  7 03:00:00 box ollama[91]: ",
            "3月 17 03:00:00.5 box kernel: ",
            "2026-03-07T03:00:00+01:00 box python3[7]: ",
            "2026-03-07T03:00:00.1Z ",
            "2026-03-07T03:00:00.1Z stderr F ",
            "2026-03-07T03:00:00Z {app=\"llm\", pod=\"a\"} ",
            "2026-03-07T03:00:00Z {} ",
            "[pod/llm-0/server] ",
            "[   12.500] ",
            "[rank3]: ",
            "(Worker_TP0 pid=52, ip=192.0.2.1) ",
            "ERROR 03-07 03:00:00 [v1/core.py:708] ",
        ] {
            assert_eq!(after_prefix(&format!("{prefix} a")), Some(" a"), "{prefix}");
        }
        for line in [
            "a || b",
            "[12] a",
            "(a pid) b",
            "ERROR 03-07 a",
            "Mar 7 a b[1]: c",
        ] {
            assert_eq!(after_prefix(line), None, "{line}");
        }
        let json = "2026-03-07T03:00:00Z {\"log\":\"a\"}";
        assert_eq!(after_prefix(json), Some("{\"log\":\"a\"}"));
    }
}
