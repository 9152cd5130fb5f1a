use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The model fits, but processing a batch needs more temporary memory (activations) than is left.",
    evidence: "It fails while it processes a prompt or an image, runs its test batch at start-up, or captures CUDA \
        graphs. Or one large allocation fails after the model has loaded.",
    look_alikes: "A KV cache or GPU memory fraction that leaves no free VRAM fails at the same place. Without flash \
        attention, memory grows with the square of the prompt's length. Prompt logprobs keep logits for every \
        token.",
    fix: "Lower the batch size, turn on flash attention, or send smaller images.",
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
        return Support::new(
            Possible,
            format!(
                "The engine reserves {peak} for its largest batch. That leaves nothing for the KV cache."
            ),
        )
        .add_bar("allowed", gpu.budget)
        .add_bar("weights", gpu.weights)
        .add_bar("largest batch", gpu.compute)
        .fixes(smaller_step(situation, shortage.stage, request));
    }
    let work = match shortage.stage {
        _ if situation.training.is_some() => "one training step",
        Stage::Compute => "the compute buffer",
        Stage::Encoder => "the image encoder",
        Stage::Profile => "the engine's test batch at start-up",
        Stage::Graphs => "capturing CUDA graphs",
        _ if situation.says(Remark::Images) => "processing the images",
        _ => "processing a batch",
    };
    let summary = match (request, gpu.free) {
        (Some(request), Some(free)) => {
            format!("The model loads, but {work} needed {request} more, and only {free} was free.")
        }
        (Some(request), None) => {
            format!("The model loads, but {work} needed {request} more, and that was not free.")
        }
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
            "the weights had already loaded",
        )
        .quote(trigger, "this needs more temporary memory")
        .add_bar("free", gpu.free.filter(|_| request.is_some()))
        .add_bar("requested", request)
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
        situation.says(Remark::Images).then(|| {
            advice(
                "Send fewer or smaller images. Memory grows with the number of pixels, so limit that (`max_pixels`).",
            )
        }),
        script_fixes::lean_attention(situation),
        script_fixes::smaller_batch(situation),
        change(
            no_flash,
            "Turn on flash attention, which needs less memory",
            Remedy::FlashAttention,
        ),
        change(
            stage == Stage::Encoder,
            "Keep the image encoder off the GPU",
            Remedy::NoVisionOnGpu,
        ),
        change(
            is_warming_up,
            &format!("Serve at most {sequences} requests at once"),
            Remedy::Sequences(sequences),
        ),
        change(
            is_warming_up,
            "Turn off CUDA graphs, which is a little slower",
            Remedy::NoGraphs,
        ),
        remedies::smaller_batch(situation).filter(|_| !is_warming_up),
        fewer_layers(situation),
        remedies::leave_more_headroom(situation, at_least(request))
            .filter(|_| matches!(stage, Stage::Serving | Stage::Graphs)),
    ];
    let mut fixes: Vec<Fix> = found.into_iter().flatten().collect();
    if situation.is_own_program() || fixes.is_empty() {
        fixes.push(advice("Lower the batch size, or send shorter prompts."));
        fixes.push(advice("If you call the model from your own code, use `torch.inference_mode()`, and load it with \
            `attn_implementation=\"sdpa\"`."));
    }
    fixes
}

fn smaller_training_step(situation: &Situation) -> Vec<Fix> {
    let shorter =
        advice("Lower the sequence length (`max_length`, or `cutoff_len` in LLaMA-Factory).");
    if let Some(edit) = script_fixes::smaller_training_step(situation) {
        return vec![edit, shorter];
    }
    let batch = situation
        .count(Quantity::TrainingBatch)
        .map(|batch| batch.value);
    let smaller = match batch {
        Some(1) => None,
        Some(batch) => Some(advice(format!(
            "Lower the batch size to 1: `--per_device_train_batch_size 1`. Multiply `--gradient_accumulation_steps` \
             by {batch} to keep the same total batch size."
        ))),
        None => Some(advice(
            "Lower `per_device_train_batch_size`, and raise `gradient_accumulation_steps` to keep the same total \
             batch size.",
        )),
    };
    let others = [
        advice("Turn on gradient checkpointing: `--gradient_checkpointing`."),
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
