//! The project as it is now, with the content of its files. It is shared by the project's sessions, and
//! only files that were touched since the last look are read again.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::OFlags;
use tokio_util::sync::CancellationToken;

use super::cipher::Cipher;
use super::content_id::ContentId;
use super::ignored::{Search, is_log};
use super::others::{Inbox, Others};
use super::repository::Blobs;
use super::scan::{LAG, Scan};
use super::state::{COPY_LIMIT, Difference, Reason, State, touch, unless_missing};
use super::store::Store;
use super::tree::{Kind, Node, Stamp, compare};
use super::watch::{Touched, Watch};
use super::{Privacy, SNAPSHOTS, fault};
use crate::disk::replace_file;
use crate::settings::Places;
use crate::workspace::{content_hash, resolve};

const MAX_FILES: usize = 250_000;
/// Of copies. What git holds does not count.
const MAX_BYTES: u64 = 1 << 30;
/// A blob is read into memory to restore it.
const PIN_LIMIT: u64 = 256 << 20;
/// Less than this is copied sooner than git is asked whether it has it.
const WORTH_PINNING: u64 = 1 << 20;
const BLOCK: u64 = 4096;
/// The snapshot of a project that nobody has worked in for this long is removed.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
/// Space held during a turn, so that a command which fills the disk can still be recorded.
const RESERVE: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error(
    "the project has over {MAX_FILES} files, or {} GiB that git does not hold and no ignore file excludes",
    MAX_BYTES >> 30
)]
pub struct TooLarge;

pub struct Snapshot {
    project: PathBuf,
    cwd: PathBuf,
    data: PathBuf,
    pub folder: PathBuf,
    /// Shared while any tiller relies on the store.
    lock: File,
    pub store: Store,
    pub inbox: Inbox,
    root: Option<Node>,
    watch: Watch,
    /// What only the looks after commands have dealt with. They do not decide anew what is skipped.
    undecided: Touched,
    scanned: SystemTime,
    unsaved: bool,
}

impl Snapshot {
    pub fn open(places: &Places) -> Result<Self> {
        let name = content_hash(places.project.as_os_str().as_encoded_bytes());
        let folder = places.data.join(SNAPSHOTS).join(name);
        let store = Store::new(&folder, Cipher::new(&places.data));
        store.create().with_context(|| format!("cannot write {}", folder.display()))?;
        let lock = File::open(&folder)?;
        lock.lock_shared()?;
        lock.set_modified(SystemTime::now())?;
        // An older tiller wrote this, and removed the copies that it did not know.
        if fs::remove_file(folder.join("index.json")).is_ok() {
            unless_missing(fs::remove_file(folder.join("tree")))?;
        }
        let root = fs::read(folder.join("tree")).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        _ = fs::write(folder.join("reserve"), vec![0; RESERVE]);
        let inbox = Others::new(&places.data)
            .listen()
            .with_context(|| format!("cannot write {}", folder.display()))?;
        let [project, cwd, data] = [&places.project, &places.cwd, &places.data].map(|path| resolve(path));
        let (watch, undecided, scanned) = (Watch::new(), Touched::default(), UNIX_EPOCH);
        Ok(Self {
            project,
            cwd,
            data,
            folder,
            lock,
            store,
            inbox,
            root,
            watch,
            undecided,
            scanned,
            unsaved: false,
        })
    }

    /// Before a command: makes sure of every file's content, or fails.
    pub fn refresh(&mut self, privacy: &Privacy, cancel: &CancellationToken) -> Result<()> {
        let began = self.now();
        self.inbox.sort_out(&mut Vec::new())?;
        self.watch.touch(std::mem::take(&mut self.undecided));
        let touched = self.watch.touched();
        let (root, pinned) = thread::scope(|scope| {
            // The first look needs git for nearly every file, so git is asked while the project is listed.
            let pinning = self.root.is_none().then(|| scope.spawn(|| self.pin()));
            (self.scan(&touched, privacy, cancel, None), pinning.and_then(|pinning| pinning.join().ok()))
        });
        let mut root = root?;
        ensure!(root.as_ref().map_or(0, Node::files) <= MAX_FILES, TooLarge);
        if cancel.is_cancelled() {
            return Ok(());
        }
        let (mut unread, blobs) = self.unread(&mut root, pinned, began);
        let sizes = || sizes_to_copy(&unread);
        ensure!(sizes().sum::<u64>() <= MAX_BYTES, TooLarge);
        if !self.store.has_room(sizes())? {
            bail!("the disk of {} has no room for a copy of the project", self.data.display());
        }
        for (path, node) in unread.iter_mut().take_while(|_| !cancel.is_cancelled()) {
            let read = self.read(path, node, &blobs, privacy, began);
            read.with_context(|| format!("cannot copy the project to {}", self.folder.display()))?;
        }
        if !cancel.is_cancelled() {
            self.watch.settle();
        }
        (self.root, self.scanned) = (root, began);
        Ok(())
    }

    /// After a command: what has changed since the last look, however much that is.
    pub fn differences(&mut self, privacy: &Privacy) -> Result<Vec<Difference>> {
        let touched = self.watch.touched();
        self.differences_in(touched, privacy)
    }

