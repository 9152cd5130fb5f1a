use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "This build of the engine does not support this GPU.",
    evidence: "`no kernel image is available`, `invalid device function`, rocBLAS with no library for the gfx \
        target, or a format that needs a newer compute capability.",
    look_alikes: "SGLang adds advice about memory to this error. A driver that is too old gives other errors.",
    fix: "Install a build for this GPU, or choose a format and backend that the GPU supports.",
    sources: "CUDA's `driver_types.h`; rocBLAS `tensile_host.cpp`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let fatal = situation.terminal_error(&[Sign::NoKernelImage]);
    let sign = fatal.or(situation
        .first_of(&[Sign::NoKernelImage, Sign::ArchNotListed])
        .filter(|_| !situation.has_shortage_message()))?;
    let fix = match situation.platform {
        Platform::Amd | Platform::AmdApu => {
            "Use a build for your gfx target or the Vulkan backend. Or set `HSA_OVERRIDE_GFX_VERSION` to a similar \
             GPU that is supported (11.0.0 for RDNA 3, 10.3.0 for RDNA 2)."
        }
        _ => {
            "Install a build made for this GPU's compute capability, or choose a data type and attention backend \
                that the GPU supports."
        }
    };
    Support::new(
        if fatal.is_some() { Likely } else { Possible },
        "This build of the engine does not support this GPU. This is not a memory problem.",
    )
    .quote(sign.span, "")
    .fix(advice(fix))
    .supported()
}
