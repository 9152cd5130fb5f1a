use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The container, pod, job or service hit its own RAM limit.",
    evidence: "`CONSTRAINT_MEMCG` or `Memory cgroup out of memory` in the kernel's log, `OOMKilled`, or Slurm's \
        oom-kill event. Or it was killed, and it needs more than its limit.",
    look_alikes: "`free` and most engines see the machine's RAM, not the limit. VRAM often does not count against \
        the limit, but `/dev/shm` does. Kubernetes also says `OOMKilled` when the whole node runs out.",
    fix: "Raise that limit, such as Docker's `--memory`.",
    sources: "Linux `mm/memcontrol.c` and `Documentation/admin-guide/cgroup-v2.rst`.",
};

/// Run inside the container or job, on either version of cgroups.
const LIMIT_IN_FORCE: &str =
    "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null";
/// A process takes up to a quarter more than its model's sum, so a need of this part of the limit may have reached it.
const NEARLY_ALL: f64 = 0.8;
/// A KV cache of this part of the limit is named as what filled it.
const MOST_OF_IT: f64 = 0.5;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let limit = situation.size(Figure::CgroupLimit, Place::Host);
    if let Some(kill) = situation.last_kernel_kill() {
        if kill.value == Sign::KernelKill {
            return ruled_out("the kernel says that the whole machine ran out");
        }
        return describe(situation, Certain, kill.span, limit).supported();
    }
    if situation.shows(Sign::LowMemoryKill) {
        return None;
    }
    if let Some(span) = situation
        .sign(Sign::ContainerOomKilled)
        .or(limit.and(situation.sign(Sign::UnitOomKilled)))
    {
        return describe(situation, likely_if(limit.is_some()), span, limit).supported();
    }
    let nears = |amount: Option<Amount>| {
        limit
            .zip(amount)
            .is_some_and(|(limit, amount)| amount.of(limit) > NEARLY_ALL)
    };
    // An engine that is offered more than the limit does not see it, so the limit is not why it refused.
    let is_seen = limit.is_some_and(|limit| at_least(situation.host.offered) <= limit.bytes);
    if let Some(failure) = situation
        .host_failure()
        .filter(|_| is_seen && nears(situation.figure(Figure::Needed)))
    {
        return describe(situation, Likely, failure.span, limit).supported();
    }
    let is_by_a_supervisor = situation
        .first_of(&[Sign::ProbeKill, Sign::TimeLimit])
        .is_some();
    let is_near = nears(remedies::ram_needed(situation))
        || nears(situation.figure(Figure::CgroupUsage))
        || nears(situation.size(Figure::Needed, Place::Host));
    if let Some(span) = situation.kill().filter(|_| is_near && !is_by_a_supervisor) {
        return describe(situation, Possible, span, limit).supported();
    }
    let is_confined = situation.in_a_container() || situation.shows(Sign::Slurm) || limit.is_some();
    let span = situation.kill().or(situation
        .trouble()
        .filter(|_| is_confined && situation.is_unexplained()))?;
    describe(situation, Possible, span, limit).suspected()
}

fn describe(
    situation: &Situation,
    confidence: Confidence,
    span: Span,
    limit: Option<Amount>,
) -> Support {
    let of = limit.map_or(String::new(), |limit| format!(" of {limit}"));
    let owner = if situation.shows(Sign::Slurm) {
        "job"
    } else if situation.in_a_container() || situation.shows(Sign::ContainerOomKilled) {
        "container"
    } else {
        "cgroup"
    };
    let cache = situation
        .host
        .cache
        .filter(|cache| limit.is_some_and(|limit| cache.of(limit) > MOST_OF_IT));
    let filled_by = cache.map_or(String::new(), |cache| {
        format!(" The KV cache alone needs {cache} of RAM.")
    });
    Support::new(
        confidence,
        format!("The {owner} reached its own memory limit{of}. This is RAM, not VRAM.{filled_by}"),
    )
    .quote(span, "")
    .add_bar("limit", limit)
    .add_bar("KV cache", cache)
    .add_bar("needed", situation.figure(Figure::Needed))
    .add_bar(
        "machine's RAM",
        situation.host.total.filter(|_| limit.is_some()),
    )
    .fixes(raise(situation, limit))
    .unsure_without(Missing::ContainerState)
}

/// The limit that the run needs, where a sum gives it. Any other figure would be a guess, and is called one.
fn raise(situation: &Situation, limit: Option<Amount>) -> Vec<Fix> {
    let by_the_ledger = situation.ask_ledger(None, |ledger| ledger.plan().ram_needed());
    let by_the_weights =
        || remedies::ram_needed(situation).map(|needed| needed.bytes.scale(1.0 / NEARLY_ALL));
    let needed = by_the_ledger
        .filter(|needed| *needed > at_least(limit))
        .or_else(by_the_weights);
    // A Python engine's own RAM is too rough an estimate to stand without a limit that it is known to exceed.
    let Some(wanted) = needed
        .filter(|_| limit.is_some() || situation.runs_on_ggml())
        .filter(|needed| *needed > at_least(limit))
        .map(remedies::whole_gib)
    else {
        return vec![advice(
            "Raise the limit: `--memory` in Docker, `resources.limits.memory` in Kubernetes, `--mem` in Slurm, `MemoryMax=` in systemd. \
             To see how much it needs, run it once without a limit.",
        )];
    };
    let spelled = if situation.shows(Sign::Slurm) {
        format!("`--mem={wanted}G`")
    } else if situation.shows(Sign::Kubernetes) {
        format!("`resources.limits.memory: {wanted}Gi`")
    } else if situation.shows(Sign::Container) {
        format!("`--memory {wanted}g`, or `mem_limit: {wanted}g` in a compose file")
    } else {
        format!("`MemoryMax={wanted}G` in systemd, or `--memory {wanted}g` in Docker")
    };
    let edited = situation
        .launch
        .as_ref()
        .and_then(|launch| launch.edit(&[Remedy::ContainerMemory(Bytes::gib(wanted))]));
    vec![
        Fix {
            command: edited,
            ..advice(format!(
                "Raise the limit to what the model needs: {spelled}."
            ))
        }
        .confirmed_by(LIMIT_IN_FORCE),
    ]
}
