//! Finding the logs to add up.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::WalkBuilder;

use crate::session::UNDER_WAY;
use crate::session::import::{CHATS_FOLDER, SUBAGENTS_FOLDER, is_tiller_log};

/// Agents whose logs tiller does not read, and where in the home folder they keep them.
const OTHER_AGENTS: [(&str, &str); 6] = [
    ("Amp", ".local/share/amp/threads"),
    ("Cursor", ".cursor/projects"),
    ("Factory Droid", ".factory/sessions"),
    ("GitHub Copilot CLI", ".copilot/session-state"),
    ("OpenCode", ".local/share/opencode"),
    ("Qwen Code", ".qwen/projects"),
];

#[derive(Default)]
pub struct Logs {
    /// Largest first: of the files that share a request, the most complete one gets it.
    pub(super) files: Vec<PathBuf>,
    /// Why a part of a folder could not be searched.
    pub(super) errors: Vec<String>,
    pub(super) unread_agents: Vec<&'static str>,
}

impl Logs {
    /// Those of tiller, its experiments included, and of each agent that it reads.
    pub fn in_usual_places(data_dir: &Path) -> Self {
        let mut logs = Self::default();
        let experiments = data_dir.join("ab").read_dir().into_iter().flatten().flatten();
        let stores = experiments.map(|entry| entry.path()).chain([data_dir.to_owned()]);
        let home = env::home_dir();
        let folders = stores
            .map(|folder| folder.join("sessions"))
            .chain([data_dir.join(UNDER_WAY)])
            .chain(agent_folders(home.as_deref()));
        for folder in folders.filter(|folder| folder.is_dir()) {
            logs.search(&folder);
        }
        let has_logs = |place: &str| home.as_ref().is_some_and(|home| home.join(place).is_dir());
        logs.unread_agents
            .extend(OTHER_AGENTS.iter().filter(|(_, place)| has_logs(place)).map(|(name, _)| *name));
        logs.put_in_order()
    }

    pub fn at(paths: &[PathBuf]) -> Result<Self> {
        let mut logs = Self::default();
        for path in paths {
            if path.metadata().with_context(|| format!("cannot open {}", path.display()))?.is_dir() {
                logs.search(path);
            } else {
                logs.files.push(path.clone());
            }
        }
        Ok(logs.put_in_order())
    }

    fn search(&mut self, folder: &Path) {
        for entry in WalkBuilder::new(folder).standard_filters(false).follow_links(true).build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) && is_log(entry.path()) => {
                    self.files.push(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => self.errors.push(format!("cannot search {error}")),
            }
        }
    }

    fn put_in_order(mut self) -> Self {
        let all: BTreeSet<PathBuf> = self.files.drain(..).collect();
        let session_of =
            |folder: &Path| Some(folder.with_added_extension("jsonl")).filter(|log| all.contains(log));
        // Gemini CLI ends a chat's name with the start of its id, and names its sub-agents' folder by the whole.
        let short_id = |folder: &Path, id: &str| folder.join(id.chars().take(8).collect::<String>());
        let chats = all.iter().filter_map(|file| {
            let name = file.file_stem()?.to_str()?.strip_prefix("session-")?;
            Some(short_id(file.parent()?, name.rsplit('-').next()?))
        });
        let chats: BTreeSet<PathBuf> = chats.collect();
        let is_of_chat =
            |folder: &Path| Some(chats.contains(&short_id(folder.parent()?, folder.file_name()?.to_str()?)));
        // Other agents' sub-agents are read with their session. tiller's are billed in their parent's log.
        let is_side_folder = |folder: &Path| {
            session_of(folder).is_some_and(|log| is_tiller_log(&log))
                || is_of_chat(folder) == Some(true)
                || (folder.ends_with(SUBAGENTS_FOLDER) && folder.parent().and_then(session_of).is_some())
        };
        self.files =
            all.iter().filter(|file| !file.ancestors().skip(1).any(is_side_folder)).cloned().collect();
        self.files.sort_by_cached_key(|file| Reverse(file.metadata().map_or(0, |file| file.len())));
        self
    }
}

/// Gemini CLI used to write `session-*.json`. Codex compresses old logs, which are then reported as unread.
fn is_log(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_subagents = file.ancestors().nth(2).is_some_and(|folder| folder.ends_with(CHATS_FOLDER));
    let is_old_chat = (name.starts_with("session-") || is_subagents) && name.ends_with(".json");
    name.ends_with(".jsonl") || name.ends_with(".jsonl.zst") || is_old_chat
}

fn agent_folders(home: Option<&Path>) -> Vec<PathBuf> {
    let in_home = |places: &[&str]| Vec::from_iter(places.iter().filter_map(|place| Some(home?.join(place))));
    // The folders that a variable names, between commas, or else the usual ones.
    let moved = |variable: &str, usual: Vec<PathBuf>| match env::var(variable) {
        Ok(list) if !list.trim().is_empty() => {
            list.split(',').map(|folder| expand(folder.trim(), home)).collect()
        }
        _ => usual,
    };
    let below = |roots: Vec<PathBuf>, names: &[&str]| {
        Vec::from_iter(roots.iter().flat_map(|root| names.iter().map(|name| root.join(name))))
    };
    let claude = moved("CLAUDE_CONFIG_DIR", in_home(&[".claude", ".config/claude"]));
    let pi = moved("PI_CODING_AGENT_DIR", in_home(&[".pi/agent"]));
    let gemini = below(moved("GEMINI_CLI_HOME", in_home(&[""])), &[".gemini/tmp"]);
    let gemini_projects = gemini.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    [
        below(claude, &["projects"]),
        moved("PI_CODING_AGENT_SESSION_DIR", below(pi, &["sessions"])),
        below(moved("CODEX_HOME", in_home(&[".codex"])), &["sessions", "archived_sessions"]),
        below(gemini_projects.map(|project| project.path()).collect(), &[CHATS_FOLDER]),
    ]
    .concat()
}

fn expand(folder: &str, home: Option<&Path>) -> PathBuf {
    match (folder.strip_prefix("~/"), home) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.into(),
    }
}
