//! Copying a session, so that both can go on. Entries keep their ids, by which undo knows a turn, and their
//! times, by which reports count a request once.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::log::{read_header, side_folder};
use super::{Body, Header, Level, Store, Writer};
use crate::disk::create_private_folder;

impl Store {
    /// Returns the new log. `header` is that of the one at `path`. Blocks.
    pub fn fork(&self, path: &Path, header: &Header, name: String) -> Result<PathBuf> {
        let blank = self.create(&header.cwd);
        let own = Header { began_in: Some(header.cache_key().to_owned()), ..blank.log().header.clone() };
        let copy = || {
            copy_folder(&side_folder(path), &blank.folder())?;
            copy_log(path, blank.path(), &own)?;
            let mut writer = Writer::resume(blank.path())?;
            writer.append(Body::Named { name })?;
            let text = format!("forked from session {}; the two share the project's files", header.id);
            writer.append(Body::Remark { level: Level::Info, text })?;
            anyhow::Ok(blank.path().to_owned())
        };
        let remove = |_: &_| drop((fs::remove_file(blank.path()), fs::remove_dir_all(blank.folder())));
        copy().inspect_err(remove).context("cannot fork this session")
    }
}

/// Line by line as written, so that the entries of a later release are kept.
fn copy_log(from: &Path, to: &Path, header: &Header) -> Result<()> {
    let bytes = fs::read(from)?;
    let mut copy = serde_json::to_vec(header)?;
    copy.push(b'\n');
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').peekable();
    lines.next_if(|first| read_header(first).is_ok_and(|header| header.is_some()));
    lines.filter(|line| line.ends_with(b"\n")).for_each(|line| copy.extend(line));
    let mut file = tempfile::NamedTempFile::new_in(to.parent().context("it has no folder")?)?;
    file.write_all(&copy)?;
    file.persist(to)?;
    Ok(())
}

/// Only logs and records change once they are written. All else is linked, and takes no space.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    create_private_folder(to)?;
    for entry in from.read_dir().into_iter().flatten() {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy_folder(&from, &to)?;
        } else if from.extension().is_some_and(|end| end == "json" || end == "jsonl")
            || fs::hard_link(&from, &to).is_err()
        {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
