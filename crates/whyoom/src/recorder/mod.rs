//! Samples a machine, and a command on it, into a recording.

mod census;
mod file;
mod gauges;
mod kernel;
mod tree;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use whyoom_core::internal::{
    Ending, Excerpt, GpuReading, KernelEvent, Record, Recording, Sample, Snapshot, Start,
};

use crate::system::PATIENCE;
use census::Census;
pub use census::Sensors;
use file::RecordingFile;
use gauges::Gauges;
pub use gauges::{field, read};
use kernel::KernelFollower;
use tree::ProcessTree;

pub struct Recorder {
    pub recording: Recording,
    began: Instant,
    gauges: Gauges,
    kernel: Option<KernelFollower>,
    census: Option<Census>,
    file: Option<RecordingFile>,
    tree: Option<ProcessTree>,
    gpus: Vec<GpuReading>,
}

/// What one tick found, besides its sample.
pub struct News {
    pub kernel: Vec<KernelEvent>,
    pub snapshot: Option<Snapshot>,
}

impl Recorder {
    /// Takes the baseline of the counters, so it comes before the command. It asks nothing that can hang.
    pub fn new(root: Option<&Path>, interval: Duration, command: Option<String>) -> Self {
        let unix_seconds = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_secs());
        let gauges = Gauges::new(root, command.is_some());
        Self {
            recording: Recording::new(Start {
                unix_seconds,
                interval_ms: interval.as_millis() as u64,
                command,
                forecast: None,
            }),
            began: Instant::now(),
            gauges,
            kernel: KernelFollower::open(root),
            census: None,
            file: None,
            tree: None,
            gpus: Vec::new(),
        }
    }

    pub fn follow(&mut self, pid: u32) {
        self.tree = ProcessTree::of(pid);
    }

    pub fn survey_with(&mut self, sensors: Sensors, pause: Duration) {
        self.census = Census::start(sensors, pause);
    }

    pub fn record_to(&mut self, path: PathBuf) -> anyhow::Result<()> {
        self.file = Some(RecordingFile::create(path, &self.recording)?);
        Ok(())
    }

    pub fn reads_kernel_log(&self) -> bool {
        self.kernel.is_some()
    }

    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    fn ms(&self) -> u64 {
        self.age().as_millis() as u64
    }

    /// Takes a sample. `lines` is how many the command has written.
    pub fn tick(&mut self, lines: u64) -> News {
        let mut sample = Sample {
            ms: self.ms(),
            lines,
            ..Sample::default()
        };
        if let Some(tree) = &mut self.tree {
            sample.tree = Some(tree.read());
            self.gauges.move_to(tree.membership());
        }
        self.gauges.read(&mut sample);
        let snapshot = self.take_census(Duration::ZERO);
        sample.gpus.clone_from(&self.gpus);
        if let Some(census) = &mut self.census {
            census.notice(&mut sample);
        }
        self.add(Record::Sample(sample));
        News {
            kernel: self.read_kernel(),
            snapshot,
        }
    }

    /// Waits for the first reading of the whole machine.
    pub fn first_snapshot(&mut self) -> Option<Snapshot> {
        self.take_census(PATIENCE * 4)
    }

    /// Who holds memory now, for a diagnosis.
    pub fn look_around(&mut self) {
        let mut answers = self.census.as_mut().map_or(0, Census::ask_for_neighbours);
        while answers > 0 && self.take_census(PATIENCE * 2).is_some() {
            answers = self.census.as_ref().map_or(0, Census::unanswered);
        }
        self.read_kernel();
    }

    fn take_census(&mut self, patience: Duration) -> Option<Snapshot> {
        let answer = self.census.as_mut()?.answer(patience)?;
        let (gpus, processes) = census::divide(&answer.snapshot, self.tree.as_mut());
        self.gpus = gpus;
        if answer.is_first {
            self.add(Record::Machine(Box::new(
                crate::system::saved::fit_to_post(&answer.snapshot, None),
            )));
        }
        if answer.has_processes {
            self.add(Record::Neighbours {
                ms: self.ms(),
                processes,
            });
        }
        Some(answer.snapshot)
    }

    fn read_kernel(&mut self) -> Vec<KernelEvent> {
        let mut events = self
            .kernel
            .as_mut()
            .map(KernelFollower::events)
            .unwrap_or_default();
        if self.recording.start.command.is_some() {
            let is_ours = |pid| self.tree.as_ref().is_some_and(|tree| tree.has_had(pid));
            events.retain(|event| event.pid.map_or(!event.is_kill, is_ours));
        }
        for text in events.iter().flat_map(|event| event.lines.clone()) {
            self.add(Record::Kernel {
                ms: self.ms(),
                text,
            });
        }
        events
    }

    fn add(&mut self, record: Record) {
        if let Some(file) = &mut self.file {
            file.queue(&record);
        }
        self.recording.add(record);
    }

    /// Queues output for the file alone; the recording in memory takes it from [`Self::flush`].
    pub fn add_output(&mut self, first_line: u64, bytes: &[u8]) {
        if let Some(file) = &mut self.file {
            for record in self.recording.output_records(first_line, bytes) {
                file.queue(&record);
            }
        }
    }

    /// Writes what is queued. After an error the file is left as it is, and only the memory goes on.
    pub fn flush(&mut self, output: impl FnOnce() -> Excerpt) -> anyhow::Result<()> {
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        if file.is_full() {
            self.recording.output = output();
            file.rewrite(&self.recording)?;
        } else {
            file.flush()?;
        }
        self.file = Some(file);
        Ok(())
    }

    /// `skipped_output` says that the file lacks some of what `output` has.
    pub fn finish(
        &mut self,
        ending: Ending,
        output: Excerpt,
        skipped_output: bool,
    ) -> anyhow::Result<()> {
        self.recording.output = output;
        self.add(Record::End(Ending {
            ms: self.ms(),
            ..ending
        }));
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        file.flush()?;
        if skipped_output {
            file.rewrite(&self.recording)
        } else {
            Ok(())
        }
    }
}
