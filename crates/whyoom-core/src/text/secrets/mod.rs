//! Finds what a report must not show, so that it can be posted as it is. `docs/secrets.md` gives the rules.

mod names;
mod references;
mod scan;
#[cfg(test)]
mod tests;
mod values;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub use references::references;

use names::{is_distinctive, is_harmless, is_no_secret, is_random};
use references::{default_of, is_reference, within};
use scan::{Named, scan};

pub const REDACTED: &str = "[redacted]";

/// Bounds on the values that are sought in the rest of a text.
const MOST_FOLLOWED: usize = 256;
const LONGEST_FOLLOWED: usize = 4 << 10;
/// A shorter value may be part of a model's name or a path by chance, so it counts only as a word of its own.
const UNMISTAKABLE: usize = 12;

#[derive(Clone, Debug)]
pub struct Secret {
    pub range: Range<usize>,
    /// The variable, flag or key that it is the value of, or its kind.
    pub name: String,
    pub place: Place,
    /// Its name, its shape or its use shows it to be secret. Otherwise it is only not known to be harmless.
    is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The whole value of the variable `name`.
    Variable,
    /// The same, in a Kubernetes `env`, where the key `value` starts at this offset.
    Entry(usize),
    Other,
}

/// What is known from outside the text.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    /// Whether an engine takes a setting from this variable.
    pub is_setting: &'a dyn Fn(&str) -> bool,
    /// Secret values that were seen elsewhere.
    pub known: &'a [String],
    /// The text is one command. A variable that it uses is then judged as if its value were typed there.
    pub is_command: bool,
}

impl Rule<'_> {
    pub const PLAIN: Rule<'static> = Rule {
        is_setting: &|_| false,
        known: &[],
        is_command: false,
    };

    /// In order, and none within another.
    pub fn secrets(&self, text: &str) -> Vec<Secret> {
        self.secrets_and_values(text).0
    }

    /// The values are the known ones, and those that `text` adds.
    pub fn secrets_and_values(&self, text: &str) -> (Vec<Secret>, Vec<String>) {
        let mut secrets = self.in_their_places(text);
        let mut values = self.known.to_vec();
        add_values(&mut values, text, &secrets);
        secrets.extend(repeats(text, &values));
        (merged(secrets), values)
    }

    /// The known values, and the secrets among `variables`.
    pub fn values_with(&self, variables: &[(String, String)]) -> Vec<String> {
        let mut values = self.known.to_vec();
        for (name, value) in variables {
            // As an entry of a manifest, it needs no quotes.
            let entry = format!("env:\n  {name}: {value}");
            add_values(&mut values, &entry, &self.in_their_places(&entry));
        }
        values
    }

    /// Every line keeps its number.
    pub fn redact(&self, text: &str) -> String {
        let mut shown = String::new();
        let mut copied = 0;
        for Secret { range, .. } in self.secrets(text) {
            shown.push_str(&text[copied..range.start]);
            shown.push_str(REDACTED);
            shown.extend(text[range.clone()].matches('\n'));
            copied = range.end;
        }
        shown + &text[copied..]
    }

    fn in_their_places(&self, text: &str) -> Vec<Secret> {
        let references = references(text);
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for reference in &references {
            *uses.entry(reference.name).or_default() += 1;
        }
        let (named, by_shape) = scan(text, &|name| uses.contains_key(name));
        let (by_name, others): (Vec<Named>, Vec<Named>) = named
            .into_iter()
            .partition(|named| named.is_secret && !(self.is_setting)(named.name));
        let mut secrets = Vec::new();
        let mut carriers = HashSet::new();
        // A variable is set before it is used, so going backwards follows a chain of them.
        for named in by_name.iter().chain(others.iter().rev()) {
            let inner = within(&references, &named.value);
            let written = &text[named.value.clone()];
            let (name, value) = default_of(written).unwrap_or((named.name, written));
            let is_certain = named.is_secret || carriers.contains(named.name);
            let is_setting = (self.is_setting)(named.name);
            if is_certain && !is_setting {
                carriers.extend(inner.iter().map(|reference| reference.name));
                if is_reference(value) || is_no_secret(named.name, value) {
                    continue;
                }
            } else {
                let own_uses = inner.iter().filter(|used| used.name == named.name).count();
                let is_in_sight = self.is_command
                    && uses.get(named.name).is_some_and(|count| *count > own_uses)
                    && !is_random(value);
                let is_known = is_setting || is_in_sight || is_harmless(named.name, value);
                if is_known || !named.is_variable {
                    continue;
                }
                for reference in inner {
                    uses.entry(reference.name)
                        .and_modify(|count| *count = count.saturating_sub(1));
                }
                if is_reference(value) {
                    continue;
                }
            }
            secrets.push(Secret {
                range: named.value.clone(),
                name: name.to_owned(),
                place: if value == written {
                    named.place
                } else {
                    Place::Variable
                },
                is_certain,
            });
        }
        secrets.extend(by_shape);
        secrets
    }
}

/// For a name or a message, where nothing is known from outside.
pub fn redact(text: &str) -> String {
    Rule::PLAIN.redact(text)
}

fn add_values(values: &mut Vec<String>, text: &str, secrets: &[Secret]) {
    for secret in secrets {
        let written = &text[secret.range.clone()];
        let value = default_of(written).map_or(written, |(_, default)| default);
        if !secret.is_certain && !is_random(value) {
            continue;
        }
        for part in value.split(',') {
            if values.len() >= MOST_FOLLOWED {
                return;
            }
            let is_worth_it = part.len() <= LONGEST_FOLLOWED && is_distinctive(part);
            if is_worth_it && !values.iter().any(|known| known == part) {
                values.push(part.to_owned());
            }
        }
    }
}

/// Each place where one of `values` stands.
fn repeats(text: &str, values: &[String]) -> Vec<Secret> {
    if values.is_empty() {
        return Vec::new();
    }
    let search = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostLongest)
        .build(values.iter().filter(|value| is_distinctive(value)))
        .expect("the values are few and short");
    let joins = |c: char| c.is_alphanumeric() || "_-/".contains(c);
    let stands_alone = |range: &Range<usize>| {
        let after = text[range.end..].strip_prefix('.');
        !text[..range.start].ends_with(joins)
            && !after.unwrap_or(&text[range.end..]).starts_with(joins)
    };
    search
        .find_iter(text)
        .map(|found| found.range())
        .filter(|range| range.len() >= UNMISTAKABLE || stands_alone(range))
        .map(|range| Secret::of_kind("SECRET", range))
        .collect()
}

/// Of two that overlap, the first to start gives the name.
fn merged(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| (secret.range.start, Reverse(secret.range.end)));
    let mut merged: Vec<Secret> = Vec::new();
    for secret in secrets {
        match merged.last_mut() {
            Some(last) if secret.range.start < last.range.end => {
                last.range.end = last.range.end.max(secret.range.end);
            }
            _ => merged.push(secret),
        }
    }
    merged
}

impl Secret {
    fn of_kind(kind: &str, range: Range<usize>) -> Self {
        Self {
            range,
            name: kind.to_owned(),
            place: Place::Other,
            is_certain: true,
        }
    }
}
