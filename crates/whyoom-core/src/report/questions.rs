//! The one or two missing facts that would best tell the remaining causes apart.

use schemars::JsonSchema;
use serde::Serialize;

use super::ranking::Ranking;
use crate::cause::Cause::{self, *};
use crate::causes::Confidence;
use crate::facts::Quantity;
use crate::situation::Situation;

const MOST_QUESTIONS: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Question {
    /// The flag of `whyoom explain` that takes the answer.
    pub flag: &'static str,
    pub ask: &'static str,
}

struct Topic {
    question: Question,
    is_open: fn(&Situation) -> bool,
    /// The causes that its answer can confirm or rule out.
    decides: &'static [Cause],
}

const DECIDED_BY_WEIGHTS: &[Cause] = &[
    WeightsExceedMemory,
    KvCacheTooLarge,
    ActivationPeak,
    MemoryFractionTooLow,
    UnevenGpuSplit,
    TrainingStateTooLarge,
    CpuSpill,
    HostRamExhausted,
    MetalWorkingSetLimit,
    ApuTtmLimit,
];

const TOPICS: [Topic; 7] = [
    Topic {
        question: Question {
            flag: "--symptom",
            ask: "What happens? Is there an out-of-memory error (refused)? Is it killed, frozen or slow? Does its memory use grow (grows), or does it crash?",
        },
        is_open: |situation| situation.symptom.is_none(),
        decides: Cause::ALL,
    },
    Topic {
        question: Question {
            flag: "--model",
            ask: "Which model is it, and in which format (such as Q4_K_M, AWQ or 16-bit)?",
        },
        is_open: |situation| {
            situation
                .model_weights()
                .or(situation.gpu.weights)
                .is_none()
        },
        decides: DECIDED_BY_WEIGHTS,
    },
    Topic {
        question: Question {
            flag: "--model",
            ask: "Is the model quantised? Give its name with its format (such as Q4_K_M, AWQ, FP8 or 16-bit).",
        },
        is_open: |situation| {
            situation
                .model
                .as_ref()
                .is_some_and(|model| model.is_format_assumed)
        },
        decides: DECIDED_BY_WEIGHTS,
    },
    Topic {
        question: Question {
            flag: "--gpu",
            ask: "Which GPU is it, and how much VRAM does it have?",
        },
        is_open: |situation| {
            // An engine that says how many tokens fit has measured the GPU itself.
            situation.gpu.total.is_none() && situation.count(Quantity::TokensHeld).is_none()
        },
        decides: &[
            WeightsExceedMemory,
            KvCacheTooLarge,
            MemoryFractionTooLow,
            MemoryHeldByOthers,
            UnevenGpuSplit,
            TrainingStateTooLarge,
            CpuSpill,
            DeviceNotVisible,
        ],
    },
    Topic {
        question: Question {
            flag: "--engine",
            ask: "Which program runs the model (Ollama, llama.cpp, vLLM, transformers or another)?",
        },
        is_open: |situation| situation.engine().is_none(),
        decides: &[
            KvCacheTooLarge,
            MemoryFractionTooHigh,
            MemoryFractionTooLow,
            CpuSpill,
            KvCachePressure,
            MemoryLeak,
        ],
    },
    Topic {
        question: Question {
            flag: "--context",
            ask: "How long is the context, in tokens?",
        },
        is_open: |situation| situation.context().is_none() && situation.training.is_none(),
        decides: &[KvCacheTooLarge, CpuSpill],
    },
    Topic {
        question: Question {
            flag: "--ram",
            ask: "How much RAM does the machine have?",
        },
        is_open: |situation| situation.host.total.is_none(),
        decides: &[
            HostRamExhausted,
            WslLimit,
            ApuTtmLimit,
            ApuVramCarveout,
            MetalWorkingSetLimit,
        ],
    },
];

pub fn open(situation: &Situation, ranking: &Ranking) -> Vec<Question> {
    let root = ranking.root.as_ref();
    if root.is_some_and(|(_, support)| support.confidence > Confidence::Possible) {
        return Vec::new();
    }
    let mut remaining = ranking.parts();
    if situation.trouble().is_none() && root.is_none() && crate::causes::health(situation).is_none()
    {
        remaining.push((WeightsExceedMemory, 1.0));
    }
    let worth = |topic: &Topic| -> f64 {
        remaining
            .iter()
            .filter(|(cause, _)| topic.decides.contains(cause))
            .map(|(_, part)| part)
            .sum()
    };
    let is_asked = |topic: &&Topic| {
        (topic.is_open)(situation)
            && worth(topic) >= super::ranking::LEAST_PART
            && (root.is_none() || topic.decides != Cause::ALL)
    };
    let mut open: Vec<&Topic> = TOPICS.iter().filter(is_asked).collect();
    open.sort_by(|one, other| worth(other).total_cmp(&worth(one)));
    open.into_iter()
        .take(MOST_QUESTIONS)
        .map(|topic| topic.question.clone())
        .collect()
}
