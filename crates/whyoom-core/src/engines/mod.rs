//! All that we know of each engine, in one folder each. The files beside the folders are what they share.
//!
//! The manual's page on memory models gives the sources and the calibration of the arithmetic.

mod correction;
mod description;
mod extras;
mod growing;
mod job;
#[cfg(test)]
mod lab_tests;
mod launches;
mod numbers;
mod paged;
mod remedies;
mod runtime;
mod shards;
mod sum;
#[cfg(test)]
mod tests;

mod exllama;
mod llama_cpp;
mod lm_studio;
mod lmdeploy;
mod mlc;
mod mlx;
mod nano_llm;
mod ollama;
mod onnx_runtime;
mod pytorch;
mod sglang;
mod tgi;
mod transformers;
mod trtllm;
mod vllm;
mod xinference;

pub use correction::Correction;
pub use description::{
    Description, Family, Formats, Objection, converted, formats, sum, usual_share,
};
pub use extras::Extras;
pub use job::{Job, VisibleGpu};
pub use launches::SECRETS;
pub use llama_cpp::{Route, routes};
pub use numbers::{grouped, largest};
pub use remedies::{Circumstances, Steps};
pub use runtime::{context_bytes, runs_fp8};
pub use sum::{Check, Device, Ground, Kind, Sum, Verdict};
pub use vllm::has_extensible_cache;

use crate::engine::Engine;
use numbers::dated;

macro_rules! engines {
    ($($engine:ident $module:ident)*) => {
        impl Engine {
            pub const ALL: &[Self] = &[$(Self::$engine,)*];

            pub(crate) fn description(self) -> &'static Description {
                match self {
                    $(Self::$engine => &$module::DESCRIPTION,)*
                }
            }
        }
    };
}

engines! {
    Vllm vllm
    Sglang sglang
    Trtllm trtllm
    Tgi tgi
    LlamaCpp llama_cpp
    Ollama ollama
    Mlc mlc
    NanoLlm nano_llm
    Mlx mlx
    Transformers transformers
    Pytorch pytorch
    LmStudio lm_studio
    Lmdeploy lmdeploy
    Xinference xinference
    Exllama exllama
    OnnxRuntime onnx_runtime
}
