//! A copy of the files that a sandbox cannot protect, from which they are put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::git_config::{AddedRemote, ConfigChange};
use crate::disk::create_private_folder;
use crate::disk::is_own_write;

/// Of one watched path. It is read before and after each command.
const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 5000;

#[derive(PartialEq)]
enum Content {
    File { mode: u32, bytes: Vec<u8> },
    Link(PathBuf),
}

#[derive(Default)]
pub struct Saved {
    roots: BTreeSet<PathBuf>,
    /// Folders do not count, so an empty one may come and go.
    files: BTreeMap<PathBuf, Content>,
    /// In these, a change that runs no program stays.
    git_configs: BTreeSet<PathBuf>,
    /// The hooks and configs of the submodules that have been seen.
    submodules: Option<BTreeSet<PathBuf>>,
    /// Those that commands added earlier, for the caller to keep up to date.
    pub recorded_remotes: Vec<AddedRemote>,
    /// For the caller to take and record.
    pub added_remotes: Vec<AddedRemote>,
}

impl Saved {
    /// Whether there is too much at this path to keep a copy.
    pub fn is_too_large(root: &Path) -> bool {
        let files = files_at(root);
        let sizes = files.iter().filter_map(|file| Some(file.symlink_metadata().ok()?.len()));
        files.len() > MAX_FILES || sizes.sum::<u64>() > MAX_BYTES
    }

    /// Takes in the paths that are not yet covered.
    pub fn add(&mut self, roots: &[PathBuf], git_configs: &[PathBuf]) {
        self.git_configs.extend(git_configs.iter().cloned());
        for root in roots {
            if !self.roots.iter().any(|known| root.starts_with(known)) && !Self::is_too_large(root) {
                self.roots.insert(root.clone());
                self.accept(&files_at(root));
            }
        }
    }

    /// After the first call, a submodule that appears counts as having had no hooks and no config.
    pub fn follow_submodules(&mut self, project: &Path) {
        let controls = Repository::at(project).controls_of_submodules();
        let known = self.submodules.get_or_insert_with(|| controls.iter().cloned().collect());
        for control in controls.into_iter().filter(|control| known.insert(control.clone())) {
            self.git_configs.extend(control.ends_with("config").then(|| control.clone()));
            self.roots.insert(control);
        }
    }

    /// `None` unless `path` is a config of git's that a command may add to, and is still the same kind of file.
    fn config_change(&self, path: &Path, now: &Content, project: &Path) -> Option<ConfigChange> {
        let Content::File { mode, bytes } = now else { return None };
        let old: &[u8] = match self.files.get(self.git_configs.get(path)?) {
            Some(Content::File { mode: old_mode, bytes }) if old_mode == mode => bytes,
            Some(_) => return None,
            None => &[],
        };
        ConfigChange::new(path, project, old, bytes, &self.recorded_remotes)
    }

    /// From now on, these count as they are.
    pub fn accept(&mut self, paths: &[PathBuf]) {
        for path in paths
            .iter()
            .filter(|path| self.roots.iter().any(|root| path.starts_with(root) || root.starts_with(path)))
        {
            match content(path) {
                Some(content) => self.files.insert(path.clone(), content),
                None => self.files.remove(path),
            };
        }
    }

    /// The files that were made, changed or removed, unless tiller itself saved them or git did so harmlessly.
    pub fn changed(&mut self, project: &Path) -> Vec<PathBuf> {
        let present: BTreeSet<_> = self.roots.iter().flat_map(|root| files_at(root)).collect();
        let (mut changed, mut own) = (Vec::new(), Vec::new());
        for path in &present {
            match content(path) {
                Some(now) if self.files.get(path) == Some(&now) => {}
                Some(Content::File { bytes, .. }) if is_own_write(path, &bytes) => own.push(path.clone()),
                Some(now)
                    if let Some(change) =
                        self.config_change(path, &now, project).filter(ConfigChange::is_harmless) =>
                {
                    self.added_remotes.extend(change.added_remotes());
                    // What was judged, since the file may have changed again.
                    self.files.insert(path.clone(), now);
                }
                // What could not be read before cannot be compared.
                None if path.is_file() && File::open(path).is_err() && !self.is_ours(path) => {}
                _ => changed.push(path.clone()),
            }
        }
        self.accept(&own);
        let gone =
            self.files.keys().filter(|path| !present.contains(*path) && !went_with_its_owner(path, project));
        changed.extend(gone.cloned());
        changed
    }

