use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The machine ran out of RAM (not VRAM).",
    evidence: "A kill by the kernel's OOM killer, systemd-oomd, earlyoom or Ray. Windows' commit limit. A failed \
        allocation of RAM. Or only `Killed`, while a model that nearly fills the RAM is loading.",
    look_alikes: "The process that `invoked oom-killer` may not be the one that was killed. The one that was killed \
        may not be the cause. Exit code 137 means any `SIGKILL`. A container's limit kills in the same way while the \
        machine has free RAM.",
    fix: "Close other programs, or use a smaller model or context. If it fails only while loading, add swap.",
    sources: "Linux `mm/oom_kill.c`; systemd `oomd-util.c`; Ray `memory_monitor.cc`.",
};

const LARGEST_PROCESSES: &str = "ps -eo rss,pid,comm --sort -rss | head";
/// Loading takes the weights and up to a third as much again, so a need of this part of RAM may have filled it.
const NEARLY_ALL: f64 = 0.75;
const WITHOUT_A_COPY: &str = "`device_map=\"auto\"` and `dtype=\"auto\"` (`torch_dtype` before 4.56). That avoids a \
    full or 32-bit copy in RAM.";

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if let Some(kill) = situation.last_kernel_kill() {
        if kill.value == Sign::CgroupKill {
            return ruled_out("it hit a cgroup's limit, not the machine's");
        }
        let victim = situation.largest_process(Place::Host);
        let victim = victim.map_or("a process".to_owned(), |(name, held)| {
            format!("{name}, which used {held}")
        });
        let summary = format!("The machine ran out of RAM, and the kernel killed {victim}.");
        return describe(situation, Certain, kill.span, summary).supported();
    }
    let is_a_spark = situation.platform == Platform::Spark;
    let by_message = [
        (
            Sign::LowMemoryKill,
            Likely,
            true,
            "The machine almost ran out of RAM, so a memory monitor killed the process.",
        ),
        (
            Sign::CommitLimit,
            Likely,
            true,
            "Windows ran out of virtual memory (RAM plus the paging file).",
        ),
        (
            Sign::UnitOomKilled,
            Possible,
            true,
            "The kernel's OOM killer ended the process. The text shows no memory limit, so the machine probably ran \
             out of RAM.",
        ),
        (
            Sign::DriverOutOfMemory,
            Possible,
            is_a_spark,
            "The machine ran out of RAM, which the GPU shares. That can freeze it without an OOM kill.",
        ),
    ];
    for (sign, confidence, applies, summary) in by_message {
        if let Some(span) = situation.sign(sign).filter(|_| applies) {
            return describe(situation, confidence, span, summary).supported();
        }
    }
    if let Some(failure) = situation.host_failure() {
        let summary = match (
            situation.figure(Figure::Needed).zip(situation.host.offered),
            failure.request,
        ) {
            (Some((needed, offered)), None) => {
                format!("The model needs {needed} of RAM, but only {offered} is available.")
            }
            (_, Some(request)) => {
                format!("The system refused {request} of RAM. This is not about VRAM.")
            }
            _ => "The system refused more RAM. This is not about VRAM.".to_owned(),
        };
        return describe(situation, Possible, failure.span, summary).suspected();
    }
    let may_be = situation.is_unexplained()
        || situation.kill().is_some()
        || situation.says(Remark::RamFull)
        || (situation.is_unified() || situation.on_windows()) && situation.gpu_failure().is_some();
    let span = situation.trouble().filter(|_| may_be)?;
    describe(situation, Possible, span, without_a_message(situation)).suspected()
}

fn without_a_message(situation: &Situation) -> String {
    let needed =
        remedies::ram_needed(situation).zip(situation.host.offered.or(situation.host.total));
    match needed.filter(|(needed, ram)| needed.of(*ram) > NEARLY_ALL) {
        _ if is_compiling(situation) => "The machine runs out of RAM while GPU kernels compile. Each compiler job takes several GiB.".to_owned(),
        Some((needed, ram)) => format!("The machine runs out of RAM: the model needs {needed}, and there is {ram}."),
        None if situation.is_unified() => "The machine runs out of RAM, which the GPU and the system share.".to_owned(),
        None if situation.was_loading() || situation.says(Remark::WhileLoading) => {
            "The machine runs out of RAM while the model loads. Loading needs RAM even if you use a GPU.".to_owned()
        }
        None => "The machine runs out of RAM (not VRAM).".to_owned(),
    }
}

fn is_compiling(situation: &Situation) -> bool {
    situation.shows(Sign::Compiling) || situation.says(Remark::WhileCompiling)
}

fn describe(
    situation: &Situation,
    confidence: Confidence,
    span: Span,
    summary: impl Into<String>,
) -> Support {
    let missing = if situation.symptom_is(&[Symptom::Killed]) {
        Missing::KillLog
    } else {
        Missing::HostMemory
    };
    Support::new(confidence, summary)
        .quote(span, "")
        .add_bar("RAM", situation.host.total)
        .add_bar("available", situation.host.offered)
        .add_bar("needed", situation.figure(Figure::Needed))
        .add_bar("killed process", situation.figure(Figure::Victim))
        .fixes(less_ram(situation))
        .unsure_without(missing)
}

fn less_ram(situation: &Situation) -> Vec<Fix> {
    let is_copied = situation.setting(|settings| &settings.mmap) == Some(false)
        || situation.setting(|settings| &settings.mlock) == Some(true);
    let was_serving = situation.has_reached(Stage::Serving);
    let of_the_engine = match situation.engine() {
        _ if is_compiling(situation) => Some(remedies::set_variable(
            situation,
            "Compile with two jobs at a time",
            "MAX_JOBS",
            "2",
        )),
        Some(Engine::LlamaCpp) if is_copied => remedies::change(
            situation,
            "Let it use mmap for the weights, which needs less RAM",
            &[Remedy::MapWeights],
        ),
        Some(Engine::LlamaCpp) if was_serving => remedies::change(
            situation,
            "Turn off the prompt cache, which keeps old prompts in RAM",
            &[Remedy::Set(Setting::HostCache, "0".into())],
        ),
        Some(Engine::Transformers) => Some(advice(format!("Load it with {WITHOUT_A_COPY}"))),
        _ if situation.is_unified() => {
            remedies::leave_more_headroom(situation, at_least(situation.gpu.total))
        }
        None if situation.shows(Sign::Notebook) => Some(advice(format!(
            "If you use transformers, load it with {WITHOUT_A_COPY}"
        ))),
        _ => None,
    };
    let general = match situation.platform {
        _ if situation.on_windows() => advice(
            "Use a shorter context or a smaller model, close other programs, or enlarge the paging file (System → Advanced → Performance → Virtual memory).",
        ),
        _ if situation.shows(Sign::Kubernetes) => advice(
            "Set `resources.requests.memory` to what the pod really uses, so that it gets a node with enough RAM.",
        ),
        Platform::Apple => advice("Close other programs, or use a smaller model or context."),
        _ if was_serving || situation.says(Remark::AfterAWhile) => run(
            "It ran for a while first, so see which process grows. Update the engine if it is that one, or add RAM.",
            LARGEST_PROCESSES,
        ),
        _ => run(
            "Use a smaller model or context, or close other programs (this command lists the largest). If it fails \
             only while loading, add swap.",
            LARGEST_PROCESSES,
        ),
    };
    of_the_engine.into_iter().chain([general]).collect()
}
