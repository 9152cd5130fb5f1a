//! How the run ended, and its symptom.

use super::{Amount, Failure, Situation, Stop, failure};
use crate::bytes::Bytes;
use crate::facts::{Fact, Place, Remark, Seen, Sign, Source, Stage, Symptom};
use crate::machine::Platform;
use crate::text::Span;

/// The allocator rounds a request up, by a tenth at most, and the driver keeps this much for itself.
const ROUNDING: f64 = 1.1;
const DRIVER_RESERVE: Bytes = Bytes::mib(400);

const KILLS: [Sign; 6] = [
    Sign::KernelKill,
    Sign::CgroupKill,
    Sign::ContainerOomKilled,
    Sign::UnitOomKilled,
    Sign::LowMemoryKill,
    Sign::Killed,
];

impl Situation {
    /// A program's account of the end beats a person's, who may add only that memory had been growing.
    pub(super) fn settle_symptom(&mut self) {
        let shown = match &self.failure {
            Some(failure) => Some(Seen {
                value: Symptom::Refused,
                span: failure.span,
                source: failure.source,
            }),
            None => self.shown_symptom(),
        };
        let said = self
            .said_symptoms()
            .min_by_key(|said| (said.source, said.value));
        // A crash that gives no reason may be any of the things that a person tells.
        let is_mute =
            shown.is_none_or(|shown| shown.value == Symptom::Crash && !self.has_telling_error());
        // A person who writes of memory, and shows no run at all, is not content with it.
        let wonders = || {
            let has_run = self.facts.iter().any(|fact| {
                matches!(
                    fact.value,
                    Fact::Reached(Stage::Serving) | Fact::Sign(Sign::EndedWell)
                )
            });
            let remarks = [Remark::Memory, Remark::SharedLimit, Remark::CarveOut];
            let remark = remarks
                .into_iter()
                .find_map(|remark| self.find(&Fact::Remark(remark)))?;
            (!has_run).then(|| remark.with(Symptom::Heavy))
        };
        self.symptom = if is_mute {
            said.or(shown).or_else(wonders)
        } else {
            shown
        };
        let Some(symptom) = self
            .symptom
            .filter(|symptom| symptom.value == Symptom::Refused)
        else {
            return;
        };
        if self.failure.is_none() {
            self.failure = Some(self.told_failure(symptom));
        }
    }

    pub fn said_symptoms(&self) -> impl Iterator<Item = Seen<Symptom>> {
        self.all(|fact| match fact {
            Fact::Symptom(symptom) => Some(*symptom),
            Fact::Remark(remark) => remark.implies(),
            _ => None,
        })
    }

    /// Where the person tells of this symptom, whichever is the main one.
    pub fn tells_of(&self, symptom: Symptom) -> Option<Span> {
        self.find(&Fact::Symptom(symptom)).map(|seen| seen.span)
    }

    pub fn symptom_is(&self, symptoms: &[Symptom]) -> bool {
        self.symptom
            .is_some_and(|symptom| symptoms.contains(&symptom.value))
    }

    fn shown_symptom(&self) -> Option<Seen<Symptom>> {
        if self.shows(Sign::EndedWell) {
            return None;
        }
        if let Some(kill) = self
            .first_of(&KILLS)
            .filter(|_| self.plain_error().is_none())
        {
            return Some(kill.with(Symptom::Killed));
        }
        let said_so = self
            .terminal_error(&[Sign::SaidOutOfMemory])
            .or_else(|| self.terminal_error(&[Sign::MetalOverWorkingSet]))
            .filter(|_| !self.has_telling_error());
        let error = || {
            self.terminal_error(&[
                Sign::PlainError,
                Sign::OtherError,
                Sign::Crashed,
                Sign::Traceback,
            ])
        };
        let crash = || {
            self.telling_errors()
                .next()
                .or_else(error)
                .map(|error| error.with(Symptom::Crash))
        };
        said_so
            .map(|said| said.with(Symptom::Refused))
            .or_else(crash)
    }

