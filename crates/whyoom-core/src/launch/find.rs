//! Finding commands in any text: a scan for a few stems, then a bounded read at each word that names a program.

use super::programs::{continues, is_wrapper, take_wrappers};
use super::reader::Reader;
use super::variables::Scope;
use super::words::{QUOTES, Span, Word, Words, closing_quote, is_variable_name};
use super::{Launch, Lexicon, Surroundings, manifest, placement};

const LONGEST_COMMAND: usize = 16 << 10;
/// Of each syntax. Each read is bounded, so with this the time is that of the scan.
pub const MOST_READS: usize = 1024;
const MOST_ALIASES: usize = 4;
const LONGEST_PREFIX: usize = 1 << 10;

impl Lexicon {
    /// The launch commands in a script, a post or a log, in order.
    pub fn launches(&self, text: &str, surroundings: &Surroundings) -> Vec<Launch> {
        let manifests = manifest::find(self, text, surroundings);
        let mut aliases = Vec::new();
        let mut launches: Vec<Launch> = self
            .syntaxes
            .iter()
            .flat_map(|syntax| (syntax.find)(self, text))
            .collect();
        let mut scope = Scope::default();
        let (mut at, mut floor, mut reads) = (0, 0, 0);
        while let Some(name) =
            next_program(self, text, at..text.len()).filter(|_| reads < MOST_READS)
        {
            at = name.end;
            let manifest =
                manifests.get(manifests.partition_point(|launch| launch.span.end <= name.start));
            if let Some(manifest) = manifest.filter(|launch| launch.span.contains(&name.start)) {
                at = manifest.span.end.max(at);
                continue;
            }
            // Most mentions of a program are prose or paths; find that out before looking back.
            let name = with_quoted_folder(text, name);
            if !Reader::may_start(self, &mut Words::new(text, extent(text, name.clone()))) {
                aliases.extend(alias(text, &name).filter(|_| aliases.len() < MOST_ALIASES));
                continue;
            }
            reads += 1;
            if let Some(launch) = read_at(self, text, name, floor, &mut scope) {
                floor = launch.span.end.max(at);
                at = floor;
                scope.skip_to(at);
                launches.push(launch);
            }
        }
        for alias in aliases {
            launches.extend(through_alias(self, text, alias));
        }
        launches.retain(|launch| !is_usage(text, launch));
        if launches.iter().any(|launch| !is_comment(text, launch)) {
            launches.retain(|launch| !is_comment(text, launch));
        }
        launches.extend(manifests);
        launches.sort_by_key(|launch| launch.span.start);
        launches.dedup_by_key(|launch| launch.span.start);
        placement::mark_scripts(text, &mut launches);
        self.syntaxes
            .iter()
            .fold(launches, |launches, syntax| (syntax.join)(text, launches))
    }
}

/// A program's own line on how to call it.
fn is_usage(text: &str, launch: &Launch) -> bool {
    let before = text[..launch.span.start].trim_end_matches(' ');
    let has_placeholder = launch
        .settings
        .model
        .as_ref()
        .is_some_and(|model| model.starts_with('<'));
    has_placeholder
        && ["Example:", "Usage:", "usage:"]
            .iter()
            .any(|word| before.ends_with(word))
}

/// `#` also ends a root prompt, and a script may print what it is about to run, so such a command counts when there is
/// no other.
fn is_comment(text: &str, launch: &Launch) -> bool {
    const MARKS: [&str; 8] = [
        "#",
        "rem",
        "@rem",
        "::",
        "echo",
        "printf",
        "write-host",
        "//",
    ];
    let line = line_before(text, launch.span.start).trim_start();
    let first = line.split([' ', '"', '\'']).next().unwrap_or_default();
    line.starts_with("# ")
        || MARKS
            .iter()
            .any(|mark| first.eq_ignore_ascii_case(mark) && !line.contains(['&', ';', '|']))
}

fn line_before(text: &str, at: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST_PREFIX))..at];
    before.rsplit('\n').next().unwrap_or(before)
}

/// The whole of a quoted path with spaces in it, such as `"C:\Program Files\llama-server.exe"`.
fn with_quoted_folder(text: &str, name: Span) -> Span {
    let quote = text[name.end..]
        .chars()
        .next()
        .filter(|c| ['"', '\''].contains(c));
    let folder = quote.and_then(|quote| Some(line_before(text, name.start).rsplit_once(quote)?.1));
    let is_path = |folder: &&str| {
        let rooted =
            folder.starts_with(['/', '.', '~', '$', '%']) || folder.get(1..3) == Some(":\\");
        rooted && text[name.clone()].contains(['/', '\\'])
    };
    name.start - folder.filter(is_path).map_or(0, str::len)..name.end
}

