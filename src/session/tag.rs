//! What the log records of each block that a request carried.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::EntryId;
use crate::text::estimate_tokens;

/// Equal tags stand for equal blocks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tag {
    pub origin: Origin,
    /// The tool, the instruction file or the section; empty for the messages of a person or a model.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub name: Arc<str>,
    /// The entry that the block comes from, and which part of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<(EntryId, usize)>,
    /// The text, unless it is the source's own ([`super::Entry::block_text`]).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Arc<str>>,
    /// An estimate, before calibration.
    pub tokens: u64,
    /// Estimated tokens of the source that a stub or a cut keeps out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<u64>,
}

impl Tag {
    /// For a block that no entry holds.
    pub fn of_text(origin: Origin, name: &str, text: Arc<str>) -> Self {
        let tokens = estimate_tokens(&text);
        Self { origin, name: name.into(), source: None, text: Some(text), tokens, left_out: None }
    }

    /// The entry of the tool result that this block stands for, whole or not.
    pub fn result(&self) -> Option<EntryId> {
        self.source.filter(|_| self.origin == Origin::ToolResults).map(|(id, _)| id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Tools,
    System,
    Instructions,
    Skills,
    /// A steering measure, by its setting's key.
    Measure(Arc<str>),
    User,
    Assistant,
    Reasoning,
    ToolResults,
    /// A compaction's summary, or the message that asks for one.
    Summary,
    /// Billed input that the log does not show, such as another agent's system prompt.
    Unrecorded,
}

impl Origin {
    /// What a person reads. [`Self::name`] is for JSON.
    pub fn title(&self) -> &'static str {
        match self {
            Self::Tools => "Tool definitions",
            Self::System => "System prompt",
            Self::Instructions => "Instructions",
            Self::Skills => "Skills",
            Self::Measure(_) => "Steering",
            Self::User => "Prompts",
            Self::Assistant => "Replies",
            Self::Reasoning => "Reasoning",
            Self::ToolResults => "Tool results",
            Self::Summary => "Summaries",
            Self::Unrecorded => "Not in the log",
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Tools => "tools",
            Self::System => "system",
            Self::Instructions => "instructions",
            Self::Skills => "skills",
            Self::Measure(key) => key,
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Reasoning => "reasoning",
            Self::ToolResults => "tool_results",
            Self::Summary => "summary",
            Self::Unrecorded => "unrecorded",
        }
    }
}
