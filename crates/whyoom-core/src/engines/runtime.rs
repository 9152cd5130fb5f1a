//! What the GPU's runtime and PyTorch take beside the model. All of it is estimated.

use super::{Device, Job, VisibleGpu};
use crate::bytes::Bytes;

use crate::machine::{Machine, Runtime, catalogue};
use crate::model::{Layer, product};

const NVSWITCH: &[&str] = &[
    "H100", "H200", "H800", "H20", "GH200", "B200", "B300", "GB200", "GB300",
];
const NVLINK: &[&str] = &["A100", "A800"];

pub fn capability(name: &str) -> Option<(u8, u8)> {
    catalogue::by_name(name)?.compute_capability
}

/// 8-bit float weights need Ampere's Marlin kernels, or newer.
pub fn runs_fp8(machine: &Machine) -> bool {
    machine
        .gpus
        .first()
        .and_then(|gpu| capability(&gpu.name))
        .is_some_and(|capability| capability >= (8, 0))
}

/// Memory outside PyTorch's allocator, in two parts.
pub struct Outside {
    /// The context and NCCL's first buffers, which exist before any engine measures free memory.
    pub at_start: Bytes,
    /// Kernels and buffers that arrive with the first forward pass.
    pub later: Bytes,
}

/// The H100's figures are from vLLM 0.19 logs (0.51 and 0.25 GiB alone; 1.5 to 2.0 and 2.1 with ranks), the small
/// card's from an RTX 3090's (0.35 in all). The others lie between them. `ranks` are those that reduce together.
pub fn outside(card: &VisibleGpu, ranks: u64) -> Outside {
    let (alone, together) = if card.gpu.runtime == Runtime::Metal {
        ([0, 64], [0, 64])
    } else if card.is(NVSWITCH) && !card.is(&["PCIe", "NVL"]) {
        ([520, 256], [1700, 2140])
    } else if card.is(NVSWITCH) || card.is(NVLINK) {
        ([430, 120], [800, 700])
    } else if card.total > Bytes::gib(28) {
        ([450, 90], [600, 300])
    } else {
        ([290, 70], [420, 220])
    };
    let [at_start, later] = if ranks > 1 { together } else { alone }.map(Bytes::mib);
    Outside { at_start, later }
}

/// What one process takes of a GPU before it places anything.
pub fn context_bytes(card: &VisibleGpu) -> Bytes {
    outside(card, 1).at_start
}

/// The peak of a 16-bit forward pass: a feed-forward block's three activations and three copies of the hidden state.
/// This gives the 107 KiB a token by which Llama 3.1 8B's peak grows in vLLM 0.6.4.
pub fn forward(job: &Job, tokens: u64, ranks: u64) -> Bytes {
    let width = |layer: &Layer| {
        let recurrent = layer
            .recurrent
            .map_or(0, |recurrent| recurrent.channels + recurrent.inner);
        let heads = layer
            .attention
            .map_or(0, |attention| attention.heads * attention.key);
        layer.dense.max(recurrent).max(heads).saturating_mul(3) / ranks
    };
    let widest = job.shape.layers.iter().map(width).max().unwrap_or(0);
    Bytes(product(&[
        tokens,
        widest.saturating_add(3 * job.shape.hidden),
        2,
    ]))
}

/// The two workspaces of the fused expert kernel, each with a row for every token and chosen expert.
pub fn expert_workspace(job: &Job, tokens: u64, ranks: u64) -> Bytes {
    let Some(experts) = job.shape.layers.iter().find_map(|layer| layer.experts) else {
        return Bytes::ZERO;
    };
    let (width, hidden) = (experts.width / ranks, job.shape.hidden);
    // The kernel works in chunks of at most this many tokens (`VLLM_FUSED_MOE_CHUNK_SIZE`).
    Bytes(product(&[
        tokens.min(32_768),
        experts.used,
        width.max(hidden) + (2 * width).max(hidden),
        2,
    ]))
}

/// The image encoder's peak over as many images as fill `tokens`, and at least one.
pub fn encoder(job: &Job, tokens: u64, images: u64) -> Bytes {
    let wanted = job.settings.vision_on_gpu != Some(false) && job.settings.images != Some(0);
    let Some(vision) = job.shape.vision.filter(|_| wanted) else {
        return Bytes::ZERO;
    };
    let images = (tokens / vision.tokens.max(1)).clamp(1, images.max(1));
    Bytes(product(&[
        images,
        vision.patches,
        2 * vision.feed_forward + 5 * vision.hidden,
        2,
    ]))
}

/// CUDA graphs for batches of up to `batch`: 0.9 to 1.6 GiB for 24 to 62 layers at 512 on an H100.
pub fn graphs(job: &Job, layers: usize, batch: u64) -> Bytes {
    if job.settings.graphs == Some(false) {
        return Bytes::ZERO;
    }
    let each_layer = Bytes::mib(if job.shape.has_experts() { 28 } else { 18 });
    let batch = job.settings.graph_batch.unwrap_or(batch).min(1024);
    Bytes::mib(64)
        + (Bytes::mib(160) + each_layer * layers as u64).scale((batch as f64 / 512.0).sqrt())
}

/// A Python server's own RAM, and a worker's with PyTorch and the GPU's libraries loaded. Both are rough.
const SERVER: Bytes = Bytes::gib(1);
const WORKER: Bytes = Bytes::mib(1536);

pub const PYTHON_SERVER: Bytes = Bytes(SERVER.0 + WORKER.0);

pub fn python_host(job: &Job, workers: u64, held: Bytes) -> Device {
    let weights_bytes = job.settings.cpu_offload.unwrap_or_default() * workers;
    let overhead_bytes = SERVER + WORKER * workers;
    let mut host = Device {
        weights_bytes,
        kv_bytes: held,
        overhead_bytes,
        ..Device::default()
    };
    host.estimate([0.0, 0.0, 0.5]);
    host
}