    /// The folders outside git's own that had no files and now have some, as after a clone or a checkout.
    pub fn new_folders(&self) -> Vec<PathBuf> {
        let was_empty = |root: &Path| !self.files.keys().any(|file| file.starts_with(root));
        let is_own = |file: &PathBuf| fs::read(file).is_ok_and(|bytes| is_own_write(file, &bytes));
        let is_new = |root: &&PathBuf| {
            root.is_dir()
                && !root.iter().any(|part| part == ".git")
                && was_empty(root)
                && !files_at(root).iter().all(|file| file.is_file() && is_own(file))
        };
        self.roots.iter().filter(is_new).cloned().collect()
    }

    fn is_ours(&self, path: &Path) -> bool {
        self.files.contains_key(path)
            || path.metadata().is_ok_and(|file| file.uid() == rustix::process::geteuid().as_raw())
    }

    /// What stands there now is kept below `aside`, since it may be the user's work after all.
    /// Returns what failed.
    pub fn put_back(
        &mut self,
        changed: &[PathBuf],
        project: &Path,
        aside: &Path,
    ) -> Vec<(PathBuf, io::Error)> {
        let mut failures = Vec::new();
        let mut cleared = Vec::new();
        for path in changed {
            if let Some(now @ Content::File { mode, .. }) = content(path)
                && let Some(change) = self.config_change(path, &now, project)
            {
                self.added_remotes.extend(change.added_remotes());
                self.files.insert(path.clone(), Content::File { mode, bytes: change.harmless_part() });
            }
            let below = path.strip_prefix(project).or(path.strip_prefix("/")).unwrap_or(path);
            match set_aside(path, &aside.join(below)) {
                Ok(()) => cleared.push(path),
                Err(error) => failures.push((path.clone(), error)),
            }
        }
        for (path, content) in cleared.into_iter().filter_map(|path| self.files.get_key_value(path)) {
            failures.extend(restore(path, content).err().map(|error| (path.clone(), error)));
        }
        failures
    }
}

/// A project that was renamed, or a work tree or a submodule that git has removed.
fn went_with_its_owner(path: &Path, project: &Path) -> bool {
    let is_of_part = |folder: &Path| folder.ends_with(".git/worktrees") || folder.ends_with(".git/modules");
    !project.exists()
        || (path.ancestors().any(is_of_part) && path.parent().is_some_and(|folder| !folder.exists()))
}

/// The outermost of the folders above `path` that has become a link. Nothing is done through it.
fn link_above(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).filter(|folder| folder.is_symlink()).last()
}

/// All at or below `root` that is no folder.
fn files_at(root: &Path) -> Vec<PathBuf> {
    if let Some(link) = link_above(root) {
        return vec![link.to_owned()];
    }
    let (mut files, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        // git runs no sample, and Claude Code keeps whole checkouts in that folder.
        let is_sample = path.extension().is_some_and(|end| end == "sample")
            && path.parent().is_some_and(|folder| folder.ends_with("hooks"));
        if is_sample || path.ends_with(".claude/worktrees") {
            continue;
        }
        if found.is_dir() {
            let entries = path.read_dir().or_else(|_| open_up(&path).and_then(|()| path.read_dir()));
            pending.extend(entries.into_iter().flatten().flatten().map(|entry| entry.path()));
        } else {
            files.push(path);
        }
    }
    files
}

fn content(path: &Path) -> Option<Content> {
    let found = path.symlink_metadata().ok()?;
    if found.is_symlink() {
        return path.read_link().ok().map(Content::Link);
    }
    let bytes = (found.is_file() && found.len() <= MAX_BYTES).then(|| fs::read(path).ok())??;
    Some(Content::File { mode: found.mode() & 0o7777, bytes })
}

/// Gives the owner back the rights to a folder.
fn open_up(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(folder.metadata()?.mode() | 0o700))
}

fn set_aside(path: &Path, to: &Path) -> io::Result<()> {
    if link_above(path).is_some() || !path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Ok(());
    }
    _ = path.parent().map(open_up);
    to.parent().map(create_private_folder).transpose()?;
    fs::rename(path, to).or_else(|_| {
        content(path).map(|content| restore(to, &content)).transpose()?;
        fs::remove_file(path)
    })
}

fn restore(path: &Path, content: &Content) -> io::Result<()> {
    if link_above(path).is_some() {
        return Err(io::Error::other("a folder above it has become a link"));
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
        _ = open_up(folder);
    }
    // Its files have been set aside.
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    match content {
        Content::Link(target) => symlink(target, path),
        Content::File { mode, bytes } => {
            let mut file = File::create_new(path)?;
            file.set_permissions(Permissions::from_mode(*mode))?;
            file.write_all(bytes)
        }
    }
}
