//! What the user said and did.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::message::Image;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The slash command that `text` was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typed: Option<String>,
    /// Joined a running turn instead of starting one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mid_turn: bool,
    /// Each is replaced by its output before the message is logged.
    #[serde(skip)]
    pub inline: Vec<InlineCommand>,
    /// Where in `text` their output stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InlineCommand {
    /// In the message's text.
    pub place: Range<usize>,
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Attachment {
    File { path: String, text: String },
    Image { path: String, image: Image },
}

impl UserMessage {
    pub const MAX_BYTES: usize = 16 << 20;
    /// How a message starts that calls a skill. Its path and a colon end the line.
    pub const SKILL_LEAD: &str = "Follow this skill, from ";

    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn skill_path(&self) -> Option<&str> {
        self.text.strip_prefix(Self::SKILL_LEAD)?.lines().next()?.strip_suffix(':')
    }

    /// The text as the model gets it, attached files included.
    pub fn full_text(&self) -> String {
        let mut full = self.text.clone();
        for attachment in &self.attachments {
            if let Attachment::File { path, text } = attachment {
                full += &format!("\n\n<file path={path:?}>\n{text}\n</file>");
            }
        }
        full
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.attachments.iter().filter_map(|attachment| match attachment {
            Attachment::Image { image, .. } => Some(image),
            Attachment::File { .. } => None,
        })
    }

    pub fn as_typed(&self) -> &str {
        self.typed.as_deref().unwrap_or(&self.text)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserAction {
    pub kind: UserActionKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserActionKind {
    /// A `!command` and its output.
    Shell,
    /// Files were taken back or restored.
    Undo,
}
