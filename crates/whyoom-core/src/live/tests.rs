//! Servers made of the replies that the lab captured, on a card of the catalogue.

use std::fs;

use super::*;
use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::causes::Confidence;
use crate::machine::catalogue::Target;
use crate::machine::{Holder, Machine};
use crate::report::Report;

const PID: u32 = 4242;

fn captured(folder: &str, route: &str) -> String {
    let extension = if route == "/metrics" { "txt" } else { "json" };
    let name = route[1..].replace('/', "-");
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/routes");
    fs::read_to_string(format!("{root}/{folder}/{name}.{extension}")).unwrap()
}

fn server(command: &str, reply: impl Fn(&str) -> String) -> Server {
    let mut words = shlex::split(command).unwrap();
    let program = words.iter().position(|word| !word.contains('=')).unwrap();
    let variables: Vec<_> = words.drain(..program).collect();
    let variables = variables.iter().filter_map(|word| word.split_once('='));
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let invocation = Invocation::new(words, variables, |_| true);
    let engine = invocation.launch().unwrap().engine;
    let mut status = Status::default();
    let (_, first) = SERVERS.iter().find(|(own, _)| *own == engine).unwrap();
    status.take(first, Ok(&reply(first)));
    for route in status.further_routes(engine) {
        status.take(route, Ok(&reply(route)));
    }
    Server {
        engine,
        process: Some(ServerProcess {
            pid: PID,
            family: vec![PID],
            invocation,
            folder: None,
            manager: Manager::ByHand,
        }),
        address: Some("http://127.0.0.1:9000".into()),
        status,
    }
}

/// A card of which the server holds `held`, and whose driver may not say whose that is.
fn card(name: &str, held: Bytes, is_listed: bool) -> Machine {
    let target = Target {
        gpu: Some(name.into()),
        held: Some(held),
        ..Target::default()
    };
    let mut machine = target.machine().unwrap();
    let holder = Holder {
        pid: PID,
        bytes: Some(held),
        ..Holder::default()
    };
    machine.gpus[0].holders = Vec::from_iter(is_listed.then_some(holder));
    machine
}

fn report(server: &Server, machine: &Machine) -> Report {
    examine(server, Some(machine)).remove(0)
}

fn first_command(report: &Report) -> &str {
    report.servers[0].fixes[0].command.as_deref().unwrap()
}

fn spilled_ollama(command: &str) -> Server {
    server(command, |route| captured("ollama-0.17.0-spilled", route))
}

#[test]
fn ollamas_spill_is_named_with_its_layers_and_the_restart_keeps_its_variables() {
    let server =
        spilled_ollama("OLLAMA_CONTEXT_LENGTH=40960 OLLAMA_HOST=127.0.0.1:9000 ollama serve");
    let report = report(&server, &card("rtx3070", Bytes::mib(7500), true));
    assert_eq!(
        (report.cause, report.confidence),
        (Cause::CpuSpill, Confidence::Likely)
    );
    // Its log says 32 of 37.
    assert!((31..=33).contains(&report.servers[0].gpu_layers.unwrap()));
    let command = first_command(&report);
    assert!(command.starts_with("kill 4242 "), "{command}");
    assert!(command.contains("OLLAMA_HOST=127.0.0.1:9000 ") && command.ends_with("ollama serve"));
}

#[test]
fn a_server_is_not_stopped_until_its_withheld_key_is_set() {
    let server = spilled_ollama("OLLAMA_CONTEXT_LENGTH=40960 OLLAMA_API_KEY=tulips ollama serve");
    let report = report(&server, &card("rtx3070", Bytes::mib(7500), true));
    let command = first_command(&report);
    let check = ": \"${OLLAMA_API_KEY:?withheld, set it first}\" && kill 4242 ";
    assert!(command.starts_with(check), "{command}");
    assert!(!serde_json::to_string(&report).unwrap().contains("tulips"));
}

