//! One thing that the person can do.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Fix {
    pub summary: String,
    /// Ready to paste.
    pub command: Option<String>,
    /// Shows that the fix took effect.
    pub check: Option<String>,
    pub undo: Option<String>,
    pub needs: Vec<Need>,
    /// The ledger finds this fix, alone, to be enough.
    pub checked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Root,
    Reboot,
}

pub fn advice(summary: impl Into<String>) -> Fix {
    Fix {
        summary: summary.into(),
        ..Fix::default()
    }
}

pub fn run(summary: impl Into<String>, command: impl Into<String>) -> Fix {
    Fix {
        command: Some(command.into()),
        ..advice(summary)
    }
}

impl Fix {
    pub(super) fn confirmed_by(self, command: impl Into<String>) -> Self {
        Self {
            check: Some(command.into()),
            ..self
        }
    }

    pub(super) fn undone_by(self, command: impl Into<String>) -> Self {
        Self {
            undo: Some(command.into()),
            ..self
        }
    }

    pub(super) fn calculated(self) -> Self {
        Self {
            checked: true,
            ..self
        }
    }

    pub(super) fn beside_the_holder(mut self) -> Self {
        self.summary
            .insert_str(0, "To run now, without stopping anything: ");
        self
    }

    pub(super) fn needing_root(mut self) -> Self {
        self.needs.push(Need::Root);
        self
    }

    pub(super) fn then_reboot(mut self) -> Self {
        self.needs.push(Need::Reboot);
        self
    }
}
