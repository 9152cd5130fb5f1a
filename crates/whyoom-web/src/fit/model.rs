//! The model of a question: the catalogue's, or a file that the user chose.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use whyoom_core::internal::{Bytes, Engine, Gguf, Model, ModelError, decode_text};

use crate::source::Source;

const LONGEST_CONFIG: Bytes = Bytes::mib(16);

/// A model, or why one that may well be sound cannot be sized.
type Found = Result<Model, String>;

pub fn find(
    name: &str,
    engine: Option<Engine>,
    file: Option<&Source>,
    assumptions: &mut Vec<String>,
) -> Result<Found> {
    let Some(file) = file else {
        let (model, assumption) = Model::assumed(name, engine, None).unzip();
        assumptions.extend(assumption);
        return Ok(model.ok_or_else(|| Model::not_found(name)));
    };
    match read_model(file) {
        Ok(model) => Ok(Ok(model)),
        Err(error) => match error.downcast_ref() {
            Some(ModelError::Unsupported(why)) => Ok(Err(why.clone())),
            _ => Err(error.context(file.name())),
        },
    }
}

/// Of a GGUF file, only the header is read.
fn read_model(file: &Source) -> Result<Model> {
    let name = file.name();
    if name.to_lowercase().ends_with(".json") {
        ensure!(
            file.length() <= LONGEST_CONFIG.0,
            "it is larger than {LONGEST_CONFIG}, the most that is read"
        );
        let mut bytes = Vec::new();
        file.open().read_to_end(&mut bytes)?;
        return Ok(Model::from_config(&name, &decode_text(&bytes), None)?);
    }
    let gguf = Gguf::read(file.open(), file.length())?;
    if gguf.splits() > 1 {
        bail!(
            "it is one of {} files, and the page reads one; `whyoom fit` reads them all",
            gguf.splits()
        );
    }
    ensure!(!gguf.tensors.is_empty(), "it holds no tensors");
    Ok(Model::from_gguf(&name, &gguf.metadata, gguf.tensors)?)
}
