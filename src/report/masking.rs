//! When to mask old results. Each rewrite may cost a warm cache, so they go in batches.

use super::Pricing;
use crate::session::{Change, EntryId, Rewrite};
use crate::settings::Masking;
use crate::steering::{MASKING, maskable};

/// A warm cache is broken only for this many tokens at once.
const BATCH_TOKENS: u64 = 4000;
/// A session is expected to go on for as many requests as it has had, up to this many.
const HORIZON: usize = 100;

impl Pricing<'_> {
    /// The rewrite that `mask_old_results` makes before this request, after all other rewrites.
    pub fn masking(&self) -> Option<Rewrite> {
        let mode = self.settings.mask_old_results;
        if mode == Masking::Off {
            return None;
        }
        let mut old = maskable(&self.tags);
        old.retain(|(_, result)| !self.ledger.was_restored(*result));
        let stub = |results: &[(usize, EntryId)]| Change::Stub(results.iter().map(|(_, id)| *id).collect());
        let is_full = old.iter().map(|(at, _)| self.tags[*at].tokens).sum::<u64>() >= BATCH_TOKENS;
        let horizon = self.ledger.requests().len().min(HORIZON);
        let pays = || self.quote(stub(&old)).pays_after().is_some_and(|requests| requests <= horizon);
        let uncached = &old[old.partition_point(|(at, _)| *at < self.cached)..];

        let batch = match mode {
            Masking::Always if is_full => &old,
            Masking::WhenCheaper if is_full && pays() => &old,
            // Even behind the cached prefix a rewrite can cost, by voiding signed reasoning before it.
            _ if !uncached.is_empty() && self.quote(stub(uncached)).lost_tokens == 0 => uncached,
            _ => return None,
        };
        Some(Rewrite::new(MASKING.key, stub(batch)))
    }
}
