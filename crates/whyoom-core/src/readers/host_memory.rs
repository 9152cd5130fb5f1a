//! The host as people show it (`free`, `/proc/meminfo`, `ulimit`, `df`), and the ways that programs are refused RAM.

use super::pattern::{Hit, Reader, host, reads, refusal, says, sign, size};
use crate::bytes::Bytes;
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Sign};

pub const READER: Reader = Reader {
    engine: None,
    landmarks: &["MemTotal"],
    alarms: &["bad_alloc", "MemoryError"],
    patterns: &[
        reads(&[r"mem: [\d.,]+\w{0,2}( [\d.,]+\w{0,2}){2,5}"], free_row),
        host(&[Total], &[r"memtotal: {size}"]),
        host(
            &[Free],
            &[r"memfree[:= ] ?{size}", r"memfree= ?{gib}\s+mem"],
        ),
        host(
            &[Available],
            &[
                r"memavailable[:= ] ?{size}",
                r"memavailable= ?{gib}\s+(cached|mem|$)",
            ],
        ),
        host(
            &[PageCache],
            &[r"cached: {kib} kb", r"memfree~cached[:= ] ?{size}"],
        ),
        host(&[Swap], &[r"swaptotal: {size}"]),
        host(&[CmaFree], &[r"cmafree: {size}"]),
        host(
            &[AddressLimit],
            &[
                r"virtual memory \(kbytes, -v\) {kib}",
                r"ulimit -s?v {kib}",
                r"max address space {bytes}",
                r"limitas={size}",
                r"limitas={bytes}\s",
            ],
        ),
        host(
            &[LockLimit],
            &[
                r"max locked memory \(kbytes, -l\) {kib}",
                r"max locked memory {bytes}",
            ],
        ),
        // `sigaltstack` gives ENOMEM for a stack that is too small for the processor's registers.
        reads(&[r"\[errno 12\]"], |hit| {
            let is_stack = hit.behind(80).contains("faulthandler.enable");
            hit.emit(if is_stack {
                Fact::Sign(Sign::OtherError)
            } else {
                Fact::Refused(Place::Host, None)
            });
            Some(())
        }),
        reads(&[r"% /dev/shm"], |hit| {
            let total = size(hit.words_behind().nth(3)?, Bytes::kib(1))?;
            hit.emit(Fact::Size(Shm, Place::Host, total));
            Some(())
        }),
        refusal(
            Place::Host,
            &[
                r"std::bad_alloc",
                r"bad allocation",
                r"memoryerror(: unable to allocate {size})?\b",
                r"arraymemoryerror: unable to allocate {size}",
                r"memory allocation of {size} failed",
                r"runtime: (out of memory|cannot allocate memory)",
                r"cannot allocate memory \(os error 12\)",
                r"fork: cannot allocate memory",
                r"vk_error_out_of_host_memory",
                r"erroroutofhostmemory",
                r"not enough memory resources are available",
            ],
        ),
        sign(
            Sign::CommitLimit,
            &[
                r"paging file is too small",
                r"os error 1455",
                r"winerror 1455",
                r"errno=1455",
                r"页面文件太小",
            ],
        ),
        sign(
            Sign::MapFailed,
            &[
                r"failed to map segment from shared object",
                r"mmap(\(\))?:? (failed|error)\W+(errno=12|cannot allocate memory)",
                r"mmap: cannot allocate memory",
            ],
        ),
        sign(
            Sign::ShmFull,
            &[
                r"error while creating shared memory segment",
                r"failed to extend /dev/shm",
                r"posix_fallocate failed",
                r"/dev/shm~no space left on device",
                r"no space left on device~/dev/shm",
                r"insufficient space in /dev/shm",
                r"exceeds /dev/shm size",
            ],
        ),
        sign(
            Sign::PinFailed,
            &[
                r"ibv_(reg_mr\w*|create_(cq|qp))\(?[^\n]{0,80}failed[^\n]{0,60}cannot allocate memory",
                r"cuda(hostalloc|mallochost|hostregister)\(?[^\n]{0,90}(failed|out of memory|error)",
                r"hiphost(malloc|register)\(?[^\n]{0,90}(failed|out of memory|error)",
                r"unable to allocate pinned system memory",
            ],
        ),
        says(
            Fact::Windows,
            &[
                r"windows\b",
                r"win( )?1[01]\b",
                r"c:\\+(users|windows|program)",
                r"\.exe\b",
                r"\.dll\b",
            ],
        ),
    ],
};

/// `Mem: total used free shared buff/cache available`, in whichever unit `free` was asked for.
fn free_row(hit: &mut Hit) -> Option<()> {
    let cells: Vec<&str> = hit.matched().split(' ').skip(1).collect();
    // No machine has under 256 MiB or over 16 TiB, so the total gives the unit away.
    let unit = match cells[0].parse::<u64>() {
        Ok(0..=1_500) => Bytes::gib(1),
        Ok(1_501..=2_200_000) => Bytes::mib(1),
        Ok(2_200_001..=3_000_000_000) => Bytes::kib(1),
        _ => Bytes(1),
    };
    let figures = [
        Some(Total),
        Some(Used),
        Some(Free),
        None,
        Some(PageCache),
        Some(Available),
    ];
    let mut start = hit.span().start + "mem: ".len();
    for (cell, figure) in cells.iter().zip(figures) {
        let span = crate::text::Span {
            start,
            end: start + cell.len(),
        };
        start = span.end + 1;
        if let Some(figure) = figure {
            hit.emit_at(span, Fact::Size(figure, Place::Host, size(cell, unit)?));
        }
    }
    Some(())
}
