//! Fixes and next failures from the ledger, which `fit` would print for the same launch.

use super::prelude::*;
use crate::cause::Cause::{self, *};
use crate::cause::Group;
use crate::launch::{Launch, Service};
use crate::ledger::{Ledger, Rewrite, Verdict};

const MOST_REWRITES: usize = 3;

/// Shortages that a change to the launch can cure.
fn is_of_the_launch(cause: Cause) -> bool {
    matches!(
        cause,
        WeightsExceedMemory
            | KvCacheTooLarge
            | ActivationPeak
            | MemoryFractionTooHigh
            | MemoryFractionTooLow
            | UnevenGpuSplit
            | CpuSpill
    )
}

/// Puts the ledger's fixes before a cause's own, and drops those that they outdo.
pub fn lead_with_checked(situation: &Situation, cause: Cause, fixes: &mut Vec<Fix>) {
    // The ledger knows no statement of a user's own program.
    if situation.is_own_program() && fixes.iter().any(|fix| fix.command.is_some()) {
        return;
    }
    if cause == MemoryHeldByOthers {
        // Stopping a process cannot be undone, so a launch that fits beside it comes first.
        if let Some(beside) = beside_the_holder(situation) {
            *fixes = vec![beside, remedies::find_the_holder(situation)];
        }
        return;
    }
    let Some(checked) = for_cause(situation, cause) else {
        return;
    };
    if cause == CpuSpill {
        // The ledger has tried each of these, and kept those that end the spill.
        fixes.retain(|fix| fix.command.is_none());
    }
    let has_a_flag = checked.len() > 1 || checked.iter().any(|fix| fix.checked);
    if cause.group() == Group::Host {
        // A limit can also be lifted, which the ledger does not offer.
        fixes.splice(0..0, checked);
    } else if has_a_flag {
        *fixes = checked;
    } else {
        // All that it offers is more GPUs, and a smaller model is the cheaper way.
        fixes.extend(checked);
    }
}

fn beside_the_holder(situation: &Situation) -> Option<Fix> {
    let cheapest = situation.ask_ledger(None, |ledger| {
        if ledger.plan().cause != Some(MemoryHeldByOthers) {
            return None;
        }
        let mut fixes = fixes(situation, ledger, MemoryHeldByOthers).into_iter();
        fixes.find(|fix| fix.command.is_some())
    });
    Some(cheapest??.beside_the_holder())
}

/// The ledger's fixes for a cause, if it too finds that the launch fails for such a reason.
fn for_cause(situation: &Situation, cause: Cause) -> Option<Vec<Fix>> {
    let is_a_limit = |cause| matches!(cause, CgroupLimit | HostRamExhausted | AddressSpaceLimit);
    let agrees = |ledger: &Ledger| {
        let plan = ledger.plan();
        let expected = if cause == CpuSpill {
            Verdict::Spills
        } else {
            Verdict::DoesNotFit
        };
        // Mapped weights can be paged out, so the ledger calls slow what a limit may well kill.
        let is_slow = is_a_limit(cause) && plan.verdict == Verdict::Spills;
        // SGLang starts with a short pool, and refuses the longer requests.
        let is_short = cause == KvCacheTooLarge && plan.cause == Some(cause);
        (plan.verdict == expected || is_slow || is_short)
            && plan.cause.is_some_and(|found| {
                // What Ollama cannot place on a GPU goes to RAM, and fills that.
                let overflows = found == HostRamExhausted && cause == KvCacheTooLarge;
                // The ledger would raise the share for any other shortage.
                let is_opposite = cause == MemoryFractionTooHigh && found != ActivationPeak;
                let is_alike = is_of_the_launch(found) && is_of_the_launch(cause) && !is_opposite;
                found == cause || overflows || is_alike
            })
    };
    if !is_of_the_launch(cause) && !is_a_limit(cause)
        || cause == KvCacheTooLarge && situation.pool_may_shrink()
    {
        return None;
    }
    situation.ask_ledger(None, |ledger| {
        agrees(ledger).then(|| fixes(situation, ledger, cause))
    })?
}

