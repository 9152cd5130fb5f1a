use proptest::prelude::*;

use super::*;
use crate::bytes::Bytes;

fn one(text: &str) -> Launch {
    let mut found = Launch::find(text);
    assert_eq!(found.len(), 1, "{text}\n{found:#?}");
    found.remove(0)
}

#[track_caller]
fn check_edit(text: &str, remedies: &[Remedy], expected: &str) {
    let launch = one(text);
    assert_eq!(launch.edit(remedies).as_deref(), Some(expected));
    assert_eq!(
        one(expected).settings,
        launch.with(remedies).settings,
        "{expected}"
    );
}

const POST: &str = "It dies every time, and I don't see why:\n\ndocker run -it\n–ipc=host\n–device /dev/kfd\n–shm-size=2g\n\
    -e HF_TOKEN=“abc123”\n–entrypoint /bin/bash\nvllm/vllm-openai-rocm:v0.19.1\n\
    -c “pip install ‘transformers>=5’ && vllm serve org/model-9b\n–port 8000\n–max-model-len 24000\n\
    –gpu-memory-utilization 0.70\n–enable_chunked_prefill”\n\nAny ideas?\n";

#[test]
fn a_modelfile_is_read_in_any_letter_case_and_without_its_comments() {
    let settings = one("from\ta/b\n\nParameter  num_ctx 4096\n# PARAMETER num_ctx 8\n").settings;
    assert_eq!(
        (settings.model.as_deref(), settings.context),
        (Some("a/b"), Some(4096))
    );
    assert!(Launch::find("from a import b\nparameter num_ctx 4096\n").is_empty());
}

#[test]
fn a_manifest_keeps_its_aliases_in_a_post_and_a_flaw_in_it_is_named() {
    let manifest =
        "x: &x 2g\nmodel:\n  image: vllm/vllm-openai\n  shm_size: *x\n  command: vllm serve a/b\n";
    let choose = |text: &str| {
        let mut assumptions = Vec::new();
        let launch = Launch::choose(text, None, &mut assumptions).unwrap();
        (
            launch.container.and_then(|container| container.shm),
            assumptions.concat(),
        )
    };
    assert_eq!(
        choose(&format!("Mine: it fails: why?\n```yaml\n{manifest}```\n")),
        (Some(Bytes::gib(2)), "".into())
    );
    assert!(
        choose(&manifest.replace("  shm", "\tshm"))
            .1
            .contains("not valid YAML")
    );
}

#[test]
fn a_manifest_past_a_limit_is_refused_by_name() {
    let values = [
        (
            format!("[&x {}, {}]", "a".repeat(1 << 16), "*x, ".repeat(300)),
            "aliases stand for more than 16 MiB",
        ),
        (format!("\n{}a", "- ".repeat(64)), "nests more than 64 deep"),
        (
            format!("[[{}]]", "'a long word', ".repeat(80_000)),
            "longer than 1.0 MiB",
        ),
    ];
    for (value, limit) in values {
        let text =
            format!("model:\n  image: vllm/vllm-openai\n  command: --model a/b\nx: {value}\n");
        let refusal = Launch::choose(&text, None, &mut Vec::new())
            .unwrap_err()
            .to_string();
        assert!(refusal.contains(limit), "{refusal}");
    }
}

#[test]
fn a_forum_post_is_read_and_mended() {
    let launch = one(POST);
    assert_eq!(
        (launch.engine, launch.version),
        (Engine::Vllm, Some(Version::Release(0, 19, 1)))
    );
    assert_eq!(
        &POST[launch.span_of(Setting::Share).unwrap()],
        "–gpu-memory-utilization 0.70"
    );
    assert_eq!(
        &POST[launch.span_of(Setting::Model).unwrap()],
        "org/model-9b"
    );
    let container = launch.container.unwrap();
    assert_eq!(
        (container.shm, container.ipc_host, container.gpus),
        (Some(Bytes::gib(2)), true, Some(Gpus::All))
    );
    check_edit(
        POST,
        &[Remedy::Share(0.9), Remedy::NoGraphs],
        "docker run -it \\\n--ipc=host \\\n--device /dev/kfd \\\n--shm-size=2g \\\n-e HF_TOKEN=\"${HF_TOKEN:?withheld, set it first}\" \\\n\
         --entrypoint /bin/bash \\\nvllm/vllm-openai-rocm:v0.19.1 \\\n\
         -c \"pip install 'transformers>=5' && vllm serve org/model-9b \\\n--port 8000 \\\n--max-model-len 24000 \\\n\
         --gpu-memory-utilization 0.9 \\\n--enable_chunked_prefill \\\n--enforce-eager\"",
    );
}

