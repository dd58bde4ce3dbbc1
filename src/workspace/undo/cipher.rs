//! Encrypting the copies that hold a provider's key, so that no search of the data folder turns one up
//! and a session's folder can be passed on. Whoever can read `snapshots/key` can decrypt them.
//! The cipher is BLAKE3's keyed stream, which the stored copies fix.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::SNAPSHOTS;
use crate::disk::create_private_folder;

#[derive(Clone)]
pub struct Cipher {
    folder: PathBuf,
}

impl Cipher {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join(SNAPSHOTS) }
    }

    /// Encrypts, or decrypts. Different content must never come under the same `name`.
    pub fn apply(&self, name: &[u8], mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let key = blake3::hash(&self.key()?);
        let mut stream = blake3::Hasher::new_keyed(key.as_bytes()).update(name).finalize_xof();
        let mut pad = [0; 4096];
        for chunk in bytes.chunks_mut(pad.len()) {
            stream.fill(&mut pad);
            for (byte, pad) in chunk.iter_mut().zip(&pad) {
                *byte ^= pad;
            }
        }
        Ok(bytes)
    }

    fn key(&self) -> io::Result<Vec<u8>> {
        let file = self.folder.join("key");
        if !file.exists() {
            let mut key = [0; 32];
            getrandom::getrandom(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
            create_private_folder(&self.folder)?;
            let mut draft = NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&key)?;
            draft.as_file().sync_all()?;
            // Another tiller may have been quicker.
            if let Err(failed) = draft.persist_noclobber(&file)
                && failed.error.kind() != ErrorKind::AlreadyExists
            {
                return Err(failed.error);
            }
        }
        fs::read(file)
    }
}
