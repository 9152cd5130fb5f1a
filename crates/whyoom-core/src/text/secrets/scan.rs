//! One pass over the words of any text, for the values that names are given and the tokens that their shape gives away.

use std::ops::Range;

use super::names::{
    is_distinctive, is_in_capitals, is_random, is_repository, is_secret_name, token_kind,
};
use super::references::{default_of, is_reference};
use super::values::{QUOTES, Until, Value, after_quote, value_at, without_punctuation};
use super::{Place, REDACTED, Secret};
use crate::text::indent;

/// Values within values. What lies deeper is withheld whole, so no byte is read more often than this.
const DEEPEST: usize = 8;
/// Of the plain words after a key, this many are taken as more keys. A longer run is prose.
const MOST_PLAIN_KEYS: usize = 3;
const LONG_DASHES: [char; 4] = ['–', '—', '−', '‑'];
/// What stands before `NAME=VALUE`, and what stands before `NAME VALUE`.
const SETTERS: [&str; 6] = ["-e", "--env", "env", "export", "set", "Environment"];
const SPACED_SETTERS: [&str; 3] = ["ENV", "setx", "setenv"];

pub struct Named<'a> {
    pub name: &'a str,
    pub value: Range<usize>,
    pub place: Place,
    /// By its name.
    pub is_secret: bool,
    pub is_variable: bool,
}

/// `is_used` says whether the text refers to a variable of this name.
pub fn scan<'a>(text: &'a str, is_used: &dyn Fn(&str) -> bool) -> (Vec<Named<'a>>, Vec<Secret>) {
    let mut scanner = Scanner {
        text,
        is_used,
        named: Vec::new(),
        by_shape: Vec::new(),
        open: Vec::new(),
        environment: Environment::default(),
        entry_name: None,
        has_seen_curl: false,
    };
    let mut at = 0;
    while let Some(offset) = text[at..].find(is_word_letter) {
        let start = at + offset;
        scanner.open.retain(|end| *end > start);
        if scanner.open.len() >= DEEPEST {
            at = scanner.open.iter().copied().max().unwrap_or(text.len());
            scanner.by_shape.push(Secret::of_kind("SECRET", start..at));
            continue;
        }
        at = word_end(text, start);
        scanner.word(start..at);
    }
    (scanner.named, scanner.by_shape)
}

fn is_word_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn word_end(text: &str, start: usize) -> usize {
    text.len() - text[start..].trim_start_matches(is_word_letter).len()
}

/// The variables of a manifest.
#[derive(Default)]
struct Environment {
    end: usize,
    in_brackets: bool,
    /// It has `NAME: value`, and is no list.
    is_mapping: bool,
}

/// What stands between a name and its value.
struct Separator {
    sign: char,
    name_is_quoted: bool,
    is_spaced: bool,
    end: usize,
}

struct Scanner<'a, 'b> {
    text: &'a str,
    is_used: &'b dyn Fn(&str) -> bool,
    named: Vec<Named<'a>>,
    by_shape: Vec<Secret>,
    /// The ends of the values that hold the present word.
    open: Vec<usize>,
    environment: Environment,
    /// The value of the last `name:`.
    entry_name: Option<Range<usize>>,
    has_seen_curl: bool,
}

