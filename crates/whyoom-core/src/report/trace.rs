//! Why an answer was given: each step's result, for `--trace`.

use std::fmt::Write;

use super::ranking::rank;
use crate::account::Range;
use crate::causes::{self, Judgement};
use crate::incident::Incident;
use crate::situation::{Shortage, Situation};
use crate::text::{Span, inert};

/// A long log has thousands of blocks and facts, and its last are the ones that matter.
const MOST_ROWS: usize = 400;

pub fn trace(incident: &Incident) -> String {
    let line = |span: Span| incident.document.line_of(span).unwrap_or_default();
    let situation = Situation::of(incident);
    let blocks = incident.document.blocks().iter().map(|block| {
        format!(
            "line {}: {:?} {}",
            line(block.span),
            block.voice,
            block.origin
        )
    });
    let facts = incident.runs.facts().iter().map(|fact| {
        format!(
            "line {}: {:?} from {:?}",
            line(fact.span),
            fact.value,
            fact.source
        )
    });
    let runs = incident
        .runs
        .stretches
        .iter()
        .enumerate()
        .map(|(number, run)| {
            let trouble = run
                .trouble
                .map_or(String::new(), |span| format!(" on line {}", line(span)));
            let chosen = if number == incident.runs.chosen {
                ", explained"
            } else {
                ""
            };
            format!(
                "{}: {:?}{trouble}, {} boots ago{chosen}",
                number + 1,
                run.outcome,
                run.age
            )
        });
    let mut text = String::new();
    section(&mut text, "blocks", blocks.collect());
    section(&mut text, "facts", facts.collect());
    section(&mut text, "runs", runs.collect());
    section(&mut text, "situation", settled(&situation));
    section(
        &mut text,
        "account",
        situation.shortage.as_ref().map(account).unwrap_or_default(),
    );
    section(&mut text, "verdicts", verdicts(&situation));
    incident.document.redact(&text)
}

fn section(text: &mut String, title: &str, rows: Vec<String>) {
    let skipped = rows.len().saturating_sub(MOST_ROWS);
    let _ = writeln!(text, "{title}");
    if skipped > 0 {
        let _ = writeln!(text, "  ({skipped} earlier ones are left out)");
    }
    for row in &rows[skipped..] {
        let _ = writeln!(text, "  {}", inert(row));
    }
}

fn settled(situation: &Situation) -> Vec<String> {
    let failure = situation.failure.as_ref().map(|failure| {
        let (stage, request) = (
            failure.stage.map(|stage| stage.value),
            failure.request.map(|request| request.to_string()),
        );
        format!(
            "failure: {:?} on {:?}, stage {stage:?}, request {request:?}",
            failure.stop, failure.place
        )
    });
    let model = situation
        .model
        .as_ref()
        .map(|model| format!("model: {}", model.sizing()));
    let rows = [
        format!(
            "engine: {:?}, GPUs: {}",
            situation.engine(),
            situation.gpu_count()
        ),
        format!("traits: {}", situation.traits().join(" ")),
    ];
    rows.into_iter().chain(model).chain(failure).collect()
}

fn account(shortage: &Shortage) -> Vec<String> {
    let Shortage {
        account,
        blame,
        stage,
        ..
    } = shortage;
    let terms = [
        ("total", account.total),
        ("others", account.others),
        ("weights", account.weights),
        ("training", account.training),
        ("cache", account.cache),
        ("compute", account.compute),
        ("unused", account.unused),
        ("spare", account.spare),
    ];
    let term = |(name, Range { low, typical, high }): (&str, Range)| {
        format!("{name}: {typical} ({low} to {high})")
    };
    let mut rows = vec![format!(
        "{} at {stage:?}, share {:?}",
        if shortage.on_host { "RAM" } else { "GPU" },
        account.share
    )];
    rows.extend(
        terms
            .into_iter()
            .filter(|(_, range)| *range != Range::ZERO)
            .map(term),
    );
    let remaining: Vec<&str> = blame.remaining.iter().map(|cause| cause.name()).collect();
    let typically = if blame.is_short {
        blame.leading.name()
    } else {
        "it fits"
    };
    rows.push(format!(
        "blame: {typically} at typical values; over the ranges, {}",
        remaining.join(" ")
    ));
    rows
}

fn verdicts(situation: &Situation) -> Vec<String> {
    let parts = rank(situation, None).parts();
    let verdict = |(cause, judgement)| match judgement {
        Judgement::Supported(support) => format!("{cause}: {}", support.confidence),
        Judgement::RuledOut(reason) => format!("{cause}: ruled out, {reason}"),
        Judgement::Suspected(_) => match parts.iter().find(|(counted, _)| *counted == cause) {
            Some((_, part)) => format!("{cause}: suspected, {:.0}% of the counts", part * 100.0),
            None => format!("{cause}: suspected"),
        },
    };
    causes::judge(situation).into_iter().map(verdict).collect()
}
