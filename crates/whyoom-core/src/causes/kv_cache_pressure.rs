use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "It runs, but the KV cache is full, so requests wait or are restarted.",
    evidence: "vLLM's preemption warning, or SGLang's `Decode out of memory` and `Retract requests`.",
    look_alikes: "SGLang's \"out of memory\" here only means that its KV cache is full. No allocation failed. Raise \
        the GPU memory fraction; do not lower it.",
    fix: "Serve fewer requests at once, quantise the KV cache, or raise the GPU memory fraction.",
    sources: "vLLM `v1/core/sched/scheduler.py`; SGLang `srt/managers/scheduler.py`.",
};

/// Requests admitted where neither the setting nor the number running is known.
const FEW_REQUESTS: u64 = 32;
/// A share is raised by this much, and only while the engines' default of 0.9 is above it.
const SHARE_STEP: f64 = 0.1;
const DEFAULT_SHARE: f64 = 0.9;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if let Some(failure) = situation.verdict(&[Sign::PoolExhausted]) {
        let summary = "The running requests filled the KV cache. No VRAM allocation failed.";
        return relieve(
            situation,
            Support::new(Possible, summary).quote(failure.span, ""),
        )
        .supported();
    }
    if situation.has_shortage_message() {
        return None;
    }
    let summary = "The KV cache is full, so requests wait, or are stopped and computed again.";
    if let Some(span) = situation.sign(Sign::Preempted) {
        return relieve(situation, Support::new(Likely, summary).quote(span, "")).supported();
    }
    let told = situation.remark(Remark::CacheFull);
    let support = relieve(
        situation,
        Support::new(Possible, summary)
            .quote(told, "")
            .misses(Missing::WholeLog),
    );
    match told {
        Some(_) if !situation.symptom_is(&[Symptom::Refused]) => support.supported(),
        _ => support
            .suspected()
            .filter(|_| situation.fills_its_share() && situation.is_unexplained()),
    }
}

/// A limit above the number of requests that were running would change nothing.
fn relieve(situation: &Situation, support: Support) -> Support {
    let running = situation
        .count(Quantity::Running)
        .map(|running| running.value);
    let fewer = match running.or(situation.setting(|settings| &settings.sequences)) {
        Some(1) => None,
        Some(now) => Some(now / 2),
        None => Some(FEW_REQUESTS),
    };
    let admit = fewer.filter(|count| *count > 0).and_then(|count| {
        remedies::change(
            situation,
            &format!("Serve at most {count} requests at once"),
            &[Remedy::Sequences(count)],
        )
    });
    let share = situation
        .setting(|settings| &settings.share)
        .filter(|share| *share < DEFAULT_SHARE);
    support
        .fix(share.and_then(|share| remedies::set_share(situation, "Raise", (share + SHARE_STEP).min(DEFAULT_SHARE))))
        .fix(remedies::quantise_cache(situation))
        .fix(admit)
        .fix(advice("Send fewer or shorter requests at once. Or use a quantised model, which leaves more VRAM for \
            the KV cache."))
}
