//! Tests of the built program. They share one binary, because each one is slow to link.

mod explain;
mod fit_inputs;
#[cfg(target_os = "linux")]
mod gather;
mod mcp;
#[cfg(target_os = "linux")]
mod pod;
mod probe;
mod program;
#[cfg(target_os = "linux")]
mod readme;
mod released;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod running;
#[cfg(target_os = "linux")]
mod secrets;
#[cfg(target_os = "linux")]
mod watch;
