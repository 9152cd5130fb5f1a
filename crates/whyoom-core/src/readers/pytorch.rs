//! PyTorch's allocators: CUDA, HIP, XPU, MPS and the CPU. Each clause is read alone, since messages are often cut.

use super::pattern::{Reader, gpu, reads, refusal, says, sign};
use crate::engine::Engine;
use crate::facts::Figure::*;
use crate::facts::{Fact, Place, Sign};
use crate::machine::Platform;

pub const READER: Reader = Reader {
    engine: Some(Engine::Pytorch),
    landmarks: &[],
    alarms: &[],
    patterns: &[
        refusal(
            Place::Device,
            &[
                r"out of memory\. tried to allocate {size}(\.? \(?(gpu|npu) {dev})?",
                r"out of memory\. tried to allocate more than {gib}eb",
                r"mps backend out of memory(~~tried to allocate {size})?",
                r"allocation on device( {dev})?( would exceed allowed memory(~~requested ?: {size})?|\s*$)",
                // On a Jetson, NVML fails while PyTorch is writing its out-of-memory message.
                r"nvml_success == r internal assert failed~~cudacachingallocator",
            ],
        ),
        reads(&[r"tried to allocate {size}(\. | \()gpu {dev}"], |hit| {
            // With its start, the message is read above.
            if !hit.follows(20, &["of memory. "]) {
                hit.emit(Fact::Refused(
                    hit.place().unwrap_or(Place::Device),
                    hit.size(0),
                ));
            }
            Some(())
        }),
        refusal(
            Place::Host,
            &[
                r"defaultcpuallocator: (can't allocate|not enough) memory(: you tried to allocate {size})?",
                r"not enough memory: you tried to allocate {size}",
            ],
        ),
        gpu(
            &[Total, FreeAtFailure],
            &[
                r"gpu {dev} has a total capaci?ty of {size}( of which {size})?",
                // PyTorch 2.3 prints the index as a control character.
                r"gpu has a total capaci?ty of {size}( of which {size})?",
            ],
        ),
        gpu(
            &[Total, Allocated, FreeAtFailure],
            &[r"\(gpu {dev}; {size} total capacity(; {size} already allocated)?(; {size} free)?"],
        ),
        gpu(
            &[Total, Allocated],
            &[r"\(npu {dev}; {size} total capacity(; {size} already allocated)?"],
        ),
        gpu(
            &[Reserved],
            &[r"free; ([\d.,]+ \w+ allowed; )?{size} reserved in total"],
        ),
        gpu(
            &[Unused],
            &[
                r"free; {size} cached\)",
                r"and {size} is reserved by pytorch",
            ],
        ),
        gpu(
            &[Allocated],
            &[
                r"of the allocated memory {size}",
                r"currently allocated ?: {size}",
            ],
        ),
        gpu(&[Total], &[r"device limit ?: {size}"]),
        gpu(&[FreeAtFailure], &[r"free \(according to cuda\): {size}"]),
        gpu(
            &[ProcessCap],
            &[r"in use\. {size} allowed;", r"free[.;] {size} allowed;"],
        ),
        reads(&[r"process {n} has {size} memory in use"], |hit| {
            hit.figure(1, SomeProcess, Place::Device);
            hit.emit(Fact::Holder(hit.count(0)?, hit.size(1)?));
            Some(())
        }),
        reads(&[r"this process has {size} memory in use"], |hit| {
            // NVML's "not available" is the largest 64-bit number; it gives that under Windows' driver model.
            if hit.size(0)? > crate::bytes::Bytes::gib(1 << 30) {
                hit.emit(Fact::Windows);
                return Some(());
            }
            hit.figure(0, OwnProcess, Place::Device)
        }),
        gpu(
            &[Allocated, Others, WorkingSet],
            &[r"mps allocated: {size}, other allocations: {size}, max allowed: {size}"],
        ),
        sign(Sign::MetalOutOfMemory, &[r"mps backend out of memory"]),
        says(
            Fact::Platform(Platform::Apple),
            &[r"mps backend", r"mpsndarray"],
        ),
        says(Fact::Platform(Platform::Amd), &[r"hip out of memory"]),
        says(Fact::Platform(Platform::Intel), &[r"xpu out of memory"]),
        reads(&[r"invalid buffer size: {size}"], |hit| {
            hit.emit(Fact::Sign(Sign::BufferTooLarge));
            hit.emit(Fact::Refused(Place::Device, hit.size(0)));
            hit.emit(Fact::Platform(Platform::Apple));
            Some(())
        }),
        sign(
            Sign::BufferTooLarge,
            &[
                r"total bytes of ndarray > 2",
                r"current platform can not allocate memory block with size larger than",
            ],
        ),
        reads(
            &[r"unable to mmap {size}~~~cannot allocate memory"],
            |hit| {
                hit.emit(Fact::Sign(Sign::MapFailed));
                hit.emit(Fact::Refused(Place::Host, hit.size(0)));
                Some(())
            },
        ),
        sign(
            Sign::ShmFull,
            &[
                r"insufficient shared memory \(shm\)",
                r"workers are out of shared memory",
                r"unable to write to file </torch_",
                r"unable to allocate shared memory ?\(shm\)",
            ],
        ),
        sign(
            Sign::CorruptFile,
            &[
                r"pytorchstreamreader failed (reading|locating)",
                r"invalid load key, ",
                r"unexpected eof, expected \d+ more bytes",
                r"pickle data was truncated",
            ],
        ),
        sign(
            Sign::NoDevice,
            &[
                r"torch not compiled with cuda enabled",
                r"but torch\.cuda\.is_available\(\) is false",
                r"processgroupnccl is only supported with gpus",
            ],
        ),
        sign(
            Sign::NoDeviceFound,
            &[r"torch\.cuda\.is_available\(\)\)?( ?(:|=|->|returns|is))? false"],
        ),
        sign(Sign::NewAllocatorVariable, &[r"pytorch_alloc_conf"]),
        sign(
            Sign::ArchNotListed,
            &[r"is not compatible with the current pytorch installation"],
        ),
        says(
            Fact::Engine(Engine::Pytorch),
            &[r"packages[/\\]+torch[/\\]"],
        ),
    ],
};
