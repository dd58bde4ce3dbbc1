//! What the user can ask of a journal: undo, redo, and the same for one file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::journal::Journal;
use super::others::Written;
use super::plan::{Outcome, Transition, plan};
use super::record::{Record, Status};
use super::repository::head;
use super::restore::restore;
use super::scan::LAG;
use super::state::{Difference, Identity, Reason, State, look_at, mode_of};
use crate::session::EntryId;

/// Paths are relative to the project where they can be.
#[derive(Debug, Default)]
pub struct Restored {
    pub files: Vec<String>,
    /// With the reason.
    pub left: Vec<(String, String)>,
    /// What was not recorded, and so stays as it is.
    pub gaps: Vec<String>,
    /// Something failed that may work another time, and the turn does not count as undone or redone.
    pub can_retry: bool,
    /// The commit that the files belong to and the one that HEAD is at, if they differ. Empty for none.
    pub moved_head: Option<(String, String)>,
}

impl Journal {
    /// Takes back the last turn that changed a file, or may have. `None` if there is none.
    pub fn undo(&self) -> Result<Option<Restored>> {
        self.switch(self.last_undoable()?.map(|last| chosen_from(last, None)), Status::Undone)
    }

    /// The same for these files of a preview alone.
    pub fn undo_chosen(&self, turn: EntryId, chosen: &HashSet<PathBuf>) -> Result<Option<Restored>> {
        let last = self.last_undoable()?.filter(|last| last.turn == turn);
        let last = last.context("a later turn has changed files since that list; /undo shows the new one")?;
        self.pass_over_caches()?;
        self.switch([chosen_from(last, Some(chosen))], Status::Undone)
    }

    /// Turns that had nothing to take back return along with the one next to them.
    pub fn redo(&self) -> Result<Option<Restored>> {
        let mut records = self.undoable()?;
        let first =
            records.iter().rposition(|record| record.status == Status::Applied).map_or(0, |at| at + 1);
        let mut worth = (first..records.len()).filter(|at| records[*at].is_worth_redoing());
        let (Some(_), next) = (worth.next(), worth.next()) else { return Ok(None) };
        self.switch(records.drain(first..next.unwrap_or(records.len())), Status::Applied)
    }

    /// Takes back every turn that began after `tip`.
    pub fn undo_after(&self, tip: Option<EntryId>) -> Result<Option<Restored>> {
        let mut records = self.undoable()?;
        records.retain(|record| record.status != Status::Undone && Some(record.turn) > tip);
        self.switch(records.into_iter().rev().map(|record| chosen_from(record, None)), Status::Undone)
    }

    /// Gives one path what it had before the session changed it.
    pub fn take_back(&self, path: &Path) -> Result<Restored> {
        let mut records = self.records()?;
        let overall = self.overall(&records).remove(path);
        let overall = overall.with_context(|| format!("the session has not changed {}", self.shown(path)))?;
        let mut transitions = [Transition::new(overall.path, overall.after, overall.before, overall.links)];
        let mut restored = Restored::default();
        self.apply(&mut transitions, false, &mut restored)?;
        if transitions[0].outcome == Some(Outcome::Done) {
            self.mark_taken_back(&mut records, path, true)?;
        }
        Ok(restored)
    }

    /// Puts back a version that undo discarded. What is in its place is kept in turn.
    pub fn bring_back(&self, number: usize) -> Result<Restored> {
        let version = self.discarded()?.into_iter().nth(number).context("there is no such version")?;
        let path = &version.path;
        let now = match look_at(path)? {
            None => State::Absent,
            Some(found) if found.is_dir() => State::Folder { mode: mode_of(&found) },
            Some(found) if found.is_symlink() => State::Link(path.read_link()?),
            // The plan reads it or sets it aside, by its size.
            Some(found) => State::Skipped(Reason::MovedIn, Identity::of(&found)),
        };
        let mut transitions = [Transition::new(path.clone(), now, version.state.clone(), 0)];
        let mut restored = Restored::default();
        self.apply(&mut transitions, false, &mut restored)?;

        let mut records = self.records()?;
        let applied = records.iter().filter(|record| record.status != Status::Undone);
        let last = applied.flat_map(|record| &record.differences).rfind(|it| it.path == *path);
        if transitions[0].outcome == Some(Outcome::Done) && last.is_some_and(|it| it.after == version.state) {
            self.mark_taken_back(&mut records, path, false)?;
        }
        Ok(restored)
    }

    fn mark_taken_back(&self, records: &mut [Record], path: &Path, taken_back: bool) -> Result<()> {
        for record in records.iter_mut().filter(|record| record.status != Status::Undone) {
            if let Some(difference) = record.differences.iter_mut().find(|it| it.path == path) {
                difference.taken_back = taken_back;
                self.save(record)?;
            }
        }
        Ok(())
    }

    pub(super) fn last_undoable(&self) -> Result<Option<Record>> {
        Ok(self.undoable()?.into_iter().rfind(|record| record.status != Status::Undone))
    }

    fn undoable(&self) -> Result<Vec<Record>> {
        self.note_kills()?;
        self.rescue_histories()?;
        Ok(self.records()?.into_iter().filter(Record::is_worth_undoing).collect())
    }

