//! From a recording to clues: its logs as they are, and its readings as facts, each with a sentence that can be quoted.

use super::course::Course;
use super::{Ending, Forecast, Level, NEARLY_FULL, Pool, Recording, duration, trend};
use crate::bytes::Bytes;
use crate::facts::{Fact, Figure, Place, Sign};
use crate::incident::{Bearing, Clues, Incident};
use crate::launch::Launch;
use crate::report::diagnose;
use crate::report::{Report, Style};
use crate::text::Excerpt;

/// Neighbours are to blame for the host's memory if they hold this share of it, or took half as much during the run.
const CROWDED: f64 = 0.5;
/// With more than this share of RAM available, it was not the machine that ran out.
const PLENTY: f64 = 0.25;
/// Their work is done by processes that are not their children, which we cannot see.
const REMOTE_CONTROLS: &[&str] = &[
    "docker",
    "podman",
    "nerdctl",
    "kubectl",
    "ssh",
    "srun",
    "systemd-run",
    "systemctl",
];

/// The file name under which readings are quoted.
const RECORDER: &str = "recorder";
/// 128 + SIGBUS, as Linux numbers it.
const BUS_ERROR: i32 = 135;

struct Observer<'a> {
    recording: &'a Recording,
    course: Course<'a>,
    clues: &'a mut Clues,
    lines: u64,
}

impl Recording {
    pub fn explain(&self) -> Report {
        let mut clues = Clues::default();
        self.add_to(&mut clues);
        diagnose(&Incident::new(clues))
    }

    /// A report of this recording with its chart, for a terminal.
    pub fn text(&self, report: &Report, style: Style) -> String {
        [report.text(style), self.chart(style)]
            .join("\n")
            .trim_end()
            .to_owned()
            + "\n"
    }

    pub fn add_to(&self, clues: &mut Clues) {
        clues.secrets.extend(self.secrets.iter().cloned());
        let command = &self.shown_command().unwrap_or_default();
        // The rest of a command, such as a script, may say anything and is no evidence.
        if let Some(launch) = Launch::find(command)
            .first()
            .and_then(|launch| command.get(launch.span.clone()))
        {
            clues.add_log("command", &Excerpt::of(launch));
        }
        clues.add_log("output", &self.output);
        let kernel: Vec<&str> = self.kernel.iter().map(|(_, text)| text.as_str()).collect();
        clues.add_log("kernel log", &Excerpt::of(&kernel.join("\n")));
        if self.is_cut {
            let length = duration(self.latest().map_or(0, |sample| sample.ms));
            clues.add_note(format!(
                "The recording breaks off after {length}: its writer was killed, or is still running."
            ));
        }
        if self.damaged_lines > 0 {
            clues.add_note(format!(
                "{} damaged lines of the recording were passed over.",
                self.damaged_lines
            ));
        }
        if self.is_remote() {
            let ending = self.ending.map(|ending| {
                (
                    format!("the command {ending}"),
                    [Fact::Sign(sign_of(ending))],
                )
            });
            return ending
                .into_iter()
                .for_each(|(text, facts)| clues.add_reading(RECORDER, 1, &text, facts));
        }
        self.add_hardware(clues);
        if self.start.command.is_some() {
            Observer {
                recording: self,
                course: Course::of(self),
                clues,
                lines: 0,
            }
            .observe();
        }
    }

    /// The samples know better than the first snapshot which limits the command had, and who held what.
    fn add_hardware(&self, clues: &mut Clues) {
        let Some(mut machine) = self.machine.clone() else {
            return;
        };
        let is_sampled = |path: &str| {
            [
                "sys/fs/cgroup/",
                "sys/class/kfd/kfd/proc/",
                "sys/kernel/debug/",
                "proc/self/limits",
            ]
            .iter()
            .any(|start| path.starts_with(start))
                || path.contains("/fdinfo/")
        };
        machine.files.retain(|path, _| !is_sampled(path));
        machine
            .nvml
            .iter_mut()
            .for_each(|device| device.processes.clear());
        clues.add_machine(
            &machine,
            if self.start.command.is_some() {
                Bearing::Surroundings
            } else {
                Bearing::Hardware
            },
        );
    }

    /// What to leave behind when memory is so short that the recorder may be killed along with the command.
    pub fn forewarning(&self) -> Option<String> {
        let (pool, level) = self
            .latest()?
            .tightest_on_host()
            .filter(|(_, level)| level.share() >= NEARLY_FULL)?;
        let shape = trend::climb(&self.levels(pool))
            .map(|rise| format!(" {}.", rise.as_climb()))
            .unwrap_or_default();
        let age = duration(level.ms);
        Some(format!(
            "after {age}, {}, and there was no time to say more.{shape}",
            fill(pool, level)
        ))
    }

