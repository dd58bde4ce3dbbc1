//! One turn while it is recorded. The project is watched for as long as a command or a job runs.

use std::mem;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::history::GitHistory;
use super::journal::Journal;
use super::others::Written;
use super::save::{FileWrite, Intent};
use super::snapshot::Snapshot;
use super::state::{Author, Difference, Reason, State, mode_of};
use super::{Privacy, repository};
use crate::secrets::Secrets;
use crate::session::EntryId;
use crate::settings::Places;

pub struct Turn {
    /// The message that began it.
    message: EntryId,
    /// Only a job keeps it open.
    pub is_over: bool,
    /// git's HEAD before the first call that could move it.
    head: Option<String>,
    /// Open from the first command on.
    pub snapshot: Option<Snapshot>,
    history: Option<GitHistory>,
    /// One for each command that is running. Several agents may each have one.
    running: Vec<Privacy>,
    /// Of the last command that has ended.
    ended: Option<Privacy>,
    /// Set if a job was running at the last look.
    job: Option<Privacy>,
    /// The journal has a mark, which a kill would leave behind.
    is_marked: bool,
    /// When commands ran. The last one ends at its start while they still do.
    commands: Vec<Range<SystemTime>>,
    has_recorded: bool,
    gap: Option<Gap>,
    warning: Option<String>,
}

#[derive(PartialEq)]
enum Gap {
    Saved,
    /// The mark stands for it.
    Unsaved,
}

impl Turn {
    pub fn new(message: EntryId) -> Self {
        Self {
            message,
            is_over: false,
            head: None,
            snapshot: None,
            history: None,
            running: Vec::new(),
            ended: None,
            job: None,
            is_marked: false,
            commands: Vec::new(),
            has_recorded: false,
            gap: None,
            warning: None,
        }
    }

    /// The next turn, which takes over the watch on the jobs.
    pub fn followed_by(mut self, message: EntryId, journal: &Journal) -> Self {
        let mut next = Self { snapshot: self.snapshot.take(), job: self.job.take(), ..Self::new(message) };
        self.unmark(journal);
        if next.is_watching() {
            next.mark(journal);
        }
        next
    }

    pub fn is_watching(&self) -> bool {
        !self.running.is_empty() || self.job.is_some()
    }

    pub fn may_have_changes(&self) -> bool {
        self.has_recorded || self.gap.is_some() || (self.job.is_some() && !self.commands.is_empty())
    }

    /// An error means that the command will not be watched.
    pub fn begin_command(
        &mut self,
        journal: &Journal,
        places: &Places,
        privacy: Privacy,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let head = self.head.get_or_insert_with(|| repository::head(&journal.project)).clone();
        if self.is_watching() {
            self.look(journal);
        } else {
            let snapshot = self.snapshot.take().map_or_else(|| Snapshot::open(places), Ok)?;
            self.snapshot.insert(snapshot).refresh(&privacy, cancel)?;
            if cancel.is_cancelled() {
                return Ok(());
            }
        }
        if self.history.is_none() {
            if let Err(error) = journal.rescue_histories() {
                self.note_failure(journal, &error);
            }
            self.history =
                self.snapshot.as_ref().map(|it| GitHistory::keep(journal, self.message, head, &it.folder));
        }
        let now = self.mark(journal);
        if self.running.is_empty() {
            self.commands.push(now..now);
        }
        self.running.push(privacy);
        Ok(())
    }

    /// `None` if it was not watched.
    pub fn end_command(&mut self, journal: &Journal, has_jobs: bool) -> Option<(Privacy, Vec<Difference>)> {
        let privacy = self.running.last()?.clone();
        self.commands.last_mut()?.end = SystemTime::now();
        let found = self.look(journal);
        self.ended = self.running.pop();
        self.job = has_jobs.then(|| privacy.clone());
        self.unmark(journal);
        Some((privacy, found))
    }

    pub fn follow_jobs(&mut self, journal: &Journal, has_jobs: bool) {
        // A command's own look at its end covers the jobs too.
        if self.job.is_some() && self.running.is_empty() {
            self.look_thoroughly(journal);
            self.job.take_if(|_| !has_jobs);
            self.unmark(journal);
        }
    }

