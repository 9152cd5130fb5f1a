//! vLLM, V0 and V1. Its "GB" are GiB.

use super::pattern::{
    Hit, Reader, counts, failed_in, gpu, reached, reads, refusal, says, sign, sign_if,
};
use crate::bytes::Bytes;
use crate::engine::{Engine, Version};
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Quantity, Sign, Stage};
use crate::machine::Platform;

/// The block size of every release that prints `# GPU blocks`.
const V0_BLOCK_TOKENS: u64 = 16;

pub const READER: Reader = Reader {
    engine: Some(Engine::Vllm),
    landmarks: &[
        "is too long",
        "preempted",
        "reemptions",
        "usage: 97.",
        "usage: 98.",
        "usage: 99.",
        "usage: 100.",
        "loading took",
        "default args",
        "LLM engine",
        "cache memory",
    ],
    alarms: &[],
    patterns: &[
        says(
            Fact::Engine(Engine::Vllm),
            &[
                r"packages[/\\]+vllm[/\\]",
                r"vllm[/.](v1|engine|worker|entrypoints)\b",
                r"enginecore",
            ],
        ),
        reads(
            &[
                r"vllm( api server)?( version)?:? ?v?{word}",
                r"llm engine \(v{word}\)",
            ],
            |hit| {
                let version = hit
                    .text(0)
                    .filter(|text| text.starts_with("0.") || text.starts_with("1."))?;
                hit.emit(Fact::EngineVersion(Engine::Vllm, Version::parse(version)?));
                Some(())
            },
        ),
        says(
            Fact::RunStarted,
            &[
                r"vllm api server version",
                r"non-default args:",
                r"initializing an? (v[01] )?llm engine",
            ],
        ),
        says(Fact::Platform(Platform::Wsl), &[r"as wsl is detected"]),
        reads(&[r"using max model len {n}"], |hit| {
            hit.setting(0, "max_model_len")
        }),
        reads(&[r"starting to load model {word}"], |hit| {
            hit.emit_slot(
                0,
                Fact::ModelName(hit.text(0)?.trim_end_matches('.').to_owned()),
            );
            hit.emit(Fact::Reached(Stage::Weights));
            Some(())
        }),
        reached(
            Stage::Weights,
            &[r"loading model from scratch", r"using model weights format"],
        ),
        gpu(&[ModelSize], &[r"checkpoint size: {size}"]),
        reads(
            &[
                r"model loading took {size}",
                r"loading model weights took {size}",
            ],
            |hit| {
                hit.emit(Fact::Reached(Stage::Profile));
                hit.figure(0, Weights, Place::Device)
            },
        ),
        failed_in(
            Stage::Weights,
            &[
                r"failed to load model - not enough gpu memory",
                r"failed to create unquantized linear weights",
            ],
        ),
        // The profile's results.
        reads(
            &[r"total_gpu_memory \({size}\) x gpu_memory_utilization \({n}\)( = {size})?"],
            |hit| {
                hit.figure(0, Total, Place::Device);
                hit.figure(2, Budget, Place::Device);
                hit.setting(1, "gpu_memory_utilization")
            },
        ),
        gpu(&[Total], &[r"total_gpu_memory={size}"]),
        gpu(&[UsedAfterWeights], &[r"initial_memory_usage={size}"]),
        gpu(&[Weights], &[r"model weights take {size}"]),
        reads(
            &[r"weights take {size}; non_torch_memory takes {size};~takes {size};~cache is {size}"],
            budget_from_its_parts,
        ),
        gpu(&[NonTorch], &[r"non_torch_memory(=| takes ){size}"]),
        gpu(
            &[Compute],
            &[
                r"activation peak memory takes {size}",
                r"torch peak memory increase: {size}",
            ],
        ),
        reads(
            &[
                r"available kv cache memory: {size}",
                r"reserved for kv cache is {size}",
                r"kv_cache_size={size}",
            ],
            cache_room,
        ),
        reads(&[r"# (gpu|cuda|rocm) blocks: {n}"], |hit| {
            hit.emit_slot(
                0,
                Fact::Count(
                    Quantity::TokensHeld,
                    hit.count(0)?.saturating_mul(V0_BLOCK_TOKENS),
                ),
            );
            hit.emit(Fact::Reached(Stage::Cache));
            Some(())
        }),
        counts(
            &[Quantity::TokensHeld],
            &[
                r"kv cache size: {n} tokens",
                r"estimated maximum model length is {n}",
                r"can be stored in kv cache \({n}",
            ],
        ),
        reads(
            &[
                r"utilization={n} is equivalent to [\w-]+={n} without cuda graph",
                r"utilization from {n} to {n} to maintain",
            ],
            total_from_graph_share,
        ),
        reached(
            Stage::Graphs,
            &[
                r"capturing (the model for cuda graphs|cudagraphs for decoding|cuda graphs?( shapes)?\b)",
            ],
        ),
        reached(
            Stage::Serving,
            &[
                r"init engine \(profile, create kv cache, warmup model\) took",
                r"graph capturing finished in",
                r"avg prompt throughput",
                r"added request ",
                r"processed prompts: ",
                r"dumping (input data|scheduler output)",
                r"error in model execution",
                r"enginecore encountered a fatal error",
            ],
        ),
        reads(&[r"out of memory while warming up"], |hit| {
            hit.emit(Fact::Refused(Place::Device, None));
            hit.emit(Fact::FailedIn(Stage::Graphs));
            Some(())
        }),
        // The CPU backend's cache is in RAM.
        reads(
            &[
                r"available memory on node \d+ \({gib}/{gib} gib\)~less than requested memory for kv \({gib}",
            ],
            |hit| {
                hit.emit(Fact::Sign(Sign::HostShort));
                hit.figure(0, Offered, Place::Host);
                hit.figure(1, Total, Place::Host);
                hit.figure(2, Needed, Place::Host)
            },
        ),
        sign(
            Sign::KillsItself,
            &[r"got fatal signal from worker processes"],
        ),
        // These reach a client, so the engine had started.
        failed_in(
            Stage::Serving,
            &[
                r"engine loop is not running",
                r"asyncenginedeaderror",
                r"mqenginedeaderror",
            ],
        ),
        // Its verdicts.
        reads(
            &[r"free memory on device (\w+:\d+ )?\({gib}/{gib} gib\)"],
            |hit| {
                hit.figure(0, FreeAtStart, Place::Device);
                hit.figure(1, Total, Place::Device)
            },
        ),
        reads(
            &[
                r"is less than desired (gpu|cpu|device) memory utilization( \({n}, {size})?",
                r"on startup is less than",
            ],
            |hit| {
                hit.emit(Fact::Sign(Sign::ShareNotFree));
                hit.figure(1, Budget, Place::Device);
                hit.setting(0, "gpu_memory_utilization")
            },
        ),
        sign(
            Sign::NoRoomForCache,
            &[
                r"no available memory for the cache blocks",
                r"cannot auto-fit max_model_len: not enough",
            ],
        ),
        reads(&[r"max seq len \({n}\)(,| is larger)"], |hit| {
            hit.emit(Fact::Sign(Sign::ContextExceedsCache));
            hit.setting(0, "max_model_len");
            hit.quantity(0, Quantity::TokensNeeded)
        }),
        sign(
            Sign::ContextExceedsCache,
            &[
                r"larger than the maximum number of tokens that can be stored",
                r"kv cache is needed, which is larger",
                r"is too long and exceeds the capacity of block_manager",
            ],
        ),
        gpu(&[CacheNeeded], &[r"\), \({size} kv cache is needed"]),
        gpu(
            &[Cache],
            &[r"larger than the available kv cache memory \({size}"],
        ),
        reads(&[r"exceeds available mamba cache blocks \({n}\)"], |hit| {
            hit.emit(Fact::Sign(Sign::ContextExceedsCache));
            hit.quantity(0, Quantity::SequencesHeld)
        }),
        refusal(
            Place::Device,
            &[
                r"out of memory occurred when warming up",
                r"cuda error: out of memory at ~cumem_allocator",
            ],
        ),
        failed_in(Stage::Graphs, &[r"when warming up (sampler|pooler)"]),
        sign_if(
            Sign::Preempted,
            &[
                r"swapped: {n} reqs",
                r"waiting: {n} reqs, gpu kv cache usage: (9[7-9]|100)\b",
                r"pending: {n} reqs, gpu kv cache usage: (9[7-9]|100)\b",
            ],
            |hit| hit.count(0) > Some(0),
        ),
        counts(
            &[Quantity::Running],
            &[
                r"running: {n} reqs",
                r"num_requests_running(\{[^}]*\})? {n}",
            ],
        ),
        sign(Sign::ProfileDisturbed, &[r"error in memory profiling"]),
        sign(
            Sign::Preempted,
            &[
                r"is preempted by preemptionmode",
                r"aborted due to the lack of cpu swap space",
            ],
        ),
        reads(
            &[
                r"total_num_cumulative_preemption={n}",
                r"preemptions: {n}",
                r"num_preemptions_total(\{[^}]*\})? {n}",
            ],
            |hit| {
                hit.count(0).filter(|count| *count > 0)?;
                hit.emit(Fact::Sign(Sign::Preempted));
                hit.quantity(0, Quantity::Preemptions)
            },
        ),
        reads(
            &[r"too large swap space\. {size} out of the {size} total cpu memory"],
            |hit| {
                if hit.follows(10, &["possibly"]) {
                    return None;
                }
                hit.emit(Fact::Sign(Sign::HostShort));
                hit.figure(0, Needed, Place::Host);
                hit.figure(1, Total, Place::Host)
            },
        ),
        sign(Sign::NoDevice, &[r"failed to infer device type"]),
        sign(
            Sign::NoDeviceFound,
            &[r"no platform detected, vllm is running on unspecifiedplatform"],
        ),
        sign(
            Sign::BadDeviceIndex,
            &[
                r"number of required gpus exceeds the total number of available",
                r"world size \(\d+\) is larger than the number of available gpus",
                r"is out of bounds\W+~device",
                r"please set tensor_parallel_size \(\d+\) to less than max local gpu count",
            ],
        ),
        sign(
            Sign::NoKernelImage,
            &[
                r"is not supported for the current gpu\. minimum capability",
                r"quantization scheme is not supported for\W+the current gpu",
                r"bfloat16 is only supported on gpus with compute capability",
                r"sinks are only supported in flashattention 3",
            ],
        ),
        sign(
            Sign::PlainError,
            &[
                r"is greater than the derived max_model_len",
                r"must be divisible by tensor parallel size",
            ],
        ),
        reads(
            &[
                r"externally held weights on device {dev} \({gib}/{gib} gib\) exceed the desired gpu memory utilization \({n}, {size}",
            ],
            |hit| {
                hit.emit(Fact::Sign(Sign::NoRoomForCache));
                hit.figure(0, Weights, Place::Device);
                hit.figure(1, Total, Place::Device);
                hit.figure(3, Budget, Place::Device);
                hit.setting(2, "gpu_memory_utilization")
            },
        ),
        sign(
            Sign::NoRoomForCache,
            &[
                r"leaving none for the kv cache",
                r"capture and warmup left no memory for the kv cache",
                r"multimodal gpu decoding reserves~~but only",
            ],
        ),
        reads(
            &[r"increase --gpu-memory-utilization to more than {n}"],
            |hit| hit.permille(0, Quantity::LeastSharePermille),
        ),
        reads(
            &[
                r"cgroup memory preflight~: {size} required, {size} current usage, ~available under {size} limit",
            ],
            |hit| {
                hit.emit_slot(
                    0,
                    Fact::Size(Needed, Place::Host, hit.size(0)? + hit.size(1)?),
                );
                hit.figure(2, CgroupLimit, Place::Host)
            },
        ),
        reads(
            &[r"layer by layer needs about {size} of free device memory~~but only {size} is free"],
            |hit| {
                hit.emit(Fact::Refused(Place::Device, hit.size(0)));
                hit.emit(Fact::FailedIn(Stage::Serving));
                hit.figure(1, FreeAtFailure, Place::Device)
            },
        ),
        sign(
            Sign::BadDeviceIndex,
            &[r"not enough resources to allocate \d+ dp ranks"],
        ),
    ],
};

