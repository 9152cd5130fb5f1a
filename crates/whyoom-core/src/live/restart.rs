//! A fix as the restart for the way that this server runs.

use super::examination::Examination;
use super::{Manager, Server};
use crate::causes::{Fix, Need, advice, checked_fixes};
use crate::engine::Engine;
use crate::launch::{Launch, Remedy, Service, check_of_withheld, quoted};
use crate::ledger::{Rewrite, Verdict};

const MOST_REWRITES: usize = 3;
const OLLAMA_UNIT: &str = "ollama.service";
/// Where the calls that `Launch::steps` writes are sent.
const OLLAMA_ADDRESS: &str = "http://localhost:11434";

pub fn for_spill(examination: &Examination) -> Vec<Fix> {
    let Some(ledger) = examination.ledger else {
        return vec![advice(
            "Use a shorter context or a smaller quantisation. With --gpu NAME, whyoom works out how much.",
        )];
    };
    if ledger.plan().verdict == Verdict::Fits {
        return vec![unchanged(examination.server)];
    }
    let rewrites = ledger.surest_rewrites();
    let mut fixes: Vec<Fix> = rewrites
        .iter()
        .filter_map(|rewrite| fix_for(examination, rewrite))
        .take(MOST_REWRITES)
        .collect();
    if fixes.is_empty() {
        let by_tag = checked_fixes::smaller_tag(examination.launch, ledger);
        fixes.push(by_tag.unwrap_or(advice("Use a smaller model, or free the GPU.")));
        fixes.extend(ledger.advice().into_iter().map(advice));
    }
    fixes
}

fn unchanged(server: &Server) -> Fix {
    let fix = advice(
        "The GPU has room now, so restart it as it is. If it offloads again, check that its log lists the GPU.",
    );
    let Some(process) = &server.process else {
        return fix;
    };
    let command = match &process.manager {
        Manager::ByHand => {
            let command = Some(process.invocation.printable());
            return in_place(server, Fix { command, ..fix });
        }
        Manager::SystemUnit(name) => format!("sudo systemctl restart {}", quoted(name)),
        Manager::UserUnit(name) => format!("systemctl --user restart {}", quoted(name)),
        Manager::Container(id) => format!("docker restart {}", quoted(id)),
    };
    Fix {
        command: Some(command),
        ..fix
    }
}

fn fix_for(examination: &Examination, rewrite: &Rewrite) -> Option<Fix> {
    let (server, launch) = (examination.server, examination.launch);
    let remedies = &rewrite.remedies[..];
    let changes = rewrite.changes.join(" and ");
    let (first, rest) = changes.split_at_checked(1)?;
    let fix = Fix {
        checked: true,
        ..advice(format!(
            "{}{rest} (cost: {}).",
            first.to_uppercase(),
            rewrite.cost()
        ))
    };
    let is_for_the_client =
        launch.settings.context_parameter == Some(true) && matches!(remedies, [Remedy::Context(_)]);
    let service = ollama_service(server);
    match &server.process {
        Some(process) if !is_for_the_client && service.is_none() => {
            let command = Some(process.invocation.with(launch, remedies)?.printable());
            Some(in_place(server, Fix { command, ..fix }))
        }
        _ => {
            let service = service.or(Some(Service::ByHand));
            by_steps(
                server,
                &Launch {
                    service,
                    ..launch.clone()
                },
                remedies,
                fix,
            )
        }
    }
}

/// The ways to run Ollama that it has its own steps for.
fn ollama_service(server: &Server) -> Option<Service> {
    match &server.process.as_ref()?.manager {
        _ if server.engine != Engine::Ollama => None,
        Manager::SystemUnit(name) if name == OLLAMA_UNIT => Some(Service::Unit),
        Manager::Container(id) => Some(Service::Container(id.clone())),
        _ => None,
    }
}

fn by_steps(server: &Server, launch: &Launch, remedies: &[Remedy], mut fix: Fix) -> Option<Fix> {
    let steps = launch.steps(remedies)?;
    let address = server.address.as_deref().unwrap_or(OLLAMA_ADDRESS);
    fix.command = Some(steps.command?.replace(OLLAMA_ADDRESS, &quoted(address)));
    fix.summary
        .extend(steps.note.map(|note| format!(" {note}")));
    fix.undo = steps.undo;
    fix.needs.extend(steps.needs_root.then_some(Need::Root));
    Some(fix)
}

/// Turns a fix whose command starts the server into one that replaces the server that is running.
pub fn in_place(server: &Server, mut fix: Fix) -> Fix {
    let (Some(process), Some(command)) = (&server.process, fix.command.take()) else {
        return Fix {
            command: None,
            ..fix
        };
    };
    let place = match &process.manager {
        Manager::ByHand => {
            let pid = process.pid;
            let enter = process
                .folder
                .as_ref()
                .map(|folder| format!("cd {} && ", quoted(folder)));
            // Its memory and its port are free only once it has gone.
            fix.command = Some(format!(
                "{}kill {pid} && while grep -qs . /proc/{pid}/maps; do sleep 0.2; done\n{}{command}",
                check_of_withheld(&command),
                enter.unwrap_or_default()
            ));
            return fix;
        }
        Manager::SystemUnit(name) => format!(
            "`sudo systemctl edit --full {}`, and restart the unit",
            quoted(name)
        ),
        Manager::UserUnit(name) => format!(
            "`systemctl --user edit --full {}`, and restart the unit",
            quoted(name)
        ),
        Manager::Container(id) => format!("what creates the container {id}, and create it again"),
    };
    fix.summary += &format!(" Put these flags and variables in {place}: `{command}`");
    fix
}
