//! A secret that is planted in a command, a script or a manifest is in no output and no recording.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use whyoom_core::internal::{
    Clues, Excerpt, Extras, Fit, Incident, Invocation, Launch, Model, Recording, Remedy, Start,
    Style, Target, diagnose, trace,
};

const MODEL: &str = "meta-llama/Llama-3.1-8B-Instruct";
const FAILURE: &str = "ValueError: The model's max seq len (131072) is larger than the maximum number of tokens \
    that can be stored in KV cache (40000).";

/// A secret, as the variable or the arguments that give it to the engine.
#[derive(Clone, Debug)]
enum Planted {
    Variable(String, String),
    Arguments(Vec<String>),
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Command,
    Continued,
    Docker,
    WithinAShell,
    Script,
    ChainedScript,
    PowerShell,
    Batch,
    ComposeMapping,
    ComposeLists,
    ComposeDefaults,
    Kubernetes,
    KubernetesInBrackets,
    ConfigMap,
}

const FORMS: [Form; 14] = [
    Form::Command,
    Form::Continued,
    Form::Docker,
    Form::WithinAShell,
    Form::Script,
    Form::ChainedScript,
    Form::PowerShell,
    Form::Batch,
    Form::ComposeMapping,
    Form::ComposeLists,
    Form::ComposeDefaults,
    Form::Kubernetes,
    Form::KubernetesInBrackets,
    Form::ConfigMap,
];

/// The secret, and a way to give it.
fn planted() -> impl Strategy<Value = (String, Planted)> {
    let secret = prop_oneof!["zq[a-z]{6,9}", "[0-9][a-f0-9]{30}f", "Zq[A-Za-z0-9]{8,30}"];
    let known_name = select(&["HF_TOKEN", "VLLM_API_KEY", "API_KEYS", "DB_PASS", "HF_AUTH"][..]);
    let name = prop_oneof![
        known_name.prop_map(str::to_owned),
        "Q[A-Z]{2,5}(_Q[A-Z]{2,5})?"
    ];
    let mark = select(&["", "-x_1", "@x", "+x=", "!x", ":x", ",x"][..]);
    (secret, name, mark, 0..9).prop_map(|(secret, name, mark, way)| {
        let arguments = |words: &[&str]| {
            Planted::Arguments(words.iter().map(|word| (*word).to_owned()).collect())
        };
        let value = format!("{secret}{mark}{secret}");
        let signed = format!("https://store.example/a.json?sv=1&sig={secret}");
        let planted = match way {
            0 | 1 => Planted::Variable(name, value),
            2 => Planted::Variable(
                "https_proxy".into(),
                format!("http://me:{value}@proxy:3128"),
            ),
            3 => Planted::Variable("TEMPLATE_URL".into(), signed),
            4 => arguments(&["--api-key", &value]),
            5 => arguments(&["--api-key", "first1", &secret]),
            6 => arguments(&["--api-key", "first1", "--api-key", &value]),
            7 => arguments(&[&format!("--hf-token={value}")]),
            _ => arguments(&["--chat-template", &signed]),
        };
        (secret, planted)
    })
}

#[derive(Clone, Debug)]
struct Case {
    secret: String,
    variables: Vec<(String, String)>,
    arguments: Vec<String>,
    form: Form,
    quote: &'static str,
}

fn case() -> impl Strategy<Value = Case> {
    let flags = [
        ["--port", "8001"],
        ["--dtype", "bfloat16"],
        ["--served-model-name", "chat"],
    ];
    let variables = [("HF_HOME", "/data/hf"), ("VLLM_LOGGING_LEVEL", "DEBUG")];
    (
        planted(),
        subsequence(flags.to_vec(), 0..=3),
        subsequence(variables.to_vec(), 0..=2),
        (
            any::<bool>(),
            select(&FORMS[..]),
            select(&["", "'", "\""][..]),
        ),
    )
        .prop_map(
            |((secret, planted), flags, variables, (is_first, form, quote))| {
                let mut arguments: Vec<String> =
                    flags.concat().into_iter().map(str::to_owned).collect();
                arguments.extend(["--max-model-len".to_owned(), "131072".to_owned()]);
                let mut variables: Vec<(String, String)> = variables
                    .into_iter()
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect();
                let place = |length: usize| if is_first { 0 } else { length };
                match planted {
                    Planted::Variable(name, value) => {
                        variables.insert(place(variables.len()), (name, value))
                    }
                    Planted::Arguments(words) => {
                        let at = place(arguments.len());
                        arguments.splice(at..at, words);
                    }
                }
                Case {
                    secret,
                    variables,
                    arguments,
                    form,
                    quote,
                }
            },
        )
}

