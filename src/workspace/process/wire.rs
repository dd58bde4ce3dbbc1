//! What tiller and a supervisor say to each other. tiller speaks first, naming the sandbox if any.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::workspace::sandbox::Sandbox;

/// The first argument of a supervisor.
pub const SUPERVISE: &str = "--supervise";
const MESSAGE_LIMIT: u32 = 64 << 20;

/// The first message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub sandbox: Option<Sandbox>,
    /// Whether the caches have yet to take over what the user has.
    pub seeds_caches: bool,
    /// The user's limit, which tiller may have raised for itself.
    pub open_files: Option<u64>,
    /// Not looked for in a command's `PATH`, since it also runs hooks and servers, outside the sandbox.
    pub bash: Option<OsString>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub command: String,
    pub cwd: OsString,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with the pipe that the command prints to. Two more descriptors may follow, for its standard
    /// output and then its standard input.
    Start(Launch),
    /// Ends a command and all that it started.
    End {
        pid: u32,
    },
    /// The command goes on as a job, so what changes from now on may be the user's work.
    Release {
        pid: u32,
    },
    OpenSocket {
        ipv6: bool,
    },
    /// Asks what a command and its children listen on.
    ListListeners {
        pid: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// First, once the sandbox stands.
    Ready,
    Started {
        pid: u32,
    },
    /// Comes with the socket.
    Socket,
    Listeners(Vec<SocketAddr>),
    /// In place of another answer.
    Failed(String),
    /// No process is left. It comes before the news that the last command has ended.
    Idle,
    Ended {
        pid: u32,
        ending: Ending,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// The supervisor is gone.
    Lost,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exit status {status}"),
            Self::Signal(signal) => write!(f, "ended by signal {signal}"),
            Self::Lost => f.write_str("its supervisor was killed, so how it ended is unknown"),
        }
    }
}

pub fn send<T: Serialize>(mut socket: &UnixStream, message: &T, pipes: &[BorrowedFd]) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !pipes.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(pipes));
    }
    let length = (json.len() as u32).to_le_bytes();
    let sent = retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&length)], &mut control, SendFlags::empty()))?;
    socket.write_all(&[&length[sent..], &json].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::empty())
    })?;
    socket.read_exact(&mut length[got.bytes..])?;
    let pipes = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(pipes)) => pipes.collect(),
        _ => Vec::new(),
    };
    for pipe in &pipes {
        fcntl_setfd(pipe, FdFlags::CLOEXEC)?;
    }
    let length = u32::from_le_bytes(length);
    if length > MESSAGE_LIMIT {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut json = vec![0; length as usize];
    socket.read_exact(&mut json)?;
    Ok((serde_json::from_slice(&json)?, pipes))
}