#[test]
fn wrapping_and_flattening_change_nothing() {
    let settings = one(POST).settings;
    assert_eq!(one(&POST.replace('\n', " ")).settings, settings);
    for (at, _) in POST.match_indices(' ') {
        assert_eq!(
            one(&format!("{}\n{}", &POST[..at], &POST[at + 1..])).settings,
            settings,
            "{}",
            &POST[..at]
        );
    }
}

#[test]
fn each_engine_gives_its_model_and_context() {
    let commands = [
        (
            "me@box:~$ python3 -m vllm.entrypoints.openai.api_server --model a/b --max_model_len=4K",
            Engine::Vllm,
        ),
        (
            "srun -N 1 --gres=gpu:2 bash -c 'sglang serve --model-path a/b --context-length 4096'",
            Engine::Sglang,
        ),
        (
            "docker run --gpus all mine:1 --model a/b --max-model-len 4096",
            Engine::Vllm,
        ),
        ("trtllm-serve serve a/b --max_seq_len 4096", Engine::Trtllm),
        (
            "trtllm-bench --model a/b throughput --max_seq_len 4096",
            Engine::Trtllm,
        ),
        (
            "docker run -e NIM_MAX_MODEL_LEN=4096 nvcr.io/nim/a/b:1.8",
            Engine::Trtllm,
        ),
        (
            "podman run -e MODEL_ID=a/b ghcr.io/huggingface/text-generation-inference:3.0 --max-total-tokens 4096",
            Engine::Tgi,
        ),
        (
            "PS> .\\llama-server.exe -hf a/b `\n  -c 4096",
            Engine::LlamaCpp,
        ),
        (
            "./main -m a/b -ngl 9 -c 4096 -p \"it's\" 2>&1 | tee log",
            Engine::LlamaCpp,
        ),
        (
            "python -m llama_cpp.server --model a/b --n_ctx 4096",
            Engine::LlamaCpp,
        ),
        (
            "python koboldcpp.py a/b --usecublas normal mmq --contextsize 4096",
            Engine::LlamaCpp,
        ),
        (
            "OLLAMA_CONTEXT_LENGTH=4096 ollama serve &\nollama run a/b",
            Engine::Ollama,
        ),
        ("FROM a/b\nPARAMETER num_ctx 4096\n", Engine::Ollama),
        (
            "level=INFO cmd=\"/usr/bin/ollama runner --model a/b --ctx-size 8192 --parallel 2\" n=1",
            Engine::Ollama,
        ),
        (
            "mlc_llm serve a/b --overrides \"prefill_chunk_size=1;context_window_size=4096\"",
            Engine::Mlc,
        ),
        (
            "jetson-containers run $(autotag nano_llm)\npython3 -m nano_llm.chat\n–model a/b\n–max-context-len 4096",
            Engine::NanoLlm,
        ),
        (
            "I ran `mlx_lm.generate --model a/b --max-kv-size 4096` twice.",
            Engine::Mlx,
        ),
        (
            "CMD [\"vllm\", \"serve\", \"a/b\", \"--max-model-len\", \"4096\"]",
            Engine::Vllm,
        ),
        (
            "M=a/b\nARGS=\"--max-model-len ${LEN:-4096}\"\n# vllm serve old/one\nvllm serve \"$M\" $ARGS",
            Engine::Vllm,
        ),
    ];
    for (text, engine) in commands {
        let launch = one(text);
        let Settings { model, context, .. } = launch.settings.clone();
        assert_eq!(
            (launch.engine, model.as_deref(), context),
            (engine, Some("a/b"), Some(4096)),
            "{text}"
        );
        assert_eq!(launch.unknown_flags, [""; 0], "{text}");
        if launch.program.kind != ProgramKind::Runner {
            let edited = launch.edit(&[Remedy::Context(512)]).expect(text);
            assert_eq!(one(&edited).settings.context, Some(512), "{edited}");
        }
    }
}

#[test]
fn prose_and_tracebacks_are_not_commands() {
    for text in [
        "When I use vllm serve it crashes, and llama-server does too.",
        "  File \"/usr/local/bin/vllm\", line 8, in <module>\n  File \"/x/vllm/entrypoints/cli/main.py\", line 7",
        "the ollama run command hangs; docker run works",
        "./server --port 80 -c config.toml",
        "docker run --rm --gpus all ubuntu nvidia-smi",
        "  Example: sglang serve --model-path <model> [options]",
        "FROM python:3.12\nRUN pip install vllm sglang --upgrade",
        "Dec 01 10:00:00 box ollama[12]: llama-server: error while loading",
    ] {
        assert!(Launch::find(text).is_empty(), "{text}");
    }
}

