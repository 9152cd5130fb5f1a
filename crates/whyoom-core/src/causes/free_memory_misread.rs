use super::prelude::*;

pub const PAGE: Page = Page {
    meaning: "The engine sees a wrong amount of free memory.",
    evidence: "The engine's number is far from the system's own, or is more than the total.",
    look_alikes: "In a container, and on ZFS, Ollama counts the file cache as used memory. The two numbers may also \
        be from different times.",
    fix: "Update the engine, clear the page cache, or set the number of GPU layers yourself.",
    sources: "Ollama `discover/`.",
};

/// Two readings of one pool, taken at different moments, differ by up to a fifth without either being wrong.
const FAR_APART: f64 = 1.2;
/// On a GPU the engine's own context and earlier model may account for this much of a difference.
const GPU_DRIFT: Bytes = Bytes::gib(2);

pub fn rule(situation: &Situation) -> Option<Judgement> {
    let is_of_ram = situation.host_failure().is_some();
    let fixes = [
        if is_of_ram {
            remedies::drop_caches()
        } else {
            advice("Set the number of GPU layers yourself (`-ngl`, or `num_gpu` in Ollama).")
        },
        advice("Update the engine. New versions often change how it measures free memory."),
    ];
    let Some((seen, real)) = too_little_ram(situation).or_else(|| wrong_on_the_gpu(situation))
    else {
        // An engine that only warned, went on and crashed has shown its reading to be right.
        let only_warned = [Sign::HostShort, Sign::DeviceShort].iter().any(|verdict| {
            situation
                .find(&crate::facts::Fact::Warned(*verdict))
                .is_some()
        });
        let trusts_a_reading = !only_warned
            && situation
                .verdict(&[Sign::HostShort, Sign::DeviceShort])
                .is_some();
        let support = Support::new(
            Possible,
            "The engine sees less free memory than the machine really has.",
        );
        let told = situation
            .remark(Remark::PageCache)
            .or(situation.remark(Remark::SeesLess));
        let may_be = trusts_a_reading || situation.is_unexplained();
        return support
            .quote(told, "")
            .fixes(fixes)
            .misses(Missing::HostMemory)
            .suspected()
            .filter(|_| may_be);
    };
    Support::new(
        likely_if(is_of_ram),
        format!("The engine sees {seen} of free memory, but the system shows {real}."),
    )
    .quote(situation.trouble(), "")
    .add_bar("engine sees", seen)
    .add_bar("system shows", real)
    .fixes(fixes)
    .supported()
}

fn too_little_ram(situation: &Situation) -> Option<(Amount, Amount)> {
    situation
        .verdict(&[Sign::HostShort])
        .filter(|_| !matches!(situation.platform, Platform::Jetson | Platform::Spark))?;
    let (seen, real) = (
        situation.host.offered?,
        situation.size(Figure::Available, Place::Host)?,
    );
    (real.bytes >= situation.figure(Figure::Needed)?.bytes && real.of(seen) > FAR_APART)
        .then_some((seen, real))
}

fn wrong_on_the_gpu(situation: &Situation) -> Option<(Amount, Amount)> {
    let (seen, total) = (
        situation.gpu.offered?,
        situation.gpu.total.filter(|total| !total.is_estimate())?,
    );
    let is_one_card = situation.gpu_indices().len() <= 1 && situation.platform != Platform::AmdApu;
    if seen.of(total) > FAR_APART && is_one_card && situation.trouble().is_some() {
        return Some((seen, total));
    }
    let used = situation
        .sizes(Figure::Used, situation.failed_gpu())
        .max_by_key(|used| used.bytes)?;
    let real = used.with(total.bytes - used.bytes);
    let plans_on_it =
        situation.is_unified() || situation.runs_on_ggml() && !situation.has_shortage_message();
    (plans_on_it && seen.bytes * 2 < real.bytes && real.bytes - seen.bytes > GPU_DRIFT)
        .then_some((seen, real))
}
