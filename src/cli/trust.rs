//! `tiller trust`

use std::process::ExitCode;

use anyhow::Result;

use super::{Overrides, print};
use crate::ab::Scenario;
use crate::secrets::Secrets;
use crate::supplied;
use crate::text::visible;

pub fn run(scenarios: &[String]) -> Result<ExitCode> {
    let mut layers = Overrides::default().layers()?;
    let claims = if scenarios.is_empty() {
        supplied::survey(&layers).claims
    } else {
        Scenario::load_all(scenarios, &layers)?.iter().flat_map(|scenario| scenario.claims(&layers)).collect()
    };
    layers.trust(&claims)?;
    if claims.is_empty() {
        let asker = if scenarios.is_empty() { "This project" } else { "That" };
        print(format_args!("{asker} asks for nothing that needs more trust."))?;
    } else {
        print("Accepted, for as long as each value stays the same:")?;
    }
    let (places, secrets) = (layers.places(), Secrets::of(&layers));
    for of_file in claims.chunk_by(|a, b| a.file == b.file) {
        print(visible(&places.label(&of_file[0].file)))?;
        for claim in of_file {
            print(format_args!("  {}", visible(&secrets.redact(&claim.describe(places)))))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
