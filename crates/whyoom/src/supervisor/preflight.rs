//! A warning, before the command starts, if `fit` says that it cannot fit.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use whyoom_core::internal::{Fit, Forecast, Invocation, Verdict};

use crate::output;

/// The command waits for this, since what it allocates would be counted against it.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn forecast(invocation: &Invocation, size: fn(&str) -> Option<Fit>) -> Option<Forecast> {
    let (command, (sender, receiver)) = (invocation.line(), mpsc::channel());
    thread::Builder::new()
        .spawn(move || drop(sender.send(size(&command))))
        .ok()?;
    let fit = receiver.recv_timeout(PATIENCE).ok()??;
    if fit.verdict == Verdict::DoesNotFit {
        output::say(&format!(
            "warning: this is not expected to fit, but it is started all the same. {}",
            fit.summary
        ));
        if let Some(rewrite) = fit.rewrites.first() {
            let command = invocation.without_secrets(&rewrite.command);
            output::say(&format!("this should fit: {command}"));
        }
    }
    Forecast::of(&fit)
}
