//! A launch command: what it asks of the engine, and how to edit it in place. Nothing here is ever executed.

mod arguments;
mod charts;
mod choose;
mod compose;
mod container;
mod edit;
mod environment;
mod find;
pub mod flags;
mod lexicon;
mod manifest;

mod placement;
mod programs;
pub mod python;
mod quotes;
mod reader;
mod remedy;
mod secrets;
mod settings;
pub mod source;
mod statement;
mod surroundings;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod words;
mod workloads;
mod yaml;

use std::ops::Range;
use std::sync::Arc;

pub use choose::ChoiceError;
pub use compose::quoted;
pub use container::{Container, Gpus};
pub use lexicon::{Image, Lexicon, Syntax, Tags};
pub use placement::{Owner, Placement};
pub use programs::{Program, ProgramKind};
pub use reader::Reader;
pub use remedy::{Change, Remedy};
pub use secrets::{check_of_withheld, without_secrets};
pub use settings::{ALL_LAYERS, Setting, Settings};
pub use statement::Statement;
pub use surroundings::{ConfigMaps, Surroundings};

use crate::engine::{Engine, Version};

#[derive(Clone, Debug)]
pub struct Launch {
    pub engine: Engine,
    /// From the container image's tag.
    pub version: Option<Version>,
    /// Without a command, the engine's usual one.
    pub program: &'static Program,
    pub settings: Settings,
    pub container: Option<Container>,
    /// How its server is run, where that is known from outside the text.
    pub service: Option<Service>,
    /// The engine's variables, secrets included: never print them.
    pub env: Vec<(String, String)>,
    /// Flags that may affect memory and that we could not read, without their values.
    pub unknown_flags: Vec<String>,
    /// Flags and variables that set memory, and whose values are known only when it runs.
    pub unread: Vec<String>,
    pub placement: Placement,
    /// Where the command stands in the text.
    pub span: Range<usize>,
    /// The settings that remedies have changed since the text was read.
    pub(crate) changed: Vec<Setting>,
    pub(crate) source: Option<Arc<source::Source>>,
}

/// How a server that stays running was started, and so how it is given new variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Service {
    /// A systemd unit.
    Unit,
    /// A container of this name.
    Container(String),
    MacApplication,
    WindowsApplication,
    ByHand,
}

impl Launch {
    /// A launch of this program with nothing set.
    pub fn of(program: &'static Program) -> Self {
        Self {
            engine: program.engine,
            version: None,
            program,
            settings: Settings::default(),
            container: None,
            service: None,
            env: Vec::new(),
            unknown_flags: Vec::new(),
            unread: Vec::new(),
            placement: Placement::default(),
            span: 0..0,
            changed: Vec::new(),
            source: None,
        }
    }

    /// It was read from a text, and not only from what its engine printed.
    pub fn has_command(&self) -> bool {
        self.source.is_some()
    }

    /// Where the text gives `setting`: its flag and value, or its variable.
    pub fn span_of(&self, setting: Setting) -> Option<Range<usize>> {
        self.source
            .as_ref()?
            .sites
            .iter()
            .rfind(|site| site.flag.1 == setting)
            .map(|site| site.whole.clone())
    }

    pub fn env_var(&self, name: &str) -> Option<&str> {
        self.env
            .iter()
            .rfind(|(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }

    /// The program whose settings the user can change.
    fn front(&self) -> &'static Program {
        self.program.front.unwrap_or(self.program)
    }
}
