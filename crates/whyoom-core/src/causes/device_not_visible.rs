use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The engine cannot find the GPU, or asks for one that is not there.",
    evidence: "No device is found, a device number is invalid, or the engine uses the CPU although the machine has a \
        GPU.",
    look_alikes: "llama.cpp may still say that it offloaded every layer. A running container can lose its GPUs after \
        `systemctl daemon-reload`. CUDA can lose them after a suspend.",
    fix: "Pass the GPU to the container, check `CUDA_VISIBLE_DEVICES`, or reload `nvidia_uvm`.",
    sources: "NVIDIA Container Toolkit's troubleshooting guide; Ollama's GPU documentation.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if let Some(sign) = situation.terminal_error(&[Sign::NoDevice, Sign::BadDeviceIndex]) {
        let support = if sign.value == Sign::BadDeviceIndex {
            bad_index(situation)
        } else {
            not_found(situation, Likely)
        };
        return support.quote(sign.span, "").supported();
    }
    if let Some(span) = fell_back(situation) {
        return not_found(situation, Possible).quote(span, "").supported();
    }
    if situation.shows(Sign::UnknownGpuError) {
        return open(&PAGE, Missing::DriverVersions);
    }
    let told = situation
        .remark(Remark::GpuNotFound)
        .or(situation.remark(Remark::GpuUnused));
    // A lack of memory would leave some of the model on the GPU, and would not come with sleep or with time.
    let fits = situation
        .gpu
        .weights
        .zip(situation.gpu.total)
        .is_some_and(|(weights, total)| weights.range().high < total.bytes / 2);
    let circumstances = [
        Remark::AfterSuspend,
        Remark::AfterAWhile,
        Remark::EveryModel,
        Remark::GpuNotFound,
    ];
    let is_not_for_size = fits && situation.tells_of(Symptom::Slow).is_some()
        || circumstances
            .into_iter()
            .any(|remark| situation.says(remark));
    let support = not_found(situation, Possible).quote(told, "");
    if !situation.is_unexplained() {
        return None;
    }
    let is_slow = situation.symptom_is(&[Symptom::Slow, Symptom::Frozen])
        && !situation.says(Remark::PartlyOnCpu)
        && situation.offloaded().is_none();
    // An engine that has filled the VRAM has found the GPU.
    let is_on_the_gpu = situation.says(Remark::VramFull);
    if told.is_some() && is_not_for_size && is_slow && !is_on_the_gpu && !situation.is_unified() {
        support.supported()
    } else {
        support.suspected()
    }
}

/// The warning of an engine that goes on without a GPU, unless it then died of something else.
fn fell_back(situation: &Situation) -> Option<Span> {
    let has_died = situation.has_shortage_message()
        || situation.kill().is_some()
        || situation.has_reached(Stage::Serving) && situation.logged_trouble().is_some()
        || situation
            .first_of(&[
                Sign::CgroupKill,
                Sign::KernelKill,
                Sign::EndedWell,
                Sign::RoomToSpare,
            ])
            .is_some();
    // A machine with no GPU says the same, and is well.
    let has_a_gpu = situation.platform != Platform::Cpu
        || situation.says(Remark::GpuUnused)
        || situation.says(Remark::GpuNotFound);
    let unexpected = situation
        .first_of(&[Sign::RunsWithoutGpu])
        .filter(|_| has_a_gpu);
    situation
        .first_of(&[Sign::NoDevice, Sign::NoDeviceFound])
        .or(unexpected)
        .filter(|_| !has_died)
        .map(|sign| sign.span)
}

fn is_amd(situation: &Situation) -> bool {
    matches!(situation.platform, Platform::Amd | Platform::AmdApu)
}

fn bad_index(situation: &Situation) -> Support {
    let listing = if is_amd(situation) {
        "env | grep _VISIBLE_DEVICES; rocm-smi"
    } else {
        "echo $CUDA_VISIBLE_DEVICES; nvidia-smi -L"
    };
    Support::new(Likely, "The command asks for more GPUs than the engine can see.")
        .fix(run("List the visible GPUs, and set the parallel size and the device numbers to match. The first GPU \
            is number 0.", listing))
}

fn not_found(situation: &Situation, confidence: Confidence) -> Support {
    let passed = situation
        .launch
        .as_ref()
        .and_then(|launch| launch.edit(&[Remedy::ContainerGpus]))
        .filter(|_| !is_amd(situation));
    let reload = run(
        "After a suspend, stop the engine and reload the driver's memory module.",
        "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm",
    );
    let was_lost = situation.in_a_container() && situation.says(Remark::AfterAWhile);
    let check = if is_amd(situation) {
        run(
            "Check that the process can open `/dev/kfd` and `/dev/dri`, and is in the `render` group.",
            "ls -l /dev/kfd /dev/dri; id",
        )
    } else {
        run(
            "Check that the GPU is visible where the engine runs. A container needs `--gpus all`. The engine must \
             be built with GPU support.",
            remedies::driver_check(situation),
        )
    };
    Support::new(confidence, "The engine finds no GPU that it can use. This is not a memory problem.")
        .fix(passed.map(|command| run("Pass the GPUs to the container.", command)))
        .fix(situation.remark(Remark::AfterSuspend).filter(|_| !is_amd(situation) && !situation.on_windows()).map(|_| reload.needing_root()))
        .fix(was_lost.then(|| advice("Restart the container. It loses its GPUs when systemd reloads, unless Docker uses `native.cgroupdriver=cgroupfs`.")))
        .fix(check)
}
