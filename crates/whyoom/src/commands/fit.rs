//! `whyoom fit`: whether a launch will fit, and the command that does.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use whyoom_core::internal::{
    Choices, Demand, Deployment, FormatTable, Launch, Machine, Needs, Style, Verdict, Version,
};

use crate::models::{Finder, Found};
use crate::sizing::{self, Sizing};
use crate::target::{TargetArgs, this_machine};
use crate::{launches, output};

const EXAMPLES: &str = "\
Examples:
  whyoom fit -- vllm serve Qwen/Qwen3-8B --max-model-len 32768
  whyoom fit --gpu rtx4090 --gpus 2 --file compose.yaml
  whyoom fit --gpu orin-nano-8gb llama3.2:3b
  whyoom fit                                     what can I run?
  whyoom fit --gpu any Qwen/Qwen3-32B --users 20 --context 16384

With no target, the machine is this one. The command is never run.
Exits 0 if it fits, is tight or spills; 1 if it does not fit; 2 on an error; 3 if it cannot be sized.";

#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
pub struct FitArgs {
    /// Give only a model to see which quantisations and context lengths fit
    #[arg(value_name = "MODEL", conflicts_with_all = ["command", "file"])]
    name: Option<String>,
    /// The launch command
    #[arg(last = true, conflicts_with = "file")]
    command: Vec<String>,
    /// A script, pasted command, compose file, Kubernetes manifest or Modelfile, or a folder of them; - is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// Check only launch N of the file, as if it ran alone
    #[arg(long, value_name = "N", requires = "file")]
    launch: Option<usize>,
    /// With no command: how many requests must fit at once
    #[arg(long, value_name = "N", conflicts_with_all = ["command", "file"], value_parser = clap::value_parser!(u64).range(1..=100_000))]
    users: Option<u64>,
    /// With no command: the tokens in each request
    #[arg(long, value_name = "N", conflicts_with_all = ["command", "file"], value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    context: Option<u64>,
    /// Use this model instead of the command's: a folder with config.json, a GGUF file or a name
    #[arg(long, value_name = "PATH")]
    model: Option<String>,
    /// The engine's version, such as 0.11.0 or b6441 [default: the image's tag, or the newest known]
    #[arg(long, value_name = "V", value_parser = version)]
    engine_version: Option<Version>,
    /// Do not contact Hugging Face
    #[arg(long)]
    offline: bool,
    /// Also exit 1 for this verdict and worse ones
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// `github` prints annotations for GitHub Actions
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Show every assumption
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Tight,
    Spills,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

fn version(text: &str) -> Result<Version> {
    Version::parse(text).context("write it like 0.11.0 or b6441")
}

/// The fit of a command on this machine, from what is on it alone.
#[cfg(unix)]
pub fn here(command: &str) -> Option<whyoom_core::internal::Fit> {
    let arguments = FitArgs {
        offline: true,
        ..FitArgs::default()
    };
    let launch = Launch::choose(command, None, &mut Vec::new()).ok()?;
    let sizing = Sizing {
        leaves_pipes: true,
        ..arguments.sizing().ok()?
    };
    let member = sizing.member(launch, None, command, Vec::new()).ok()?;
    Some(Deployment::new(vec![member], Vec::new(), None)?.first)
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Answer {
    Launch(Box<Deployment>),
    Model(Box<FormatTable>),
    Choices(Choices),
    Needs(Box<Needs>),
}

impl Answer {
    pub fn text(&self, style: Style) -> String {
        match self {
            Self::Launch(fit) => fit.text(style),
            Self::Model(survey) => survey.text(style),
            Self::Choices(choices) => choices.text(style),
            Self::Needs(needs) => needs.text(style),
        }
    }
}

/// Why a model with no command has no survey, though nothing is wrong with the question.
#[derive(Debug)]
struct CannotSize(String);

impl std::fmt::Display for CannotSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot size this model: {}", self.0)
    }
}

impl std::error::Error for CannotSize {}

