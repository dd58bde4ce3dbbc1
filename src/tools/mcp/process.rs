//! The process of a server that speaks over its standard streams.

use std::env;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use futures_util::future::{FutureExt, Shared};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::faults::Closed;
use crate::disk::absolute;
use crate::secrets::Secrets;
use crate::settings::McpServer;
use crate::text::strip_escapes;
use crate::tools::shell::{Exit, environment};
use crate::workspace::{Ending, Handle, Launch, Processes};

/// How much of a server's stderr is kept, to say why it failed.
const STDERR_TAIL_BYTES: usize = 300;

/// Dropping it ends the process.
pub struct Process {
    handle: Handle,
    ending: Shared<oneshot::Receiver<Ending>>,
    stderr_tail: watch::Receiver<Vec<u8>>,
}

impl Process {
    /// Under the supervisor, so that it does not outlive tiller.
    pub async fn start(
        processes: &Arc<Processes>,
        project: &Path,
        config: &McpServer,
        secrets: &Secrets,
    ) -> Result<(Self, tokio::net::UnixStream)> {
        let words = shlex::try_join(config.command.iter().chain(&config.args).map(String::as_str))?;
        let mut env = environment(secrets);
        env.extend(config.pass_env.iter().filter_map(|name| Some((name.into(), env::var_os(name)?))));
        env.extend(config.env.iter().map(|(name, value)| (name.into(), value.into())));
        let launch = Launch { command: format!("exec {words}"), cwd: folder(project, config)?.into(), env };
        let (ours, theirs) = UnixStream::pair()?;
        let processes = processes.clone();
        let started =
            tokio::task::spawn_blocking(move || processes.start_server(launch, theirs.into())).await??;

        let mut stderr = pipe::Receiver::from_owned_fd(started.output.into())?;
        let (words, stderr_tail) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                words.send_modify(|words| {
                    words.extend(&chunk[..length]);
                    words.drain(..words.len().saturating_sub(STDERR_TAIL_BYTES));
                });
            }
        });
        let process = Self { handle: started.handle, ending: started.ending.shared(), stderr_tail };
        ours.set_nonblocking(true)?;
        Ok((process, tokio::net::UnixStream::from_std(ours)?))
    }

    pub async fn ended(&self) {
        _ = self.ending.clone().await;
    }

    /// Adds how the process ended, and its last words, to what its client made of that.
    pub async fn explain(mut self, error: Error) -> Error {
        let ending = timeout(Duration::from_millis(200), self.ending.clone()).await;
        let reason = match ending.map(|ending| ending.map(|ending| Exit::Ended(ending).describe())) {
            Ok(Ok(exit)) if error.is::<Closed>() => format!("it ended {exit}"),
            Ok(Ok(exit)) => format!("{error:#}; it ended {exit}"),
            _ => format!("{error:#}"),
        };
        let _ = timeout(Duration::from_millis(50), self.stderr_tail.wait_for(|_| false)).await;
        let stderr_tail = strip_escapes(&String::from_utf8_lossy(&self.stderr_tail.borrow()));
        anyhow!("{reason} {}", stderr_tail.trim())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle.end();
    }
}

fn folder(project: &Path, config: &McpServer) -> Result<PathBuf> {
    let Some(cwd) = &config.cwd else { return Ok(project.to_owned()) };
    let folder = absolute(project, cwd);
    ensure!(folder.is_dir(), "its `cwd`, {}, is not a folder", folder.display());
    Ok(folder)
}
