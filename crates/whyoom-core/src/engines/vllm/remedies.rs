//! What vLLM demands of a change to its launch.

use super::flags::FLAGS;
use super::release::OFFLOAD_NEEDS_OLD_RUNNER;
use crate::engine::Version;
use crate::engines::Circumstances;
use crate::engines::remedies::{ADA, AMPERE, HOPPER};
use crate::launch::{Change, Launch, Remedy, Setting};
use crate::model::Shape;

/// From here prompts are computed in chunks by default.
const V1: Version = Version::Release(0, 8, 0);
/// Until here an 8-bit cache goes to the Triton backend on all but Hopper (`platforms/cuda.py`).
const FLASHINFER_FOR_FP8: Version = Version::Release(0, 12, 0);
/// The default `--max-num-seqs` on small cards, and on large ones.
const DEFAULT_SEQUENCES: [u64; 2] = [256, 1024];
/// Gemma 4's longest item is a video, of 32 frames with 78 tokens each (`gemma4_mm.py`).
pub const GEMMA_4_VIDEO_TOKENS: u64 = 2496;
/// Models that attend both ways within an image, so that it cannot be split between steps (`is_mm_prefix_lm`).
const WHOLE_IMAGES: &[&str] = &[
    "gemma3",
    "gemma4",
    "paligemma",
    "shieldgemma",
    "molmo2",
    "moondream3",
    "bagel",
];
/// `_FLOAT16_NOT_SUPPORTED_MODELS`
const NO_FLOAT16: &[&str] = &["gemma2", "gemma3", "shieldgemma2", "glm4"];

pub fn changes(launch: &Launch, remedy: &Remedy) -> Option<Vec<Change>> {
    let set = |setting, value: &dyn ToString| (setting, Some(value.to_string()));
    let settings = &launch.settings;
    match *remedy {
        Remedy::NoVisionOnGpu if !FLAGS.takes("--language-model-only", launch.version) => {
            Some(vec![set(Setting::Images, &0)])
        }
        Remedy::CpuOffload(size)
            if launch
                .version
                .is_some_and(|version| OFFLOAD_NEEDS_OLD_RUNNER.contains(&version)) =>
        {
            Some(vec![
                set(Setting::CpuOffload, &size.0),
                set(Setting::V2Runner, &false),
            ])
        }
        // vLLM refuses a step shorter than its count of sequences or, without chunks, than the context.
        Remedy::BatchTokens(tokens) => {
            let mut changes = vec![set(Setting::BatchTokens, &tokens)];
            let chunks_by_default = !launch.is_older_than(V1) && settings.v1_engine != Some(false);
            if !settings.chunked_prefill.unwrap_or(chunks_by_default) {
                changes.push(set(Setting::ChunkedPrefill, &true));
            }
            let [few, many] = DEFAULT_SEQUENCES;
            if settings.sequences.unwrap_or(many) > tokens {
                changes.push(set(Setting::Sequences, &tokens.min(few)));
            }
            Some(changes)
        }
        _ => None,
    }
}

pub fn suited(remedy: Remedy, launch: &Launch, circumstances: &Circumstances) -> Option<Remedy> {
    match &remedy {
        Remedy::QuantiseCache if !has_fp8_backend(launch, circumstances) => None,
        Remedy::BatchTokens(tokens) => Some(Remedy::BatchTokens(
            *tokens.max(&least_batch(launch, circumstances)),
        )),
        Remedy::Set(Setting::Dtype, dtype)
            if dtype == "float16" && circumstances.model_is(NO_FLOAT16) =>
        {
            None
        }
        _ => Some(remedy),
    }
}

/// Triton's attention takes an 8-bit cache from Ada on, and FlashInfer's from Ampere on. On Ampere, FlashInfer has no
/// latent attention or attention sinks, and we do not count on it for whole images.
fn has_fp8_backend(launch: &Launch, circumstances: &Circumstances) -> bool {
    if circumstances.shape.is_some_and(Shape::has_latent_cache) {
        return !circumstances.is_before(HOPPER);
    }
    let on_triton = circumstances.model_is(WHOLE_IMAGES)
        || circumstances.model_is(&["gptoss"])
        || (launch.is_older_than(FLASHINFER_FOR_FP8)
            && !launch.is_older_than(Version::Release(0, 10, 0)));
    !circumstances.is_before(if on_triton { ADA } else { AMPERE })
}

/// A step must hold the longest item that cannot be split (`compute_mm_encoder_budget`).
fn least_batch(launch: &Launch, circumstances: &Circumstances) -> u64 {
    if launch.settings.vision_on_gpu == Some(false) || !circumstances.model_is(WHOLE_IMAGES) {
        return 0;
    }
    if circumstances.model_is(&["gemma4"]) {
        return GEMMA_4_VIDEO_TOKENS;
    }
    // The image, and the few tokens that mark its ends.
    let vision = circumstances.shape.and_then(|shape| shape.vision);
    vision.map_or(0, |vision| {
        vision.tokens.saturating_add(8).next_multiple_of(256)
    })
}
