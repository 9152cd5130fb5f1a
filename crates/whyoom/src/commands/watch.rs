//! `whyoom watch`: a memory recorder for a whole machine.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::watcher::{self, Watcher};

const EXAMPLES: &str = "\
Examples:
  sudo whyoom watch
  whyoom watch --listen 9847 --record machine.rec

It prints a line for each OOM kill, GPU error and new trap, until it is stopped.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Watch {
    /// Serve /metrics and /healthz. PORT is for this machine only. 0.0.0.0:PORT is open to the network
    #[arg(long, value_name = "ADDRESS", value_parser = watcher::parse_address, num_args = 0..=1, default_missing_value = "")]
    listen: Option<SocketAddr>,

    /// Save the readings in FILE, for `whyoom explain FILE`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Read proc/, sys/, etc/ and dev/ under DIR, and ask no driver
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// Watch the whole machine from a container or a service: ignore whyoom's own limits, and ask the drivers even with --root
    #[arg(long)]
    node: bool,

    /// The time between samples
    #[arg(long, default_value = "1s", value_name = "TIME", value_parser = super::run::interval)]
    interval: Duration,
}

impl Watch {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(
            cfg!(target_os = "linux") || self.root.is_some(),
            "`whyoom watch` needs Linux; `whyoom probe` shows this machine's memory once"
        );
        let mut watcher = Watcher::new(self.root.as_deref(), self.node, self.interval)?;
        if let Some(path) = self.record {
            watcher.record_to(path)?;
        }
        watcher.run(self.listen).map(|()| ExitCode::SUCCESS)
    }
}
