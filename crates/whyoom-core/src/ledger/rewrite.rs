//! The search for changes that make a launch fit, from the cheapest loss to the dearest.

use super::{Ledger, Plan, Verdict, largest};
use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::engine::Engine;

use crate::engines::Circumstances;
use crate::launch::{ALL_LAYERS, Remedy, Setting};

/// Changes that were checked to fit together.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub remedies: Vec<Remedy>,
    /// Each change in words.
    pub changes: Vec<String>,
    /// What the user gives up.
    pub costs: Vec<String>,
}

impl Rewrite {
    pub fn cost(&self) -> String {
        if self.costs.is_empty() {
            return "nothing".to_owned();
        }
        self.costs.join("; ")
    }

    /// It stores the weights or the cache in fewer bits.
    pub fn rounds(&self) -> bool {
        use Setting::{CacheType, CacheTypeV, Dtype, Quantisation};
        self.remedies.iter().any(|remedy| {
            matches!(
                remedy,
                Remedy::QuantiseCache
                    | Remedy::Set(CacheType | CacheTypeV | Dtype | Quantisation, _)
            )
        })
    }

    /// Why it may not do, the worst first. An offload or a narrower type takes other kernels, which a PyTorch engine's
    /// installation may lack.
    fn drawbacks(&self) -> [bool; 3] {
        let has = |test: fn(&Remedy) -> bool| self.remedies.iter().any(test);
        let only_halves_32_bits = !has(|remedy| !matches!(remedy, Remedy::Set(Setting::Dtype, _)));
        [
            has(|remedy| matches!(remedy, Remedy::CpuOffload(_))),
            has(|remedy| matches!(remedy, Remedy::Context(..=LEAST_CONTEXT))),
            self.rounds() && !only_halves_32_bits,
        ]
    }
}

/// A shorter context is of no use for chat.
const LEAST_CONTEXT: u64 = 2048;
/// The context kept while weights are moved to RAM, if the one asked for cannot be.
const MODEST_CONTEXT: u64 = 8192;
/// The shares, in percent, that are tried before the highest.
const MODEST_SHARES: [u64; 3] = [70, 80, 90];

type Remedies = Vec<Remedy>;

struct Search<'a> {
    ledger: &'a Ledger<'a>,
    before: Plan,
    /// Sets of changes that cost little, each with more than the last.
    aids: Vec<Remedies>,
}

impl Ledger<'_> {
    /// Ways to make the launch fit, cheapest loss first. There are none if it fits already, or cannot be sized.
    pub fn rewrites(&self) -> Vec<Rewrite> {
        let before = self.plan();
        if matches!(before.verdict, Verdict::Fits | Verdict::Unknown) {
            return Vec::new();
        }
        let mut search = Search {
            ledger: self,
            before,
            aids: Vec::new(),
        };
        search.aids = search.aids();
        let mut found: Vec<Remedies> = Vec::new();
        for remedies in search.candidates().into_iter().flatten() {
            let remedies = search.pruned(remedies);
            if !found
                .iter()
                .any(|earlier| earlier.iter().all(|remedy| remedies.contains(remedy)))
            {
                found.push(remedies);
            }
        }
        let mut rewrites: Vec<Rewrite> = found
            .into_iter()
            .map(|remedies| self.described(&search.before, remedies))
            .collect();
        // Many small losses together are dearer than any one.
        rewrites.sort_by_key(|rewrite| rewrite.costs.len() > 2);
        rewrites
    }

    /// The rewrites for a launch that has already failed: what is sure to start comes first. vLLM's 8-bit cache, for one,
    /// can need a CUDA compiler.
    pub fn surest_rewrites(&self) -> Vec<Rewrite> {
        let mut rewrites = self.rewrites();
        rewrites.extend(self.slow_start());
        if !self.launch.engine.is_ggml() {
            rewrites.sort_by_key(Rewrite::drawbacks);
        }
        rewrites
    }

    /// A change with which a launch that fails would start, though slowly: mapped weights need not all stay in RAM.
    pub fn slow_start(&self) -> Option<Rewrite> {
        let before = self.plan();
        let remedies = vec![Remedy::MapWeights];
        let starts = before.verdict == Verdict::DoesNotFit
            && self.plan_after(&remedies).verdict < Verdict::DoesNotFit;
        starts.then(|| self.described(&before, remedies))
    }
}

