//! A change to an Ollama launch, made where each setting is set: on the server, or as the model's parameter.

use serde_json::Value;

use super::flags::FLAGS;
use super::{MODELFILE, REQUEST, SERVE, request, service};
use crate::engines::Steps;
use crate::launch::flags::is_variable;
use crate::launch::{Launch, ProgramKind, Remedy, Service, Setting, quoted};

const PARAMETERS: [(Setting, &str); 5] = [
    (Setting::Context, "num_ctx"),
    (Setting::GpuLayers, "num_gpu"),
    (Setting::BatchTokens, "num_batch"),
    (Setting::MainGpu, "main_gpu"),
    (Setting::Mmap, "use_mmap"),
];

/// The server's commands, then the model's.
pub fn edit(launch: &Launch, remedies: &[Remedy]) -> Option<String> {
    let (for_server, changes_parameters) = divide(launch, remedies)?;
    let server = server_steps(launch, &for_server)?.command;
    let server = server.map(|command| {
        if launch.program != &MODELFILE {
            return command;
        }
        command
            .lines()
            .map(|line| format!("# {}", line.trim_end_matches(" &")))
            .collect::<Vec<_>>()
            .join("\n")
    });
    let model = model_commands(launch, remedies, changes_parameters);
    if model.is_none() && changes_parameters {
        return None;
    }
    // A server that has just been started does not listen yet.
    let is_started_here = launch.program != &MODELFILE
        && service::of(launch) != Service::WindowsApplication
        && launch.container.is_none();
    let must_wait = is_started_here && server.is_some() && model.is_some();
    let server = server.map(|command| {
        if must_wait && command.ends_with("ollama serve") {
            return command + " &";
        }
        command
    });
    let wait = must_wait.then(|| "sleep 3".to_owned());
    let commands: Vec<String> = server.into_iter().chain(wait).chain(model).collect();
    (!commands.is_empty()).then(|| commands.join("\n"))
}

pub fn annotate(launch: &Launch, remedies: &[Remedy], steps: &mut Steps) {
    let Some((for_server, changes_parameters)) = divide(launch, remedies) else {
        return;
    };
    let server = server_steps(launch, &for_server)
        .filter(|_| !for_server.is_empty())
        .unwrap_or_default();
    (steps.note, steps.undo, steps.needs_root) = (server.note, server.undo, server.needs_root);
    if steps.command.is_none() && changes_parameters && !for_server.is_empty() {
        // They are set in two places, so they are not one line to paste.
        steps.spelled = steps
            .spelled
            .take()
            .map(|line| line.replacen(" PARAMETER", "` and `PARAMETER", 1));
        steps.note = Some(
            "Set the variables on the server. Set the parameter in your client's options or the model's Modelfile.",
        );
    } else if changes_parameters && !is_typed(launch) {
        steps.note = Some(
            "Set it in your client's options or in the Modelfile, because those override the server's variables.",
        );
    }
}

/// The text has the command or file that loads the model.
fn is_typed(launch: &Launch) -> bool {
    launch.has_command() && launch.program != &SERVE && launch.program.kind != ProgramKind::Runner
}

/// The desktop application's own setting replaces `OLLAMA_CONTEXT_LENGTH` (`app/server/server.go`).
fn context_is_parameter(launch: &Launch) -> bool {
    let on_desktop = matches!(
        service::of(launch),
        Service::MacApplication | Service::WindowsApplication
    );
    on_desktop
        || launch.program == &MODELFILE
        || launch.settings.context_parameter == Some(true)
        || !FLAGS.takes("OLLAMA_CONTEXT_LENGTH", launch.version)
}

/// The changes that are the server's, and whether any others are parameters.
fn divide(launch: &Launch, remedies: &[Remedy]) -> Option<(Vec<Remedy>, bool)> {
    let mut for_server: Vec<Remedy> = remedies
        .iter()
        .filter(|remedy| remedy.changes(launch).is_empty())
        .cloned()
        .collect();
    let mut changes_parameters = false;
    for (setting, value) in launch.changes(remedies) {
        let is_parameter = match setting {
            Setting::Model => true,
            Setting::Context => context_is_parameter(launch),
            _ => PARAMETERS
                .iter()
                .any(|(parameter, _)| *parameter == setting),
        };
        match value {
            None if launch.settings.get(setting).is_none() => {}
            _ if is_parameter => changes_parameters = true,
            Some(value) if is_variable(&launch.spelling(setting, &value)?.0) => {
                for_server.push(Remedy::Set(setting, value))
            }
            Some(_) => return None,
            None => for_server.push(Remedy::Unset(setting)),
        }
    }
    Some((for_server, changes_parameters))
}

