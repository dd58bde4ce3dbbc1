//! The types of sub-agent: the two that are built in, and those that Markdown files in Claude Code's format add.

mod agent_type;
mod tool_choice;

use std::collections::BTreeMap;

pub use self::agent_type::{AgentType, ModelChoice};
use super::loader::Loader;
use super::search::{Kind, Owner};
use crate::settings::Assignment;

/// By name. Of two with one name, the later in the search order counts.
pub(super) fn load(loader: &mut Loader) -> BTreeMap<String, AgentType> {
    let mut from_files = BTreeMap::new();
    for file in loader.find(Kind::AgentTypes) {
        let Some(text) = loader.text(&file) else { continue };
        match AgentType::parse(&text, &file.stem()) {
            Ok(one) => drop(from_files.insert(one.name.clone(), (one, file))),
            Err(why) => loader.skip(&file, why),
        }
    }
    let built_in = [AgentType::GENERAL, AgentType::EXPLORE].map(AgentType::built_in);
    let mut types = BTreeMap::from(built_in.map(|one| (one.name.clone(), one)));
    for (name, (mut one, file)) in from_files {
        if let ModelChoice::Named(model) = &one.model
            && file.owner == Owner::Project
            && !loader.claim(Assignment::of(&["agents", &name, "model"], model.as_str()), &file.path)
        {
            one.model = ModelChoice::Untrusted(model.clone());
        }
        let clauses = Vec::from_iter([format!("the sub-agent {name}")].into_iter().chain(one.notes.clone()));
        loader.survey.used(&file.path, clauses.join("; "));
        types.insert(name, one);
    }
    types
}
