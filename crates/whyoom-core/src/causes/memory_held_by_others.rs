use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Another process or model is using the memory.",
    evidence: "Much VRAM is in use outside this process, and it would have been enough. Or the GPU is full before \
        the engine has loaded anything.",
    look_alikes: "In a container, PyTorch lists your own process as `Process N`. A CUDA context uses up to 1 GiB \
        that is not listed. Before 0.9.1, vLLM counted other processes against its own GPU memory fraction.",
    fix: "Stop that process, or use another GPU.",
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
            "Something else is using one of the GPUs. It had much less free VRAM than the others before the model \
             loaded.",
        );
    }
    if let Some(failure) = situation.verdict(&[Sign::ProfileDisturbed]) {
        return by_message(
            Likely,
            failure.span,
            "Another process on this GPU took or freed VRAM while the engine was measuring it.",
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
            "The model did not fit next to the other models that this server had loaded.",
        );
    }
    if let Some(busy) = situation.terminal_error(&[Sign::DeviceBusy]) {
        return by_message(
            Possible,
            busy.span,
            "The GPU is full, or another process has locked it.",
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
                "Something else is using the VRAM. The GPU was already full before the model loaded."
            }
            _ => "Another process or model is using the VRAM, so too little is left.",
        };
        let told = situation
            .remark(Remark::SharesTheGpu)
            .or(situation.remark(Remark::NotFreed));
        return Support::new(Possible, summary)
            .quote(told.or(situation.sign(Sign::OtherModelLoaded)), "")
            .add_bar("VRAM", gpu.total)
            .add_bar("weights", gpu.weights)
            .fix(remedies::find_the_holder(situation))
            .misses(Missing::GpuState);
    };
    let of = gpu.total.map_or("the VRAM".to_owned(), |total| {
        format!("the {total} of VRAM")
    });
    let largest = situation.largest_process(situation.failed_gpu());
    let holder = largest.map_or(String::new(), |(name, held)| {
        format!("{} uses {held}", crate::text::redact(name))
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
    Support::new(
        Possible,
        format!("Other processes were using {others} of {of}."),
    )
    .add_bar("VRAM", gpu.total)
    .add_bar("used by others", others)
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
    Support::new(
        Likely,
        format!(
            "Other processes were using {others} of the {total} of VRAM, so part of the model \
             was offloaded to the CPU."
        ),
    )
    .quote(spill, "")
    .add_bar("VRAM", total)
    .add_bar("used by others", others)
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
            "other processes used {others}, but it would not fit even without them"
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
        format!("Other processes were using {others} of the {pool} of RAM."),
    )
    .quote(
        failure
            .map(|failure| failure.span)
            .or(kill.map(|kill| kill.span)),
        "",
    )
    .add_bar("limit", pool)
    .add_bar("used by others", others)
    .fix(run(
        "Find the process that uses the RAM. Stop it, or give it its own limit.",
        "ps -eo rss,pid,comm --sort -rss | head",
    ))
    .supported()
}
