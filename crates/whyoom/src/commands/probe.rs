//! `whyoom probe`: what this machine can allocate.

use std::path::PathBuf;
use std::process::ExitCode;

use whyoom_core::internal::{Bearing, Clues, Incident, ProbeReport, Snapshot, traps};

use crate::output;
use crate::system::{Part, System, saved};

#[derive(clap::Args)]
pub struct Probe {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Read proc/, sys/, etc/ and dev/ under DIR, and ask no driver
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// Show a machine that was saved with --save
    #[arg(long, value_name = "SNAPSHOT", conflicts_with = "root")]
    machine: Option<PathBuf>,

    /// Also save the readings to a file for --machine. It has no host or user names
    #[arg(long, value_name = "SNAPSHOT")]
    save: Option<PathBuf>,

    /// List every process that uses memory
    #[arg(long, short)]
    verbose: bool,
}

impl Probe {
    pub fn snapshot(&self) -> anyhow::Result<Snapshot> {
        Ok(match (&self.machine, &self.root) {
            (Some(path), _) => saved::load(path)?,
            (_, Some(root)) => System::under(root)?.read(&Part::ALL),
            _ => crate::system::snapshot(),
        })
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        let snapshot = self.snapshot()?;
        if let Some(path) = &self.save {
            saved::save(&snapshot, self.root.as_deref(), path)?;
        }
        let report = report(&snapshot);
        if self.json {
            output::print_json(&report)?;
        } else {
            output::print(&report.text(output::stdout_style(self.verbose)))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn report(snapshot: &Snapshot) -> ProbeReport {
    let mut clues = Clues::default();
    clues.add_machine(snapshot, Bearing::Surroundings);
    ProbeReport::new(snapshot, traps(Incident::new(clues)))
}
