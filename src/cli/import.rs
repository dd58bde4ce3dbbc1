//! `tiller import`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;

use super::{Overrides, misuse, print};
use crate::accounting::Ledger;
use crate::context::retrace;
use crate::headless::print_stderr;
use crate::session::Store;
use crate::session::import::{self, Format};
use crate::settings::Secrets;
use crate::text::{counted, dollars};

#[derive(Args)]
pub struct Import {
    /// A log of Claude Code, pi, Codex or Gemini CLI, or a JSON list of OpenAI chat messages
    file: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let layers = Overrides::default().layers()?;
        let mut imported = import::read(&self.file, layers.settings()).map_err(misuse)?;
        if imported.format == Format::Tiller {
            return Err(misuse(anyhow!(
                "{} is a tiller session already; resume it by its id",
                self.file.display()
            )));
        }
        if imported.caveats.skipped_rows > 0 {
            print_stderr(&format!(
                "skipped {}",
                counted(imported.caveats.skipped_rows, "unknown or damaged row")
            ));
        }
        // What the other agent saw would go to the model with the next request.
        imported.redact(&Secrets::search(layers.settings(), layers.places()))?;
        let log = retrace(imported);
        let session = Store::new(&layers.places().data).save(&log, &layers.places().cwd)?;
        let spent = Ledger::of(&log.entries).with_subagents().known_cost_usd;
        if let Some(cap) = layers.settings().max_cost_usd.filter(|cap| spent >= cap.0) {
            let (spent, cap) = (dollars(spent), dollars(cap.0));
            print_stderr(&format!(
                "this session has cost {spent} so far; to go on with it, raise max_cost_usd from {cap}"
            ));
        }
        print(&session.log().header.id)?;
        Ok(ExitCode::SUCCESS)
    }
}
