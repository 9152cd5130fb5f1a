//! Which term, brought back to its usual size, would have let it fit?

use super::{Account, Range, Share, Stage, usual};
use crate::bytes::Bytes;
use crate::cause::Cause;

#[derive(Clone, Debug, PartialEq)]
pub struct Blame {
    /// The cause where every term has its typical value.
    pub leading: Cause,
    /// The typical values are enough to explain a failure at this stage.
    pub is_short: bool,
    /// Each cause that holds somewhere in the ranges where they are enough. It is empty if they never are.
    pub remaining: Vec<Cause>,
}

/// The cause of a shortage in this pool at this stage.
pub fn blame(account: &Account, stage: Stage) -> Blame {
    let typical = account.map(|range| range.typical);
    let mut remaining = Vec::new();
    for point in account.points() {
        if point.is_short(stage) && !remaining.contains(&point.cause(stage)) {
            remaining.push(point.cause(stage));
        }
    }
    remaining.sort();
    Blame {
        leading: typical.cause(stage),
        is_short: typical.is_short(stage),
        remaining,
    }
}

/// An account with one value for each term.
type Point = Account<Bytes>;

impl Account {
    fn map(&self, pick: impl Fn(Range) -> Bytes) -> Point {
        Point {
            total: pick(self.total),
            others: pick(self.others),
            weights: pick(self.weights),
            training: pick(self.training),
            cache: pick(self.cache),
            compute: pick(self.compute),
            overhead: pick(self.overhead),
            unused: pick(self.unused),
            spare: pick(self.spare),
            share: self.share,
            shortfall: self.shortfall,
            unified: self.unified,
        }
    }

    /// Every combination of the terms' ends and typical values. The overhead is too small to change a cause.
    fn points(&self) -> Vec<Point> {
        type Field = fn(&mut Point) -> &mut Bytes;
        let terms: [(Range, Field); 8] = [
            (self.total, |point| &mut point.total),
            (self.others, |point| &mut point.others),
            (self.weights, |point| &mut point.weights),
            (self.training, |point| &mut point.training),
            (self.cache, |point| &mut point.cache),
            (self.compute, |point| &mut point.compute),
            (self.unused, |point| &mut point.unused),
            (self.spare, |point| &mut point.spare),
        ];
        let mut points = vec![self.map(|range| range.typical)];
        for (range, field) in terms.into_iter().filter(|(range, _)| !range.is_exact()) {
            let varied = |size: Bytes| {
                points.iter().map(move |point| {
                    let mut point = *point;
                    *field(&mut point) = size;
                    point
                })
            };
            points = range.samples().into_iter().flat_map(varied).collect();
        }
        points
    }
}

impl Point {
    fn room(&self) -> Bytes {
        self.total - self.others
    }

    fn budget(&self) -> Bytes {
        self.total.scale(self.share.map_or(1.0, |share| share.set))
    }

    /// All that the engine has placed, or counted on placing, by this stage.
    fn demand(&self, stage: Stage) -> Bytes {
        let model = self.overhead + self.weights + self.unused;
        match (stage, self.share) {
            (Stage::Start | Stage::Pinning, _) => self.overhead,
            (Stage::ShareCheck, _) => self.overhead + self.budget(),
            (Stage::Weights, _) => model,
            (Stage::Profile, _) => model + self.compute,
            (Stage::BudgetCheck, _) => self.weights + self.compute + usual::LEAST_CACHE,
            (Stage::ContextCheck, _) => self.weights + self.compute + self.cache,
            (Stage::Cache, None) => model + self.cache,
            (Stage::Cache, Some(_)) => model.max(self.overhead + self.budget()),
            (_, Some(_)) => model.max(self.overhead + self.budget()) + self.compute,
            (_, None) => model + self.training + self.cache + self.compute,
        }
    }

    fn is_short(&self, stage: Stage) -> bool {
        let demand = self.demand(stage);
        match stage {
            _ if self.shortfall.is_some() => true,
            Stage::Weights => demand + usual::loading_room(self.total) > self.room(),
            Stage::BudgetCheck | Stage::ContextCheck => demand > self.budget() - self.others,
            _ => demand + usual::least_working_room(self.total) > self.room(),
        }
    }

    fn shortfall(&self, stage: Stage) -> Bytes {
        self.shortfall
            .unwrap_or_else(|| self.demand(stage) - self.room())
    }

