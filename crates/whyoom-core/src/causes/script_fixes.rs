//! Fixes for a user's own transformers program: its own statement, edited, to put in place of the old one.

use super::prelude::*;
use crate::engines::Circumstances;
use crate::launch::Statement;
use crate::model::Quant;
use crate::text::redact;

/// A failure does not show how much more the step would have asked for, so the batch is cut hard. In the lab a quarter
/// was not always enough.
const BATCH_DIVISOR: u64 = 8;

fn replacing(summary: &str, lines: String) -> Option<Fix> {
    // A statement with `[redacted]` in it would not run.
    if redact(&lines) != lines {
        return None;
    }
    Some(run(
        format!("{summary}. In your program, replace the old statement with this."),
        lines,
    ))
}

/// Ways to bring the weights within `most`, the least loss first.
pub fn smaller_weights(situation: &Situation, most: Option<Bytes>) -> Vec<Fix> {
    let Some(loading) = &situation.script.loading else {
        return Vec::new();
    };
    let model = situation.model.as_ref();
    // A format that is known to be too large is not offered.
    let may_fit = |format: Option<&str>| {
        let size = model.map(|model| model.weights_in(format.and_then(Quant::from_name)));
        size.zip(most).is_none_or(|(size, most)| size <= most)
    };
    let is_quantised = model.is_some_and(|model| model.format.is_some())
        || ["quantization_config", "load_in_4bit", "load_in_8bit"]
            .iter()
            .any(|keyword| loading.value(keyword).is_some());
    if is_quantised {
        return Vec::new();
    }
    [
        sixteen_bit(situation, loading).filter(|_| may_fit(None)),
        four_bit(situation, loading).filter(|_| may_fit(Some("int4"))),
        offloaded(situation, loading),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// transformers 4 knows `dtype` only from 4.56, and 5 still takes `torch_dtype`.
fn dtype_keyword(loading: &Statement) -> &'static str {
    if loading.value("dtype").is_some() {
        "dtype"
    } else {
        "torch_dtype"
    }
}

/// With no type, transformers 4 loads in 32 bits.
fn may_be_32_bit(loading: &Statement) -> bool {
    loading
        .value(dtype_keyword(loading))
        .is_none_or(|dtype| dtype.contains("32") || dtype == "torch.float")
}

fn half_type(situation: &Situation) -> &'static str {
    let card = situation.card(situation.failed_gpu());
    let circumstances = Circumstances {
        gpu: card.as_ref().map(|card| card.value.name.as_str()),
        ..Circumstances::default()
    };
    if circumstances.lacks_bfloat16() {
        "torch.float16"
    } else {
        "torch.bfloat16"
    }
}

fn in_16_bits(situation: &Situation, loading: &Statement) -> Statement {
    if !may_be_32_bit(loading) {
        return loading.clone();
    }
    loading
        .clone()
        .with(dtype_keyword(loading), half_type(situation))
}

fn sixteen_bit(situation: &Situation, loading: &Statement) -> Option<Fix> {
    if !may_be_32_bit(loading) || loading.chain.contains(".half()") {
        return None;
    }
    replacing(
        "Load the weights in 16 bits. That is half the size of 32 bits",
        format!("import torch\n{}", in_16_bits(situation, loading)),
    )
}

/// A model that `device_map` has placed cannot be moved or converted afterwards.
fn placed(mut loading: Statement) -> Statement {
    let keeps_eval = loading.chain.contains(".eval()");
    loading.chain = if keeps_eval { ".eval()" } else { "" }.to_owned();
    if loading.value("device_map").is_some() {
        return loading;
    }
    loading.with("device_map", "\"auto\"")
}

fn four_bit(situation: &Situation, loading: &Statement) -> Option<Fix> {
    if situation.platform == Platform::Apple {
        return None;
    }
    let config = format!(
        "BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type=\"nf4\", bnb_4bit_compute_dtype={})",
        half_type(situation)
    );
    let loading = placed(in_16_bits(situation, loading)).with("quantization_config", config);
    replacing(
        "Load the weights in 4 bits, which costs some accuracy. It needs `pip install bitsandbytes accelerate`",
        format!("import torch\nfrom transformers import BitsAndBytesConfig\n{loading}"),
    )
}

fn offloaded(situation: &Situation, loading: &Statement) -> Option<Fix> {
    let is_automatic = loading
        .value("device_map")
        .is_some_and(|map| map.contains("auto"));
    if is_automatic || situation.is_unified() || situation.training.is_some() {
        return None;
    }
    let loading = placed(in_16_bits(situation, loading)).with("device_map", "\"auto\"");
    replacing(
        "Offload the layers that do not fit to RAM, which is much slower. Remove any `model.to(…)` after it",
        format!("import torch\n{loading}"),
    )
}

/// Eager attention keeps a score for each pair of tokens.
pub fn lean_attention(situation: &Situation) -> Option<Fix> {
    let loading = situation.script.loading.clone()?;
    if !loading.value("attn_implementation")?.contains("eager") {
        return None;
    }
    replacing(
        "Use SDPA attention. Eager attention needs memory for each pair of tokens",
        loading.with("attn_implementation", "\"sdpa\"").to_string(),
    )
}

pub fn smaller_batch(situation: &Situation) -> Option<Fix> {
    let batch = situation.script.batch.as_ref()?;
    if batch.size <= 1 {
        return None;
    }
    let size = (batch.size / BATCH_DIVISOR).max(1);
    replacing(
        &format!("Lower the batch size from {} to {size}", batch.size),
        batch.with(size),
    )
}

/// The same examples go into each update, one at a time.
pub fn smaller_training_step(situation: &Situation) -> Option<Fix> {
    /// `TrainingArguments`' own.
    const DEFAULT_BATCH: u64 = 8;
    let arguments = situation.script.training.clone()?;
    let count = |keyword, default: u64| {
        arguments
            .value(keyword)
            .map_or(Some(default), |value| value.parse().ok())
    };
    let batch = count("per_device_train_batch_size", DEFAULT_BATCH)?;
    let steps = count("gradient_accumulation_steps", 1)?.checked_mul(batch)?;
    if batch <= 1 && arguments.value("gradient_checkpointing") == Some("True") {
        return None;
    }
    let arguments = arguments
        .with("per_device_train_batch_size", 1)
        .with("gradient_accumulation_steps", steps)
        .with("gradient_checkpointing", "True");
    replacing(
        "Use a batch size of 1 with gradient accumulation and checkpointing. It trains on the same batches, more slowly",
        arguments.to_string(),
    )
}

pub fn lora(situation: &Situation) -> Option<Fix> {
    let loading = situation.script.loading.as_ref()?;
    let model = loading.target.as_ref()?;
    if !loading.function.contains("ForCausalLM") {
        return None;
    }
    replacing(
        "Train LoRA adapters instead of all the weights. That needs under 1% of this state. It needs `pip install \
         peft`",
        format!(
            "from peft import LoraConfig, get_peft_model\n{loading}\n\
             {model} = get_peft_model({model}, LoraConfig(target_modules=\"all-linear\", task_type=\"CAUSAL_LM\"))"
        ),
    )
}

pub fn lift_cap(situation: &Situation) -> Option<Fix> {
    let cap = situation.script.cap.clone()?;
    let lifted = match cap.value("fraction") {
        Some(_) => cap.with("fraction", "1.0"),
        None => cap.with_first("1.0"),
    };
    replacing("Let the process use the whole GPU", lifted.to_string())
}