impl<'a> Scanner<'a, '_> {
    fn word(&mut self, word: Range<usize>) {
        let text = self.text;
        let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
        self.token(&word);
        self.has_seen_curl |= name == "curl";
        if after.starts_with("://") {
            self.url(word.end + "://".len());
        } else if before.ends_with("${") {
            self.default(word.start - "${".len());
        } else if name.starts_with('-') || before.ends_with(LONG_DASHES) {
            self.flag(&word);
        } else if let Some(separator) = separator(text, &word) {
            self.pair(&word, &separator);
        } else if after.starts_with(' ') {
            self.spaced_pair(&word);
        }
    }

    fn offset(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }

    fn value(&mut self, start: usize, until: Until) -> Value {
        let value = value_at(self.text, start, until);
        self.open.push(value.end);
        value
    }

    fn add(&mut self, name: &'a str, value: Range<usize>, place: Place) {
        self.named.push(Named {
            name,
            value,
            place,
            is_secret: place == Place::Other || is_secret_name(name),
            is_variable: place != Place::Other,
        });
    }

    fn token(&mut self, word: &Range<usize>) {
        let text = self.text;
        // After an escaped line break or tab, the letter is no part of the word.
        let start = word.start + usize::from(text[..word.start].ends_with('\\'));
        if self
            .by_shape
            .last()
            .is_some_and(|last| start < last.range.end)
        {
            return;
        }
        let (name, after) = (&text[start..word.end], &text[word.end..]);
        if let Some(kind) = token_kind(name) {
            let rest = after.trim_start_matches(|c| is_word_letter(c) || c == '.');
            let token = text[start..self.offset(rest)].trim_end_matches('.');
            self.by_shape
                .push(Secret::of_kind(kind, start..start + token.len()));
        } else if name == "KEY-----" && ends_with_pem_opening(&text[..start]) {
            let is_body = |c: char| c.is_ascii_alphanumeric() || "+/=\\\r\n ".contains(c);
            let end = self.offset(after.trim_start_matches(is_body));
            let body = text[word.end..end].trim_end();
            self.by_shape.push(Secret::of_kind(
                "PRIVATE_KEY",
                word.end..word.end + body.len(),
            ));
        } else if text[..word.start].ends_with('[') && text[word.start - 1..].starts_with(REDACTED)
        {
            self.by_shape
                .push(Secret::of_kind("SECRET", word.start - 1..word.end + 1));
        }
    }

    /// The password before `@`, and a query that has more than numbers and switches.
    fn url(&mut self, start: usize) {
        let text = self.text;
        let end = start + url_length(&text[start..]);
        self.open.push(end);
        let url = without_punctuation(text[start..end].trim_end_matches([';', '.', '\\']));
        let mut host = 0;
        if let Some(password) = password_in(url) {
            host = password.end;
            self.add(
                "URL_PASSWORD",
                start + password.start..start + password.end,
                Place::Other,
            );
        }
        let is_plain = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            !is_secret_name(name) && value.len() <= "false".len()
        };
        if let Some((_, query)) = url[host..].split_once('?')
            && !query.split('&').all(is_plain)
        {
            let end = start + url.len();
            self.add("URL_QUERY", end - query.len()..end, Place::Other);
        }
    }

    /// `${NAME:-default}`, which is secret if the variable is, or if it carries a secret.
    fn default(&mut self, start: usize) {
        let mut value = self.value(start, Until::Space).range;
        if let Some(length) = self.text[value.clone()].rfind('}') {
            value.end = start + length + 1;
        }
        if let Some((name, _)) = default_of(&self.text[value.clone()]) {
            self.named.push(Named {
                name,
                value,
                place: Place::Variable,
                is_secret: is_secret_name(name),
                is_variable: false,
            });
        }
    }

    fn flag(&mut self, word: &Range<usize>) {
        let text = self.text;
        let name = &text[word.clone()];
        let bare = name.trim_start_matches('-');
        if bare.is_empty() {
            return;
        }
        let is_joined = text[word.end..].starts_with('=');
        let start = if is_joined {
            word.end + 1
        } else {
            let closed = after_quote(&text[word.end..]);
            self.after_gap(closed.map_or(word.end, |rest| self.offset(rest)))
        };
        if start == word.end || (!is_joined && is_flag(&text[start..])) {
            return;
        }
        let is_switch = ["no-", "use-", "enable-", "disable-", "skip-", "require-"]
            .iter()
            .any(|verb| bare.starts_with(verb));
        let is_login = self.has_seen_curl && matches!(name, "-u" | "--user");
        if is_login || (is_secret_name(name) && (is_joined || !is_switch)) {
            let name = match bare {
                "hft" => "HF_TOKEN",
                _ if is_login => "LOGIN",
                _ => name,
            };
            let value = self.value(start, Until::Space);
            self.add(name, value.range, Place::Other);
            if !is_joined && bare.trim_end_matches('s').ends_with("key") {
                self.more_keys(name, value.end);
            }
            return;
        }
        let start = after_quote(&text[start..]).map_or(start, |rest| self.offset(rest));
        let value = start..word_end(text, start);
        if is_random(&text[value.clone()]) && !text[value.end..].starts_with(['/', '.', ':', '=']) {
            let name = if bare.len() > 2 { name } else { "SECRET" };
            self.add(name, value, Place::Other);
        }
    }

    /// Past what parts two arguments: spaces, a continuation, a comma, or the dash of a list's next item.
    fn after_gap(&self, at: usize) -> usize {
        let mut rest = &self.text[at..];
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',']);
            let mark = rest.strip_prefix(['\\', '`', '^', '-']);
            match mark.filter(|after| after.starts_with(char::is_whitespace)) {
                Some(after) => rest = after,
                None => return self.offset(rest),
            }
        }
    }

    /// vLLM's `--api-key` takes any number of them.
    fn more_keys(&mut self, name: &'a str, mut at: usize) {
        let text = self.text;
        let (mut plain, mut read_to) = (Vec::new(), at);
        loop {
            let start = self.after_gap(at);
            let gap = &text[at..start];
            let is_new_line = gap.contains('\n') && !gap.contains(['\\', '`', '^', '-', ',']);
            if gap.is_empty() || is_flag(&text[start..]) || text[start..].starts_with(['#', '<']) {
                break;
            }
            let value = value_at(text, start, Until::Space);
            read_to = value.end;
            let (key, after) = (&text[value.range.clone()], &text[value.end..]);
            let is_alone = after.is_empty() || after.starts_with(['\r', '\n']);
            // As in YAML's folded text, where nothing marks a line as continued.
            let is_a_line_of_the_command = is_alone && (gap.ends_with(' ') || is_distinctive(key));
            let is_something_else = key.is_empty()
                || key.ends_with(':')
                || after.starts_with([':', '>'])
                || (is_repository(key) && !is_random(key))
                || ["$@", "$*", "%*"].contains(&key)
                || (is_new_line && !is_a_line_of_the_command);
            if is_something_else {
                break;
            }
            if is_distinctive(key) || is_reference(key) || key == REDACTED {
                self.add(name, value.range, Place::Other);
            } else if plain.len() == MOST_PLAIN_KEYS {
                plain.clear();
                break;
            } else {
                plain.push(value.range);
            }
            at = value.end;
        }
        self.open.push(read_to);
        for key in plain {
            self.add(name, key, Place::Other);
        }
    }

    /// `Bearer TOKEN`, or a Dockerfile's `ENV NAME VALUE`.
    fn spaced_pair(&mut self, word: &Range<usize>) {
        let name = &self.text[word.clone()];
        let start = self.offset(self.text[word.end..].trim_start_matches(' '));
        if is_scheme(name) {
            let value = self.value(start, Until::Space).range;
            let token = &self.text[value.clone()];
            let is_prose = token
                .chars()
                .skip(1)
                .all(|c| c.is_lowercase() || c.is_ascii_punctuation());
            if token.starts_with('$') || (token.len() >= 8 && (!is_prose || name == "Bearer")) {
                self.add("AUTH_TOKEN", value, Place::Other);
            }
        } else if is_in_capitals(name) && SPACED_SETTERS.contains(&self.word_before(word.start)) {
            let value = self.value(start, Until::Space);
            self.add(name, value.range, Place::Variable);
        }
    }

    fn word_before(&self, at: usize) -> &'a str {
        let before = self.text[..at].trim_end_matches(|c| QUOTES.contains(&c) || " =".contains(c));
        &before[before.trim_end_matches(is_word_letter).len()..]
    }

    /// The column of a word that is the first on its line, apart from a list's dash and a quote.
    fn column_if_first(&self, at: usize) -> Option<usize> {
        let before = self.text[..at].trim_end_matches([' ', '-', '"', '\'']);
        (before.is_empty() || before.ends_with('\n')).then_some(at - before.len())
    }

    fn pair(&mut self, word: &Range<usize>, separator: &Separator) {
        let text = self.text;
        let name = &text[word.clone()];
        if separator.sign == ':' {
            match name {
                "name" => return self.entry_name = Some(name_at(text, separator.end)),
                "value" => return self.entry(word, separator.end),
                _ if word.start >= self.environment.end => {
                    self.find_environment(word, separator.end);
                    if word.start < self.environment.end {
                        return;
                    }
                }
                _ => {}
            }
        }
        let is_variable = self.is_variable(word, separator);
        if !is_variable && !self.is_secret_key(word, separator) {
            return;
        }
        let place = if is_variable {
            Place::Variable
        } else {
            Place::Other
        };
        let rest = &text[separator.end..];
        let rest = rest.strip_prefix("Some(").unwrap_or(rest);
        if !is_variable && rest.starts_with('[') && !rest.starts_with(REDACTED) {
            return self.list(name, self.offset(rest) + 1);
        }
        let value = self.value(self.offset(rest), self.until(word, separator));
        // The token after it is found in its own turn.
        if !is_scheme(
            text[value.range.clone()]
                .split(' ')
                .next()
                .unwrap_or_default(),
        ) || is_variable
        {
            self.add(name, value.range, place);
        }
    }

    /// Of a manifest's variables.
    fn starts_an_item(&self, at: usize) -> bool {
        let before = self.text[..at].trim_end_matches([' ', '"', '\'']);
        let is_in_a_row = self.environment.in_brackets && before.ends_with(['[', '{', ',']);
        at < self.environment.end && (is_in_a_row || self.column_if_first(at).is_some())
    }

    fn is_variable(&self, word: &Range<usize>, separator: &Separator) -> bool {
        let (before, name) = (&self.text[..word.start], &self.text[word.clone()]);
        let starts_item = self.starts_an_item(word.start);
        if separator.name_is_quoted && is_in_capitals(name) && name.contains('_') {
            return true;
        }
        if separator.sign != '=' {
            return starts_item && self.environment.is_mapping;
        }
        if starts_item || before.ends_with("$env:") {
            return true;
        }
        if separator.is_spaced {
            return before.ends_with('$');
        }
        let is_shells = is_in_capitals(name) || name.ends_with("_proxy") || (self.is_used)(name);
        (is_shells && !before.ends_with(['.', '/', '?', '%']))
            || SETTERS.contains(&self.word_before(word.start))
    }

    fn is_secret_key(&self, word: &Range<usize>, separator: &Separator) -> bool {
        let (before, name) = (&self.text[..word.start], &self.text[word.clone()]);
        if before.ends_with(['?', '&']) && name == "key" {
            return true;
        }
        let is_mount = separator.sign == ':'
            && (before.ends_with('/') || self.text[separator.end..].starts_with('/'));
        // A chart names a Kubernetes Secret and one of its keys.
        let names_an_entry = name == "secretKey"
            && before[before.floor_char_boundary(before.len().saturating_sub(128))..]
                .contains("secretName");
        is_secret_name(name) && !is_mount && !names_an_entry
    }

    fn until(&self, word: &Range<usize>, separator: &Separator) -> Until {
        let in_environment = word.start < self.environment.end;
        let opening = self.text[..word.start].chars().next_back();
        let quote = opening.filter(|c| matches!(c, '"' | '\'') && !separator.name_is_quoted);
        match quote {
            Some(quote) if in_environment || SETTERS.contains(&self.word_before(word.start)) => {
                Until::Quote(quote)
            }
            _ if !self.starts_an_item(word.start) => Until::Space,
            _ if self.environment.in_brackets => Until::Comma,
            _ => Until::LineEnd,
        }
    }

    /// `['first', 'second']`, after its bracket.
    fn list(&mut self, name: &'a str, mut at: usize) {
        loop {
            at = self.after_gap(at);
            let value = value_at(self.text, at, Until::Comma);
            if value.end == at {
                break;
            }
            self.add(name, value.range, Place::Other);
            at = value.end;
            if !self.text[at..].starts_with(',') {
                break;
            }
        }
        self.open.push(at);
    }

    /// The `value:` of Kubernetes' `{name: NAME, value: VALUE}`, in either order.
    fn entry(&mut self, key: &Range<usize>, start: usize) {
        let text = self.text;
        let until = match self.column_if_first(key.start) {
            Some(_) if !self.environment.in_brackets => Until::LineEnd,
            _ => Until::Comma,
        };
        let value = self.value(start, until);
        let earlier = self.entry_name.take();
        let earlier =
            earlier.filter(|name| after_filling(&text[name.end..]).len() == text.len() - key.start);
        let name = earlier.or_else(|| {
            let next = self.offset(after_filling(&text[value.end..]));
            let next = next..word_end(text, next);
            let separator = separator(text, &next).filter(|_| &text[next] == "name")?;
            Some(name_at(text, separator.end))
        });
        let name = name.map_or("", |name| &text[name]);
        if key.start < self.environment.end {
            let name = if name.is_empty() { "SECRET" } else { name };
            self.add(name, value.range, Place::Entry(key.start));
        } else if is_in_capitals(name) || is_secret_name(name) {
            self.add(name, value.range, Place::Variable);
        }
    }

    /// If `key` opens a manifest's variables, notes how far they reach.
    fn find_environment(&mut self, key: &Range<usize>, start: usize) {
        let text = self.text;
        let name = &text[key.clone()];
        let is_data = matches!(name, "data" | "stringData");
        if !is_data && !matches!(name, "env" | "environment") && !name.ends_with("-env") {
            return;
        }
        let mut rest = &text[start..];
        if let Some(anchor) = rest.strip_prefix('&') {
            rest = anchor
                .trim_start_matches(is_word_letter)
                .trim_start_matches(' ');
        }
        if rest.starts_with(['[', '{']) && !is_data {
            self.environment = Environment {
                end: self.offset(rest) + bracketed_length(rest),
                in_brackets: true,
                is_mapping: rest.starts_with('{'),
            };
        } else if rest.starts_with(['\r', '\n', '#'])
            && let Some(column) = self.column_if_first(key.start)
        {
            let lines = rest.split_once('\n').map_or("", |(_, lines)| lines);
            let (length, is_list) = block_length(lines, column);
            self.environment = Environment {
                end: self.offset(lines) + length,
                in_brackets: false,
                is_mapping: !is_list,
            };
        }
    }
}

