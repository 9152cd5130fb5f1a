//! Whether a remedy suits a launch, its model and its machine, and what the user must then do.

use super::runtime;
use crate::engine::Version;
use crate::launch::{Launch, Remedy, Setting};
use crate::machine::{Machine, Platform};
use crate::model::{Model, Shape};

/// What is known of the model and the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances<'a> {
    pub shape: Option<&'a Shape>,
    pub platform: Platform,
    /// The GPU's name.
    pub gpu: Option<&'a str>,
    pub on_windows: bool,
}

impl<'a> Circumstances<'a> {
    pub fn of(model: &'a Model, machine: &'a Machine) -> Self {
        Self {
            shape: Some(&model.shape),
            platform: machine.platform,
            gpu: machine.gpus.first().map(|gpu| gpu.name.as_str()),
            on_windows: false,
        }
    }

    /// The GPU is known to be NVIDIA's, with a compute capability under this.
    pub(super) fn is_before(&self, capability: (u8, u8)) -> bool {
        self.gpu
            .and_then(runtime::capability)
            .is_some_and(|own| own < capability)
    }

    pub fn lacks_bfloat16(&self) -> bool {
        self.is_before(AMPERE)
    }

    pub(super) fn model_is(&self, names: &[&str]) -> bool {
        self.shape.is_some_and(|shape| shape.is(names))
    }
}

/// Compute capabilities. Ampere brought bfloat16, Ada 8-bit floats, and Hopper FlashAttention 3.
pub(super) const AMPERE: (u8, u8) = (8, 0);
pub(super) const ADA: (u8, u8) = (8, 9);
pub(super) const HOPPER: (u8, u8) = (9, 0);

impl Remedy {
    /// This remedy, or the nearest to it that the engine accepts here. `None` if this program, version, model or
    /// machine has no such thing, or if it is in force already.
    pub fn suited(&self, launch: &Launch, circumstances: &Circumstances) -> Option<Self> {
        let remedy = match self {
            Self::Env(name, value) if value.contains("expandable_segments:True") => {
                expandable_segments(launch, circumstances, name, value)?
            }
            Self::QuantiseCache if has_narrow_cache(launch) => return None,
            Self::Set(Setting::Dtype, dtype)
                if dtype == "bfloat16" && circumstances.lacks_bfloat16() =>
            {
                Self::Set(Setting::Dtype, "float16".into())
            }
            _ => self.clone(),
        };
        let remedy = (launch.engine.description().suited)(remedy, launch, circumstances)?;
        (remedy.is_spelled_for(launch) && remedy.changes_anything(launch)).then_some(remedy)
    }

    /// Taking a flag away needs no spelling.
    fn is_spelled_for(&self, launch: &Launch) -> bool {
        let changes = self.changes(launch);
        changes.iter().all(|(setting, value)| {
            value
                .as_ref()
                .is_none_or(|value| launch.spelling(*setting, value).is_some())
        })
    }

    fn changes_anything(&self, launch: &Launch) -> bool {
        let after = launch.with(std::slice::from_ref(self));
        match self {
            Self::Env(name, value) => launch.env_var(name) != Some(value),
            Self::Share(share)
                if launch.settings.share.is_none() && launch.settings.excess_share.is_none() =>
            {
                super::usual_share(launch) != Some(*share)
            }
            // The container may be there, though the text does not show it.
            _ if self.changes(launch).is_empty() => {
                launch.container.is_none() || after.container != launch.container
            }
            _ => after.settings != launch.settings,
        }
    }
}

fn has_narrow_cache(launch: &Launch) -> bool {
    let is_wide = |kind: &str| {
        matches!(kind, "auto" | "0" | "none") || kind.contains("16") || kind.contains("32")
    };
    launch
        .settings
        .cache_type
        .as_deref()
        .is_some_and(|kind| !is_wide(kind))
}

/// PyTorch's builds for Windows, and for ROCm until lately, ignore the option with a warning. On Tegra and under WSL
/// the driver calls behind it fail (pytorch#192330, unsloth-zoo#1235). Other options in the variable are kept.
fn expandable_segments(
    launch: &Launch,
    circumstances: &Circumstances,
    name: &'static str,
    value: &str,
) -> Option<Remedy> {
    const NAMES: [&str; 3] = [
        "PYTORCH_ALLOC_CONF",
        "PYTORCH_CUDA_ALLOC_CONF",
        "PYTORCH_HIP_ALLOC_CONF",
    ];
    let works = !circumstances.on_windows
        && matches!(
            circumstances.platform,
            Platform::Nvidia | Platform::Spark | Platform::Cpu
        );
    if !works || launch.engine.is_ggml() {
        return None;
    }
    let Some((name, set)) = NAMES
        .iter()
        .find_map(|name| Some((*name, launch.env_var(name)?)))
    else {
        return Some(Remedy::Env(name, value.to_owned()));
    };
    if set.contains("expandable_segments:True") {
        return None;
    }
    let others = set
        .split(',')
        .filter(|option| !option.is_empty() && !option.contains("expandable_segments"));
    Some(Remedy::Env(
        name,
        others.chain([value]).collect::<Vec<_>>().join(","),
    ))
}

/// What to do to make a change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    /// Ready to paste.
    pub command: Option<String>,
    /// The flags or settings alone, for when there is no command.
    pub spelled: Option<String>,
    /// A sentence that goes with either.
    pub note: Option<&'static str>,
    pub undo: Option<String>,
    pub needs_root: bool,
}

impl Launch {
    /// How to apply `remedies`. `None` if this program has no way to.
    pub fn steps(&self, remedies: &[Remedy]) -> Option<Steps> {
        let spelled: Option<Vec<String>> = remedies
            .iter()
            .map(|remedy| remedy.spell_for(self))
            .collect();
        let mut steps = Steps {
            command: self.command(remedies),
            spelled: spelled
                .filter(|parts| !parts.is_empty())
                .map(|parts| parts.join(self.separator())),
            ..Steps::default()
        };
        if steps.command.is_some() && !self.has_command() {
            steps.note =
                Some("This command is built from your log, so add any other flags that you use.");
        }
        (self.engine.description().annotate)(self, remedies, &mut steps);
        (steps.command.is_some() || steps.spelled.is_some()).then_some(steps)
    }

    /// Takes the version that `log` prints, unless the command or the log itself contradicts it.
    pub fn take_version(&mut self, version: Version, log: &str) {
        let stated = Self {
            version: Some(version),
            ..self.clone()
        };
        if !(self.engine.description().contradicts_version)(&stated, log) {
            self.version = Some(version);
        }
    }
}
