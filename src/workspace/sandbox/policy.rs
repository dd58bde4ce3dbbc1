//! The folders, files and ports of a sandbox.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::caches::Cache;
use super::git::Repository;
use super::pnpm::{PnpmStore, STORE_VARIABLE};
use super::saved::Saved;
use crate::programs::temporary_folders;
use crate::settings::{PermissionMode, Places, Settings};
use crate::workspace::paths::{Located, added_folders, resolve};

pub const SETTINGS_FOLDERS: [&str; 3] = [".tiller", ".claude", ".agents"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

/// What the rules and the session change about the usual sandbox.
#[derive(Default)]
pub struct Exceptions {
    /// Unix sockets outside the sandbox that commands may connect to, or folders of them.
    pub sockets: Vec<PathBuf>,
    /// Likewise, ports of the machine's loopback.
    pub ports: Vec<u16>,
    /// What rules deny reading.
    pub hidden: Vec<PathBuf>,
    /// What stays readable inside that, since git tracks it.
    pub tracked: Vec<PathBuf>,
    /// What rules deny reading, but no kind of sandbox can hide.
    pub exposed: Vec<PathBuf>,
    /// Stores of credentials, which are hidden wherever the sandbox can do that.
    pub stores: Vec<PathBuf>,
    /// What stays readable inside a store.
    pub shown: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// The command runs git in a way that saves a remote, an upstream or a submodule.
    pub saves_git_config: bool,
}

/// Commands share a sandbox for as long as this stays equal. Every path is resolved and, unless it is
/// `watched` or the keys file, exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    pub kind: Kind,
    /// Whether the whole network is open, with no proxy.
    pub network: bool,
    /// That of plan mode: the project is not writable, and there is not even a proxy.
    pub is_sealed: bool,
    pub writable: Vec<PathBuf>,
    /// Exceptions within `writable`, which Landlock cannot make.
    pub read_only: Vec<PathBuf>,
    /// What a command must not change, but this kind cannot protect. Changes there are put back.
    pub watched: Vec<PathBuf>,
    /// Those of `watched` in which a change that runs no program stays.
    pub git_configs: Vec<PathBuf>,
    /// A file of stored keys or tokens, which has to be hidden.
    pub keys: Option<PathBuf>,
    /// The folder of the keys file, unless commands may write to it. A mount on the file alone would not cover
    /// the one that takes its name when a key is stored.
    pub keys_folder: Option<PathBuf>,
    /// The keys file, even if it is yet to be made, the stores of credentials, and `denied`.
    pub hidden: Vec<PathBuf>,
    /// Exceptions within `hidden`. The deepest path decides.
    pub shown: Vec<PathBuf>,
    /// What rules deny reading, as far as this kind can hide it.
    pub denied: Vec<PathBuf>,
    /// The rest of that.
    pub unhidden: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    /// Empty with a private loopback, where ports are relayed and can change without a new sandbox.
    pub ports: Vec<u16>,
    /// The ports of the machine's own servers, where commands may reach every other port of its loopback.
    pub foreign_ports: Option<Vec<u16>>,
    pub caches: Vec<Cache>,
    pub pnpm_store: Option<PnpmStore>,
    /// A mount or a rule covers a file, not its name, so a replaced file needs a new sandbox.
    /// With the time of birth, since a number is soon used again.
    inodes: Vec<(u64, Option<SystemTime>)>,
    /// Landlock hides a file by granting each of its neighbours, and bubblewrap does so in `keys_folder`. So a new
    /// neighbour needs a new sandbox too. These are the times at which those folders last changed.
    neighbours: Vec<SystemTime>,
}

