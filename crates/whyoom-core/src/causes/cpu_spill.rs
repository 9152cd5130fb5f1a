use super::prelude::*;
use crate::ledger::Verdict;

pub const PAGE: Page = Page {
    meaning: "It runs slowly, because part of the model does not fit in VRAM and is offloaded to the CPU or RAM.",
    evidence: "Ollama, llama.cpp's `--fit` or accelerate put only some layers on the GPU, and you did not ask for \
        that.",
    look_alikes: "Offload that you chose with `-ngl` or `num_gpu` is not a failure. If no layer is on the GPU, check \
        that the engine finds the GPU. Windows moves data to shared memory with no warning.",
    fix: "Shorten the context, quantise the KV cache, or use a smaller quantisation.",
    sources: "llama.cpp `common/fit.cpp`; Ollama `llm/server.go`.",
};

/// Under this part of the GPU, a smaller cache would bring few layers back.
const CACHE_WORTH_SHRINKING: f64 = 0.1;

/// The line that shows an offload which the user did not choose.
pub fn spill(situation: &Situation) -> Option<Span> {
    let all_layers = situation.offloaded().map(|layers| layers.value.1);
    let places_by_itself = situation.engine() == Some(Engine::Ollama)
        || situation.shows(Sign::Fitted)
        || is_excerpt(situation);
    let is_chosen = situation
        .count(Quantity::LayersAsked)
        .is_some_and(|asked| Some(asked.value) < all_layers)
        || !places_by_itself
        || situation.engine() == Some(Engine::LlamaCpp)
            && situation.setting(|settings| &settings.gpu_layers).is_some();
    let has_gpu = situation.gpu.room().is_some();
    let is_partial = |(placed, all): (u64, u64)| placed < all && (placed > 0 || has_gpu);
    let partial = situation.offloaded().filter(|layers| {
        is_partial(layers.value) && (!is_chosen || situation.symptom_is(&[Symptom::Slow]))
    });
    partial
        .map(|layers| layers.span)
        .or(situation.sign(Sign::Spilled))
        .or(situation
            .sign(Sign::AllOnCpu)
            .filter(|_| situation.gpu.offered.is_some()))
}

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let has_ended = situation.has_shortage_message()
        || situation.shows(Sign::Killed)
        || situation.symptom_is(&[Symptom::Killed]);
    if has_ended
        || situation
            .terminal_error(&[Sign::OtherError, Sign::PlainError])
            .is_some()
    {
        return None;
    }
    if let Some(span) = spill(situation) {
        let is_anonymous = is_excerpt(situation) && situation.engine() != Some(Engine::Ollama);
        return describe(
            situation,
            span,
            likely_if(situation.logged_trouble().is_none() && !is_anonymous),
        )
        .supported();
    }
    let told = situation
        .trouble()
        .filter(|_| situation.is_unexplained() && !situation.fills_its_share())?;
    let gpu = &situation.gpu;
    let exceeds = gpu
        .weights
        .zip(gpu.total)
        .is_some_and(|(weights, total)| weights.range().low > total.range().high);
    let is_only_slow =
        situation.symptom_is(&[Symptom::Slow]) && situation.tells_of(Symptom::Crash).is_none();
    if exceeds && is_only_slow && !situation.is_unified() {
        return describe(situation, told, Likely).supported();
    }
    describe(
        situation,
        situation.remark(Remark::PartlyOnCpu).unwrap_or(told),
        Possible,
    )
    .misses(Missing::GpuState)
    .suspected()
}

fn describe(situation: &Situation, span: Span, confidence: Confidence) -> Support {
    let gpu = &situation.gpu;
    let logged = situation
        .offloaded()
        .map(|layers| layers.value)
        .filter(|(placed, all)| placed < all);
    let summary = match logged {
        Some((placed, all)) => format!(
            "It is slow because only {placed} of {all} layers fit in VRAM. The rest run on the CPU."
        ),
        None => {
            "It is slow because the model does not fit in VRAM. Part of it is offloaded to RAM."
                .to_owned()
        }
    };
    let foreseen = || {
        let plan = situation.ask_ledger(None, |ledger| ledger.plan())?;
        (plan.verdict == Verdict::Spills).then_some(plan.reason)
    };
    let needed = situation
        .figure(Figure::Needed)
        .filter(|_| situation.gpu_count() <= 1);
    let cache = situation.figure(Figure::CacheNeeded).or(gpu.cache);
    let weights_fit = situation
        .model_weights()
        .zip(gpu.room())
        .is_none_or(|(weights, room)| weights.bytes < room.bytes * situation.gpu_count());
    // accelerate places the weights, and counts no cache.
    let cache_matters = weights_fit
        && situation.engine() != Some(Engine::Transformers)
        && cache
            .zip(gpu.room())
            .is_none_or(|(cache, room)| cache.of(room) > CACHE_WORTH_SHRINKING);
    let most_weights = gpu
        .room()
        .map(|room| room.bytes.scale(remedies::WEIGHTS_SHARE));
    let shorter = situation
        .context()
        .and_then(|context| remedies::shorten_context(situation, context / 4));
    Support::new(confidence, summary)
        .quote(span, "")
        .add_bar("VRAM", gpu.offered.or(gpu.total))
        .add_bar(
            if needed.is_some() {
                "needed"
            } else {
                "weights"
            },
            needed.or(gpu.weights.filter(|_| logged.is_none())),
        )
        .sum(if logged.is_none() { foreseen() } else { None })
        .fixes(script_fixes::smaller_weights(situation, most_weights))
        .fix(
            shorter
                .or(Some(advice(
                    "Use a shorter context. A smaller KV cache leaves VRAM for more layers.",
                )))
                .filter(|_| cache_matters),
        )
        .fix(remedies::quantise_cache(situation).filter(|_| cache_matters))
        .fix(advice("Use a smaller quantisation or a smaller model."))
}

/// Ollama prints llama.cpp's lines, so a few of them do not show whether a person or the engine placed the layers.
fn is_excerpt(situation: &Situation) -> bool {
    !situation.has_command()
        && !situation.has_reached(Stage::Serving)
        && situation.logged_trouble().is_none()
}
