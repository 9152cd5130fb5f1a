use super::prelude::*;
use crate::facts::Seen;

pub const PAGE: Page = Page {
    meaning: "A bug in Jetson Linux (L4T 35.6.3, 36.4.7 and 38.2.2) refuses GPU memory that is available.",
    evidence: "`NvMapMemAllocInternalTagged … error 12` for a model that fits, on an affected or unknown release. \
        NvMap, the memory driver, gives up before the kernel has freed the memory. The long number in that line is \
        an ioctl code, not a size.",
    look_alikes: "A Jetson that is really full prints the same line on any release. JetPack 6.2.1 can be L4T 36.4.4 \
        or 36.4.7, so check the L4T release. A small `lfb` in tegrastats is not a limit.",
    fix: "Upgrade to L4T 36.5 or 35.6.4. Clearing the page cache or rebooting helps only sometimes.",
    sources: "NVIDIA's Jetson forum and the 36.5 release notes, at second hand; linux-nv-oot \
        `drivers/video/tegra/nvmap`.",
};

const AFFECTED: [Version; 3] = [
    Version::Release(35, 6, 3),
    Version::Release(36, 4, 7),
    Version::Release(38, 2, 2),
];
/// Images are tagged `r36.4.0` or `r36.4` whichever 36.4 release they run on.
const ANY_36_4: Version = Version::Release(36, 4, 0);
/// The system and a desktop take 1.5 to 2 GiB of an 8 GB board, so a model over this part of it fills it.
const FULL_BOARD: f64 = 0.78;
/// `tegrastats` samples once a second, so less headroom than this may have been gone at the failure.
const LEAST_HEADROOM: Bytes = Bytes::gib(1);

pub fn release(situation: &Situation) -> Option<Seen<Version>> {
    let releases = situation.all(|fact| match fact {
        Fact::L4t(release) => Some(*release),
        _ => None,
    });
    releases.max_by_key(|release| release.value != ANY_36_4)
}

/// Whether a Jetson had the memory that it refused; `None` where the figures do not say.
pub fn had_the_memory(situation: &Situation) -> Option<bool> {
    let (gpu, request) = (
        &situation.gpu,
        at_least(situation.gpu_refusal().and_then(|failure| failure.request)),
    );
    let placed =
        (at_least(gpu.weights) + at_least(gpu.cache)).max(at_least(gpu.allocated) + request);
    if gpu
        .total
        .is_some_and(|total| placed.ratio(total.bytes) > FULL_BOARD)
    {
        return Some(false);
    }
    let by_headroom = situation
        .host
        .free
        .or(gpu.offered)
        .map(|free| free.bytes > request.max(LEAST_HEADROOM));
    by_headroom.or(gpu.total.filter(|_| placed > Bytes::ZERO).map(|_| true))
}

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if situation.platform != Platform::Jetson {
        return None;
    }
    let release = release(situation);
    let affected = release.filter(|release| AFFECTED.contains(&release.value));
    if situation.is_survey {
        let release = affected?;
        let summary = format!(
            "Jetson Linux (L4T) {} has a known bug: it refuses GPU memory that is available.",
            release.value
        );
        return Support::new(Likely, summary)
            .quote(release.span, "an affected release")
            .fix(upgrade(Some(release.value)))
            .supported();
    }
    let failure = situation.gpu_refusal()?;
    if let Some(release) = release.filter(|release| affected.is_none() && release.value != ANY_36_4)
    {
        return ruled_out(format!("L4T {} does not have that bug", release.value));
    }
    if had_the_memory(situation) == Some(false) {
        return ruled_out("the Jetson's memory really was full");
    }
    let nvmap = situation.sign(Sign::NvMapRefused);
    let summary = match affected {
        Some(release) => format!("Jetson Linux (L4T) {} has a known bug: it refuses GPU memory that is \
            available.", release.value),
        None => "This Jetson seems to have enough memory, but its driver (NvMap) refused it. Jetson Linux (L4T) \
            36.4.7 has a known bug that does this.".to_owned(),
    };
    let check = affected.is_none().then(|| {
        run(
            "First check your release. 35.6.3, 36.4.7 and 38.2.2 have the bug.",
            "head -1 /etc/nv_tegra_release",
        )
    });
    let stopgap = Fix {
        summary: "Clear the page cache just before you start. This helps only sometimes.".into(),
        ..remedies::drop_caches()
    };
    let support = Support::new(likely_if(affected.is_some()), summary)
        .quote(
            nvmap.unwrap_or(failure.span),
            if nvmap.is_some() {
                "error 12 means out of memory"
            } else {
                ""
            },
        )
        .quote(affected.map(|release| release.span), "an affected release")
        .add_bar("RAM", situation.gpu.total)
        .add_bar("unused", situation.host.free)
        .add_bar("weights", situation.gpu.weights)
        .fix(check)
        .fix(stopgap)
        .fix(upgrade(affected.map(|release| release.value)))
        .unsure_without(Missing::L4tRelease);
    if affected.is_some() || nvmap.is_some() {
        support.supported()
    } else {
        support.suspected()
    }
}

fn upgrade(release: Option<Version>) -> Fix {
    let to_36_5 = "sudo sed -i 's/ r36\\.4 / r36.5 /' /etc/apt/sources.list.d/nvidia-l4t-apt-source.list && sudo apt \
        update && sudo apt dist-upgrade";
    let fix = match release {
        Some(Version::Release(36, ..)) => run(
            "Upgrade to L4T 36.5. This updates the firmware, and cannot be undone.",
            to_36_5,
        ),
        None => run(
            "Only if your release is 36.4.7: upgrade to L4T 36.5. This updates the firmware, and cannot be undone.",
            to_36_5,
        ),
        Some(_) => run(
            "Upgrade to a later L4T release (on R35, 35.6.4). This updates the firmware, and cannot be undone.",
            "sudo apt update && sudo apt dist-upgrade",
        ),
    };
    fix.confirmed_by("head -1 /etc/nv_tegra_release")
        .needing_root()
        .then_reboot()
}
