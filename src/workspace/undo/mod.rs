//! Remembering what each turn did to the files, without git. A file tool says what it changed. For
//! a command, the project is compared with a copy of it from just before.

mod journal;
mod mirror;
mod objects;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use journal::Change;
pub use journal::{Journal, Restored};
use mirror::{Mirror, TooLarge};

use crate::session::EntryId;
use crate::settings::{Places, Secrets};

/// The name of each folder that holds copies of the user's files.
pub const SNAPSHOTS: &str = "snapshots";
/// With more files than this, a run of commands is compared once rather than after each.
const QUICK_SCAN: usize = 20_000;

#[derive(Clone, Copy)]
pub struct Turn {
    message: EntryId,
    began: SystemTime,
}

impl Turn {
    pub fn beginning(message: EntryId) -> Self {
        Self { message, began: SystemTime::now() }
    }
}

/// Nothing is read or written until a turn changes something. The methods block.
pub struct Checkpoints {
    places: Places,
    pub journal: Journal,
    /// Open from a turn's first command to its end.
    mirror: Option<Mirror>,
    /// The turn whose commands have run since the mirror was brought up to date.
    unsettled: Option<(Turn, Secrets)>,
    too_large: bool,
    problem: Option<String>,
}

impl Checkpoints {
    pub fn new(places: &Places, session_folder: &Path) -> Self {
        let journal = Journal::new(session_folder.join(SNAPSHOTS), places.project.clone());
        Self {
            places: places.clone(),
            journal,
            mirror: None,
            unsettled: None,
            too_large: false,
            problem: None,
        }
    }

    pub fn before_command(&mut self, turn: Turn, secrets: &Secrets, cancel: &CancellationToken) {
        if self.too_large || self.unsettled.is_some() {
            return;
        }
        let refreshed = self
            .mirror
            .take()
            .map_or_else(|| Mirror::open(&self.places), Ok)
            .and_then(|mirror| self.mirror.insert(mirror).refresh(secrets, cancel));
        if refreshed.is_err() {
            self.mirror = None;
        }
        self.unsettled =
            self.note(refreshed).filter(|()| !cancel.is_cancelled()).map(|()| (turn, secrets.clone()));
    }

    pub fn after_command(&mut self) {
        if self.mirror.as_ref().is_some_and(|mirror| mirror.len() <= QUICK_SCAN) {
            self.settle();
        }
    }

    /// Records what commands have changed so far. Due before anything else changes a file.
    pub fn settle(&mut self) {
        let (Some((turn, secrets)), Some(mirror)) = (self.unsettled.take(), &mut self.mirror) else { return };
        let recorded = mirror
            .changes(&secrets)
            .and_then(|changes| self.journal.record(turn, changes, Some(&mirror.objects)));
        self.note(recorded);
    }

    pub fn after_edit(
        &mut self,
        turn: Turn,
        path: PathBuf,
        old: Option<&[u8]>,
        new: &[u8],
        secrets: &Secrets,
    ) {
        let mut record = || {
            let metadata = path.metadata()?;
            let keep = |bytes| self.journal.objects.keep(bytes, &metadata, secrets);
            let change = Change { before: old.map(keep).transpose()?, after: Some(keep(new)?) };
            let Some(path) = path.to_str() else { return Ok(()) };
            self.journal.record(turn, vec![(path.to_owned(), change)], None)
        };
        let recorded = record();
        self.note(recorded);
    }

    /// Whether ending the turn would do nothing.
    pub fn is_idle(&self) -> bool {
        self.mirror.is_none() && !self.journal.recording && self.problem.is_none()
    }

    /// Returns what the user should know, if something of this turn cannot be undone.
    pub fn end_turn(&mut self) -> Option<String> {
        self.settle();
        let closed = self.mirror.take().map_or(Ok(()), Mirror::close).and_then(|()| self.journal.prune());
        self.note(closed);
        self.problem.take()
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let note = |error: anyhow::Error| {
            self.too_large |= error.is::<TooLarge>();
            self.problem = Some(format!("/undo may miss some of this turn's changes: {error:#}"));
        };
        outcome.map_err(note).ok()
    }
}
