//! The `bash` tool.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Subject;
use super::call::{Call, told};
use super::command::{self, Stop};
use crate::session::ToolResult;
use crate::workspace::Output;

const DEFAULT_TIMEOUT_S: u64 = 120;
const MAX_TIMEOUT_S: u64 = 3600;
/// Linux passes no longer argument than 128 KiB.
const COMMAND_LIMIT: usize = 120_000;

#[derive(Deserialize)]
pub struct Input {
    command: String,
    timeout: Option<u64>,
    #[serde(default)]
    background: bool,
}

pub async fn run(call: &Arc<Call>, input: Input) -> Result<ToolResult> {
    let command = &input.command;
    ensure!(!command.trim().is_empty(), "The command is empty.");
    ensure!(
        command.len() <= COMMAND_LIMIT,
        "Not run: the command is over {COMMAND_LIMIT} bytes. Write it to a file."
    );
    call.permit(call.rights().to_run(), Subject::Command(command.clone())).await?;
    call.start().await?;
    let running = command::start(call, command).await?;
    if input.background {
        let job = call.toolbox.jobs.adopt(call, command, running)?;
        return Ok(told(format!(
            "Started job {0}; end it with `kill {0}`. Its output goes to {1}",
            job.id,
            job.output.display()
        )));
    }
    let seconds =
        input.timeout.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_TIMEOUT_S).min(MAX_TIMEOUT_S);
    let (stop, output) = running.wait(call, Some(Duration::from_secs(seconds))).await?;
    Ok(result(&stop, output))
}

pub async fn run_for_user(call: &Arc<Call>, command: String) -> Result<ToolResult> {
    let (stop, output) = command::start(call, &command).await?.wait(call, None).await?;
    Ok(result(&stop, output))
}

fn result(stop: &Stop, output: Output) -> ToolResult {
    let text = format!("{}\n{}", output.text.trim_end(), stop.describe());
    ToolResult {
        is_error: !stop.succeeded(),
        full_output: output.whole,
        ..told(text.trim_start_matches('\n'))
    }
}
