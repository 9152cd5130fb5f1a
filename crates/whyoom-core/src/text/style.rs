//! How text is drawn on a terminal: its width, its colours, and input made harmless.

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub width: usize,
    pub colour: bool,
    pub verbose: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            width: 100,
            colour: false,
            verbose: false,
        }
    }
}

impl Style {
    fn paint(self, code: &str, text: &str) -> String {
        let text = inert(text);
        if self.colour && !text.is_empty() {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text
        }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint("1", text)
    }

    pub fn dim(self, text: &str) -> String {
        self.paint("2", text)
    }

    pub fn bad(self, text: &str) -> String {
        self.paint("1;31", text)
    }

    pub fn good(self, text: &str) -> String {
        self.paint("32", text)
    }

    pub fn accent(self, text: &str) -> String {
        self.paint("33", text)
    }

    pub fn command(self, text: &str) -> String {
        self.paint("36", text)
    }

    /// An item of a list, folded to the width.
    pub fn bullet(self, text: &str) -> String {
        self.wrap(4, text).replacen("    ", "  - ", 1)
    }

    /// Prose folded to the width, each line after `indent` spaces and ended by a newline.
    pub fn wrap(self, indent: usize, text: &str) -> String {
        let margin = " ".repeat(indent);
        let options = textwrap::Options::new(self.width.max(indent + 20))
            .initial_indent(&margin)
            .subsequent_indent(&margin)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(&inert(text), options) + "\n"
    }
}

/// Text with nothing left that a terminal would act on: no escapes, no controls but the newline, no reordering marks.
pub fn inert(text: &str) -> String {
    let acts = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|c| if c == '\t' { ' ' } else { c })
        .filter(|c| !acts(*c))
        .collect()
}

/// A bar of `fraction` × `cells` columns, to an eighth of a column.
pub fn bar(fraction: f64, cells: usize) -> String {
    let eighths = ((fraction.clamp(0.0, 1.0) * cells as f64 * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
