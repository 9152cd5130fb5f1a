//! What whyoom's own front ends share with the core. It is not part of the library's interface.

pub use crate::bytes::Bytes;
pub use crate::cause::Cause;
pub use crate::causes::{Confidence, Counts};
pub use crate::engine::{Engine, Version};
pub use crate::facts::Symptom;
pub use crate::fit::{
    Choices, Demand, Deployment, Fit, FormatTable, Member, NO_MODEL, Needs, Segment, UnreadFile,
    machine_as_set_by,
};
pub use crate::incident::{Answers, Bearing, Clues, Incident};
pub use crate::invocation::Invocation;
pub use crate::json::{MOST_ITEMS, MOST_TENSOR_ITEMS, check as check_json};
pub use crate::launch::{
    ChoiceError, ConfigMaps, Container, Gpus, Launch, Owner, ProgramKind, Remedy, Service,
    Settings, Surroundings,
};
pub use crate::ledger::{Device, Extras, Verdict};
pub use crate::live::{
    LoadedModel, Manager, SERVERS, Server, ServerProcess, Status, examine, worst,
};
pub use crate::machine::catalogue::{Target, all as all_gpus, by_name as gpu_by_name};
pub use crate::machine::snapshot::{
    DriverProcess, MetalDevice, NvmlDevice, NvmlMemory, SystemMemory,
};
pub use crate::machine::snapshot::{Snapshot, Unread, Why, excerpt};
pub use crate::machine::survey::cgroup;
pub use crate::machine::survey::container_id;
pub use crate::machine::{Holder, Limit, LimitKind, Machine, Platform};
pub use crate::mend::{Keep, Mended, mend};
pub use crate::model::{Catalogue, Model, ModelError, Quant, Tensor, current_models};
pub use crate::model::{Gguf, HeaderError, read_safetensors};
pub use crate::probe::ProbeReport;
pub use crate::readers::{is_alarming, read_log};
pub use crate::recording::{
    Cgroup, Ending, GpuReading, Neighbour, Ram, Record, Recording, Sample, Start, Tree,
};
pub use crate::recording::{Forecast, KernelEvent, KernelSieve, tells_of_a_load};
pub use crate::report::Attempt;
pub use crate::report::{
    Question, Report, Style, diagnose, diagnose_by, fence, inert, trace, traits, traps,
};
pub use crate::text::{Excerpt, decode_text, redact};
