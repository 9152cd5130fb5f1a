//! A report, with what the page shows beside it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use whyoom_core::internal::{Clues, Incident, diagnose};

use crate::choices::{self, ByField};
use crate::printed;
use crate::source::Source;

#[derive(Deserialize)]
pub struct Question {
    choices: ByField,
}

#[derive(Serialize)]
pub struct Answer {
    json: String,
    markdown: String,
    /// Each finding's bars, with their sizes in words.
    sizes: Vec<Vec<String>>,
    /// The input around the evidence.
    lines: Vec<Line>,
    /// The last recording's plots, as HTML in which the input is escaped.
    timeline: Option<String>,
    /// Why a choice could not be used. The report is made without it.
    refused: ByField,
}

#[derive(Serialize)]
struct Line {
    file: String,
    number: u64,
    text: String,
}

pub fn answer(question: Question, files: &[Source]) -> Result<Answer> {
    let mut clues = Clues::default();
    let mut recording = None;
    for file in files {
        let added = if files.len() == 1 {
            clues.add_file(&file.name(), file.open())
        } else {
            clues.add_file_among_others(&file.name(), file.open())
        };
        recording = added.with_context(|| file.name())?.or(recording);
    }
    clues.check_files()?;
    let refused = choices::add(&mut clues, &question.choices)?;
    let incident = Incident::new(clues);
    let report = diagnose(&incident);
    let quotes: Vec<_> = report
        .findings
        .iter()
        .flat_map(|finding| &finding.evidence)
        .collect();
    let lines = incident.document.lines_near(&quotes).into_iter();
    let sizes = report.findings.iter().map(|finding| {
        finding
            .bars
            .iter()
            .map(|bar| bar.bytes.to_string())
            .collect()
    });
    Ok(Answer {
        json: printed(&report)?,
        markdown: report.markdown(),
        sizes: sizes.collect(),
        lines: lines
            .map(|(file, number, text)| Line {
                file: file.to_owned(),
                number,
                text,
            })
            .collect(),
        timeline: recording.map(|recording| recording.timeline()),
        refused,
    })
}
