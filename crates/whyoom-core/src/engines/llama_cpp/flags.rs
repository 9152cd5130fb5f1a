//! The flags of llama.cpp (`common/arg.cpp`) and of the programs that wrap it.

use crate::bytes::Bytes;
use crate::engine::Version;
use crate::launch::Setting::*;
use crate::launch::flags::Form::{Layers, List, Means, Plain, Toggle, Unit};
use crate::launch::flags::{Dated, Dialect, Flag, Notation, OFF, ON, Spelling};
use crate::launch::{Change, Launch, Remedy, Setting};

pub static FLAGS: Dialect = Dialect {
    flags: &[
        Flag(
            "-m --model -hf -hfr --hf-repo -mu --model-url LLAMA_ARG_MODEL LLAMA_ARG_HF_REPO",
            Model,
            Plain,
        ),
        Flag("-hff --hf-file LLAMA_ARG_HF_FILE", ModelFile, Plain),
        Flag("-c --ctx-size n_ctx LLAMA_ARG_CTX_SIZE", Context, Plain),
        Flag(
            "-np --parallel n_seq_max n_parallel LLAMA_ARG_N_PARALLEL",
            Sequences,
            Plain,
        ),
        Flag(
            "-ub --ubatch-size n_ubatch LLAMA_ARG_UBATCH",
            BatchTokens,
            Plain,
        ),
        Flag(
            "-b --batch-size n_batch LLAMA_ARG_BATCH",
            LogicalBatch,
            Plain,
        ),
        Flag(
            "-ngl --gpu-layers --n-gpu-layers LLAMA_ARG_N_GPU_LAYERS",
            GpuLayers,
            Plain,
        ),
        Flag(
            "--n-cpu-moe -ncmoe LLAMA_ARG_N_CPU_MOE",
            CpuExpertLayers,
            Plain,
        ),
        Flag(
            "--cpu-moe -cmoe LLAMA_ARG_CPU_MOE",
            CpuExpertLayers,
            Means("999"),
        ),
        Flag(
            "-ot --override-tensor LLAMA_ARG_OVERRIDE_TENSOR",
            TensorOverrides,
            Plain,
        ),
        Flag(
            "-ts --tensor-split LLAMA_ARG_TENSOR_SPLIT",
            TensorSplit,
            Plain,
        ),
        Flag("-sm --split-mode LLAMA_ARG_SPLIT_MODE", SplitMode, Plain),
        Flag("-mg --main-gpu LLAMA_ARG_MAIN_GPU", MainGpu, Plain),
        Flag("-dev --device LLAMA_ARG_DEVICE", Devices, Plain),
        Flag("--fit LLAMA_ARG_FIT", AutoFit, Plain),
        Flag(
            "-fitt --fit-target LLAMA_ARG_FIT_TARGET",
            FitMarginMib,
            Plain,
        ),
        Flag("-fitc --fit-ctx LLAMA_ARG_FIT_CTX", FitMinContext, Plain),
        Flag(
            "-fa --flash-attn LLAMA_ARG_FLASH_ATTN",
            FlashAttention,
            Toggle,
        ),
        Flag(
            "-ctk --cache-type-k --kv-cache-type type_k LLAMA_ARG_CACHE_TYPE_K",
            CacheType,
            Plain,
        ),
        Flag(
            "-ctv --cache-type-v type_v LLAMA_ARG_CACHE_TYPE_V",
            CacheTypeV,
            Plain,
        ),
        Flag("--kv-offload -kvo LLAMA_ARG_KV_OFFLOAD", CacheOnGpu, Toggle),
        Flag("-nkvo LLAMA_ARG_NO_KV_OFFLOAD", CacheOnGpu, OFF),
        Flag(
            "--kv-unified -kvu LLAMA_ARG_KV_UNIFIED",
            UnifiedCache,
            Toggle,
        ),
        Flag(
            "--kv-unified-per-slot LLAMA_ARG_KV_UNIFIED_PER_SLOT",
            SlotContext,
            Plain,
        ),
        Flag("--swa-full LLAMA_ARG_SWA_FULL", FullSlidingCache, ON),
        Flag(
            "--cache-ram -cram LLAMA_ARG_CACHE_RAM",
            HostCache,
            Unit(Bytes::mib(1)),
        ),
        Flag(
            "--ctx-checkpoints -ctxcp --swa-checkpoints LLAMA_ARG_CTX_CHECKPOINTS",
            Checkpoints,
            Plain,
        ),
        Flag("--mmap LLAMA_ARG_MMAP", Mmap, Toggle),
        Flag("LLAMA_ARG_NO_MMAP -dio --direct-io", Mmap, OFF),
        Flag("--load-mode -lm LLAMA_ARG_LOAD_MODE", Mmap, Plain),
        Flag("--mlock LLAMA_ARG_MLOCK", Mlock, ON),
        Flag(
            "--mmproj -mm -mmu --mmproj-url LLAMA_ARG_MMPROJ",
            Projector,
            Plain,
        ),
        Flag(
            "--mmproj-offload --mmproj-auto LLAMA_ARG_MMPROJ_OFFLOAD",
            VisionOnGpu,
            Toggle,
        ),
        Flag("--no-mmproj", VisionOnGpu, OFF),
        Flag(
            "-md --model-draft --spec-draft-model -hfd -hfrd --hf-repo-draft --spec-draft-hf",
            DraftModel,
            Plain,
        ),
        Flag(
            "--draft-max --draft --draft-n --spec-draft-n-max",
            DraftTokens,
            Plain,
        ),
        Flag("--spec-type", DraftMethod, Plain),
        Flag("--lora", LoraFiles, Plain),
    ],
    harmless: "--host --port --path --api-* -a --alias --tags -hft --hf-token --ssl-* -to --timeout -t --threads* \
        -tb -C -Cr --cpu-mask* --cpu-range* --cpu-strict* --prio* --poll* --numa -n --predict --n-predict --keep -p \
        --prompt -f --file -sys --system-prompt* -r --reverse-prompt --in-prefix --in-suffix --image --audio -s \
        --seed --samplers --sampler-seq --sampling-seq --temp --temperature --top-* --min-p --typical* --xtc-* \
        --repeat-* --presence-penalty --frequency-penalty --dry-* --dynatemp-* --mirostat* -l --logit-bias \
        --grammar* -j --json-schema* --rope-* --yarn-* -dt --defrag-thold --chat-template* --reasoning* -rea \
        --log-file --log-colors --log-format -lv --verbosity --log-verbosity --pooling --cache-reuse --slot-* -sps \
        --sleep-idle-seconds --draft-min --draft-p-min --spec-draft-n-min --spec-draft-p-* --spec-ngram-* -ngld \
        --gpu-layers-draft --n-gpu-layers-draft --spec-draft-ngl --models-* --media-path -fitp --fit-print -o \
        --output --chunks -npp -ntg -npl -cpent --checkpoint-every-n-tokens --draft-n-min --draft-p-split \
        --spec-draft-cpu-mask* --spec-draft-cpu-range* --spec-draft-cpu-strict* --spec-draft-poll* \
        --spec-draft-prio* --spec-draft-threads* --lookup-cache-* --prompt-cache --override-kv",
    harmless_switches: "--jinja -v --verbose* --log-* --metrics --slots --props --webui --ui -cb -nocb \
        --cont-batching --context-shift --warmup --perf -e --escape -i -if --interactive* -ins --instruct -cnv \
        --conversation -st --single-turn -co --color -mli --multiline-input --display-prompt --simple-io -sp \
        --special --ignore-eos --embedding --embeddings --rerank --reranking --offline --check-tensors \
        --cache-prompt --prefill-assistant --op-offload --repack -nr --no-host --reuse-port --server --run \
        --cache-idle-slots --prompt-cache-all --prompt-cache-ro --spec-draft-backend-sampling",
    notation: Notation::SpacedFlags,
    changes,
    dates: &[
        Dated::Added("--n-cpu-moe", Version::Build(6090)),
        Dated::Added("--cache-ram", Version::Build(6700)),
        Dated::Added("--fit", FIT),
    ],
    spelling,
    ..Dialect::PLAIN
};

