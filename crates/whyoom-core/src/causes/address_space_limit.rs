use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "A limit on virtual memory, such as `ulimit -v`, was hit while RAM was free.",
    evidence: "`mmap` or an allocation fails with ENOMEM under `ulimit -v`, the kernel's overcommit check or \
        `vm.max_map_count`.",
    look_alikes: "By default, Linux refuses one private mapping that is larger than RAM plus swap, even if it is \
        never filled. CUDA reserves far more addresses than memory, so it may not start under `ulimit -v`.",
    fix: "Remove that limit.",
    sources: "Linux `mm/util.c` (`__vm_enough_memory`) and `mm/mmap.c`.",
};

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let limit = situation.size(Figure::AddressLimit, Place::Host);
    let mapping = situation.sign(Sign::MapFailed);
    let at_start = situation
        .gpu_refusal()
        .filter(|failure| failure.at(&[Stage::Start]) || !failure.is_detailed());
    let refusal = situation
        .host_refusal()
        .or(at_start.filter(|_| limit.is_some()));
    let Some(span) = mapping.or(refusal.map(|failure| failure.span)) else {
        return limit
            .and(situation.terminal_error(&[Sign::Crashed]))
            .and(open(&PAGE, Missing::WholeLog));
    };
    let request = situation
        .host_refusal()
        .filter(|_| mapping.is_none() && limit.is_some())
        .and_then(|failure| failure.request);
    if let Some((request, ram)) = request
        .zip(situation.host.total)
        .filter(|(request, ram)| request.bytes > ram.bytes)
    {
        return ruled_out(format!(
            "the request of {request} is more than the {ram} of RAM"
        ));
    }
    let overcommit = |mode: u8| {
        run(
            "Allow overcommit of memory, until the next reboot.",
            format!("sudo sysctl vm.overcommit_memory={mode}"),
        )
        .confirmed_by("sysctl vm.overcommit_memory")
        .needing_root()
    };
    let support = match (limit, situation.sign(Sign::StrictOvercommit), situation.sign(Sign::MapCount)) {
        (Some(limit), ..) => Support::new(
            Likely,
            format!("`ulimit -v` limits this process to {limit} of virtual memory, even if more RAM is free."),
        )
        .add_bar("address limit", limit)
        .add_bar("needed", situation.figure(Figure::Needed))
        .add_bar("RAM available", situation.host.free)
        .fix(
            run(
                "Remove the limit. If it is a hard limit, open a new shell, or set `LimitAS=infinity` in the \
                 systemd unit.",
                "ulimit -v unlimited",
            )
            .confirmed_by("ulimit -v"),
        ),
        (_, Some(strict), _) => {
            Support::new(Likely, "Strict overcommit (`vm.overcommit_memory=2`) refused virtual memory, although the \
                RAM was not full.")
                .quote(strict, "")
                .fix(overcommit(0).undone_by("sudo sysctl vm.overcommit_memory=2"))
        }
        (_, _, Some(count)) => Support::new(Possible, "The process has as many mappings as `vm.max_map_count` allows.")
            .quote(count, "")
            .fix(
                run("Allow more mappings until the next reboot.", "sudo sysctl vm.max_map_count=1048576")
                    .confirmed_by("sysctl vm.max_map_count")
                    .undone_by("sudo sysctl vm.max_map_count=65530")
                    .needing_root(),
            ),
        _ if mapping.is_some() => Support::new(
            Possible,
            "Linux refused to map (mmap) the file. This is a limit on virtual memory. The RAM was not full.",
        )
        .add_bar("requested", situation.host_refusal().and_then(|failure| failure.request))
        .add_bar("RAM", situation.host.total)
        .fix(overcommit(1).undone_by("sudo sysctl vm.overcommit_memory=0"))
        .misses(Missing::ProcessLimits),
        _ => return None,
    };
    support.quote(span, "").supported()
}