/// With no command where the server needs none. `None` if it has no way to make a change.
fn server_steps(launch: &Launch, remedies: &[Remedy]) -> Option<Steps> {
    let given = launch
        .source
        .as_ref()
        .and_then(|source| source.server.as_deref());
    let typed = if launch.program == &SERVE {
        Some(launch)
    } else {
        given.filter(|server| server.container.is_some())
    };
    if let Some(server) =
        typed.filter(|server| server.container.is_some() || launch.service.is_none())
    {
        let note = if server.container.is_some() {
            "Remove the container that is running first."
        } else {
            service::STOP_FIRST
        };
        return Some(Steps {
            command: Some(server.edited_in_place(remedies)?),
            note: Some(note),
            ..Steps::default()
        });
    }
    let service = service::of(launch);
    // A server that is started by hand has only the variables on its line.
    let concerns_server = |name: &str| {
        name.starts_with("OLLAMA_") || name.starts_with("GGML_") || FLAGS.flag(name).is_some()
    };
    let mut variables: Vec<(String, String)> = Vec::new();
    let mut set = |name: String, value: String| {
        variables.retain(|(earlier, _)| *earlier != name);
        variables.push((name, value));
    };
    if service == Service::ByHand {
        for setting in [
            Setting::ModelStore,
            Setting::Sequences,
            Setting::CacheType,
            Setting::FlashAttention,
        ] {
            let is_default =
                |value: &str| matches!(value, "false" | "1") || value.ends_with(".ollama/models");
            let value = launch
                .settings
                .get(setting)
                .filter(|value| !is_typed(launch) && !is_default(value));
            if let Some((name, Some(value))) =
                value.and_then(|value| launch.spelling(setting, &value))
            {
                set(name, value);
            }
        }
        for (name, value) in launch.env.iter().filter(|(name, _)| concerns_server(name)) {
            set(name.clone(), value.clone());
        }
    }
    for remedy in remedies {
        match remedy {
            Remedy::Env(name, value) => set((*name).to_owned(), value.clone()),
            Remedy::Set(setting, value) => {
                let (name, value) = launch.spelling(*setting, value)?;
                set(name, value?);
            }
            Remedy::Unset(setting) => set(launch.spelling(*setting, "")?.0, String::new()),
            _ => return None,
        }
    }
    if service == Service::ByHand {
        variables.retain(|(_, value)| !value.is_empty());
    }
    if variables.is_empty() || (remedies.is_empty() && !is_typed(launch)) {
        return Some(Steps::default());
    }
    Some(service::restart(&service, &variables))
}

fn model_commands(
    launch: &Launch,
    remedies: &[Remedy],
    changes_parameters: bool,
) -> Option<String> {
    let after = launch.with(remedies).settings;
    // A runner is given the model's file, which is no name to ask for.
    let model = after
        .model
        .as_deref()
        .filter(|model| launch.program == &MODELFILE || !model.contains("blobs"))?;
    let changed: Vec<Setting> = launch
        .changes(remedies)
        .iter()
        .map(|(setting, _)| *setting)
        .collect();
    // A log prints the values that Ollama chose, which the user never set.
    let is_wanted = |setting: Setting| match setting {
        Setting::Context => context_is_parameter(launch),
        _ => is_typed(launch) || changed.contains(&setting),
    };
    let parameters = PARAMETERS
        .iter()
        .filter(|(setting, _)| is_wanted(*setting))
        .filter_map(|(setting, name)| Some((*name, after.get(*setting)?)));
    if launch.program == &REQUEST || (changes_parameters && !is_typed(launch)) {
        let options: Vec<(&str, Value)> = parameters
            .filter_map(|(name, value)| Some((name, value.parse().ok()?)))
            .collect();
        return Some(request::with_options(launch, model, &options));
    }
    if !is_typed(launch) {
        return None;
    }
    let source = launch.source.as_ref()?;
    let (start, word) = if launch.program == &MODELFILE {
        (format!("FROM {model}"), "PARAMETER")
    } else if source
        .server
        .as_ref()
        .is_some_and(|server| server.container.is_some())
    {
        (
            source.slice(source.span.clone()).to_owned(),
            "/set parameter",
        )
    } else {
        (format!("ollama run {}", quoted(model)), "/set parameter")
    };
    let lines = parameters.map(|(name, value)| format!("{word} {name} {value}"));
    Some(
        [start]
            .into_iter()
            .chain(lines)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}