    /// The same for all of the project, whatever the watch has heard.
    pub fn all_differences(&mut self, privacy: &Privacy) -> Result<Vec<Difference>> {
        self.differences_in(Touched::everything(), privacy)
    }

    /// `scope` covers all that the watch has told of so far.
    fn differences_in(&mut self, scope: Touched, privacy: &Privacy) -> Result<Vec<Difference>> {
        let began = self.now();
        let mut root = self.scan(&scope, privacy, &CancellationToken::new(), Some(self.scanned))?;
        let (mut unread, blobs) = self.unread(&mut root, None, began);
        let sizes = || sizes_to_copy(&unread);
        let mut has_room = sizes().sum::<u64>() <= MAX_BYTES && self.store.has_room(sizes()).unwrap_or(false);
        for (path, node) in &mut unread {
            if has_room || !needs_copy(node) {
                if self.read(path, node, &blobs, privacy, began).is_ok() {
                    continue;
                }
                has_room = false;
            }
            node.skip(Reason::NoRoom);
        }
        let mut found = Vec::new();
        compare(Path::new(""), self.root.as_ref(), root.as_ref(), &mut found);
        for difference in &mut found {
            difference.is_longer_log = is_longer_log(difference);
        }
        self.unsaved |= !found.is_empty();
        self.inbox.sort_out(&mut found)?;
        (self.root, self.scanned) = (root, began);
        self.watch.settle();
        self.undecided.add(scope);
        Ok(found)
    }

    /// By the clock that files get their times from. On a busy virtual machine it can lag far behind the usual one,
    /// and a command's new file would then seem older than the command.
    fn now(&self) -> SystemTime {
        let usual = SystemTime::now();
        touch(&self.folder.join("clock")).map_or(usual, |time| time.min(usual))
    }

    /// Whether this file has changed since the last look, though the watch has not heard of it.
    pub fn has_missed(&mut self, file: &Path) -> bool {
        let below = file.strip_prefix(&self.project).ok().zip(self.root.as_ref());
        let node = below
            .and_then(|(below, root)| below.iter().try_fold(root, |node, name| node.child(name.as_ref())));
        node.zip(file.symlink_metadata().ok()).is_some_and(|(node, found)| node.stamp != Stamp::of(&found))
            && !self.watch.touched().covers(file)
    }

    /// While nothing runs: the changes that the watch never heard of, as through a hard link that is gone
    /// again. What it has heard of since the last look was no command's doing.
    pub fn unannounced(&mut self, privacy: &Privacy) -> Result<Vec<Difference>> {
        let mut announced = self.watch.touched();
        if announced.covers(&self.project) {
            return Ok(Vec::new());
        }
        let mut found = self.all_differences(privacy)?;
        announced.add(self.watch.touched());
        found.retain(|it| !announced.covers(&it.path));
        Ok(found)
    }

