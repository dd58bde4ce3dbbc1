//! The content of files, by its hash: copies, and git's objects where those stand in for copies.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::cipher::Cipher;
use super::content_id::ContentId;
use super::fault;
use super::pins::Pins;
use super::state::{Identity, unless_missing};
use crate::disk::create_private_folder;
use crate::secrets::Secrets;

const ENCRYPTED: &str = "encrypted";
/// Up to this much is copied out of git's objects. A pin would keep a whole pack for the sake of one file.
const EXTRACTED_FILES: usize = 500;
const EXTRACTED_BYTES: u64 = 8 << 20;
/// What a copy leaves free: this much, or a quarter of a smaller disk.
const SPARE_BYTES: u64 = 512 << 20;
const SPARE_INODES: u64 = 10_000;

pub struct Store {
    copies: PathBuf,
    /// What was too large to copy, and was moved here whole.
    set_aside: PathBuf,
    pub pins: Pins,
    cipher: Cipher,
}

impl Store {
    pub fn new(folder: &Path, cipher: Cipher) -> Self {
        let pins = Pins::new(folder.join("git"));
        Self { copies: folder.join("objects"), set_aside: folder.join("set-aside"), pins, cipher }
    }

    pub fn create(&self) -> io::Result<()> {
        fault::point()?;
        create_private_folder(&self.copies)
    }

    fn files(&self, id: ContentId) -> [PathBuf; 2] {
        let plain = self.copies.join(id.to_string());
        [plain.clone(), plain.with_extension(ENCRYPTED)]
    }

    pub fn has_copy(&self, id: ContentId) -> bool {
        self.files(id).iter().any(|file| file.exists())
    }

    /// The size tells a copy that a power cut left empty.
    pub fn has_whole_copy(&self, id: ContentId, size: usize) -> bool {
        self.files(id).iter().any(|file| file.metadata().is_ok_and(|file| file.len() == size as u64))
    }

    pub fn keep(&self, id: ContentId, bytes: &[u8], secrets: &Secrets) -> io::Result<()> {
        if self.has_whole_copy(id, bytes.len()) {
            return Ok(());
        }
        let text = String::from_utf8_lossy(bytes);
        if secrets.redact(&text) == text {
            self.write(&self.files(id)[0], bytes)
        } else {
            self.keep_encrypted(id, bytes)
        }
    }

    pub fn keep_encrypted(&self, id: ContentId, bytes: &[u8]) -> io::Result<()> {
        let [_, encrypted] = self.files(id);
        self.write(&encrypted, &self.cipher.apply(id.to_string().as_bytes(), bytes.to_vec())?)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        fault::point()?;
        let mut draft = NamedTempFile::new_in(&self.copies)?;
        draft.write_all(bytes)?;
        draft.persist(file)?;
        Ok(())
    }

    /// `None` if it was never stored, or is damaged.
    pub fn load(&self, id: ContentId) -> io::Result<Option<Vec<u8>>> {
        fault::point()?;
        let [plain, encrypted] = self.files(id);
        if let Some(bytes) = unless_missing(fs::read(plain))?.filter(|bytes| id.names(bytes)) {
            return Ok(Some(bytes));
        }
        let bytes = match unless_missing(fs::read(encrypted))? {
            Some(bytes) => Some(self.cipher.apply(id.to_string().as_bytes(), bytes)?),
            None => self.pins.read(id)?,
        };
        Ok(bytes.filter(|bytes| id.names(bytes)))
    }

    /// Makes these contents of `other`, given with their sizes, this store's own.
    pub fn share(
        &self,
        other: &Self,
        contents: HashSet<(ContentId, u64)>,
        secrets: &Secrets,
    ) -> io::Result<()> {
        let (mut in_git, mut bytes) = (Vec::new(), 0);
        for (id, size) in contents {
            let mut pairs = other.files(id).into_iter().zip(self.files(id));
            match pairs.find(|(theirs, _)| theirs.exists()) {
                Some((_, ours)) if ours.exists() => {}
                Some((theirs, ours)) => {
                    fault::point()?;
                    fs::hard_link(&theirs, &ours).or_else(|_| self.write(&ours, &fs::read(&theirs)?))?;
                }
                None => {
                    in_git.push(id);
                    bytes += size;
                }
            }
        }
        let extract = |id: &ContentId| match other.load(*id)? {
            Some(bytes) => self.keep(*id, &bytes, secrets),
            None => Ok(()),
        };
        let is_little = in_git.len() <= EXTRACTED_FILES && bytes <= EXTRACTED_BYTES;
        if is_little && in_git.iter().try_for_each(extract).is_ok() {
            return Ok(());
        }
        self.pins.link(&other.pins.objects(), &in_git)
    }

    /// Removes every other copy, and the drafts that a kill left.
    pub fn retain(&self, wanted: &HashSet<ContentId>) {
        for entry in self.copies.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let id = path.file_stem().and_then(|name| ContentId::from_hex(name.as_encoded_bytes()));
            if !id.is_some_and(|id| wanted.contains(&id)) {
                _ = fs::remove_file(path);
            }
        }
    }

    /// Whether files of these sizes can be copied and leave room for everything else.
    pub fn has_room(&self, sizes: impl Iterator<Item = u64>) -> io::Result<bool> {
        let disk = rustix::fs::statvfs(&self.copies)?;
        let block = disk.f_frsize.max(1);
        let (files, blocks) =
            sizes.fold((0, 0), |(files, blocks), size| (files + 1, blocks + size.div_ceil(block)));
        // Some file systems count neither.
        let fits = |needed: u64, free: u64, total: u64, spare: u64| {
            needed == 0 || total == 0 || needed + spare.min(total / 4) <= free
        };
        Ok(fits(blocks, disk.f_bavail, disk.f_blocks, SPARE_BYTES / block)
            && fits(files, disk.f_favail, disk.f_files, SPARE_INODES))
    }

    pub fn aside(&self, identity: Identity) -> PathBuf {
        self.set_aside.join(format!("{}-{}-{}", identity.inode, identity.size, identity.time))
    }

    pub fn set_aside(&self, path: &Path, identity: Identity) -> io::Result<()> {
        fault::point()?;
        create_private_folder(&self.set_aside)?;
        let aside = self.aside(identity);
        match fs::rename(path, &aside) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices && path.symlink_metadata()?.is_file() => {
                if !self.has_room([identity.size].into_iter())? {
                    return Err(io::Error::other("tiller's data folder has no room to keep it"));
                }
                let draft = NamedTempFile::new_in(&self.copies)?;
                copy_whole(path, draft.path())?;
                draft.persist(aside)?;
                fs::remove_file(path)
            }
            renamed => renamed,
        }
    }
}

/// With its mode and time, and safely on the disk.
pub fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::create(to)?);
    io::copy(&mut from, &mut to)?;
    let original = from.metadata()?;
    to.set_permissions(original.permissions())?;
    to.set_modified(original.modified()?)?;
    to.sync_all()
}