    fn cause(&self, stage: Stage) -> Cause {
        if self.weights_are_too_large(stage) {
            return self.unless_uneven(Cause::WeightsExceedMemory, self.weights - self.total);
        }
        if self.is_crowded_out(stage) {
            return Cause::MemoryHeldByOthers;
        }
        if self.is_fragmented(stage) {
            return Cause::AllocatorFragmentation;
        }
        match (stage, self.share) {
            (Stage::Start | Stage::Pinning, _) => Cause::MemoryHeldByOthers,
            (Stage::ShareCheck, _) => Cause::MemoryFractionTooHigh,
            (Stage::Weights, _) => {
                self.unless_uneven(Cause::WeightsExceedMemory, self.shortfall(stage))
            }
            (Stage::Profile, _) => self.blame_the_trial_batch(),
            (Stage::BudgetCheck, _) => self.blame_the_budget(),
            (Stage::ContextCheck, _) => self.blame_the_context(),
            (Stage::Cache, Some(_)) => Cause::MemoryFractionTooHigh,
            (_, Some(share)) => self.blame_the_headroom(share),
            (_, None) => self.unless_uneven(self.blame_the_work(stage), self.shortfall(stage)),
        }
    }

    /// They would not run on an idle device, with every other term at its least.
    fn weights_are_too_large(&self, stage: Stage) -> bool {
        let working_room = match stage {
            Stage::Start | Stage::ShareCheck | Stage::Pinning => return false,
            Stage::BudgetCheck => usual::pool_working_room(self.total),
            _ => usual::least_working_room(self.total),
        };
        self.weights + working_room > self.total
    }

    fn is_crowded_out(&self, stage: Stage) -> bool {
        if self.others <= usual::most_others(self.total, self.unified) {
            return false;
        }
        let demand = self.demand(stage);
        match stage {
            Stage::Start | Stage::ShareCheck => true,
            // A larger share is the plainer fix, where what the others leave would hold it.
            Stage::BudgetCheck => {
                demand <= self.budget() || (demand > self.room() && demand <= self.total)
            }
            Stage::ContextCheck => {
                self.others > self.cache.min(self.total / 3) && demand <= self.budget()
            }
            _ if self.shortfall.is_some() => {
                self.others >= self.shortfall(stage) && !self.dwarfs_the_others()
            }
            _ => self.share.is_some() || demand <= self.total && !self.dwarfs_the_others(),
        }
    }

    /// Others that hold under a quarter of the pool are a lesser reason than a cache of twice their size.
    fn dwarfs_the_others(&self) -> bool {
        self.share.is_none() && self.others < self.total / 4 && self.cache > self.others * 2
    }

    fn is_fragmented(&self, stage: Stage) -> bool {
        self.unused >= usual::material_unused(self.total) && self.unused >= self.shortfall(stage)
    }

    fn unless_uneven(&self, cause: Cause, excess: Bytes) -> Cause {
        if self.spare >= usual::LEAST_SPARE && self.spare > excess {
            return Cause::UnevenGpuSplit;
        }
        cause
    }

    fn has_outsize_step(&self) -> bool {
        self.compute > usual::MOST_COMPUTE.min(usual::outsize_compute(self.total))
    }

    fn blame_the_trial_batch(&self) -> Cause {
        let is_heavy = self.weights + usual::pool_working_room(self.total) > self.total;
        if is_heavy && !self.has_outsize_step() {
            return Cause::WeightsExceedMemory;
        }
        Cause::ActivationPeak
    }

    /// Whether a share that was set low would hold `demand` once raised as far as the device allows.
    fn low_share_would_hold(&self, demand: Bytes) -> bool {
        let is_low = self
            .share
            .is_some_and(|share| share.set < usual::LOW_SHARE.min(share.usual));
        is_low && demand <= self.highest_budget()
    }

    fn highest_budget(&self) -> Bytes {
        self.total.scale(usual::HIGHEST_SHARE).min(self.room())
    }

    fn blame_the_budget(&self) -> Cause {
        let demand = self.demand(Stage::BudgetCheck);
        if self.low_share_would_hold(demand) {
            return Cause::MemoryFractionTooLow;
        }
        if self.compute > usual::MOST_COMPUTE {
            return Cause::ActivationPeak;
        }
        if self.budget() < self.highest_budget() && demand <= self.highest_budget() {
            return Cause::MemoryFractionTooLow;
        }
        self.blame_the_trial_batch()
    }