    pub fn save(&mut self, journal: &Journal, writes: Vec<FileWrite>, secrets: &Secrets) -> Result<()> {
        self.head.get_or_insert_with(|| repository::head(&journal.project));
        if self.snapshot.as_mut().is_some_and(|it| writes.iter().any(|write| it.has_missed(&write.path))) {
            self.look_thoroughly(journal);
        } else {
            self.look(journal);
        }
        self.mark(journal);
        // Both before and after, since another tiller may look at any moment.
        self.announce(journal, writes.iter().map(|write| Written { path: write.path.clone(), step: None }));
        let saved = journal.saver.save(writes).map(|saved| {
            let recorded = keep_writes(journal, saved, secrets).and_then(|found| self.add(journal, &found));
            recorded.unwrap_or_else(|error| self.note_failure(journal, &error));
        });
        self.unmark(journal);
        saved
    }

    /// Returns what the user has yet to be told.
    pub fn end(&mut self, journal: &Journal, has_jobs: bool) -> Option<String> {
        while self.end_command(journal, has_jobs).is_some() {}
        if self.job.is_none() {
            self.look_thoroughly(journal);
        }
        self.follow_jobs(journal, has_jobs);
        if let Err(error) = self.record_the_rest(journal) {
            self.note_failure(journal, &error);
        }
        self.is_over = true;
        self.warning.take()
    }

    /// What is too slow to look for after each command.
    fn record_the_rest(&mut self, journal: &Journal) -> Result<()> {
        self.record_ignored_folders(journal, Reason::Ignored)?;
        if !self.has_recorded && self.history.is_none() {
            return Ok(());
        }
        let head = repository::head(&journal.project);
        if let Some(history) = self.history.take() {
            let is_lost = history.is_lost(&journal.project, &head);
            let rescued = is_lost.then(|| history.rescue(&journal.project, &journal.store));
            history.release(journal, self.message);
            if let Some(rescued) = rescued {
                self.add(journal, &[rescued?])?;
                let lost = "this turn has destroyed git's history; /undo brings it back";
                self.warning = Some(self.warning.take().map_or(lost.into(), |gap| format!("{lost}\n{gap}")));
            }
        }
        // Caches are large, and matter only where an undo has to say what it passes over.
        if !self.commands.is_empty() && journal.would_pass_over(self.message)? {
            self.record_ignored_folders(journal, Reason::Cache)?;
        }
        if self.has_recorded { journal.end_turn(self.message, head) } else { Ok(()) }
    }