/// It has flags of its own, and runs a test for each value in a list.
pub static BENCH: Dialect = Dialect {
    flags: &[
        Flag("-m --model -hf --hf-repo", Model, Plain),
        Flag("-d --n-depth", Context, Plain),
        Flag("-ub --ubatch-size", BatchTokens, Plain),
        Flag("-b --batch-size", LogicalBatch, Plain),
        Flag("-ngl --n-gpu-layers", GpuLayers, Plain),
        Flag("-ncmoe --n-cpu-moe", CpuExpertLayers, Plain),
        Flag("-ot --override-tensor", TensorOverrides, Plain),
        Flag("-sm --split-mode", SplitMode, Plain),
        Flag("-ctk --cache-type-k", CacheType, Plain),
        Flag("-ctv --cache-type-v", CacheTypeV, Plain),
        Flag("-fa --flash-attn", FlashAttention, Plain),
        Flag("-mmp --mmap", Mmap, Plain),
    ],
    harmless: "-t --threads -r --repetitions -o --output --numa --delay --prio",
    harmless_switches: "-v --verbose --progress --no-warmup",
    notation: Notation::SpacedFlags,
    changes,
    spelling: bench_spelling,
    ..Dialect::PLAIN
};

/// `python -m llama_cpp.server`, from its `settings.py`.
pub static PYTHON: Dialect = Dialect {
    flags: &[
        Flag("--model", Model, Plain),
        Flag("--n_ctx N_CTX", Context, Plain),
        Flag("--n_ubatch", BatchTokens, Plain),
        Flag("--n_batch", LogicalBatch, Plain),
        Flag("--n_gpu_layers N_GPU_LAYERS", GpuLayers, Layers),
        Flag("--tensor_split", TensorSplit, List),
        Flag("--main_gpu", MainGpu, Plain),
        Flag("--flash_attn", FlashAttention, Plain),
        Flag("--offload_kqv", CacheOnGpu, Plain),
        Flag("--use_mmap", Mmap, Plain),
        Flag("--use_mlock", Mlock, Plain),
        Flag("--clip_model_path", Projector, Plain),
        Flag("--config_file", OptionsFile, Plain),
    ],
    harmless: "--host --port --api_key --model_alias --chat_format --n_threads* --seed --verbose --embedding \
        --rope_* --yarn_* --interrupt_requests --hf_pretrained_model_name_or_path",
    harmless_switches: "",
    notation: Notation::SpacedFlags,
    changes,
    ..Dialect::PLAIN
};

