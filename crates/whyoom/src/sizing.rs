//! Gathers what `fit` needs of each launch in a text, a file or a folder: its model, its options and its machine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use whyoom_core::internal::{
    ChoiceError, ConfigMaps, Deployment, Extras, Launch, Machine, Member, Model, ModelError,
    NO_MODEL, Surroundings, UnreadFile, Version, machine_as_set_by,
};

use crate::launches;
use crate::models::{Finder, Found};
use crate::target::TargetArgs;

/// A manifest that cannot be parsed matters only if it has one of these in it.
const ENGINE_WORDS: [&str; 7] = [
    "vllm",
    "sglang",
    "llama",
    "trtllm",
    "tensorrt",
    "text-generation",
    "/nim/",
];

/// The inner error says why a model that may well be sound cannot be sized.
type Finding = Result<Found, String>;

pub struct Sizing<'a> {
    pub target: &'a TargetArgs,
    pub machine: Machine,
    /// The machine is this one, so its environment counts.
    pub is_here: bool,
    /// In place of each command's own.
    pub model: Option<&'a str>,
    pub version: Option<Version>,
    /// The number of the one launch to size, counting from 1.
    pub only: Option<usize>,
    pub offline: bool,
    /// The command is about to run, and will read its own pipes.
    pub leaves_pipes: bool,
    /// So that the hub is asked once for a model that many launches name.
    pub found: RefCell<HashMap<String, Finding>>,
}

/// A launch, with the file and the text that it is in.
struct Located<'a> {
    launch: Launch,
    file: Option<&'a Path>,
    text: &'a str,
    assumptions: Vec<String>,
}

impl Sizing<'_> {
    pub fn of_text(&self, text: String) -> Result<Deployment> {
        self.deployment(located(None, &text, &ConfigMaps::default())?, Vec::new())
    }

    pub fn of_path(&self, path: &Path) -> Result<Deployment> {
        if path == "-" {
            return self.of_text(launches::read(path)?);
        }
        if !path.is_dir() {
            let text = launches::read(path)?;
            let config_maps = config_maps_beside(path, &text);
            return self.deployment(located(Some(path), &text, &config_maps)?, Vec::new());
        }
        let (mut texts, mut unread, mut config_maps) =
            (Vec::new(), Vec::new(), ConfigMaps::default());
        let unread_file = |file: &Path, reason: String| UnreadFile {
            file: shown(file),
            reason,
        };
        for file in launches::in_folder(path)? {
            match launches::read(&file) {
                Ok(text) => texts.push((file, text)),
                Err(error) => unread.push(unread_file(&file, format!("{error:#}"))),
            }
        }
        texts.iter().for_each(|(_, text)| config_maps.read(text));
        let mut all = Vec::new();
        for (file, text) in &texts {
            match located(Some(file), text, &config_maps) {
                Ok(found) => all.extend(found),
                Err(error @ ChoiceError::Manifest(_))
                    if ENGINE_WORDS.iter().any(|word| text.contains(word)) =>
                {
                    unread.push(unread_file(file, error.to_string()));
                }
                Err(_) => {}
            }
        }
        if let Some(UnreadFile { file, reason }) = unread.first().filter(|_| all.is_empty()) {
            bail!("{file}: {reason}");
        }
        self.deployment(all, unread)
    }

    fn deployment(&self, all: Vec<Located>, mut unread: Vec<UnreadFile>) -> Result<Deployment> {
        let all = Launch::to_size(all, self.only, |one| &one.launch)?;
        if self.only.is_some() {
            unread.clear();
        }
        let is_alone = all.len() == 1;
        let mut members = Vec::new();
        for Located {
            launch,
            file,
            text,
            assumptions,
        } in all
        {
            let member = self.member(launch, file, text, assumptions)?;
            ensure!(
                !is_alone || self.model.is_some() || member.launch.settings.model.is_some(),
                NO_MODEL
            );
            members.push(member);
        }
        Deployment::new(members, unread, self.target.count()).context(ChoiceError::NoCommand)
    }

    pub fn member(
        &self,
        mut launch: Launch,
        file: Option<&Path>,
        text: &str,
        mut assumptions: Vec<String>,
    ) -> Result<Member> {
        launch.version = self.version.or(launch.version);
        if let Some(file) = file {
            launches::anchor(&mut launch, file);
        }
        let (machine, of_machine) = match self.target.node_for(&launch) {
            Some(node) => node,
            None => {
                let machine = machine_as_set_by(launch.text_before(text), &self.machine)
                    .unwrap_or_else(|| self.machine.clone());
                (machine, self.target.assumptions())
            }
        };
        assumptions.splice(0..0, of_machine);
        launches::complete(
            &mut launch,
            self.is_here,
            self.leaves_pipes,
            &mut assumptions,
        )?;
        let finder = Finder {
            launch: Some(&launch),
            offline: self.offline,
        };
        let found = match self.model.or(launch.settings.model.as_deref()) {
            Some(name) => self.find_once(&finder, &launch, name)?,
            None => Err(NO_MODEL.to_owned()),
        };
        let (projector, adapters) = found
            .as_ref()
            .map(|found| (found.projector, found.adapters))
            .unwrap_or_default();
        let draft = |name: &str| Some(finder.find(name).ok()??.model);
        let extras = Extras {
            draft: None,
            projector,
            adapters,
        };
        let extras = extras.with_named(
            &launch.settings,
            |name| finder.size(name),
            draft,
            &mut assumptions,
        );
        if let Ok(found) = &found {
            launch.take_parameters(&found.parameters);
            assumptions.extend(found.assumption.clone());
        }
        let line = launch.line_in(text);
        let model = found.map(|found| found.model);
        Ok(Member {
            file: file.map(shown),
            line,
            launch,
            model,
            extras,
            machine,
            assumptions,
        })
    }

    fn find_once(&self, finder: &Finder, launch: &Launch, name: &str) -> Result<Finding> {
        let settings = &launch.settings;
        let key = format!(
            "{:?}",
            (
                name,
                finder.on_disk(name),
                launch.engine,
                &settings.revision,
                &settings.model_file
            )
        );
        if let Some(known) = self.found.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = find(finder, name, self.model.is_some())?;
        self.found.borrow_mut().insert(key, found.clone());
        Ok(found)
    }
}

