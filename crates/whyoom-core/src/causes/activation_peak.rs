use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The weights and the cache fit; a transient (a batch, a prefill, logits, graphs, an image encoder or a \
        compute buffer) does not.",
    evidence: "The refusal comes in a forward pass, a profiling pass or graph capture, or is one large request on a \
        device that already holds the model.",
    look_alikes: "A cache or a share that leaves no headroom fails at the same place. Attention without flash \
        attention grows with the square of the prompt, and prompt logprobs keep logits for every token.",
    fix: "Compute fewer tokens a step, turn on flash attention, or limit images.",
    sources: "vLLM `v1/worker/gpu_model_runner.py`; llama.cpp `src/llama-context.cpp`.",
};

/// vLLM's default `--max-num-seqs` is 256 or 1024, and SGLang's graphs cover about as many.
const TYPICAL_SEQUENCES: u64 = 128;

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    let failure = situation.failure.as_ref();
    let request = failure.and_then(|failure| failure.request);
    let stage = failure.and_then(|failure| failure.stage);
    let gpu = &situation.gpu;
    if shortage.stage == Stage::BudgetCheck && stage.is_some() {
        let peak = gpu
            .compute
            .map_or("memory".to_owned(), |peak| peak.to_string());
        return Support::new(Possible, format!("The engine sets aside {peak} for its largest step, which leaves nothing for the KV cache."))
            .add_bar("its share", gpu.budget)
            .add_bar("weights", gpu.weights)
            .add_bar("peak", gpu.compute)
            .fixes(smaller_step(situation, shortage.stage, request));
    }
    let work = match shortage.stage {
        _ if situation.training.is_some() => "one step of training",
        Stage::Compute => "the compute buffer",
        Stage::Encoder => "the image encoder",
        Stage::Profile => "the engine's trial batch",
        Stage::Graphs => "warming up and capturing CUDA graphs",
        _ if situation.says(Remark::Images) => "reading the images",
        _ => "one step of the computation",
    };
    let summary = match (request, gpu.free) {
        (Some(request), Some(free)) => {
            format!("The model loads, but {work} asked for {request} with {free} free.")
        }
        (Some(request), None) => format!(
            "The model loads, but there was no room for the {request} that {work} asked for."
        ),
        (None, _) => format!("The model loads, but {work} needs more memory than is left."),
    };
    let trigger = [
        Remark::Images,
        Remark::LongInput,
        Remark::ManyAtOnce,
        Remark::Logits,
    ]
    .into_iter()
    .find_map(|remark| situation.remark(remark));
    Support::new(Possible, summary)
        .quote(
            stage.map(|stage| stage.span),
            "the weights were in place by then",
        )
        .quote(trigger, "this makes a step larger")
        .add_bar("free", gpu.free.filter(|_| request.is_some()))
        .add_bar("refused", request)
        .fixes(if situation.training.is_some() {
            smaller_training_step(situation)
        } else {
            smaller_step(situation, shortage.stage, request)
        })
        .misses(stage.is_none().then_some(Missing::WholeLog))
}

fn smaller_step(situation: &Situation, stage: Stage, request: Option<Amount>) -> Vec<Fix> {
    let change = |applies: bool, summary: &str, remedy: Remedy| {
        remedies::change(situation, summary, &[remedy]).filter(|_| applies)
    };
    let no_flash = situation.runs_on_ggml()
        && situation.setting(|settings| &settings.flash_attention) == Some(false);
    let sequences = (situation
        .setting(|settings| &settings.sequences)
        .unwrap_or(TYPICAL_SEQUENCES)
        / 4)
    .max(1);
    let is_warming_up = stage == Stage::Graphs;
    let found = [
        situation.says(Remark::Images).then(|| advice("Send fewer or smaller images. Memory grows with the pixels of each, so cap them (`max_pixels`).")),
        script_fixes::lean_attention(situation),
        script_fixes::smaller_batch(situation),
        change(no_flash, "Turn on flash attention, which keeps no table of scores", Remedy::FlashAttention),
        change(stage == Stage::Encoder, "Keep the image encoder off the GPU", Remedy::NoVisionOnGpu),
        change(is_warming_up, &format!("Serve at most {sequences} requests at once"), Remedy::Sequences(sequences)),
        change(is_warming_up, "Capture no CUDA graphs, at some cost in speed", Remedy::NoGraphs),
        remedies::smaller_batch(situation).filter(|_| !is_warming_up),
        fewer_layers(situation),
        remedies::leave_more_headroom(situation, at_least(request)).filter(|_| matches!(stage, Stage::Serving | Stage::Graphs)),
    ];
    let mut fixes: Vec<Fix> = found.into_iter().flatten().collect();
    if situation.is_own_program() || fixes.is_empty() {
        fixes.push(advice("Send fewer or shorter prompts in each batch."));
        fixes.push(advice("In your own code, run under `torch.inference_mode()` and load with `attn_implementation=\"sdpa\"`."));
    }
    fixes
}

fn smaller_training_step(situation: &Situation) -> Vec<Fix> {
    let shorter =
        advice("Shorten the longest example (`max_length`, or `cutoff_len` in LLaMA-Factory).");
    if let Some(edit) = script_fixes::smaller_training_step(situation) {
        return vec![edit, shorter];
    }
    let batch = situation
        .count(Quantity::TrainingBatch)
        .map(|batch| batch.value);
    let smaller = match batch {
        Some(1) => None,
        Some(batch) => Some(advice(format!(
            "Train on one example a step: `--per_device_train_batch_size 1`. Multiply `--gradient_accumulation_steps` by {batch} to keep the same batch."
        ))),
        None => Some(advice(
            "Lower `per_device_train_batch_size`, and raise `gradient_accumulation_steps` to keep the same batch.",
        )),
    };
    let others = [
        advice("Recompute activations instead of keeping them: `--gradient_checkpointing`."),
        shorter,
    ];
    smaller.into_iter().chain(others).collect()
}

/// Each layer that leaves the GPU takes its weights and its cache along.
fn fewer_layers(situation: &Situation) -> Option<Fix> {
    let (placed, _) = situation
        .offloaded()
        .filter(|_| situation.runs_on_ggml() && !situation.is_unified())?
        .value;
    let kept = placed
        .checked_sub(placed.div_ceil(10))
        .filter(|kept| *kept > 0)?;
    remedies::change(
        situation,
        &format!("Put {kept} layers on the GPU, not {placed}"),
        &[Remedy::GpuLayers(kept)],
    )
}