#[test]
fn a_unit_is_restarted_as_a_unit_and_a_clients_context_is_changed_in_the_client() {
    let machine = card("rtx3070", Bytes::mib(7500), true);
    let mut unit = spilled_ollama("OLLAMA_CONTEXT_LENGTH=40960 ollama serve");
    unit.process.as_mut().unwrap().manager = Manager::SystemUnit("ollama.service".into());
    assert!(first_command(&report(&unit, &machine)).ends_with("systemctl restart ollama"));

    let report = report(&spilled_ollama("ollama serve"), &machine);
    let fixes = report.servers[0].fixes.iter();
    let commands: Vec<_> = fixes.filter_map(|fix| fix.command.as_deref()).collect();
    assert!(
        commands
            .iter()
            .all(|command| !command.contains("OLLAMA_CONTEXT_LENGTH"))
    );
    let is_request = |command: &&str| {
        command.contains("127.0.0.1:9000/api/generate") && command.contains("num_ctx")
    };
    assert!(commands.iter().any(is_request), "{commands:?}");
}

#[test]
fn llama_servers_spill_shows_in_what_it_holds_even_where_the_driver_lists_no_process() {
    let server = server(
        "llama-server -m models/Qwen3-4B-Q4_K_M.gguf -c 16384 --metrics",
        |route| captured("llama.cpp-7880", route),
    );
    for is_listed in [true, false] {
        let cause = |mib| report(&server, &card("rtx3060", Bytes::mib(mib), is_listed)).cause;
        assert_eq!(
            (cause(5100), cause(2500)),
            (Cause::NoFailure, Cause::CpuSpill)
        );
    }
    assert_eq!(examine(&server, None)[0].cause, Cause::Undetermined);
}

#[test]
fn a_sleeping_llama_server_is_not_woken() {
    let server = server("llama-server -m a.gguf --metrics", |route| {
        assert_eq!(route, "/props");
        captured("llama.cpp-7880", route).replace(r#""is_sleeping":false"#, r#""is_sleeping":true"#)
    });
    assert!(
        examine(&server, None)[0]
            .summary
            .contains("no model loaded")
    );
}

#[test]
fn a_pool_that_fills_the_card_is_healthy_and_its_tokens_are_read() {
    let vllm = "vllm serve Qwen/Qwen3-4B --enforce-eager";
    let sglang = "python -m sglang.launch_server --model-path Qwen/Qwen3-4B";
    for (command, folder, tokens) in [
        (vllm, "vllm-0.35.0", 100_864),
        (vllm, "vllm-0.11.0", 5561 * 16),
        (sglang, "sglang-0.5.23", 67_425),
    ] {
        let server = server(command, |route| captured(folder, route));
        let report = report(&server, &card("rtx4090", Bytes::gib(21), true));
        assert_eq!(server.status.unread, [""; 0]);
        assert_eq!(
            (report.cause, report.confidence),
            (Cause::NoFailure, Confidence::Likely)
        );
        assert_eq!(report.servers[0].kv_tokens, Some(tokens));
        // Qwen3-4B's cache takes 144 KiB a token.
        let ratio = report.servers[0].devices[0]
            .kv_bytes
            .ratio(Bytes::kib(144) * tokens);
        assert!((0.98..1.02).contains(&ratio), "{folder}: {ratio}");
    }
}

#[test]
fn a_full_cache_with_a_queue_is_pressure() {
    let metrics = "vllm:kv_cache_usage_perc{engine=\"0\"} 0.99\nvllm:num_requests_running{engine=\"0\"} 6.0\n\
        vllm:num_requests_waiting{engine=\"0\"} 11.0\n";
    let server = server("vllm serve Qwen/Qwen3-4B", |route| match route {
        "/metrics" => metrics.to_owned(),
        _ => captured("vllm-0.35.0", route),
    });
    let report = report(&server, &card("rtx4090", Bytes::gib(21), true));
    assert_eq!(report.cause, Cause::KvCachePressure);
    assert!(first_command(&report).starts_with("kill 4242 "));
}

#[test]
fn rubbish_costs_only_its_own_figures_and_is_never_health() {
    let machine = card("rtx4090", Bytes::gib(21), true);
    for rubbish in ["", "<html>", "[]", r#"{"models":[7],"version":3}"#] {
        for command in ["ollama serve", "vllm serve Qwen/Qwen3-4B"] {
            let report = report(&server(command, |_| rubbish.to_owned()), &machine);
            assert_eq!(report.cause, Cause::Undetermined, "{command}: {rubbish}");
            assert!(
                report
                    .notes
                    .iter()
                    .any(|note| note.contains("not understood"))
            );
            assert_eq!(
                report.servers[0].devices.is_empty(),
                command == "ollama serve"
            );
        }
    }
}
