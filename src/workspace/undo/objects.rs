//! Copies of files, each named by the hash of its content.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::session::create_private_folder;
use crate::settings::Secrets;
use crate::workspace::{content_hash, read_existing};

/// A file or a symbolic link at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Of the content; for a file too large to read, of its size and time.
    pub hash: String,
    pub size: u64,
    /// The permission bits. A link has none.
    pub mode: Option<u32>,
}

/// A larger file is noticed when it changes, but not copied.
const COPY_LIMIT: u64 = 8 << 20;

impl Version {
    fn of(bytes: &[u8], metadata: &Metadata) -> Self {
        let mode = (!metadata.is_symlink()).then(|| metadata.mode() & 0o7777);
        Self { hash: content_hash(bytes), size: bytes.len() as u64, mode }
    }

    /// With the content, if that is small enough to keep. `metadata` is that of the link, for a link.
    pub fn read(path: &Path, metadata: &Metadata) -> anyhow::Result<(Self, Option<Vec<u8>>)> {
        let bytes = if metadata.is_symlink() {
            path.read_link()?.into_os_string().into_vec()
        } else if metadata.len() <= COPY_LIMIT {
            read_existing(path)?.unwrap_or_default()
        } else {
            let stamp = format!("{} {}.{}", metadata.len(), metadata.mtime(), metadata.mtime_nsec());
            return Ok((Self { size: metadata.len(), ..Self::of(stamp.as_bytes(), metadata) }, None));
        };
        Ok((Self::of(&bytes, metadata), Some(bytes)))
    }

    pub fn is_copied(size: u64) -> bool {
        size <= COPY_LIMIT
    }
}

pub struct Objects(pub PathBuf);

impl Objects {
    pub fn keep(&self, bytes: &[u8], metadata: &Metadata, secrets: &Secrets) -> io::Result<Version> {
        let version = Version::of(bytes, metadata);
        self.store(&version, bytes, secrets).map(|()| version)
    }

    /// Content with a provider's key in it is not stored.
    pub fn store(&self, version: &Version, bytes: &[u8], secrets: &Secrets) -> io::Result<()> {
        let (path, text) = (self.0.join(&version.hash), String::from_utf8_lossy(bytes));
        if !Version::is_copied(version.size) || path.exists() || secrets.redact(&text) != text {
            return Ok(());
        }
        let mut draft = NamedTempFile::new_in(&self.0)
            .or_else(|_| self.create().and_then(|()| NamedTempFile::new_in(&self.0)))?;
        draft.write_all(bytes)?;
        draft.persist(path)?;
        Ok(())
    }

    pub fn create(&self) -> io::Result<()> {
        create_private_folder(&self.0)
    }

    /// `None` if it was never stored, or is damaged.
    pub fn load(&self, version: &Version) -> Option<Vec<u8>> {
        fs::read(self.0.join(&version.hash)).ok().filter(|bytes| content_hash(bytes) == version.hash)
    }

    /// Shares the copy that `other` has, if it has one.
    pub fn adopt(&self, version: &Version, other: &Self) -> io::Result<()> {
        let (from, to) = (other.0.join(&version.hash), self.0.join(&version.hash));
        match fs::hard_link(&from, &to) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {
                fs::copy(from, to).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub fn retain<'a>(&self, versions: impl Iterator<Item = &'a Version>) {
        let wanted: HashSet<&str> = versions.map(|version| version.hash.as_str()).collect();
        let unwanted = |entry: &fs::DirEntry| !wanted.contains(&*entry.file_name().to_string_lossy());
        self.0
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(unwanted)
            .for_each(|entry| _ = fs::remove_file(entry.path()));
    }
}
