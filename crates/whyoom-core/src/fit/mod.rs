//! The answer to "will this launch fit?", as data.

mod choices;
mod deployment;
mod division;
mod formats;
mod limits;
mod members;
mod needs;
mod parts;
mod setups;

#[cfg(test)]
mod tests;
mod text;
mod text_of_many;

pub use choices::Choices;
pub use deployment::{Deployment, Member, UnreadFile};
pub use formats::FormatTable;
pub use limits::as_set_by as machine_as_set_by;
pub use members::NO_MODEL;
pub use needs::Needs;
pub use parts::Segment;
pub use setups::Demand;
pub(crate) use text::account as device_text;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::engine::Engine;
use crate::engines;
use crate::launch::Launch;
use crate::ledger::{Device, Extras, Ledger, Plan, Sum, Verdict};
use crate::machine::Machine;
use crate::model::{Basis, Model};
use crate::report::SCHEMA;
use crate::text::redact;

const MOST_REWRITES: usize = 3;

/// Whether one launch fits one machine.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fit {
    pub schema: u32,
    pub verdict: Verdict,
    /// Why it does not fit, or spills.
    pub cause: Option<Cause>,
    /// The comparison that decided.
    pub summary: String,
    pub engine: EngineUsed,
    pub model: ModelUsed,
    /// The GPUs in order, then the host.
    pub devices: Vec<Device>,
    /// The longest request that the launch is set up for.
    pub context: Option<u64>,
    /// The capacity that this version of the engine would print.
    pub kv_tokens: Option<u64>,
    /// The longest context that would fit with nothing else changed.
    pub max_context: Option<u64>,
    /// Requests of `context` tokens that the cache holds at once.
    pub max_concurrency: Option<f64>,
    pub assumptions: Vec<String>,
    pub rewrites: Vec<Rewritten>,
    /// What would help beyond flags: another checkpoint, or more GPUs.
    pub advice: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub request: Request,
}

/// What the page needs to show one request of `context` tokens, and to try other lengths.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The cache that it needs on the poorest device.
    pub bytes: Bytes,
    /// How many such requests the engine's context setting is the total of.
    pub slots: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EngineUsed {
    pub name: Engine,
    pub version: Option<String>,
    /// The version whose arithmetic was used, if it is not the launch's own.
    pub assumed_version: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ModelUsed {
    pub id: Option<String>,
    pub parameters: Option<u64>,
    /// The whole model, as loaded.
    pub weights_bytes: Option<Bytes>,
    pub quantisation: Option<String>,
    pub basis: Option<Basis>,
}

/// The user's whole command, changed so that it fits.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Rewritten {
    pub command: String,
    pub changes: Vec<String>,
    pub cost: String,
}

