//! A report for a terminal: the answer, then the proof, then what to type.

use std::fmt::Write;

use textwrap::core::display_width;

use super::{Collect, Confidence, Evidence, Finding, Fix, Need, Report, Role};
use super::{Style, bar, inert};
use crate::cause::{Cause, Group};

/// What fits on one screen; `--verbose` shows all.
const MOST_QUOTES: usize = 4;
const MOST_FIXES: usize = 3;
const MOST_RULED_OUT: usize = 2;
const BAR_CELLS: usize = 24;

impl Report {
    pub fn text(&self, style: Style) -> String {
        let mut blocks = vec![self.headline(style)];
        let shown = |finding: &&Finding| style.verbose || finding.role <= Role::Next;
        if self.cause == Cause::Undetermined {
            blocks.extend(
                self.findings
                    .first()
                    .map(|first| quotes(&first.evidence, style)),
            );
        } else {
            blocks.extend(
                self.findings
                    .iter()
                    .filter(shown)
                    .flat_map(|finding| finding.blocks(style)),
            );
        }
        blocks.extend([
            self.other_findings(style),
            self.to_settle(style),
            self.remarks(style),
        ]);
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn headline(&self, style: Style) -> String {
        let next = self
            .findings
            .iter()
            .filter(|finding| finding.role == Role::Next)
            .map(|next| format!(" {}", next.summary));
        let label = match self.cause {
            Cause::Undetermined => self.cause.to_string(),
            _ => format!("{}, {}", self.cause, self.confidence),
        };
        format!(
            "{}{}\n",
            bold_lines(style, &(self.summary.clone() + &next.collect::<String>())),
            style.accent(&format!("[{label}]"))
        )
    }

    fn other_findings(&self, style: Style) -> String {
        let undetermined = self.cause == Cause::Undetermined;
        let others = self
            .findings
            .iter()
            .filter(|finding| finding.role > Role::Next && (undetermined || !style.verbose));
        let lines: String = others
            .map(|finding| style.bullet(&format!("{}: {}", finding.cause, finding.summary)))
            .collect();
        section(style, self.title_of_candidates(), &lines)
    }

    pub(super) fn title_of_candidates(&self) -> &'static str {
        if self.cause == Cause::Undetermined {
            "Possible causes"
        } else {
            "Other possible causes"
        }
    }

    pub(super) fn title_of_questions(&self) -> &'static str {
        if self.cause == Cause::Undetermined {
            "To find the cause"
        } else {
            "To be sure"
        }
    }

    /// The commands whose output would help, without those that a fix already gives.
    pub(super) fn worth_collecting(&self) -> impl Iterator<Item = &Collect> {
        let root = self
            .findings
            .iter()
            .filter(|finding| finding.role == Role::Root);
        let given: Vec<&str> = root
            .flat_map(|root| &root.fixes)
            .filter_map(|fix| fix.command.as_deref())
            .collect();
        self.collect
            .iter()
            .filter(move |collect| !given.iter().any(|fix| collect.is_part_of(fix)))
    }

    fn to_settle(&self, style: Style) -> String {
        let entry = |collect: &Collect| {
            style.bullet(&format!("This shows {}:", collect.tells))
                + &command(style, 4, &collect.command)
        };
        let most = if style.verbose || self.cause == Cause::Undetermined {
            usize::MAX
        } else {
            1
        };
        let ask = |question: &super::Question| {
            style.bullet(&format!("{} Answer with {}.", question.ask, question.flag))
        };
        let questions: String = self.questions.iter().map(ask).collect();
        let commands: String = self.worth_collecting().take(most).map(entry).collect();
        section(style, self.title_of_questions(), &(questions + &commands))
    }

    /// What was understood, and the other runs, each in a sentence.
    pub(super) fn background(&self) -> impl Iterator<Item = String> {
        let understood: Vec<String> = self
            .understood
            .iter()
            .map(super::Understood::in_words)
            .collect();
        let earlier: Vec<String> = self
            .earlier
            .iter()
            .map(|run| format!("{} on line {}", run.cause, run.line))
            .collect();
        let lists = [
            ("What whyoom read", understood),
            ("Other runs failed too", earlier),
        ]
        .into_iter();
        lists
            .filter(|(_, items)| !items.is_empty())
            .map(|(title, items)| format!("{title}: {}.", items.join("; ")))
    }

    fn remarks(&self, style: Style) -> String {
        // The error's own advice is the wrong turn that people are most likely to take.
        let mut ruled_out: Vec<_> = self.ruled_out.iter().collect();
        ruled_out.sort_by_key(|out| {
            (
                out.cause != Cause::AllocatorFragmentation,
                out.cause.group() != Group::Platform,
            )
        });
        let most = if style.verbose {
            usize::MAX
        } else {
            MOST_RULED_OUT
        };
        let ruled_out = ruled_out
            .into_iter()
            .take(most)
            .map(|ruled_out| format!("Ruled out {}: {}.", ruled_out.cause, ruled_out.reason));
        self.background()
            .chain(ruled_out)
            .chain(self.notes.iter().cloned())
            .map(|remark| style.wrap(0, &remark))
            .collect()
    }
}