impl Sandbox {
    pub fn new(kind: Kind, places: &Places, settings: &Settings, exceptions: &Exceptions) -> Self {
        let repository = Repository::at(&places.project);
        let mut work = [Self::work_folders(places, settings), repository.folders].concat();
        let mut added_controls = Vec::new();
        for folder in added_folders(settings, places) {
            let added = Repository::at(&folder);
            added_controls
                .extend(SETTINGS_FOLDERS.map(|name| folder.join(name)).into_iter().chain(added.controls));
            work.extend(added.folders);
        }
        let mut read_only = vec![places.config.clone(), places.data.clone()];
        read_only.retain(|own| !places.project.starts_with(resolve(own)));
        let mut writable = temporary_folders();
        let is_sealed = settings.permission_mode == PermissionMode::Plan;
        if is_sealed {
            read_only.extend(work);
        } else {
            writable.extend(work);
        }
        let is_ruled =
            |file: &PathBuf| is_below(file, &exceptions.read_only) || is_below(file, &exceptions.hidden);
        let mut git_configs = repository.controls.clone();
        git_configs.retain(|file| exceptions.saves_git_config && file.ends_with("config") && !is_ruled(file));
        let protected = [
            settings_folders(places),
            vec![places.user_file()],
            repository.controls,
            added_controls,
            exceptions.read_only.clone(),
        ]
        .concat();
        read_only.extend(protected.iter().filter(|path| !git_configs.contains(path)).cloned());

        let writable = existing(&writable);
        let is_writable = |path: &PathBuf| is_below(path, &writable);
        let can_hide = |path: &PathBuf| kind != Kind::Landlock || !is_writable(path);
        let (denied, mut unhidden): (Vec<_>, Vec<_>) =
            existing(&exceptions.hidden).into_iter().partition(can_hide);
        unhidden.extend(existing(&exceptions.exposed));
        // These folders have to be there before the first key or sign-in, which may come while a job runs.
        _ = fs::create_dir_all(&places.config);
        let keys_file = resolve(&places.keys_file());
        let keys = Some(keys_file.clone()).filter(|file| file.exists());
        let hidden_keys = Some(keys_file.clone()).filter(|file| keys.is_some() || can_hide(file));
        let sign_ins = places.make_sign_ins_folder().ok();
        let stores = existing(&exceptions.stores).into_iter().chain(sign_ins).filter(can_hide);
        let hidden: Vec<_> = stores.chain(denied.clone()).chain(hidden_keys).collect();
        let exposed_tokens = places.tokens_file().canonicalize().ok().filter(is_writable);
        let mut shown = existing(&exceptions.shown);
        shown.retain(|path| is_below(path, &hidden) && !hidden.contains(path) && !is_below(path, &denied));
        shown.extend(existing(&exceptions.tracked).into_iter().filter(|path| is_below(path, &denied)));
        let mut read_only = existing(&read_only);
        read_only.retain(|path| kind != Kind::Landlock && is_writable(path) && !is_below(path, &hidden));

        let keys_folder = keys_file.parent().map(Path::to_owned).filter(|folder| {
            kind == Kind::Bubblewrap && (!is_writable(folder) || read_only.contains(folder))
        });

        let mut watched: Vec<_> =
            protected.iter().chain(&unhidden).flat_map(|path| link_and_target(path)).collect();
        watched.retain(|path| is_writable(path) && !is_below(path, &read_only) && !is_below(path, &hidden));
        watched.sort();
        watched.dedup_by(|inner, outer| inner.starts_with(outer));

        let sockets = existing(&exceptions.sockets);
        let covered = [&writable, &read_only, &hidden, &shown, &sockets].into_iter().flatten();
        let files = covered.filter_map(|path| path.metadata().ok());
        let inodes = files.map(|file| (file.ino(), file.created().ok())).collect();
        let above =
            hidden.iter().filter(|_| kind == Kind::Landlock).flat_map(|path| path.ancestors().skip(1));
        let listed = BTreeSet::from_iter(above.chain(keys_folder.as_deref()));
        let times = listed.into_iter().map(|folder| folder.metadata()?.modified());
        let neighbours = times.flatten().collect();
        Self {
            kind,
            network: settings.sandbox.network && !is_sealed,
            is_sealed,
            writable,
            read_only,
            watched,
            git_configs,
            keys: exposed_tokens.or(keys),
            keys_folder,
            hidden,
            shown,
            denied,
            unhidden,
            sockets,
            ports: if kind == Kind::Bubblewrap { Vec::new() } else { exceptions.ports.clone() },
            foreign_ports: None,
            caches: Vec::new(),
            pnpm_store: None,
            inodes,
            neighbours,
        }
    }

