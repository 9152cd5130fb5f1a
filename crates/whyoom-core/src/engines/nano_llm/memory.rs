//! NanoLLM has no budget: it allocates the cache for its whole context.

use crate::account::Stage;
use crate::bytes::Bytes;
use crate::engines::mlc::host;
use crate::engines::shards::{Ranks, Shard};
use crate::engines::{Job, Sum, paged, runtime};

/// CLIP ViT-L/14 in 16 bits, for a vision model whose config does not describe its encoder.
const ENCODER: Bytes = Bytes::mib(580);
/// TensorRT, which runs that encoder. It is a rough figure.
const TENSORRT: Bytes = Bytes::mib(320);

pub fn sum(job: &Job, ranks: Ranks, shards: &[Shard]) -> Sum {
    let (shard, context) = (&shards[0], job.context());
    let card = &shard.card;
    let context_bytes = runtime::outside(card, 1).at_start;
    let name = job
        .settings
        .model
        .as_deref()
        .unwrap_or(&job.model.id)
        .to_ascii_lowercase();
    let sees = ["vila", "llava", "obsidian"]
        .iter()
        .any(|family| name.contains(family));
    let overhead = match job.shape.vision {
        Some(_) => context_bytes + TENSORRT,
        None if sees => context_bytes + TENSORRT + ENCODER,
        None => context_bytes,
    };
    let mut gpu = paged::account(job, shard, runtime::forward(job, context, 1) * 2, overhead);
    gpu.kv_bytes = paged::flat_token_bytes(job, ranks, shard, 2.0) * context;
    let whole = card.holds(
        Stage::Cache,
        ("With its KV cache, the model needs", gpu.used()),
    );
    let checks = vec![
        paged::weights_load(card, &gpu, context_bytes),
        whole.give_or_take(gpu.error()),
    ];
    let (request_bytes, kv_tokens, concurrency) = (gpu.kv_bytes, Some(context), Some(1.0));
    let mut sum = Sum {
        gpus: vec![gpu],
        host: host(),
        checks,
        context,
        request_bytes,
        kv_tokens,
        concurrency,
        ..Sum::default()
    };
    let whole: Bytes = job.parts.iter().map(|part| part.bytes).sum();
    sum.assume(format!(
        "The model is already quantised for this context length. NanoLLM does that again for each new length, reading \
         all {whole} of the checkpoint, which may need swap."
    ));
    sum
}
