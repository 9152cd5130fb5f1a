use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The process has too many Metal buffers at once.",
    evidence: "`[metal::malloc] Resource limit (N) exceeded`. N counts buffers, not bytes.",
    look_alikes: "More RAM or a higher `iogpu.wired_limit_mb` does not help. A lazy MLX graph that is never \
        evaluated keeps a few buffers for every token.",
    fix: "Update MLX and the server. In your own code, call `mx.eval` on the cache's state at each step.",
    sources: "MLX `mlx/backend/metal/allocator.cpp`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let span = situation.sign(Sign::MetalBufferCount)?;
    let limit = situation
        .count(Quantity::BufferLimit)
        .map_or(String::new(), |limit| format!(" of {}", limit.value));
    Support::new(
        Certain,
        format!("The process reached Metal's limit{limit} on the number of buffers. More memory would not help."),
    )
    .quote(span, "a count of buffers")
    .fix(run("Update MLX and the server. New versions have fixed several leaks like this.", "pip install --upgrade \
        mlx mlx-lm"))
    .fix(advice(
        "In your own loop, call `mx.eval` on the cache's state at each step, and `mx.clear_cache()` now and then.",
    ))
    .supported()
}
