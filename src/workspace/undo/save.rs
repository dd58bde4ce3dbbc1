//! Changing files in place, all of them or none. In place, because a watcher loses sight of a file that
//! is replaced, and its hard links, owner and attributes would be lost. What the files held is first
//! written to the data folder, from where it comes back after a failure or a kill.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::cipher::Cipher;
use super::state::{look_at, mode_of, path_bytes, unless_missing};
use super::{SNAPSHOTS, fault};
use crate::disk::create_private_folder;
use crate::disk::lock_if_abandoned;

/// `None` stands for no file, so this may be a creation or a deletion.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileWrite {
    /// With every link resolved.
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    /// For a file that is created and should not have the usual one, as when it is moved.
    pub mode: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredPath(#[serde(with = "path_bytes")] pub PathBuf);

/// What is about to be done.
#[derive(Default, Serialize, Deserialize)]
pub struct Intent {
    /// Here `mode` is the old one, where there is an old file.
    pub writes: Vec<FileWrite>,
    /// Outermost first.
    pub new_folders: Vec<StoredPath>,
    pub drafts: Vec<StoredPath>,
}

/// The intents of all tillers. One that nobody has locked belongs to a tiller that was killed.
#[derive(Clone)]
pub struct Saver {
    folder: PathBuf,
    cipher: Cipher,
}

pub struct Announced {
    path: PathBuf,
    pub(super) lock: File,
}

impl Drop for Announced {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is just starting shares the lock.
        _ = self.lock.unlock();
    }
}

impl Announced {
    pub fn finish(self) {
        // If it stays, the next start finds that nothing is left to do.
        _ = fault::point().and_then(|()| fs::remove_file(&self.path));
    }
}

impl Saver {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join(SNAPSHOTS).join("writing"), cipher: Cipher::new(data) }
    }

    /// Returns the writes, each with its file's mode, and the folders that were made for them.
    pub fn save(&self, mut writes: Vec<FileWrite>) -> Result<Intent> {
        writes.retain(|write| write.old != write.new);
        let mut intent = Intent::default();
        for write in &mut writes {
            check(write).with_context(|| write.path.display().to_string())?;
            let missing = write.path.ancestors().skip(1).take_while(|folder| !folder.exists());
            intent.new_folders.extend(missing.map(|folder| StoredPath(folder.to_owned())));
        }
        intent.new_folders.sort_by(|a, b| a.0.cmp(&b.0));
        intent.new_folders.dedup_by(|a, b| a.0 == b.0);
        intent.writes = writes;
        if intent.writes.is_empty() {
            return Ok(intent);
        }
        let announced = self.announce(&intent).with_context(|| {
            format!("cannot keep the old content in {} (free some space there)", self.folder.display())
        })?;
        let Err(error) = intent.carry_out() else {
            announced.finish();
            return Ok(intent);
        };
        if let Err(second) = intent.roll_back() {
            return Err(anyhow!(
                "{error:#}. The old content could not be put back ({second}); the next start makes the files whole"
            ));
        }
        announced.finish();
        Err(error)
    }

    pub fn announce(&self, intent: &Intent) -> io::Result<Announced> {
        fault::point()?;
        create_private_folder(&self.folder)?;
        let draft = tempfile::Builder::new().prefix("intent-").rand_bytes(24).tempfile_in(&self.folder)?;
        draft.as_file().lock()?;
        let bytes = postcard::to_stdvec(intent).map_err(io::Error::other)?;
        draft.as_file().write_all(&self.cipher.apply(name_of(draft.path()), bytes)?)?;
        draft.as_file().sync_all()?;
        File::open(&self.folder)?.sync_all()?;
        let (lock, path) = draft.keep()?;
        Ok(Announced { path, lock })
    }

    /// Makes whole what a killed tiller left half written. Returns what the user should know.
    pub fn recover(&self) -> Vec<Result<String>> {
        let mut notes = Vec::new();
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let Some(lock) = lock_if_abandoned(&path) else { continue };
            match self.recover_one(&path, &lock, &mut notes) {
                Ok(()) => Announced { path, lock }.finish(),
                Err(error) => notes.push(Err(anyhow!(
                    "a write that tiller did not finish cannot be taken back yet ({error}); the next start tries again"
                ))),
            }
        }
        notes
    }

    fn recover_one(&self, path: &Path, mut file: &File, notes: &mut Vec<Result<String>>) -> io::Result<()> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // If the intent itself is torn, nothing else was touched.
        let Ok(intent) = postcard::from_bytes::<Intent>(&self.cipher.apply(name_of(path), bytes)?) else {
            return Ok(());
        };
        for draft in &intent.drafts {
            if look_at(&draft.0)?.is_some() {
                fs::remove_file(&draft.0)?;
            }
        }
        let progress: Vec<_> = intent.writes.iter().map(FileWrite::progress).collect::<io::Result<_>>()?;
        if progress.iter().any(|progress| matches!(progress, Progress::NotBegun | Progress::Torn)) {
            intent.roll_back()?;
            for (write, _) in
                intent.writes.iter().zip(&progress).filter(|(_, progress)| progress.is_written())
            {
                let path = write.path.display();
                notes.push(Ok(format!("tiller stopped while it wrote {path}; that write was taken back")));
            }
        }
        for (write, _) in
            intent.writes.iter().zip(progress).filter(|(_, progress)| *progress == Progress::Foreign)
        {
            let Some(old) = &write.old else { continue };
            let folder = self.folder.with_file_name("recovered");
            create_private_folder(&folder)?;
            let (mut copy, kept) = tempfile::Builder::new().prefix("old-").tempfile_in(folder)?.keep()?;
            copy.write_all(old)?;
            notes.push(Ok(format!(
                "tiller stopped while it wrote {}. It has been changed since, so it stays; what it held before is in {}",
                write.path.display(),
                kept.display()
            )));
        }
        Ok(())
    }
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn check(write: &mut FileWrite) -> Result<()> {
    ensure!(write.progress()? == Progress::NotBegun, "it has changed since it was read");
    if let Some(found) = look_at(&write.path)? {
        // The superuser could open it all the same.
        ensure!(!found.permissions().readonly(), "it is read-only");
        write.mode = Some(mode_of(&found));
    }
    Ok(())
}

