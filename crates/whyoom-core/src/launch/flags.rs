//! The form of a table of flags and variables, and of the settings that they stand for. Each engine has its own.

use super::settings::{ALL_LAYERS, Setting, Settings};
use super::value::Value;
use super::{Change, Launch, Remedy};
use crate::bytes::Bytes;
use crate::engine::Version;

/// The flags of one or more programs.
pub struct Dialect {
    pub flags: &'static [Flag],
    /// Flags with no effect on memory that take a value, and those that take none. A final `*` matches any ending.
    pub harmless: &'static str,
    pub harmless_switches: &'static str,
    /// Words that may stand among the flags.
    pub bare_words: &'static [&'static str],
    /// Flags that it passes on to the engine within it.
    pub passes_on: Option<&'static Dialect>,
    /// The start of a long flag stands for the flag, as in Python's argparse.
    pub abbreviates: bool,
    pub notation: Notation,
    /// Flags that only some versions take.
    pub dates: &'static [Dated],
    /// The value of the cache's type that stores it in 8 bits.
    pub eight_bit_cache: &'static str,
    /// The settings that make up a remedy, where they are not the usual ones.
    pub changes: fn(&Launch, &Remedy) -> Option<Vec<Change>>,
    pub spelling: fn(&Launch, Setting, &str) -> Spelling,
}

/// How a setting is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `--name value` or `--name=value`.
    Flags,
    /// `--name value` only.
    SpacedFlags,
    /// `key=value;key=value`, as the value of this flag.
    Pairs(&'static str),
    /// `PARAMETER name value`.
    Parameters,
    /// `name: value`, in a file of options.
    Keys,
    /// The label of a control in an application. The table has `_` for its spaces.
    Labels,
}

