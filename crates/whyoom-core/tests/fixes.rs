//! The first fix of an answer: a whole command or statement, made from what the text gives.

use whyoom_core::internal::{Cause, Clues, Incident, Report, diagnose, read_log};

fn explain(text: &str) -> Report {
    let mut clues = Clues::default();
    clues.add_log("log", &read_log(text.as_bytes()).unwrap());
    diagnose(&Incident::new(clues))
}

fn commands(text: &str) -> Vec<String> {
    let report = explain(text);
    let fixes = report.findings[0].fixes.iter();
    fixes.filter_map(|fix| fix.command.clone()).collect()
}

/// The log of a scene that ran in the lab.
fn lab(scene: &str) -> String {
    let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/lab");
    std::fs::read_to_string(format!("{corpus}/{scene}-1.0/input.txt")).unwrap()
}

const LOADING_FAILS: &str = r#"  File "/env/site-packages/transformers/modeling_utils.py", line 750, in _load_state_dict_into_meta_model
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 130.00 MiB. GPU 0 has a total capacity of 14.57 GiB of which 40.00 MiB is free. Including non-PyTorch memory, this process has 14.53 GiB memory in use. Of the allocated memory 14.40 GiB is allocated by PyTorch, and 2.00 MiB is reserved by PyTorch but unallocated.
"#;

#[test]
fn a_programs_own_statement_is_edited_for_its_card() {
    let program = "Tesla T4\n\
        tokenizer = AutoTokenizer.from_pretrained(name)\n\
        llm = AutoModelForCausalLM.from_pretrained(\n    \"Qwen/Qwen3-14B\",\n    trust_remote_code=True,\n).to(\"cuda\").eval()\n";
    let first = &commands(&format!("{program}{LOADING_FAILS}"))[0];
    assert_eq!(
        first,
        "import torch\nfrom transformers import BitsAndBytesConfig\n\
         llm = AutoModelForCausalLM.from_pretrained(\n    \"Qwen/Qwen3-14B\",\n    trust_remote_code=True,\n    \
         torch_dtype=torch.float16,\n    device_map=\"auto\",\n    quantization_config=BitsAndBytesConfig(load_in_4bit=True, \
         bnb_4bit_quant_type=\"nf4\", bnb_4bit_compute_dtype=torch.float16),\n).eval()"
    );
}

#[test]
fn a_statement_with_a_secret_is_not_printed() {
    let program =
        "m = AutoModelForCausalLM.from_pretrained(\"Qwen/Qwen3-14B\", token=\"hunter2hunter2\")\n";
    assert_eq!(commands(&format!("{program}{LOADING_FAILS}")), [""; 0]);
}

#[test]
fn each_failure_of_a_program_gets_the_edit_that_mends_it() {
    for (scene, edit) in [
        (
            "full-precision",
            "dtype=torch.bfloat16, device_map=\"cuda\")",
        ),
        ("spill", "load_in_4bit=True"),
        ("eager-attention", "attn_implementation=\"sdpa\""),
        ("many-sequences", "batch_size = 8"),
        ("fine-tuning", "model = get_peft_model(model,"),
        ("training-batch", "gradient_accumulation_steps=16"),
        ("process-cap", "set_per_process_memory_fraction(1.0)"),
    ] {
        let first = &commands(&lab(&format!("transformers-5.27.1-{scene}")))[0];
        assert!(first.contains(edit), "{scene}: {first}");
    }
}

#[test]
fn a_launch_that_fits_beside_a_neighbour_comes_before_stopping_it() {
    let fixes = commands(&lab("vllm-0.35.0-neighbour"));
    assert!(fixes[0].contains("--cpu-offload-gb"), "{fixes:?}");
    assert!(fixes[1].starts_with("kill "), "{fixes:?}");
}

#[test]
fn a_holder_is_named_only_where_its_pid_is_of_this_namespace() {
    let message = |own| {
        format!(
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 90.00 MiB. GPU 0 has a total capacity of 23.53 GiB \
             of which 30.00 MiB is free. Process 4711 has 21.00 GiB memory in use. {own} has 2.50 GiB memory in use. Of the \
             allocated memory 2.10 GiB is allocated by PyTorch, and 9.00 MiB is reserved by PyTorch but unallocated."
        )
    };
    let on_the_host = message("Including non-PyTorch memory, this process");
    assert_eq!(commands(&on_the_host), ["kill 4711"]);
    assert_eq!(commands(&message("Process 4712")), ["nvidia-smi"]);
}

