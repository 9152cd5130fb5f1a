//! A log that was saved as a web page, or copied out of one with its markup.

use std::io::{self, BufRead};

use super::{Ending, LONGEST_PART, Put, Row, Source};

/// A post may start with `<details>` or a comment, and is then Markdown.
const STARTS: [&str; 10] = [
    "<!doctype html",
    "<html",
    "<head",
    "<meta",
    "<body",
    "<div",
    "<pre",
    "<p>",
    "<span",
    "<table",
];
const LINE_BREAKS: [&str; 10] = [
    "br", "p", "div", "pre", "tr", "li", "h1", "h2", "h3", "title",
];
const CELLS: [&str; 2] = ["td", "th"];
const NOT_SHOWN: [&str; 2] = ["script", "style"];

pub fn is_page(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    STARTS.iter().any(|start| {
        let first = head.get(..start.len());
        first.is_some_and(|first| first.eq_ignore_ascii_case(start.as_bytes()))
    })
}

/// The file's own line ends are kept too, since a style sheet may show them.
pub(super) fn read(source: &mut Source<impl BufRead>, put: Put) -> io::Result<Ending> {
    let (mut text, mut tag) = (Vec::new(), Vec::new());
    let mut first_line = source.line;
    let mut hidden_until: Option<String> = None;
    loop {
        let has_tag = source.read_until(b'<', &mut text)?;
        let next = source.peek()?;
        if !has_tag || text.len() >= LONGEST_PART {
            // A `<pre>` may hold a whole log, so its lines are given as they come.
            let whole = memchr::memrchr(b'\n', &text).filter(|_| next.is_some());
            let length = whole.map_or(text.len(), |newline| newline + 1);
            if hidden_until.is_none() {
                put_lines(first_line, &text[..length], put);
            }
            text.drain(..length);
            first_line = source.line;
            if next.is_none() {
                return Ok(Ending::Done);
            }
            continue;
        }
        let is_tag = match next {
            Some(b'/') => true,
            Some(b'!' | b'a'..=b'z' | b'A'..=b'Z') => hidden_until.is_none(),
            _ => false,
        };
        if !is_tag {
            continue;
        }
        text.pop();
        tag.clear();
        let line = source.line;
        source.read_until(b'>', &mut tag)?;
        let is_closing = tag.starts_with(b"/");
        let name = name_of(&tag[usize::from(is_closing)..]);
        if hidden_until.is_some() {
            hidden_until.take_if(|hidden| *hidden == name);
            text.clear();
            first_line = source.line;
        } else if CELLS.contains(&name.as_str()) {
            text.push(b' ');
        } else if LINE_BREAKS.contains(&name.as_str())
            || NOT_SHOWN.contains(&name.as_str())
            || source.line > line
        {
            put_lines(first_line, &text, put);
            text.clear();
            first_line = source.line;
            if !is_closing && NOT_SHOWN.contains(&name.as_str()) {
                hidden_until = Some(name);
            }
        }
        if tag.len() >= LONGEST_PART {
            put_lines(first_line, &text, put);
            return Ok(Ending::PastALimit("a tag of over 1 MiB"));
        }
    }
}

fn name_of(tag: &[u8]) -> String {
    let letters = tag.iter().take_while(|byte| byte.is_ascii_alphanumeric());
    letters
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

fn put_lines(first_line: u64, text: &[u8], put: Put) {
    for (line, text) in (first_line..).zip(String::from_utf8_lossy(text).lines()) {
        if !text.trim().is_empty() {
            put(Row::untimed(line, &html_escape::decode_html_entities(text)));
        }
    }
}
