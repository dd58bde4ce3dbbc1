//! Listing what was touched of the project, on all cores and without opening a file.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio_util::sync::CancellationToken;

use super::ignored::{Allowance, is_cache, is_log};
use super::state::{Identity, Reason, unless_missing};
use super::tree::{Kind, Listing, Node, Stamp};
use super::watch::{Touched, Watch};
use crate::workspace::ignore_rules::IgnoreRules;

/// Bounds the recursion.
const MAX_DEPTH: usize = 200;
/// How far a file's time can lag behind the clock.
pub const LAG: Duration = Duration::from_millis(20);

/// Its stacks have room for `MAX_DEPTH`.
static POOL: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(12));
    ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build()
});

pub struct Scan<'a> {
    pub cwd: &'a Path,
    /// tiller's own, which may lie in the project.
    pub data: &'a Path,
    pub is_denied: &'a (dyn Fn(&Path) -> bool + Sync),
    pub cancel: &'a CancellationToken,
    pub previous: Option<&'a Node>,
    /// The rest is as in `previous`.
    pub touched: &'a Touched,
    pub watch: &'a Watch,
    /// Set after a command, to when it began. What was followed then still is, and what was skipped stays
    /// so, since a change to an ignore file creates and deletes nothing.
    pub command_began: Option<SystemTime>,
    /// Past this many files, no more new folders are entered.
    pub max_files: usize,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    files: AtomicUsize,
    /// A file has got a second name, and its first may be anywhere.
    has_new_link: AtomicBool,
    /// What the previous tree skipped, and the inodes that it followed, wherever they were.
    skipped: OnceLock<HashMap<Identity, Reason>>,
    followed: OnceLock<HashSet<u64>>,
    allowance: Allowance,
}

/// What decides whether a name is ignored.
#[derive(Clone)]
struct Surroundings {
    rules: IgnoreRules,
    in_ignored_folder: bool,
    /// This scan has found that folder small.
    is_admitted: bool,
    /// Every name is looked at, touched or not.
    is_thorough: bool,
}

enum Treatment {
    Follow { is_ignored: bool },
    Skip(Reason),
}

impl Scan<'_> {
    /// The tree, unless the project is gone.
    pub fn run(&self, project: &Path) -> io::Result<Option<Node>> {
        let Some(metadata) = unless_missing(project.symlink_metadata())? else { return Ok(None) };
        let (files, has_new_link, skipped, followed, allowance) = Default::default();
        let walk = Walk { scan: self, files, has_new_link, skipped, followed, allowance };
        let is_thorough = walk.untouched(project, &metadata, self.previous).is_none();
        let rules = if is_thorough { IgnoreRules::above(project) } else { IgnoreRules::default() };
        let around = Surroundings { rules, in_ignored_folder: false, is_admitted: false, is_thorough };
        let kind = POOL
            .as_ref()
            .map_err(io::Error::other)?
            .install(|| walk.follow(project, &metadata, self.previous, &around, 0));
        if !is_thorough && walk.has_new_link.into_inner() {
            return Scan { touched: &Touched::everything(), ..*self }.run(project);
        }
        Ok(Some(Node::new(project.to_owned(), &metadata, kind)))
    }
}