    fn is_remote(&self) -> bool {
        let mut words = self
            .start
            .command
            .iter()
            .flat_map(|command| command.split([' ', '/', '\'', '"']));
        words.any(|word| REMOTE_CONTROLS.contains(&word))
    }
}

fn sign_of(ending: Ending) -> Sign {
    if !ending.is_failure() {
        Sign::EndedWell
    } else if ending.is_kill() {
        Sign::Killed
    } else if ending.status() == BUS_ERROR {
        Sign::BusError
    } else {
        Sign::Crashed
    }
}

fn fill(pool: Pool, level: Level) -> String {
    let Level { used, limit, .. } = level;
    match pool {
        Pool::Ram => format!("{used} of the machine's {limit} of RAM was in use"),
        Pool::Cgroup => format!("the cgroup held {used} of its {limit} limit"),
        Pool::Address => format!("ulimit -v allows {limit}, and {used} was in use"),
        Pool::Gpu(index) => format!("{used} of GPU {index}'s {limit} was in use"),
    }
}

impl Observer<'_> {
    fn observe(mut self) {
        self.gauges();
        self.oom_kill();
        match self.course.exhausted() {
            Some(pool) => self.shape(pool),
            None => self.note_climb(),
        }
        self.lost_refusal();
        self.refused_cache();
        self.ending();
    }

    fn state(&mut self, text: &str, facts: impl IntoIterator<Item = Fact>) {
        self.lines += 1;
        self.clues.add_reading(RECORDER, self.lines, text, facts);
    }

    fn gauges(&mut self) {
        let Some(sample) = self.course.moment else {
            return;
        };
        for (pool, level) in sample
            .pools()
            .filter_map(|pool| Some((pool, sample.level(pool)?)))
        {
            let sizes = match (pool, sample.ram) {
                (Pool::Ram, Some(ram)) => vec![
                    (Figure::Total, Some(ram.total)),
                    (Figure::Available, Some(ram.available)),
                    (Figure::Free, ram.free),
                    (Figure::PageCache, ram.cached),
                ],
                (Pool::Cgroup, _) => {
                    vec![
                        (Figure::CgroupLimit, Some(level.limit)),
                        (Figure::CgroupUsage, Some(level.used)),
                    ]
                }
                (Pool::Address, _) => vec![(Figure::AddressLimit, Some(level.limit))],
                _ => vec![(Figure::Total, Some(level.limit))],
            };
            let facts = sizes
                .into_iter()
                .filter_map(|(figure, bytes)| Some(Fact::Size(figure, pool.place(), bytes?)));
            self.state(&fill(pool, level), facts);
        }
    }

    /// The counter is the same for either limit, so the one that had less room is taken to be the one that was hit.
    fn oom_kill(&mut self) {
        let is_logged = self.recording.has_logged_kill();
        let Some(before) = self
            .course
            .moment
            .filter(|_| self.course.was_oom_killed && !is_logged)
        else {
            return;
        };
        let sign = match (before.tightest_on_host(), before.level(Pool::Ram)) {
            (Some((Pool::Cgroup, cgroup)), Some(ram)) if cgroup.room() * 2 < ram.room() => {
                Sign::CgroupKill
            }
            (Some((Pool::Ram, ram)), _) if ram.share() > 1.0 - PLENTY => Sign::KernelKill,
            _ => Sign::UnitOomKilled,
        };
        self.state(
            "the kernel counted an OOM kill as a process of the command ended",
            [Fact::Sign(sign)],
        );
    }

    /// Tells a leak from a spike, and both from a neighbour.
    fn shape(&mut self, pool: Pool) {
        let levels = self.course.levels(pool);
        if let Some(rise) = trend::climb(self.course.while_serving(&levels)) {
            self.state(&rise.as_climb(), [Fact::Sign(Sign::SteadyGrowth)]);
        } else if let Some(rise) = trend::jump(&levels).filter(|_| pool != Pool::Address) {
            let (from, to, time) = (rise.from, rise.to, duration(rise.ms));
            self.clues.add_note(format!(
                "A spike, not a leak: the command went from {from} to {to} in its last {time}."
            ));
        }
        if let [first, .., last] = levels[..] {
            self.neighbours(pool, first, last);
        }
    }

    fn neighbours(&mut self, pool: Pool, first: Level, last: Level) {
        let census = self
            .recording
            .neighbours
            .iter()
            .min_by_key(|(ms, _)| ms.abs_diff(last.ms));
        let listed: Vec<_> = census
            .iter()
            .flat_map(|(_, all)| all)
            .filter(|neighbour| pool.holds(neighbour))
            .collect();
        let beside = |level: Level| level.own.map(|own| level.used - own);
        // What is not the command's may still be its doing, as pinned or shared memory is, so it must have a name.
        let named: Bytes = listed.iter().map(|neighbour| neighbour.bytes).sum();
        let mut others = beside(last).map_or(named, |beside| beside.min(named));
        if let Pool::Gpu(_) = pool {
            if last.own.is_none() && listed.is_empty() {
                return;
            }
            others = others.min(last.used);
        } else if others
            .max((others - beside(first).unwrap_or(others)) * 2)
            .ratio(last.limit)
            < CROWDED
        {
            return;
        }
        let mut facts = vec![Fact::Size(Figure::Others, pool.place(), others)];
        let mut text = format!("other processes held {others}");
        if let Some(largest) = listed.iter().max_by_key(|neighbour| neighbour.bytes) {
            text += &format!(", most of all {} (pid {})", largest.name, largest.pid);
            facts.push(Fact::Process(
                largest.name.clone(),
                pool.place(),
                largest.bytes,
            ));
        }
        self.state(&text, facts);
    }

    /// A climb that has filled nothing yet is worth a word.
    fn note_climb(&mut self) {
        let pools = self.recording.pools().into_iter();
        if let Some(rise) = pools
            .filter_map(|pool| trend::climb(self.course.while_serving(&self.course.levels(pool))))
            .next()
        {
            self.clues.add_note(format!(
                "{}. If that goes on, it is a leak.",
                rise.as_climb()
            ));
        }
    }

    /// llama.cpp can crash on a refused buffer before its logger has written the refusal. The sum then stands in.
    fn lost_refusal(&mut self) -> Option<()> {
        let Forecast { needed, cache } = self
            .recording
            .start
            .forecast
            .filter(|_| self.course.crashed_in_silence())?;
        let sample = self.course.moment?;
        let size = |figure, bytes| Fact::Size(figure, Place::Host, bytes);
        let ram = sample.ram?;
        let mut facts = vec![size(Figure::Needed, needed)];
        if cache > ram.total {
            facts.extend([
                Fact::Sign(Sign::HostShort),
                size(Figure::Offered, ram.available),
                size(Figure::CacheNeeded, cache),
            ]);
        } else {
            sample
                .level(Pool::Address)
                .filter(|level| needed.ratio(level.limit) >= NEARLY_FULL)?;
            facts.push(Fact::Refused(Place::Host, None));
        }
        self.state(
            &format!("it crashed while loading, and by whyoom's estimate needs {needed}"),
            facts,
        );
        Some(())
    }

    fn refused_cache(&mut self) {
        let sizes = self
            .recording
            .start
            .forecast
            .zip(self.course.unnamed_request);
        if let Some((Forecast { cache, .. }, _)) =
            sizes.filter(|(forecast, request)| forecast.cache.as_mib() == request.as_mib())
        {
            self.state(
                &format!("by whyoom's sum the cache is {cache}"),
                [Fact::Size(Figure::CacheNeeded, Place::Host, cache)],
            );
        }
    }

    fn ending(&mut self) {
        let Some(ending) = self.recording.ending else {
            if self.course.broke_off_full {
                self.state(
                    "the recording breaks off with memory nearly full",
                    [Fact::Sign(Sign::Killed)],
                );
            }
            return;
        };
        let sign = sign_of(ending);
        self.state(
            &format!("after {}, the command {ending}", duration(ending.ms)),
            [Fact::Sign(sign)],
        );
        if let Some(room) = self
            .room_to_spare(ending.is_kill())
            .filter(|_| matches!(sign, Sign::Killed | Sign::Crashed))
        {
            self.state(
                &format!("the OOM killer did not act, and {room} of RAM was left"),
                [Fact::Sign(Sign::RoomToSpare)],
            );
        }
    }

    fn room_to_spare(&self, was_killed: bool) -> Option<Bytes> {
        let sample = self
            .course
            .moment
            .filter(|_| self.course.is_clear_of_oom_kills())?;
        // No GPU or `ulimit -v` sends SIGKILL; but under the second, one large request can crash a process at any level.
        let is_tight = |pool: Pool| match pool {
            Pool::Address => !was_killed,
            _ if was_killed && pool.place() != Place::Host => false,
            _ => sample
                .level(pool)
                .is_some_and(|level| level.share() >= NEARLY_FULL),
        };
        sample
            .tightest_on_host()
            .filter(|_| !sample.pools().any(is_tight))
            .map(|(_, level)| level.room())
    }
}
