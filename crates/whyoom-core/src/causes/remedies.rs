//! Fixes that several causes share. A change to the launch is the user's own command where we have it.

use super::collect::gpu_monitor;
use super::prelude::*;
use crate::engines::{Circumstances, Steps};
use crate::launch::Launch;
use crate::ledger::grouped;
use crate::model::Quant;

/// The whole command, or else the flags to add. `None` if a remedy does not suit this engine, version or machine.
pub fn change(situation: &Situation, summary: &str, remedies: &[Remedy]) -> Option<Fix> {
    let unknown = Launch::new(Engine::Pytorch);
    let launch = situation.launch.as_ref().unwrap_or(&unknown);
    let card = situation.card(situation.failed_gpu());
    let circumstances = Circumstances {
        shape: situation
            .model
            .as_ref()
            .and_then(|model| Some(&model.shape.as_ref()?.shape)),
        platform: situation.platform,
        gpu: card.as_ref().map(|card| card.value.name.as_str()),
        on_windows: situation.on_windows(),
    };
    let suited: Option<Vec<Remedy>> = remedies
        .iter()
        .map(|remedy| remedy.suited(launch, &circumstances))
        .collect();
    // A summary gives its remedy's figure, so it would be wrong of one that had to be changed.
    let suited = suited
        .filter(|suited| suited == remedies || !matches!(remedies, [Remedy::BatchTokens(_)]))?;
    spell(launch, summary, &suited)
}

/// As [`change`], for remedies that are known to suit.
pub fn spell(launch: &Launch, summary: &str, remedies: &[Remedy]) -> Option<Fix> {
    let Steps {
        command,
        spelled,
        note,
        undo,
        needs_root,
    } = launch.steps(remedies)?;
    let flags = spelled
        .filter(|_| command.is_none())
        .map_or(String::new(), |flags| format!(": `{flags}`"));
    let note = note.map_or(String::new(), |note| format!(" {note}"));
    let fix = Fix {
        command,
        undo,
        ..advice(format!("{summary}{flags}.{note}"))
    };
    Some(if needs_root { fix.needing_root() } else { fix })
}

pub fn set_variable(situation: &Situation, summary: &str, name: &'static str, value: &str) -> Fix {
    let remedy = [Remedy::Env(name, value.to_owned())];
    let is_typed = situation.has_command() || situation.engine() == Some(Engine::Ollama);
    if let Some(fix) = change(situation, summary, &remedy).filter(|_| is_typed) {
        return fix;
    }
    if situation.on_windows() {
        let summary = format!("{summary}. In PowerShell, use `$env:{name}=\"{value}\"`.");
        return run(summary, format!("set {name}={value}")).undone_by(format!("set {name}="));
    }
    run(format!("{summary}."), format!("export {name}={value}")).undone_by(format!("unset {name}"))
}

/// Engines pad a context to a multiple of this, so a value in between gains nothing.
const CONTEXT_STEP: u64 = 256;

pub fn shorten_context(situation: &Situation, tokens: u64) -> Option<Fix> {
    let tokens = Some(tokens / CONTEXT_STEP * CONTEXT_STEP).filter(|tokens| *tokens > 0)?;
    change(
        situation,
        &format!("Shorten the context to {} tokens", grouped(tokens)),
        &[Remedy::Context(tokens)],
    )
}

pub fn quantise_cache(situation: &Situation) -> Option<Fix> {
    change(
        situation,
        "Use an 8-bit KV cache, which is half the size",
        &[Remedy::QuantiseCache],
    )
}

pub fn set_share(situation: &Situation, verb: &str, share: f64) -> Option<Fix> {
    let share = Some((share * 100.0 + 1e-6).floor() / 100.0).filter(|share| *share > 0.0)?;
    change(
        situation,
        &format!("{verb} the GPU memory fraction to {share:.2}"),
        &[Remedy::Share(share)],
    )
}

/// SGLang's guide lowers the share by 0.05 at a time. A step of over 0.2 would leave most launches no cache.
const SHARE_STEPS: [f64; 2] = [0.05, 0.2];