impl Fit {
    /// `model` is the model, or why it cannot be sized.
    pub fn new(
        launch: &Launch,
        model: Result<&Model, &str>,
        extras: &Extras,
        machine: &Machine,
    ) -> Self {
        let model = match model {
            Ok(model) => model,
            Err(why) => {
                let reason = format!("The model cannot be sized: {why}.");
                let plan = Plan::ruled(Sum::unknown(&reason));
                return Self::of(
                    launch,
                    ModelUsed {
                        id: launch.settings.model.clone(),
                        ..ModelUsed::default()
                    },
                    plan,
                );
            }
        };
        let converted = engines::converted(launch, model);
        let model = converted.as_ref().unwrap_or(model);
        let mut estimates = Vec::new();
        let extras = extras.clone().or_estimated(launch, model, &mut estimates);
        if let Some(reason) = unread(launch, &extras) {
            return Self::of(
                launch,
                ModelUsed::new(model, Bytes::ZERO),
                Plan::ruled(Sum::unknown(&reason)),
            );
        }
        let ledger = Ledger::new(launch, model, machine).with_extras(extras.clone());
        let plan = with_benefit_of_doubt(ledger.plan(), model);
        let mut fit = Self::of(launch, ModelUsed::new(model, plan.sum.model_weights), plan);
        if fit.verdict == Verdict::Unknown {
            return fit;
        }
        fit.max_context = ledger.max_context(&[]);
        estimates.extend(doubts(launch, model, machine));
        fit.assumptions
            .extend(estimates.iter().map(|text| redact(text)));
        let spelled = ledger.rewrites().into_iter().filter_map(|rewrite| {
            Some(Rewritten {
                command: launch.edit(&rewrite.remedies)?,
                cost: rewrite.cost(),
                changes: rewrite.changes,
            })
        });
        let raised = (fit.verdict > Verdict::Tight)
            .then(|| with_higher_limit(launch, model, machine, &extras));
        fit.rewrites = raised
            .flatten()
            .into_iter()
            .chain(spelled)
            .take(MOST_REWRITES)
            .collect();
        let too_heavy = matches!(
            fit.cause,
            Some(Cause::WeightsExceedMemory | Cause::CpuSpill)
        );
        if fit.verdict > Verdict::Tight && (too_heavy || fit.rewrites.is_empty()) {
            fit.advice = ledger.advice();
            if fit.advice.is_empty() && fit.rewrites.is_empty() && fit.context.is_some() {
                fit.advice
                    .push("Use a smaller model, or a machine with more memory.".to_owned());
            }
        }
        fit
    }

    fn of(
        launch: &Launch,
        model: ModelUsed,
        Plan {
            verdict,
            cause,
            reason,
            sum,
            ..
        }: Plan,
    ) -> Self {
        let version = launch.version.map(|version| version.to_string());
        let assumed = launch
            .engine
            .description()
            .newest
            .filter(|_| launch.version.is_none() || is_newer_than_known(launch));
        let sized = sum.context > 0;
        Self {
            schema: SCHEMA,
            verdict,
            cause: cause.filter(|_| verdict > Verdict::Tight),
            summary: if reason.is_empty() {
                "There is enough memory for everything that the engine allocates.".to_owned()
            } else {
                redact(&reason)
            },
            engine: EngineUsed {
                name: launch.engine,
                version,
                assumed_version: assumed.map(|version| version.to_string()),
            },
            model: ModelUsed {
                id: model.id.as_deref().map(redact),
                ..model
            },
            devices: sum
                .gpus
                .into_iter()
                .chain([sum.host])
                .filter(|_| sized)
                .collect(),
            context: sized.then_some(sum.context),
            kv_tokens: sum.kv_tokens,
            max_context: None,
            max_concurrency: sum
                .concurrency
                .map(|requests| (requests * 100.0).round() / 100.0),
            assumptions: sum.assumptions.iter().map(|text| redact(text)).collect(),
            rewrites: Vec::new(),
            advice: Vec::new(),
            request: Request {
                bytes: sum.request_bytes,
                slots: sum.context_slots.max(1),
            },
        }
    }
}

impl ModelUsed {
    fn new(model: &Model, loaded: Bytes) -> Self {
        Self {
            id: Some(model.id.clone()),
            parameters: Some(model.parameters()),
            weights_bytes: Some(if loaded > Bytes::ZERO {
                loaded
            } else {
                model.weights_bytes()
            }),
            quantisation: model.quant.as_ref().map(|quant| quant.name.clone()),
            basis: Some(model.basis),
        }
    }
}

/// Why the launch's own settings cannot be known, if they cannot.
fn unread(launch: &Launch, extras: &Extras) -> Option<String> {
    let settings = &launch.settings;
    if !launch.unread.is_empty() {
        let names = launch.unread.join(", ");
        return Some(format!(
            "whyoom cannot know the value of {names}, and it may change the result."
        ));
    }
    if let Some(file) = &settings.options_file {
        return Some(format!(
            "The options in {file} could not be read, and may change the result."
        ));
    }
    let draft = settings
        .draft_model
        .as_ref()
        .filter(|name| extras.draft.is_none() && !name.contains("ngram"))?;
    Some(format!("The draft model {draft} cannot be sized."))
}

