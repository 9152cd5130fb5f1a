//! The account of the pool that ran short: stated figures where there are any, and wide ranges where there are none.

use super::{Amount, Failure, Figures, Situation, Stop, at_least};
use crate::account::{Account, Range, Share, Stage, usual};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::engines::usual_share;
use crate::facts::{Figure, Place, Quantity, Sign};

/// The GPUs that people run models on: a laptop's, the commonest card in reports, and a B200.
const ANY_GPU: Range = Range {
    low: Bytes::gib(4),
    typical: Bytes::gib(24),
    high: Bytes::gib(192),
};
/// An embedding model, and the weights of the commonest reports as a part of their GPU.
const SMALLEST_WEIGHTS: Bytes = Bytes::mib(100);
const TYPICAL_WEIGHTS: f64 = 0.6;
/// vLLM's logs show 0.2 to 2 GiB for a trial batch, and llama.cpp's compute buffer is alike.
const LEAST_COMPUTE: Bytes = Bytes::mib(200);
pub(super) const TYPICAL_COMPUTE: Bytes = Bytes::gib(1);
/// llama.cpp's and Ollama's context length, where none is set and no fitting enlarges it.
const DEFAULT_CONTEXT: u64 = 4096;
/// A step makes a few tensors of one size, such as a query, a key and a value.
pub(super) const AMPLE_GAPS: u64 = 3;
/// An 8-bit cache halves the figure, and sliding layers that keep every token or several slots may double it.
const CACHE_SPREAD: [f64; 2] = [0.5, 2.0];

impl Situation {
    /// An engine that names the least share it needs has said what part of the pool its weights take.
    pub(super) fn by_least_share(&self, account: Account) -> Account {
        let Some(least) = self.count(Quantity::LeastSharePermille) else {
            return account;
        };
        let (total, least) = (account.total.typical, least.value as f64 / 1000.0);
        Account {
            // The share in force was less, whatever the default that we assumed.
            share: account.share.map(|share| Share {
                set: share.set.min(least),
                ..share
            }),
            total: total.into(),
            weights: total.scale(least).into(),
            compute: LEAST_COMPUTE.into(),
            others: self.gpu.others.map_or(Range::ZERO, Amount::range),
            ..account
        }
    }

    /// The share of an engine that sizes its pool by it.
    pub(super) fn share(&self) -> Option<Share> {
        let launch = self.launch.as_ref()?;
        // TensorRT-LLM's engines are built for a context, which sizes the pool unless a share is set.
        let is_sized_by_context = launch.engine == Engine::Trtllm
            && launch.settings.share.is_none()
            && self.failed_at(&[Stage::Cache]);
        let has_budget = self.fills_its_share() || self.failed_at(&[Stage::BudgetCheck]);
        if !has_budget || is_sized_by_context {
            return None;
        }
        let by_default = launch
            .settings
            .share
            .filter(|_| launch.engine == Engine::Sglang && !self.has_low_share());
        let usual = usual_share(launch).unwrap_or(usual::HIGHEST_SHARE).min(
            by_default
                .filter(|share| *share < usual::LOW_SHARE)
                .unwrap_or(1.0),
        );
        let stated = self
            .gpu
            .budget
            .zip(self.gpu.total)
            .map(|(budget, total)| budget.of(total));
        Some(Share {
            set: launch.settings.share.or(stated).unwrap_or(usual),
            usual,
        })
    }