/// vLLM's until 0.20. With no version to go by, a share must be below it to be lower for everyone.
const OLDEST_DEFAULT_SHARE: f64 = 0.9;

/// Lowers the share by enough for `wanted`.
pub fn leave_more_headroom(situation: &Situation, wanted: Bytes) -> Option<Fix> {
    let share = situation
        .share_in_force()
        .filter(|_| situation.fills_its_share())?;
    let launch = situation.launch.as_ref()?;
    let is_assumed = launch.settings.share.is_none() && launch.version.is_none();
    let share = if is_assumed {
        share.min(OLDEST_DEFAULT_SHARE)
    } else {
        share
    };
    let step = situation
        .gpu
        .total
        .map_or(0.0, |total| wanted.ratio(total.bytes) * usual::MORE_TO_COME);
    set_share(
        situation,
        "Lower",
        share - step.clamp(SHARE_STEPS[0], SHARE_STEPS[1]),
    )
}

/// The default batch of llama.cpp, and the middle of vLLM's and SGLang's. Below 32 tokens a GPU is mostly idle.
const GGML_BATCH: u64 = 512;
const SERVER_BATCH: u64 = 4096;
const LEAST_BATCH: u64 = 32;

/// A quarter of the batch in force.
pub fn smaller_batch(situation: &Situation) -> Option<Fix> {
    let usual = if situation.runs_on_ggml() {
        GGML_BATCH
    } else {
        SERVER_BATCH
    };
    let tokens = (situation
        .setting(|settings| &settings.batch_tokens)
        .unwrap_or(usual)
        / 4)
    .clamp(LEAST_BATCH, SERVER_BATCH / 2);
    let caveat = if situation.engine() == Some(Engine::Tgi) {
        " (before TGI 3, lower the longest input to that too)"
    } else {
        ""
    };
    change(
        situation,
        &format!("Lower the batch size to {tokens} tokens{caveat}"),
        &[Remedy::BatchTokens(tokens)],
    )
}

/// Weights should leave a fifth of a device for the cache and the work, as `usual::material_cache` has it.
pub const WEIGHTS_SHARE: f64 = 0.8;
/// It failed, so however the figures look, the weights must shrink by a tenth at least.
const LEAST_EXCESS: f64 = 1.1;

/// Ways to bring `weights` within `room`, cheapest first.
pub fn smaller_weights(
    situation: &Situation,
    weights: Option<Amount>,
    room: Option<Amount>,
) -> Vec<Fix> {
    let excess = weights.zip(room).map(|(weights, room)| {
        weights
            .bytes
            .ratio(room.bytes.scale(WEIGHTS_SHARE))
            .max(LEAST_EXCESS)
    });
    let mut fixes: Vec<Fix> = [
        fewer_layers(situation, excess),
        more_gpus(situation, excess),
    ]
    .into_iter()
    .flatten()
    .collect();
    let has_no_flag = fixes.is_empty();
    let most = room.map(|room| room.bytes.scale(WEIGHTS_SHARE));
    fixes.extend(script_fixes::smaller_weights(situation, most));
    fixes.push(smaller_checkpoint(situation, weights, excess));
    if has_no_flag && situation.fills_its_share() && !situation.is_unified() {
        fixes.push(advice(
            "Or spread the model over more GPUs, with tensor parallelism.",
        ));
    }
    fixes
}

fn fewer_layers(situation: &Situation, excess: Option<f64>) -> Option<Fix> {
    let is_in_ram = situation
        .shortage
        .as_ref()
        .is_some_and(|shortage| shortage.on_host);
    if !situation.runs_on_ggml() || situation.is_unified() || is_in_ram {
        return None;
    }
    let layers = situation
        .offloaded()
        .map(|layers| layers.value.0)
        .or_else(|| situation.layer_count());
    let counted = layers.zip(excess).and_then(|(layers, excess)| {
        let kept = (layers as f64 / excess) as u64;
        change(
            situation,
            &format!("Put {kept} layers on the GPU, and offload the rest to the CPU (slower)"),
            &[Remedy::GpuLayers(kept)],
        )
    });
    counted.or(Some(advice(
        "Put fewer layers on the GPU (`-ngl`, or `num_gpu` in Ollama). The rest run on the CPU, which is slower.",
    )))
}