/// What stops the launch once each GPU offers `repaired`.
pub fn next_failure(situation: &Situation, repaired: Bytes) -> Option<(Cause, Support)> {
    let by_the_ledger = situation.ask_ledger(Some(repaired), |ledger| {
        let plan = ledger.plan();
        let cause = plan
            .cause
            .filter(|cause| plan.verdict == Verdict::DoesNotFit && is_of_the_launch(*cause))?;
        let mut fixes = fixes(situation, ledger, cause);
        if fixes.is_empty() {
            fixes.push(advice(cause.page().fix));
        }
        Some((cause, Support::new(Likely, plan.reason).fixes(fixes)))
    });
    let (cause, support) =
        by_the_ledger.unwrap_or_else(|| by_the_weights_alone(situation, repaired))?;
    let model = situation.model.as_ref();
    Some((
        cause,
        support
            .quote(
                situation.gpu.weights.and_then(|weights| weights.span),
                "the model",
            )
            .sum(model.map(KnownModel::sizing)),
    ))
}

fn by_the_weights_alone(situation: &Situation, repaired: Bytes) -> Option<(Cause, Support)> {
    let weights = situation
        .gpu
        .weights
        .filter(|weights| weights.range().low > repaired)?;
    let smaller = remedies::smaller_weights(situation, Some(weights), Some(weights.with(repaired)));
    Some((
        WeightsExceedMemory,
        Support::new(Likely, format!("The weights need {weights}.")).fixes(smaller),
    ))
}

fn fixes(situation: &Situation, ledger: &Ledger, cause: Cause) -> Vec<Fix> {
    let spell = |rewrite: &Rewrite| {
        let changes = rewrite.changes.join(" and ");
        let cost = if rewrite.costs.is_empty() {
            String::new()
        } else {
            format!(" (cost: {})", rewrite.cost())
        };
        let summary = format!(
            "{}{}{cost}",
            changes.get(..1)?.to_uppercase(),
            changes.get(1..)?
        );
        remedies::spell(situation.launch.as_ref()?, &summary, &rewrite.remedies)
            .map(Fix::calculated)
    };
    // ggml moves the encoder to RAM. The others leave it out, which is no fix for someone who sends images.
    let needs_images = !situation.runs_on_ggml()
        && (situation.says(Remark::Images) || situation.failed_at(&[Stage::Encoder]));
    let rewrites = ledger.surest_rewrites();
    let mut fixes: Vec<Fix> = rewrites
        .iter()
        .filter(|rewrite| !(needs_images && rewrite.remedies.contains(&Remedy::NoVisionOnGpu)))
        .filter_map(spell)
        .take(MOST_REWRITES)
        .collect();
    let has_a_rewrite = !fixes.is_empty();
    if !has_a_rewrite {
        fixes.extend(
            situation
                .launch
                .as_ref()
                .and_then(|launch| smaller_tag(launch, ledger)),
        );
    }
    // The ledger's advice is for a short context, and so is not checked for this launch.
    if is_of_the_launch(cause) && (!has_a_rewrite || cause == WeightsExceedMemory) {
        fixes.truncate(MOST_REWRITES - 1);
        let mut others = ledger.advice().into_iter().map(advice);
        if has_a_rewrite && all_offload_most(ledger, &rewrites) {
            fixes.splice(0..0, others.next());
        }
        fixes.extend(others);
    }
    fixes
}

/// With so much in RAM the server starts, but is too slow to be what anyone wants.
fn all_offload_most(ledger: &Ledger, rewrites: &[Rewrite]) -> bool {
    const MOST: f64 = 0.6;
    let weights = ledger.plan().sum.first().weights_bytes;
    let offloads_most =
        |remedy: &Remedy| matches!(remedy, Remedy::CpuOffload(size) if size.ratio(weights) > MOST);
    rewrites
        .iter()
        .all(|rewrite| rewrite.remedies.iter().any(offloads_most))
}

/// Ollama fetches a model by its tag, so there a smaller model is one command.
pub fn smaller_tag(launch: &Launch, ledger: &Ledger) -> Option<Fix> {
    let is_in_a_container =
        launch.container.is_some() || matches!(launch.service, Some(Service::Container(_)));
    if launch.engine != Engine::Ollama || is_in_a_container {
        return None;
    }
    let model = ledger.smaller_tag()?;
    let fix = run(
        format!(
            "Use a smaller model. The largest of this family that fits is {} (about {}).",
            model.id,
            model.weights_bytes()
        ),
        format!("ollama run {}", model.id),
    );
    Some(fix.calculated())
}
