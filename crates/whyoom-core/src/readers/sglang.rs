//! SGLang. Its "GB" are GiB.

use super::pattern::{Reader, counts, failed_in, gpu, reached, reads, says, sign};
use crate::engine::{Engine, Version};
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Quantity, Sign, Stage};

pub const READER: Reader = Reader {
    engine: Some(Engine::Sglang),
    landmarks: &[
        "KV pool holds",
        "KV memory budget",
        "etract",
        "weight end",
        "ServerArgs",
    ],
    alarms: &[],
    patterns: &[
        says(
            Fact::Engine(Engine::Sglang),
            &[
                r"sglang[/.\\]+(srt|launch_server)",
                r"sglang is using",
                r"mem[-_]fraction[-_]static",
            ],
        ),
        reads(&[r"sglang( version)?(:|==)? ?v?{word}"], |hit| {
            let version = hit
                .text(0)
                .filter(|text| text.starts_with("0.") || text.starts_with("1."))?;
            hit.emit(Fact::EngineVersion(
                Engine::Sglang,
                Version::parse(version)?,
            ));
            Some(())
        }),
        says(Fact::RunStarted, &[r"server_args=serverargs\("]),
        reached(Stage::Start, &[r"init torch distributed begin"]),
        reads(&[r"load weight begin\. avail mem={size}"], |hit| {
            hit.emit(Fact::Reached(Stage::Weights));
            hit.figure(0, FreeAtStart, Place::Device)
        }),
        reads(
            &[r"load weight end\.(~~avail mem={size}(, mem usage={size})?)?"],
            |hit| {
                hit.emit(Fact::Reached(Stage::Cache));
                hit.figure(0, FreeAfterWeights, Place::Device);
                hit.figure(1, Weights, Place::Device)
            },
        ),
        reads(
            &[r"kv cache is allocated\.~(k|kv) size: {size}(, v size: {size})?"],
            |hit| {
                hit.emit(Fact::Size(
                    Cache,
                    Place::Device,
                    hit.size(0)? + hit.size(1).unwrap_or_default(),
                ));
                Some(())
            },
        ),
        counts(
            &[Quantity::TokensHeld],
            &[r"#tokens: {n}, (k|kv) size", r"max_total_num_tokens={n}"],
        ),
        reads(&[r"memory pool end\. avail mem={size}"], |hit| {
            hit.emit(Fact::Reached(Stage::Graphs));
            hit.figure(0, FreeAfterCache, Place::Device)
        }),
        gpu(&[FreeAfterCache], &[r"available_gpu_mem={size}"]),
        reached(Stage::Graphs, &[r"capture (\w+ ){0,3}cuda graph begin"]),
        failed_in(Stage::Graphs, &[r"capture (\w+ )?cuda graph failed"]),
        reached(
            Stage::Serving,
            &[
                r"the server is fired up",
                r"prefill batch\b",
                r"decode batch\b",
            ],
        ),
        counts(&[Quantity::Running], &[r"decode batch~#running-req: {n}"]),
        sign(Sign::PoolExhausted, &[r"not enough space for mamba cache"]),
        sign(
            Sign::KillsItself,
            &[
                r"received sigquit from a child",
                r"initialization failed\. warmup error",
            ],
        ),
        sign(
            Sign::NoRoomForCache,
            &[
                r"not enough memory\. please try to increase",
                r"loaded weights leave no gpu memory for the kv cache",
                r"not enough gpu memory for hybrid",
                r"leaves no room for the full kv pool",
                r"memory pool size is too small",
                r"state cache is too small to serve any requests",
                r"cannot fit one worst-case request",
                r"larger than the profiled value -\d",
                r"max_total_num_tokens=-\d",
            ],
        ),
        sign(
            Sign::RanksUnbalanced,
            &[r"the memory capacity is unbalanced"],
        ),
        gpu(
            &[FreeAtStart],
            &[r"min_per_gpu_memory={gib}", r"pre_model_load_memory={gib}"],
        ),
        sign(
            Sign::Preempted,
            &[
                r"decode out of memory happened",
                r"retracted under decode memory pressure",
                r"kv cache pool is full\. retract",
            ],
        ),
        sign(
            Sign::PoolExhausted,
            &[
                r"prefill out of memory\.",
                r"decode out of memory\.",
                r"out of memory\. try to lower your batch size",
                r"out of memory even after retracting",
                r"alloc_req_slots runs out of memory",
                r"aborted last request \S+ due to oom",
            ],
        ),
        sign(
            Sign::SteadyGrowth,
            &[
                r"memory leak detected",
                r"kv cache pool leak detected",
                r"pool mem leak detected",
            ],
        ),
        reads(
            &[r"input length \({n} tokens\) exceeds the maximum allowed length \({n}"],
            |hit| {
                hit.emit(Fact::Sign(Sign::ContextExceedsCache));
                hit.quantity(0, Quantity::TokensNeeded);
                hit.quantity(1, Quantity::TokensHeld)
            },
        ),
        reads(
            &[r"not enough host memory~\. requesting {size} but only have {size}"],
            |hit| {
                hit.emit(Fact::Sign(Sign::HostShort));
                hit.figure(0, Needed, Place::Host);
                hit.figure(1, Offered, Place::Host)
            },
        ),
        sign(
            Sign::Crashed,
            &[r"watchdog timeout", r"received sigquit from a child"],
        ),
        reads(&[r"raise --mem-fraction-static above {n}"], |hit| {
            hit.permille(0, Quantity::LeastSharePermille)
        }),
        reads(
            &[r"kv pool holds {n} tokens, fewer than --context-length {n}"],
            |hit| {
                hit.emit(Fact::Warned(Sign::ContextExceedsCache));
                hit.quantity(0, Quantity::TokensHeld);
                hit.quantity(1, Quantity::TokensNeeded);
                hit.setting(1, "context_length")
            },
        ),
        reads(
            &[r"prompt exceeds the kv memory budget: input_len={n}"],
            |hit| {
                hit.emit(Fact::Sign(Sign::ContextExceedsCache));
                hit.quantity(0, Quantity::TokensNeeded)
            },
        ),
        sign(
            Sign::NoDevice,
            &[r"failed to get gpu memory capacity from nvidia-smi"],
        ),
    ],
};
