//! A machine that is described instead of probed.

use super::{Card, by_name};
use crate::bytes::Bytes;
use crate::machine::{Gpu, Host, Machine, Platform};

/// More than any one launch spans.
const MOST_GPUS: u64 = 1024;

/// What DGX OS holds when idle, as the pool in one SGLang log implies.
const SPARK_SYSTEM: Bytes = Bytes::gib(4);

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// A name, `none`, or several names with commas between them.
    pub gpu: Option<String>,
    pub count: Option<u64>,
    /// Each device's total; the RAM of a machine with no GPU.
    pub memory: Option<Bytes>,
    pub ram: Option<Bytes>,
    /// What other programs already hold on each device.
    pub held: Option<Bytes>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TargetError {
    #[error("{0:?} is not in the GPU catalogue; give its size too, such as --memory 24GiB")]
    UnknownGpu(String),
    #[error("--gpus must be from 1 to {MOST_GPUS}")]
    Count,
    #[error("say which GPU with --gpu NAME, or its size with --memory SIZE")]
    Unnamed,
    #[error("a size needs a unit, such as 24GiB")]
    Tiny,
}

impl Target {
    pub fn machine(&self) -> Result<Machine, TargetError> {
        let held = self.held.filter(|held| *held > Bytes::ZERO);
        if [self.memory, self.ram, held]
            .into_iter()
            .flatten()
            .any(|size| size < Bytes::mib(1))
        {
            return Err(TargetError::Tiny);
        }
        let cards = self.cards()?;
        let Some(first) = cards.first() else {
            let host = self.host(self.memory.or(self.ram), true);
            return Ok(Machine {
                platform: Platform::Cpu,
                host,
                gpus: Vec::new(),
            });
        };
        let mut host = self.host(self.ram.or(first.ram), first.ram.is_some());
        if first.platform == Platform::Spark && self.held.is_none() {
            host.allocatable_bytes = host.allocatable_bytes.map(|ram| ram - SPARK_SYSTEM);
        }
        Ok(Machine {
            platform: first.platform,
            host,
            gpus: cards.iter().map(|card| self.device(card)).collect(),
        })
    }

    /// What had to be assumed about the GPUs named.
    pub fn assumptions(&self) -> Vec<String> {
        let mut cards = self.cards().unwrap_or_default();
        cards.dedup();
        let assumed = cards.iter().filter(|card| card.size_assumed);
        assumed
            .map(|card| {
                format!(
                    "The GPU is taken to be the {}. For another size, put it in the name.",
                    card.name
                )
            })
            .collect()
    }

    /// One for each device.
    pub fn cards(&self) -> Result<Vec<Card>, TargetError> {
        let names = match self.gpu.as_deref() {
            Some(name) if name.eq_ignore_ascii_case("none") || name.eq_ignore_ascii_case("cpu") => {
                return Ok(Vec::new());
            }
            Some(names) => names,
            None if self.memory.is_some() => "GPU",
            None => return Err(TargetError::Unnamed),
        };
        let mut cards = Vec::new();
        for name in names.split(',').map(str::trim) {
            let (count, name) = counted(name).unwrap_or((1, name));
            let count = self.count.unwrap_or(count);
            if count == 0 || count.saturating_add(cards.len() as u64) > MOST_GPUS {
                return Err(TargetError::Count);
            }
            cards.extend(std::iter::repeat_n(self.card(name.trim())?, count as usize));
        }
        Ok(cards)
    }

    fn card(&self, name: &str) -> Result<Card, TargetError> {
        let known = by_name(name);
        let Some(total) = self.memory else {
            return known.ok_or_else(|| TargetError::UnknownGpu(name.to_owned()));
        };
        let Some(card) = known else {
            let (name, platform) = (name.to_owned(), Platform::Nvidia);
            return Ok(Card {
                name,
                total,
                ram: None,
                platform,
                compute_capability: None,
                size_assumed: false,
            });
        };
        let ram = match card.platform {
            Platform::Jetson | Platform::Spark => Some(total),
            // With the RAM not stated, take the RAM that would have this limit by default.
            _ if card.size_assumed => card.ram.map(|ram| total.scale(ram.ratio(card.total))),
            _ => card.ram.map(|ram| ram.max(total)),
        };
        let name = card
            .name
            .rsplit_once(' ')
            .filter(|_| card.size_assumed)
            .map_or(&*card.name, |(name, _)| name)
            .to_owned();
        Ok(Card {
            name,
            total,
            ram,
            size_assumed: false,
            ..card
        })
    }

