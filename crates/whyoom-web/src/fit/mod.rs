//! `fit` where there is no disk and no hub: the model is the catalogue's, or a file that the user chose.

mod members;
mod model;
mod slider;
mod view;

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use whyoom_core::internal::{
    Answers, Bytes, ChoiceError, Choices, Demand, Deployment, FormatTable, Launch, Model, Needs,
    Target, Version, decode_text,
};

use crate::source::Source;
use crate::target::{self, count, field};
use members::Sizing;
use slider::Slider;
use view::Answer;

/// A larger file is something else, and would stall the text box.
const LONGEST_SCRIPT: Bytes = Bytes::mib(1);
const MOST_USERS: u64 = 100_000;

/// The tab's fields, as typed.
#[derive(Deserialize)]
pub struct Question {
    mode: Mode,
    #[serde(default)]
    command: String,
    #[serde(flatten)]
    target: target::Fields,
    version: Option<String>,
    model: Option<String>,
    users: Option<String>,
    context: Option<String>,
    launch: Option<usize>,
    /// The slider's tokens for one request, in place of the command's.
    slider: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// Does this command fit?
    Command,
    /// What can I run?
    Run,
    /// What do I need?
    Need,
}

pub fn answer(question: Question, file: Option<&Source>) -> Result<Answer> {
    let target = question.target.target()?;
    let demand = Demand {
        users: field("Users at once", &question.users, |typed| {
            count(typed, MOST_USERS)
        })?,
        context: field("Context per user", &question.context, |typed| {
            Ok(Answers::tokens(typed)?)
        })?,
    };
    match question.mode {
        Mode::Command => of_text(&question, &target, file),
        Mode::Run => {
            let mut choices = Choices::new(&target.machine()?, demand);
            choices.assumptions.splice(0..0, target.assumptions());
            Answer::of_choices(&choices)
        }
        Mode::Need => {
            let mut assumptions = Vec::new();
            let name = question.model.unwrap_or_default();
            let mut needs = Needs::new(&named_model(&name, file, &mut assumptions)?, demand);
            needs.assumptions.splice(0..0, assumptions);
            Answer::of_needs(&needs)
        }
    }
}

/// The text of a file that was dropped in place of a command.
pub fn script(file: &Source) -> Result<String> {
    let name = file.name();
    ensure!(
        file.length() <= LONGEST_SCRIPT.0,
        "{name} is too large for a script or a manifest, and is no config.json or GGUF file"
    );
    let mut bytes = Vec::new();
    file.open().read_to_end(&mut bytes).context(name.clone())?;
    let text = decode_text(&bytes);
    let is_binary = |c: char| c.is_control() && !c.is_whitespace() && c != '\x1b';
    ensure!(
        !text.contains(is_binary),
        "{name} is not a text file. If it is compressed, unpack it first. If it is a log, drop it on the other tab"
    );
    ensure!(!text.trim().is_empty(), "{name} is empty");
    Ok(Launch::plain_text(&text))
}

fn of_text(question: &Question, target: &Target, file: Option<&Source>) -> Result<Answer> {
    let text = Launch::plain_text(&question.command);
    if is_a_name(text.trim()) {
        let mut assumptions = target.assumptions();
        let model = named_model(text.trim(), file, &mut assumptions)?;
        let mut table = FormatTable::new(&model, &target.machine()?, Demand::default());
        table.assumptions.splice(0..0, assumptions);
        return Answer::of_formats(&table);
    }
    let version = field("Engine version", &question.version, |typed| {
        Version::parse(typed).context("write it like 0.11.0 or b6441")
    })?;
    let sizing = Sizing {
        target,
        version,
        file,
    };
    let (numbers, mut members) = sizing.members(&text, question.launch)?;
    let size = |members| {
        Deployment::new(members, Vec::new(), target.count).context(ChoiceError::NoCommand)
    };
    let mut deployment = size(members.clone())?;
    let numbers = members::numbers_in_start_order(&deployment, &members, &numbers);
    let mut slider = None;
    if let ([member], [sized]) = (&mut members[..], &deployment.launches[..]) {
        slider = Slider::of(member, &sized.fit, question.slider);
        // The edited command is what is sized, so that rewrites start from it.
        if let Some(command) = slider.as_ref().and_then(|slider| slider.command.as_ref()) {
            members::take_command(member, command)?;
            deployment = size(members)?;
        }
    }
    Answer::of_launches(&deployment, numbers, slider)
}

/// Such as `Qwen/Qwen3-8B` or `Llama 3.1 8B`.
fn is_a_name(text: &str) -> bool {
    if !text.contains(char::is_whitespace) {
        return true;
    }
    !text.contains('\n') && Launch::find(text).is_empty() && Model::from_name(text).is_some()
}

fn named_model(name: &str, file: Option<&Source>, assumptions: &mut Vec<String>) -> Result<Model> {
    model::find(name, None, file, assumptions)?
        .map_err(|why| anyhow!("cannot size this model: {why}"))
}
