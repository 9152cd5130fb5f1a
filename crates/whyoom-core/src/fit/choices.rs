//! "What can I run?": the current models that a machine runs well.

use schemars::JsonSchema;
use serde::Serialize;

use super::formats::described;
use super::setups::{self, Demand, Setup, Way};
use super::text;
use crate::machine::Machine;
use crate::model::{Model, current_models};
use crate::report::{SCHEMA, Style};

const MOST_MODELS: usize = 8;
/// Without a GPU, a model that reads more parameters than this for each token is too slow to chat with.
const MOST_ACTIVE_ON_CPU: u64 = 10_000_000_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Choices {
    pub schema: u32,
    /// The GPUs, or the host's RAM, in words.
    pub machine: String,
    /// The largest first.
    pub models: Vec<Choice>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Choice {
    pub model: String,
    pub parameters: u64,
    #[serde(flatten)]
    pub setup: Setup,
}

impl Choices {
    pub fn new(machine: &Machine, demand: Demand) -> Self {
        let sized = |repositories: Vec<&'static str>| {
            let model = Model::from_name(repositories.first()?)?;
            let is_quick =
                !machine.gpus.is_empty() || model.active_parameters() <= MOST_ACTIVE_ON_CPU;
            is_quick.then(|| (model.parameters(), repositories))
        };
        let mut models: Vec<_> = current_models().filter_map(sized).collect();
        models.sort_by_key(|(parameters, _)| std::cmp::Reverse(*parameters));
        let choice = |(parameters, repositories): (u64, Vec<&str>)| {
            let setup = setups::best(&Way::published(&repositories), machine, demand)?;
            if demand.context.is_none() && setup.context <= setups::LEAST_CONTEXT {
                return None;
            }
            Some(Choice {
                model: repositories[0].to_owned(),
                parameters,
                setup,
            })
        };
        let mut assumptions = vec![
            "Each engine is the newest version. The largest model is first, but it may not be the best or the \
             fastest.".to_owned(),
        ];
        if machine.host.total_bytes.is_none() {
            assumptions.push("The RAM is not known; give it with --ram.".to_owned());
        }
        Self {
            schema: SCHEMA,
            machine: described(machine),
            models: models
                .into_iter()
                .filter_map(choice)
                .take(MOST_MODELS)
                .collect(),
            assumptions,
        }
    }

    pub fn text(&self, style: Style) -> String {
        let headline = if self.models.is_empty() {
            "None of the models that whyoom lists fits on"
        } else {
            "These models run on"
        };
        let mut text = style.wrap(0, &format!("{headline} {}.", self.machine));
        for choice in &self.models {
            let name = choice.model.rsplit('/').next().unwrap_or_default();
            text += &text::setup(style, name, &choice.setup);
        }
        text + &text::section(style, "Assumed", &self.assumptions)
    }
}
