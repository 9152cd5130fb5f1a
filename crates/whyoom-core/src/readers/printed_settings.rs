//! An engine's arguments as it prints them, or as code and configuration set them: `name=value`, `'name': value`.

use super::pattern::{Hit, Reader, reads};
use crate::facts::Fact;

macro_rules! assignments {
    ($($name:literal),* $(,)?) => { &[$(concat!($name, r#"(["']? ?[=:] ?| )(some\( ?)?["']?{word}"#)),*] };
}

pub const READER: Reader = Reader {
    engine: None,
    landmarks: &[],
    alarms: &[],
    patterns: &[
        reads(
            assignments![
                "max[-_]model[-_]len",
                "max_seq_len",
                "gpu[-_]memory[-_]utilization",
                "max[-_]num[-_]seqs",
                "max[-_]num[-_]batched[-_]tokens",
                "tensor[-_]parallel[-_]size",
                "pipeline_parallel_size",
                "dtype",
                "quantization",
                "kv_cache_dtype",
                "enforce_eager",
                "cpu_offload_gb",
                "mem[-_]fraction[-_]static",
                "context[-_]length",
                "chunked_prefill_size",
                "max_running_requests",
                "max_total_tokens",
                "tp_size",
                "free_gpu_memory_fraction",
                "max_num_tokens",
                "max_batch_size",
                "cuda_memory_fraction",
                "max_batch_prefill_tokens",
                "num_shard",
                "quantize",
                "n_gpu_layers",
                "session[-_]len",
                "cache[-_]max[-_]entry[-_]count",
                "quant[-_]policy",
                "max_prefill_token_num",
                "cache_mode",
            ],
            setting,
        ),
        reads(
            assignments![
                "model",
                "hf-(repo|file)",
                "model[-_](path|id|name|tag|name_or_path)"
            ],
            model,
        ),
        // Among an engine's printed arguments, and not in an error's advice.
        reads(&[r"trust_remote_code'?(=|: ){word}[,}]"], |hit| {
            hit.setting(0, "trust_remote_code")
        }),
    ],
};

/// A name takes its value after a space only as a flag, in a piece of a command that is quoted alone.
fn is_assigned(hit: &Hit) -> bool {
    hit.matched().contains(['=', ':']) || hit.behind(2) == "--"
}

/// A traceback's source line, such as `softmax(scores, dtype=torch.float32)`, says nothing of the model's type.
fn is_of_one_tensor(hit: &Hit) -> bool {
    const METHODS: [&str; 5] = [".to", "softmax", "sum", ".new_zeros", ".new_empty"];
    let mut depth = 0;
    let before = hit.behind(160);
    let bracket = before.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth < 0
    });
    let Some(bracket) = bracket else {
        return false;
    };
    let function = before[..bracket]
        .rsplit([' ', '=', '('])
        .next()
        .unwrap_or_default();
    function.starts_with("torch.") || METHODS.iter().any(|method| function.ends_with(method))
}

fn setting(hit: &mut Hit) -> Option<()> {
    let name = hit.matched().split(['"', '\'', ' ', '=', ':']).next()?;
    // `kv_cache_dtype` holds `dtype`, and an error's advice or a traceback's source line holds no value.
    let is_part = hit.behind(1) == "_" && !hit.behind(6).ends_with("torch_");
    let value = hit
        .text(0)?
        .trim_end_matches('.')
        .trim_start_matches("torch.");
    if is_part
        || name == "dtype" && is_of_one_tensor(hit)
        || !is_assigned(hit)
        || value.contains(name)
        || ["none", "null"].contains(&value.to_ascii_lowercase().as_str())
    {
        return None;
    }
    hit.emit(Fact::Setting(name.to_owned(), value.to_owned()));
    Some(())
}

/// A model's name has a digit or a path in it; `model: error` and `model=self.model` do not.
fn model(hit: &mut Hit) -> Option<()> {
    let name = hit
        .text(0)
        .filter(|name| name.contains(|c: char| c.is_ascii_digit() || c == '/' || c == '-'))?;
    let is_other = hit.behind(1) == "_"
        || hit.behind(1) == "."
        || name.contains("sha256")
        || !name.contains(char::is_alphabetic);
    if !is_other && is_assigned(hit) {
        hit.emit_slot(0, Fact::ModelName(name.to_owned()));
    }
    Some(())
}
