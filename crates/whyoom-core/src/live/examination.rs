//! One model of a running server, put through the usual diagnosis.

use super::holdings::Holdings;
use super::{LoadedModel, Placement, Server, Split, answers, restart};
use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::causes::Confidence;
use crate::engine::Engine;
use crate::facts::{Fact, Figure, Place, Quantity, Sign, Stage};
use crate::incident::{Clues, Incident};
use crate::launch::{Launch, Remedy};
use crate::ledger::{Ledger, Plan, Stated, Verdict};
use crate::machine::Machine;
use crate::model::Model;
use crate::report::{Report, ServerReport, diagnose};
use crate::text::{Excerpt, redact};

/// The file name under which readings are quoted.
const SOURCE: &str = "the server";
/// The engines admit no request to a cache that is fuller than about this.
const FULL: f64 = 0.95;

pub(super) struct Examination<'a> {
    pub server: &'a Server,
    pub loaded: &'a LoadedModel,
    pub launch: &'a Launch,
    pub model: Option<&'a Model>,
    pub holdings: Option<&'a Holdings>,
    pub ledger: Option<&'a Ledger<'a>>,
    pub placement: Option<Placement>,
}

/// A report for each model that the server has loaded. `machine` is the one that it runs on, if that is known.
pub fn examine(server: &Server, machine: Option<&Machine>) -> Vec<Report> {
    let status = &server.status;
    let is_idle = status.is_asleep || status.models.is_empty() && server.engine == Engine::Ollama;
    if is_idle {
        return vec![idle(server)];
    }
    let unnamed = [LoadedModel::default()];
    let models = if status.models.is_empty() {
        &unnamed[..]
    } else {
        &status.models
    };
    let reports = models.iter();
    reports
        .map(|loaded| examine_model(server, loaded, machine))
        .collect()
}

/// The report of the server that is worst off, with every server listed.
pub fn worst(reports: &[Report]) -> Report {
    let rank = |report: &&Report| match report.cause {
        Cause::NoFailure => 2,
        Cause::Undetermined => 1,
        _ => 0,
    };
    let Some(worst) = reports.iter().min_by_key(rank) else {
        return no_server();
    };
    let servers = reports.iter().flat_map(|report| report.servers.clone());
    Report {
        servers: servers.collect(),
        ..worst.clone()
    }
}

fn no_server() -> Report {
    let mut report = diagnose(&Incident::new(Clues::default()));
    report.leave_open("Found no Ollama, llama-server, vLLM or SGLang that this user runs.");
    report
}

fn idle(server: &Server) -> Report {
    let examination = Examination {
        server,
        loaded: &LoadedModel::default(),
        launch: &Launch::new(server.engine),
        model: None,
        holdings: None,
        ledger: None,
        placement: None,
    };
    let mut report = examination.diagnose();
    if server.status.has_answered {
        report.summary =
            "The server is up, with no model loaded. Use the model, and ask again.".into();
    } else {
        report.leave_open("The server does not say which models it has loaded.");
    }
    report.servers = vec![examination.outline(&report)];
    report
}

