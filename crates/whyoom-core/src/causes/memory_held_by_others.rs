use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Another process or model holds the memory.",
    evidence: "The device's total, less what is free and what this process holds, is large and would have covered \
        the request; or the device is full before the engine has placed anything.",
    look_alikes: "In a container PyTorch lists the process itself as `Process N`. A context takes up to a gigabyte \
        that nothing lists. Before 0.9.1 vLLM charged other processes to its own share.",
    fix: "Stop the holder, or choose another GPU.",
    sources: "PyTorch `c10/cuda/CUDACachingAllocator.cpp`; vLLM `v1/worker/gpu_worker.py`.",
};

/// A neighbour that holds this much of the GPU is blamed for a spill. It is a judgement, checked only by the corpus's score.
const CROWDING: f64 = 0.4;
/// What is free at the start varies by a few hundred MiB, which this part of a card covers.
const START_MARGIN: f64 = 0.01;

/// Messages that can only mean a neighbour, and shortages that are not a refusal on a GPU.
pub fn rule(situation: &Situation) -> Option<Judgement> {
    let by_message = |confidence, span: Span, summary| {
        Support::new(confidence, summary)
            .quote(span, "")
            .fix(remedies::find_the_holder(situation))
            .supported()
    };
    if let Some(failure) = situation.verdict(&[Sign::RanksUnbalanced]) {
        return by_message(
            Likely,
            failure.span,
            "One GPU had much less free than the others before the engine placed anything.",
        );
    }
    if let Some(failure) = situation.verdict(&[Sign::ProfileDisturbed]) {
        return by_message(
            Likely,
            failure.span,
            "Another process on this GPU changed its free memory while the engine was measuring it.",
        );
    }
    if let Some(retry) = situation.sign(Sign::RetriesAlone)
        && situation
            .gpu_failure()
            .is_some_and(|failure| failure.attempt.contains(&retry.start))
    {
        return by_message(
            Likely,
            retry,
            "The model did not fit beside the others that this server had loaded.",
        );
    }
    if let Some(busy) = situation.terminal_error(&[Sign::DeviceBusy]) {
        return by_message(
            Possible,
            busy.span,
            "The GPU is full, or another process has it to itself.",
        );
    }
    if situation.gpu_failure().is_some() {
        return None;
    }
    crowded_out(situation).or_else(|| on_the_host(situation))
}

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    let gpu = &situation.gpu;
    let Some(others) = gpu.others else {
        let summary = match shortage.stage {
            Stage::Start => {
                "The GPU was too full even to open a context, before the engine had placed anything."
            }
            _ => {
                "Another process or model holds the GPU's memory, so this one has too little left."
            }
        };
        let told = situation
            .remark(Remark::SharesTheGpu)
            .or(situation.remark(Remark::NotFreed));
        return Support::new(Possible, summary)
            .quote(told.or(situation.sign(Sign::OtherModelLoaded)), "")
            .add_bar("GPU memory", gpu.total)
            .add_bar("weights", gpu.weights)
            .fix(remedies::find_the_holder(situation))
            .misses(Missing::GpuState);
    };
    let of = gpu
        .total
        .map_or("this GPU".to_owned(), |total| format!("a GPU of {total}"));
    let largest = situation.largest_process(situation.failed_gpu());
    let holder = largest.map_or(String::new(), |(name, held)| {
        format!("{} holds {held}", crate::text::redact(name))
    });
    let within_what_is_left = || {
        let left = gpu.offered.filter(|left| {
            shortage.stage == Stage::ShareCheck && left.bytes > at_least(gpu.weights)
        })?;
        remedies::set_share(
            situation,
            "Or, if the model fits in what is left, lower",
            left.of(gpu.total?) - START_MARGIN,
        )
    };
    Support::new(Possible, format!("Something else held {others} of {of}."))
        .add_bar("GPU memory", gpu.total)
        .add_bar("held by others", others)
        .add_bar("this process", gpu.allocated)
        .quote(largest.and_then(|(_, held)| held.span), holder)
        .fix(beside_it(situation, others))
        .fix(remedies::find_the_holder(situation))
        .fix(within_what_is_left())
        .frees(gpu.total.map(|total| total.bytes))
}

/// The edit with which a user's own program runs in what the others leave.
fn beside_it(situation: &Situation, others: Amount) -> Option<Fix> {
    let left = situation.gpu.total?.bytes - others.bytes - usual::OVERHEAD.typical;
    let most = left.scale(remedies::WEIGHTS_SHARE);
    if situation.gpu.weights?.bytes <= most {
        return None;
    }
    let fix = script_fixes::smaller_weights(situation, Some(most))
        .into_iter()
        .next()?;
    Some(fix.beside_the_holder())
}

/// Layers went to RAM that an idle GPU would have held.
fn crowded_out(situation: &Situation) -> Option<Judgement> {
    let spill = super::cpu_spill::spill(situation).filter(|_| !situation.is_unified())?;
    let (others, total, needed) = (
        situation.gpu.others?,
        situation.gpu.total?,
        situation.figure(Figure::Needed)?,
    );
    if others.of(total) <= CROWDING
        || needed.bytes + usual::least_working_room(total.bytes) > total.bytes
    {
        return None;
    }
    Support::new(Likely, format!("Something else held {others} of a GPU of {total}, so part of the model went to the CPU."))
        .quote(spill, "")
        .add_bar("GPU memory", total)
        .add_bar("held by others", others)
        .add_bar("needed", needed)
        .fix(remedies::find_the_holder(situation))
        .supported()
}

/// Only a recording gives this figure, and only where the host ran out and their part was large.
fn on_the_host(situation: &Situation) -> Option<Judgement> {
    let others = situation.size(Figure::Others, Place::Host)?;
    let limits = [
        situation.size(Figure::CgroupLimit, Place::Host),
        situation.host.total,
    ]
    .into_iter()
    .flatten();
    let pool = limits
        .filter(|limit| limit.bytes >= others.bytes)
        .min_by_key(|limit| limit.bytes)?;
    let failure = situation.host_failure();
    let needed = failure
        .map(|failure| at_least(failure.request).max(at_least(situation.figure(Figure::Needed))));
    if needed.is_some_and(|needed| needed > pool.bytes) {
        return ruled_out(format!(
            "others held {others}, but it would not have fitted without them"
        ));
    }
    let kill = situation.first_of(&[
        Sign::KernelKill,
        Sign::CgroupKill,
        Sign::UnitOomKilled,
        Sign::Killed,
    ]);
    Support::new(
        Likely,
        format!(
            "Other processes held {others} of the {pool} of RAM that the command shared with them."
        ),
    )
    .quote(
        failure
            .map(|failure| failure.span)
            .or(kill.map(|kill| kill.span)),
        "",
    )
    .add_bar("limit", pool)
    .add_bar("held by others", others)
    .fix(run(
        "Stop the holder, or give it a limit of its own.",
        "ps -eo rss,pid,comm --sort -rss | head",
    ))
    .supported()
}
