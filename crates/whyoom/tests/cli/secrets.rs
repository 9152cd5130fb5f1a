//! What the program withholds, and that a command without it runs only once it is set.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::program::whyoom;

const SERVE: &str = "vllm serve meta-llama/Llama-3.1-8B-Instruct --max-model-len 131072";
const SECRET: &str = "tulip42daisy";

fn all_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// Everything that `fit` prints of the first of `files`.
fn fit(files: &[(&str, &str)], flags: &[&str]) -> Output {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = whyoom();
    command.args(["fit", "--offline", "--gpu", "rtx4090", "--file", files[0].0]);
    command.args(flags).current_dir(&folder).output().unwrap()
}

fn rewrite(text: &str) -> String {
    let answer: serde_json::Value =
        serde_json::from_slice(&fit(&[("launch", text)], &["--json"]).stdout).unwrap();
    let command = answer["rewrites"][0]["command"].as_str().unwrap();
    assert!(!answer.to_string().contains(SECRET), "{answer}");
    command.to_owned()
}

/// Runs each line by itself, as a terminal does, where `vllm` prints its arguments and its key.
fn pasted(command: &str, variables: &[(&str, &str)]) -> String {
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("vllm");
    fs::write(
        &program,
        "#!/bin/sh\nprintf '<%s>' started \"$@\" \"$VLLM_API_KEY\"\n",
    )
    .unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let mut shell = Command::new("sh");
    shell
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()))
        .envs(variables.iter().copied());
    all_of(&shell.args(["-c", command]).output().unwrap())
}

#[test]
fn a_rewrite_stops_and_says_what_to_set_until_the_secret_is_set() {
    for (typed, name) in [
        (format!("VLLM_API_KEY={SECRET} {SERVE}"), "VLLM_API_KEY"),
        (format!("{SERVE} --api-key '{SECRET}'"), "API_KEY"),
        (format!("KEY={SECRET}\n{SERVE} --api-key $KEY"), "KEY"),
        (format!("sh -c '{SERVE} --api-key {SECRET}'"), "API_KEY"),
        (format!("sh -c \"{SERVE} --api-key={SECRET}\""), "API_KEY"),
        (
            format!("T={SECRET}\nMORE=\"--api-key $T\"\n{SERVE} $MORE"),
            "API_KEY",
        ),
    ] {
        let command = rewrite(&typed);
        for unset in [&[][..], &[(name, "")]] {
            let said = pasted(&command, unset);
            assert!(
                said.contains(&format!("{name}: withheld, set it first")),
                "{command}: {said}"
            );
            assert!(!said.contains("<started>"), "{command}: {said}");
        }
        // At a terminal, the last line runs although an earlier one failed.
        assert!(
            !pasted(command.lines().last().unwrap(), &[]).contains("<started>"),
            "{command}"
        );
        let said = pasted(&command, &[(name, SECRET)]);
        assert!(
            said.starts_with("<started>") && said.contains(&format!("{SECRET}>")),
            "{command}: {said}"
        );
    }
}

#[test]
fn harmless_variables_stay_as_they_were_typed() {
    let variables = "CUDA_VISIBLE_DEVICES=0 HF_HOME=~/cache VLLM_ATTENTION_BACKEND=FLASH_ATTN NCCL_DEBUG=TRACE FROB=1";
    let command = rewrite(&format!(
        "N=assistant\n{variables} {SERVE} --served-model-name $N"
    ));
    assert!(
        command.starts_with(&format!("N=assistant\n{variables} vllm")),
        "{command}"
    );
    assert!(pasted(&command, &[]).contains("<assistant>"));
}

#[test]
fn the_files_beside_a_manifest_and_a_models_address_give_nothing_away() {
    let compose = "services:\n  llm:\n    image: vllm/vllm-openai\n    env_file: [.env]\n    \
                   command: --model ${MODEL} --api-key ${K}\n";
    for model in [
        "meta-llama/Llama-3.1-8B-Instruct".to_owned(),
        format!("https://me:{SECRET}@store.example/model?sig={SECRET}"),
        format!("https://me:{SECRET}@store.example/Llama-3.1-8B-Instruct"),
        format!("https://store.example/Llama-3.1-8B-Instruct?sig={SECRET}"),
    ] {
        let variables = format!("MODEL={model}\nK={SECRET}\nOTHER={SECRET}\n");
        for flags in [&[][..], &["--json"]] {
            let said = all_of(&fit(
                &[("compose.yaml", compose), (".env", &variables)],
                flags,
            ));
            assert!(
                said.contains("Llama-3.1") || said.contains("store.example"),
                "{said}"
            );
            assert!(!said.contains(SECRET), "{said}");
        }
    }
}

#[test]
fn a_recording_and_a_report_hold_no_secret_however_the_command_prints_it() {
    let folder = TempDir::new().unwrap();
    let script = r#"
        printf 'token \033[1mhf_%s\033[0m\n' ZqaZqaZqaZqaZqaZqaZqa
        echo "args: {'api_key': ['Zqb111', 'Zqc222']}" "['--api-key', 'Zqd333']"
        printf 'password: Zq'; sleep 0.3; echo 'e-Zqe444'
        sleep 0.3
        echo "RuntimeError: refused Zqb111 and $SERVICE_TOKEN: CUDA error: out of memory"
        exit 1"#;
    fs::write(folder.path().join("serve"), script).unwrap();
    let output = whyoom()
        .args([
            "run",
            "--record",
            "rec",
            "--report",
            "report",
            "--termination-log",
            "last",
        ])
        .args(["--", "env", "WHATEVER=Zqfffff", "sh", "serve"])
        .env("SERVICE_TOKEN", "Zqg555")
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Zqe444"));
    let files = ["rec", "report", "last"].map(|name| fs::read(folder.path().join(name)).unwrap());
    for said in files.iter().chain([&output.stderr]) {
        let said = String::from_utf8_lossy(said);
        assert!(
            said.contains("undetermined") || said.contains("[redacted]"),
            "{said}"
        );
        assert!(!said.contains("Zq"), "{said}");
    }
}
