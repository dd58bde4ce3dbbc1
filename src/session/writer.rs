//! Appending to a log. A lock on the file keeps it to one writer.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::log::side_folder;
use super::sent::SentBodies;
use super::{Body, Entry, EntryId, Log};
use crate::disk::{Lines, create_private_folder};

/// In a session's folder: the text that has left the context.
pub const ARCHIVE: &str = "old";

pub struct Writer {
    path: PathBuf,
    /// A new session leaves no file until something happens in it.
    file: Option<Lines>,
    log: Log,
    sent: SentBodies,
    syncing: Option<JoinHandle<()>>,
}

impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.syncing.take().map(JoinHandle::join);
        if let Some(file) = &self.file {
            // Closing is not enough: a child that another thread is just starting shares the lock.
            _ = file.0.unlock();
        }
    }
}

impl Writer {
    pub(super) fn create(path: PathBuf, log: Log) -> Self {
        Self { sent: SentBodies::new(&path), path, file: None, log, syncing: None }
    }

    pub fn resume(path: &Path) -> Result<Self> {
        let file = lock(path)?;
        let log = Log::read(path)?;
        let mut writer = Self::create(path.to_owned(), log);
        writer.file = Some(file);
        Ok(writer)
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A folder for this session's other files. It may not exist yet.
    pub fn folder(&self) -> PathBuf {
        side_folder(&self.path)
    }

    pub fn append(&mut self, body: Body) -> Result<Arc<Entry>> {
        self.append_at(Timestamp::now(), body)
    }

    pub(super) fn append_at(&mut self, time: Timestamp, body: Body) -> Result<Arc<Entry>> {
        let mut entry = self.log.next_entry(time, body);
        self.write(&mut entry).with_context(|| self.cannot_write())?;
        if matches!(entry.body, Body::TurnEnded { .. }) {
            self.sync();
        }
        let entry = Arc::new(entry);
        self.log.entries.push(entry.clone());
        Ok(entry)
    }

    /// Makes the log safe from a power cut. A slow disk must not hold up the screen, so a thread waits for it.
    fn sync(&mut self) {
        let (path, earlier) = (self.path.clone(), self.syncing.take());
        self.syncing = Some(thread::spawn(move || {
            _ = earlier.map(JoinHandle::join);
            // The folder too, since the log's name may be new.
            for path in path.ancestors().take(2) {
                _ = File::open(path).and_then(|file| file.sync_all());
            }
        }));
    }

    /// Keeps the body of a request exactly as it goes out.
    pub fn keep_sent(&mut self, request: EntryId, body: &str) -> Result<()> {
        self.sent.keep(request, body).with_context(|| self.cannot_write())
    }

    pub fn keep_in_archive(&self, name: &str, text: &str) -> Result<()> {
        keep_file(&self.folder().join(ARCHIVE), name, text.as_bytes()).with_context(|| self.cannot_write())
    }

    fn write(&mut self, entry: &mut Entry) -> Result<()> {
        let folder = self.folder();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                create_private_folder(&folder)?;
                let mut file = lock(&self.path)?;
                // Without its header the file would be listed as a broken session for good.
                let remove = |_: &_| drop((fs::remove_file(&self.path), fs::remove_dir(&folder)));
                file.append(&self.log.header).inspect_err(remove)?;
                self.file.insert(file)
            }
        };
        for image in entry.body.images_mut() {
            keep_file(&folder, &image.blob, &image.bytes)?;
        }
        Ok(file.append(entry)?)
    }

    fn cannot_write(&self) -> String {
        let path = self.path.display();
        format!(
            "cannot write the session {path} (free some space, or point TILLER_DATA_DIR at a writable folder)"
        )
    }
}

/// The file appears whole or not at all.
fn keep_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn lock(path: &Path) -> Result<Lines> {
    let lines = Lines::open(path).with_context(|| format!("cannot open {} for writing", path.display()))?;
    match lines.0.try_lock() {
        Ok(()) => Ok(lines),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "the session {} is open in another tiller; close that one, or start a new session",
                path.display()
            )
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
