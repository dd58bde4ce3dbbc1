//! Listing the project, on all cores and without opening a file.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio_util::sync::CancellationToken;

use super::ignored::{Allowance, is_cache, is_log};
use super::state::{Identity, Reason, unless_missing};
use super::tree::{Kind, Node, Stamp};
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
    /// Set after a command, to when it began. What was followed then still is, and what was skipped stays
    /// so, since a change to an ignore file creates and deletes nothing.
    pub command_began: Option<SystemTime>,
    /// Past this many files, no more new folders are entered.
    pub max_files: usize,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    files: AtomicUsize,
    known: OnceLock<Known>,
    allowance: Allowance,
}

/// What decides whether a name is ignored.
#[derive(Clone)]
struct Surroundings {
    rules: IgnoreRules,
    in_ignored_folder: bool,
    /// This scan has found that folder small.
    is_admitted: bool,
}

enum Treatment {
    Follow { is_ignored: bool },
    Skip(Reason),
}

/// What the previous tree had, wherever it was.
#[derive(Default)]
struct Known {
    followed: HashSet<u64>,
    skipped: HashMap<Identity, Reason>,
}

impl Scan<'_> {
    /// The tree, unless the project is gone, and the number of files in it.
    pub fn run(&self, project: &Path) -> io::Result<(Option<Node>, usize)> {
        let Some(metadata) = unless_missing(project.symlink_metadata())? else { return Ok((None, 0)) };
        let walk = Walk {
            scan: self,
            files: AtomicUsize::new(0),
            known: OnceLock::new(),
            allowance: Allowance::default(),
        };
        let around =
            Surroundings { rules: IgnoreRules::above(project), in_ignored_folder: false, is_admitted: false };
        let kind = POOL
            .as_ref()
            .map_err(io::Error::other)?
            .install(|| walk.follow(project, &metadata, self.previous, &around, 0));
        let root = Node::new(project.to_owned(), &metadata, kind);
        Ok((Some(root), walk.files.into_inner()))
    }
}

impl Walk<'_> {
    fn follow(
        &self,
        path: &Path,
        found: &Metadata,
        old: Option<&Node>,
        around: &Surroundings,
        depth: usize,
    ) -> Kind {
        if found.is_dir() {
            return Kind::Folder(self.list(path, old, around.clone(), depth).ok());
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
        old: Option<&Node>,
        mut around: Surroundings,
        depth: usize,
    ) -> io::Result<Vec<Node>> {
        if self.scan.cancel.is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        let mut entries: Vec<(PathBuf, Metadata)> = Vec::new();
        for entry in folder.read_dir()? {
            let entry = entry?;
            entries.extend(unless_missing(entry.metadata())?.map(|found| (entry.file_name().into(), found)));
        }
        if self.scan.cwd.starts_with(folder) {
            around.rules.reveal(folder);
        }
        around.rules.enter(folder, |wanted| entries.iter().any(|(name, _)| name.as_os_str() == wanted));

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
                let around =
                    Surroundings { rules: around.rules.clone(), in_ignored_folder: true, is_admitted };
                self.follow(&path, &found, old, &around, depth + 1)
            } else {
                self.follow(&path, &found, old, &around, depth + 1)
            };
            Node { is_ignored, ..Node::new(name, &found, kind) }
        };
        let folders: Vec<_> = entries.extract_if(.., |(_, found)| found.is_dir()).collect();
        let mut nodes: Vec<Node> = entries.into_iter().map(node).collect();
        let followed = nodes.iter().filter(|node| !matches!(node.kind, Kind::Skipped(..))).count();
        self.files.fetch_add(followed, Ordering::Relaxed);
        nodes.par_extend(folders.into_par_iter().map(node));
        nodes.sort_unstable_by(|a, b| a.name.as_os_str().cmp(b.name.as_os_str()));
        nodes.shrink_to_fit();
        Ok(nodes)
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
        let known = self.known.get_or_init(|| {
            let mut known = Known::default();
            if let Some(previous) = self.scan.previous {
                previous.visit(&mut |node| match node.kind {
                    Kind::Skipped(reason, identity) => _ = known.skipped.insert(identity, reason),
                    _ => _ = known.followed.insert(node.stamp.inode),
                });
            }
            known
        });
        if let Some(reason) = known.skipped.get(&Identity::of(found)) {
            return Some(*reason);
        }
        let is_older = found.created().is_ok_and(|born| born + LAG < began);
        (is_older && !known.followed.contains(&found.ino())).then_some(Reason::MovedIn)
    }
}
