//! vLLM: the pool is its share of the whole device, less the weights and what a profiling pass takes.

use super::blocks::Blocks;
use super::peak::{peak, sampler_state};
use super::release::{Release, ignores_offload};
use crate::account::Stage;
use crate::bytes::Bytes;
use crate::engines::shards::{self, Ranks, Shard};
use crate::engines::{Check, Device, Job, Sum, grouped, largest, paged, runtime};
use crate::machine::Runtime;

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let release = Release::of(job);
    let Release {
        share,
        sequences,
        batch_tokens,
        chunked,
        ..
    } = release;
    let mut sum = Sum {
        context: job.context(),
        share: Some(share),
        default_share: Some(release.default_share),
        sequences,
        batch_tokens,
        chunked,
        ..Sum::default()
    };
    let not_offloaded = job.settings.cpu_offload.filter(|_| ignores_offload(job));
    if not_offloaded.is_some() {
        sum.assume("This release ignores --cpu-offload-gb for this model, unless VLLM_USE_V2_MODEL_RUNNER=0 is set.");
    }
    for shard in shards {
        let shard = Shard {
            weights: shard.weights + not_offloaded.unwrap_or_default(),
            ..shard.clone()
        };
        let gpu = rank(job, &release, ranks, &shard, &mut sum.checks);
        sum.gpus.push(gpu);
    }
    let blocks: Vec<Blocks> = shards
        .iter()
        .map(|shard| Blocks::new(job, &release, ranks, &shard.layers))
        .collect();
    fill(job, &release, &blocks, &mut sum);
    let graphs = runtime::graphs(job, shards[0].layers.len(), release.graph_batch);
    for (shard, gpu) in shards.iter().zip(&sum.gpus).filter(|_| !release.extensible) {
        sum.checks.push(paged::headroom(
            &shard.card,
            gpu,
            if release.graphs_inside {
                Bytes::ZERO
            } else {
                graphs
            },
        ));
    }
    let swap = if release.v1 {
        Bytes::ZERO
    } else {
        job.settings.host_cache.unwrap_or(Bytes::gib(4))
    };
    sum.host = runtime::python_host(job, shards.len() as u64, swap * shards.len() as u64);
    if sum.context > job.shape.context {
        let limit = grouped(job.shape.context);
        sum.assume(format!(
            "The model is made for {limit} tokens; vLLM refuses more unless RoPE scaling is set."
        ));
    }
    sum
}

/// One rank's account, with all the pool that it could have.
fn rank(
    job: &Job,
    release: &Release,
    ranks: Ranks,
    shard: &Shard,
    checks: &mut Vec<Check>,
) -> Device {
    let card = &shard.card;
    let outside = runtime::outside(card, ranks.experts);
    let graphs = runtime::graphs(job, shard.layers.len(), release.graph_batch);
    let mut gpu = paged::account(
        job,
        shard,
        peak(job, release, ranks, shard),
        outside.at_start + outside.later + graphs + sampler_state(job, release, shard),
    );
    let unless = |counted: bool, bytes: Bytes| if counted { Bytes::ZERO } else { bytes };
    let unbudgeted =
        unless(release.graphs_inside, graphs) + unless(release.charges_device, outside.at_start);
    let others = unless(!release.charges_device, card.total - card.free);
    let mut budget = card.total.scale(release.share) - others;
    gpu.limit = format!("{} of its memory", release.share);
    if release.checks_at_start {
        let asked = (
            format!("A GPU memory fraction of {} asks for", release.share),
            budget,
        );
        checks.push(
            Check::new(
                gpu.at(Stage::ShareCheck),
                asked,
                ("at start-up the GPU has only", card.free - outside.at_start),
            )
            .following_share(),
        );
    }
    if release.extensible {
        let floor = Bytes::gib(if card.gpu.runtime == Runtime::Rocm {
            3
        } else {
            1
        });
        let physical = card.free - outside.at_start - floor.max(gpu.compute_bytes.scale(0.75));
        if physical < budget {
            (budget, gpu.limit) = (physical, "free VRAM minus vLLM's margin".to_owned());
        }
    }
    let spent = gpu.used() - unbudgeted;
    gpu.budget_bytes = Some(budget);
    checks.push(paged::weights_load(card, &gpu, outside.at_start));
    if !release.converts_each_layer {
        checks.extend(paged::before_conversion(job, shard, outside.at_start));
    }
    match job.settings.cache_bytes {
        // An encoder keeps no cache, so no pool is made.
        _ if job.shape.encoder => {}
        Some(pool) => gpu.kv_bytes = pool,
        None => {
            let pool = job.pool(budget, spent);
            if pool == Bytes::ZERO {
                checks.push(paged::room_for_cache(
                    &gpu,
                    spent.max(budget + Bytes(1)),
                    budget,
                ));
            }
            gpu.fill(pool, gpu.error());
        }
    }
    gpu
}