#[test]
fn what_is_not_understood_is_named() {
    let launch =
        one("vllm serve a/b --frob 3 --max-model-len $LEN --gpu-memory-utilization most --port 1");
    assert_eq!(launch.unknown_flags, ["--frob", "--gpu-memory-utilization"]);
    assert_eq!(launch.unread, ["--max-model-len"]);
}

#[test]
fn edits_keep_the_users_spelling_and_layout() {
    check_edit(
        "vllm serve a/b --max_model_len=9000",
        &[Remedy::Context(80), Remedy::Sequences(2)],
        "vllm serve a/b --max_model_len=80 --max-num-seqs=2",
    );
    check_edit(
        "llama-server -m m.gguf \\\n    -ngl 99 \\\n    -fa off",
        &[Remedy::AutomaticPlacement, Remedy::QuantiseCache],
        "llama-server -m m.gguf \\\n    -fa on \\\n    -ctk q8_0 \\\n    -ctv q8_0",
    );
    check_edit(
        "sudo vllm serve a/b",
        &[Remedy::Env("A", "b:c".into())],
        "sudo A=b:c vllm serve a/b",
    );
    check_edit(
        "docker run -m 8g vllm/vllm-openai a/b --api-key hunter2",
        &[
            Remedy::ContainerMemory(Bytes::gib(20)),
            Remedy::ContainerShm(Bytes::gib(1)),
        ],
        "docker run --shm-size 1g -m 20g vllm/vllm-openai a/b --api-key \"${API_KEY:?withheld, set it first}\"",
    );
    check_edit(
        "mlc_llm chat a/b",
        &[Remedy::Context(8), Remedy::BatchTokens(4)],
        "mlc_llm chat a/b --overrides 'context_window_size=8;prefill_chunk_size=4'",
    );
    check_edit(
        "ollama run qwen3:8b",
        &[Remedy::Context(8192)],
        "OLLAMA_CONTEXT_LENGTH=8192 ollama serve &\nsleep 3\nollama run qwen3:8b",
    );
}

#[test]
fn what_leads_up_to_the_program_is_part_of_the_command() {
    let command = "CUDA_VISIBLE_DEVICES=0,1 nohup python -u -m vllm.entrypoints.openai.api_server --model a/b --served-model-name x y";
    check_edit(
        &format!("(env) me@box:~$ {command} > log &\n-rw-r--r-- 1"),
        &[Remedy::NoGraphs],
        &format!("{command} --enforce-eager"),
    );
    let served = "docker run -d ollama/ollama\ndocker exec -it ollama ollama run qwen3:8b";
    check_edit(
        served,
        &[Remedy::Sequences(2)],
        &served.replace("run -d", "run -e OLLAMA_NUM_PARALLEL=2 -d"),
    );
}

#[test]
fn a_change_that_cannot_be_made_gives_no_command() {
    let launch = one("vllm serve a/b --max-model-len 8");
    for remedy in [
        Remedy::GpuLayers(3),
        Remedy::ContainerGpus,
        Remedy::Context(8),
    ] {
        assert_eq!(launch.edit(&[remedy]), None);
    }
}

#[test]
fn remedies_are_spelled_without_a_command() {
    let spelled = |remedy: Remedy, engine, version| remedy.spell(engine, version).unwrap();
    assert_eq!(
        spelled(Remedy::Context(8192), Engine::Vllm, None),
        "--max-model-len 8192"
    );
    assert_eq!(
        spelled(Remedy::Context(8192), Engine::Ollama, None),
        "OLLAMA_CONTEXT_LENGTH=8192"
    );
    assert_eq!(
        spelled(Remedy::FlashAttention, Engine::LlamaCpp, None),
        "-fa on"
    );
    assert_eq!(
        spelled(
            Remedy::FlashAttention,
            Engine::LlamaCpp,
            Some(Version::Build(5000))
        ),
        "-fa"
    );
}

