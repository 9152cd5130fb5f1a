use super::*;
use crate::bytes::Bytes;
use crate::facts::{Figure, Place, Quantity, Remark, Symptom};
use crate::text::Span;

fn facts(text: &str) -> Vec<Fact> {
    let whole = Span {
        start: 0,
        end: text.len(),
    };
    let sentences = sentences(text, whole);
    sentences
        .iter()
        .flat_map(|sentence| read(text, sentence))
        .map(|fact| fact.value)
        .collect()
}

fn check(fact: Fact, stating: &[&str], not_stating: &[&str]) {
    for text in stating {
        assert!(facts(text).contains(&fact), "{text}: {:?}", facts(text));
    }
    for text in not_stating {
        assert!(!facts(text).contains(&fact), "{text}");
    }
}

#[test]
fn growth_is_read_unless_it_is_denied_guessed_or_asked() {
    check(
        Fact::Symptom(Symptom::Grows),
        &[
            "RAM climbs with every request.",
            "显存一直往上涨",
            "Why does VRAM keep growing?",
            "It never releases memory after a request.",
            "The RSS goes up and up.",
        ],
        &[
            "RAM does not climb over time.",
            "显存没有持续增长",
            "Perhaps RAM climbs with every request.",
            "Is there a leak?",
            "是不是内存泄漏",
            "On my other machine RAM keeps growing.",
        ],
    );
}

#[test]
fn an_allocation_that_fails_is_a_refusal() {
    check(
        Fact::Symptom(Symptom::Refused),
        &["The allocation fails on the second card."],
        &["The download fails."],
    );
}

#[test]
fn a_but_ends_a_guess() {
    check(
        Fact::Symptom(Symptom::Killed),
        &["Maybe it is my fault, but the process gets killed."],
        &["Maybe it fills up, and gets killed."],
    );
}

#[test]
fn a_low_rate_is_slow() {
    check(
        Fact::Symptom(Symptom::Slow),
        &["I get 2 tokens per second", "生成很慢"],
        &["I get 60 tokens per second"],
    );
}

#[test]
fn idle_gpus_are_read_in_both_languages() {
    check(
        Fact::Remark(Remark::OtherGpusIdle),
        &["It only fills GPU 0.", "别的卡都闲着"],
        &["GPU 0 is a 3090."],
    );
}

#[test]
fn gpus_are_counted() {
    check(
        Fact::Count(Quantity::Gpus, 2),
        &[
            "2x 4060 Ti 16Gb",
            "两张4090",
            "RTX3090 * 2",
            "two A100s",
            "dual GPUs",
            "2xH100",
            "2xRTX3090",
        ],
        &["第二张卡", "CUDA 12.2 GPU", "one 4090"],
    );
}

#[test]
fn a_size_is_a_total_only_where_it_is_not_use() {
    let (vram, ram) = (Place::Device, Place::Host);
    check(
        Fact::Size(Figure::SaidTotal, vram, Bytes::gib(24)),
        &[
            "24GB of VRAM",
            "显存24G",
            "RAM: 64 GB VRAM: 24 GB",
            "VRAM: 23 of 24 GB in use",
        ],
        &["It takes 24GB of VRAM", "24 GB RAM", "显存占了24G"],
    );
    check(
        Fact::Size(Figure::SaidTotal, ram, Bytes::gib(16)),
        &["My Mac is a 16GB one.", "16G内存"],
        &["16GB of disk"],
    );
}

#[test]
fn another_machines_gpu_is_left_out() {
    check(
        Fact::GpuName("H100".to_owned(), None),
        &["It fails on an H100.", "Can an H100 run it?"],
        &[
            "It works on an H100.",
            "A colleague has an H100.",
            "另一台机器是H100",
        ],
    );
}
