//! Divides facts into boots and runs, and chooses the run to explain: the last that went wrong.

use crate::facts::{Fact, Figure, Place, Seen, Sign, Source, Stage};
use crate::launch::{Launch, ProgramKind, Setting};
use crate::text::{Document, Origin, Span, Voice};

/// Lines this many days apart are of different runs. Two clocks in different time zones may differ by one.
const DAYS_APART: u16 = 2;

/// A verdict, its two figures, and a word or two that something failed.
const LONGEST_ECHO: usize = 6;

/// A launch command in the text.
#[derive(Clone)]
pub struct Command {
    pub launch: Seen<Launch>,
    /// Where it gives each setting that a report may quote.
    pub sites: Vec<(Setting, Span)>,
}

impl Command {
    /// Each also counts as the start of a run, and its container's limit as a fact.
    pub(super) fn find(document: &Document, facts: &mut Vec<Seen<Fact>>) -> Vec<Self> {
        let mut commands = Vec::new();
        for value in Launch::find(document.written()) {
            let Some(span) = document.span_of_written(value.span.clone()) else {
                continue;
            };
            if document
                .block_of(span)
                .is_some_and(|block| block.voice == Voice::Reply)
            {
                continue;
            }
            let site =
                |setting| Some((setting, document.span_of_written(value.span_of(setting)?)?));
            let sites = [Setting::Model, Setting::Context, Setting::Share]
                .into_iter()
                .filter_map(site)
                .collect();
            let launch = Seen {
                value,
                span,
                source: Source::Program,
            };
            if let Some(limit) = launch
                .value
                .container
                .as_ref()
                .and_then(|container| container.memory)
            {
                facts.push(launch.with(Fact::Size(Figure::CgroupLimit, Place::Host, limit)));
            }
            if launch.value.program.kind != ProgramKind::Runner {
                facts.push(launch.with(Fact::RunStarted));
            }
            commands.push(Self { launch, sites });
        }
        facts.sort_by_key(|fact| (fact.span.start, fact.value != Fact::RunStarted));
        commands
    }
}

/// One run's facts, with all that holds for every run of its boot.
pub struct Run {
    pub facts: Vec<Seen<Fact>>,
    pub commands: Vec<Command>,
    /// Where its own lines lie in the document.
    pub text: std::ops::Range<usize>,
}

/// How a run ended, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// Nothing shows that it did any work.
    #[default]
    Empty,
    CutShort,
    Healthy,
    Slow,
    /// It failed, and does not say why.
    Vague,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct Stretch {
    /// Indices of its own facts.
    own: Vec<usize>,
    /// Indices of the facts that stand for its clients' commands.
    clients: Vec<usize>,
    /// How many boots ago it ran.
    pub age: u32,
    pub outcome: Outcome,
    /// The first line that shows it going wrong.
    pub trouble: Option<Span>,
    /// An error that the engine may yet go on from.
    is_passing: bool,
    has_start: bool,
    has_engine: bool,
    failed_on: Origin,
}

pub struct Runs {
    facts: Vec<Seen<Fact>>,
    commands: Vec<Command>,
    /// Each fact's age in boots and its rank, and whether it holds for every run of its boot.
    placings: Vec<Placing>,
    pub stretches: Vec<Stretch>,
    pub chosen: usize,
}

#[derive(Clone, Copy)]
struct Placing {
    age: u32,
    origin: Origin,
    is_shared: bool,
}

impl Runs {
    pub(super) fn divide(
        document: &Document,
        facts: Vec<Seen<Fact>>,
        commands: Vec<Command>,
    ) -> Self {
        let last_boots: std::collections::BTreeMap<usize, u32> = document
            .blocks()
            .iter()
            .map(|block| (block.file, block.origin.boot))
            .collect();
        let place = |fact: &Seen<Fact>| {
            let block = document.block_of(fact.span);
            let is_monitors = block.is_none_or(|block| block.voice == Voice::Monitor);
            Placing {
                age: block.map_or(0, |block| last_boots[&block.file] - block.origin.boot),
                origin: block.map(|block| block.origin).unwrap_or_default(),
                is_shared: is_monitors
                    || fact.source != Source::Program
                    || fact.value.outlasts_a_run(),
            }
        };
        let placings: Vec<Placing> = facts.iter().map(place).collect();
        let mut runs = Self {
            facts,
            commands,
            placings,
            stretches: Vec::new(),
            chosen: 0,
        };
        runs.split();
        runs.join_fragments();
        runs.chosen = runs.choose();
        runs
    }