impl Finding {
    /// The finding by itself, as `probe` shows a trap.
    pub fn text(&self, style: Style) -> String {
        let mut blocks = vec![format!(
            "{}{}\n",
            bold_lines(style, &self.summary),
            style.accent(&format!("[{}, {}]", self.cause, self.confidence))
        )];
        blocks.extend([
            quotes(
                &self.evidence,
                Style {
                    verbose: true,
                    ..style
                },
            ),
            self.figures(style),
            self.to_fix(
                Style {
                    verbose: true,
                    ..style
                },
                "To fix it",
            ),
        ]);
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn blocks(&self, style: Style) -> Vec<String> {
        match self.role {
            Role::Root => vec![
                quotes(&self.evidence, style),
                self.figures(style),
                self.to_fix(style, self.title_of_fixes()),
            ],
            Role::Next if !style.verbose => {
                let sums: String = self
                    .arithmetic
                    .iter()
                    .take(1)
                    .map(|sum| style.wrap(2, sum))
                    .collect();
                vec![section(
                    style,
                    &format!("What fails next: {}", self.cause),
                    &(sums + &self.fix_list(style)),
                )]
            }
            _ => vec![self.text(style)],
        }
    }

    /// A change to the launch is only something to try, unless the ledger found it to be enough.
    pub(super) fn title_of_fixes(&self) -> &'static str {
        let is_a_sum = matches!(self.cause.group(), Group::Capacity | Group::Slow);
        let is_of_the_launch =
            is_a_sum && !matches!(self.cause, Cause::MemoryLeak | Cause::MemoryHeldByOthers);
        let is_any_checked = self.fixes.iter().any(|fix| fix.checked);
        if self.confidence == Confidence::Possible || is_of_the_launch && !is_any_checked {
            "What to try"
        } else {
            "To fix it"
        }
    }

    fn figures(&self, style: Style) -> String {
        let mut text = String::new();
        let label_width = self
            .bars
            .iter()
            .map(|bar| bar.label.len())
            .max()
            .unwrap_or(0);
        let longest = self
            .bars
            .iter()
            .map(|bar| bar.bytes)
            .max()
            .unwrap_or_default();
        let cells = style.width.saturating_sub(label_width + 24).min(BAR_CELLS);
        for size in self.bars.iter().filter(|_| self.bars.len() > 1) {
            let drawn = if cells < 4 {
                String::new()
            } else {
                format!("{:cells$}  ", bar(size.bytes.ratio(longest), cells))
            };
            let about = if size.estimated { "about " } else { "" };
            let _ = writeln!(
                text,
                "  {:label_width$}  {}{about}{}",
                size.label,
                style.accent(&drawn),
                size.bytes
            );
        }
        text + &self
            .arithmetic
            .iter()
            .map(|sum| style.wrap(2, sum))
            .collect::<String>()
    }

    fn to_fix(&self, style: Style, title: &str) -> String {
        section(style, title, &self.fix_list(style))
    }

    fn fix_list(&self, style: Style) -> String {
        /// A second copy of a long command would push the answer off the screen.
        const LONG_COMMAND: usize = 6;
        let mut commands = 0;
        let entry = |fix: &Fix| {
            let mut text = style.bullet(&fix.in_words());
            if let Some(typed) = &fix.command {
                commands += 1;
                let in_full =
                    style.verbose || commands == 1 || typed.lines().count() < LONG_COMMAND;
                text += &if in_full {
                    command(style, 4, typed)
                } else {
                    style.wrap(4, "(--verbose shows the whole command)")
                };
            }
            for (label, typed) in [("check", &fix.check), ("undo", &fix.undo)]
                .into_iter()
                .filter(|_| style.verbose)
            {
                text.extend(typed.iter().map(|typed| {
                    format!(
                        "    {} {}\n",
                        style.dim(&format!("{label}:")),
                        style.command(typed)
                    )
                }));
            }
            text
        };
        self.fixes
            .iter()
            .take(if style.verbose {
                usize::MAX
            } else {
                MOST_FIXES
            })
            .map(entry)
            .collect()
    }
}

