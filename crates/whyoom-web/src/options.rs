//! What the page's pickers offer.

use serde::Serialize;
use whyoom_core::internal::{Engine, Platform, all_gpus, current_models};

#[derive(Serialize)]
pub struct Options {
    gpus: Vec<Gpu>,
    engines: Vec<String>,
    /// Repositories on the hub.
    models: Vec<&'static str>,
}

#[derive(Serialize)]
struct Gpu {
    name: String,
    platform: Platform,
}

pub fn all() -> Options {
    let gpus = all_gpus().map(|card| Gpu {
        name: card.name,
        platform: card.platform,
    });
    Options {
        gpus: gpus.collect(),
        engines: Engine::ALL.iter().map(Engine::to_string).collect(),
        models: current_models()
            .filter_map(|repositories| repositories.first().copied())
            .collect(),
    }
}
