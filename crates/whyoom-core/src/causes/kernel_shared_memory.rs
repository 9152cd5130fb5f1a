use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "A GPU kernel needs more on-chip shared memory than this GPU has.",
    evidence: "Triton's `out of resource: shared memory`, with a size of some tens of kilobytes.",
    look_alikes: "This is not VRAM, and not `/dev/shm`. Kernels that were tuned on an H100 (227 KiB) fail on \
        consumer cards (99 KiB or less).",
    fix: "Choose another backend, or tune the kernel with smaller blocks or fewer stages.",
    sources: "Triton `python/triton/compiler/compiler.py`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let sign = situation.terminal_error(&[Sign::KernelSharedMemory])?;
    let sizes = situation
        .figure(Figure::SharedAsked)
        .zip(situation.figure(Figure::SharedLimit));
    let detail = sizes.map_or(
        "more on-chip shared memory than this GPU has".to_owned(),
        |(asked, limit)| format!("{asked} of on-chip shared memory, and this GPU has {limit}"),
    );
    Support::new(
        if sizes.is_some() { Certain } else { Likely },
        format!("A GPU kernel needs {detail}. This is not VRAM, so VRAM settings do not help."),
    )
    .quote(sign.span, "")
    .fix(advice(
        "Update the engine, or choose another attention or MoE backend. In your own Triton kernel, lower `num_stages`.",
    ))
    .supported()
}
