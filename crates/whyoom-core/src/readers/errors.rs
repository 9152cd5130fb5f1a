//! Failures in any program's words: those that are plainly not memory, and those that give no reason.

use super::pattern::{Hit, Reader, in_words, reached, reads, sign, sign_if};
use crate::facts::{Fact, Sign, Stage};

pub const READER: Reader = Reader {
    engine: None,
    landmarks: &[
        "RuntimeError",
        "ValueError",
        " OOM ",
        " OOM.",
        " OOM,",
        "to OOM",
        "ot enough",
        "SIGSEGV",
        "GGML_ASSERT",
        "panic",
        "Error",
        "ERROR",
        "error:",
        "ailed to",
    ],
    alarms: &[
        "nsufficient",
        "ot enough mem",
        "nable to alloc",
        "ailed to alloc",
        "annot alloc",
    ],
    patterns: &[
        reached(
            Stage::Serving,
            &[
                r"application startup complete",
                r"uvicorn running on",
                r"running on local url",
                r"loaded (the model )?in [\d.]+ s",
                r"model loaded (successfully|in )",
                r"successfully loaded (the )?model",
            ],
        ),
        sign(
            Sign::PlainError,
            &[
                r"address already in use",
                r"no module named",
                r"modulenotfounderror",
                r"unrecognized arguments",
                r"error: argument -",
                r"the following arguments are required",
                r": command not found",
                r"access (a )?gated repo",
                r"gatedrepoerror",
                r"repositorynotfounderror",
                r"is not a valid model identifier",
                r"couldn't connect to 'https",
                r"\[errno (2|13|28)\]",
                r"no space left on device",
                r"disk quota exceeded",
                r"too many open files",
                r"does not recognize this architecture",
                r"model architectures .{1,90} (are not supported|failed to be inspected)",
                r"trust_remote_code=true.{0,20}to remove this error",
                r"validation errors? for \w+",
                r"maximum context length is \d+ tokens",
                r"expected all tensors to be on the same device",
                r"size mismatch for ",
                r"shapes cannot be multiplied",
                r"probability tensor contains either",
                r"must match the size of tensor",
                r"cannot re-initialize cuda in forked subprocess",
                r"signal: illegal instruction",
                r"illegal instruction( \(core dumped\)|:)",
                r"error while loading shared libraries",
                r"certificate verify failed",
                r"failed to find c compiler",
                r"fatal error: '?[\w./-]+'?( file not found|: no such file)",
                r"errors? fetching files",
            ],
        ),
        in_words(reads(&[r"error: {line}", r"exception: {line}"], exception)),
        sign(
            Sign::OtherError,
            &[
                r"ggml_assert(\(|: )",
                r"assertion (failed|\S.{0,80} failed)",
                r"check failed: ",
                r"panicked at ",
                r"assertionerror\s*$",
            ],
        ),
        sign(
            Sign::LoadFailed,
            &[
                r"failed to load (the )?model",
                r"error (while )?loading (the )?model",
                r"模型(未成功加载|加载失败)",
            ],
        ),
        sign(
            Sign::Crashed,
            &[
                r"segmentation fault",
                r"sigsegv",
                r"sigabrt",
                r"core dumped",
                r"abort trap",
                r"exit(ed)? (with )?(status|code):? (-?[1-9]\d*|0x[1-9a-f])",
                r"failed to (load|start|initialize|create)\b",
                r"failed to allocate (a |the )?(buffer|context)",
                r"unable to load model",
                r"cannot (load|start)\b",
                r"could not (load|start) (the )?(model|server|engine)",
                r"failed with ",
                r"error loading model",
                r"initialization failed",
                r"died unexpectedly",
                r"crash(ed|es)\b",
                r"internal server error",
                r"fatal error",
                r"panic: ",
            ],
        ),
        // A record at the level of an error, whatever it says.
        sign_if(Sign::Crashed, &[r"error\b"], |hit| {
            hit.line_before().len() < 40 && hit.written() == "ERROR"
        }),
        sign_if(Sign::SaidOutOfMemory, &[r"oom\b"], |hit| {
            let is_advice = hit.follows(
                40,
                &[
                    "avoid", "prevent", "may ", "if ", "risk", "cause ", "lead to",
                ],
            );
            !is_advice && !hit.ahead(1).starts_with(['_', '-'])
        }),
        sign(
            Sign::SaidOutOfMemory,
            &[
                r"outofmemory",
                r"ran out of (memory|vram|ram)",
                r"not enough (gpu |v)?(memory|ram)",
                r"insufficient (gpu )?memory",
                r"model does not fit",
                r"reported out-of-memory",
                r"not enough (host|system) memory",
            ],
        ),
        sign_if(Sign::SaidOutOfMemory, &[r"cannot allocate memory"], |hit| {
            !hit.follows(120, &["mlock", "munlock", "faulthandler"])
        }),
    ],
};

/// Python's exceptions that are mistakes in code or in arguments, whatever their message.
const MISTAKES: [&str; 10] = [
    "type",
    "key",
    "attribute",
    "import",
    "name",
    "index",
    "syntax",
    "notimplemented",
    "filenotfound",
    "permission",
];

/// What a supervisor says when a worker has died of something else.
const AFTERMATH: [&str; 22] = [
    "engine core",
    "enginecore",
    "engine process",
    "engine is",
    "engine loop",
    "background loop",
    "worker",
    "actor",
    "root cause",
    "terminated",
    "connection",
    "broken pipe",
    "timed out",
    "timeout",
    "cancel",
    "nccl",
    "unknown error",
    "failed to load",
    "exit",
    "died",
    "eof",
    "cuda",
];

fn exception(hit: &mut Hit) -> Option<()> {
    let class = hit
        .behind(40)
        .rsplit(|c: char| !c.is_ascii_alphabetic())
        .next()?;
    let message = hit.matched();
    let sign = if MISTAKES.contains(&class) {
        Sign::PlainError
    } else if class.is_empty()
        || class.contains("memory")
        || AFTERMATH
            .iter()
            .any(|word| class.contains(word) || message.contains(word))
    {
        Sign::Crashed
    } else if speaks_of_a_shortage(message) {
        Sign::SaidOutOfMemory
    } else {
        Sign::OtherError
    };
    let span = hit.span();
    hit.emit_at(
        crate::text::Span {
            start: span.start - class.len(),
            ..span
        },
        Fact::Sign(sign),
    );
    Some(())
}

/// Engines add such messages with each release. One that we do not know yet must not pass for unrelated.
fn speaks_of_a_shortage(message: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
    has(&["memory", "vram", "dram", "kv cache", " pool", "free blocks"])
        && has(&[
            "enough",
            "insufficient",
            "exceed",
            "exhaust",
            "too small",
            "too large",
            " only ",
            "less than",
            "no free",
            "budget",
        ])
}
