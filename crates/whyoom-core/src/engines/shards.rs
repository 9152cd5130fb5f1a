//! How a model is divided among tensor, pipeline, data and expert ranks.

use std::collections::BTreeSet;
use std::ops::Range;

use super::runtime;
use super::{Job, VisibleGpu};
use crate::bytes::Bytes;

use crate::model::{Attention, Part, Quant, Role, product};

#[derive(Clone, Copy)]
pub struct Ranks {
    pub tensor: u64,
    /// The ranks that share one request's attention.
    pub attention: u64,
    pub experts: u64,
    pub stages: u64,
    /// Every GPU of every node.
    pub all: u64,
}

/// One GPU's part of the model.
#[derive(Clone)]
pub struct Shard<'a> {
    pub card: VisibleGpu<'a>,
    pub layers: Range<usize>,
    pub weights: Bytes,
}

impl Ranks {
    pub fn of(job: &Job) -> Self {
        let count = |setting| job.count(setting, 1).min(4096);
        let settings = job.settings;
        let tensor = count(settings.tensor_parallel);
        let (stages, copies) = (
            count(settings.pipeline_parallel),
            count(settings.data_parallel),
        );
        if settings.data_parallel_attention == Some(true) {
            return Self {
                tensor,
                attention: (tensor / copies).max(1),
                experts: tensor,
                stages,
                all: tensor * stages,
            };
        }

        let experts = if job.launch.engine.description().copies_share_experts {
            tensor * copies
        } else {
            tensor
        };
        Self {
            tensor,
            attention: tensor,
            experts,
            stages,
            all: tensor * stages * copies,
        }
    }

    /// The GPUs that each node needs.
    pub fn on_each_node(self, job: &Job) -> u64 {
        self.all.div_ceil(job.count(job.settings.nodes, 1))
    }
}

/// A shard for each GPU in use. The nodes are taken to be alike, so one node's GPUs stand for every stage.
pub fn shards<'a>(job: &Job<'a>, ranks: Ranks) -> Vec<Shard<'a>> {
    let count = job.shape.layers.len();
    let stages = ranks.stages as usize;
    let stage = |index: usize| {
        let layers = count * index / stages..count * (index + 1) / stages;
        let weights = stage_weights(job, ranks, &layers);
        (layers, weights)
    };
    let stages: Vec<_> = (0..stages).map(stage).collect();
    let here = (ranks.on_each_node(job) as usize).min(job.cards.len());
    let shard = |(index, card): (usize, &VisibleGpu<'a>)| {
        let spread = index * (ranks.all as usize / here) + index % (ranks.all as usize / here);
        let (layers, weights) = stages[spread / ranks.tensor as usize % stages.len()].clone();
        Shard {
            card: *card,
            layers,
            weights,
        }
    };
    job.cards[..here].iter().enumerate().map(shard).collect()
}

fn stage_weights(job: &Job, ranks: Ranks, layers: &Range<usize>) -> Bytes {
    let (first, last) = (layers.start == 0, layers.end == job.shape.layers.len());
    let (online, padding) = (online_format(job), expert_padding(job, ranks));
    let share = |part: &Part| {
        let here = match (part.layer, part.role) {
            (Some(layer), _) => layers.contains(&layer),
            (None, Role::Embedding) => first || (last && job.shape.tied),
            (None, Role::Vision) => first && job.settings.vision_on_gpu != Some(false),
            (None, _) => last,
        };
        let kv_heads = part
            .layer
            .and_then(|layer| job.shape.layers[layer].attention)
            .map_or(1, |attention| attention.kv_heads);
        let bytes = if here {
            loaded(job, part, online.as_ref())
        } else {
            Bytes::ZERO
        };
        match part.role {
            Role::Small | Role::Compression => bytes,
            Role::Embedding
                if job
                    .shape
                    .is(job.launch.engine.description().whole_embeddings) =>
            {
                bytes
            }
            Role::KeyValue => bytes / ranks.attention.min(kv_heads),
            Role::Attention | Role::Recurrent => bytes / ranks.attention,
            Role::Experts => bytes.scale(padding) / ranks.experts,
            Role::Embedding | Role::Head | Role::Dense | Role::Vision => bytes / ranks.tensor,
        }
    };
    let own: Bytes = job.parts.iter().map(share).sum();
    let draft = if last {
        draft_weights(job) / ranks.tensor
    } else {
        Bytes::ZERO
    };
    own + rotary_table(job) + draft + adapters(job, layers.len())
        - job.settings.cpu_offload.unwrap_or_default()
}

