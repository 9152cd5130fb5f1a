//! When a line was written, and by which process, as its wrappers and its own prefix tell.

use super::time::Time;

/// No prefix that tells these is longer.
const PREFIX_REACH: usize = 96;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// A month and a day. Journals and engines print no year.
    pub date: Option<(u8, u8)>,
    /// How many restarts of the machine its file shows before it.
    pub boot: u32,
    pub process: Option<u32>,
    pub rank: Option<u32>,
}

impl Origin {
    pub(super) fn of(raw: &str, time: Option<Time>, boot: u32) -> Self {
        let prefix = &raw[..raw.floor_char_boundary(PREFIX_REACH)];
        let journal_pid = || number_after(&prefix[..find(prefix, "]: ")?], "[");
        let mut rank_marks = ["[rank", "_TP", " TP", "[RANK "].into_iter();
        Self {
            date: time.and_then(|time| time.date),
            boot,
            process: number_after(prefix, " pid=").or_else(journal_pid),
            rank: rank_marks.find_map(|mark| number_after(prefix, mark)),
        }
    }

    /// About how many days later `other` is; `None` if it is earlier, or either has no date.
    pub fn days_until(self, other: Self) -> Option<u16> {
        let ordinal = |(month, day): (u8, u8)| u16::from(month) * 61 / 2 + u16::from(day);
        ordinal(other.date?).checked_sub(ordinal(self.date?))
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "boot {}", self.boot)?;
        if let Some((month, day)) = self.date {
            write!(f, ", {month:02}-{day:02}")?;
        }
        for (name, number) in [("process", self.process), ("rank", self.rank)] {
            number.map_or(Ok(()), |number| write!(f, ", {name} {number}"))?;
        }
        Ok(())
    }
}

/// The journal's line between two boots, or the kernel's first.
pub fn starts_a_boot(line: &str) -> bool {
    let line = line.trim_start_matches(['-', '–', '—', ' ']);
    let is_marker = (line.starts_with("Boot ") || line.starts_with("Reboot"))
        && line.ends_with(['-', '–', '—']);
    is_marker || (line.starts_with("Linux version ") && line.contains(" SMP"))
}

/// In so short a text, `str::find` spends more on preparing than on searching.
pub(super) fn find(text: &str, mark: &str) -> Option<usize> {
    let (text, mark) = (text.as_bytes(), mark.as_bytes());
    let rare = mark.iter().position(|byte| *byte != b' ')?;
    memchr::memchr_iter(mark[rare], text)
        .filter_map(|at| at.checked_sub(rare))
        .find(|start| text[*start..].starts_with(mark))
}

fn number_after(text: &str, mark: &str) -> Option<u32> {
    let rest = &text[find(text, mark)? + mark.len()..];
    rest.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_processes_and_ranks_are_read_from_prefixes() {
        let of = |line| Origin::of(line, Time::in_prefix(line), 0);
        let journal = of("Mar  7 03:00:00 box ollama[91]: loading");
        assert_eq!((journal.date, journal.process), (Some((3, 7)), Some(91)));
        let worker = of("(Worker_TP1 pid=52) INFO 03-10 10:00:01 loading");
        assert_eq!((worker.process, worker.rank), (Some(52), Some(1)));
        assert_eq!(journal.days_until(worker), Some(3));
        assert_eq!(worker.days_until(journal), None);
    }
}
