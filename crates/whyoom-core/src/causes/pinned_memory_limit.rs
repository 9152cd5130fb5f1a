use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The system refused to pin (lock) more RAM.",
    evidence: "The failed call pins RAM: `cudaHostAlloc`, `pin_memory=True`, or InfiniBand's `ibv_reg_mr`.",
    look_alikes: "CUDA calls it \"out of memory\" or \"invalid argument\", even on an empty GPU. llama.cpp's `failed \
        to mlock` and `pinned memory` lines are only warnings, unless the next call fails. WSL allows little pinned \
        memory.",
    fix: "Pin less memory, or raise `ulimit -l`.",
    sources: "llama.cpp `src/llama-mmap.cpp`; NVIDIA's CUDA on WSL guide; NCCL's troubleshooting guide.",
};

/// The line that shows a refusal to pin, and how surely it ended the run.
fn refusal(situation: &Situation) -> Option<(Confidence, Span)> {
    if let Some(span) = situation.sign(Sign::PinFailed) {
        return Some((Likely, span));
    }
    if situation.failed_at(&[Stage::Pinning]) && situation.gpu.allocated.is_none() {
        return Some((Likely, situation.failure.as_ref()?.stage?.span));
    }
    let last_frame = situation
        .all(|fact| matches!(fact, Fact::Frame(_)).then_some(fact))
        .next_back();
    if let Some(frame) = last_frame.filter(|frame| *frame.value == Fact::Frame(Stage::Pinning))
        && !situation.has_shortage_message()
        && situation.logged_trouble().is_some()
    {
        return Some((Possible, frame.span));
    }
    // The warning is harmless, unless it is all that the person has to report, or WSL's next call fails for it.
    let warning = situation.sign(Sign::LockDeclined)?;
    let is_bare = situation
        .gpu_refusal()
        .is_some_and(|failure| !failure.is_detailed());
    let is_the_report = situation.is_unexplained()
        && situation.logged_trouble().is_none()
        && !situation.has_reached(Stage::Serving);
    (is_the_report || is_bare && situation.platform == Platform::Wsl).then_some((Possible, warning))
}

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let (confidence, span) = refusal(situation)?;
    let fix = match situation.engine() {
        Some(Engine::LlamaCpp | Engine::Ollama) => remedies::set_variable(
            situation,
            "Turn off pinned memory",
            "GGML_CUDA_NO_PINNED",
            "1",
        ),
        _ => advice(
            "Pin less memory: offload less to RAM, make the cache in RAM smaller, or set `pin_memory=False`.",
        ),
    };
    Support::new(confidence, "The system refused to pin (lock) more RAM. The VRAM did not run out.")
        .quote(span, "this pins RAM")
        .quote(situation.logged_trouble(), "")
        .add_bar("lock limit", situation.figure(Figure::LockLimit))
        .fix(fix)
        .fix((!matches!(situation.platform, Platform::Wsl | Platform::Apple) && !situation.on_windows()).then(|| {
            // `ulimit -l` cannot pass the hard limit, which is usually the same as the soft one.
            run(
                "Remove the limit on locked memory for this shell. In Docker, use `--ulimit memlock=-1`.",
                "sudo prlimit --pid $$ --memlock=unlimited",
            )
            .confirmed_by("ulimit -l")
            .needing_root()
        }))
        .supported()
}
