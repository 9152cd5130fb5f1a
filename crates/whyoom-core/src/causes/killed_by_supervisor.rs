use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "It was stopped because of a failed health check, a time limit or disk use.",
    evidence: "Kubernetes kills it after failed probes, Slurm or systemd names a time limit, or the pod is evicted \
        for its disk use.",
    look_alikes: "The exit code is 137, the same as after an OOM kill. So 137 alone proves nothing. A large model \
        can take longer to load than a liveness probe waits.",
    fix: "Add a `startupProbe` that waits long enough, or raise the time or disk limit.",
    sources: "Kubernetes' documentation of probes and of node-pressure eviction.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let for_memory = situation.has_shortage_message()
        || situation
            .first_of(&[
                Sign::ContainerOomKilled,
                Sign::CgroupKill,
                Sign::KernelKill,
                Sign::LowMemoryKill,
            ])
            .is_some();
    if for_memory {
        return None;
    }
    let has_own_error = situation
        .terminal_error(&[Sign::PlainError, Sign::OtherError])
        .is_some();
    if let Some(sign) = situation.first_of(&[Sign::ProbeKill, Sign::TimeLimit, Sign::DiskEviction])
    {
        return describe(Likely, sign.value)
            .quote(sign.span, "")
            .quote(situation.sign(Sign::ProbeFailed), "")
            .supported();
    }
    let hint = situation
        .sign(Sign::ProbeFailed)
        .or(situation.sign(Sign::Terminated))
        .or(situation
            .remark(Remark::Probes)
            .filter(|_| situation.in_a_container()));
    let support = describe(Possible, Sign::ProbeFailed)
        .quote(hint, "")
        .misses(Missing::ContainerState);
    if hint.is_some() && !has_own_error && situation.failure.is_none() {
        return support.supported();
    }
    support
        .suspected()
        .filter(|_| hint.is_some() || situation.kill().is_some())
}

fn describe(confidence: Confidence, sign: Sign) -> Support {
    let (summary, fix) = match sign {
        Sign::TimeLimit => (
            "It was stopped by a time limit",
            "Raise the time limit: `--time` in Slurm, `TimeoutStartSec=` in systemd, `activeDeadlineSeconds` in Kubernetes.",
        ),
        Sign::DiskEviction => (
            "The pod was evicted because it used too much disk",
            "Keep the model's cache on a volume, or raise `ephemeral-storage`.",
        ),
        _ => (
            "It was stopped because its health check failed",
            "Add a `startupProbe` that waits until the model has loaded (`periodSeconds: 10`, `failureThreshold: \
             90`). Check its path and port too.",
        ),
    };
    Support::new(
        confidence,
        format!("{summary}. Nothing shows a memory problem."),
    )
    .fix(advice(fix))
}