/// A path that was given to whyoom itself must exist. One in a command may be on another machine.
pub fn find(finder: &Finder, name: &str, is_our_argument: bool) -> Result<Finding> {
    let is_path =
        name.starts_with(['.', '/', '~']) || name.ends_with(".gguf") || name.ends_with(".json");
    ensure!(
        !is_our_argument || !is_path || finder.on_disk(name).is_some(),
        "{name} does not exist"
    );
    match finder.find(name) {
        Ok(Some(found)) => Ok(Ok(found)),
        Ok(None) => Ok(Err(Model::not_found(name))),
        Err(error) => match error.downcast_ref() {
            Some(ModelError::Unsupported(why)) => Ok(Err(why.clone())),
            _ => Err(error),
        },
    }
}

fn shown(file: &Path) -> String {
    file.strip_prefix(".").unwrap_or(file).display().to_string()
}

fn located<'a>(
    file: Option<&'a Path>,
    text: &'a str,
    config_maps: &ConfigMaps,
) -> Result<Vec<Located<'a>>, ChoiceError> {
    let beside = |name: &str| {
        let path = file?.parent()?.join(name);
        if !path.is_file() {
            return None;
        }
        launches::read(&path).ok()
    };
    let surroundings = Surroundings {
        read: Some(&beside),
        config_maps: Some(config_maps),
    };
    let mut assumptions = Vec::new();
    let launches = Launch::all(text, &surroundings, &mut assumptions)?;
    let locate = |mut launch: Launch| {
        launch.take_env_files(&surroundings);
        Located {
            launch,
            file,
            text,
            assumptions: assumptions.clone(),
        }
    };
    Ok(launches.into_iter().map(locate).collect())
}

/// Those of the manifests in the same folder, if this one refers to any.
fn config_maps_beside(file: &Path, text: &str) -> ConfigMaps {
    let mut config_maps = ConfigMaps::default();
    let folder = file.with_file_name(".");
    let entries = text
        .contains("configMap")
        .then(|| folder.read_dir().ok())
        .flatten();
    for path in entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if path.is_file()
            && path
                .extension()
                .is_some_and(|ending| ending == "yaml" || ending == "yml")
        {
            config_maps.read(&launches::read(&path).unwrap_or_default());
        }
    }
    config_maps
}