fn more_gpus(situation: &Situation, excess: Option<f64>) -> Option<Fix> {
    let ranks = situation.ranks().unwrap_or(1);
    let wanted = ((ranks as f64 * excess?).ceil() as u64)
        .checked_next_power_of_two()?
        .max(ranks.saturating_mul(2));
    if !situation.fills_its_share() || wanted > situation.gpu_count() {
        return None;
    }
    change(
        situation,
        &format!("Spread the model over {wanted} GPUs"),
        &[Remedy::TensorParallel(wanted)],
    )
}

fn smaller_checkpoint(situation: &Situation, weights: Option<Amount>, excess: Option<f64>) -> Fix {
    let formats = if situation.runs_on_ggml() {
        [("a Q8_0", "q8_0"), ("a Q4_K_M", "q4_k_m")]
    } else {
        [("an 8-bit", "fp8"), ("a 4-bit", "awq")]
    };
    let that_fits = |(label, format): (&str, &str)| {
        let model = situation.model.as_ref()?;
        let size = model.weights_in(Quant::from_name(format));
        (size.ratio(model.weights.bytes) * excess? <= 1.0)
            .then(|| advice(format!("Use {label} version of this model (about {size}).")))
    };
    let most = weights
        .zip(excess)
        .map(|(weights, excess)| weights.bytes.scale(1.0 / excess));
    formats.into_iter().find_map(that_fits).unwrap_or_else(|| match most {
        Some(most) => advice(format!("Use a smaller model or quantisation, with weights under about {most}. Or add \
            memory.")),
        None => advice("Use a smaller or more quantised model. A 4-bit model needs under a third of the memory of a \
            16-bit one."),
    })
}

pub fn find_the_holder(situation: &Situation) -> Fix {
    let monitor = gpu_monitor(situation.platform);
    if let Some((pid, held)) = situation.main_holder().filter(|_| !situation.on_windows()) {
        return run(
            format!(
                "Stop process {pid}, which used {held}. First check with `ps -fp {pid}` that it is yours and that \
                 you do not need it."
            ),
            format!("kill {pid}"),
        )
        .confirmed_by(monitor);
    }
    let command = if situation.engine() == Some(Engine::Ollama) {
        format!("ollama ps; {monitor}")
    } else {
        monitor.to_owned()
    };
    run(
        "Find the process that uses the memory, and stop it. It is often a worker left over from an earlier run.",
        command,
    )
}

pub fn drop_caches() -> Fix {
    run(
        "Clear the page cache (cached files) just before you start.",
        "sudo sh -c 'sync; echo 3 > /proc/sys/vm/drop_caches'",
    )
    .confirmed_by("free -m")
    .needing_root()
}

/// What the run needs of RAM, as far as the input shows it.
pub fn ram_needed(situation: &Situation) -> Option<Amount> {
    let cache = at_least(
        situation
            .figure(Figure::CacheNeeded)
            .or(situation.host.cache),
    );
    let sum = || {
        situation
            .model_weights()
            .map(|weights| weights.with(weights.bytes + cache))
    };
    situation.figure(Figure::Needed).or_else(sum)
}

pub fn whole_gib(size: Bytes) -> u64 {
    size.0.div_ceil(Bytes::gib(1).0)
}

/// A command that fails if the driver does not answer.
pub fn driver_check(situation: &Situation) -> &'static str {
    match situation.platform {
        Platform::Amd | Platform::AmdApu => "rocm-smi",
        Platform::Apple => "system_profiler SPDisplaysDataType",
        Platform::Intel => "sycl-ls",
        _ => "nvidia-smi",
    }
}
