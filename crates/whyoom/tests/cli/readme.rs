//! What the README and the manual show is what the program does.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::pty::{self, OpenptFlags};

use crate::program::{stdout, whyoom};

const PICTURED: &str = "explain samples/ryzen-igpu.log";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|kind| kind == "md"))
        .chain([root().join("README.md")])
        .collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

fn from_root(arguments: &str) -> Command {
    let mut command = whyoom();
    command
        .env_clear()
        .env("WHYOOM_IGNORE_SERVERS", "1")
        .env("COLUMNS", "100")
        .current_dir(root())
        .args(shlex::split(arguments).unwrap());
    command
}

fn on_a_terminal(mut command: Command) -> String {
    let screen =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&screen).unwrap();
    let terminal = pty::ioctl_tiocgptpeer(
        &screen,
        OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
    );
    let mut child = command.stdout(terminal.unwrap()).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // A terminal ends with an error where a pipe would give its end.
    File::from(screen).read_to_end(&mut shown).unwrap_err();
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

/// A line of `…` stands for any lines.
fn check_transcript(transcript: &str) {
    let (command, shown) = transcript.split_once('\n').unwrap();
    let (post, arguments) = match command.strip_prefix("$ echo \"") {
        Some(piped) => piped.split_once("\" | whyoom").unwrap(),
        None => ("", command.strip_prefix("$ whyoom ").unwrap()),
    };
    let (reader, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "{post}").unwrap();
    drop(writer);
    let output = from_root(arguments).stdin(reader).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut rest = printed.as_str();
    for part in shown.split("…\n") {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{command} prints\n{printed}\nand not\n{part}"))
            .1;
    }
}

/// Cargo cannot run inside its own tests, so its commands must be the ones that the scripts run.
fn check_command(command: &str) {
    match command.strip_prefix("cargo run -q -- ") {
        Some(arguments) => {
            assert!(arguments == PICTURED && !stdout(&mut from_root(arguments)).is_empty())
        }
        None => {
            let scripts = read(".ci/run") + &read("scripts/check-packages");
            assert!(
                scripts.lines().any(|line| line.starts_with(command)),
                "no script runs `{command}`"
            );
        }
    }
}

#[test]
fn every_block_of_the_readme_is_true() {
    for (language, text) in blocks(&read("README.md")) {
        match language {
            "console" => check_transcript(text),
            "sh" => text.lines().for_each(check_command),
            _ => panic!("nothing checks a block of `{language}`"),
        }
    }
}

#[test]
fn the_transcript_of_fit_in_the_manual_is_true() {
    check_transcript(
        blocks(&read("docs/fit.md"))
            .find(|(language, _)| *language == "console")
            .unwrap()
            .1,
    );
}

#[test]
fn the_picture_is_what_a_terminal_shows() {
    let screen = format!(
        "$ whyoom {PICTURED}\n{}",
        on_a_terminal(from_root(PICTURED))
    );
    assert!(screen.contains("\x1b["), "{screen}");
    let picture = anstyle_svg::Term::new()
        .palette(anstyle_svg::WIN10_CONSOLE)
        .render_svg(&screen);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(root().join("docs/explain.svg"), &picture).unwrap();
    }
    assert!(
        read("docs/explain.svg") == picture,
        "run the tests with UPDATE_DOCS=1"
    );
}

#[test]
fn no_color_is_honoured_on_a_terminal() {
    let mut command = from_root(PICTURED);
    command.env("NO_COLOR", "1");
    assert_eq!(on_a_terminal(command), stdout(&mut from_root(PICTURED)));
}

#[test]
fn every_subcommand_that_the_readme_names_exists() {
    let readme = read("README.md");
    let named: Vec<&str> = readme
        .split("[`whyoom ")
        .skip(1)
        .map(|rest| rest.split('`').next().unwrap())
        .collect();
    let help = stdout(&mut from_root("--help"));
    assert!(
        !named.is_empty()
            && named
                .iter()
                .all(|name| help.contains(&format!("\n  {name} "))),
        "{named:?}"
    );
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        for link in read(&page)
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap())
        {
            assert!(
                link.contains("://") || page.with_file_name(".").join(link).exists(),
                "{page:?}: {link}"
            );
        }
    }
}
