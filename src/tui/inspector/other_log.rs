//! A log other than the open session's: tiller's own, or another agent's.

use std::path::{Path, PathBuf};

use crate::accounting::Ledger;
use crate::disk::absolute;
use crate::readers::{self, Format};
use crate::report::Phrasebook;
use crate::session::Log;
use crate::tui::background::Background;
use crate::tui::pane::Ctx;

pub struct OtherLog {
    pub path: PathBuf,
    pub log: Log,
    pub ledger: Ledger,
    /// `None` for a log of tiller's.
    pub phrasebook: Option<&'static Phrasebook>,
    /// What to show if the ledger has no request.
    pub why_empty: String,
}

impl OtherLog {
    pub fn of(log: Log, format: &Format, path: &Path) -> Self {
        Self {
            ledger: Ledger::of(&log.entries),
            log,
            phrasebook: Phrasebook::of(format),
            ..Self::empty(path, "This log has no billed request.")
        }
    }

    fn empty(path: &Path, why: &str) -> Self {
        let log = Log::new(String::new(), PathBuf::new());
        Self {
            path: path.to_owned(),
            log,
            ledger: Ledger::default(),
            phrasebook: None,
            why_empty: why.to_owned(),
        }
    }

    /// Reads a file beside the screen. Also returns what stands in for it until then.
    pub fn load(name: &str, ctx: &Ctx) -> (Self, Background<Self>) {
        let path = absolute(&ctx.session.places().cwd, name);
        let unread = Self::empty(&path, "Reading the log…");
        let settings = ctx.session.state.layers.settings().clone();
        let loading = Background::once(ctx, move || match readers::read(&path, &settings, None) {
            Ok(imported) => Self::of(imported.log, imported.format, &path),
            Err(error) => Self::empty(&path, &format!("{error:#}")),
        });
        (unread, loading)
    }
}
