//! The report of `whyoom probe`, and its text.

use schemars::JsonSchema;
use serde::Serialize;

use crate::bytes::Bytes;
use crate::machine::LimitKind;
use crate::machine::snapshot::{Snapshot, Unread};
use crate::machine::survey::{host, tegra};
use crate::machine::{Gpu, Holder, Host, Limit, Machine, Platform, Runtime};
use crate::report::{Finding, SCHEMA, Style, bar, inert};

/// The holders that are shown without `--verbose`.
const FEW: usize = 5;
/// A process with less than this share of RAM is not why memory is short.
const NOTABLE_SHARE: f64 = 0.02;
const BAR_CELLS: usize = 12;

/// What one machine can allocate.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProbeReport {
    pub schema: u32,
    #[serde(flatten)]
    pub machine: Machine,
    /// The operating system and its release.
    pub system: Option<String>,
    /// GPUs that `CUDA_VISIBLE_DEVICES` or its like hides from a new process.
    pub hidden_gpus: Vec<Gpu>,
    /// Traps that are set before anything has failed.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub unread: Vec<Unread>,
}

impl ProbeReport {
    pub fn new(snapshot: &Snapshot, findings: Vec<Finding>) -> Self {
        let survey = snapshot.survey();
        let l4t = tegra::release(snapshot).filter(|_| survey.machine.platform == Platform::Jetson);
        let system = (l4t.map(|(_, release)| format!("L4T {release}")))
            .or_else(|| host::kernel_release(snapshot).map(|release| format!("Linux {release}")))
            .or_else(|| snapshot.system.as_ref()?.os.clone());
        let (machine, hidden_gpus, notes, unread) = (
            survey.machine,
            survey.hidden_gpus,
            survey.notes,
            survey.unread,
        );
        Self {
            schema: SCHEMA,
            machine,
            system,
            hidden_gpus,
            findings,
            notes,
            unread,
        }
    }

    pub fn text(&self, style: Style) -> String {
        let gpus = self
            .machine
            .gpus
            .iter()
            .enumerate()
            .map(|(index, gpu)| gpu_text(&format!("GPU {index}"), gpu, style));
        let mut parts: Vec<_> = gpus.collect();
        parts.extend(
            self.hidden_gpus
                .iter()
                .map(|gpu| gpu_text("Hidden GPU", gpu, style)),
        );
        parts.push(self.host_text(style));
        parts.extend(self.findings.iter().map(|finding| finding.text(style)));
        parts.extend(self.notes.iter().map(|note| style.wrap(0, note)));
        if !self.unread.is_empty() {
            let lines = self
                .unread
                .iter()
                .map(|unread| style.wrap(2, &format!("{}: {}", unread.what, unread.why)));
            parts.push(style.bold("Could not read") + "\n" + &lines.collect::<String>());
        }
        parts.join("\n")
    }

    fn host_text(&self, style: Style) -> String {
        let Host {
            total_bytes,
            allocatable_bytes,
            limits,
            swap,
            holders,
            ..
        } = &self.machine.host;
        let no_gpu =
            (self.machine.gpus.is_empty() && self.hidden_gpus.is_empty()).then_some("no GPU found");
        let about: Vec<_> = self.system.as_deref().into_iter().chain(no_gpu).collect();
        let mut text = heading("Host", &about.join(", "), style);
        text += &room_text(*allocatable_bytes, *total_bytes, limits, style);
        if let Some(swap) = swap {
            let zram = swap
                .zram_bytes
                .map(|zram| format!(", including {zram} of zram (compressed RAM)"))
                .unwrap_or_default();
            text += &style.wrap(
                2,
                &format!("Not counted: {} of swap{zram}.", swap.total_bytes),
            );
        }
        let least = total_bytes
            .filter(|_| !style.verbose)
            .map(|total| total.scale(NOTABLE_SHARE));
        let notable = holders.partition_point(|holder| holder.bytes >= least);
        text + &holders_text(&holders[..notable], style)
    }
}

fn heading(label: &str, about: &str, style: Style) -> String {
    format!("{}  {}", style.bold(label), one_line(about))
        .trim_end()
        .to_owned()
        + "\n"
}

fn one_line(text: &str) -> String {
    inert(text).replace('\n', " ")
}