/// An exception to a table of flags.
pub enum Spelling {
    Usual,
    Refused,
    /// A name and its value. Either may be several words.
    As(&'static str, Option<String>),
}

pub enum Dated {
    /// The first version that takes the flag.
    Added(&'static str, Version),
    /// The first version that is known to refuse it.
    Removed(&'static str, Version),
}

/// Names, the setting and the form of its value. A name is a flag, a variable (in capitals) or the word that the
/// engine prints. The first name is the one that we write. `group.key` is a key within the value of `--group`.
#[derive(Debug)]
pub struct Flag(pub &'static str, pub Setting, pub Form);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    /// Several words.
    List,
    /// A number of this unit.
    Unit(Bytes),
    /// A switch that stands for this value.
    Means(&'static str),
    /// `--name` or `--no-name`, perhaps followed by `on` or `off`.
    Toggle,
    /// A value that also turns this other setting on.
    Marks(Setting),
    /// A layer count in which -1 is all.
    Layers,
}

pub const GIB: Form = Form::Unit(Bytes::gib(1));
pub const ON: Form = Form::Means("true");
pub const OFF: Form = Form::Means("false");

/// The model, where no flag names it.
pub static MODEL: Flag = Flag("", Setting::Model, Form::Plain);

/// Variables that the GPU runtimes read, whatever the engine.
static RUNTIME: Flag = Flag(
    "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GGML_VK_VISIBLE_DEVICES",
    Setting::Devices,
    Form::Plain,
);

fn same_name(known: &str, name: &str) -> bool {
    let fold = |byte: u8| if byte == b'_' { b'-' } else { byte };
    let known = known.trim_start_matches('-');
    let (known, name) = match known.strip_suffix('*') {
        Some(start) => (start, name.get(..start.len()).unwrap_or("")),
        None => (known, name),
    };
    known.len() == name.len() && known.bytes().map(fold).eq(name.bytes().map(fold))
}

fn listed(names: &'static str, name: &str) -> Option<&'static str> {
    names
        .split_ascii_whitespace()
        .find(|known| same_name(known, name))
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
}

/// What a dialect knows of a flag.
#[derive(Clone, Copy)]
pub enum Meaning {
    Sets {
        flag: &'static Flag,
        negated: bool,
    },
    /// Its value holds `key=value` pairs or JSON.
    Group,
    Harmless {
        takes_value: bool,
    },
    Unknown,
}

impl Dialect {
    /// What a table need not say.
    pub const PLAIN: Self = Self {
        flags: &[],
        harmless: "",
        harmless_switches: "",
        bare_words: &[],
        passes_on: None,
        abbreviates: false,
        notation: Notation::Flags,
        dates: &[],
        eight_bit_cache: "fp8",
        changes: |_, _| None,
        spelling: |_, _, _| Spelling::Usual,
    };

    /// Whether this version takes the flag. An unknown version is taken to be the newest.
    pub fn takes(&self, name: &str, version: Option<Version>) -> bool {
        let is_before = |date: Version| version.is_some_and(|version| version < date);
        let name = name.trim_start_matches('-');
        self.dates.iter().all(|dated| match *dated {
            Dated::Added(flag, date) => !same_name(flag, name) || !is_before(date),
            Dated::Removed(flag, date) => !same_name(flag, name) || is_before(date),
        })
    }

    fn names(&self) -> impl Iterator<Item = (&'static str, &'static Flag)> {
        let passed_on = self.passes_on.iter().flat_map(|inner| inner.flags);
        let flags = self.flags.iter().chain(passed_on).chain([&RUNTIME]);
        flags.flat_map(|flag| {
            flag.0
                .split_ascii_whitespace()
                .map(move |name| (name, flag))
        })
    }

    pub fn flag(&self, name: &str) -> Option<&'static Flag> {
        self.names()
            .find(|(known, _)| same_name(known, name))
            .map(|(_, flag)| flag)
    }

    /// The variables that it takes a setting from.
    pub fn variables(&self) -> impl Iterator<Item = &'static str> {
        self.names()
            .map(|(name, _)| name)
            .filter(|name| is_variable(name))
    }

    /// Whether a variable can set the context, as llama.cpp's, Ollama's and TGI's can.
    pub fn reads_settings_from_variables(&self) -> bool {
        self.names()
            .any(|(name, flag)| flag.1 == Setting::Context && is_variable(name))
    }

    pub fn meaning(&self, name: &str) -> Meaning {
        let positive = name
            .strip_prefix("no-")
            .or_else(|| name.strip_prefix("no_"));
        let is_group = |known: &str| {
            known
                .split_once('.')
                .is_some_and(|(group, _)| same_name(group, name))
        };
        if let Some(flag) = self.flag(name) {
            Meaning::Sets {
                flag,
                negated: false,
            }
        } else if let Some(flag) = positive
            .and_then(|name| self.flag(name))
            .filter(|flag| flag.is_switch())
        {
            Meaning::Sets {
                flag,
                negated: true,
            }
        } else if self.names().any(|(known, _)| is_group(known)) {
            Meaning::Group
        } else if listed(self.harmless_switches, name)
            .or_else(|| listed(self.harmless_switches, positive?))
            .is_some()
        {
            Meaning::Harmless { takes_value: false }
        } else if listed(self.harmless, name.split('.').next().unwrap_or(name)).is_some() {
            Meaning::Harmless { takes_value: true }
        } else if let Some(flag) = self.abbreviated(name) {
            Meaning::Sets {
                flag,
                negated: false,
            }
        } else {
            self.passes_on
                .map_or(Meaning::Unknown, |inner| inner.meaning(name))
        }
    }

    /// The flag that `start` is the start of, if there is only one.
    fn abbreviated(&self, start: &str) -> Option<&'static Flag> {
        /// A shorter start is likely to fit flags that we do not list, too.
        const SHORTEST: usize = 6;
        if !self.abbreviates || start.len() < SHORTEST {
            return None;
        }
        let starts_so = |name: &str| {
            name.strip_prefix("--")
                .and_then(|name| name.get(..start.len()))
                .is_some_and(|known| same_name(known, start))
        };
        let mut flags = self
            .names()
            .filter(|(name, _)| starts_so(name) && !name.contains('.'))
            .map(|(_, flag)| flag);
        let first = flags.next()?;
        let mut harmless = self
            .harmless
            .split_ascii_whitespace()
            .chain(self.harmless_switches.split_ascii_whitespace());
        (flags.all(|flag| flag.1 == first.1) && !harmless.any(starts_so)).then_some(first)
    }

    /// Reads one of the arguments that an engine prints, such as `max_model_len` and `8192`, or one of its variables.
    pub fn read(&self, settings: &mut Settings, key: &str, value: &str) -> Option<Setting> {
        // Two letters would match a short flag, which no engine prints.
        let flag = self.flag(key).filter(|_| key.len() > 2)?;
        let value = value
            .trim()
            .trim_start_matches("Some(")
            .trim_end_matches(')')
            .trim_matches(['"', '\'']);
        flag.apply(settings, value.trim_start_matches("torch."))
            .then_some(flag.1)
    }

    /// Whether the flag is written with one dash.
    pub fn is_short(&self, name: &str) -> bool {
        let known = self
            .names()
            .map(|(known, _)| known)
            .find(|known| same_name(known, name));
        let known = known
            .or_else(|| listed(self.harmless, name))
            .or_else(|| listed(self.harmless_switches, name));
        known.map_or(name.len() <= 2, |known| {
            known.starts_with('-') && !known.starts_with("--")
        })
    }

    /// The name and, unless it is a switch, the value that give `setting` this value.
    pub fn spell(
        &self,
        setting: Setting,
        value: &str,
        version: Option<Version>,
    ) -> Option<(String, Option<String>)> {
        self.flags
            .iter()
            .filter(|flag| flag.1 == setting)
            .find_map(|flag| {
                let name = flag.0.split_ascii_whitespace().next()?;
                if !self.takes(name, version) {
                    return None;
                }
                match flag.2 {
                    Form::Means(meant) => (meant == value).then(|| (name.to_owned(), None)),
                    Form::Toggle if name.starts_with('-') && value == "true" => {
                        Some((name.to_owned(), None))
                    }
                    Form::Toggle if name.starts_with('-') => {
                        Some((name.replacen("--", "--no-", 1), None))
                    }
                    _ => Some((name.to_owned(), Some(flag.write(value)))),
                }
            })
    }
}

impl Flag {
    pub fn is_switch(&self) -> bool {
        matches!(self.2, Form::Means(_) | Form::Toggle)
    }

