//! Recording each turn as it happens. Whatever cannot be recorded leaves a gap in the turn's record.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::Privacy;
use super::journal::Journal;
use super::save::FileWrite;
use super::snapshot::TooLarge;
use super::turn::Turn;
use crate::session::{ChangedFiles, EntryId};
use crate::settings::Places;

/// Nothing is read or written until a turn may change something. The methods block.
pub struct Checkpoints {
    places: Places,
    pub(super) journal: Journal,
    /// Whether a job is running. The caller keeps this up to date.
    pub has_jobs: bool,
    /// The running one, or else the last one for as long as a job outlives it.
    turn: Option<Turn>,
    /// From the start. A project that grew too large may shrink again.
    too_large: bool,
}

impl Checkpoints {
    pub fn new(places: &Places, session_folder: &Path) -> Self {
        let journal = Journal::new(places, session_folder);
        Self { places: places.clone(), journal, has_jobs: false, turn: None, too_large: false }
    }

    /// Changes from now on belong to the turn that this message began.
    pub fn begin_turn(&mut self, message: EntryId) {
        self.follow_jobs();
        self.turn = Some(match self.turn.take() {
            Some(last) => last.followed_by(message, &self.journal),
            None => Turn::new(message),
        });
    }

    /// Returns a warning for the first command of a turn that will not be covered.
    pub fn before_command(&mut self, privacy: Privacy, cancel: &CancellationToken) -> Option<String> {
        let turn = self.turn.as_mut().filter(|turn| !turn.is_over)?;
        let watched = if self.too_large {
            Err(TooLarge.into())
        } else {
            turn.begin_command(&self.journal, &self.places, privacy, cancel)
        };
        let error = watched.err()?;
        // This removes what was copied in vain.
        if let Some(snapshot) = turn.snapshot.take() {
            self.too_large = error.is::<TooLarge>() && snapshot.is_empty();
            snapshot.close();
        }
        let is_news = turn.note_gap(&self.journal, format!("what its commands did, since {error:#}"));
        is_news.then(|| format!("/undo will not cover this turn's commands: {error:#}"))
    }

    /// Records what the command changed, and returns it with its keys redacted.
    pub fn after_command(&mut self) -> ChangedFiles {
        let ended = self.turn.as_mut().and_then(|turn| turn.end_command(&self.journal, self.has_jobs));
        let Some((privacy, mut found)) = ended else { return ChangedFiles::default() };
        found.retain(|it| it.by.is_the_turn());
        let mut changed = self.journal.changed_files(&found);
        changed.diff = privacy.secrets.redact(&changed.diff).into_owned();
        for path in &mut changed.paths {
            *path = privacy.secrets.redact(path).into_owned();
        }
        changed
    }

    /// Changes, creates and deletes these files, all of them or none, and records that.
    /// It fails if one of them no longer holds its `old` content.
    pub fn save(&mut self, writes: Vec<FileWrite>, privacy: &Privacy) -> Result<()> {
        // The file's other names change with it, and only a scan finds them.
        let has_hard_links =
            writes.iter().any(|write| write.path.symlink_metadata().is_ok_and(|it| it.nlink() > 1));
        let is_scanned = has_hard_links
            && self.turn.as_mut().filter(|turn| !turn.is_over && !self.too_large).is_some_and(|turn| {
                turn.begin_command(&self.journal, &self.places, privacy.clone(), &CancellationToken::new())
                    .is_ok()
            });
        let saved = match &mut self.turn {
            Some(turn) => turn.save(&self.journal, writes, &privacy.secrets),
            None => self.journal.saver.save(writes).map(drop),
        };
        if is_scanned {
            self.after_command();
        }
        saved
    }

    /// Records what jobs have done since the last look, and stops watching once they have all ended.
    pub fn follow_jobs(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        turn.follow_jobs(&self.journal, self.has_jobs);
        if let Some(turn) = self.turn.take_if(|turn| turn.is_over && !turn.is_watching()) {
            turn.close();
        }
    }

    /// True too where changes could not be recorded, or a job may yet make some.
    pub fn turn_may_have_changes(&mut self) -> bool {
        self.follow_jobs();
        self.turn.as_ref().is_some_and(Turn::may_have_changes)
    }

    /// Returns what the user has yet to be told of this turn's undo.
    pub fn end_turn(&mut self) -> Option<String> {
        let turn = self.turn.as_mut().filter(|turn| !turn.is_over)?;
        let warning = turn.end(&self.journal, self.has_jobs);
        if let Some(turn) = self.turn.take_if(|turn| !turn.is_watching()) {
            turn.close();
        }
        warning
    }

    /// Between turns. What `work` does to the files is not taken for a job's doing.
    pub fn with_journal<T>(&mut self, work: impl FnOnce(&Journal) -> T) -> T {
        self.follow_jobs();
        match &mut self.turn {
            Some(turn) => turn.unwatched(&self.journal, work),
            None => work(&self.journal),
        }
    }
}
