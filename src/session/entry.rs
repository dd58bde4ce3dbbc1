//! The lines of a session log. These shapes are a promise: every later release reads them.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Attachment, Bill, EntryId, Guidance, Notice, Repair, Reply, Request, Rewrite, ScriptCall, Section,
    SideAnswer, SideQuestion, ToolResult, UserAction, UserMessage,
};
use crate::message::{Effort, Image, ModelRef};

/// The format that this release writes, and the newest that it reads. The log grows by optional fields, new
/// variants and new kinds of entry, which leave this number alone. Only a change of meaning would raise it.
pub const FORMAT: u32 = 1;

/// The first line of a log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub tiller_session: u32,
    pub id: String,
    pub cwd: PathBuf,
    pub created: Timestamp,
    /// For a fork, the session that its history began in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_in: Option<String>,
}

impl Header {
    /// What providers route a session by. A fork shares it, so that it finds its history in the cache.
    pub fn cache_key(&self) -> &str {
        self.began_in.as_ref().unwrap_or(&self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    /// The entry before this one on its branch. Only a rewind names another than the last.
    pub parent: Option<EntryId>,
    pub time: Timestamp,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    /// A setting changed on the screen, which outlasts a resume. The value is TOML.
    Setting {
        key: String,
        value: String,
    },
    /// Such a setting was taken back.
    Unset {
        path: Vec<String>,
    },
    /// The session's name from here on, on every branch.
    Named {
        name: String,
    },
    Rewrite(Rewrite),
    /// The instructions and skills as a reload found them, where it changed one that is switched off and so no setup.
    Reloaded {
        sections: Vec<Section>,
    },
    /// The model goes on with another effort. The history says so, and the setup stays as it is.
    Effort {
        effort: Effort,
    },
    User(UserMessage),
    /// Something that the user did and the model should know of.
    #[serde(rename = "aside")]
    UserAction(UserAction),
    Request(Request),
    Reply(Reply),
    SideQuestion(SideQuestion),
    SideAnswer(SideAnswer),
    /// Logged before a call runs, so that a crash leaves its outcome unknown rather than untried.
    ToolStarted {
        call_id: String,
    },
    Intent(Intent),
    ToolResult(ToolResult),
    ScriptCall(ScriptCall),
    Repair(Repair),
    Notice(Notice),
    Guidance(Guidance),
    /// Another model or effort has the turn from here on. The change to the request follows as an entry of its own.
    Shift {
        kind: Shift,
    },
    /// Of the sub-agent that a call started. It has a log of its own.
    Subagent {
        call_id: String,
        news: SubagentNews,
    },
    /// A line for the user alone.
    Remark {
        level: Level,
        text: String,
    },
    /// The job that a [`ToolResult`] names has ended in failure.
    JobFailed {
        job: u32,
    },
    TurnEnded {
        outcome: Outcome,
    },
    /// Written by a later release. It keeps its place on the branch, and its line stays as it is.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    HandOver,
    Escalate,
    /// To the user's own choice, which keeps the turn to its end.
    TakeBack,
    /// To that choice, since the turn has stopped.
    Return,
}

/// What is about to run, other than a call of the model's. Logged first, for the same reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Intent {
    /// Followed by a [`ScriptCall`].
    ScriptCall { script: String, name: String, arguments: String },
    /// The user's `!command`, followed by a [`UserAction`].
    Shell { command: String },
    /// The command of the `check` setting.
    Check { command: String },
    /// A command whose output a slash command puts into its prompt.
    Inline { command: String },
    /// Files are taken back or restored.
    Undo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum SubagentNews {
    /// `log` names its log, and is empty for another agent's.
    Started { name: String, model: ModelRef, log: String },
    /// A copy of the bill for `reply` in its log, so that one file has a session's whole cost.
    Billed { reply: EntryId, model: ModelRef, bill: Bill },
    Ended {
        outcome: Outcome,
        /// Its model, if that made a real call and did not only write calls as text.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        real_callers: Vec<ModelRef>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Interrupted,
    MaxIterations,
    MaxCost,
    /// A cap is set, and cannot hold for this model.
    NoPrice(ModelRef),
    /// With what happened and what to do.
    Failed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Done => "done",
            Self::Interrupted => "interrupted",
            Self::MaxIterations => {
                "the turn used all of its steps; raise max_iterations, or go on with /continue or a message"
            }
            Self::MaxCost => "the session reached its spending cap; raise max_cost_usd to go on",
            Self::NoPrice(model) => {
                return write!(
                    f,
                    "the price of {model} is unknown, so the cap max_cost_usd cannot hold; set `price` under \
                     [models.\"{model}\"], or `cap_needs_price = false` to go on uncounted"
                );
            }
            Self::Failed(reason) => reason,
        })
    }
}

impl Entry {
    /// The text of the block that `part` of this entry becomes, when nothing is left out of it.
    pub fn block_text(&self, part: usize) -> Option<Arc<str>> {
        match &self.body {
            Body::User(message) => Some(message.full_text().into()),
            Body::UserAction(UserAction { text, .. })
            | Body::ToolResult(ToolResult { text, .. })
            | Body::Guidance(Guidance { text, .. })
            | Body::Notice(Notice { text, .. }) => Some(text.as_str().into()),
            Body::Reply(reply) => reply.parts.get(part).map(|part| part.text().into()),
            _ => None,
        }
    }
}

impl Body {
    pub(super) fn images_mut(&mut self) -> Vec<&mut Image> {
        match self {
            Self::ToolResult(result) => result.images.iter_mut().collect(),
            Self::User(message) => (message.attachments.iter_mut())
                .filter_map(|attachment| match attachment {
                    Attachment::Image { image, .. } => Some(image),
                    Attachment::File { .. } => None,
                })
                .collect(),
            _ => Vec::new(),
        }
    }
}