fn separator(text: &str, word: &Range<usize>) -> Option<Separator> {
    let after = &text[word.end..];
    let closed = after_quote(after);
    let rest = closed.map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let is_spaced = rest.starts_with(' ');
    let rest = rest.trim_start_matches(' ');
    let sign = rest.chars().next()?;
    let is_tuple = sign == ','
        && closed.is_some()
        && text[..word.start].trim_end_matches(QUOTES).ends_with('(');
    if !matches!(sign, '=' | ':') && !is_tuple {
        return None;
    }
    let mut rest = &rest[1..];
    if rest.starts_with(sign) {
        return None;
    }
    if sign != '=' || is_spaced {
        rest = rest.trim_start_matches(' ');
    }
    Some(Separator {
        sign,
        name_is_quoted: closed.is_some(),
        is_spaced,
        end: text.len() - rest.len(),
    })
}

/// `-----BEGIN RSA PRIVATE `, whatever the kind of key.
fn ends_with_pem_opening(text: &str) -> bool {
    let title = text.trim_end_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
    text[title.len()..].starts_with("BEGIN ") && text.ends_with("PRIVATE ")
}

fn is_flag(text: &str) -> bool {
    let text = after_quote(text).unwrap_or(text);
    text.starts_with('-') || text.starts_with(LONG_DASHES)
}

