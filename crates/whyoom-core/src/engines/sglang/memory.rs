//! SGLang: weights and pool take a share of what was free before loading. Nothing is profiled.

use crate::bytes::Bytes;
use crate::engine::Version;
use crate::engines::shards::{Ranks, Shard};
use crate::engines::{Job, Sum, VisibleGpu, paged, runtime};
use crate::machine::Runtime;
use crate::model::Layer;

/// The middle of what `default_share` gives, which depends on the GPU and the ranks.
pub const TYPICAL_SHARE: f64 = 0.85;
/// From here the default share is what a computed reserve leaves.
const COMPUTED_SHARE: Version = Version::Release(0, 4, 8);
/// From here that reserve follows the chunk and the graphs' batch, and a checkpoint may ask for an 8-bit cache.
const ITEMISED_RESERVE: Version = Version::Release(0, 5, 3);
/// From here sliding layers have a pool of their own: in a few models at first, and in every model from 1.0.
const SLIDING_POOL: Version = Version::Release(0, 5, 8);
const IMAGE_RESERVE: Version = Version::Release(0, 4, 10);
const PREFILL_GRAPHS: Version = Version::Release(0, 5, 10);
/// From here disabled graphs reserve nothing.
const GRAPH_RESERVE: Version = Version::Release(0, 5, 17);
/// From here a card of 20 to 35 GiB gets a larger chunk.
const LARGER_CHUNK: Version = Version::Release(0, 5, 20);
/// From here graphs stop at `--max-running-requests`.
const CAPPED_GRAPHS: Version = Version::Release(0, 5, 23);
/// `--max-prefill-tokens`, which the default share assumes when chunking is off.
const MOST_PREFILL_TOKENS: u64 = 16_384;
/// From here a prompt's graphs are captured by default, once the pool is made.
const BREAKABLE_GRAPHS: Version = Version::Release(0, 5, 14);
const ONE: Version = Version::Release(1, 0, 0);

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let (chunk, graph_batch) = batches(job, ranks);
    let default_share = default_share(job, ranks, chunk, graph_batch);
    let share = job.share(default_share);
    let chunked = is_chunked(job);
    let chunk = if chunked { chunk } else { job.context() };
    let sequences = job.settings.sequences.unwrap_or(0);
    let mut sum = Sum {
        context: job.context(),
        share: Some(share),
        default_share: Some(default_share),
        sequences,
        batch_tokens: chunk,
        chunked,
        ..Sum::default()
    };
    let token_bytes: Vec<Bytes> = shards
        .iter()
        .map(|shard| token_bytes(job, ranks, shard))
        .collect();
    for (shard, each) in shards.iter().zip(&token_bytes) {
        let card = &shard.card;
        let outside = runtime::outside(card, ranks.experts);
        let prefill = prefill_graphs(job, ranks, shard, chunk);
        let graphs = runtime::graphs(job, shard.layers.len(), graph_batch) + prefill;
        let forward = runtime::forward(job, chunk, ranks.tensor)
            + runtime::expert_workspace(job, chunk, ranks.tensor);
        // FlashInfer's workspace is 384 MiB.
        let mut gpu = paged::account(
            job,
            shard,
            forward + Bytes::mib(384),
            outside.at_start + outside.later + graphs,
        );
        // AITER, the attention backend on Instinct cards, cuts even an explicit share for a long context.
        let aiter =
            job.version >= COMPUTED_SHARE && card.gpu.name.contains("MI3") && sum.context > 8192;
        let share = if aiter {
            (share * 850.0).round() / 1000.0
        } else {
            share
        };
        let budget = (card.free - outside.at_start).scale(share);
        (gpu.budget_bytes, gpu.limit) = (Some(budget), format!("{share} of free memory"));

        sum.checks
            .push(paged::weights_load(card, &gpu, outside.at_start));
        sum.checks
            .extend(paged::before_conversion(job, shard, outside.at_start));
        let pool = job.pool(budget, gpu.weights_bytes);
        gpu.state_bytes = state(job, ranks, shard, pool);
        if pool <= gpu.state_bytes {
            let spent = (gpu.weights_bytes + gpu.state_bytes).max(budget + Bytes(1));
            sum.checks.push(paged::room_for_cache(&gpu, spent, budget));
        }
        let error = gpu.weights_bytes.scale(0.01) + outside.at_start.scale(0.3);
        gpu.fill(paged::capped(job, pool - gpu.state_bytes, *each), error);
        sum.checks.push(paged::headroom(
            card,
            &gpu,
            graphs - prefill / 2 + outside.later + forward,
        ));
        sum.gpus.push(gpu);
    }
    paged::serve_what_fits(&mut sum, &token_bytes);
    sum.host = runtime::python_host(
        job,
        shards.len() as u64,
        job.settings.host_cache.unwrap_or_default(),
    );
    sum
}

