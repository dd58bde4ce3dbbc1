//! One headless turn of tiller, as a script would run it.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::attempt::{GRACE, RunAttempt};
use crate::settings::Places;
use crate::workspace::{Host, System};

/// The exit status for wrong usage or configuration, which no other run would get past either.
const MISUSE: i32 = 2;

pub(super) struct Child<'a> {
    pub attempt: &'a RunAttempt,
    pub places: &'a Places,
    /// `KEY=VALUE`
    pub assignments: Vec<String>,
    pub yolo: bool,
    pub timeout_s: u32,
    pub cancel: &'a CancellationToken,
}

pub(super) struct ChildTurn {
    pub answer: String,
    pub timed_out: bool,
    /// What it wrote to stderr.
    pub complaint: String,
}

/// The last line of `stream-json`.
#[derive(Deserialize)]
struct LastLine {
    result: String,
}

impl Child<'_> {
    pub async fn turn(&self, prompt: &str, continues: bool) -> Result<ChildTurn> {
        let mut child = self.command(continues)?.spawn().context("cannot start a run")?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("a run ended at once")?;
        self.attempt.note_process(pid)?;
        if let Some(mut input) = child.stdin.take() {
            // A run that refuses to start says why on stderr.
            _ = input.write_all(prompt.as_bytes()).await;
        }
        let mut ending = std::pin::pin!(child.wait_with_output());
        let limit = sleep(Duration::from_secs(self.timeout_s.into()));
        let (output, timed_out) = tokio::select! {
            output = &mut ending => (output?, false),
            slept = self.cancel.run_until_cancelled(limit) => {
                _ = kill_process(pid, Signal::TERM);
                (timeout(GRACE, ending).await.context("a run did not end when it was told to")??, slept.is_some())
            }
        };
        let complaint = String::from_utf8_lossy(&output.stderr).trim().replace("tiller: ", "");
        ensure!(output.status.code() != Some(MISUSE), "a run could not start: {complaint}");

        let mut lines = output.stdout.rsplit(|byte| *byte == b'\n');
        let last: Option<LastLine> = lines.find_map(|line| serde_json::from_slice(line).ok());
        Ok(ChildTurn { answer: last.map(|line| line.result).unwrap_or_default(), timed_out, complaint })
    }

    fn command(&self, continues: bool) -> Result<Command> {
        let Places { config, data, cwd, .. } = self.places;
        let mut command = Command::new(Host::installed_program()?);
        // If the experiment is killed, the next line of the stream finds the pipe closed, which ends the run.
        command.args(["-p", "--output-format", "stream-json"]);
        command.args(self.assignments.iter().map(|assignment| format!("--set={assignment}")));
        command.args(self.yolo.then_some("--yolo")).args(continues.then_some("--continue")).arg("-");
        command
            .current_dir(cwd)
            .env("PWD", cwd)
            .env("TILLER_CONFIG_DIR", config)
            .env("TILLER_DATA_DIR", data);
        command.env("GIT_CEILING_DIRECTORIES", cwd.parent().unwrap_or(cwd));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, so that Ctrl+C reaches the experiment alone, which then ends its runs.
        command.process_group(0).kill_on_drop(true);
        Ok(command)
    }
}
