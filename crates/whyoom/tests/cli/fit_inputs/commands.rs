use super::*;

fn status(mut command: Command) -> Option<i32> {
    command.output().unwrap().status.code()
}

#[test]
fn the_exit_status_follows_the_verdict() {
    let home = Home::new();
    assert_eq!(status(home.fit("-- vllm serve Qwen/Qwen3-0.6B")), Some(0));
    assert_eq!(status(home.fit("-- vllm serve Qwen/Qwen3-32B")), Some(1));
    assert_eq!(status(home.fit("-- vllm serve nobody/nothing")), Some(3));
    assert_eq!(
        status(home.fit("--ram 64GiB -- ollama run llama3.3:70b")),
        Some(0)
    );
    assert_eq!(
        status(home.fit("--ram 64GiB --fail-on spills -- ollama run llama3.3:70b")),
        Some(1)
    );
}

#[test]
fn a_script_saved_on_windows_is_rewritten_without_its_token() {
    let script = "\u{feff}HF_TOKEN=secret123 vllm serve meta-llama/Llama-3.1-8B-Instruct \\\r\n  --max_model_len 131072\r\n";
    let home = Home::new();
    home.write(
        "run.sh",
        script
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let answer = answer(&mut home.fit("--file run.sh"));
    let rewrite = answer["rewrites"][0]["command"].as_str().unwrap();
    assert!(rewrite.starts_with(
        "HF_TOKEN=\"${HF_TOKEN:?withheld, set it first}\" vllm serve meta-llama/Llama-3.1-8B-Instruct \\\n  --max_model_len "
    ));
    assert!(!answer.to_string().contains("secret123"));
}

#[test]
fn one_of_several_launches_can_be_chosen() {
    let home = Home::new();
    home.write(
        "two.sh",
        "vllm serve Qwen/Qwen3-0.6B &\nvllm serve Qwen/Qwen3-32B\n",
    );
    assert_eq!(
        answer(&mut home.fit("--file two.sh --launch 2"))["model"]["id"],
        "Qwen/Qwen3-32B"
    );
    check_error(&mut home.fit("--file two.sh --launch 3"), "from 1 to 2");
}

#[test]
fn input_with_no_launch_is_an_error() {
    let home = Home::new();
    check_error(&mut home.fit("-- python train.py"), "found no command");
    check_error(&mut home.fit("--file absent"), "cannot read absent");
    check_error(
        &mut home
            .write("c.yaml", "llm:\n  image: vllm/vllm-openai\n  command: [a\n")
            .fit("--file c.yaml"),
        "YAML",
    );
}
