//! `tiller watch`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use super::{Overrides, block_on, misuse};
use crate::disk::absolute;
use crate::tui;

pub fn run(file: Option<PathBuf>) -> Result<ExitCode> {
    let layers = Overrides::default().layers()?;
    if let Some(folder) = file.as_ref().filter(|file| file.is_dir()) {
        let folder = folder.display();
        return Err(misuse(anyhow!(
            "{folder} is a folder; give a log, or run `tiller watch` in that folder"
        )));
    }
    tui::check(&layers).map_err(misuse)?;
    let file = file.map(|file| absolute(&layers.places().cwd, &file.to_string_lossy()));
    block_on(tui::watch(file, layers))
}