    fn switch(&self, records: impl IntoIterator<Item = Record>, wanted: Status) -> Result<Option<Restored>> {
        let mut all: Option<Restored> = None;
        for mut record in records {
            let restored = all.get_or_insert_default();
            self.switch_one(&mut record, wanted, restored)?;
            let then = if wanted == Status::Undone { record.head_before } else { record.head_after };
            if let Some(then) = then {
                restored.moved_head = Some((then, head(&self.project))).filter(|(then, now)| then != now);
            }
            if restored.can_retry {
                break;
            }
        }
        Ok(all)
    }

    fn switch_one(&self, record: &mut Record, wanted: Status, restored: &mut Restored) -> Result<()> {
        let (resuming, undoing) = (record.status == Status::Partial, wanted == Status::Undone);
        record.status = Status::Partial;
        self.save(record)?;
        if undoing {
            restored.gaps.extend(record.gap.clone());
            let spared = record.differences.iter().filter(|it| it.spared && !it.is_folder());
            restored.left.extend(spared.map(|it| (self.shown(&it.path), why_spared(it))));
        }

        let mut differences: Vec<_> =
            record.differences.iter_mut().filter(|it| !it.taken_back && !it.spared).collect();
        let mut transitions = Vec::new();
        for it in &differences {
            let (from, to) = if undoing { (&it.after, &it.before) } else { (&it.before, &it.after) };
            transitions.push(Transition::new(it.path.clone(), from.clone(), to.clone(), it.links));
        }
        self.apply(&mut transitions, resuming, restored)?;
        for (it, transition) in differences.iter_mut().zip(transitions) {
            let (from, to) =
                if undoing { (&mut it.after, &mut it.before) } else { (&mut it.before, &mut it.after) };
            // What had no copy may have got one, or come back as another file.
            if matches!((&*from, &transition.from), (State::Skipped(..), State::File { .. }))
                && transition.from != transition.to
            {
                *from = transition.from;
            }
            *to = transition.to;
            if undoing && transition.outcome == Some(Outcome::Done) {
                if it.interleaved {
                    let reason = "something else changed it during the turn, so it went back only that far";
                    restored.left.push((self.shown(&it.path), reason.to_owned()));
                }
                if let Some(time) = it.time_before.and_then(|time| u64::try_from(time).ok()) {
                    // The content is back, which matters more.
                    _ = File::open(&it.path)
                        .and_then(|file| file.set_modified(UNIX_EPOCH + Duration::from_nanos(time)));
                }
                if let Some(since) = record.folders_since {
                    self.remove_new_folders(&it.path, since);
                }
            }
        }
        if !restored.can_retry {
            record.status = wanted;
        }
        self.save(record)
    }

    fn apply(&self, transitions: &mut [Transition], resuming: bool, restored: &mut Restored) -> Result<()> {
        // A file that an earlier attempt tore would pass for the user's change.
        if resuming && let Some(error) = self.saver.recover().into_iter().find_map(Result::err) {
            return Err(error);
        }
        self.store.create()?;
        plan(transitions, &self.store, resuming);
        let discarded =
            transitions.iter().filter(|it| it.discards()).map(|it| (it.path.clone(), it.from.clone()));
        let written = |it: &Transition| Written {
            path: it.path.clone(),
            step: (it.outcome == Some(Outcome::Done)).then(|| (it.from.clone(), it.to.clone())),
        };
        let tell_others =
            |transitions: &[Transition]| self.others.tell(transitions.iter().map(written), None);
        tell_others(transitions);
        let done = self
            .add_discarded(discarded.collect())
            .and_then(|()| Ok(restore(transitions, &self.store, &self.saver)?));
        tell_others(transitions);
        self.store.pins.stop_reading();
        done?;

        // A folder is named only if nothing in it is.
        let is_done = |it: &&Transition| it.outcome == Some(Outcome::Done);
        let parents: HashSet<_> =
            transitions.iter().filter(is_done).filter_map(|it| it.path.parent()).collect();
        for transition in transitions.iter() {
            let shown = self.shown(&transition.path);
            match &transition.outcome {
                Some(Outcome::Done) if parents.contains(transition.path.as_path()) => {}
                // It was left alone on the way there, so nothing came back.
                Some(Outcome::Done)
                    if matches!(transition.to, State::Skipped(..)) && transition.source.is_none() => {}
                Some(Outcome::Done) | None => restored.files.push(shown),
                Some(Outcome::Left(reason)) => restored.left.push((shown, (*reason).to_owned())),
                Some(Outcome::Failed(error)) => {
                    restored.can_retry = true;
                    restored.left.push((shown, error.clone()));
                }
            }
        }
        restored.files.sort();
        restored.files.dedup();
        Ok(())
    }

    fn remove_new_folders(&self, file: &Path, since: SystemTime) {
        let is_new = |folder: &PathBuf| {
            let found = look_at(folder).ok().flatten();
            *folder != self.project
                && found.is_some_and(|it| it.created().is_ok_and(|born| born + LAG >= since))
        };
        _ = file.ancestors().skip(1).map(Path::to_owned).take_while(is_new).try_for_each(fs::remove_dir);
    }
}

/// An undo that was cut short goes on with its earlier choice.
fn chosen_from(mut record: Record, chosen: Option<&HashSet<PathBuf>>) -> Record {
    if record.status == Status::Applied {
        record.choose(chosen);
    }
    record
}

fn why_spared(difference: &Difference) -> String {
    if difference.by.is_the_turn() {
        "not ticked".to_owned()
    } else {
        format!("{} by {}", difference.verb(), difference.by.name())
    }
}
