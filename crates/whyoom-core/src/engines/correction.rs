//! How far a log showed our estimates to be off.

use super::Device;
use crate::bytes::Bytes;

#[derive(Clone, Copy, Debug, Default)]
pub struct Correction {
    /// Stated ÷ estimated.
    pub weights: Option<f64>,
    /// The stated weights were only those of the layers on the GPU, so the whole is still an estimate.
    pub is_of_some_layers: bool,
    pub compute: Option<f64>,
    pub free: Option<Bytes>,
    pub pool_gain: Bytes,
    pub pool_loss: Bytes,
    pub pool_stated: bool,
}

/// How much of an estimate's error is left once a log has anchored it: a rewrite still moves it.
const ANCHORED: f64 = 0.25;

impl Correction {
    pub fn apply(&self, device: &mut Device, [weights, compute, overhead]: [f64; 3]) {
        device.weights_bytes = device.weights_bytes.scale(self.weights.unwrap_or(1.0));
        device.compute_bytes = device.compute_bytes.scale(self.compute.unwrap_or(1.0));
        let left = |stated: bool| {
            if stated || self.pool_stated {
                ANCHORED
            } else {
                1.0
            }
        };
        let is_stated = self.weights.is_some() && !self.is_of_some_layers;
        let weights = if is_stated || self.pool_stated {
            0.0
        } else {
            weights
        };
        device.estimate([
            weights,
            compute * left(self.compute.is_some()),
            overhead * left(false),
        ]);
    }
}
