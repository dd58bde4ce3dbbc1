//! What an undo would take back, for the user to choose from.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ignored::holds_packages;
use super::journal::Journal;
use super::record::{Record, Status};
use super::state::{Author, Difference, Reason, State};
use crate::session::EntryId;

#[derive(Clone, Debug)]
pub struct Preview {
    pub turn: EntryId,
    pub files: Vec<PreviewedFile>,
    /// What has changed and has no copy.
    pub lost: Vec<String>,
    /// What was not recorded.
    pub gap: Option<String>,
    /// The caches and logs that later turns changed, which is all that they did.
    pub passed_over: Vec<String>,
    /// The message that began the turn, which only the agent knows.
    pub prompt: String,
}

#[derive(Clone, Debug)]
pub struct PreviewedFile {
    pub path: PathBuf,
    pub shown: String,
    /// What happened to it, and by whom.
    pub note: String,
    /// It is taken back unless the user says otherwise.
    pub is_ticked: bool,
}

impl Journal {
    /// `None` if there is nothing to choose: the file tools alone changed files in the last turn, or none can
    /// be taken back.
    pub fn preview(&self) -> Result<Option<Preview>> {
        let Some(record) = self.last_undoable()?.filter(|it| it.status == Status::Applied) else {
            return Ok(None);
        };
        let (choices, lost) = record.choices();
        let passed_over = self.names_in(&self.cache_turns_after(&record)?);
        let is_plain = record.gap.is_none() && choices.iter().all(|it| it.by == Author::FileTool);
        if choices.is_empty() || (is_plain && passed_over.is_empty()) {
            return Ok(None);
        }
        let install = Install::among(&lost);
        let file = |it: &Difference| PreviewedFile {
            path: it.path.clone(),
            shown: self.shown(&it.path),
            note: note_on(it, install),
            is_ticked: it.starts_ticked(install),
        };
        let (files, lost) = (choices.into_iter().map(file), lost.into_iter().map(|it| self.shown(&it.path)));
        Ok(Some(Preview {
            turn: record.turn,
            files: files.collect(),
            lost: lost.collect(),
            gap: record.gap.clone(),
            passed_over,
            prompt: String::new(),
        }))
    }

    /// Names what [`Preview::passed_over`] would, and takes the user to know of it from now on.
    pub fn pass_over_caches(&self) -> Result<Vec<String>> {
        let last =
            self.last_undoable()?.filter(|it| it.status == Status::Applied && !it.choices().0.is_empty());
        let Some(last) = last else { return Ok(Vec::new()) };
        let mut later = self.cache_turns_after(&last)?;
        for record in &mut later {
            record.status = Status::Undone;
            self.save(record)?;
        }
        Ok(self.names_in(&later))
    }

    fn cache_turns_after(&self, last: &Record) -> Result<Vec<Record>> {
        let mut records = self.records()?;
        records.retain(|it| it.turn > last.turn && it.status == Status::Applied);
        Ok(records)
    }

    fn names_in(&self, records: &[Record]) -> Vec<String> {
        let is_cache =
            |it: &&Difference| it.is_longer_log || matches!(it.after, State::Skipped(Reason::Cache, _));
        let caches = records.iter().flat_map(|it| &it.differences).filter(is_cache);
        Vec::from_iter(caches.map(|it| self.shown(&it.path)).collect::<BTreeSet<_>>())
    }
}

/// Whether a turn has installed packages, which are too large for undo to take back.
#[derive(Clone, Copy, PartialEq)]
enum Install {
    Stays,
    None,
}

impl Install {
    fn among(lost: &[&Difference]) -> Self {
        let stays = |it: &&Difference| it.after != State::Absent && it.path.ancestors().any(holds_packages);
        if lost.iter().any(stays) { Self::Stays } else { Self::None }
    }
}

impl Difference {
    /// As `_version.py` and `.egg-info` are, and the small files of an environment.
    fn may_be_part_of(&self, install: Install) -> bool {
        install == Install::Stays
            && self.by == Author::Command
            && self.is_ignored
            && self.before == State::Absent
    }

    fn starts_ticked(&self, install: Install) -> bool {
        self.by.is_the_turn() && !self.may_be_part_of(install)
    }
}

fn note_on(it: &Difference, install: Install) -> String {
    let is_at = |state: &State| state.is_at(&it.path).unwrap_or(true);
    if it.after.content().is_some() && !is_at(&it.after) && !is_at(&it.before) {
        return "has changed since, so it stays".to_owned();
    }
    if it.may_be_part_of(install) {
        return "ignored, may be part of the install".to_owned();
    }
    format!("{}{} by {}", if it.is_ignored { "ignored, " } else { "" }, it.verb(), it.by.name())
}

impl Record {
    /// What can be taken back, and what is lost. A folder goes by what is in it.
    fn choices(&self) -> (Vec<&Difference>, Vec<&Difference>) {
        let is_open = |it: &&Difference| !it.taken_back && (it.is_longer_log || !it.is_incidental());
        let mut all = Vec::from_iter(self.differences.iter().filter(is_open));
        let parents: HashSet<_> = all.iter().filter_map(|it| it.path.parent()).collect();
        let identities = |state: fn(&Difference) -> &State| -> HashSet<_> {
            self.differences
                .iter()
                .filter(|it| !it.is_unknown())
                .filter_map(|it| state(it).identity())
                .collect()
        };
        let (before, after) = (identities(|it| &it.before), identities(|it| &it.after));
        all.retain(|it| !(it.is_folder() && parents.contains(it.path.as_path())));
        // What has no copy can still be moved back.
        all.into_iter().partition(|it| match (&it.before, &it.after) {
            (State::Skipped(reason, identity), _) => *reason == Reason::History || after.contains(identity),
            (State::Absent, State::Skipped(reason, identity)) => {
                reason.is_set_aside() || before.contains(identity)
            }
            _ => true,
        })
    }

    /// Leaves out of the undo what is not among `chosen`, or else what does not start ticked.
    pub(super) fn choose(&mut self, chosen: Option<&HashSet<PathBuf>>) {
        let (choices, lost) = self.choices();
        let install = Install::among(&lost);
        let is_chosen =
            |it: &&Difference| chosen.map_or(it.starts_ticked(install), |chosen| chosen.contains(&it.path));
        let (taken, spared): (Vec<_>, Vec<_>) = choices.into_iter().partition(is_chosen);
        let with_folders = |differences: &[&Difference]| -> HashSet<PathBuf> {
            let paths: HashSet<&Path> = differences.iter().flat_map(|it| it.path.ancestors()).collect();
            paths.into_iter().map(Path::to_owned).collect()
        };
        let (taken, spared) = (with_folders(&taken), with_folders(&spared));
        for it in &mut self.differences {
            // A new folder has to stay for one file that does.
            let is_needed = !it.is_folder() || it.before == State::Absent || !taken.contains(&it.path);
            it.spared = spared.contains(&it.path) && is_needed;
        }
    }
}