    fn split(&mut self) {
        let mut order: Vec<usize> = (0..self.facts.len()).collect();
        order.sort_by_key(|index| std::cmp::Reverse(self.placings[*index].age));
        for index in order {
            let (fact, placing) = (&self.facts[index], self.placings[index]);
            let goes_on = self.stretches.last().is_some_and(|last| {
                last.age == placing.age && !last.is_ended_by(&fact.value, placing)
            });
            if !goes_on {
                self.stretches.push(Stretch {
                    age: placing.age,
                    ..Stretch::default()
                });
            }
            let last = self.stretches.len() - 1;
            self.stretches[last].has_engine |= matches!(
                fact.value,
                Fact::Engine(_) | Fact::Symptom(_) | Fact::Refused(..)
            );
            if !placing.is_shared {
                self.stretches[last].add(index, fact, placing.origin);
            }
        }
        if self.stretches.last().is_none_or(|last| last.age > 0) {
            self.stretches.push(Stretch::default());
        }
    }

    /// In a post, the command often follows its error, and the kernel's lines come before the log that they ended.
    fn join_fragments(&mut self) {
        let facts = &self.facts;
        for later in std::mem::take(&mut self.stretches) {
            let Some(earlier) = self
                .stretches
                .last_mut()
                .filter(|earlier| earlier.age == later.age)
            else {
                self.stretches.push(later);
                continue;
            };
            let is_echo = later.echoes(earlier, facts);
            let is_headless =
                !earlier.has_start && matches!(later.outcome, Outcome::CutShort | Outcome::Vague);
            if !is_echo && !is_headless && later.outcome != Outcome::Empty {
                self.stretches.push(later);
                continue;
            }
            // An echo is no second attempt, which would make the first one's figures stale.
            let starts = |index: &usize| is_echo && facts[*index].value == Fact::RunStarted;
            let (starts, others): (Vec<usize>, Vec<usize>) =
                later.own.into_iter().partition(starts);
            earlier.clients.extend(starts);
            earlier.own.extend(others);
            earlier.has_start |= later.has_start;
            earlier.has_engine |= later.has_engine;
        }
    }

    /// An error that says nothing gives way to an earlier one that does, as a client's does to its server's. What the
    /// kernel alone reported before a reboot is of no run that the text goes on to show.
    fn choose(&self) -> usize {
        let is_engine_since = self
            .stretches
            .iter()
            .any(|run| run.age == 0 && (run.has_engine || run.outcome > Outcome::Empty));
        let eligible = self
            .stretches
            .iter()
            .enumerate()
            .filter(|(_, run)| run.age == 0 || run.has_engine || !is_engine_since);
        let rank = |(_, run): &(usize, &Stretch)| {
            let went_wrong = run.outcome > Outcome::Healthy;
            (
                went_wrong,
                std::cmp::Reverse(run.age),
                run.outcome.max(Outcome::Healthy),
            )
        };
        eligible.max_by_key(rank).map_or(0, |(index, _)| index)
    }

    /// The facts of one run. Only the chosen one has what people and flags say of the failure.
    pub fn run(&self, number: usize) -> Run {
        let stretch = &self.stretches[number];
        let holds = |index: &usize| {
            let (fact, placing) = (&self.facts[*index], self.placings[*index]);
            let is_of_the_machine = fact.source != Source::Program
                && !matches!(fact.value, Fact::Xid(_) | Fact::Sign(_));
            let is_of_every_run = fact.value.outlasts_a_run() || number == self.chosen;
            placing.is_shared
                && is_of_every_run
                && (placing.age == stretch.age || fact.source > Source::Quoted || is_of_the_machine)
        };
        let mut indices: Vec<usize> = (0..self.facts.len())
            .filter(holds)
            .chain(self.of_the_failed_rank(stretch))
            .collect();
        indices.sort_unstable();
        let is_own = |command: &&Command| {
            stretch
                .own
                .iter()
                .chain(&stretch.clients)
                .any(|index| self.facts[*index].span == command.launch.span)
        };
        let mut commands: Vec<Command> = self.commands.iter().filter(is_own).cloned().collect();
        // A service is restarted with the command that it had.
        if commands.is_empty() {
            commands.clone_from(&self.commands);
        }
        let span = |index: &usize| self.facts[*index].span;
        let text = stretch.own.first().map_or(0, |first| span(first).start)
            ..stretch.own.last().map_or(0, |last| span(last).end);
        Run {
            text,
            facts: indices
                .into_iter()
                .map(|index| self.facts[index].clone())
                .collect(),
            commands,
        }
    }

