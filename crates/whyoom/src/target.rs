//! The arguments that say which machine a question is about.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use whyoom_core::internal::{Bytes, Launch, Machine, Snapshot, Target, gpu_by_name};

use crate::system;

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// A GPU by name (rtx4090, "H100 80GB", orin-nano-8gb), a list (2x3090,3060), none, or any
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    /// How many of that GPU, over all nodes
    #[arg(long, value_name = "N")]
    gpus: Option<u64>,
    /// The VRAM of each GPU, such as 79.19GiB. With `--gpu none`, the RAM
    #[arg(long, value_name = "SIZE")]
    memory: Option<Bytes>,
    /// The machine's RAM
    #[arg(long, value_name = "SIZE")]
    ram: Option<Bytes>,
    /// The VRAM that other programs already use on each GPU
    #[arg(long, value_name = "SIZE")]
    held: Option<Bytes>,
    /// A snapshot from `whyoom probe --save`
    #[arg(long, value_name = "SNAPSHOT", conflicts_with_all = ["gpu", "gpus", "memory", "ram", "held"])]
    machine: Option<PathBuf>,
}

impl TargetArgs {
    /// `None` if the arguments name no machine.
    pub fn machine(&self) -> Result<Option<Machine>> {
        if let Some(snapshot) = self.snapshot()? {
            return Ok(Some(for_launch(snapshot.machine())));
        }
        let described = self.gpu.is_some()
            || self.gpus.is_some()
            || self.memory.or(self.ram).or(self.held).is_some();
        Ok(described.then(|| self.target().machine()).transpose()?)
    }

    /// The RAM, where it is all that is given: `explain` can use it without a GPU.
    pub fn ram_alone(&self) -> Option<Bytes> {
        self.ram.filter(|_| {
            self.gpu.is_none() && self.gpus.is_none() && self.memory.or(self.held).is_none()
        })
    }

    /// Takes a person's answer about the RAM or the GPU, which may be only its size.
    pub fn take_answer(&mut self, flag: &str, answer: &str) -> Result<()> {
        let size = answer
            .parse::<Bytes>()
            .ok()
            .filter(|size| *size >= Bytes::mib(512));
        match (flag, size) {
            ("--ram", Some(ram)) => self.ram = Some(ram),
            ("--ram", None) => bail!("give a size with its unit, such as 32GiB"),
            (_, Some(memory)) => self.memory = Some(memory),
            (_, None) if answer == "none" || gpu_by_name(answer).is_some() => {
                self.gpu = Some(answer.to_owned())
            }
            (_, None) => bail!("that GPU is not known; give its size instead, such as 24GiB"),
        }
        Ok(())
    }

    /// `--gpu any` asks which machine is needed.
    pub fn is_any(&self) -> bool {
        self.gpu
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case("any"))
    }

    /// The GPUs of a whole cluster, if they were counted.
    pub fn count(&self) -> Option<u64> {
        self.gpus
    }

    /// The node that a pod asks for, unless a snapshot is the machine.
    pub fn node_for(&self, launch: &Launch) -> Option<(Machine, Vec<String>)> {
        if self.machine.is_some() {
            return None;
        }
        self.target().node_for(launch)
    }

    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        self.machine.as_deref().map(system::saved::load).transpose()
    }

    /// What had to be assumed about the GPUs named.
    pub fn assumptions(&self) -> Vec<String> {
        self.target().assumptions()
    }

    fn target(&self) -> Target {
        Target {
            gpu: self.gpu.clone(),
            count: self.gpus,
            memory: self.memory,
            ram: self.ram,
            held: self.held,
        }
    }
}

pub fn this_machine() -> Machine {
    for_launch(system::snapshot().machine())
}

/// A GPU whose driver gave no total gets the catalogue's.
fn for_launch(machine: Machine) -> Machine {
    let mut machine = machine.for_launch();
    for gpu in machine
        .gpus
        .iter_mut()
        .filter(|gpu| gpu.total_bytes.is_none())
    {
        gpu.total_bytes = gpu_by_name(&gpu.name).map(|card| card.total);
    }
    machine
}
