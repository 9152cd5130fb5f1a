//! A report to post in an issue or a forum. Input appears only in code fences that it cannot close, or escaped.

use std::fmt::Write;

use super::inert;
use super::{Finding, Fix, Report, Role};
use crate::cause::Cause;

/// Where there is an answer, a reply gives only this many other causes, and asks for only this many outputs.
const MOST_BESIDE_AN_ANSWER: usize = 2;

impl Report {
    pub fn markdown(&self) -> String {
        let name_files = self.quotes_several_files();
        let mut text = format!("**{}**\n", prose(&self.summary));
        if self.cause == Cause::Undetermined {
            text.extend(self.findings.first().map(|first| first.proof(name_files)));
        } else {
            let _ = write!(text, "\nCause: `{}` ({})\n", self.cause, self.confidence);
        }
        for finding in &self.findings {
            let title = match finding.role {
                Role::Root => None,
                Role::Next => Some("What fails next"),
                Role::Contributing => Some("Another problem"),
                Role::Candidate => continue,
            };
            if let Some(title) = title {
                let _ = write!(
                    text,
                    "\n### {title}: `{}`\n\n{}\n",
                    finding.cause,
                    prose(&finding.summary)
                );
            }
            text += &(finding.proof(name_files) + &finding.remedies());
        }
        let ruled_out = self
            .ruled_out
            .iter()
            .map(|out| format!("Ruled out `{}`: {}.", out.cause, out.reason));
        let notes = self
            .notes
            .iter()
            .cloned()
            .chain(ruled_out)
            .chain(self.background());
        text + &self.candidates() + &self.requests() + &section("Notes", &bullets(notes))
    }

    fn quotes_several_files(&self) -> bool {
        let mut quotes = self.findings.iter().flat_map(|finding| &finding.evidence);
        let first = quotes.next().map(|quote| &quote.file);
        quotes.any(|quote| Some(&quote.file) != first)
    }

    fn most_listed(&self) -> usize {
        if self.cause == Cause::Undetermined {
            usize::MAX
        } else {
            MOST_BESIDE_AN_ANSWER
        }
    }

    /// Each with its usual fix, so that a wrong guess still leaves the reader something to try.
    fn candidates(&self) -> String {
        let describe = |finding: &Finding| match finding.cause {
            Cause::NotMemory | Cause::NoFailure => {
                format!("`{}`: {}", finding.cause, finding.summary)
            }
            cause => format!("`{cause}`: {} {}", finding.summary, cause.page().fix),
        };
        let candidates = self
            .findings
            .iter()
            .filter(|finding| finding.role == Role::Candidate);
        section(
            self.title_of_candidates(),
            &bullets(candidates.take(self.most_listed()).map(describe)),
        )
    }

    /// What the person who asked should answer or run.
    fn requests(&self) -> String {
        let mut text = bullets(
            self.questions
                .iter()
                .map(|question| question.ask.to_owned()),
        );
        for collect in self.worth_collecting().take(self.most_listed()) {
            let _ = write!(
                text,
                "\nThis shows {}:\n{}",
                prose(&collect.tells),
                fence("sh", &collect.command)
            );
        }
        section(self.title_of_questions(), &text)
    }
}

impl Finding {
    fn proof(&self, name_files: bool) -> String {
        let mut quotes = Vec::new();
        for quote in &self.evidence {
            let file = if name_files {
                format!("{}, ", quote.file)
            } else {
                String::new()
            };
            quotes.push(format!("{file}line {}: {}", quote.line, quote.text));
            quotes.extend(quote.note.iter().map(|note| format!("    ↳ {note}")));
        }
        let sums = bullets(self.arithmetic.iter().cloned());
        if quotes.is_empty() {
            return sums;
        }
        fence("text", &quotes.join("\n")) + &sums
    }

    fn remedies(&self) -> String {
        let mut text = String::new();
        for (index, fix) in self.fixes.iter().enumerate() {
            let number = if self.fixes.len() > 1 {
                format!("**{}.** ", index + 1)
            } else {
                String::new()
            };
            let _ = write!(text, "\n{number}{}\n", prose(&fix.in_words()));
            text += &fix.commands();
        }
        section(self.title_of_fixes(), &text)
    }
}

impl Fix {
    /// The check and the undo stay out of the fix's fence, which is pasted whole.
    fn commands(&self) -> String {
        let mut text: String = self
            .command
            .iter()
            .map(|command| fence("sh", command))
            .collect();
        for (label, command) in [("To check it", &self.check), ("To undo it", &self.undo)] {
            let Some(command) = command else { continue };
            if command.contains(['\n', '`']) {
                let _ = write!(text, "\n{label}:\n{}", fence("sh", command));
            } else {
                let _ = write!(text, "\n{}\n", prose(&format!("{label}: `{command}`")));
            }
        }
        text
    }
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("\n### {title}\n{body}")
    }
}

fn bullets(sentences: impl Iterator<Item = String>) -> String {
    let items: String = sentences
        .map(|sentence| format!("- {}\n", prose(&sentence)))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!("\n{items}")
    }
}

/// A fence longer than any run of backticks inside it.
pub fn fence(language: &str, code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest_run.max(2) + 1);
    format!("\n{ticks}{language}\n{}\n{ticks}\n", inert(code))
}

/// A sentence that may hold a name from the input. Paired backticks stay, as code; all other markup is escaped.
fn prose(sentence: &str) -> String {
    let sentence = inert(sentence).replace('\n', " ");
    let parts: Vec<&str> = sentence.split('`').collect();
    let mut text = String::new();
    for (index, part) in parts.iter().enumerate() {
        if index % 2 == 1 && index + 1 < parts.len() && !part.is_empty() && !text.ends_with('`') {
            let _ = write!(text, "`{part}`");
            continue;
        }
        for c in part.chars() {
            if "\\*_[]<>&#@!|~$".contains(c) {
                text.push('\\');
            }
            text.push(c);
        }
    }
    text
}
