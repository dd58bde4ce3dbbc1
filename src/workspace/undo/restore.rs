//! Carrying out a planned undo. No link is followed, and each path is checked again just before its turn.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use super::content_id::ContentId;
use super::fault;
use super::plan::{CHANGED_SINCE, Outcome, Transition};
use super::save::{FileWrite, Intent, Saver, StoredPath};
use super::state::{Identity, State, is_behind_link, look_at, mode_of};
use super::store::{Store, copy_whole};

/// With more paths than this, waiting for the disk after each would take minutes.
const SYNCED_PATHS: usize = 200;

/// The order of the work. A path may need several of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    RemoveFile,
    MakeFolder,
    Move,
    RemoveFolder,
    Write,
}

enum Obstacle {
    /// Other work may yet clear the way.
    InTheWay(&'static str),
    Final(Outcome),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::Final(Outcome::Failed(error.to_string()))
    }
}

struct Restorer<'a> {
    store: &'a Store,
    saver: &'a Saver,
    /// The name of the temporary file, in whichever folder.
    draft: String,
    is_small: bool,
}

/// Leaves every transition with an outcome.
pub fn restore(transitions: &mut [Transition], store: &Store, saver: &Saver) -> io::Result<()> {
    let pending: Vec<usize> =
        (0..transitions.len()).filter(|at| transitions[*at].outcome.is_none()).collect();
    if pending.is_empty() {
        return Ok(());
    }
    let draft = format!(".tiller-{:012x}", fastrand::u64(..1 << 48));
    let drafts: BTreeSet<_> = pending.iter().map(|at| transitions[*at].path.with_file_name(&draft)).collect();
    let announced = saver
        .announce(&Intent { drafts: drafts.into_iter().map(StoredPath).collect(), ..Intent::default() })?;
    let restorer = Restorer { store, saver, draft, is_small: pending.len() <= SYNCED_PATHS };

    let mut tasks: Vec<(Stage, usize)> = Vec::new();
    for at in &pending {
        tasks.extend(stages(&transitions[*at]).into_iter().map(|stage| (stage, *at)));
    }
    tasks.sort_by_key(|&(stage, at)| match stage {
        // Folders are made from the outside in, and removed from the inside out.
        Stage::RemoveFolder => (stage, 0, usize::MAX - at),
        // A hard link that the turn made is broken before the file is written under its other name.
        Stage::Write => (stage, transitions[at].links, at),
        _ => (stage, 0, at),
    });
    loop {
        let mut blocked = Vec::new();
        for &(stage, at) in &tasks {
            let transition = &mut transitions[at];
            if transition.outcome.is_none() {
                match restorer.run(stage, transition) {
                    Ok(()) => {}
                    Err(Obstacle::InTheWay(reason)) => blocked.push((stage, at, reason)),
                    Err(Obstacle::Final(outcome)) => transition.outcome = Some(outcome),
                }
            }
        }
        if blocked.len() == tasks.len() {
            for (_, at, reason) in blocked {
                transitions[at].outcome.get_or_insert(Outcome::Left(reason));
            }
            break;
        }
        tasks = blocked.into_iter().map(|(stage, at, _)| (stage, at)).collect();
    }
    // After a failure the folders stay open, for the next attempt.
    let has_failed = transitions.iter().any(|it| matches!(it.outcome, Some(Outcome::Failed(_))));
    for at in pending.into_iter().rev() {
        let transition = &mut transitions[at];
        if transition.outcome.is_none() {
            transition.outcome = Some(
                finish(transition, has_failed).unwrap_or_else(|error| Outcome::Failed(error.to_string())),
            );
        }
    }
    announced.finish();
    Ok(())
}

fn stages(transition: &Transition) -> Vec<Stage> {
    let Transition { from, to, moves_away, .. } = transition;
    let remove = match (from, to) {
        _ if *moves_away => None,
        (State::Absent, _) | (State::Folder { .. }, State::Folder { .. }) => None,
        // These are replaced in one step.
        (State::File { .. } | State::Link(_), State::File { .. } | State::Link(_)) => None,
        (State::Folder { .. }, _) => Some(Stage::RemoveFolder),
        _ => Some(Stage::RemoveFile),
    };
    let make = match to {
        State::Absent => None,
        State::Folder { .. } => Some(Stage::MakeFolder),
        State::Skipped(..) => Some(Stage::Move),
        State::File { .. } | State::Link(_) => Some(Stage::Write),
    };
    remove.into_iter().chain(make).collect()
}

fn finish(transition: &Transition, stays_open: bool) -> io::Result<Outcome> {
    let found = look_at(&transition.path)?;
    match (&transition.to, found) {
        (State::Absent, Some(_)) => return Ok(Outcome::Left("it could not be moved back")),
        (State::Folder { mode }, Some(found)) if found.is_dir() => {
            set_mode(&transition.path, if stays_open { mode | 0o700 } else { *mode })?;
        }
        _ => {}
    }
    Ok(Outcome::Done)
}

