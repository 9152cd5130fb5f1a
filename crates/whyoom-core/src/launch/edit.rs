//! The user's own command with a few words changed, mended so that it can be pasted.

use super::compose::quoted;
use super::flags::{Form, Notation, is_variable};
use super::quotes::straightened;
use super::remedy::{Change, gigabytes};
use super::source::{Layout, Manifest, Patch, Place, Site, Source};
use super::variables::Variable;
use super::words::{Gap, QUOTES, Span};
use super::{Launch, Remedy};
use crate::bytes::Bytes;

impl Launch {
    /// The whole command with `remedies` applied; with none, the command as it is, mended. `None` if there is no
    /// command of the user's, if the program has no way to make one of the changes, or if they change nothing.
    pub fn edit(&self, remedies: &[Remedy]) -> Option<String> {
        let edited = self.edited(remedies)?;
        (remedies.is_empty() || Some(&edited) != self.edited(&[]).as_ref())
            .then(|| self.printable(&edited))
    }

    fn edited(&self, remedies: &[Remedy]) -> Option<String> {
        match self.program.edit {
            Some(edit) if self.has_command() => edit(self, remedies),
            _ => self.edited_in_place(remedies),
        }
    }

    pub(crate) fn edited_in_place(&self, remedies: &[Remedy]) -> Option<String> {
        Editor::new(self, self.source.as_deref()?).apply(remedies)
    }

    /// The last word on each setting.
    pub(crate) fn changes(&self, remedies: &[Remedy]) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for (done, remedy) in remedies.iter().enumerate() {
            for change in remedy.changes(&self.with(&remedies[..done])) {
                changes.retain(|earlier| earlier.0 != change.0);
                changes.push(change);
            }
        }
        changes
    }
}

struct Editor<'a> {
    launch: &'a Launch,
    source: &'a Source,
    patches: Vec<Patch>,
    preamble: Vec<&'a (Variable, bool)>,
    new_pairs: Vec<String>,
}

impl<'a> Editor<'a> {
    fn new(launch: &'a Launch, source: &'a Source) -> Self {
        Self {
            launch,
            source,
            patches: Vec::new(),
            preamble: source
                .preamble
                .iter()
                .filter(|_| source.manifest.is_none())
                .collect(),
            new_pairs: Vec::new(),
        }
    }

    fn apply(mut self, remedies: &[Remedy]) -> Option<String> {
        for change in self.launch.changes(remedies) {
            self.change(change)?;
        }
        for remedy in remedies {
            if let Remedy::Env(name, value) = remedy {
                self.set_variable(name, value)?;
            } else if let Some((option, value)) = remedy.container_option() {
                self.set_container_option(option, &value)?;
            }
            if let Remedy::ContainerMemory(memory) = remedy {
                self.keep_swap(*memory);
            }
        }
        self.add_pairs();
        // A setting that comes from outside the command, such as from a YAML alias, cannot be changed in it.
        self.patches
            .iter()
            .all(|patch| self.source.holds(&patch.span))
            .then(|| self.render())
    }

    fn notation(&self) -> Notation {
        self.launch.program.dialect.notation
    }

    fn patch(&mut self, span: Span, text: impl Into<String>) {
        self.patches.push(Patch {
            span,
            text: text.into(),
        });
    }

    fn change(&mut self, (setting, value): Change) -> Option<()> {
        let source = self.source;
        let sites = source.sites.iter().filter(|site| site.flag.1 == setting);
        let (mut own, inherited): (Vec<&Site>, Vec<&Site>) =
            sites.partition(|site| source.holds(&site.whole));
        if let Some(value) = &value
            && let Some(site) = own.pop_if(|site| {
                site.value.is_some()
                    && self.launch.refused_name(site).is_none()
                    && (!site.flag.is_switch() || site.place == Place::Variable)
                    && !matches!(site.flag.2, Form::Means(_))
            })
        {
            self.patch(site.value.clone()?, site.flag.write(value));
            return Some(());
        }
        let replaced = own.pop_if(|site| value.is_some() && site.place == Place::Argument);
        for site in own {
            self.remove(site)?;
        }
        let Some(value) = value else {
            self.preamble
                .retain(|(variable, _)| inherited.iter().all(|site| site.whole != variable.whole));
            return inherited
                .iter()
                .all(|site| site.place == Place::Variable)
                .then_some(());
        };
        match (self.launch.spelling(setting, &value)?, replaced) {
            ((name, value), _) if is_variable(&name) => {
                self.set_variable(&name, value.as_deref().unwrap_or("1"))?
            }
            ((name, _), _) if !name.starts_with('-') => return None,
            ((name, Some(value)), _)
                if self.notation().pairs_flag().is_some() && name.contains('.') =>
            {
                self.new_pairs
                    .push(format!("{}={value}", name.split_once('.')?.1));
            }
            ((name, value), Some(site)) => {
                self.patch(site.whole.clone(), self.flag_text(&name, value.as_deref()))
            }
            ((name, value), None) => self.add_flag(&name, value.as_deref()),
        }
        Some(())
    }

