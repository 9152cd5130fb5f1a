use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Memory use keeps growing: a leak, or a cache with no useful limit.",
    evidence: "Memory only rises while the load stays the same. A recording or a series of samples shows that, or \
        you say so.",
    look_alikes: "Memory also rises while a model loads. The page cache fills RAM, and that is harmless. llama.cpp's \
        server keeps up to 8 GiB of old prompts in RAM on purpose.",
    fix: "Limit the cache that grows, or update the engine. Until then, restart it before memory is full.",
    sources: "llama.cpp `common/arg.cpp` (`--cache-ram`, `--ctx-checkpoints`).",
};

/// Samples that gain this part of the pool, or of themselves, have moved by more than a load or a large request does.
const GAIN_OF_THE_POOL: f64 = 0.25;
const GAIN_OF_ITSELF: f64 = 1.2;
/// Loading takes a few steps, so more than a few rising samples are asked for. Two of `free` show a before and an after.
const LEAST_SAMPLES: usize = 4;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if situation.failed_at(&[
        Stage::Start,
        Stage::ShareCheck,
        Stage::Weights,
        Stage::Profile,
        Stage::BudgetCheck,
        Stage::ContextCheck,
        Stage::Cache,
        Stage::Graphs,
    ]) {
        return None;
    }
    let kill = situation.first_of(&[Sign::KernelKill, Sign::CgroupKill, Sign::LowMemoryKill]);
    let summary = "Memory use keeps growing and is not freed. This looks like a memory leak.";
    let support = if let Some(growth) = situation.sign(Sign::SteadyGrowth) {
        Support::new(Likely, summary).quote(growth, "")
    } else if let Some(said) = situation.tells_of(Symptom::Grows) {
        Support::new(likely_if(kill.is_some()), summary)
            .quote(said, "")
            .misses(Missing::Growth)
    } else if let Some((first, last)) = rising_samples(situation) {
        Support::new(
            likely_if(kill.is_some()),
            format!("Memory use rose from {first} to {last}, and never fell. This looks like a memory leak."),
        )
        .add_bar("first sample", first)
        .add_bar("last sample", last)
        .misses(Missing::Growth)
    } else {
        let may_be = situation.is_unexplained()
            || situation.says(Remark::AfterAWhile)
            || situation.says(Remark::NotFreed)
            || situation.says(Remark::Rising)
            || situation.says(Remark::ManyTurns);
        let support =
            Support::new(Possible, summary).quote(situation.remark(Remark::AfterAWhile), "");
        return support
            .fixes(bound_it(situation))
            .misses(Missing::Growth)
            .suspected()
            .filter(|_| may_be);
    };
    let end = kill.map(|kill| kill.span).or(situation.logged_trouble());
    let last_kill = situation.last_kernel_kill().map(|kill| kill.span);
    support
        .quote(last_kill.or(end), "how it ended")
        .fixes(bound_it(situation))
        .supported()
}

fn bound_it(situation: &Situation) -> Vec<Fix> {
    let of_the_engine = match situation.engine() {
        Some(Engine::LlamaCpp) => remedies::change(
            situation,
            "Turn off the prompt cache, which keeps old prompts in RAM",
            &[Remedy::Set(Setting::HostCache, "0".into())],
        ),
        Some(Engine::Transformers | Engine::Pytorch) | None if situation.training.is_none() => {
            Some(advice(
                "If you call the model from your own code, use `torch.inference_mode()`. Do not keep tensors or \
                 chat history from earlier requests.",
            ))
        }
        _ => None,
    };
    let general = advice(
        "Update the engine, because new versions often fix leaks. Until then, restart it before memory is full.",
    );
    of_the_engine.into_iter().chain([general]).collect()
}

fn rising_samples(situation: &Situation) -> Option<(Amount, Amount)> {
    own_samples(situation)
        .or_else(|| monitored(situation, Place::Host))
        .or_else(|| monitored(situation, situation.failed_gpu()))
}

/// A monitor's samples that never fall, outside any loading of a model. `tegrastats` runs through the loading too.
fn monitored(situation: &Situation, place: Place) -> Option<(Amount, Amount)> {
    let samples: Vec<Amount> = situation.sizes(Figure::Used, place).collect();
    let (first, last, total) = (
        *samples.first()?,
        *samples.last()?,
        situation.size(Figure::Total, place)?,
    );
    let mut loads = situation.all(|fact| (*fact == Fact::Reached(Stage::Weights)).then_some(()));
    let spans_a_load =
        loads.any(|load| first.span < Some(load.span) && Some(load.span) < last.span);
    let least = if situation.trouble().is_none() && place == Place::Host {
        2
    } else {
        LEAST_SAMPLES
    };
    let is_steady = samples.len() >= least
        && samples.is_sorted_by_key(|sample| sample.bytes)
        && situation.platform != Platform::Jetson;
    (is_steady
        && !spans_a_load
        && (last.bytes - first.bytes).ratio(total.bytes) >= GAIN_OF_THE_POOL)
        .then_some((first, last))
}

/// A program's own figures, each above the last.
fn own_samples(situation: &Situation) -> Option<(Amount, Amount)> {
    let samples: Vec<Amount> = situation.sizes(Figure::Sample, Place::Host).collect();
    let (first, last) = (*samples.first()?, *samples.last()?);
    let rises = samples.is_sorted_by(|earlier, later| earlier.bytes < later.bytes);
    (samples.len() > LEAST_SAMPLES
        && rises
        && last.of(first) >= GAIN_OF_ITSELF
        && !situation.was_loading())
    .then_some((first, last))
}
