//! How much of a GPU other processes held, and how much room the other GPUs had.

use super::{Amount, Figures, Situation, Stop, at_least};
use crate::account::{Range, usual};
use crate::bytes::Bytes;
use crate::engine::Engine;
use crate::facts::{Fact, Figure, Place, Remark, Stage};
use crate::machine::Platform;

/// PyTorch prints sizes to a hundredth of a GiB, so a process may seem to hold a little less than it reserved.
const ROUNDED_DOWN: f64 = 0.98;
/// A lone listed process of up to three times what PyTorch reserved is taken for the process itself, whose libraries
/// and other allocators hold the rest. This and the next three are judgements, checked only by the corpus's score.
const MOST_OUTSIDE_PYTORCH: u64 = 3;
/// A monitor that shows the failed GPU this full was read while the engine ran.
const FULL_IN_A_MONITOR: f64 = 0.8;
/// Another GPU has room if this much of it is to spare, or if it is this much larger than the one that failed.
const LEAST_PART_SPARE: f64 = 0.28;
const MUCH_LARGER: f64 = 1.4;
/// The rest of what others hold is then a desktop's or the driver's.
const MAIN_HOLDER: f64 = 0.8;

impl Situation {
    pub(super) fn held_by_others(&self, place: Place) -> Option<Amount> {
        let recorded = self
            .size(Figure::Others, place)
            .filter(|_| self.platform != Platform::Apple);
        recorded
            .or_else(|| self.beside_the_allocator())
            .or_else(|| self.gone_before_the_start(place))
            .or_else(|| self.seen_by_a_monitor(place))
    }

    /// What PyTorch's message leaves unaccounted for. The process's own overhead is taken at its most, so that we do
    /// not blame a neighbour wrongly.
    fn beside_the_allocator(&self) -> Option<Amount> {
        let gpu = &self.gpu;
        let (total, free) = (gpu.total?, gpu.free?);
        let reserved = at_least(gpu.allocated) + at_least(gpu.unused);
        let listed: Vec<Amount> = self.sizes_in_message(Figure::SomeProcess).collect();
        // In a container the process does not know its own pid, and is listed as a stranger: the one nearest its size.
        let could_be_it = listed
            .iter()
            .filter(|held| held.bytes >= reserved.scale(ROUNDED_DOWN));
        let itself = could_be_it.min_by_key(|held| held.bytes).filter(|held| {
            let allocates_itself = self.engine() == Some(Engine::Trtllm);
            let is_near = held.bytes < reserved * MOST_OUTSIDE_PYTORCH + usual::OVERHEAD.high * 2;
            listed.len() > 1 || gpu.allocated.is_none() || is_near || allocates_itself
        });
        let stated = self.sizes_in_message(Figure::OwnProcess).next();
        let own = stated
            .or(itself.copied())
            .map(|own| own.bytes)
            .or(gpu.unused.map(|_| reserved + usual::OVERHEAD.high))?;
        let strangers = listed
            .iter()
            .filter(|held| stated.is_some() || Some(*held) != itself);
        let others = total.bytes - free.bytes - own;
        Some(match strangers.max_by_key(|held| held.bytes) {
            Some(largest) => largest.with(others),
            None if stated.is_some() => free.with(others),
            None => free.with(others).roughly(),
        })
    }

    /// The PID of a process that holds nearly all that others do. Where PyTorch does not find its own PID in the
    /// driver's list, it runs in a container, and the others' mean nothing there.
    pub fn main_holder(&self) -> Option<(u64, Bytes)> {
        self.sizes_in_message(Figure::OwnProcess).next()?;
        let holders = self.all(|fact| match fact {
            Fact::Holder(pid, held) => Some((*pid, *held)),
            _ => None,
        });
        let (pid, held) = holders
            .map(|holder| holder.value)
            .max_by_key(|(_, held)| *held)?;
        (held.ratio(self.gpu.others?.bytes) > MAIN_HOLDER).then_some((pid, held))
    }

    /// What the engine found missing when it started, or charged to itself beyond its weights.
    fn gone_before_the_start(&self, place: Place) -> Option<Amount> {
        if let (Some(total), Some(offered)) = (self.gpu.total, self.gpu.offered) {
            return Some(
                offered
                    .with(total.bytes - offered.bytes)
                    .within(total.spread),
            );
        }
        let beyond_weights = || {
            let used = self.size_in_attempt(Figure::UsedAfterWeights, place)?;
            Some(used.with(used.bytes - self.gpu.weights?.bytes))
        };
        let charged = beyond_weights().or(self.size_in_attempt(Figure::NonTorch, place))?;
        Some(charged.with(charged.bytes - usual::OVERHEAD.high).roughly())
    }

