//! What the report took the engine, model, GPU and symptom to be, so that the reader can correct it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::facts::{Quantity, Source};
use crate::launch::Setting;
use crate::ledger::grouped;
use crate::situation::Situation;
use crate::text::{Document, Span, inert, redact};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Understood {
    pub what: Subject,
    pub value: String,
    pub from: Provenance,
    /// The line of the input that gives it.
    pub line: Option<u64>,
    /// The file that has that line.
    pub file: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Engine,
    Model,
    Format,
    Gpu,
    Ram,
    Context,
    Symptom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    Program,
    Machine,
    Flag,
    Person,
    Assumed,
}

impl From<Source> for Provenance {
    fn from(source: Source) -> Self {
        match source {
            Source::Program | Source::Quoted => Self::Program,
            Source::Machine => Self::Machine,
            Source::Flag => Self::Flag,
            Source::Person => Self::Person,
            Source::Assumed => Self::Assumed,
        }
    }
}

type Entry = (String, Source, Option<Span>);

pub fn of(document: &Document, situation: &Situation) -> Vec<Understood> {
    let model = situation.model.as_ref();
    let assumed_format = model
        .filter(|model| model.is_format_assumed)
        .map(|model| model.format.as_deref().unwrap_or("16-bit"));
    let entries = [
        (Subject::Engine, engine(situation)),
        (
            Subject::Model,
            model.map(|model| {
                (
                    redact(&model.name),
                    model.weights.source,
                    model.weights.span,
                )
            }),
        ),
        (
            Subject::Format,
            assumed_format.map(|format| (format.to_owned(), Source::Assumed, None)),
        ),
        (Subject::Gpu, gpu(situation)),
        (
            Subject::Ram,
            situation
                .host
                .total
                .map(|ram| (ram.bytes.to_string(), ram.source, ram.span)),
        ),
        (Subject::Context, context(situation)),
        (
            Subject::Symptom,
            situation.symptom.map(|seen| {
                (
                    seen.value.in_words().to_owned(),
                    seen.source,
                    Some(seen.span),
                )
            }),
        ),
    ];
    let understood = |(what, entry): (Subject, Option<Entry>)| {
        let (value, source, span) = entry?;
        let in_the_text = span.filter(|span| document.block_of(*span).is_some());
        let quote = in_the_text.and_then(|span| document.quote(span, None));
        Some(Understood {
            what,
            value: inert(&value),
            from: source.into(),
            line: quote.as_ref().map(|quote| quote.line),
            file: quote.map(|quote| quote.file),
        })
    };
    entries.into_iter().filter_map(understood).collect()
}

fn engine(situation: &Situation) -> Option<Entry> {
    let engine = situation.named_engine?;
    let version = situation
        .launch
        .as_ref()?
        .version
        .map_or(String::new(), |version| format!(" {version}"));
    Some((
        format!("{}{version}", engine.value),
        engine.source,
        Some(engine.span),
    ))
}

fn context(situation: &Situation) -> Option<Entry> {
    let tokens = situation.context()?;
    // A setting can be read only where the engine is known.
    let said = || Some(situation.count(Quantity::SaidContext)?.with(()));
    let seen = situation.setting_seen(Setting::Context).or_else(said)?;
    Some((
        format!("{} tokens", grouped(tokens)),
        seen.source,
        Some(seen.span),
    ))
}

fn gpu(situation: &Situation) -> Option<Entry> {
    let (card, total) = (situation.card(situation.failed_gpu()), situation.gpu.total);
    let card = card.filter(|card| {
        total.is_none_or(|total| {
            total.source >= card.source || situation.is_same_card(card.value.total, total)
        })
    });
    let count = Some(situation.gpu_count())
        .filter(|count| *count > 1)
        .map_or(String::new(), |count| format!("{count} × "));
    match (card, total) {
        (Some(card), Some(total)) => Some((
            format!("{count}{} ({})", card.value.name, total.bytes),
            card.source,
            Some(card.span),
        )),
        (None, Some(total)) => Some((format!("{count}{}", total.bytes), total.source, total.span)),
        (Some(card), None) if situation.conflicts.is_empty() => Some((
            format!("{count}{}", card.value.name),
            card.source,
            Some(card.span),
        )),
        _ => None,
    }
}

impl Understood {
    pub(super) fn in_words(&self) -> String {
        match self.what {
            Subject::Engine | Subject::Model | Subject::Symptom => self.value.clone(),
            Subject::Format => format!("assumed to be {}", self.value),
            Subject::Gpu => format!("GPU {}", self.value),
            Subject::Ram => format!("RAM {}", self.value),
            Subject::Context => format!("context {}", self.value),
        }
    }
}
