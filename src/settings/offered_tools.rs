//! Which built-in tools a model may call, and which it is told of.

use super::table::Settings;
use super::tool_name::{EDIT_TOOL, PATCH_TOOL, name_in_settings};
use super::values::EditFormat;
use crate::message::{ModelRef, ToolSpec};

/// Fragments of the names of model families that were trained on patches.
const PATCH_FAMILIES: &[&str] = &["gpt", "codex"];

impl Settings {
    /// Whether the model may call a built-in tool.
    pub fn allows_tool(&self, name: &str) -> bool {
        !self.switches_off(name_in_settings(name))
    }

    /// Without `write`, no other tool may create, move or delete a file in its place.
    pub fn allows_whole_files(&self) -> bool {
        !self.switches_off("write")
    }

    /// Keeps the tools that are switched on, with only one of the two ways to edit. The other still works.
    pub fn retain_offered(&self, tools: &mut Vec<ToolSpec>, model: Option<&ModelRef>) {
        let name = model.map(|model| model.name.to_lowercase()).unwrap_or_default();
        let patches = match self.edit_format {
            EditFormat::Auto => PATCH_FAMILIES.iter().any(|family| name.contains(family)),
            EditFormat::Replace => false,
            EditFormat::Patch => true,
        };
        let unused = if patches { EDIT_TOOL } else { PATCH_TOOL };
        // A list that comes from a log has only the one that was sent.
        let has_both = [EDIT_TOOL, PATCH_TOOL].iter().all(|name| tools.iter().any(|tool| tool.name == *name));
        tools.retain(|tool| self.allows_tool(&tool.name) && !(has_both && tool.name == unused));
    }
}
