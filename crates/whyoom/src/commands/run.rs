//! `whyoom run`: a command, with a recorder of its memory beside it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  whyoom run -- llama-server -m model.gguf -c 32768
  whyoom run --record serve.rec --report why.json -- vllm serve Qwen/Qwen3-8B
  whyoom run --mend --keep accuracy -- vllm serve Qwen/Qwen3-8B

Exits with the command's status, or 128 + the signal that ended it; 126 or 127 if it could not be started.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Save the readings and the output in FILE, for `whyoom explain FILE`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Write the diagnosis to FILE as JSON, also if the command succeeds
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// The time between samples
    #[arg(long, default_value = "100ms", value_name = "TIME", value_parser = interval)]
    interval: Duration,

    /// Write a short diagnosis to FILE [default: /dev/termination-log, in a Kubernetes pod]
    #[arg(long, value_name = "FILE")]
    termination_log: Option<PathBuf>,

    /// If the command runs out of memory, start it again with better flags, at most three times
    #[arg(long)]
    mend: bool,

    /// What --mend must not reduce
    #[arg(long, value_name = "WHAT", requires = "mend", value_delimiter = ',')]
    keep: Vec<Keep>,

    /// The command and its arguments. No shell sees them
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Keep {
    /// The context length
    Context,
    /// The precision of the weights and of the KV cache
    Accuracy,
}

pub(super) fn interval(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|time| Duration::try_from(time).ok());
    let allowed = Duration::from_millis(1)..=Duration::from_secs(3600);
    parsed
        .filter(|time| allowed.contains(time))
        .ok_or("write it like 100ms or 2s, from 1ms to 1h")
}

impl Run {
    #[cfg(not(unix))]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!(
            "`whyoom run` needs Linux, WSL or macOS; here, pipe the output to it: COMMAND 2>&1 | whyoom"
        )
    }

    #[cfg(unix)]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        use whyoom_core::internal::{self as core, Invocation};

        use crate::supervisor::{self, Plan};

        anyhow::ensure!(
            !self.mend || self.command.iter().all(|word| word.to_str().is_some()),
            "--mend needs a command whose words are all UTF-8"
        );
        let words = self.command.iter();
        let words = words.map(|word| word.to_string_lossy().into_owned());
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let keep = self.keep.iter().map(|keep| match keep {
            Keep::Context => core::Keep::Context,
            Keep::Accuracy => core::Keep::Accuracy,
        });
        let plan = Plan {
            invocation: Invocation::new(words.collect(), environment, |_| false),
            interval: self.interval,
            record: self.record,
            report: self.report,
            termination_log: self.termination_log,
            keep: self.mend.then(|| keep.collect()),
            attempts: Vec::new(),
            diagnose: core::diagnose,
        };
        Ok(supervisor::run(&self.command, plan))
    }
}
