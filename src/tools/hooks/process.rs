//! One hook's process, under a supervisor, so that it does not outlive tiller.

use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::timeout;

use crate::text::duration;
use crate::workspace::{Ending, Handle, Launch, Lease, Streams};

/// Of each stream. The rest is read and dropped.
const MAX_BYTES: usize = 4 << 20;
/// For the streams to close. What the hook left running in the background may hold them open.
const LAST_WORDS: Duration = Duration::from_millis(100);

pub struct Printed {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

/// Marks the errors of a hook that never ran.
#[derive(Debug, thiserror::Error)]
#[error("it could not be started")]
pub struct Unstarted;

/// Dropping the future ends the hook, with all that it started. `supervisor` may block.
pub async fn run_process(
    supervisor: impl FnOnce() -> Result<Lease> + Send + 'static,
    launch: Launch,
    input: &str,
    limit: Duration,
) -> Result<Printed> {
    let input = format!("{input}\n");
    let start = move || {
        // A pipe and no socket, since some hooks open `/dev/stdin`.
        let ((their_input, mut stdin), (stdout, their_output)) = (io::pipe()?, io::pipe()?);
        // On a thread of its own, since a hook need not read its input.
        thread::Builder::new().spawn(move || stdin.write_all(input.as_bytes()))?;
        let streams = Streams { input: Some(their_input.into()), output: Some(their_output.into()) };
        let process = Arc::clone(&*supervisor()?).start(launch, streams)?;
        anyhow::Ok((Running(Some(process.handle)), stdout, process.output, process.ending))
    };
    let (mut running, stdout, stderr, ending) =
        tokio::task::spawn_blocking(start).await?.context(Unstarted)?;

    let (mut out, mut err) = (Vec::new(), Vec::new());
    let finish = async {
        let mut reading = pin!(async { tokio::join!(read(stdout, &mut out), read(stderr, &mut err)) });
        let mut ending = pin!(ending);
        tokio::select! {
            _ = &mut reading => ending.await,
            ending = &mut ending => {
                _ = timeout(LAST_WORDS, reading).await;
                ending
            }
        }
    };
    let Ok(ending) = timeout(limit, finish).await else { bail!("it was stopped after {}", duration(limit)) };
    running.0 = None;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(Printed { ending: ending.unwrap_or(Ending::Lost), stdout: text(&out), stderr: text(&err) })
}

async fn read(pipe: io::PipeReader, kept: &mut Vec<u8>) -> io::Result<()> {
    let (mut pipe, mut chunk) = (Receiver::from_owned_fd(pipe.into())?, vec![0; 1 << 16]);
    while let length @ 1.. = pipe.read(&mut chunk).await? {
        kept.extend(&chunk[..length.min(MAX_BYTES - kept.len())]);
    }
    Ok(())
}

struct Running(Option<Handle>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter().for_each(Handle::end);
    }
}