impl Search<'_> {
    fn candidates(&self) -> Vec<Option<Remedies>> {
        let cache = self.usable([Remedy::QuantiseCache]);
        let weights = self.usable(self.online_fp8());
        let mut candidates = vec![self.aided(&[]), self.aided(&cache), self.shortened(&[])];
        if candidates[1].is_none() && !cache.is_empty() {
            candidates.push(self.shortened(&cache));
        }
        if !weights.is_empty() {
            candidates.push(self.aided(&weights).or_else(|| self.shortened(&weights)));
        }
        let modest = self.context(MODEST_CONTEXT.min(self.before.sum.context));
        // An engine that spills has done as much by itself.
        if self.before.cause != Some(Cause::CpuSpill) {
            candidates.push(self.offloaded(&[]).or_else(|| self.offloaded(&[modest])));
        }
        candidates
    }

    fn fits(&self, remedies: &[Remedy]) -> bool {
        self.ledger.plan_after(remedies).verdict == Verdict::Fits
    }

    /// Those that suit this launch, as it takes them.
    fn usable(&self, remedies: impl IntoIterator<Item = Remedy>) -> Remedies {
        let Ledger {
            launch,
            model,
            machine,
            ..
        } = self.ledger;
        let circumstances = Circumstances::of(model, machine);
        remedies
            .into_iter()
            .filter_map(|remedy| remedy.suited(launch, &circumstances))
            .collect()
    }

    fn is_ggml(&self) -> bool {
        self.ledger.launch.engine.is_ggml()
    }

    fn aids(&self) -> Vec<Remedies> {
        let (sum, settings) = (&self.before.sum, &self.ledger.launch.settings);
        let mut free = self.container_limits();
        let is_32_bit = settings
            .dtype
            .as_deref()
            .is_some_and(|dtype| dtype == "float" || dtype.ends_with("32"));
        free.extend(is_32_bit.then(|| Remedy::Set(Setting::Dtype, "bfloat16".into())));
        free.extend(self.more_ranks());
        let mut lean = Vec::new();
        if self.is_ggml() {
            // Left alone, the layers are divided by each GPU's free memory.
            free.push(Remedy::Unset(Setting::TensorSplit));
            if settings.split_mode.as_deref() == Some("none") {
                free.push(Remedy::Unset(Setting::SplitMode));
            }
            free.extend((sum.gpus.len() > 1).then_some(Remedy::AutomaticPlacement));
            free.push(Remedy::MapWeights);
            free.push(Remedy::FlashAttention);
            free.push(Remedy::Unset(Setting::FullSlidingCache));
            lean.extend((sum.batch_tokens > 512).then_some(Remedy::BatchTokens(512)));
            // Where the context setting is a total, fewer slots only make each longer.
            lean.extend(
                (sum.context_slots <= 1 && sum.sequences > 1).then_some(Remedy::Sequences(1)),
            );
        } else {
            free.extend([Setting::CacheBytes, Setting::CacheBlocks].map(Remedy::Unset));
            lean.extend((sum.sequences > 32).then_some(Remedy::Sequences(32)));
            // In SGLang one flag both turns chunking off and sizes a chunk.
            let can_chunk = sum.chunked || settings.batch_tokens == Some(0);
            lean.extend(
                (sum.batch_tokens > 2048 && can_chunk).then_some(Remedy::BatchTokens(2048)),
            );
        }
        let sees =
            self.ledger.model.shape.vision.is_some() || self.ledger.extras.projector > Bytes::ZERO;
        let spare = [
            sees.then_some(Remedy::NoVisionOnGpu),
            Some(Remedy::NoGraphs),
            // `--fit` leaves a margin free, which a count of layers may use.
            (self.before.cause == Some(Cause::CpuSpill)
                && self.ledger.launch.engine == Engine::LlamaCpp)
                .then_some(Remedy::GpuLayers(ALL_LAYERS)),
        ]
        .into_iter()
        .flatten()
        .collect();
        let mut sets = [free, lean, spare].map(|set| self.usable(set));
        let objections = self.ledger.objections(self.ledger.launch);
        sets[0].splice(..0, objections.into_iter().map(|objection| objection.mend));
        let mut aids: Vec<Remedies> = (1..=sets.len())
            .map(|count| sets[..count].concat())
            .collect();
        aids.dedup();
        aids
    }

    fn container_limits(&self) -> Remedies {
        let Some(container) = &self.ledger.launch.container else {
            return Vec::new();
        };
        let enough = self.before.ram_needed();
        let memory = container
            .memory
            .filter(|limit| *limit < enough)
            .map(|_| Remedy::ContainerMemory(enough));
        memory
            .into_iter()
            .chain([Remedy::ContainerShm(Bytes::gib(8))])
            .collect()
    }

    /// The most ranks that the visible GPUs and the model's heads allow.
    fn more_ranks(&self) -> Option<Remedy> {
        let settings = &self.ledger.launch.settings;
        let others = settings
            .pipeline_parallel
            .unwrap_or(1)
            .saturating_mul(settings.data_parallel.unwrap_or(1))
            .max(1);
        let most = self.ledger.machine.gpus.len() as u64 / others;
        let starts = |ranks: &u64| {
            self.ledger
                .plan_after(&[Remedy::TensorParallel(*ranks)])
                .sum
                .ruling
                .is_none()
        };
        let ranks = (1..=most.min(64))
            .rev()
            .find(starts)
            .filter(|_| !self.is_ggml())?;
        (ranks != settings.tensor_parallel.unwrap_or(1)).then_some(Remedy::TensorParallel(ranks))
    }

    fn online_fp8(&self) -> Option<Remedy> {
        let launch = self.ledger.launch;
        let able = launch.engine.description().quantises_on_load;
        let whole = self.ledger.model.quant.is_none() && launch.settings.quantisation.is_none();
        (able && whole && crate::engines::runs_fp8(self.ledger.machine))
            .then(|| Remedy::Set(Setting::Quantisation, "fp8".into()))
    }

    /// `remedies` with the share that suits them, if any share makes them fit.
    fn shared(&self, remedies: Remedies) -> Option<Remedies> {
        if self.fits(&remedies) {
            return Some(remedies);
        }
        let now = self.before.sum.share?;
        let with =
            |percent: u64| [&remedies[..], &[Remedy::Share(percent as f64 / 100.0)]].concat();
        let crowds = |plan: Plan| {
            plan.sum
                .checks
                .iter()
                .any(|check| check.follows_share && check.needs + check.error > check.has)
        };
        let percent = largest(95, |percent| {
            percent == 1 || !crowds(self.ledger.plan_after(&with(percent)))
        })?;
        // A version's own default can be higher than any share that we would name.
        let by_default = self
            .ledger
            .launch
            .version
            .map(|_| [&remedies[..], &[Remedy::Unset(Setting::Share)]].concat());
        // A share that was set low is raised no further than it must be.
        let modest = MODEST_SHARES
            .into_iter()
            .filter(|modest| now < *modest as f64 / 100.0 && *modest < percent);
        modest
            .chain([percent])
            .map(with)
            .chain(by_default)
            .find(|remedies| self.fits(remedies))
    }

    /// `core` with as few aids as make it fit.
    fn aided(&self, core: &[Remedy]) -> Option<Remedies> {
        self.aids
            .iter()
            .find_map(|aids| self.shared([aids, core].concat()))
    }

    fn context(&self, tokens: u64) -> Remedy {
        Remedy::Context(tokens.saturating_mul(self.before.sum.context_slots.max(1)))
    }

    /// `core` with the longest context that fits, in steps of 1024 tokens.
    fn shortened(&self, core: &[Remedy]) -> Option<Remedies> {
        let shorter = self.before.sum.context.saturating_sub(1) / 1024;
        let with =
            |aids: &Remedies, steps: u64| [aids, core, &[self.context(steps * 1024)]].concat();
        let enough = |steps: &u64| steps * 1024 >= LEAST_CONTEXT.min(shorter * 1024);
        // Raising a limit may not be in the user's power, so any useful context under it is worth having.
        let is_by_limit = self.before.cause == Some(Cause::CgroupLimit);
        // One changed flag is the plainest fix, so it comes before any that are aided.
        let alone = largest(shorter, |steps| self.fits(&with(&Vec::new(), steps)))
            .filter(|steps| *steps >= shorter.min(8) || (is_by_limit && enough(steps)));
        alone.map(|steps| with(&Vec::new(), steps)).or_else(|| {
            self.aids.iter().find_map(|aids| {
                let steps = largest(shorter, |steps| self.shared(with(aids, steps)).is_some())
                    .filter(enough)?;
                self.shared(with(aids, steps))
            })
        })
    }

    /// `core` with as little of the weights in RAM as fits.
    fn offloaded(&self, core: &[Remedy]) -> Option<Remedies> {
        let (shape, settings) = (&self.ledger.model.shape, &self.ledger.launch.settings);
        let layers = shape.layers.len() as u64;
        // Only the layers can be offloaded, and not the embedding or the head.
        let in_layers = self.ledger.parts.iter().filter(|part| part.layer.is_some());
        let movable = in_layers
            .map(|part| part.bytes)
            .sum::<Bytes>()
            .ratio(self.ledger.model.weights_bytes());
        let gibibytes = self
            .before
            .sum
            .gpus
            .first()?
            .weights_bytes
            .scale(movable)
            .as_gib() as u64;
        // PyTorch's offload pins its RAM, which on unified memory is the GPU's own.
        let gibibytes = if self.ledger.machine.gpus.iter().any(|gpu| gpu.unified) {
            0
        } else {
            gibibytes
        };
        let experts = |count| {
            let all = settings
                .gpu_layers
                .filter(|placed| *placed <= layers)
                .map(|_| Remedy::GpuLayers(ALL_LAYERS));
            all.into_iter()
                .chain([Remedy::CpuExpertLayers(count)])
                .collect()
        };
        if !self.is_ggml() {
            return self.least_moved(core, gibibytes, |count| {
                vec![Remedy::CpuOffload(Bytes::gib(count))]
            });
        }
        let by_experts = shape
            .has_experts()
            .then(|| self.least_moved(core, layers, experts))
            .flatten();
        by_experts.or_else(|| {
            self.least_moved(core, layers, |count| {
                vec![Remedy::GpuLayers(layers + 1 - count)]
            })
        })
    }

    fn least_moved(
        &self,
        core: &[Remedy],
        most: u64,
        moving: impl Fn(u64) -> Remedies,
    ) -> Option<Remedies> {
        if !self.usable(moving(1)).contains(moving(1).last()?) {
            return None;
        }
        self.aids.iter().find_map(|aids| {
            let with = |count: u64| [aids, core, &moving(count)].concat();
            // Moving too much fails for want of RAM, which must not mislead the search.
            let relieved = |count: u64| {
                let ram = [Some(Cause::HostRamExhausted), Some(Cause::CgroupLimit)];
                self.shared(with(count)).is_some()
                    || ram.contains(&self.ledger.plan_after(&with(count)).cause)
            };
            let kept = largest(most, |kept| relieved(most + 1 - kept))?;
            self.shared(with(most + 1 - kept))
        })
    }

    /// Without the changes that it fits without.
    fn pruned(&self, mut remedies: Remedies) -> Remedies {
        for index in (0..remedies.len()).rev() {
            let dropped = remedies.remove(index);
            if !self.fits(&remedies) {
                remedies.insert(index, dropped);
            }
        }
        remedies
    }
}