    /// The project, and the folders that the user has opened to commands.
    fn work_folders(places: &Places, settings: &Settings) -> Vec<PathBuf> {
        let opened =
            settings.sandbox.writable.iter().map(|folder| Located::new(&places.project, folder).real);
        [places.project.clone()].into_iter().chain(opened).chain(added_folders(settings, places)).collect()
    }

    /// `written` are the files that the command plainly means to change.
    pub fn with_caches(
        self,
        places: &Places,
        overlay: bool,
        written: &[PathBuf],
        pnpm_store: Option<&Path>,
    ) -> Self {
        let mut caches = Cache::prepare_all(places, &self.writable, overlay, pnpm_store);
        // Laid over a hidden folder, an overlay would show it. And a write that is meant for the user's folder
        // would seem to succeed, so it is left to fail.
        let swallows = |cache: &Cache| written.iter().any(|file| file.starts_with(&cache.users));
        caches.retain(|cache| !cache.overlaid || !(is_below(&cache.users, &self.hidden) || swallows(cache)));
        let own = caches.iter().find(|cache| cache.variable == STORE_VARIABLE && !cache.overlaid);
        let pnpm_store = pnpm_store.map(|users| PnpmStore {
            users: users.into(),
            used: own.map_or(users, |cache| cache.own.as_path()).into(),
        });
        Self { caches, pnpm_store, ..self }
    }

    /// What rules or tiller protect, but this sandbox neither holds nor puts back. Blocks.
    pub fn unprotected(&self) -> Vec<PathBuf> {
        let too_large =
            self.watched.iter().filter(|path| !self.unhidden.contains(path) && Saved::is_too_large(path));
        self.unhidden.iter().chain(too_large).cloned().collect()
    }

    /// Whether no command can change the project or its repository. Landlock cannot hold that below `/tmp`.
    pub fn keeps_project(&self, places: &Places) -> bool {
        let folders = [Repository::at(&places.project).folders, vec![places.project.clone()]].concat();
        folders.iter().all(|folder| !is_below(folder, &self.writable) || is_below(folder, &self.read_only))
    }

    pub fn has_proxy(&self) -> bool {
        !self.network && !self.is_sealed
    }

    pub fn has_private_loopback(&self) -> bool {
        self.kind == Kind::Bubblewrap && !self.network
    }

    /// For a command that does not have them already.
    pub fn default_variables(&self) -> Vec<(&'static str, &'static str)> {
        let mut variables = Vec::new();
        if self.kind == Kind::Bubblewrap {
            // No hard link leads from one mount to another, and uv would warn of that at each install.
            variables.push(("UV_LINK_MODE", "copy"));
        }
        if self.is_sealed {
            // These keep a cache in the project, and fail where they cannot write it.
            variables.push(("PYTEST_ADDOPTS", "-W ignore::pytest.PytestCacheWarning"));
            variables.push(("RUFF_NO_CACHE", "true"));
        }
        variables
    }

    /// The caches that commands write to directly.
    pub fn cache_folders(&self) -> Vec<PathBuf> {
        self.caches.iter().filter(|cache| !cache.overlaid).map(|cache| cache.own.clone()).collect()
    }

    /// Only a folder that exists can be made read-only. git itself usually makes this one.
    pub fn create_hooks_folders(places: &Places) {
        for folder in Repository::at(&places.project).controls.iter().filter(|path| path.ends_with("hooks")) {
            _ = fs::create_dir(folder);
        }
    }
}

fn is_below(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// The same path twice, unless it is a link.
fn link_and_target(path: &Path) -> [PathBuf; 2] {
    let link = path.parent().zip(path.file_name()).map(|(folder, name)| resolve(folder).join(name));
    [link.unwrap_or_else(|| path.to_owned()), resolve(path)]
}

fn existing(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// Wherever tiller or another agent would look for the project's settings. They may not exist.
fn settings_folders(places: &Places) -> Vec<PathBuf> {
    let folders = places.root_to_cwd().into_iter();
    folders.flat_map(|folder| SETTINGS_FOLDERS.map(|name| folder.join(name))).collect()
}
