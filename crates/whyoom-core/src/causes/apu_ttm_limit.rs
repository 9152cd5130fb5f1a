use super::apu_vram_carveout::SAME_POOL;
use super::prelude::*;
use crate::machine::survey::amd::PAGE as PAGE_SIZE;

pub const PAGE: Page = Page {
    meaning: "Linux limits how much RAM an AMD iGPU may use (the TTM page limit or the GTT size).",
    evidence: "ROCm reports half of the RAM, which is the default. Or it reports less than your boot parameters ask \
        for.",
    look_alikes: "The kernel's own amdgpu driver reads only `ttm.pages_limit`. AMD's DKMS driver reads only \
        `amdttm.pages_limit`. The wrong one gives no warning. `amdgpu.gttsize` changes what dmesg and monitors show, \
        but not what ROCm can use.",
    fix: "Set `pages_limit` (GiB × 262144) for the module that is loaded, and reboot.",
    sources: "Linux `drivers/gpu/drm/ttm/ttm_device.c` and `amd/amdgpu/amdgpu_amdkfd.c`.",
};

const LIMIT_IN_FORCE: &str = "grep . /sys/module/*ttm/parameters/pages_limit";

/// The default is half of what the firmware leaves, so a little under half of the RAM that people state.
const HALF_OF_RAM: std::ops::RangeInclusive<f64> = 0.42..=0.52;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let figure = |figure| situation.size(figure, Place::Device);
    let boot = figure(Figure::TtmAsked).or(figure(Figure::AmdTtmAsked));
    let is_integrated = situation.platform == Platform::AmdApu
        || situation.platform == Platform::Amd && boot.is_some();
    if !is_integrated {
        return None;
    }
    let failure = situation
        .gpu_failure()
        .map(|failure| failure.span)
        .or(situation.sign(Sign::SystemMappingLimit));
    let trouble = failure.or(situation.trouble().filter(|_| situation.is_unexplained()));
    let is_carve_out = |total: &Amount| {
        figure(Figure::CarveOut).is_some_and(|carved| SAME_POOL.contains(&total.of(carved)))
    };
    let reported = figure(Figure::Total).filter(|total| !is_carve_out(total));
    let Some(limit) = figure(Figure::TtmLimit).or(reported) else {
        if figure(Figure::Total).is_some() && driver(situation).is_some() && failure.is_some() {
            return ruled_out("ROCm uses the VRAM that the BIOS reserves");
        }
        return without_a_total(situation, trouble?);
    };
    let is_all_there_is = situation
        .host
        .total
        .is_some_and(|ram| limit.bytes >= usable(ram.bytes));
    let requests = [Figure::Gtt, Figure::AmdTtmAsked, Figure::TtmAsked]
        .into_iter()
        .filter_map(figure);
    let asked = requests.max_by_key(|asked| asked.bytes.as_gib().round() as u64);
    if let Some(asked) = asked.filter(|asked| asked.of(limit) > SAME_POOL.end && !is_all_there_is) {
        return ignored_request(situation, failure, limit, asked);
    }
    let was_raised = figure(Figure::TtmLimit).is_some()
        && boot.is_some()
        && (failure.is_some() || situation.is_survey);
    if let Some(gtt) =
        figure(Figure::Gtt).filter(|gtt| was_raised && gtt.of(limit) < SAME_POOL.start)
    {
        return small_gtt(limit, gtt);
    }
    let Some(ram) = situation.host.total else {
        return without_a_total(situation, trouble?);
    };
    if !HALF_OF_RAM.contains(&limit.of(ram)) || at_least(situation.gpu.weights) > usable(ram.bytes)
    {
        return None;
    }
    Support::new(
        likely_if(failure.is_some()),
        format!("Linux limits this iGPU to {limit}. That is the default: half of the RAM."),
    )
    .quote(trouble?, "")
    .add_bar("limit now", limit)
    .add_bar("RAM", ram)
    .fix(raise(situation, usable(ram.bytes)))
    .frees(usable(ram.bytes))
    .supported()
}

/// Leaves the system an eighth of RAM, and at least 4 GiB.
fn usable(ram: Bytes) -> Bytes {
    Bytes::gib((ram - (ram / 8).max(Bytes::gib(4))).as_gib() as u64)
}

fn ignored_request(
    situation: &Situation,
    failure: Option<Span>,
    limit: Amount,
    asked: Amount,
) -> Option<Judgement> {
    let is = |figure| situation.figure(figure) == Some(asked);
    let why = match modules(situation) {
        _ if is(Figure::Gtt) => "but ROCm follows the page limit, not the GTT size",
        ["ttm"] if is(Figure::AmdTtmAsked) => "but the kernel's own driver reads \"ttm\"",
        ["amdttm"] if is(Figure::TtmAsked) => "but AMD's DKMS driver reads \"amdttm\"",
        _ => "but it was not set when the driver loaded",
    };
    let wanted = situation
        .host
        .total
        .filter(|ram| asked.of(*ram) > SAME_POOL.start)
        .map_or(asked.bytes, |ram| usable(ram.bytes));
    let mut support = Support::new(
        Likely,
        format!("Linux limits this iGPU to {limit}, not the {asked} that you asked for."),
    )
    .quote(asked.span, format!("asks for {asked}, {why}"))
    .quote(limit.span, "the real limit; the default is half of the RAM")
    .add_bar("limit now", limit)
    .add_bar("asked for", asked)
    .add_bar("weights", situation.gpu.weights)
    .sum(format!(
        "{wanted} = {} pages of 4 KiB",
        wanted.0 / PAGE_SIZE.0
    ))
    .fix(raise(situation, wanted))
    .misses(
        situation
            .figure(Figure::TtmLimit)
            .is_none()
            .then_some(Missing::TtmState),
    )
    .frees(wanted);
    if limit.span.is_none() {
        support = support.quote(failure, "");
    }
    support.supported()
}