/// The format that the engine gives a 16-bit checkpoint as it loads.
fn online_format(job: &Job) -> Option<Quant> {
    let asked = job
        .settings
        .quantisation
        .as_deref()
        .and_then(Quant::from_name);

    asked.filter(|_| job.model.quant.is_none())
}

/// A shard's weights in 16 bits, if the launch asks for FP8 of a 16-bit checkpoint.
pub fn before_online_fp8(job: &Job, shard: &Shard) -> Option<Bytes> {
    job.settings
        .quantisation
        .as_deref()
        .filter(|asked| *asked == "fp8")?;
    online_format(job)?;
    let whole: Bytes = job.parts.iter().map(|part| part.bytes).sum();
    let offloaded = job.settings.cpu_offload.unwrap_or_default();
    Some((shard.weights + offloaded).scale(whole.ratio(model_weights(job))) - offloaded)
}

fn loaded(job: &Job, part: &Part, online: Option<&Quant>) -> Bytes {
    match online {
        Some(quant) => Bytes(part.parameters).scale(quant.bits(part.role) / 8.0),
        None if job.model.quant.is_none() => part.bytes * (element_bytes(job) / 2),
        None => part.bytes,
    }
}

/// The whole model as the engine loads it.
pub fn model_weights(job: &Job) -> Bytes {
    let online = online_format(job);
    job.parts
        .iter()
        .map(|part| loaded(job, part, online.as_ref()))
        .sum()
}

/// The size of an unquantised value.
pub fn element_bytes(job: &Job) -> u64 {
    let dtype = job.settings.dtype.as_deref().unwrap_or_default();
    if dtype == "float" || dtype.ends_with("32") {
        4
    } else {
        2
    }
}

/// MXFP4 kernels round an expert's sides up (`mxfp4_round_up_hidden_size_and_intermediate_size`).
fn expert_padding(job: &Job, ranks: Ranks) -> f64 {
    let padded = job
        .model
        .quant
        .as_ref()
        .is_some_and(|quant| quant.name == "MXFP4");
    let experts = job
        .shape
        .layers
        .iter()
        .find_map(|layer| layer.experts)
        .filter(|_| padded);
    let (Some(experts), Some(card)) = (experts, job.cards.first()) else {
        return 1.0;
    };
    let whole = job.settings.spread_experts == Some(true)
        || job.settings.expert_parallel.is_some_and(|ranks| ranks > 1);
    let width = (experts.width / if whole { 1 } else { ranks.experts }).max(1);
    let step = if runtime::capability(&card.gpu.name).is_none_or(|(major, _)| major == 10) {
        256
    } else {
        128
    };
    let grown = |side: u64, step: u64| side.next_multiple_of(step) as f64 / side as f64;
    grown(width, step)
        * grown(
            job.shape.hidden,
            if job.launch.engine.description().pads_both_sides_alike {
                step
            } else {
                256
            },
        )
}

/// The sines and cosines of every position, which count as weights. Each size of head has its own table.
fn rotary_table(job: &Job) -> Bytes {
    let size = |attention: &Attention| attention.latent.map_or(attention.key, |latent| latent.rope);
    let sizes: BTreeSet<u64> = job.shape.attentions().map(size).collect();
    Bytes(product(&[
        job.shape.context.min(1 << 20),
        sizes.into_iter().sum(),
        2,
    ]))
}

pub fn predicts_tokens(job: &Job) -> bool {
    let method = job
        .settings
        .draft_method
        .as_deref()
        .unwrap_or_default()
        .to_ascii_lowercase();
    job.extras.draft.is_none()
        && ["mtp", "nextn", "eagle"]
            .iter()
            .any(|name| method.contains(name))
}

/// A draft model, or a prediction head, which is one more layer like the last.
fn draft_weights(job: &Job) -> Bytes {
    let last = job
        .parts
        .iter()
        .filter(|part| part.layer == Some(job.shape.layers.len() - 1) && predicts_tokens(job));
    job.extras.draft.as_ref().map_or_else(
        || last.map(|part| part.bytes).sum(),
        |draft| draft.weights_bytes(),
    )
}

/// Room for LoRA is set aside by rank: two thin matrices beside each of a layer's seven.
fn adapters(job: &Job, layers: usize) -> Bytes {
    if job.settings.lora != Some(true) {
        return job.extras.adapters;
    }
    let dense = job.shape.widest_dense();
    let (count, rank) = (
        job.count(job.settings.max_loras, 1),
        job.count(job.settings.lora_rank, 16),
    );
    Bytes(product(&[
        count,
        rank,
        layers as u64,
        10 * job.shape.hidden + 3 * dense,
        2,
    ]))
}