    fn telling_errors(&self) -> impl Iterator<Item = Seen<Sign>> {
        let is_passing =
            |sign: &Sign| sign.is_vague() || matches!(sign, Sign::PlainError | Sign::OtherError);
        self.all(move |fact| match fact {
            Fact::Sign(sign) if sign.is_trouble() && !is_passing(sign) => Some(*sign),
            _ => None,
        })
    }

    fn has_telling_error(&self) -> bool {
        self.telling_errors().next().is_some() || self.terminal_error(&[Sign::PlainError]).is_some()
    }

    /// A shortage for which there is no message that we know.
    fn told_failure(&self, told: Seen<Symptom>) -> Failure {
        // Only `--gpu none` and a probe state this platform. Elsewhere it means that none is known.
        let has_no_gpu = self.has(&Fact::Platform(Platform::Cpu));
        let is_in_ram = has_no_gpu
            || self.says(Remark::RamFull) && !self.says(Remark::VramFull) && !self.is_unified();
        let index = self
            .facts
            .iter()
            .position(|fact| fact.span == told.span)
            .filter(|_| told.source == Source::Program);
        Failure {
            stop: Stop::Said,
            span: told.span,
            place: if is_in_ram && self.platform == Platform::Cpu {
                Place::Host
            } else {
                Place::Device
            },
            request: None,
            stage: index.and_then(|index| failure::stage(&self.facts, index)),
            source: told.source,
            attempt: 0..usize::MAX,
        }
    }

    /// The failure, if it is an allocation that a GPU refused.
    pub fn gpu_refusal(&self) -> Option<&Failure> {
        self.gpu_failure()
            .filter(|failure| matches!(failure.stop, Stop::Refused | Stop::Said))
    }

    pub fn host_refusal(&self) -> Option<&Failure> {
        self.host_failure()
            .filter(|failure| failure.stop == Stop::Refused)
    }

    /// The failure, if the engine stopped itself with one of these verdicts.
    pub fn verdict(&self, verdicts: &[Sign]) -> Option<&Failure> {
        let failure = self.failure.as_ref()?;
        verdicts
            .iter()
            .any(|verdict| failure.stop == Stop::Verdict(*verdict))
            .then_some(failure)
    }

    /// The failure, if it is any shortage on a GPU.
    pub fn gpu_failure(&self) -> Option<&Failure> {
        self.failure
            .as_ref()
            .filter(|failure| failure.place != Place::Host)
    }

    /// Where the host refused memory, or the engine found too little of it.
    pub fn host_failure(&self) -> Option<&Failure> {
        self.failure
            .as_ref()
            .filter(|failure| failure.place == Place::Host)
    }