/// Of HTTP's authorisation.
fn is_scheme(word: &str) -> bool {
    word.eq_ignore_ascii_case("bearer") || word.eq_ignore_ascii_case("basic")
}

fn name_at(text: &str, at: usize) -> Range<usize> {
    let start = after_quote(&text[at..]).map_or(at, |rest| text.len() - rest.len());
    start..word_end(text, start)
}

/// Past what stands between two keys of one mapping, with a comment.
fn after_filling(text: &str) -> &str {
    let fills = |c: char| c.is_whitespace() || QUOTES.contains(&c) || ",\\".contains(c);
    let rest = text.trim_start_matches(fills);
    match rest.strip_prefix('#') {
        Some(comment) => {
            let reach = comment.floor_char_boundary(256);
            let length = comment[..reach].find('\n').unwrap_or(reach);
            comment[length..].trim_start_matches(fills)
        }
        None => rest,
    }
}

/// After its scheme. In a list with no spaces, it ends at the next scheme.
fn url_length(text: &str) -> usize {
    let mut in_query = false;
    for (at, letter) in text.char_indices() {
        in_query |= letter == '?';
        let rest = &text[at..];
        let is_outside =
            letter.is_whitespace() || "<>`".contains(letter) || after_quote(rest).is_some();
        if is_outside || (!in_query && rest.starts_with("://")) {
            return at;
        }
    }
    text.len()
}

