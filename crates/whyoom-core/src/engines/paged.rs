//! What the engines that turn spare memory into a pool of cache have in common.

use std::ops::Range;

use super::shards::{self, Ranks, Shard};
use super::{Check, Device, Job, Sum, VisibleGpu, grouped};
use crate::account::Stage;
use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::model::{Attention, Layer};

/// The relative errors of an activation peak and of the overhead.
pub const ERRORS: [f64; 2] = [0.25, 0.3];

/// Runs an engine's sum, unless the ranks themselves cannot be laid out.
pub fn with_ranks(job: &Job, sum: fn(&Job, Ranks, &[Shard]) -> Sum) -> Sum {
    if job.cards.is_empty() {
        let reason = format!(
            "{} needs a GPU, and this launch can see none.",
            job.launch.engine
        );
        return Sum::refused(Cause::DeviceNotVisible, reason);
    }
    let ranks = Ranks::of(job);
    let (needed, seen) = (ranks.on_each_node(job), job.cards.len());
    if needed > seen as u64 {
        return Sum::refused(
            Cause::DeviceNotVisible,
            format!("The command asks for {needed} GPUs, and can see {seen}."),
        );
    }
    if let Some(odd) = job
        .shape
        .attentions()
        .find(|attention| !attention.heads.is_multiple_of(ranks.attention))
    {
        let reason = format!(
            "The model's {} attention heads cannot be divided among {} GPUs.",
            odd.heads, ranks.attention
        );
        return Sum::refused(Cause::NotMemory, reason);
    }
    let mut sum = sum(job, ranks, &shards::shards(job, ranks));
    (sum.ranks, sum.model_weights) = (needed, shards::model_weights(job));
    if needed < ranks.all {
        sum.assume(format!("Every node has {needed} GPUs like these."));
    }
    sum
}

/// The size of a cached value. Without a flag, `declared` says whether the checkpoint's own wish is followed.
pub fn cache_element(job: &Job, declared: bool) -> f64 {
    let asked = job
        .settings
        .cache_type
        .as_deref()
        .unwrap_or("auto")
        .to_ascii_lowercase();
    match asked.as_str() {
        "auto"
            if declared
                && job
                    .model
                    .quant
                    .as_ref()
                    .is_some_and(|quant| quant.fp8_cache) =>
        {
            1.0
        }
        "auto" => shards::element_bytes(job) as f64,
        kind if kind.contains("16") => 2.0,
        kind if kind.contains('8') => 1.0,
        // Four bits, and an 8-bit scale for each 16 values.
        kind if kind.contains('4') => 0.5625,
        _ => 2.0,
    }
}

/// One layer's cache for one token on one rank.
pub fn token_bytes(attention: &Attention, ranks: Ranks, element: f64) -> Bytes {
    let values = Bytes(attention.cached_values(ranks.attention)).scale(element);
    match attention.latent.filter(|latent| latent.index > 0) {
        // The indexer caches 8-bit keys with a 32-bit scale. Beside it, an 8-bit latent keeps its scales and its
        // positional part in full (`fp8_ds_mla`).
        Some(latent) if element == 1.0 => {
            Bytes(latent.rank + latent.rank / 32 + 2 * latent.rope + latent.index + 4)
                / attention.stride()
        }
        Some(latent) => values + Bytes(latent.index + 4) / attention.stride(),
        None => values,
    }
}

/// The layers of a shard that keep a cache or state, with a draft's on the last stage.
pub fn cached_layers<'a>(job: &'a Job, layers: &Range<usize>) -> impl Iterator<Item = &'a Layer> {
    let last = layers.end == job.shape.layers.len();
    let draft = job
        .extras
        .draft
        .iter()
        .filter(move |_| last)
        .flat_map(|draft| draft.shape.layers.iter());
    let head = job
        .shape
        .layers
        .iter()
        .rfind(|layer| layer.cache().is_some())
        .filter(|_| last && shards::predicts_tokens(job));
    job.shape.layers[layers.clone()]
        .iter()
        .chain(draft)
        .chain(head)
}

/// A shard's cache for one token, where every layer keeps every token.
pub fn flat_token_bytes(job: &Job, ranks: Ranks, shard: &Shard, element: f64) -> Bytes {
    cached_layers(job, &shard.layers)
        .filter_map(Layer::cache)
        .map(|attention| token_bytes(attention, ranks, element))
        .sum()
}

pub fn flat_token_bytes_of_each(
    job: &Job,
    ranks: Ranks,
    shards: &[Shard],
    element: f64,
) -> Vec<Bytes> {
    shards
        .iter()
        .map(|shard| flat_token_bytes(job, ranks, shard, element))
        .collect()
}

