//! Ollama: llama.cpp's sum under the server's own defaults. Too large means slow, until RAM runs out too.

use super::estimate;
use crate::bytes::Bytes;
use crate::engine::Version;
use crate::engines::llama_cpp::{self, AutoFit, Build, Run, Runner, element_bytes};
use crate::engines::{Job, Sum, dated, grouped, runtime};

/// From here it runs `llama-server`, and leaves the placement to `--fit`.
const LLAMA_SERVER: Version = Version::Release(0, 30, 0);
/// From here the default context follows the GPUs' memory.
const TIERS: Version = Version::Release(0, 15, 5);
const CONTEXT: &[(Version, u64)] = &[
    (Version::Release(0, 0, 0), 2048),
    (Version::Release(0, 6, 7), 4096),
];
/// The llama.cpp build whose cache and graph each release resembles.
const BUILD: &[(Version, u32)] = &[
    (Version::Release(0, 0, 0), 5000),
    (Version::Release(0, 6, 0), 6000),
    (Version::Release(0, 13, 0), 7000),
    (LLAMA_SERVER, 9500),
];
/// What it leaves free on a GPU (`MinimumMemory`). It measures through NVML, so its own context comes out of this.
const MARGIN: Bytes = Bytes::mib(457);
/// Architectures that get one slot, whatever `OLLAMA_NUM_PARALLEL` says.
const ONE_SLOT: &[&str] = &[
    "mllama",
    "qwen3vl",
    "qwen35",
    "qwen3next",
    "lfm2",
    "nemotronh",
];
/// Architectures that had flash attention by default before all did.
const FLASH: &[&str] = &[
    "gemma3",
    "gemma4",
    "gptoss",
    "qwen3",
    "mistral3",
    "olmo3",
    "lfm2",
    "nemotronh",
];

/// From here its own engine measures what it needs; before, and for other architectures, it estimates.
const MEASURES: Version = Version::Release(0, 11, 11);
/// Architectures of its own engine (`OllamaEngineRequired`), and a release that has them.
const OWN_ENGINE: &[(Version, &[&str])] = &[
    (
        MEASURES,
        &[
            "gemma3", "gptoss", "llama4", "mistral3", "mllama", "qwen25vl",
        ],
    ),
    (Version::Release(0, 12, 2), &["qwen3"]),
    (
        Version::Release(0, 17, 0),
        &["deepseek", "gemma4", "glm4moelite", "lfm2", "olmo3"],
    ),
    (Version::Release(0, 24, 0), &["nemotronh"]),
];
/// From here llama.cpp's runner turns flash attention on by itself.
const AUTOMATIC_FLASH: Version = Version::Release(0, 13, 4);

pub fn sum(job: &Job) -> Sum {
    let (version, settings) = (job.version, job.settings);
    let context = job
        .count(settings.context, default_context(job))
        .min(job.shape.context);
    let slots = if job.shape.is(ONE_SLOT) {
        1
    } else {
        job.count(settings.sequences, 1).min(256)
    };
    let by_fit = version >= LLAMA_SERVER;
    let runner = runner(job);
    let flash_asked = settings
        .flash_attention
        .unwrap_or(by_fit || (version >= Version::Release(0, 12, 4) && job.shape.is(FLASH)));
    let flash_by_itself = runner == Runner::LlamaCpp && version >= AUTOMATIC_FLASH;
    let element = element_bytes(settings.cache_type.as_deref().filter(|_| flash_asked));
    let build = Build::of(Version::Build(dated(BUILD, version)));
    let few_outputs = build.lean_inputs || runner == Runner::Ollama;
    let run = Run {
        runner,
        build,
        context: context * slots,
        slots,
        unified: runner == Runner::Ollama,
        micro_batch: job.count(settings.batch_tokens, 512).min(context),
        outputs: if few_outputs { slots } else { u64::MAX },
        flash: settings
            .flash_attention
            .unwrap_or(flash_asked || flash_by_itself),
        key_bytes: element,
        value_bytes: element,
        full_sliding: !build.sliding_cache,
    };
    let estimates = !by_fit && runner == Runner::LlamaCpp && !job.cards.is_empty();
    let auto_fit = AutoFit {
        context: false,
        layers: settings.gpu_layers.is_none(),
        experts: by_fit,
        margins: if by_fit {
            llama_cpp::margins(job)
        } else {
            margins(job)
        },
        estimate: estimates.then(|| estimate::reserve(job, &run)),
    };
    let mut sum = llama_cpp::load(job, run, settings.gpu_layers.unwrap_or(u64::MAX), &auto_fit);
    // Its context is for each request, and older releases refuse a model whose share of RAM is not free.
    (sum.context, sum.context_slots, sum.mapped) = (context, 1, sum.mapped && by_fit);
    if run.unified {
        (sum.request_bytes, sum.concurrency) = (sum.request_bytes / slots, Some(slots as f64));
    }
    if settings.context.is_none() {
        sum.assume(format!(
            "The server's context is its default here, {} tokens (OLLAMA_CONTEXT_LENGTH).",
            grouped(context)
        ));
    }
    if settings.sequences.is_none() && version < Version::Release(0, 10, 0) {
        sum.assume("This release takes up to four slots if they fit; one is counted.");
    }
    sum
}

fn runner(job: &Job) -> Runner {
    let has_it = |(since, architectures): &(Version, &[&str])| {
        job.version >= *since && job.shape.is(architectures)
    };
    if job.version < LLAMA_SERVER && OWN_ENGINE.iter().any(has_it) {
        Runner::Ollama
    } else {
        Runner::LlamaCpp
    }
}

/// What is left free on each GPU beside the context.
fn margins(job: &Job) -> Vec<Bytes> {
    let reserved = MARGIN + job.settings.gpu_reserve.unwrap_or_default();
    let margin = |card| reserved - runtime::context_bytes(card);
    job.cards.iter().map(margin).collect()
}

fn default_context(job: &Job) -> u64 {
    match job
        .cards
        .iter()
        .map(|card| card.total)
        .sum::<Bytes>()
        .as_gib()
    {
        47.0.. if job.version >= TIERS => 262_144,
        23.0.. if job.version >= TIERS => 32_768,
        _ => dated(CONTEXT, job.version),
    }
}
