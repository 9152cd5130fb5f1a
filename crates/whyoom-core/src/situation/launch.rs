//! Settles the engine, its version and its settings.

use std::collections::BTreeMap;

use super::Situation;
use super::lookup::Distance;
use crate::account::usual;
use crate::engine::Engine;
use crate::engines::has_extensible_cache;
use crate::facts::{Fact, Quantity, Seen, Sign, Source};
use crate::incident::Command;
use crate::launch::{Launch, Service, Setting, Settings};
use crate::machine::Platform;
use crate::text::Span;

/// A wrapper, and the engine whose lines it passes on.
const WRAPPERS: [(Engine, Engine); 4] = [
    (Engine::Ollama, Engine::LlamaCpp),
    (Engine::LmStudio, Engine::LlamaCpp),
    (Engine::NanoLlm, Engine::Mlc),
    (Engine::Transformers, Engine::Pytorch),
];

impl Situation {
    pub(super) fn settle_launch(&mut self, commands: Vec<Command>, log: &str) {
        let named = self.most_named_engine();
        self.command = commands.into_iter().min_by_key(|command| {
            let distance = self.distance(command.launch.span, Source::Program);
            let is_another = named.is_some_and(|named| named.value != command.launch.value.engine);
            (
                is_another,
                !matches!(distance, Distance::Before(_)),
                distance,
            )
        });
        let typed = self.command.as_ref().map(|command| &command.launch);
        self.named_engine = typed
            .map(|launch| launch.map(|launch| launch.engine))
            .or(named);
        let Some(engine) = self.named_engine.map(|named| named.value) else {
            return;
        };
        let mut launch = typed.map_or_else(|| Launch::new(engine), |launch| launch.value.clone());
        launch.settings.fill_from(&self.printed_settings(engine));
        launch.settings.fill_from(&self.said_settings());
        let version = self.nearest(move |fact| match fact {
            Fact::EngineVersion(of, version) if *of == engine => Some(*version),
            _ => None,
        });
        if let Some(version) = version {
            launch.take_version(version.value, log);
        }
        self.launch = Some(launch);
        self.note_another_engine(engine);
    }

    /// A wrapper's lines stand beside those of the engine inside it, and a server's beside PyTorch's.
    fn most_named_engine(&self) -> Option<Seen<Engine>> {
        let mut votes = BTreeMap::<Engine, Seen<usize>>::new();
        for fact in &self.facts {
            let (Fact::Engine(engine) | Fact::EngineVersion(engine, _)) = fact.value else {
                continue;
            };
            let vote = votes.entry(engine).or_insert(fact.with(0));
            if fact.source < vote.source {
                *vote = fact.with(vote.value);
            }
            vote.value += 1;
        }
        for (wrapper, inner) in WRAPPERS {
            if votes.contains_key(&wrapper)
                && let Some(inherited) = votes.remove(&inner)
            {
                votes.entry(wrapper).and_modify(|vote| {
                    (vote.value, vote.source) = (
                        vote.value + inherited.value,
                        vote.source.min(inherited.source),
                    );
                });
            }
        }
        // Xinference only starts one of the others.
        let rank = |(engine, vote): &(Engine, Seen<usize>)| {
            let earlier = std::cmp::Reverse(vote.span.start);
            (
                !engine.is_library(),
                *engine != Engine::Xinference,
                std::cmp::Reverse(vote.source),
                vote.value,
                earlier,
            )
        };
        votes
            .into_iter()
            .max_by_key(rank)
            .map(|(engine, vote)| vote.with(engine))
    }

    fn printed_settings(&self, engine: Engine) -> Settings {
        let printed = self.all(|fact| match fact {
            Fact::Setting(name, value) => Some((name, value)),
            _ => None,
        });
        let mut printed: Vec<_> = printed.collect();
        printed
            .sort_by_key(|setting| std::cmp::Reverse(self.distance(setting.span, setting.source)));
        // A script's own `dtype` or `quantization` has no flag table, but still sizes the weights.
        let table = if engine.is_library() || engine == Engine::Xinference {
            Engine::Vllm
        } else {
            engine
        };
        let mut settings = Settings::default();
        for (name, value) in printed.iter().map(|setting| setting.value) {
            if settings.set(table, name, value).is_none()
                && WRAPPERS.contains(&(engine, Engine::LlamaCpp))
                && engine != Engine::Ollama
            {
                settings.set(Engine::LlamaCpp, name, value);
            }
        }
        settings
    }

