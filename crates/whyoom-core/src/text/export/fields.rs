//! What log services call the time and the text of a line. In each list an earlier name is preferred.

const TIMES: [&str; 9] = [
    "tsNs",
    "timestamp",
    "time",
    "date",
    "datetime",
    "ts",
    "TimeGenerated",
    "TimeGenerated [UTC]",
    "realtime_timestamp",
];

const MESSAGES: [&str; 12] = [
    "textPayload",
    "log",
    "message",
    "jsonPayload.message",
    "jsonPayload.log",
    // Beside a message, it is the number of a line of source.
    "line",
    "content",
    "raw",
    "LogMessage",
    "LogEntry",
    "body",
    "msg",
];

/// Structured logs put these beside the message.
pub const TRACEBACKS: [&str; 5] = [
    "error",
    "exc_info",
    "exception",
    "stack_trace",
    "stacktrace",
];

/// With its place in its list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Time(usize),
    Message(usize),
    Traceback,
}

impl Field {
    pub fn named(name: &[u8]) -> Option<Self> {
        let mut name = name.trim_ascii();
        while let [b'@' | b'_', rest @ ..] = name {
            name = rest;
        }
        let is_it = |known: &&str| known.as_bytes().eq_ignore_ascii_case(name);
        if let Some(rank) = TIMES.iter().position(is_it) {
            return Some(Self::Time(rank));
        }
        if let Some(rank) = MESSAGES.iter().position(is_it) {
            return Some(Self::Message(rank));
        }
        TRACEBACKS.iter().any(is_it).then_some(Self::Traceback)
    }
}
