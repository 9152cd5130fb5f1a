use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "PyTorch has reserved enough VRAM, but in pieces that are too small (fragmentation).",
    evidence: "PyTorch's \"reserved but unallocated\" size is a large part of the VRAM. Together with the free \
        memory, it would cover the request.",
    look_alikes: "PyTorch suggests fragmentation in every out-of-memory message. If the request is only 2 or 20 MiB, \
        the GPU is usually just full.",
    fix: "Set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`. On Windows, WSL, Jetsons and older ROCm, set \
        `max_split_size_mb:128` there instead.",
    sources: "PyTorch `c10/cuda/CUDACachingAllocator.cpp`.",
};

pub fn describe(situation: &Situation, _: &Shortage) -> Support {
    let (unused, free) = (situation.gpu.unused, at_least(situation.gpu.free));
    let request = situation.request();
    let summary = match unused.zip(request) {
        Some((unused, request)) => format!(
            "The VRAM is fragmented. PyTorch has {unused} reserved and unused, but no piece is large enough for \
             {request}."
        ),
        None => PAGE.meaning.to_owned(),
    };
    Support::new(Possible, summary)
        .add_bar("reserved, unused", unused)
        .add_bar("requested", request)
        .sum(unused.zip(request).map(|(unused, request)| {
            format!(
                "{unused} unused + {free} free = {} ≥ {request}",
                unused.bytes + free
            )
        }))
        .fix(allocator_setting(situation))
}

/// Expandable segments need virtual memory calls that Windows, WSL, Tegra and older ROCm lack.
fn allocator_setting(situation: &Situation) -> Fix {
    let name = if situation.shows(Sign::NewAllocatorVariable) {
        "PYTORCH_ALLOC_CONF"
    } else {
        "PYTORCH_CUDA_ALLOC_CONF"
    };
    let expandable = Remedy::Env(name, "expandable_segments:True".to_owned());
    let summary = "Turn on PyTorch's expandable segments, which reduce fragmentation";
    match remedies::change(situation, summary, &[expandable]) {
        Some(fix) if fix.command.is_some() => fix,
        Some(_) => remedies::set_variable(situation, summary, name, "expandable_segments:True"),
        None if situation
            .launch
            .as_ref()
            .is_some_and(|launch| launch.env_var(name).is_some()) =>
        {
            advice(
                "You have already tuned PyTorch's allocator. Lower the batch size, or call \
                 `torch.cuda.empty_cache()` between batches.",
            )
        }
        None => remedies::set_variable(
            situation,
            "Stop PyTorch from splitting large blocks of VRAM",
            name,
            "max_split_size_mb:128",
        ),
    }
}
