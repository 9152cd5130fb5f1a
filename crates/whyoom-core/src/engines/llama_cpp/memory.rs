//! llama.cpp: everything is allocated whole at start, after `--fit` has adjusted what the user left unset.

use super::place::{self, Placement};
use super::{Build, KOBOLDCPP, PYTHON, Run, is_server};
use crate::account::Stage;
use crate::bytes::Bytes;
use crate::cause::Cause;
use crate::engine::Version;
use crate::engines::{Check, Device, Ground, Job, Sum, VisibleGpu, grouped, largest, paged};
use crate::model::Role;

/// What the engine may change by itself to make room.
pub struct AutoFit {
    pub context: bool,
    pub layers: bool,
    /// Experts go to RAM before whole layers do.
    pub experts: bool,
    /// What it leaves free on each device; the last stands for the rest.
    pub margins: Vec<Bytes>,
    /// What it sets aside on each GPU in place of the real compute buffer.
    pub estimate: Option<Bytes>,
}

pub fn sum(job: &Job) -> Sum {
    let (build, settings) = (Build::of(job.version), job.settings);
    let fits = build.fits
        && settings.auto_fit != Some(false)
        && ![&KOBOLDCPP, &PYTHON].contains(&job.launch.program);
    let placed = settings.gpu_layers.is_some()
        || (settings.tensor_split.is_some() && job.cards.len() > 1)
        || settings.tensor_overrides.is_some()
        || settings.cpu_expert_layers.is_some_and(|layers| layers > 0);
    let auto_fit = AutoFit {
        context: fits && settings.context.is_none(),
        layers: fits && !placed,
        experts: true,
        margins: margins(job),
        estimate: None,
    };
    let mut run = Run::of(job, build);
    if matches!(job.version, Version::Release(..)) && auto_fit.context {
        run.context *= run.streams();
    }
    if run.value_bytes < 2.0 && !run.flash {
        return Sum::refused(
            Cause::NotMemory,
            "A quantised V cache needs flash attention.".to_owned(),
        );
    }
    let default_layers = if build.eager_defaults && job.launch.program != &PYTHON {
        u64::MAX
    } else {
        0
    };
    let mut sum = load(
        job,
        run,
        settings.gpu_layers.unwrap_or(default_layers),
        &auto_fit,
    );
    if job.cards.len() > 1 && matches!(settings.split_mode.as_deref(), Some("row" | "tensor")) {
        sum.assume("Splitting by rows or tensors is sized as a split by layers, so the size on each GPU is rough.");
    }
    if build.four_slots && is_server(job.launch.program) && settings.host_cache != Some(Bytes::ZERO)
    {
        let most = settings.host_cache.unwrap_or(Bytes::gib(8));
        sum.assume(format!(
            "The server's prompt cache may later take up to {most} more of RAM (--cache-ram)."
        ));
    }
    sum
}

/// `--fit-target`
pub fn margins(job: &Job) -> Vec<Bytes> {
    let asked = job
        .settings
        .fit_margin_mib
        .iter()
        .flatten()
        .map(|mib| Bytes::mib(1).scale(*mib));
    Some(asked.collect::<Vec<_>>())
        .filter(|margins| !margins.is_empty())
        .unwrap_or(vec![Bytes::gib(1)])
}

/// The sum for `run` with `layers` on the GPUs, once the engine has made room as `auto_fit` allows.
pub fn load(job: &Job, mut run: Run, layers: u64, auto_fit: &AutoFit) -> Sum {
    let mut placement = Placement::new(
        job,
        &run,
        layers,
        job.settings.cpu_expert_layers.unwrap_or(0),
    );
    let asked = run.context;
    if auto_fit.context && !auto_fit.leaves_margin(job, &run, &placement) {
        let (step, least) = (
            256 * run.streams(),
            job.count(job.settings.fit_min_context, 4096).min(asked),
        );
        let steps = largest(asked / step, |steps| {
            auto_fit.leaves_margin(
                job,
                &Run {
                    context: steps * step,
                    ..run
                },
                &placement,
            )
        });
        run.context = steps.map_or(least, |steps| least.max(steps * step));
    }
    let mut checks = Vec::new();
    if auto_fit.layers && !job.cards.is_empty() {
        let whole = place::accounts(job, &run, &placement);
        if !auto_fit.leaves_margin(job, &run, &placement) {
            placement = auto_fit.spill(job, &run);
        }
        checks.push(auto_fit.spill_check(job, &whole, &placement));
    }
    let mut sum = summed(job, &run, &placement, checks);
    if run.context < asked {
        sum.assume(format!(
            "No context was set, so --fit shortens it from {} tokens to {}.",
            grouped(asked),
            grouped(run.context)
        ));
    }
    let all = placement.gpus.len();
    if !auto_fit.layers && !job.cards.is_empty() && placement.on_gpus() < all {
        sum.assume(format!(
            "As launched, {} of {all} layers are on the GPU; the rest run on the CPU.",
            placement.on_gpus()
        ));
    }
    sum
}

impl AutoFit {
    fn margin(&self, device: usize) -> Bytes {
        self.margins
            .get(device)
            .or(self.margins.last())
            .copied()
            .unwrap_or_default()
    }

