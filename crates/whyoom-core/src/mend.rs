//! The rewrite that `run --mend` starts in place of a command that failed for memory.

use crate::cause::{Cause, Group};
use crate::engine::Engine;
use crate::incident::Incident;
use crate::invocation::Invocation;
use crate::launch::{Remedy, Setting};
use crate::ledger::{Ledger, Rewrite};
use crate::report::Report;
use crate::situation::Situation;

/// What a rewrite may not give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Context,
    Accuracy,
}

#[derive(Clone, Debug)]
pub struct Mended {
    /// Why the last command failed.
    pub cause: Cause,
    pub invocation: Invocation,
    pub changes: String,
    pub cost: String,
}

/// The cheapest rewrite that the ledger, given the figures of this failure, finds to be enough.
pub fn mend(
    incident: &Incident,
    report: &Report,
    invocation: &Invocation,
    keep: &[Keep],
) -> Option<Mended> {
    if !is_mendable(report.cause) {
        return None;
    }
    let situation = Situation::of(incident);
    let mut known = situation.launch.clone()?;
    known.assume_cautious_build();
    if situation.pool_may_shrink() && !keep.contains(&Keep::Context) {
        let longest = Remedy::Set(Setting::Context, "auto".into());
        return Some(Mended {
            cause: report.cause,
            invocation: invocation.with(&known, &[longest])?,
            changes: "let vLLM take the longest context that fits".to_owned(),
            cost: "a shorter context, which vLLM prints as it starts".to_owned(),
        });
    }
    let first_that_applies = |ledger: &Ledger| {
        if known.engine == Engine::Ollama && is_clients_context(ledger, invocation) {
            known.settings.context_parameter = Some(true);
        }
        ledger.surest_rewrites().into_iter().find_map(|rewrite| {
            if keep.iter().any(|kept| kept.is_lost_by(&rewrite, ledger)) {
                return None;
            }
            Some(Mended {
                cause: report.cause,
                invocation: invocation.with(&known, &rewrite.remedies)?,
                changes: rewrite.changes.join(" and "),
                cost: rewrite.cost(),
            })
        })
    };
    situation.ask_ledger(None, first_that_applies)?
}

/// The model was loaded with another context than the server's, so no variable of the server would shorten it.
fn is_clients_context(ledger: &Ledger, server: &Invocation) -> bool {
    let set = server.launch().and_then(|launch| launch.settings.context);
    let own = set.map_or(Remedy::Unset(Setting::Context), Remedy::Context);
    ledger.plan_after(&[own]).sum.context != ledger.plan().sum.context
}

/// A smaller launch only puts off a leak.
fn is_mendable(cause: Cause) -> bool {
    match cause {
        Cause::MemoryLeak => false,
        Cause::CgroupLimit | Cause::HostRamExhausted | Cause::AddressSpaceLimit => true,
        _ => cause.group() == Group::Capacity,
    }
}

impl Keep {
    fn is_lost_by(self, rewrite: &Rewrite, ledger: &Ledger) -> bool {
        match self {
            Self::Context => {
                ledger.plan_after(&rewrite.remedies).sum.context < ledger.plan().sum.context
            }
            Self::Accuracy => rewrite.rounds(),
        }
    }
}
