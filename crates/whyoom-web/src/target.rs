//! The machine that the page's fields describe.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use whyoom_core::internal::{Bytes, Target};

/// The program's target flags, as typed.
#[derive(Deserialize)]
pub struct Fields {
    gpu: Option<String>,
    gpus: Option<String>,
    memory: Option<String>,
    ram: Option<String>,
    held: Option<String>,
}

impl Fields {
    pub fn target(&self) -> Result<Target> {
        Ok(Target {
            gpu: self.gpu.clone(),
            count: field("How many", &self.gpus, gpu_count)?,
            memory: field("VRAM of each GPU", &self.memory, size)?,
            ram: field("RAM", &self.ram, size)?,
            held: field("Already in use", &self.held, size)?,
        })
    }
}

/// A field's value, if it is filled in. An error starts with the field's label.
pub fn field<T>(
    label: &'static str,
    typed: &Option<String>,
    read: impl Fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    typed.as_deref().map(read).transpose().context(label)
}

pub fn size(typed: &str) -> Result<Bytes> {
    let size: Bytes = typed.parse()?;
    // The core would refuse it too, without saying which field.
    let is_bare = typed.parse::<f64>().is_ok_and(|number| number > 0.0);
    ensure!(!is_bare, "a size needs a unit, such as {typed}GiB");
    Ok(size)
}

pub fn gpu_count(typed: &str) -> Result<u64> {
    count(typed, 1024)
}

pub fn count(typed: &str, most: u64) -> Result<u64> {
    let count = typed
        .parse()
        .ok()
        .filter(|count| (1..=most).contains(count));
    count.with_context(|| format!("give a whole number from 1 to {most}"))
}