fn examine_model(server: &Server, loaded: &LoadedModel, machine: Option<&Machine>) -> Report {
    let process = server.process.as_ref();
    let mut launch = process
        .and_then(|process| process.invocation.launch())
        .unwrap_or_else(|| Launch::new(server.engine));
    launch.version = server.status.version;
    launch.assume_cautious_build();
    let mut reported = Default::default();
    for (name, value) in &server.status.settings {
        crate::launch::Settings::set(&mut reported, server.engine, name, value);
    }
    launch.settings.fill_from(&reported);
    launch.settings.model = loaded.name.clone().or(launch.settings.model);

    let by_name = || {
        let name = launch.settings.model.as_ref()?;
        Model::assumed(name, Some(server.engine), None)
    };
    let assumed = loaded.header.is_none().then(by_name).flatten();
    let model = loaded
        .header
        .as_ref()
        .or(assumed.as_ref().map(|(model, _)| model));
    let pids = match process {
        Some(process) if loaded.pids.is_empty() && server.status.models.len() <= 1 => {
            &process.family
        }
        _ => &loaded.pids,
    };
    let holdings = machine.map(|machine| Holdings::of(machine, pids, loaded.split));
    let known = model.zip(holdings.as_ref());
    if let (Some(context), Some((model, holdings))) = (loaded.context, known) {
        take_context(&mut launch, context, model, &holdings.before);
    }
    let ledger = known.map(|(model, holdings)| {
        Ledger::new(&launch, model, &holdings.before).with_stated(Stated {
            kv_tokens: server.status.cache.tokens,
            ..Stated::default()
        })
    });
    let is_placed =
        |holdings: &Holdings| server.engine.is_ggml() && !holdings.before.gpus.is_empty();
    let placement = known
        .zip(ledger.as_ref())
        .and_then(|((model, holdings), ledger)| {
            is_placed(holdings).then(|| Placement::of(ledger, &launch, model, holdings.held))?
        });
    let examination = Examination {
        server,
        loaded,
        launch: &launch,
        model,
        holdings: holdings.as_ref(),
        ledger: ledger.as_ref(),
        placement,
    };
    let mut report = examination.report();
    report
        .notes
        .extend(assumed.map(|(_, assumption)| assumption));
    report
}

/// The context in force beats the one that the command implies.
fn take_context(launch: &mut Launch, context: u64, model: &Model, machine: &Machine) {
    let sum = Ledger::new(launch, model, machine).plan().sum;
    if sum.context == context {
        return;
    }
    // Only a request or a Modelfile gives one of Ollama's models another context than the server's.
    if launch.engine == Engine::Ollama {
        launch.settings.context_parameter = Some(true);
    } else if launch.settings.context.is_some() {
        return;
    }
    *launch = launch.with(&[Remedy::Context(context * sum.context_slots.max(1))]);
}

