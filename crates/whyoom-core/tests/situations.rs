//! Whole situations: what people say, histories of several runs, and agreement with `fit`.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use whyoom_core::internal::Cause::{self, *};
use whyoom_core::internal::{
    Clues, Confidence, Extras, Fit, Incident, Launch, Model, Report, Style, Target, Verdict,
    diagnose, read_log,
};

const CONTEXT_REFUSED: &str = "INFO 03-04 09:00:01 [core.py:77] Initializing a V1 LLM engine (v0.11.0) with config: model='Qwen/Qwen3-8B'
ValueError: To serve at least one request with the models's max seq len (40960), (5.62 GiB KV cache is needed, which is larger than the available KV cache memory (3.10 GiB).
";
const BAD_ADDRESS: &str = "INFO 03-02 09:00:01 [core.py:77] Initializing a V1 LLM engine (v0.11.0) with config: model='Qwen/Qwen3-8B'
INFO:     Application startup complete.
RuntimeError: CUDA error: an illegal memory access was encountered
";
const HEALTHY: &str = "INFO 03-06 09:00:01 [core.py:77] Initializing a V1 LLM engine (v0.11.0) with config: model='Qwen/Qwen3-8B'
INFO:     Application startup complete.
";

fn explain(text: &str) -> Report {
    let mut clues = Clues::default();
    clues.add_log("log", &read_log(text.as_bytes()).unwrap());
    diagnose(&Incident::new(clues))
}

fn earlier(report: &Report) -> Vec<Cause> {
    report.earlier.iter().map(|run| run.cause).collect()
}

#[test]
fn the_last_failure_is_explained_and_the_other_listed() {
    let report = explain(&format!("{BAD_ADDRESS}{CONTEXT_REFUSED}"));
    assert_eq!(
        (report.cause, earlier(&report)),
        (KvCacheTooLarge, vec![IllegalAccess])
    );
    let mended = explain(&format!("{CONTEXT_REFUSED}{HEALTHY}"));
    assert_eq!((mended.cause, mended.notes.len()), (KvCacheTooLarge, 1));
}

#[test]
fn an_xid_from_before_a_reboot_is_not_held_against_a_later_run() {
    let xid = "kernel: NVRM: Xid (PCI:0000:01:00): 79, pid=0, GPU has fallen off the bus.\n";
    let boot = "-- Boot 5f1c0d9a8e7b4c3d9a1b2c3d4e5f6a7b --\n";
    let error = "RuntimeError: CUDA error: an illegal memory access was encountered\n";
    assert_eq!(explain(&format!("{xid}{error}")).cause, GpuFault);
    assert_eq!(explain(&format!("{xid}{boot}{error}")).cause, IllegalAccess);
}

#[test]
fn a_pool_from_before_warm_up_is_not_trusted_with_the_context() {
    let command = "$ vllm serve Qwen/Qwen3-8B --max-model-len 40960\n";
    let report = explain(&format!(
        "{command}{}",
        CONTEXT_REFUSED.replace("v0.11.0", "v0.35.0")
    ));
    assert_eq!(
        report.findings[0].fixes[0].command.as_deref(),
        Some("vllm serve Qwen/Qwen3-8B --max-model-len auto")
    );
}

#[test]
fn denials_guesses_and_other_machines_change_nothing() {
    for aside in [
        "Use stays flat, so memory is not growing over time.",
        "Maybe it is a leak?",
        "On my colleague's Jetson it gets killed.",
        "显存没有一直增长。",
    ] {
        let report = explain(&format!("{CONTEXT_REFUSED}\n{aside}\n"));
        assert_eq!(report.cause, KvCacheTooLarge, "{aside}");
    }
}

