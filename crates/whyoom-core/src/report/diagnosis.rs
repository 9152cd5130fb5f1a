//! From a ranking to the report.

use super::findings::finding;
use super::ranking::{LEAST_PART, Ranking, rank};
use super::{Earlier, EngineSeen, Finding, Report, Role, RuledOut, SCHEMA, questions, understood};
use crate::cause::{Cause, Group};
use crate::causes::{self, Confidence, Counts, Judgement, MissingEvidence, Support, checked_fixes};
use crate::facts::Sign;
use crate::incident::{Incident, Outcome};
use crate::situation::Situation;

/// Of a long history, the latest few are listed.
const MOST_EARLIER: usize = 8;

const MOST_CANDIDATES: usize = 4;

pub fn diagnose(incident: &Incident) -> Report {
    let situation = Situation::of(incident);
    let mut report = report_on(incident, &situation, None);
    report.earlier = earlier(incident);
    report.notes.extend(later_health(incident));
    report
}

/// The cause and its confidence, by another table of counts than the built-in one.
pub fn diagnose_by(incident: &Incident, counts: &Counts) -> (Cause, Confidence) {
    let report = report_on(incident, &Situation::of(incident), Some(counts));
    (report.cause, report.confidence)
}

/// The traits under which the corpus counts an incident.
pub fn traits(incident: &Incident) -> Vec<String> {
    Situation::of(incident).traits()
}

/// The traps that are set on a machine where nothing has failed yet.
pub fn traps(incident: Incident) -> Vec<Finding> {
    let mut situation = Situation::of(&incident);
    situation.is_survey = true;
    let is_trap = |cause: Cause| {
        cause.group() == Group::Platform
            || matches!(cause, Cause::ShmTooSmall | Cause::AddressSpaceLimit)
    };
    let trap = |(cause, judgement)| match judgement {
        Judgement::Supported(support) if is_trap(cause) => {
            Some(finding(&incident.document, cause, Role::Next, support))
        }
        _ => None,
    };
    causes::judge(&situation)
        .into_iter()
        .filter_map(trap)
        .collect()
}

fn report_on(incident: &Incident, situation: &Situation, counts: Option<&Counts>) -> Report {
    let ranking = rank(situation, counts);
    let version = situation.launch.as_ref().and_then(|launch| launch.version);
    let mut report = Report {
        schema: SCHEMA,
        cause: Cause::Undetermined,
        confidence: Confidence::Possible,
        summary: String::new(),
        engine: EngineSeen {
            name: situation.engine(),
            version: version.map(|version| version.to_string()),
        },
        findings: Vec::new(),
        ruled_out: ranking
            .ruled_out
            .iter()
            .map(|(cause, reason)| RuledOut {
                cause: *cause,
                reason: reason.clone(),
            })
            .collect(),
        collect: Vec::new(),
        understood: understood::of(&incident.document, situation),
        questions: questions::open(situation, &ranking),
        earlier: Vec::new(),
        attempts: Vec::new(),
        servers: Vec::new(),
        notes: incident
            .notes
            .iter()
            .chain(&situation.conflicts)
            .cloned()
            .collect(),
    };
    let missing = match causes::health(situation).filter(|_| ranking.root.is_none()) {
        Some(health) => report.tell_of_health(incident, situation, health),
        None => report.tell_of_trouble(incident, situation, ranking),
    };
    for collect in missing
        .iter()
        .filter_map(|missing| missing.collect(situation))
    {
        let is_listed = report
            .collect
            .iter()
            .any(|listed| collect.is_part_of(&listed.command));
        if !is_listed {
            report.collect.push(collect);
        }
    }
    if missing.contains(&MissingEvidence::WholeLog)
        && MissingEvidence::WholeLog.collect(situation).is_none()
    {
        report.notes.push(
            "The engine's whole log would help: from its start to the first error.".to_owned(),
        );
    }
    report
}