    fn record_ignored_folders(&mut self, journal: &Journal, reason: Reason) -> Result<()> {
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| !self.commands.is_empty()) else {
            return Ok(());
        };
        let unseen = snapshot.changed_ignored_folders(&self.commands, reason);
        self.add(journal, &unseen)
    }

    pub fn unwatched<T>(&mut self, journal: &Journal, work: impl FnOnce(&Journal) -> T) -> T {
        let job = self.job.take();
        self.unmark(journal);
        let outcome = work(journal);
        if let (Some(snapshot), Some(privacy)) = (&mut self.snapshot, job) {
            let looked = snapshot.differences(&privacy);
            self.job = Some(privacy);
            self.mark(journal);
            if let Err(error) = looked {
                self.note_failure(journal, &error);
            }
        }
        outcome
    }

    pub fn close(self) {
        if let Some(snapshot) = self.snapshot {
            snapshot.close();
        }
    }

    /// Records what has changed since the last look, if the project is watched.
    fn look(&mut self, journal: &Journal) -> Vec<Difference> {
        let Some(privacy) = self.watched_privacy() else { return Vec::new() };
        self.record(journal, &privacy, Snapshot::differences)
    }

    /// Finds what the watch has not heard of too.
    fn look_thoroughly(&mut self, journal: &Journal) {
        if let Some(privacy) = self.watched_privacy() {
            self.record(journal, &privacy, Snapshot::all_differences);
        } else if let Some(privacy) = self.ended.clone() {
            self.record(journal, &privacy, Snapshot::unannounced);
        }
    }

    /// That of the command or the job for which the project is watched.
    fn watched_privacy(&self) -> Option<Privacy> {
        self.running.last().or(self.job.as_ref()).cloned()
    }

    fn record(
        &mut self,
        journal: &Journal,
        privacy: &Privacy,
        find: fn(&mut Snapshot, &Privacy) -> Result<Vec<Difference>>,
    ) -> Vec<Difference> {
        let Some(mut snapshot) = self.snapshot.take() else { return Vec::new() };
        let found = find(&mut snapshot, privacy).and_then(|mut found| {
            if self.is_over {
                found.retain(|it| !it.is_incidental());
                for difference in found.iter_mut().filter(|it| it.by.is_the_turn()) {
                    difference.by = Author::JobOrUser;
                }
            }
            if !found.is_empty() {
                let contents =
                    || found.iter().flat_map(|it| [it.before.content(), it.after.content()]).flatten();
                let share = || {
                    journal.store.create()?;
                    journal.store.share(&snapshot.store, contents().collect(), &privacy.secrets)
                };
                share().or_else(|error| if snapshot.release_reserve() { share() } else { Err(error) })?;
            }
            Ok(found)
        });
        self.snapshot = Some(snapshot);
        let recorded = found.and_then(|found| self.add(journal, &found).map(|()| found));
        recorded.inspect_err(|error| self.note_failure(journal, error)).unwrap_or_default()
    }

    fn add(&mut self, journal: &Journal, differences: &[Difference]) -> Result<()> {
        if !differences.is_empty() {
            self.announce(journal, differences.iter().filter(|it| it.by.is_the_turn()).map(written));
            let add = || {
                journal
                    .update(self.message, self.head.as_deref(), |record| record.extend(differences.to_vec()))
            };
            let has_freed = || self.snapshot.as_ref().is_some_and(Snapshot::release_reserve);
            add().or_else(|error| if has_freed() { add() } else { Err(error) })?;
            self.has_recorded = true;
        }
        Ok(())
    }

    fn announce(&self, journal: &Journal, news: impl Iterator<Item = Written>) {
        journal.others.tell(news, self.snapshot.as_ref().map(|snapshot| &snapshot.inbox));
    }

    /// Returns the time by the clock that files get theirs from.
    fn mark(&mut self, journal: &Journal) -> SystemTime {
        let is_own = mem::replace(&mut self.is_marked, true);
        journal.mark(self.message, is_own).unwrap_or_else(|error| {
            self.note_failure(journal, &error);
            SystemTime::now()
        })
    }

    fn unmark(&mut self, journal: &Journal) {
        if !self.is_watching() && self.gap != Some(Gap::Unsaved) && mem::take(&mut self.is_marked) {
            journal.unmark(self.message);
        }
    }

    fn note_failure(&mut self, journal: &Journal, error: &anyhow::Error) {
        self.note_gap(journal, format!("some of its changes ({error:#})"));
        self.warning.get_or_insert_with(|| format!("/undo may miss some of this turn's changes: {error:#}"));
    }

    /// `what` was not recorded. Returns whether this is the turn's first gap.
    pub fn note_gap(&mut self, journal: &Journal, what: String) -> bool {
        let is_first = self.gap.is_none();
        if self.gap != Some(Gap::Saved) {
            let saved = journal.update(self.message, self.head.as_deref(), |record| record.gap = Some(what));
            if saved.is_err() {
                self.is_marked = journal.mark(self.message, true).is_ok();
            }
            self.gap = Some(if saved.is_ok() { Gap::Saved } else { Gap::Unsaved });
        }
        is_first
    }
}

fn written(it: &Difference) -> Written {
    Written {
        path: it.path.clone(),
        step: (it.by == Author::FileTool).then(|| (it.before.clone(), it.after.clone())),
    }
}

/// Stores the content of what was saved, and returns it as differences.
fn keep_writes(journal: &Journal, saved: Intent, secrets: &Secrets) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for folder in saved.new_folders {
        let made = State::Folder { mode: mode_of(&folder.0.metadata()?) };
        differences.push(Difference::new(folder.0, State::Absent, made, 0));
    }
    for FileWrite { path, old, new, mode } in saved.writes {
        journal.store.create()?;
        let mode = match mode {
            Some(mode) => mode,
            None => mode_of(&path.metadata()?),
        };
        let keep = |bytes: Option<Vec<u8>>| {
            let Some(bytes) = bytes else { return anyhow::Ok(State::Absent) };
            let state = State::file(&bytes, mode);
            if let Some((id, _)) = state.content() {
                journal.store.keep(id, &bytes, secrets)?;
            }
            Ok(state)
        };
        let links = if old.is_some() && new.is_some() { path.metadata()?.nlink() } else { 0 };
        differences.push(Difference::new(path, keep(old)?, keep(new)?, links));
    }
    Ok(differences.into_iter().map(|it| Difference { by: Author::FileTool, ..it }).collect())
}