    /// Those that were there before commands ran at these `times`, and in which something changed then.
    /// Caches and logs count only if that is the `reason`.
    pub fn changed_ignored_folders(&self, times: &[Range<SystemTime>], reason: Reason) -> Vec<Difference> {
        let mut folders = Vec::new();
        if let Some(root) = &self.root {
            root.ignored_folders(Path::new(""), &mut folders);
        }
        let began =
            times.first().and_then(|first| first.start.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        folders.retain(|(folder, identity)| {
            let search = Search {
                times,
                data: &self.data,
                with_caches: reason == Reason::Cache,
                searched: Default::default(),
            };
            i128::from(identity.time) < began.as_nanos() as i128 && search.finds_change_in(folder)
        });
        folders.iter().map(|(folder, _)| Difference::within(folder, reason)).collect()
    }

    fn scan(
        &self,
        touched: &Touched,
        privacy: &Privacy,
        cancel: &CancellationToken,
        command_began: Option<SystemTime>,
    ) -> io::Result<Option<Node>> {
        fault::point()?;
        let (cwd, data, watch, previous) = (&self.cwd, &self.data, &self.watch, self.root.as_ref());
        let max_files = if command_began.is_some() { 2 * MAX_FILES } else { MAX_FILES };
        let is_denied = &*privacy.is_denied;
        Scan { cwd, data, is_denied, cancel, previous, touched, watch, command_began, max_files }
            .run(&self.project)
    }

    /// Empty without git, or across file systems. The files are then copied.
    fn pin(&self) -> Blobs {
        let is_repository = self.project.join(".git").exists();
        is_repository.then(|| Blobs::pin(&self.project, &self.store.pins).ok()).flatten().unwrap_or_default()
    }

    /// The files that must be read, after git has vouched for those that it can.
    fn unread<'a>(
        &mut self,
        root: &'a mut Option<Node>,
        pinned: Option<Blobs>,
        now: SystemTime,
    ) -> (Vec<(PathBuf, &'a mut Node)>, Blobs) {
        let mut unread = Vec::new();
        if let Some(root) = root {
            root.unread(Path::new(""), &mut unread);
        }
        self.unsaved |= !unread.is_empty();
        let sizes = sizes_to_copy(&unread);
        let is_much = sizes.filter(|size| *size <= COPY_LIMIT).map(|size| size.max(BLOCK)).sum::<u64>()
            >= WORTH_PINNING;
        let blobs = pinned.or_else(|| is_much.then(|| self.pin())).unwrap_or_default();
        unread.retain_mut(|(_, node)| {
            if let Some(id) = blobs.content_of(node.stamp).filter(|_| node.stamp.size <= PIN_LIMIT) {
                node.kind = Kind::File { id: Some(id), current: is_settled(node.stamp, now) };
            } else if node.stamp.size > COPY_LIMIT && needs_copy(node) {
                node.skip(Reason::TooLarge);
            } else {
                return true;
            }
            false
        });
        (unread, blobs)
    }

    /// A file that cannot be read is skipped. The error is that of storing it.
    fn read(
        &self,
        path: &Path,
        node: &mut Node,
        blobs: &Blobs,
        privacy: &Privacy,
        now: SystemTime,
    ) -> io::Result<()> {
        let Ok(bytes) = read_regular(path, node.stamp.size) else {
            node.skip(Reason::Unreadable);
            return Ok(());
        };
        let id = ContentId::of(&bytes);
        let is_unchanged = matches!(node.kind, Kind::File { id: Some(old), .. } if old == id);
        if !is_unchanged && !blobs.contains(id) {
            if node.stamp.size > COPY_LIMIT {
                node.skip(Reason::TooLarge);
                return Ok(());
            }
            if !node.is_ignored {
                self.store.keep(id, &bytes, &privacy.secrets)?;
            } else if !self.store.has_whole_copy(id, bytes.len()) {
                // It may well hold a key that tiller does not know.
                self.store.keep_encrypted(id, &bytes)?;
            }
        }
        node.stamp.size = bytes.len() as u64;
        node.kind = Kind::File { id: Some(id), current: is_settled(node.stamp, now) };
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// Frees a little space. Returns whether there was any to free.
    pub fn release_reserve(&self) -> bool {
        fs::remove_file(self.folder.join("reserve")).is_ok()
    }

    /// Saves the tree, and removes the copies that are of no more use. The last tiller to leave does that.
    pub fn close(self) {
        self.release_reserve();
        self.store.pins.stop_reading();
        if self.lock.unlock().is_ok() && self.lock.try_lock().is_ok() {
            // All of it can be made again, so a failure costs only time.
            _ = self.tidy();
        }
        for other in self.data.join(SNAPSHOTS).read_dir().into_iter().flatten().flatten() {
            let age = other.metadata().and_then(|folder| folder.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) && other.path().join("objects").exists() {
                _ = fs::remove_dir_all(other.path());
            }
        }
    }

    fn tidy(&self) -> Result<()> {
        let drops_pins = self.root.is_none() || self.store.pins.outlive_their_pack();
        if !self.unsaved && !drops_pins {
            return Ok(());
        }
        // The saved tree goes first, so that it never names content that is gone.
        let file = self.folder.join("tree");
        unless_missing(fs::remove_file(&file))?;
        let mut wanted = HashSet::new();
        if let Some(root) = &self.root {
            root.visit(&mut |node| {
                if let Kind::File { id: Some(id), .. } = node.kind {
                    wanted.insert(id);
                }
            });
        }
        self.store.retain(&wanted);
        if drops_pins {
            self.store.pins.remove()?;
        } else if let Some(root) = &self.root {
            let bytes = postcard::to_stdvec(root)?;
            if self.store.has_room([bytes.len() as u64].into_iter())? {
                replace_file(&file, &bytes, 0o600)?;
            }
        }
        Ok(())
    }
}

fn is_longer_log(it: &Difference) -> bool {
    it.is_ignored
        && is_log(&it.path)
        && match (&it.before, it.after.content()) {
            (State::Absent, Some(_)) => true,
            (State::File { id, size, .. }, Some((_, now))) => {
                now > *size && read_regular(&it.path, *size).is_ok_and(|start| id.names(&start))
            }
            _ => false,
        }
}

fn sizes_to_copy(unread: &[(PathBuf, &mut Node)]) -> impl Iterator<Item = u64> {
    unread.iter().filter(|(_, node)| needs_copy(node)).map(|(_, node)| node.stamp.size)
}

/// A file of its old size may only have been touched, and at worst its copy replaces the old one.
fn needs_copy(node: &Node) -> bool {
    matches!(node.kind, Kind::File { id: None, .. })
}

/// Whether another change to the file would move its time. Some file systems count in whole seconds, or two.
fn is_settled(stamp: Stamp, now: SystemTime) -> bool {
    let tick = if stamp.changed % 1_000_000_000 == 0 { Duration::from_secs(2) } else { 2 * LAG };
    (now - tick)
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|limit| i128::from(stamp.changed) < limit.as_nanos() as i128)
}

/// Since the listing, a job may have put a link or a pipe in the file's place.
fn read_regular(path: &Path, size: u64) -> io::Result<Vec<u8>> {
    fault::point()?;
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits() as i32).open(path)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
