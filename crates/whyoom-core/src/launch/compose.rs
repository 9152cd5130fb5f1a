//! A whole command for a launch that is known only from the arguments that its engine printed.

use super::flags::is_variable;
use super::{Launch, ProgramKind, Remedy, Setting};

/// An engine prints its defaults too, and a release may refuse the flag for one. So only these settings are carried
/// over, and not at the values given here.
const CARRIED: &[(Setting, &[&str])] = &[
    (Setting::Revision, &["main"]),
    (Setting::RemoteCode, &["false"]),
    (Setting::Projector, &[]),
    (Setting::Dtype, &["bfloat16"]),
    (Setting::Quantisation, &[]),
    (Setting::TensorParallel, &["1"]),
    (Setting::PipelineParallel, &["1"]),
    (Setting::DataParallel, &["1"]),
    (Setting::SpreadExperts, &["false"]),
    (Setting::DataParallelAttention, &["false"]),
    (Setting::Context, &["0"]),
    (Setting::Share, &[]),
    (Setting::Sequences, &[]),
    (Setting::BatchTokens, &[]),
    (Setting::GpuLayers, &[]),
    (Setting::CpuExpertLayers, &["0"]),
    (Setting::CpuOffload, &["0"]),
    (Setting::CacheType, &["f16"]),
    (Setting::CacheTypeV, &["f16"]),
    (Setting::FlashAttention, &["false"]),
    (Setting::Graphs, &["true"]),
    (Setting::VisionOnGpu, &["true"]),
];

impl Launch {
    /// The command with `remedies` applied: the user's own where we have it, and else one made from the settings.
    pub fn command(&self, remedies: &[Remedy]) -> Option<String> {
        if self.has_command() {
            return self.edit(remedies);
        }
        let composed = match self.program.edit {
            Some(edit) => edit(self, remedies)?,
            None => self.composed(remedies)?,
        };
        Some(self.printable(&composed))
    }

    fn composed(&self, remedies: &[Remedy]) -> Option<String> {
        if self.program.kind != ProgramKind::Command
            || remedies
                .iter()
                .any(|remedy| remedy.container_option().is_some())
        {
            return None;
        }
        let (after, changes) = (self.with(remedies), self.changes(remedies));
        let model = after
            .settings
            .model
            .as_deref()
            .filter(|model| !model.starts_with('-'))?;
        let mut spelled = Vec::new();
        for (setting, defaults) in CARRIED {
            let is_changed = changes.iter().any(|(changed, _)| changed == setting);
            let value = after
                .settings
                .get(*setting)
                .filter(|value| !is_changed && !defaults.contains(&value.as_str()));
            spelled.extend(value.and_then(|value| after.spelling(*setting, &value)));
        }
        for (setting, value) in changes {
            if let Some(value) = value.filter(|_| setting != Setting::Model) {
                spelled.push(after.spelling(setting, &value)?);
            }
        }
        for remedy in remedies {
            if let Remedy::Env(name, value) = remedy {
                spelled.push(((*name).to_owned(), Some(value.clone())));
            }
        }
        let named = if self.program.positional_model {
            (String::new(), Some(model.to_owned()))
        } else {
            after.spelling(Setting::Model, model)?
        };
        let (mut variables, mut arguments) = (Vec::new(), vec![self.program.command.to_owned()]);
        let notation = self.program.dialect.notation;
        let mut pairs = Vec::new();
        for (name, value) in [named].into_iter().chain(spelled) {
            let value = value.as_deref().map(quoted);
            match (name.split_once('.'), &value) {
                (Some((_, key)), Some(value)) if notation.pairs_flag().is_some() => {
                    pairs.push(format!("{key}={value}"))
                }
                _ if is_variable(&name) => variables.push(notation.write(&name, value.as_deref())),
                _ => arguments.push(
                    notation
                        .write(&name, value.as_deref())
                        .trim_start()
                        .to_owned(),
                ),
            }
        }
        if let Some(flag) = notation.pairs_flag().filter(|_| !pairs.is_empty()) {
            arguments.push(format!("{flag} {}", quoted(&pairs.join(";"))));
        }
        Some([variables, arguments].concat().join(" "))
    }
}

/// One word of shell.
pub fn quoted(value: &str) -> String {
    if !value.is_empty()
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.,:/=@+".contains(c))
    {
        return value.to_owned();
    }
    shlex::try_quote(value).unwrap_or_default().into_owned()
}
