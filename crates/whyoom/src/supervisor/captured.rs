//! The command's output, between the threads that pass it on and the one that records it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use whyoom_core::internal::{Excerpt, is_alarming, tells_of_a_load};

/// Output that has yet to go to the file. Of a flood, only the end is kept.
const UNSAVED: usize = 64 << 10;
/// Redacting is slow, so the file takes output no faster than this, in bytes a second.
const SAVING_RATE: f64 = 32_768.0;

#[derive(Clone)]
pub struct Captured(Arc<Mutex<State>>);

struct State {
    excerpt: Excerpt,
    alarmed: bool,
    /// Absent if there is no file.
    unsaved: Option<VecDeque<u8>>,
    has_skipped: bool,
    starts_in_mid_line: bool,
    next_saving: Instant,
}

pub struct NewOutput {
    pub lines: u64,
    pub alarmed: bool,
    /// For the file.
    pub output: Vec<u8>,
    pub first_line: u64,
}

impl Captured {
    pub fn new(for_file: bool) -> Self {
        Self(Arc::new(Mutex::new(State {
            excerpt: Excerpt::brief(),
            alarmed: false,
            unsaved: for_file.then(VecDeque::new),
            has_skipped: false,
            starts_in_mid_line: false,
            next_saving: Instant::now(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn listen(&self, bytes: &[u8]) {
        let state = &mut *self.state();
        state.excerpt.feed(bytes);
        state.alarmed = state.alarmed || is_alarming(bytes) || tells_of_a_load(bytes);
        if let Some(unsaved) = &mut state.unsaved {
            unsaved.extend(bytes);
            let excess = unsaved.len().saturating_sub(UNSAVED);
            unsaved.drain(..excess);
            state.starts_in_mid_line |= excess > 0;
        }
    }

    pub fn excerpt(&self) -> Excerpt {
        self.state().excerpt.clone()
    }

    pub fn has_skipped(&self) -> bool {
        self.state().has_skipped
    }

    /// What has come since the last call.
    pub fn take_new(&self, is_last: bool) -> NewOutput {
        let (state, now) = (&mut *self.state(), Instant::now());
        let mut output = Vec::new();
        if is_last || now >= state.next_saving {
            if let Some(unsaved) = &mut state.unsaved {
                // The rest of a secret may be yet to come, so a line waits for its end.
                let ended = unsaved.iter().rposition(|byte| b"\r\n".contains(byte));
                let length = if is_last {
                    unsaved.len()
                } else {
                    ended.map_or(0, |end| end + 1)
                };
                output.extend(unsaved.drain(..length));
            }
            state.next_saving = now + Duration::from_secs_f64(output.len() as f64 / SAVING_RATE);
            // Half a line could hold the rest of a secret whose start we no longer see.
            if !output.is_empty() && std::mem::take(&mut state.starts_in_mid_line) {
                state.has_skipped = true;
                output.drain(..memchr::memchr(b'\n', &output).map_or(output.len(), |end| end + 1));
            }
        }
        let lines = state.excerpt.lines();
        let first_line = lines + 1 - memchr::memchr_iter(b'\n', &output).count() as u64;
        NewOutput {
            lines,
            alarmed: std::mem::take(&mut state.alarmed),
            output,
            first_line,
        }
    }
}
