//! Settles the model, and the range of its weights.

use super::{Amount, Situation};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::facts::{Fact, Figure, Quantity, Seen, Sign, Source};
use crate::launch::Setting;
use crate::model::{Model, Outline, Quant};
use crate::text::{Span, redact};

/// A log names one model many times; a long list of others is a directory listing.
const MOST_NAMES: usize = 6;
/// The size in a name is rounded, and leaves out an image encoder: "7B" is 6.7 to 8.3 billion in the catalogue.
const BY_NAME_ALONE: [f64; 2] = [0.9, 1.2];
/// Bits for each weight of the smallest and largest formats in common use: Q2_K and Q8_0 for GGUF files, and 4-bit
/// with its scales for others.
const GGUF_BITS: [f64; 2] = [2.9, 8.5];
const LEAST_BITS: f64 = 4.2;

pub struct KnownModel {
    pub name: String,
    /// Its layers, where its files or the catalogue give them.
    pub shape: Option<Model>,
    pub parameters: u64,
    pub weights: Amount,
    /// The name of its format; `None` is 16-bit.
    pub format: Option<String>,
    /// Nothing states its format, so the usual one was taken.
    pub is_format_assumed: bool,
    /// Its name stands somewhere in a log, and nothing says that it is the one that was run.
    pub is_only_mentioned: bool,
}

impl KnownModel {
    /// How its weights were worked out.
    pub fn sizing(&self) -> String {
        let (billions, each) = (
            self.parameters as f64 / 1e9,
            self.weights.bytes.ratio(Bytes(self.parameters)),
        );
        let sum = format!(
            "{}: {billions:.1} billion parameters × {each:.2} bytes = {}",
            redact(&self.name),
            self.weights
        );
        if !self.is_format_assumed {
            return sum;
        }
        format!("{sum} ({} if heavily quantised)", self.weights.range().low)
    }

    fn of(model: Model, span: Option<Span>, source: Source) -> Self {
        Self {
            name: model.id.clone(),
            parameters: model.parameters(),
            weights: Amount {
                source,
                ..Amount::estimate(model.weights_bytes(), span)
            },
            format: model.quant.as_ref().map(|quant| quant.name.clone()),
            is_format_assumed: false,
            is_only_mentioned: false,
            shape: Some(model),
        }
    }

    /// The size of its weights in another format.
    pub fn weights_in(&self, quant: Option<Quant>) -> Bytes {
        match &self.shape {
            Some(model) => model.requantised(quant).weights_bytes(),
            None => Outline {
                parameters: self.parameters,
                quant,
            }
            .weights_bytes(),
        }
    }

    fn convert(&mut self, quant: Option<Quant>) {
        self.weights.bytes = self.weights_in(quant.clone());
        self.format = quant.as_ref().map(|quant| quant.name.clone());
        self.shape = self.shape.as_ref().map(|model| model.requantised(quant));
    }

    fn allow_bits(&mut self, bits: [f64; 2]) {
        let now = self.weights.bytes.ratio(Bytes(self.parameters)) * 8.0;
        let [low, high] = self.weights.spread;
        self.weights = self
            .weights
            .within([low * bits[0] / now, high * bits[1] / now]);
        self.is_format_assumed = true;
    }
}

impl Situation {
    /// The model, if its layers are known.
    pub fn shape(&self) -> Option<&Model> {
        self.model.as_ref()?.shape.as_ref()
    }

    pub fn layer_count(&self) -> Option<u64> {
        Some(self.shape()?.shape.layers.iter().count() as u64)
    }

    pub(super) fn settle_model(&mut self, given: Option<Model>) {
        let given = given.map(|model| KnownModel::of(model, None, Source::Flag));
        self.model = given
            .or_else(|| self.named_model())
            .or_else(|| self.mentioned_model())
            .or_else(|| self.counted_model());
        if let (Some(launch), Some(model)) = (&mut self.launch, &self.model)
            && !model.is_only_mentioned
            && model.weights.source == Source::Program
        {
            // A name that a person typed may not be one that the engine can load.
            launch
                .settings
                .model
                .get_or_insert_with(|| model.name.clone());
        }
    }

    /// The model that a command or a program names as the one to run.
    fn named_model(&self) -> Option<KnownModel> {
        let named = self.all(|fact| match fact {
            Fact::ModelName(name) => Some(name.as_str()),
            _ => None,
        });
        let mut named: Vec<Seen<&str>> = named.collect();
        // Of two readings of one name, the longer has its format.
        named.sort_by_key(|name| {
            (
                self.distance(name.span, name.source),
                std::cmp::Reverse(name.value.len()),
            )
        });
        named.dedup_by_key(|name| name.value);
        let typed = self
            .launch
            .as_ref()
            .and_then(|launch| launch.settings.model.as_deref());
        let typed = typed.and_then(|name| {
            self.model_called(name, self.span_of(Setting::Model), Source::Program)
        });
        typed.or_else(|| {
            // "Model: llama" may be only the first word of a name that the people's reader has whole.
            let is_whole =
                |name: &&Seen<&str>| name.source < Source::Person || name.value.contains('/');
            named
                .iter()
                .filter(is_whole)
                .take(MOST_NAMES)
                .find_map(|name| self.model_called(name.value, Some(name.span), name.source))
        })
    }