    /// Takes out a site and the gap before it.
    fn remove(&mut self, site: &Site) -> Option<()> {
        let is_gap = |c: char| c.is_whitespace() || "\\,".contains(c);
        let before = self
            .source
            .slice(self.source.span.start..site.whole.start)
            .trim_end_matches(is_gap);
        let after = self
            .source
            .slice(site.whole.end..self.source.span.end)
            .trim_start_matches(is_gap);
        let in_list = matches!(self.source.layout, Layout::List(_));
        let before = before
            .strip_suffix('-')
            .filter(|_| in_list)
            .map_or(before, str::trim_end);
        let span = match site.place {
            Place::Variable if self.source.manifest.is_some() => return None,
            Place::Group => return None,
            _ if before.is_empty() || before.ends_with(['[', '(']) => {
                site.whole.start..self.source.span.end - after.len()
            }
            _ => self.source.span.start + before.len()..site.whole.end,
        };
        self.patch(span, "");
        Some(())
    }

    fn flag_text(&self, name: &str, value: Option<&str>) -> String {
        let joined = self
            .source
            .last_flag
            .as_ref()
            .is_some_and(|last| last.text.contains('='));
        let words = match value {
            Some(value) if joined && self.notation() != Notation::SpacedFlags => {
                vec![format!("{name}={value}")]
            }
            _ => [name]
                .into_iter()
                .chain(value)
                .flat_map(str::split_whitespace)
                .map(str::to_owned)
                .collect(),
        };
        match &self.source.layout {
            Layout::Shell => words.join(" "),
            Layout::List(gap) => words
                .iter()
                .map(|word| format!("\"{word}\""))
                .collect::<Vec<_>>()
                .join(gap),
            Layout::Python(_) => keyword(name, value),
        }
    }

    fn add_flag(&mut self, name: &str, value: Option<&str>) {
        let source = self.source;
        let gap = match (&source.layout, &source.last_flag) {
            (Layout::List(gap) | Layout::Python(gap), _) => gap,
            (_, Some(last)) if last.gap > Gap::Space => {
                let span = last.gap_start..last.span.start;
                let mended = source.repairs.iter().find(|repair| repair.span == span);
                mended.map_or_else(|| source.slice(span), |repair| &repair.text)
            }
            _ => " ",
        };
        self.patch(
            source.arguments_end..source.arguments_end,
            format!("{gap}{}", self.flag_text(name, value)),
        );
    }

    fn add_pairs(&mut self) {
        let Some(flag) = self.notation().pairs_flag() else {
            return;
        };
        let pairs = self.new_pairs.join(";");
        match &self.source.group {
            _ if pairs.is_empty() => {}
            Some(group)
                if self
                    .source
                    .slice(group.end..self.source.span.end)
                    .starts_with(QUOTES) =>
            {
                self.patch(group.end..group.end, format!(";{pairs}"));
            }
            Some(group) => self.patch(group.end..group.end, format!("';{pairs}'")),
            None => self.add_flag(flag, Some(&format!("'{pairs}'"))),
        }
    }

