//! What changed between releases of vLLM, resolved for one launch.

use std::ops::Range;

use super::remedies::GEMMA_4_VIDEO_TOKENS;
use crate::bytes::Bytes;
use crate::engine::{Engine, Version};
use crate::engines::{Job, dated, runtime};
use crate::launch::Launch;
use crate::machine::Runtime;

const fn v(minor: u32, patch: u32) -> Version {
    Version::Release(0, minor, patch)
}

/// From here the cache is sized after warm-up, and grows into the whole device.
const EXTENSIBLE: Version = v(34, 0);

pub fn has_extensible_cache(launch: &Launch) -> bool {
    launch.engine == Engine::Vllm
        && !launch.is_older_than(EXTENSIBLE)
        && launch.settings.extensible_cache != Some(false)
}

/// In these releases some models go to the second model runner by default, which does not offload
/// (`use_v2_model_runner`; `set_offloader` in `v1/worker/gpu/model_runner.py`).
pub const OFFLOAD_NEEDS_OLD_RUNNER: Range<Version> = v(22, 0)..v(28, 0);

/// vLLM takes `--cpu-offload-gb` for this launch, and does nothing with it.
pub fn ignores_offload(job: &Job) -> bool {
    OFFLOAD_NEEDS_OLD_RUNNER.contains(&job.version) && chooses_v2_runner(job)
}

/// Until 0.34 the second model runner is a choice, and the default for more and more dense models.
fn chooses_v2_runner(job: &Job) -> bool {
    let is_dense = !job.shape.has_experts()
        && job
            .shape
            .layers
            .iter()
            .all(|layer| layer.recurrent.is_none());
    let is_listed = job.version >= v(25, 0)
        || job.version >= v(23, 0) && job.shape.is(&["llama", "mistral"])
        || job.version >= v(22, 0) && job.shape.is(&["qwen3"]);
    job.settings.v2_runner.unwrap_or(is_dense && is_listed)
}

const SHARE: &[(Version, f64)] = &[(v(0, 0), 0.9), (v(20, 0), 0.92)];
const BLOCK_TOKENS: &[(Version, u64)] = &[(v(0, 0), 16), (v(34, 0), 64)];
/// The sampler's peak for each logit: a sort until a Triton kernel replaced it. From logs of 0.10, 0.11 and 0.19,
/// and the lab's runs of 0.35.
const BYTES_PER_LOGIT: &[(Version, u64)] = &[(v(0, 0), 38), (v(17, 0), 14), (v(34, 0), 6)];
/// What it keeps between steps for each logit: from 5.9 to 8.7 bytes in the lab, with 0.35.
const KEPT_PER_LOGIT: &[(Version, u64)] = &[(v(0, 0), 0), (v(34, 0), 8)];
/// Kinds of layer are padded to the commonest's count if that is under this multiple of the rarest's.
const PAD_TO_COMMONEST: &[(Version, f64)] = &[(v(0, 0), 1.0), (v(13, 0), 1.25), (v(18, 0), 1.5)];
/// Tokens in a step where V0 chunks a prompt.
const V0_CHUNK: &[(Version, u64)] = &[(v(0, 0), 512), (v(6, 5), 2048)];

/// A launch that gives no version is taken as old.
pub fn usual_share(launch: &Launch) -> f64 {
    let version = launch.version.unwrap_or(v(0, 0));
    if version >= EXTENSIBLE && launch.settings.extensible_cache != Some(false) {
        return 1.0;
    }
    dated(SHARE, version)
}

#[derive(Clone, Copy)]
pub struct Release {
    pub v1: bool,
    pub share: f64,
    pub default_share: f64,
    pub sequences: u64,
    pub batch_tokens: u64,
    pub chunked: bool,
    pub graph_batch: u64,
    /// The pool is sized after warm-up, from what is really free.
    pub extensible: bool,
    pub checks_at_start: bool,
    /// With `--quantization fp8`, each layer is converted as it loads.
    pub converts_each_layer: bool,
    /// The context and other processes count against the share.
    pub charges_device: bool,
    pub graphs_inside: bool,
    /// The expert kernel's workspace outlives the forward pass.
    pub keeps_workspace: bool,
    pub bytes_per_logit: u64,
    pub kept_per_logit: u64,
    pub block_tokens: u64,
    /// Sliding and recurrent layers have groups of their own.
    pub hybrid: bool,
    pub pad_to_commonest: f64,
    /// Tokens that a sliding layer holds beyond its window.
    pub in_flight: u64,
    /// Prefix caching keeps a second page of recurrent state.
    pub caches_state: bool,
    pub latent_cache: bool,
    pub declared_cache_type: bool,
    /// The printed capacity is concurrency × context.
    pub prints_by_requests: bool,
}

