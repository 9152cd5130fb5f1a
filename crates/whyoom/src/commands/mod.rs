//! The command line. Each subcommand has a file of its own.

mod catalogue;
mod causes;
pub mod explain;
pub mod fit;
mod latest;
mod manual;
mod mcp;
pub mod probe;
mod run;
mod watch;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  whyoom explain server.log
  whyoom fit --gpu rtx4090 -- vllm serve Qwen/Qwen3-8B
  whyoom run --mend -- llama-server -m model.gguf -c 65536";

/// A memory doctor for LLM inference.
///
/// With no command, it explains the text that you pipe to it. In a terminal, it checks this machine's running servers and
/// its latest failure.
#[derive(Parser)]
#[command(name = "whyoom", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Read a log or a post, and give the cause of the failure and the fix
    Explain(Box<explain::Explain>),
    /// Check if a launch command will fit in memory, and fix it if not
    Fit(Box<fit::FitArgs>),
    /// Show how much VRAM and RAM you can use, what limits it, and who uses the rest
    Probe(probe::Probe),
    /// Run a command, record its memory, and explain it if it fails
    Run(run::Run),
    /// Report OOM kills, GPU errors and risky settings as they happen, and serve metrics
    Watch(watch::Watch),
    /// List the causes that whyoom knows, or describe one
    Causes(causes::Causes),
    /// Offer explain, fit and probe to a coding assistant, as an MCP server on standard input and output
    Mcp,
    #[command(hide = true)]
    WriteManual(manual::WriteManual),
    #[command(hide = true)]
    RebuildCatalogue(catalogue::RebuildCatalogue),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Some(Command::Explain(explain)) => explain.run(),
            Some(Command::Causes(causes)) => causes.run(),
            Some(Command::Fit(fit)) => fit.run(),
            Some(Command::Probe(probe)) => probe.run(),
            Some(Command::Run(run)) => run.run(),
            Some(Command::Watch(watch)) => watch.run(),
            Some(Command::Mcp) => mcp::run(),
            Some(Command::WriteManual(manual)) => manual.run(),
            Some(Command::RebuildCatalogue(rebuild)) => rebuild.run(),
            None if io::stdin().is_terminal() => latest::run(),
            None => explain::Explain::default().run(),
        }
    }
}
