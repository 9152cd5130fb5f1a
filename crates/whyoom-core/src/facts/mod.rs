//! What a line says, typed. Readers produce facts; they draw no conclusions.

mod figure;
mod said;
mod sign;

pub use figure::{Figure, Quantity};
pub use said::{Remark, Symptom};
pub use sign::Sign;

pub use crate::account::Stage;

use crate::bytes::Bytes;
use crate::engine::{Engine, Version};
use crate::machine::Platform;
use crate::text::Span;

/// Where a value came from, most trusted first. A lesser source fills gaps, and never overrides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Program,
    /// A program's message inside a person's sentence, so out of its place in the log.
    Quoted,
    /// A snapshot or a recording.
    Machine,
    /// One of whyoom's own flags, or an answer to its question.
    Flag,
    Person,
    Assumed,
}

/// A value, and the text that it was read from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seen<T> {
    pub value: T,
    pub span: Span,
    pub source: Source,
}

impl<T> Seen<T> {
    pub fn map<U>(&self, change: impl FnOnce(&T) -> U) -> Seen<U> {
        self.with(change(&self.value))
    }

    pub fn with<U>(&self, value: U) -> Seen<U> {
        Seen {
            value,
            span: self.span,
            source: self.source,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Engine(Engine),
    EngineVersion(Engine, Version),
    /// An argument as the engine printed it: its name and its value.
    Setting(String, String),
    ModelName(String),
    /// A word that has the form of a model's name.
    ModelMentioned(String),
    /// A format of weights, named apart from the model: `4-bit`, `Q4_K_M`.
    Format(String),
    Platform(Platform),
    Windows,
    /// A GPU's name, and its index where one is given.
    GpuName(String, Option<u32>),
    /// A Jetson's release of Linux for Tegra.
    L4t(Version),
    Size(Figure, Place, Bytes),
    Count(Quantity, u64),
    /// A process that a monitor lists, with the memory that it holds.
    Process(String, Place, Bytes),
    /// A process on the failed GPU, by its PID, with the memory that it holds.
    Holder(u64, Bytes),
    /// Layers placed on a GPU, of all layers.
    Offloaded(u64, u64),
    /// A new start of an engine.
    RunStarted,
    /// A model starts to load. One run may load several, or the same one twice.
    LoadStarted,
    /// The engine has entered this stage.
    Reached(Stage),
    /// A frame of a traceback that belongs to this stage.
    Frame(Stage),
    /// The engine names the stage of a failure next to it.
    FailedIn(Stage),
    /// An allocation was refused.
    Refused(Place, Option<Bytes>),
    Sign(Sign),
    /// The engine did its sum, came to this verdict, and went on all the same.
    Warned(Sign),
    /// An error report of NVIDIA's driver.
    Xid(u64),
    Symptom(Symptom),
    Remark(Remark),
}

impl Fact {
    /// It describes the machine or the installation, so it holds for every run until the next boot.
    pub fn outlasts_a_run(&self) -> bool {
        match self {
            Self::Size(figure, ..) => figure.outlasts_a_run(),
            Self::Sign(sign) => sign.is_of_the_surroundings(),
            Self::Count(quantity, _) => *quantity == Quantity::Gpus,
            Self::Engine(_)
            | Self::EngineVersion(..)
            | Self::ModelMentioned(_)
            | Self::Platform(_)
            | Self::Windows
            | Self::GpuName(..)
            | Self::L4t(_) => true,
            _ => false,
        }
    }

    /// Anyone may use its words, so they are only as good as their speaker. Other facts are a program's own message.
    pub fn is_mention(&self) -> bool {
        match self {
            Self::Sign(sign) if sign.is_vague() => true,
            Self::Size(figure, ..) => {
                matches!(figure, Figure::CgroupLimit | Figure::Gtt | Figure::Shm)
            }
            Self::Setting(..) | Self::ModelName(_) | Self::Format(_) => true,
            Self::Sign(Sign::Training | Sign::Lora | Sign::Sharded) => true,
            _ => self.outlasts_a_run(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Gpu(u32),
    /// A GPU, whichever it is.
    Device,
    Host,
}

impl Place {
    /// From an index, or a name such as `CUDA1`, `cuda:0`, `Metal`, `CPU_Mapped` or `Vulkan_Host`.
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        if ["cpu", "host", "amx", "blas"]
            .iter()
            .any(|word| name.contains(word))
        {
            return Self::Host;
        }
        let digits: String = name
            .chars()
            .skip_while(|c| !c.is_ascii_digit())
            .take_while(char::is_ascii_digit)
            .collect();
        digits.parse().map_or(Self::Device, Self::Gpu)
    }

    /// Whether both may be the same pool.
    pub fn meets(self, other: Self) -> bool {
        match (self, other) {
            (Self::Device, place) | (place, Self::Device) => place != Self::Host,
            _ => self == other,
        }
    }
}
