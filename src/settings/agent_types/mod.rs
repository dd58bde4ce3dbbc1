//! The types of sub-agent: two that are built in, and those of Markdown files in Claude Code's format.

mod agent_type;
mod tool_choice;

pub use agent_type::{AgentType, ModelChoice};
