//! Telling other tillers what this one writes, so that they do not take it for their commands' work.
//! Each tiller that watches a project has an inbox, to which the others add the paths.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::SNAPSHOTS;
use crate::session::create_private_folder;
use crate::settings::remove_abandoned;

const INBOX: &str = "inbox-";

pub struct Others {
    folder: PathBuf,
}

pub struct Inbox {
    file: NamedTempFile,
    /// The start of a path whose end is yet to be written.
    unfinished: Vec<u8>,
}

impl Others {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join(SNAPSHOTS).join("watching") }
    }

    pub fn listen(&self) -> io::Result<Inbox> {
        create_private_folder(&self.folder)?;
        remove_abandoned(&self.folder, INBOX);
        let file = NamedTempFile::with_prefix_in(INBOX, &self.folder)?;
        file.as_file().lock()?;
        Ok(Inbox { file, unfinished: Vec::new() })
    }

    pub fn tell<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>, own: Option<&Inbox>) {
        let mut inboxes =
            Vec::from_iter(self.folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        inboxes.retain(|inbox| own.is_none_or(|own| own.file.path().file_name() != inbox.file_name()));
        if inboxes.is_empty() {
            return;
        }
        let message: Vec<u8> =
            paths.flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect();
        for inbox in inboxes {
            // Its tiller may just have left. One that misses this still lists the file before it undoes it.
            _ = File::options().append(true).open(inbox).and_then(|mut inbox| inbox.write_all(&message));
        }
    }
}

impl Inbox {
    /// What other tillers have written since the last call.
    pub fn take(&mut self) -> io::Result<HashSet<PathBuf>> {
        self.file.read_to_end(&mut self.unfinished)?;
        let end = memchr::memrchr(0, &self.unfinished).map_or(0, |at| at + 1);
        let whole: Vec<u8> = self.unfinished.drain(..end).collect();
        Ok(whole.split(|byte| *byte == 0).map(|path| OsStr::from_bytes(path).into()).collect())
    }
}
