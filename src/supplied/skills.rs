//! Skills: folders with a `SKILL.md`, which the model reads when it needs one and the user calls as a command.

use std::collections::BTreeMap;

use super::loader::{Found, Loader};
use super::search::Kind;
use crate::text::{front_matter, one_line};

const MAX_DESCRIPTION: usize = 1024;

#[derive(Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub label: String,
    pub text: String,
    pub(super) file: Found,
    pub(super) is_for_model: bool,
    pub(super) is_for_user: bool,
}

/// By name. Of two with one name, the later in the search order counts.
pub(super) fn load(loader: &mut Loader) -> Vec<Skill> {
    let mut skills = BTreeMap::new();
    for file in loader.find(Kind::Skills) {
        let Some(text) = loader.text(&file) else { continue };
        match Skill::parse(&file, text, loader.layers.places().label(&file.path)) {
            Some(skill) => drop(skills.insert(skill.name.clone(), skill)),
            None => loader.skip(&file, anyhow::anyhow!("it has no description and no text")),
        }
    }
    for skill in skills.values() {
        loader.survey.used(&skill.file.path, format!("the skill {}", skill.name));
    }
    skills.into_values().collect()
}

impl Skill {
    fn parse(file: &Found, text: String, label: String) -> Option<Self> {
        let (mut fields, body) = front_matter(&text);
        let folder = file.path.parent()?.file_name()?.to_string_lossy().into_owned();
        let description =
            fields.remove("description").or_else(|| body.trim().lines().next().map(str::to_owned))?;
        Some(Self {
            name: one_line(&fields.remove("name").unwrap_or(folder), 64),
            description: one_line(&description, MAX_DESCRIPTION),
            label,
            file: file.clone(),
            is_for_model: fields.get("disable-model-invocation").is_none_or(|value| value != "true"),
            is_for_user: fields.get("user-invocable").is_none_or(|value| value != "false"),
            text,
        })
    }

    pub fn folder(&self) -> &std::path::Path {
        self.file.path.parent().unwrap_or(&self.file.folder)
    }
}