impl Report {
    /// Returns the evidence that would make the answer surer.
    fn tell_of_trouble(
        &mut self,
        incident: &Incident,
        situation: &Situation,
        ranking: Ranking,
    ) -> Vec<MissingEvidence> {
        let Ranking {
            root,
            frequency,
            beside,
            candidates,
            ..
        } = ranking;
        let mut add = |cause, role, mut support: Support| {
            if support.quotes.is_empty() || frequency.is_some() {
                support
                    .quotes
                    .extend(situation.trouble().map(|span| (span, String::new())));
            }
            self.findings
                .push(finding(&incident.document, cause, role, support));
        };
        let mut missing = Vec::new();
        let answer = root.map(|(cause, mut support)| {
            checked_fixes::lead_with_checked(situation, cause, &mut support.fixes);
            missing.append(&mut support.missing);
            let (answer, frees) = (
                (cause, support.confidence, support.summary.clone()),
                support.frees,
            );
            add(cause, Role::Root, support);
            if let Some(frees) = frees
                && let Some((next, mut support)) = checked_fixes::next_failure(situation, frees)
            {
                support.summary = format!("Even {frees} will not be enough. {}", support.summary);
                add(next, Role::Next, support);
            }
            answer
        });
        for (cause, support) in beside {
            let role = if support.confidence == Confidence::Possible {
                Role::Candidate
            } else {
                Role::Contributing
            };
            add(cause, role, support);
        }
        let worth_listing = candidates
            .into_iter()
            .enumerate()
            .filter(|(index, (.., part))| {
                *index < MOST_CANDIDATES && (answer.is_none() || *part >= LEAST_PART)
            });
        for (_, (cause, mut support, _)) in worth_listing {
            missing.append(&mut support.missing);
            add(
                cause,
                Role::Candidate,
                Support {
                    summary: cause.page().meaning.to_owned(),
                    ..support
                },
            );
        }
        self.findings.sort_by_key(|finding| finding.role);
        self.findings.dedup_by_key(|finding| finding.cause);
        let found: Vec<Cause> = self.findings.iter().map(|finding| finding.cause).collect();
        self.ruled_out
            .retain(|ruled_out| !found.contains(&ruled_out.cause));
        let Some(answer) = answer else {
            self.summary = causes::why_undecided(situation).to_owned();
            return missing
                .into_iter()
                .chain([MissingEvidence::WholeLog, MissingEvidence::GpuState])
                .collect();
        };
        (self.cause, self.confidence, self.summary) = answer;
        // Where the engine itself says that the context exceeds its cache, the headline is no guess.
        let is_stated = self.cause == Cause::KvCacheTooLarge
            && situation.verdict(&[Sign::ContextExceedsCache]).is_some();
        if frequency.is_some() && !is_stated {
            self.summary = format!("Best guess: {}", self.summary);
            self.notes.push(
                "The guess is the most common cause in similar reports. The text does not prove it."
                .to_owned(),
            );
        }
        missing
    }

    fn tell_of_health(
        &mut self,
        incident: &Incident,
        situation: &Situation,
        health: Support,
    ) -> Vec<MissingEvidence> {
        (self.cause, self.confidence, self.summary) =
            (Cause::NoFailure, health.confidence, health.summary);
        let line = |span| incident.document.line_of(span);
        if let Some(line) = situation.recovered.and_then(line) {
            self.notes.push(format!(
                "An allocation failed on line {line}, but the engine continued with less memory."
            ));
        }
        if let Some(line) = situation.sign(Sign::LockDeclined).and_then(line) {
            self.notes.push(format!(
                "Line {line} is only a warning. The engine could not lock or pin memory, so it uses normal memory."
            ));
        }
        if let Some((placed, all)) = situation
            .offloaded()
            .map(|layers| layers.value)
            .filter(|(placed, all)| (1..*all).contains(placed))
        {
            self.notes.push(format!(
                "{placed} of {all} layers are on the GPU, as the command asked."
            ));
        }
        if incident.document.has_gaps && !situation.shows(Sign::EndedWell) {
            self.confidence = Confidence::Possible;
            self.notes.push(
                "This log is long, so whyoom read only its start, its end and the lines near errors."
                    .to_owned(),
            );
        }
        health.missing
    }
}

/// The failures of the other runs.
fn earlier(incident: &Incident) -> Vec<Earlier> {
    let runs = &incident.runs;
    let failed = runs
        .stretches
        .iter()
        .enumerate()
        .filter(|(number, run)| *number != runs.chosen && run.outcome >= Outcome::Vague);
    let describe = |(number, run): (usize, &crate::incident::Stretch)| {
        let root = rank(&Situation::of_run(incident, number), None).root;
        let quote = incident.document.quote(run.trouble?, None)?;
        Some(Earlier {
            cause: root.map_or(Cause::Undetermined, |(cause, _)| cause),
            file: quote.file,
            line: quote.line,
        })
    };
    let mut earlier: Vec<Earlier> = failed
        .rev()
        .take(MOST_EARLIER)
        .filter_map(describe)
        .collect();
    earlier.reverse();
    earlier
}

fn later_health(incident: &Incident) -> Option<String> {
    let runs = &incident.runs;
    let went_wrong = runs.stretches[runs.chosen].outcome > Outcome::Healthy;
    let is_healthy = runs.stretches.last()?.outcome == Outcome::Healthy;
    (went_wrong && is_healthy).then(|| {
        "The last run in this text worked. This answer is about the last run that failed."
            .to_owned()
    })
}
