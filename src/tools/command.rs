//! Starting a command and following its output.

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::Report;
use super::call::Call;
use crate::settings::Secrets;
use crate::text::duration;
use crate::workspace::{Capture, Ending, Handle, Launch, Output, Sandbox};

/// Nothing may wait for a person, and nothing needs colour.
const UNATTENDED: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    // Or what a script printed before its timeout would be lost in its buffer.
    ("PYTHONUNBUFFERED", "1"),
];
const PROMPTERS: [&str; 5] = ["GIT_ASKPASS", "SSH_ASKPASS", "SUDO_ASKPASS", "GPG_TTY", "GIT_SEQUENCE_EDITOR"];
const REDRAW: Duration = Duration::from_millis(80);
/// How long a command that was told to end may take to print its last words.
const LAST_WORDS: Duration = Duration::from_millis(400);
/// The most that a pipe holds.
const PIPE_BYTES: usize = 1 << 20;

pub struct Running {
    pub handle: Handle,
    pub ending: oneshot::Receiver<Ending>,
    pub stream: Stream,
}

pub struct Stream {
    pipe: pipe::Receiver,
    pub open: bool,
}

pub enum Stop {
    Ended(Ending),
    TimedOut(Duration),
    Interrupted,
}

impl Stop {
    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Ended(Ending::Exit(0)))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Ended(Ending::Exit(status)) => format!("[exit status {status}]"),
            Self::Ended(Ending::Signal(signal)) => format!("[ended by signal {signal}]"),
            Self::Ended(Ending::Lost) => "[its supervisor was killed, so how it ended is unknown]".to_owned(),
            Self::TimedOut(limit) => {
                format!(
                    "[timed out after {} and was ended; raise timeout, or set background]",
                    duration(*limit)
                )
            }
            Self::Interrupted => "[interrupted by the user]".to_owned(),
        }
    }
}

pub async fn start(call: &Arc<Call>, command: &str, sandbox: Option<Sandbox>) -> Result<Running> {
    let mut env = environment(&call.secrets);
    if let Some(channel) = &*call.toolbox.channel.lock() {
        env.extend(channel.admit(&call.id)?);
    }
    let launch = Launch { command: command.to_owned(), cwd: call.toolbox.places.cwd.clone().into(), env };
    let process = call.blocking(move |call| call.toolbox.processes.start(sandbox, launch)).await;
    let process = process.context("The command could not be started")?;
    let stream = Stream { pipe: pipe::Receiver::from_owned_fd(process.output.into())?, open: true };
    Ok(Running { handle: process.handle, ending: process.ending, stream })
}

pub fn environment(secrets: &Secrets) -> Vec<(OsString, OsString)> {
    let hidden = || secrets.variables().iter().map(String::as_str).chain(PROMPTERS);
    // A key is as secret under another name.
    let holds_key = |value: &str| secrets.redact(value) == "[redacted]";
    env::vars_os()
        .filter(|(name, value)| {
            !hidden().any(|hidden| name == hidden) && !value.to_str().is_some_and(holds_key)
        })
        .chain(UNATTENDED.map(|(name, value)| (name.into(), value.into())))
        .collect()
}

impl Running {
    /// Waits for the shell alone. A child that it leaves behind runs on, unheard.
    pub async fn wait(mut self, call: &Call, limit: Option<Duration>) -> Result<(Stop, Output)> {
        let mut capture = Capture::new(call.toolbox.output_path(), call.secrets.clone());
        let deadline = sleep(limit.unwrap_or(Duration::MAX));
        tokio::pin!(deadline);
        let (mut cut_short, mut redraw) = (None, None);
        let stop = loop {
            let stop = tokio::select! {
                ending = &mut self.ending => break cut_short.unwrap_or(Stop::Ended(ending.unwrap_or(Ending::Lost))),
                () = call.cancel.cancelled(), if cut_short.is_none() => Stop::Interrupted,
                () = &mut deadline => match cut_short {
                    Some(stop) => break stop,
                    None => Stop::TimedOut(limit.unwrap_or_default()),
                },
                chunk = self.stream.next(), if self.stream.open => {
                    capture = absorb(capture, chunk).await?;
                    redraw.get_or_insert(Instant::now() + REDRAW);
                    continue;
                }
                () = sleep_until(redraw.unwrap_or_else(Instant::now)), if redraw.is_some() => {
                    call.toolbox.report(Report::Output { call_id: call.id.clone(), tail: capture.last_lines() });
                    redraw = None;
                    continue;
                }
            };
            self.handle.end();
            cut_short = Some(stop);
            deadline.as_mut().reset(Instant::now() + LAST_WORDS);
        };
        let output = absorb(capture, self.stream.waiting()).await?.finish();
        // A child that printed to a closed pipe would die of it.
        tokio::spawn(async move { while !self.stream.next().await.is_empty() {} });
        Ok((stop, output))
    }
}

impl Stream {
    /// Empty at the end.
    pub async fn next(&mut self) -> Vec<u8> {
        while self.open && self.pipe.readable().await.is_ok() {
            let mut chunk = Vec::with_capacity(1 << 16);
            match self.pipe.try_read_buf(&mut chunk) {
                Ok(1..) => return chunk,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => break,
            }
        }
        self.open = false;
        Vec::new()
    }

    /// What is in the pipe now. Asks the kernel, since the runtime may not have heard of it yet.
    fn waiting(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(PIPE_BYTES);
        _ = rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut bytes));
        bytes
    }
}

/// Off the agent's thread, since it may write to a file.
pub async fn absorb(mut capture: Capture, chunk: Vec<u8>) -> Result<Capture> {
    let work = move || {
        capture.push(&chunk);
        capture
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}
