//! The causes' pages, drawn for `whyoom causes` and for `docs/causes.md`.

use std::fmt::Write;

use super::Style;
use crate::cause::{Cause, Group};
use crate::causes::Page;

impl Page {
    fn sections(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = [
            ("Signs", self.evidence),
            ("Good to know", self.look_alikes),
            ("Fix", self.fix),
            ("Sources", self.sources),
        ];
        all.into_iter().filter(|(_, text)| !text.is_empty())
    }
}

impl Group {
    fn title(self) -> &'static str {
        match self {
            Self::Capacity => "Not enough memory",
            Self::Platform => "Platform limits",
            Self::Host => "RAM and its limits",
            Self::Slow => "It runs, but slowly",
            Self::NotMemory => "Not memory",
            Self::Other => "Other answers",
        }
    }
}

fn groups() -> impl Iterator<Item = &'static [Cause]> {
    Cause::ALL.chunk_by(|one, next| one.group() == next.group())
}

impl Cause {
    pub fn page_text(self, style: Style) -> String {
        let mut text = format!(
            "{}\n{}",
            style.bold(&self.to_string()),
            style.wrap(2, self.page().meaning)
        );
        for (heading, body) in self.page().sections() {
            let _ = write!(text, "\n{}\n{}", style.bold(heading), style.wrap(2, body));
        }
        text
    }

    pub fn list_text(style: Style) -> String {
        let section = |causes: &[Self]| {
            let entry = |cause: &Self| {
                format!(
                    "  {}\n{}",
                    style.command(&cause.to_string()),
                    style.wrap(6, cause.page().meaning)
                )
            };
            format!(
                "{}\n{}",
                style.bold(causes[0].group().title()),
                causes.iter().map(entry).collect::<String>()
            )
        };
        groups().map(section).collect::<Vec<_>>().join("\n")
    }

    pub fn manual() -> String {
        let mut text = String::from(
            "# Causes\n\nThese are all the answers that whyoom can give. `whyoom causes NAME` prints one of them. \
             This page is generated from the code.\n",
        );
        for causes in groups() {
            let _ = write!(text, "\n## {}\n", causes[0].group().title());
            for cause in causes {
                let _ = write!(text, "\n### {cause}\n\n{}\n\n", cause.page().meaning);
                for (heading, body) in cause.page().sections() {
                    let _ = writeln!(text, "- **{heading}.** {body}");
                }
            }
        }
        text
    }
}
