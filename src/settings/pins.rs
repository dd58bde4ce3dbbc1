//! The project's scripts that a hook's command runs. A hook runs outside the sandbox, so it is trusted only
//! with the content that they have now.

use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::hook_scripts::{OPERATORS, is_script, module_files, scripts_in, words};
use super::places::Places;

/// The ways in which a command says "the project's folder".
static PROJECT_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(CLAUDE_PROJECT_DIR|PWD)[^}]*\}|\$(CLAUDE_PROJECT_DIR|PWD)|\$\((pwd|git rev-parse --show-toplevel)[^)]*\)").expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub path: PathBuf,
    /// `None` for a script that is not there, and must not appear.
    pub hash: Option<blake3::Hash>,
    /// Otherwise the command only names it.
    pub(super) is_run: bool,
    /// Otherwise it belongs to a module that the command names.
    pub(super) is_named: bool,
}

impl Pin {
    pub fn holds(&self) -> bool {
        hash_of(&self.path) == self.hash
    }

    pub(super) fn all_in(command: &str, places: &Places) -> Vec<Self> {
        Self::named_in(command, places).into_iter().filter(|pin| pin.is_run).collect()
    }

    /// With the files that it only names, for which stored trust may have been given.
    pub(super) fn named_in(command: &str, places: &Places) -> Vec<Self> {
        let command = PROJECT_FOLDER.replace_all(command, ".");
        let mut folders: Vec<PathBuf> = places.root_to_cwd().into_iter().map(Path::to_owned).collect();
        let (mut pins, scripts) = (Vec::<Self>::new(), scripts_in(&command));
        let mut modules = Vec::new();
        let (mut previous, mut is_writing) = (";".to_owned(), false);
        for word in words(&command) {
            let is_operator = word.starts_with(OPERATORS);
            is_writing = !is_operator && (is_writing || ["tee", "touch"].contains(&previous.as_str()));
            let is_program = previous.starts_with([';', '|', '&', '(']) && word.contains('/');
            let paths: Vec<_> = folders.iter().map(|folder| without_dots(&folder.join(&word))).collect();
            if previous == "cd" {
                folders.extend(paths.into_iter().filter(|path| path.is_dir()).take(1));
            } else if !is_operator && !is_writing && previous != ">" {
                let may_appear = (is_program || is_script(&word)) && !word.contains(['$', '*', '~', ' ']);
                for path in paths.into_iter().filter(|path| path.starts_with(&places.project)) {
                    let pin =
                        Self { hash: hash_of(&path), path, is_run: scripts.contains(&word), is_named: true };
                    if let Some(known) = pins.iter_mut().find(|known| known.path == pin.path) {
                        known.is_run |= pin.is_run;
                    } else if (pin.hash.is_some() || may_appear) && !pin.path.is_dir() {
                        pins.push(pin);
                    }
                }
            }
            if previous == "-m" && scripts.contains(&word) {
                let files = module_files(&word);
                modules.extend(
                    folders
                        .iter()
                        .flat_map(|folder| files.iter().map(|file| without_dots(&folder.join(file)))),
                );
            }
            previous = word;
        }
        for path in modules.into_iter().filter(|path| path.starts_with(&places.project)) {
            match pins.iter_mut().find(|known| known.path == path) {
                Some(known) => known.is_run = true,
                None => pins.push(Self { hash: hash_of(&path), path, is_run: true, is_named: false }),
            }
        }
        pins
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

/// An empty file is as good as none: hooks leave such marks.
fn hash_of(path: &Path) -> Option<blake3::Hash> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    Some(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize())
}
