//! What the status line remembers of a log: its figures at one point, and a bookmark. They hold numbers only.
//!
//! The bills after the bookmark are added at each redraw, so the total is always the log's. Splitting the bill takes
//! the whole log, and is done again when enough has been added to move a share.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::accounting::{Amount, BillPart, Ledger, Shares};
use crate::disk::create_private_folder;
use crate::readers::{Bookmark, Follower};
use crate::report::scale::Unit;
use crate::secrets::Secrets;
use crate::session::Bill;
use crate::settings::Settings;

/// In the data folder.
const FOLDER: &str = "statusline";
const MOST_KEPT: usize = 100;
/// A log up to this size is read whole in the time that a redraw may take.
const QUICK_BYTES: u64 = 256 << 10;
/// Where no summary can be kept, a log up to this size is still read whole at each redraw.
const BEARABLE_BYTES: u64 = 4 << 20;
/// When this much of the bill came after the split, a share may be off by more than its rounding.
const ROUGH_SHARE: f64 = 0.005;
/// The split is also done again after this long, or after so many bytes, which each redraw has to read.
const DUE_AFTER: (Duration, u64) = (Duration::from_secs(60), 256 << 10);

/// The summary of one log, among those of others.
pub struct Summaries<'a> {
    log: &'a Path,
    log_bytes: u64,
    settings: &'a Settings,
    folder: PathBuf,
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    made: Timestamp,
    shares: Shares,
    lacks_a_price: bool,
    last: Option<LastRequest>,
    bookmark: Bookmark,
}

/// Of the main conversation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct LastRequest {
    pub tokens: u64,
    pub cold_at: Timestamp,
}

pub struct Figures {
    pub(super) total: Amount,
    pub(super) lacks_a_price: bool,
    pub(super) shares: Shares,
    pub(super) is_split_rough: bool,
    pub(super) last: Option<LastRequest>,
    /// The summary should be made anew.
    pub is_due: bool,
}

impl<'a> Summaries<'a> {
    pub fn of(log: &'a Path, data: &Path, settings: &'a Settings) -> Result<Self> {
        let facts = log.metadata()?;
        ensure!(facts.is_file(), "it is not a file");
        // Other prices, the user's or a new release's, make another summary.
        let program = std::env::current_exe().and_then(|program| program.metadata()?.modified()).ok();
        let key = (log.canonicalize()?, program, settings.get("models"), settings.get("providers"));
        let folder = data.join(FOLDER);
        let file = folder.join(&blake3::hash(format!("{key:?}").as_bytes()).to_hex()[..32]);
        Ok(Self { log, log_bytes: facts.len(), settings, folder, file })
    }

    /// The summary, with what the log has gained since. `None` if there is none, or the log was rewritten.
    pub fn carried_on(&self) -> Option<Figures> {
        let summary: Summary = postcard::from_bytes(&fs::read(&self.file).ok()?).ok()?;
        let since = summary.bookmark.since(self.log, self.settings).ok()??;
        let mut figures = summary.figures();
        let added = Amount { usd: since.usd, tokens: since.tokens };
        figures.total += added;
        figures.lacks_a_price |= since.unpriced > 0;
        figures.last = since.last.map(|last| LastRequest::of(last.time, &last.bill)).or(figures.last);
        let unit = Unit::of_bill(figures.total);
        figures.is_split_rough = unit.value(added) > unit.value(figures.total) * ROUGH_SHARE;
        let is_old = Timestamp::now().duration_since(summary.made).unsigned_abs() > DUE_AFTER.0;
        figures.is_due = figures.is_split_rough
            || since.bytes_read > DUE_AFTER.1
            || (added != Amount::default() && (is_old || self.is_quick(Some(&figures))));
        Some(figures)
    }

    /// Sub-agents have logs of their own, which may be of any size.
    pub fn is_quick(&self, known: Option<&Figures>) -> bool {
        let has_subagents = known.is_some_and(|known| known.shares[BillPart::Subagents].tokens > 0.0);
        self.log_bytes <= QUICK_BYTES && !has_subagents
    }

    pub fn is_bearable(&self) -> bool {
        self.log_bytes <= BEARABLE_BYTES
    }

    /// Not in a folder that is read-only or full.
    pub fn can_be_kept(&self) -> bool {
        self.draft(&[0]).is_ok()
    }

    /// Reads the whole log. `None` if nothing in it is billed yet.
    pub fn renew(&self) -> Result<Option<Figures>> {
        let mut follower = Follower::new(self.log, self.settings, Secrets::default());
        let Some(update) = follower.poll()? else { return Ok(None) };
        let ledger = Ledger::of(&update.entries);
        let totals = ledger.with_subagents();
        if totals.requests == 0 {
            return Ok(None);
        }
        let summary = Summary {
            made: Timestamp::now(),
            shares: ledger.shares(),
            lacks_a_price: totals.unpriced_requests > 0,
            last: ledger.requests().last().map(|last| LastRequest::of(last.time, &last.bill)),
            bookmark: follower.bookmark(),
        };
        // Without it, the next redraw is only slower.
        _ = self.save(&summary);
        Ok(Some(summary.figures()))
    }

    /// One process at a time reads a long log. The next finds the work done.
    pub fn renew_in_turn(&self) -> Result<()> {
        create_private_folder(&self.folder)?;
        let turn = File::open(&self.folder)?;
        turn.lock()?;
        if self.carried_on().is_none_or(|figures| figures.is_due) {
            self.renew()?;
        }
        Ok(())
    }

    pub fn is_being_renewed(&self) -> bool {
        File::open(&self.folder).is_ok_and(|turn| turn.try_lock().is_err())
    }

    fn draft(&self, bytes: &[u8]) -> Result<NamedTempFile> {
        create_private_folder(&self.folder)?;
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        draft.write_all(bytes)?;
        Ok(draft)
    }

    fn save(&self, summary: &Summary) -> Result<()> {
        let draft = self.draft(&postcard::to_stdvec(summary)?)?;
        draft.persist(&self.file).context("cannot save the summary")?;
        let mut files = Vec::from_iter(fs::read_dir(&self.folder)?.flatten());
        if files.len() > MOST_KEPT {
            files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|facts| facts.modified()).ok()));
            files[MOST_KEPT..].iter().for_each(|file| _ = fs::remove_file(file.path()));
        }
        Ok(())
    }
}

impl Summary {
    fn figures(&self) -> Figures {
        let Self { shares, lacks_a_price, last, .. } = *self;
        Figures { total: shares.total(), lacks_a_price, shares, is_split_rough: false, last, is_due: false }
    }
}

impl LastRequest {
    fn of(time: Timestamp, bill: &Bill) -> Self {
        Self { tokens: bill.usage.prompt_tokens(), cold_at: bill.cold_at(time) }
    }
}