#[test]
fn the_weights_on_a_second_gpu_are_not_taken_for_those_on_the_first() {
    let log = "$ llama-server -m Qwen2.5-14B-Instruct-Q4_K_M.gguf -c 16384 -ngl 99 -ts 1,9
llama_model_load_from_file_impl: using device CUDA0 (NVIDIA GeForce RTX 3070) - 7674 MiB free
llama_model_load_from_file_impl: using device CUDA1 (NVIDIA GeForce RTX 3070) - 7674 MiB free
load_tensors:        CUDA0 model buffer size =   832.07 MiB
load_tensors:        CUDA1 model buffer size =  7316.31 MiB
ggml_backend_cuda_buffer_type_alloc_buffer: allocating 2752.00 MiB on device 1: cudaMalloc failed: out of memory
llama_init_from_model: failed to initialize the context: failed to allocate buffer for kv cache
";
    assert_eq!(
        commands(log)[0],
        "llama-server -m Qwen2.5-14B-Instruct-Q4_K_M.gguf -c 16384 -ngl 99"
    );
}

#[test]
fn a_shorter_context_is_not_offered_for_a_trial_batch_that_was_refused() {
    let log = r#"$ vllm serve Qwen/Qwen3-8B
  File "/env/site-packages/vllm/v1/worker/gpu_model_runner.py", line 3000, in profile_run
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 23.53 GiB of which 200.00 MiB is free. Of the allocated memory 22.80 GiB is allocated by PyTorch, and 50.00 MiB is reserved by PyTorch but unallocated.
"#;
    let fixes = commands(log);
    let only_shortens =
        |fix: &String| fix.matches("--").count() == 1 && fix.contains("--max-model-len");
    assert!(
        !fixes.is_empty() && !fixes.iter().any(only_shortens),
        "{fixes:?}"
    );
}

#[test]
fn ollamas_error_as_its_client_repeats_it_is_not_a_second_run() {
    let log = r#"time=2026-03-01T10:00:00Z level=INFO source=types.go:42 msg="inference compute" id=GPU-1 library=CUDA compute=8.6 name=CUDA0 description="NVIDIA GeForce RTX 3060" total="12.0 GiB" available="2.8 GiB"
time=2026-03-01T10:00:05Z level=INFO source=sched.go:491 msg="system memory" total="31.2 GiB" free="28.0 GiB" free_swap="0 B"
ggml_backend_cuda_buffer_type_alloc_buffer: allocating 4097.52 MiB on device 0: cudaMalloc failed: out of memory
llama_model_load: error loading model: unable to allocate CUDA0 buffer
$ ollama run mistral:7b
Error: llama runner process has terminated: error loading model: unable to allocate CUDA0 buffer
"#;
    let report = explain(log);
    assert_eq!(
        (report.cause, report.earlier.len()),
        (Cause::MemoryHeldByOthers, 0)
    );
}

#[test]
fn an_ollama_model_too_large_for_any_setting_gets_a_smaller_tag() {
    let first =
        &commands("GTX 1660 Super 6GB, qwen3:14b in Ollama is very slow, 3 tokens per second")[0];
    assert_eq!(first, "ollama run qwen3:4b");
}

#[test]
fn an_offload_turns_off_the_model_runner_that_would_ignore_it() {
    let first = |version| {
        let log = format!(
            "$ vllm serve Qwen/Qwen3-8B --max-model-len 4096
INFO 03-04 09:00:01 [core.py:77] Initializing a V1 LLM engine (v{version}) with config: model='Qwen/Qwen3-8B'
  File \"/env/site-packages/vllm/model_executor/layers/linear.py\", line 198, in create_weights
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 192.00 MiB. GPU 0 has a total capacity of 11.63 GiB of which 84.00 MiB is free."
        );
        commands(&log)
            .into_iter()
            .find(|fix| fix.contains("--cpu-offload-gb"))
            .unwrap()
    };
    assert!(first("0.24.0").starts_with("VLLM_USE_V2_MODEL_RUNNER=0 vllm serve"));
    assert!(first("0.28.0").starts_with("vllm serve"));
}

#[test]
fn fp8_is_not_offered_where_the_weights_must_first_load_in_16_bits() {
    let offers_fp8 = |scene| {
        commands(&lab(scene))
            .iter()
            .any(|fix| fix.contains("--quantization fp8"))
    };
    assert!(offers_fp8("vllm-0.24.0-large-model"));
    assert!(!offers_fp8("sglang-0.5.23-large-model"));
}

#[test]
fn one_tensors_type_in_a_traceback_is_not_the_models() {
    let log = lab("vllm-0.24.0-large-batch");
    for line in [
        "    logits = torch.empty((rows, size()), dtype=torch.float32)",
        "    probs = logits.softmax(dim=-1, dtype=torch.float32)",
    ] {
        let with_line = log.replace(
            "torch.OutOfMemoryError",
            &format!("{line}\ntorch.OutOfMemoryError"),
        );
        assert_ne!(with_line, log);
        assert_eq!(commands(&with_line), commands(&log));
    }
}
