//! What a project has to do with secrets: the values in its `.env` files, its key files, and the keys that git
//! tracks, which are fixtures.
//! A value is kept for as long as the process lives, so that moving or changing its file does not lay it open.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::private_keys::{self, LONGEST_KEY, random_runs};
use super::shapes::{is_random_token, secret_parts};
use crate::disk::read_text;
use crate::git;
use crate::settings::Places;

/// A `*` may stand at either end.
const ENV_FILES: [&str; 7] = ["*.env", ".env.*", ".env-*", ".env_*", ".envrc", ".flaskenv", ".dev.vars*"];
const MAX_KEY_FILES: usize = 200;
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 3000;
/// A project with more is searched again only after a pause that grows with its size.
const FEW_FOLDERS: usize = 50;
const PAUSE_A_FOLDER: Duration = Duration::from_millis(10);
/// Files get their times from a coarser clock.
const CLOCK_STEP: Duration = Duration::from_millis(50);
const FIXTURES_KEPT: Duration = Duration::from_secs(5);
/// Each one is looked for in every text.
const MAX_VALUES: usize = 2000;

/// A file's time and size.
type Stamp = Option<(SystemTime, u64)>;

static PROJECTS: Mutex<BTreeMap<PathBuf, Arc<Project>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(super) struct Project {
    root: PathBuf,
    /// Each as it was when it was last read.
    files: Mutex<BTreeMap<PathBuf, Stamp>>,
    key_files: Mutex<BTreeMap<PathBuf, Stamp>>,
    key_lines: Mutex<Arc<HashSet<String>>>,
    /// Names with their values, the oldest first.
    values: Mutex<Vec<(String, String)>>,
    last_search: Mutex<Option<Search>>,
    tracked_keys: Mutex<Option<(Instant, Arc<String>)>>,
}

struct Search {
    began: SystemTime,
    folders: Vec<PathBuf>,
}

impl Search {
    /// A file that is new changes the time of its folder.
    fn still_holds(&self) -> bool {
        let pause = PAUSE_A_FOLDER * self.folders.len() as u32;
        let is_as_it_was = |folder: &PathBuf| {
            folder
                .metadata()
                .and_then(|folder| folder.modified())
                .is_ok_and(|time| time < self.began - CLOCK_STEP)
        };
        (self.folders.len() > FEW_FOLDERS && self.began.elapsed().is_ok_and(|age| age < pause))
            || self.folders.iter().all(is_as_it_was)
    }
}

impl Project {
    pub fn of(places: &Places) -> Arc<Self> {
        let new = || {
            let project = Self { root: places.project.clone(), ..Self::default() };
            places.root_to_cwd().into_iter().for_each(|folder| project.look_in(folder));
            Arc::new(project)
        };
        PROJECTS.lock().entry(places.project.clone()).or_insert_with(new).clone()
    }

