use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The driver refused to reserve GPU addresses. The VRAM is not full.",
    evidence: "The failed call is `cuMemAddressReserve`. llama.cpp uses it to reserve 32 GiB of addresses.",
    look_alikes: "CUDA calls this \"out of memory\", even on an empty card. `ulimit -v` can cause it too.",
    fix: "Build llama.cpp with `-DGGML_CUDA_NO_VMM=ON`.",
    sources: "llama.cpp `ggml/src/ggml-cuda/ggml-cuda.cu`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    Support::new(Likely, "The driver refused to reserve a range of GPU addresses. This error does not mean that the \
        VRAM is full.")
        .quote(situation.sign(Sign::AddressReserveFailed)?, "this call reserves only addresses")
        .fix(run(
            "Build llama.cpp without virtual memory management (VMM).",
            "cmake -B build -DGGML_CUDA=ON -DGGML_CUDA_NO_VMM=ON && cmake --build build --config Release",
        ))
        .misses(Missing::ProcessLimits)
        .supported()
}