/// `--chunked-prefill-size -1` turns chunking off, so that a whole prompt is one step.
fn is_chunked(job: &Job) -> bool {
    job.settings.chunked_prefill != Some(false) && job.settings.batch_tokens != Some(0)
}

fn has_prefill_graphs(job: &Job) -> bool {
    is_chunked(job)
        && job.settings.graphs != Some(false)
        && job.settings.prefill_graphs != Some(false)
}

/// A prompt's graph has its own copy of the forward pass, and breaks at each attention layer, whose output it keeps.
/// This is inferred from an L4 on which Qwen3 8B captured a chunk of 4096 in 3.3 GiB, and failed at 8192.
fn prefill_graphs(job: &Job, ranks: Ranks, shard: &Shard, chunk: u64) -> Bytes {
    if job.version < BREAKABLE_GRAPHS || !has_prefill_graphs(job) || job.shape.has_latent_cache() {
        return Bytes::ZERO;
    }
    let attentions = job.shape.layers[shard.layers.clone()]
        .iter()
        .filter_map(|layer| layer.attention);
    let outputs: Bytes = attentions
        .map(|own| Bytes(own.heads * own.value) * 2 / ranks.attention)
        .sum();
    outputs * chunk + runtime::forward(job, chunk, ranks.tensor) * 2
}

/// The prefill chunk and the largest graph's batch, by the size of the GPU (`handle_gpu_memory_settings`).
fn batches(job: &Job, ranks: Ranks) -> (u64, u64) {
    let (chunk, [few_ranks, many_ranks]) = match job.cards[0].total.as_gib() {
        ..20.0 => (2048, [8, 8]),
        ..35.0 if job.version < LARGER_CHUNK => (2048, [24, 80]),
        ..35.0 if job.version < ONE => (4096, [48, 160]),
        ..60.0 if job.version < ONE => (4096, [32, 160]),
        ..60.0 => (4096, [128, 160]),
        ..160.0 => (8192, [256, 512]),
        _ => (16_384, [512, 512]),
    };
    let graph_batch = if ranks.tensor < 4 {
        few_ranks
    } else {
        many_ranks
    };
    let chunk = if is_chunked(job) {
        chunk
    } else {
        job.count(job.settings.logical_batch, MOST_PREFILL_TOKENS)
    };
    let most = job
        .settings
        .sequences
        .filter(|_| job.version >= CAPPED_GRAPHS);
    let graph_batch = graph_batch.min(most.unwrap_or(u64::MAX));
    (
        job.count(job.settings.batch_tokens, chunk),
        job.count(job.settings.graph_batch, graph_batch),
    )
}

fn default_share(job: &Job, ranks: Ranks, chunk: u64, graph_batch: u64) -> f64 {
    let total = listed_total(&job.cards[0]).as_mib().max(1) as f64;
    let share = match job.version {
        version if version >= COMPUTED_SHARE => {
            1.0 - reserve_mib(job, ranks, chunk, graph_batch) / total
        }
        version if version >= Version::Release(0, 4, 6) && total > 81_920.0 => {
            1.0 - 13.0 * 1024.0 / total
        }
        _ => [0.88, 0.87, 0.85, 0.81, 0.79][(ranks.tensor.ilog2() as usize).min(4)],
    };
    // `adjust_mem_fraction_for_vlm`, for an encoder of the usual depth.
    let for_images = job
        .shape
        .vision
        .filter(|_| job.version >= IMAGE_RESERVE)
        .map_or(1.0, |vision| {
            0.95 * (1.0 - 0.1 * ((vision.hidden as f64 / 1024.0).powi(2) - 1.0)).clamp(0.8, 1.05)
        });
    (share * for_images * 1000.0).round() / 1000.0
}

