//! What a launch loads beside its model.

use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::launch::{Launch, Settings};
use crate::model::{Basis, DraftKind, Model};

/// An encoder of 400 million parameters, such as SigLIP, in 16 bits.
const USUAL_PROJECTOR: Bytes = Bytes::mib(850);

#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub draft: Option<Model>,
    /// llama.cpp's `--mmproj` file.
    pub projector: Bytes,
    /// LoRA files that are loaded whole.
    pub adapters: Bytes,
}

impl Extras {
    /// These, which came with the model, and those that the settings name. What cannot be found becomes an assumption.
    pub fn with_named(
        self,
        settings: &Settings,
        size_of: impl Fn(&str) -> Option<Bytes>,
        find: impl Fn(&str) -> Option<Model>,
        assumptions: &mut Vec<String>,
    ) -> Self {
        let mut missing = Vec::new();
        let size = |name: &String| {
            size_of(name).unwrap_or_else(|| {
                missing.push(name.clone());
                Bytes::ZERO
            })
        };
        let projector = settings
            .projector
            .as_ref()
            .and_then(|name| size_of(name))
            .unwrap_or(self.projector);
        let adapters = self.adapters + settings.lora_files.iter().flatten().map(size).sum();
        let draft_name = settings
            .draft_model
            .as_ref()
            .filter(|name| !name.contains("ngram"));
        let draft = draft_name.and_then(|name| find(name));
        assumptions.extend(
            missing
                .iter()
                .map(|name| format!("{name} could not be read, and its memory is not counted.")),
        );
        Self {
            draft,
            projector,
            adapters,
        }
    }

    /// These, with estimates from the model's shape for a draft or an image encoder that is not at hand.
    pub fn or_estimated(
        mut self,
        launch: &Launch,
        model: &Model,
        assumptions: &mut Vec<String>,
    ) -> Self {
        let settings = &launch.settings;
        if let Some(name) = settings
            .projector
            .as_ref()
            .filter(|_| self.projector == Bytes::ZERO)
        {
            self.projector = model
                .shape
                .vision
                .map_or(USUAL_PROJECTOR, |vision| Bytes(vision.parameters) * 2);
            assumptions.push(format!(
                "{name} is not available, so its size is estimated at {}.",
                self.projector
            ));
        }
        // `-hf` fetches the repository's encoder with the model.
        let is_fetched = launch.engine == Engine::LlamaCpp
            && model.basis == Basis::Catalogue
            && is_repository(&model.id);
        if let Some(vision) = model
            .shape
            .vision
            .filter(|_| is_fetched && self.projector == Bytes::ZERO)
        {
            self.projector = Bytes(vision.parameters) * 2;
        }
        if self.draft.is_some() {
            return self;
        }
        let by_method = settings.draft_method.as_deref().and_then(DraftKind::named);
        let kind = match &settings.draft_model {
            // The method tells which generation of EAGLE a name means.
            Some(_) if by_method == Some(DraftKind::Eagle3) => by_method,
            Some(name) => DraftKind::named(name).or(by_method),
            // The other engines' arithmetic has the model's own head in it.
            None => {
                by_method.filter(|kind| *kind == DraftKind::Prediction && launch.engine.is_ggml())
            }
        };
        // SGLang sizes its pool before it frees the draft's copy of the embedding.
        self.draft = kind.and_then(|kind| model.draft(kind, launch.engine == Engine::Sglang));
        if let Some(draft) = &self.draft {
            let size = draft.weights_bytes();
            assumptions.push(format!(
                "The draft's weights are estimated from the model's shape, at {size}."
            ));
        }
        self
    }
}

fn is_repository(name: &str) -> bool {
    name.matches('/').count() == 1 && !name.ends_with(".gguf")
}
