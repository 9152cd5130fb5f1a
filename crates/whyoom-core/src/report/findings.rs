//! A finding as the report holds it, with its spans quoted from the text.

use super::{Finding, Role};
use crate::cause::Cause;
use crate::causes::Support;
use crate::text::{Document, Evidence};

pub(super) fn finding(document: &Document, cause: Cause, role: Role, support: Support) -> Finding {
    let Support {
        confidence,
        summary,
        mut quotes,
        arithmetic,
        bars,
        mut fixes,
        ..
    } = support;
    let context = quotes
        .first()
        .and_then(|(span, _)| document.context_of(*span));
    quotes.extend(context.map(|span| (span, String::new())));
    // Of two quotes of one place, the one with a note is kept.
    quotes.sort_by_key(|(_, note)| note.is_empty());
    quotes.sort_by_key(|(span, _)| span.start);
    quotes.dedup_by_key(|(span, _)| span.start);
    fixes.dedup();
    let quote = |(span, note): (_, String)| {
        document.quote(span, Some(note).filter(|note| !note.is_empty()))
    };
    let mut evidence: Vec<Evidence> = quotes.into_iter().filter_map(quote).collect();
    evidence.dedup_by(|later, earlier| merge(earlier, later));
    Finding {
        cause,
        role,
        confidence,
        summary,
        evidence,
        arithmetic,
        bars,
        fixes,
    }
}

/// Folds two quotes of one line into the first, where they show the same words or one has nothing to say.
fn merge(earlier: &mut Evidence, later: &Evidence) -> bool {
    let marked = |quote: &Evidence| {
        quote
            .mark
            .map(|[start, end]| quote.text.chars().take(end).skip(start).collect::<String>())
    };
    let is_bare = earlier.note.is_none() || later.note.is_none();
    let overlap = is_bare || marked(later).is_some_and(|words| earlier.text.contains(&words));
    let is_one_line =
        (&earlier.file, earlier.line, earlier.part) == (&later.file, later.line, later.part);
    if !is_one_line || !overlap {
        return false;
    }
    match (&mut earlier.note, &later.note) {
        (Some(note), Some(other)) => *note = format!("{note}; {other}"),
        (None, Some(_)) => *earlier = later.clone(),
        (_, None) => {}
    }
    true
}
