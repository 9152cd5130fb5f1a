use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The GPU memory fraction is too high, and leaves too little free VRAM.",
    evidence: "vLLM's check at start-up fails although only the driver and a desktop use VRAM. Or the fraction is \
        high, and allocating the KV cache, capturing CUDA graphs or a request fails.",
    look_alikes: "People often raise the fraction after an out-of-memory error. That makes this one worse, because \
        the KV cache grows to fill it. A shorter context frees nothing.",
    fix: "Lower it a little (`--gpu-memory-utilization` in vLLM, `--mem-fraction-static` in SGLang).",
    sources: "vLLM `v1/worker/gpu_worker.py`; SGLang `srt/mem_cache/kv_cache_configurator.py`.",
};

/// What is free at the start varies by a few hundred MiB, which this part of a card covers.
const START_MARGIN: f64 = 0.01;
/// The system needs an eighth of a unified machine's RAM.
const SYSTEM_PART: u64 = 8;

/// Where the GPU draws on RAM, the pool is granted, and the kernel kills when it is filled.
pub fn rule(situation: &Situation) -> Option<Judgement> {
    if !situation.is_unified() || !situation.fills_its_share() || situation.has_shortage_message() {
        return None;
    }
    let ended = situation.kill().or(situation.tells_of(Symptom::Frozen))?;
    let support = Support::new(
        Possible,
        "The GPU memory fraction is too high. On this machine the GPU shares the \
         RAM, so the engine left none for the system.",
    )
    .quote(ended, "")
    .quote(situation.span_of(Setting::Share), "the fraction")
    .fix(lower(
        situation,
        at_least(situation.gpu.total) / SYSTEM_PART,
    ))
    .misses(Missing::KillLog);
    let was_filling = situation.has_reached(Stage::Cache) && !situation.has_reached(Stage::Serving);
    let is_large = situation
        .setting(|settings| &settings.share)
        .is_none_or(|share| share >= usual::LOW_SHARE);
    if was_filling && is_large {
        support.supported()
    } else {
        support.suspected()
    }
}

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    let gpu = &situation.gpu;
    if let (Stage::ShareCheck, Some(total), Some(free)) = (shortage.stage, gpu.total, gpu.offered) {
        return Support::new(
            Possible,
            format!("The GPU memory fraction is too high. It asks for more than the {free} of VRAM that is free."),
        )
        .add_bar("free at the start", free)
        .add_bar("asked for", gpu.budget)
        .sum(format!(
            "{free} ÷ {total} = {:.3}, the highest fraction that starts",
            free.of(total)
        ))
        .fix(
            remedies::set_share(situation, "Lower", free.of(total) - START_MARGIN)
                .unwrap_or(advice("Lower the GPU memory fraction.")),
        );
    }
    let share = situation.setting(|settings| &settings.share);
    let named = share.map_or("The GPU memory fraction".to_owned(), |share| {
        format!("The GPU memory fraction ({share})")
    });
    let outside = share.zip(gpu.total).map(|(share, total)| {
        format!(
            "{total} × (1 − {share}) = {} left for everything else",
            total.bytes.scale(1.0 - share)
        )
    });
    let failure = situation.failure.as_ref();
    Support::new(
        Possible,
        format!("{named} is too high. The engine fills that VRAM with KV cache, and too little is left to process \
            requests."),
    )
    .quote(
        failure
            .and_then(|failure| failure.stage)
            .map(|stage| stage.span),
        "the weights had already loaded",
    )
    .quote(situation.span_of(Setting::Share), "the fraction")
    .sum(outside)
    .fix(lower(
        situation,
        at_least(failure.and_then(|failure| failure.request)),
    ))
}

fn lower(situation: &Situation, wanted: Bytes) -> Fix {
    remedies::leave_more_headroom(situation, wanted)
        .unwrap_or(advice("Lower the GPU memory fraction."))
}
