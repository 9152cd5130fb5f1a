//! The slider, which edits a command's context.

use serde::Serialize;
use whyoom_core::internal::{Fit, Member, Remedy};

/// Lengths are tokens for one request.
#[derive(Serialize)]
pub struct Slider {
    own: u64,
    most: u64,
    /// How many requests the command's own figure is the total of.
    slots: u64,
    /// The command with the slider's context, if that is not its own.
    pub command: Option<String>,
}

impl Slider {
    /// `None` if the command has no way to say another context.
    pub fn of(member: &Member, fit: &Fit, chosen: Option<u64>) -> Option<Self> {
        let (own, slots) = (fit.context?, fit.request.slots);
        let with_context = |tokens: u64| {
            let total = tokens.saturating_mul(slots);
            member.launch.edit(&[Remedy::Context(total)])
        };
        with_context(own / 2)?;
        Some(Self {
            own,
            most: member.model.as_ref().ok()?.shape.context.max(own),
            slots,
            command: chosen.and_then(with_context),
        })
    }
}
