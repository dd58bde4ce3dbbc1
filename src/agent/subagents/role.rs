//! A sub-agent's settings: its parent's, narrowed by its type.

use anyhow::Result;

use crate::catalog::{Provider, newest};
use crate::message::ModelRef;
use crate::provider::catalog_models;
use crate::settings::{Assignment, BUILTIN_TOOLS, HandOver, Layers, Settings};
use crate::supplied::{AgentType, ModelChoice};

/// Claude Code's names for the newest model of a family.
const ALIASES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];

pub(super) struct Role {
    pub agent_type: AgentType,
    /// It stays when the parent switches to another.
    pub model: ModelRef,
}

impl Role {
    /// Also returns clauses for the user on what the type asks for and does not get.
    pub fn new(agent_type: &AgentType, parents: &ModelRef, settings: &Settings) -> (Self, Vec<String>) {
        let usual = settings.subagent_model.as_ref().unwrap_or(parents);
        let mut notes = agent_type.notes.clone();
        let model = match &agent_type.model {
            ModelChoice::Usual => usual.clone(),
            ModelChoice::Parents => parents.clone(),
            choice @ (ModelChoice::Named(name) | ModelChoice::Untrusted(name)) => {
                match (find_model(name, &parents.provider, settings), choice) {
                    (None, _) => {
                        notes.push(format!("{} has no model {name}, so it uses {parents}", parents.provider));
                        parents.clone()
                    }
                    (Some(_), ModelChoice::Untrusted(_)) => {
                        notes.push(format!(
                            "it uses {usual} until you accept its model {name} with `tiller trust`"
                        ));
                        usual.clone()
                    }
                    (Some(found), _) => found,
                }
            }
        };
        (Self { agent_type: agent_type.clone(), model }, notes)
    }

    pub fn layers(&self, parents: &Layers) -> Result<Layers> {
        let parents = parents.with_stand_in(None)?;
        let (settings, AgentType { tools, mode, max_steps, effort, .. }) =
            (parents.settings(), &self.agent_type);
        let tools = BUILTIN_TOOLS.iter().filter(|name| settings.allows_tool(name) && tools.admits(name));
        let mode = mode.map_or(settings.permission_mode, |mode| mode.min(settings.permission_mode));
        let steps = max_steps.map_or(settings.max_iterations, |steps| steps.min(settings.max_iterations));
        let assignments = [
            Assignment::model(&self.model),
            Assignment::of(&[HandOver::KEY], false),
            Assignment::of(&["tools"], Vec::from_iter(tools.copied())),
            Assignment::of(&["permission_mode"], toml::Value::try_from(mode)?),
            Assignment::of(&["max_iterations"], steps.get()),
            Assignment::of(
                &["reasoning_effort"],
                toml::Value::try_from(effort.unwrap_or(settings.reasoning_effort))?,
            ),
        ];
        assignments.iter().try_fold(parents.clone(), |layers, assignment| layers.with(assignment))
    }
}

/// `None` for a model of Claude's that the provider is not known to have. Any other id is taken at its word.
fn find_model(written: &str, provider: &str, settings: &Settings) -> Option<ModelRef> {
    let known = catalog_models(provider, settings).into_iter().map(|listing| listing.model);
    let known: Vec<ModelRef> = known.collect();
    if let Some(exact) = known.iter().find(|model| model.name == written) {
        return Some(exact.clone());
    }
    if let Ok(model) = written.parse::<ModelRef>()
        && Provider::names(settings).any(|name| name == model.provider)
    {
        return Some(model);
    }
    let lower = written.to_lowercase();
    // As in `sonnet[1m]`.
    let word = lower.split('[').next().unwrap_or_default();
    if ALIASES.contains(&word) {
        let family = known.iter().map(|model| model.name.as_str()).filter(|name| name.contains(word));
        return Some(ModelRef { provider: provider.to_owned(), name: newest(family)?.to_owned() });
    }
    (!word.starts_with("claude-"))
        .then(|| ModelRef { provider: provider.to_owned(), name: written.to_owned() })
}
