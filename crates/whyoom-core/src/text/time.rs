//! The times that logs and their collectors print. They serve only to order lines, so time zones are ignored.

/// No prefix that tells the time is longer.
const PREFIX_REACH: usize = 96;
const MONTHS: [&[u8; 3]; 12] = [
    b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec",
];
const SECOND: u64 = 1_000_000_000;
const HOUR: u64 = 3600 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    /// Journals and engines print none.
    pub year: Option<u16>,
    /// A month and a day.
    pub date: Option<(u8, u8)>,
    /// Since midnight.
    nanoseconds: u64,
}

impl Time {
    /// The date and time near the start of a line.
    pub fn in_prefix(line: &str) -> Option<Self> {
        let prefix = &line.as_bytes()[..line.len().min(PREFIX_REACH)];
        memchr::memchr_iter(b':', prefix)
            .filter_map(|colon| Self::around(prefix, colon))
            .find(|time| time.date.is_some())
    }

    /// A text that is a time and nothing else. Of `1/2/2026 9:00:00`, which has two readings, only the clock is taken.
    pub fn of_cell(cell: &str) -> Option<Self> {
        const LONGEST: usize = "Mar 12, 2026 @ 10:00:00.000000000 +01:00".len();
        const MOST_LETTERS: usize = "Mar UTC".len();
        let cell = cell.trim().as_bytes();
        let letters = cell.iter().filter(|byte| byte.is_ascii_alphabetic());
        if cell.len() > LONGEST || letters.count() > MOST_LETTERS {
            return None;
        }
        match memchr::memchr(b':', cell) {
            Some(colon) => Self::around(cell, colon),
            None => Self::since_1970(cell),
        }
    }

    /// The same times, such that they can be compared although some have no year.
    pub fn in_one_calendar(times: Vec<Self>) -> impl Iterator<Item = Self> {
        let lacks_years = times.iter().any(|time| time.year.is_none());
        let is_autumn = |time: &Self| time.date >= Some((10, 1));
        let has_autumn = times.iter().any(is_autumn);
        times.into_iter().map(move |mut time| {
            if lacks_years {
                let is_next_year = has_autumn && time.date < Some((4, 1));
                time.year = Some(u16::from(is_next_year));
            }
            time
        })
    }

    /// The time whose hours end at `colon`.
    fn around(text: &[u8], colon: usize) -> Option<Self> {
        let (before, after) = text.split_at(colon);
        let [b':', m1, m2, b':', s1, s2, rest @ ..] = after else {
            return None;
        };
        let seconds = number(&[*m1, *m2])? * 60 + number(&[*s1, *s2])?;
        let (before, hours) = split_last_number(before);
        let mut hours = number(hours).filter(|hours| *hours < 24)?;
        let (fraction, rest) = match rest {
            [b'.' | b',', rest @ ..] => split_first_number(rest),
            _ => (&[][..], rest),
        };
        if let [b' ', half @ (b'A' | b'P'), b'M'] = rest {
            hours = hours % 12 + if *half == b'P' { 12 } else { 0 };
        }
        let (year, date) = date_before(before).unzip();
        Some(Self {
            year: year.flatten(),
            date,
            nanoseconds: hours * HOUR + seconds * SECOND + billionths(fraction),
        })
    }

    /// A count of seconds, or of thousandths, millionths or billionths of them.
    fn since_1970(text: &[u8]) -> Option<Self> {
        let (whole, rest) = split_first_number(text);
        let (seconds, fraction) = match (whole.len(), rest) {
            (10 | 13 | 16 | 19, []) => whole.split_at(10),
            (10, [b'.', fraction @ ..]) if fraction.iter().all(u8::is_ascii_digit) => {
                (whole, fraction)
            }
            _ => return None,
        };
        let seconds = number(seconds)?;
        // Years are counted from March 1968, so that a leap day is the last of every fourth.
        let days = seconds / 86_400 + 671;
        let (years, day_of_year) = ((4 * days + 3) / 1461, (4 * days + 3) % 1461 / 4);
        let months = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * months + 2) / 5 + 1;
        Some(Self {
            year: Some((1968 + years + months / 10) as u16),
            date: Some((((months + 2) % 12 + 1) as u8, day as u8)),
            nanoseconds: seconds % 86_400 * SECOND + billionths(fraction),
        })
    }
}

/// The year, month and day with which `text` ends: `2026-03-07T`, `03/07 `, `Mar  7 ` or `Mar 7, 2026 @ `.
fn date_before(mut text: &[u8]) -> Option<(Option<u16>, (u8, u8))> {
    while let [rest @ .., b' ' | b'T' | b'@' | b'-' | b','] = text {
        text = rest;
    }
    let year = |digits: &[u8]| number(digits).filter(|_| digits.len() == 4);
    let (year, month, day) = match split_last_number(text) {
        ([before @ .., b'-' | b'/'], day) => {
            let (before, month) = split_last_number(before);
            let year = match before {
                [before @ .., b'-' | b'/'] => year(split_last_number(before).1),
                _ => None,
            };
            (year, number(month)?, day)
        }
        ([before @ .., b',', b' '], digits) => {
            let (before, day) = split_last_number(before);
            (year(digits), named_month(before)?, day)
        }
        (before, day) => (None, named_month(before)?, day),
    };
    let day = number(day)?;
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    Some((year.map(|year| year as u16), (month as u8, day as u8)))
}

fn named_month(text: &[u8]) -> Option<u64> {
    let name = text.trim_ascii_end().last_chunk()?;
    let index = MONTHS.iter().position(|month| *month == name)?;
    Some(index as u64 + 1)
}

fn split_first_number(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn split_last_number(text: &[u8]) -> (&[u8], &[u8]) {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit());
    text.split_at(text.len() - digits.count())
}

fn number(digits: &[u8]) -> Option<u64> {
    if !(1..=10).contains(&digits.len()) {
        return None;
    }
    digits.iter().try_fold(0, |sum, digit| {
        Some(sum * 10 + u64::from(char::from(*digit).to_digit(10)?))
    })
}

/// The digits after a decimal point.
fn billionths(digits: &[u8]) -> u64 {
    let digits = &digits[..digits.len().min(9)];
    number(digits).unwrap_or(0) * 10_u64.pow(9 - digits.len() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_is_the_same_in_each_spelling() {
        for spellings in [
            &[
                "2024-02-29T21:30:05.250Z",
                "2024/02/29 - 21:30:05,25",
                "Feb 29, 2024 @ 21:30:05.250",
                "2024-02-29, 9:30:05.25 PM",
                "1709242205250",
                "1709242205.25",
                "1709242205250000000",
            ][..],
            &["2025-12-31 23:59:59", "1767225599"],
            &["2026-01-01 00:00:00", "1767225600"],
            &["2026-03-01 00:00:00", "1772323200"],
        ] {
            let first = Time::of_cell(spellings[0]).unwrap();
            for spelling in spellings {
                assert_eq!(Time::of_cell(spelling), Some(first), "{spelling}");
            }
        }
    }

    #[test]
    fn a_date_with_two_readings_is_not_guessed() {
        assert_eq!(Time::of_cell("1/2/2026 9:00:00").unwrap().date, None);
        assert_eq!(Time::of_cell("1.77E+18"), None);
        assert_eq!(Time::in_prefix("took 10:00:01 in all"), None);
    }
}