impl Release {
    pub fn of(job: &Job) -> Self {
        let (version, settings) = (job.version, job.settings);
        let v1 = version >= v(11, 0) || settings.v1_engine.unwrap_or_else(|| defaults_to_v1(job));
        let extensible = version >= EXTENSIBLE
            && settings.extensible_cache != Some(false)
            && settings.cache_bytes.is_none()
            && settings.cache_blocks.is_none()
            && job
                .cards
                .iter()
                .all(|card| matches!(card.gpu.runtime, Runtime::Cuda | Runtime::Rocm));
        let (chunked, batch_tokens, sequences) = if v1 { v1_batch(job) } else { v0_batch(job) };
        let asynchronous = version >= v(26, 0) && settings.async_scheduling != Some(false);
        let batches = if version >= v(26, 0) {
            job.count(settings.pipeline_parallel, 1)
        } else {
            1
        };
        // The second runner's sampler peaks as that of 0.34 does. Before 0.34 its state is outside the profile.
        let sampler = if chooses_v2_runner(job) {
            version.max(EXTENSIBLE)
        } else {
            version
        };
        let default_share = if extensible {
            1.0
        } else {
            dated(SHARE, version)
        };
        Self {
            v1,
            share: job.share(default_share),
            default_share,
            sequences,
            batch_tokens,
            chunked,
            graph_batch: if v1 {
                (2 * sequences).min(512)
            } else {
                sequences.min(256)
            },
            extensible,
            checks_at_start: v1 && version >= v(9, 1) && !extensible,
            charges_device: if v1 {
                version < v(9, 1)
            } else {
                version < v(3, 1) || version == v(6, 4)
            },
            graphs_inside: extensible
                || (version >= v(19, 0) && settings.estimate_graphs.unwrap_or(version >= v(20, 0))),
            converts_each_layer: version >= v(16, 0),
            keeps_workspace: version >= v(13, 0),
            bytes_per_logit: dated(BYTES_PER_LOGIT, sampler),
            kept_per_logit: dated(KEPT_PER_LOGIT, version),
            block_tokens: job.count(settings.block_size, dated(BLOCK_TOKENS, version)),
            hybrid: v1 && version >= v(9, 1) && settings.full_sliding_cache != Some(true),
            pad_to_commonest: dated(PAD_TO_COMMONEST, version),
            in_flight: batch_tokens * (batches + u64::from(asynchronous)),
            caches_state: settings.prefix_caching.unwrap_or(version >= v(26, 0)),
            latent_cache: version >= v(7, 1),
            declared_cache_type: version >= v(14, 0),
            prints_by_requests: version >= v(20, 1),
        }
    }
}

/// From 0.8 V1 is the default, but falls back for old cards and, at first, for 8-bit caches on all but Hopper.
fn defaults_to_v1(job: &Job) -> bool {
    let capability = job
        .cards
        .first()
        .and_then(|card| runtime::capability(&card.gpu.name))
        .unwrap_or((9, 0));
    let fp8 = job
        .settings
        .cache_type
        .as_deref()
        .is_some_and(|kind| kind != "auto");
    job.version >= v(8, 0) && capability >= (8, 0) && !(fp8 && capability < (9, 0))
}

/// `EngineArgs.get_batch_defaults`
fn v1_batch(job: &Job) -> (bool, u64, u64) {
    let (version, settings) = (job.version, job.settings);
    let card = job.cards.first();
    let total = card.map_or(Bytes::ZERO, |card| card.total);
    let excepted = card.is_some_and(|card| {
        (version >= v(9, 0) && card.is(&["A100"])) || (version >= v(33, 0) && card.is(&["GB10"]))
    });
    let (served, offline, sequences) = if total >= Bytes::gib(160) && version >= v(28, 0) {
        (16_384, 16_384, 1024)
    } else if total >= Bytes::gib(70) && !excepted {
        (8192, 16_384, 1024)
    } else {
        (2048, 8192, 256)
    };
    let chunked = version < v(12, 0) || settings.chunked_prefill != Some(false);
    let sequences = job.count(settings.sequences, sequences);
    let default = if job.launch.program == &super::LLM {
        offline
    } else {
        served
    };
    // A video must fit in one step.
    let has_videos = job.shape.is(&["gemma4"]) && job.shape.vision.is_some();
    let default = default.max(if has_videos { GEMMA_4_VIDEO_TOKENS } else { 0 });
    let default = if chunked {
        default
    } else {
        default.max(job.context())
    };
    let batch_tokens = job.count(
        settings.batch_tokens,
        default.min(sequences * job.context()),
    );
    (chunked, batch_tokens, sequences.min(batch_tokens))
}

/// V0 computes a whole prompt at once, unless the context is long (`_set_default_args_v0`).
fn v0_batch(job: &Job) -> (bool, u64, u64) {
    let plain = job.shape.vision.is_none()
        && !(job.shape.has_latent_cache() && job.version >= v(7, 1))
        && job
            .shape
            .attentions()
            .all(|attention| attention.window.is_none())
        && job.settings.lora != Some(true)
        && job.settings.draft_model.is_none();
    let chunked = job
        .settings
        .chunked_prefill
        .unwrap_or(job.version >= v(5, 3) && job.context() > 32_768 && plain);
    let default = if chunked {
        dated(V0_CHUNK, job.version)
    } else {
        job.context().max(2048)
    };
    (
        chunked,
        job.count(job.settings.batch_tokens, default),
        job.count(job.settings.sequences, 256),
    )
}
