//! The lines around a report's quotes, for a front end that shows them in place.

use super::Evidence;
use super::document::Document;

/// Lines shown above and below a quote.
const REACH: u64 = 3;
const LONGEST_LINE: usize = 4096;

impl Document {
    /// Each file's name, and its lines near one of `quotes`, by number and free of secrets.
    pub fn lines_near(&self, quotes: &[&Evidence]) -> Vec<(&str, u64, String)> {
        let near = self.lines.iter().filter_map(|line| {
            let file = self.files[line.file].as_str();
            let is_near = |quote: &&&Evidence| match quote.line.abs_diff(line.number) {
                0 => line.part == quote.part,
                distance => distance <= REACH && line.part == 0,
            };
            quotes
                .iter()
                .filter(is_near)
                .find(|quote| quote.file == file)?;
            let text = self.shown(line.written.clone());
            let cut = if text.len() > LONGEST_LINE { "…" } else { "" };
            Some((
                file,
                line.number,
                format!("{}{cut}", &text[..text.floor_char_boundary(LONGEST_LINE)]),
            ))
        });
        near.collect()
    }
}
