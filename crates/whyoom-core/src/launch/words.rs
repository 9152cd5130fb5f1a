//! Shell words with their positions, from text that a forum, a terminal or a log may have damaged.
//!
//! A real shell parser cannot do this job: whether a bare line break ends the command depends on what the command
//! still expects, so each word only records the kind of gap before it, and the caller decides.

use std::collections::VecDeque;
use std::ops::Range;

pub type Span = Range<usize>;

pub const DASHES: [char; 5] = ['-', '–', '—', '−', '‑'];
pub const QUOTES: [char; 7] = ['"', '\'', '“', '”', '„', '‘', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Space,
    /// A line break that is marked as a continuation.
    Continued,
    Line,
    BlankLine,
}

#[derive(Clone, Debug)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    pub span: Span,
    pub gap: Gap,
    pub gap_start: usize,
}

impl Word {
    /// The name of a flag, without dashes or value.
    pub fn flag(&self) -> Option<&str> {
        let name = self.text.trim_start_matches(DASHES);
        let dashes = self.text[..self.text.len() - name.len()].chars().count();
        let name = name
            .split_once('=')
            .map_or(name, |(name, _)| name)
            .trim_end_matches([',', '.']);
        let spelled = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        ((1..=2).contains(&dashes) && spelled && name.starts_with(char::is_alphabetic))
            .then_some(name)
    }

    pub fn assignment(&self) -> Option<(&str, &str)> {
        self.text
            .split_once('=')
            .filter(|(name, _)| is_variable_name(name))
    }

    pub fn on_same_line(&self) -> bool {
        self.gap <= Gap::Continued
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The program that a path names.
pub fn base_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.strip_suffix(".exe")
        .or_else(|| name.strip_suffix(".py"))
        .unwrap_or(name)
}

/// `span` less the quotes around it.
pub fn unquoted(text: &str, span: Span) -> Span {
    let raw = &text[span.clone()];
    let Some(inner) = raw.strip_prefix(QUOTES) else {
        return span;
    };
    let start = span.end - inner.len();
    start..start + inner.strip_suffix(QUOTES).unwrap_or(inner).len()
}

/// Where the value of a `name=value` word stands.
pub fn after_equals(text: &str, word: &Word) -> Span {
    let inner = unquoted(text, word.span.clone());
    let start = text[inner.clone()]
        .find('=')
        .map_or(inner.start, |at| inner.start + at + 1);
    unquoted(text, start..inner.end)
}

/// The offset in `rest` of the quote that closes `opening`.
pub fn closing_quote(opening: char, rest: &str) -> Option<usize> {
    let single = matches!(opening, '\'' | '‘' | '’');
    let closers: &[char] = match opening {
        '\'' | '"' => &[opening],
        _ if single => &['’', '‘', '\''],
        _ => &['”', '“', '"'],
    };
    rest.match_indices(closers)
        .map(|(at, _)| at)
        .find(|at| single || !rest[..*at].ends_with('\\'))
}

/// The words of one command, read on demand. They end at an operator such as `&&`, `|` or `>`.
pub struct Words<'a> {
    text: &'a str,
    at: usize,
    ahead: VecDeque<Word>,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str, within: Span) -> Self {
        Self {
            text: &text[..within.end],
            at: within.start,
            ahead: VecDeque::new(),
        }
    }

    /// Words that another syntax has already told apart.
    pub fn listed(text: &'a str, words: Vec<Word>) -> Self {
        let end = words.last().map_or(0, |last| last.span.end);
        Self {
            text: &text[..end],
            at: end,
            ahead: words.into(),
        }
    }

    pub fn end(&self) -> usize {
        self.text.len()
    }

    pub fn push_front(&mut self, word: Word) {
        self.ahead.push_front(word);
    }

    pub fn peek(&mut self, skip: usize) -> Option<&Word> {
        while self.ahead.len() <= skip {
            let word = self.read()?;
            self.ahead.push_back(word);
        }
        self.ahead.get(skip)
    }

    pub fn next_if(&mut self, wanted: impl FnOnce(&Word) -> bool) -> Option<Word> {
        if wanted(self.peek(0)?) {
            self.ahead.pop_front()
        } else {
            None
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn read(&mut self) -> Option<Word> {
        let gap_start = self.at;
        let gap = self.skip_gap();
        let start = self.at;
        let mut text = String::new();
        if !["2>", "1>", "]"]
            .iter()
            .any(|end| self.rest().starts_with(end))
        {
            while self.read_piece(start, &mut text) {}
        }
        (self.at > start).then_some(Word {
            text,
            span: start..self.at,
            gap,
            gap_start,
        })
    }

    fn skip_gap(&mut self) -> Gap {
        let (mut gap, mut marked) = (Gap::Space, false);
        let after_quote = self.text[..self.at].ends_with(QUOTES);
        while let Some(c) = self.rest().chars().next() {
            let after = &self.rest()[c.len_utf8()..];
            match c {
                '\n' if std::mem::take(&mut marked) => gap = gap.max(Gap::Continued),
                '\n' => {
                    gap = if gap >= Gap::Line {
                        Gap::BlankLine
                    } else {
                        Gap::Line
                    }
                }
                '\\' if after.starts_with(char::is_whitespace) || after.starts_with(DASHES) => {
                    marked = true
                }
                '\\' if after.starts_with("\\\n") => {}
                '`' | '^' if ends_line(after) && self.text[..self.at].ends_with(' ') => {
                    marked = true
                }
                ',' if after_quote => marked = true,
                '#' if gap > Gap::Space || self.text[..self.at].ends_with(' ') => {
                    self.at += after.find('\n').unwrap_or(after.len());
                }
                // The shell's own prompt for a continued line.
                '>' if gap == Gap::Continued
                    && after.trim_start_matches(' ').starts_with(DASHES) => {}
                c if c.is_whitespace() => {}
                _ => break,
            }
            self.at += c.len_utf8();
        }
        gap
    }

    /// Adds a character, a quotation or a bracketed group to the word; false at its end.
    fn read_piece(&mut self, start: usize, word: &mut String) -> bool {
        let rest = self.rest();
        let Some(c) = rest.chars().next() else {
            return false;
        };
        let after = &rest[c.len_utf8()..];
        // A quotation may follow another at once, as in `'a b'"$C"`.
        let follows_a_quote = matches!(
            &self.text.as_bytes()[..=self.at],
            [.., b'"', b'\''] | [.., b'\'', b'"']
        );
        let opens = self.at == start || word.ends_with(['=', ':']) || follows_a_quote;
        let (piece, length) = match c {
            c if QUOTES.contains(&c) => match quotation(c, after, opens) {
                Some((inner, length)) => (inner, length),
                None if opens || after.starts_with(char::is_alphanumeric) => ("", c.len_utf8()),
                None => return false,
            },
            '\\' if after.starts_with('"') => match after[1..].find("\\\"") {
                Some(end) => (&after[1..=end], end + 4),
                None => return false,
            },
            '\\' if after.starts_with(' ') && after[1..].starts_with(char::is_alphanumeric) => {
                (" ", 2)
            }
            '\\' if after
                .trim_start_matches('\\')
                .chars()
                .next()
                .is_none_or(char::is_whitespace) =>
            {
                return false;
            }
            '(' | '{' | '[' | '<' => match group(c, rest, opens || word.ends_with('$')) {
                Some(group) => (group, group.len()),
                None if c == '<' => return false,
                None => (&rest[..1], 1),
            },
            '`' if opens && after.starts_with(char::is_alphabetic) => match substitution(rest) {
                Some(command) => (command, command.len()),
                None => return false,
            },
            // `"a","b"` after a flag is one word to a shell. In a list, a comma or a bracket stands before it.
            ',' if after.starts_with(QUOTES) && follows_a_flag(&self.text[..start]) => (",", 1),
            ',' | ']' if self.text[..self.at].ends_with(QUOTES) => return false,
            ';' | '|' | '&' | '>' | ')' | '`' => return false,
            c if c.is_whitespace() => return false,
            c => (&rest[..c.len_utf8()], c.len_utf8()),
        };
        word.push_str(piece);
        self.at += length;
        true
    }
}

impl Iterator for Words<'_> {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        self.next_if(|_| true)
    }
}

