use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "Fine-tuning: the weights fit, but not with their gradients and optimiser state.",
    evidence: "A training run fails in the optimiser or on its first steps, and 6 to 16 bytes for each trained \
        parameter do not fit beside the weights.",
    look_alikes: "With LoRA the state is small, so a failure is the batch's activations instead. A smaller batch does \
        not shrink the state.",
    fix: "Train LoRA adapters, use an 8-bit optimiser, or divide the state among GPUs with ZeRO or FSDP.",
    sources: "PyTorch `torch/optim/adam.py`; DeepSpeed's ZeRO documentation.",
};

pub fn describe(situation: &Situation, _: &Shortage) -> Support {
    let (gpu, training) = (&situation.gpu, situation.training.as_ref());
    let state = training.and_then(|training| training.state);
    let size = state.map_or("several times as much again".to_owned(), |state| {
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
        "Train LoRA adapters instead of all the weights (`--use_peft` in TRL). Their state is under 1% of this.",
    ));
    Support::new(
        Possible,
        format!(
            "The weights fit, but training them takes {size} for gradients and optimiser state."
        ),
    )
    .quote(
        situation.sign(Sign::InOptimiser),
        "the optimiser was making its state",
    )
    .quote(training.map(|training| training.span), "this is training")
    .add_bar("GPU memory", gpu.total)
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
