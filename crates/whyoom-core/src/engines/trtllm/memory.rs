//! TensorRT-LLM: the pool is a share of what is free once the weights and a profiled peak are taken.

use crate::account::Stage;
use crate::bytes::Bytes;
use crate::engines::shards::{Ranks, Shard};
use crate::engines::{Check, Device, Job, Sum, VisibleGpu, paged, runtime};

/// The default `free_gpu_memory_fraction`.
pub const SHARE: f64 = 0.9;

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let (share, batch_tokens) = (job.share(SHARE), job.count(job.settings.batch_tokens, 8192));
    let sequences = job.count(job.settings.sequences, 2048);
    let mut sum = Sum {
        context: job.context(),
        share: Some(share),
        sequences,
        batch_tokens,
        ..Sum::default()
    };
    let element = paged::cache_element(job, true);
    let token_bytes = paged::flat_token_bytes_of_each(job, ranks, shards, element);
    for (shard, each) in shards.iter().zip(&token_bytes) {
        let card = &shard.card;
        let outside = runtime::outside(card, ranks.experts);
        let forward = runtime::forward(job, batch_tokens, ranks.tensor)
            + runtime::expert_workspace(job, batch_tokens, ranks.tensor);
        let logits = Bytes(job.shape.vocabulary) * sequences.min(batch_tokens) * 4;
        let graphs = runtime::graphs(job, shard.layers.len(), sequences.min(128));
        let mut gpu = paged::account(
            job,
            shard,
            forward + logits,
            outside.at_start + outside.later + graphs,
        );
        let states = paged::cached_layers(job, &shard.layers)
            .map(|layer| paged::state_bytes(layer, ranks, 2));
        gpu.state_bytes = states.sum::<Bytes>() * sequences;
        sum.checks
            .push(paged::weights_load(card, &gpu, outside.at_start));
        sum.checks
            .push(paged::room_for_cache(&gpu, gpu.used(), card.free));
        let pool = job.pool((card.free - gpu.used()).scale(share), Bytes::ZERO);
        gpu.fill(paged::capped(job, pool, *each), gpu.error());
        sum.checks.push(graphs_fit(job, card, &gpu));
        sum.gpus.push(gpu);
    }
    paged::serve_what_fits(&mut sum, &token_bytes);
    sum.host = runtime::python_host(
        job,
        shards.len() as u64,
        job.settings.host_cache.unwrap_or_default(),
    );
    sum.assume("This is TensorRT-LLM's PyTorch backend; a built engine fixes its activations when it is built.");
    sum
}

/// Graphs are captured again once the pool is made, and the largest keeps 32-bit logits for its whole batch.
fn graphs_fit(job: &Job, card: &VisibleGpu, gpu: &Device) -> Check {
    let batch = job.count(job.settings.graph_batch, 128);
    let logits =
        Bytes(job.shape.vocabulary) * job.count(job.settings.sequences, batch).min(batch) * 4;
    let needs = (
        "With this GPU memory fraction and its CUDA graphs, the engine needs",
        gpu.used() + logits,
    );
    card.holds(Stage::Compute, needs)
        .give_or_take(logits)
        .following_share()
}
