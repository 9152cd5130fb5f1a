//! What an engine will allocate, the conditions under which it starts, and the verdict on them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::account::Stage;
use crate::bytes::Bytes;
use crate::cause::Cause;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fits,
    Tight,
    Spills,
    DoesNotFit,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Gpu,
    #[default]
    Host,
}

/// One device's account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Device {
    pub name: String,
    pub kind: Kind,
    pub total_bytes: Option<Bytes>,
    /// What the engine may use here.
    pub budget_bytes: Option<Bytes>,
    /// What sets the budget.
    pub limit: String,
    pub weights_bytes: Bytes,
    pub kv_bytes: Bytes,
    pub state_bytes: Bytes,
    pub compute_bytes: Bytes,
    /// The runtime's context, communication buffers and graphs.
    pub overhead_bytes: Bytes,
    /// Each estimate's lowest and highest likely value; `null` where the figure is exact.
    pub weights_bytes_range: Option<[Bytes; 2]>,
    pub kv_bytes_range: Option<[Bytes; 2]>,
    pub compute_bytes_range: Option<[Bytes; 2]>,
    pub overhead_bytes_range: Option<[Bytes; 2]>,
    /// On a host whose RAM the GPU shares, what the GPU takes of it.
    pub gpu_bytes: Bytes,
    /// Its place among the GPUs that the engine can see.
    #[serde(skip)]
    pub position: usize,
}

impl Device {
    /// What a check on this device stands for, at this stage.
    pub fn at(&self, stage: Stage) -> Ground {
        Ground::Shortage {
            gpu: (self.kind == Kind::Gpu).then_some(self.position),
            stage,
        }
    }

    pub fn used(&self) -> Bytes {
        self.weights_bytes
            + self.kv_bytes
            + self.state_bytes
            + self.compute_bytes
            + self.overhead_bytes
    }

    /// Gives the weights, compute and overhead ranges of these fractions of themselves.
    pub fn estimate(&mut self, [weights, compute, overhead]: [f64; 3]) {
        self.weights_bytes_range = range(self.weights_bytes, self.weights_bytes.scale(weights));
        self.compute_bytes_range = range(self.compute_bytes, self.compute_bytes.scale(compute));
        self.overhead_bytes_range = range(self.overhead_bytes, self.overhead_bytes.scale(overhead));
    }

    /// Takes a pool that is whatever the estimates leave.
    pub fn fill(&mut self, pool: Bytes, error: Bytes) {
        (self.kv_bytes, self.kv_bytes_range) = (pool, range(pool, error));
    }

    /// How far off the sum may be, the estimates' errors being independent.
    pub fn error(&self) -> Bytes {
        let ranges = [
            self.weights_bytes_range,
            self.compute_bytes_range,
            self.overhead_bytes_range,
        ];
        let squares = ranges
            .iter()
            .flatten()
            .map(|[low, high]| ((*high - *low).0 as f64 / 2.0).powi(2));
        Bytes::from_f64(squares.sum::<f64>().sqrt())
    }
}

fn range(value: Bytes, error: Bytes) -> Option<[Bytes; 2]> {
    (error > Bytes::ZERO).then(|| [value - error, value + error])
}

/// What it means when a check fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// A GPU, or else the host, is short at this stage. Its account says which term is to blame.
    Shortage { gpu: Option<usize>, stage: Stage },
    /// It has one meaning, such as a container's limit.
    Only(Cause),
}

/// A condition for the launch to work: `what` needs no more than `within` has.
#[derive(Clone, Debug)]
pub struct Check {
    pub ground: Ground,
    pub what: String,
    pub needs: Bytes,
    pub within: String,
    pub has: Bytes,
    pub error: Bytes,
    /// What the engine does instead of failing, if it carries on.
    pub fallback: Option<String>,
    /// A smaller share for the engine would ease it.
    pub follows_share: bool,
}