/// The variable that a line sets to the program at `name`.
fn alias<'a>(text: &'a str, name: &Span) -> Option<&'a str> {
    let assigned = line_before(text, name.start)
        .trim_end_matches(['"', '\'', ' '])
        .strip_suffix('=')?;
    let variable = assigned.trim_end().rsplit([' ', '$', '"']).next()?;
    is_variable_name(variable).then_some(variable)
}

/// The commands that start with `$SERVER`, `"${SERVER}"` or `%SERVER%`.
fn through_alias(lexicon: &Lexicon, text: &str, alias: &str) -> Vec<Launch> {
    let mut scope = Scope::default();
    let read = |(at, _): (usize, &str)| {
        let before = line_before(text, at);
        let sign = ["\"${", "${", "\"$", "$", "\"%", "%"]
            .iter()
            .find(|sign| before.ends_with(**sign))?;
        let start = at - sign.len();
        let end = text.floor_char_boundary(start + LONGEST_COMMAND);
        Words::new(text, start..end).nth(1)?.flag()?;
        scope.advance(text, start);
        Reader::new(lexicon, text, &scope).launch(Words::new(text, start..end))
    };
    text.match_indices(alias)
        .take(MOST_ALIASES * 4)
        .filter_map(read)
        .collect()
}

fn ends_name(c: char) -> bool {
    c.is_whitespace() || QUOTES.contains(&c) || "`=;&|()[]<>,*#".contains(c)
}

/// The next word that names a program.
pub fn next_program(lexicon: &Lexicon, text: &str, mut within: Span) -> Option<Span> {
    loop {
        let hit = within.start + lexicon.stems.find(&text[within.clone()])?.start();
        let start = within.start
            + text[within.start..hit]
                .trim_end_matches(|c| !ends_name(c))
                .len();
        let end = text[hit..within.end]
            .find(ends_name)
            .map_or(within.end, |length| hit + length);
        if lexicon.tool(&text[start..end]).is_some() {
            return Some(start..end);
        }
        within.start = end;
    }
}

fn read_at(
    lexicon: &Lexicon,
    text: &str,
    name: Span,
    floor: usize,
    scope: &mut Scope,
) -> Option<Launch> {
    let Span { start, end } = extent(text, name.clone());

    let first = prefix_start(lexicon, text, floor, start..name.end);
    scope.advance(text, first);
    let end = if first < start {
        extent(text, first..first).end.min(end)
    } else {
        end
    };
    Reader::new(lexicon, text, scope).launch(Words::new(text, first..end.max(start)))
}

/// As far as the command can reach: to the quote that closes it, if one opens it.
fn extent(text: &str, name: Span) -> Span {
    let limit = text.floor_char_boundary(name.end + LONGEST_COMMAND);
    // Markdown's bold.
    if text[..name.start].ends_with("**")
        && let Some((command, _)) = text[name.end..limit].split_once("**")
    {
        return name.start..name.end + command.len();
    }
    let Some(quote) = text[..name.start]
        .chars()
        .next_back()
        .filter(|c| QUOTES.contains(c))
    else {
        return name.start..limit;
    };
    match closing_quote(quote, &text[name.end..limit]) {
        Some(0) => name.start - quote.len_utf8()..limit,
        Some(length) => name.start..name.end + length,
        None => name.start..limit,
    }
}

/// The earliest word from which assignments and wrappers lead up to the program at `program`.
pub fn prefix_start(
    lexicon: &Lexicon,
    text: &str,
    floor: usize,
    Span {
        start: program,
        end,
    }: Span,
) -> usize {
    let from = text
        .ceil_char_boundary(floor.max(program.saturating_sub(LONGEST_PREFIX)))
        .min(program);

    let (mut at, mut tried_to) = (from, from);
    for piece in text[from..program].split_inclusive(|c: char| c != '=' && ends_name(c)) {
        let word = piece.trim_end_matches(ends_name);
        let assigns = word
            .split_once('=')
            .is_some_and(|(name, _)| is_variable_name(name) && is_environment(name));
        if at >= tried_to && (assigns || is_wrapper(word)) {
            let mut words = Words::new(text, at..end);
            let taken = take_wrappers(lexicon, &mut words);
            let reaches = |word: &Word| word.span.start == program && continues(taken.last(), word);
            if words.peek(0).is_some_and(reaches) {
                return at;
            }
            // A later start within the same run of words would stop at the same place.
            tried_to = taken.last().map_or(at, |last| last.span.start);
        }
        at += piece.len();
    }
    program
}

/// By custom; `level=INFO` in a log is not.
fn is_environment(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase()) || name.ends_with("_proxy")
}