impl Intent {
    fn carry_out(&self) -> Result<()> {
        for StoredPath(folder) in &self.new_folders {
            fault::point()
                .and_then(|()| fs::create_dir_all(folder))
                .with_context(|| folder.display().to_string())?;
        }
        for write in &self.writes {
            let written = put(&write.path, write.new.as_deref(), write.old.is_some(), write.mode);
            written.with_context(|| write.path.display().to_string())?;
        }
        Ok(())
    }

    fn roll_back(&self) -> io::Result<()> {
        // What grew goes first, which frees the space that the others need.
        let mut writes = Vec::from_iter(&self.writes);
        writes.sort_by_key(|write| write.new.as_ref().map(Vec::len) < write.old.as_ref().map(Vec::len));
        for write in writes {
            if write.progress()?.is_written() {
                put(&write.path, write.old.as_deref(), write.path.exists(), write.mode)?;
            }
        }
        for StoredPath(folder) in self.new_folders.iter().rev() {
            _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NotBegun,
    Torn,
    Done,
    /// Somebody else has put something there.
    Foreign,
}

impl Progress {
    fn is_written(self) -> bool {
        matches!(self, Self::Torn | Self::Done)
    }
}

impl FileWrite {
    fn progress(&self) -> io::Result<Progress> {
        let [old, new] = [&self.old, &self.new].map(|bytes| bytes.as_deref().unwrap_or_default());
        let lengths = old.len().min(new.len())..=old.len().max(new.len());
        let now = match look_at(&self.path)? {
            Some(found) if !found.is_file() || !lengths.contains(&(found.len() as usize)) => {
                return Ok(Progress::Foreign);
            }
            Some(_) => unless_missing(fs::read(&self.path))?,
            None => None,
        };
        let is_mix = |now: &[u8]| {
            (now.iter().enumerate()).all(|(at, byte)| [old.get(at), new.get(at)].contains(&Some(byte)))
        };
        Ok(match now {
            _ if now == self.old => Progress::NotBegun,
            _ if now == self.new => Progress::Done,
            Some(now) if is_mix(&now) => Progress::Torn,
            _ => Progress::Foreign,
        })
    }
}

fn put(path: &Path, bytes: Option<&[u8]>, exists: bool, mode: Option<u32>) -> io::Result<()> {
    fault::point()?;
    let Some(bytes) = bytes else { return fs::remove_file(path) };
    let file = File::options().write(true).create_new(!exists).mode(mode.unwrap_or(0o666)).open(path)?;
    if let Some(mode) = mode.filter(|_| !exists) {
        // The umask has had its say.
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    // A test's fault tears the file, as a full disk would.
    if let Err(error) = fault::point() {
        file.write_all_at(&bytes[..bytes.len() / 2], 0)?;
        return Err(error);
    }
    // Never emptied first, so that a reader does not catch it empty.
    file.write_all_at(bytes, 0)?;
    fault::point()?;
    if file.metadata()?.len() != bytes.len() as u64 {
        file.set_len(bytes.len() as u64)?;
    }
    match file.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}
