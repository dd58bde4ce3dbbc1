//! The user's files that a run is given: all own measures, and the instructions or skills that are under test.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::session::Origin;
use crate::settings::{Assignment, Layers, OwnMeasure, Places};
use crate::supplied::Supplied;
use crate::workspace::resolve;

/// Texts are kept with the plan, so that editing a file does not change an experiment under way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct OwnFiles {
    measures: BTreeMap<String, String>,
    /// Each with the name that the meter shows, the most general first.
    instructions: Vec<(String, String)>,
    /// By name: its folder, and the text of its `SKILL.md`.
    skills: BTreeMap<String, (PathBuf, String)>,
}

impl OwnFiles {
    pub fn gather(flag: &str, user: &Layers) -> Result<Self> {
        let path = Assignment::new(flag, "true").map(|switch| switch.path).unwrap_or_default();
        let is_tested = |table: &str, name: &str| {
            path.first().is_some_and(|first| first == table) && path.get(1).is_none_or(|one| one == name)
        };
        let (mut files, supplied) = (Self::default(), Supplied::load(user));
        for OwnMeasure { name, models, text, .. } in supplied.measures.iter() {
            files.measures.insert(name.clone(), format!("---\nmodels: {models:?}\n---\n{text}"));
        }
        if let Some(name) = path.get(1).filter(|_| flag.starts_with(OwnMeasure::KEY_PREFIX)) {
            ensure!(
                files.measures.contains_key(name),
                "there is no steering/{name}.md, so the arms would not differ"
            );
        }
        for section in supplied.sections {
            if section.origin == Origin::Instructions && is_tested("instructions", &section.name) {
                let body = section.text.split_once('\n').map_or("", |(_, body)| body).to_owned();
                files.instructions.push((section.name, body));
            }
        }
        for skill in supplied.skills.iter().filter(|skill| is_tested("skills", &skill.name)) {
            files.skills.insert(skill.name.clone(), (skill.folder().to_owned(), skill.text.clone()));
        }
        Ok(files)
    }

    /// `is_on` is the flag's value in this arm.
    pub fn lay(&self, places: &Places, is_on: bool) -> Result<()> {
        for (name, text) in &self.measures {
            write(&places.config.join(OwnMeasure::FOLDER).join(format!("{name}.md")), text)?;
        }
        if is_on && !self.instructions.is_empty() {
            let texts: Vec<_> = self.instructions.iter().map(|(_, text)| text.as_str()).collect();
            write(&places.config.join("AGENTS.md"), &texts.join("\n\n"))?;
        }
        // In the project, where the model's commands can reach a skill's scripts.
        for (source, text) in self.skills.values().filter(|_| is_on) {
            let folder = places.project_config().join("skills").join(source.file_name().unwrap_or_default());
            let files =
                ignore::WalkBuilder::new(source).standard_filters(false).follow_links(true).build().flatten();
            // A link in a project's skill must not bring in the user's other files.
            let inside = resolve(source);
            for file in
                files.filter(|file| file.path().is_file() && resolve(file.path()).starts_with(&inside))
            {
                let copy = folder.join(file.path().strip_prefix(source)?);
                fs::create_dir_all(copy.parent().unwrap_or(&folder))?;
                fs::copy(file.path(), copy)?;
            }
            write(&folder.join("SKILL.md"), text)?;
            write(&folder.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// For the arm that gets the user's instructions: a fixture's own, perhaps older, files of those names stay off.
    pub fn instead_of_flag(&self) -> Option<String> {
        let off: toml::Table =
            self.instructions.iter().map(|(name, _)| (name.clone(), false.into())).collect();
        (!off.is_empty()).then(|| Assignment::of(&["instructions"], off).to_string())
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
