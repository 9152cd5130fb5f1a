//! All the evidence about one incident, read into facts and divided into runs.

mod answers;
mod runs;
mod snapshot;

pub use answers::Answers;
pub use runs::{Command, Outcome, Run, Stretch};
pub use snapshot::Bearing;

use crate::facts::{Fact, Seen, Sign, Source};
use crate::model::Model;
use crate::readers;
use crate::text::secrets::Rule;
use crate::text::{Document, Excerpt, Logs};
use runs::Runs;

/// Everything that is known about one incident, before it is understood.
#[derive(Clone, Default)]
pub struct Clues {
    logs: Logs,
    empty_files: EmptyFiles,
    readings: Vec<Reading>,
    notes: Vec<String>,
    /// The model, where the user gave its files.
    pub model: Option<Model>,
    /// Secret values that the text may hold with nothing to show it.
    pub(crate) secrets: Vec<String>,
}

#[derive(Clone, Default)]
struct EmptyFiles {
    first: Option<String>,
    count: usize,
}

impl EmptyFiles {
    fn note(self) -> Option<String> {
        let first = self.first?;
        Some(match self.count - 1 {
            0 => format!("{first} is empty."),
            others => format!("{first} and {others} more of the files are empty."),
        })
    }
}

/// Facts that need no reader, with the line that is quoted as their evidence.
#[derive(Clone)]
struct Reading {
    file: String,
    line: u64,
    text: String,
    facts: Vec<Fact>,
}

/// The file name under which the user's own flags are quoted.
const FLAGS: &str = "whyoom's flags";

impl Clues {
    pub fn add_log(&mut self, name: &str, log: &Excerpt) {
        self.logs.add(name, log);
    }

    pub(crate) fn add_empty_file(&mut self, name: &str) {
        self.empty_files.count += 1;
        self.empty_files
            .first
            .get_or_insert_with(|| name.to_owned());
    }

    /// Whether files were given, and nothing was in them.
    pub(crate) fn has_only_empty_files(&self) -> bool {
        self.empty_files.count > 0 && self.logs.is_empty()
    }

    pub fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn add_reading(
        &mut self,
        file: &str,
        line: u64,
        text: &str,
        facts: impl IntoIterator<Item = Fact>,
    ) {
        self.readings.push(Reading {
            file: file.to_owned(),
            line,
            text: text.to_owned(),
            facts: facts.into_iter().collect(),
        });
    }
}

pub struct Incident {
    pub document: Document,
    pub notes: Vec<String>,
    pub(crate) model: Option<Model>,
    pub(crate) runs: Runs,
}

impl Incident {
    pub fn new(clues: Clues) -> Self {
        let Clues {
            logs,
            empty_files,
            readings,
            mut notes,
            model,
            secrets,
        } = clues;
        let mut document = Document::new(logs);
        notes.extend(empty_files.note());
        notes.append(&mut document.notes);
        let mut facts = readers::read(&document);
        facts.extend(named_by_the_journal(&document));
        let commands = Command::find(&document, &mut facts);
        for Reading {
            file,
            line,
            text,
            facts: read,
        } in readings
        {
            let span = document.add_line(&file, line, &text);
            let source = if file == FLAGS {
                Source::Flag
            } else {
                Source::Machine
            };
            facts.extend(read.into_iter().map(|value| Seen {
                value,
                span,
                source,
            }));
        }
        document.find_secrets(&Rule {
            known: &secrets,
            ..crate::engines::SECRETS
        });
        let runs = Runs::divide(&document, facts, commands);
        Self {
            document,
            notes,
            model,
            runs,
        }
    }
}

/// Ollama's runner prints llama.cpp's lines, and only the journal's prefix shows whose they are.
fn named_by_the_journal(document: &Document) -> Vec<Seen<Fact>> {
    let Some(first) = document
        .blocks()
        .first()
        .filter(|_| document.programs.contains("ollama"))
    else {
        return Vec::new();
    };
    let facts = [
        Fact::Engine(crate::engine::Engine::Ollama),
        Fact::Sign(Sign::Unit),
    ];
    let span = crate::text::Span {
        end: first.span.start,
        ..first.span
    };
    facts
        .map(|value| Seen {
            value,
            span,
            source: Source::Program,
        })
        .into()
}
