//! A command without its secrets. Each becomes a variable that must be set, written for where the command is pasted.

use std::collections::{HashMap, HashSet};

use super::source::{Layout, Patch, Source};
use super::variables::Shell;
use super::words::{Span, Words};
use super::yaml::{Node, mappings};
use super::{Launch, manifest};
use crate::text::inert;
use crate::text::secrets::{Place, REDACTED, Rule, Secret, references};

/// The message of a variable that is not set.
const ASK: &str = "withheld, set it first";
/// The Kubernetes Secret that a container is made to read.
const KUBERNETES_SECRET: &str = "withheld";

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Shell(Shell),
    Compose,
    Kubernetes,
    Python,
    /// A list of arguments, such as a Dockerfile's, in which no variable is filled in.
    List,
}

impl Launch {
    /// `command`, which was made from this launch, as it may be shown.
    pub(super) fn printable(&self, command: &str) -> String {
        let source = self.source.as_deref();
        let variables: HashSet<&str> = self.program.dialect.variables().collect();
        let rule = Rule {
            is_setting: &|name| variables.contains(name),
            known: source.map_or(&[], |source| &source.secrets),
            is_command: true,
        };
        let destination = source.map_or(Destination::Shell(Shell::Posix), Destination::of);
        withhold(&inert(command), &rule, destination)
    }
}

/// For a POSIX shell.
pub fn without_secrets(command: &str, rule: &Rule) -> String {
    withhold(&inert(command), rule, Destination::Shell(Shell::Posix))
}

/// What to put before a step that must not be taken unless `command` can run. Empty if nothing is withheld from it.
pub fn check_of_withheld(command: &str) -> String {
    let mut guards: Vec<String> = Vec::new();
    for reference in references(command) {
        let guard = format!("\"{}\"", guard(reference.name));
        let is_ours = command[reference.range.end..].starts_with(&format!(":?{ASK}"));
        if is_ours && !guards.contains(&guard) {
            guards.push(guard);
        }
    }
    if guards.is_empty() {
        return String::new();
    }
    format!(": {} && ", guards.join(" "))
}

impl Destination {
    fn of(source: &Source) -> Self {
        let server = source
            .server
            .as_ref()
            .and_then(|server| server.source.as_deref());
        let manifest = source.manifest.as_ref();
        match (
            manifest.or(server.and_then(|server| server.manifest.as_ref())),
            &source.layout,
        ) {
            (Some(manifest), _) if manifest.kubernetes => Self::Kubernetes,
            (Some(_), _) => Self::Compose,
            (None, Layout::Python(_)) => Self::Python,
            (None, Layout::List(_)) => Self::List,
            (None, Layout::Shell) => Self::Shell(shell_of(source)),
        }
    }
}

fn shell_of(source: &Source) -> Shell {
    if let Some((variable, _)) = source.preamble.first() {
        return variable.shell;
    }
    let command = source.slice(source.span.clone());
    let continues_with = |mark: &str| command.lines().any(|line| line.trim_end().ends_with(mark));
    let program = command.split(" -").next().unwrap_or_default();
    let is_windows =
        program.contains(".\\") || (program.contains(".exe") && !program.contains('/'));
    if continues_with(" ^") {
        Shell::Batch
    } else if continues_with(" `") || command.contains("$env:") || is_windows {
        Shell::Power
    } else {
        Shell::Posix
    }
}

fn guard(name: &str) -> String {
    format!("${{{name}:?{ASK}}}")
}

fn from_secret(name: &str) -> String {
    format!("valueFrom: {{secretKeyRef: {{name: {KUBERNETES_SECRET}, key: {name}}}}}")
}

fn withhold(command: &str, rule: &Rule, destination: Destination) -> String {
    let mut secrets = rule.secrets(command);
    if secrets.is_empty() {
        return command.to_owned();
    }
    name_them(command, &mut secrets);
    let mut places: Vec<(Span, &str, Option<Place>)> = secrets
        .iter()
        .map(|secret| {
            (
                secret.range.clone(),
                secret.name.as_str(),
                Some(secret.place),
            )
        })
        .collect();
    // At a terminal, a line that fails does not stop the next, so each use of the variable checks it too.
    if let Destination::Shell(shell @ (Shell::Posix | Shell::Power)) = destination {
        places.extend(uses(command, &secrets, shell).map(|(span, name)| (span, name, None)));
        places.sort_by_key(|(span, ..)| span.start);
    }
    let mut writer = Writer {
        command,
        destination,
        quoting: Quoting::default(),
        patches: Vec::new(),
        names: Vec::new(),
        undeclared: Vec::new(),
    };
    for (span, name, place) in places {
        writer.replace(span, name, place);
    }
    writer.finish()
}