    /// What the engine sees as needed and as available, over all GPUs. It counts neither its scratch pool nor the host.
    fn balance(&self, job: &Job, devices: &[Device]) -> (Bytes, Bytes) {
        let counted = |device: &Device| {
            let compute = self.estimate.unwrap_or(device.compute_bytes);
            device.used() - device.overhead_bytes - device.compute_bytes + compute
        };
        if job.cards.is_empty() {
            return (
                counted(&devices[0]),
                job.machine.host.total_bytes.unwrap_or(Bytes(u64::MAX)) - self.margin(0),
            );
        }
        let used = |index: &usize| {
            job.settings.split_mode.as_deref() != Some("none")
                || devices[*index].overhead_bytes > Bytes::ZERO
        };
        let room = |index: usize| {
            job.cards[index].free
                - crate::engines::context_bytes(&job.cards[index])
                - self.margin(index)
        };
        let gpus = (0..job.cards.len()).filter(used);
        (
            gpus.clone().map(|index| counted(&devices[index])).sum(),
            gpus.map(room).sum(),
        )
    }

    fn leaves_margin(&self, job: &Job, run: &Run, placement: &Placement) -> bool {
        let (needs, has) = self.balance(job, &place::accounts(job, run, placement));
        needs <= has
    }

    /// The most that the GPUs hold within their margins.
    fn spill(&self, job: &Job, run: &Run) -> Placement {
        let layers = job.shape.layers.len() as u64;
        let host_experts = if self.experts && job.shape.has_experts() {
            layers
        } else {
            0
        };
        let with_experts = |kept: u64| Placement::new(job, run, layers + 1, layers + 1 - kept);
        if let Some(kept) = largest(host_experts, |kept| {
            self.leaves_margin(job, run, &with_experts(kept))
        }) {
            return with_experts(kept);
        }
        let count = largest(layers, |count| {
            self.leaves_margin(job, run, &Placement::new(job, run, count, host_experts))
        });
        Placement::new(job, run, count.unwrap_or(0), host_experts)
    }

    fn spill_check(&self, job: &Job, whole: &[Device], placement: &Placement) -> Check {
        let (needs, has) = self.balance(job, whole);
        let all = placement.gpus.len();
        let moved = match all - placement.on_gpus() {
            0 => format!(
                "The experts of {} layers will stay in RAM, which is slower.",
                placement.host_experts
            ),
            left => format!("{left} of {all} layers will run on the CPU, which is much slower."),
        };
        let needs = ("To run fully on the GPU it needs", needs);
        // A context that the engine chose fills the room by design.
        let error = if self.context {
            Bytes::ZERO
        } else {
            whole[..job.cards.len()].iter().map(Device::error).sum()
        };
        Check::new(
            Ground::Only(Cause::CpuSpill),
            needs,
            ("the engine will use only", has),
        )
        .give_or_take(error)
        .or_else(moved)
    }
}

fn summed(job: &Job, run: &Run, placement: &Placement, mut checks: Vec<Check>) -> Sum {
    let mut gpus = place::accounts(job, run, placement);
    let host = gpus.pop().unwrap_or_default();
    if checks.is_empty() {
        checks = gpu_checks(job, &gpus);
    } else {
        level(&job.cards, &mut gpus);
    }
    let loaded = job
        .parts
        .iter()
        .filter(|part| part.role != Role::Vision || !job.model.tensors.is_empty());
    let streams = run.streams();
    Sum {
        model_weights: loaded.map(|part| part.bytes).sum(),
        mapped: job.settings.mmap != Some(false) && job.settings.mlock != Some(true),
        context: if streams == 1 {
            run.context
        } else {
            run.slot_cells(None)
        },
        context_slots: streams,
        request_bytes: gpus
            .iter()
            .chain([&host])
            .map(|device| device.kv_bytes)
            .sum::<Bytes>()
            / streams,
        kv_tokens: Some(run.cells(None)),
        concurrency: Some(streams as f64),
        sequences: run.slots,
        batch_tokens: run.micro_batch,
        chunked: true,
        gpus,
        host,
        checks,
        ..Sum::default()
    }
}

/// An engine that places layers itself fills each GPU to its margin, where we split them by count. This moves the
/// difference, as weights, from the GPUs that we overfilled to those with room.
fn level(cards: &[VisibleGpu], gpus: &mut [Device]) {
    let (used, free): (Bytes, Bytes) = (
        gpus.iter().map(Device::used).sum(),
        cards.iter().map(|card| card.free).sum(),
    );
    if cards
        .iter()
        .zip(&*gpus)
        .any(|(card, gpu)| gpu.used() > card.free)
    {
        for (card, gpu) in cards.iter().zip(gpus) {
            gpu.weights_bytes =
                used.scale(card.free.ratio(free)) - (gpu.used() - gpu.weights_bytes);
            gpu.weights_bytes_range = None;
        }
    }
}

/// Weights, cache and compute buffer are allocated in that order.
fn gpu_checks(job: &Job, gpus: &[Device]) -> Vec<Check> {
    let mut checks = Vec::new();
    for (card, gpu) in job.cards.iter().zip(gpus) {
        let stage = if gpu.used() - gpu.compute_bytes > card.free {
            Stage::Cache
        } else {
            Stage::Compute
        };
        let whole = card.holds(
            stage,
            (
                "With its KV cache and compute buffer, the model needs",
                gpu.used(),
            ),
        );
        checks.extend([
            paged::weights_load(card, gpu, gpu.overhead_bytes),
            whole.give_or_take(gpu.error()),
        ]);
    }

    checks
}
