//! The capacity causes, as `blame` leaves them. Their own files only put a cause into words and give its remedies.

use super::prelude::*;
use super::{
    activation_peak, allocator_fragmentation, kv_cache_too_large, memory_fraction_too_high,
    memory_fraction_too_low, memory_held_by_others, training_state_too_large, uneven_gpu_split,
    weights_exceed_memory,
};
use crate::cause::Cause::{self, *};

pub fn judge(situation: &Situation) -> Vec<(Cause, Judgement)> {
    let Some(shortage) = &situation.shortage else {
        return Vec::new();
    };
    let blame = &shortage.blame;
    let has_no_rival =
        situation.failure.is_some() && blame.is_short && blame.remaining == [blame.leading];
    let mut judgements = Vec::new();
    for cause in blame.remaining.iter().copied() {
        let Some(support) = describe(cause, situation, shortage) else {
            continue;
        };
        judgements.push(
            match confidence(situation, shortage).filter(|_| has_no_rival) {
                Some(confidence) => (
                    cause,
                    Judgement::Supported(Support {
                        confidence,
                        ..support
                    }),
                ),
                None => (cause, Judgement::Suspected(support)),
            },
        );
    }
    let excluded = [
        WeightsExceedMemory,
        MemoryHeldByOthers,
        AllocatorFragmentation,
    ]
    .into_iter()
    .filter(|cause| !blame.remaining.contains(cause));
    judgements.extend(
        excluded.filter_map(|cause| Some((cause, Judgement::RuledOut(why_not(cause, situation)?)))),
    );
    judgements
}

/// How sure a cause is that holds over the whole of the ranges. RAM is short for many reasons that no term shows.
fn confidence(situation: &Situation, shortage: &Shortage) -> Option<Confidence> {
    let (pool, account) = (situation.short_pool(), &shortage.account);
    let exceeds_alone = |term: Option<Amount>| {
        term.zip(pool.total).is_some_and(|(term, total)| {
            !term.is_estimate() && !total.is_estimate() && term.bytes > total.bytes
        })
    };
    let is_proved = match shortage.blame.leading {
        WeightsExceedMemory => exceeds_alone(pool.weights),
        KvCacheTooLarge => exceeds_alone(pool.cache),
        _ => false,
    };
    // Gaps that loading leaves are the copies of converted weights, which no setting of the allocator is sure to close.
    if shortage.blame.leading == AllocatorFragmentation && shortage.stage == Stage::Weights {
        return Some(Possible);
    }
    if shortage.on_host {
        let fills_it = account
            .weights
            .low
            .max(account.cache.low)
            .max(account.compute.low)
            > account.total.high / 2;
        // The engine's figure of what is available may itself be the fault.
        let is_doubted = situation.says(Remark::HasRoom) || situation.says(Remark::PageCache);
        let is_sure = shortage.blame.leading == KvCacheTooLarge
            || !is_doubted && situation.host.total.is_some();
        return (fills_it && is_sure).then_some(Likely);
    }
    // These engines leave in RAM what does not fit, unless they are told otherwise.
    let places_by_itself =
        situation.runs_on_ggml() && situation.setting(|settings| &settings.gpu_layers).is_none();
    if places_by_itself && !situation.is_unified() && !situation.has_detailed_failure() {
        return None;
    }
    if !situation.has_shortage_message() {
        return Some(likely_if(shortage.blame.leading == WeightsExceedMemory));
    }
    Some(if is_proved { Certain } else { Likely })
}

/// The finding for a cause, supposing that it is the one.
pub fn describe(cause: Cause, situation: &Situation, shortage: &Shortage) -> Option<Support> {
    let in_words = match cause {
        WeightsExceedMemory => weights_exceed_memory::describe,
        KvCacheTooLarge => kv_cache_too_large::describe,
        ActivationPeak => activation_peak::describe,
        MemoryFractionTooHigh => memory_fraction_too_high::describe,
        MemoryFractionTooLow => memory_fraction_too_low::describe,
        MemoryHeldByOthers => memory_held_by_others::describe,
        AllocatorFragmentation => allocator_fragmentation::describe,
        UnevenGpuSplit => uneven_gpu_split::describe,
        TrainingStateTooLarge => training_state_too_large::describe,
        _ => return None,
    };
    let mut support = in_words(situation, shortage);
    support
        .quotes
        .splice(0..0, situation.trouble().map(|span| (span, String::new())));
    Some(support)
}

fn why_not(cause: Cause, situation: &Situation) -> Option<String> {
    let gpu = &situation.gpu;
    let failure = situation.gpu_failure()?;
    Some(match cause {
        WeightsExceedMemory => format!("the weights use only {} of {}", gpu.weights?, gpu.room()?),
        MemoryHeldByOthers => match gpu.others? {
            others if others.bytes <= usual::OVERHEAD.low => {
                "other processes used almost no VRAM".to_owned()
            }
            others => format!("other processes used {others}, but that was not the reason"),
        },
        _ if gpu.unused?.bytes < usual::material_unused(gpu.total?.bytes) => {
            format!(
                "PyTorch suggests it, but only {} is reserved and unused",
                gpu.unused?
            )
        }
        _ => format!(
            "the {} that is reserved and unused is not enough for the request of {}",
            gpu.unused?, failure.request?
        ),
    })
}

/// What the pool is called in a sentence.
pub fn pool_name(shortage: &Shortage) -> &'static str {
    if shortage.on_host { "RAM" } else { "VRAM" }
}
