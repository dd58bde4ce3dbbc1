//! What the tools tell the agent while they work.

use std::path::PathBuf;

use tokio::sync::oneshot;

use crate::session::{ScriptCall, ToolResult};

pub enum Report {
    /// The call runs once `logged` is answered, and not at all if it is dropped.
    Starting {
        call_id: String,
        logged: oneshot::Sender<()>,
    },
    /// The last lines that a running command has printed, without escape codes.
    Output {
        call_id: String,
        tail: String,
    },
    Question {
        question: Question,
        answer: oneshot::Sender<Answer>,
    },
    /// Exactly one for each call, in the order of the calls.
    Finished(ToolResult),
    ScriptCall(ScriptCall),
    /// The background jobs that are running, whenever that changes.
    Jobs(Vec<Job>),
    /// An MCP server became ready or failed.
    Servers,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub call_id: String,
    pub tool: String,
    /// Why tiller asks, as one sentence.
    pub reason: String,
    pub subject: Subject,
    /// The allow rules that "always" would save. Empty where no rule could cover the call.
    pub rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Command(String),
    /// A unified diff.
    Change {
        path: String,
        diff: String,
    },
    /// A path, or a call's arguments.
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    Always,
    /// With the user's reason for the model, which may be empty.
    No(String),
    /// Nobody is there to ask.
    Unattended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The process id, which is also that of its group.
    pub id: u32,
    pub command: String,
    pub output: PathBuf,
}
