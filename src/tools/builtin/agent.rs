//! The `agent` tool.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::message::{ToolKind, ToolSpec};
use crate::settings::{AGENT_TOOL, agent_type_name};
use crate::supplied::AgentType;
use crate::tools::action::{Action, Task};
use crate::tools::tool::Tool;

#[derive(Deserialize)]
struct Input {
    prompt: String,
    #[serde(default, rename = "type")]
    agent_type: String,
}

pub fn tool() -> Tool {
    Tool::new(agent_spec([]), plan)
}

/// With a line for each type that a file adds.
pub fn agent_spec<'a>(types: impl IntoIterator<Item = &'a AgentType>) -> ToolSpec {
    let description =
        "Give a long search or subtask to a sub-agent. It sees only your prompt; you get only its report.";
    let added = types.into_iter().filter(|one| !one.description.is_empty());
    let added: String = added.map(|one| format!("\n{}: {}", one.name, one.description)).collect();
    let parameters = json!({
        "prompt": { "type": "string" },
        "type": { "type": "string", "description": format!("general (default), or explore (only reads){added}") },
    });
    ToolSpec::new(AGENT_TOOL, ToolKind::Delegate, description, parameters, &["prompt"])
}

fn plan(Input { prompt, agent_type }: Input) -> Result<Action> {
    ensure!(!prompt.trim().is_empty(), "Not run: the prompt is empty. Give the sub-agent its whole task.");
    Ok(Action::Delegate(Task { prompt, agent_type: agent_type_name(&agent_type) }))
}
