use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The versions of the GPU driver, CUDA or ROCm, and the libraries do not match.",
    evidence: "CUDA's errors 35, 222, 803 and 804, NVML's version mismatch, or a missing library or symbol.",
    look_alikes: "After a driver update, the old kernel module stays loaded until a reboot. cuBLAS also fails to \
        start when the VRAM is full.",
    fix: "After a driver update, reboot. Otherwise update the driver, or install a build for your CUDA version.",
    sources: "CUDA's `driver_types.h` and its compatibility guide.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let warned = || {
        situation
            .first_of(&[Sign::DriverTooOld])
            .filter(|_| !situation.has_shortage_message())
    };
    let sign = situation
        .terminal_error(&[Sign::DriverTooOld, Sign::LibraryMismatch])
        .or_else(warned);
    let summary = match sign.map(|sign| sign.value) {
        Some(Sign::DriverTooOld) => {
            "The engine needs another version of the GPU driver. This is not a memory problem."
        }
        _ => {
            "The engine was built for other versions of the GPU libraries. This is not a memory problem."
        }
    };
    let update = advice(
        "Otherwise update the driver. Or install the build or image for your CUDA version, in a clean environment.",
    );
    let support = Support::new(Likely, summary)
        .fix(advice(
            "If the driver was updated since the last boot, reboot.",
        ))
        .fix(update.confirmed_by(remedies::driver_check(situation)));
    if let Some(sign) = sign {
        return support.quote(sign.span, "").supported();
    }
    let may_be = situation
        .first_of(&[Sign::UnknownGpuError, Sign::LibraryInitFailed])
        .is_some()
        || situation.is_unexplained();
    support
        .misses(Missing::DriverVersions)
        .suspected()
        .filter(|_| may_be)
}