    fn blame_the_context(&self) -> Cause {
        if self.low_share_would_hold(self.demand(Stage::ContextCheck)) {
            return Cause::MemoryFractionTooLow;
        }
        Cause::KvCacheTooLarge
    }

    /// The pool is in place, and what it leaves of the device is too little for a step.
    fn blame_the_headroom(&self, share: Share) -> Cause {
        let most_step = if share.set > share.usual {
            usual::outsize_compute(self.total)
        } else {
            usual::MOST_COMPUTE.min(self.total.scale(1.0 - share.usual))
        };
        if self.compute > most_step {
            return Cause::ActivationPeak;
        }
        Cause::MemoryFractionTooHigh
    }

    /// The refused buffer is often only the last straw, after a term that took the room.
    fn blame_the_work(&self, stage: Stage) -> Cause {
        let state = self.overhead + self.weights + self.training;
        let step = usual::MOST_COMPUTE.min(self.training).min(self.total / 4);
        if self.training > self.compute && state + step > self.room() {
            return Cause::TrainingStateTooLarge;
        }
        let is_large =
            self.cache >= usual::material_cache(self.total) && self.cache >= self.compute;
        let is_crumbs = self.cache + self.compute < usual::least_working_room(self.total) * 2
            && self.weights + usual::least_working_room(self.total) * 3 > self.total;
        if is_crumbs {
            return Cause::WeightsExceedMemory;
        }
        if is_large || stage == Stage::Cache {
            return Cause::KvCacheTooLarge;
        }
        Cause::ActivationPeak
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gib(size: f64) -> Range {
        Bytes::from_gib(size).into()
    }

    fn card(weights: f64) -> Account {
        Account {
            total: gib(24.0),
            overhead: usual::OVERHEAD,
            weights: gib(weights),
            ..Account::default()
        }
    }

    fn unknown() -> Range {
        Range::new(Bytes::ZERO, Bytes::mib(300), Bytes::gib(23))
    }

    #[test]
    fn weights_past_the_card_leave_no_rival_however_little_else_is_known() {
        let account = Account {
            weights: Range::new(Bytes::gib(35), Bytes::gib(130), Bytes::gib(260)),
            others: unknown(),
            cache: unknown(),
            compute: unknown(),
            ..card(0.0)
        };
        assert_eq!(
            blame(&account, Stage::Serving).remaining,
            [Cause::WeightsExceedMemory]
        );
    }

    #[test]
    fn weights_that_would_fit_leave_only_a_neighbour() {
        let account = Account {
            others: unknown(),
            ..card(8.0)
        };
        let blame = blame(&account, Stage::Weights);
        assert_eq!(
            (blame.is_short, blame.remaining),
            (false, vec![Cause::MemoryHeldByOthers])
        );
    }

    #[test]
    fn a_cache_that_starves_the_compute_buffer_takes_the_blame() {
        let with = |cache, compute| Account {
            cache: gib(cache),
            compute: gib(compute),
            ..card(8.0)
        };
        assert_eq!(
            blame(&with(15.0, 1.0), Stage::Compute).leading,
            Cause::KvCacheTooLarge
        );
        assert_eq!(
            blame(&with(1.0, 15.0), Stage::Compute).leading,
            Cause::ActivationPeak
        );
    }

    #[test]
    fn a_share_is_too_low_only_where_a_higher_one_would_do() {
        let with = |weights| Account {
            share: Some(Share {
                set: 0.5,
                usual: 0.9,
            }),
            compute: gib(1.0),
            ..card(weights)
        };
        assert_eq!(
            blame(&with(15.0), Stage::BudgetCheck).leading,
            Cause::MemoryFractionTooLow
        );
        assert_eq!(
            blame(&with(22.0), Stage::BudgetCheck).leading,
            Cause::WeightsExceedMemory
        );
    }

    #[test]
    fn an_idle_second_card_makes_it_an_uneven_split() {
        let with = |spare| Account {
            spare: gib(spare),
            ..card(30.0)
        };
        assert_eq!(
            blame(&with(20.0), Stage::Weights).leading,
            Cause::UnevenGpuSplit
        );
        assert_eq!(
            blame(&with(4.0), Stage::Weights).leading,
            Cause::WeightsExceedMemory
        );
    }
}
