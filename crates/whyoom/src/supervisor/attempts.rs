//! Runs the command and, with `--mend`, each rewrite of it.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use whyoom_core::internal::{Bytes, Ending, Invocation, Mended};

use super::{Captured, Plan, Supervisor, guarded, preflight};
use crate::recorder::Recorder;
use crate::system::{Part, System};
use crate::wrapper::{Leftovers, Listener, Signals, Wrapped};
use crate::{commands, output};

pub const MOST_TRIES: usize = 3;
/// A driver frees a process's memory a moment after it has gone. Longer than this, another program has taken it.
const MEMORY_PATIENCE: Duration = Duration::from_secs(10);
/// A desktop's use of the GPU moves by about this much.
const DRIFT: Bytes = Bytes::mib(128);
const PAUSE: Duration = Duration::from_millis(50);

pub fn run(words: &[OsString], mut plan: Plan) -> ExitCode {
    super::share_one_heap();
    super::quieten_panics();
    let signals = Signals::take();
    let given = plan.invocation.clone();
    let leftovers = plan.keep.is_some().then(Leftovers::adopt);
    let free_before = leftovers.as_ref().map(|_| free_on_gpus());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    loop {
        let (ending, mended) = match attempt(command, &plan, signals, leftovers.as_ref()) {
            Ok(outcome) => outcome,
            Err(error) => return cannot_run(&given, error),
        };
        let Some(mended) = mended else {
            if !plan.attempts.is_empty() && !ending.is_failure() {
                let line = plan.invocation.printable();
                // It may have been stopped while it was still loading.
                let doubt = if ending.status() == 0 {
                    ""
                } else {
                    ", if it served before it was stopped"
                };
                output::say(&format!("the command to keep{doubt}:\n  {line}"));
            }
            return signals.exit_like(ending);
        };
        wait_for_memory(free_before.as_deref().unwrap_or_default(), signals);
        if let Some(signal) = signals.request_to_stop() {
            return signals.exit_like(Ending {
                signal: Some(signal),
                ..Ending::default()
            });
        }
        plan.attempts.push(plan.attempt(mended.cause));
        announce(&mended, plan.attempts.len());
        command = command_for(&mended.invocation, &given);
        plan.invocation = mended.invocation;
    }
}

fn attempt(
    command: Command,
    plan: &Plan,
    signals: Signals,
    leftovers: Option<&Leftovers>,
) -> io::Result<(Ending, Option<Mended>)> {
    let line = plan.invocation.line();
    // A rewrite was checked with the figures of the last try, which `fit` does not have.
    let forecast = if plan.attempts.is_empty() {
        preflight::forecast(&plan.invocation, commands::fit::here)
    } else {
        None
    };
    let recorder = guarded(|| {
        let mut recorder = Recorder::new(None, plan.interval, Some(line));
        recorder.recording.start.forecast = forecast;
        recorder.recording.withhold(&plan.invocation.secrets);
        recorder
    });
    let captured = Captured::new(plan.record.is_some());
    let theirs = captured.clone();
    let listener: Listener = Arc::new(move |bytes| theirs.listen(bytes));
    let wrapped = Wrapped::start(command, signals, &listener)?;
    let pid = wrapped.pid;
    let supervisor =
        recorder.map(|recorder| Supervisor::start(recorder, plan.clone(), captured, pid));
    let ending = wrapped.wait(|ending| {
        supervisor.iter().for_each(Supervisor::last_look);
        // A command that succeeds may have meant to leave a server running.
        if let Some(leftovers) = leftovers.filter(|_| ending.status() != 0 || ending.asked_to_stop)
        {
            leftovers.stop(pid);
        }
    });
    let mended = supervisor.and_then(|supervisor| supervisor.end(ending));
    if let Some(leftovers) = leftovers.filter(|_| mended.is_some()) {
        leftovers.stop(pid);
    }
    Ok((ending, mended))
}

fn cannot_run(invocation: &Invocation, error: io::Error) -> ExitCode {
    output::say(&format!("cannot run {}: {error}", invocation.words[0]));
    match error.kind() {
        io::ErrorKind::NotFound => ExitCode::from(127),
        _ => ExitCode::from(126),
    }
}

/// The rest of the environment is inherited, as it was by the command that was given.
fn command_for(mended: &Invocation, given: &Invocation) -> Command {
    let mut command = Command::new(&mended.words[0]);
    command.args(&mended.words[1..]);
    for (name, _) in &given.variables {
        command.env_remove(name);
    }
    command.envs(mended.variables.iter().cloned());
    command
}

fn announce(mended: &Mended, number: usize) {
    output::say(&format!(
        "mending, try {number} of {MOST_TRIES}: {}. Cost: {}.\n  {}\n",
        mended.changes,
        mended.cost,
        mended.invocation.printable()
    ));
}

fn free_on_gpus() -> Vec<Bytes> {
    let snapshot = System::live().read(&[Part::Driver, Part::GpuFiles]);
    let gpus = snapshot.machine().gpus.into_iter();
    // RAM is back once the processes have gone.
    gpus.filter(|gpu| !gpu.unified)
        .filter_map(|gpu| gpu.allocatable_bytes)
        .collect()
}

fn wait_for_memory(before: &[Bytes], signals: Signals) {
    let deadline = Instant::now() + MEMORY_PATIENCE;
    let is_held = || {
        let now = free_on_gpus();
        now.iter()
            .zip(before)
            .any(|(now, then)| *now + DRIFT < *then)
    };
    while signals.request_to_stop().is_none() && Instant::now() < deadline && is_held() {
        sleep(PAUSE);
    }
}
