use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "GPU code used a bad address, or failed an assertion.",
    evidence: "CUDA's errors 700 and 710 to 719, an Xid 13, 31 or 43, or ROCm's memory access fault.",
    look_alikes: "The error says \"memory\", but memory did not run out. CUDA reports it at a later call, so the \
        traceback shows the wrong place. An assertion usually means a token id or position that is too large for the \
        model.",
    fix: "Check the input's token ids and length, and update the engine. `CUDA_LAUNCH_BLOCKING=1` shows where it \
        really fails.",
    sources: "CUDA's `driver_types.h`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let xid = || {
        situation
            .all(|fact| matches!(fact, Fact::Xid(13 | 31 | 43)).then_some(Sign::IllegalAddress))
            .next()
    };
    let sign = situation
        .first_of(&[Sign::DeviceAssert, Sign::IllegalAddress])
        .or_else(xid)?;
    if situation
        .failure
        .as_ref()
        .is_some_and(|failure| failure.is_detailed() && failure.span < sign.span)
    {
        return None;
    }
    let (summary, check) = match sign.value {
        Sign::DeviceAssert => (
            "GPU code failed an assertion",
            "Check that every token id is in the model's vocabulary, and that no prompt is longer than its context.",
        ),
        _ => (
            "GPU code used an invalid address",
            "Update the engine, or try another attention backend. If it still fails, report a bug.",
        ),
    };
    Support::new(
        Likely,
        format!("{summary}. This is a bug or a bad input. Memory did not run out."),
    )
    .quote(sign.span, "")
    .fix(advice(check))
    .fix(
        (!matches!(
            situation.platform,
            Platform::Amd | Platform::AmdApu | Platform::Apple
        ))
        .then(|| {
            remedies::set_variable(
                situation,
                "Make the traceback show where it really fails",
                "CUDA_LAUNCH_BLOCKING",
                "1",
            )
        }),
    )
    .supported()
}
