//! The user's answers to whyoom's questions, which fill what the text leaves out.

use super::{Clues, FLAGS};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::facts::{Fact, Figure, Place, Quantity, Symptom};
use crate::model::{Model, Outline};

#[derive(Clone, Debug, Default)]
pub struct Answers {
    pub engine: Option<Engine>,
    /// A name, where the model's files are not at hand.
    pub model: Option<String>,
    pub context: Option<u64>,
    pub symptom: Option<Symptom>,
    pub ram: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("the engines are {}", Vec::from_iter(Engine::ALL.iter().map(Engine::to_string)).join(", "))]
    Engine,
    #[error("a context is a number of tokens, such as 8192 or 32k")]
    Context,
}

impl Answers {
    pub fn engine_named(name: &str) -> Result<Engine, AnswerError> {
        let letters = |name: &str| {
            name.to_lowercase()
                .replace(|c: char| !c.is_alphanumeric(), "")
        };
        let is_named = |engine: &&Engine| {
            [engine.to_string(), format!("{engine:?}")]
                .iter()
                .any(|own| letters(own) == letters(name))
        };
        Engine::ALL
            .iter()
            .find(is_named)
            .copied()
            .ok_or(AnswerError::Engine)
    }

    pub fn tokens(text: &str) -> Result<u64, AnswerError> {
        let text = text.trim().replace(',', "");
        let (digits, unit) = text
            .strip_suffix(['k', 'K'])
            .map_or((&*text, 1), |digits| (digits, 1024));
        let count = digits
            .parse::<u64>()
            .ok()
            .and_then(|count| count.checked_mul(unit));
        count.filter(|count| *count > 0).ok_or(AnswerError::Context)
    }

    /// Whether a name is in the catalogue, or at least gives a size.
    pub fn is_a_model(name: &str) -> bool {
        let is_a_path = name.starts_with(['.', '/', '~']) || name.ends_with(".gguf");
        let name = crate::readers::spelled(name);
        !is_a_path && (Model::from_name(&name).is_some() || Outline::from_name(&name).is_some())
    }
}

impl Clues {
    pub fn add_answers(&mut self, answers: &Answers) {
        let Answers {
            engine,
            model,
            context,
            symptom,
            ram,
        } = answers.clone();
        let given = [
            engine.map(|engine| (format!("the engine is {engine}"), Fact::Engine(engine))),
            model.map(|name| {
                (
                    format!("the model is {name}"),
                    Fact::ModelMentioned(crate::readers::spelled(&name)),
                )
            }),
            context.map(|tokens| {
                (
                    format!("the context is {tokens} tokens"),
                    Fact::Count(Quantity::SaidContext, tokens),
                )
            }),
            ram.map(|ram| {
                (
                    format!("the RAM is {ram}"),
                    Fact::Size(Figure::Total, Place::Host, ram),
                )
            }),
            symptom.map(|symptom| {
                (
                    format!("the symptom: {}", symptom.in_words()),
                    Fact::Symptom(symptom),
                )
            }),
        ];
        for ((text, fact), line) in given.into_iter().flatten().zip(1..) {
            self.add_reading(FLAGS, line, &text, [fact]);
        }
    }
}
