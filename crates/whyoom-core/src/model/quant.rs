//! Weight formats, as bits for each weight in each role.

use serde::{Deserialize, Serialize};

use super::gguf_mix::{self, Mix};
use super::{Role, Shape, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quant {
    pub name: String,
    /// Bits for each weight, scales included.
    pub attention: f64,
    pub recurrent: f64,
    pub dense: f64,
    pub experts: f64,
    pub embedding: f64,
    pub head: f64,
    /// The checkpoint asks for an 8-bit attention cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fp8_cache: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gguf: bool,
    /// Only a name speaks of it, so which modules it spares is a guess.
    #[serde(skip)]
    pub guessed: bool,
}

/// Words for formats whose size a name does not give.
const UNSIZED: &str = "exl2 exl3 hqq aqlm quip quanto torchao eetq sinq jang jangq jangtq vptq qtip \
    quantized quantised quant ct compressed mixed apex";

const Q6_K: f64 = 6.5625;
pub const MXFP4: f64 = 4.25;
pub const MXFP8: f64 = 8.25;
pub const NVFP4: f64 = 4.5;
/// 4-bit NormalFloat with a 32-bit scale for each 64 weights, and with those scales quantised in turn.
pub const NF4: f64 = 4.5;
pub const NF4_DOUBLE: f64 = 4.127;

/// AWQ and GPTQ keep a 16-bit scale and a zero point for each group.
pub fn grouped_bits(bits: f64, group: f64) -> f64 {
    if group > 0.0 {
        bits + (16.0 + bits) / group
    } else {
        bits
    }
}

impl Quant {
    /// Every matrix of the layers at `bits`; the embedding and head stay at 16.
    pub fn linear(name: &str, bits: f64) -> Self {
        Self::new(name, [bits, 16.0, 16.0])
    }

    pub fn new(name: &str, [bits, embedding, head]: [f64; 3]) -> Self {
        let (attention, recurrent, dense, experts) = (bits, bits, bits, bits);
        Self {
            name: name.to_owned(),
            attention,
            recurrent,
            dense,
            experts,
            embedding,
            head,
            fp8_cache: false,
            gguf: false,
            guessed: false,
        }
    }

    pub(super) fn gguf(name: &str, bits: [f64; 3]) -> Self {
        Self {
            gguf: true,
            ..Self::new(name, bits)
        }
    }

    /// The format that a model's name, a file's name, an Ollama tag or a `--quantization` value speaks of.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        Self::gguf_named(&name, &words)
            .or_else(|| Self::mlc_named(&name))
            .or_else(|| Self::exllama_named(&name))
            .or_else(|| Self::checkpoint_named(&words))
    }

    /// Whether a word of a name, in lower case, says that the checkpoint is quantised but not how.
    pub(super) fn is_unsized(word: &str) -> bool {
        UNSIZED.split_whitespace().any(|known| known == word)
    }

    /// What a checkpoint's whole name, in lower case, adds to its format.
    pub(super) fn published_under(mut self, name: &str) -> Self {
        if !self.guessed {
            return self;
        }
        let has = |any: &[&str]| {
            name.split(['/', '-', '_', '.'])
                .any(|word| any.contains(&word))
        };
        // NVIDIA's Model Optimizer checkpoints ask for an 8-bit cache.
        let floats = self.experts == 8.0 || self.experts == NVFP4;
        self.fp8_cache = floats && (name.starts_with("nvidia/") || has(&["kv"]));
        // These publishers' AWQ has groups of 32, as do checkpoints trained for 4 bits, which have no zero points.
        if has(&["qat"]) {
            return self.regrouped(4.5);
        }
        if has(&["g32", "gs32"]) || (has(&["cyankiwi", "cpatonn"]) && has(&["awq"])) {
            return self.regrouped(grouped_bits(4.0, 32.0));
        }
        self
    }

    /// 4-bit weights in groups of 128, with `bits` in their place.
    fn regrouped(self, bits: f64) -> Self {
        if !self.guessed || self.experts != grouped_bits(4.0, 128.0) {
            return self;
        }
        Self {
            guessed: true,
            ..Self::linear(&self.name, bits)
        }
    }

    pub(super) fn mix(&self) -> Option<Mix> {
        Mix::of(&self.name).filter(|_| self.gguf)
    }

    /// ExLlama's average, `4.25bpw`. Its head has 6 bits.
    fn exllama_named(name: &str) -> Option<Self> {
        let before = name.split_once("bpw")?.0;
        let digits = before
            .rsplit(|c: char| !c.is_ascii_digit() && c != '.')
            .next()?;
        let bits = digits
            .parse()
            .ok()
            .filter(|bits| (1.0..=8.5).contains(bits))?;
        Some(Self::new(&format!("{digits} bpw"), [bits, 16.0, 6.0]))
    }

    fn gguf_named(name: &str, words: &[&str]) -> Option<Self> {
        // MLX's repacks also say `Q8`, as in `MXFP4-Q8`.
        if words.contains(&"mlx") {
            return None;
        }
        let is_gguf = words.contains(&"gguf") || name.contains(':');
        let experts_only =
            || gguf_mix::named(&["mxfp4", "moe"]).filter(|_| is_gguf && words.contains(&"mxfp4"));
        if let Some((label, bits)) = gguf_mix::named(words).or_else(experts_only) {
            return Some(Self::gguf(label, [bits, bits, bits.max(Q6_K)]));
        }
        let whole = words
            .iter()
            .any(|word| ["f16", "bf16", "fp16"].contains(word));
        (whole && is_gguf).then(|| Self::gguf("F16", [16.0; 3]))
    }

    /// MLC's groups of 32 (40 at 3 bits) share a 16-bit scale; `_ft` has one for each row and skips the embedding.
    fn mlc_named(name: &str) -> Option<Self> {
        let formats = [
            ("q4f16_ft", [4.0, 4.5, 4.0]),
            ("q4f16_awq", [grouped_bits(4.0, 128.0), 16.0, 16.0]),
            ("q4f16_0", [4.5; 3]),
            ("q4f16_1", [4.5; 3]),
            ("q4f16_2", [4.5, 16.0, 16.0]),
            ("q4bf16_1", [4.5; 3]),
            ("q4f32_1", [5.0; 3]),
            ("q4f32_0", [5.0; 3]),
            ("q3f16_0", [3.6; 3]),
            ("q3f16_1", [3.6; 3]),
            ("q8f16_ft", [8.0; 3]),
            ("q8f16_1", [8.5; 3]),
        ];
        formats
            .iter()
            .find(|(label, _)| name.contains(label))
            .map(|(label, bits)| Self::new(label, *bits))
    }

    fn checkpoint_named(words: &[&str]) -> Option<Self> {
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        let stated = words.iter().enumerate().find_map(|(index, word)| {
            let spaced = words
                .get(index + 1)
                .is_some_and(|next| next.starts_with("bit"))
                .then_some(*word);
            let digits = word
                .strip_suffix("bit")
                .or(word.strip_suffix("bits"))
                .or(word.strip_prefix("int"))
                .or(spaced);
            let digits = digits.or_else(|| Some(word.strip_prefix('w')?.split_once('a')?.0));
            digits?
                .parse::<u8>()
                .ok()
                .filter(|bits| (2..=8).contains(bits))
                .map(f64::from)
        });
        let bits = stated.unwrap_or(4.0);
        let quant = if has(&["nvfp4", "nvfp4a16", "fp4"]) {
            Self::linear("NVFP4", NVFP4)
        } else if has(&["mxfp4", "mxfp4a16"]) {
            Self::linear("MXFP4", MXFP4)
        } else if has(&["awq"]) {
            Self::linear("AWQ", grouped_bits(bits, 128.0))
        } else if has(&["gptq", "autoround"]) {
            Self::linear("GPTQ", grouped_bits(bits, 128.0))
        } else if has(&["mxfp8"]) {
            Self::linear("MXFP8", MXFP8)
        } else if has(&["fp8"]) && stated.is_none_or(|bits| bits == 8.0) {
            Self::linear("FP8", 8.0)
        } else if has(&["bnb", "bitsandbytes", "nf4"]) {
            Self::linear("bitsandbytes", if bits == 8.0 { bits } else { NF4_DOUBLE })
        } else if has(&["mlx"]) {
            // MLX keeps a 16-bit scale and bias for each 64 weights.
            Self::new(&format!("MLX {}-bit", stated?), [bits + 0.5; 3])
        } else {
            let stored = if bits == 8.0 {
                bits
            } else {
                grouped_bits(bits, 128.0)
            };
            Self::linear(&format!("{}-bit", stated?), stored)
        };
        Some(Self {
            guessed: true,
            ..quant
        })
    }

    /// This format applied to a model published in `native`.
    pub(super) fn over(self, native: Option<&Self>, shape: &Shape) -> Self {
        let native_experts = native.map_or(16.0, |native| native.experts);
        // Repacks keep experts that were trained in MXFP4, unless they are to be smaller still. No type of GGUF
        // with fewer bits divides gpt-oss's rows.
        let kept = self.experts > MXFP4 || !shape.hidden.is_multiple_of(256);
        if self.gguf && native_experts == MXFP4 && kept {
            return Self {
                experts: MXFP4,
                ..self
            };
        }
        // A group must divide each row.
        let mut widths = shape.layers.iter().filter_map(|layer| layer.experts);
        let is_narrow = widths.any(|experts| !experts.width.is_multiple_of(128));
        let quant = if is_narrow {
            self.regrouped(grouped_bits(4.0, 32.0))
        } else {
            self
        };
        quant.sparing(native, shape)
    }

    /// Most 4-bit checkpoints of mixtures of experts spare the few weights that every token passes.
    fn sparing(self, native: Option<&Self>, shape: &Shape) -> Self {
        if !self.guessed || !shape.has_experts() || self.experts >= 8.0 || self.embedding < 16.0 {
            return self;
        }
        // In Nemotron's those are many, and NVIDIA's own checkpoints give them at most 8 bits.
        let usual = if shape.is(&["nemotronh"]) { 8.0 } else { 16.0 };
        let spared = native.map_or(usual, |native| native.attention.min(usual));
        let floats = self.name.ends_with("FP4");
        let attention = if floats || shape.has_state() {
            spared
        } else {
            self.attention
        };
        Self {
            attention,
            recurrent: spared,
            dense: attention,
            ..self
        }
    }

    pub fn bits(&self, role: Role) -> f64 {
        match role {
            Role::Embedding => self.embedding,
            Role::Head => self.head,
            Role::Attention | Role::KeyValue | Role::Compression => self.attention,
            Role::Recurrent => self.recurrent,
            Role::Dense => self.dense,
            Role::Experts => self.experts,
            Role::Small if self.gguf => 32.0,
            Role::Small | Role::Vision => 16.0,
        }
    }
}
