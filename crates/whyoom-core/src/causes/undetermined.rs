use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Something failed, and the text does not show why.",
    evidence: "Only \"CUDA out of memory\", only `Killed`, CUDA's \"unknown error\", or text that whyoom does not \
        understand.",
    look_alikes: "",
    fix: "Answer the report's questions. Or run its commands, and paste their output together with the log.",
    sources: "",
};

pub fn why_undecided(situation: &Situation) -> &'static str {
    let Some(trouble) = situation.trouble() else {
        return "whyoom finds no failure that it knows in this text, and no sign of success.";
    };
    if situation.had_room() {
        "The GPU had enough free VRAM, but still refused the request. The text does not show which limit it hit."
    } else if situation.gpu_failure().is_some() {
        "Memory ran out, but the text does not show what filled it."
    } else if situation.sign(Sign::UnknownGpuError) == Some(trouble) {
        "CUDA's \"unknown error\" (999) does not mean out of memory. Something probably went wrong earlier, in the \
         GPU or its driver."
    } else if situation.symptom_is(&[Symptom::Killed]) {
        "The process was killed, but the text does not show why. It may or may not be memory."
    } else if situation.logged_trouble().is_some() {
        "Something failed, but the real error is not in this text."
    } else {
        "There is not enough information to find the cause."
    }
}
