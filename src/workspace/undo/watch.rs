//! Where the project has been touched since the last look, so that the next one costs what changed and not what is
//! there. Where the system cannot tell, all of it counts as touched.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

use crate::workspace::system::{FolderWatch, Host, System};

/// These decide what is ignored in their folder and below.
const RULES: [&str; 3] = [".gitignore", ".ignore", ".git"];

/// Paths, each with all that is below it.
#[derive(Clone, Default)]
pub struct Touched(BTreeSet<PathBuf>);

impl Touched {
    pub fn everything() -> Self {
        Self(["/".into()].into())
    }

    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|outer| self.0.contains(outer))
    }

    /// The names in `folder` that are touched, or lead to something that is.
    pub fn names_in(&self, folder: &Path) -> Vec<&OsStr> {
        let later = self.0.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let mut names = Vec::from_iter(later.map_while(|path| path.strip_prefix(folder).ok()?.iter().next()));
        names.dedup();
        names
    }

    pub fn add(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

pub struct Watch {
    folders: Option<Box<dyn FolderWatch>>,
    has_failed: AtomicBool,
    /// The files with a second name. A write through that one is announced only there.
    linked: Mutex<Vec<PathBuf>>,
    /// What no look has dealt with yet.
    pending: Touched,
}

impl Watch {
    pub fn new() -> Self {
        let (has_failed, linked) = Default::default();
        Self { folders: Host::watch_folders(), has_failed, linked, pending: Touched::everything() }
    }

    /// Call it before listing the folder.
    pub fn add_folder(&self, folder: &Path) {
        let Some(folders) = self.folders.as_ref().filter(|_| !self.has_failed.load(Ordering::Relaxed)) else {
            return;
        };
        // A folder that cannot be listed either needs no watch. Its parent's tells when that changes.
        let is_unlisted = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::PermissionDenied);
        if folders.add(folder).is_err_and(|error| !is_unlisted(error.kind())) {
            self.has_failed.store(true, Ordering::Relaxed);
        }
    }

    pub fn add_linked(&self, file: PathBuf) {
        self.linked.lock().push(file);
    }

    pub fn touch(&mut self, touched: Touched) {
        self.pending.add(touched);
    }

    /// It stays so until a look has succeeded and calls [`Self::settle`].
    pub fn touched(&mut self) -> Touched {
        if *self.has_failed.get_mut() {
            self.close();
        }
        match self.folders.as_mut().and_then(|folders| folders.touched()) {
            Some(paths) => self.pending.0.extend(paths.into_iter().map(with_what_it_rules)),
            None => self.touch(Touched::everything()),
        }
        self.pending.0.extend(self.linked.get_mut().drain(..));
        self.pending.clone()
    }

    /// A look has dealt with all that [`Self::touched`] has returned.
    pub fn settle(&mut self) {
        self.pending = Touched::default();
    }

    /// The kernel takes its time over that.
    fn close(&mut self) {
        if let Some(folders) = self.folders.take() {
            _ = thread::Builder::new().spawn(move || drop(folders));
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.close();
    }
}

fn with_what_it_rules(mut path: PathBuf) -> PathBuf {
    if RULES.iter().any(|name| path.ends_with(name)) {
        path.pop();
    }
    path
}
