//! What the ignore files exclude. A small file is often the only copy of a setting or a key, so it is followed
//! like any other. Of a large folder, undo learns only whether something in it changed.

use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;

use crate::workspace::sandbox::PNPM_NOTE;

/// Of a file, or of all in a folder.
const SMALL_BYTES: u64 = 1 << 20;
const SMALL_FOLDER: usize = 100;
/// For a whole project, with each file counted as at least `LEAST_BYTES`.
const ALL_BYTES: u64 = 16 << 20;
const LEAST_BYTES: u64 = 16 << 10;
/// Past this many names, a folder is taken to have changed.
const MAX_SEARCHED: usize = 250_000;

/// Programs make these again, so a change to one is no reason to stop an undo.
pub fn is_cache(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(&*name, "__pycache__" | ".DS_Store")
        || name.ends_with(".pyc")
        // While a job runs it may name the sandbox's store, with which the user's pnpm would refuse to work.
        || path.ends_with(PNPM_NOTE)
        || (name.starts_with('.') && name.ends_with("cache"))
        // Python's tools tag an environment too, but do not mend what is changed in one.
        || (is_folder && path.join("CACHEDIR.TAG").exists() && !holds_packages(path))
}

/// Whether it is a Python environment or a `node_modules`.
pub fn holds_packages(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "node_modules" || name.ends_with("venv") || folder.join("pyvenv.cfg").exists()
}

/// A small one is copied. A large one counts as a cache.
pub fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "log")
}

/// How much one scan has taken on. Dotfiles have a share of their own, so that no build crowds out `.env`.
#[derive(Default)]
pub struct Allowance {
    dotfiles: AtomicU64,
    others: AtomicU64,
}

impl Allowance {
    /// A folder is admitted with all that is in it.
    pub fn admits(&self, path: &Path, found: &Metadata) -> bool {
        let is_dotfile = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let used = if is_dotfile { &self.dotfiles } else { &self.others };
        used.load(Ordering::Relaxed) < ALL_BYTES
            && cost_if_small(path, found)
                .is_some_and(|cost| used.fetch_add(cost, Ordering::Relaxed) < ALL_BYTES)
    }
}

fn cost_if_small(path: &Path, found: &Metadata) -> Option<u64> {
    let mut sizes = vec![found.len()];
    if found.is_dir() {
        let walk = ignore::WalkBuilder::new(path).standard_filters(false).build();
        let entries = walk.take(SMALL_FOLDER + 1).collect::<Result<Vec<_>, _>>().ok();
        let found =
            entries.filter(|entries| entries.len() <= SMALL_FOLDER)?.into_iter().flat_map(|it| it.metadata());
        sizes = found.map(|found| if found.is_dir() { 0 } else { found.len() }).collect();
    }
    (sizes.iter().sum::<u64>() <= SMALL_BYTES).then(|| sizes.iter().map(|size| LEAST_BYTES.max(*size)).sum())
}

/// Looks for a name that was changed at one of these times.
pub struct Search<'a> {
    pub times: &'a [Range<SystemTime>],
    /// tiller's own, which may lie in the project.
    pub data: &'a Path,
    /// Whether caches and logs count.
    pub with_caches: bool,
    pub searched: AtomicUsize,
}

impl Search<'_> {
    pub fn finds_change_in(&self, top: &Path) -> bool {
        let mut level = vec![top.to_owned()];
        while !level.is_empty() {
            let below: Option<Vec<_>> = level.par_iter().map(|folder| self.unchanged(folder)).collect();
            let Some(below) = below else { return true };
            level = below.concat();
        }
        false
    }

    /// The folders in `folder`, unless something in it has changed.
    fn unchanged(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        let mut folders = Vec::new();
        if folder == self.data || self.passes_over(folder, true) {
            return Some(folders);
        }
        if folder.metadata().and_then(|found| found.modified()).is_ok_and(|time| self.is_during(time)) {
            return None;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            let changed = UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
            if found.is_dir() {
                folders.push(entry.path());
            } else if self.is_during(changed) && !self.passes_over(&entry.path(), false) {
                return None;
            }
            if self.searched.fetch_add(1, Ordering::Relaxed) > MAX_SEARCHED {
                return None;
            }
        }
        Some(folders)
    }

    fn passes_over(&self, path: &Path, is_folder: bool) -> bool {
        // The sandbox may rewrite that one around every command.
        path.ends_with(PNPM_NOTE)
            || (!self.with_caches && (is_cache(path, is_folder) || (!is_folder && is_log(path))))
    }

    fn is_during(&self, time: SystemTime) -> bool {
        self.times.iter().any(|times| times.contains(&time))
    }
}
