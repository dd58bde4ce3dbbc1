//! The usual stores of credentials, from `assets/credentials.toml`: where they are on this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::wildcard;
use crate::disk::read_text;
use crate::session::Store as Sessions;
use crate::settings::Places;
use crate::workspace::resolve;

/// The file explains each field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    pub name: String,
    paths: Vec<String>,
    holding: Vec<String>,
    shown: Vec<String>,
    pub signs: Vec<String>,
    pub(super) used_by: Vec<String>,
    pub(super) hosts: Vec<String>,
    pub(super) hosts_in: Vec<String>,
    pub(super) named_in: Vec<String>,
    sockets: Vec<String>,
    pub helper: Option<String>,
    pub stays_hidden: bool,
}

static STORES: LazyLock<Vec<Store>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        store: Vec<Store>,
    }
    toml::from_str::<File>(include_str!("../../assets/credentials.toml"))
        .map(|file| file.store)
        .unwrap_or_default()
});

/// A store that the user has. Its paths exist, and are resolved.
#[derive(Clone, Debug)]
pub struct Found {
    pub store: &'static Store,
    pub paths: Vec<PathBuf>,
    /// Inside `paths`.
    pub shown: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
}

impl Found {
    /// Blocks.
    pub fn all(places: &Places) -> Vec<Self> {
        let found = STORES.iter().map(|store| Self::of(store, places));
        found.filter(|found| !found.paths.is_empty() || !found.sockets.is_empty()).collect()
    }

    fn of(store: &'static Store, places: &Places) -> Self {
        let holds_secret = |path: &PathBuf| {
            store.holding.is_empty() || store.holding.iter().any(|part| text_of(path).contains(part))
        };
        let (mut paths, mut shown) = (existing(&store.paths, places), Vec::new());
        paths.retain(holds_secret);
        let listed =
            paths.iter().filter(|_| !store.shown.is_empty()).filter_map(|folder| folder.read_dir().ok());
        for entry in Vec::from_iter(listed.flatten().flatten()) {
            if store.shown.iter().any(|name| wildcard::matches(name, &entry.file_name().to_string_lossy())) {
                shown.push(entry.path());
            } else if entry.path().is_symlink() && entry.path().is_file() {
                paths.push(resolve(&entry.path()));
            }
        }
        // Whoever starts tiller inside one means to work there.
        paths.retain(|path| !places.project.starts_with(path));
        paths.sort();
        paths.dedup();
        shown.sort();
        Self { store, paths, shown, sockets: existing(&store.sockets, places) }
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        // Comparing bytes is far quicker than comparing parts, and a search asks this of every file.
        let may_start = |place: &PathBuf| {
            path.as_os_str().as_encoded_bytes().starts_with(place.as_os_str().as_encoded_bytes())
        };
        let is_in =
            |places: &[PathBuf]| places.iter().any(|place| may_start(place) && path.starts_with(place));
        is_in(&self.paths) && !is_in(&self.shown)
    }
}

/// Whether it is the log of one of this project's sessions, or another of its files.
pub(super) fn is_of_own_session(path: &Path, places: &Places) -> bool {
    Sessions::new(&places.data).folder_of_owner(path).is_some_and(|cwd| cwd.starts_with(&places.project))
}

/// What some files and variables hold, together. A bare name is a file of the project.
pub(super) fn texts_of(sources: &[String], places: &Places) -> String {
    let variables = sources.iter().filter_map(|source| env::var(source.strip_prefix('$')?).ok());
    let in_project =
        sources.iter().filter(|name| !name.starts_with(['~', '$'])).map(|name| places.project.join(name));
    let files = existing(sources, places).into_iter().chain(in_project);
    Vec::from_iter(variables.chain(files.map(|file| text_of(&file)))).join("\n")
}

/// Nothing for what is not a small, plain file.
pub fn text_of(path: &Path) -> String {
    path.is_file().then(|| read_text(path).ok()).flatten().unwrap_or_default()
}

fn existing(written: &[String], places: &Places) -> Vec<PathBuf> {
    let variable =
        |name: &str| env::var_os(name).into_iter().flat_map(|value| Vec::from_iter(env::split_paths(&value)));
    let mut paths = Vec::new();
    for path in written {
        let (start, rest) = path.split_once('/').unwrap_or((path, ""));
        let below = |base: PathBuf| if rest.is_empty() { base } else { base.join(rest) };
        match start {
            "~" => paths.extend(env::home_dir().map(below)),
            "$TILLER_DATA_DIR" => paths.push(below(places.data.clone())),
            _ => paths.extend(start.strip_prefix('$').into_iter().flat_map(variable).map(below)),
        }
        if let Some(rest) = path.strip_prefix("~/.config/") {
            paths.extend(variable("XDG_CONFIG_HOME").map(|base| base.join(rest)));
        }
    }
    // Most do not exist, which one call tells. `/dev/null` is a common way to say that there is none.
    paths.retain(|path| path.is_absolute() && !path.starts_with("/dev") && path.exists());
    paths.iter().map(|path| resolve(path)).collect()
}
