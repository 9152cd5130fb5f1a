use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "One GPU is full while the others have free VRAM.",
    evidence: "The error names one GPU, and another GPU of the same engine is much larger or much emptier.",
    look_alikes: "Tensor parallelism gives every GPU the same load, so the smallest GPU is the limit. The first GPU \
        also runs the desktop. In llama.cpp it also has the largest compute buffer.",
    fix: "Split the layers by how much free VRAM each GPU has.",
    sources: "llama.cpp `src/llama-model.cpp`; accelerate `utils/modeling.py`.",
};

/// Each GPU keeps this much beside its layers, for a context and a compute buffer.
const KEPT_ON_EACH: Bytes = Bytes::gib(2);

pub fn describe(situation: &Situation, _: &Shortage) -> Support {
    let count = situation.gpu_count().max(2);
    let by_room = || {
        let parts = situation
            .room_on_each_gpu()
            .filter(|rooms| rooms.len() > 1)?
            .into_iter();
        let parts = parts
            .map(|room| (room.bytes - KEPT_ON_EACH).as_gib().max(1.0) as u64)
            .collect();
        remedies::change(
            situation,
            "Split the layers by each GPU's memory",
            &[Remedy::TensorSplit(parts)],
        )
    };
    let ranks = 1 << count.ilog2();
    let by_ranks = || {
        remedies::change(
            situation,
            &format!("Spread the model over {ranks} GPUs"),
            &[Remedy::TensorParallel(ranks)],
        )
    };
    let spread = by_room().or_else(|| by_ranks().filter(|_| situation.ranks() < Some(ranks)));
    let how = if situation.engine() == Some(Engine::Ollama) {
        "Set `OLLAMA_SCHED_SPREAD=1` on the server."
    } else if situation.runs_on_ggml() {
        "Give the full GPU a smaller part with `--tensor-split`, or remove that flag."
    } else if situation.fills_its_share() {
        "Use tensor parallelism over all of them."
    } else {
        "In transformers, use `device_map=\"auto\"`, with a lower `max_memory` for the full GPU."
    };
    let spread = spread.unwrap_or(advice(format!(
        "Spread the model evenly over the GPUs. {how}"
    )));
    let support = match (situation.failed_gpu(), situation.roomiest_other_gpu()) {
        (Place::Gpu(full), Some((roomy, spare))) => Support::new(
            Possible,
            format!("GPU {full} ran out of VRAM while GPU {roomy} had {spare} free."),
        )
        .add_bar(&format!("GPU {full}"), situation.gpu.room())
        .add_bar(&format!("free on GPU {roomy}"), spare),
        _ => Support::new(
            Possible,
            "One GPU runs out of VRAM while the others still have some free.",
        )
        .quote(situation.remark(Remark::OtherGpusIdle), "")
        .misses(Missing::GpuState),
    };
    support.fix(spread)
}
