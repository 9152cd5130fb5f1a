//! The sentences and accounts of a fit, as the terminal and the page both show them.

use super::{Fit, ModelUsed};
use crate::bytes::Bytes;
use crate::ledger::{Device, Kind, Verdict, grouped};
use crate::model::Basis;

/// One kind of memory in a bar.
pub struct Segment {
    pub label: &'static str,
    pub bytes: Bytes,
    pub range: Option<[Bytes; 2]>,
}

impl Fit {
    pub fn headline(&self) -> &'static str {
        match self.verdict {
            Verdict::Fits => "It fits.",
            Verdict::Tight => "It is tight: it may or may not fit.",
            Verdict::Spills => "It starts, but it does not fully fit.",
            Verdict::DoesNotFit => "It does not fit.",
            Verdict::Unknown => "whyoom cannot tell.",
        }
    }

    /// The engine and the model.
    pub fn subject(&self) -> String {
        let version = self
            .engine
            .version
            .as_ref()
            .or(self.engine.assumed_version.as_ref());
        let version = version.map_or(String::new(), |version| format!(" {version}"));
        format!(
            "{}{version} with {}",
            self.engine.name,
            self.model.described()
        )
    }

    /// Devices with their titles. GPUs with equal accounts come once, and the host only if it matters.
    pub fn accounts(&self, verbose: bool) -> Vec<(String, &Device)> {
        let mut accounts = Vec::new();
        let mut first = 0;
        for alike in self.devices.chunk_by(|one, next| one == next) {
            let device = &alike[0];
            let title = match (device.kind, alike.len()) {
                (Kind::Host, _) => "Host RAM".to_owned(),
                (Kind::Gpu, 1) => format!("GPU {first}: {}", device.name).replace(": GPU", ""),
                (Kind::Gpu, count) => format!(
                    "GPUs {first} to {}, each: {}",
                    first + count - 1,
                    device.name
                ),
            };
            let total = device
                .total_bytes
                .map_or(String::new(), |total| format!(", {total}"));
            let crowded = device
                .budget_bytes
                .is_some_and(|budget| device.used() + device.gpu_bytes > budget.scale(0.75));
            let holds_model = device.weights_bytes + device.kv_bytes
                > self.model.weights_bytes.unwrap_or_default() / 5;
            if device.kind == Kind::Gpu || first == 0 || crowded || holds_model || verbose {
                accounts.push((title + &total, device));
            }
            first += alike.len();
        }
        accounts
    }

    pub fn capacity(&self) -> Option<String> {
        let mut sentences = Vec::new();
        if let Some((requests, context)) = self
            .max_concurrency
            .zip(self.context)
            .filter(|_| self.verdict <= Verdict::Tight)
        {
            let plural = if requests == 1.0 { "" } else { "s" };
            sentences.push(format!(
                "The KV cache holds {requests} request{plural} of {} tokens at once.",
                grouped(context)
            ));
        }
        sentences.extend(self.max_context.map(|tokens| {
            format!(
                "The longest context that fits is {} tokens.",
                grouped(tokens)
            )
        }));
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    pub fn rewrite_title(&self, index: usize) -> String {
        let purpose = if self.verdict == Verdict::Tight {
            "For more room,"
        } else {
            "To make it fit,"
        };
        format!(
            "{} {}",
            if index == 0 { purpose } else { "Or" },
            listed(&self.rewrites[index].changes)
        )
    }

    pub fn advice_title(&self) -> &'static str {
        if self.rewrites.is_empty() {
            "No change of flags is enough. Instead"
        } else {
            "Other options"
        }
    }

    /// The assumptions that the summary does not state.
    pub fn unsaid(&self) -> Vec<String> {
        self.assumptions
            .iter()
            .filter(|line| **line != self.summary)
            .cloned()
            .collect()
    }
}

impl Device {
    pub fn segments(&self) -> [Segment; 6] {
        let segment = |label, bytes, range| Segment {
            label,
            bytes,
            range,
        };
        [
            segment("weights", self.weights_bytes, self.weights_bytes_range),
            segment("KV cache", self.kv_bytes, self.kv_bytes_range),
            segment("state", self.state_bytes, None),
            segment("compute", self.compute_bytes, self.compute_bytes_range),
            segment("overhead", self.overhead_bytes, self.overhead_bytes_range),
            segment("the GPU", self.gpu_bytes, None),
        ]
    }

    /// Where its bar ends, unless the segments run past that.
    pub fn bar_size(&self) -> Bytes {
        self.budget_bytes
            .filter(|_| self.kind == Kind::Host)
            .or(self.total_bytes)
            .unwrap_or_default()
    }
}

impl ModelUsed {
    pub fn described(&self) -> String {
        let parameters = match self.parameters.unwrap_or(0) as f64 {
            count @ 1e9.. => format!("{:.1} B", count / 1e9),
            count => format!("{:.0} M", count / 1e6),
        };
        let basis = match self.basis {
            Some(Basis::TensorHeaders) => "its tensor headers",
            Some(Basis::Config) => "its config",
            _ => "the catalogue",
        };
        let format = self
            .quantisation
            .as_ref()
            .map_or(String::new(), |name| format!(" in {name}"));
        format!(
            "{} ({parameters} parameters{format}, from {basis})",
            self.id.as_deref().unwrap_or_default()
        )
    }
}

/// `a`, `a and b`, `a, b and c`.
pub(super) fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
