//! Temporary folders that go even if tiller is killed: the next tiller removes those that nobody has locked.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, io};

use tempfile::TempDir;

use crate::disk::remove_abandoned;

const PREFIX: &str = "tiller-scratch-";
/// For sockets, whose paths are limited to about a hundred bytes.
const SHORT_PLACE: &str = "/tmp";

/// A private folder that is removed when this is dropped.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::inside(&env::temp_dir())
    }

    pub fn with_short_path() -> io::Result<Self> {
        Self::inside(Path::new(SHORT_PLACE))
    }

    fn inside(place: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(place)?;
        let lock = File::open(folder.path())?;
        // Where locks do not work, nothing is taken for abandoned either.
        _ = lock.lock_shared();
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn remove_abandoned() {
        let usual = env::temp_dir();
        remove_abandoned(&usual, PREFIX);
        if usual != Path::new(SHORT_PLACE) {
            remove_abandoned(Path::new(SHORT_PLACE), PREFIX);
        }
    }
}
