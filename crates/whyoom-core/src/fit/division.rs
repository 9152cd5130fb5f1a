//! Divides a GPU among the launches that share it.

use super::Rewritten;
use super::deployment::{Member, Running, holds_against, left_for, seeing_all};
use crate::bytes::Bytes;
use crate::engines::{self, Family, largest};
use crate::launch::{Owner, Remedy};
use crate::ledger::{Ledger, Plan, Verdict, grouped};
use crate::machine::Machine;

/// The contexts that are tried, in turn, as a cap for all. The first is no cap.
const CAPS: [u64; 6] = [u64::MAX, 65_536, 32_768, 16_384, 8192, 4096];
/// What no launch is given, for the error of our estimates.
const UNALLOTTED: f64 = 0.04;

/// Every launch of the group, changed so that each fits beside those before it.
pub(super) fn divide(machine: &Machine, group: &[Running]) -> Option<Rewritten> {
    // Replicas have one command, so they cannot be given different shares.
    if group
        .windows(2)
        .any(|pair| pair[0].member.launch.span == pair[1].member.launch.span)
    {
        return None;
    }
    let remedies = CAPS
        .into_iter()
        .find_map(|cap| allot(machine, group, cap))?;
    let (mut commands, mut changes, mut costs) = (
        Vec::new(),
        Vec::new(),
        vec!["each has a smaller KV cache".to_owned()],
    );
    for (Running { member, .. }, remedies) in group.iter().zip(remedies) {
        let (launch, name) = (&member.launch, name(member));
        let command = launch.edit(&remedies);
        let is_changed = command.is_some();
        // A setting that the command cannot change would leave the division untrue.
        if !is_changed && launch.with(&remedies).settings != launch.settings {
            return None;
        }
        let in_background = launch.placement.owner == Owner::Script
            && launch.placement.stays
            && launch.container.is_none();
        commands
            .push(command.or_else(|| launch.edit(&[]))? + if in_background { " &" } else { "" });
        for remedy in remedies.iter().filter(|_| is_changed) {
            match remedy {
                Remedy::Share(share) => {
                    changes.push(format!("set the GPU memory fraction of {name} to {share}"))
                }
                Remedy::Context(tokens) => {
                    changes.push(format!(
                        "shorten the context of {name} to {} tokens",
                        grouped(*tokens)
                    ));
                    costs.push(format!("requests to {name} must be shorter"));
                }
                _ => {}
            }
        }
    }
    costs.push("they must start one at a time, in this order".to_owned());
    Some(Rewritten {
        command: commands.join("\n"),
        changes,
        cost: costs.join("; "),
    })
}

fn name(member: &Member) -> String {
    let name = member.launch.placement.name.clone();
    name.unwrap_or_else(|| format!("the launch at line {}", member.line))
}

/// Asks one member's ledger on one machine.
fn with_ledger<T>(
    member: &Member,
    machine: &Machine,
    ask: impl FnOnce(&Ledger) -> Option<T>,
) -> Option<T> {
    let (launch, model) = (seeing_all(&member.launch), member.model.as_ref().ok()?);
    let converted = engines::converted(&launch, model);
    let model = converted.as_ref().unwrap_or(model);
    let extras = member
        .extras
        .clone()
        .or_estimated(&launch, model, &mut Vec::new());
    ask(&Ledger::new(&launch, model, machine).with_extras(extras))
}

fn with_share(remedies: &[Remedy], percent: u64) -> Vec<Remedy> {
    [remedies, &[Remedy::Share(percent as f64 / 100.0)]].concat()
}

fn has_share(member: &Member) -> bool {
    let launch = &member.launch;
    launch.engine.family() == Family::Paged && launch.settings.cache_bytes.is_none()
}

fn started<'a>(like: &Running<'a>, plan: Plan) -> Running<'a> {
    let devices = plan.sum.gpus.into_iter().chain([plan.sum.host]).collect();
    Running {
        member: like.member,
        visible: like.visible.clone(),
        devices,
    }
}

/// The least that a launch takes when it is alone, and the change of context that this assumes.
fn least<'a>(
    machine: &Machine,
    launch: &Running<'a>,
    cap: u64,
) -> Option<(Running<'a>, Vec<Remedy>)> {
    let alone = left_for(machine, &launch.visible, [].into_iter());
    with_ledger(launch.member, &alone, |ledger| {
        let sum = ledger.plan().sum;
        let capped = (sum.context > cap).then(|| Remedy::Context(cap * sum.context_slots.max(1)));
        let remedies = Vec::from_iter(capped);
        if !has_share(launch.member) {
            return Some((started(launch, ledger.plan_after(&remedies)), remedies));
        }
        // A share that is too high fails for another reason, which must not mislead the search.
        let is_enough = |percent: u64| {
            let checks = ledger
                .plan_after(&with_share(&remedies, percent))
                .sum
                .checks;
            checks
                .iter()
                .all(|check| check.follows_share || check.verdict() == Verdict::Fits)
        };
        let percent = 96 - largest(95, |below| is_enough(96 - below))?;
        Some((
            started(launch, ledger.plan_after(&with_share(&remedies, percent))),
            remedies,
        ))
    })
}

/// Each launch gets its least, and those with a pool share what is left in proportion to that.
fn allot(machine: &Machine, group: &[Running], cap: u64) -> Option<Vec<Vec<Remedy>>> {
    let needs: Vec<_> = group
        .iter()
        .map(|launch| least(machine, launch, cap))
        .collect::<Option<_>>()?;
    let on = |gpu: usize, pooled: bool| -> (Bytes, usize) {
        let launches = needs
            .iter()
            .filter(|(launch, _)| has_share(launch.member) == pooled);
        let there: Vec<Bytes> = launches
            .flat_map(|(launch, _)| launch.gpus())
            .filter(|(index, _)| *index == gpu)
            .map(|(_, device)| device.used())
            .collect();
        (there.iter().copied().sum(), there.len())
    };
    let growth = |gpu: usize| {
        let free = machine.gpus[gpu]
            .allocatable_bytes
            .or(machine.gpus[gpu].total_bytes)
            .unwrap_or_default();
        (free.scale(1.0 - UNALLOTTED) - on(gpu, false).0).ratio(on(gpu, true).0)
    };
    let (mut running, mut all): (Vec<Running>, _) = (Vec::new(), Vec::new());
    for (launch, capped) in &needs {
        let is_shared = launch
            .gpus()
            .any(|(gpu, _)| on(gpu, true).1 + on(gpu, false).1 > 1);
        let allotted = launch
            .gpus()
            .map(|(gpu, device)| device.used().scale(growth(gpu)))
            .min();
        let beside = running
            .iter()
            .filter(|earlier| holds_against(earlier.member, launch.member));
        let left = left_for(machine, &launch.visible, beside);
        let (plan, remedies) = with_ledger(launch.member, &left, |ledger| {
            let mut remedies = if is_shared {
                capped.clone()
            } else {
                Vec::new()
            };
            if is_shared && has_share(launch.member) {
                let is_within = |percent| {
                    let gpus = ledger.plan_after(&with_share(capped, percent)).sum.gpus;
                    gpus.iter().all(|gpu| Some(gpu.used()) <= allotted)
                };
                remedies = with_share(capped, largest(95, is_within)?);
            }
            Some((ledger.plan_after(&remedies), remedies))
        })?;
        if plan.verdict != Verdict::Fits && is_shared {
            return None;
        }
        running.push(started(launch, plan));
        all.push(remedies);
    }
    Some(all)
}
