//! Draws a fit on a terminal: the verdict, a stacked bar for each device, then what to type.

use super::Fit;
use super::parts::Segment;
use super::setups::Setup;
use crate::bytes::Bytes;
use crate::ledger::{Device, Verdict, grouped};
use crate::report::{Style, inert};

const BAR_CELLS: usize = 60;
/// One for each of a device's segments.
const MARKS: [char; 6] = ['█', '▓', '▚', '▒', '░', '▞'];

impl Fit {
    pub(super) fn styled_headline(&self, style: Style) -> String {
        match self.verdict {
            Verdict::Fits => style.good(self.headline()),
            Verdict::DoesNotFit => style.bad(self.headline()),
            Verdict::Tight | Verdict::Spills | Verdict::Unknown => style.accent(self.headline()),
        }
    }

    pub fn text(&self, style: Style) -> String {
        let headline = self.styled_headline(style);
        let cause = self
            .cause
            .map(|cause| format!("  {}", style.dim(&cause.to_string())));
        let mut text = format!("{headline}{}\n", cause.unwrap_or_default());
        if self.verdict != Verdict::Fits {
            text += &style.wrap(0, &self.summary);
        }
        if !self.devices.is_empty() {
            text += &format!("\n{}", style.wrap(2, &self.subject()));
            text.extend(
                self.accounts(style.verbose)
                    .iter()
                    .map(|(title, device)| account(style, title, device)),
            );
            text += &self
                .capacity()
                .map_or(String::new(), |line| format!("\n{}", style.wrap(2, &line)));
        }
        for (index, rewrite) in self.rewrites.iter().enumerate() {
            text += &format!(
                "\n{}\n",
                style.bold(style.wrap(0, &self.rewrite_title(index)).trim_end())
            );
            text += &format!(
                "{}\n",
                style.dim(
                    style
                        .wrap(2, &format!("Cost: {}.", rewrite.cost))
                        .trim_end()
                )
            );
            text += &command(style, &rewrite.command);
        }
        text + &section(style, self.advice_title(), &self.advice)
            + &section(style, "Assumed", &self.unsaid())
    }
}

pub fn account(style: Style, title: &str, device: &Device) -> String {
    let mut text = format!("\n  {}\n", style.bold(&title.replace('\n', " ")));
    if device.budget_bytes.is_some() {
        text += &bar(style, device);
    }
    let segments = device.segments().into_iter().zip(MARKS);
    for (
        Segment {
            label,
            bytes,
            range,
        },
        mark,
    ) in segments.filter(|(segment, _)| segment.bytes > Bytes::ZERO)
    {
        let range = range.map_or(String::new(), |[low, high]| {
            style.dim(&format!("   estimate: {low} to {high}"))
        });
        text += &format!("  {mark} {label:<9}{bytes:>11}{range}\n");
    }
    text
}

/// The segments end to end, dots for what is free, and under them a mark at the limit.
fn bar(style: Style, device: &Device) -> String {
    let cells = BAR_CELLS.min(style.width.saturating_sub(4)).max(10);
    let size = device.bar_size();
    let column = |bytes: Bytes| {
        (bytes.ratio(size.max(device.used() + device.gpu_bytes)) * cells as f64).round() as usize
    };
    let (mut marks, mut sum) = (Vec::new(), Bytes::ZERO);
    for (segment, mark) in device.segments().iter().zip(MARKS) {
        sum += segment.bytes;
        marks.resize(column(sum).max(marks.len()), mark);
    }
    marks.resize(column(size).max(marks.len()), '·');
    let (within, beyond) = marks.split_at(column(size));
    // Where the account overflows, a line marks the end of the memory.
    let edge = if beyond.is_empty() { "" } else { "│" };
    let mut text = format!(
        "  {}{edge}{}\n",
        String::from_iter(within),
        style.bad(&String::from_iter(beyond))
    );
    if let Some(budget) = device.budget_bytes {
        let (at, label) = (
            column(budget).clamp(1, cells),
            inert(&format!("{}: {budget}", device.limit)),
        );
        let line = if label.len() < at {
            format!("{label:>0$} ▲", at - 2)
        } else {
            format!("{:>at$} {label}", "▲")
        };
        text += &format!("  {}\n", style.accent(&line));
    }
    text
}

/// A command of several lines is not indented, since that would break a here-document or a manifest.
pub(super) fn command(style: Style, command: &str) -> String {
    let margin = if command.contains('\n') { "" } else { "  " };
    command
        .lines()
        .map(|line| format!("{margin}{}\n", style.command(line)))
        .collect()
}

/// What a set-up gives, and its command.
pub(super) fn setup(style: Style, title: &str, setup: &Setup) -> String {
    let Setup {
        engine,
        quantisation,
        weights_bytes,
        ..
    } = setup;
    let demand = demand(setup.users, setup.context);
    let note = setup
        .note
        .as_ref()
        .map_or(String::new(), |note| format!("; {note}"));
    let details = style.wrap(
        2,
        &format!("{engine}, {quantisation}, {weights_bytes}, {demand}{note}"),
    );
    format!(
        "\n{}\n{}\n{}",
        style.bold(title),
        style.dim(details.trim_end()),
        command(style, &setup.command)
    )
}

pub(super) fn demand(users: u64, context: u64) -> String {
    match users {
        1 => format!("a context of {} tokens", grouped(context)),
        _ => format!("{users} users of {} tokens each", grouped(context)),
    }
}

pub(super) fn section(style: Style, title: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| style.bullet(line)).collect();
    if body.is_empty() {
        body
    } else {
        format!("\n{}\n{body}", style.bold(title))
    }
}
