//! Ollama's server log and its command line. The runner's own lines are llama.cpp's.

use super::pattern::{Hit, Reader, counts, gpu, host, reached, reads, says, sign, sign_if, size};
use crate::bytes::Bytes;
use crate::engine::{Engine, Version};
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Quantity, Sign, Stage};
use crate::machine::Platform;

pub const READER: Reader = Reader {
    engine: Some(Engine::Ollama),
    landmarks: &[
        "too old",
        "layers.offload",
        "init failure",
        "CPU/GPU",
        "too little memory",
        "100% CPU",
    ],
    alarms: &["more system mem"],
    patterns: &[
        says(
            Fact::Engine(Engine::Ollama),
            &[r"source=\w+\.go:\d+", r"llama runner process", r"ollama\b"],
        ),
        reads(
            &[
                r"ollama( version( is)?:?)? v?{word}",
                r"listening on \S+ \(version {word}\)",
            ],
            |hit| {
                hit.emit(Fact::EngineVersion(
                    Engine::Ollama,
                    Version::parse(hit.text(0).filter(|text| text.starts_with("0."))?)?,
                ));
                Some(())
            },
        ),
        says(Fact::RunStarted, &[r#"msg="system memory""#]),
        host(
            &[Total, Offered, Swap],
            &[r#"msg="system memory" total="{size}" free="{size}"( free_swap="{size}")?"#],
        ),
        reads(
            &[r#"msg="inference compute"~~~~~total="{size}" available="{size}""#],
            inference_compute,
        ),
        gpu(
            &[FreeAtStart],
            &[r#"msg="gpu memory"~~available="[^"]*" free="{size}""#],
        ),
        // The estimate that releases to 0.11 print.
        reads(&[r"layers\.model={n} layers\.offload={n}"], |hit| {
            hit.emit(Fact::Offloaded(hit.count(1)?, hit.count(0)?));
            Some(())
        }),
        counts(
            &[Quantity::LayersAsked],
            &[
                r"layers\.requested={n}",
                r#""model layers"=\d+ requested={n}"#,
                r"num_gpu\W{1,3}{n}",
            ],
        ),
        reads(&[r#"memory\.available="\[?{line}"#], available_on_each),
        gpu(
            &[Needed],
            &[
                r#"memory\.required\.full="{size}""#,
                r#"msg="total memory" size="{size}""#,
            ],
        ),
        gpu(&[CacheNeeded], &[r#"memory\.required\.kv="{size}""#]),
        gpu(&[Compute], &[r#"memory\.graph\.full="{size}""#]),
        reads(&[r#"memory\.weights\.total="{size}""#], estimated_weights),
        // What later releases measure.
        gpu(
            &[Weights],
            &[r#"msg="model weights" (device|buffer)={dev} size="{size}""#],
        ),
        gpu(&[Cache], &[r#"msg="kv cache" device={dev} size="{size}""#]),
        gpu(
            &[Compute],
            &[r#"msg="compute graph" device={dev} size="{size}""#],
        ),
        reads(
            &[r"parallel:{n} batchsize:\d+ flashattention:\w+ kvsize:{n}"],
            |hit| {
                let slots = hit.count(0).filter(|slots| *slots > 0)?;
                hit.emit(Fact::Setting(
                    "OLLAMA_CONTEXT_LENGTH".into(),
                    (hit.count(1)? / slots).to_string(),
                ));
                hit.setting(0, "OLLAMA_NUM_PARALLEL")
            },
        ),
        reads(
            &[r"operation:commit~~~gpulayers:{n}\[[^\]]*\]"],
            committed_layers,
        ),
        reads(&[r"num_ctx\W{1,3}{n}"], |hit| {
            // The server prints its own default under a longer name.
            if hit.behind(1) == "_" {
                return None;
            }
            hit.setting(0, "num_ctx")
        }),
        reads(&[r"ollama_num_parallel[:=]{n}"], |hit| {
            hit.count(0)
                .filter(|slots| *slots > 0)
                .and_then(|_| hit.setting(0, "OLLAMA_NUM_PARALLEL"))
        }),
        reached(
            Stage::Serving,
            &[
                r"runner started in",
                r"an error was encountered while running the model",
            ],
        ),
        // Its verdicts.
        reads(
            &[
                r"requires more system memory \({size}\)( than is available \({size}\))?",
                r#"too large for system" requested="{size}" available="{size}""#,
            ],
            |hit| {
                hit.emit(Fact::Sign(Sign::HostShort));
                hit.figure(0, Needed, Place::Host);
                hit.figure(1, Offered, Place::Host)
            },
        ),
        sign(
            Sign::HostShort,
            &[
                r"requires more system memory than is currently available",
                r"model is too large for system memory",
            ],
        ),
        reads(
            &[r"model requires {size} but only {size} are available"],
            |hit| {
                hit.emit(Fact::Sign(Sign::DeviceShort));
                hit.figure(0, Needed, Place::Device);
                hit.figure(1, Offered, Place::Device)
            },
        ),
        sign(Sign::DeviceShort, &[r"memory layout cannot be allocated"]),
        sign(
            Sign::Retrying,
            &[
                r"model layout did not fit, applying backoff",
                r"retrying with (a )?(smaller|reduced)",
            ],
        ),
        sign_if(
            Sign::OtherModelLoaded,
            &[r#"msg="loaded runners" count={n}"#],
            |hit| hit.count(0) > Some(1),
        ),
        sign(
            Sign::Spilled,
            &[
                r"% cpu/gpu",
                r"gpu has too little memory to allocate any layers",
                r"insufficient vram to load any model layers",
                r"not enough vram available, falling back to cpu",
            ],
        ),
        sign(Sign::AllOnCpu, &[r"gb 100% cpu\b"]),
        sign(
            Sign::NoDeviceFound,
            &[
                r"cudart init failure: (100|999)\b",
                r"dropping integrated gpu; to enable",
                r"cuda driver library init failure: (100|999)\b",
            ],
        ),
        // A machine with no GPU prints these too.
        sign(
            Sign::RunsWithoutGpu,
            &[
                r"no compatible gpus were discovered",
                r"no gpu detected",
                r#"inference compute"? id=(cpu|0) library=cpu"#,
            ],
        ),
        sign(
            Sign::ArchNotListed,
            &[
                r"amdgpu is not supported",
                r"cuda gpu is too old",
                r"unsupported radeon igpu detected",
                r"amdgpu too old",
                r"no rocblas support for gfx target",
                r"compute capability not in compiled architectures",
            ],
        ),
        sign(
            Sign::CorruptFile,
            &[r"digest mismatch, file must be downloaded again"],
        ),
        sign(
            Sign::PlainError,
            &[
                r"not supported by your version of ollama",
                r"requires a newer version of ollama",
                r"pull model manifest:",
                r"the prompt is longer than the context length",
                r"not found, try pulling it first",
            ],
        ),
        sign(
            Sign::Crashed,
            &[
                r"process (has terminated|no longer running)",
                r"model runner has unexpectedly stopped",
                r"may be due to resource limitations",
                r"timed out waiting for llama runner",
                r#"post predict"? error="#,
                r#"/completion\\?": eof"#,
            ],
        ),
        sign(
            Sign::DriverTooOld,
            &[r"nvidia driver too old", r"amd driver is too old"],
        ),
        sign(
            Sign::RetriesAlone,
            &[r"load failed; evicting all other models"],
        ),
        reads(
            &[r#"exceeds the recommended working set~active="{size}" recommended="{size}""#],
            |hit| {
                hit.emit(Fact::Platform(Platform::Apple));
                hit.emit(Fact::Sign(Sign::MetalOverWorkingSet));
                hit.figure(0, Needed, Place::Device);
                hit.figure(1, WorkingSet, Place::Device)
            },
        ),
        reads(&[r"ollama_models:{word}"], |hit| {
            hit.setting(0, "OLLAMA_MODELS")
        }),
    ],
};

fn inference_compute(hit: &mut Hit) -> Option<()> {
    let line = hit.matched();
    if line.contains("library=cpu") {
        return hit.figure(0, Total, Place::Host);
    }
    let integrated = line.contains("type=igpu");
    if integrated && (line.contains("rocm") || line.contains("radeon")) {
        hit.emit(Fact::Platform(Platform::AmdApu));
    }
    let place = line
        .split_once(" name=")
        .map_or(Place::Device, |(_, name)| match name.split(' ').next() {
            Some(name)
                if ["cuda", "rocm", "vulkan"]
                    .iter()
                    .any(|library| name.starts_with(library)) =>
            {
                Place::named(name)
            }
            _ => Place::Device,
        });
    hit.figure(0, Total, place);
    hit.figure(1, FreeAtStart, place)
}

/// `[23.3 GiB 11.4 GiB]`: one figure for each GPU.
fn available_on_each(hit: &mut Hit) -> Option<()> {
    if ["library=cpu", "offload to cpu"]
        .iter()
        .any(|words| hit.behind(200).contains(words))
    {
        return None;
    }
    let words: Vec<&str> = hit.text(0)?.split([']', '"']).next()?.split(' ').collect();
    for (index, pair) in (0..).zip(words.chunks_exact(2)) {
        let span = hit.span();
        let span = crate::text::Span {
            end: span.start + "memory.available=\"[".len() + words.join(" ").len(),
            ..span
        };
        hit.emit_at(
            span,
            Fact::Size(
                FreeAtStart,
                Place::Gpu(index),
                size(&pair.concat(), Bytes(1))?,
            ),
        );
    }
    Some(())
}

/// Until 0.6.1 this figure held the cache too; the two then add up to more than all that is required.
fn estimated_weights(hit: &mut Hit) -> Option<()> {
    let stated = |key: &str| {
        size(
            hit.behind(300).rsplit_once(key)?.1.split('"').next()?,
            Bytes(1),
        )
    };
    let (mut weights, cache) = (hit.size(0)?, stated("required.kv=\"").unwrap_or_default());
    if stated("required.full=\"").is_some_and(|full| weights + cache > full) {
        weights = weights - cache;
    }
    hit.emit_slot(0, Fact::Size(ModelSize, Place::Device, weights));
    Some(())
}

/// `GPULayers:35[ID:… Layers:35(1..35)]`. The last layers go to the GPUs first, so the highest number is the model's last.
fn committed_layers(hit: &mut Hit) -> Option<()> {
    let ends = hit
        .matched()
        .split("..")
        .skip(1)
        .filter_map(|range| range.split(')').next()?.parse::<u64>().ok());
    hit.emit(Fact::Offloaded(hit.count(0)?, ends.max()?.checked_add(1)?));
    Some(())
}
