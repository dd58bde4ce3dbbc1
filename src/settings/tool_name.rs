//! The names that settings may use for built-in tools and for types of sub-agent.

use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// Known here so that a misspelt name is reported with its file and line.
pub const BUILTIN_TOOLS: &[&str] =
    &["read", "write", EDIT_TOOL, "grep", "glob", "bash", FETCH_TOOL, AGENT_TOOL];
pub const EDIT_TOOL: &str = "edit";
pub const FETCH_TOOL: &str = "fetch";
pub const AGENT_TOOL: &str = "agent";

pub const PATCH_TOOL: &str = "apply_patch";

pub const GENERAL_AGENT: &str = "general";
const LONGEST_AGENT_NAME: usize = 64;

/// `apply_patch` stands in for `edit`, under whose name settings and rules speak of it.
pub fn name_in_settings(tool: &str) -> &str {
    if tool == PATCH_TOOL { EDIT_TOOL } else { tool }
}

/// Letter case aside, and with Claude Code's name for the default.
pub fn agent_type_name(written: &str) -> String {
    match one_line(written, LONGEST_AGENT_NAME).to_lowercase() {
        name if name.is_empty() || name == "general-purpose" => GENERAL_AGENT.to_owned(),
        name => name,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ToolName(&'static str);

impl ToolName {
    pub fn all() -> Vec<Self> {
        BUILTIN_TOOLS.iter().copied().map(Self).collect()
    }

    pub fn new(name: &str) -> Option<Self> {
        BUILTIN_TOOLS.iter().copied().find(|known| *known == name).map(Self)
    }
}

impl<'de> Deserialize<'de> for ToolName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::new(&name).ok_or_else(|| Error::unknown_variant(&name, BUILTIN_TOOLS))
    }
}