    /// The first that is mentioned, by the fullest of its names.
    fn mentioned_model(&self) -> Option<KnownModel> {
        let mentions = self.all(|fact| match fact {
            Fact::ModelMentioned(name) => Some(name.as_str()),
            _ => None,
        });
        let mut mentions: Vec<Seen<&str>> = mentions.collect();
        mentions.sort_by_key(|name| (name.source == Source::Program, name.source, name.span));
        mentions.dedup_by_key(|name| name.value);
        let models = mentions
            .iter()
            .take(MOST_NAMES)
            .filter_map(|name| self.model_called(name.value, Some(name.span), name.source));
        let models: Vec<KnownModel> = models.collect();
        let size = models.first()?.parameters as f64;
        let is_the_same = |model: &KnownModel| {
            (BY_NAME_ALONE[0]..=BY_NAME_ALONE[1]).contains(&(model.parameters as f64 / size))
        };
        let fullest = models
            .into_iter()
            .filter(is_the_same)
            .min_by_key(|model| (model.is_format_assumed, model.shape.is_none()))?;
        Some(KnownModel {
            is_only_mentioned: fullest.weights.source == Source::Program,
            ..fullest
        })
    }

    fn counted_model(&self) -> Option<KnownModel> {
        let parameters = self.count(Quantity::Parameters)?;
        let sixteen_bit = Amount::estimate(Bytes(parameters.value) * 2, Some(parameters.span))
            .within([LEAST_BITS / 16.0, 1.0]);
        Some(KnownModel {
            name: "the model".into(),
            shape: None,
            parameters: parameters.value,
            weights: self.figure(Figure::ModelSize).unwrap_or(sixteen_bit),
            format: None,
            is_format_assumed: false,
            is_only_mentioned: false,
        })
    }

    fn model_called(&self, name: &str, span: Option<Span>, source: Source) -> Option<KnownModel> {
        let tagged = (self.engine() == Some(Engine::Ollama) && !name.contains(':'))
            .then(|| format!("{name}:latest"));
        let mut model = match tagged
            .and_then(|tag| Model::from_name(&tag))
            .or_else(|| Model::from_name(name))
        {
            Some(model) => KnownModel {
                name: name.to_owned(),
                ..KnownModel::of(model, span, source)
            },
            None => {
                let outline = Outline::from_name(name)?;
                KnownModel {
                    name: name.to_owned(),
                    shape: None,
                    parameters: outline.parameters,
                    weights: Amount {
                        source,
                        ..Amount::estimate(outline.weights_bytes(), span)
                    }
                    .within(BY_NAME_ALONE),
                    format: outline.quant.map(|quant| quant.name),
                    is_format_assumed: false,
                    is_only_mentioned: false,
                }
            }
        };
        self.settle_format(&mut model, source);
        let is_float32 = matches!(
            self.setting(|settings| &settings.dtype).as_deref(),
            Some("float32" | "float")
        );
        if is_float32 && model.format.is_none() {
            model.weights.bytes = Bytes(model.parameters) * 4;
        }
        if self.shows(Sign::Dequantised) {
            model.convert(None);
        }
        Some(model)
    }

    /// In order: the name's own format, a flag, the person's word, and the engine's usual one.
    fn settle_format(&self, model: &mut KnownModel, source: Source) {
        let name = model.name.to_ascii_lowercase();
        let is_in_the_name = Quant::from_name(&name).is_some()
            || ["f16", "fp16", "f32"]
                .iter()
                .any(|format| name.contains(format));
        // gpt-oss is published in 4 bits, and keeps them in every engine.
        let is_published_small =
            model.format.is_some() && model.weights.bytes < Bytes(model.parameters).scale(0.75);
        if is_in_the_name || is_published_small {
            return;
        }
        // SGLang and vLLM build the layers in 16 bits and only then convert them to FP8.
        let asked = self
            .setting(|settings| &settings.quantisation)
            .filter(|format| format != "fp8");
        let said = self.nearest(|fact| match fact {
            Fact::Format(name) => Some(name.clone()),
            _ => None,
        });
        let is_exact = source == Source::Program || name.contains('/');
        let usual = match self.engine() {
            Some(Engine::Mlc) => Some("q4f16_1"),
            Some(Engine::NanoLlm) => Some("q4f16_ft"),
            _ if self.runs_on_ggml() || name.contains(':') => Some("q4_k_m"),
            Some(Engine::Exllama | Engine::Mlx) if !is_exact => Some("int4"),
            _ => None,
        };
        if let Some(quant) = asked.and_then(|format| Quant::from_name(&format)) {
            model.convert(Some(quant));
        } else if let Some(said) = said.filter(|_| !is_exact) {
            model.convert(Quant::from_name(&said.value));
        } else if let Some(usual) = usual {
            model.convert(Quant::from_name(usual));
            if !name.contains(':') && self.engine() != Some(Engine::Ollama) {
                model.allow_bits(GGUF_BITS);
            }
        } else if !is_exact {
            model.allow_bits([LEAST_BITS, 16.0]);
        }
    }
}
