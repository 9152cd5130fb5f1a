use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The shared memory (`/dev/shm`) is too small for the engine's processes.",
    evidence: "NCCL, Triton or a data loader cannot get more shared memory, or a worker dies with `SIGBUS`.",
    look_alikes: "Docker and Kubernetes give 64 MiB by default. An incomplete model file can give `SIGBUS` too. A \
        GPU kernel's on-chip \"shared memory\" is something else.",
    fix: "Give the container `--shm-size` or `--ipc=host`. In Kubernetes, mount an `emptyDir` with `medium: Memory`.",
    sources: "NCCL `src/misc/shmutils.cc`; Docker's `run` reference.",
};

const DOCKER_DEFAULT: Bytes = Bytes::mib(64);
/// NCCL's guide asks for 1 GiB; vLLM's own queues take some more.
const AMPLE: Bytes = Bytes::gib(8);

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let size = situation.size(Figure::Shm, Place::Host);
    let is_default = size.is_some_and(|size| size.bytes <= DOCKER_DEFAULT);
    let several = situation.gpu_count() > 1;
    let (confidence, span, summary) = match (
        situation.sign(Sign::ShmFull),
        situation.sign(Sign::BusError),
    ) {
        (Some(span), _) => (
            Likely,
            span,
            "The shared memory (`/dev/shm`) is too small for the engine's processes.",
        ),
        (None, Some(_)) if situation.runs_on_ggml() || situation.platform == Platform::Apple => {
            return None;
        }
        (None, Some(span)) => (
            if is_default { Likely } else { Possible },
            span,
            "A process died with `SIGBUS`. That happens when the shared memory (`/dev/shm`) is full.",
        ),
        _ if is_default
            && several
            && (situation.is_survey
                || (!situation.has_shortage_message()
                    && situation.kill().is_none()
                    && situation.logged_trouble().is_some())) =>
        {
            (
                if situation.is_survey {
                    Likely
                } else {
                    Possible
                },
                size?.span?,
                "`/dev/shm` has a container's default size, which is too small for an engine on several GPUs.",
            )
        }
        _ => return None,
    };
    let wanted = AMPLE.max(at_least(size) * 2);
    let fix = match situation.sign(Sign::Kubernetes) {
        Some(_) => Some(advice(
            "Mount a volume `emptyDir: {medium: Memory}` at `/dev/shm`.",
        )),
        None => remedies::change(
            situation,
            "Give the container more shared memory",
            &[Remedy::ContainerShm(wanted)],
        ),
    };
    Support::new(confidence, summary)
        .quote(span, "")
        .add_bar("/dev/shm", size)
        .fix(fix.map(|fix| fix.confirmed_by("df -h /dev/shm")))
        .misses(size.is_none().then_some(Missing::SharedMemory))
        .supported()
}
