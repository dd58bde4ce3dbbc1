//! Files with several names. A package store, such as pnpm's, shares its files with every project that way.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use super::walker;

/// Gives `file` a copy of its own unless all of its names are among the project's own files. Returns whether it did.
pub fn unshare(file: &Path, project: &Path) -> io::Result<bool> {
    let Some(found) = file.metadata().ok().filter(|found| found.nlink() > 1) else { return Ok(false) };
    let is_name = |entry: &ignore::DirEntry| {
        entry.ino() == Some(found.ino()) && entry.metadata().is_ok_and(|other| other.dev() == found.dev())
    };
    if walker(project).build().flatten().filter(is_name).nth(found.nlink() as usize - 1).is_some() {
        return Ok(false);
    }
    let mut copy = NamedTempFile::with_prefix_in(".tiller-", file.parent().unwrap_or(project))?;
    io::copy(&mut File::open(file)?, &mut copy)?;
    // Only the superuser can give a file away.
    _ = fchown(&copy, Some(found.uid()), Some(found.gid()));
    fs::set_permissions(&copy, found.permissions())?;
    copy.as_file().sync_all()?;
    copy.persist(file)?;
    Ok(true)
}
