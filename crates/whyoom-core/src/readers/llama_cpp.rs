//! llama.cpp and ggml, of every age, with the forks and wrappers that pass their lines on.

use super::pattern::{
    Hit, Reader, counts, failed_in, gpu, reached, reads, refusal, says, sign, sign_if,
};
use crate::engine::{Engine, Version};
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Quantity, Sign, Stage};
use crate::machine::Platform;

pub const READER: Reader = Reader {
    engine: Some(Engine::LlamaCpp),
    landmarks: &[
        "projected to use",
        "allocation of",
        "n't alloc",
        "too large",
        "invalid magic",
        "error loading",
        "buffer size",
        "offloaded",
        "to system memory",
        "back-to-front",
        "overflow_type",
        "a KV slot",
        "buffer maximum",
        "corrupt",
    ],
    alarms: &[],
    patterns: &[
        says(
            Fact::Engine(Engine::LlamaCpp),
            &[
                r"ggml[-_](cuda|metal|vulkan|backend|sycl|assert)",
                r"llama_(model|context|new|init|kv)",
                r"koboldcpp",
            ],
        ),
        reads(&[r"build(:| =) b?{n}[ -]\(?[0-9a-f]{6}"], |hit| {
            hit.emit(Fact::EngineVersion(
                Engine::LlamaCpp,
                Version::Build(
                    u32::try_from(hit.count(0)?)
                        .ok()
                        .filter(|build| *build >= 100)?,
                ),
            ));
            Some(())
        }),
        says(
            Fact::RunStarted,
            &[r"main: loading model", r"llama\.cpp: loading model from"],
        ),
        says(
            Fact::LoadStarted,
            &[r"llama_model_loader: loaded meta data"],
        ),
        // The model.
        reads(
            &[
                r"loading model (from )?'?{word}",
                r"failed to (load|create context with) model,? '{word}'",
            ],
            |hit| {
                let path = hit
                    .text(0)
                    .filter(|path| path.ends_with(".gguf") || path.ends_with(".bin"))?;
                hit.emit_slot(0, Fact::ModelName(path.to_owned()));
                Some(())
            },
        ),
        gpu(
            &[ModelSize],
            &[
                r"print_info: file size = {size}",
                r"print_meta: model size = {size}",
                r"mem required = {size} \(\+",
            ],
        ),
        reads(&[r"model params = {n} b\b"], |hit| {
            hit.emit(Fact::Count(
                Quantity::Parameters,
                (hit.number(0)? * 1e9) as u64,
            ));
            Some(())
        }),
        reads(&[r"n_ctx = {n}"], |hit| hit.setting(0, "ctx-size")),
        reads(&[r"n_ubatch = {n}"], |hit| hit.setting(0, "ubatch-size")),
        reads(&[r"flash_attn = {word}"], |hit| {
            let state = match hit.text(0)? {
                "0" | "disabled" => "off",
                "1" | "enabled" => "on",
                _ => return None,
            };
            hit.emit(Fact::Setting("flash-attn".into(), state.into()));
            Some(())
        }),
        // The devices.
        counts(
            &[Quantity::Gpus],
            &[r"found {n} (cuda|rocm|vulkan|sycl) devices"],
        ),
        reads(
            &[r"device {n}: {line}", r"ggml_vulkan: {n} = {line}"],
            device,
        ),
        gpu(&[Total], &[r"vram: {size}\s*$"]),
        gpu(
            &[FreeAtStart],
            &[
                r"using device {dev} \([^\n]*?\)( \([^)]*\))? - {size} free",
                r"of device memory vs\. {size} of free",
            ],
        ),
        reads(&[r"mib, {size} free\)"], |hit| {
            let listed = hit.line_before().rsplit_once("- ")?.1;
            let (place, total) = (
                Place::named(listed.split([' ', ':']).next()?),
                listed.rsplit('(').next()?,
            );
            let total = format!("{total}MiB")
                .parse()
                .ok()
                .filter(|total| *total > crate::bytes::Bytes::ZERO)?;
            hit.emit(Fact::Size(Total, place, total));
            if place == Place::Host {
                return None;
            }
            hit.figure(0, FreeAtStart, place)
        }),
        reads(
            &[r"projected to use {size} of (device|host) memory( vs\. {size})?"],
            projection,
        ),
        // `--fit` gives up, and the load goes ahead. It aims at a margin, so the load may still succeed.
        says(
            Fact::Warned(Sign::HostShort),
            &[r"was unable to fit model into system memory"],
        ),
        says(
            Fact::Warned(Sign::DeviceShort),
            &[r"failed to fit params to free device memory: \S+ already set by user"],
        ),
        sign(
            Sign::SaidOutOfMemory,
            &[r"failed to allocate (compute )?graph"],
        ),
        // ggml goes on with ordinary memory where Vulkan refuses to pin any.
        sign_if(
            Sign::SaidOutOfMemory,
            &[r"ggml_vulkan: memory allocation of size \d+ failed"],
            |hit| !hit.ahead(300).contains("pinned memory"),
        ),
        reads(
            &[r"\) \| {mib} = {mib} \+ \( ?{mib} = {mib} \+ {mib} \+ {mib}\)"],
            breakdown,
        ),
        // What it places.
        reached(
            Stage::Weights,
            &[r"loading model tensors", r"llm_load_tensors: ggml ctx size"],
        ),
        reads(&[r"offloaded {n}/{n} layers to gpu"], |hit| {
            hit.emit(Fact::Offloaded(hit.count(0)?, hit.count(1)?));
            Some(())
        }),
        reads(&[r"buffer size = {size}"], buffer),
        gpu(
            &[Weights],
            &[r"load_(tensors|internal): (total )?vram used: {size}"],
        ),
        gpu(
            &[WeightsBuffer],
            &[r"allocated 'data ?' buffer, size = {size}"],
        ),
        gpu(
            &[CacheNeeded],
            &[
                r"kv self size = {size}",
                r"llama_kv_cache(_unified)?: size = {size}",
            ],
        ),
        reached(
            Stage::Cache,
            &[r"n_ctx = \d+ ?\n?\S*(llama_(new_context_with_model|context|init_from_model))"],
        ),
        reached(
            Stage::Encoder,
            &[
                r"clip_ctx: clip using",
                r"clip_model_load(er)?: (model name|clip using)",
                r"encoding image",
                r"image slice",
            ],
        ),
        reached(
            Stage::Serving,
            &[
                r"server is listening on",
                r"srv \S+ listening on",
                r"all slots are idle",
                r"prompt processing progress",
                r"launch_slot_",
                r"prompt eval time",
                r"generate: n_ctx",
                r"main: model loaded",
                r"initializing( slots)?, n_slots",
                r"processing prompt",
            ],
        ),
        sign(
            Sign::Spilled,
            &[
                r"filling dense(-only)? layers back-to-front",
                r"n_part= ?[1-9]\d*, overflow_type",
                r"with all moe tensors moved to system memory",
            ],
        ),
        sign(Sign::Fitted, &[r"successfully fit params"]),
        sign(Sign::Retrying, &[r"retrying without pipeline parallelism"]),
        // What it is refused.
        refusal(
            Place::Device,
            &[
                r"allocating {size} on device {dev}: \w+ failed",
                r"device memory allocation of size {bytes} failed",
                r"failed to allocate {dev} buffer of size {bytes}",
                r"unable to allocate {dev} buffer",
                r"failed to allocate buffer, size = {size}",
                r"can't (malloc|allocate) {bytes} bytes (of )?memory on device",
                r"ggml_cuda_pool_malloc~out of memory",
                r"failed to allocate {size} \(err=-?\d+\)",
                r"sycl{dev}: cannot allocate {size}",
            ],
        ),
        reads(
            &[
                r"failed to allocate buffer of size {bytes}",
                r"insufficient memory \(attempted to allocate {size}",
                r"failed to allocate {size}\s*$",
            ],
            |hit| {
                let on_host = ["cpu", "malloc", "calloc"]
                    .iter()
                    .any(|word| hit.behind(50).contains(word))
                    && !hit.behind(50).contains("cuda");
                hit.emit(Fact::Refused(
                    if on_host { Place::Host } else { Place::Device },
                    hit.size(0),
                ));
                Some(())
            },
        ),
        refusal(Place::Host, &[r"ggml_assert\(?~mem_buffer != null"]),
        failed_in(
            Stage::Weights,
            &[
                r"error loading model: (unable to allocate|failed to allocate|vk::|mmap failed|std::bad_alloc)",
                r"unable to allocate \w+ buffer",
            ],
        ),
        failed_in(
            Stage::Cache,
            &[
                r"failed to allocate buffer for (kv|rs) cache",
                r"failed for self-attention cache",
                r"failed to allocate memory for kv cache",
            ],
        ),
        failed_in(
            Stage::Compute,
            &[
                r"failed to allocate compute (pp |tg )?buffers",
                r"ggml_gallocr_reserve_n(_impl)?: failed",
                r"failed to allocate (compute )?graph",
            ],
        ),
        refusal(
            Place::Device,
            &[r"failed to allocate (buffer for (kv|rs) cache|compute (pp |tg )?buffers)"],
        ),
        failed_in(
            Stage::Start,
            &[
                r"in function (ggml_backend_cuda_(device_get_memory|get_device_memory)|ggml_cuda_set_device)",
            ],
        ),
        failed_in(
            Stage::Serving,
            &[
                r"in function (alloc|ggml_cuda_(op_\w+|mul_mat\w*|compute_forward|graph_\w+)|launch_\w+|evaluate_and_capture_cuda_graph) at",
            ],
        ),
        reads(&[r"mmap failed: cannot allocate memory"], |hit| {
            hit.emit(Fact::Sign(Sign::MapFailed));
            hit.emit(Fact::Refused(Place::Host, None));
            Some(())
        }),
        sign(
            Sign::AddressReserveFailed,
            &[r"cumemaddressreserve\(", r"hipmemaddressreserve\("],
        ),
        sign(
            Sign::BufferTooLarge,
            &[
                r"requested buffer size exceeds device (memory allocation|buffer size) limit",
                r"is larger than buffer maximum",
                r"requested preallocation size is too large",
                r"tensor \S+ is too large to fit in a \w+ buffer",
            ],
        ),
        sign(
            Sign::LockDeclined,
            &[
                r"failed to (mlock|virtuallock) \d+-byte buffer",
                r"failed to allocate [\d.,]+ mi?b of pinned memory",
                r"failed to allocate pinned memory",
            ],
        ),
        sign(
            Sign::Preempted,
            &[
                r"failed to find (free space in the kv cache|a memory slot for batch|kv cache slot)",
                r"could not find a kv slot for the batch",
            ],
        ),
        sign(
            Sign::InternalPool,
            &[r"not enough space in the (context's memory pool|scratch memory|buffer)"],
        ),
        sign(
            Sign::DeviceShort,
            &[
                r"is too large for the available vram",
                r"not enough vram to fit the model",
            ],
        ),
        // Errors that are not memory.
        sign(
            Sign::CorruptFile,
            &[
                r"data is not within the file bounds",
                r"invalid magic (characters|number)",
                r"unexpectedly reached end of file",
                r"failed to read (magic|tensor (data|info)|key-value pairs)",
                r"invalid file magic",
            ],
        ),
        sign(
            Sign::NoDeviceFound,
            &[
                r"failed to initialize (cuda|rocm):",
                r"no usable gpu found",
                r"no (cuda|rocm) devices found",
                r"not compiled with gpu offload support",
                r"ggml_vulkan: no devices found",
            ],
        ),
        sign(Sign::Fitted, &[r"need to reduce device memory by"]),
        sign(
            Sign::NoKernelImage,
            &[r"has no device code compatible with (cuda|hip) arch"],
        ),
        sign(
            Sign::PlainError,
            &[
                r"unknown (model architecture|pre-tokenizer type|projector type)",
                r"no cpu backend found",
                r"load pipeline error",
                r"error: (invalid|unknown) (argument|parameter)",
                r"error while handling argument",
                r"wrong number of tensors",
                r"missing tensor '",
                r"has wrong shape",
                r"key not found in model",
                r"couldn't bind http server socket",
                r"failed to open gguf file",
                r"cache quantization requires flash_attn",
                r"exceeds the available context size",
            ],
        ),
        says(Fact::Platform(Platform::Intel), &[r"sycl\d", r"ggml_sycl"]),
    ],
};

