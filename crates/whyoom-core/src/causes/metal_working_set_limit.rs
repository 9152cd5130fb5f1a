use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "macOS lets the GPU use only part of the RAM, and the model needs more.",
    evidence: "Metal reports insufficient memory, or PyTorch's MPS reaches its limit, although the model would fit \
        in RAM.",
    look_alikes: "The limit is two thirds to five sixths of the RAM. A model that is as large as the RAM gives the \
        same error, and no setting helps it. A server may still answer 200 while every Metal command fails.",
    fix: "Raise `iogpu.wired_limit_mb`, or use a smaller model or context.",
    sources: "Metal's `recommendedMaxWorkingSetSize`; MLX `mlx/backend/metal/allocator.cpp`.",
};

const RAISE_BY_HAND: &str = "Raise the limit with `sudo sysctl iogpu.wired_limit_mb=N`, where N is in MiB. Leave an \
    eighth of the RAM for macOS: with 32 GB, use 28672. A reboot undoes it.";
/// The default limit is at least two thirds of RAM.
const RAM_OF_LIMIT: f64 = 1.5;
/// Metal warns or fails when a run comes this near to the limit, as MLX's own warning has it.
const NEAR_THE_LIMIT: f64 = 0.9;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if situation.platform != Platform::Apple || situation.shows(Sign::Asahi) {
        return None;
    }
    let over = situation.sign(Sign::MetalOverWorkingSet);
    let logged = situation
        .gpu_refusal()
        .filter(|_| situation.has_shortage_message())
        .map(|failure| failure.span)
        .or(over);
    let span = logged.or(situation.trouble().filter(|_| situation.is_unexplained()))?;
    let (gpu, limit) = (
        &situation.gpu,
        situation.size(Figure::WorkingSet, Place::Device),
    );
    let beside =
        at_least(gpu.cache.or(situation.figure(Figure::CacheNeeded))) + at_least(gpu.compute);
    let needed = situation.figure(Figure::Needed).or(gpu
        .weights
        .map(|weights| weights.with(weights.bytes + beside)));
    let ram = situation
        .host
        .total
        .map(|ram| ram.range().high)
        .or(limit.map(|limit| limit.bytes.scale(RAM_OF_LIMIT)));
    if let Some((needed, most)) = needed
        .zip(ram.map(highest_limit))
        .filter(|(needed, most)| needed.range().low > *most)
    {
        return ruled_out(format!(
            "it needs {needed}, and macOS could give the GPU {most} at most"
        ));
    }
    let is_told = over.is_some()
        || needed
            .zip(limit)
            .is_some_and(|(needed, limit)| needed.of(limit) > NEAR_THE_LIMIT);
    let ceiling = situation.host.total.map(|ram| highest_limit(ram.bytes));
    let raise = ceiling
        .filter(|ceiling| *ceiling > at_least(limit))
        .map(|ceiling| {
            run(
                format!("Let the GPU use {ceiling} until the next reboot."),
                format!("sudo sysctl iogpu.wired_limit_mb={}", ceiling.as_mib()),
            )
            .confirmed_by("sysctl iogpu.wired_limit_mb")
            .undone_by("sudo sysctl iogpu.wired_limit_mb=0")
            .needing_root()
        });
    let cap = limit.map_or(String::new(), |limit| format!(" ({limit})"));
    let support = Support::new(
        likely_if(is_told),
        format!("The model needs more memory than macOS lets the GPU use{cap}."),
    )
    .quote(span, "")
    .quote(over, "")
    .add_bar("GPU limit", limit)
    .add_bar("needed", needed)
    .add_bar("RAM", situation.host.total)
    .fix(raise.or_else(|| ceiling.is_none().then(|| advice(RAISE_BY_HAND))))
    .fix(advice(
        "Close other large programs, or use a shorter context or a smaller quantisation.",
    ))
    .misses(
        situation
            .host
            .total
            .is_none()
            .then_some(Missing::HostMemory),
    );
    let gives_no_reason =
        logged.is_none() || situation.sign(Sign::MetalCommandFailed) == Some(span);
    if is_told || !gives_no_reason {
        support.supported()
    } else {
        support.suspected()
    }
}

/// macOS itself needs about an eighth of RAM, and at least 2 GiB.
fn highest_limit(ram: Bytes) -> Bytes {
    ram - (ram / 8).clamp(Bytes::gib(2), Bytes::gib(16))
}
