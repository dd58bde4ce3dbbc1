//! One type of sub-agent, and the reading of its file.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};

use super::tool_choice::ToolChoice;
use crate::message::Effort;
use crate::settings::{GENERAL_AGENT, PermissionMode, agent_type_name};
use crate::text::{front_matter, one_line};

/// Each description is sent with every request of the parent.
const MAX_DESCRIPTION: usize = 400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentType {
    /// In lower case.
    pub name: String,
    /// Empty for the two that are built in, which the tool itself describes.
    pub description: String,
    /// Takes the place of the base prompt, unless it is empty.
    pub prompt: String,
    pub tools: ToolChoice,
    pub model: ModelChoice,
    /// The most that it may have. The parent's mode is a limit too.
    pub mode: Option<PermissionMode>,
    pub max_steps: Option<NonZeroU32>,
    pub effort: Option<Effort>,
    /// Clauses for the user on what the file asks for and does not get.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ModelChoice {
    /// `subagent_model`, or else the parent's.
    #[default]
    Usual,
    Parents,
    /// An alias, an id or `PROVIDER/MODEL`.
    Named(String),
    /// Named by a project's file, and not yet accepted.
    Untrusted(String),
}

impl AgentType {
    pub const GENERAL: &str = GENERAL_AGENT;
    pub const EXPLORE: &str = "explore";

    pub fn built_in(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }.confined()
    }

    /// `file_stem` names a type that does not name itself.
    pub fn parse(text: &str, file_stem: &str) -> Result<Self> {
        let (mut fields, body) = front_matter(text);
        ensure!(
            !fields.is_empty(),
            "it does not start with a name and a description between two `---` lines"
        );
        fields.retain(|key, value| !key.starts_with('#') && !value.is_empty());
        let description = fields.remove("description").unwrap_or_default().replace("\\n", " ");
        ensure!(
            !description.trim().is_empty(),
            "it has no `description`, by which the model would choose it"
        );
        let mut take = |key: &str| fields.remove(key).map(|value| without_comment(&value).to_owned());
        let mut notes = Vec::new();
        let name = agent_type_name(&take("name").unwrap_or(file_stem.to_owned()));
        let (allowed, denied) = (take("tools"), take("disallowedTools").unwrap_or_default());
        let tools = ToolChoice::parse(allowed.as_deref(), &denied, &mut notes);
        let model = match take("model") {
            None => ModelChoice::Usual,
            Some(model) if model == "inherit" => ModelChoice::Parents,
            Some(model) => ModelChoice::Named(one_line(&model, 200)),
        };
        let mut ignored = Vec::new();
        let mode = known("permissionMode", take("permissionMode"), mode_named, &mut ignored);
        let max_steps = known("maxTurns", take("maxTurns"), |number| number.parse().ok(), &mut ignored);
        let effort = known("effort", take("effort"), effort_named, &mut ignored);
        ignored.extend(fields.keys().map(|key| format!("`{key}`")));
        if !ignored.is_empty() {
            notes.push(format!("tiller does not follow {}", ignored.join(", ")));
        }
        let (description, prompt) = (one_line(&description, MAX_DESCRIPTION), body.trim().to_owned());
        Ok(Self { name, description, prompt, tools, model, mode, max_steps, effort, notes }.confined())
    }

    /// A file may give `explore` another prompt or model, but never the right to change things.
    fn confined(self) -> Self {
        if self.name == Self::EXPLORE { Self { tools: self.tools.only_reading(), ..self } } else { self }
    }
}

fn without_comment(value: &str) -> &str {
    value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\''])
}

fn known<T>(
    key: &str,
    value: Option<String>,
    read: fn(&str) -> Option<T>,
    ignored: &mut Vec<String>,
) -> Option<T> {
    let value = value?;
    let read = read(&value);
    ignored.extend(read.is_none().then(|| format!("`{key}: {value}`")));
    read
}

fn mode_named(name: &str) -> Option<PermissionMode> {
    match name {
        "plan" => Some(PermissionMode::Plan),
        "default" | "ask" => Some(PermissionMode::Ask),
        "acceptEdits" | "auto" => Some(PermissionMode::Auto),
        _ => None,
    }
}

fn effort_named(name: &str) -> Option<Effort> {
    toml::Value::from(name).try_into().ok()
}
