//! What a user or a project supplies as files: instructions, rules, skills, commands, measures, types of
//! sub-agent and scenarios. All of it is found and read by one [`Loader`]. Everything here blocks.

mod agent_types;
mod commands;
mod instructions;
mod loader;
mod markdown;
mod measures;
mod rules;
mod scenarios;
mod search;
mod skills;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use agent_types::{AgentType, ModelChoice};
pub use commands::Template;
pub use scenarios::ScenarioFile;
pub use search::Dialect;
pub use skills::explain_variables;

use crate::context::skill_sections;
use crate::session::Section;
use crate::settings::{Layers, OwnMeasure, Survey};
use crate::workspace::walker;
use commands::CustomCommand;
use instructions::Instructions;
use loader::Loader;
use rules::RuleFile;
use skills::Skill;

/// The files as they were at a session's start, or at its last reload.
#[derive(Debug, Default)]
pub struct Supplied {
    /// For the system prompt: the list of skills, then the instructions, the most general first.
    pub sections: Vec<Section>,
    pub skills: Vec<Skill>,
    pub measures: Arc<[OwnMeasure]>,
    pub agent_types: BTreeMap<String, AgentType>,
    /// What became of each file, the settings' too.
    pub survey: Survey,
    rules: Vec<RuleFile>,
}

impl Supplied {
    pub fn load(layers: &Layers) -> Self {
        let loader = &mut Loader::new(layers);
        loader.survey = layers.survey();
        let (measures, agent_types) = (measures::load(loader), agent_types::load(loader));
        let (rules, mut instructions) = (rules::load(loader), Instructions::default());
        instructions.add_users(loader);
        for folder in layers.places().root_to_cwd() {
            instructions.add_folder(loader, folder);
        }
        for rule in rules.iter().filter(|rule| rule.holds_everywhere()) {
            instructions.add_rule(loader, rule);
        }
        let skills = skills::load(loader);
        let listed = skills.iter().filter(|skill| skill.is_for_model);
        let mut sections =
            skill_sections(listed.map(|skill| [&*skill.name, &skill.label, &skill.description]));
        sections.extend(instructions.sections);
        Self { sections, skills, measures, agent_types, survey: std::mem::take(&mut loader.survey), rules }
    }

    /// The instructions that hold for these files besides `general`, which the system prompt has.
    pub fn for_files(
        &self,
        layers: &Layers,
        files: &[PathBuf],
        general: &[Section],
    ) -> (Vec<Section>, Survey) {
        let folders =
            files.iter().filter_map(|file| if file.is_dir() { Some(&**file) } else { file.parent() });
        let rules = self.rules.iter().filter(|rule| files.iter().any(|file| rule.covers(file)));
        let mut loader = Loader::new(layers);
        let sections = load_later(&mut loader, &folders.collect(), rules, general);
        (sections, loader.survey)
    }
}

/// Each folder and rule is loaded apart, since the same words in another place are no repetition.
fn load_later<'a>(
    loader: &mut Loader,
    folders: &BTreeSet<&Path>,
    rules: impl Iterator<Item = &'a RuleFile>,
    general: &[Section],
) -> Vec<Section> {
    let (layers, places) = (loader.layers, loader.layers.places());
    let is_below = |folder: &&Path| folder.starts_with(&places.project) && !places.cwd.starts_with(folder);
    let folders =
        BTreeSet::from_iter(folders.iter().flat_map(|folder| folder.ancestors().take_while(is_below)));
    // `.claude/CLAUDE.md` belongs to the folder above.
    let has_own =
        |folder: &&Path| !folder.ends_with(".claude") && !search::instructions_in(folder, layers).is_empty();
    let mut by_folder: Vec<(&Path, Vec<Section>)> = Vec::new();
    for folder in folders.into_iter().filter(has_own) {
        let above = by_folder.iter().filter(|(other, _)| folder.starts_with(other));
        let above = Vec::from_iter(general.iter().chain(above.flat_map(|(_, sections)| sections)).cloned());
        let mut instructions = Instructions::below(&above);
        instructions.add_folder(loader, folder);
        by_folder.push((folder, instructions.sections));
    }
    let mut sections = Vec::from_iter(by_folder.into_iter().flat_map(|(_, sections)| sections));
    for rule in rules {
        let mut instructions = Instructions::below(general);
        instructions.add_rule(loader, rule);
        sections.extend(instructions.sections);
    }
    // Several may import one file.
    let mut names = BTreeSet::new();
    sections.retain(|section| names.insert(section.name.clone()));
    sections
}

/// Read afresh, so that an edit counts at once.
pub fn custom_commands(layers: &Layers) -> BTreeMap<String, CustomCommand> {
    let loader = &mut Loader::new(layers);
    let skills = skills::load(loader);
    commands::load(loader, &skills)
}

pub fn custom_command(name: &str, layers: &Layers) -> Option<CustomCommand> {
    let mut all = custom_commands(layers);
    all.remove(name).or_else(|| all.into_values().find(|command| command.other_name.as_deref() == Some(name)))
}

/// These layers, knowing the measures that `measures` can switch.
pub fn with_measures(layers: &Layers) -> Result<Layers> {
    layers.with_measures(measures::load(&mut Loader::new(layers)))
}

/// Takes in the files that load only when they are needed, for which it walks the project.
pub fn survey(layers: &Layers) -> Survey {
    let Supplied { sections, skills, survey, rules, .. } = Supplied::load(layers);
    let mut loader = Loader::new(layers);
    loader.survey = survey;
    commands::load(&mut loader, &skills);
    let places = layers.places();
    let walk = places.broad_folder().is_none().then(|| walker(&places.project).build().flatten());
    let folders =
        walk.into_iter().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
    let folders = Vec::from_iter(folders.map(ignore::DirEntry::into_path));
    let later_rules = rules.iter().filter(|rule| !rule.holds_everywhere());
    load_later(&mut loader, &folders.iter().map(PathBuf::as_path).collect(), later_rules, &sections);
    loader.survey
}