impl FitArgs {
    pub fn run(self) -> Result<ExitCode> {
        let answer = match self.answer(None) {
            Err(error) if error.is::<CannotSize>() => {
                output::fail(&error);
                return Ok(self.status(Verdict::Unknown));
            }
            answer => answer?,
        };
        match (&answer, self.format) {
            _ if self.json || self.format == Some(Format::Json) => output::print_json(&answer)?,
            (Answer::Launch(deployment), Some(Format::Github)) => output::print(
                &deployment.annotations(|verdict| self.status(verdict) != ExitCode::SUCCESS),
            )?,
            _ => output::print(&answer.text(output::stdout_style(self.verbose)))?,
        }
        Ok(match answer {
            Answer::Launch(deployment) => self.status(deployment.first.verdict),
            Answer::Model(table)
                if table.setup.is_none() && self.users.or(self.context).is_some() =>
            {
                self.status(Verdict::DoesNotFit)
            }
            Answer::Choices(choices) if choices.models.is_empty() => {
                self.status(Verdict::DoesNotFit)
            }
            Answer::Needs(needs) if needs.setups.is_empty() => self.status(Verdict::DoesNotFit),
            _ => ExitCode::SUCCESS,
        })
    }

    /// `pasted` takes the place of the file's content.
    pub fn answer(&self, pasted: Option<&str>) -> Result<Answer> {
        if self.target.is_any() {
            return self.needs();
        }
        let sizing = self.sizing()?;
        let is_command = |name: &str| {
            name.contains(' ') && !Path::new(name).exists() && !Launch::find(name).is_empty()
        };
        let deployment = match (&self.file, pasted, &self.name) {
            (Some(_), Some(text), _) => {
                sizing.of_text(launches::read_from("the command", text.as_bytes())?)
            }
            (Some(path), None, _) => sizing.of_path(path),
            (_, _, Some(name)) if is_command(name) => sizing.of_text(name.clone()),
            _ if self.command.is_empty() => {
                return self.survey(&sizing.machine);
            }
            _ => sizing.of_text(launches::join(&self.command)),
        };
        Ok(Answer::Launch(Box::new(deployment?)))
    }

    fn sizing(&self) -> Result<Sizing<'_>> {
        let described = self.target.machine()?;
        Ok(Sizing {
            target: &self.target,
            is_here: described.is_none(),
            machine: described.unwrap_or_else(this_machine),
            model: self.model.as_deref(),
            version: self.engine_version,
            only: self.launch,
            offline: self.offline,
            leaves_pipes: false,
            found: RefCell::default(),
        })
    }

    fn demand(&self) -> Demand {
        Demand {
            users: self.users,
            context: self.context,
        }
    }

    /// The model that is asked about with no command, if one is.
    fn named_model(&self) -> Result<Option<Found>> {
        let Some(name) = self.name.as_ref().or(self.model.as_ref()) else {
            return Ok(None);
        };
        let finder = Finder {
            launch: None,
            offline: self.offline,
        };
        Ok(Some(
            sizing::find(&finder, name, true)?.map_err(CannotSize)?,
        ))
    }

    fn survey(&self, machine: &Machine) -> Result<Answer> {
        let mut assumptions = self.target.assumptions();
        let Some(found) = self.named_model()? else {
            let mut choices = Choices::new(machine, self.demand());
            choices.assumptions.splice(0..0, assumptions);
            return Ok(Answer::Choices(choices));
        };
        assumptions.extend(found.assumption);
        let mut table = FormatTable::new(&found.model, machine, self.demand());
        table.assumptions.splice(0..0, assumptions);
        Ok(Answer::Model(Box::new(table)))
    }

    fn needs(&self) -> Result<Answer> {
        const USAGE: &str =
            "--gpu any takes a model and no command, as in `whyoom fit --gpu any Qwen/Qwen3-8B`";
        ensure!(self.command.is_empty() && self.file.is_none(), USAGE);
        let found = self.named_model()?.context(USAGE)?;
        let mut needs = Needs::new(&found.model, self.demand());
        needs.assumptions.splice(0..0, found.assumption);
        Ok(Answer::Needs(Box::new(needs)))
    }

    fn status(&self, verdict: Verdict) -> ExitCode {
        ExitCode::from(match verdict {
            Verdict::Fits => 0,
            Verdict::Tight => u8::from(self.fail_on == Some(FailOn::Tight)),
            Verdict::Spills => u8::from(self.fail_on.is_some()),
            Verdict::DoesNotFit => 1,
            Verdict::Unknown => 3,
        })
    }
}
