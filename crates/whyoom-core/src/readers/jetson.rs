//! Jetsons: NvMap's refusals, `tegrastats` and the L4T release. Also DGX Spark, whose memory is shared in the same way.

use super::pattern::{Reader, host, reads, says, sign};
use crate::engine::Version;
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Sign};
use crate::machine::Platform;

pub const READER: Reader = Reader {
    engine: None,
    landmarks: &["NvRmMem", "NvRmGpu"],
    alarms: &["NvMap"],
    patterns: &[
        says(
            Fact::Platform(Platform::Jetson),
            &[
                r"jetson",
                r"jetpack",
                r"tegra",
                r"nvmap",
                r"orin\b",
                r"l4t\b",
                r"nvidia thor\b",
            ],
        ),
        says(
            Fact::Platform(Platform::Spark),
            &[r"dgx[ -]spark", r"gb10\b"],
        ),
        // The number before "error" is the ioctl, not a size; 12 is ENOMEM.
        reads(
            &[r"nvmapmemallocinternaltagged(: \d+| failed:) error 12"],
            |hit| {
                hit.emit(Fact::Sign(Sign::NvMapRefused));
                hit.emit(Fact::Refused(Place::Device, None));
                Some(())
            },
        ),
        host(&[Used, Total], &[r"ram {mib}/{mib}mb \(lfb"]),
        reads(&[r"\(release\), revision: {word}"], |hit| {
            let major = hit.words_behind().next()?.rsplit('r').next()?;
            hit.emit(Fact::L4t(Version::parse(&format!(
                "{major}.{}",
                hit.text(0)?
            ))?));
            hit.emit(Fact::Platform(Platform::Jetson));
            Some(())
        }),
        reads(
            &[
                r"l4t(_version|-core)?( version| release)?\W{0,3}r?{word}",
                r"jetson linux\W{0,3}r?{word}",
                r"jetpack~[ (\[]r{word}",
            ],
            |hit| {
                let release =
                    Version::parse(hit.text(0).filter(|text| text.matches('.').count() >= 1)?)?;
                if matches!(release, Version::Release(32..50, ..)) {
                    hit.emit(Fact::L4t(release));
                }
                Some(())
            },
        ),
        sign(
            Sign::NoDevice,
            &[r"nvrmmeminit(nvmap)? failed", r"nvrmgpulibopen failed"],
        ),
    ],
};
