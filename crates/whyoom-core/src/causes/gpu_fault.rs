use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The GPU or its driver failed: a lost device, an ECC error, a hang or a reset.",
    evidence: "An Xid error in the kernel's log (except 13, 31 and 43, which programs cause), a ring timeout, or an \
        uncorrectable ECC error.",
    look_alikes: "An Xid never means that the VRAM is full. CUDA's \"unknown error\" (999) often follows a fault, \
        but does not prove one. Errors after a fault are only its result.",
    fix: "Restart the engine, or reboot. If it happens again, check the driver, the power supply and that the card \
        sits firmly in its slot.",
    sources: "NVIDIA's Xid catalogue; Linux `amdgpu_job.c`.",
};

fn meaning(xid: u64) -> Option<&'static str> {
    match xid {
        79 => Some("the computer lost its connection to it"),
        48 | 64 | 94 | 95 | 140 => Some("its memory had an error that ECC could not correct"),
        74 | 144..=150 => Some("an NVLink failed"),
        8 | 109 => Some("it stopped making progress"),
        61 | 62 | 119 | 120 => Some("its firmware stopped answering"),
        _ => None,
    }
}

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let mut xids = situation.all(|fact| match fact {
        Fact::Xid(xid) => Some((*xid, meaning(*xid)?)),
        _ => None,
    });
    if let Some(xid) = xids.next() {
        let (number, meaning) = xid.value;
        // A person's own summary of the kernel's log may be of another day.
        let confidence = if xid.source == crate::facts::Source::Quoted {
            Likely
        } else {
            Certain
        };
        return describe(situation, confidence, &format!("{meaning} (Xid {number})"))
            .quote(xid.span, "")
            .supported();
    }
    let Some(sign) = situation.first_of(&[Sign::GpuLost, Sign::EccError, Sign::GpuHang]) else {
        let support = describe(situation, Possible, "it hung or was lost")
            .quote(situation.remark(Remark::DisplayLost), "");
        let may_be = situation.shows(Sign::UnknownGpuError)
            || situation.is_unexplained() && situation.platform != Platform::Cpu;
        return support
            .misses(Missing::DriverLog)
            .suspected()
            .filter(|_| may_be);
    };
    // A driver that is short of memory also resets. Metal gives one status for any failure, and its reason after it.
    let is_aftermath = |failure: &Failure| {
        failure.span < sign.span && Some(failure.span) != situation.sign(Sign::MetalCommandFailed)
    };
    let what = match sign.value {
        Sign::GpuLost => "the driver has lost the device",
        Sign::EccError => "it had a hardware error that could not be corrected",
        _ if situation.has_shortage_message()
            && situation.failure.as_ref().is_some_and(is_aftermath) =>
        {
            return None;
        }
        _ => "it hung, and the driver reset it",
    };
    describe(situation, Likely, what)
        .quote(sign.span, "")
        .misses(Missing::DriverLog)
        .supported()
}

fn describe(situation: &Situation, confidence: Confidence, what: &str) -> Support {
    Support::new(
        confidence,
        format!("The GPU itself failed: {what}. It did not run out of memory."),
    )
    .fix(
        advice("Restart the engine. If the GPU still does not work, reboot the machine.")
            .confirmed_by(remedies::driver_check(situation)),
    )
    .fix(advice(
        "If it happens again, update the driver and firmware. Then check the power supply, the \
         temperature and the card's slot.",
    ))
}