/// ROCm reports the page limit, but its buffers live in the GTT.
fn small_gtt(limit: Amount, gtt: Amount) -> Option<Judgement> {
    let remove = advice(
        "Remove `amdgpu.gttsize` from the boot parameters and `/etc/modprobe.d`. The GTT size then follows the page \
         limit.",
    );
    Support::new(
        Likely,
        format!("ROCm reports {limit} for this iGPU, but the GTT size limits it to {gtt}."),
    )
    .add_bar("GTT", gtt)
    .add_bar("page limit", limit)
    .fix(
        remove
            .confirmed_by("grep . /sys/class/drm/card*/device/mem_info_gtt_total")
            .needing_root()
            .then_reboot(),
    )
    .frees(limit.bytes)
    .supported()
}

fn driver(situation: &Situation) -> Option<Sign> {
    situation
        .first_of(&[Sign::DkmsDriver, Sign::InTreeDriver])
        .map(|driver| driver.value)
}

fn without_a_total(situation: &Situation, trouble: Span) -> Option<Judgement> {
    let (ram, weights) = (situation.host.total, situation.gpu.weights);
    let gtt = situation.size(Figure::Gtt, Place::Device);
    let would_fit = ram.is_none_or(|ram| at_least(weights) < usable(ram.bytes));
    let is_over_half = weights
        .zip(ram)
        .is_some_and(|(weights, ram)| weights.of(ram) > *HALF_OF_RAM.end());
    let is_default = gtt
        .zip(ram)
        .is_some_and(|(gtt, ram)| HALF_OF_RAM.contains(&gtt.of(ram)));
    // A GTT that would hold the model does nothing for ROCm without the page limit.
    let is_gtt_alone = ram.is_none()
        && gtt.is_some_and(|gtt| gtt.bytes > at_least(weights))
        && situation.figure(Figure::TtmAsked).is_none();
    let by_hand = || {
        advice("Raise the boot parameter `ttm.pages_limit`. Its value is GiB × 262144, so 48 GiB is 12582912.")
            .confirmed_by(LIMIT_IN_FORCE)
            .needing_root()
            .then_reboot()
    };
    let support = Support::new(
        Possible,
        "By default, Linux lets an iGPU use only half of the RAM. This model needs more.",
    )
    .quote(trouble, "")
    .add_bar("GTT", gtt)
    .add_bar("RAM", ram)
    .add_bar("weights", weights)
    .fix(ram.map_or_else(by_hand, |ram| raise(situation, usable(ram.bytes))))
    .misses(Missing::TtmState);
    let is_indicated =
        situation.failure.is_some() && would_fit && (is_over_half || is_default || is_gtt_alone);
    match situation.shows(Sign::SystemMappingLimit) || is_indicated {
        _ if situation.on_windows() => None,
        true => support.supported(),
        false => support.suspected(),
    }
}

/// The module to set: the one that is known to be loaded, the one whose parameter was not yet tried, or both.
fn modules(situation: &Situation) -> &'static [&'static str] {
    let tried = (
        situation.figure(Figure::TtmAsked).is_some(),
        situation.figure(Figure::AmdTtmAsked).is_some(),
    );
    match (driver(situation), tried) {
        (Some(Sign::DkmsDriver), _) | (None, (true, false)) => &["amdttm"],
        (Some(_), _) | (None, (false, true)) => &["ttm"],
        (None, _) => &["ttm", "amdttm"],
    }
}

fn raise(situation: &Situation, to: Bytes) -> Fix {
    let lines: Vec<String> = modules(situation)
        .iter()
        .map(|module| format!("'options {module} pages_limit={}'", to.0 / PAGE_SIZE.0))
        .collect();
    let print = if let [line] = lines.as_slice() {
        format!("echo {line}")
    } else {
        format!("printf '%s\\n' {}", lines.join(" "))
    };
    let own = if modules(situation) == ["amdttm"] {
        Figure::AmdTtmAsked
    } else {
        Figure::TtmAsked
    };
    let earlier = if situation.figure(own).is_some() {
        ", and remove any earlier `pages_limit` from the boot parameters"
    } else {
        ""
    };
    run(
        format!(
            "Raise the limit to {to}{earlier}. On Fedora or Arch, replace the second line with `sudo dracut -f` or \
             `sudo mkinitcpio -P`."
        ),
        format!("{print} | sudo tee /etc/modprobe.d/ttm.conf\nsudo update-initramfs -u"),
    )
    .confirmed_by(LIMIT_IN_FORCE)
    .undone_by("sudo rm /etc/modprobe.d/ttm.conf && sudo update-initramfs -u")
    .needing_root()
    .then_reboot()
}
