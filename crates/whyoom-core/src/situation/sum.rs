//! The situation as a question to the ledger, with the log's figures in place of estimates.

use super::accounts::TYPICAL_COMPUTE;
use super::{Amount, Situation, at_least};
use crate::account::{Account, Stage, usual};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::engines::usual_share;
use crate::facts::{Figure, Place, Quantity, Sign, Source};
use crate::launch::ALL_LAYERS;
use crate::ledger::{Ledger, Stated, Verdict, share_in_force};
use crate::machine::catalogue::{self, Target};
use crate::machine::{Limit, LimitKind, Machine, Platform};

impl Situation {
    /// Asks the ledger about this launch, on these GPUs or on ones with `repaired` bytes each, all of them free.
    /// `None` unless the launch, the model's shape and the GPU's size are all known.
    pub fn ask_ledger<T>(
        &self,
        repaired: Option<Bytes>,
        ask: impl FnOnce(&Ledger) -> T,
    ) -> Option<T> {
        let model = self
            .model
            .as_ref()
            .filter(|model| !model.is_only_mentioned && self.training.is_none())?
            .shape
            .as_ref()?;
        let machine = self.machine(repaired)?;
        let exact = |amount: Option<Amount>| {
            amount
                .filter(|amount| !amount.is_estimate())
                .map(|amount| amount.bytes)
        };
        let deficit = self
            .figure(Figure::CacheDeficit)
            .map(|deficit| -deficit.bytes.as_gib());
        let as_it_ran = Stated {
            free: exact(self.gpu.offered)
                .or_else(|| Some(self.gpu.total?.bytes - exact(self.gpu.others)?))
                .filter(|_| self.gpu_indices().len() <= 1),
            // llama.cpp asks CUDA, and Ollama asks NVML before it starts a runner.
            is_free_net: self.engine() == Some(Engine::LlamaCpp)
                && self
                    .gpu
                    .offered
                    .is_some_and(|free| !free.is_estimate() && free.source == Source::Program),
            kv_pool_gib: deficit.or(exact(self.gpu.cache).map(Bytes::as_gib)),
            kv_tokens: self.count(Quantity::TokensHeld).map(|tokens| tokens.value),
            ..Stated::default()
        };
        let position = match self.failed_gpu() {
            Place::Gpu(index) if self.runs_on_ggml() => index as usize,
            _ => 0,
        };
        // A graph that is split with the CPU holds copies, and may do without flash attention.
        let is_split = self
            .offloaded()
            .is_some_and(|layers| layers.value.0 < layers.value.1);
        let stated = Stated {
            position,
            gpu_layers: self.layers_weighed(),
            least_activation_peak: self.least_activation_peak(),
            weights: exact(self.gpu.weights),
            activation_peak: exact(self.gpu.compute).filter(|_| !is_split),
            ..if repaired.is_some() {
                Stated::default()
            } else {
                as_it_ran
            }
        };
        let mut launch = self.launch.clone()?;
        launch.assume_cautious_build();
        Some(ask(
            &Ledger::new(&launch, model, &machine).with_stated(stated)
        ))
    }

    /// Ollama first weighs a layout with every layer on the GPU, and prints that one if it gives up.
    fn layers_weighed(&self) -> Option<u64> {
        if let Some(layers) = self.offloaded() {
            return Some(layers.value.0);
        }
        self.verdict(&[Sign::HostShort])
            .filter(|_| self.engine() == Some(Engine::Ollama))
            .map(|_| ALL_LAYERS)
    }

    /// What the refused step had come to: ggml's whole compute buffer, or all that a trial batch added to the weights.
    fn least_activation_peak(&self) -> Option<Bytes> {
        let failure = self.gpu_refusal()?;
        let request = failure.request?.bytes;
        if self.runs_on_ggml() {
            return failure.at(&[Stage::Compute]).then_some(request);
        }
        let peak = self.gpu.allocated?.bytes + request - self.gpu.weights?.range().high;
        failure
            .at(&[Stage::Profile])
            .then(|| peak.scale(usual::MORE_TO_COME))
    }