pub static KOBOLDCPP: Dialect = Dialect {
    flags: &[
        Flag("--model -m", Model, Plain),
        Flag("--contextsize --ctx-size -c", Context, Plain),
        Flag("--blasbatchsize --batchsize -b", BatchTokens, Plain),
        Flag(
            "--gpulayers --gpu-layers --n-gpu-layers -ngl",
            GpuLayers,
            Plain,
        ),
        Flag("--moecpu --n-cpu-moe", CpuExpertLayers, Plain),
        Flag("--overridetensors -ot", TensorOverrides, Plain),
        Flag("--tensor_split -ts", TensorSplit, List),
        Flag("--flashattention -fa", FlashAttention, ON),
        Flag("--noflashattention", FlashAttention, OFF),
        Flag("--lowvram -nkvo", CacheOnGpu, OFF),
        Flag("--usemmap", Mmap, ON),
        Flag("--nommap", Mmap, OFF),
        Flag("--usemlock", Mlock, ON),
        Flag("--useswa", FullSlidingCache, OFF),
        Flag("--mmproj", Projector, Plain),
        Flag("--mmprojcpu", VisionOnGpu, OFF),
        Flag("--draftmodel", DraftModel, Plain),
        Flag("--config", OptionsFile, Plain),
    ],
    harmless: "--host --port --password --threads --blasthreads --ropeconfig --usecublas --usecuda --usehipblas \
        --usevulkan --useclblast --multiuser --debugmode --chatcompletionsadapter --defaultgenamt",
    harmless_switches: "--launch --skiplauncher --quiet --noshift --smartcontext --highpriority --remotetunnel --jinja",
    notation: Notation::SpacedFlags,
    changes,
    ..Dialect::PLAIN
};

/// From this build it places the layers by itself.
pub const FIT: Version = Version::Build(7410);
/// From this build `-fa` takes `on`, `off` or `auto`, and is `auto` by default.
pub const FLASH_ATTENTION_TAKES_VALUE: Version = Version::Build(6325);

fn changes(launch: &Launch, remedy: &Remedy) -> Option<Vec<Change>> {
    let by_default = !launch.is_older_than(FLASH_ATTENTION_TAKES_VALUE);
    (*remedy == Remedy::QuantiseCache)
        .then(|| quantised_cache(launch, &[CacheType, CacheTypeV], by_default))
}

/// ggml needs flash attention for a quantised V.
pub fn quantised_cache(launch: &Launch, types: &[Setting], flash_by_default: bool) -> Vec<Change> {
    let mut changes: Vec<Change> = types
        .iter()
        .map(|setting| (*setting, Some("q8_0".into())))
        .collect();
    if !launch.settings.flash_attention.unwrap_or(flash_by_default) {
        changes.push((FlashAttention, Some("true".into())));
    }
    changes
}

fn spelling(launch: &Launch, setting: Setting, value: &str) -> Spelling {
    match setting {
        FlashAttention if !launch.is_older_than(FLASH_ATTENTION_TAKES_VALUE) => Spelling::As(
            "-fa",
            Some(if value == "true" { "on" } else { "off" }.into()),
        ),
        // Before then it is off unless asked for.
        FlashAttention if value == "false" => Spelling::Refused,
        Model if value.ends_with(".gguf") || value.ends_with(".bin") => Spelling::Usual,
        Model if value.matches('/').count() == 1 => Spelling::As("-hf", Some(value.into())),
        // A model's title, which is no way to load it.
        Model => Spelling::Refused,
        _ => Spelling::Usual,
    }
}

fn bench_spelling(_: &Launch, setting: Setting, value: &str) -> Spelling {
    match (setting, value) {
        (FlashAttention, "true") => Spelling::As("-fa", Some("1".into())),
        _ => Spelling::Usual,
    }
}
