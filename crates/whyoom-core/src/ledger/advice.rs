//! What would help where no flag does: another checkpoint, or more GPUs.

use super::{Ledger, Verdict};

use crate::account::usual;
use crate::engines;
use crate::launch::{Gpus, Launch, Remedy, Setting};
use crate::machine::Machine;
use crate::model::Model;

/// The context that a suggestion must leave room for, unless less was asked.
const USEFUL_CONTEXT: u64 = 8192;

impl Ledger<'_> {
    /// The finest smaller checkpoint, and the fewest GPUs like these, with which the launch would start.
    pub fn advice(&self) -> Vec<String> {
        let sum = self.plan().sum;
        let context = if sum.context == 0 {
            USEFUL_CONTEXT
        } else {
            sum.context.min(USEFUL_CONTEXT)
        };
        let launch = self
            .launch
            .with(&[Remedy::Context(context * sum.context_slots.max(1))]);
        let slow_start = self.slow_start().map(|_| {
            "Remove the flag that copies or locks the weights, such as --no-mmap. It then starts, and reads the \
             weights that do not fit in RAM from disk.".to_owned()
        });
        [
            slow_start,
            self.smaller_checkpoint(&launch),
            self.more_gpus(&launch),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The largest of Ollama's smaller tags for this model that fits, under the same settings.
    pub fn smaller_tag(&self) -> Option<Model> {
        self.model.smaller_tags().into_iter().find(|model| {
            let mut ledger = Ledger::new(self.launch, model, self.machine);
            ledger.correction.free = self.correction.free;
            ledger.plan().verdict == Verdict::Fits
        })
    }

    fn starts(&self, launch: &Launch, model: &Model, machine: &Machine) -> bool {
        let mut ledger = Ledger::new(launch, model, machine).with_extras(self.extras.clone());
        ledger.correction.free = self.correction.free;
        let roomier =
            || ledger.plan_after(&[Remedy::Share(usual::HIGHEST_SHARE), Remedy::Sequences(1)]);
        ledger.plan().verdict <= Verdict::Tight || roomier().verdict <= Verdict::Tight
    }

    fn smaller_checkpoint(&self, launch: &Launch) -> Option<String> {
        let launch = launch.with(&[Remedy::Unset(Setting::Quantisation)]);
        let now = self.model.weights_bytes();
        let models = engines::formats(launch.engine, self.machine)
            .into_iter()
            .map(|quant| self.model.requantised(quant));
        let mut smaller = models.filter(|model| model.weights_bytes() < now.scale(0.95));
        let model = smaller.find(|model| self.starts(&launch, model, self.machine))?;
        Some(format!(
            "Use the {} version of this model (about {}).",
            model.quant.as_ref()?.name,
            model.weights_bytes()
        ))
    }

    fn more_gpus(&self, launch: &Launch) -> Option<String> {
        let gpu = self.machine.gpus.first().filter(|gpu| !gpu.unified)?;
        let by_layers = launch.engine.is_ggml();
        let starts = |count: &usize| {
            // Beyond one node of eight, each further node is a stage of a pipeline.
            let stages = Remedy::Set(Setting::PipelineParallel, count.div_ceil(8).to_string());
            let ranks = Remedy::TensorParallel((*count).min(8) as u64);
            let mut launch = launch.with(&[
                ranks,
                stages,
                Remedy::Unset(Setting::Devices),
                Remedy::Unset(Setting::TensorSplit),
            ]);
            if let Some(container) = &mut launch.container {
                (container.gpus, container.ipc_host) = (Some(Gpus::All), true);
            }
            let machine = Machine {
                gpus: vec![gpu.clone(); *count],
                platform: self.machine.platform,
                ..Machine::default()
            };
            self.starts(&launch, self.model, &machine)
        };
        let mut counts = [1, 2, 3, 4, 6, 8, 16, 32]
            .into_iter()
            .filter(|count: &usize| by_layers || count.is_power_of_two());
        let count = counts
            .find(starts)
            .filter(|count| *count > self.machine.gpus.len())?;
        Some(format!("Use {count} GPUs like this one."))
    }
}