impl Examination<'_> {
    pub fn plan(&self) -> Option<Plan> {
        let plan = match &self.placement {
            Some(placement) => placement.plan.clone(),
            None => self.ledger?.plan(),
        };
        (plan.sum.context > 0).then_some(plan)
    }

    /// Ollama's own figures for a model that is not wholly on a GPU: what is, and the whole.
    pub fn reported_split(&self) -> Option<Split> {
        self.loaded.split.filter(|split| !split.is_whole())
    }

    pub fn has_no_gpu(&self) -> bool {
        let finds_none = self
            .holdings
            .is_some_and(|holdings| holdings.before.gpus.is_empty());
        finds_none
            && self
                .loaded
                .split
                .is_none_or(|split| split.on_gpus == Bytes::ZERO)
    }

    pub fn is_cache_full(&self) -> bool {
        let cache = &self.server.status.cache;
        cache.usage >= Some(FULL) && cache.waiting > Some(0)
    }

    fn diagnose(&self) -> Report {
        let mut clues = Clues::default();
        if let Some(process) = &self.server.process {
            clues.add_log("its command", &Excerpt::of(&process.invocation.printable()));
        }
        clues.model = self.model.cloned();
        for ((text, facts), line) in self.readings().into_iter().zip(1..) {
            clues.add_reading(SOURCE, line, &text, facts);
        }
        for unread in &self.server.status.unread {
            clues.add_note(format!("Could not read {unread}."));
        }
        diagnose(&Incident::new(clues))
    }

    fn readings(&self) -> Vec<(String, Vec<Fact>)> {
        let (engine, status) = (self.server.engine, &self.server.status);
        let mut facts = vec![Fact::Engine(engine)];
        facts.extend(
            status
                .version
                .map(|version| Fact::EngineVersion(engine, version)),
        );
        facts.extend(status.has_answered.then_some(Fact::Reached(Stage::Serving)));
        let settings = status.settings.iter();
        facts
            .extend(settings.map(|(name, value)| Fact::Setting((*name).to_owned(), value.clone())));
        facts.extend(self.launch.settings.model.clone().map(Fact::ModelName));
        let mut readings = vec![(format!("{engine} is running"), facts)];
        if let Some(holdings) = self.holdings {
            readings.extend(gpu_readings(&holdings.before));
        }
        if let Some(Split { on_gpus, total }) = self.reported_split().filter(|_| !self.has_no_gpu())
        {
            let is_chosen = self.launch.settings.gpu_layers.is_some();
            readings.push((
                format!("/api/ps: {on_gpus} of the model's {total} is on the GPU"),
                Vec::from_iter((!is_chosen).then_some(Fact::Sign(Sign::Spilled))),
            ));
        } else if let Some(placement) = &self.placement {
            let text = format!("by the memory that it holds, {}", placement.in_words());
            readings.push((text, placement.facts()));
        }
        let cache = &status.cache;
        if self.is_cache_full() || cache.preemptions > Some(0) {
            let mut facts = vec![Fact::Sign(Sign::Preempted)];
            let running = cache.running.filter(|_| self.is_cache_full());
            facts.extend(running.map(|count| Fact::Count(Quantity::Running, count)));
            facts.extend(
                cache
                    .tokens
                    .map(|count| Fact::Count(Quantity::TokensHeld, count)),
            );
            readings.push((format!("/metrics: {}", answers::load(cache)), facts));
        }
        readings
    }

    fn report(&self) -> Report {
        let mut report = self.diagnose();
        match report.cause {
            Cause::CpuSpill => self.describe_spill(&mut report),
            Cause::NoFailure => self.describe_health(&mut report),
            Cause::KvCachePressure => {
                let fixes = report
                    .findings
                    .iter_mut()
                    .flat_map(|finding| &mut finding.fixes);
                fixes.for_each(|fix| *fix = restart::in_place(self.server, fix.clone()));
            }
            _ => report.leave_open("The server did not answer. It may still be loading."),
        }
        report.questions.clear();
        report.collect.clear();
        let plan = self.plan();
        let placement = self.placement.as_ref();
        let cache = &self.server.status.cache;
        let context = self
            .loaded
            .context
            .or(plan.as_ref().map(|plan| plan.sum.context));
        let has_gpu = self.ledger.filter(|_| !self.has_no_gpu());
        let by_the_sum = has_gpu.and_then(|ledger| ledger.max_context(&[]));
        // What runs wholly on the GPU fits there, whatever the sum says.
        let is_whole = placement.is_some_and(|placement| !placement.is_partial());
        let measured = self.holdings.and_then(|holdings| holdings.held.measured);
        let mut server = ServerReport {
            layers: placement.map(|placement| placement.layers),
            gpu_layers: placement.map(|placement| placement.on_gpus),
            gpu_bytes: measured.or(self.loaded.split.map(|split| split.on_gpus)),
            context,
            max_context: by_the_sum.max(context.filter(|_| is_whole)),
            kv_tokens: cache.tokens,
            kv_usage: cache.usage,
            devices: plan.map_or(Vec::new(), |plan| {
                plan.sum.gpus.into_iter().chain([plan.sum.host]).collect()
            }),
            ..self.outline(&report)
        };
        server.answers = answers::all(self, &server);
        report.servers = vec![server];
        report
    }

    fn outline(&self, report: &Report) -> ServerReport {
        let root = report.findings.first();
        ServerReport {
            engine: self.server.engine,
            pid: self.server.process.as_ref().map(|process| process.pid),
            address: self.server.address.clone(),
            model: (self.launch.settings.model.as_ref()).map(|name| redact(name).to_string()),
            cause: report.cause,
            summary: report.summary.clone(),
            layers: None,
            gpu_layers: None,
            gpu_bytes: None,
            context: None,
            max_context: None,
            kv_tokens: None,
            kv_usage: None,
            devices: Vec::new(),
            answers: Vec::new(),
            fixes: root.map_or(Vec::new(), |root| root.fixes.clone()),
        }
    }

    /// The server or the driver gave a figure for what the server holds.
    fn is_measured(&self) -> bool {
        let by_the_driver = self
            .holdings
            .is_some_and(|holdings| holdings.held.measured.is_some() && !holdings.is_by_difference);
        self.loaded.split.is_some() || by_the_driver && self.loaded.header.is_some()
    }

    fn describe_spill(&self, report: &mut Report) {
        let placement = self.placement.as_ref();
        let what = match placement.filter(|placement| placement.is_partial()) {
            Some(placement) => format!(": {}", placement.in_words()),
            None => String::new(),
        };
        report.summary = format!("Part of the model runs on the CPU, which makes it slow{what}.");
        report.confidence = if self.is_measured() {
            Confidence::Likely
        } else {
            Confidence::Possible
        };
        report.findings.truncate(1);
        let Some(root) = report.findings.first_mut() else {
            return;
        };
        (root.summary, root.confidence) = (report.summary.clone(), report.confidence);
        // Those with a note are the labels of the bars.
        root.evidence.retain(|quote| quote.note.is_none());
        root.bars.clear();
        root.arithmetic.clear();
        root.fixes = restart::for_spill(self);
    }

    fn describe_health(&self, report: &mut Report) {
        let placement = self.placement.as_ref();
        let is_whole = self.loaded.split.is_some_and(Split::is_whole);
        let (summary, is_sure) = match placement {
            _ if self.has_no_gpu() => (
                "It runs on the CPU: whyoom finds no GPU on this machine.",
                false,
            ),
            Some(placement) if placement.is_partial() => (
                "The server is healthy. Part of the model is in RAM, as its flags ask.",
                self.is_measured(),
            ),
            Some(_) => (
                "The server is healthy: the whole model is on the GPU.",
                self.is_measured(),
            ),
            None if is_whole => (
                "The server is healthy: the whole model is on the GPU.",
                true,
            ),
            None if self.server.engine.is_ggml() => {
                return report.leave_open(
                    "The server answers. Without its process, model and GPU, whyoom cannot tell if it has offloaded \
                     layers to the CPU.",
                );
            }
            None if self.server.status.cache.usage.is_some() => (
                "The server is healthy: no request has been short of KV cache.",
                true,
            ),
            None => (
                "The server answers. Without its metrics, whyoom cannot tell whether its KV cache fills.",
                false,
            ),
        };
        report.summary = summary.to_owned();
        report.confidence = if is_sure {
            Confidence::Likely
        } else {
            Confidence::Possible
        };
    }

    /// Why the launch's own sum expects it to leave the GPU, if it does.
    pub fn shortage(&self) -> Option<String> {
        let plan = self.ledger?.plan();
        // The rest foretells what has already happened.
        let comparison = plan.reason.split_inclusive(". ").next()?.trim_end();
        (plan.verdict > Verdict::Fits).then(|| comparison.to_owned())
    }
}