    /// A GPU's size, where a server prints only what it found free or what its share left. The ledger takes those
    /// figures as stated, so an error here moves little.
    fn implied_total(&self) -> Option<Bytes> {
        if self.engine() == Some(Engine::Sglang) {
            return Some(self.gpu.offered?.bytes + usual::OVERHEAD.typical);
        }
        let weights = self.gpu.weights.filter(|weights| !weights.is_estimate())?;
        let (pool, deficit) = (self.gpu.cache, self.figure(Figure::CacheDeficit));
        if self.engine() != Some(Engine::Vllm) || pool.or(deficit).is_none() {
            return None;
        }
        let compute = self.gpu.compute.map_or(TYPICAL_COMPUTE, |peak| peak.bytes);
        let budget = weights.bytes + compute + at_least(pool) - at_least(deficit);
        let total = budget.scale(1.0 / self.share_of_total().filter(|share| *share > 0.0)?);
        // The weights did load.
        Some(total.max(weights.bytes + compute + usual::OVERHEAD.high))
    }

    /// Where the text shows neither the stage nor any figure of the failure, the launch's own sum may: it could not
    /// have fitted. This is the account that `fit` blames, widened for a format that was only assumed.
    pub(super) fn foreseen(&self) -> Option<(Stage, Account)> {
        let is_bare = self
            .failure
            .as_ref()
            .is_some_and(|failure| !failure.is_detailed());
        let model = self
            .model
            .as_ref()
            .filter(|_| is_bare && (self.has_command() || self.gpu_count() == 1))?;
        let plan = self
            .ask_ledger(None, |ledger| ledger.plan())
            .filter(|plan| plan.verdict == Verdict::DoesNotFit)?;
        let (stage, mut account) = plan.shortage?;
        if model.is_format_assumed {
            account.weights = model.weights.with(account.weights.typical).range();
        }
        Some((stage, account))
    }

    /// The engine's share, as set or as this version would choose it for this card.
    pub fn share_in_force(&self) -> Option<f64> {
        let launch = self.launch.as_ref()?;
        let by_the_card = || share_in_force(launch, self.shape(), &self.machine(None)?);
        launch
            .settings
            .share
            .or_else(by_the_card)
            .or(usual_share(launch))
    }

    /// With `repaired`, each GPU has that much.
    fn machine(&self, repaired: Option<Bytes>) -> Option<Machine> {
        let mut machine = self.target(repaired)?.machine().ok()?;
        if let Some(rooms) = self.room_on_each_gpu().filter(|rooms| {
            rooms.len() == machine.gpus.len() && rooms.len() > 1 && repaired.is_none()
        }) {
            for (gpu, room) in machine.gpus.iter_mut().zip(rooms) {
                (gpu.total_bytes, gpu.allocatable_bytes) = (Some(room.bytes), Some(room.bytes));
            }
        }
        let kinds = [
            (LimitKind::Cgroup, Figure::CgroupLimit),
            (LimitKind::AddressSpace, Figure::AddressLimit),
        ];
        let limits = kinds
            .into_iter()
            .filter_map(|(kind, figure)| Some((kind, self.size(figure, Place::Host)?.bytes)));
        if let Some((kind, bytes)) = limits.min_by_key(|(_, bytes)| *bytes) {
            machine.host.limits.push(Limit {
                kind,
                bytes,
                free_bytes: Some(bytes),
                source: "the log".to_owned(),
                binds: true,
            });
            machine.host.allocatable_bytes = Some(
                machine
                    .host
                    .allocatable_bytes
                    .map_or(bytes, |ram| ram.min(bytes)),
            );
        }
        Some(machine)
    }

    fn target(&self, repaired: Option<Bytes>) -> Option<Target> {
        let ram = self.host.total.map(|ram| ram.bytes);
        let total = self.gpu.total.map(|total| total.bytes);
        let Some(memory) = repaired.or(total).or_else(|| self.implied_total()) else {
            let is_on_the_cpu = self.platform == Platform::Cpu
                && self.runs_on_ggml()
                && self.gpu_failure().is_none();
            return is_on_the_cpu.then(|| Target {
                gpu: Some("none".to_owned()),
                ram,
                ..Target::default()
            });
        };
        let of_its_kind = match self.platform {
            Platform::AmdApu => Some("Radeon 890M"),
            Platform::Apple => Some("Apple M4"),
            Platform::Jetson => Some("Jetson AGX Orin"),
            _ => None,
        };
        let by_its_total = || {
            let total = self.gpu.total.filter(|total| !total.is_estimate())?;
            catalogue::by_total(total.bytes)
                .into_iter()
                .find(|card| card.platform == self.platform)
        };
        let named = self
            .card(self.failed_gpu())
            .map(|card| card.value.name)
            .or(of_its_kind.map(str::to_owned));
        Some(Target {
            gpu: named.or_else(|| by_its_total().map(|card| card.name)),
            count: Some(self.gpu_count()),
            memory: Some(memory),
            ram,
            ..Target::default()
        })
    }
}