impl Case {
    /// In the case's quotes, or in any if it needs them.
    fn quoted(&self, value: &str) -> String {
        let needs_them = value.contains(['&', '!', ',', '?', '{']);
        let quote = if needs_them && self.quote.is_empty() {
            "\""
        } else {
            self.quote
        };
        if value.starts_with("--") && !needs_them {
            return value.to_owned();
        }
        format!("{quote}{value}{quote}")
    }

    fn words(&self, gap: &str) -> String {
        let words: Vec<String> = self
            .arguments
            .iter()
            .map(|word| self.quoted(word))
            .collect();
        words.join(gap)
    }

    fn each_variable(&self, write: impl Fn(&str, &str) -> String) -> String {
        self.variables
            .iter()
            .map(|(name, value)| write(name, value))
            .collect()
    }

    fn assignments(&self, before: &str, after: &str) -> String {
        self.each_variable(|name, value| format!("{before}{name}={}{after}", self.quoted(value)))
    }

    fn command(&self) -> String {
        format!(
            "{}vllm serve {MODEL} {}",
            self.assignments("", " "),
            self.words(" ")
        )
    }

    /// With `reference` in the place of the secret, within double quotes.
    fn referring(&self, reference: &str) -> Self {
        let refer = |text: &String| text.replace(&self.secret, reference);
        Self {
            variables: self
                .variables
                .iter()
                .map(|(name, value)| (name.clone(), refer(value)))
                .collect(),
            arguments: self.arguments.iter().map(refer).collect(),
            quote: "\"",
            ..self.clone()
        }
    }

    fn text(&self) -> String {
        let secret = &self.secret;
        let image = "vllm/vllm-openai:v0.11.0";
        let service = format!("services:\n  llm:\n    image: {image}\n");
        let pod = format!(
            "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: llm\n    image: {image}\n"
        );
        let environment = |key: &str, entries: String| {
            if entries.is_empty() {
                entries
            } else {
                format!("    {key}:\n{entries}")
            }
        };
        let mapping =
            self.each_variable(|name, value| format!("      {name}: {}\n", self.quoted(value)));
        let listed = format!("\n    - {MODEL}\n    - {}\n", self.words("\n    - "));
        let bracketed = format!(" [{MODEL}, {}]\n", self.words(", "));
        match self.form {
            Form::Command => self.command(),
            Form::Continued => format!(
                "{}vllm serve {MODEL} \\\n  {}",
                self.assignments("", " \\\n"),
                self.words(" \\\n  ")
            ),
            Form::Docker => format!(
                "docker run --gpus all {}{image} {MODEL} {}",
                self.assignments("-e ", " "),
                self.words(" ")
            ),
            Form::WithinAShell => {
                let inner = Self {
                    quote: "\"",
                    ..self.clone()
                };
                format!("bash -c '{}'", inner.command())
            }
            Form::Script => format!(
                "#!/bin/sh\nK={secret}\n{}",
                self.referring("${K}").command()
            ),
            Form::ChainedScript => format!(
                "first={}\nexport SECOND=$first\n{}",
                self.quoted(secret),
                self.referring("${SECOND}").command()
            ),
            Form::PowerShell => format!(
                "$k = \"{secret}\"\n{}vllm serve {MODEL} `\n  {}",
                self.each_variable(|name, value| format!("$env:{name} = '{value}'\n")),
                self.referring("${k}").words(" ")
            ),
            Form::Batch => format!(
                "set K={secret}\n{}vllm serve {MODEL} ^\n  {}",
                self.each_variable(|name, value| format!("set \"{name}={value}\"\n")),
                self.referring("%K%").words(" ")
            ),
            Form::ComposeMapping => format!(
                "{service}{}    command: >\n      {MODEL}\n      {}\n",
                environment("environment", mapping),
                self.words("\n      ")
            ),
            Form::ComposeLists => format!(
                "{service}    command:{bracketed}{}",
                environment(
                    "environment",
                    self.each_variable(|name, value| format!(
                        "    - {}\n",
                        self.quoted(&format!("{name}={value}"))
                    ))
                )
            ),
            Form::ComposeDefaults => Self {
                form: Form::ComposeLists,
                ..self.referring(&format!("${{K:-{secret}}}"))
            }
            .text(),
            Form::Kubernetes => format!(
                "{pod}    args:{listed}{}",
                environment(
                    "env",
                    self.each_variable(|name, value| format!(
                        "    - name: {name}\n      value: {}\n",
                        self.quoted(value)
                    ))
                )
            ),
            Form::KubernetesInBrackets => format!(
                "{pod}    env: [{}]\n    args:{bracketed}",
                self.each_variable(|name, value| format!(
                    "{{value: {}, name: {name}}}, ",
                    self.quoted(value)
                ))
            ),
            Form::ConfigMap => format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: own}}\ndata:\n  K: {secret}\n{}---\n\
                 {pod}    envFrom: [{{configMapRef: {{name: own}}}}]\n    args: [{MODEL}, {}]\n",
                mapping.replace("      ", "  "),
                self.referring("$(K)").words(", ")
            ),
        }
    }
}

