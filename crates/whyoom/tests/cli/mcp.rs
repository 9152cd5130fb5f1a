//! `whyoom mcp`, spoken to as a client would. scripts/check-mcp uses the official client.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const LOG: &str = "\
ValueError: The model's max seq len (131072) is larger than the maximum number of tokens that can be stored in KV \
cache (40000). Try increasing `gpu_memory_utilization` or decreasing `max_model_len` when initializing the engine.\n";
const MODEL: &str = "meta-llama/Llama-3.1-8B-Instruct";
const SNAPSHOT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/snapshot-format-1/linux.json"
);

struct Session {
    server: Child,
    replies: BufReader<ChildStdout>,
    home: TempDir,
}

fn whyoom(home: &TempDir) -> Command {
    let mut command = crate::program::whyoom();
    command
        .env_clear()
        .env("WHYOOM_IGNORE_SERVERS", "1")
        .env("HOME", home.path())
        .env("HF_HUB_OFFLINE", "1")
        .current_dir(home.path());
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

impl Session {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let mut server = whyoom(&home).arg("mcp").spawn().unwrap();
        let mut session = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            home,
        };
        let client = json!({"name": "test", "version": "1"});
        let hello = session.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        assert_eq!(hello["result"]["serverInfo"]["name"], "whyoom");
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Fails if the next line of standard output is anything but the reply.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("not protocol: {line}"));
        assert_eq!(reply["id"], method);
        reply
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    fn printed(&self, words: &[&str], input: &str) -> String {
        let child = whyoom(&self.home).args(words).spawn().unwrap();
        child
            .stdin
            .as_ref()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    }

    /// The tool gives what the command prints, with and without `--json`.
    #[track_caller]
    fn check_same(&mut self, arguments: Value, words: &[&str], input: &str) -> Value {
        let mut result = self.call(words[0], arguments);
        assert_eq!(result["isError"], false, "{result}");
        assert_eq!(
            result["content"],
            json!([{"type": "text", "text": self.printed(words, input)}])
        );
        let document: Value =
            serde_json::from_str(&self.printed(&[words, &["--json"]].concat(), input)).unwrap();
        assert_eq!(result["structuredContent"], document);
        result["structuredContent"].take()
    }

    #[track_caller]
    fn check_error(&mut self, tool: &str, arguments: Value, cause: &str) {
        let result = self.call(tool, arguments);
        assert_eq!(
            (&result["isError"], &result["structuredContent"]),
            (&json!(true), &Value::Null),
            "{result}"
        );
        assert!(
            result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{result}"
        );
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // This closes its input, which is how a client ends a session.
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "{status}");
    }
}

#[test]
fn the_three_tools_are_read_only_and_every_argument_is_described() {
    let reply = Session::new().ask("tools/list", json!({}));
    let tools = reply["result"]["tools"].as_array().unwrap();
    assert_eq!(
        tools.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["explain", "fit", "probe"]
    );
    for tool in tools {
        assert_eq!(tool["annotations"]["readOnlyHint"], true);
        assert_eq!(
            (&tool["inputSchema"]["type"], &tool["outputSchema"]["type"]),
            (&json!("object"), &json!("object"))
        );
        for (name, argument) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(argument["description"].is_string(), "{name}");
        }
    }
}

#[test]
fn every_released_argument_is_still_taken() {
    let target = "gpu gpus memory ram held machine";
    let released = [
        format!(
            "text files unit container pod namespace model here verbose {target} running pid engine context symptom"
        ),
        format!("command file launch model engine_version offline verbose {target} users context"),
        "machine root verbose".to_owned(),
    ];
    let reply = Session::new().ask("tools/list", json!({}));
    for (index, names) in released.iter().enumerate() {
        let arguments = &reply["result"]["tools"][index]["inputSchema"]["properties"];
        for name in names.split(' ') {
            assert!(arguments[name].is_object(), "{name} is not in {arguments}");
        }
    }
}

#[test]
fn explain_answers_as_the_command_does() {
    let mut session = Session::new();
    let report = session.check_same(json!({"text": LOG}), &["explain"], LOG);
    assert_eq!(report["cause"], "kv-cache-too-large");
    fs::write(
        session.home.path().join("-start.log"),
        format!("vllm serve {MODEL}\n"),
    )
    .unwrap();
    let both = json!({"text": LOG, "files": ["./-start.log"], "gpu": "rtx4090", "held": "1GiB", "verbose": true});
    session.check_same(
        both,
        &[
            "explain",
            "./-start.log",
            "-",
            "--gpu=rtx4090",
            "--held=1GiB",
            "-v",
        ],
        LOG,
    );
    assert_eq!(
        session.call("explain", json!({"files": ["-start.log"]}))["isError"],
        false
    );
}