#[test]
fn a_post_with_no_log_gets_its_sum_or_its_symptom() {
    for (post, cause) in [
        (
            "qwen3:32b in Ollama on an RTX 4060 gives 1.5 tokens/s",
            CpuSpill,
        ),
        (
            "vllm is out of memory with Qwen2.5 72B on one A10",
            WeightsExceedMemory,
        ),
        ("每请求一次显存就一直增长，最后只能重启", MemoryLeak),
        (
            "After suspend Ollama is slow, and runs on the CPU.",
            DeviceNotVisible,
        ),
        (
            "Ollama is slow with every model. The VRAM is full, but the GPU is idle and the CPU does the work.",
            CpuSpill,
        ),
        (
            "RuntimeError: the weights need 19 GiB and the device has 12 GiB",
            WeightsExceedMemory,
        ),
    ] {
        assert_eq!(explain(post).cause, cause, "{post}");
    }
}

#[test]
fn text_that_is_not_understood_is_no_all_clear_and_gets_a_question() {
    let report = explain("Something is off since Tuesday.");
    assert_eq!(report.cause, Undetermined);
    assert!(!report.questions.is_empty());
    assert!(!report.text(Style::default()).contains("YOUR_COMMAND"));
    assert_eq!(explain(HEALTHY).cause, NoFailure);
}

#[test]
fn a_model_that_was_named_is_asked_only_for_its_format() {
    let report = explain("Qwen3 32B with a context of 16k runs out of memory.");
    let of_the_model: Vec<_> = report
        .questions
        .iter()
        .filter(|question| question.flag == "--model")
        .collect();
    assert_eq!(of_the_model.len(), 1);
    assert!(of_the_model[0].ask.starts_with("Is the model quantised?"));
    // No engine is named, and the context is understood all the same.
    let context = report
        .understood
        .iter()
        .find(|entry| entry.value == "16,384 tokens");
    assert!(context.is_some_and(|entry| entry.line == Some(1) && entry.file.is_some()));
}

#[test]
fn an_answer_from_the_counts_is_only_possible_and_says_so() {
    let report =
        explain("With transformers on my 3090 I get CUDA out of memory when I send large images.");
    assert_eq!(
        (report.cause, report.confidence),
        (ActivationPeak, Confidence::Possible)
    );
    assert!(report.summary.starts_with("Best guess: "));
}

fn asked_to_run(text: &str) -> Vec<String> {
    explain(text)
        .collect
        .into_iter()
        .map(|collect| collect.command)
        .collect()
}

#[test]
fn growth_is_watched_in_the_memory_that_ran_out() {
    let post = "VRAM keeps growing with every request on my RTX 3090.\nRuntimeError: CUDA out of memory. Tried to \
        allocate 1.10 GiB\n";
    assert!(asked_to_run(post)[0].starts_with("nvidia-smi"));
    assert!(asked_to_run("RAM keeps growing with every request.")[0].starts_with("free"));
}

#[test]
fn only_a_fix_that_was_calculated_says_so() {
    let mut report = explain(CONTEXT_REFUSED);
    let fix = report.findings[0].fixes[0].clone();
    report.findings[0].fixes = vec![fix.clone(), fix];
    report.findings[0].fixes[0].checked = true;
    report.findings[0].fixes[1].checked = false;
    assert_eq!(
        report.markdown().matches("Calculated to be enough").count(),
        1
    );
}

#[test]
fn a_smaller_model_is_offered_before_more_gpus() {
    let text = explain("qwen3:32b in Ollama on an RTX 4060 gives 1.5 tokens/s").markdown();
    assert!(text.find("smaller model").unwrap() < text.find("GPUs like this one").unwrap());
}

#[test]
fn advice_for_too_little_ram_suits_when_it_ran_out() {
    let kill =
        "Out of memory: Killed process 41 (python3) total-vm:20000000kB, anon-rss:15000000kB";
    let fixes = |post: &str| explain(&format!("{post}\n\n{kill}\n")).markdown();
    assert!(fixes("It dies in my Colab notebook.").contains("device_map"));
    assert!(fixes("It dies.").contains("add swap"));
    assert!(!fixes("It dies after a few hours.").contains("add swap"));
}

