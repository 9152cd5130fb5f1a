//! What a name or a value shows by itself: that it is secret, or that it is harmless.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::REDACTED;

/// A name that has one of these is a secret's, unless it ends in one of `POINTERS`.
const SECRET_WORDS: &str = "password passwords passwd passphrase secret apikey apikeys apitoken authtoken \
    accesstoken credential credentials creds";
/// A name that ends in one of these is a secret's.
const SECRET_ENDINGS: &str =
    "token key keys pass pwd pw auth authorization sig signature cookie pat psk dsn hft";
/// Alone and in small letters, these are ordinary words of logs and manifests.
const COMMON_WORDS: &str = "key keys pass pwd pw auth pat hft";
/// The name says where a secret is, or how it is used.
const POINTERS: &str = "file path dir name ref type length enabled";
/// Before `token`, these make it a piece of a model's text.
const TEXT_TOKENS: &str = "bos eos eot eog eom pad unk sep cls mask stop start end per first next last image video special";
/// With one of these in its name, even a number is a secret.
const OWNERS: &str = "api auth access admin hf hub";

/// The variables of GPU runtimes, compute libraries and the loader. They hold no credentials.
const RUNTIMES: &str = "CUDA CUDNN CUBLAS NVIDIA NCCL RCCL GLOO UCX FI NVSHMEM HIP HSA ROCR ROCM MIOPEN AMD RADV \
    GGML PYTORCH TORCH TORCHINDUCTOR TRITON FLASHINFER ONEAPI SYCL ZE ASCEND HCCL XLA OMP KMP MKL MALLOC LD LC";
/// A variable whose name ends in one of these holds a place, a mode or a name.
const HARMLESS_ENDINGS: &str = "DIR PATH PYTHONPATH HOME CACHE ROOT FILE FOLDER LIBRARY PORT HOST HOSTNAME ADDR \
    ADDRESS IP ENDPOINT URL URI PROXY ORIGINS LEVEL LOG LOGLEVEL VERBOSITY DEBUG BACKEND METHOD MODE TYPE DTYPE \
    FORMAT QUANT QUANTIZATION PRECISION DEVICE DEVICES GPU GPUS CPU BIND ARCH ARCHITECTURES TARGET TARGETS PLATFORM OS VERSION \
    REVISION MODEL MODELS NAME ALIAS IMAGE TAG REPO PROFILE PARSER PLUGINS TEMPLATE KWARGS TZ LANG TERM SHELL USER \
    MESSAGE";

const SWITCH_VALUES: &str = "0 1 true false yes no on off none null nil auto";

/// The starts of tokens that services issue.
const TOKEN_STARTS: &str = "hf_ sk- sk_live_ gsk_ nvapi- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxa- xoxb- \
    xoxp- AIza AKIA ASIA eyJ";
const SHORTEST_TOKEN_BODY: usize = 12;

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// The words of `API_KEY_2`, `--api-key` or `apiKey`.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut part in name.split(|c: char| !c.is_ascii_alphabetic()) {
        let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        while let Some(at) = part.as_bytes().windows(2).position(is_hump) {
            words.push(&part[..=at]);
            part = &part[at + 1..];
        }
        if !part.is_empty() {
            words.push(part);
        }
    }
    words
}

pub fn is_in_capitals(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && !name.contains(|c: char| c.is_ascii_lowercase() || c == '-')
}

/// Of a variable, a key, or a flag with its dashes.
pub fn is_secret_name(name: &str) -> bool {
    // A log has a name on every line, and few hold any of the words.
    static ANY_WORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let words = [SECRET_WORDS, SECRET_ENDINGS].map(str::split_ascii_whitespace);
        let mut builder = AhoCorasick::builder();
        let search = builder
            .ascii_case_insensitive(true)
            .build(words.into_iter().flatten());
        search.expect("the words are literals")
    });
    if !ANY_WORD.is_match(name) {
        return false;
    }
    let words = words(name);
    let Some((last, before)) = words.split_last() else {
        return false;
    };
    if listed(POINTERS, last) || name == "PWD" {
        return false;
    }
    if words.iter().any(|word| listed(SECRET_WORDS, word)) {
        return true;
    }
    let has_an_owner = before.iter().any(|word| listed(OWNERS, word));
    if has_an_owner && words.iter().any(|word| listed("key token tokens", word)) {
        return true;
    }
    match before.last() {
        Some(word) if listed("token", last) => !listed(TEXT_TOKENS, word),
        None if listed(COMMON_WORDS, name) => is_in_capitals(name),
        _ => listed(SECRET_ENDINGS, last) || name.ends_with("PASSWORD"),
    }
}