    /// A monitor's figure is someone else's only if the engine died while starting, and so holds nothing.
    fn seen_by_a_monitor(&self, place: Place) -> Option<Amount> {
        let failure = self.gpu_failure().filter(|_| !self.is_unified())?;
        let died_starting = matches!(failure.stop, Stop::Verdict(_))
            || failure.at(&[Stage::Start, Stage::Weights, Stage::Cache, Stage::Profile]);
        let least = self
            .sizes(Figure::Used, place)
            .min_by_key(|used| used.bytes);
        least.filter(|_| died_starting).map(Amount::roughly)
    }

    /// The other GPU with the most room, where figures show one.
    pub fn roomiest_other_gpu(&self) -> Option<(u32, Amount)> {
        let others = self
            .gpu_indices()
            .into_iter()
            .filter(|index| Place::Gpu(*index) != self.failed_gpu());
        let spare = |index| {
            Some((
                index,
                self.spare_on(Place::Gpu(index), &self.gpu_figures(Place::Gpu(index)))?,
            ))
        };
        others
            .filter_map(spare)
            .max_by_key(|(_, spare)| spare.bytes)
    }

    /// What each GPU had free at the start, or else its total.
    pub fn room_on_each_gpu(&self) -> Option<Vec<Amount>> {
        let figures = self
            .gpu_indices()
            .into_iter()
            .map(|index| self.gpu_figures(Place::Gpu(index)));
        figures.map(|gpu| gpu.offered.or(gpu.total)).collect()
    }

    /// What another GPU had left: by a monitor, by what was placed on it, or by being much the larger.
    fn spare_on(&self, place: Place, other: &Figures) -> Option<Amount> {
        let room = other.offered.or(other.total)?;
        let failed_used = self.size(Figure::Used, self.failed_gpu());
        let was_running = failed_used
            .zip(self.gpu.total)
            .is_some_and(|(used, total)| used.of(total) > FULL_IN_A_MONITOR);
        let monitored = self
            .size(Figure::Used, place)
            .filter(|_| was_running)
            .map(|used| used.bytes);
        // Each rank of a server prints the same figures, which say nothing of one GPU against another.
        let placed = other
            .weights
            .filter(|_| self.runs_on_ggml())
            .map(|weights| weights.bytes + at_least(other.cache));
        let smaller = self
            .gpu
            .offered
            .or(self.gpu.total)
            .filter(|failed| room.of(*failed) > MUCH_LARGER);
        let taken = monitored
            .or(placed)
            .or_else(|| self.rest_of_the_model())
            .or(smaller.map(|failed| failed.bytes))?;
        let left = room.bytes - taken;
        (left.ratio(room.bytes) > LEAST_PART_SPARE).then(|| room.with(left).roughly())
    }

    /// What the failed GPU's stated weights leave for each of the others.
    fn rest_of_the_model(&self) -> Option<Bytes> {
        let here = self
            .stated_weights(self.failed_gpu())
            .filter(|_| self.runs_on_ggml())?;
        Some((self.model_weights()?.bytes - here.bytes) / (self.gpu_count() - 1))
    }

    /// The room on other GPUs that the model could have been spread over.
    pub(super) fn spare(&self, total: Range) -> Range {
        let all = self.gpu_count();
        if let Some((_, spare)) = self.roomiest_other_gpu() {
            // No split helps a model that is larger than all the GPUs together.
            let together: Bytes = self
                .room_on_each_gpu()
                .into_iter()
                .flatten()
                .map(|room| room.bytes)
                .sum();
            let is_hopeless = at_least(self.model_weights())
                + usual::least_working_room(total.typical) * all
                > together;
            return if is_hopeless {
                Range::ZERO
            } else {
                spare.range()
            };
        }
        let is_said = self.says(Remark::OtherGpusIdle);
        let idle = match self.gpus_in_use() {
            _ if is_said => all.max(2) - 1,
            Some(in_use) if !self.runs_on_ggml() => all - in_use.min(all),
            Some(_) if self.gpu_indices().len() > 1 => 0,
            _ => all - 1,
        };
        let most = total.high * idle;
        Range::new(Bytes::ZERO, if is_said { most } else { Bytes::ZERO }, most)
    }
}
