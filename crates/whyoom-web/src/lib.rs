//! whyoom-core for the page. Questions and answers cross as JSON, in the shapes of `page/types.js`.

mod choices;
mod explain;
mod fit;
mod options;
mod source;
mod target;

use anyhow::Result;
use serde::Serialize;
use source::Source;
use wasm_bindgen::prelude::*;
use whyoom_core::internal::redact;

/// The diagnosis of some logs and recordings.
#[wasm_bindgen]
pub fn explain(question: &str, files: Vec<Source>) -> Result<String, JsError> {
    reply(explain::answer(serde_json::from_str(question)?, &files))
}

/// Whether some launches fit, what a machine can run, or what a model needs.
#[wasm_bindgen]
pub fn fit(question: &str, model: Option<Source>) -> Result<String, JsError> {
    reply(fit::answer(serde_json::from_str(question)?, model.as_ref()))
}

/// The text of a script or a manifest.
#[wasm_bindgen]
pub fn script(file: &Source) -> Result<String, JsError> {
    reply(fit::script(file))
}

/// The GPUs, engines and models to pick from.
#[wasm_bindgen]
pub fn options() -> Result<String, JsError> {
    reply(Ok(options::all()))
}

fn reply(answer: Result<impl Serialize>) -> Result<String, JsError> {
    let answer = answer.map_err(|error| JsError::new(&redact(&format!("{error:#}"))))?;
    Ok(serde_json::to_string(&answer)?)
}

/// A document as the program prints it with `--json`.
fn printed(document: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(document)? + "\n")
}
