//! Following a running command and its output.

use std::io::{ErrorKind, PipeReader};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use tokio::net::unix::pipe;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::text::duration;
use crate::tools::host_gate::HostGate;
use crate::workspace::{Capture, Ending, Handle, Host, Output, System};

const REDRAW: Duration = Duration::from_millis(80);
/// How long a command that was told to end may take to finish printing.
const GRACE: Duration = Duration::from_millis(400);
/// The most that a pipe holds.
const PIPE_BYTES: usize = 1 << 20;
/// What a new pipe holds.
const NEW_PIPE_BYTES: usize = 1 << 16;

pub struct Running {
    pub handle: Handle,
    pub ending: oneshot::Receiver<Ending>,
    pub stream: Stream,
}

pub struct Stream {
    pipe: pipe::Receiver,
    pub open: bool,
    is_wide: bool,
}

/// The time that a command spends waiting for the user's answer does not count.
pub struct TimeLimit<'a> {
    pub limit: Duration,
    pub gate: &'a HostGate,
    /// At the limit it goes on as a job, and is not ended.
    pub becomes_job: bool,
}

impl TimeLimit<'_> {
    fn left(&self, started: Instant) -> Duration {
        let elapsed = started.elapsed();
        (self.limit + self.gate.time_asking()).saturating_sub(elapsed)
    }
}

pub enum Waited {
    Ended(Exit, Output),
    /// With its output so far.
    StillRunning(Box<(Running, Capture)>, JobCause),
}

/// Why a command is a job.
#[derive(Clone, Copy, PartialEq)]
pub enum JobCause {
    Model,
    User,
    TimeLimit(Duration),
}

pub enum Exit {
    Ended(Ending),
    TimedOut(Duration),
    Interrupted,
}

impl Exit {
    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Ended(Ending::Exit(0)))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Ended(ending) => format!("[{ending}]"),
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

impl Running {
    pub fn new(handle: Handle, ending: oneshot::Receiver<Ending>, output: PipeReader) -> Result<Self> {
        let stream =
            Stream { pipe: pipe::Receiver::from_owned_fd(output.into())?, open: true, is_wide: false };
        Ok(Self { handle, ending, stream })
    }

    /// Waits for the shell alone. A child that it leaves behind runs on, unheard. `show` gets the last lines
    /// as they come.
    pub async fn wait(
        mut self,
        mut capture: Capture,
        limit: Option<TimeLimit<'_>>,
        cancel: &CancellationToken,
        to_background: &mut watch::Receiver<()>,
        show: impl Fn(String),
    ) -> Result<Waited> {
        let started = Instant::now();
        let allowed = limit.as_ref().map_or(Duration::MAX, |limit| limit.limit);
        let deadline = sleep(allowed);
        tokio::pin!(deadline);
        let (mut cut_short, mut redraw) = (None, None);
        let exit = loop {
            let exit = tokio::select! {
                ending = &mut self.ending => break cut_short.unwrap_or(Exit::Ended(ending.unwrap_or(Ending::Lost))),
                () = cancel.cancelled(), if cut_short.is_none() => Exit::Interrupted,
                Ok(()) = to_background.changed(), if cut_short.is_none() => {
                    return Ok(Waited::StillRunning(Box::new((self, capture)), JobCause::User));
                }
                () = &mut deadline => {
                    if let Some(exit) = cut_short {
                        break exit;
                    }
                    let left = limit.as_ref().map(|limit| limit.left(started)).unwrap_or_default();
                    if !left.is_zero() {
                        deadline.as_mut().reset(Instant::now() + left.max(REDRAW));
                        continue;
                    }
                    if limit.as_ref().is_some_and(|limit| limit.becomes_job) {
                        return Ok(Waited::StillRunning(Box::new((self, capture)), JobCause::TimeLimit(allowed)));
                    }
                    Exit::TimedOut(allowed)
                }
                chunk = self.stream.next(), if self.stream.open => {
                    capture = push_output(capture, chunk).await?;
                    redraw.get_or_insert(Instant::now() + REDRAW);
                    continue;
                }
                () = sleep_until(redraw.unwrap_or_else(Instant::now)), if redraw.is_some() => {
                    show(capture.last_lines());
                    redraw = None;
                    continue;
                }
            };
            self.handle.end();
            cut_short = Some(exit);
            deadline.as_mut().reset(Instant::now() + GRACE);
        };
        let output = push_output(capture, self.stream.waiting()).await?.finish();
        // A child that printed to a closed pipe would die of it.
        tokio::spawn(async move { while !self.stream.next().await.is_empty() {} });
        Ok(Waited::Ended(exit, output))
    }
}

impl Stream {
    /// Empty at the end.
    pub async fn next(&mut self) -> Vec<u8> {
        while self.open && self.pipe.readable().await.is_ok() {
            let mut chunk = Vec::with_capacity(PIPE_BYTES);
            match self.pipe.try_read_buf(&mut chunk) {
                // Each chunk costs two switches of thread, so a command that fills its pipe gets a wider one.
                Ok(read) if read > NEW_PIPE_BYTES / 2 && !self.is_wide => {
                    self.is_wide = true;
                    Host::widen_pipe(self.pipe.as_fd(), PIPE_BYTES);
                    return chunk;
                }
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
pub async fn push_output(mut capture: Capture, chunk: Vec<u8>) -> Result<Capture> {
    if chunk.is_empty() {
        return Ok(capture);
    }
    let work = move || {
        capture.push(&chunk);
        capture
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}