/// Gives every rank as many blocks as the poorest can have, and checks that a request fits in them.
fn fill(job: &Job, release: &Release, blocks: &[Blocks], sum: &mut Sum) {
    let counts = sum
        .gpus
        .iter()
        .zip(blocks)
        .filter_map(|(gpu, blocks)| gpu.kv_bytes.0.checked_div(blocks.bytes.0));
    let Some(count) = job.settings.cache_blocks.or(counts.min()) else {
        return;
    };
    let most = |tokens: u64| {
        blocks
            .iter()
            .map(|blocks| blocks.for_request(tokens))
            .max()
            .unwrap_or(0)
    };
    if job.settings.context_auto == Some(true) {
        sum.context = largest(sum.context, |tokens| most(tokens) <= count).unwrap_or(sum.context);
    }
    for (gpu, blocks) in sum.gpus.iter_mut().zip(blocks) {
        let sized = job.settings.cache_blocks.is_none() && job.settings.cache_bytes.is_none();
        gpu.fill(
            blocks.bytes * count,
            if sized { gpu.error() } else { Bytes::ZERO },
        );
        let needs = blocks.bytes * blocks.for_request(sum.context);
        let mut check = paged::one_request(sum.context, needs, gpu);
        if job.settings.context_auto == Some(true) {
            check.error = Bytes::ZERO;
        }
        sum.checks.push(check);
        sum.request_bytes = sum.request_bytes.max(needs);
    }
    let concurrency = count as f64 / most(sum.context).max(1) as f64;
    sum.concurrency = Some(concurrency);
    let by_requests = (concurrency * sum.context as f64) as u64;
    sum.kv_tokens = Some(if release.prints_by_requests {
        by_requests
    } else {
        blocks[0].printed_tokens(count)
    });
}

/// The CPU backend takes a fixed pool, `VLLM_CPU_KVCACHE_SPACE`.
pub fn on_cpu(job: &Job) -> Sum {
    let (release, ranks) = (Release::of(job), Ranks::of(job));
    let pool = job
        .settings
        .cache_bytes
        .or(job.settings.host_cache)
        .unwrap_or(Bytes::gib(4));
    let model_weights = shards::model_weights(job);
    let compute_bytes = runtime::forward(job, release.batch_tokens, 1);
    let mut host = Device {
        weights_bytes: model_weights,
        compute_bytes,
        ..runtime::python_host(job, 1, pool)
    };
    job.settle(&mut host, paged::ERRORS);
    let blocks = Blocks::new(job, &release, ranks, &(0..job.shape.layers.len()));
    let context = job.context();
    let request_bytes = blocks.bytes * blocks.for_request(context);
    let checks = vec![paged::one_request(context, request_bytes, &host)];
    let concurrency = Some(pool.ratio(request_bytes));
    let mut sum = Sum {
        host,
        model_weights,
        checks,
        context,
        request_bytes,
        concurrency,
        ..Sum::default()
    };
    sum.assume(format!(
        "There is no GPU, so this is vLLM's build for CPUs, with a cache of {pool}."
    ));
    sum
}