impl Fix {
    /// The summary, with what the fix needs and whether the ledger checked it.
    pub(super) fn in_words(&self) -> String {
        let needs = match (
            self.needs.contains(&Need::Root),
            self.needs.contains(&Need::Reboot),
        ) {
            (true, true) => " (Needs root, then a reboot.)",
            (true, false) => " (Needs root.)",
            (false, true) => " (Needs a reboot.)",
            (false, false) => "",
        };
        let checked = if self.checked {
            " Calculated to be enough."
        } else {
            ""
        };
        format!("{}{needs}{checked}", self.summary)
    }
}

fn bold_lines(style: Style, text: &str) -> String {
    style
        .wrap(0, text)
        .lines()
        .map(|line| style.bold(line) + "\n")
        .collect()
}

fn section(style: Style, title: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("{}\n{body}", style.bold(title))
    }
}

/// Never folded, so that it can be copied.
fn command(style: Style, indent: usize, typed: &str) -> String {
    typed
        .lines()
        .map(|line| format!("{:indent$}{}\n", "", style.command(line)))
        .collect()
}

fn quotes(evidence: &[Evidence], style: Style) -> String {
    let several_files = evidence.iter().any(|quote| quote.file != evidence[0].file);
    let gutter = evidence
        .iter()
        .map(|quote| quote.line.to_string().len())
        .max()
        .unwrap_or(0)
        + 2;
    let (mut text, mut file) = (String::new(), "");
    for quote in evidence.iter().take(if style.verbose {
        usize::MAX
    } else {
        MOST_QUOTES
    }) {
        if (several_files || quote.file.starts_with('/') && style.verbose) && quote.file != file {
            file = &quote.file;
            let _ = writeln!(text, "  {}", style.dim(file));
        }
        let room = style.width.saturating_sub(gutter + 3).max(20);
        let [before, marked, after] = fitted(quote, room);
        let _ = writeln!(
            text,
            "{} {before}{}{after}",
            style.dim(&format!("{:gutter$} │", quote.line)),
            style.bold(&marked)
        );
        if let Some(note) = &quote.note {
            text += &underline(
                style,
                gutter,
                room,
                [display_width(&before), display_width(&marked).max(1)],
                note,
            );
        }
    }
    text
}

/// The quote in three parts, cut on both sides of its mark to fit the width.
fn fitted(quote: &Evidence, room: usize) -> [String; 3] {
    let chars: Vec<char> = inert(&quote.text).chars().collect();
    let [start, end] = quote.mark.unwrap_or_default().map(|at| at.min(chars.len()));
    let end = end.clamp(start, start + room - 4);
    let spare = room - (end - start);
    let after = (chars.len() - end).min(spare - start.min(spare / 2));
    let (from, to) = (start.saturating_sub(spare - after), end + after);
    let part = |range: std::ops::Range<usize>| chars[range].iter().collect::<String>();
    let before = if from > 0 {
        format!("…{}", part((from + 1).min(start)..start))
    } else {
        part(0..start)
    };
    let after = if to < chars.len() {
        format!("{}…", part(end..to.saturating_sub(1).max(end)))
    } else {
        part(end..to)
    };
    [before, part(start..end), after]
}

/// The note goes after the carets, before them, or below, wherever it fits.
fn underline(
    style: Style,
    gutter: usize,
    room: usize,
    [start, length]: [usize; 2],
    note: &str,
) -> String {
    let margin = style.dim(&format!("{:gutter$} │", ""));
    let (carets, note) = ("^".repeat(length), inert(note));
    let row = |text: String| format!("{margin} {}\n", style.accent(&text));
    match display_width(&note) {
        width if start + length + 1 + width <= room => row(format!("{:start$}{carets} {note}", "")),
        width if width < start => row(format!("{note:>0$} {carets}", start - 1)),
        _ => {
            row(format!("{:start$}{carets}", ""))
                + &textwrap::wrap(&note, room)
                    .into_iter()
                    .map(|line| row(line.into()))
                    .collect::<String>()
        }
    }
}