    /// A setting's value in this flag's own terms.
    pub fn write(&self, value: &str) -> String {
        match (self.2, value) {
            (Form::Unit(unit), _) => Bytes::read(value)
                .map_or(0, |size| size.0.div_ceil(unit.0))
                .to_string(),
            (Form::List, _) => value.replace(',', " "),
            (Form::Toggle, "true") => "1".to_owned(),
            (Form::Toggle, "false") => "0".to_owned(),
            _ => value.to_owned(),
        }
    }

    /// Sets the setting; false if the value makes no sense for it.
    pub fn apply(&self, settings: &mut Settings, value: &str) -> bool {
        let Self(_, setting, form) = *self;
        let automatic = matches!(value, "auto" | "-1");
        match (setting, form, value) {
            // Turning graphs off is taken to cover both phases.
            (Setting::PrefillGraphs, ..) if settings.graphs == Some(false) => true,
            (Setting::Devices, ..) => {
                let hidden = matches!(value, "none" | "-1");
                settings.clear(setting);
                value == "all" || settings.store(setting, if hidden { "" } else { value })
            }
            (_, Form::Layers, "-1") | (Setting::GpuLayers, _, "all" | "-2") => {
                settings.store(setting, &ALL_LAYERS.to_string())
            }
            (_, Form::Marks(mark), _) => {
                settings.store(setting, value) && settings.store(mark, "true")
            }
            (Setting::Context, ..) if settings.context_parameter == Some(true) => true,
            (Setting::Context, ..) if automatic => settings.store(Setting::ContextAuto, "true"),
            (Setting::BatchTokens, _, "-1") => settings.store(Setting::ChunkedPrefill, "false"),
            (_, _, "" | "auto" | "-1" | "None" | "null" | "[]") => {
                settings.clear(setting);
                true
            }
            (_, Form::Means(meant), _) => match (bool::read(value), bool::read(meant)) {
                (Some(true), _) => settings.store(setting, meant),
                (Some(false), Some(meant)) => settings.store(setting, &(!meant).to_string()),
                (given, _) => given.is_some(),
            },
            (_, Form::Unit(unit), _) => f64::read(value)
                .is_some_and(|n| settings.store(setting, &unit.scale(n).0.to_string())),
            (Setting::Share, ..) if f64::read(value).is_some_and(|share| share > 1.0) => {
                settings.store(Setting::ExcessShare, value)
            }
            (Setting::Graphs, ..) => {
                let none = value.eq_ignore_ascii_case("none")
                    || value == "disabled"
                    || bool::read(value) == Some(false);
                settings.store(setting, &(!none).to_string())
            }
            (Setting::Mmap, Form::Plain, _) if bool::read(value).is_none() => {
                settings.store(Setting::Mlock, &value.contains("mlock").to_string());
                settings.store(setting, &value.contains("mmap").to_string())
            }
            _ => settings.store(setting, value),
        }
    }
}