#[test]
fn a_flag_is_one_that_the_program_takes() {
    let added = |command: &str, remedy: Remedy, flags: &str| {
        check_edit(command, &[remedy], &format!("{command} {flags}"))
    };
    added(
        "sglang serve --model-path a/b",
        Remedy::NoGraphs,
        "--disable-decode-cuda-graph --disable-prefill-cuda-graph",
    );
    added(
        "trtllm-bench --model a/b",
        Remedy::Share(0.5),
        "--kv_cache_free_gpu_mem_fraction 0.5",
    );
    added(
        "koboldcpp --model m.gguf",
        Remedy::TensorSplit(vec![3, 1]),
        "--tensor_split 3 1",
    );
    for (command, remedy) in [
        ("mlx_lm server --model a/b", Remedy::Context(8)),
        ("mlx_lm.generate --model a/b", Remedy::Sequences(2)),
        ("mlc_llm chat a/b", Remedy::Share(0.5)),
        ("koboldcpp --model m.gguf", Remedy::QuantiseCache),
    ] {
        let launch = one(command);
        assert_eq!(
            (remedy.spell_for(&launch), launch.edit(&[remedy])),
            (None, None),
            "{command}"
        );
    }
}

#[test]
fn a_flag_is_one_that_the_version_takes() {
    let spelled = |remedy: Remedy, engine, version| remedy.spell(engine, Version::parse(version));
    assert_eq!(
        spelled(Remedy::NoGraphs, Engine::Sglang, "0.5.13").unwrap(),
        "--disable-cuda-graph"
    );
    assert_eq!(
        spelled(Remedy::Context(8), Engine::Ollama, "0.5.12").unwrap(),
        "PARAMETER num_ctx 8"
    );
    assert_eq!(
        spelled(Remedy::QuantiseCache, Engine::Trtllm, "1.1.0"),
        None
    );
    let no_old_prompts = |version| {
        spelled(
            Remedy::Set(Setting::HostCache, "0".into()),
            Engine::LlamaCpp,
            version,
        )
    };
    assert_eq!(
        (no_old_prompts("b5000"), no_old_prompts("0.6.0")),
        (None, Some("--cache-ram 0".into()))
    );
}

#[test]
fn printed_arguments_use_the_same_tables() {
    let mut settings = Settings::default();
    for (key, value) in [
        ("max_seq_len", "8192"),
        ("enforce_eager", "True"),
        ("dtype", "torch.bfloat16"),
        ("quantization", "None"),
    ] {
        assert!(settings.set(Engine::Vllm, key, value).is_some(), "{key}");
    }
    assert_eq!(
        settings,
        Settings {
            context: Some(8192),
            graphs: Some(false),
            dtype: Some("bfloat16".into()),
            ..Settings::default()
        }
    );
}

const COMPOSE: &str = "x-base: &base
  shm_size: 2gb
services:
  llm:
    <<: *base
    image: vllm/vllm-openai:v0.11.0 # é
    environment:
      HF_TOKEN: abc
    command: >
      --model a/b
      --max-model-len ${LEN:-4096}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 2}]
  proxy:
    image: nginx
";

#[test]
fn a_compose_service_is_edited_as_yaml() {
    let launch = one(COMPOSE);
    let container = launch.container.as_ref().unwrap();
    assert_eq!(
        (container.shm, container.gpus),
        (Some(Bytes::gib(2)), Some(Gpus::Count(2)))
    );
    assert_eq!(
        (launch.version, launch.settings.context),
        (Some(Version::Release(0, 11, 0)), Some(4096))
    );
    let remedies = [
        Remedy::Context(64),
        Remedy::NoGraphs,
        Remedy::Env("A", "1".into()),
        Remedy::ContainerMemory(Bytes::gib(9)),
    ];
    let expected = COMPOSE[COMPOSE.find("  llm").unwrap()..COMPOSE.find("\n  proxy").unwrap()]
        .replace("${LEN:-4096}", "64\n      --enforce-eager")
        .replace(
            "HF_TOKEN: abc",
            "A: \"1\"\n      HF_TOKEN: ${HF_TOKEN:?withheld, set it first}",
        )
        .replace("image:", "mem_limit: 9g\n    image:");
    assert_eq!(launch.edit(&remedies), Some(expected));
}

const CONTAINER: &str = "  - name: llm
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b6441
    env:
    - name: LLAMA_ARG_CTX_SIZE
      value: \"4096\"
    args:
    - -ngl
    - \"99\"
    - -m
    - m.gguf
    resources:
      limits: {memory: 8G, nvidia.com/gpu: 1}";