fn explained(incident: &Incident, recording: Option<&Recording>) -> Vec<String> {
    let report = diagnose(incident);
    let style = Style {
        verbose: true,
        ..Style::default()
    };
    let quotes: Vec<_> = report
        .findings
        .iter()
        .flat_map(|finding| &finding.evidence)
        .collect();
    let near = incident.document.lines_near(&quotes);
    vec![
        report.text(style),
        report.markdown(),
        report.html(recording),
        serde_json::to_string(&report).unwrap(),
        trace(incident),
        format!("{near:?}"),
    ]
}

fn incident_of(text: &str) -> Incident {
    let mut clues = Clues::default();
    clues.add_log("post", &Excerpt::of(text));
    Incident::new(clues)
}

fn sized(launch: &Launch) -> Vec<String> {
    let target = Target {
        gpu: Some("rtx4090".into()),
        ..Target::default()
    };
    let model = Model::from_name(MODEL).unwrap();
    let fit = Fit::new(
        launch,
        Ok(&model),
        &Extras::default(),
        &target.machine().unwrap(),
    );
    vec![
        fit.text(Style::default()),
        serde_json::to_string(&fit).unwrap(),
    ]
}

/// What `run` stores and prints for the case's command, if that prints `output`.
fn recorded(case: &Case, output: &str) -> Vec<String> {
    let assignments = case
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let program = ["vllm", "serve", MODEL].map(str::to_owned);
    let words = ["env".to_owned()]
        .into_iter()
        .chain(assignments)
        .chain(program)
        .chain(case.arguments.clone());
    let invocation = Invocation::new(words.collect(), case.variables.clone(), |_| true);
    let mut recording = Recording::new(Start {
        command: Some(invocation.line()),
        ..Start::default()
    });
    recording.withhold(&invocation.secrets);
    let appended = recording.output_records(1, output.as_bytes());
    let mut outputs: Vec<String> = appended.iter().map(|record| record.to_line()).collect();
    recording.output = Excerpt::of(output);
    outputs.extend(recording.lines());
    outputs.extend(explained(&recording.incident(|_| None), Some(&recording)));
    outputs.push(invocation.printable());
    outputs
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 64, ..Config::default() })]

    #[test]
    fn a_planted_secret_is_in_no_output_and_no_recording(case in case()) {
        let text = case.text();
        let launch = Launch::find(&text).pop();
        prop_assert!(launch.is_some(), "no launch in {text}");
        let post = format!("{text}\n\n{FAILURE}\n");
        let outputs = [explained(&incident_of(&post), None), sized(&launch.unwrap()), recorded(&case, &post)];
        for output in outputs.concat() {
            prop_assert!(!output.contains(&case.secret), "{text}\n\ngave\n\n{output}");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 256, ..Config::default() })]

    #[test]
    fn a_rewrite_asks_for_the_secret_and_keeps_all_else(case in case()) {
        let text = case.text();
        let launch = Launch::find(&text).pop().unwrap();
        let shorter = [Remedy::Context(4096)];
        let rewrite = launch.edit(&shorter).unwrap();
        prop_assert!(!rewrite.contains(&case.secret), "{text}\n\ngave\n\n{rewrite}");
        let held_it = text[launch.span.clone()].contains(&case.secret);
        prop_assert!(!held_it || rewrite.contains("withheld"), "{text}\n\ngave\n\n{rewrite}");
        for harmless in ["8001", "bfloat16", "chat", "/data/hf", "DEBUG"] {
            prop_assert!(rewrite.contains(harmless) || !text[launch.span.clone()].contains(harmless), "{rewrite}");
        }
        let read_back = Launch::choose(&rewrite, None, &mut Vec::new());
        prop_assert!(read_back.is_ok(), "{rewrite}");
        prop_assert!(read_back.unwrap().settings == launch.with(&shorter).settings, "{text}\n\ngave\n\n{rewrite}");
    }
}

/// Redacting takes nothing that a diagnosis needs.
#[test]
fn a_real_post_gets_the_same_answer_once_it_is_redacted() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/posts");
    let mut compared = 0;
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path().join("input.txt");
        let Ok(log) = std::fs::read_to_string(&path) else {
            continue;
        };
        let shown = whyoom_core::internal::redact(&log);
        if shown != log {
            let answer = |text: &str| {
                let report = diagnose(&incident_of(text));
                (report.cause, report.confidence)
            };
            assert_eq!(answer(&shown), answer(&log), "{}", path.display());
            compared += 1;
        }
    }
    assert!(compared > 0);
}
