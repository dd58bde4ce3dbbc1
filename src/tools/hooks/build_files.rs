//! The project's files that a hook runs through another program, such as the Makefile of `make fmt`. Unlike a
//! hook's script, the model may change them, and then the hook needs the user's word to run outside the sandbox.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::disk::replace_file;
use crate::settings::{Places, Settings};
use crate::workspace::{Located, content_hash, read_existing};

/// Names of files, by the names of the programs that run them.
static RUN_BY: LazyLock<BTreeMap<String, Vec<String>>> =
    LazyLock::new(|| toml::from_str(include_str!("../../../assets/build_files.toml")).unwrap_or_default());

const BEFORE_FOLDER: [&str; 7] = ["cd", "pushd", "-C", "--prefix", "--directory", "--cwd", "--dir"];
const BEFORE_FILE: [&str; 7] =
    ["--file", "--makefile", "--justfile", "--taskfile", "--manifest-path", "include", "-include"];
const ENDINGS: [&str; 4] = [".sh", ".bash", ".mk", ".just"];
const MAX_READ: usize = 200;

/// The hash of each file's content.
type Contents = BTreeMap<String, String>;

/// Its methods block.
pub struct BuildFiles {
    places: Places,
    /// By a hook's command.
    hooks: Mutex<HashMap<String, Known>>,
}

struct Known {
    /// The scripts that the hook runs itself, which cannot change.
    scripts: Vec<PathBuf>,
    /// As they were before the model's first call, or when the user last allowed them.
    accepted: Contents,
    refused: Option<Contents>,
}

pub struct Changed {
    pub files: Vec<String>,
    /// Whether the user has already said no to this content.
    pub is_refused: bool,
    now: Contents,
}

impl BuildFiles {
    pub fn new(places: &Places) -> Self {
        Self { places: places.clone(), hooks: Mutex::default() }
    }

    /// Notes how the files of each new hook stand. That is stored until [`Self::finish`] finds them unchanged,
    /// so neither a new session nor a kill clears a change.
    pub fn note(&self, settings: &Settings) {
        let mut hooks = self.hooks.lock();
        for command in settings.hooks.values().flatten().map(|hook| &hook.command) {
            hooks.entry(command.clone()).or_insert_with(|| {
                let pins = settings.pins.get(command).into_iter().flatten();
                let scripts: Vec<_> = pins.map(|pin| pin.path.clone()).collect();
                let stored =
                    fs::read(self.file(command)).ok().and_then(|json| serde_json::from_slice(&json).ok());
                let accepted =
                    stored.or_else(|| self.find(command, &scripts).inspect(|now| self.store(command, now)));
                Known { scripts, accepted: accepted.unwrap_or_default(), refused: None }
            });
        }
    }

    pub fn changed(&self, command: &str) -> Option<Changed> {
        let hooks = self.hooks.lock();
        let known = hooks.get(command)?;
        let now = self.find(command, &known.scripts)?;
        let changed = now.iter().filter(|(file, hash)| known.accepted.get(*file) != Some(hash));
        let files: Vec<_> = changed.map(|(file, _)| self.places.label(Path::new(file))).collect();
        (!files.is_empty()).then(|| Changed { files, is_refused: known.refused.as_ref() == Some(&now), now })
    }

    pub fn record_answer(&self, command: &str, Changed { now, .. }: Changed, is_allowed: bool) {
        let mut hooks = self.hooks.lock();
        let Some(known) = hooks.get_mut(command) else { return };
        if is_allowed {
            self.store(command, &now);
            known.accepted = now;
        } else {
            known.refused = Some(now);
        }
    }

    /// At the session's end. What changes before the next one is the user's doing.
    pub fn finish(&self) {
        let commands: Vec<_> = self.hooks.lock().keys().cloned().collect();
        for command in commands {
            if self.changed(&command).is_none() {
                _ = fs::remove_file(self.file(&command));
            } else if let Some(known) = self.hooks.lock().get(&command) {
                // Another tiller may have removed it.
                self.store(&command, &known.accepted);
            }
        }
    }