    fn set_variable(&mut self, name: &str, value: &str) -> Option<()> {
        let source = self.source;
        let value = quoted(value);
        self.preamble
            .retain(|(variable, inherited)| !inherited || variable.name != name);
        match (
            source
                .variables
                .iter()
                .rfind(|variable| variable.name == name && source.holds(&variable.whole)),
            &source.container,
        ) {
            (Some(variable), _) => self.patch(variable.value_span.clone(), value),
            (None, _) if matches!(source.layout, Layout::Python(_)) => return None,
            (None, _) if source.manifest.is_some() => {
                let (at, text) = source.manifest.as_ref()?.new_variable.as_ref()?;
                self.patch(
                    *at..*at,
                    text.replacen("VALUE", &value, 1).replacen("NAME", name, 1),
                );
            }
            (None, Some(sites)) => self.patch(
                sites.insert_at..sites.insert_at,
                format!(" -e {name}={value}"),
            ),
            (None, None) => self.patch(
                source.variables_at..source.variables_at,
                format!("{name}={value} "),
            ),
        }
        Some(())
    }

    fn keep_swap(&mut self, memory: Bytes) {
        let site = self
            .source
            .container
            .as_ref()
            .and_then(|sites| sites.memory_and_swap.clone());
        let total = self
            .launch
            .container
            .as_ref()
            .and_then(|container| container.memory_and_swap_with(memory));
        if let (Some(site), Some(total)) = (site, total) {
            self.patch(site, gigabytes(total));
        }
    }

    fn set_container_option(&mut self, option: &str, value: &str) -> Option<()> {
        let sites = self
            .source
            .container
            .as_ref()
            .filter(|_| self.launch.container.is_some())?;
        let given = match option {
            "--memory" => &sites.memory,
            "--shm-size" => &sites.shm,
            "--ulimit" => &sites.lock,
            _ => &sites.gpus,
        };
        match (given, &self.source.manifest) {
            (
                Some(span),
                Some(Manifest {
                    kubernetes: true, ..
                }),
            ) => self.patch(span.clone(), value.replace('g', "Gi")),
            (Some(span), _) => self.patch(span.clone(), value),
            (
                None,
                Some(Manifest {
                    kubernetes: true, ..
                }),
            ) => return None,
            (None, Some(Manifest { margin, .. })) => {
                let entry = match option {
                    "--memory" => format!("mem_limit: {value}"),
                    "--ulimit" => "ulimits: {memlock: -1}".to_owned(),
                    _ => format!("{}: {value}", option[2..].replace('-', "_")),
                };
                self.patch(sites.insert_at..sites.insert_at, entry + margin);
            }
            (None, None) => self.patch(
                sites.insert_at..sites.insert_at,
                format!(" {option} {value}"),
            ),
        }
        Some(())
    }

    /// Where a change and a repair overlap, the change wins.
    fn render(mut self) -> String {
        let overlaps = |repair: &Patch| {
            self.patches.iter().any(|patch| {
                patch.span.start < repair.span.end && repair.span.start < patch.span.end
            })
        };
        let repairs: Vec<Patch> = self
            .source
            .repairs
            .iter()
            .filter(|repair| !overlaps(repair))
            .cloned()
            .collect();
        self.patches.extend(repairs);
        self.patches.retain(|patch| self.source.holds(&patch.span));
        self.patches
            .sort_by_key(|patch| (patch.span.start, patch.span.end));
        let mut text: String = self
            .preamble
            .iter()
            .map(|(variable, inherited)| variable.statement(*inherited))
            .collect();
        let mut at = self.source.span.start;
        for patch in &self.patches {
            text.extend([self.source.slice(at..patch.span.start.max(at)), &patch.text]);
            at = at.max(patch.span.end);
        }
        text.push_str(self.source.slice(at..self.source.span.end));
        text.extend(self.source.unclosed_quote);
        straightened(&text)
    }
}

/// A flag as the argument of a call.
fn keyword(flag: &str, value: Option<&str>) -> String {
    let name = flag.trim_start_matches('-').replace('-', "_");
    match (name.split_once('.'), value, name.strip_prefix("no_")) {
        (Some((group, key)), Some(value), _) => format!("{group}={{\"{key}\": {value}}}"),
        (_, Some(value), _) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
        (_, Some(value), _) => format!("{name}=\"{value}\""),
        (_, None, Some(name)) => format!("{name}=False"),
        (_, None, None) => format!("{name}=True"),
    }
}
