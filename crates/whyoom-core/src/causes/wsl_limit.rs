use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "WSL 2 or Docker Desktop reached its limit on RAM or VRAM.",
    evidence: "RAM runs out inside the virtual machine, which gets half of the computer's RAM by default. Or \
        `dxgkio_make_resident` fails with -12.",
    look_alikes: "Windows' Task Manager still shows free memory. When Windows refuses VRAM, CUDA says \"device not \
        ready\" or \"unknown error\".",
    fix: "For RAM, raise `memory=` in `.wslconfig`, or the memory in Docker Desktop. For VRAM, lower the GPU memory \
        fraction.",
    sources: "Microsoft's WSL documentation, `wsl-config.md`.",
};

/// In Microsoft's reports of failed residency, about this much of the GPU was still shown free.
const SHOWN_FREE: Bytes = Bytes::gib(2);
/// The part of the computer's RAM that leaves Windows enough to run.
const MOST_OF_RAM: f64 = 0.8;

pub fn rule(situation: &Situation) -> Option<Judgement> {
    if let Some(span) = situation.sign(Sign::WslResidencyFailed) {
        return Support::new(
            Likely,
            "Windows refused to give WSL more VRAM, although the GPU shows some free.",
        )
        .quote(span, "-12 means out of memory")
        .fix(
            remedies::leave_more_headroom(situation, SHOWN_FREE)
                .unwrap_or(advice("Use about 2 GiB less VRAM.")),
        )
        .supported();
    }
    // On a Mac or Windows, every Linux container runs in a virtual machine.
    // Ollama for macOS makes no check of free RAM, so on a Mac that message comes from a container.
    let is_linux_on_a_mac = situation.platform == Platform::Apple
        && situation.engine() == Some(Engine::Ollama)
        && situation.verdict(&[Sign::HostShort]).is_some();
    let is_desktop = situation.shows(Sign::DockerDesktop)
        || is_linux_on_a_mac
        || situation.shows(Sign::Container)
            && (situation.platform == Platform::Apple || situation.on_windows());
    if situation.platform != Platform::Wsl && !is_desktop {
        return open(&PAGE, Missing::DriverLog)
            .filter(|_| situation.had_room() && situation.on_windows());
    }
    let kernel = situation
        .signs(&[Sign::KernelKill])
        .next_back()
        .or(situation.first_of(&[Sign::UnitOomKilled, Sign::ContainerOomKilled]))
        .map(|kill| kill.span);
    if let Some(span) = kernel
        .or(situation.host_failure().map(|failure| failure.span))
        .or(situation.kill())
    {
        return out_of_ram(situation, likely_if(kernel.is_some()), span).supported();
    }
    if let Some(failure) = situation.gpu_refusal().filter(|_| situation.had_room()) {
        return Support::new(
            Possible,
            "The GPU had enough free VRAM, but Windows limits how much of it WSL may use.",
        )
        .quote(failure.span, "")
        .add_bar("free", situation.gpu.free)
        .add_bar("requested", failure.request)
        .fix(run(
            "Update WSL, and give it more RAM in `.wslconfig`. WSL needs RAM behind its VRAM.",
            "wsl --update",
        ))
        .misses(Missing::DriverLog)
        .supported();
    }
    if situation.shows(Sign::UnknownGpuError) {
        return open(&PAGE, Missing::DriverLog);
    }
    out_of_ram(
        situation,
        Possible,
        situation.trouble().filter(|_| {
            situation.is_unexplained()
                || situation
                    .failure
                    .as_ref()
                    .is_some_and(|failure| !failure.is_detailed())
        })?,
    )
    .suspected()
}

fn out_of_ram(situation: &Situation, confidence: Confidence, span: Span) -> Support {
    let by_its_half = situation
        .size(Figure::Total, Place::Host)
        .map(|half| half.bytes * 2);
    let whole = situation
        .size(Figure::SaidTotal, Place::Host)
        .map(|ram| ram.bytes)
        .or(by_its_half);
    let size = whole.map_or("a higher `memory=`".to_owned(), |whole| {
        format!(
            "`memory={}GB`",
            remedies::whole_gib(whole.scale(MOST_OF_RAM))
        )
    });
    let (name, fix) = if situation.platform == Platform::Wsl {
        let summary = format!(
            "Set {size} under `[wsl2]` in `%UserProfile%\\.wslconfig`, then restart WSL from Windows."
        );
        (
            "WSL's",
            run(summary, "wsl --shutdown").confirmed_by("free -g"),
        )
    } else {
        (
            "Docker Desktop's",
            advice(
                "Raise the memory under Settings → Resources in Docker Desktop. On Windows, raise it in `.wslconfig`.",
            ),
        )
    };
    Support::new(
        confidence,
        format!(
            "{name} virtual machine ran out of RAM. By default it gets only half of the computer's RAM."
        ),
    )
    .quote(span, "")
    .add_bar("RAM", situation.host.total)
    .fix(fix)
    .unsure_without(Missing::HostMemory)
}
