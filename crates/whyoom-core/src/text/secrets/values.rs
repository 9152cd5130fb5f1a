//! Where a value ends, in a shell, YAML, JSON or a program's own print of its arguments.

use std::ops::Range;

use crate::text::indent;

use super::REDACTED;

pub const QUOTES: [char; 7] = ['"', '\'', '“', '”', '„', '‘', '’'];

/// What ends a value that has no quotes.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// A space, or an operator of the shell.
    Space,
    /// A comma or a closing bracket.
    Comma,
    LineEnd,
    /// The quote that was opened before the name.
    Quote(char),
}

pub struct Value {
    /// Without its quotes.
    pub range: Range<usize>,
    /// After them.
    pub end: usize,
}

impl Value {
    fn bare(range: Range<usize>) -> Self {
        let end = range.end;
        Self { range, end }
    }
}

/// The text after a quote, which JSON within JSON may have escaped.
pub fn after_quote(text: &str) -> Option<&str> {
    let escapes = text.bytes().take(3).take_while(|byte| *byte == b'\\');
    text[escapes.count()..].strip_prefix(QUOTES)
}

pub fn value_at(text: &str, start: usize, until: Until) -> Value {
    if text[start..].starts_with(REDACTED) {
        return Value::bare(start..start + REDACTED.len());
    }
    if let Until::Quote(quote) = until {
        let length = text[start..].find([quote, '\n']);
        return Value::bare(start..length.map_or(text.len(), |length| start + length));
    }
    let first = quotation(text, start);
    match until {
        Until::Space => word(text, start, first),
        _ if first.is_some() => word(text, start, first),
        Until::LineEnd if text[start..].starts_with(['|', '>']) => block_scalar(text, start),
        _ => plain_scalar(text, start, until == Until::Comma),
    }
}

/// One that is not closed runs to the end of its line.
fn quotation(text: &str, at: usize) -> Option<Value> {
    let inside = after_quote(&text[at..])?;
    // Such a quote closes something that was opened earlier.
    if inside.is_empty() || inside.starts_with([' ', '\n', ',', ':', ']', '}', ')']) {
        return None;
    }
    let start = text.len() - inside.len();
    let (is_escaped, opening) = (text[at..].starts_with('\\'), &text[at..start]);
    let is_single = opening.ends_with(['\'', '‘', '’']);
    let closers: &[char] = match opening {
        "'" => &['\''],
        _ if is_single => &['\'', '‘', '’'],
        _ => &['"', '“', '”'],
    };
    let mut letters = inside.char_indices();
    while let Some((offset, letter)) = letters.next() {
        if letter == '\n' {
            return Some(Value::bare(start..start + offset));
        }
        if letter == '\\' && !is_single && !is_escaped {
            letters.next();
        } else if closers.contains(&letter) {
            let mut inner = &inside[..offset];
            if is_escaped {
                inner = inner.trim_end_matches('\\');
            }
            return Some(Value {
                range: start..start + inner.len(),
                end: start + offset + letter.len_utf8(),
            });
        }
    }
    Some(Value::bare(start..text.len()))
}

/// A word of the shell. One of several pieces, such as `"it's"'$5'`, is taken with all its quotes.
fn word(text: &str, start: usize, first: Option<Value>) -> Value {
    let mut at = first.as_ref().map_or(start, |first| first.end);
    while let Some(length) = piece(&text[at..], at == start) {
        at += length;
    }
    let end = start + without_punctuation(&text[start..at]).len();
    match first {
        Some(first) if end <= first.end => first,
        _ => Value::bare(start..end),
    }
}

/// The length of the next character, group or quotation of a word.
fn piece(rest: &str, is_first: bool) -> Option<usize> {
    if let Some(length) = group(rest, is_first) {
        return Some(length);
    }
    if let Some(inside) = after_quote(rest) {
        // A quote may also close what is around the word, as that of `sh -c "…"` does.
        let quote = &rest[..rest.len() - inside.len()];
        if inside.starts_with(|c: char| c.is_whitespace() || ",:]});&|".contains(c)) {
            return None;
        }
        let length = inside.find(|c: char| c == '\n' || quote.ends_with(c))?;
        return inside[length..]
            .starts_with(quote)
            .then_some(length + 2 * quote.len());
    }
    let letter = rest.chars().next()?;
    let after = &rest[letter.len_utf8()..];
    let ends = match letter {
        ';' | '|' | '`' | '>' | '<' | '。' | '，' => true,
        '&' => !after.starts_with(char::is_alphanumeric),
        ',' => after_quote(after).is_some() || starts_with_assignment(after),
        // An escaped line break, or a continuation.
        '\\' => match after.strip_prefix('n') {
            Some(next) => !next.starts_with(char::is_lowercase),
            None => !after.starts_with(|c: char| !c.is_whitespace()),
        },
        _ => letter.is_whitespace(),
    };
    (!ends).then_some(letter.len_utf8())
}

/// `${…}` or `$(…)`; or, as a whole value, an array, a template's field or a placeholder such as `<your key>`.
fn group(rest: &str, is_first: bool) -> Option<usize> {
    let (opening, closing) = match rest.as_bytes() {
        [b'$', b'{', ..] => ('{', '}'),
        [b'$', b'(', ..] => ('(', ')'),
        _ if !is_first => return None,
        [b'(', ..] | [b'@', b'(', ..] => ('(', ')'),
        [b'{', ..] => ('{', '}'),
        [b'<', ..] => ('<', '>'),
        [b'`', ..] => return rest[1..].find(['`', '\n']).map(|length| length + 2),
        _ => return None,
    };
    let mut depth = 0;
    for (at, letter) in rest.char_indices() {
        depth += i32::from(letter == opening) - i32::from(letter == closing);
        if letter == '\n' {
            return Some(at);
        }
        if letter == closing && depth == 0 {
            return Some(at + 1);
        }
    }
    Some(rest.len())
}

fn starts_with_assignment(text: &str) -> bool {
    let after = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let value = after.strip_prefix('=');
    after.len() < text.len()
        && value.is_some_and(|value| value.starts_with(|c: char| c != '=' && !c.is_whitespace()))
}

/// Less the commas and the brackets that close what is around it.
pub fn without_punctuation(word: &str) -> &str {
    let count = |brackets: [char; 3]| word.matches(brackets).count();
    let mut unopened = count([')', ']', '}']).saturating_sub(count(['(', '[', '{']));
    word.trim_end_matches(|c: char| {
        let is_unopened = unopened > 0 && ")]}".contains(c);
        unopened -= usize::from(is_unopened);
        is_unopened || c == ','
    })
}

fn plain_scalar(text: &str, start: usize, in_brackets: bool) -> Value {
    let mut at = start;
    while let Some(letter) = text[at..].chars().next() {
        let ends_item = in_brackets && ",]}".contains(letter);
        if letter == '\n' || ends_item || text[at..].starts_with(" #") {
            break;
        }
        at += group(&text[at..], false).unwrap_or(letter.len_utf8());
    }
    Value::bare(start..start + text[start..at].trim_end().len())
}

/// From its `|` or `>` to the last of its lines.
fn block_scalar(text: &str, start: usize) -> Value {
    let mut lines = text[start..].split_inclusive('\n');
    let mut end = start + lines.next().map_or(0, str::len);
    let mut margin = None;
    for line in lines {
        if indent(line) < *margin.get_or_insert(indent(line).max(1)) {
            break;
        }
        end += line.len();
    }
    Value::bare(start..start + text[start..end].trim_end().len())
}
