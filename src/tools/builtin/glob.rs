//! The `glob` tool.

use std::path::Path;

use anyhow::Result;
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::json;

use super::search::{Hits, Names, walk};
use crate::message::{ToolKind, ToolSpec};
use crate::session::ToolResult;
use crate::tools::action::Action;
use crate::tools::tool::Tool;

#[derive(Deserialize)]
struct Input {
    pattern: String,
    #[serde(default)]
    path: String,
}

pub fn tool() -> Tool {
    let description = "Find files by name.";
    let parameters = json!({
        "pattern": { "type": "string", "description": "Glob; without a slash, at any depth" },
        "path": { "type": "string", "description": "Default: the working folder" },
    });
    let spec = ToolSpec::new("glob", ToolKind::Read, description, parameters, &["pattern"]);
    Tool::new(spec, plan)
}

fn plan(Input { pattern, path }: Input) -> Result<Action> {
    let (folder, pattern) = split_outside(&pattern);
    let root = Path::new(&path).join(folder).to_string_lossy().into_owned();
    let names = Names::new(&pattern)?;
    let list = |_: &DirEntry, shown: &Path| Ok(Hits { lines: vec![shown.display().to_string()], total: 1 });
    Ok(Action::read(root, move |scope| {
        Ok(ToolResult::text(walk(scope, Some(&names), || list)?.describe("files", "No files.")))
    }))
}

/// A pattern that leads out of the folder says itself where the search starts.
fn split_outside(pattern: &str) -> (&str, String) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    match literal.rfind('/') {
        Some(slash) if ["/", "~/", "../"].iter().any(|start| pattern.starts_with(start)) => {
            (&pattern[..=slash], format!(".{}", &pattern[slash..]))
        }
        _ => ("", pattern.to_owned()),
    }
}
