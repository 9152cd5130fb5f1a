//! The logs of one incident, in the order in which they were written, and in memory that does not grow with their number.

use super::excerpt::{Chunk, END, Excerpt, near_an_end, worth_keeping};
use super::records::first_time;
use super::rotation::{Name, chronological};
use super::time::Time;

/// Up to this, each log keeps all that it would keep alone.
const BUDGET: usize = 6 << 20;
/// Beyond, the logs share this much for their starts, and as much for their ends.
const SHARED_END: usize = 1 << 20;
/// What a log costs, apart from its text.
const OVERHEAD: usize = 1 << 10;

#[derive(Clone)]
pub(super) struct Log {
    pub name: Name,
    pub excerpt: Excerpt,
    start: Option<Time>,
}

#[derive(Clone, Default)]
pub struct Logs {
    kept: Vec<Log>,
    /// With those of which nothing is left.
    count: usize,
    /// The bytes that came since they were last thinned.
    added: usize,
    is_thinned: bool,
}

impl Logs {
    pub fn add(&mut self, name: &str, excerpt: &Excerpt) {
        let excerpt = excerpt.finished();
        let sizes = excerpt.kept.iter().map(|chunk| chunk.bytes.len());
        self.added += OVERHEAD + sizes.sum::<usize>();
        self.count += 1;
        self.kept.push(Log {
            name: Name::new(name),
            start: first_time(&excerpt),
            excerpt,
        });
        if self.added > BUDGET && self.count > 1 {
            self.thin();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// How many there were, if that made each keep less.
    pub(super) fn too_many(&self) -> Option<usize> {
        self.is_thinned.then_some(self.count)
    }

    pub(super) fn oldest_first(mut self) -> Vec<Log> {
        if self.is_thinned {
            self.thin();
        } else {
            self.sort();
        }
        self.kept
    }

    fn sort(&mut self) {
        let files: Vec<_> = self.kept.iter().map(|log| (&log.name, log.start)).collect();
        let order = chronological(&files);
        let mut logs: Vec<Option<Log>> = self.kept.drain(..).map(Some).collect();
        self.kept
            .extend(order.into_iter().filter_map(|index| logs[index].take()));
    }

    /// Keeps what one log would keep of them all, and a share of the ends of each.
    fn thin(&mut self) {
        self.sort();
        for log in &mut self.kept {
            log.excerpt.search_the_start();
        }
        let share = SHARED_END / self.count;
        let (mut all, mut in_share): (Vec<&Chunk>, Vec<bool>) = Default::default();
        for log in &self.kept {
            let own = Vec::from_iter(&log.excerpt.kept);
            in_share.extend(near_an_end(&own, share));
            all.extend(own);
        }
        let mut wanted = worth_keeping(&all, END).into_iter().zip(in_share);
        for log in &mut self.kept {
            let chunks = &mut log.excerpt.kept;
            chunks.retain(|_| wanted.next() != Some((false, false)));
        }
        self.kept.retain(|log| !log.excerpt.kept.is_empty());
        (self.added, self.is_thinned) = (0, true);
    }
}