    /// Blocks. Ignored files are seen, but ignored folders are not entered.
    pub fn search(&self, places: &Places) {
        places.root_to_cwd().into_iter().for_each(|folder| self.look_in(folder));
        let (mut last, began) = (self.last_search.lock(), SystemTime::now());
        if last.as_ref().is_some_and(Search::still_holds) {
            return;
        }
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false).parents(false).require_git(false).max_depth(Some(MAX_DEPTH)).filter_entry(
            |entry| {
                entry.file_type().is_some_and(|kind| kind.is_dir())
                    && !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
            },
        );
        let folders =
            Vec::from_iter(walk.build().flatten().take(MAX_FOLDERS).map(ignore::DirEntry::into_path));
        folders.iter().for_each(|folder| self.look_in(folder));
        *last = Some(Search { began, folders });
    }

    fn look_in(&self, folder: &Path) {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            let name = entry.file_name();
            if is_env_file(&name) {
                self.note(&entry.path());
            } else if may_hold_a_key(&name.to_string_lossy()) {
                self.read_key_file(&entry);
            }
        }
    }

    fn read_key_file(&self, entry: &DirEntry) {
        let (mut files, path) = (self.key_files.lock(), entry.path());
        if files.len() >= MAX_KEY_FILES && !files.contains_key(&path) {
            return;
        }
        let now = stamp(entry.metadata().ok()).filter(|(_, size)| *size <= LONGEST_KEY as u64);
        if now.is_some() && files.insert(path.clone(), now) != Some(now) {
            let text = read_text(&path).unwrap_or_default();
            let lines = private_keys::lines(&text).into_iter().map(|line| text[line].to_owned());
            Arc::make_mut(&mut self.key_lines.lock()).extend(lines);
        }
    }

    /// Of the private keys in its files, to know a line that a command shows without the rest.
    pub fn key_lines(&self) -> Arc<HashSet<String>> {
        self.key_lines.lock().clone()
    }

    /// Returns whether it is a `.env` file.
    pub fn note(&self, path: &Path) -> bool {
        let is_env = path.file_name().is_some_and(is_env_file);
        if is_env {
            self.files.lock().entry(path.to_owned()).or_default();
        }
        is_env
    }

    /// Also as JSON and most programs quote it.
    pub fn remember(&self, name: &str, value: &str) {
        let (mut values, quoted) = (self.values.lock(), serde_json::Value::from(value).to_string());
        for value in [value, &quoted[1..quoted.len() - 1]] {
            if values.len() < MAX_VALUES && values.iter().all(|(_, known)| known != value) {
                values.push((name.to_owned(), value.to_owned()));
            }
        }
    }

    /// Reads the files that have changed.
    pub fn values(&self) -> Vec<(String, String)> {
        let (mut files, mut tracked) = (self.files.lock(), None);
        for (path, known) in files.iter_mut() {
            let now = stamp(path.metadata().ok());
            if std::mem::replace(known, now) == now || now.is_none() {
                continue;
            }
            for (name, value) in secrets_in(&read_text(path).unwrap_or_default()) {
                if !tracked.get_or_insert_with(|| self.tracked_env_files()).contains(value) {
                    self.remember(name, value);
                }
            }
        }
        self.values.lock().clone()
    }

    fn tracked_env_files(&self) -> String {
        let paths = ENV_FILES.map(|name| format!(":(glob)**/{name}"));
        let paths = paths.each_ref().map(String::as_str);
        // A careless `git add .` stages the real ones too, so those count only once they are committed.
        let real = [":(glob,exclude)**/.env", ":(glob,exclude)**/.env*.local"];
        self.tracked(&[&["--cached", "-e", "", "--"][..], &paths, &real].concat())
            + &self.tracked(&[&["-e", "", "HEAD", "--"][..], &paths].concat())
    }

    /// The text around each private key that git tracks.
    pub fn tracked_keys(&self) -> Arc<String> {
        let mut kept = self.tracked_keys.lock();
        kept.take_if(|(since, _)| since.elapsed() > FIXTURES_KEPT);
        let search = || self.tracked(&["--cached", "-A", "200", "-F", "-e", "PRIVATE KEY"]).into();
        let (_, text) = kept.get_or_insert_with(|| {
            let text = search();
            (Instant::now(), text)
        });
        text.clone()
    }

    fn tracked(&self, query: &[&str]) -> String {
        let arguments = [&["grep", "--no-color", "-h", "-I"], query].concat();
        let is_repository = self.root.join(".git").exists();
        is_repository.then(|| git::text(&self.root, &arguments).ok()).flatten().unwrap_or_default()
    }
}

fn stamp(file: Option<Metadata>) -> Stamp {
    file.filter(Metadata::is_file).and_then(|file| Some((file.modified().ok()?, file.len())))
}

fn is_env_file(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    ENV_FILES.iter().any(|pattern| match pattern.as_bytes() {
        [b'*', end @ ..] => name.ends_with(end),
        [start @ .., b'*'] => name.starts_with(start),
        whole => name == whole,
    })
}

fn may_hold_a_key(name: &str) -> bool {
    match name.rsplit_once('.').unwrap_or((name, "")) {
        (_, "pem" | "key" | "p8" | "asc") => true,
        (stem, "" | "json") => {
            let stem = stem.to_lowercase();
            ["key", "rsa", "ed25519", "ecdsa", "credential", "account"].iter().any(|part| stem.contains(part))
        }
        _ => false,
    }
}

/// Line by line, so that one broken line hides no other. A key that is commented out is still one.
fn secrets_in(text: &str) -> Vec<(&str, &str)> {
    let (mut found, mut name) = (Vec::new(), "");
    for line in text.lines() {
        let line = line.trim().trim_start_matches(['#', ' ']);
        let bare = line.trim_end_matches(['"', '\'']);
        let is_more_of_value =
            !bare.trim_end_matches('=').contains('=') && random_runs(bare).any(|run| run.len() == bare.len());
        if is_more_of_value && !name.is_empty() {
            found.push((name, bare));
        } else if let Some((before, value)) = with_colon(line).or(line.split_once('=')) {
            name = before.split_whitespace().next_back().unwrap_or_default();
            let value = unquoted(value.trim_start());
            let mut parts = secret_parts(name, value);
            if parts.is_empty() && is_random_token(name, value) {
                parts.push(value);
            }
            found.extend(parts.into_iter().map(|part| (name, part)));
        }
    }
    found.retain(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)));
    found
}

/// `NAME: value`, which some loaders take too. A comment's sentence is none.
fn with_colon(line: &str) -> Option<(&str, &str)> {
    let is_in_name = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    line.split_once(": ")
        .filter(|(name, value)| name.bytes().all(is_in_name) && !unquoted(value.trim_start()).contains(' '))
}

fn unquoted(value: &str) -> &str {
    let Some(quote) = value.chars().next().filter(|first| "\"'`".contains(*first)) else {
        let comment = [" #", "\t#"].iter().filter_map(|start| value.find(start)).min();
        return value[..comment.unwrap_or(value.len())].trim_end();
    };
    let inside = &value[1..];
    let mut ends = inside.match_indices(quote).map(|(at, _)| at);
    ends.find(|at| !inside[..*at].ends_with('\\')).map_or(inside, |end| &inside[..end])
}