/// Whether a value is plainly no secret, although its name or its use says so.
pub fn is_no_secret(name: &str, value: &str) -> bool {
    if value.is_empty() || listed(SWITCH_VALUES, value) {
        return true;
    }
    // In `--api-key KEY $MODEL $FLAGS`, only their values show that these are not more keys.
    if holds_arguments(value) || (is_repository(value) && has_harmless_ending(name)) {
        return true;
    }
    if is_path(value) {
        return !value.contains(char::is_uppercase) || value.starts_with(['$', '~']);
    }
    // Engines count tokens, and the kernel numbers its signals.
    let words = words(name);
    let is_a_count = words.last().is_some_and(|last| listed("token sig", last))
        && !words.iter().any(|word| listed(OWNERS, word));
    is_a_count && value.len() < 10 && value.parse::<f64>().is_ok()
}

/// Whether we know enough of a variable to show its value. Secrets within the value are still sought.
pub fn is_harmless(name: &str, value: &str) -> bool {
    /// No password is this short, and many modes are: `awq`, `fp8`, `eth0`.
    const TOO_SHORT: usize = 4;
    // A sentence may end with it.
    let value = value.trim_end_matches(['.', ')']);
    if value.len() <= TOO_SHORT || listed(SWITCH_VALUES, value) || is_numbers(value) {
        return true;
    }
    if holds_arguments(value) {
        return true;
    }
    if is_random(value) || value == REDACTED {
        return false;
    }
    if is_path(value) || is_repository(value) {
        return true;
    }
    let is_a_runtimes = words(name)
        .first()
        .is_some_and(|first| listed(RUNTIMES, first));
    let is_known = is_a_runtimes || has_harmless_ending(name);
    let has_login = value.contains('@') && !value.contains("://") && !value.contains("@sha256:");
    // A webhook's address ends in its token.
    let has_token = value.contains("://") && runs(value).any(|run| run.len() >= 20);
    is_known && !has_login && !has_token
}

fn has_harmless_ending(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|last| listed(HARMLESS_ENDINGS, last))
}

/// Numbers, sizes and times, or a list of them: `0,1`, `10.3.0`, `8GiB`, `24h`.
fn is_numbers(value: &str) -> bool {
    const MOST_DIGITS: usize = 12;
    const LONGEST_UNIT: usize = 3;
    let digits = value.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let is_number =
        |part: &str| part.len() <= MOST_DIGITS && part.bytes().all(|byte| byte.is_ascii_digit());
    value.len() - digits.len() <= LONGEST_UNIT
        && digits
            .split(['.', ',', ':', ';', '-', '+', '|', ' '])
            .all(is_number)
}

fn holds_arguments(value: &str) -> bool {
    let flags = value.trim_start_matches(['@', '(', ' ', '\n', '"', '\'']);
    flags.starts_with("--") || (flags.starts_with('-') && flags.contains(' '))
}

fn is_path(value: &str) -> bool {
    let is_rooted = ["/", "~/", "./", "../", ".\\"]
        .iter()
        .any(|root| value.starts_with(root))
        || value.get(1..3) == Some(":\\")
        || (value.starts_with('$') && value.contains('/'));
    is_rooted && !value.contains(['+', '=']) && !is_random(value)
}

/// As `Qwen/Qwen3-8B` or `vllm/vllm-openai:latest` is.
pub fn is_repository(value: &str) -> bool {
    let is_spelled = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_.:".contains(c));
    // Base64 has slashes too, but it has capitals and none of these marks.
    let is_no_base64 = value.contains(['-', '.']) || !value.contains(char::is_uppercase);
    value.contains('/') && !value.contains("://") && is_spelled && is_no_base64
}

fn runs(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Whether it has a long run in which capitals, small letters and digits change more often than they do in names.
pub fn is_random(value: &str) -> bool {
    const SHORTEST: usize = 16;
    let changes = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    runs(value).filter(|run| run.len() >= SHORTEST).any(|run| {
        let is_mixed = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
        is_mixed && run.as_bytes().windows(2).filter(changes).count() * 4 > run.len()
    })
}

/// Whether it is unlike any ordinary word, so that it is the same secret wherever it stands. `ollama` is a common key.
pub fn is_distinctive(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let has_letter = value.contains(char::is_alphabetic);
    // A program's help puts `ADMIN_API_KEY` where the value goes.
    let is_a_name = is_in_capitals(value) && value.contains('_') && !has_digit;
    let shortest = if has_digit && has_letter { 6 } else { 12 };
    value.len() >= shortest && !is_a_name
}

/// The kind of token that `word` is, by the start that its service gives it.
pub fn token_kind(word: &str) -> Option<&'static str> {
    if word.len() <= SHORTEST_TOKEN_BODY {
        return None;
    }
    let body = TOKEN_STARTS
        .split_ascii_whitespace()
        .find_map(|start| word.strip_prefix(start))
        .filter(|body| body.len() >= SHORTEST_TOKEN_BODY)?;
    if !word.starts_with("hf_") {
        return Some("SECRET");
    }
    let is_identifier = body.contains('_') && !body.contains(char::is_uppercase);
    (!is_identifier).then_some("HF_TOKEN")
}
