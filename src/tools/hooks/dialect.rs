//! A call as scripts that were written for Claude Code expect it, and back.

use std::path::Path;

use serde_json::{Value, json};

use crate::supplied::AgentType;
use crate::tools::arguments::Arguments;
use crate::workspace::Located;

/// tiller's name, the foreign names with the usual one first, and the parameters whose names differ.
type Row = (&'static str, &'static [&'static str], &'static [(&'static str, &'static str)]);

const TOOLS: [Row; 8] = [
    ("bash", &["Bash"], &[("background", "run_in_background"), ("unsandboxed", "dangerouslyDisableSandbox")]),
    ("read", &["Read"], &[("path", "file_path")]),
    ("write", &["Write"], &[("path", "file_path")]),
    ("edit", &["Edit"], &[("path", "file_path")]),
    ("grep", &["Grep"], &[]),
    ("glob", &["Glob"], &[]),
    ("fetch", &["WebFetch"], &[]),
    ("agent", &["Agent", "Task"], &[("type", "subagent_type")]),
];

/// The names that a matcher may use, the first of which the hook is given, and the input.
pub fn foreign_call(tool: &str, arguments: &Arguments, cwd: &Path) -> (Vec<String>, Value) {
    let Some((_, names, renamed)) = TOOLS.iter().find(|row| row.0 == tool) else {
        return (vec![tool.to_owned()], arguments.clone().into());
    };
    let foreign = |(name, value): (&String, &Value)| {
        let value = match (name.as_str(), value) {
            ("path", Value::String(path)) => Located::new(cwd, path).real.to_string_lossy().into(),
            ("timeout", Value::Number(seconds)) => {
                seconds.as_u64().map(|seconds| seconds.saturating_mul(1000)).into()
            }
            _ => value.clone(),
        };
        (
            renamed
                .iter()
                .find(|(own, _)| own == name)
                .map_or(name.as_str(), |(_, foreign)| foreign)
                .to_owned(),
            value,
        )
    };
    let names = names.iter().chain([&tool]).map(|name| (*name).to_owned());
    (names.collect(), Value::Object(arguments.iter().map(foreign).collect()))
}

/// One file of a patch, as the call that would make the same change.
pub fn foreign_change(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> (Vec<String>, Value) {
    let (path, new) = (path.to_string_lossy(), String::from_utf8_lossy(new.unwrap_or_default()));
    let (names, input) = match old.map(String::from_utf8_lossy) {
        None => (["Write", "write", "apply_patch"], json!({ "file_path": path, "content": new })),
        Some(old) => (
            ["Edit", "edit", "apply_patch"],
            json!({ "file_path": path, "old_string": old, "new_string": new }),
        ),
    };
    (names.map(str::to_owned).into(), input)
}

/// From a hook's `updatedInput`.
pub fn own_arguments(tool: &str, input: Arguments) -> Arguments {
    let Some((_, _, renamed)) = TOOLS.iter().find(|row| row.0 == tool) else { return input };
    let own = |(name, value): (String, Value)| {
        let value = match value.as_u64() {
            Some(milliseconds) if name == "timeout" => milliseconds.div_ceil(1000).into(),
            _ => value,
        };
        (
            renamed
                .iter()
                .find(|(_, foreign)| *foreign == name)
                .map_or(name.clone(), |(own, _)| (*own).to_owned()),
            value,
        )
    };
    // A description is for Claude Code's screen.
    input.into_iter().filter(|(name, _)| name != "description").map(own).collect()
}

pub fn agent_type_names(own: &str) -> Vec<String> {
    let foreign = match own {
        AgentType::GENERAL => "general-purpose",
        AgentType::EXPLORE => "Explore",
        other => other,
    };
    vec![foreign.to_owned(), own.to_owned()]
}
