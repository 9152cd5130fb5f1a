use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Fine-tuning: the weights fit, but not together with their gradients and optimiser state.",
    evidence: "Training fails in the optimiser or in its first steps. Each trained parameter needs 6 to 16 more \
        bytes, and those do not fit.",
    look_alikes: "With LoRA this state is small, so the cause is then the batch size or the sequence length. A \
        smaller batch size does not make the state smaller.",
    fix: "Use LoRA or an 8-bit optimiser, or split the state across GPUs with ZeRO or FSDP.",
    sources: "PyTorch `torch/optim/adam.py`; DeepSpeed's ZeRO documentation.",
};

pub fn describe(situation: &Situation, _: &Shortage) -> Support {
    let (gpu, training) = (&situation.gpu, situation.training.as_ref());
    let state = training.and_then(|training| training.state);
    let size = state.map_or("several times their size".to_owned(), |state| {
        format!("{state} more")
    });
    let is_lora = training.is_some_and(|training| training.is_lora);
    let four_bit = situation
        .model
        .as_ref()
        .map(|model| model.weights_in(crate::model::Quant::from_name("int4")));
    let four_bit = four_bit.map_or(String::new(), |size| {
        format!(", which makes them about {size}")
    });
    let sharding = if situation.shows(Sign::Sharded) {
        "Use ZeRO stage 3, and keep the optimiser's state in RAM (`offload_optimizer`)."
    } else {
        "Divide the state among several GPUs with DeepSpeed ZeRO or FSDP, or keep it in RAM (`offload_optimizer`)."
    };
    let lora = script_fixes::lora(situation).unwrap_or(advice(
        "Train LoRA adapters instead of all the weights (`--use_peft` in TRL). That needs under 1% of this state.",
    ));
    Support::new(
        Possible,
        format!(
            "The weights fit, but training them needs {size} for gradients and optimiser state."
        ),
    )
    .quote(
        situation.sign(Sign::InOptimiser),
        "the optimiser was allocating its state",
    )
    .quote(training.map(|training| training.span), "this is training")
    .add_bar("VRAM", gpu.total)
    .add_bar("weights", gpu.weights)
    .add_bar("training state", state)
    .sum(training.and_then(|training| training.sizing()))
    .fix((!is_lora).then_some(lora))
    .fix(advice(format!(
        "With LoRA, load the weights in 4 bits too (`--load_in_4bit`){four_bit}."
    )))
    .fix(advice(
        "Use an 8-bit optimiser: `--optim paged_adamw_8bit`.",
    ))
    .fix(advice(sharding))
}
