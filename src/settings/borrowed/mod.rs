//! The settings of Claude Code and Codex, read where they lie and turned into tiller's.

mod claude;
mod rules;
mod servers;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;

pub use rules::typed_rule;

use super::parse::Assignment;
use super::places::Places;
use super::survey::Survey;
use super::trust::{Claim, Trust};
use super::values::Borrow;
use crate::disk::read_text;

/// The weakest first. None of it has been checked for trust.
#[derive(Default)]
pub(super) struct Borrowed {
    pub items: Vec<Claim>,
    pub survey: Survey,
    disables_hooks: bool,
    disabled_servers: HashSet<String>,
}

/// A file that is being read.
struct Source {
    file: PathBuf,
    is_users: bool,
}

impl Borrowed {
    pub fn read(places: &Places, borrow: Borrow, trust: &Trust) -> Self {
        let mut all = Self::default();
        let user = |file| Source { file, is_users: true };
        let project = |file: PathBuf, survey: &mut Survey| {
            trust.may_open(&file, places, &mut survey.claims).then_some(Source { file, is_users: false })
        };
        let homes = places.other_agents(borrow);
        if let Some(homes) = homes {
            all.read_codex(&user(homes.codex.join("config.toml")));
            all.read_claude_state(&user(homes.claude_state.clone()), places);
            all.read_claude_settings(
                &user(homes.claude.join("settings.json")),
                &homes.claude,
                &places.cwd,
                places,
            );
        }
        for folder in places.borrowed_folders(".codex", borrow) {
            if let Some(source) = project(folder.join("config.toml"), &mut all.survey) {
                all.read_codex(&source);
            }
        }
        if borrow != Borrow::Off
            && let Some(source) = project(places.project.join(".mcp.json"), &mut all.survey)
        {
            all.read_mcp_json(&source);
        }
        // Git does not bring this one into a worktree.
        if let Some(main) = places.main_checkout().filter(|_| borrow != Borrow::Off)
            && let Some(source) = project(main.join(".claude/settings.local.json"), &mut all.survey)
        {
            all.read_claude_settings(&source, &places.project, &places.project, places);
        }
        for folder in places.borrowed_folders(".claude", borrow) {
            let root = folder.parent().unwrap_or(Path::new("/"));
            for name in ["settings.json", "settings.local.json"] {
                if let Some(source) = project(folder.join(name), &mut all.survey) {
                    all.read_claude_settings(&source, root, root, places);
                }
            }
        }
        all.items.retain(|item| match item.assignment.path.as_slice() {
            [table, _] if table == "hooks" => !all.disables_hooks,
            [table, name] if table == "mcp" => !all.disabled_servers.contains(name),
            _ => true,
        });
        all
    }

    fn offer(&mut self, source: &Source, path: &[&str], value: toml::Value) {
        let claim = Claim::new(Assignment::of(path, value), &source.file);
        self.items.push(Claim { is_users: source.is_users, ..claim });
    }
}

/// Editors let comments and trailing commas pass, and neither may cost a deny rule. An absent or empty file holds nothing.
fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let mut text = if path.is_file() { read_text(path)? } else { String::new() };
    json_strip_comments::strip(&mut text)?;
    Ok(if text.trim().is_empty() { T::default() } else { serde_json::from_str(&text)? })
}
