//! Files and standard input, as clues.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, bail};
use whyoom_core::internal::{Clues, Excerpt, Recording};

use crate::output;
use crate::progress::Progress;

/// Where standard input comes from.
pub enum StandardInput<'a> {
    /// Text that takes its place.
    Pasted(&'a str),
    /// Our own, with what looks at the text so far while a pipe stays open.
    Own(Option<&'a mut dyn FnMut(&Excerpt)>),
}

pub const STDIN: &str = "stdin";

impl StandardInput<'_> {
    pub fn read(&mut self, clues: &mut Clues) -> anyhow::Result<Option<Recording>> {
        match self {
            Self::Pasted(text) => return Ok(clues.add_file(STDIN, text.as_bytes())?),
            #[cfg(unix)]
            Self::Own(look) => {
                if let Some(pipe) = super::open_pipe::OpenPipe::new(look.take()) {
                    return clues.add_file(STDIN, pipe).context("standard input");
                }
            }
            #[cfg(not(unix))]
            Self::Own(look) => drop(look.take()),
        }
        if io::stdin().is_terminal() {
            let keys = if cfg!(windows) {
                "Ctrl-Z and Enter"
            } else {
                "Ctrl-D"
            };
            output::say(&format!("Paste the log, then press {keys}."));
        }
        clues
            .add_file(STDIN, io::stdin().lock())
            .context("standard input")
    }
}

pub fn read_file(
    clues: &mut Clues,
    path: &Path,
    is_alone: bool,
) -> anyhow::Result<Option<Recording>> {
    let name = path.display().to_string();
    if path.is_dir() {
        bail!("{name}: it is a folder; name the logs inside it");
    }
    let file = File::open(path).with_context(|| name.clone())?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let file = Progress::new(file, size);
    let added = if is_alone {
        clues.add_file(&name, file)
    } else {
        clues.add_file_among_others(&name, file)
    };
    added.with_context(|| name.clone())
}
