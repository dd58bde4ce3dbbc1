//! The folders that tiller works in.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use directories::ProjectDirs;

use super::values::Borrow;

#[derive(Clone, Debug)]
pub struct Places {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cwd: PathBuf,
    /// The root of the repository around `cwd`, or else `cwd`.
    pub project: PathBuf,
    /// `None` for a run that is not the user's own, such as one of `tiller ab`.
    pub others: Option<OtherAgents>,
}

/// How far a saved rule reaches. A project takes in its linked worktrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldsFor {
    ThisProject,
    AllProjects,
}

/// Where the user's files for other agents lie.
#[derive(Clone, Debug)]
pub struct OtherAgents {
    pub claude: PathBuf,
    pub claude_state: PathBuf,
    pub codex: PathBuf,
    /// `~/.agents`, which several of them read.
    pub shared: PathBuf,
}

impl OtherAgents {
    fn find() -> Option<Self> {
        let home = env::home_dir()?;
        let named = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let claude = named("CLAUDE_CONFIG_DIR");
        Some(Self {
            claude_state: claude.as_ref().unwrap_or(&home).join(".claude.json"),
            claude: claude.unwrap_or(home.join(".claude")),
            codex: named("CODEX_HOME").unwrap_or(home.join(".codex")),
            shared: home.join(".agents"),
        })
    }
}

/// The folder that macOS suggests has a space in its path, which breaks the builds whose caches lie in it.
/// So it is used only where it exists already.
fn own_folder(usual: &Path, below_home: &str) -> PathBuf {
    let is_avoided = usual.ends_with("Application Support/tiller") && !usual.exists();
    env::home_dir().filter(|_| is_avoided).map_or(usual.to_owned(), |home| home.join(below_home))
}

impl Places {
    pub fn find() -> Result<Self> {
        Self::find_from(env::current_dir().context("cannot open the current folder")?)
    }

    pub fn find_from(cwd: PathBuf) -> Result<Self> {
        let platform = ProjectDirs::from("", "", "tiller");
        let folder = |variable: &str, usual: fn(&ProjectDirs) -> &Path, below_home: &str| {
            let named = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
            let folder = named.or_else(|| Some(own_folder(usual(platform.as_ref()?), below_home)));
            anyhow::Ok(path::absolute(
                folder.with_context(|| format!("there is no home folder; set {variable}"))?,
            )?)
        };
        let config = folder("TILLER_CONFIG_DIR", ProjectDirs::config_dir, ".config/tiller")?;
        let data = folder("TILLER_DATA_DIR", ProjectDirs::data_dir, ".local/share/tiller")?;
        Ok(Self { others: OtherAgents::find(), ..Self::at(config, data, cwd) })
    }

    pub fn at(config: PathBuf, data: PathBuf, cwd: PathBuf) -> Self {
        Self { config, data, project: Self::project_around(&cwd), cwd, others: None }
    }

    /// The root of the repository around a folder, or else the folder.
    pub fn project_around(folder: &Path) -> PathBuf {
        // A repository of dotfiles must not make the whole home folder the project.
        let home = env::home_dir();
        let mut around = folder.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
        around.find(|folder| folder.join(".git").exists()).unwrap_or(folder).to_owned()
    }

    /// What to call the project, if it is a folder that holds far more than a project.
    pub fn broad_folder(&self) -> Option<&'static str> {
        Self::broad_name(&self.project)
    }

    /// The same for any folder.
    pub fn broad_name(folder: &Path) -> Option<&'static str> {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        if folder.parent().is_none() {
            Some("the root folder")
        } else if home.as_deref() == Some(folder) {
            Some("your home folder")
        } else {
            home.filter(|home| home.starts_with(folder)).map(|_| "a folder that holds your home folder")
        }
    }

    /// The project's root, then each folder down to `cwd`.
    pub fn root_to_cwd(&self) -> Vec<&Path> {
        let mut folders: Vec<_> =
            self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.project)).collect();
        folders.reverse();
        folders
    }

    /// The `.tiller` folder nearest to `cwd`, or the place for one at the project's root. One with nothing in it
    /// but a `.gitignore`, which earlier releases could leave behind, does not count.
    pub fn project_config(&self) -> PathBuf {
        let is_used = |folder: &PathBuf| {
            folder.read_dir().into_iter().flatten().flatten().any(|entry| entry.file_name() != ".gitignore")
        };
        let mut nearest_first = self.root_to_cwd().into_iter().rev().map(|folder| folder.join(".tiller"));
        nearest_first.find(is_used).unwrap_or_else(|| self.project.join(".tiller"))
    }

    /// Where Claude Code would have been started: the nearest folder that holds `.claude` or `.tiller`.
    pub fn claude_root(&self) -> &Path {
        let has_settings =
            |folder: &&Path| folder.join(".claude").is_dir() || folder.join(".tiller").is_dir();
        self.root_to_cwd().into_iter().rfind(has_settings).unwrap_or(&self.project)
    }

    pub fn other_agents(&self, borrow: Borrow) -> Option<&OtherAgents> {
        self.others.as_ref().filter(|_| borrow == Borrow::All)
    }

    /// The project's folders of a name such as `.claude`, from its root down to `cwd`. One in the home folder is
    /// the user's.
    pub fn borrowed_folders(&self, name: &str, borrow: Borrow) -> Vec<PathBuf> {
        let home = env::home_dir();
        let folders = self.root_to_cwd().into_iter().filter(|folder| Some(*folder) != home.as_deref());
        folders
            .map(|folder| folder.join(name))
            .filter(|folder| borrow != Borrow::Off && folder.is_dir())
            .collect()
    }

    /// A path for people and models: relative, if it is below `cwd`.
    pub fn label(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd).unwrap_or(path).to_string_lossy().into_owned()
    }

    pub fn user_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn project_file(&self) -> PathBuf {
        self.project_config().join("config.toml")
    }

    pub fn project_id(&self) -> String {
        id_of(&self.project)
    }

    /// The checkout whose rules and trust the project shares, if it is a linked worktree.
    pub(super) fn main_checkout(&self) -> Option<PathBuf> {
        crate::git::main_checkout(&self.project)
    }

    /// Where "always" saves rules: outside the project, so that they cannot be committed.
    pub fn saved_rules_file(&self, holds: HoldsFor) -> PathBuf {
        self.rules_file_named(&match holds {
            HoldsFor::ThisProject => id_of(&self.main_checkout().unwrap_or_else(|| self.project.clone())),
            HoldsFor::AllProjects => "all".to_owned(),
        })
    }

    /// All that count. A worktree may have a file of its own, from before it shared its repository's.
    pub(super) fn saved_rules_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from(
            [HoldsFor::AllProjects, HoldsFor::ThisProject].map(|holds| self.saved_rules_file(holds)),
        );
        files.push(self.rules_file_named(&self.project_id()));
        files.dedup();
        files
    }

    fn rules_file_named(&self, name: &str) -> PathBuf {
        self.config.join("projects").join(format!("{name}.toml"))
    }

    /// Provider keys, kept apart from the settings so that those can be shared.
    pub fn keys_file(&self) -> PathBuf {
        self.config.join("keys.toml")
    }
}

/// A folder's name, and a hash of its path that tells it from others of that name.
fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_alphanumeric() || *c == '-').take(40).collect();
    format!("{name}-{}", &blake3::hash(folder.as_os_str().as_encoded_bytes()).to_hex()[..16])
}
