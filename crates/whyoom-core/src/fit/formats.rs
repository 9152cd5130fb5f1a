//! The inverse question: which formats of a model fit a machine, and with how much context.

use schemars::JsonSchema;
use serde::Serialize;

use super::setups::{self, Demand, Setup, Way};
use super::{ModelUsed, text};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::engines;
use crate::launch::{Launch, Remedy};
use crate::ledger::{Ledger, grouped};
use crate::machine::{Machine, Platform};
use crate::model::Model;
use crate::report::{SCHEMA, Style, inert};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FormatTable {
    pub schema: u32,
    pub model: ModelUsed,
    /// The GPUs, or the host's RAM, in words.
    pub machine: String,
    pub formats: Vec<Format>,
    /// A command to start from, which fits.
    pub command: Option<String>,
    /// What that command gives.
    pub setup: Option<Setup>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Format {
    pub engine: Engine,
    pub quantisation: String,
    /// It is the checkpoint that was named, not another of the same model.
    pub named: bool,
    pub weights_bytes: Bytes,
    /// The longest context that fits in full, with a 16-bit and an 8-bit cache.
    pub max_context: Option<u64>,
    pub max_context_8_bit_cache: Option<u64>,
}

impl FormatTable {
    pub fn new(model: &Model, machine: &Machine, demand: Demand) -> Self {
        let engines = [
            (setups::serves(machine) && !model.is_gguf() && !model.is_mlx())
                .then_some(Engine::Vllm),
            (machine.platform == Platform::Apple && !model.is_gguf()).then_some(Engine::Mlx),
            Some(Engine::LlamaCpp),
        ];
        let mut formats = Vec::new();
        for engine in engines.into_iter().flatten() {
            for (variant, named) in variants(engine, model, machine) {
                let (launch, base) = (
                    Launch::new(engine),
                    Vec::from_iter(setups::ranks(engine, model, machine)),
                );
                let ledger = Ledger::new(&launch, &variant, machine);
                let max_context = ledger.max_context(&base);
                let max_context_8_bit_cache =
                    ledger.max_context(&[&base[..], &[Remedy::QuantiseCache]].concat());
                let quantisation = variant
                    .quant
                    .as_ref()
                    .map_or("16-bit".to_owned(), |quant| quant.name.clone());
                let weights_bytes = ledger.plan().sum.model_weights;
                let format = Format {
                    engine,
                    quantisation,
                    named,
                    weights_bytes,
                    max_context,
                    max_context_8_bit_cache,
                };
                formats.push(format);
            }
        }
        let setup = setups::best(&Way::of(model), machine, demand);
        let mut assumptions =
            vec!["Each engine is the newest version, with its defaults.".to_owned()];
        assumptions.push(
            "* marks the format that you gave. The others are estimates, and you need to find or make those files."
                .to_owned(),
        );
        let model = ModelUsed::new(model, Bytes::ZERO);
        Self {
            schema: SCHEMA,
            model,
            machine: described(machine),
            formats,
            command: setup.as_ref().map(|setup| setup.command.clone()),
            setup,
            assumptions,
        }
    }

    pub fn text(&self, style: Style) -> String {
        let mut text = style.wrap(
            0,
            &format!("{} on {}", self.model.described(), self.machine),
        );
        let row = |cells: [&str; 5]| {
            format!(
                "  {:<11}{:<17}{:>11}{:>17}{:>19}",
                cells[0], cells[1], cells[2], cells[3], cells[4]
            )
        };
        text += &format!(
            "\n{}\n",
            style.bold(&row([
                "engine",
                "format",
                "weights",
                "longest context",
                "with 8-bit cache"
            ]))
        );
        for format in &self.formats {
            let tokens = |context: Option<u64>| context.map_or("does not fit".to_owned(), grouped);
            let name = format!(
                "{}{}",
                format.quantisation,
                if format.named { " *" } else { "" }
            );
            let (engine, weights) = (format.engine.to_string(), format.weights_bytes.to_string());
            let line = row([
                &engine,
                &name,
                &weights,
                &tokens(format.max_context),
                &tokens(format.max_context_8_bit_cache),
            ]);
            text += &format!(
                "{}\n",
                if format.max_context.is_some() {
                    inert(&line)
                } else {
                    style.dim(&line)
                }
            );
        }
        let any_fits = self
            .formats
            .iter()
            .any(|format| format.max_context.is_some());
        text += &match &self.setup {
            Some(setup) => text::setup(style, "Start from", setup),
            None if any_fits => format!(
                "\n{}",
                style.wrap(
                    0,
                    "No download that whyoom knows fits. Find one in a format above, and check its command with fit."
                )
            ),
            None => format!(
                "\n{}",
                style.wrap(
                    0,
                    "No format fits completely. llama.cpp can offload part of a model \
                     to RAM. Check that command with fit, and add --ram."
                )
            ),
        };
        text + &text::section(style, "Assumed", &self.assumptions)
    }
}

/// The model in each format that the engine loads, largest first, and whether that is the one named.
fn variants(engine: Engine, model: &Model, machine: &Machine) -> Vec<(Model, bool)> {
    let native = model.is_gguf() == (engine == Engine::LlamaCpp)
        && model.is_mlx() == (engine == Engine::Mlx);
    let own = model.weights_bytes();
    let others = engines::formats(engine, machine)
        .into_iter()
        .map(|quant| model.requantised(quant));
    let alike = |other: &Model| native && (other.weights_bytes().ratio(own) - 1.0).abs() < 0.04;
    // A checkpoint that was published quantised has no finer form.
    let finer = |other: &Model| {
        !model.is_gguf()
            && !model.is_mlx()
            && model.quant.is_some()
            && other.weights_bytes() > own.scale(1.1)
    };
    let others = others
        .filter(|other| !alike(other) && !finer(other))
        .map(|other| (other, false));
    let mut variants: Vec<_> = others
        .chain(native.then(|| (model.clone(), true)))
        .collect();
    variants.sort_by_cached_key(|(variant, _)| std::cmp::Reverse(variant.weights_bytes()));
    variants
}

pub(super) fn described(machine: &Machine) -> String {
    let sized = |name: &str, total: Option<Bytes>| {
        total.map_or(name.to_owned(), |total| format!("{name} ({total})"))
    };
    let groups = machine
        .gpus
        .chunk_by(|one, next| (&one.name, one.total_bytes) == (&next.name, next.total_bytes));
    let group = |alike: &[crate::machine::Gpu]| match alike.len() {
        1 => sized(&alike[0].name, alike[0].total_bytes),
        count => format!("{count} × {}", sized(&alike[0].name, alike[0].total_bytes)),
    };
    if machine.gpus.is_empty() {
        sized("the CPU", machine.host.total_bytes)
    } else {
        groups.map(group).collect::<Vec<_>>().join(" and ")
    }
}
