//! The places where a text uses a variable, in a POSIX shell, PowerShell, a batch file or a manifest.

use std::ops::Range;

pub struct Reference<'a> {
    pub name: &'a str,
    /// Where the reference has an operation, such as a default, only as far as the name.
    pub range: Range<usize>,
    pub has_operation: bool,
}

/// The signs before and after a name.
const FORMS: [(&str, &str); 5] = [
    ("$env:", ""),
    ("${", "}"),
    ("$(", ")"),
    ("$", ""),
    ("%", "%"),
];

pub fn references(text: &str) -> Vec<Reference<'_>> {
    memchr::memchr2_iter(b'$', b'%', text.as_bytes())
        .filter_map(|at| reference_at(text, at))
        .collect()
}

fn reference_at(text: &str, at: usize) -> Option<Reference<'_>> {
    let (opening, closing) = FORMS
        .into_iter()
        .find(|(opening, _)| text[at..].starts_with(opening))?;
    let rest = &text[at + opening.len()..];
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let name = &rest[..rest.len() - after.len()];
    let has_operation = !after.starts_with(closing);
    if !name.starts_with(|c: char| !c.is_ascii_digit()) || (has_operation && opening != "${") {
        return None;
    }
    let end = text.len() - after.len() + if has_operation { 0 } else { closing.len() };
    Some(Reference {
        name,
        range: at..end,
        has_operation,
    })
}

pub fn within<'a, 'b>(all: &'a [Reference<'b>], range: &Range<usize>) -> &'a [Reference<'b>] {
    let before = |at: usize| all.partition_point(|reference| reference.range.start < at);
    &all[before(range.start)..before(range.end)]
}

/// The name and the default of `${NAME:-default}`.
pub fn default_of(value: &str) -> Option<(&str, &str)> {
    let reference = reference_at(value, 0).filter(|reference| reference.has_operation)?;
    let operation = value[reference.range.end..].strip_suffix('}')?;
    let default = operation.trim_start_matches(':').strip_prefix(['-', '='])?;
    Some((reference.name, default))
}

/// Whether the whole value comes from elsewhere: a variable, a command's output or a template's field.
pub fn is_reference(value: &str) -> bool {
    // Compose doubles the sign, and a shell escapes it, to leave a variable to the container.
    let value = value
        .strip_prefix(['$', '\\'])
        .filter(|rest| rest.starts_with('$'))
        .unwrap_or(value);
    let is_enclosed = [("${", "}"), ("$(", ")"), ("`", "`"), ("{{", "}}")]
        .iter()
        .any(|(opening, closing)| value.starts_with(opening) && value.ends_with(closing));
    let is_argument = matches!(value.as_bytes(), [b'$' | b'%', b'1'..=b'9']);
    // `${USER}:password@${HOST}` only starts and ends like one.
    let has_two = value
        .split_once('}')
        .is_some_and(|(_, rest)| rest.contains("${"));
    (is_enclosed && !has_two)
        || is_argument
        || reference_at(value, 0).is_some_and(|reference| reference.range.end == value.len())
}
