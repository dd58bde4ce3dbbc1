//! Keeping git's history through a turn. git never rewrites an object or a branch in place, so hard links to
//! them hold the repository as it was, and take no space.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::state::{Difference, Identity, Reason, State, look_at, unless_missing};
use super::store::Store;
use crate::workspace::git;

pub struct History {
    project: PathBuf,
    /// The commit that the turn began with. Empty where there is no history to lose.
    head: String,
    /// An error if the links could not be made, as on another file system.
    mirror: io::Result<PathBuf>,
}

impl History {
    /// `folder` is that of the project's snapshot.
    pub fn keep(project: &Path, mut head: String, folder: &Path) -> Self {
        let (repository, mirror) = (project.join(".git"), folder.join("history"));
        // A `.git` that is a file or a link only names a repository elsewhere.
        if !repository.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            head.clear();
        }
        let linked = if head.is_empty() { Ok(()) } else { link_all(&repository, &mirror, false) };
        Self { project: project.to_owned(), head, mirror: linked.map(|()| mirror) }
    }

    pub fn is_lost(&self, head_now: &str) -> bool {
        !self.head.is_empty()
            && self.head != head_now
            && git::output(&self.project, &["cat-file", "-e", &self.head]).is_err()
    }

    /// Hands the links over to a session, whose undo moves them in place of what is left.
    pub fn rescue(self, store: &Store) -> Result<Difference> {
        let mirror = self.mirror.context("git's history was destroyed, and no copy could be kept")?;
        let (kept, path) = (Identity::of(&mirror.metadata()?), self.project.join(".git"));
        store.set_aside(&mirror, kept)?;
        let left = look_at(&path)?
            .map_or(State::Absent, |found| State::Skipped(Reason::History, Identity::of(&found)));
        Ok(Difference::new(path, State::Skipped(Reason::History, kept), left, 0))
    }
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
