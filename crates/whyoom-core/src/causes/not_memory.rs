use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "It is not a memory problem, but something like a bad flag, a missing module or a failed download.",
    evidence: "The engine ended with an error, and no line mentions memory.",
    look_alikes: "\"Engine core initialization failed\" and \"runner process has terminated\" only say that a worker \
        died. The real error is above them.",
    fix: "Fix the quoted error.",
    sources: "",
};

/// Errors that may be a shortage in disguise.
const HINTS_AT_MEMORY: [Sign; 4] = [
    Sign::SaidOutOfMemory,
    Sign::UnknownGpuError,
    Sign::LibraryInitFailed,
    Sign::MetalCommandFailed,
];

pub fn rule(situation: &Situation) -> Option<Judgement> {
    // The driver refuses to pin with "invalid argument".
    let was_pinning = situation.has(&Fact::Frame(Stage::Pinning));
    if situation.has_shortage_message() || situation.shows(Sign::EndedWell) || was_pinning {
        return None;
    }
    let summary = "This error does not look like a memory problem.";
    if let Some(error) = situation.plain_error() {
        return Support::new(likely_if(error.value == Sign::PlainError), summary)
            .quote(error.span, "")
            .supported();
    }
    if situation.first_of(&HINTS_AT_MEMORY).is_some() {
        return None;
    }
    match situation
        .terminal_error(&[Sign::InternalPool, Sign::OtherError])
        .filter(|_| !situation.shows(Sign::Killed))
    {
        Some(error) if error.value == Sign::InternalPool => Support::new(
            Possible,
            "A fixed-size buffer inside the engine is too small. The machine did not run out of memory.",
        )
        .quote(error.span, "")
        .fix(advice("Update the engine. It chooses the size of that buffer itself."))
        .fix(remedies::smaller_batch(situation))
        .supported(),
        // The person may know of a shortage that this error only follows.
        Some(error) if situation.failure.is_some() => Support::new(Possible, summary)
            .quote(error.span, "")
            .suspected(),
        Some(error) => Support::new(Possible, summary)
            .quote(error.span, "")
            .supported(),
        None => with_room_to_spare(situation).or_else(|| {
            let support = Support::new(
                Possible,
                "This may not be a memory problem. The engine's log should show the real error.",
            );
            support
                .misses(Missing::WholeLog)
                .suspected()
                .filter(|_| situation.is_unexplained())
        }),
    }
}

/// There is no error to read, but a recording shows how memory stood.
fn with_room_to_spare(situation: &Situation) -> Option<Judgement> {
    let room = situation.sign(Sign::RoomToSpare).filter(|_| {
        situation
            .first_of(&[Sign::ProbeKill, Sign::TimeLimit])
            .is_none()
    })?;
    let end = situation
        .signs(&[Sign::Killed, Sign::Crashed])
        .next_back()?;
    let (confidence, summary) = match end.value {
        Sign::Killed => (
            Likely,
            "A person or another program killed it. It was not the OOM killer, and there was enough memory.",
        ),
        _ => (
            Possible,
            "This does not look like a memory problem. Memory was free, and the output has no memory error.",
        ),
    };
    Support::new(confidence, summary)
        .quote(end.span, "")
        .quote(room, "")
        .supported()
}