    pub(super) fn account(&self, pool: &Figures, stage: Stage, on_host: bool) -> Account {
        let request = self.request();
        let total = self.total_range(pool);
        let weights = self.weights_range(pool, stage, total);
        // What the weights leave, or what PyTorch holds beyond them, bounds all the rest.
        let rest = pool.allocated.map_or(total.high * 2, |allocated| {
            allocated.bytes + at_least(request) - weights.low
        });
        let cache = self
            .cache_range(pool, stage, weights)
            .at_most(if pool.allocated.is_some() {
                rest
            } else {
                Bytes(u64::MAX)
            });
        let training = self.training.as_ref().map_or(Range::ZERO, |training| {
            training.state.map_or(
                Range::new(Bytes::ZERO, weights.typical, total.high),
                Amount::range,
            )
        });
        let share = self.share().filter(|_| !on_host);
        let budget_only = matches!(
            stage,
            Stage::BudgetCheck | Stage::ContextCheck | Stage::ShareCheck
        );
        Account {
            total,
            others: self.others_range(pool, stage, total, weights, on_host),
            weights,
            training,
            cache,
            compute: self.compute_range(pool, stage, (rest - training.low).max(at_least(request))),
            overhead: if on_host {
                Range::ZERO
            } else {
                usual::OVERHEAD
            },
            unused: pool.unused.map_or(Range::ZERO, |unused| {
                // Gaps of about the request's own size would only have put off the failure by a step.
                let is_ample = unused.bytes >= at_least(request) * AMPLE_GAPS;
                if is_ample {
                    unused.range()
                } else {
                    Range::new(Bytes::ZERO, Bytes::ZERO, unused.bytes)
                }
            }),
            spare: if on_host {
                Range::ZERO
            } else {
                self.spare(total)
            },
            share: share.or(budget_only.then_some(Share {
                set: usual::HIGHEST_SHARE,
                usual: usual::HIGHEST_SHARE,
            })),
            shortfall: self
                .failure
                .as_ref()
                .and_then(|failure| self.shortfall(failure, pool)),
            unified: self.is_unified() && !on_host,
        }
    }

    /// The engine's own sum, where it gave up on it.
    pub(super) fn needed(&self) -> Option<Amount> {
        self.verdict(&[Sign::HostShort, Sign::DeviceShort])?;
        self.figure(Figure::Needed)
    }

    /// vLLM says by how much its share missed, which with a usual trial batch gives the GPU's size.
    pub(super) fn total_by_deficit(&self) -> Option<Range> {
        let short = self.gpu.weights?.bytes - self.figure(Figure::CacheDeficit)?.bytes;
        let share = self.share_of_total().filter(|_| short > Bytes::ZERO)?;
        let with = |compute: Bytes| (short + compute).scale(1.0 / share);
        Some(Range::new(
            with(LEAST_COMPUTE),
            with(TYPICAL_COMPUTE),
            ANY_GPU.high,
        ))
    }

    fn shortfall(&self, failure: &Failure, pool: &Figures) -> Option<Bytes> {
        let (needed, offered) = match failure.stop {
            Stop::Verdict(Sign::HostShort) => (self.figure(Figure::Needed), self.host.offered),
            Stop::Verdict(Sign::DeviceShort) => (self.figure(Figure::Needed), pool.offered),
            Stop::Verdict(Sign::ContextExceedsCache) => {
                (self.figure(Figure::CacheNeeded), pool.cache)
            }
            _ => (failure.request, pool.free),
        };
        Some(needed?.bytes - offered?.bytes)
    }

    fn total_range(&self, pool: &Figures) -> Range {
        if let Some(room) = pool.room() {
            return room.range();
        }
        let loaded = if self.has_loaded_weights() {
            at_least(pool.weights)
        } else {
            Bytes::ZERO
        };
        self.total_by_deficit()
            .unwrap_or(ANY_GPU)
            .at_least(loaded.max(at_least(pool.allocated)) + usual::OVERHEAD.high)
    }

    fn weights_range(&self, pool: &Figures, stage: Stage, total: Range) -> Range {
        let unknown = match self.needed() {
            Some(needed) if stage == Stage::Weights => needed.range(),
            Some(needed) => Range::new(
                SMALLEST_WEIGHTS,
                needed.bytes.scale(TYPICAL_WEIGHTS),
                needed.bytes,
            ),
            None => Range::new(
                SMALLEST_WEIGHTS,
                total.typical.scale(TYPICAL_WEIGHTS),
                total.high * 2,
            ),
        };
        let weights = pool.weights.map_or(unknown, Amount::range);
        if stage == Stage::Weights {
            // What was placed before the refusal is a floor, whatever the model's name suggests.
            let request = self.request();
            return weights.at_least(at_least(pool.allocated) + at_least(request));
        }
        // Weights of unknown size are no rival to a cache that alone is larger than the pool.
        if pool.weights.is_none() && at_least(self.figure(Figure::CacheNeeded)) > total.high {
            return weights.at_most(total.low.scale(TYPICAL_WEIGHTS));
        }
        if let Some(allocated) = pool
            .allocated
            .filter(|_| pool.weights.is_none() && !self.has_loaded_weights())
        {
            return weights.at_most(allocated.bytes);
        }
        if !self.has_loaded_weights() || self.overcommits() && pool.weights.is_some() {
            return weights;
        }
        let fitted = match pool.room() {
            Some(_) if self.runs_on_ggml() && stage == Stage::Compute => {
                total.low - at_least(pool.cache)
            }
            Some(_) => total.low,
            None => total.low - usual::pool_working_room(total.low).min(usual::OVERHEAD.high),
        };
        weights.at_most(pool.allocated.map_or(fitted, |allocated| allocated.bytes))
    }

