//! Reading one command from its first word: wrappers, then a container or a shell, then the engine.

use std::sync::Arc;

use super::find::{next_program, prefix_start};
use super::flags::is_variable;
use super::lexicon::{Lexicon, Tool};
use super::programs::take_wrappers;
use super::source::{Patch, Place, Site, Source};
use super::variables::{Scope, Variable, is_unresolved};
use super::words::{DASHES, Gap, QUOTES, Span, Word, Words, base_name, unquoted};
use super::{Launch, Setting};
use crate::engine::Engine;
use crate::text::secrets::Rule;

/// Shells within containers within shells.
const DEEPEST: usize = 4;
/// Commands of one `bash -c` that look like a launch and are not.
const MOST_TRIES: usize = 4;

#[derive(Clone)]
pub struct Reader<'a> {
    pub lexicon: &'a Lexicon,
    pub text: &'a str,
    pub scope: &'a Scope,
    pub launch: Launch,
    pub source: Source,
    /// Settings given as arguments, with their values. They are applied after the variables, and so beat them.
    pub given: Vec<(Site, String)>,
    pub recognised: usize,
    /// The start and end of the word taken last.
    pub taken_from: usize,
    pub taken_to: usize,
    pub in_variable: bool,
    /// The engine within a wrapper that has several.
    pub backend: Option<Engine>,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(lexicon: &'a Lexicon, text: &'a str, scope: &'a Scope) -> Self {
        // The command's own program takes the place of this one.
        let launch = Launch::of(lexicon.syntaxes[0].programs[0]);
        Self {
            lexicon,
            text,
            scope,
            launch,
            source: Source::default(),
            given: Vec::new(),
            recognised: 0,
            taken_from: 0,
            taken_to: 0,
            in_variable: false,
            backend: None,
            depth: 0,
        }
    }

    /// A quick look at the first two words.
    pub fn may_start(lexicon: &Lexicon, words: &mut Words) -> bool {
        let Some(name) = words.peek(0).map(|word| word.text.clone()) else {
            return false;
        };
        let Some(next) = words.peek(1) else {
            return false;
        };
        // A variable may hold the flags.
        let flag_follows = next.flag().is_some()
            || (next.on_same_line() && next.text.starts_with(['$', '%', '@']));
        match lexicon.tool(&name) {
            Some(Tool::Container) => {
                matches!(next.text.as_str(), "run" | "create" | "exec" | "container")
            }
            Some(Tool::Shell) => flag_follows,
            Some(Tool::Engine) => {
                lexicon
                    .program(&name, words, 1)
                    .is_some_and(|(program, verbs)| {
                        verbs > 0 || program.positional_model || flag_follows
                    })
            }
            None => false,
        }
    }

    pub fn launch(mut self, mut words: Words) -> Option<Launch> {
        let first = words.peek(0)?;
        // PowerShell starts a quoted program only after its call operator.
        let before = self.text[..first.span.start].strip_suffix("& ");
        let call = before.filter(|before| {
            before
                .trim_end_matches(' ')
                .chars()
                .next_back()
                .is_none_or(|c| c == '\n')
        });
        let start = call.map_or(first.span.start, str::len);
        self.launch.span = start..start;
        self.command(&mut words)?;
        self.finish()
    }

    /// Makes `word` part of the command, and mends the gap before it.
    pub fn take(&mut self, word: &Word) {
        if word.span.start > self.launch.span.start && !word.span.is_empty() {
            self.mend_gap(word);
        }
        (self.taken_from, self.taken_to) = (word.span.start, word.span.end);
        self.launch.span.end = self.launch.span.end.max(word.span.end);
    }

    fn mend_gap(&mut self, word: &Word) {
        let gap = &self.text[word.gap_start..word.span.start];
        let mended = match gap.rsplit_once('\n') {
            _ if gap.starts_with(',') || gap.contains(['`', '^']) => return,
            Some((_, indent)) => format!(" \\\n{}", indent.replace('>', "")),
            None if gap.contains('\\') => " ".to_owned(),
            None => return,
        };
        self.source.repairs.push(Patch {
            span: word.gap_start..word.span.start,
            text: mended,
        });
    }

    /// Takes a flag, and restores the dashes that a forum turned into one long dash.
    pub fn take_flag(&mut self, word: &Word, short: bool) {
        self.take(word);
        let inner = unquoted(self.text, word.span.clone());
        let raw = &self.text[inner.clone()];
        let dashes = &raw[..raw.len() - raw.trim_start_matches(DASHES).len()];
        if !dashes.is_ascii() {
            let text = if short { "-" } else { "--" }.to_owned();
            self.source.repairs.push(Patch {
                span: inner.start..inner.start + dashes.len(),
                text,
            });
        }
    }

    pub fn command(&mut self, words: &mut Words) -> Option<()> {
        self.depth += 1;
        if self.launch.container.is_none() {
            self.source.variables_at = words.peek(0)?.span.start;
        }
        let wrappers = take_wrappers(self.lexicon, words);
        for word in &wrappers {
            self.take_flag(word, word.flag().is_some_and(|name| name.len() == 1));
            self.source
                .variables
                .extend(Variable::read(self.text, word, self.scope));
        }
        let name = words.next().filter(|_| self.depth <= DEEPEST)?;
        // sudo drops the variables that stand before it.
        if let Some(sudo) = wrappers
            .iter()
            .position(|word| word.text == "sudo")
            .filter(|_| self.launch.container.is_none())
        {
            let is_python = |word: &&Word| base_name(&word.text).starts_with("python");
            self.source.variables_at = wrappers[sudo..]
                .iter()
                .find(is_python)
                .unwrap_or(&name)
                .span
                .start;
        }
        self.take(&name);
        let path = self.scope.expand(&name.text);
        match self.lexicon.tool(&path)? {
            Tool::Container if self.source.container.is_some() => None,
            Tool::Container => self.container(&name, words),
            Tool::Shell => self.shell(words),
            Tool::Engine => {
                let (program, verbs) = self.lexicon.program(&path, words, 0)?;
                for verb in words.take(verbs) {
                    self.take(&verb);
                }
                self.arguments(program, words)
            }
        }
    }

    /// `bash -c SCRIPT`: the first of its commands that starts an engine.
    fn shell(&mut self, words: &mut Words) -> Option<()> {
        let mut runs_text = false;
        while let Some(word) =
            words.next_if(|word| word.flag().is_some() || (!runs_text && word.text == "pipefail"))
        {
            self.take_flag(&word, true);
            runs_text |= word.text.ends_with('c');
        }
        let script = words.next().filter(|_| runs_text)?;
        self.take(&script);
        let raw = &self.text[script.span.clone()];
        let mut within = unquoted(self.text, script.span.clone());
        if let Some(quote) = raw
            .chars()
            .next()
            .filter(|c| QUOTES.contains(c) && !raw.ends_with(QUOTES))
        {
            within.end = words.end();
            self.source.unclosed_quote = Some(quote);
        }
        self.script(within)
    }

    pub fn script(&mut self, within: Span) -> Option<()> {
        let (mut at, mut tries) = (within.start, 0);
        while let Some(name) =
            next_program(self.lexicon, self.text, at..within.end).filter(|_| tries < MOST_TRIES)
        {
            at = name.end;
            // A shell's own commands are found by this same search.
            let is_shell = self.lexicon.tool(&self.text[name.clone()]) == Some(Tool::Shell);
            if is_shell
                || !Self::may_start(
                    self.lexicon,
                    &mut Words::new(self.text, name.start..within.end),
                )
            {
                continue;
            }
            tries += 1;
            let first = prefix_start(self.lexicon, self.text, within.start, name);
            let mut inner = self.clone();
            inner.exports(within.start..first);
            if inner
                .command(&mut Words::new(self.text, first..within.end))
                .is_some()
            {
                *self = inner;
                return Some(());
            }
        }
        None
    }

    /// Reads the variables of the commands before the engine's, and mends their lines.
    fn exports(&mut self, mut within: Span) {
        while within.start < within.end {
            let mut exporting = false;
            for word in Words::new(self.text, within.clone()) {
                exporting = word.text == "export" || (exporting && word.on_same_line());
                self.source
                    .variables
                    .extend(Variable::read(self.text, &word, self.scope).filter(|_| exporting));
                if let Some(name) = word.flag().filter(|_| word.gap < Gap::BlankLine) {
                    self.take_flag(&word, name.len() == 1);
                }
                within.start = word.span.end;
            }
            within.start = self.text.ceil_char_boundary(within.start + 1);
        }
    }

    pub fn finish(mut self) -> Option<Launch> {
        let dialect = self.launch.program.dialect;
        self.launch.engine = self.backend.unwrap_or(self.launch.program.engine);
        let command = &self.text[self.launch.span.clone()];
        let mut variables = Vec::new();
        for (variable, exported) in self.scope.iter() {
            let known = is_variable(&variable.name) && dialect.flag(&variable.name).is_some();
            let inherited = self.launch.container.is_none() && (*exported || known);
            if (inherited && known) || variable.is_used_in(command) {
                self.source.preamble.push((variable.clone(), inherited));
            }
            variables.extend(inherited.then(|| variable.clone()));
        }
        variables.extend(self.source.variables.iter().cloned());
        let from_variables = variables
            .iter()
            .filter(|variable| is_variable(&variable.name))
            .filter_map(|variable| {
                let (whole, value) = (variable.whole.clone(), Some(variable.value_span.clone()));
                let site = Site {
                    flag: dialect.flag(&variable.name)?,
                    whole,
                    value,
                    place: Place::Variable,
                };
                Some((site, variable.value.clone()))
            });
        for (site, value) in from_variables.chain(std::mem::take(&mut self.given)) {
            self.launch.apply(&site, &site.name(self.text), &value);
            self.source.sites.push(site);
        }
        self.launch.env = variables
            .into_iter()
            .map(|variable| (variable.name, variable.value))
            .collect();
        if self.source.sites.is_empty() && self.recognised == 0 {
            return None;
        }
        if !self.source.preamble.is_empty() {
            let all = self
                .scope
                .iter()
                .map(|(variable, _)| (variable.name.clone(), variable.value.clone()));
            self.source.secrets = Rule::PLAIN.values_with(&all.collect::<Vec<_>>());
        }
        self.source.keep_text(self.text, self.launch.span.clone());
        self.launch.source = Some(Arc::new(self.source));
        Some(self.launch)
    }
}

impl Launch {
    /// Takes the value that `name` gives a setting, or notes why it cannot.
    fn apply(&mut self, site: &Site, name: &str, value: &str) {
        use Setting::{
            Devices, DraftModel, LoraFiles, Model, ModelFile, OptionsFile, Projector, Revision,
        };
        let setting = site.flag.1;
        let name = if name.is_empty() {
            site.flag.0.split(' ').next().unwrap_or_default()
        } else {
            name
        };
        // A name with a variable in it may still be found, and is reported if it is not.
        let names = [
            Model,
            ModelFile,
            Revision,
            DraftModel,
            Projector,
            LoraFiles,
            OptionsFile,
            Devices,
        ];
        if is_unresolved(value) && !names.contains(&setting) {
            self.unread.push(name.to_owned());
        } else if !site.flag.apply(&mut self.settings, value) {
            self.unknown_flags.push(name.to_owned());
        }
    }
}
