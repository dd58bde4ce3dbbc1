//! Reading and editing a settings file, keeping its comments.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use toml::Table;
use toml_edit::{DocumentMut, Item, TableLike};

use super::Assignment;
use super::parse::parse_file;
use crate::disk::{read_bytes, replace_file};
use crate::text::TextFile;

pub(super) fn read_file(path: &Path) -> Result<Table> {
    parse_file(read_for_editing(path)?.view(), path)
}

pub fn read_for_editing(path: &Path) -> Result<TextFile> {
    match read_bytes(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(TextFile::new(&[]))
        }
        bytes => Ok(TextFile::new(&bytes.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

/// Changes a TOML file under a lock, so that two tillers that save at once lose neither change. A
/// new file is readable by its owner alone.
pub fn edit_file(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let edit = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        // The folder is locked rather than the file, which is about to be replaced.
        let lock = File::open(folder)?;
        lock.lock()?;
        let saved = read_for_editing(&path)?;
        let mut document: DocumentMut = saved.view().parse()?;
        change(&mut document)?;
        replace_file(&path, &saved.with_view(&document.to_string())?, 0o600)?;
        anyhow::Ok(())
    };
    edit().with_context(|| format!("cannot save {}", path.display()))
}

/// Whether [`edit_file`] would have to wait for another program.
pub fn is_being_edited(path: &Path) -> bool {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().and_then(|folder| File::open(folder).ok());
    folder.is_some_and(|folder| matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

/// The place of a dotted key, with the tables on the way to it made as needed.
pub(super) fn slot<'a>(document: &'a mut DocumentMut, path: &[String]) -> Result<&'a mut Item> {
    let (last, tables) = path.split_last().context("the key is empty")?;
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for name in tables {
        let mut fresh = toml_edit::Table::new();
        fresh.set_implicit(true);
        let item = table.entry(name).or_insert(Item::Table(fresh));
        table = item.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))?;
    }
    Ok(table.entry(last).or_insert(Item::None))
}

pub(super) fn assign(document: &mut DocumentMut, assignment: &Assignment) -> Result<()> {
    let value: toml_edit::Value = assignment.value.to_string().parse()?;
    let slot = slot(document, &assignment.path)?;
    *slot = match (slot.as_value(), value) {
        (Some(old), mut value) => {
            *value.decor_mut() = old.decor().clone();
            Item::Value(value)
        }
        (None, toml_edit::Value::InlineTable(table)) => Item::Table(table.into_table()),
        (None, value) => Item::Value(value),
    };
    Ok(())
}
