//! Which of its parent's tools a sub-agent gets.

use crate::message::MCP_PREFIX;
use crate::settings::{AGENT_TOOL, BUILTIN_TOOLS, name_in_settings};
use crate::text::list_items;

/// The tools of `explore`.
const READING: &[&str] = &["read", "grep", "glob", "fetch"];
/// Claude Code's names, in lower case, where they differ from tiller's.
const OTHER_NAMES: &[(&str, &str)] =
    &[("multiedit", "edit"), ("ls", "glob"), ("webfetch", "fetch"), ("task", AGENT_TOOL)];

/// A name that ends in `*` stands for all that start so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolChoice {
    /// All of them, when absent.
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
    only_reads: bool,
}

impl ToolChoice {
    /// From the fields `tools` and `disallowedTools`. What cannot be followed narrows the choice, and is noted.
    pub(super) fn parse(allowed: Option<&str>, denied: &str, notes: &mut Vec<String>) -> Self {
        let mut left_out = Vec::new();
        let mut allow = |written: &str| {
            let name = own_name(written).filter(|name| !written.contains('(') && name != AGENT_TOOL);
            left_out.extend(name.is_none().then(|| written.to_owned()));
            name
        };
        let allowed = allowed.map(|list| list_items(list).filter_map(&mut allow).collect());
        if !left_out.is_empty() {
            notes.push(format!("it gets no {}", left_out.join(", ")));
        }
        let narrow = list_items(denied).filter(|written| written.contains('('));
        notes.extend(narrow.map(|written| format!("{written} takes the whole tool away")));
        Self { allowed, denied: list_items(denied).filter_map(own_name).collect(), only_reads: false }
    }

    pub(super) fn only_reading(self) -> Self {
        Self { only_reads: true, ..self }
    }

    /// Sub-agents start no sub-agents.
    pub fn admits(&self, tool: &str) -> bool {
        let tool = name_in_settings(tool);
        let covers =
            |name: &String| name.strip_suffix('*').map_or(name == tool, |start| tool.starts_with(start));
        tool != AGENT_TOOL
            && (!self.only_reads || READING.contains(&tool))
            && self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(covers))
            && !self.denied.iter().any(covers)
    }
}

fn own_name(written: &str) -> Option<String> {
    let name = written.split('(').next()?;
    match name.strip_prefix(MCP_PREFIX) {
        Some(server) if !server.contains("__") && !server.ends_with('*') => Some(format!("{name}__*")),
        Some(_) => Some(name.to_owned()),
        None => {
            let name = name.to_lowercase();
            let own = OTHER_NAMES
                .iter()
                .find(|(other, _)| *other == name)
                .map_or(name_in_settings(&name), |(_, own)| own);
            (own == "*" || BUILTIN_TOOLS.contains(&own)).then(|| own.to_owned())
        }
    }
}
