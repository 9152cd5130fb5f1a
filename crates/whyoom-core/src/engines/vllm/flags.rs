//! vLLM's flags, from `engine/arg_utils.py` and the server's `cli_args.py`, 0.6 to 0.35.

use super::remedies::changes;
use crate::engine::Version;
use crate::launch::Setting::*;
use crate::launch::flags::Form::{Plain, Toggle};
use crate::launch::flags::{Dated, Dialect, Flag, GIB, OFF, ON};

pub static FLAGS: Dialect = Dialect {
    flags: &[
        Flag("--model model_tag", Model, Plain),
        Flag("--revision", Revision, Plain),
        Flag("--trust-remote-code", RemoteCode, ON),
        Flag("--max-model-len max_seq_len", Context, Plain),
        Flag(
            "--gpu-memory-utilization --device-memory-utilization",
            Share,
            Plain,
        ),
        Flag("--max-num-seqs", Sequences, Plain),
        Flag("--max-num-batched-tokens", BatchTokens, Plain),
        Flag(
            "--enable-chunked-prefill chunked_prefill_enabled",
            ChunkedPrefill,
            Toggle,
        ),
        Flag("--enable-prefix-caching", PrefixCaching, Toggle),
        Flag("--async-scheduling", AsyncScheduling, Toggle),
        Flag("--tensor-parallel-size -tp", TensorParallel, Plain),
        Flag("--pipeline-parallel-size -pp", PipelineParallel, Plain),
        Flag(
            "--data-parallel-size -dp --data-parallel",
            DataParallel,
            Plain,
        ),
        Flag(
            "--decode-context-parallel-size -dcp",
            ContextParallel,
            Plain,
        ),
        Flag("--enable-expert-parallel -ep", SpreadExperts, Toggle),
        Flag("--nnodes -n", Nodes, Plain),
        Flag("--device-ids", Devices, Plain),
        Flag("--cpu-offload-gb", CpuOffload, GIB),
        Flag("--dtype", Dtype, Plain),
        Flag("--quantization -q", Quantisation, Plain),
        Flag("--kv-cache-dtype", CacheType, Plain),
        Flag(
            "--kv-cache-memory-bytes --kv-cache-memory",
            CacheBytes,
            Plain,
        ),
        Flag("--num-gpu-blocks-override", CacheBlocks, Plain),
        Flag("--block-size", BlockSize, Plain),
        Flag("--enable-extensible-kv-cache", ExtensibleCache, Toggle),
        Flag("--disable-hybrid-kv-cache-manager", FullSlidingCache, ON),
        Flag("--disable-sliding-window", SlidingWindow, OFF),
        Flag(
            "--mamba-ssm-cache-dtype --mamba-cache-dtype",
            StateType,
            Plain,
        ),
        Flag(
            "--swap-space --kv-offloading-size VLLM_CPU_KVCACHE_SPACE",
            HostCache,
            GIB,
        ),
        Flag("--enforce-eager", Graphs, OFF),
        Flag(
            "--compilation-config.cudagraph_mode -cc.cudagraph_mode -O.cudagraph_mode",
            Graphs,
            Plain,
        ),
        Flag("-O0", Graphs, OFF),
        Flag(
            "--max-cudagraph-capture-size --cuda-graph-sizes --compilation-config.max_cudagraph_capture_size \
             -cc.max_cudagraph_capture_size",
            GraphBatch,
            Plain,
        ),
        Flag(
            "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS",
            EstimateGraphs,
            Toggle,
        ),
        Flag("VLLM_USE_V1", V1Engine, Toggle),
        Flag("VLLM_USE_V2_MODEL_RUNNER", V2Runner, Toggle),
        Flag("--language-model-only", VisionOnGpu, OFF),
        Flag("--limit-mm-per-prompt.image", Images, Plain),
        Flag(
            "--speculative-model --spec-model --speculative-config.model -sc.model",
            DraftModel,
            Plain,
        ),
        Flag(
            "--num-speculative-tokens --spec-tokens --speculative-config.num_speculative_tokens \
             -sc.num_speculative_tokens",
            DraftTokens,
            Plain,
        ),
        Flag(
            "--spec-method --speculative-config.method -sc.method",
            DraftMethod,
            Plain,
        ),
        Flag("--enable-lora", Lora, ON),
        Flag("--max-loras", MaxLoras, Plain),
        Flag("--max-lora-rank", LoraRank, Plain),
        Flag("--config", OptionsFile, Plain),
    ],
    harmless: "--host --port --uds --api-key --hf-token --served-model-name --download-dir --load-format --seed \
        --tokenizer --tokenizer-mode --tokenizer-revision --code-revision --config-format --chat-template* \
        --default-chat-template-kwargs --tool-call-parser --tool-parser-plugin --tool-server --reasoning-* \
        --response-role --ssl-* --root-path --middleware --allowed-* --uvicorn-log-level --log-* --max-log-len \
        --generation-config --override-generation-config --distributed-* --data-parallel-address \
        --data-parallel-rpc-port --data-parallel-backend --data-parallel-start-rank --data-parallel-rank \
        --master-addr --master-port --node-rank --attention-backend --attention-config --moe-backend \
        --all2all-backend --guided-decoding-backend --structured-outputs-config --scheduling-policy \
        --num-scheduler-steps --otlp-traces-endpoint --lora-modules --max-cpu-loras --task --runner --convert \
        --device --api-server-count --max-seq-len-to-capture --max-logprobs --stream-interval --model-impl \
        --safetensors-* --ignore-patterns --model-loader-extra-config --max-parallel-loading-workers \
        --mm-processor-cache-* --mm-encoder-tp-mode --media-io-kwargs --rope-theta --preemption-mode \
        --long-prefill-token-threshold --performance-mode --prefix-caching-hash-algo --shutdown-timeout --input-len \
        --output-len --num-prompts --dataset-* --cache-aware-admission-* --cp-kv-cache-interleave-size \
        --dcp-kv-cache-interleave-size --data-parallel-coordinator-* --dp-sync-interval --gdn-prefill-backend \
        --kda-prefill-backend --kv-cache-metrics-sample --kv-events-config --kv-offloading-backend --mamba-backend \
        --mamba-prefill-backend --mamba-ssu-algorithm --mamba-cache-philox-rounds --max-async-kv-loads-per-step \
        --max-num-inflight-kv-loads --mm-shm-cache-* --prefill-schedule-interval --prefix-cache-retention-interval",
    harmless_switches: "--enable-auto-tool-choice --enable-reasoning --disable-log-* --enable-log-* \
        --disable-uvicorn-access-log --disable-fastapi-docs --disable-frontend-multiprocessing \
        --disable-custom-all-reduce --disable-async-output-proc --disable-mm-preprocessor-cache \
        --disable-cascade-attn --enable-prompt-tokens-details --enable-request-id-headers --enable-sleep-mode \
        --enable-force-include-usage --enable-server-load-tracking --enable-flashinfer-autotune --allow-credentials \
        --use-v2-block-manager --worker-use-ray --engine-use-ray --headless --skip-tokenizer-init \
        --calculate-kv-scales --use-tqdm-on-load --return-tokens-as-token-ids -O1 -O2 -O3 \
        --allow-deprecated-quantization --cudagraph-metrics --kv-cache-metrics --data-parallel-external-lb \
        --data-parallel-hybrid-lb --data-parallel-multi-port-external-lb --disable-nccl-for-dp-synchronization \
        --enable-ep-weight-filter --enable-mamba-cache-stochastic-rounding --long-prefill-token-threshold-adaptive",
    abbreviates: true,
    dates: &[
        Dated::Added("--limit-mm-per-prompt.image", Version::Release(0, 9, 2)),
        Dated::Added("--language-model-only", Version::Release(0, 17, 0)),
        Dated::Removed("--speculative-model", Version::Release(0, 11, 0)),
        Dated::Removed("--num-speculative-tokens", Version::Release(0, 11, 0)),
        Dated::Removed("--swap-space", Version::Release(0, 24, 0)),
    ],
    changes,
    ..Dialect::PLAIN
};
