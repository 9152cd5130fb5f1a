//! A command as a process is given it: words and variables, with no shell. Remedies are applied to those directly.

use std::ops::Range;

use crate::engine::Engine;
use crate::engines::SECRETS;
use crate::launch::flags::is_variable;
use crate::launch::source::Place;
use crate::launch::{Launch, Program, Remedy, Setting, Settings, quoted, without_secrets};
use crate::text::secrets::Rule;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// Only those that concern its engine. They may hold secrets.
    pub variables: Vec<(String, String)>,
    pub words: Vec<String>,
    /// The secret values of its whole environment, which a shell may have put in any word.
    pub secrets: Vec<String>,
}

impl Invocation {
    /// Keeps those of `environment` that set how the engine uses memory, and those that `is_wanted` picks.
    pub fn new(
        words: Vec<String>,
        environment: impl IntoIterator<Item = (String, String)>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let environment: Vec<(String, String)> = environment.into_iter().collect();
        let mut invocation = Self {
            variables: Vec::new(),
            secrets: SECRETS.values_with(&environment),
            words,
        };
        let Some(launch) = invocation.launch() else {
            return invocation;
        };
        let is_kept = |(name, value): &(String, String)| {
            let is_setting = || {
                let mut settings = Settings::default();
                settings.set(launch.engine, name, value).is_some()
            };
            let is_plain = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
            name.chars().all(is_plain)
                && (is_wanted(name) || name.ends_with("ALLOC_CONF") || is_setting())
        };
        invocation.variables = environment.into_iter().filter(is_kept).collect();
        invocation.variables.sort();
        invocation
    }

    /// As it would be typed.
    pub fn line(&self) -> String {
        self.typed_words().join(" ")
    }

    /// The line, with references in place of its secrets.
    pub fn printable(&self) -> String {
        self.without_secrets(&self.line())
    }

    /// For a command that was made from this one.
    pub fn without_secrets(&self, command: &str) -> String {
        let rule = Rule {
            known: &self.secrets,
            is_command: true,
            ..SECRETS
        };
        without_secrets(command, &rule)
    }

    pub fn launch(&self) -> Option<Launch> {
        let found = Launch::find(&self.line()).into_iter().next();
        found.or_else(|| self.bare_program().map(Launch::of))
    }

