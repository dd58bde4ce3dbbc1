//! The tools, their permissions, the sandbox and undo.

mod caches;
mod commands;
mod confinement;
pub mod documents;
mod fetch;
mod files;
mod git;
mod guards;
mod markers;
mod names;
mod network;
mod patch;
mod permissions;
mod programs;
pub mod sandbox;
mod search;
mod sharing;
mod slips;
mod undo;
mod users_shell;

use serde_json::json;

use crate::support::{Reply, available, call};

const YOLO: &[&str] = &["--yolo"];

fn read(path: &str) -> Reply {
    call("read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Reply {
    call("write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit", json!({ "path": path, "old_string": old, "new_string": new }))
}

fn background(command: &str) -> Reply {
    call("bash", json!({ "command": command, "background": true }))
}

/// The calls of these replies, in one.
fn together(replies: impl IntoIterator<Item = Reply>) -> Reply {
    Reply { calls: replies.into_iter().flat_map(|reply| reply.calls).collect(), ..crate::support::say("") }
}
