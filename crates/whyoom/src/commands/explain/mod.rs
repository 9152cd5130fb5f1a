//! `whyoom explain`: a log or a pasted post in, its cause out.

mod input;
#[cfg(unix)]
mod open_pipe;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, ValueEnum};
use whyoom_core::internal::{
    Answers, Bearing, Cause, Clues, Engine, Excerpt, Incident, Machine, Recording, Report, Style,
    Symptom, diagnose, trace, worst,
};

use crate::servers::{Examined, Url, Which, examine_servers};
use crate::target::{TargetArgs, this_machine};
use crate::terminal::Terminal;
use crate::{gather, models, output, system};
use input::{STDIN, StandardInput, read_file};

/// The arguments that a running server has no use for.
const OF_A_LOG: [&str; 10] = [
    "files",
    "unit",
    "container",
    "pod",
    "model",
    "engine",
    "context",
    "symptom",
    "ask",
    "trace",
];

#[derive(Args, Default)]
pub struct Explain {
    /// Logs, pasted posts or a recording about one failure. With `-` or no file, read standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Check your running Ollama, llama-server, vLLM and SGLang servers
    #[arg(long, group = "live", conflicts_with_all = OF_A_LOG, conflicts_with = "TargetArgs")]
    running: bool,

    /// Check the running server with this process id
    #[arg(long, value_name = "N", group = "live", conflicts_with_all = OF_A_LOG, conflicts_with = "TargetArgs")]
    pid: Option<u32>,

    /// Check the running server at this address. Add --gpu or --here to say what it runs on
    #[arg(long, value_name = "URL", group = "live", conflicts_with_all = OF_A_LOG)]
    url: Option<Url>,

    /// Read a systemd unit's log, command, limits and exit state
    #[arg(long, value_name = "NAME")]
    unit: Option<String>,

    /// Read a Docker or Podman container's log, command, limits and exit state
    #[arg(long, value_name = "NAME")]
    container: Option<String>,

    /// Read a Kubernetes pod's last log, spec, status and events with kubectl; --container picks one of its containers
    #[arg(long, value_name = "NAME", conflicts_with = "unit")]
    pod: Option<String>,

    /// The pod's namespace
    #[arg(long, short, value_name = "NAME", requires = "pod")]
    namespace: Option<String>,

    /// The model that was run: its name, a folder with config.json, or a GGUF file
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,

    /// The engine, such as ollama or vllm, if the text does not show it
    #[arg(long, value_name = "NAME", value_parser = Answers::engine_named)]
    engine: Option<Engine>,

    /// The context length in tokens, such as 8192 or 32k, if the text does not show it
    #[arg(long, value_name = "N", value_parser = Answers::tokens)]
    context: Option<u64>,

    /// What went wrong: refused (an out-of-memory error), killed, frozen, slow, grows or crash. With this, you need no log
    #[arg(long, value_name = "SYMPTOM")]
    symptom: Option<Symptom>,

    /// Ask you the open questions, then answer again
    #[arg(long)]
    ask: bool,

    /// Write each step of the diagnosis to standard error
    #[arg(long)]
    trace: bool,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Show every quote, fix and cause that was ruled out
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    target: TargetArgs,

    /// The failure happened on this machine, with the limits of this shell
    #[arg(long, conflicts_with = "TargetArgs", help_heading = "Target")]
    here: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    /// To post in an issue or a forum
    Markdown,
    Json,
    /// One web page, with the timeline of a recording
    Html,
}

pub struct Diagnosis {
    pub report: Report,
    recording: Option<Recording>,
    /// Where several models are running, the report of each.
    of_each_model: Vec<Report>,
}

impl Diagnosis {
    fn new(report: Report, recording: Option<Recording>) -> Self {
        Self {
            report,
            recording,
            of_each_model: Vec::new(),
        }
    }

