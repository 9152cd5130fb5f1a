use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Nothing went wrong.",
    evidence: "The engine started or the command succeeded, and no error follows. Offload that you asked for is not \
        a failure. Nor is an error that the engine recovered from. Text that whyoom does not understand never gets \
        this answer.",
    look_alikes: "Engines print advice about memory even when all is well. vLLM and SGLang fill the VRAM with KV \
        cache on purpose.",
    fix: "",
    sources: "",
};

/// It runs, and the person only wonders at the memory that an engine with a pool takes.
pub fn rule(situation: &Situation) -> Option<Judgement> {
    let told = situation
        .trouble()
        .filter(|_| situation.fills_its_share() && situation.logged_trouble().is_none())?;
    if situation
        .said_symptoms()
        .any(|said| said.value != Symptom::Heavy)
    {
        return None;
    }
    Support::new(
        Possible,
        "Nothing is wrong. This engine reserves most of the VRAM when it starts, and fills it with KV cache.",
    )
    .quote(told, "")
    .fix(advice(
        "To free some VRAM, lower the GPU memory fraction (`--gpu-memory-utilization` in vLLM, \
         `--mem-fraction-static` in SGLang). A smaller model alone frees nothing.",
    ))
    .suspected()
}

/// The evidence that a run with no trouble was healthy, if there is any.
pub fn health(situation: &Situation) -> Option<Support> {
    if situation.trouble().is_some() {
        return None;
    }
    if let Some(span) = situation.sign(Sign::EndedWell) {
        return Some(
            Support::new(
                Likely,
                "Nothing went wrong: the command succeeded, or was asked to stop.",
            )
            .quote(span, ""),
        );
    }
    if let Some(served) = situation.find(&Fact::Reached(Stage::Serving)) {
        // llama-server names its layers only from verbosity 4.
        let may_have_spilled = situation.engine() == Some(Engine::LlamaCpp)
            && situation.offloaded().is_none()
            && situation.gpu.room().is_some();
        let support = if situation.shows(Sign::PlainError) {
            Support::new(
                Possible,
                "The log shows no memory problem. It has another error, but continues after it.",
            )
        } else if may_have_spilled {
            Support::new(
                Possible,
                "The engine started, and no error follows. This log does not show if all layers are on the GPU. Add \
                 `-lv 4` to see that.",
            )
        } else {
            Support::new(
                Likely,
                "Nothing went wrong: the engine started, and no error follows.",
            )
        };
        return Some(support.quote(served.span, ""));
    }
    let warning = situation.sign(Sign::LockDeclined).or(situation.recovered)?;
    Some(
        Support::new(
            Possible,
            "This is only a warning, and the engine continues.",
        )
        .quote(warning, "")
        .misses(Missing::WholeLog),
    )
}
