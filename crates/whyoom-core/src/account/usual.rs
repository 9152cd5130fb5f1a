//! The usual size of each term, against which a shortage is blamed. docs/memory-models.md lists them.

use crate::bytes::Bytes;

/// A CUDA context and its libraries. Public logs show 107 MiB (RTX 4060 Ti) to 555 MiB (RTX PRO 6000), about 300 in
/// PyTorch, and over 1000 before CUDA 11.7.
pub const OVERHEAD: super::Range = super::Range {
    low: Bytes::mib(100),
    typical: Bytes::mib(400),
    high: Bytes::gib(1),
};

/// The most that a plain text model's trial batch takes at vLLM's default batch size. Its logs show 0.2 to 2 GiB, and
/// up to 1 GiB more of graphs.
pub const MOST_COMPUTE: Bytes = Bytes::gib(3);

/// A step's refused request is seldom its last, so room is made for half as much again. It is a judgement.
pub const MORE_TO_COME: f64 = 1.5;

/// The cache of 3,200 tokens of Llama 3.1 8B, which takes 128 KiB a token: a short conversation.
pub const LEAST_CACHE: Bytes = Bytes::mib(400);

/// The highest share that leaves a margin for what vLLM does not count before 0.34, by its guide to tuning.
pub const HIGHEST_SHARE: f64 = 0.95;

/// A share under this was chosen to leave room for something else: the engines' defaults are 0.85 and up, and
/// SGLang's is above it on any card over 24 GB.
pub const LOW_SHARE: f64 = 0.75;

/// The most that a driver and a desktop hold: 1.5 GiB or an eighth of a card, up to 4 GiB. Where RAM is shared the whole
/// system lives in it, and takes a fifth. It is a judgement, checked only by the score on the corpus.
pub fn most_others(total: Bytes, unified: bool) -> Bytes {
    let part = if unified {
        total / 5
    } else {
        (total / 8).min(Bytes::gib(4))
    };
    part.max(Bytes::mib(1536))
}

/// What no engine runs without, beside its weights: a context and the smallest buffers. llama.cpp's logs show 700 MiB
/// for both; a card under 6 GB gets by with less, and a large card's context is larger.
pub fn least_working_room(total: Bytes) -> Bytes {
    Bytes::mib(700).min(total / 8).max(total / 40)
}

/// What an engine with a pool needs beside its weights: a trial batch, graphs and some cache. vLLM's logs show a
/// seventh of a small card, and up to 7 GiB of a large one.
pub fn pool_working_room(total: Bytes) -> Bytes {
    (total / 7).min(Bytes::gib(7))
}

/// What loading may take beyond the weights, for copies that are converted or repacked. It is a judgement, checked
/// only by the score on the corpus.
pub fn loading_room(total: Bytes) -> Bytes {
    total / 4
}

/// A cache under this is too small to be what filled the pool. It is a judgement, checked only by the score on the
/// corpus and on the lab's logs.
pub fn material_cache(total: Bytes) -> Bytes {
    total / 5
}

/// Calibrated on public reports that expandable segments mended: 3.5% of the device was unused, and at least 400 MiB.
pub fn material_unused(total: Bytes) -> Bytes {
    total.scale(0.035).max(Bytes::mib(400))
}

/// Less on another GPU would go to its own context and compute buffer, which are up to 1 and 2 GiB.
pub const LEAST_SPARE: Bytes = Bytes::gib(3);

/// A step that takes more than this would fail at any share, since none leaves more than a tenth by default.
pub fn outsize_compute(total: Bytes) -> Bytes {
    total / 10
}
