//! The host's side of every engine's sum: RAM, a container's limit and `/dev/shm`.

use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::engines::{Check, Device, Ground, Job, Sum};
use crate::machine::LimitKind;

/// A machine that is only described has all its RAM free, though its system needs about this much.
const SYSTEM: Bytes = Bytes::mib(768);
const DOCKER_SHM: Bytes = Bytes::mib(64);
/// vLLM's message queue alone is 10 chunks of 16 MiB, and NCCL's shared-memory transport comes on top.
const RANKS_SHM: Bytes = Bytes::mib(256);

/// Libraries, stacks and malloc's arenas, and how far that may be off. llama-server b9222 on a CPU maps 325 MiB beyond
/// our sum with 12 threads, and 1200 MiB with 33.
const UNTOUCHED: Bytes = Bytes::mib(768);
const UNTOUCHED_ERROR: Bytes = Bytes::mib(512);

pub(super) fn charge(job: &Job, sum: &mut Sum) {
    let host = &job.machine.host;
    let free = host
        .allocatable_bytes
        .or(host.available_bytes)
        .or(host.total_bytes);
    let container = job.launch.container.as_ref();
    let limit = container
        .and_then(|container| container.memory)
        .filter(|limit| *limit > Bytes::ZERO);
    let contained = limit.is_some_and(|limit| free.is_none_or(|free| limit < free));
    sum.host.name = "host".to_owned();
    sum.host.total_bytes = host.total_bytes;
    sum.host.budget_bytes = if contained { limit } else { free };
    sum.host.limit = if contained {
        "the container's limit"
    } else {
        "free RAM"
    }
    .to_owned();
    // A cgroup is not charged for what a GPU takes, even from the same pool.
    if let Some(limit) = limit {
        within(
            sum,
            Cause::CgroupLimit,
            ("the container's limit is", limit),
            Bytes::ZERO,
            Bytes::ZERO,
        );
    }
    if let Some(free) = free {
        let unified = sum
            .gpus
            .iter()
            .zip(&job.cards)
            .filter(|(_, card)| card.gpu.draws_on_host());
        // Several such GPUs are several machines, each with this much RAM.
        let taken = unified
            .map(|(gpu, _)| Device::used(gpu))
            .max()
            .unwrap_or_default();
        sum.host.gpu_bytes = taken;
        let system = if host.total_bytes == Some(free) {
            SYSTEM
        } else {
            Bytes::ZERO
        };
        let binding = host.limits.iter().find(|limit| limit.binds);
        let cause = match binding.map(|limit| limit.kind) {
            Some(LimitKind::Cgroup | LimitKind::CgroupHigh) => Cause::CgroupLimit,
            Some(LimitKind::AddressSpace | LimitKind::DataSize) => Cause::AddressSpaceLimit,
            _ => Cause::HostRamExhausted,
        };
        within(sum, cause, ("the machine offers", free), taken, system);
    }
    if let Some(limit) = host
        .limits
        .iter()
        .find(|limit| limit.kind == LimitKind::AddressSpace)
    {
        sum.checks.push(address_space(sum, limit.bytes));
    }
    if let Some(container) = container.filter(|container| sum.ranks > 1 && !container.ipc_host) {
        let shm = (
            "the container's /dev/shm is",
            container.shm.unwrap_or(DOCKER_SHM),
        );
        sum.checks.push(Check::new(
            Ground::Only(Cause::ShmTooSmall),
            ("The GPU workers need shared memory of about", RANKS_SHM),
            shm,
        ));
    }
}

/// `ulimit -v` counts what is mapped, whether or not it is in RAM: the whole model file, libraries and stacks.
fn address_space(sum: &Sum, limit: Bytes) -> Check {
    let on_gpus: Bytes = sum.gpus.iter().map(Device::used).sum();
    let needs = sum.host.used() + on_gpus + UNTOUCHED;
    // A GPU's runtime reserves ranges of its own, which we cannot size.
    let error = if on_gpus > Bytes::ZERO {
        limit
    } else {
        sum.host.error() + UNTOUCHED_ERROR
    };
    Check::new(
        Ground::Only(Cause::AddressSpaceLimit),
        ("In virtual memory it needs", needs),
        ("ulimit -v allows", limit),
    )
    .give_or_take(error)
}

fn within(sum: &mut Sum, cause: Cause, limit: (&str, Bytes), gpus: Bytes, doubt: Bytes) {
    let (all, error) = (sum.host.used() + gpus, sum.host.error() + doubt);
    let what = if gpus > Bytes::ZERO {
        "In RAM, which the GPU shares, it needs"
    } else {
        "In RAM it needs"
    };
    let check = Check {
        follows_share: gpus > Bytes::ZERO,
        error,
        ..Check::new(Ground::Only(cause), (what, all), limit)
    };
    if sum.mapped && all - sum.host.weights_bytes <= limit.1 {
        sum.checks
            .push(check.or_else(
                "The weights will be read from disk again and again, which is very slow.",
            ));
    } else {
        sum.checks.push(check);
    }
}