fn gpu_readings(machine: &Machine) -> Vec<(String, Vec<Fact>)> {
    let reading = |(gpu, index): (&crate::machine::Gpu, u32)| {
        let size =
            |figure, bytes: Option<Bytes>| Some(Fact::Size(figure, Place::Gpu(index), bytes?));
        let facts = [
            Some(Fact::Platform(machine.platform)),
            Some(Fact::GpuName(gpu.name.clone(), Some(index))),
            Some(Fact::Count(Quantity::Gpus, machine.gpus.len() as u64)),
            size(Figure::Total, gpu.total_bytes),
            size(Figure::FreeAtStart, gpu.allocatable_bytes),
        ];
        (
            format!("GPU {index}: {}", gpu.name),
            facts.into_iter().flatten().collect(),
        )
    };
    machine.gpus.iter().zip(0..).map(reading).collect()
}

impl Report {
    /// Nothing failed, so the causes of failures are no candidates.
    fn leave_open(&mut self, why: &str) {
        (self.cause, self.confidence) = (Cause::Undetermined, Confidence::Possible);
        self.summary = why.to_owned();
        self.findings.clear();
        self.ruled_out.clear();
        self.questions.clear();
        self.collect.clear();
        self.notes.retain(|note| note.starts_with("Could not read"));
    }
}
