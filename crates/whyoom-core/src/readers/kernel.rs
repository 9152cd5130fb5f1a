//! The Linux kernel's log, and the daemons that kill for memory before it does.

use super::pattern::{Hit, Reader, host, reads, refusal, says, sign};
use crate::bytes::Bytes;
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Sign};
use crate::machine::Platform;

pub const READER: Reader = Reader {
    engine: None,
    landmarks: &[
        "cgroup_out",
        "cgroup stats",
        "oom_reaper",
        "low memory!",
        "lowmemorykiller",
        "JETSAM",
        "available RAM",
        "application memory",
        "dxgkio",
        "XID e",
        " XID ",
        "oom-kill",
        "_NO_MEMORY",
        "Xid (",
        " Xid ",
        "NVRM:",
    ],
    alarms: &[],
    patterns: &[
        reads(
            &[r"out of memory: kill(ed)? process \S+( \({word}\))?(~~anon-rss:{size})?"],
            victim,
        ),
        sign(
            Sign::KernelKill,
            &[
                r"constraint=constraint_(none|cpuset|memory_policy)",
                r"global_oom",
            ],
        ),
        sign(
            Sign::CgroupKill,
            &[
                r"constraint=constraint_memcg",
                r"killed as a result of limit of",
                r"mem_cgroup_out_of_memory",
                r"memory cgroup stats for /",
            ],
        ),
        sign(
            Sign::UnitOomKilled,
            &[
                r"invoked oom-killer",
                r"oom_reaper: reaped process",
                r"has been killed by the oom killer",
                r"with result 'oom-kill'",
                r"result: oom-kill",
                r"result=oom-kill",
            ],
        ),
        reads(&[r"memory(\+swap)?: usage {size}, limit {size}"], |hit| {
            // Of the two counters, the one that is full is the one that killed.
            if hit.size(0)?.ratio(hit.size(1)?) <= 0.99 {
                return None;
            }
            hit.figure(0, CgroupUsage, Place::Host);
            hit.figure(1, CgroupLimit, Place::Host)
        }),
        reads(&[r" pages ram\b"], |hit| {
            let pages: u64 = hit.words_behind().next()?.parse().ok()?;
            hit.emit(Fact::Size(Total, Place::Host, Bytes::kib(4) * pages));
            Some(())
        }),
        host(&[Swap], &[r"total swap = {size}"]),
        host(&[Victim], &[r"cpu time, {size} memory peak"]),
        host(
            &[CgroupLimit],
            &[
                r"memorymax={size}",
                r"memorymax={bytes}\s",
                r"memory\.max:? ?{bytes}\s",
                r"memory: [\d.]+\w \((high: \S+ )?max: {size}",
            ],
        ),
        sign(
            Sign::LowMemoryKill,
            &[
                r"due to memory (pressure for|used \()",
                r"systemd-oomd killed",
                r"low memory! at or below sig",
                r"sending sig(term|kill) to process \d+ uid",
                r"lowmemorykiller",
                r"jetsam",
                r"exceeded the memory limit of the operating system",
                r"using too much memory",
                r"your session crashed after using all available ram",
                r"your system has run out of application memory",
            ],
        ),
        sign(
            Sign::StrictOvercommit,
            &[r"overcommit_memory ?[=:] ?2\b", r"__vm_enough_memory"],
        ),
        sign(Sign::MapCount, &[r"max_map_count"]),
        says(
            Fact::Platform(Platform::Wsl),
            &[
                r"microsoft-standard",
                r"wsl ?2?\b",
                r"/usr/lib/wsl",
                r"\.wslconfig",
                r"misc dxg",
            ],
        ),
        sign(
            Sign::WslResidencyFailed,
            &[r"dxgkio_(make_resident|create_allocation): ioctl failed: -12"],
        ),
        // NVIDIA's driver.
        reads(&[r"xid \([^)]*\): {n}", r"xid( error)?:? {n}\b"], |hit| {
            hit.emit(Fact::Xid(hit.count(0)?));
            Some(())
        }),
        sign(
            Sign::GpuLost,
            &[r"fallen off the bus", r"rminitadapter failed"],
        ),
        sign(Sign::DriverTooOld, &[r"nvrm: api mismatch"]),
        refusal(Place::Device, &[r"nv_err_no_memory"]),
        sign(Sign::DriverOutOfMemory, &[r"nv_err_no_memory"]),
    ],
};

fn victim(hit: &mut Hit) -> Option<()> {
    let in_cgroup = hit.behind(16).contains("cgroup");
    let span = hit.span();
    let verdict = crate::text::Span {
        end: span.start
            + hit
                .matched()
                .find(')')
                .map_or(span.end - span.start, |end| end + 1),
        ..span
    };
    hit.emit_at(
        verdict,
        Fact::Sign(if in_cgroup {
            Sign::CgroupKill
        } else {
            Sign::KernelKill
        }),
    );
    hit.emit_slot(
        1,
        Fact::Process(hit.text(0)?.to_owned(), Place::Host, hit.size(1)?),
    );
    hit.figure(1, Victim, Place::Host)
}
