//! Keeping git's history through a turn. git never rewrites an object or a branch in place, so hard links to
//! them hold the repository as it was, and take no space.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::journal::{Journal, read, write};
use super::repository::head;
use super::state::{Author, Difference, Identity, Reason, State, look_at, path_bytes, unless_missing};
use super::store::Store;
use crate::disk::create_private_folder;
use crate::session::EntryId;
use crate::workspace::git;

/// The name of the links in the project's snapshot, and the ending of a running turn's note in its journal.
const HISTORY: &str = "history";
/// Beside the links, while a turn relies on them: the commit that it began with.
const CLAIM: &str = "history.head";

#[derive(Serialize, Deserialize)]
pub struct GitHistory {
    /// The commit that the turn began with. Empty where there is no history to lose.
    head: String,
    /// That of the project's snapshot.
    #[serde(with = "path_bytes")]
    folder: PathBuf,
    /// Why the links could not be made, as on another file system.
    failure: Option<String>,
}

impl GitHistory {
    /// Leaves a note, by which the history is rescued if the turn never ends.
    pub fn keep(journal: &Journal, turn: EntryId, mut head: String, folder: &Path) -> Self {
        let repository = journal.project.join(".git");
        // A `.git` that is a file or a link only names a repository elsewhere.
        if !repository.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            head.clear();
        }
        let mut history = Self { head, folder: folder.to_owned(), failure: None };
        if !history.head.is_empty() {
            history.failure = history.link(&journal.project).err().map(|error| error.to_string());
            // The turn's mark goes to the same folder, and tells of a failure.
            let note = journal.history_note(turn);
            _ = note.parent().map(create_private_folder);
            _ = write(&note, &history);
        }
        history
    }

    fn link(&self, project: &Path) -> io::Result<()> {
        let (links, claim) = (self.folder.join(HISTORY), self.folder.join(CLAIM));
        // They may be the last copy of what a killed turn of another session destroyed.
        if let Ok(head) = fs::read_to_string(&claim)
            && is_lost(project, &head, &self.head)
        {
            _ = fs::rename(&links, links.with_extension(head));
        }
        link_all(&project.join(".git"), &links, false)?;
        fs::write(claim, &self.head)
    }

    pub fn is_lost(&self, project: &Path, head_now: &str) -> bool {
        is_lost(project, &self.head, head_now)
    }

    /// Hands the links over to a session, whose undo moves them in place of what is left.
    pub fn rescue(&self, project: &Path, store: &Store) -> Result<Difference> {
        const NO_COPY: &str = "git's history was destroyed, and no copy could be kept";
        if let Some(failure) = &self.failure {
            bail!("{NO_COPY}: {failure}");
        }
        let links = self.folder.join(HISTORY);
        let links = Some(links.with_extension(&self.head)).filter(|spared| spared.exists()).unwrap_or(links);
        let (kept, path) = (Identity::of(&links.metadata().context(NO_COPY)?), project.join(".git"));
        store.set_aside(&links, kept)?;
        let left = look_at(&path)?
            .map_or(State::Absent, |found| State::Skipped(Reason::History, Identity::of(&found)));
        Ok(Difference::new(path, State::Skipped(Reason::History, kept), left, 0))
    }

    /// The history is whole, or has been rescued.
    pub fn release(&self, journal: &Journal, turn: EntryId) {
        // What stays costs only another look.
        _ = fs::remove_file(journal.history_note(turn));
        let claim = self.folder.join(CLAIM);
        if fs::read_to_string(&claim).is_ok_and(|head| head == self.head) {
            _ = fs::remove_file(claim);
        }
    }
}

impl Journal {
    /// Does for the turns that a kill cut short what their end would have done. No turn may hold a `GitHistory`.
    pub(super) fn rescue_histories(&self) -> Result<()> {
        for turn in self.turns_with(HISTORY)? {
            let note = read(&self.history_note(turn))?;
            let Some(history) = note.and_then(|json| serde_json::from_slice::<GitHistory>(&json).ok()) else {
                continue;
            };
            let now = head(&self.project);
            if history.is_lost(&self.project, &now) {
                let rescued = history.rescue(&self.project, &self.store);
                self.update(turn, Some(&history.head), |record| match rescued {
                    Ok(mut difference) => {
                        // The user may have made that repository since.
                        if !now.is_empty() && record.differences.iter().all(|it| it.path != difference.path) {
                            difference.by = Author::JobOrUser;
                        }
                        record.extend(vec![difference]);
                    }
                    Err(error) => record.gap = Some(format!("some of its changes ({error:#})")),
                })?;
            }
            history.release(self, turn);
        }
        Ok(())
    }

    fn history_note(&self, turn: EntryId) -> PathBuf {
        self.file(turn).with_extension(HISTORY)
    }
}

fn is_lost(project: &Path, head: &str, head_now: &str) -> bool {
    !head.is_empty() && head != head_now && git::output(project, &["cat-file", "-e", head]).is_err()
}

/// Makes `to` like `from`. `holds_objects` says that `from` is one of git's 256 folders of them.
fn link_all(from: &Path, to: &Path, holds_objects: bool) -> io::Result<()> {
    let modified = from.metadata()?.modified()?;
    if holds_objects && to.metadata().is_ok_and(|to| to.modified().is_ok_and(|time| time == modified)) {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    let mut stale = HashMap::new();
    for entry in to.read_dir()? {
        let entry = entry?;
        stale.insert(entry.file_name(), entry.ino());
    }
    for entry in from.read_dir()? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let (link, old) = (to.join(&name), stale.remove(&name));
        let is_needless = link.extension().is_some_and(|ending| ending == "lock" || ending == "sample");
        if kind.is_dir() {
            if link.is_file() {
                remove(&link)?;
            }
            // git may be at work in there.
            unless_missing(link_all(&entry.path(), &link, from.ends_with("objects") && name.len() == 2))?;
        } else if (kind.is_file() || kind.is_symlink()) && !is_needless && old != Some(entry.ino()) {
            if old.is_some() {
                remove(&link)?;
            }
            unless_missing(fs::hard_link(entry.path(), link))?;
        }
    }
    stale.keys().try_for_each(|name| remove(&to.join(name)))?;
    // Only an older time is sure to move with the next change.
    if holds_objects && modified.elapsed().is_ok_and(|age| age > Duration::from_secs(2)) {
        File::open(to)?.set_modified(modified)?;
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    unless_missing(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))).map(drop)
}
