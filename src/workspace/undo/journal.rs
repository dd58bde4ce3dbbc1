//! One session's records on disk: what each turn changed, and what undo has discarded.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cipher::Cipher;
use super::others::Others;
use super::record::{Record, Status};
use super::save::Saver;
use super::state::{State, path_bytes, touch, unless_missing};
use super::store::Store;
use super::{SNAPSHOTS, fault};
use crate::disk::create_private_folder;
use crate::disk::replace_file;
use crate::session::EntryId;
use crate::settings::Places;
use crate::workspace::resolve;

const KEPT_TURNS: usize = 200;
const KEPT_BYTES: u64 = 512 << 20;
const MARK: &str = "running";
const DISCARDED: &str = "discarded.json";

/// Something that an undo or a redo removed or overwrote. It is kept as long as the session.
#[derive(Serialize, Deserialize)]
pub struct Discarded {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub state: State,
    pub time: Timestamp,
}

pub struct Journal {
    folder: PathBuf,
    pub(super) project: PathBuf,
    pub(super) store: Store,
    pub(super) saver: Saver,
    pub(super) others: Others,
}

impl Journal {
    pub(super) fn new(places: &Places, session_folder: &Path) -> Self {
        let folder = session_folder.join(SNAPSHOTS);
        let store = Store::new(&folder, Cipher::new(&places.data));
        let (saver, others) = (Saver::new(&places.data), Others::new(&places.data));
        Self { folder, project: resolve(&places.project), store, saver, others }
    }

    /// The content that `change` names must be in the store.
    pub(super) fn update(
        &self,
        turn: EntryId,
        head: Option<&str>,
        change: impl FnOnce(&mut Record),
    ) -> Result<()> {
        let earlier = self.load(&self.file(turn))?.filter(|record| record.status != Status::Undone);
        let mut record = earlier.unwrap_or_else(|| Record::new(turn, head.map(str::to_owned)));
        let is_first = !record.is_worth_undoing();
        change(&mut record);
        self.store.create().with_context(|| format!("cannot write {}", self.folder.display()))?;
        self.save(&record)?;
        if is_first && record.is_worth_undoing() {
            // New changes leave nothing to redo.
            for undone in self.records()?.iter().filter(|record| record.status == Status::Undone) {
                fs::remove_file(self.file(undone.turn))?;
            }
        }
        Ok(())
    }

    /// Says that the turn is making changes which are not recorded yet. `is_own` says that a mark which is
    /// there already is not that of a killed tiller. Returns the time by the clock that files get theirs from.
    pub(super) fn mark(&self, turn: EntryId, is_own: bool) -> Result<SystemTime> {
        let file = self.file(turn).with_extension(MARK);
        if !is_own && file.exists() {
            self.note_kills()?;
        }
        let marked = create_private_folder(&self.folder).and_then(|()| touch(&file));
        marked.with_context(|| format!("cannot write {}", file.display()))
    }

    pub(super) fn unmark(&self, turn: EntryId) {
        // One that stays costs only a needless warning.
        _ = fs::remove_file(self.file(turn).with_extension(MARK));
    }

    /// Turns the marks that were left behind into gaps. No call may be running.
    pub(super) fn note_kills(&self) -> Result<()> {
        for turn in self.turns_with(MARK)? {
            let what = "what was running when tiller stopped";
            self.update(turn, None, |record| _ = record.gap.get_or_insert_with(|| what.to_owned()))?;
            self.unmark(turn);
        }
        Ok(())
    }

