//! What a launch asks of its engine, under one set of names for all engines. `None` is "not set by the user".

use super::value::Value;
use crate::bytes::Bytes;

/// The layer count that stands for "all of them".
pub const ALL_LAYERS: u64 = 999;

macro_rules! settings {
    ($($(#[$doc:meta])* $key:ident $field:ident: $type:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Settings {
            $($(#[$doc])* pub $field: Option<$type>,)*
        }

        /// The name of one field of [`Settings`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Setting {
            $($key,)*
        }

        impl Settings {
            /// Stores `text`, if it is a value of the setting's type.
            pub(super) fn store(&mut self, setting: Setting, text: &str) -> bool {
                match setting {
                    $(Setting::$key => Value::read(text).map(|value: $type| value.store_in(&mut self.$field)).is_some(),)*
                }
            }

            pub(super) fn clear(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$key => self.$field = None,)*
                }
            }

            /// Its value, in the form that [`store`](Self::store) reads.
            pub fn get(&self, setting: Setting) -> Option<String> {
                match setting {
                    $(Setting::$key => self.$field.as_ref().map(Value::write),)*
                }
            }

            /// Takes from `other` each setting that is not set here.
            pub fn fill_from(&mut self, other: &Self) {
                $(if self.$field.is_none() { self.$field.clone_from(&other.$field) })*
            }
        }
    };
}

