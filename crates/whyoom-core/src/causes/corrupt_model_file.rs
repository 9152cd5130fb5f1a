use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "A model file is incomplete or damaged.",
    evidence: "A header cannot be read, a tensor is past the end of its file, or a checksum is wrong.",
    look_alikes: "MLC prints the same message as for running out of memory. A clone without Git LFS has small text \
        files instead of the weights.",
    fix: "Check that the disk has free space, and download the file again.",
    sources: "llama.cpp `src/llama-model-loader.cpp`; safetensors `src/tensor.rs`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    Support::new(
        Likely,
        "A model file is incomplete or damaged. This is not a memory problem.",
    )
    .quote(situation.terminal_error(&[Sign::CorruptFile])?.span, "")
    .fix(run(
        "Check that the disk has free space. Then delete the file and download it again.",
        "df -h",
    ))
    .supported()
}