impl Check {
    pub fn new(
        ground: Ground,
        (what, needs): (impl Into<String>, Bytes),
        (within, has): (impl Into<String>, Bytes),
    ) -> Self {
        Self {
            ground,
            what: what.into(),
            needs,
            within: within.into(),
            has,
            error: Bytes::ZERO,
            fallback: None,
            follows_share: false,
        }
    }

    pub fn give_or_take(self, error: Bytes) -> Self {
        Self { error, ..self }
    }

    pub fn or_else(self, fallback: impl Into<String>) -> Self {
        Self {
            fallback: Some(fallback.into()),
            ..self
        }
    }

    pub fn following_share(self) -> Self {
        Self {
            follows_share: true,
            ..self
        }
    }

    pub fn verdict(&self) -> Verdict {
        match (self.needs > self.has, self.fallback.is_some()) {
            (true, true) => Verdict::Spills,
            (true, false) => Verdict::DoesNotFit,
            (false, _) if self.has - self.needs < self.error => Verdict::Tight,
            (false, _) => Verdict::Fits,
        }
    }

    pub fn is_close(&self) -> bool {
        Bytes(self.needs.0.abs_diff(self.has.0)) < self.error
    }

    pub fn sentence(&self, in_doubt: bool) -> String {
        let Self {
            what,
            needs,
            within,
            has,
            error,
            ..
        } = self;
        let mut sentence = format!("{what} {needs}, and {within} {has}.");
        if *needs > *has {
            sentence.extend(self.fallback.iter().map(|fallback| format!(" {fallback}")));
        }
        if in_doubt {
            sentence += &format!(
                " The difference is within the estimate's error ({error}), so it could go either way."
            );
        }
        sentence
    }
}

/// An engine's arithmetic, before it is judged.
#[derive(Clone, Debug, Default)]
pub struct Sum {
    /// The GPUs in use, in order.
    pub gpus: Vec<Device>,
    pub host: Device,
    /// The whole model, as loaded.
    pub model_weights: Bytes,
    /// The host's weights are mapped from their file, so the kernel can drop and reread them.
    pub mapped: bool,
    /// Processes that talk through `/dev/shm`.
    pub ranks: u64,
    /// In the order in which the engine meets them.
    pub checks: Vec<Check>,
    /// A verdict that is not a comparison of sizes.
    pub ruling: Option<(Verdict, Option<Cause>, String)>,
    /// The longest request that the launch is set up for.
    pub context: u64,
    /// How many such requests the engine's context setting is the total of; 0 is 1.
    pub context_slots: u64,
    /// The cache that one such request needs on the poorest device.
    pub request_bytes: Bytes,
    /// The capacity that the engine prints.
    pub kv_tokens: Option<u64>,
    /// Full-length requests that the cache holds.
    pub concurrency: Option<f64>,
    /// The engine's share of memory, requests at once and tokens in a step, as set or by default.
    pub share: Option<f64>,
    pub sequences: u64,
    pub batch_tokens: u64,
    /// A long prompt is computed in steps of `batch_tokens`.
    pub chunked: bool,
    /// The share that it would take by default, where that depends on the machine.
    pub default_share: Option<f64>,
    pub assumptions: Vec<String>,
}

impl Sum {
    pub fn refused(cause: Cause, reason: String) -> Self {
        Self {
            ruling: Some((Verdict::DoesNotFit, Some(cause), reason)),
            ..Self::default()
        }
    }

    pub fn unknown(reason: &str) -> Self {
        let ruling = Some((Verdict::Unknown, None, reason.to_owned()));
        Self {
            ruling,
            assumptions: vec![reason.to_owned()],
            ..Self::default()
        }
    }

    /// The first GPU, or the host if none is in use.
    pub fn first(&self) -> &Device {
        self.gpus.first().unwrap_or(&self.host)
    }

    pub fn assume(&mut self, assumption: impl Into<String>) {
        self.assumptions.push(assumption.into());
    }
}