    pub fn of_servers(which: Which, elsewhere: Option<Machine>) -> anyhow::Result<Self> {
        let Examined { mut reports, notes } = examine_servers(which, elsewhere)?;
        let mut report = worst(&reports);
        if let Some(last) = reports.last_mut() {
            last.notes.extend(notes.clone());
        }
        report.notes.extend(notes);
        Ok(Self {
            report,
            recording: None,
            of_each_model: reports,
        })
    }

    pub fn text(&self, style: Style) -> String {
        let of_a_model = |report: &Report| match &report.servers[..] {
            [server] => server.title(style) + &report.text(style) + &server.details(style),
            _ => report.text(style),
        };
        match &self.recording {
            Some(recording) => recording.text(&self.report, style),
            None if self.of_each_model.is_empty() => self.report.text(style),
            None => self
                .of_each_model
                .iter()
                .map(of_a_model)
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }
}

/// What makes one answer worth printing after another.
fn gist(report: &Report) -> (Cause, String) {
    (report.cause, report.summary.clone())
}

impl Explain {
    pub fn run(mut self) -> anyhow::Result<ExitCode> {
        let format = if self.json { Format::Json } else { self.format };
        let mut told = None;
        let diagnosis = if self.ask {
            self.converse()?
        } else {
            let mut look = |so_far: &Excerpt| self.tell_early(so_far, &mut told);
            let is_read_as_it_comes =
                matches!(format, Format::Text) && self.files.is_empty() && !self.trace;
            self.answer_from(StandardInput::Own(is_read_as_it_comes.then_some(&mut look)))?
        };
        match format {
            Format::Text if told == Some(gist(&diagnosis.report)) => {}
            Format::Text => output::print(&diagnosis.text(output::stdout_style(self.verbose)))?,
            Format::Html => output::print(&diagnosis.report.html(diagnosis.recording.as_ref()))?,
            Format::Markdown => output::print(&diagnosis.report.markdown())?,
            Format::Json => output::print_json(&diagnosis.report)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Prints a failure that an open pipe has shown, unless it is the one that was printed last.
    fn tell_early(&self, so_far: &Excerpt, told: &mut Option<(Cause, String)>) {
        let mut clues = Clues::default();
        clues.add_log(STDIN, so_far);
        let Ok(report) = self.diagnose(clues) else {
            return;
        };
        let is_ours = !matches!(
            report.cause,
            Cause::NoFailure | Cause::NotMemory | Cause::Undetermined
        );
        if is_ours && *told != Some(gist(&report)) {
            let _ = output::print(&(report.text(output::stdout_style(self.verbose)) + "\n"));
            *told = Some(gist(&report));
        }
    }

    /// `pasted` takes the place of standard input.
    pub fn answer(&self, pasted: Option<&str>) -> anyhow::Result<Diagnosis> {
        self.answer_from(pasted.map_or(StandardInput::Own(None), StandardInput::Pasted))
    }

    fn answer_from(&self, input: StandardInput) -> anyhow::Result<Diagnosis> {
        if let Some(which) = self.servers() {
            let elsewhere = if self.here {
                Some(this_machine())
            } else {
                self.target.machine()?
            };
            return Diagnosis::of_servers(which, elsewhere);
        }
        let (clues, recording) = self.gather(input)?;
        Ok(Diagnosis::new(self.diagnose(clues)?, recording))
    }

    fn servers(&self) -> Option<Which<'_>> {
        let named = self
            .pid
            .map(Which::Pid)
            .or(self.url.as_ref().map(Which::Url));
        named.or(self.running.then_some(Which::All))
    }

    /// The evidence, which is read once: a pipe cannot be read again.
    fn gather(&self, mut input: StandardInput) -> anyhow::Result<(Clues, Option<Recording>)> {
        let mut clues = Clues::default();
        let recording = self.read_files(&mut clues, &mut input)?;
        self.read_service(&mut clues)?;
        clues.check_files()?;
        Ok((clues, recording))
    }

    fn diagnose(&self, mut clues: Clues) -> anyhow::Result<Report> {
        let ram = self.target.ram_alone();
        if ram.is_none() {
            self.add_machine(&mut clues)?;
        }
        let mut answers = Answers {
            engine: self.engine,
            model: None,
            ram,
            context: self.context,
            symptom: self.symptom,
        };
        if let Some(model) = &self.model {
            let name = model.to_string_lossy();
            if model.exists() || !Answers::is_a_model(&name) {
                clues.model = Some(models::load(model)?);
            } else {
                answers.model = Some(name.into_owned());
            }
        }
        clues.add_answers(&answers);
        let incident = Incident::new(clues);
        if self.trace {
            output::say(trace(&incident).trim_end());
        }
        Ok(diagnose(&incident))
    }

    /// Asks each open question once, for as long as the answers leave any.
    fn converse(&mut self) -> anyhow::Result<Diagnosis> {
        let mut terminal = Terminal::open()?;
        let (clues, recording) = self.gather(StandardInput::Own(None))?;
        let mut asked = Vec::new();
        loop {
            let report = self.diagnose(clues.clone())?;
            let Some(question) = report
                .questions
                .iter()
                .find(|question| !asked.contains(&question.flag))
            else {
                return Ok(Diagnosis::new(report, recording));
            };
            asked.push(question.flag);
            while let Some(answer) = terminal.ask(question.ask)? {
                match self.take_answer(question.flag, &answer) {
                    Ok(()) => break,
                    Err(error) => output::say(&format!("{error:#}")),
                }
            }
        }
    }

    fn take_answer(&mut self, flag: &str, answer: &str) -> anyhow::Result<()> {
        match flag {
            "--symptom" => self.symptom = Some(answer.parse()?),
            "--engine" => self.engine = Some(Answers::engine_named(answer)?),
            "--context" => self.context = Some(Answers::tokens(answer)?),
            "--model" if Answers::is_a_model(answer) || Path::new(answer).exists() => {
                self.model = Some(answer.into())
            }
            "--model" => {
                bail!("that model is not known; give a name with its size, such as Qwen3-8B")
            }
            _ => self.target.take_answer(flag, answer)?,
        }
        Ok(())
    }

    fn names_a_service(&self) -> bool {
        self.pod.is_none() && (self.unit.is_some() || self.container.is_some())
    }

    fn add_machine(&self, clues: &mut Clues) -> anyhow::Result<()> {
        if let Some(snapshot) = self.target.snapshot()? {
            clues.add_machine(&snapshot, Bearing::Surroundings);
        } else if let Some(machine) = self.target.machine()? {
            clues.add_target(&machine);
        } else if self.here || self.names_a_service() {
            clues.add_machine(
                &system::snapshot(),
                if self.names_a_service() {
                    Bearing::Hardware
                } else {
                    Bearing::Surroundings
                },
            );
        }
        Ok(())
    }

    fn read_service(&self, clues: &mut Clues) -> anyhow::Result<()> {
        if let Some(pod) = &self.pod {
            let texts =
                gather::pod::gather(pod, self.namespace.as_deref(), self.container.as_deref())?;
            texts.iter().for_each(|text| text.add_to(clues));
            return Ok(());
        }
        let unit = self.unit.as_deref().map(gather::unit::gather).transpose()?;
        let container = self
            .container
            .as_deref()
            .map(gather::container::gather)
            .transpose()?;
        unit.iter()
            .chain(&container)
            .flatten()
            .for_each(|text| text.add_to(clues));
        Ok(())
    }

    /// Returns the last recording among them.
    fn read_files(
        &self,
        clues: &mut Clues,
        input: &mut StandardInput,
    ) -> anyhow::Result<Option<Recording>> {
        if self.files.is_empty() && self.pod.is_none() && !self.names_a_service() {
            if self.symptom.is_some() && matches!(input, StandardInput::Own(_)) {
                return Ok(None);
            }
            return input.read(clues);
        }
        self.files.iter().try_fold(None, |earlier, path| {
            let recording = if path == "-" {
                input.read(clues)
            } else {
                read_file(clues, path, self.files.len() == 1)
            }?;
            Ok(recording.or(earlier))
        })
    }
}
