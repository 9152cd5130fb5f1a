use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The model's weights are too large for the memory.",
    evidence: "It fails while the weights load. Or their size, from the log or from the model's name, leaves no room \
        for even a small KV cache.",
    look_alikes: "A model that should fit can also fail because of another process or a platform limit. vLLM \
        suggests a higher `--gpu-memory-utilization` even when the weights fill the card. A shorter context never \
        helps here.",
    fix: "Use a smaller quantisation or more GPUs, or offload some layers to the CPU.",
    sources: "vLLM `v1/worker/gpu_worker.py`; llama.cpp `src/llama-model.cpp`; transformers `modeling_utils.py`.",
};

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    let (pool, memory) = (situation.short_pool(), super::capacity::pool_name(shortage));
    let room = pool.room();
    // What was placed before the refusal is a floor for the weights, whatever their name suggests.
    let placed = pool.allocated.filter(|_| shortage.stage == Stage::Weights);
    let weights = pool
        .weights
        .filter(|weights| weights.range().high >= at_least(placed));
    let summary = match (weights, room, placed) {
        (Some(weights), Some(room), _) if weights.bytes > room.bytes => {
            format!("The model's weights ({weights}) do not fit in {room} of {memory}.")
        }
        (Some(weights), Some(room), _) if weights.of(room) < remedies::WEIGHTS_SHARE => format!(
            "The model's weights ({weights}) may be too large. There is {room} of {memory}, but the engine cannot \
                use all of it."
        ),
        (Some(weights), Some(room), _) => format!(
            "The model's weights ({weights}) leave too little of the {room} of {memory} to run it."
        ),
        (Some(weights), None, _) => {
            format!("The model's weights ({weights}) do not fit in {memory}.")
        }
        (None, Some(room), Some(placed)) if !situation.failed_at(&[Stage::Weights]) => {
            format!(
                "The model's weights are too large. PyTorch had already filled {placed} of {room} of {memory}."
            )
        }
        (None, Some(room), Some(placed)) => {
            format!(
                "The model's weights do not fit. They had filled {placed} of {room} of {memory}, and were still loading."
            )
        }
        (None, Some(room), None) => {
            format!("The model's weights are too large for {room} of {memory}.")
        }
        (None, None, _) => format!("The model's weights do not fit in {memory}."),
    };
    let balance = weights.zip(room).map(|(weights, room)| {
        if weights.bytes > room.bytes {
            format!(
                "{weights} − {room} = {} too much",
                weights.bytes - room.bytes
            )
        } else {
            format!(
                "{room} − {weights} = {} left for the KV cache and activations",
                room.bytes - weights.bytes
            )
        }
    });
    let model = situation
        .model
        .as_ref()
        .filter(|model| weights.is_some_and(|weights| weights.span == model.weights.span));
    let loading = situation
        .stage()
        .filter(|stage| stage.value == Stage::Weights);
    Support::new(Possible, summary)
        .quote(loading.map(|stage| stage.span), "the weights were loading")
        .add_bar(memory, room)
        .add_bar(
            if weights.is_some() {
                "weights"
            } else {
                "in use"
            },
            weights.or(placed),
        )
        .sum(model.map(KnownModel::sizing))
        .sum(balance)
        .fixes(remedies::smaller_weights(situation, weights, room))
        .misses(room.is_none().then_some(Missing::GpuState))
}
