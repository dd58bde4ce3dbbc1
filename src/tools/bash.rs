//! The `bash` tool.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::call::{Call, told};
use super::command::{self, Stop};
use super::mcp::Channel;
use super::{Job, Subject};
use crate::permission::{Script, Verdict};
use crate::session::ToolResult;
use crate::workspace::{Output, Sandbox};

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
    ensure!(!command.contains('\0'), "Not run: the command holds a zero byte.");
    let source = command.clone();
    let (script, sandbox, verdict) = call.reading(move |call| Ok(judge(call, &source))).await?;
    call.permit(verdict, Subject::Command(command.clone())).await?;
    call.start().await?;
    // A job's number means nothing outside the job's sandbox.
    if let Some(id) = script.kills().filter(|id| call.toolbox.jobs.end(*id)) {
        return Ok(told(format!("Ended job {id}.")));
    }
    if input.background {
        return start_job(call, command, sandbox).await;
    }
    let seconds = input.timeout.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_TIMEOUT_S);
    let task =
        Task { call, command, script: &script, limit: Duration::from_secs(seconds.min(MAX_TIMEOUT_S)) };
    let result = task.run(sandbox).await?;
    Ok(ToolResult { waited: task.waits_for_job(), ..result })
}

/// A command in the foreground that may run.
struct Task<'a> {
    call: &'a Arc<Call>,
    command: &'a str,
    script: &'a Script,
    limit: Duration,
}

impl Task<'_> {
    /// If the sandbox seems to have stopped it, the user may let it run again outside.
    async fn run(&self, sandbox: Option<Sandbox>) -> Result<ToolResult> {
        let (stop, output) = self.attempt(sandbox.clone()).await?;
        let failed = matches!(stop, Stop::Ended(_)) && !stop.succeeded();
        // One that only reads may well print the same words, from a log or from source code.
        let suspect = sandbox.filter(|_| !self.script.is_read_only());
        let serving = !self.call.toolbox.jobs.list().is_empty();
        let limits = suspect.and_then(|sandbox| sandbox.explain(&output.text, failed, serving));
        let mut first = result(&stop, output);
        let Some(limits) = limits else { return Ok(first) };
        first.text += &format!("\n[The sandbox may have blocked this: it {limits}.]");
        if !failed {
            first.text += "\n[If so, run the blocked part alone: when it fails, the user is asked.]";
            return Ok(first);
        }
        let reason = format!("It failed in the sandbox, which {limits}; a yes runs it again outside.");
        let verdict = self.call.rights().to_leave_sandbox(self.script, &reason);
        if let Err(refusal) = self.call.ask(verdict, Subject::Command(self.command.to_owned())).await {
            first.text += &format!("\n[Not run again outside it: {}.]", refusal.why());
            return Ok(first);
        }
        let (stop, output) = self.attempt(None).await?;
        let mut second = result(&stop, output);
        second.text += "\n[The sandbox blocked a first try; the user let it run again outside.]";
        Ok(second)
    }

    async fn attempt(&self, sandbox: Option<Sandbox>) -> Result<(Stop, Output)> {
        let run = async {
            command::start(self.call, self.command, sandbox).await?.wait(self.call, Some(self.limit)).await
        };
        if self.script.is_read_only() { run.await } else { self.call.undoable(run).await }
    }

    fn waits_for_job(&self) -> bool {
        let polls = self
            .command
            .split_whitespace()
            .any(|word| ["sleep", "curl", "kill", "ps", "pgrep"].contains(&word));
        let reads =
            |job: &Job| self.command.contains(&*job.output.file_name().unwrap_or_default().to_string_lossy());
        self.script.only_waits() && self.call.toolbox.jobs.list().iter().any(|job| polls || reads(job))
    }
}

/// Where a command would run, and whether it may.
fn judge(call: &Call, command: &str) -> (Script, Option<Sandbox>, Verdict) {
    let (script, toolbox) = (Script::parse(command), &call.toolbox);
    let confined = call.rights().to_leave_sandbox(&script, "") != Verdict::Allow;
    let sockets = Vec::from_iter(toolbox.channel.lock().as_ref().map(Channel::socket));
    let sandbox =
        confined.then(|| toolbox.processes.sandbox(&toolbox.places, &call.settings, &sockets)).flatten();
    let verdict = call.rights().to_run(&script, sandbox.is_some());
    (script, sandbox, verdict)
}

async fn start_job(call: &Arc<Call>, command: &str, sandbox: Option<Sandbox>) -> Result<ToolResult> {
    let offline =
        sandbox.as_ref().and_then(Sandbox::network_limit).map(|limit| format!("\n[The sandbox {limit}.]"));
    let Job { id, output, .. } =
        call.toolbox.jobs.adopt(call, command, command::start(call, command, sandbox).await?)?;
    let started =
        format!("Started job {id}; end it with `kill {id}`. Its output goes to {}", output.display());
    Ok(told(started + &offline.unwrap_or_default()))
}

pub async fn run_for_user(call: &Arc<Call>, command: String) -> Result<ToolResult> {
    let (stop, output) = command::start(call, &command, None).await?.wait(call, None).await?;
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
