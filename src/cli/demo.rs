//! `tiller demo`

use std::process::ExitCode;

use anyhow::Result;

use super::{Overrides, block_on, misuse};
use crate::tui;

pub fn run() -> Result<ExitCode> {
    let own = Overrides::default().layers()?;
    tui::check(&own).map_err(misuse)?;
    block_on(tui::demo(&own))
}