    /// Each rank prints figures of its own GPU, so those of the rank that failed first replace the others'.
    fn of_the_failed_rank<'a>(&'a self, stretch: &'a Stretch) -> impl Iterator<Item = usize> + 'a {
        let figure = |index: usize| match self.facts[index].value {
            Fact::Size(figure, Place::Device, _) => Some(figure),
            _ => None,
        };
        let rank = |index: usize| self.placings[index].origin.rank;
        let failed = stretch.failed_on.rank;
        let mut its_own: Vec<Figure> = Vec::new();
        for found in stretch
            .own
            .iter()
            .filter(|index| failed.is_some() && rank(**index) == failed)
            .filter_map(|index| figure(*index))
        {
            if !its_own.contains(&found) {
                its_own.push(found);
            }
        }
        stretch.own.iter().copied().filter(move |index| {
            let is_anothers = rank(*index).is_some() && rank(*index) != failed;
            !(is_anothers && figure(*index).is_some_and(|figure| its_own.contains(&figure)))
        })
    }

    pub fn facts(&self) -> &[Seen<Fact>] {
        &self.facts
    }
}

impl Stretch {
    /// A client prints its server's verdict or error again, with no work of its own.
    fn echoes(&self, server: &Self, facts: &[Seen<Fact>]) -> bool {
        let own = self.own.iter().map(|index| &facts[*index].value);
        let is_telling = |fact: &&Fact| {
            matches!(
                fact,
                Fact::Size(..) | Fact::Reached(_) | Fact::Refused(..) | Fact::Sign(_)
            )
        };
        let is_vague = |fact: &&Fact| matches!(fact, Fact::Sign(sign) if sign.is_vague());
        // A refusal with a size may well be a second try's.
        let is_an_error = |fact: &&Fact| match fact {
            Fact::Sign(sign) => sign.is_verdict() || *sign == Sign::Spilled,
            Fact::Refused(_, request) => request.is_none(),
            _ => false,
        };
        let own: Vec<&Fact> = own
            .filter(is_telling)
            .filter(|fact| !is_vague(fact))
            .take(LONGEST_ECHO + 1)
            .collect();
        let is_known = |fact: &&Fact| {
            // `ollama ps` has its own words for what the server's log shows.
            **fact == Fact::Sign(Sign::Spilled) && server.outcome == Outcome::Slow
                || server.own.iter().any(|index| facts[*index].value == **fact)
        };
        own.len() <= LONGEST_ECHO && own.iter().any(is_an_error) && own.iter().all(is_known)
    }

    fn is_ended_by(&self, fact: &Fact, placing: Placing) -> bool {
        let is_long_after = self
            .failed_on
            .days_until(placing.origin)
            .is_some_and(|days| days >= DAYS_APART);
        match fact {
            _ if placing.is_shared => false,
            Fact::RunStarted => self.outcome >= Outcome::Healthy,
            Fact::LoadStarted => self.outcome >= Outcome::Vague && !self.is_passing,
            _ => self.outcome == Outcome::Failed && is_long_after,
        }
    }

    fn add(&mut self, index: usize, fact: &Seen<Fact>, origin: Origin) {
        self.own.push(index);
        let (outcome, is_passing) = match fact.value {
            Fact::RunStarted | Fact::LoadStarted => return self.has_start = true,
            Fact::Sign(Sign::Retrying) => return self.go_on(Outcome::CutShort),
            Fact::Reached(stage) => {
                let outcome = if stage == Stage::Serving {
                    Outcome::Healthy
                } else {
                    Outcome::CutShort
                };
                if self.is_passing {
                    return self.go_on(outcome);
                }
                (outcome, false)
            }
            Fact::Sign(Sign::Spilled | Sign::Preempted) => (Outcome::Slow, false),
            Fact::Offloaded(placed, all) if placed < all => (Outcome::Slow, false),
            Fact::Sign(Sign::PlainError | Sign::OtherError) => (Outcome::Failed, true),
            Fact::Sign(sign) if sign.is_vague() => (Outcome::Vague, true),
            Fact::Refused(Place::Device, None) => (Outcome::Vague, false),
            Fact::Sign(Sign::Killed) if !self.has_start => (Outcome::Vague, false),
            Fact::Sign(sign) if sign.is_trouble() => (Outcome::Failed, false),
            Fact::Refused(..) | Fact::Xid(_) => (Outcome::Failed, false),
            _ => return,
        };
        if outcome >= Outcome::Vague {
            self.is_passing = is_passing && (self.is_passing || self.outcome < Outcome::Vague);
        }
        if outcome > self.outcome {
            self.outcome = outcome;
            (self.trouble, self.failed_on) = (
                Some(fact.span).filter(|_| outcome > Outcome::Healthy),
                origin,
            );
        }
    }

    fn go_on(&mut self, outcome: Outcome) {
        (self.outcome, self.trouble, self.is_passing) = (outcome, None, false);
    }
}
