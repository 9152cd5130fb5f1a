//! Figures that a log states, which replace our estimates and follow the launch through a rewrite.

use super::Ledger;
use crate::bytes::Bytes;
use crate::engines::{Correction, VisibleGpu, context_bytes};
use crate::launch::Remedy;

/// Each is for one device, under the launch as it stands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stated {
    /// The device's place among those that the engine sees.
    pub position: usize,
    /// The layers that were on GPUs when the weights were counted.
    pub gpu_layers: Option<u64>,
    pub weights: Option<Bytes>,
    pub activation_peak: Option<Bytes>,
    /// What a step had taken when it was refused.
    pub least_activation_peak: Option<Bytes>,
    /// Free memory before the engine started.
    pub free: Option<Bytes>,
    /// That figure was taken with the engine's own context already on the device.
    pub is_free_net: bool,
    /// The cache pool of a paged engine, in GiB as printed: it may be negative.
    pub kv_pool_gib: Option<f64>,
    /// That pool in tokens, where its size is not given.
    pub kv_tokens: Option<u64>,
}

impl Ledger<'_> {
    pub fn with_stated(mut self, stated: Stated) -> Self {
        self.has_run = true;
        let cards = VisibleGpu::all(self.launch, self.machine, None);
        let context = cards
            .first()
            .filter(|_| stated.is_free_net)
            .map(context_bytes);
        self.correction = Correction {
            free: stated.free.map(|free| free + context.unwrap_or_default()),
            ..Correction::default()
        };
        let plan = self.plan_after(stated.gpu_layers.map(Remedy::GpuLayers).as_slice());
        let device = plan.sum.gpus.get(stated.position);
        let device = device.unwrap_or(plan.sum.first());
        let ratio = |stated: Option<Bytes>, ours: Bytes| {
            stated
                .filter(|_| ours > Bytes::ZERO)
                .map(|stated| stated.ratio(ours))
        };
        self.correction.weights = ratio(stated.weights, device.weights_bytes);
        self.correction.is_of_some_layers = stated
            .gpu_layers
            .is_some_and(|placed| placed <= self.model.shape.layers.len() as u64);
        self.correction.compute = ratio(stated.activation_peak, device.compute_bytes).or(ratio(
            stated.least_activation_peak,
            device.compute_bytes,
        )
        .filter(|ratio| *ratio > 1.0));
        let by_tokens = stated.kv_tokens.map(|tokens| {
            plan.sum.request_bytes.as_gib() * tokens as f64 / plan.sum.context.max(1) as f64
        });
        if let Some(pool) = stated
            .kv_pool_gib
            .or(by_tokens)
            .filter(|_| plan.sum.share.is_some())
        {
            self.anchor_pool(pool);
        }
        self
    }

    /// Our own pool may be negative too, so it is measured with a loan that lifts it above zero.
    fn anchor_pool(&mut self, stated_gib: f64) {
        let loan = Bytes::gib(4096);
        self.correction.pool_gain = loan;
        let pools = self
            .plan()
            .sum
            .gpus
            .into_iter()
            .map(|gpu| gpu.kv_bytes + gpu.state_bytes);
        // A pool that the loan does not reach is fixed by a flag, and needs no anchor.
        let ours = pools
            .min()
            .filter(|pool| *pool > loan / 2)
            .map(|pool| pool.as_gib() - loan.as_gib());
        let offset = ours.map_or(0.0, |ours| stated_gib - ours);
        (self.correction.pool_gain, self.correction.pool_loss) =
            (Bytes::from_gib(offset), Bytes::from_gib(-offset));
        self.correction.pool_stated = ours.is_some();
    }
}