fn cache_room(hit: &mut Hit) -> Option<()> {
    let figure = if hit.is_negative(0) {
        CacheDeficit
    } else {
        Cache
    };
    hit.emit_slot(0, Fact::Size(figure, Place::Device, hit.size(0)?));
    hit.emit(Fact::Reached(Stage::Cache));
    // The error follows without fail, and a paste may stop short of it.
    if hit.is_negative(0) {
        hit.emit(Fact::Sign(Sign::NoRoomForCache));
    }
    Some(())
}

/// vLLM states its graphs both in GiB and as a share of the device, which gives the device's size.
fn total_from_graph_share(hit: &mut Hit) -> Option<()> {
    let share = (hit.number(0)? - hit.number(1)?).abs();
    let (_, after) = hit
        .behind(900)
        .rsplit_once("estimated cuda graph memory: ")?;
    let graphs: f64 = after.split(' ').next()?.parse().ok()?;
    // Both are rounded, so smaller ones give no useful quotient.
    if share >= 0.002 && graphs >= 0.2 {
        hit.emit(Fact::Size(
            SaidTotal,
            Place::Device,
            Bytes::from_gib(graphs / share),
        ));
    }
    Some(())
}

/// The cache is what the other parts leave of the budget, and may be negative.
fn budget_from_its_parts(hit: &mut Hit) -> Option<()> {
    let (spent, cache) = (hit.size(0)? + hit.size(1)? + hit.size(2)?, hit.size(3)?);
    let is_stated = hit.behind(400).contains("x gpu_memory_utilization");
    let budget = if hit.is_negative(3) {
        spent - cache
    } else {
        spent + cache
    };
    if !is_stated {
        hit.emit(Fact::Size(Budget, Place::Device, budget));
    }
    Some(())
}