/// A variable keeps its name. Any other secret gets one from its flag, which is its own unless it has the same value.
fn name_them(command: &str, secrets: &mut [Secret]) {
    let mut taken: HashSet<String> = references(command)
        .iter()
        .map(|used| used.name.to_owned())
        .collect();
    let mut by_value: HashMap<&str, String> = HashMap::new();
    let mut counts: HashMap<String, usize> = HashMap::new();
    let (others, variables): (Vec<&mut Secret>, Vec<&mut Secret>) = secrets
        .iter_mut()
        .partition(|secret| secret.place == Place::Other);
    for secret in variables.into_iter().chain(others) {
        let value = &command[secret.range.clone()];
        let mut name = secret.name.trim_start_matches('-').replace('-', "_");
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            name.insert(0, '_');
        }
        if secret.place == Place::Other {
            name = match by_value.get(value).filter(|_| value != REDACTED) {
                Some(same) => same.clone(),
                None => unused_name(&name.to_ascii_uppercase(), &taken, &mut counts),
            };
        }
        taken.insert(name.clone());
        by_value.insert(value, name.clone());
        secret.name = name;
    }
}

fn unused_name(stem: &str, taken: &HashSet<String>, counts: &mut HashMap<String, usize>) -> String {
    let count = counts.entry(stem.to_owned()).or_insert(1);
    let mut name = stem.to_owned();
    while taken.contains(&name) {
        *count += 1;
        name = format!("{stem}_{count}");
    }
    name
}

/// The variable that a line of the shell sets, if it does nothing else.
fn set_by(line: &str) -> Option<&str> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let mut words = Words::new(line, 0..line.len());
    let length = words.next()?.assignment()?.0.len();
    line.get(..length).filter(|_| words.next().is_none())
}

/// The variables that are withheld, and those whose lines will fail for want of one.
fn unset<'a>(command: &'a str, secrets: &'a [Secret], shell: Shell) -> HashSet<&'a str> {
    let variables = secrets
        .iter()
        .filter(|secret| secret.place == Place::Variable);
    let mut names: HashSet<&str> = variables.map(|secret| secret.name.as_str()).collect();
    let mut start = 0;
    for line in command
        .split_inclusive('\n')
        .filter(|_| shell == Shell::Posix)
    {
        let next = secrets.get(secrets.partition_point(|secret| secret.range.start < start));
        start += line.len();
        if next.is_some_and(|secret| secret.range.start < start) && !line.ends_with("\\\n") {
            names.extend(set_by(line));
        }
    }
    names
}

/// The plain references to those variables.
fn uses<'a>(
    command: &'a str,
    secrets: &'a [Secret],
    shell: Shell,
) -> impl Iterator<Item = (Span, &'a str)> {
    let withheld = unset(command, secrets, shell);
    references(command).into_iter().filter_map(move |used| {
        let next = secrets.partition_point(|secret| secret.range.end <= used.range.start);
        let is_in_a_secret = secrets
            .get(next)
            .is_some_and(|secret| secret.range.start < used.range.end);
        let is_assigned = command[used.range.end..]
            .trim_start_matches(' ')
            .starts_with('=');
        let is_escaped = command[..used.range.start].ends_with('\\');
        let is_plain = !used.has_operation && !is_assigned && !is_escaped;
        (withheld.contains(used.name) && is_plain && !is_in_a_secret)
            .then_some((used.range, used.name))
    })
}

/// What is open at a place in the command.
#[derive(Default)]
struct Quoting {
    at: usize,
    /// The quote, and where it stands.
    open: Option<(char, usize)>,
    in_comment: bool,
    is_escaped: bool,
}

impl Quoting {
    fn advance(&mut self, command: &str, to: usize, destination: Destination) {
        let is_yaml = matches!(destination, Destination::Compose | Destination::Kubernetes);
        let has_escapes = !matches!(destination, Destination::Shell(Shell::Power | Shell::Batch));
        for (offset, letter) in command[self.at..to].char_indices() {
            let at = self.at + offset;
            match (letter, self.open) {
                _ if std::mem::take(&mut self.is_escaped) => {}
                // YAML's plain text may hold an apostrophe.
                ('\n', _) if is_yaml => (self.open, self.in_comment) = (None, false),
                ('\n', _) => self.in_comment = false,
                _ if self.in_comment => {}
                ('\\', None | Some(('"', _))) => self.is_escaped = has_escapes,
                ('#', None) => self.in_comment = at == 0 || command[..at].ends_with([' ', '\n']),
                ('"' | '\'', None) => self.open = Some((letter, at)),
                (_, Some((quote, _))) if letter == quote => self.open = None,
                _ => {}
            }
        }
        self.at = to;
    }
}

