//! Draws a running server on a terminal: where its memory goes, and the answers to its owner's questions.

use crate::fit::device_text;
use crate::ledger::Kind;
use crate::report::{ServerReport, Style};

impl ServerReport {
    pub fn title(&self, style: Style) -> String {
        let parts = [
            Some(self.engine.to_string()),
            self.pid.map(|pid| format!("(pid {pid})")),
            self.address.as_ref().map(|address| format!("at {address}")),
            self.model.as_ref().map(|model| format!("with {model}")),
        ];
        let title = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        format!("{}\n", style.dim(&title.replace('\n', " ")))
    }

    pub fn details(&self, style: Style) -> String {
        let mut text = String::new();
        let is_in_ram = self.gpu_layers < self.layers || self.devices.len() == 1;
        for (index, device) in self.devices.iter().enumerate() {
            let name = match device.kind {
                Kind::Gpu => format!("GPU {index}: {}", device.name),
                Kind::Host if is_in_ram || style.verbose => "Host RAM".to_owned(),
                Kind::Host => continue,
            };
            text += &device_text(style, &format!("{name} (calculated)"), device);
        }
        if !self.answers.is_empty() {
            text.push('\n');
        }
        for answer in &self.answers {
            text += &format!("  {}\n", style.bold(answer.question));
            text += &style.wrap(4, &answer.answer);
        }
        text
    }
}
