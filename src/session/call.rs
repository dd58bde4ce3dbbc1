//! What became of a call.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::message::Image;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    /// What the model is told.
    pub text: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub duration_ms: u64,
    /// The user said no to the call or to a part of it, for this reason, which may be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The call only waited for a background job that is still running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waited: bool,
    /// For a command, the lines of `text` that it printed. The others are tiller's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub printed_lines: Option<Range<usize>>,
    /// The background job that the command goes on as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<u32>,
    /// A unified diff of what the call changed, for the user alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What a command or an MCP tool changed, for the user alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<ChangedFiles>,
    /// The state of a file that the model now knows, and so may overwrite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<SeenFile>,
    /// More of them, from a call that changed several files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_seen: Vec<SeenFile>,
    /// The whole output, where `text` holds only a part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub full_output: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangedFiles {
    /// The first of them, relative to the project.
    pub paths: Vec<String>,
    pub total: usize,
    /// Unified, with a heading for each of `paths`.
    pub diff: String,
}

impl fmt::Display for ChangedFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = &self.paths[..self.paths.len().min(5)];
        write!(f, "changed {}", named.join(", "))?;
        match self.total.saturating_sub(named.len()) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(call_id: &str, text: impl Into<String>) -> Self {
        Self { call_id: call_id.to_owned(), text: text.into(), is_error: true, ..Self::default() }
    }

    /// The files that the call changed, as far as it names them.
    pub fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let lines = self.diff.as_deref().unwrap_or_default().lines();
        let edited = lines.clone().zip(lines.skip(1)).filter_map(|(old, new)| {
            let (old, new) = (old.strip_prefix("--- ")?, new.strip_prefix("+++ ")?);
            new.strip_prefix("b/").or(old.strip_prefix("a/"))
        });
        edited.chain(self.changed.iter().flat_map(|changed| &changed.paths).map(String::as_str))
    }

    /// What a command printed, without tiller's lines. For any other result, all of the text.
    pub fn printed(&self) -> String {
        let Some(lines) = &self.printed_lines else { return self.text.clone() };
        Vec::from_iter(self.text.lines().take(lines.end).skip(lines.start)).join("\n")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenFile {
    pub path: PathBuf,
    pub hash: String,
}

/// A tool that a script called through `tiller call`. Its result never enters the context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptCall {
    /// The call that ran the script.
    pub script: String,
    pub name: String,
    pub arguments: String,
    /// The start of the result.
    pub preview: String,
    pub is_error: bool,
    /// An estimate for the whole result.
    pub tokens: u64,
    pub duration_ms: u64,
}

/// A call was put right before it ran. The reply before this entry, or the script's call after it, has the new form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    /// What was wrong, each in a few words.
    pub slips: Vec<String>,
    /// The call as it was written.
    pub written: String,
    #[serde(default)]
    pub in_script: bool,
}

impl Repair {
    /// The setting that switches repairs, and under which they are counted.
    pub const MEASURE: &str = "repair_calls";
    /// The first slip of a reply whose calls were all made from its text.
    pub const TEXT_CALL: &str = "a call written as text";
}
