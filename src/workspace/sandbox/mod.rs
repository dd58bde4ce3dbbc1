//! What a sandboxed command may do. Each system has its own ways of holding it to that.

mod blocked;
mod git;

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Host, Located, System, resolve};
use crate::settings::{PermissionMode, Places, SandboxChoice, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

impl Kind {
    /// Those to try, the strongest first.
    pub fn candidates(choice: SandboxChoice) -> &'static [Self] {
        match choice {
            SandboxChoice::Auto => Host::SANDBOXES,
            SandboxChoice::Bubblewrap => &[Self::Bubblewrap],
            SandboxChoice::Landlock => &[Self::Landlock],
            SandboxChoice::None => &[],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

/// Commands share a sandbox for as long as this stays equal. Every path is resolved and exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    pub kind: Kind,
    pub(super) network: bool,
    pub(super) writable: Vec<PathBuf>,
    /// Exceptions within `writable`, which Landlock cannot make.
    pub(super) read_only: Vec<PathBuf>,
    /// The file of stored keys, which has to be hidden.
    pub(super) keys: Option<PathBuf>,
    /// That, and what deny rules name outside the project.
    pub(super) hidden: Vec<PathBuf>,
    /// Unix sockets outside the sandbox that commands may connect to.
    pub(super) sockets: Vec<PathBuf>,
    /// Of the exceptions: a mount covers a file, not its name, so a replaced file needs a new sandbox.
    /// With the time of birth, since a number is soon used again.
    inodes: Vec<(u64, Option<SystemTime>)>,
}

impl Sandbox {
    pub fn new(kind: Kind, places: &Places, settings: &Settings, sockets: &[PathBuf]) -> Self {
        let repository = git::Repository::at(&places.project);
        let mut work = vec![places.project.clone()];
        work.extend(repository.folders);
        work.extend(
            settings.sandbox.writable.iter().map(|folder| Located::new(&places.project, folder).real),
        );
        let mut read_only = vec![places.config.clone(), places.data.clone()];
        read_only.retain(|own| !places.project.starts_with(resolve(own)));
        let mut writable = vec!["/tmp".into()];
        writable.extend(env::var_os("TMPDIR").map(PathBuf::from).filter(|folder| folder.is_absolute()));
        if settings.permission_mode == PermissionMode::Plan { &mut read_only } else { &mut writable }
            .extend(work);
        read_only.extend(settings_folders(places));
        read_only.extend(repository.controls);

        let existing =
            |paths: &[PathBuf]| paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
        let (writable, mut read_only) = (existing(&writable), existing(&read_only));
        read_only.retain(|path| writable.iter().any(|folder| path.starts_with(folder)));
        let keys = places.keys_file().canonicalize().ok();
        let mut hidden = existing(&unreadable(places, settings));
        hidden.extend(keys.clone());
        let exceptions = read_only.iter().chain(&hidden).filter_map(|path| path.metadata().ok());
        let inodes = exceptions.map(|file| (file.ino(), file.created().ok())).collect();
        Self {
            kind,
            network: settings.sandbox.network,
            writable,
            read_only,
            keys,
            hidden,
            sockets: existing(sockets),
            inodes,
        }
    }

    /// The folders that have to exist to be made read-only.
    pub(super) fn mount_points(places: &Places) -> Vec<PathBuf> {
        let mut folders = settings_folders(places);
        folders.extend(
            git::Repository::at(&places.project).controls.into_iter().filter(|path| path.ends_with("hooks")),
        );
        folders
    }
}

/// Wherever the next start would look for the project's settings.
fn settings_folders(places: &Places) -> Vec<PathBuf> {
    places.root_to_cwd().iter().map(|folder| folder.join(".tiller")).collect()
}

/// The whole files and folders outside the project that a rule such as `read(~/.ssh)` denies.
fn unreadable(places: &Places, settings: &Settings) -> Vec<PathBuf> {
    let rules = settings.permissions.deny.iter().filter(|rule| rule.tool == "read");
    let patterns =
        rules.filter_map(|rule| rule.pattern.as_deref()).map(|pattern| pattern.trim_end_matches("/**"));
    let named = patterns
        .filter(|pattern| pattern.starts_with(['/', '~']))
        .map(|path| Located::new(&places.project, path).real);
    named.filter(|path| !path.starts_with(&places.project)).collect()
}
