//! Standard output and standard error: their style, closed pipes, and the exit status of an error.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde::Serialize;
use whyoom_core::internal::{Style, inert, redact};

/// Prose is hard to read in longer lines.
const WIDEST: usize = 110;

pub fn stdout_style(verbose: bool) -> Style {
    style(io::stdout().is_terminal(), verbose)
}

#[cfg(unix)]
pub fn stderr_style() -> Style {
    style(io::stderr().is_terminal(), false)
}

fn style(terminal: bool, verbose: bool) -> Style {
    let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let columns = set("COLUMNS").and_then(|columns| columns.parse().ok());
    let measured = || {
        terminal_size::terminal_size()
            .filter(|_| terminal)
            .map(|(width, _)| usize::from(width.0))
    };
    Style {
        width: columns
            .or_else(measured)
            .map_or(Style::default().width, |width| width.clamp(30, WIDEST)),
        colour: terminal && set("NO_COLOR").is_none() && set("TERM").as_deref() != Some("dumb"),
        verbose,
    }
}

/// A reader that has gone away, like `head`, is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print_json(document: &impl Serialize) -> io::Result<()> {
    print(&(serde_json::to_string_pretty(document)? + "\n"))
}

/// A line for the person, apart from the results.
pub fn say(line: &str) {
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "whyoom: {}", inert(line));
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    say(&redact(&format!("{error:#}")));
    ExitCode::from(2)
}
