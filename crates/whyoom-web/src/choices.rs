//! What the visitor chose beside a log, or in place of one.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use whyoom_core::internal::{Answers, Bytes, Clues, Target};

use crate::target::{gpu_count, size};

/// Text under the name of its field.
pub type ByField = BTreeMap<String, String>;

/// Adds each choice as the program's flag of that name does. Returns why the others could not be used.
pub fn add(clues: &mut Clues, chosen: &ByField) -> Result<ByField> {
    let (mut answers, mut target) = (Answers::default(), Target::default());
    let mut refused = ByField::new();
    // In the order of their names, so `gpus` comes after `gpu`.
    for (field, typed) in chosen {
        if let Err(error) = take(field, typed, &mut answers, &mut target) {
            refused.insert(field.clone(), error.to_string());
        }
    }
    if names_a_gpu(&target) {
        target.ram = answers.ram.take();
        clues.add_target(&target.machine()?);
    }
    clues.add_answers(&answers);
    Ok(refused)
}

fn take(field: &str, typed: &str, answers: &mut Answers, target: &mut Target) -> Result<()> {
    match field {
        "symptom" => answers.symptom = Some(typed.parse()?),
        "engine" => answers.engine = Some(Answers::engine_named(typed)?),
        "context" => answers.context = Some(Answers::tokens(typed)?),
        "ram" => answers.ram = Some(memory(typed)?),
        "model" => answers.model = Some(model(typed)?),
        "gpu" => *target = gpu(typed)?,
        "gpus" => {
            ensure!(names_a_gpu(target), "choose the GPU too");
            target.count = Some(gpu_count(typed)?);
        }
        _ => bail!("there is no such field"),
    }
    Ok(())
}

fn names_a_gpu(target: &Target) -> bool {
    target.gpu.is_some() || target.memory.is_some()
}

fn model(name: &str) -> Result<String> {
    // The page has no disk, so a file's name is only a name.
    let name = name.trim_end_matches(".gguf");
    ensure!(
        Answers::is_a_model(name),
        "whyoom does not know that model; add its size, as in Qwen3-8B"
    );
    Ok(name.to_owned())
}

fn memory(typed: &str) -> Result<Bytes> {
    let size = size(typed)?;
    ensure!(size >= Bytes::mib(512), "{size} is too small");
    Ok(size)
}

/// By its name, or by its VRAM alone.
fn gpu(typed: &str) -> Result<Target> {
    let mut target = Target::default();
    match memory(typed) {
        Ok(size) => target.memory = Some(size),
        Err(_) => target.gpu = Some(typed.to_owned()),
    }
    ensure!(
        target.cards().is_ok(),
        "whyoom does not know that GPU; give its VRAM instead, such as 24GB"
    );
    Ok(target)
}
