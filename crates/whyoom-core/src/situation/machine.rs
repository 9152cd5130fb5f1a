//! Settles the platform, and the size of each GPU and of the host.

use super::{Amount, Situation};
use crate::bytes::Bytes;
use crate::facts::{Fact, Figure, Place, Remark, Seen, Sign, Source};
use crate::machine::{Platform, catalogue};

/// No card that ROCm supports is so small, so such a total is an iGPU's carve-out.
const LARGEST_CARVE_OUT: Bytes = Bytes::gib(2);
/// A runtime reports up to a tenth less than the size that a card is sold with.
const REPORTED_OF_NOMINAL: std::ops::RangeInclusive<f64> = 0.9..=1.0;
/// Two totals further apart than this are of different cards: the nearest sizes sold are 10 and 12 GB.
const SAME_CARD: std::ops::RangeInclusive<f64> = 0.83..=1.2;
/// A card that is sold in several sizes comes in half to twice the usual one.
const ANY_SIZE_SOLD: [f64; 2] = [0.5, 2.0];
/// It bounds the work on a list of devices.
const MOST_NAMES: usize = 16;

impl Situation {
    /// The most particular platform that is named: WSL or a Jetson says more than NVIDIA.
    pub(super) fn settle_platform(&mut self) {
        use Platform::*;
        let cards = self.all(|fact| match fact {
            Fact::GpuName(name, _) => Some(name),
            _ => None,
        });
        let cards = cards
            .take(MOST_NAMES)
            .filter_map(|name| Some(name.with(catalogue::by_name(name.value)?.platform)));
        let mut named: Vec<Seen<Platform>> = cards.collect();
        let has_discrete_card = named.iter().any(|card| matches!(card.value, Nvidia | Amd));
        let has_logged_card = named
            .iter()
            .any(|card| card.source < Source::Person && matches!(card.value, Nvidia | Amd));
        named.extend(self.all(|fact| match fact {
            Fact::Platform(platform) => Some(*platform),
            _ => None,
        }));
        let best_source = |platform| {
            named
                .iter()
                .filter(|named| named.value == platform)
                .map(|named| named.source)
                .min()
        };
        let total = self.size(Figure::Total, Place::Device);
        let is_integrated = self.shows(Sign::Integrated)
            || self.says(Remark::CarveOut)
            || total.is_some_and(|total| total.bytes <= LARGEST_CARVE_OUT);
        // No NVIDIA card has a Spark's total, and its errors do not name it.
        let has_sparks_total = named.iter().all(|named| named.value == Nvidia)
            && total.is_some_and(|total| {
                catalogue::by_total(total.bytes)
                    .iter()
                    .any(|card| card.platform == Spark)
            });
        let applies = |platform: &Platform| match platform {
            // Beside a discrete card, an iGPU only drives the screen, and a Mac is only where the post was written.
            AmdApu => {
                !has_discrete_card
                    && (best_source(AmdApu).is_some()
                        || best_source(Amd).is_some() && is_integrated)
            }
            Apple => {
                !has_discrete_card
                    && best_source(Apple)
                        .is_some_and(|source| source < Source::Person || !self.shows(Sign::Cuda))
            }
            Spark if has_sparks_total => !has_discrete_card,
            Spark | Jetson => best_source(*platform)
                .is_some_and(|source| source < Source::Person || !has_logged_card),
            Nvidia => {
                best_source(Nvidia).is_some()
                    && best_source(Amd).is_none_or(|amd| Some(amd) >= best_source(Nvidia))
            }
            _ => best_source(*platform).is_some(),
        };
        let has_some_gpu = self.shows(Sign::Cuda) && !self.shows(Sign::RunsWithoutGpu)
            || self.size(Figure::SaidTotal, Place::Device).is_some();
        let fallback = if has_some_gpu { Nvidia } else { Cpu };
        self.platform = [Wsl, Spark, Jetson, Apple, AmdApu, Nvidia, Amd, Intel]
            .into_iter()
            .find(applies)
            .unwrap_or(fallback);
    }

    pub fn failed_gpu(&self) -> Place {
        let named = self
            .failure
            .as_ref()
            .map(|failure| failure.place)
            .filter(|place| matches!(place, Place::Gpu(_)));
        named
            .or(self.gpu_indices().first().copied().map(Place::Gpu))
            .unwrap_or(Place::Device)
    }

    /// The catalogue's entry for the GPU in a place, with the words that name it.
    pub fn card(&self, place: Place) -> Option<Seen<catalogue::Card>> {
        let names = self.all(move |fact| match fact {
            Fact::GpuName(name, Some(index)) if place.meets(Place::Gpu(*index)) => {
                Some((name, true))
            }
            Fact::GpuName(name, None) => Some((name, false)),
            _ => None,
        });
        let cards = names
            .take(MOST_NAMES)
            .filter_map(|name| Some((name.with(catalogue::by_name(name.value.0)?), name.value.1)));
        let mut cards: Vec<_> = cards.collect();
        cards.sort_by_key(|(card, is_indexed)| (card.source.max(Source::Quoted), !is_indexed));
        let position = match (place, cards.first()?.1) {
            (Place::Gpu(index), false) if (index as usize) < cards.len() => index as usize,
            _ => 0,
        };
        // A title names the card, and the body its size.
        let stem = |card: &catalogue::Card| {
            card.name
                .trim_end_matches("GB")
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .to_owned()
        };
        let named = &cards[position].0;
        let sized = cards
            .iter()
            .find(|(card, _)| !card.value.size_assumed && stem(&card.value) == stem(&named.value));
        Some(
            sized
                .filter(|_| named.value.size_assumed)
                .map_or(named, |(card, _)| card)
                .clone(),
        )
    }