    /// In a text, a program's name with no flag is only a mention. Here it is the command.
    fn bare_program(&self) -> Option<&'static Program> {
        let names = self.words.iter();
        let names: Vec<&str> = names.filter_map(|word| word.rsplit('/').next()).collect();
        let is_last = |command: &str| names.ends_with(&command.split(' ').collect::<Vec<_>>());
        let syntaxes = Engine::ALL
            .iter()
            .map(|engine| &engine.description().syntax);
        let mut programs = syntaxes.flat_map(|syntax| syntax.programs.iter().copied());
        programs.find(|program| {
            is_last(program.command) && program.invocations.contains(&program.command)
        })
    }

    /// The variables, then the words.
    fn typed_words(&self) -> Vec<String> {
        let assignment = |name: &str, value: &str| format!("{name}={}", quoted(value));
        let is_name = |name: &str| {
            name.chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        let words = self.words.iter().map(|word| match word.split_once('=') {
            Some((name, value)) if is_name(name) && !value.is_empty() => assignment(name, value),
            _ => quoted(word),
        });
        let variables = self.variables.iter();
        variables
            .map(|(name, value)| assignment(name, value))
            .chain(words)
            .collect()
    }

    /// Where each of the words stands in the line.
    fn spans(&self) -> Vec<Range<usize>> {
        let mut start = 0;
        let spans = self.typed_words().into_iter().map(|word| {
            let span = start..start + word.len();
            start = span.end + 1;
            span
        });
        spans.collect::<Vec<_>>().split_off(self.variables.len())
    }

    /// This command with `remedies` applied. `known` is the same launch, with the version and settings that its engine
    /// has shown. `None` if a change cannot be made in the words or variables, or changes nothing.
    pub fn with(&self, known: &Launch, remedies: &[Remedy]) -> Option<Self> {
        let own = self.launch().filter(|own| own.container.is_none())?;
        // The words of `sh -c '…'` are another program's to read.
        let is_within_a_word =
            |span: &Range<usize>| span.start < own.span.start && own.span.start < span.end;
        if own.engine != known.engine || self.spans().iter().any(is_within_a_word) {
            return None;
        }
        let launch = Launch {
            version: known.version,
            settings: known.settings.clone(),
            ..own
        };
        let mut edited = self.clone();
        let changes = launch.changes(remedies);
        for (setting, value) in &changes {
            let spelled = match value {
                Some(value) => Some(launch.spelling(*setting, value)?),
                None => None,
            };
            edited.change(*setting, spelled)?;
        }
        for remedy in remedies {
            match remedy {
                Remedy::Env(name, value) => edited.set_variable(name, value),
                _ if remedy.changes(&launch).is_empty() => return None,
                _ => {}
            }
        }
        let (read_back, meant) = (edited.launch()?.settings, launch.with(remedies).settings);
        let is_as_meant = changes
            .iter()
            .all(|(setting, _)| read_back.get(*setting) == meant.get(*setting));
        (is_as_meant && edited != *self).then_some(edited)
    }

    /// Takes out every flag and variable that gives `setting`, and puts the new one in the place of the first.
    fn change(&mut self, setting: Setting, new: Option<(String, Option<String>)>) -> Option<()> {
        let (launch, spans, line) = (self.launch()?, self.spans(), self.line());
        let sites = launch.source.iter().flat_map(|source| &source.sites);
        let mut taken = vec![false; spans.len()];
        let mut old_flag = None;
        for site in sites.filter(|site| site.flag.1 == setting) {
            let name = site.name(&line);
            match site.place {
                Place::Group => return None,
                Place::Variable => self.variables.retain(|(own, _)| *own != name),
                Place::Argument => old_flag = site.value.is_some().then_some((name, site.flag)),
            }
            for (span, is_taken) in spans.iter().zip(&mut taken) {
                *is_taken |= span.start < site.whole.end && site.whole.start < span.end;
            }
        }
        let first = taken.iter().position(|is_taken| *is_taken);
        let place = first.filter(|index| self.words[*index].starts_with('-'));
        let mut taken = taken.into_iter();
        self.words.retain(|_| taken.next() != Some(true));
        let Some((name, value)) = new else {
            return Some(());
        };
        if is_variable(&name) {
            self.set_variable(&name, value.as_deref().unwrap_or("1"));
            return Some(());
        }
        if !name.starts_with('-') {
            return None;
        }
        // The user's own name for the flag is kept.
        let is_same = |flag| {
            launch
                .program
                .dialect
                .flag(&name)
                .is_some_and(|new| std::ptr::eq(new, flag))
        };
        let kept = old_flag.filter(|(_, flag)| value.is_some() && is_same(*flag));
        let name = kept.map_or(name.clone(), |(old, _)| old);
        let parts = [name]
            .into_iter()
            .chain(value)
            .collect::<Vec<_>>()
            .join(" ");
        let place = place.unwrap_or(self.words.len());
        self.words
            .splice(place..place, parts.split(' ').map(str::to_owned));
        Some(())
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        // An `env NAME=…` among the words would beat it.
        let assignment = format!("{name}=");
        self.words.retain(|word| !word.starts_with(&assignment));
        self.variables.retain(|(own, _)| own != name);
        self.variables.push((name.to_owned(), value.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(command: &str, environment: &[(&str, &str)], remedies: &[Remedy]) -> Option<String> {
        let environment = environment
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let invocation = Invocation::new(shlex::split(command).unwrap(), environment, |_| false);
        let edited = invocation.with(&invocation.launch()?, remedies)?;
        Some(edited.line())
    }

    #[test]
    fn a_flag_is_changed_where_it_stands_and_other_words_stay_whole() {
        assert_eq!(
            edited(
                "nice llama-server -m 'my model.gguf' -c 65536 --alias '$(id); x' -ngl 99",
                &[("HOME", "/home/user")],
                &[Remedy::Context(8192), Remedy::AutomaticPlacement]
            )
            .unwrap(),
            "nice llama-server -m 'my model.gguf' -c 8192 --alias '$(id); x'"
        );
        assert_eq!(
            edited(
                "vllm serve Qwen/Qwen3-8B --max-model-len=40960",
                &[],
                &[Remedy::Context(4096), Remedy::Share(0.8)]
            )
            .unwrap(),
            "vllm serve Qwen/Qwen3-8B --max-model-len 4096 --gpu-memory-utilization 0.8"
        );
    }

    #[test]
    fn a_variable_is_changed_wherever_it_was_set() {
        let shorter = [Remedy::Context(8192)];
        assert_eq!(
            edited(
                "ollama serve",
                &[("OLLAMA_CONTEXT_LENGTH", "65536")],
                &shorter
            )
            .unwrap(),
            "OLLAMA_CONTEXT_LENGTH=8192 ollama serve"
        );
        assert_eq!(
            edited(
                "env OLLAMA_CONTEXT_LENGTH=65536 ollama serve",
                &[],
                &shorter
            )
            .unwrap(),
            "OLLAMA_CONTEXT_LENGTH=8192 env ollama serve"
        );
    }

    #[test]
    fn a_script_a_container_and_a_clients_option_are_left_alone() {
        let shorter = [Remedy::Context(8192)];
        for command in [
            "sh -c 'llama-server -m a.gguf -c 65536'",
            "docker run --gpus all vllm/vllm-openai --model Qwen/Qwen3-8B",
            "llama-server -m a.gguf -c 8192",
        ] {
            assert_eq!(edited(command, &[], &shorter), None, "{command}");
        }
        assert_eq!(edited("ollama serve", &[], &[Remedy::GpuLayers(9)]), None);
    }
}