/// A command between backticks, on one line.
fn substitution(rest: &str) -> Option<&str> {
    let end = 1 + rest[1..].find(['`', '\n'])?;
    rest[end..].starts_with('`').then(|| &rest[..=end])
}

fn follows_a_flag(before: &str) -> bool {
    let last = before
        .strip_suffix(' ')
        .and_then(|before| before.rsplit(char::is_whitespace).next());
    last.is_some_and(|word| {
        word.starts_with('-') && word.len() > 1 && word.ends_with(char::is_alphanumeric)
    })
}

fn ends_line(rest: &str) -> bool {
    rest.trim_start_matches([' ', '\t', '\r']).starts_with('\n')
}

/// The quoted text and the length with both quotes. Inside a word, a quote that spans spaces is an apostrophe.
fn quotation(opening: char, after: &str, opens: bool) -> Option<(&str, usize)> {
    let end = closing_quote(opening, after)?;
    let closing = after[end..].chars().next()?;
    let inner = &after[..end];
    (opens || !inner.contains(char::is_whitespace))
        .then_some((inner, opening.len_utf8() + end + closing.len_utf8()))
}

/// A balanced group: `$(…)`, JSON that lost its quotes, part of a pattern, or a placeholder such as `<token>`.
fn group(opening: char, rest: &str, may_hold_spaces: bool) -> Option<&str> {
    const LONGEST: usize = 2048;
    let closing = [('(', ')'), ('{', '}'), ('[', ']')]
        .iter()
        .find(|pair| pair.0 == opening)
        .map_or('>', |pair| pair.1);
    let mut depth = 0;
    for (at, c) in rest.char_indices().take(LONGEST) {
        if (c.is_whitespace() && !may_hold_spaces)
            || (opening == '<' && (c == '\n' || (at == 1 && c == ' ')))
        {
            return None;
        }
        depth += i32::from(c == opening) - i32::from(c == closing);
        if depth == 0 {
            return Some(&rest[..=at]);
        }
    }
    None
}
