//! What tools do to the machine: paths, files, processes, the sandbox, its network and checkpoints.

mod descriptors;
mod files;
mod hard_links;
mod ignore_rules;
mod network;
mod output;
mod paths;
mod process;
mod sandbox;
mod scratch;
mod spelling;
mod system;
mod undo;

pub(crate) use crate::git;
pub use files::{FILE_LIMIT, content_hash, is_binary, open_regular, read_existing, walker};
pub use hard_links::unshare;
pub use network::{Destination, Gate, Network, Refused, Route, Server, Servers, tunnel_if_asked};
pub use output::{Capture, Output, as_displayed};
pub use paths::{Located, added_folders, resolve};
pub use process::{
    Ending, Handle, Launch, Lease, Processes, Streams, choose_sandbox, serve_if_supervisor, try_sandbox,
};
pub use sandbox::{
    AddedRemote, CommandRun, Exceptions, Kind as SandboxKind, SETTINGS_FOLDERS, Sandbox, Saved,
    is_harmless_setting, refused_localhost_port,
};
pub use scratch::Scratch;
pub use system::{Host, System};
pub use undo::{
    Checkpoints, FileWrite, Journal, Preview, Privacy, Restored, Review, SNAPSHOTS, recover_writes,
};
