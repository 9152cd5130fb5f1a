//! What `whyoom run` and `whyoom watch` saw, in bounded memory. `docs/recordings.md` describes the stored form.

mod chart;
mod course;
mod format;
mod incident;
mod input;
mod kernel;
mod observations;
mod page;
mod sample;
mod secrets;
#[cfg(test)]
mod tests;
mod trend;

pub use format::{Ending, Forecast, Record, Start};
pub use incident::tells_of_a_load;
pub use kernel::{KernelEvent, KernelSieve};
pub use sample::{Cgroup, GpuReading, Neighbour, Ram, Sample, Tree};

use std::collections::VecDeque;

use crate::engines::SECRETS;
use crate::machine::snapshot::Snapshot;
use crate::text::Excerpt;
use sample::{Level, Pool};

/// Samples that are never thinned: two minutes at the default interval.
const RECENT: usize = 1200;
/// What is older is thinned to about this many.
const OLDER: u64 = 600;
/// Past this share of a limit, a daemon that kills for memory may act before the kernel does.
const NEARLY_FULL: f64 = 0.9;
/// Over thirty years, and far from overflow.
const LONGEST_MS: u64 = 1 << 40;
const KERNEL_LINES: usize = 200;
/// The kernel's own records are at most 1 KiB.
const LONGEST_KERNEL_LINE: usize = 4 << 10;
const CENSUSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub start: Start,
    pub output: Excerpt,
    pub ending: Option<Ending>,
    machine: Option<Box<Snapshot>>,
    samples: Vec<Sample>,
    kernel: VecDeque<(u64, String)>,
    neighbours: VecDeque<(u64, Vec<Neighbour>)>,
    /// The file had no last record, so its writer was killed or is still at work.
    is_cut: bool,
    damaged_lines: u64,
    /// Secret values seen so far, which later output may repeat. They are never stored.
    secrets: Vec<String>,
}

impl Recording {
    pub fn new(start: Start) -> Self {
        let command = start.command.as_deref().unwrap_or_default();
        Self {
            secrets: SECRETS.secrets_and_values(command).1,
            start,
            ..Self::default()
        }
    }

    pub fn add(&mut self, record: Record) {
        match record {
            Record::Machine(snapshot) => self.machine = Some(snapshot),
            Record::Sample(sample) => self.add_sample(sample),
            Record::Neighbours { ms, processes } => {
                push_latest(&mut self.neighbours, (ms, processes), CENSUSES)
            }
            Record::Kernel { ms, text } => {
                let text = text[..text.floor_char_boundary(LONGEST_KERNEL_LINE)].to_owned();
                push_latest(&mut self.kernel, (ms, text), KERNEL_LINES);
            }
            Record::Output { line, text } => {
                self.output.skip_to(line);
                self.output.feed(text.as_bytes());
            }
            Record::End(ending) => self.ending = Some(ending),
        }
    }

    pub fn latest(&self) -> Option<&Sample> {
        self.samples.last()
    }

    fn add_sample(&mut self, mut sample: Sample) {
        if self.latest().is_some_and(|latest| sample.ms < latest.ms) || sample.ms > LONGEST_MS {
            self.damaged_lines += 1;
            return;
        }
        sample.gpus.truncate(Sample::MOST_GPUS);
        sample.gpus.shrink_to_fit();
        self.samples.push(sample);
        if self.samples.len() >= 2 * RECENT {
            self.thin();
        }
    }

    /// Keeps the first sample, the recent ones, and the fullest of each stretch between, so that peaks survive.
    fn thin(&mut self) {
        let recent = self.samples.split_off(self.samples.len() - RECENT);
        let older = self.samples.split_off(1);
        // Stretches double, so that those already thinned merge evenly.
        let stretch = (recent[0].ms / OLDER).max(1).next_power_of_two();
        let stretches = older.chunk_by(|a, b| a.ms / stretch == b.ms / stretch);
        let fullest = stretches.filter_map(|all| {
            all.iter()
                .max_by(|a, b| a.fullness().total_cmp(&b.fullness()))
        });
        self.samples.extend(fullest.cloned().chain(recent));
    }

    /// A pool's history while the command lived.
    fn levels(&self, pool: Pool) -> Vec<Level> {
        self.living()
            .filter_map(|sample| sample.level(pool))
            .collect()
    }

    fn living(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        self.samples.iter().filter(|sample| sample.is_alive())
    }

    fn pools(&self) -> Vec<Pool> {
        self.living()
            .next_back()
            .map(|sample| sample.pools().collect())
            .unwrap_or_default()
    }
}

fn push_latest<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// A length of time, as people say it.
fn duration(ms: u64) -> String {
    match ms / 1000 {
        0..10 => format!("{:.1} s", ms as f64 / 1000.0),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}
