//! Replacing a file's content without a moment in which it is half written, and without changing
//! what else it is: its mode, its owner, its attributes and the links to it.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr};
use tempfile::NamedTempFile;

const DRAFT: &str = ".tiller-draft-";

/// What this process last gave each file.
static WRITTEN: Mutex<BTreeMap<PathBuf, blake3::Hash>> = Mutex::new(BTreeMap::new());

/// Tells tiller's own saving from what a command did at the same time.
pub fn is_own_write(path: &Path, bytes: &[u8]) -> bool {
    WRITTEN.lock().get(path) == Some(&blake3::hash(bytes))
}

/// Gives `path` this content, following symbolic links. A new file gets `mode`, less the umask.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    WRITTEN.lock().insert(path.clone(), blake3::hash(bytes));
    remove_abandoned(folder, DRAFT);
    let file = match File::options().read(true).write(true).open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            return commit(draft_in(folder, mode)?, bytes, &path);
        }
        file => file?,
    };
    let old = file.metadata()?;
    // The superuser could open it all the same.
    if old.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let twin = || draft_in(folder, 0o600).and_then(|draft| take_identity(draft, &file, &old)).ok();
    match (old.nlink() == 1).then(twin).flatten().map(|draft| commit(draft, bytes, &path)) {
        // A file that is a mount point, as in a container, cannot be renamed over.
        Some(Err(error)) if error.kind() == ErrorKind::ResourceBusy => write_in_place(&file, bytes, folder),
        Some(outcome) => outcome,
        None => write_in_place(&file, bytes, folder),
    }
}

/// Whether it is a file that [`replace_file`] is about to give another name.
pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT.as_bytes()))
}

fn draft_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let draft = tempfile::Builder::new()
        .prefix(DRAFT)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    // Where locks do not work, nothing is taken for abandoned either.
    _ = draft.as_file().lock();
    Ok(draft)
}

/// Locks a temporary file or folder of this user's, if the tiller that made and locked it is gone.
pub fn lock_if_abandoned(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let found = file.metadata().ok().filter(|found| found.uid() == rustix::process::geteuid().as_raw())?;
    let is_empty = if found.is_dir() { path.read_dir().ok()?.next().is_none() } else { found.len() == 0 };
    // Its maker may be just about to lock it.
    let is_new = is_empty && !found.modified().ok()?.elapsed().is_ok_and(|age| age > Duration::from_secs(1));
    (!is_new && file.try_lock().is_ok()).then_some(file)
}

/// Removes what killed tillers left in `folder` under names that start so.
pub fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && let Some(_lock) = lock_if_abandoned(&path)
        {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

fn take_identity(draft: NamedTempFile, file: &File, old: &Metadata) -> io::Result<NamedTempFile> {
    fchown(&draft, Some(old.uid()), Some(old.gid()))?;
    draft.as_file().set_permissions(old.permissions())?;
    let (mut names, mut value) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let length = flistxattr(file, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = fgetxattr(file, name, &mut value[..])?;
        fsetxattr(&draft, name, &value[..length], XattrFlags::empty())?;
    }
    Ok(draft)
}

fn commit(mut draft: NamedTempFile, bytes: &[u8], path: &Path) -> io::Result<()> {
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// A copy of the old content stands beside the file until the new content is on the disk.
fn write_in_place(mut file: &File, bytes: &[u8], folder: &Path) -> io::Result<()> {
    // Not a draft, which would be cleared away after a kill.
    let mut copy = NamedTempFile::with_prefix_in(".tiller-old-", folder).or_else(|_| NamedTempFile::new())?;
    io::copy(&mut file, &mut copy)?;
    copy.as_file().sync_all()?;
    let overwrite = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    let Err(error) = overwrite(bytes) else { return Ok(()) };
    if fs::read(&copy).and_then(|old| overwrite(&old)).is_ok() {
        return Err(error);
    }
    let (_, kept) = copy.keep()?;
    Err(io::Error::new(error.kind(), format!("{error}; its old content is in {}", kept.display())))
}
