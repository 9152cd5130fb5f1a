//! What the owner of a running server asks, answered where the figures allow.

use super::Split;
use super::examination::Examination;
use super::routes::CacheUse;
use crate::bytes::Bytes;
use crate::ledger::grouped;
use crate::report::{ServerAnswer, ServerReport};

/// A neighbour that holds less than this is no part of the reason.
const MATERIAL: Bytes = Bytes::mib(256);

pub fn all(examination: &Examination, report: &ServerReport) -> Vec<ServerAnswer> {
    let answers = [
        ("What does the driver show?", measured(examination)),
        ("Is any of the model on the CPU?", on_the_cpu(examination)),
        (
            "What is the longest context that stays on the GPU?",
            longest_context(report),
        ),
        ("Is the KV cache full?", cache(examination, report)),
        (
            "Why does it take more than the model's size?",
            why_so_large(examination, report),
        ),
    ];
    let answered = |(question, answer): (_, Option<String>)| {
        Some(ServerAnswer {
            question,
            answer: answer?,
        })
    };
    answers.into_iter().filter_map(answered).collect()
}

fn measured(examination: &Examination) -> Option<String> {
    let readings = &examination.holdings?.readings;
    (!readings.is_empty()).then(|| readings.join(" "))
}

fn on_the_cpu(examination: &Examination) -> Option<String> {
    if examination.has_no_gpu() {
        return Some("All of it. `whyoom probe` shows what was looked for.".to_owned());
    }
    if !examination.server.engine.is_ggml() {
        let offload = examination.launch.settings.cpu_offload;
        return Some(match offload.filter(|size| *size > Bytes::ZERO) {
            Some(size) => format!("Yes: its flags keep {size} of weights in RAM for each GPU."),
            None => "No. This engine moves no weights to RAM unless a flag asks.".to_owned(),
        });
    }
    let Some(placement) = &examination.placement else {
        let Split { on_gpus, total } = examination.reported_split()?;
        return Some(format!("Yes: {} of its {total}.", total - on_gpus));
    };
    let placed = placement.in_words();
    if !placement.is_partial() {
        return Some(format!("No: {placed}."));
    }
    if placement.is_chosen {
        return Some(format!("Yes, as its flags ask: {placed}."));
    }
    let why = examination.shortage().unwrap_or_else(|| {
        "It would fit now. Another program may have held the GPU when it loaded, or a setting keeps it off.".to_owned()
    });
    let neighbour = examination.holdings?.neighbour.as_ref().and_then(|holder| {
        let bytes = holder.bytes.filter(|bytes| *bytes > MATERIAL)?;
        Some(format!(
            " {} (pid {}) holds {bytes}.",
            holder.name, holder.pid
        ))
    });
    Some(format!(
        "Yes: {placed}. {why}{}",
        neighbour.unwrap_or_default()
    ))
}

fn longest_context(report: &ServerReport) -> Option<String> {
    let (longest, now) = (grouped(report.max_context?), grouped(report.context?));
    Some(format!(
        "About {longest} tokens, with nothing else changed. It now has {now}."
    ))
}

fn cache(examination: &Examination, report: &ServerReport) -> Option<String> {
    let cache = &examination.server.status.cache;
    if cache.usage.is_some() {
        let verdict = if examination.is_cache_full() {
            "Yes"
        } else {
            "Not now"
        };
        return Some(format!("{verdict}: {}.", load(cache)));
    }
    let (longest, context) = (grouped(cache.longest?), grouped(report.context?));
    Some(format!(
        "The longest request so far took {longest} of its {context} tokens."
    ))
}

pub fn load(cache: &CacheUse) -> String {
    let of_tokens = cache
        .tokens
        .map(|tokens| format!(" of {} tokens", grouped(tokens)));
    let parts = [
        (cache.usage).map(|usage| {
            format!(
                "{:.0}%{} in use",
                usage * 100.0,
                of_tokens.unwrap_or_default()
            )
        }),
        cache.running.map(|count| format!("{count} running")),
        cache.waiting.map(|count| format!("{count} waiting")),
        (cache.preemptions).map(|count| format!("{count} preempted since the start")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn why_so_large(examination: &Examination, report: &ServerReport) -> Option<String> {
    let sum =
        |size: fn(&crate::ledger::Device) -> Bytes| report.devices.iter().map(size).sum::<Bytes>();
    let (weights, cache) = (
        sum(|device| device.weights_bytes),
        sum(|device| device.kv_bytes),
    );
    if !examination.server.engine.is_ggml() {
        return Some(
            "It reserves most of the VRAM when it starts, and fills it with KV cache. That is fine. To free some \
             VRAM, lower the GPU memory fraction. A smaller model alone frees nothing."
                .to_owned(),
        );
    }
    (cache > weights / 2).then(|| {
        format!(
            "The weights are {weights}. The KV cache, {cache}, is allocated at the start for the whole context. That is \
             fine while the model stays on the GPU."
        )
    })
}
