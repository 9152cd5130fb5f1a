//! MLX and plain PyTorch, which set nothing aside: the cache grows with the request.

use super::{Device, Job, Sum, grouped};
use super::{paged, runtime, shards};
use crate::account::Stage;
use crate::bytes::Bytes;

const USUAL_REQUEST: u64 = 8192;

/// `step` is the default number of tokens computed at once, if a prompt is not computed whole.
pub fn sum(job: &Job, step: Option<u64>) -> Sum {
    let context = job.count(job.settings.context, job.shape.context.min(USUAL_REQUEST));
    let chunked = step.is_some();
    let batch_tokens = step.map_or(context, |step| {
        job.count(job.settings.batch_tokens, step).min(context)
    });
    let model_weights = shards::model_weights(job);
    let states = job
        .shape
        .layers
        .iter()
        .map(|layer| paged::state_bytes(layer, shards::Ranks::of(job), 4));
    let card = job.cards.first();
    let mut device = Device {
        weights_bytes: model_weights
            + job.extras.adapters
            + job
                .extras
                .draft
                .iter()
                .map(|draft| draft.weights_bytes())
                .sum(),
        kv_bytes: job
            .model
            .kv_bytes(context, paged::cache_element(job, false)),
        state_bytes: states.sum(),
        compute_bytes: runtime::forward(job, batch_tokens, 1)
            + runtime::expert_workspace(job, batch_tokens, 1),
        overhead_bytes: card
            .map(|card| runtime::outside(card, 1))
            .map_or(Bytes::mib(512), |outside| outside.at_start + outside.later),
        ..card.map(|card| card.account()).unwrap_or_default()
    };
    job.settle(&mut device, [0.5, 0.3]);
    let request_bytes = device.kv_bytes;
    let mut sum = Sum {
        context,
        batch_tokens,
        chunked,
        model_weights,
        request_bytes,
        ..Sum::default()
    };
    if job.settings.context.is_none() {
        sum.assume(format!(
            "The KV cache grows with use. This is for one request of {} tokens.",
            grouped(context)
        ));
    }
    let Some(card) = card else {
        return Sum {
            host: device,
            ..sum
        };
    };
    let what = format!(
        "With a request of {} tokens, the model needs",
        grouped(context)
    );
    sum.checks
        .push(paged::weights_load(card, &device, device.overhead_bytes));
    sum.checks.push(
        card.holds(Stage::Serving, (&what, device.used()))
            .give_or_take(device.error()),
    );
    sum.concurrency = Some((card.free + request_bytes - device.used()).ratio(request_bytes));
    sum.host.overhead_bytes = Bytes::mib(512);
    sum.host.estimate([0.0, 0.0, 0.5]);
    sum.gpus.push(device);
    sum
}