/// Where the password stands in a URL without its scheme. It may hold `@`, `/` and `?` itself.
fn password_in(url: &str) -> Option<Range<usize>> {
    // A path may hold `@` too, as in `host.example/repository@branch`.
    let starts_a_path = |at: &usize| {
        let rest = &url[at + 1..];
        let end = rest.find(['/', '@']).unwrap_or(rest.len());
        rest[end..].starts_with('/') && rest[..end].contains('.')
    };
    let mut signs = url.match_indices('@').map(|(at, _)| at);
    let sign = signs.find(starts_a_path).or(url.rfind('@'))?;
    let (login, host) = (&url[..sign], &url[sign + 1..]);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let after_port = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_port.len() < password.len() && after_port.starts_with('/');
    if user.contains(['/', '?']) || is_port || host.starts_with("sha256:") {
        return None;
    }
    if password.is_empty() {
        return is_distinctive(user).then_some(0..user.len());
    }
    Some(user.len() + 1..login.len())
}

/// One that is not closed ends with its paragraph.
fn bracketed_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        depth += i32::from("[{".contains(letter)) - i32::from("]}".contains(letter));
        if depth == 0 || text[at..].starts_with("\n\n") {
            return at;
        }
    }
    text.len()
}

/// The length of the lines that belong to a key in `column`, and whether they are a list.
fn block_length(lines: &str, column: usize) -> (usize, bool) {
    let (mut length, mut is_list) = (0, None);
    for line in lines.split_inclusive('\n') {
        let content = line.trim();
        if !content.is_empty() && !content.starts_with('#') {
            let is_item = content.starts_with('-');
            if indent(line) + usize::from(is_item) <= column {
                break;
            }
            is_list.get_or_insert(is_item);
        }
        length += line.len();
    }
    (length, is_list == Some(true))
}
