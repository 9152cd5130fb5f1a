//! A rewrite's changes and their cost, in words.

use super::{Ledger, Plan, Rewrite, Verdict, grouped};
use crate::launch::{ALL_LAYERS, Remedy, Setting};

impl Ledger<'_> {
    pub(super) fn described(&self, before: &Plan, remedies: Vec<Remedy>) -> Rewrite {
        let plan = self.plan_after(&remedies);
        let (changes, costs): (Vec<_>, Vec<_>) = remedies
            .iter()
            .map(|remedy| self.words(remedy, before, &plan))
            .unzip();
        let costs: Vec<String> = costs.into_iter().filter(|cost| !cost.is_empty()).collect();

        Rewrite {
            remedies,
            changes,
            costs,
        }
    }

    /// A change and its cost.
    fn words(&self, remedy: &Remedy, before: &Plan, after: &Plan) -> (String, String) {
        let said = |change: &str, cost: &str| (change.to_owned(), cost.to_owned());
        let layers = self.model.shape.layers.len();
        match remedy {
            Remedy::Context(_) => (
                format!(
                    "shorten the context to {} tokens",
                    grouped(after.sum.context)
                ),
                format!(
                    "a request can have {} tokens, not {}",
                    grouped(after.sum.context),
                    grouped(before.sum.context)
                ),
            ),
            Remedy::Share(share) => said(&format!("set the GPU memory fraction to {share}"), ""),
            Remedy::Sequences(count) => (
                format!("limit parallel requests to {count}"),
                "extra requests wait".to_owned(),
            ),
            Remedy::BatchTokens(tokens) => said(
                &format!("lower the batch size to {tokens} tokens"),
                "long prompts are slower",
            ),
            Remedy::QuantiseCache | Remedy::Set(Setting::CacheType, _) => {
                said("use an 8-bit KV cache", "slightly lower quality")
            }
            Remedy::FlashAttention => said("turn on flash attention", ""),
            Remedy::NoGraphs => said("turn off CUDA graphs", "slower generation"),
            Remedy::GpuLayers(ALL_LAYERS) => said("put every layer on the GPU", ""),
            Remedy::GpuLayers(count) => said(
                &format!("put {count} of {} layers on the GPU", layers + 1),
                "the rest run on the CPU, much more slowly",
            ),
            Remedy::AutomaticPlacement => said("let the engine place the layers", ""),
            Remedy::CpuExpertLayers(count) => said(
                &format!("offload the experts of {count} layers to RAM"),
                "slower generation",
            ),
            Remedy::CpuOffload(size) => said(
                &format!("offload {size} of weights to RAM"),
                "much slower generation",
            ),
            Remedy::TensorParallel(1) => said("use one GPU", ""),
            Remedy::TensorParallel(ranks) => (
                format!("split the model over {ranks} GPUs"),
                format!("it needs {ranks} GPUs"),
            ),
            Remedy::NoVisionOnGpu if self.launch.engine.is_ggml() => {
                said("keep the image encoder in RAM", "images are slower")
            }
            Remedy::NoVisionOnGpu => said("turn off the image encoder", "it cannot read images"),
            Remedy::ContainerMemory(size) => said(&format!("give the container {size}"), ""),
            Remedy::ContainerShm(size) => {
                said(&format!("give the container {size} of /dev/shm"), "")
            }
            Remedy::Set(Setting::Quantisation, _) => said(
                "quantise the weights to 8 bits as they load",
                "slightly lower quality",
            ),
            Remedy::Unset(Setting::FullSlidingCache) => said(
                "use the smaller KV cache for sliding-window layers",
                "prompts are reused less",
            ),
            Remedy::Set(Setting::Dtype, _) => said("load the weights in 16 bits, not 32", ""),
            Remedy::MapWeights if after.verdict == Verdict::Spills => said(
                "use mmap for the weights",
                "weights that do not fit in RAM are read from disk, which is very slow",
            ),
            Remedy::MapWeights => said("use mmap for the weights", ""),
            Remedy::Unset(Setting::TensorSplit) => {
                said("divide the layers by each GPU's free memory", "")
            }
            Remedy::Unset(Setting::SplitMode) => said("use every GPU", ""),
            Remedy::Unset(Setting::Share) => {
                said("let the engine choose its GPU memory fraction", "")
            }
            Remedy::Unset(Setting::CacheBytes | Setting::CacheBlocks) => {
                said("let the engine size the KV cache", "")
            }
            Remedy::Set(Setting::IntegratedGpu, _) => said("let it use the integrated GPU", ""),
            Remedy::Unset(Setting::HostCache | Setting::DraftModel | Setting::DraftTokens) => {
                said("remove the flag that this version refuses", "")
            }
            _ => said("replace the flag that this version refuses", ""),
        }
    }
}
