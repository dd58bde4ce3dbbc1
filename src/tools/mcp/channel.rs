//! How a script reaches the running agent's MCP connections: one line of JSON each way over a Unix
//! socket. Each command gets a token of its own, which also says whose call it is.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::disk::create_private_folder;
use crate::workspace::{Host, Scratch, System};

const SOCKET_VARIABLE: &str = "TILLER_SOCKET";
const TOKEN_VARIABLE: &str = "TILLER_TOKEN";
const MAX_REQUEST_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub enum ScriptRequest {
    Find { query: String },
    Call { tool: String, arguments: String },
}

/// What the script prints, as a success or as a failure.
pub type ScriptReply = Result<String, String>;

/// Serves the scripts of one command.
pub trait ScriptHandler: Send + Sync {
    fn handle(&self, request: ScriptRequest, cancel: CancellationToken) -> BoxFuture<'_, ScriptReply>;
}

/// By the token of each command.
type Handlers = Arc<Mutex<HashMap<String, Arc<dyn ScriptHandler>>>>;

/// The script's side.
pub fn send_to_agent(request: &ScriptRequest) -> Result<ScriptReply> {
    let (socket, token) = env::var_os(SOCKET_VARIABLE).zip(env::var(TOKEN_VARIABLE).ok()).context(
        "this works only in a command that tiller's model runs, in a session with MCP servers; see `tiller mcp list`",
    )?;
    let mut stream = std::os::unix::net::UnixStream::connect(socket).context("cannot reach the agent")?;
    let line = serde_json::to_string(&(token, request))? + "\n";
    ensure!(line.len() as u64 <= MAX_REQUEST_BYTES, "the arguments are over the limit of 16 MiB");
    stream.write_all(line.as_bytes()).map_err(|_| anyhow!("the agent hung up"))?;
    serde_json::from_reader(BufReader::new(stream)).context("the agent hung up")
}

pub struct Channel {
    folder: Scratch,
    /// Holds a link to this program. It lies where sandboxed commands cannot replace it.
    bin: PathBuf,
    handlers: Handlers,
    _listener: AbortOnDropHandle<()>,
}

impl Channel {
    pub fn open(session_folder: &Path) -> Result<Self> {
        let folder = Scratch::with_short_path()?;
        let listener = UnixListener::bind(socket_in(folder.path()))?;
        let bin = session_folder.join("bin");
        let handlers = Handlers::default();
        let served = handlers.clone();
        let listener = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(serve(stream, served.clone()))),
                    // Too many calls at once; the rest wait in the socket's queue.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                }
            }
        });
        Ok(Self { folder, bin, handlers, _listener: AbortOnDropHandle::new(listener) })
    }

    pub fn socket(&self) -> PathBuf {
        socket_in(self.folder.path())
    }

    /// The variables that let one command use the channel.
    pub fn admit(&self, handler: Arc<dyn ScriptHandler>) -> Result<[(OsString, OsString); 3]> {
        let (link, program) = (self.bin.join("tiller"), Host::installed_program()?);
        if fs::read_link(&link).ok().as_ref() != Some(&program) {
            create_private_folder(&self.bin)?;
            let _ = fs::remove_file(&link);
            symlink(program, link)?;
        }
        let mut secret = [0; 32];
        getrandom::getrandom(&mut secret).map_err(|error| anyhow!("{error}"))?;
        let token = blake3::Hash::from(secret).to_hex().to_string();
        self.handlers.lock().insert(token.clone(), handler);
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.bin.clone()].into_iter().chain(env::split_paths(&path)))?;
        Ok([
            (SOCKET_VARIABLE.into(), self.socket().into()),
            (TOKEN_VARIABLE.into(), token.into()),
            ("PATH".into(), path),
        ])
    }
}

fn socket_in(folder: &Path) -> PathBuf {
    folder.join("tools")
}

/// The agent's side.
async fn serve(mut stream: UnixStream, handlers: Handlers) -> Result<()> {
    // Another process of the user's could have read a token from a command's environment.
    let is_ours = stream.peer_cred()?.pid().is_some_and(Host::is_descendant);
    let (reading, mut writing) = stream.split();
    let mut reading = tokio::io::BufReader::new(reading.take(MAX_REQUEST_BYTES + 1));
    let mut line = String::new();
    reading.read_line(&mut line).await?;
    let (token, request): (String, ScriptRequest) = serde_json::from_str(&line)?;
    let handler = handlers.lock().get(&token).filter(|_| is_ours).cloned();
    let reply = if let Some(handler) = handler {
        let cancel = CancellationToken::new();
        let mut handling = handler.handle(request, cancel.clone());
        tokio::select! {
            reply = &mut handling => reply,
            // The script has ended, so nobody waits for the result.
            _ = reading.read_u8() => {
                cancel.cancel();
                handling.await
            }
        }
    } else {
        Err("only this agent's own commands may use its tools".to_owned())
    };
    Ok(writing.write_all(&serde_json::to_vec(&reply)?).await?)
}