impl Walk<'_> {
    /// The folder's last listing, if that still holds for the names that were not touched.
    fn untouched<'n>(&self, path: &Path, found: &Metadata, old: Option<&'n Node>) -> Option<&'n Listing> {
        let old = old.filter(|old| old.stamp.inode == found.ino() && !self.scan.touched.covers(path))?;
        old.listing().map(|listing| &**listing)
    }

    fn follow(
        &self,
        path: &Path,
        found: &Metadata,
        old: Option<&Node>,
        around: &Surroundings,
        depth: usize,
    ) -> Kind {
        if found.is_dir() {
            return Kind::Folder(self.list(path, found, old, around.clone(), depth).ok().map(Arc::new));
        }
        if found.nlink() > 1 {
            self.scan.watch.add_linked(path.to_owned());
            if old.is_none_or(|old| (old.stamp.inode, old.links) != (found.ino(), found.nlink())) {
                self.has_new_link.store(true, Ordering::Relaxed);
            }
        }
        if found.is_symlink() {
            return path
                .read_link()
                .map_or(Kind::Skipped(Reason::Unreadable, Identity::of(found)), Kind::Link);
        }
        match old {
            Some(Node { kind: Kind::Skipped(Reason::TooLarge, identity), .. })
                if *identity == Identity::of(found) =>
            {
                Kind::Skipped(Reason::TooLarge, *identity)
            }
            Some(Node { kind: Kind::File { id, current }, stamp, .. }) if stamp.size == found.len() => {
                Kind::File { id: *id, current: *current && *stamp == Stamp::of(found) }
            }
            _ => Kind::File { id: None, current: false },
        }
    }

    fn list(
        &self,
        folder: &Path,
        found: &Metadata,
        old: Option<&Node>,
        mut around: Surroundings,
        depth: usize,
    ) -> io::Result<Listing> {
        if self.scan.cancel.is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        let (entries, mut nodes) = match self.untouched(folder, found, old).filter(|_| !around.is_thorough) {
            Some(last) => {
                let names = self.scan.touched.names_in(folder);
                let kept =
                    last.children.iter().filter(|node| names.binary_search(&node.name.as_os_str()).is_err());
                around.rules = last.rules.clone();
                (look_up(folder, &names)?, Vec::from_iter(kept.cloned()))
            }
            None => {
                self.scan.watch.add_folder(folder);
                let entries = entries_of(folder)?;
                if self.scan.cwd.starts_with(folder) {
                    around.rules.reveal(folder);
                }
                around
                    .rules
                    .enter(folder, |wanted| entries.iter().any(|(name, _)| name.as_os_str() == wanted));
                around.is_thorough = true;
                (entries, Vec::new())
            }
        };

        let node = |(name, found): (PathBuf, Metadata)| {
            let (path, old) = (folder.join(&name), old.and_then(|old| old.child(&name)));
            let is_ignored = match self.treatment(&path, &name, &found, old, &around) {
                Treatment::Skip(reason) => {
                    return Node::new(name, &found, Kind::Skipped(reason, Identity::of(&found)));
                }
                Treatment::Follow { is_ignored } => is_ignored,
            };
            let kind = if depth == MAX_DEPTH && found.is_dir() {
                Kind::Folder(None)
            } else if is_ignored {
                // One that was followed before a command may have been filled since.
                let is_admitted = self.scan.command_began.is_none()
                    || old.is_none_or(|old| matches!(old.kind, Kind::Skipped(..)));
                let around = Surroundings { in_ignored_folder: true, is_admitted, ..around.clone() };
                self.follow(&path, &found, old, &around, depth + 1)
            } else {
                self.follow(&path, &found, old, &around, depth + 1)
            };
            Node { is_ignored, ..Node::new(name, &found, kind) }
        };
        let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, found)| found.is_dir());
        nodes.extend(files.into_iter().map(node));
        self.files.fetch_add(nodes.iter().map(Node::files).sum(), Ordering::Relaxed);
        nodes.par_extend(folders.into_par_iter().map(node));
        nodes.sort_by(|a, b| a.name.as_os_str().cmp(b.name.as_os_str()));
        nodes.shrink_to_fit();
        Ok(Listing { files: nodes.iter().map(Node::files).sum(), children: nodes, rules: around.rules })
    }

    fn treatment(
        &self,
        path: &Path,
        name: &Path,
        found: &Metadata,
        old: Option<&Node>,
        around: &Surroundings,
    ) -> Treatment {
        if name.as_os_str() == ".git" {
            return Treatment::Skip(Reason::Repository);
        }
        if (found.is_dir() && path == self.scan.data) || (self.scan.is_denied)(path) {
            return Treatment::Skip(Reason::Denied);
        }
        if !(found.is_file() || found.is_dir() || found.is_symlink()) {
            return Treatment::Skip(Reason::Special);
        }
        let is_ignored = || {
            (around.in_ignored_folder || around.rules.ignores(path, found.is_dir()))
                && !self.scan.cwd.starts_with(path)
        };
        let is_past_limit = || found.is_dir() && self.files.load(Ordering::Relaxed) > self.scan.max_files;
        if let Some(began) = self.scan.command_began {
            let is_other = old.is_none_or(|old| old.stamp.inode != found.ino());
            match old.map(|old| &old.kind) {
                // What was too large may have shrunk, which reading it will show.
                Some(Kind::Skipped(reason, _)) if !is_other && *reason != Reason::TooLarge => {
                    return Treatment::Skip(*reason);
                }
                _ if is_other && let Some(reason) = self.moved_from_skipped(found, began) => {
                    return Treatment::Skip(reason);
                }
                Some(Kind::File { .. } | Kind::Link(_) | Kind::Folder(_)) => {
                    return Treatment::Follow { is_ignored: old.is_some_and(|old| old.is_ignored) };
                }
                Some(Kind::Skipped(..)) | None => {}
            }
        }
        match is_ignored() {
            false if is_past_limit() => Treatment::Skip(Reason::TooLarge),
            true if is_cache(path, found.is_dir()) => Treatment::Skip(Reason::Cache),
            true if !around.is_admitted && !self.allowance.admits(path, found) => {
                Treatment::Skip(if found.is_file() && is_log(path) { Reason::Cache } else { Reason::Ignored })
            }
            is_ignored => Treatment::Follow { is_ignored },
        }
    }

    /// Such a file is new at its path, yet to delete it would destroy something older than the command.
    fn moved_from_skipped(&self, found: &Metadata, began: SystemTime) -> Option<Reason> {
        let skipped = self.skipped.get_or_init(|| {
            self.of_previous(|node| match node.kind {
                Kind::Skipped(reason, identity) => Some((identity, reason)),
                _ => None,
            })
        });
        if let Some(reason) = skipped.get(&Identity::of(found)) {
            return Some(*reason);
        }
        let followed = || {
            let inode = |node: &Node| (!matches!(node.kind, Kind::Skipped(..))).then_some(node.stamp.inode);
            self.followed.get_or_init(|| self.of_previous(inode))
        };
        let is_older = found.created().is_ok_and(|born| born + LAG < began);
        (is_older && !followed().contains(&found.ino())).then_some(Reason::MovedIn)
    }

    fn of_previous<T, All: Default + Extend<T>>(&self, pick: impl Fn(&Node) -> Option<T>) -> All {
        let mut all = All::default();
        if let Some(previous) = self.scan.previous {
            previous.visit(&mut |node| all.extend(pick(node)));
        }
        all
    }
}

fn entries_of(folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut entries = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        entries.extend(unless_missing(entry.metadata())?.map(|found| (entry.file_name().into(), found)));
    }
    Ok(entries)
}

/// Those of `names` that are in the folder.
fn look_up(folder: &Path, names: &[&OsStr]) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut entries = Vec::new();
    for name in names {
        entries
            .extend(unless_missing(folder.join(name).symlink_metadata())?.map(|found| (name.into(), found)));
    }
    Ok(entries)
}
