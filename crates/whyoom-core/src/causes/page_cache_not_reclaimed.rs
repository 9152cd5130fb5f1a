use super::jetson_nvmap_regression::{had_the_memory, release};
use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The page cache (cached files) fills the RAM, and the GPU cannot take it.",
    evidence: "On a Jetson or a DGX Spark, little memory is free but much is available. Or a model that fits is \
        refused on a release without the NvMap bug.",
    look_alikes: "Loading a model fills the page cache with that model's own files. Recent llama.cpp and vLLM count \
        the page cache as free, so with them the shortage is real.",
    fix: "Clear the page cache just before you start.",
    sources: "Ollama issue 12283; llama.cpp pull request 17368; NVIDIA's DGX Spark guide.",
};

/// A page cache of this part of RAM has room for a mid-sized model.
const LARGE_CACHE: f64 = 0.25;
/// An engine that sees under this part of what is available is counting only free pages.
const SEEN_OF_AVAILABLE: f64 = 0.6;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if !matches!(situation.platform, Platform::Jetson | Platform::Spark) {
        return None;
    }
    let free = situation
        .sizes(Figure::Free, Place::Host)
        .min_by_key(|free| free.bytes);
    let available = situation.size(Figure::Available, Place::Host);
    let reclaimable = free
        .zip(available)
        .map(|(free, available)| available.with(available.bytes - free.bytes));
    let cache = reclaimable.or(situation.size(Figure::PageCache, Place::Host));
    let large = cache.filter(|cache| {
        situation
            .host
            .total
            .is_some_and(|total| cache.of(total) >= LARGE_CACHE)
    });
    let failure = situation.failure.as_ref().filter(|_| {
        situation
            .verdict(&[Sign::ContextExceedsCache, Sign::PoolExhausted])
            .is_none()
    });
    let describe = |confidence, summary: String| {
        Support::new(confidence, summary)
            .quote(situation.trouble(), "")
            .quote(situation.remark(Remark::PageCache), "")
            .add_bar("free", free)
            .add_bar("available", situation.host.free)
            .add_bar("page cache", cache.filter(|_| reclaimable.is_none()))
            .fix(remedies::drop_caches())
            .misses(large.is_none().then_some(Missing::HostMemory))
    };
    let seen = situation
        .gpu
        .offered
        .filter(|seen| available.is_some_and(|real| seen.of(real) < SEEN_OF_AVAILABLE));
    match (large, failure, seen) {
        (Some(cache), None, _) if situation.is_survey => describe(
            Possible,
            format!(
                "The page cache (cached files) uses {cache}. On this machine, CUDA does not count that as free."
            ),
        )
        .supported(),
        (Some(cache), None, Some(seen)) => describe(
            Likely,
            format!(
                "The engine sees only {seen} free, because it does not count {cache} of page cache (cached files)."
            ),
        )
        .supported(),
        _ if situation.gpu_refusal().is_some() && had_the_memory(situation) == Some(false) => None,
        (Some(cache), Some(failure), _) => {
            // The sample may be from another time than the failure, so what it shows free must fall short.
            let falls_short = failure
                .request
                .is_none_or(|request| request.bytes > at_least(free));
            describe(likely_if(falls_short), format!("The page cache (cached files) uses {cache}, and Linux did not \
                free it for the GPU.")).supported()
        }
        _ => {
            let support = describe(
                Possible,
                "The page cache (cached files) fills the RAM, and Linux does not free it for the GPU."
                    .to_owned(),
            );
            let was_starting = situation.gpu_refusal().is_some_and(|failure| {
                failure.is_detailed() && !failure.at(&[Stage::Serving, Stage::Graphs])
            });
            let is_no_regression =
                release(situation).is_some() || !situation.shows(Sign::NvMapRefused);
            let would_fit =
                situation.platform == Platform::Jetson && had_the_memory(situation) == Some(true);
            if would_fit && was_starting && is_no_regression {
                return support.supported();
            }
            support
                .suspected()
                .filter(|_| failure.is_some() || situation.is_unexplained())
        }
    }
}