    fn cache_range(&self, pool: &Figures, stage: Stage, weights: Range) -> Range {
        let (needed, is_pooled) = (self.figure(Figure::CacheNeeded), self.fills_its_share());
        let is_its_own = self
            .failure
            .as_ref()
            .is_none_or(|failure| failure.place != Place::Host)
            || self.gpu.room().is_none()
            || self.is_unified();
        let stated = if is_pooled {
            needed
        } else {
            pool.cache
                .or(needed.filter(|_| is_its_own || stage == Stage::Cache))
        };
        if let Some(cache) = stated {
            return cache.range();
        }
        if let Some(needed) = self.needed() {
            return needed.range() - weights;
        }
        let most = ANY_GPU.high.max(weights.high);
        let shape = self.shape();
        let Some(shape) = shape else {
            return Range::new(Bytes::ZERO, usual::LEAST_CACHE, most);
        };
        let of = |tokens| shape.kv_bytes(tokens, 2.0) / self.gpus_in_use().unwrap_or(1);
        match self.context() {
            Some(tokens) if self.runs_on_ggml() || is_pooled => Amount::estimate(of(tokens), None)
                .within(CACHE_SPREAD)
                .range(),
            None if is_pooled => Range::new(
                of(DEFAULT_CONTEXT),
                of(shape.shape.context),
                of(shape.shape.context),
            ),
            // A library's cache grows with each request, and with the batch.
            _ => Range::new(Bytes::ZERO, of(DEFAULT_CONTEXT), most),
        }
    }

    fn compute_range(&self, pool: &Figures, stage: Stage, most: Bytes) -> Range {
        let request = self.request();
        let is_a_step = !matches!(stage, Stage::Weights | Stage::Cache);
        if let Some(request) = request.filter(|_| is_a_step) {
            let least = request.bytes.max(at_least(pool.compute));
            // ggml asks for its compute buffer whole; PyTorch's request is one of many in a step.
            return if self.runs_on_ggml() {
                least.into()
            } else {
                Range::new(least, least.max(TYPICAL_COMPUTE.min(most)), most)
            };
        }
        let by_difference = || {
            let (budget, deficit) = (pool.budget?.range(), self.figure(Figure::CacheDeficit)?);
            Some(budget + deficit.range() - pool.weights?.range())
        };
        let stated = pool
            .compute
            .filter(|_| stage != Stage::Serving)
            .map(Amount::range)
            .or_else(by_difference);
        stated.unwrap_or(Range::new(LEAST_COMPUTE, TYPICAL_COMPUTE, most))
    }

    fn others_range(
        &self,
        pool: &Figures,
        stage: Stage,
        total: Range,
        weights: Range,
        on_host: bool,
    ) -> Range {
        if let Some(others) = pool.others {
            return others.range();
        }
        // What is free at the start is net of others, and a pool is sized to what they leave.
        let is_net = on_host
            || pool.total.is_none() && pool.offered.is_some()
            || stage == Stage::ContextCheck;
        if is_net {
            return Range::ZERO;
        }
        let loaded = if self.has_loaded_weights() {
            weights.low
        } else {
            Bytes::ZERO
        };
        Range::new(
            Bytes::ZERO,
            Bytes::ZERO,
            total.high - loaded - at_least(pool.allocated),
        )
    }
}