struct Writer<'a> {
    command: &'a str,
    destination: Destination,
    quoting: Quoting,
    patches: Vec<Patch>,
    /// The variables to set, and those of them that a Kubernetes container does not have yet.
    names: Vec<&'a str>,
    undeclared: Vec<&'a str>,
}

impl<'a> Writer<'a> {
    fn patch(&mut self, span: Span, text: impl Into<String>) {
        let text = text.into();
        self.patches.push(Patch { span, text });
    }

    /// `place` is `None` for a use of the variable.
    fn replace(&mut self, span: Span, name: &'a str, place: Option<Place>) {
        self.quoting
            .advance(self.command, span.start, self.destination);
        let open = self.quoting.open;
        let quote = open.map(|(quote, _)| quote);
        if place.is_none() && (self.quoting.in_comment || quote == Some('\'')) {
            return;
        }
        if self.quoting.in_comment {
            return self.patch(span, REDACTED);
        }
        // With its quotes, if they hold nothing else.
        let whole = open
            .filter(|(quote, at)| {
                at + 1 == span.start && self.command[span.end..].starts_with(*quote)
            })
            .map(|_| span.start - 1..span.end + 1);
        match self.destination {
            Destination::Shell(Shell::Posix) => match (quote, whole) {
                // A use without quotes may stand for several words.
                _ if quote == Some('"') || place.is_none() => self.patch(span, guard(name)),
                (Some(_), None) => self.patch(span, format!("'\"{}\"'", guard(name))),
                (_, whole) => self.patch(whole.unwrap_or(span), format!("\"{}\"", guard(name))),
            },
            Destination::Shell(Shell::Power) => self.in_powershell(span, whole, name),
            Destination::Shell(Shell::Batch) => self.patch(span, format!("%{name}%")),
            Destination::Compose => self.patch(span, guard(name)),
            Destination::Kubernetes => self.in_kubernetes(span, whole, name, place),
            // Without quotes it is a name of the script's, unless someone left them out.
            Destination::Python
                if quote.is_none() && !self.command[span.clone()].contains(char::is_numeric) =>
            {
                return;
            }
            Destination::Python => self.in_code(span, whole, &format!("os.environ[\"{name}\"]")),
            Destination::List => {
                self.in_code(span, whole, &format!("<{name} is withheld, put it here>"))
            }
        }
        self.names.push(name);
    }

    fn in_powershell(&mut self, span: Span, whole: Option<Span>, name: &str) {
        let value =
            format!("$(if ($env:{name}) {{ $env:{name} }} else {{ throw '{name} is {ASK}' }})");
        match (self.quoting.open, whole) {
            (Some(('\'', opening)), None) => {
                let length = self.command[span.end..].find('\'');
                let end = length.map_or(self.command.len(), |length| span.end + length + 1);
                self.patch(opening..opening, "(");
                self.patch(span, format!("' + {value} + '"));
                self.patch(end..end, ")");
            }
            (_, whole) => self.patch(whole.unwrap_or(span), value),
        }
    }

    fn in_kubernetes(
        &mut self,
        span: Span,
        whole: Option<Span>,
        name: &'a str,
        place: Option<Place>,
    ) {
        let Some(Place::Entry(key)) = place else {
            self.undeclared.push(name);
            return self.patch(span, format!("$({name})"));
        };
        let start = key - usize::from(self.command[..key].ends_with('"'));
        self.patch(start..whole.unwrap_or(span).end, from_secret(name));
    }

    fn in_code(&mut self, span: Span, whole: Option<Span>, expression: &str) {
        match (self.quoting.open, whole) {
            (Some((quote, _)), None) => {
                self.patch(span, format!("{quote} + {expression} + {quote}"))
            }
            (_, whole) => self.patch(whole.unwrap_or(span), expression),
        }
    }

