use super::prelude::*;
use crate::ledger::grouped;

pub const PAGE: Page = Page {
    meaning: "The weights fit, but the KV cache for this context length does not.",
    evidence: "The engine says that one request is too long for its KV cache, or allocating the KV cache fails. Or a \
        later allocation fails that would fit with a smaller KV cache.",
    look_alikes: "Most engines use the model's full context by default, often 128K tokens. Ollama multiplies the \
        context by `OLLAMA_NUM_PARALLEL`. In vLLM and SGLang, the GPU memory fraction sets the size of the KV cache. \
        If allocating it fails there, the fraction is too high.",
    fix: "Shorten the context, serve fewer requests at once, or use an 8-bit KV cache.",
    sources: "vLLM `v1/core/kv_cache_utils.py`; llama.cpp `src/llama-kv-cache.cpp`; Ollama `llm/server.go`.",
};

/// Enough for a conversation, and a tenth or less of most models' full length.
const MODEST_CONTEXT: u64 = 4096;
/// A context that is worked out from a ratio keeps a tenth to spare, for what the ratio leaves out.
const MARGIN: f64 = 0.9;

pub fn describe(situation: &Situation, shortage: &Shortage) -> Support {
    if shortage.stage == Stage::ContextCheck && situation.has_shortage_message() {
        return by_the_engines_sum(situation);
    }
    let (pool, account) = (situation.short_pool(), &shortage.account);
    let is_sized = account.cache.high <= account.cache.typical * 2;
    let predicted = is_sized
        .then(|| Amount::estimate(account.cache.typical, situation.span_of(Setting::Context)));
    let cache = pool
        .cache
        .or(situation.figure(Figure::CacheNeeded))
        .or(predicted);
    let memory = super::capacity::pool_name(shortage);
    let summary = match (cache, situation.context()) {
        (Some(cache), Some(tokens)) => {
            format!(
                "The weights fit in {memory}, but not together with the KV cache for {} tokens ({cache}).",
                grouped(tokens)
            )
        }
        (Some(cache), None) => format!(
            "The weights fit in {memory}, but not together with the KV cache for this context ({cache})."
        ),
        (None, _) => format!(
            "The weights fit in {memory}, but the KV cache for this context length does not."
        ),
    };
    let left = pool.room().zip(pool.weights).map(|(room, weights)| {
        room.bytes
            - weights.bytes
            - account.others.typical
            - account.compute.typical
            - usual::least_working_room(room.bytes)
    });
    let fitting = cache.map(|cache| match (account.shortfall, left) {
        (Some(shortfall), _) => (cache.bytes - shortfall).ratio(cache.bytes),
        (None, Some(left)) if left < cache.bytes => left.ratio(cache.bytes),
        (None, _) => 0.5,
    });
    let tokens = fitting
        .zip(situation.context())
        .map(|(part, tokens)| (tokens as f64 * part * MARGIN) as u64);
    let request = situation.request();
    Support::new(Possible, summary)
        .quote(
            situation
                .span_of(Setting::Context)
                .or(situation.remark(Remark::LongContext)),
            "the context",
        )
        .add_bar(memory, pool.room().filter(|_| cache.is_some()))
        .add_bar("weights", pool.weights.filter(|_| cache.is_some()))
        .add_bar("KV cache", cache)
        .add_bar(
            "requested",
            request.filter(|_| shortage.stage != Stage::Cache && cache.is_some()),
        )
        .fixes(less_cache(situation, tokens, fitting))
        .misses(cache.is_none().then_some(Missing::WholeLog))
}

fn by_the_engines_sum(situation: &Situation) -> Support {
    let (asked, held) = (
        situation.count(Quantity::TokensNeeded),
        situation.count(Quantity::TokensHeld),
    );
    let (needed, room) = (situation.figure(Figure::CacheNeeded), situation.gpu.cache);
    let by_size = || Some((asked?.value as f64 * room?.of(needed?)) as u64);
    let tokens = held.map(|held| held.value).or_else(by_size);
    let support = |summary: String| {
        Support::new(Possible, summary)
            .quote(held.map(|held| held.span), "tokens that fit")
            .add_bar("room for the KV cache", room.filter(|_| needed.is_some()))
            .add_bar("one request", needed)
    };
    if let Some(most) = situation
        .count(Quantity::SequencesHeld)
        .map(|most| most.value)
    {
        let fewer = remedies::change(
            situation,
            &format!("Serve {most} requests at once"),
            &[Remedy::Sequences(most)],
        );
        return support(format!(
            "The cache has room for only {most} requests at once."
        ))
        .fix(fewer.unwrap_or(advice(format!("Serve at most {most} requests at once."))));
    }
    let summary = match asked.zip(tokens) {
        Some((asked, tokens)) => format!(
            "The context length is {} tokens, but the KV cache has room for only {}.",
            grouped(asked.value),
            grouped(tokens)
        ),
        None => "The weights loaded, but one request at the full context length does not fit in the KV cache.".to_owned(),
    };
    let fitting = asked
        .zip(tokens)
        .map(|(asked, tokens)| tokens as f64 / asked.value.max(1) as f64);
    if situation.pool_may_shrink() {
        let longest = Remedy::Set(Setting::Context, "auto".into());
        let fix = remedies::change(
            situation,
            "Let vLLM choose the longest context that fits (the number in its error can be too high)",
            &[longest],
        );
        return support(summary).fix(fix.unwrap_or(advice("Pass `--max-model-len auto`.")));
    }
    support(summary).fixes(less_cache(situation, tokens, fitting))
}

/// `fitting` is the part of the cache that there is room for. Only changes that free the rest are given.
fn less_cache(situation: &Situation, tokens: Option<u64>, fitting: Option<f64>) -> Vec<Fix> {
    let modest = situation.context().map_or(MODEST_CONTEXT, |context| {
        (context / 2).min(MODEST_CONTEXT * 2)
    });
    let shorter = remedies::shorten_context(situation, tokens.unwrap_or(modest)).unwrap_or(advice(
        "Use a shorter context. Half the context needs half the KV cache.",
    ));
    let is_enough = |divisor: u64| fitting.is_none_or(|part| part * MARGIN >= 1.0 / divisor as f64);
    let slots = situation
        .setting(|settings| &settings.sequences)
        .filter(|slots| *slots > 1 && is_enough(*slots));
    let one_slot = slots
        .filter(|_| situation.engine() == Some(Engine::Ollama))
        .and_then(|slots| {
            remedies::change(
                situation,
                &format!("Serve one request at a time, not {slots}"),
                &[Remedy::Sequences(1)],
            )
        });
    let halved = remedies::quantise_cache(situation).filter(|_| is_enough(2));
    [
        script_fixes::smaller_batch(situation),
        one_slot,
        Some(shorter),
        halved,
    ]
    .into_iter()
    .flatten()
    .collect()
}
