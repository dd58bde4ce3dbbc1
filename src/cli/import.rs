//! `tiller import`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;

use super::{Overrides, misuse, print};
use crate::accounting::Ledger;
use crate::headless::print_stderr;
use crate::readers;
use crate::secrets::Secrets;
use crate::session::Store;
use crate::text::{counted, dollars};

#[derive(Args)]
pub struct Import {
    /// A log of Claude Code, pi, Codex, Gemini CLI or opencode, or a JSON list of OpenAI chat messages
    file: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let layers = Overrides::default().layers()?;
        // What the other agent saw would go to the model with the next request.
        let secrets = Secrets::search(layers.settings(), layers.places());
        let by_id = self.file.to_str().filter(|_| !self.file.exists());
        let stored = by_id.and_then(|id| readers::find_session(id, &layers.places().data));
        let path = stored.as_ref().unwrap_or(&self.file);
        let imported = readers::read(path, layers.settings(), Some(&secrets)).map_err(misuse)?;
        if imported.format.is_own() {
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
        let log = imported.log;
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
