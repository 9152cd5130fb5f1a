//! What a recording leaves out of the command and its output.

use super::{Record, Recording};
use crate::engines::SECRETS;
use crate::text::secrets::Rule;

impl Recording {
    /// Takes secret values that the command or its output may hold with nothing to show it.
    pub fn withhold(&mut self, values: &[String]) {
        self.secrets.extend_from_slice(values);
    }

    /// Records for a stretch of output, without its secrets. Those are then withheld from later output too.
    pub fn output_records(&mut self, first_line: u64, bytes: &[u8]) -> Vec<Record> {
        self.secrets = self.rule().secrets_and_values(&uncoloured(bytes)).1;
        Record::of_output(first_line, &self.shown_output(bytes))
    }

    pub(super) fn shown_output(&self, bytes: &[u8]) -> String {
        self.rule().redact(&uncoloured(bytes))
    }

    pub(super) fn shown_command(&self) -> Option<String> {
        let rule = Rule {
            is_command: true,
            ..self.rule()
        };
        Some(rule.redact(self.start.command.as_deref()?))
    }

    fn rule(&self) -> Rule<'_> {
        Rule {
            known: &self.secrets,
            ..SECRETS
        }
    }
}

/// A colour code may part a secret from its name. Each line is stripped alone, so a broken code cannot swallow the next.
fn uncoloured(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines = text
        .split('\n')
        .map(|line| anstream::adapter::strip_str(line).to_string());
    lines.collect::<Vec<_>>().join("\n")
}