impl Restorer<'_> {
    fn run(&self, stage: Stage, transition: &mut Transition) -> Result<(), Obstacle> {
        let path = &transition.path;
        let found = look_at(path)?;
        let is_expected = || transition.from.has_content_of(path, found.as_ref());
        match stage {
            Stage::RemoveFile | Stage::RemoveFolder if found.is_none() => {}
            Stage::RemoveFile | Stage::RemoveFolder if !is_expected()? => {
                return Err(Obstacle::Final(Outcome::Left(CHANGED_SINCE)));
            }
            Stage::RemoveFile => match transition.from {
                State::Skipped(_, identity) => self.store.set_aside(path, identity)?,
                _ => fault::point().and_then(|()| fs::remove_file(path))?,
            },
            Stage::RemoveFolder => match fault::point().and_then(|()| fs::remove_dir(path)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                    return Err(Obstacle::InTheWay("other files are in it"));
                }
                removed => removed?,
            },
            Stage::MakeFolder
                if transition.from.is_folder()
                    || found.as_ref().is_some_and(|it| it.is_dir()) && !transition.moves_away => {}
            Stage::MakeFolder => {
                make_way(path, found.is_some())?;
                fs::create_dir(path)?;
            }
            Stage::Move => {
                make_way(path, found.is_some())?;
                self.bring(transition)?;
            }
            Stage::Write => {
                // Writing to one of its hard links has changed it too.
                let is_there = transition.to.has_content_of(path, found.as_ref())?;
                let replaces = found.is_some()
                    && matches!(transition.from, State::File { .. } | State::Link(_))
                    && (is_there || is_expected()?);
                make_way(path, found.is_some() && !replaces)?;
                match &transition.to {
                    State::File { id, mode, .. } => {
                        self.write_file(transition, *id, *mode, found, is_there)?
                    }
                    State::Link(target) => self.through_draft(path, |draft| symlink(target, draft))?,
                    State::Absent | State::Folder { .. } | State::Skipped(..) => {}
                }
            }
        }
        Ok(())
    }

    fn bring(&self, transition: &mut Transition) -> Result<(), Obstacle> {
        let (Some(source), State::Skipped(_, identity)) = (&transition.source, &mut transition.to) else {
            return Ok(());
        };
        let path = &transition.path;
        let is_aside = *source == self.store.aside(*identity);
        if !is_aside && look_at(source)?.is_none_or(|found| Identity::of(&found) != *identity) {
            return Err(Obstacle::Final(Outcome::Left(CHANGED_SINCE)));
        }
        match fs::rename(source, path) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices && is_aside => {
                self.through_draft(path, |draft| copy_whole(source, draft))?;
                *identity = Identity::of(&path.symlink_metadata()?);
            }
            renamed => renamed?,
        }
        Ok(())
    }

    fn write_file(
        &self,
        transition: &Transition,
        id: ContentId,
        mode: u32,
        found: Option<fs::Metadata>,
        has_content: bool,
    ) -> Result<(), Obstacle> {
        let path = &transition.path;
        let old = found.filter(|found| found.is_file());
        // A link that the turn made to another file must not carry the change there.
        let is_own = old.as_ref().is_some_and(|old| old.nlink() <= transition.links.max(1));
        if is_own && has_content {
            return Ok(set_mode(path, mode)?);
        }
        let lost = Obstacle::Final(Outcome::Left("its copy is missing or damaged"));
        let bytes = self.store.load(id)?.ok_or(lost)?;
        let is_writable = |old: &fs::Metadata| {
            !old.permissions().readonly() && File::options().write(true).open(path).is_ok()
        };
        if is_own && old.as_ref().is_some_and(|old| (self.is_small || old.nlink() > 1) && is_writable(old)) {
            let write =
                FileWrite { path: path.clone(), old: Some(fs::read(path)?), new: Some(bytes), mode: None };
            self.saver
                .save(vec![write])
                .map_err(|error| Obstacle::Final(Outcome::Failed(error.root_cause().to_string())))?;
            return Ok(set_mode(path, mode)?);
        }
        self.through_draft(path, |draft| {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
            file.write_all(&bytes)?;
            if let Some(old) = &old {
                // Only the superuser can give a file away.
                _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            }
            file.set_permissions(Permissions::from_mode(mode))?;
            if self.is_small { file.sync_all() } else { Ok(()) }
        })?;
        Ok(())
    }

    fn through_draft(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let draft: PathBuf = path.with_file_name(&self.draft);
        let made = make(&draft).and_then(|()| fault::point()).and_then(|()| fs::rename(&draft, path));
        if made.is_err() {
            _ = fs::remove_file(&draft);
        }
        made
    }
}

/// Makes sure that `path` is free, and lies in a real folder.
fn make_way(path: &Path, is_taken: bool) -> Result<(), Obstacle> {
    if is_taken {
        return Err(Obstacle::InTheWay("something else is in its place"));
    }
    fault::point()?;
    let Some(folder) = path.parent() else { return Ok(()) };
    if is_behind_link(path) || folder.ancestors().find(|it| it.exists()).is_some_and(|it| !it.is_dir()) {
        return Err(Obstacle::InTheWay("something else is in its folder's place"));
    }
    if !folder.exists() {
        fs::create_dir_all(folder)?;
    }
    Ok(())
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if look_at(path)?.is_some_and(|found| !found.is_symlink() && mode_of(&found) != mode) {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(())
}
