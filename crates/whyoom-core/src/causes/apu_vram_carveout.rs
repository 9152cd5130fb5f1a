use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "An AMD iGPU uses only the small VRAM that the BIOS reserves, or does not use a large one.",
    evidence: "The machine has much RAM, but the GPU's total is the small reserved VRAM (the carve-out). Or the \
        carve-out is large, and the GPU's total is the smaller shared RAM.",
    look_alikes: "ROCm uses the carve-out or shared RAM, never both. Kernels up to 6.9.8 use the carve-out, 6.10 to \
        6.14 use shared RAM, and later ones use the larger of the two. Vulkan can use both.",
    fix: "Use the Vulkan backend. Or, on a recent kernel, keep the carve-out small and raise the TTM page limit.",
    sources: "Linux `drivers/gpu/drm/amd/amdgpu/amdgpu_ttm.c` (`apu_prefer_gtt`).",
};

/// Firmware menus offer up to this without "gaming" or "custom" settings; half of any machine's RAM is more.
const USUAL_CARVE_OUT: Bytes = Bytes::gib(4);
/// Left unused, this much would have held a mid-sized model.
const WASTEFUL_CARVE_OUT: Bytes = Bytes::gib(16);
/// Two figures for one pool differ by up to 3%, since the driver keeps a little of it.
pub const SAME_POOL: std::ops::Range<f64> = 0.97..1.03;
/// The sizes that firmware offers double at each step, so a figure half as large again is another setting.
const MUCH_LARGER: f64 = 1.5;
/// Shared RAM is half of RAM by default, so a total of about a quarter or less is not that.
const SMALL_PART_OF_RAM: f64 = 0.26;
const CARVE_OUT_SIZE: &str = "grep . /sys/class/drm/card*/device/mem_info_vram_total";

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if situation.platform != Platform::AmdApu {
        return None;
    }
    let trouble = situation
        .gpu_failure()
        .map(|failure| failure.span)
        .or(super::cpu_spill::spill(situation));
    let gtt = situation.size(Figure::Gtt, Place::Device);
    let said = situation
        .size(Figure::SaidTotal, Place::Device)
        .filter(|said| gtt.is_none_or(|gtt| said.of(gtt) > MUCH_LARGER));
    let carved = situation.size(Figure::CarveOut, Place::Device).or(said);
    let overflowed = gtt.filter(|gtt| {
        trouble.is_some()
            && at_least(situation.gpu.weights) + usual::least_working_room(gtt.bytes) > gtt.bytes
    });
    let total = situation.size(Figure::Total, Place::Device).or(overflowed);
    // Only a snapshot shows for sure that a larger total is shared RAM, and not the two together as Vulkan counts them.
    let is_idle = |carved: Amount, total: Amount| {
        situation.is_survey
            && carved.bytes >= WASTEFUL_CARVE_OUT
            && total.of(carved) > SAME_POOL.end
    };
    if let Some((carved, total)) = carved
        .zip(total)
        .filter(|(carved, total)| carved.of(*total) > MUCH_LARGER || is_idle(*carved, *total))
    {
        return left_unused(carved, total).quote(trouble, "").supported();
    }
    let counted = total.or(carved);
    let is_carve_out = counted
        .zip(carved)
        .is_some_and(|(counted, carved)| SAME_POOL.contains(&counted.of(carved)));
    let is_small = counted.is_some_and(|counted| {
        situation
            .host
            .total
            .map_or(counted.bytes <= USUAL_CARVE_OUT, |ram| {
                counted.of(ram) <= SMALL_PART_OF_RAM
            })
    });
    let size = counted
        .filter(|_| is_small)
        .map_or(String::new(), |counted| format!(" ({counted})"));
    let reach_shared_ram = if situation.shows(Sign::Vulkan) {
        "Update the engine. With Vulkan, it should be able to use shared RAM too."
    } else {
        "Use the Vulkan backend, or Linux 6.10 or later with a current engine. Both can use shared RAM."
    };
    let support = Support::new(
        likely_if(total.is_some()),
        format!(
            "The engine sees only the VRAM that the BIOS reserves for this iGPU{size}. It does not use shared RAM."
        ),
    )
    .quote(trouble, "")
    .quote(situation.remark(Remark::CarveOut), "")
    .add_bar(
        if total.is_some() {
            "engine sees"
        } else {
            "reserved in BIOS"
        },
        counted,
    )
    .add_bar("RAM", situation.host.total)
    .fix(advice(reach_shared_ram))
    .fix(
        advice(
            "Or reserve more VRAM in the BIOS (\"UMA frame buffer \
            size\").",
        )
        .confirmed_by(CARVE_OUT_SIZE)
        .then_reboot(),
    );
    if is_small && (trouble.is_some() || situation.is_survey && is_carve_out) {
        return support.supported();
    }
    support
        .misses(Missing::TtmState)
        .suspected()
        .filter(|_| situation.failure.is_some() || situation.is_unexplained())
}

fn left_unused(carved: Amount, total: Amount) -> Support {
    let use_it = advice(
        "Use Linux 6.16.9 or later, and do not set `amdgpu.gttsize` above the reserved VRAM. ROCm then uses that VRAM.",
    );
    let share_it = advice(
        "To use it as shared RAM, reserve only 512 MiB of VRAM in the BIOS, and raise `ttm.pages_limit`.",
    );
    Support::new(
        Likely,
        format!(
            "The engine uses {total} of shared RAM. It does not use the {carved} of VRAM that the BIOS reserves."
        ),
    )
    .add_bar("engine sees", total)
    .add_bar("reserved in BIOS", carved)
    .fix((carved.bytes > total.bytes).then(|| {
        use_it
            .confirmed_by("rocminfo | grep -A3 'Pool 1'")
            .then_reboot()
    }))
    .fix(share_it.confirmed_by(CARVE_OUT_SIZE).then_reboot())
}