fn gpu_text(label: &str, gpu: &Gpu, style: Style) -> String {
    let runtime = match gpu.runtime {
        Runtime::Cuda => "CUDA",
        Runtime::Rocm => "ROCm",
        Runtime::Metal => "Metal",
        Runtime::LevelZero => "Level Zero",
        Runtime::Vulkan => "Vulkan",
    };
    let pool = if gpu.draws_on_host() {
        ", shares the host's RAM"
    } else {
        ""
    };
    let mut text = heading(label, &format!("{}, {runtime}{pool}", gpu.name), style);
    text += &room_text(gpu.allocatable_bytes, gpu.total_bytes, &gpu.limits, style);
    if let Some(largest) = gpu.max_allocation_bytes {
        text += &style.wrap(2, &format!("One buffer can be at most {largest}."));
    }
    text + &holders_text(&gpu.holders, style)
}

/// The answer in a sentence, then a row for each limit.
fn room_text(
    allocatable: Option<Bytes>,
    total: Option<Bytes>,
    limits: &[Limit],
    style: Style,
) -> String {
    let amount = match (allocatable, total) {
        (Some(allocatable), Some(total)) => {
            format!("A new process can get {allocatable} of {total}")
        }
        (Some(allocatable), None) => format!("A new process can get {allocatable}"),
        (None, Some(total)) => format!("It has {total}. How much of that is free is not known"),
        (None, None) => "Its memory is not known".to_owned(),
    };
    let binding = limits
        .iter()
        .find(|limit| limit.binds)
        .filter(|_| allocatable.is_some());
    let reason = binding
        .and_then(|limit| meaning(limit.kind))
        .map(|meaning| format!(", limited by {meaning}"));
    let mut text = style.wrap(2, &format!("{amount}{}.", reason.unwrap_or_default()));
    if !limits.is_empty() {
        text += &format!(
            "{}\n",
            style.dim(&format!(
                "    {:<14}{:>11}{:>12}  {:<BAR_CELLS$}  from",
                "limit", "size", "free", "in use"
            ))
        );
    }
    text + &limits
        .iter()
        .map(|limit| limit_row(limit, style))
        .collect::<String>()
}

/// For the limits that are something other than the memory itself.
fn meaning(limit: LimitKind) -> Option<&'static str> {
    Some(match limit {
        LimitKind::Cgroup => "its cgroup's limit",
        LimitKind::CgroupHigh => "its cgroup's memory.high",
        LimitKind::Commit => "the limit on committed memory",
        LimitKind::AddressSpace => "ulimit -v",
        LimitKind::DataSize => "ulimit -d",
        LimitKind::Ttm => "the kernel's TTM page limit",
        LimitKind::Gtt => "the GTT size",
        LimitKind::Kfd => "the driver's limit for ROCm",
        LimitKind::WorkingSet => "what macOS allows the GPU",
        LimitKind::CarveOut => "the VRAM that the BIOS reserves",
        _ => return None,
    })
}

fn limit_row(limit: &Limit, style: Style) -> String {
    let free = limit
        .free_bytes
        .map_or_else(|| "?".to_owned(), |free| free.to_string());
    let used = match limit
        .free_bytes
        .map(|free| (limit.bytes - free).ratio(limit.bytes))
    {
        None => " ".repeat(BAR_CELLS),
        Some(..0.005) => String::new(),
        Some(used) => bar(used, BAR_CELLS),
    };
    let row = format!(
        "{} {:<14}{:>11}{free:>12}",
        if limit.binds { ">" } else { " " },
        limit.kind,
        limit.bytes
    );
    let row = if limit.binds { style.accent(&row) } else { row };
    format!(
        "  {row}  {used:·<BAR_CELLS$}  {}\n",
        style.dim(&one_line(&limit.source))
    )
}

fn holders_text(holders: &[Holder], style: Style) -> String {
    let row = |holder: &Holder| {
        let size = holder
            .bytes
            .map_or_else(|| "?".to_owned(), |bytes| bytes.to_string());
        let container = holder
            .container
            .as_ref()
            .map(|id| format!(", container {id}"))
            .unwrap_or_default();
        let row = format!(
            "  {size:>12}  {} (pid {}{container})",
            one_line(&holder.name),
            holder.pid
        );
        match &holder.hint {
            Some(hint) if row.len() + hint.len() + 2 > style.width => {
                format!("{row}\n{}", style.wrap(16, hint))
            }
            Some(hint) => format!("{row}: {hint}\n"),
            None => row + "\n",
        }
    };
    let shown = if style.verbose {
        holders.len()
    } else {
        holders.len().min(FEW)
    };
    let more = match holders.len() - shown {
        0 => String::new(),
        more => format!("{:16}and {more} more; --verbose lists them\n", ""),
    };
    if holders.is_empty() {
        more
    } else {
        "  Used by\n".to_owned() + &holders[..shown].iter().map(row).collect::<String>() + &more
    }
}