    fn finish(mut self) -> String {
        let names = once_each(&self.names);
        let listed = names.join(", ");
        let end = self.command.len();
        match self.destination {
            _ if names.is_empty() => {}
            Destination::Shell(Shell::Batch) => {
                let settings = self
                    .command
                    .split_inclusive('\n')
                    .take_while(|line| line.starts_with("set \""));
                let at = settings.map(str::len).sum();
                for name in names {
                    self.patch(
                        at..at,
                        format!("if not defined {name} (echo {name} is {ASK}) else "),
                    );
                }
            }
            Destination::Compose => self.quote_in_brackets(),
            Destination::Kubernetes => {
                let pairs: String = names
                    .iter()
                    .map(|name| format!(" --from-literal={name}=..."))
                    .collect();
                let step = format!("kubectl create secret generic {KUBERNETES_SECRET}{pairs}");
                self.patch(
                    0..0,
                    format!("# Withheld: {listed}. Run this first: {step}\n"),
                );
                self.declare();
            }
            Destination::Python => {
                self.patch(
                    end..end,
                    format!("  # Withheld: {listed}. Set each first, and import os."),
                );
            }
            _ => {}
        }
        self.patches
            .sort_by_key(|patch| (patch.span.start, patch.span.end));
        let (mut text, mut at) = (String::new(), 0);
        for patch in &self.patches {
            text.extend([&self.command[at..patch.span.start.max(at)], &patch.text]);
            at = at.max(patch.span.end);
        }
        text + &self.command[at..]
    }

    /// The command's mappings, inner ones first. Its anchors may be elsewhere, so its aliases are read as text.
    fn mappings(&self) -> Vec<std::rc::Rc<Node>> {
        mappings(&self.command.replace('*', "_"), 0..self.command.len()).unwrap_or_default()
    }

    /// Within YAML's brackets, a value that holds `${…}` needs quotes.
    fn quote_in_brackets(&mut self) {
        let starts: Vec<usize> = self.patches.iter().map(|patch| patch.span.start).collect();
        let mappings = self.mappings();
        let lists = mappings
            .iter()
            .flat_map(|node| node.children())
            .filter(|node| !node.items().is_empty());
        for node in mappings.iter().chain(lists) {
            if !self.command[node.span.start..].starts_with(['[', '{']) {
                continue;
            }
            for Node { span, .. } in node
                .children()
                .filter(|item| item.text().is_some())
                .map(|item| &**item)
            {
                let next = starts.get(starts.partition_point(|start| *start < span.start));
                let is_patched = next.is_some_and(|start| span.contains(start));
                if is_patched && !self.command[span.start..].starts_with(['"', '\'']) {
                    self.patch(span.start..span.start, "\"");
                    self.patch(span.end..span.end, "\"");
                }
            }
        }
    }

    /// Kubernetes leaves `$(NAME)` as it is unless the container has that variable.
    fn declare(&mut self) {
        let mappings = self.mappings();
        let is_container = |node: &&std::rc::Rc<Node>| {
            ["image", "args", "vllmConfig"]
                .iter()
                .any(|key| node.get(key).is_some())
        };
        let Some(container) = mappings.iter().rfind(is_container) else {
            return;
        };
        let own = container.listed("env");
        let declared: HashSet<&str> = own.iter().filter_map(|entry| entry.said("name")).collect();
        let entries: Vec<String> = once_each(&self.undeclared)
            .into_iter()
            .filter(|name| !declared.contains(name))
            .map(|name| format!("{{name: {name}, {}}}", from_secret(name)))
            .collect();
        if entries.is_empty() {
            return;
        }
        let is_bracketed = |node: &Node| self.command[node.span.start..].starts_with(['[', '{']);
        let (at, text) = match (container.get("env"), own.first()) {
            (Some(env), Some(first)) => {
                let at = first.span.start;
                let gap = if is_bracketed(env) {
                    ", ".to_owned()
                } else {
                    format!(
                        "\n{}",
                        &self.command[manifest::line_start(self.command, at)..at]
                    )
                };
                (at, entries.join(&gap) + &gap)
            }
            (Some(env), None) if is_bracketed(env) => (env.span.start + 1, entries.join(", ")),
            _ => {
                let at = container.entries()[0].0.span.start;
                let gap = if is_bracketed(container) {
                    ", ".to_owned()
                } else {
                    manifest::margin(self.command, at)
                };
                (at, format!("env: [{}]{gap}", entries.join(", ")))
            }
        };
        self.patch(at..at, text);
    }
}

fn once_each<'a>(names: &[&'a str]) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names
        .iter()
        .copied()
        .filter(|name| seen.insert(*name))
        .collect()
}
