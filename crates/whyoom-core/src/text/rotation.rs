//! The order of rotated logs, which is not the order in which a shell lists them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::time::Time;

#[derive(Clone)]
pub struct Name {
    pub whole: String,
    /// The name that it had while it was written.
    original: String,
    age: Age,
}

/// From the oldest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    /// `app.log-20260301`, or the kubelet's `0.log.20260301-101500`.
    Dated(String),
    /// `app.log.2`.
    Numbered(Reverse<u32>),
    Current,
}

impl Name {
    pub fn new(whole: &str) -> Self {
        let unpacked = whole.trim_end_matches(".gz").trim_end_matches(".zst");
        let (original, age) = rotated(unpacked).unwrap_or((unpacked, Age::Current));
        Self {
            whole: whole.to_owned(),
            original: original.to_owned(),
            age,
        }
    }

    /// Whether `later` goes on where this file was rotated away.
    pub fn is_followed_by(&self, later: &Self) -> bool {
        self.original == later.original && self.age < later.age
    }

    /// What `server.log`, `server-1.log` and `server-2026-03-01.log` share.
    fn family(&self) -> String {
        self.original.replace(is_in_a_date, "")
    }
}

fn is_in_a_date(c: char) -> bool {
    c.is_ascii_digit() || "-_.T".contains(c)
}

fn rotated(name: &str) -> Option<(&str, Age)> {
    const DIGITS_OF_A_DATE: usize = "20260301".len();
    let original = name.trim_end_matches(is_in_a_date);
    let suffix = &name[original.len()..];
    let digits = suffix.bytes().filter(u8::is_ascii_digit).count();
    if digits >= DIGITS_OF_A_DATE && suffix.starts_with(['-', '_', '.']) {
        return Some((original, Age::Dated(suffix.to_owned())));
    }
    let (original, extension) = name.rsplit_once('.')?;
    let number = match extension {
        "old" => 0,
        number => number.parse().ok()?,
    };
    Some((original, Age::Numbered(Reverse(number))))
}

/// The indices of files, given with their first times. Each family is together and oldest first, at the place of its
/// first member.
pub fn chronological(files: &[(&Name, Option<Time>)]) -> Vec<usize> {
    let mut families: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let mut first_of_set: BTreeMap<&str, usize> = BTreeMap::new();
    for (index, (name, _)) in files.iter().enumerate() {
        families.entry(name.family()).or_default().push(index);
        first_of_set.entry(&name.original).or_insert(index);
    }
    let mut families: Vec<Vec<usize>> = families.into_values().collect();
    families.sort_by_key(|members| members[0]);
    let set = |index: &usize| first_of_set[files[*index].0.original.as_str()];
    for members in &mut families {
        members.sort_by_key(|index| (set(index), &files[*index].0.age));
        // A number inside a name may count up or down, so only the lines can tell.
        let is_one_set = members.iter().all(|index| set(index) == set(&members[0]));
        let starts: Option<Vec<Time>> = members.iter().map(|index| files[*index].1).collect();
        if let Some(starts) = starts
            && !is_one_set
        {
            let mut timed: Vec<_> = Time::in_one_calendar(starts).zip(members.clone()).collect();
            timed.sort_by_key(|(start, _)| *start);
            *members = timed.into_iter().map(|(_, index)| index).collect();
        }
    }
    families.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(files: &[(&'static str, &str)]) -> String {
        let names: Vec<Name> = files.iter().map(|(name, _)| Name::new(name)).collect();
        let starts = files.iter().map(|(_, line)| Time::in_prefix(line));
        let order = chronological(&names.iter().zip(starts).collect::<Vec<_>>());
        let names: Vec<&str> = order.into_iter().map(|index| files[index].0).collect();
        names.join(" ")
    }

    #[test]
    fn a_rotated_set_is_ordered_by_its_names_and_other_files_keep_their_places() {
        for (given, expected) in [
            (
                "dmesg a.log a.log.1 a.log.10.gz a.log.2.gz smi",
                "dmesg a.log.10.gz a.log.2.gz a.log.1 a.log smi",
            ),
            (
                "a.log a.log-20260301 a.log-20251231.zst",
                "a.log-20251231.zst a.log-20260301 a.log",
            ),
            (
                "0.log 0.log.20260301-101500.gz",
                "0.log.20260301-101500.gz 0.log",
            ),
            (
                "b.log run-2.log run-1.log a.log",
                "b.log run-2.log run-1.log a.log",
            ),
        ] {
            let files: Vec<_> = given.split(' ').map(|name| (name, "")).collect();
            assert_eq!(ordered(&files), expected);
        }
    }

    #[test]
    fn numbers_inside_names_are_ordered_by_the_lines_even_over_a_new_year() {
        let files = [
            ("server-1.log", "INFO 12-31 09:00:00 b"),
            ("server-2.log", "INFO 12-30 10:00:00 a"),
            ("server.log", "INFO 01-01 08:00:00 c"),
        ];
        assert_eq!(ordered(&files), "server-2.log server-1.log server.log");
    }
}
