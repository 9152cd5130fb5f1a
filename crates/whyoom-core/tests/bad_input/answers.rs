//! For each parser, the whole way from bytes to a rendered answer. The fuzz targets share this file.

use std::sync::LazyLock;

use whyoom_core::internal::{
    Bearing, Clues, Extras, Fit, FormatTable, Gguf, Incident, Launch, Machine, Model, ProbeReport,
    Recording, Remedy, Report, Snapshot, Style, Target, diagnose, read_log, read_safetensors,
    redact, traps,
};

const COMMANDS: [&str; 8] = [
    "vllm serve a/b",
    "vllm serve a/b -tp 2 --max-model-len 8192",
    "sglang serve --model-path a/b",
    "llama-server -m a.gguf -ngl 99 -c 65536",
    "llama-server -m a.gguf",
    "ollama run a:1",
    "trtllm-serve a/b",
    "mlx_lm.generate --model a/b",
];

static MACHINES: LazyLock<[Machine; 5]> = LazyLock::new(|| {
    ["rtx3060", "2x3090", "8xh100", "orin-nano-8gb", "M2 16GB"].map(|gpu| {
        Target {
            gpu: Some(gpu.into()),
            ..Target::default()
        }
        .machine()
        .expect("a GPU of the catalogue")
    })
});

static MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::from_name("Qwen/Qwen3-8B").expect("a model of the catalogue"));

pub fn logs(bytes: &[u8]) {
    let Ok(log) = read_log(bytes) else { return };
    let mut clues = Clues::default();
    clues.add_log("log", &log);
    render(bytes, &diagnose(&Incident::new(clues)), None);
}

/// Exports and rotated logs. A form feed parts several files, and the first line of each is then its name.
pub fn files(bytes: &[u8]) {
    let mut clues = Clues::default();
    for file in bytes.split(|byte| *byte == b'\x0c') {
        let name = file.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let (name, text) = if file.len() < bytes.len() {
            file.split_at(name.len())
        } else {
            (&b"export"[..], file)
        };
        _ = clues.add_file_among_others(&String::from_utf8_lossy(name), text);
    }
    render(bytes, &diagnose(&Incident::new(clues)), None);
}

pub fn commands(bytes: &[u8]) {
    let text = Launch::plain_text(&String::from_utf8_lossy(bytes));
    // A recording relies on each line keeping its number.
    assert_eq!(
        redact(&text).matches('\n').count(),
        text.matches('\n').count()
    );
    let Ok(mut launch) = Launch::choose(&text, None, &mut Vec::new()) else {
        return;
    };
    let remedies = [
        Remedy::Context(7),
        Remedy::NoGraphs,
        Remedy::Env("A", "1".into()),
        Remedy::ContainerGpus,
    ];
    for count in 1..=remedies.len() {
        assert!(
            !launch
                .edit(&remedies[..count])
                .unwrap_or_default()
                .contains('\x1b')
        );
    }
    if launch.settings.options_file.is_some() {
        _ = launch.take_options(&text);
    }
    let named = launch.settings.model.as_deref().and_then(Model::from_name);
    fit(
        bytes,
        &launch,
        named.as_ref().unwrap_or(&MODEL),
        pick(bytes, 0, &*MACHINES),
    );
}

pub fn headers(bytes: &[u8]) {
    // The second length stands for a file whose weights follow.
    for length in [bytes.len() as u64, u64::MAX] {
        let gguf = Gguf::read(bytes, length).ok();
        let gguf =
            gguf.and_then(|gguf| Model::from_gguf("a.gguf", &gguf.metadata, gguf.tensors).ok());
        let checkpoint = read_safetensors(bytes, length)
            .ok()
            .map(|tensors| MODEL.clone().with_tensors(tensors));
        gguf.iter()
            .chain(&checkpoint)
            .for_each(|model| size(bytes, model));
    }
}

pub fn configs(bytes: &[u8]) {
    if let Ok(model) = Model::from_config("a/b", &String::from_utf8_lossy(bytes), None) {
        size(bytes, &model);
    }
}

pub fn snapshots(bytes: &[u8]) {
    let Ok(snapshot) = Snapshot::from_json(bytes) else {
        return;
    };
    let mut clues = Clues::default();
    clues.add_machine(&snapshot, Bearing::Surroundings);
    let report = ProbeReport::new(&snapshot, traps(Incident::new(clues)));
    check(&report, &report.text(style(bytes)));
    fit(
        bytes,
        &launch(bytes),
        &MODEL,
        &snapshot.machine().for_launch(),
    );
}

pub fn recordings(bytes: &[u8]) {
    let mut clues = Clues::default();
    if let Ok(Some(recording)) = clues.add_file("recording", bytes) {
        render(bytes, &diagnose(&Incident::new(clues)), Some(&recording));
    }
}

fn render(bytes: &[u8], report: &Report, recording: Option<&Recording>) {
    let style = style(bytes);
    check(
        report,
        &recording.map_or_else(
            || report.text(style),
            |recording| recording.text(report, style),
        ),
    );
    assert!(!report.markdown().contains('\x1b'));
    assert!(!report.html(recording).contains("<script"));
}

fn size(bytes: &[u8], model: &Model) {
    let machine = pick(bytes, 0, &*MACHINES);
    fit(bytes, &launch(bytes), model, machine);
    // A survey is many fits, so few inputs get one.
    if *pick(bytes, 1, &[true, false, false, false]) {
        let survey = FormatTable::new(model, machine, Default::default());
        check(&survey, &survey.text(style(bytes)));
    }
}

fn fit(bytes: &[u8], launch: &Launch, model: &Model, machine: &Machine) {
    let fit = Fit::new(launch, Ok(model), &Extras::default(), machine);
    check(&fit, &fit.text(style(bytes)));
}

/// Every answer has a JSON form, and a text with nothing in it that a terminal would act on.
fn check(answer: &impl serde::Serialize, text: &str) {
    assert!(serde_json::to_string(answer).is_ok());
    assert!(
        !text.is_empty() && !text.contains(|c: char| c.is_control() && c != '\n'),
        "{text:?}"
    );
}

fn launch(bytes: &[u8]) -> Launch {
    let command = *pick(bytes, 2, &COMMANDS);
    Launch::find(command).remove(0)
}

fn style(bytes: &[u8]) -> Style {
    Style {
        width: *pick(bytes, 3, &[0, 40, 100]),
        colour: false,
        verbose: *pick(bytes, 4, &[false, true]),
    }
}

/// The input itself chooses what it meets, so that each run is short and can be repeated.
fn pick<'a, T>(bytes: &[u8], question: u32, choices: &'a [T]) -> &'a T {
    let sum = bytes.iter().fold(0_u64, |sum, byte| {
        (sum + u64::from(*byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1
    });
    &choices[(sum >> (20 + 8 * question)) as usize % choices.len()]
}
