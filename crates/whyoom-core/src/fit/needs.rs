//! "What do I need?": the smallest sets of common GPUs that serve a model to so many users.

use schemars::JsonSchema;
use serde::Serialize;

use super::setups::{Demand, Reach, Setup, Way};
use super::{ModelUsed, text};
use crate::bytes::Bytes;
use crate::ledger::grouped;
use crate::machine::catalogue::Target;
use crate::model::Model;
use crate::report::{SCHEMA, Style};

/// One common card of each size, smallest first.
const CARDS: [&str; 11] = [
    "RTX 4060",
    "RTX 3060 12GB",
    "RTX 5060 Ti 16GB",
    "RTX 4090",
    "RTX 5090",
    "L40S",
    "H100",
    "RTX PRO 6000",
    "H200",
    "B200",
    "B300",
];
/// GPUs in one machine. More than two are tried only from 24 GB up, and eight from 48 GB.
const COUNTS: [(u64, usize); 4] = [(1, 0), (2, 0), (4, 3), (8, 5)];
const USUAL_CONTEXT: u64 = 8192;
const MOST_FOR_EACH_FORMAT: usize = 2;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Needs {
    pub schema: u32,
    pub model: ModelUsed,
    pub users: u64,
    /// Tokens for each user.
    pub context: u64,
    /// For each checkpoint, finest first: the fewest GPUs, and then more of a smaller card.
    pub setups: Vec<Need>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Need {
    /// As `--gpu` and `--gpus` take them.
    pub gpu: String,
    pub gpus: u64,
    #[serde(flatten)]
    pub setup: Setup,
}

impl Needs {
    pub fn new(model: &Model, demand: Demand) -> Self {
        let (users, context) = (
            demand.users(),
            demand
                .context
                .unwrap_or(USUAL_CONTEXT.min(model.shape.context)),
        );
        let mut ways = Way::of(model);
        // llama.cpp's slots suit a few users, and a server's pool many.
        if users > 4 && ways.iter().any(Way::is_for_servers) {
            ways.retain(Way::is_for_servers);
        }
        let mut assumptions =
            vec!["Each engine is the newest version, with a 16-bit KV cache unless the model asks for less. Any GPU \
                with as much VRAM works too.".to_owned()];
        if context > model.shape.context {
            assumptions.push(format!(
                "The model is made for at most {} tokens.",
                grouped(model.shape.context)
            ));
        }
        Self {
            schema: SCHEMA,
            model: ModelUsed::new(model, Bytes::ZERO),
            users,
            context,
            setups: ways
                .iter()
                .flat_map(|way| smallest(way, users, context))
                .collect(),
            assumptions,
        }
    }

    pub fn text(&self, style: Style) -> String {
        let demand = text::demand(self.users, self.context);
        let outcome = if self.setups.is_empty() {
            "No machine of up to 8 GPUs runs"
        } else {
            "The smallest set-ups for"
        };
        let mut text = style.wrap(
            0,
            &format!("{outcome} {}, with {demand}.", self.model.described()),
        );
        for need in &self.setups {
            text += &text::setup(style, &format!("{} × {}", need.gpus, need.gpu), &need.setup);
        }
        text + &text::section(style, "Assumed", &self.assumptions)
    }
}

fn smallest(way: &Way, users: u64, context: u64) -> Vec<Need> {
    let mut needs = Vec::new();
    // More GPUs are worth listing only if each is smaller.
    let mut below = CARDS.len();
    for (gpus, from) in COUNTS {
        let on = |index: usize| {
            let gpu = CARDS[index].to_owned();
            let machine = Target {
                gpu: Some(gpu.clone()),
                count: Some(gpus),
                ..Target::default()
            }
            .machine()
            .ok()?;
            Some((
                index,
                Need {
                    gpu,
                    gpus,
                    setup: way.set_up(&machine, users, context, Reach::Gpu)?,
                },
            ))
        };
        if let Some((index, need)) = (from..below).find_map(on) {
            below = index;
            needs.push(need);
        }
        if needs.len() == MOST_FOR_EACH_FORMAT {
            break;
        }
    }
    needs
}