#[test]
fn a_kubernetes_container_is_edited_as_yaml() {
    let text = format!("My pod dies:\n\nspec:\n  containers:\n{CONTAINER}\n\nWhy?");
    assert_eq!(
        one(&text).container.unwrap().memory,
        Some(Bytes(8_000_000_000))
    );
    let expected = CONTAINER
        .replace("4096", "64")
        .replace("8G", "12Gi")
        .replace("    - -ngl\n    - \"99\"\n", "");
    let remedies = [
        Remedy::Context(64),
        Remedy::AutomaticPlacement,
        Remedy::Sequences(2),
        Remedy::ContainerMemory(Bytes::gib(12)),
    ];
    check_edit(
        &text,
        &remedies,
        &expected.replace("m.gguf", "m.gguf\n    - \"-np\"\n    - \"2\""),
    );
}

#[test]
fn a_script_in_a_manifest_is_read() {
    for args in [
        "[\"vllm serve a/b --max-model-len 9\"]",
        "\n  - |\n    set -e\n    vllm serve a/b \\\n      --max-model-len 9",
        "\n  - vllm serve a/b --max-model-len 9",
    ] {
        let launch = one(&format!(
            "- image: mine\n  command: [sh, -c]\n  args: {args}\n"
        ));
        let edited = one(&launch.edit(&[Remedy::Sequences(2)]).unwrap());
        assert_eq!(
            (
                edited.settings.context,
                edited.settings.sequences,
                edited.container.is_some()
            ),
            (Some(9), Some(2), true),
            "{args}"
        );
    }
}

#[test]
fn a_python_call_is_edited_as_python() {
    let remedies = [Remedy::Context(64), Remedy::QuantiseCache, Remedy::NoGraphs];
    check_edit(
        "llm = LLM('a/b', max_model_len=4096, enforce_eager=False)",
        &remedies,
        "LLM('a/b', max_model_len=64, enforce_eager=True, kv_cache_dtype=\"fp8\")",
    );
}

#[test]
fn a_withheld_value_is_asked_for_in_the_way_of_the_place_where_it_is_pasted() {
    let texts = [
        "vllm serve a/b --api-key one1 two2 --hf-token one1 --chat-template 'https://me:pw@host/t?sig=abc'",
        "$key = 'abc'\n.\\llama-server.exe -m a.gguf --api-key $key -mu 'https://me:pw@host/m'",
        "set KEY=abc\nllama-server.exe -m a.gguf ^\n  --api-key %KEY% -hft def",
        "llm:\n  image: vllm/vllm-openai\n  command: [a/b, --api-key, abc]\n  environment:\n  # OLD_TOKEN=abc\n  - WHATEVER=${OTHER:-tulips}",
        "- image: vllm/vllm-openai\n  args: [a/b, --api-key, abc]",
        "- image: vllm/vllm-openai\n  env:\n  - name: HF_TOKEN\n    value: 'def'\n  args: [a/b, --api-key=abc]",
        "LLM('a/b', hf_token='abc', api_key=key, download_dir='s3://me:pw@host')",
        "CMD [\"vllm\", \"serve\", \"a/b\", \"--api-key\", \"abc\"]",
    ];
    let shown = texts.map(|text| one(text).edit(&[]).unwrap());
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn an_options_file_yields_to_the_command() {
    let mut launch = one("trtllm-serve a/b --max_seq_len 8 --config x.yaml");
    launch
        .take_options("max_seq_len: 9\nkv_cache_config:\n  free_gpu_memory_fraction: 0.5")
        .unwrap();
    assert_eq!(
        (launch.settings.context, launch.settings.share),
        (Some(8), Some(0.5))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_commands_never_panic_or_leak_controls(pieces in prop::collection::vec(prop::sample::select(&[
        "vllm serve a/b ", "docker run ", "bash -c ", "llama-server -m x ", "ollama run q:1 ", "mlc_llm chat a/b ", "–", "-c ",
        "--max-model-len", "--overrides ", "-e ", "--entrypoint ", "sudo ", "A=", "$A ", "export ", "“", "”", "'", "\"", "\\", "\n", " ", "=",
        "é", "{", "}", "(", "<", ",", "#", "9", "\x1b[2J", "vllm/vllm-openai ", "PARAMETER ", "FROM ", "image: ", "\n  command: ", "\n  env:\n  - ", "- ", "[", "]", "&a ", "*a", "LLM(", ")", ";", "`",
    ][..]), 0..14)) {
        for launch in Launch::find(&pieces.concat()) {
            let edited = launch.edit(&[Remedy::Context(7), Remedy::Env("B", "1".into())]).unwrap_or_default();
            prop_assert!(!edited.contains('\x1b'));
        }
    }
}