/// One layer's state for one request on one rank; the convolution's part is always 16-bit.
pub fn state_bytes(layer: &Layer, ranks: Ranks, element: u64) -> Bytes {
    let bytes = layer
        .recurrent
        .map(|state| Bytes(state.convolution_values()) * 2 + Bytes(state.state_values()) * element);
    bytes.unwrap_or_default() / ranks.attention
}

/// A shard's account with no cache yet.
pub fn account(job: &Job, shard: &Shard, compute_bytes: Bytes, overhead_bytes: Bytes) -> Device {
    let mut device = Device {
        weights_bytes: shard.weights,
        compute_bytes,
        overhead_bytes,
        ..shard.card.account()
    };
    job.settle(&mut device, ERRORS);
    device
}

/// That the weights load at all.
pub fn weights_load(card: &VisibleGpu, device: &Device, context: Bytes) -> Check {
    let error = device
        .weights_bytes_range
        .map_or(Bytes::ZERO, |[low, high]| (high - low) / 2);
    let mut check = card.holds(Stage::Weights, ("The weights need", device.weights_bytes));
    if check.needs <= check.has {
        check = card.holds(
            Stage::Weights,
            (
                "The weights and the runtime need",
                device.weights_bytes + context,
            ),
        );
    }
    check.give_or_take(error)
}

/// That the engine's budget has anything left for a cache. `spent` is what it has given to all else.
pub fn room_for_cache(device: &Device, spent: Bytes, budget: Bytes) -> Check {
    Check::new(
        device.at(Stage::BudgetCheck),
        ("Without any KV cache, the model needs", spent),
        ("the engine may use", budget),
    )
    .give_or_take(device.error())
}

/// That one full-length request fits in the pool.
pub fn one_request(context: u64, needs: Bytes, device: &Device) -> Check {
    let what = format!(
        "The KV cache for one request of {} tokens needs",
        grouped(context)
    );
    let error = device
        .kv_bytes_range
        .map_or(Bytes::ZERO, |[_, high]| high - device.kv_bytes);
    Check::new(
        device.at(Stage::ContextCheck),
        (what, needs),
        ("there is room for", device.kv_bytes),
    )
    .give_or_take(error)
}

/// That what comes after the pool is sized still finds room. Graphs may take half or twice our estimate, so only
/// half of `loose` is certain to be needed.
pub fn headroom(card: &VisibleGpu, device: &Device, loose: Bytes) -> Check {
    let needs = (
        "With this GPU memory fraction, the engine needs",
        device.used() - loose / 2,
    );
    card.holds(Stage::Graphs, needs)
        .give_or_take(loose / 2)
        .following_share()
}

/// Sets the capacity of a pool that counts plain tokens, from each shard's bytes for one.
pub fn count_tokens(sum: &mut Sum, token_bytes: &[Bytes]) -> u64 {
    let tokens = sum
        .gpus
        .iter()
        .zip(token_bytes)
        .filter_map(|(gpu, each)| gpu.kv_bytes.0.checked_div(each.0))
        .min();
    sum.kv_tokens = tokens;
    sum.concurrency = tokens.map(|tokens| tokens as f64 / sum.context.max(1) as f64);
    sum.request_bytes = token_bytes.iter().copied().max().unwrap_or_default() * sum.context;
    tokens.unwrap_or(sum.context)
}

/// A pool, held to the user's cap on its tokens.
pub fn capped(job: &Job, pool: Bytes, token_bytes: Bytes) -> Bytes {
    job.settings
        .cache_tokens
        .map_or(pool, |tokens| pool.min(token_bytes * tokens))
}

/// The checks of an engine that starts with a short pool, and turns longer requests away.
pub fn serve_what_fits(sum: &mut Sum, token_bytes: &[Bytes]) {
    let tokens = count_tokens(sum, token_bytes);
    let fallback = format!(
        "Requests longer than {} tokens will be refused.",
        grouped(tokens)
    );
    for (gpu, each) in sum.gpus.iter().zip(token_bytes) {
        sum.checks
            .push(one_request(sum.context, *each * sum.context, gpu).or_else(&fallback));
    }
}

/// That the weights fit in 16 bits, in an engine that builds every layer so and converts them to FP8 afterwards
/// (`create_weights` in `quantization/fp8.py`).
pub fn before_conversion(job: &Job, shard: &Shard, context: Bytes) -> Option<Check> {
    let whole = shards::before_online_fp8(job, shard)?;
    let needs = (
        "The weights load in 16 bits before they become FP8, and need",
        whole + context,
    );
    Some(
        shard
            .card
            .holds(Stage::Weights, needs)
            .give_or_take(whole.scale(job.model.weights_error())),
    )
}
