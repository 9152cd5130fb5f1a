//! From bytes to lines: decoding, the parts of a long log that matter, wrappers, and quotes of the result.

mod allowance;
mod context;
mod decode;
mod document;
mod excerpt;
mod export;
mod fold;
mod logs;
mod origin;
mod prefixes;
mod quote;
mod records;
mod rotation;
mod search;
pub mod secrets;
mod style;
mod time;
mod voice;
mod wrappers;

pub use decode::{InputError, Text, decode_text, fill, open};
pub use document::{Block, Document, Span};
pub use excerpt::Excerpt;
pub use logs::Logs;
pub use origin::Origin;
pub use quote::Evidence;
pub use search::{Landmark, Search};
pub use secrets::redact;
pub use style::{Style, bar, inert};
pub use voice::Voice;

/// The spaces with which a line starts.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