    fn host(&self, total: Option<Bytes>, holds: bool) -> Host {
        let free = total.map(|total| total - self.held.filter(|_| holds).unwrap_or_default());
        Host {
            total_bytes: total,
            available_bytes: free,
            allocatable_bytes: free,
            ..Host::default()
        }
    }

    fn device(&self, card: &Card) -> Gpu {
        Gpu {
            name: card.name.clone(),
            runtime: card.runtime(),
            unified: card.ram.is_some(),
            total_bytes: Some(card.total),
            allocatable_bytes: Some(card.total - self.held.unwrap_or_default()),
            max_allocation_bytes: None,
            limits: Vec::new(),
            holders: Vec::new(),
        }
    }
}

/// The count and the name in `2x rtx3090`, `2×T4` or `h100 x 8`, but not in `7900 xtx` or `9070xt`.
fn counted(name: &str) -> Option<(u64, &str)> {
    let signs = ['x', 'X', '×', '*'];
    let before = || {
        let (count, rest) = name.split_once(signs)?;
        let is_suffix = ["t", "tx"].iter().any(|suffix| {
            rest.split([' ', '-'])
                .next()
                .is_some_and(|word| word.eq_ignore_ascii_case(suffix))
        });
        Some((count.trim().parse().ok().filter(|_| !is_suffix)?, rest))
    };
    let after = || {
        let (rest, count) = name.rsplit_once(signs)?;
        let count = count.trim().parse().ok().filter(|count| *count <= 64)?;
        rest.ends_with(|c: char| c == ' ' || c.is_ascii_digit())
            .then_some((count, rest))
    };
    before().or_else(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(gpu: &str, memory: Option<Bytes>) -> Result<Machine, TargetError> {
        Target {
            gpu: Some(gpu.to_owned()),
            memory,
            ..Target::default()
        }
        .machine()
    }

    #[test]
    fn unequal_cards_are_listed_in_order() {
        let totals: Vec<_> = target("2x rtx3090, rtx3060", None)
            .unwrap()
            .gpus
            .iter()
            .map(|gpu| gpu.total_bytes)
            .collect();
        assert_eq!(
            totals,
            [24135, 24135, 11906].map(|mib| Some(Bytes::mib(mib)))
        );
    }

    #[test]
    fn a_count_is_told_from_a_name_with_an_x_in_it() {
        for (name, count) in [
            ("7900 xtx", 1),
            ("9070xt", 1),
            ("rx 580", 1),
            ("2xT4", 2),
            ("h100 x 8", 8),
            ("2x 7900xt", 2),
            ("gx10", 1),
        ] {
            assert_eq!(
                target(name, None).map(|machine| machine.gpus.len()),
                Ok(count),
                "{name}"
            );
        }
    }

    #[test]
    fn memory_in_use_needs_a_unit_unless_it_is_none() {
        let holding = |held| Target {
            gpu: Some("l4".to_owned()),
            held: Some(Bytes(held)),
            ..Target::default()
        };
        assert_eq!(holding(2).machine(), Err(TargetError::Tiny));
        assert!(holding(0).machine().is_ok());
    }

    #[test]
    fn a_board_shares_its_ram() {
        let machine = target("orin-nano-8gb", None).unwrap();
        assert!(machine.gpus[0].unified);
        assert_eq!(machine.host.total_bytes, machine.gpus[0].total_bytes);
    }

    #[test]
    fn a_size_lets_an_unknown_name_through() {
        assert_eq!(
            target("Voodoo 2", None),
            Err(TargetError::UnknownGpu("Voodoo 2".into()))
        );
        assert_eq!(
            target("Voodoo 2", Some(Bytes::gib(9))).unwrap().gpus[0].total_bytes,
            Some(Bytes::gib(9))
        );
        assert_eq!(
            target("none", Some(Bytes::gib(9)))
                .unwrap()
                .host
                .total_bytes,
            Some(Bytes::gib(9))
        );
    }
}
