//! Folders and JSON Lines files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A JSON Lines file.
pub struct Lines(pub File);

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path).map(Self)
    }

    /// The lines that can be read, and none if there is no file.
    pub fn read<T: DeserializeOwned>(path: &Path) -> Vec<T> {
        let bytes = fs::read(path).unwrap_or_default();
        bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub fn append(&mut self, value: &impl Serialize) -> io::Result<()> {
        // After a crash or a full disk the last line may be torn; it must not take this one with it.
        let mut last = [b'\n'];
        if let Some(end) = self.0.metadata()?.len().checked_sub(1) {
            self.0.read_exact_at(&mut last, end)?;
        }
        let mut line = Vec::from_iter((last != *b"\n").then_some(b'\n'));
        serde_json::to_writer(&mut line, value)?;
        line.push(b'\n');
        // One write, so that the lines of two tillers never mix.
        self.0.write_all(&line)
    }
}
