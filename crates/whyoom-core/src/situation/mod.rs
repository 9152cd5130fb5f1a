//! One run, understood: its engine, launch, model, machine, symptom and stage, each settled once and with its source.
//!
//! A lesser source fills gaps and never overrides. Nothing here or after it can search the whole text.

mod accounts;
mod amount;
mod ending;
mod failure;
mod figures;
mod launch;
mod lookup;
mod machine;
mod model;
mod neighbours;
mod script;
mod shortage;
mod sum;
mod told;
mod training;
mod traits;
mod weights;

pub use amount::{Amount, at_least};
pub use failure::{Failure, Stop};
pub use figures::Figures;
pub use model::KnownModel;
pub use script::Script;
pub use shortage::Shortage;
pub use training::Training;

use crate::engine::Engine;
use crate::facts::{Fact, Seen, Sign, Symptom};
use crate::incident::{Command, Incident, Run};
use crate::launch::{Launch, Settings};
use crate::machine::Platform;
use crate::text::Span;

pub struct Situation {
    facts: Vec<Seen<Fact>>,
    command: Option<Command>,
    pub named_engine: Option<Seen<Engine>>,
    /// The user's command, with the settings that the engine printed or the person gave filled in.
    pub launch: Option<Launch>,
    pub script: Script,
    pub model: Option<KnownModel>,
    pub training: Option<Training>,
    pub platform: Platform,
    /// What went wrong, as programs show it or else as the person tells it.
    pub symptom: Option<Seen<Symptom>>,
    /// The shortage that came first.
    pub failure: Option<Failure>,
    /// A refused allocation that the engine got over.
    pub recovered: Option<Span>,
    /// The GPU that failed, or the first one.
    pub gpu: Figures,
    pub host: Figures,
    /// The account of the pool that ran short, or may have.
    pub shortage: Option<Shortage>,
    /// Where a lesser source disagrees with a better one.
    pub conflicts: Vec<String>,
    /// This is a look at a machine on which nothing has failed yet, so rules report the traps that are set.
    pub is_survey: bool,
}

impl Situation {
    /// The run that the incident is about.
    pub fn of(incident: &Incident) -> Self {
        Self::of_run(incident, incident.runs.chosen)
    }

    pub fn of_run(incident: &Incident, number: usize) -> Self {
        let Run {
            facts,
            commands,
            text,
        } = incident.runs.run(number);
        let (failure, recovered) = failure::find(&facts);
        let mut situation = Self {
            facts,
            command: None,
            named_engine: None,
            launch: None,
            script: Script::default(),
            model: None,
            training: None,
            platform: Platform::Cpu,
            symptom: None,
            failure,
            recovered,
            gpu: Figures::default(),
            host: Figures::default(),
            shortage: None,
            conflicts: Vec::new(),
            is_survey: false,
        };
        situation.settle_launch(commands, &incident.document.folded()[text]);
        if situation.is_own_program() {
            situation.script = Script::find(incident.document.written());
        }
        situation.settle_model(incident.model.clone());
        situation.settle_platform();
        situation.settle_service();
        situation.settle_symptom();
        situation.settle_figures();
        situation.settle_training();
        situation.settle_shortage();
        situation
    }

    pub fn engine(&self) -> Option<Engine> {
        self.launch.as_ref().map(|launch| launch.engine)
    }

    /// No server is named, so what ran may be the user's own code.
    pub fn is_own_program(&self) -> bool {
        self.engine().is_none_or(Engine::is_library)
    }

    /// The text has the launch's own command, not only settings that the engine printed.
    pub fn has_command(&self) -> bool {
        self.command.is_some()
    }

    pub fn setting<T: Clone>(&self, field: impl FnOnce(&Settings) -> &Option<T>) -> Option<T> {
        field(&self.launch.as_ref()?.settings).clone()
    }

    /// The engine fills its share of the device with a pool of cache, whatever the context.
    pub fn fills_its_share(&self) -> bool {
        matches!(
            self.engine(),
            Some(Engine::Vllm | Engine::Sglang | Engine::Trtllm | Engine::Tgi | Engine::Lmdeploy)
        )
    }

    pub fn runs_on_ggml(&self) -> bool {
        self.engine().is_some_and(Engine::is_ggml)
    }

    /// The GPU draws on the host's RAM.
    pub fn is_unified(&self) -> bool {
        matches!(
            self.platform,
            Platform::Jetson | Platform::Spark | Platform::Apple | Platform::AmdApu
        )
    }

    pub fn on_windows(&self) -> bool {
        let is_elsewhere = matches!(
            self.platform,
            Platform::Wsl | Platform::Jetson | Platform::Spark | Platform::Apple
        );
        !is_elsewhere && self.has(&Fact::Windows)
    }

    pub fn in_a_container(&self) -> bool {
        self.first_of(&[Sign::Container, Sign::Kubernetes])
            .is_some()
    }
}
