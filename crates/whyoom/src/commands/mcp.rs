//! `whyoom mcp`: `explain`, `fit` and `probe` for a coding assistant.

use std::process::ExitCode;

use anyhow::Context;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::mcp::{Server, unreadable};

pub fn run() -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(serve());
    // A tool may still be waiting for the hub, with nobody left to answer.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve() -> anyhow::Result<()> {
    let (input, output) = take_standard_streams()?;
    match Server.serve((unreadable::replaced(input), output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        started => drop(
            started
                .context("the client did not start an MCP session")?
                .waiting()
                .await?,
        ),
    }
    Ok(())
}

/// Keeps both for the protocol: a path like /dev/stdin then reads nothing, and a driver's library prints to
/// standard error.
#[cfg(unix)]
fn take_standard_streams() -> std::io::Result<(tokio::fs::File, tokio::fs::File)> {
    use std::fs::File;

    use rustix::stdio;

    let (input, output) = (
        stdio::stdin().try_clone_to_owned()?,
        stdio::stdout().try_clone_to_owned()?,
    );
    stdio::dup2_stdin(File::open("/dev/null")?)?;
    stdio::dup2_stdout(stdio::stderr())?;
    Ok((File::from(input).into(), File::from(output).into()))
}

#[cfg(not(unix))]
fn take_standard_streams() -> std::io::Result<(tokio::io::Stdin, tokio::io::Stdout)> {
    Ok((tokio::io::stdin(), tokio::io::stdout()))
}
