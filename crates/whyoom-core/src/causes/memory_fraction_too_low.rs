use super::prelude::*;
use crate::engines::has_extensible_cache;

pub const PAGE: Page = Page {
    meaning: "The GPU has enough VRAM, but the GPU memory fraction lets the engine use too little of it.",
    evidence: "The engine has no room for its KV cache, and the VRAM outside its fraction would be enough. Or \
        PyTorch stops at an `allowed` size while VRAM is free.",
    look_alikes: "vLLM also suggests a higher fraction when the weights fill the card. vLLM's fraction is of the \
        whole VRAM, and includes the weights. TensorRT-LLM's is of the VRAM that is free after the weights.",
    fix: "Raise it (`--gpu-memory-utilization` in vLLM, `--mem-fraction-static` in SGLang).",
    sources: "vLLM `v1/worker/gpu_worker.py`; MLC-LLM `cpp/serve/config.cc`; PyTorch \
        `c10/cuda/CUDACachingAllocator.cpp`.",
};

/// A share that is worked out from a shortfall gets this much more, so that the cache is of some use.
const SHARE_MARGIN: f64 = 0.03;
/// PyTorch prints its cap and its use to a hundredth of a GiB.
const ROUNDED_DOWN: f64 = 0.99;

/// PyTorch refuses at a cap on the process, with memory free.
pub fn rule(situation: &Situation) -> Option<Judgement> {
    let failure = situation.gpu_refusal()?;
    let (cap, request, free) = (
        situation.figure(Figure::ProcessCap)?,
        failure.request?,
        situation.gpu.free?,
    );
    let held = at_least(situation.gpu.allocated) + at_least(situation.gpu.unused);
    let launch = situation.launch.as_ref();
    // vLLM caps PyTorch itself, to keep room for a cache that grows.
    let caps_itself = launch.is_some_and(has_extensible_cache);
    if held + request.bytes < cap.bytes.scale(ROUNDED_DOWN)
        || free.bytes < request.bytes
        || caps_itself
    {
        return None;
    }
    Support::new(
        Certain,
        format!("This process is limited to {cap}, although the GPU has {free} free."),
    )
    .quote(failure.span, "")
    .add_bar("limit", cap)
    .add_bar("free", free)
    .sum(format!("{held} in use + {request} requested > {cap}"))
    .fix(script_fixes::lift_cap(situation).unwrap_or(advice(
        "Raise or remove the limit that `torch.cuda.set_per_process_memory_fraction` sets.",
    )))
    .supported()
}

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    let gpu = &situation.gpu;
    let budget = gpu
        .budget
        .zip(gpu.total)
        .map_or(String::new(), |(budget, total)| {
            format!(" The engine may use only {budget} of {total}.")
        });
    let shortfall = shortfall(situation);
    let by_figures =
        || Some((gpu.budget?.bytes + shortfall?).ratio(gpu.total?.bytes) + SHARE_MARGIN);
    let by_the_engine = situation
        .count(Quantity::LeastSharePermille)
        .map(|least| least.value as f64 / 1000.0 + SHARE_MARGIN);
    let (set, usual) = shortage
        .account
        .share
        .map_or((0.0, usual::HIGHEST_SHARE), |share| {
            (share.set, share.usual)
        });
    let unmeasured = if set < usual {
        usual
    } else {
        usual::HIGHEST_SHARE
    };
    let free_part = (shortage.account.total.typical - shortage.account.others.typical)
        .ratio(shortage.account.total.typical);
    let wanted = by_the_engine
        .or_else(by_figures)
        .unwrap_or(unmeasured)
        .min(usual::HIGHEST_SHARE)
        .min(free_part);
    Support::new(
        Possible,
        format!("The GPU has enough VRAM, but the GPU memory fraction is too low.{budget}"),
    )
    .quote(situation.span_of(Setting::Share), "the fraction")
    .quote(
        situation
            .figure(Figure::CacheDeficit)
            .and_then(|deficit| deficit.span),
        "what is left for the KV cache",
    )
    .add_bar("VRAM", gpu.total)
    .add_bar("allowed", gpu.budget)
    .add_bar("weights", gpu.weights)
    .sum(gpu.budget.zip(shortfall).map(|(budget, shortfall)| {
        format!(
            "{budget} + {shortfall} missing = {} needed",
            budget.bytes + shortfall
        )
    }))
    .fix(
        remedies::set_share(situation, "Raise", wanted)
            .filter(|_| wanted > set)
            .unwrap_or(advice("Raise the GPU memory fraction.")),
    )
    .misses(gpu.total.is_none().then_some(Missing::GpuState))
}

/// How much more the budget needs to hold a cache for one request.
fn shortfall(situation: &Situation) -> Option<Bytes> {
    let gpu = &situation.gpu;
    let shape = situation.shape();
    let request = shape
        .zip(situation.context())
        .map_or(usual::LEAST_CACHE, |(model, tokens)| {
            model.kv_bytes(tokens, 2.0)
        });
    let for_one_request = || Some(situation.figure(Figure::CacheNeeded)?.bytes - gpu.cache?.bytes);
    let by_its_parts = || {
        Some(gpu.weights?.bytes + gpu.compute?.bytes + request - gpu.budget?.bytes)
            .filter(|short| *short > Bytes::ZERO)
    };
    let deficit = situation
        .figure(Figure::CacheDeficit)
        .map(|deficit| deficit.bytes + request);
    deficit.or_else(for_one_request).or_else(by_its_parts)
}