    fn said_settings(&self) -> Settings {
        let said = |quantity| self.count(quantity).map(|count| count.value);
        Settings {
            context: said(Quantity::SaidContext),
            share: said(Quantity::SaidSharePermille).map(|permille| permille as f64 / 1000.0),
            tensor_parallel: said(Quantity::SaidRanks),
            ..Settings::default()
        }
    }

    /// How the server is run, which decides how it is restarted.
    pub(super) fn settle_service(&mut self) {
        let service = match self.platform {
            _ if self.has_command() && !self.runs_as_a_service() || self.shows(Sign::Container) => {
                return;
            }
            Platform::Apple => Service::MacApplication,
            _ if self.on_windows() => Service::WindowsApplication,
            _ if self.shows(Sign::Unit) => Service::Unit,
            _ => return,
        };
        if let Some(launch) = &mut self.launch {
            launch.service.get_or_insert(service);
        }
    }

    /// The command in the text only talks to a server.
    fn runs_as_a_service(&self) -> bool {
        self.launch
            .as_ref()
            .is_some_and(|launch| launch.engine == Engine::Ollama)
    }

    fn note_another_engine(&mut self, engine: Engine) {
        let given = self.facts.iter().find_map(|fact| match fact.value {
            Fact::Engine(given) if fact.source == Source::Flag && given != engine => Some(given),
            _ => None,
        });
        if let Some(given) = given {
            self.conflicts.push(format!(
                "You gave {given} as the engine, but the text is from {engine}. whyoom used the text."
            ));
        }
    }

    /// The share was set to leave room for something else. SGLang's own default goes down to 0.6 on a small card.
    pub fn has_low_share(&self) -> bool {
        const SGLANG_LEAST_DEFAULT: f64 = 0.6;
        let is_typed = self
            .command
            .as_ref()
            .is_some_and(|command| command.launch.value.settings.share.is_some());
        let low = if self.engine() == Some(Engine::Sglang) && !is_typed {
            SGLANG_LEAST_DEFAULT
        } else {
            usual::LOW_SHARE
        };
        self.fills_its_share()
            && self
                .setting(|settings| &settings.share)
                .is_some_and(|share| share < low)
    }

    /// From 0.34 vLLM checks the context twice, and the pool that it names at first shrinks again after warm-up.
    pub fn pool_may_shrink(&self) -> bool {
        let is_extensible = self
            .launch
            .as_ref()
            .is_some_and(|launch| launch.version.is_some() && has_extensible_cache(launch));
        is_extensible && self.verdict(&[Sign::ContextExceedsCache]).is_some()
    }

    /// Where the input gives a setting: in the command, or in what the engine printed or the person said.
    pub fn setting_seen(&self, setting: Setting) -> Option<Seen<()>> {
        if let Some(command) = &self.command
            && let Some((_, span)) = command.sites.iter().find(|(site, _)| *site == setting)
        {
            return Some(Seen {
                value: (),
                span: *span,
                source: Source::Program,
            });
        }
        let engine = self.engine()?;
        self.nearest(move |fact| {
            let gives_it = match fact {
                Fact::Setting(name, value) => {
                    Settings::default().set(engine, name, value) == Some(setting)
                }
                Fact::Count(Quantity::SaidContext | Quantity::TokensNeeded, _) => {
                    setting == Setting::Context
                }
                Fact::Count(Quantity::SaidSharePermille, _) => setting == Setting::Share,
                _ => false,
            };
            gives_it.then_some(())
        })
    }

    pub fn span_of(&self, setting: Setting) -> Option<Span> {
        self.setting_seen(setting).map(|seen| seen.span)
    }
}
