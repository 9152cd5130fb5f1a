//! The limits on JSON from outside. They are checked before it is parsed, since a value costs far more than its text.

pub const DEEPEST: usize = 64;
/// Keys and values in a config or a snapshot. Parsed, each may take 300 bytes.
pub const MOST_ITEMS: usize = 1 << 20;
/// In a list of tensors, where each has about a dozen.
pub const MOST_TENSOR_ITEMS: usize = 4 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("nests more than {DEEPEST} deep, the most that is read")]
    Depth,
    #[error("has more than {0} keys and values, the most that is read")]
    Items(usize),
}

/// Looks as far as the end of the first value. Syntax is left to the parser.
pub fn check(json: &[u8], most_items: usize) -> Result<(), Excess> {
    let (mut depth, mut items, mut rest) = (0, 0, json);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'[' | b'{' if depth == DEEPEST => return Err(Excess::Depth),
            b'[' | b'{' => (depth, items) = (depth + 1, items + 1),
            b']' | b'}' if depth <= 1 => break,
            b']' | b'}' => depth -= 1,
            b',' | b':' => items += 1,
            _ => continue,
        }
        if items > most_items {
            return Err(Excess::Items(most_items));
        }
    }
    Ok(())
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_items_are_counted_outside_strings() {
        let nested = |depth| {
            check(
                ("[".repeat(depth) + &"]".repeat(depth)).as_bytes(),
                MOST_ITEMS,
            )
        };
        assert_eq!((nested(64), nested(65)), (Ok(()), Err(Excess::Depth)));
        let json = br#"{"a,\"[:": [1, "\\", 2]} then, more, text"#;
        assert_eq!(
            (check(json, 5), check(json, 4)),
            (Ok(()), Err(Excess::Items(4)))
        );
    }
}
