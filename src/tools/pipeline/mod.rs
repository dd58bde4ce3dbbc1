//! The one way from an action to its result, for the model's calls, scripts' calls and the user's commands.

mod call_hooks;
mod changes;
mod checkpoint;
mod commands;
mod credentials;
mod edits;
mod hook_batch;
mod invocation;
mod markers;
mod prepared;
mod reads;
mod sandboxing;
mod stages;
mod users_shell;
mod watching;
mod web;

pub use invocation::{Caller, Invocation, Owner, Subagent};
pub use stages::{run, run_hooks};