#[test]
fn a_fix_names_the_model_in_a_way_that_loads_it() {
    let bold = explain("It is very slow with **ollama run qwen3:14b** on this machine.")
        .text(Style::default());
    assert!(bold.contains("ollama run qwen3:14b\n"), "{bold}");
    let file = explain(
        "llama.cpp is very slow on my RTX 3060.\n\nllm = \
        Llama(model_path=\"./foo-13B.ggmlv3.q4_0.bin\")\n",
    )
    .markdown();
    assert!(file.contains("-m ./foo-13B"), "{file}");
}

#[test]
fn ollama_is_not_given_the_flags_of_llama_cpp() {
    let text =
        explain("Ollama runs out of memory on GPU 0 while the other GPUs are idle.").markdown();
    assert!(
        text.contains("OLLAMA_SCHED_SPREAD") && !text.contains("--tensor-split"),
        "{text}"
    );
}

#[test]
fn windows_is_given_no_command_for_linux() {
    let post = "llama.cpp gets killed while it loads the model.";
    let has_journalctl = |text: &str| asked_to_run(text).concat().contains("journalctl");
    assert!(has_journalctl(post));
    assert!(!has_journalctl(&format!("{post} I use Win11.")));
}

#[test]
fn a_jetson_is_asked_for_its_release_once_and_before_the_upgrade() {
    let markdown = explain(
        "NvMapMemAllocInternalTagged: 1075072515 error 12\ncudaMalloc failed: out of \
        memory\n",
    )
    .markdown();
    let check = "```sh\nhead -1 /etc/nv_tegra_release";
    assert_eq!(markdown.matches(check).count(), 1, "{markdown}");
    assert!(markdown.find(check) < markdown.find("dist-upgrade"));
}

#[test]
fn markdown_keeps_the_undo_out_of_the_block_that_is_pasted() {
    let mut report = explain(CONTEXT_REFUSED);
    let fix = &mut report.findings[0].fixes[0];
    fix.command = Some("start new".into());
    fix.undo = Some("stop new\nstart old".into());
    let markdown = report.markdown();
    assert!(
        markdown.contains("```sh\nstart new\n```")
            && markdown.contains("```sh\nstop new\nstart old\n```")
    );
}

#[test]
fn markdown_names_the_file_of_each_quote_where_there_are_several() {
    let mut report = explain(CONTEXT_REFUSED);
    assert!(report.markdown().contains("\nline 2: "));
    let mut other = report.findings[0].evidence[0].clone();
    other.file = "dmesg.txt".into();
    report.findings[0].evidence.push(other);
    let markdown = report.markdown();
    assert!(markdown.contains("\nlog, line 2: ") && markdown.contains("\ndmesg.txt, line "));
}

fn launches() -> impl Strategy<Value = (String, &'static str, &'static str)> {
    let models = select(vec![
        "Qwen/Qwen3-4B",
        "Qwen/Qwen3-8B",
        "Qwen/Qwen3-32B",
        "meta-llama/Llama-3.1-8B-Instruct",
    ]);
    let gpus = select(vec!["RTX 3060 12GB", "RTX 4080", "RTX 4090", "L40S"]);
    let (contexts, shares) = (
        select(vec![4096, 16_384, 32_768]),
        select(vec![0.3, 0.6, 0.9]),
    );
    (models, gpus, contexts, shares).prop_map(|(model, gpu, context, share)| {
        let command = format!(
            "vllm serve {model} --max-model-len {context} --gpu-memory-utilization {share}"
        );
        (command, model, gpu)
    })
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fit_and_explain_name_one_cause((command, model, gpu) in launches()) {
        let machine = Target { gpu: Some(gpu.to_owned()), ..Target::default() }.machine().unwrap();
        let (launch, model) = (Launch::find(&command).remove(0), Model::from_name(model).unwrap());
        let fit = Fit::new(&launch, Ok(&model), &Extras::default(), &machine);
        prop_assume!(fit.verdict == Verdict::DoesNotFit);
        let report = explain(&format!("My {gpu} runs out of memory with this:\n\n{command}\n"));
        prop_assert_eq!(Some(report.cause), fit.cause);
    }
}