/// What `--fit` expects to use, against what there is. Where it then makes room, that was no warning.
fn projection(hit: &mut Hit) -> Option<()> {
    /// As far as the lines of its search reach.
    const SEARCH: usize = 16 << 10;
    let on_host = hit.matched().contains("host");
    if on_host {
        hit.figure(0, Needed, Place::Host);
        hit.figure(1, Total, Place::Host);
    } else {
        hit.figure(0, Needed, Place::Device);
    }
    if hit.size(0)? > hit.size(1)? && !hit.ahead(SEARCH).contains("successfully fit params") {
        hit.emit(Fact::Warned(if on_host {
            Sign::HostShort
        } else {
            Sign::DeviceShort
        }));
    }
    Some(())
}

fn device(hit: &mut Hit) -> Option<()> {
    let line = hit.text(1)?;
    let index = u32::try_from(hit.count(0)?).ok();
    let name = line.split([',', '|']).next()?.trim();
    let described = ["compute capability", "gfx", "uma:"]
        .iter()
        .any(|word| line.contains(word));
    if described {
        hit.emit(Fact::GpuName(name.to_owned(), index));
    }
    Some(())
}

/// `CUDA0 model buffer size`, `CPU KV buffer size`, and from older builds `CUDA0 buffer size`, which is weights.
fn buffer(hit: &mut Hit) -> Option<()> {
    hit.size(0).filter(|size| size.0 > 0)?;
    let mut words = hit.words_behind();
    let (figure, next, place) = match words.next()? {
        "model" => (WeightsBuffer, Stage::Weights, words.next()?),
        "kv" | "rs" => (CacheBuffer, Stage::Compute, words.next()?),
        "compute" => (Compute, Stage::Serving, words.next()?),
        place if words.next()?.contains("load_tensors") => (WeightsBuffer, Stage::Weights, place),
        _ => return None,
    };
    hit.emit(Fact::Reached(next));
    hit.figure(0, figure, Place::named(place))
}

/// A device's row of the memory breakdown: total = free + (self = model + context + compute).
fn breakdown(hit: &mut Hit) -> Option<()> {
    let row = hit
        .behind(120)
        .rsplit('|')
        .next()?
        .trim_start_matches([' ', '-']);
    let place = Place::named(row.split(' ').next()?);
    hit.figure(0, Total, place);
    // The table is also printed at exit, when the free figure is what the engine has left.
    let planned = hit.size(1)? + hit.size(2)? > hit.size(0)?;
    if planned {
        hit.figure(1, FreeAtStart, place);
    }
    hit.figure(2, Needed, place);
    hit.figure(3, Weights, place);
    hit.figure(4, Cache, place);
    hit.figure(5, Compute, place)
}