settings! {
    /// A path, a hub name (`repo:quant` for llama.cpp's `-hf`) or an Ollama tag.
    Model model: String,
    /// The file within a hub repository.
    ModelFile model_file: String,
    Revision revision: String,
    DraftModel draft_model: String,
    DraftTokens draft_tokens: u64,
    /// `mtp`, `eagle3`, `ngram` and the like.
    DraftMethod draft_method: String,
    /// llama.cpp's `--mmproj` file.
    Projector projector: String,
    /// False when the image encoder is not loaded, or stays in RAM.
    VisionOnGpu vision_on_gpu: bool,
    /// Images allowed in one prompt.
    Images images: u64,
    Lora lora: bool,
    LoraFiles lora_files: Vec<String>,
    MaxLoras max_loras: u64,
    LoraRank lora_rank: u64,

    /// Tokens. For llama.cpp it is the total over all slots, and 0 is the trained length.
    Context context: u64,
    /// llama.cpp's `--kv-unified-per-slot`.
    SlotContext slot_context: u64,
    /// TGI's longest prompt, which must stay under the context.
    PromptTokens prompt_tokens: u64,
    /// vLLM's `--max-model-len auto`: shrink the context to fit.
    ContextAuto context_auto: bool,
    /// Ollama's context is a request's or a model's `num_ctx`, which beats the server's.
    ContextParameter context_parameter: bool,
    /// A share over 1, which every engine refuses.
    ExcessShare excess_share: f64,
    /// The engine's fraction of device memory, from 0 to 1.
    Share share: f64,
    /// Requests or slots served at once.
    Sequences sequences: u64,
    /// Tokens computed in one step: the prefill chunk, or llama.cpp's `-ub`.
    BatchTokens batch_tokens: u64,
    /// llama.cpp's `-b`, which caps `-ub`; SGLang's `--max-prefill-tokens`.
    LogicalBatch logical_batch: u64,
    ChunkedPrefill chunked_prefill: bool,
    PrefixCaching prefix_caching: bool,
    AsyncScheduling async_scheduling: bool,

    TensorParallel tensor_parallel: u64,
    PipelineParallel pipeline_parallel: u64,
    DataParallel data_parallel: u64,
    ExpertParallel expert_parallel: u64,
    /// Experts are spread over all ranks, with no size given.
    SpreadExperts spread_experts: bool,
    DataParallelAttention data_parallel_attention: bool,
    /// SGLang's `--attn-dp-size`: groups within the tensor ranks, each with requests of its own.
    AttentionGroups attention_groups: u64,
    /// Ranks that share out the cache of one request.
    ContextParallel context_parallel: u64,
    Nodes nodes: u64,
    /// The entries of `CUDA_VISIBLE_DEVICES` or its like, or of llama.cpp's `--device`. Empty hides every GPU.
    Devices devices: Vec<String>,

    /// [`ALL_LAYERS`] for `all`; not set for `auto`.
    GpuLayers gpu_layers: u64,
    CpuExpertLayers cpu_expert_layers: u64,
    /// Each `pattern=buffer` of `--override-tensor`.
    TensorOverrides tensor_overrides: Vec<String>,
    TensorSplit tensor_split: Vec<f64>,
    SplitMode split_mode: String,
    MainGpu main_gpu: u64,
    /// Weights kept in RAM, for each GPU.
    CpuOffload cpu_offload: Bytes,
    /// llama.cpp's `--fit`.
    AutoFit auto_fit: bool,
    /// What `--fit` leaves free on each device, in MiB.
    FitMarginMib fit_margin_mib: Vec<f64>,
    FitMinContext fit_min_context: u64,
    /// `OLLAMA_GPU_OVERHEAD`.
    GpuReserve gpu_reserve: Bytes,
    /// `OLLAMA_SCHED_SPREAD`.
    SpreadLayers spread_layers: bool,
    /// `OLLAMA_IGPU_ENABLE`.
    IntegratedGpu integrated_gpu: bool,
    Mmap mmap: bool,
    Mlock mlock: bool,

    Dtype dtype: String,
    Quantisation quantisation: String,
    /// The type of K; of V too for every engine but llama.cpp.
    CacheType cache_type: String,
    /// llama.cpp's `-ctv`.
    CacheTypeV cache_type_v: String,
    /// A fixed pool for each GPU.
    CacheBytes cache_bytes: Bytes,
    CacheBlocks cache_blocks: u64,
    /// A cap on the pool.
    CacheTokens cache_tokens: u64,
    BlockSize block_size: u64,
    /// False for llama.cpp's `-nkvo`.
    CacheOnGpu cache_on_gpu: bool,
    /// llama.cpp's `-kvu`.
    UnifiedCache unified_cache: bool,
    ExtensibleCache extensible_cache: bool,
    /// Sliding layers keep every token: `--swa-full`, or the hybrid cache manager turned off.
    FullSlidingCache full_sliding_cache: bool,
    /// False for vLLM's `--disable-sliding-window`, which also caps the context at the window.
    SlidingWindow sliding_window: bool,
    SlidingTokensRatio sliding_tokens_ratio: f64,
    StateRatio state_ratio: f64,
    StateSlots state_slots: u64,
    StateType state_type: String,
    /// Cache held in RAM: vLLM's swap space or CPU cache, llama.cpp's `--cache-ram`.
    HostCache host_cache: Bytes,
    Checkpoints checkpoints: u64,

    /// Not set for `auto`.
    FlashAttention flash_attention: bool,
    Graphs graphs: bool,
    /// SGLang's graphs for prompts.
    PrefillGraphs prefill_graphs: bool,
    GraphBatch graph_batch: u64,
    /// `VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS`.
    EstimateGraphs estimate_graphs: bool,
    /// `VLLM_USE_V1`.
    V1Engine v1_engine: bool,
    /// `VLLM_USE_V2_MODEL_RUNNER`.
    V2Runner v2_runner: bool,
    /// MLC's `--mode`, TensorRT-LLM's `--backend`, NanoLLM's `--api`.
    Mode mode: String,
    /// `TGI_WIGGLE_ROOM`.
    WiggleRoom wiggle_room: f64,
    /// Some models do not load without it.
    RemoteCode remote_code: bool,
    /// `OLLAMA_MODELS`, whose path tells how the server is run.
    ModelStore model_store: String,
    /// A file of further options, which the command does not show.
    OptionsFile options_file: String,
}