#[test]
fn fit_answers_as_the_command_does_and_a_refusal_is_no_error() {
    let mut session = Session::new();
    let command = format!("vllm serve {MODEL} \\\r\n  --max-model-len 131072");
    let arguments = json!({"command": command, "gpu": "rtx4090", "engine_version": "0.11.0"});
    let fit = session.check_same(
        arguments,
        &[
            "fit",
            "--file=-",
            "--gpu=rtx4090",
            "--engine-version=0.11.0",
        ],
        &command,
    );
    assert_eq!(fit["verdict"], "does-not-fit");

    fs::write(
        session.home.path().join("both.sh"),
        format!("{command}\n{command} -tp 2\n"),
    )
    .unwrap();
    let arguments =
        json!({"file": "both.sh", "launch": 2, "memory": "40GiB", "gpus": 2, "ram": "64GiB"});
    let words = [
        "fit",
        "--file=both.sh",
        "--launch=2",
        "--memory=40GiB",
        "--gpus=2",
        "--ram=64GiB",
    ];
    assert_eq!(session.check_same(arguments, &words, "")["verdict"], "fits");

    let arguments = json!({"model": MODEL, "gpu": "rtx4090", "offline": true});
    let survey = session.check_same(arguments, &["fit", MODEL, "--gpu=rtx4090", "--offline"], "");
    assert!(survey["formats"][0]["weights_bytes"].is_u64());
}

#[test]
fn probe_answers_as_the_command_does() {
    let mut session = Session::new();
    session.check_same(
        json!({"machine": SNAPSHOT}),
        &["probe", "--machine", SNAPSHOT],
        "",
    );
    assert!(session.call("probe", json!({}))["structuredContent"]["host"]["total_bytes"].is_u64());
}

#[test]
fn a_call_with_half_a_character_gets_an_error_and_the_session_goes_on() {
    let mut session = Session::new();
    for half in [&br"\ud83d"[..], br"\ude00 and more", b"\xf0\x9f"] {
        let start = br#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"explain","arguments":{"text":"CUDA "#;
        let line = [start, half, b"\"}},\"id\":7}\n"].concat();
        session
            .server
            .stdin
            .as_ref()
            .unwrap()
            .write_all(&line)
            .unwrap();
        let mut reply = String::new();
        session.replies.read_line(&mut reply).unwrap();
        let reply: Value = serde_json::from_str(&reply).unwrap();
        assert_eq!(
            (&reply["id"], &reply["error"]["code"]),
            (&json!(7), &json!(-32700))
        );
    }
    assert_eq!(session.ask("no/such", json!({}))["error"]["code"], -32601);
    session.check_error("explain", json!({}), "give the log");
}

#[test]
fn a_bad_call_names_its_cause_and_the_session_goes_on() {
    let mut session = Session::new();
    session.check_error("explain", json!({}), "give the log");
    session.check_error("explain", json!({"log": LOG}), "unknown field `log`");
    session.check_error("explain", json!({"files": "a.log"}), "files: invalid type");
    session.check_error("explain", json!({"files": ["absent.log"]}), "absent.log");
    session.check_error(
        "explain",
        json!({"text": LOG, "here": true, "gpu": "rtx4090"}),
        "cannot be used with",
    );
    session.check_error("fit", json!({"gpu": "any"}), "takes a model");
    session.check_error("fit", json!({"command": "ls", "file": "a.sh"}), "not both");
    session.check_error(
        "fit",
        json!({"command": "ls", "gpu": "rtx4090"}),
        "found no command",
    );
    session.check_error(
        "fit",
        json!({"model": MODEL, "memory": "plenty"}),
        "invalid value 'plenty' for '--memory",
    );
    session.check_error(
        "fit",
        json!({"model": "nobody/nothing", "gpu": "rtx4090"}),
        "cannot size this model",
    );
    session.check_error(
        "probe",
        json!({"save": "snapshot.json"}),
        "unknown field `save`",
    );
    assert_eq!(
        session.ask("tools/call", json!({"name": "run"}))["error"]["code"],
        -32602
    );
    assert_eq!(fs::read_dir(session.home.path()).unwrap().count(), 0);
}

#[test]
fn no_tool_reads_the_protocols_input() {
    let mut session = Session::new();
    for stream in ["-", if cfg!(unix) { "/dev/stdin" } else { "-" }] {
        session.check_error(
            "explain",
            json!({"files": [stream]}),
            "a tool reads only files",
        );
        session.check_error("fit", json!({"file": stream}), "a tool reads only files");
        session.check_error(
            "probe",
            json!({"machine": stream}),
            "a tool reads only files",
        );
    }
    let command = format!("vllm serve {MODEL} --config /dev/stdin");
    let result = session.call("fit", json!({"command": command, "gpu": "rtx4090"}));
    assert!(
        result["structuredContent"]["verdict"].is_string(),
        "{result}"
    );
}

#[test]
fn a_client_that_leaves_at_once_is_no_error() {
    let output = whyoom(&TempDir::new().unwrap())
        .arg("mcp")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), output.stdout, output.stderr),
        (Some(0), vec![], vec![])
    );
}