/// A shortfall is only `tight` if it lies within the error of something that we had to guess: what the runtime takes
/// outside the engine's share, or the weights of a checkpoint whose format is known only by name.
fn with_benefit_of_doubt(mut plan: Plan, model: &Model) -> Plan {
    let half =
        |range: Option<[Bytes; 2]>| range.map_or(Bytes::ZERO, |[low, high]| (high - low) / 2);
    let gpu = plan.sum.first();
    let guessed = model.quant.as_ref().is_some_and(|quant| quant.guessed);
    let doubt = |check: &engines::Check| match check.ground {
        engines::Ground::Shortage { gpu: Some(_), .. }
            if check.follows_share && check.error > Bytes::ZERO =>
        {
            (half(gpu.overhead_bytes_range) + half(gpu.compute_bytes_range)).min(Bytes::mib(512))
        }
        engines::Ground::Shortage { gpu: Some(_), .. } if guessed => half(gpu.weights_bytes_range),
        _ => Bytes::ZERO,
    };
    let mut failing = plan
        .sum
        .checks
        .iter()
        .filter(|check| check.verdict() > Verdict::Tight);
    let is_near = |check: &engines::Check| check.needs - check.has < doubt(check);
    if plan.verdict == Verdict::DoesNotFit && plan.sum.ruling.is_none() && failing.all(is_near) {
        plan.verdict = Verdict::Tight;
        if !plan.reason.ends_with("either way.") {
            plan.reason +=
                " The difference is within the estimate's error, so it could go either way.";
        }
    }
    plan
}

/// The launch as it is, after the command that lets a Mac's or an iGPU's GPU take more of the RAM.
fn with_higher_limit(
    launch: &Launch,
    model: &Model,
    machine: &Machine,
    extras: &Extras,
) -> Option<Rewritten> {
    let raised = limits::raised(machine)?;
    let plan = Ledger::new(launch, model, &raised.machine)
        .with_extras(extras.clone())
        .plan();
    if plan.verdict != Verdict::Fits {
        return None;
    }
    Some(Rewritten {
        command: format!("{}\n{}", raised.command, launch.edit(&[])?),
        changes: vec![format!("raise the GPU's limit to {}", raised.limit)],
        cost: raised.cost.to_owned(),
    })
}

fn is_newer_than_known(launch: &Launch) -> bool {
    launch
        .version
        .zip(launch.engine.description().newest)
        .is_some_and(|(own, newest)| own.without_patch() > newest)
}

/// What the sum could not take into account.
fn doubts(launch: &Launch, model: &Model, machine: &Machine) -> Vec<String> {
    let engine = launch.engine;
    let newest = engine
        .description()
        .newest
        .map(|version| version.to_string())
        .unwrap_or_default();
    let passes_no_gpu = launch
        .container
        .as_ref()
        .is_some_and(|container| container.gpus.is_none())
        && !machine.gpus.is_empty();
    let doubts = [
        (!launch.unknown_flags.is_empty()).then(|| {
            format!("These flags were not understood, and are not counted: {}.", launch.unknown_flags.join(" "))
        }),
        (launch.version.is_none() && !newest.is_empty())
            .then(|| format!("{engine} is version {newest}. If yours is different, use --engine-version.")),
        is_newer_than_known(launch).then(|| {
            format!("This {engine} is newer than {newest}, the last that whyoom knows. It is assumed to work the \
                same way.")
        }),
        passes_no_gpu.then(|| "The container can reach the GPU, though the command does not pass one in.".to_owned()),
        (!model.shape.is_familiar()).then(|| {
            format!(
                "The architecture {:?} is new to whyoom, and is sized as an ordinary transformer.",
                model.shape.architecture
            )
        }),
    ];
    doubts.into_iter().flatten().collect()
}
