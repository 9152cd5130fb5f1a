//! MLC-LLM (`EstimateMemoryUsageOnMode`) budgets by a device's total.

use crate::account::Stage;
use crate::bytes::Bytes;
use crate::engines::shards::{Ranks, Shard};
use crate::engines::{Device, Job, Sum, paged, runtime};
use crate::model::product;

/// The default `gpu_memory_utilization`.
pub const SHARE: f64 = 0.85;

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let (share, context) = (job.share(SHARE), job.context());
    let (sequences, most_tokens) = match job.settings.mode.as_deref() {
        Some("server") => (128, u64::MAX),
        Some("interactive") => (1, context),
        _ => (4, context.min(8192)),
    };
    let (sequences, batch_tokens) = (
        job.count(job.settings.sequences, sequences),
        job.count(job.settings.batch_tokens, context.min(8192)),
    );
    let asked = job
        .settings
        .context
        .map_or(context.min(most_tokens), |_| context);
    let mut sum = Sum {
        context: asked,
        share: Some(share),
        sequences,
        batch_tokens,
        chunked: true,
        ..Sum::default()
    };
    let token_bytes = paged::flat_token_bytes_of_each(job, ranks, shards, 2.0);
    for (shard, each) in shards.iter().zip(&token_bytes) {
        let card = &shard.card;
        let context_bytes = runtime::outside(card, 1).at_start;
        // Twice the largest function's temporaries, and the sampler's logits and probabilities.
        let temporaries = runtime::forward(job, batch_tokens, ranks.tensor) * 2;
        let sampler = Bytes(product(&[sequences, job.shape.vocabulary, 16]));
        let mut gpu = paged::account(job, shard, temporaries + sampler, context_bytes);
        let budget = card.total.scale(share);
        (gpu.budget_bytes, gpu.limit) = (Some(budget), format!("{share} of its memory"));
        let spent = gpu.used() - context_bytes;
        sum.checks
            .push(paged::weights_load(card, &gpu, context_bytes));
        sum.checks.push(paged::room_for_cache(&gpu, spent, budget));
        let (room, wanted) = (job.pool(budget, spent), *each * most_tokens);
        match job.settings.cache_tokens {
            Some(tokens) => gpu.kv_bytes = *each * tokens,
            None => gpu.fill(
                room.min(wanted),
                if wanted + gpu.error() < room {
                    Bytes::ZERO
                } else {
                    gpu.error()
                },
            ),
        }
        // MLC never looks at what is free.
        let whole = card.holds(
            Stage::Cache,
            ("With its KV cache, the engine needs", gpu.used()),
        );
        sum.checks
            .push(whole.give_or_take(gpu.error()).following_share());
        sum.gpus.push(gpu);
    }
    paged::serve_what_fits(&mut sum, &token_bytes);
    sum.host = host();
    if job.settings.batch_tokens.is_none() {
        sum.assume(format!(
            "The model was compiled with a prefill chunk of {batch_tokens} tokens."
        ));
    }
    sum
}

/// Python with TVM and the tokenizer.
pub fn host() -> Device {
    let mut host = Device {
        overhead_bytes: Bytes::gib(1),
        ..Device::default()
    };
    host.estimate([0.0, 0.0, 0.5]);
    host
}
