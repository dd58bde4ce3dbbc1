//! Files of `NAME = "SECRET"` lines, which only their owner can read and no error quotes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, anyhow};

use crate::settings::{edit_file, read_for_editing};

pub(super) fn edit_keys(file: &Path, change: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
    // The parser's own error would quote a line, and with it a key.
    stored_keys(file)?;
    edit_file(file, |document| {
        if file.exists() {
            fs::set_permissions(file, fs::Permissions::from_mode(0o600))?;
        }
        change(document);
        Ok(())
    })
}

pub(super) fn stored_keys(file: &Path) -> Result<BTreeMap<String, String>> {
    let keys: BTreeMap<String, String> = toml::from_str(read_for_editing(file)?.view())
        .map_err(|_| anyhow!("{} is damaged; each line has to read PROVIDER = \"KEY\"", file.display()))?;
    let trimmed = keys.into_iter().map(|(provider, key)| (provider, key.trim().to_owned()));
    Ok(trimmed.filter(|(_, key)| !key.is_empty()).collect())
}
