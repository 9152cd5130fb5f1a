//! The parser and editor of commands, given the engines' syntax.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::engine::{Engine, Version};
use crate::launch::{
    ChoiceError, Launch, Lexicon, Program, Remedy, Setting, Settings, Surroundings,
};
use crate::text::secrets::Rule;

/// The rule for a text that may be about any engine.
pub const SECRETS: Rule<'static> = Rule {
    is_setting: &is_setting,
    ..Rule::PLAIN
};

fn is_setting(name: &str) -> bool {
    static VARIABLES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let syntaxes = Engine::ALL
            .iter()
            .map(|engine| &engine.description().syntax);
        let programs = syntaxes.flat_map(|syntax| syntax.programs);
        programs
            .flat_map(|program| program.dialect.variables())
            .collect()
    });
    VARIABLES.contains(name)
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    Lexicon::new(
        Engine::ALL
            .iter()
            .map(|engine| &engine.description().syntax)
            .collect(),
    )
});

impl Engine {
    pub(super) fn usual_program(self) -> &'static Program {
        self.description().syntax.programs[0]
    }
}

impl Launch {
    /// A launch known only from what its engine printed.
    pub fn new(engine: Engine) -> Self {
        Self::of(engine.usual_program())
    }

    /// For a llama.cpp of unknown build. Later builds reserve less for logits, so what fits this one fits them.
    pub(crate) fn assume_cautious_build(&mut self) {
        if self.engine == Engine::LlamaCpp {
            self.version.get_or_insert(Version::Build(9000));
        }
    }

    /// The launch commands in a script, a post or a log, in order.
    pub fn find(text: &str) -> Vec<Self> {
        LEXICON.launches(text, &Surroundings::default())
    }

    /// Every launch of a text that must have one, with what a manifest takes from other files.
    pub fn all(
        text: &str,
        surroundings: &Surroundings,
        assumptions: &mut Vec<String>,
    ) -> Result<Vec<Self>, ChoiceError> {
        LEXICON.all(text, surroundings, assumptions)
    }

    /// The launch with this number, counting from 1; else the first that names a model.
    pub fn choose(
        text: &str,
        number: Option<usize>,
        assumptions: &mut Vec<String>,
    ) -> Result<Self, ChoiceError> {
        LEXICON.choose(text, number, assumptions)
    }

    /// Takes the settings of the YAML file that the command names. The command's own win.
    pub fn take_options(&mut self, yaml: &str) -> Result<(), String> {
        self.take_options_in(self.engine.usual_program().dialect, yaml)
    }
}

impl Settings {
    /// Reads one of the arguments that an engine prints, such as `max_model_len` and `8192`, or one of its variables.
    pub fn set(&mut self, engine: Engine, key: &str, value: &str) -> Option<Setting> {
        engine.usual_program().dialect.read(self, key, value)
    }
}

impl Remedy {
    /// The flags or variables that make this change, for when there is no command to edit.
    pub fn spell(&self, engine: Engine, version: Option<Version>) -> Option<String> {
        self.spell_for(&Launch {
            version,
            ..Launch::new(engine)
        })
    }
}
