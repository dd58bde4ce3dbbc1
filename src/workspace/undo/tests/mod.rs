//! Undo without the rest of tiller, so that thousands of cases and every fault can be tried.

mod cases;
mod gaps;
mod model;
mod saving;
mod watching;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{Checkpoints, FileWrite, Privacy, Restored};
use crate::secrets::Secrets;
use crate::session::{ChangedFiles, EntryId};
use crate::settings::Places;

const KEY: &str = "sk-made-up-7c41d09be35f2a68";
/// A rule denies reading whatever has this name.
const DENIED: &str = "secret";
const COMMIT: &str =
    "git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x";

struct Session {
    places: Places,
    checkpoints: Checkpoints,
    privacy: Privacy,
    turns: u64,
    _root: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
enum Item {
    /// With the start of its content and its size, which tell the tests' files apart.
    File(String, u64, u32),
    Link(PathBuf),
    Folder(u32),
}

type Listing = BTreeMap<PathBuf, Item>;

impl Session {
    fn new() -> Self {
        // In memory where that is to be had, as most of the time would go to waiting for the disk.
        let root = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let [config, data, project] = ["config", "data", "project"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).canonicalize().unwrap()
        });
        let places = Places { config, data, cwd: project.clone(), project, others: None };
        let settings = toml::from_str(&format!("providers.x.headers.Authorization = '{KEY}'")).unwrap();
        let secrets = Arc::new(Secrets::gather(&settings, &places));
        let privacy = Privacy { secrets, is_denied: Arc::new(|path| path.ends_with(DENIED)) };
        let checkpoints = Checkpoints::new(&places, &places.data.join("session"));
        Self { places, checkpoints, privacy, turns: 0, _root: root }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.places.project.join(name)
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    fn sh(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.places.project).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn begin_turn(&mut self) {
        self.turns += 1;
        self.checkpoints.begin_turn(EntryId(self.turns as _));
    }

    fn command(&mut self, work: impl FnOnce(&Self)) -> ChangedFiles {
        self.checkpoints.before_command(self.privacy.clone(), &CancellationToken::new());
        work(self);
        self.checkpoints.after_command()
    }

    /// A turn of one command.
    fn turn(&mut self, script: &str) -> ChangedFiles {
        self.begin_turn();
        let changed = self.command(|session| session.sh(script));
        assert_eq!(self.checkpoints.end_turn(), None);
        changed
    }

    /// As a file tool does.
    fn write(&mut self, name: &str, text: &str) {
        let (path, old) = (self.path(name), self.read(name).map(String::into_bytes));
        let write = FileWrite { path, old, new: Some(text.into()), mode: None };
        self.checkpoints.save(vec![write], &self.privacy).unwrap();
    }

    fn undo(&mut self) -> Restored {
        self.checkpoints.with_journal(|journal| journal.undo()).unwrap().unwrap()
    }

    /// As a new tiller does that resumes it.
    fn reopen(&mut self) {
        self.checkpoints = Checkpoints::new(&self.places, &self.places.data.join("session"));
    }

    /// All of the project but `.git`.
    fn listing(&self) -> Listing {
        list(&self.places.project)
    }
}

fn left(restored: &Restored) -> Vec<&str> {
    restored.left.iter().map(|(path, _)| path.as_str()).collect()
}

fn list(root: &Path) -> Listing {
    let (mut listing, mut folders) = (Listing::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap().flatten().filter(|entry| entry.file_name() != ".git") {
            let (path, found) = (entry.path(), entry.metadata().unwrap());
            let item = if found.is_dir() {
                folders.push(path.clone());
                Item::Folder(found.mode() & 0o7777)
            } else if found.is_symlink() {
                Item::Link(path.read_link().unwrap())
            } else {
                Item::File(start_of(&path), found.len(), found.mode() & 0o7777)
            };
            listing.insert(path.strip_prefix(root).unwrap().to_owned(), item);
        }
    }
    listing
}

fn start_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(fs::File::open(file).unwrap(), 500), &mut bytes)
        .unwrap();
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
}
