//! The causes that whyoom can name. Each has one file, with its page and its remedies.
//!
//! `capacity` takes the capacity causes from the account. Every other cause has a rule, which reads only the situation.

mod capacity;
pub mod checked_fixes;
mod collect;
mod counts;
mod explains;
mod fix;
mod page;
mod remedies;
mod script_fixes;
mod support;

pub use collect::{Collect, MissingEvidence};
pub use counts::Counts;
pub use fix::{Fix, Need, advice};
pub use no_failure::health;
pub use page::Page;
pub use support::{Bar, Confidence, Judgement, Support};
pub use undetermined::why_undecided;

use crate::cause::Cause;
use crate::situation::Situation;

/// What every rule uses.
mod prelude {
    pub(super) use super::collect::MissingEvidence as Missing;
    pub(super) use super::fix::{Fix, advice, run};
    pub(super) use super::page::Page;
    pub(super) use super::remedies;
    pub(super) use super::script_fixes;
    pub(super) use super::support::Confidence::{self, Certain, Likely, Possible};
    pub(super) use super::support::{Judgement, Support, likely_if, open, ruled_out};
    pub(super) use crate::account::usual;
    pub(super) use crate::bytes::Bytes;
    pub(super) use crate::engine::{Engine, Version};
    pub(super) use crate::facts::{Fact, Figure, Place, Quantity, Remark, Sign, Stage, Symptom};
    pub(super) use crate::launch::{Remedy, Setting};
    pub(super) use crate::machine::Platform;
    pub(super) use crate::situation::{Amount, Failure, KnownModel, Shortage, Situation, at_least};
    pub(super) use crate::text::Span;
}

/// It gives `None` where the situation has nothing to do with its cause.
type Rule = fn(&Situation) -> Option<Judgement>;

macro_rules! rules {
    ($($cause:ident $module:ident $($rule:ident)?,)*) => {
        impl Cause {
            fn entry(self) -> (&'static Page, &'static [Rule]) {
                match self {
                    $(Self::$cause => (&$module::PAGE, &[$($module::$rule)?]),)*
                }
            }
        }
    };
}

mod activation_peak;
mod address_space_limit;
mod allocator_fragmentation;
mod apu_ttm_limit;
mod apu_vram_carveout;
mod cgroup_limit;
mod corrupt_model_file;
mod cpu_spill;
mod device_not_visible;
mod driver_mismatch;
mod free_memory_misread;
mod gpu_address_space;
mod gpu_fault;
mod host_ram_exhausted;
mod illegal_access;
mod jetson_nvmap_regression;
mod kernel_shared_memory;
mod killed_by_supervisor;
mod kv_cache_pressure;
mod kv_cache_too_large;
mod max_allocation_size;
mod memory_fraction_too_high;
mod memory_fraction_too_low;
mod memory_held_by_others;
mod memory_leak;
mod metal_buffer_count_limit;
mod metal_working_set_limit;
mod no_failure;
mod not_memory;
mod page_cache_not_reclaimed;
mod pinned_memory_limit;
mod shm_too_small;
mod training_state_too_large;
mod undetermined;
mod uneven_gpu_split;
mod unsupported_gpu_arch;
mod weights_exceed_memory;
mod wsl_limit;

rules! {
    WeightsExceedMemory weights_exceed_memory,
    KvCacheTooLarge kv_cache_too_large,
    ActivationPeak activation_peak,
    MemoryFractionTooHigh memory_fraction_too_high rule,
    MemoryFractionTooLow memory_fraction_too_low rule,
    MemoryHeldByOthers memory_held_by_others rule,
    AllocatorFragmentation allocator_fragmentation,
    MemoryLeak memory_leak rule,
    UnevenGpuSplit uneven_gpu_split,
    TrainingStateTooLarge training_state_too_large,
    JetsonNvmapRegression jetson_nvmap_regression rule,
    PageCacheNotReclaimed page_cache_not_reclaimed rule,
    ApuTtmLimit apu_ttm_limit rule,
    ApuVramCarveout apu_vram_carveout rule,
    MetalWorkingSetLimit metal_working_set_limit rule,
    MetalBufferCountLimit metal_buffer_count_limit rule,
    GpuAddressSpace gpu_address_space rule,
    FreeMemoryMisread free_memory_misread rule,
    MaxAllocationSize max_allocation_size rule,
    WslLimit wsl_limit rule,
    HostRamExhausted host_ram_exhausted rule,
    CgroupLimit cgroup_limit rule,
    ShmTooSmall shm_too_small rule,
    PinnedMemoryLimit pinned_memory_limit rule,
    AddressSpaceLimit address_space_limit rule,
    CpuSpill cpu_spill rule,
    KvCachePressure kv_cache_pressure rule,
    GpuFault gpu_fault rule,
    DriverMismatch driver_mismatch rule,
    IllegalAccess illegal_access rule,
    DeviceNotVisible device_not_visible rule,
    UnsupportedGpuArch unsupported_gpu_arch rule,
    KernelSharedMemory kernel_shared_memory rule,
    CorruptModelFile corrupt_model_file rule,
    KilledBySupervisor killed_by_supervisor rule,
    NotMemory not_memory rule,
    Undetermined undetermined,
    NoFailure no_failure rule,
}

impl Cause {
    pub fn page(self) -> &'static Page {
        self.entry().0
    }
}

/// What the rules and the account say of each cause. A rule's own evidence for a cause comes before the account's.
pub fn judge(situation: &Situation) -> Vec<(Cause, Judgement)> {
    let by_rule = |cause: &Cause| Some((*cause, cause.entry().1.first()?(situation)?));
    let mut judgements: Vec<(Cause, Judgement)> = Cause::ALL.iter().filter_map(by_rule).collect();
    for (cause, judgement) in capacity::judge(situation) {
        match judgements.iter_mut().find(|(judged, _)| *judged == cause) {
            Some((_, Judgement::Supported(_))) => {}
            Some((_, Judgement::Suspected(_))) if matches!(judgement, Judgement::RuledOut(_)) => {}
            Some((_, earlier)) => *earlier = judgement,
            None => judgements.push((cause, judgement)),
        }
    }
    judgements
}
