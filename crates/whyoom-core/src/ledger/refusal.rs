//! Launches that an engine will not run as asked, whatever the memory.

use crate::cause::Cause;
use crate::engines::{Objection, Verdict, grouped};
use crate::launch::{Launch, Remedy};
use crate::machine::Machine;
use crate::model::Model;

fn refusal(reason: String, mend: Remedy) -> Objection {
    Objection {
        verdict: Verdict::DoesNotFit,
        cause: Cause::NotMemory,
        reason,
        mend,
    }
}

pub(super) fn objections(launch: &Launch, model: &Model, machine: &Machine) -> Vec<Objection> {
    let engine = launch.engine;
    let version = launch
        .version
        .map(|version| version.to_string())
        .unwrap_or_default();
    let flags = launch.refused_flags().into_iter().map(|(setting, name)| {
        let respelled = launch
            .settings
            .get(setting)
            .filter(|value| launch.spelling(setting, value).is_some());
        let mend = respelled.map_or(Remedy::Unset(setting), |value| Remedy::Set(setting, value));
        refusal(format!("{engine} {version} has no {name}."), mend)
    });
    let share = launch.settings.excess_share.map(|share| {
        refusal(
            format!("{engine} takes a GPU memory fraction from 0 to 1, not {share}."),
            Remedy::Share((share / 100.0).clamp(0.5, 0.95)),
        )
    });
    flags
        .chain(share)
        .chain(long_context(launch, model))
        .chain((engine.description().objection)(launch, machine))
        .collect()
}

/// A flag that we could not read may scale the model's positions, as `--hf-overrides` and `--rope-scaling` do.
fn long_context(launch: &Launch, model: &Model) -> Option<Objection> {
    let variable = launch.engine.description().long_context_variable?;
    let (asked, own) = (launch.settings.context?, model.shape.context);
    let may_be_allowed = launch.env_var(variable).is_some()
        || !launch.unknown_flags.is_empty()
        || launch.settings.options_file.is_some();
    if asked <= own || !model.knows_its_context() || may_be_allowed || !launch.has_command() {
        return None;
    }
    Some(refusal(
        format!(
            "{} refuses a context of {} tokens, since the model is made for {}.",
            launch.engine,
            grouped(asked),
            grouped(own)
        ),
        Remedy::Context(own),
    ))
}