    fn file(&self, command: &str) -> PathBuf {
        let name = format!("{}-{}.json", self.places.project_id(), content_hash(command.as_bytes()));
        self.places.data.join("build-files").join(name)
    }

    /// If that fails, this session still knows.
    fn store(&self, command: &str, contents: &Contents) {
        _ = replace_file(&self.file(command), &serde_json::to_vec(contents).unwrap_or_default(), 0o600);
    }

    /// Follows the command into its scripts and build files, and those into the ones that they name.
    /// `None` if it calls no program that has any.
    fn find(&self, command: &str, scripts: &[PathBuf]) -> Option<Contents> {
        let mut search = Search {
            folders: self.places.root_to_cwd().into_iter().map(Path::to_owned).collect(),
            ..Search::default()
        };
        search.files.extend(scripts.iter().cloned());
        search.scan(command);
        let (mut contents, mut read) = (Contents::new(), BTreeSet::new());
        while let Some(file) =
            search.found().into_iter().find(|file| read.len() < MAX_READ && !read.contains(file))
        {
            let bytes = read_existing(&file).ok().flatten().unwrap_or_default();
            search.scan(&String::from_utf8_lossy(&bytes));
            if file.starts_with(&self.places.project) && !scripts.contains(&file) {
                contents.insert(file.to_string_lossy().into_owned(), content_hash(&bytes));
            }
            read.insert(file);
        }
        (!search.names.is_empty() || !contents.is_empty()).then_some(contents)
    }
}

#[derive(Default)]
struct Search {
    folders: BTreeSet<PathBuf>,
    /// To be looked for in each of the folders.
    names: BTreeSet<&'static str>,
    files: BTreeSet<PathBuf>,
}

impl Search {
    fn scan(&mut self, text: &str) {
        let is_in_word = |c: char| c.is_alphanumeric() || "/._-~$".contains(c);
        let words: Vec<_> = text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()).collect();
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or("", |before| words[before]);
            let program = match (word.rsplit('/').next(), words.get(at + 1)) {
                (Some("cargo"), Some(&"fmt")) => "cargo-fmt",
                (program, _) => program.unwrap_or(word),
            };
            let rows =
                RUN_BY.iter().filter(|(programs, _)| programs.split(' ').any(|known| known == program));
            self.names.extend(rows.flat_map(|(_, names)| names).map(String::as_str));
            let is_makes_file = before == "-f"
                && words[..at].iter().rev().take(4).any(|word| ["make", "just"].contains(word));
            if BEFORE_FOLDER.contains(&before) {
                self.folders.extend(self.meanings(word).into_iter().filter(|path| path.is_dir()));
            } else if is_makes_file
                || BEFORE_FILE.contains(&before)
                || ENDINGS.iter().any(|ending| word.ends_with(ending))
            {
                self.files.extend(self.meanings(word).into_iter().filter(|path| path.is_file()));
            }
        }
    }

    /// A variable at a path's start is taken for one of the folders.
    fn meanings(&self, word: &str) -> Vec<PathBuf> {
        let word = word.replace("$HOME", "~");
        let rest = word.split_once('/').filter(|_| word.starts_with(['/', '$'])).map(|(_, rest)| rest);
        let each = |folder| {
            [word.as_str()].into_iter().chain(rest).map(move |path| Located::new(folder, path).named)
        };
        self.folders.iter().map(PathBuf::as_path).flat_map(each).collect()
    }

    fn found(&self) -> BTreeSet<PathBuf> {
        let mut found = self.files.clone();
        for path in self.folders.iter().flat_map(|folder| self.names.iter().map(|name| folder.join(name))) {
            let start = path.file_name().and_then(|name| name.as_encoded_bytes().strip_suffix(b"*"));
            match start.zip(path.parent()) {
                Some((start, folder)) => {
                    let entries = folder.read_dir().into_iter().flatten().flatten();
                    found.extend(
                        entries
                            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start))
                            .map(|entry| entry.path()),
                    );
                }
                None => _ = found.insert(path),
            }
        }
        found.retain(|path| path.is_file());
        found
    }
}
