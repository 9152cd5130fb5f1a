//! Text Generation Inference: the pool is what a trial prefill leaves, less a margin (`flash_causal_lm.py`).

use crate::account::Stage;
use crate::bytes::Bytes;
use crate::engines::shards::{Ranks, Shard};
use crate::engines::{Job, Sum, paged, runtime};

/// The default `TGI_WIGGLE_ROOM`.
pub const WIGGLE_ROOM: f64 = 0.9;

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let (share, batch_tokens) = (job.share(1.0), job.count(job.settings.batch_tokens, 4096));
    let usable = share * job.settings.wiggle_room.unwrap_or(WIGGLE_ROOM);
    let mut sum = Sum {
        context: job.context(),
        share: Some(share),
        batch_tokens,
        chunked: true,
        ..Sum::default()
    };
    let element = paged::cache_element(job, false);
    let token_bytes = paged::flat_token_bytes_of_each(job, ranks, shards, element);
    for (shard, each) in shards.iter().zip(&token_bytes) {
        let card = &shard.card;
        let outside = runtime::outside(card, ranks.experts);
        let forward = runtime::forward(job, batch_tokens, ranks.tensor)
            + runtime::expert_workspace(job, batch_tokens, ranks.tensor);
        let mut gpu = paged::account(job, shard, forward, outside.at_start + outside.later);
        let budget = card.free - card.total.scale(1.0 - usable);
        (gpu.budget_bytes, gpu.limit) = (Some(budget), "free VRAM minus TGI's margin".to_owned());
        let trial = *each * batch_tokens;
        sum.checks
            .push(paged::weights_load(card, &gpu, outside.at_start));
        sum.checks.push(
            card.holds(
                Stage::Profile,
                ("The warm-up prefill needs", gpu.used() + trial),
            )
            .give_or_take(gpu.error()),
        );
        // The trial's own cache is kept, whatever the margin leaves.
        gpu.fill(
            paged::capped(job, job.pool(budget, gpu.used()).max(trial), *each),
            gpu.error(),
        );
        sum.gpus.push(gpu);
    }
    // Unless it is told a length, TGI serves the longest that the pool holds.
    let tokens = paged::count_tokens(&mut sum, &token_bytes);
    if job.settings.context.is_none() {
        sum.context = sum.context.min(tokens);
        paged::count_tokens(&mut sum, &token_bytes);
    } else {
        let requests = sum
            .gpus
            .iter()
            .zip(&token_bytes)
            .map(|(gpu, each)| paged::one_request(sum.context, *each * sum.context, gpu));
        sum.checks.extend(requests);
    }
    sum.host = runtime::python_host(job, shards.len() as u64, Bytes::ZERO);
    sum
}
