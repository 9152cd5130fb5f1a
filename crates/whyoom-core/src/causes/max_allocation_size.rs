use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "One buffer is larger than the driver allows, even though enough memory is free.",
    evidence: "Vulkan or Metal names the limit. Or an Intel GPU with free memory refuses a buffer of over 4 GiB.",
    look_alikes: "The error says \"out of memory\" on a GPU that is half empty. The limit is 2 GiB on AMDVLK and \
        AMD's Windows driver, and 4 GiB on RADV and Intel. On Metal it is three quarters of what the GPU may use.",
    fix: "Lower the batch size, turn on flash attention, or use a driver with a higher limit.",
    sources: "llama.cpp `ggml-vulkan.cpp`; MLX `allocator.cpp`; Intel compute-runtime \
        `ALLOCATIONS_GREATER_THAN_4GB.md`.",
};

const INTEL_LIMIT: Bytes = Bytes::gib(4);
/// The smallest limit of any Vulkan driver: AMDVLK's, and AMD's on Windows.
const LEAST_LIMIT: Bytes = Bytes::gib(2);

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let (gpu, failure) = (&situation.gpu, situation.gpu_refusal());
    let request = failure.and_then(|failure| failure.request);
    let left = || {
        let total = gpu.total?;
        let placed =
            at_least(gpu.weights) + gpu.cache?.bytes + usual::least_working_room(total.bytes);
        Some(total.with(total.bytes - placed).roughly())
    };
    let needed = at_least(request).max(at_least(situation.figure(Figure::Needed)));
    let free = gpu
        .free
        .or(gpu.offered)
        .or_else(left)
        .filter(|free| free.bytes > needed);
    let named = situation.sign(Sign::BufferTooLarge);
    let is_intel = situation.platform == Platform::Intel;
    let size = request.map_or("One buffer".to_owned(), |request| {
        format!("One buffer of {request}")
    });
    let relaxed = || {
        remedies::set_variable(
            situation,
            "Remove Intel's 4 GiB limit",
            "UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS",
            "1",
        )
    };
    let lacks_flash = situation.runs_on_ggml()
        && situation.setting(|settings| &settings.flash_attention) != Some(true);
    let flash = || {
        remedies::change(
            situation,
            "Turn on flash attention, which needs less memory",
            &[Remedy::FlashAttention],
        )
    };
    let span = named.or(failure.map(|failure| failure.span))?;
    let support = Support::new(
        likely_if(named.is_some()),
        format!(
            "{size} is larger than the driver allows for a single allocation. More free memory would not help."
        ),
    )
    .quote(span, "")
    .add_bar("largest buffer", situation.figure(Figure::LargestBuffer))
    .add_bar("requested", request)
    .add_bar("free", free)
    .fix(is_intel.then(relaxed))
    .fix(remedies::smaller_batch(situation).unwrap_or(advice(
        "Send a shorter prompt or a smaller image, or turn on chunked prefill.",
    )))
    .fix(flash().filter(|_| lacks_flash));
    if named.is_some() || is_intel && at_least(request) > INTEL_LIMIT && free.is_some() {
        return support.supported();
    }
    let has_a_limit = is_intel || situation.shows(Sign::Vulkan);
    support
        .suspected()
        .filter(|_| has_a_limit && request.is_none_or(|request| request.bytes > LEAST_LIMIT))
}