/// SGLang asks `nvidia-smi`, whose total includes what the driver keeps: 330 to 770 MiB on the cards that it runs on.
fn listed_total(card: &VisibleGpu) -> Bytes {
    if card.gpu.runtime == Runtime::Cuda && !card.gpu.unified {
        return card.total + Bytes::mib(450);
    }
    card.total
}

fn reserve_mib(job: &Job, ranks: Ranks, chunk: u64, graph_batch: u64) -> f64 {
    let (total, parallel) = (
        job.cards[0].total.as_gib(),
        (ranks.tensor * ranks.stages) as f64,
    );
    let draft = if job.extras.draft.is_some() || job.settings.draft_method.is_some() {
        2048.0
    } else {
        0.0
    };
    if job.version < ITEMISED_RESERVE {
        let gibibytes = match total {
            ..35.0 => 2.8 + parallel / 10.0,
            ..90.0 => 9.5 + parallel / 2.0,
            ..160.0 => 12.0 + parallel / 2.0,
            _ => 32.0,
        };
        return gibibytes * 1024.0 + draft;
    }
    let mut reserve = 512.0 + 1.5 * chunk.max(2048) as f64 + 128.0 * parallel;
    if job.version < GRAPH_RESERVE || job.settings.graphs != Some(false) {
        reserve += 2.0 * graph_batch as f64;
    }
    if job.version >= PREFILL_GRAPHS && has_prefill_graphs(job) {
        // 8 MiB for each prefill graph: 42 up to 2048 tokens, 50 up to 4096, then one for each 512.
        let graphs = 42.0
            + (chunk.clamp(2048, 4096) - 2048) as f64 / 256.0
            + chunk.saturating_sub(4096) as f64 / 512.0;
        reserve += if job.shape.has_latent_cache() {
            1536.0
        } else {
            8.0 * graphs
        };
    }
    if ranks.attention < ranks.tensor {
        reserve += (graph_batch * ranks.tensor / ranks.attention) as f64
            * if graph_batch > 300 { 4.5 } else { 3.0 };
    }
    reserve.max(if total > 60.0 { 10_240.0 } else { 0.0 }) + draft
}

/// Sliding layers keep a fixed fraction of the pool's tokens, not a window.
fn token_bytes(job: &Job, ranks: Ranks, shard: &Shard) -> Bytes {
    let mixed = job
        .shape
        .attentions()
        .any(|attention| attention.window.is_none());
    let listed =
        job.version >= SLIDING_POOL && job.shape.is(&["gptoss", "gemma4", "mimo", "step3"]);
    let apart =
        mixed && (listed || job.version >= ONE) && job.settings.full_sliding_cache != Some(true);
    let ratio = if apart {
        job.settings.sliding_tokens_ratio.unwrap_or(0.8)
    } else {
        1.0
    };
    let element = paged::cache_element(job, job.version >= ITEMISED_RESERVE);
    let layers = paged::cached_layers(job, &shard.layers).filter_map(Layer::cache);
    layers
        .map(|layer| {
            paged::token_bytes(layer, ranks, element).scale(layer.window.map_or(1.0, |_| ratio))
        })
        .sum()
}

/// Recurrent state has its own slots, or else a fixed part of the pool (`handle_max_mamba_cache`).
fn state(job: &Job, ranks: Ranks, shard: &Shard, pool: Bytes) -> Bytes {
    let settings = job.settings;
    let element = if settings
        .state_type
        .as_deref()
        .is_some_and(|kind| kind.contains("16"))
    {
        2
    } else {
        4
    };
    let each: Bytes = paged::cached_layers(job, &shard.layers)
        .map(|layer| paged::state_bytes(layer, ranks, element))
        .sum();
    let ratio = settings.state_ratio.unwrap_or(0.9);
    let slots = settings.state_slots.or(settings
        .sequences
        .filter(|_| settings.prefix_caching == Some(false)));
    each * slots.unwrap_or_else(|| {
        pool.scale(ratio / (1.0 + ratio))
            .0
            .checked_div(each.0)
            .unwrap_or(0)
    })
}
