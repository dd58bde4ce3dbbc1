//! `tiller trust`

use std::process::ExitCode;

use anyhow::Result;

use super::{Overrides, print};
use crate::text::visible;

pub fn run() -> Result<ExitCode> {
    let mut layers = Overrides::default().layers()?;
    let accepted = layers.trust()?;
    match accepted.is_empty() {
        true => print("This project asks for nothing that needs more trust.")?,
        false => print("Accepted from this project, for as long as each value stays the same:")?,
    }
    accepted.iter().try_for_each(|claim| print(format_args!("  {}", visible(&claim.to_string()))))?;
    Ok(ExitCode::SUCCESS)
}
