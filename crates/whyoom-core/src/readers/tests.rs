//! Each template has an example in `examples/`: one line, and the indented lines after it. The comment above it names
//! the upstream file in which the template's words were found. The values, and the rest of the line, are our own.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;
use crate::text::{Document, Landmark, Search};

fn examples() -> Vec<String> {
    let mut examples: Vec<String> = Vec::new();
    for file in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/readers/examples")).unwrap()
    {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(
            text.starts_with("# "),
            "an example needs its source:\n{text}"
        );
        for line in text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("# "))
        {
            match line.strip_prefix("  ").zip(examples.last_mut()) {
                Some((more, example)) => *example += &format!("{more}\n"),
                None => examples.push(format!("{line}\n")),
            }
        }
    }
    examples
}

fn facts_of(example: &str, yielded: impl FnMut(&Format)) -> Vec<Seen<Fact>> {
    let document = Document::of(example);
    messages_and_formats(document.folded(), yielded)
}

#[test]
fn every_template_compiles_and_starts_with_a_lower_case_literal() {
    for format in &FORMATS.all {
        Template::compile(format.source);
        assert!(
            format.trigger.len() >= 2 && format.trigger == format.trigger.to_lowercase(),
            "{}",
            format.source
        );
    }
}

#[test]
fn every_template_gets_a_fact_from_an_example() {
    let mut shown = BTreeSet::new();
    let mut mute = examples();
    mute.retain(|example| {
        facts_of(example, |format| {
            shown.insert(std::ptr::from_ref(format));
        })
        .is_empty()
    });
    let unshown: Vec<&str> = FORMATS
        .all
        .iter()
        .filter(|format| !shown.contains(&std::ptr::from_ref(*format)))
        .map(|format| format.source)
        .collect();
    assert!(
        mute.is_empty() && unshown.is_empty(),
        "examples with no fact: {mute:#?}\ntemplates with no example: {unshown:#?}"
    );
}

/// A vague sign, such as a crash with no reason, is at a log's end, which is always read.
#[test]
fn every_example_of_trouble_has_a_landmark() {
    let is_trouble = |fact: &Seen<Fact>| match fact.value {
        Fact::Sign(crate::facts::Sign::Spilled | crate::facts::Sign::Preempted) => true,
        Fact::Offloaded(placed, all) => placed < all,
        Fact::Sign(sign) => {
            sign.is_trouble() && !sign.is_vague() && sign != crate::facts::Sign::PlainError
        }
        Fact::Refused(..) | Fact::Xid(_) | Fact::Warned(_) => true,
        _ => false,
    };
    let search = Search::new(landmarks::landmarks(), []);
    let mut lost = examples();
    lost.retain(|example| {
        facts_of(example, |_| {}).iter().any(is_trouble)
            && search.in_text(example.as_bytes()).is_empty()
    });
    assert!(lost.is_empty(), "a long log would lose these: {lost:#?}");
}

#[test]
fn every_landmark_is_long_enough_to_be_found() {
    for Landmark { word, .. } in landmarks::landmarks() {
        assert!(word.len() >= Landmark::SHORTEST, "{word:?}");
    }
}
