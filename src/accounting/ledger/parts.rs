//! The bill by its five parts, kept up as each request is billed, and looked up by turn and by entry.

use super::billed::Billed;
use super::block::BlockId;
use super::fold::Ledger;
use super::receipts::Receipt;
use crate::accounting::shares::{Amount, Shares};
use crate::session::EntryId;

impl Ledger {
    /// The whole session's, sub-agents included. It costs nothing to ask.
    pub fn shares(&self) -> Shares {
        self.shares
    }

    /// One for each turn, oldest first.
    pub fn receipts(&self) -> &[Receipt] {
        &self.receipts.0
    }

    /// Of the turn that holds an entry.
    pub fn receipt_at(&self, entry: EntryId) -> Option<&Receipt> {
        self.receipts.0.get(self.receipts.place_of(entry)?)
    }

    /// By the request's own entry, which its reply names.
    pub fn request(&self, id: EntryId) -> Option<&Billed> {
        self.requests.binary_search_by_key(&id, |request| request.id).ok().map(|at| &self.requests[at])
    }

    /// For each request: what these blocks cost in it, apart from misses, and their tokens. Takes time in
    /// proportion to the session.
    pub fn by_request(&self, is_chosen: impl Fn(BlockId) -> bool) -> Vec<(Amount, u64)> {
        let sizes = self.stack.chosen_sizes(is_chosen, &self.blocks);
        let figures = |Billed { tariff, blocks, .. }: &Billed| {
            let tokens = sizes(*blocks, u64::MAX) as f64 * tariff.fresh.tokens;
            (tariff.cost(|place| sizes(*blocks, place)), tokens as u64)
        };
        self.requests.iter().map(figures).collect()
    }
}