    /// A program's own message tells of a shortage.
    pub fn has_shortage_message(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.source <= Source::Machine)
    }

    /// The size that was refused.
    pub fn request(&self) -> Option<Amount> {
        self.failure.as_ref()?.request
    }

    /// The stage of the failure, where the text shows it.
    pub fn stage(&self) -> Option<Seen<Stage>> {
        self.failure.as_ref()?.stage
    }

    pub fn has_detailed_failure(&self) -> bool {
        self.failure.as_ref().is_some_and(Failure::is_detailed)
    }

    /// The kernel's last report of a kill, for the machine or for a cgroup.
    pub fn last_kernel_kill(&self) -> Option<Seen<Sign>> {
        self.signs(&[Sign::KernelKill, Sign::CgroupKill])
            .next_back()
    }

    pub fn failed_at(&self, stages: &[Stage]) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.at(stages))
    }

    /// The GPU refused a request that its free memory would have covered, so capacity is not the reason.
    pub fn had_room(&self) -> bool {
        let (Some(request), Some(free)) = (
            self.gpu_refusal().and_then(|failure| failure.request),
            self.gpu.free,
        ) else {
            return false;
        };
        free.bytes > request.bytes.scale(ROUNDING) + DRIVER_RESERVE
    }

    /// The last progress that the log shows is the loading of weights.
    pub fn was_loading(&self) -> bool {
        let last = self
            .facts
            .iter()
            .rfind(|fact| matches!(fact.value, Fact::Reached(_)));
        last.is_some_and(|fact| fact.value == Fact::Reached(Stage::Weights))
    }

    /// An error that is plainly not about memory, or that the engine itself shut down for, and that ended the run.
    pub fn plain_error(&self) -> Option<Seen<Sign>> {
        let brought_it_down = || {
            self.sign(Sign::KillsItself)?;
            self.first_of(&[Sign::PlainError])
                .or(self.first_of(&[Sign::OtherError]))
        };
        self.terminal_error(&[Sign::PlainError])
            .or_else(brought_it_down)
    }

    /// A `SIGKILL` that is not the clean-up after an earlier error.
    pub fn kill(&self) -> Option<Span> {
        let is_clean_up = self.has_detailed_failure() || self.plain_error().is_some();
        if is_clean_up
            || self
                .first_of(&[Sign::RoomToSpare, Sign::EndedWell])
                .is_some()
        {
            return None;
        }
        let told = self
            .symptom
            .filter(|symptom| symptom.value == Symptom::Killed);
        self.sign(Sign::Killed).or(told.map(|told| told.span))
    }

    /// The first of these signs that the engine did not go on from, unless a shortage tells more.
    pub fn terminal_error(&self, signs: &[Sign]) -> Option<Seen<Sign>> {
        if self.has_detailed_failure() {
            return None;
        }
        let is_progress = |fact: &&Seen<Fact>| {
            fact.source == Source::Program
                && matches!(fact.value, Fact::Reached(_) | Fact::Sign(Sign::Retrying))
        };
        let progress = self
            .facts
            .iter()
            .rfind(is_progress)
            .map_or(0, |fact| fact.span.start);
        // A post often quotes the error, above a log that is cut short of it.
        let is_cut_short = !self.has_reached(Stage::Serving) && !self.shows(Sign::Retrying);
        let above_the_log = |sign: &Seen<Sign>| {
            sign.source == Source::Quoted || is_cut_short && sign.span.start < self.start_of_log()
        };
        self.signs(signs)
            .find(|sign| sign.span.start >= progress)
            .or_else(|| self.signs(signs).find(above_the_log))
    }

    fn start_of_log(&self) -> usize {
        let is_start = |fact: &&Seen<Fact>| {
            matches!(
                fact.value,
                Fact::RunStarted | Fact::LoadStarted | Fact::Sign(Sign::Traceback)
            )
        };
        self.facts
            .iter()
            .find(is_start)
            .map_or(0, |fact| fact.span.start)
    }

    /// Something ended badly by a program's account, for whatever reason.
    pub fn logged_trouble(&self) -> Option<Span> {
        use Sign::*;
        if let Some(failure) = self
            .failure
            .as_ref()
            .filter(|_| self.has_shortage_message())
        {
            return Some(failure.span);
        }
        if self.shows(EndedWell) {
            return None;
        }
        let unexplained = self.first_of(&[
            UnknownGpuError,
            MetalCommandFailed,
            Killed,
            BusError,
            LibraryInitFailed,
            ProbeFailed,
        ]);
        let vague = || {
            self.terminal_error(&[OtherError, Crashed, Traceback])
                .or_else(|| self.terminal_error(&[MetalOverWorkingSet, Terminated]))
        };
        unexplained.or_else(vague).map(|sign| sign.span)
    }

    /// CUDA's error 999 is not its error for a lack of memory, and may only witness an earlier fault.
    pub(super) fn has_only_an_unknown_error(&self) -> bool {
        self.failure.is_none() && self.shows(Sign::UnknownGpuError)
    }

    /// Something went wrong, and no program says what.
    pub fn is_unexplained(&self) -> bool {
        let is_only_told = self
            .failure
            .as_ref()
            .is_none_or(|failure| failure.stop == Stop::Said);
        self.trouble().is_some() && is_only_told && !self.has_telling_error()
    }

    /// Something went wrong, by anyone's account.
    pub fn trouble(&self) -> Option<Span> {
        let told = self
            .symptom
            .filter(|symptom| symptom.source > Source::Machine);
        self.logged_trouble().or(told.map(|told| told.span))
    }
}
