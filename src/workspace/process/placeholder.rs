//! A folder that is there only to be mounted read-only, so that no command can make one of that name.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// By ignoring itself, this file keeps the folder out of `git status`, and out of the way of `git clean`
/// and `git stash -u`, which would fail to remove it.
const MARK: &str = "# Stands here while tiller runs.\n/.gitignore\n";

/// Shared by all who work in the project: the last to leave removes it, whoever made it.
pub struct Placeholder {
    pub folder: PathBuf,
    lock: File,
}

impl Placeholder {
    /// `None` if the folder is the user's own, or cannot be made.
    pub fn hold(folder: PathBuf) -> Option<Self> {
        let mark = folder.join(".gitignore");
        if fs::create_dir(&folder).is_ok() {
            fs::write(&mark, MARK).ok()?;
        }
        let lock = is_mark(&mark).then(|| File::open(&mark).ok())??;
        _ = lock.try_lock_shared();
        Some(Self { folder, lock })
    }
}

fn is_mark(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == MARK.len() as u64)
        && fs::read(path).is_ok_and(|bytes| bytes == MARK.as_bytes())
}

impl Drop for Placeholder {
    /// A folder that something was put in stays.
    fn drop(&mut self) {
        let mark = self.folder.join(".gitignore");
        _ = self.lock.unlock();
        // Opened afresh, since the folder may have been made again.
        let is_free = |file: File| !matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_mark(&mark) && File::open(&mark).is_ok_and(is_free) {
            _ = fs::remove_file(mark).and_then(|()| fs::remove_dir(&self.folder));
        }
    }
}
