//! pnpm writes the path of its store into `node_modules`, and refuses to work there with any other. So commands
//! are given the user's path where an overlay lies on it. Elsewhere that note is changed for as long as they run.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::disk::absolute;
use crate::settings::Places;
use crate::workspace::paths::resolve;

pub const STORE_VARIABLE: &str = "pnpm_config_store_dir";
/// Up to pnpm 10. npm warns of it, so only a command that has to do with pnpm gets it.
const OLD_STORE_VARIABLE: &str = "npm_config_store_dir";
pub const NOTE: &str = "node_modules/.modules.yaml";
/// So many of a command's words are tried as the folder of another project.
const MAX_WORDS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PnpmStore {
    /// As the user's pnpm spells it.
    pub users: PathBuf,
    /// The one that commands get.
    pub used: PathBuf,
}

impl PnpmStore {
    /// Where the user's pnpm has its store for this project. `usual_home` is this system's, below the home folder.
    pub fn of_user(places: &Places, usual_home: &str) -> Option<PathBuf> {
        let home = env::home_dir()?;
        let set = |name: &str| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        // A command can write the project's files, so they are believed only about a store that is there.
        let is_believed = |store: &PathBuf| {
            let mut versions = store.read_dir().into_iter().flatten().flatten();
            let is_store = versions.any(|version| version.path().join("files").is_dir());
            resolve(store).starts_with(&places.project)
                || (is_store && !resolve(store).starts_with(resolve(&places.data)))
        };
        let in_project = places.root_to_cwd().into_iter().rev().find_map(|folder| {
            let noted = named_store(&folder.join(NOTE), folder)
                .and_then(|version| Some(version.parent()?.to_owned()));
            let chosen = || {
                [".npmrc", "pnpm-workspace.yaml"]
                    .iter()
                    .find_map(|file| named_store(&folder.join(file), folder))
            };
            noted.filter(is_believed).or_else(|| chosen().filter(is_believed))
        });
        let chosen = || {
            let config = set("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("pnpm");
            let files = [config.join("config.yaml"), config.join("rc"), home.join(".npmrc")];
            files.iter().find_map(|file| named_store(file, &places.project))
        };
        let usual = || {
            let below_data = || set("XDG_DATA_HOME").map(|data| data.join("pnpm"));
            set("PNPM_HOME").or_else(below_data).unwrap_or(home.join(usual_home)).join("store")
        };
        Some(
            set(STORE_VARIABLE)
                .or(set(OLD_STORE_VARIABLE))
                .or(in_project)
                .or_else(chosen)
                .unwrap_or_else(usual),
        )
    }

    /// The notes that a command may read or write: in its folder, in those that it names, and above them.
    pub fn notes(&self, command: &str, cwd: &Path) -> BTreeSet<PathBuf> {
        if self.users == self.used {
            return BTreeSet::new();
        }
        let words = command.split(|c: char| c.is_whitespace() || ";&|()='\"".contains(c)).take(MAX_WORDS);
        let named = words.filter(|_| command.contains("pnpm")).map(|word| absolute(cwd, word));
        let folders = Vec::from_iter(named.chain([cwd.to_owned()]));
        folders.iter().flat_map(|folder| folder.ancestors()).map(|folder| folder.join(NOTE)).collect()
    }

    pub fn variables(&self, command: &str, cwd: &Path) -> impl Iterator<Item = (&str, &Path)> {
        let is_for_pnpm =
            command.contains("pnpm") || cwd.ancestors().any(|folder| folder.join("pnpm-lock.yaml").exists());
        [STORE_VARIABLE]
            .into_iter()
            .chain(is_for_pnpm.then_some(OLD_STORE_VARIABLE))
            .map(|name| (name, &*self.used))
    }

    /// To be called inside the sandbox, like the next, since a note may be a link.
    pub fn lend(&self, note: &Path) {
        _ = rename_store(note, &self.users, &self.used);
    }

    pub fn give_back(&self, note: &Path) {
        _ = rename_store(note, &self.used, &self.users);
    }
}

/// The store that a note or a settings file names, in any of their formats.
fn named_store(file: &Path, folder: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    let value = text.lines().find_map(|line| {
        let line = line.trim_start_matches([' ', '"']);
        line.strip_prefix("storeDir").or(line.strip_prefix("store-dir"))?.split_once([':', '='])
    })?;
    Some(absolute(folder, value.1.trim_matches([' ', '"', '\'', ','])))
}

fn rename_store(note: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let [from, to] = [from, to].map(|store| format!("{}/v", store.display()));
    let text = if note.is_file() { fs::read_to_string(note)? } else { String::new() };
    if text.contains(&from) {
        let (folder, next) = (File::open(note.with_file_name(""))?, note.with_extension("yaml.next"));
        let modified = folder.metadata()?.modified()?;
        fs::write(&next, text.replace(&from, &to))?;
        fs::rename(next, note)?;
        // By that time, undo and build tools tell whether packages were installed.
        folder.set_modified(modified)?;
    }
    Ok(())
}