    /// Notes where the turn left HEAD, and forgets the oldest turns past the caps. The newest always stays.
    pub(super) fn end_turn(&self, turn: EntryId, head: String) -> Result<()> {
        let (mut wanted, mut bytes) = (HashSet::new(), 0);
        for (age, mut record) in self.records()?.into_iter().rev().enumerate() {
            if record.turn == turn {
                record.head_after = Some(head.clone());
                self.save(&record)?;
            }
            let contents: HashSet<_> = record.contents().filter(|(id, _)| !wanted.contains(id)).collect();
            bytes +=
                contents.iter().filter(|(id, _)| self.store.has_copy(*id)).map(|(_, size)| size).sum::<u64>();
            if age > 0 && (age >= KEPT_TURNS || bytes > KEPT_BYTES) {
                fs::remove_file(self.file(record.turn))?;
            } else {
                wanted.extend(contents.into_iter().map(|(id, _)| id));
                // The first format keeps the targets of links as content, and this one does not.
                if record.folders_since.is_some() {
                    self.save(&record)?;
                }
            }
        }
        wanted.extend(self.discarded()?.iter().filter_map(|it| it.state.content()).map(|(id, _)| id));
        self.store.retain(&wanted);
        Ok(())
    }

    /// Whether an undo would go past `turn` to an earlier one.
    pub(super) fn would_pass_over(&self, turn: EntryId) -> Result<bool> {
        let last =
            self.records()?.into_iter().rfind(|it| it.status != Status::Undone && it.is_worth_undoing());
        Ok(last.is_some_and(|last| last.turn < turn))
    }

    /// Oldest first. One that cannot be read is an error, or an undo would take the turn before it.
    pub(super) fn records(&self) -> Result<Vec<Record>> {
        self.turns_with("json")?
            .into_iter()
            .filter_map(|turn| self.load(&self.file(turn)).transpose())
            .collect()
    }

    /// Those that have a file with this ending, oldest first.
    pub(super) fn turns_with(&self, ending: &str) -> Result<Vec<EntryId>> {
        let mut turns = Vec::new();
        for entry in unless_missing(self.folder.read_dir())?.into_iter().flatten() {
            let name = entry?.file_name();
            let number =
                name.to_str().and_then(|name| name.strip_suffix(ending)?.strip_suffix('.')?.parse().ok());
            turns.extend(number.map(EntryId));
        }
        turns.sort();
        Ok(turns)
    }

    fn load(&self, file: &Path) -> Result<Option<Record>> {
        let Some(json) = read(file)? else { return Ok(None) };
        let damaged = || format!("{} is damaged; remove it to go on without that turn", file.display());
        Record::parse(&json, &self.store).map(Some).with_context(damaged)
    }

    pub(super) fn save(&self, record: &Record) -> Result<()> {
        write(&self.file(record.turn), record)
    }

    pub(super) fn file(&self, turn: EntryId) -> PathBuf {
        self.folder.join(format!("{}.json", turn.0))
    }

    /// Oldest first. The list only grows, so a place in it names a version for good.
    pub(super) fn discarded(&self) -> Result<Vec<Discarded>> {
        let file = self.folder.join(DISCARDED);
        let Some(json) = read(&file)? else { return Ok(Vec::new()) };
        serde_json::from_slice(&json)
            .with_context(|| format!("{} is damaged; move it away to go on", file.display()))
    }

    pub(super) fn add_discarded(&self, mut versions: Vec<(PathBuf, State)>) -> Result<()> {
        let mut all = self.discarded()?;
        let known: HashSet<_> = all.iter().map(|it| (&it.path, &it.state)).collect();
        versions.retain(|(path, state)| !known.contains(&(path, state)));
        if versions.is_empty() {
            return Ok(());
        }
        let time = Timestamp::now();
        all.extend(versions.into_iter().map(|(path, state)| Discarded { path, state, time }));
        write(&self.folder.join(DISCARDED), &all)
    }

    /// Relative to the project where it can be.
    pub(super) fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(&self.project) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".to_owned(),
            Ok(rest) => rest.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }
}

pub(super) fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = fault::point().and_then(|()| unless_missing(fs::read(file)));
    bytes.with_context(|| format!("cannot read {}", file.display()))
}

pub(super) fn write(file: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value).map_err(io::Error::from);
    let written = fault::point().and(json).and_then(|json| replace_file(file, &json, 0o600));
    written.with_context(|| format!("cannot write {}", file.display()))
}