    pub(super) fn host_total(&self) -> Option<Amount> {
        let size = |figure| self.size(figure, Place::Host);
        let board = || {
            let card = self
                .card(Place::Device)
                .filter(|card| !card.value.size_assumed)?;
            Some(Amount::from(card.with(card.value.ram?)).roughly())
        };
        size(Figure::Total)
            .or(size(Figure::SaidTotal))
            .or_else(board)
    }

    /// In order of trust: the runtime, the engine's own sum, a monitor, the person, the catalogue.
    pub(super) fn gpu_total(&self, place: Place) -> Option<Amount> {
        let size = |figure| self.size(figure, place);
        let logged = size(Figure::Total).filter(|total| total.source < Source::Flag);
        let from_budget = || {
            let budget = size(Figure::Budget)?;
            Some(
                budget
                    .with(budget.bytes.scale(1.0 / self.share_of_total()?))
                    .roughly(),
            )
        };
        let shared = || {
            let ram = self.host.total?;
            match self.platform {
                Platform::Jetson | Platform::Spark => Some(ram),
                Platform::Apple => Some(
                    ram.with(
                        catalogue::by_name(&format!("Apple M4 {:.0}GB", ram.bytes.as_gib()))?.total,
                    )
                    .within([1.0, 1.15]),
                ),
                _ => None,
            }
        };
        let discrete = || size(Figure::CarveOut).filter(|_| self.platform == Platform::Amd);
        let by_what_is_left = || {
            let (left, weights) = (size(Figure::FreeAfterWeights)?, size(Figure::Weights)?);
            Some(left.with(left.bytes + weights.bytes).roughly())
                .filter(|_| size(Figure::FreeAtStart).is_none())
        };
        let once_free = || {
            let (most, now) = (
                self.sizes(Figure::FreeAtStart, place)
                    .max_by_key(|free| free.bytes)?,
                size(Figure::FreeAtStart)?,
            );
            (most.of(now) > *SAME_CARD.end()).then_some(most)
        };
        logged
            .or(size(Figure::WorkingSet))
            .or_else(from_budget)
            .or(size(Figure::Total))
            .or_else(shared)
            .or_else(discrete)
            .or_else(|| self.said_total(place))
            .or_else(once_free)
            .or_else(by_what_is_left)
    }

    /// The size that the person gives, or that of the card that anyone names.
    fn said_total(&self, place: Place) -> Option<Amount> {
        let card = self
            .card(place)
            .filter(|_| self.platform != Platform::AmdApu);
        let by_name = card
            .as_ref()
            .map(|card| Amount::from(card.with(card.value.total)).roughly());
        let Some(said) = self.size(Figure::SaidTotal, place).map(Amount::roughly) else {
            return by_name.map(|total| {
                if card.is_some_and(|card| card.value.size_assumed) {
                    total.within(ANY_SIZE_SOLD)
                } else {
                    total
                }
            });
        };
        let Some(by_name) = by_name else {
            return Some(said);
        };
        let is_their_sum = self.gpu_count() > 1 && said.of(by_name) > *SAME_CARD.end();
        // A card that comes in one size is not changed by a figure of its use.
        let is_one_size = card.is_some_and(|card| !card.value.size_assumed) && !self.is_unified();
        let is_its_use = is_one_size && said.of(by_name) < *SAME_CARD.start();
        // People round: where the catalogue agrees with them, it has the figure that the runtime would give.
        let is_rounded = REPORTED_OF_NOMINAL.contains(&by_name.of(said));
        Some(
            if is_their_sum || is_its_use || is_rounded || self.gpu_indices().len() > 1 {
                by_name
            } else {
                said
            },
        )
    }

    /// Drops a total that the user gave if the log shows more on the GPU, and notes one that the log contradicts.
    pub(super) fn check_given_total(&mut self, placed: Bytes) {
        let given = self
            .sizes(Figure::Total, self.failed_gpu())
            .find(|total| total.source == Source::Flag);
        let Some(total) = self.gpu.total else { return };
        if total.source >= Source::Flag && placed > total.range().high && !self.overcommits() {
            self.conflicts.push(format!(
                "The GPU was given as {total}, but the log shows {placed} on it. whyoom used the log."
            ));
            self.gpu.total = None;
        } else if let Some(given) = given.filter(|given| !SAME_CARD.contains(&given.of(total))) {
            self.conflicts.push(format!(
                "The GPU was given as {given}, but the log says {total}. whyoom used the log."
            ));
        }
    }

    pub fn is_same_card(&self, catalogued: Bytes, total: Amount) -> bool {
        self.is_unified() || SAME_CARD.contains(&catalogued.ratio(total.bytes))
    }

    /// Metal and Windows grant more than they can keep resident, and fail only when it is used.
    pub(super) fn overcommits(&self) -> bool {
        matches!(self.platform, Platform::Apple | Platform::Wsl) || self.on_windows()
    }
}
