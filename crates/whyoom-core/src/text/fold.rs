//! Folds a line to one spelling, so that readers need not know what a forum or a JSON encoder did to it.

/// Calls `put` with each character of the folded line, and the offset in `line` that it came from.
pub fn fold(line: &str, mut put: impl FnMut(char, usize)) {
    let mut space_due = None;
    let mut started = false;
    let mut skip_to = 0;
    for (offset, c) in line.char_indices() {
        if offset < skip_to {
            continue;
        }
        let mut one = [0; 4];
        let (folded, length) = match c {
            '\\' | '&' | '*' => escape(&line[offset..]).unwrap_or((c.encode_utf8(&mut one), 1)),
            '–' | '—' if line[offset + c.len_utf8()..].starts_with(char::is_alphabetic) => {
                ("--", 1)
            }
            _ => (typography(c).unwrap_or(c.encode_utf8(&mut one)), 1),
        };
        skip_to = offset + length;
        for c in folded.chars() {
            if c == ' ' {
                space_due = started.then_some(offset);
                continue;
            }
            if let Some(space) = space_due.take() {
                put(' ', space);
            }
            started = true;
            put(c, offset);
        }
    }
}

/// Adds the folded line to `folded`. Most lines of a log need only their spaces closed up.
pub fn fold_into(line: &str, folded: &mut String) {
    let is_plain =
        |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'\\' | b'&' | b'*' | b'`');
    if !line.bytes().all(is_plain) {
        return fold(line, |c, _| folded.push(c));
    }
    let mut rest = line.trim_ascii();
    while let Some(gap) = rest.as_bytes().windows(2).position(|pair| pair == b"  ") {
        folded.push_str(&rest[..=gap]);
        rest = rest[gap..].trim_ascii_start();
    }
    folded.push_str(rest);
}

fn typography(c: char) -> Option<&'static str> {
    Some(match c {
        '“' | '”' | '„' => "\"",
        '‘' | '’' => "'",
        '–' | '—' | '−' | '‑' => "-",
        '…' => "...",
        '：' => ": ",
        '，' => ", ",
        '×' => "x",
        '`' | '\u{200b}'..='\u{200d}' | '\u{feff}' => "",
        '│' => " ",
        _ if c.is_whitespace() => " ",
        _ => return None,
    })
}

/// What an escape or a piece of markup at the start of `rest` stands for, and its length.
fn escape(rest: &str) -> Option<(&'static str, usize)> {
    const ESCAPES: [(&str, &str); 10] = [
        ("\\\"", "\""),
        ("\\'", "'"),
        ("\\_", "_"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&#x27;", "'"),
        ("&nbsp;", " "),
        ("&gt;", ">"),
        ("&lt;", "<"),
        ("**", ""),
    ];
    // Before a small letter, `\n` is more often the start of a name in a Windows path.
    if rest
        .strip_prefix("\\n")
        .is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_lowercase()))
    {
        return Some((" ", 2));
    }
    ESCAPES
        .iter()
        .find(|(written, _)| rest.starts_with(written))
        .map(|(written, meant)| (*meant, written.len()))
}
