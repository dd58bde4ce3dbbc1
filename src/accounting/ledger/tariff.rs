//! What a request paid for each stretch of its input.

use crate::accounting::shares::Amount;
use crate::session::Bill;

/// A request's blocks come in three stretches: read from the cache, sent before but missed, and new.
/// Places and prices are in the units of the blocks' sizes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tariff {
    pub cached_until: u64,
    pub missed_until: u64,
    pub fresh: Amount,
    /// What a cached unit costs less than a fresh one.
    pub discount_usd: f64,
    /// The part of a missed unit that counts as the miss.
    pub miss: Amount,
}

impl Tariff {
    /// The cache holds a prefix, and what is unrecorded comes before the `recorded` blocks.
    pub fn new(bill: &Bill, lost_tokens: u64, recorded: u64, unrecorded: u64) -> Self {
        let drift = bill.usage.prompt_tokens() as f64 / (recorded + unrecorded).max(1) as f64;
        let (read, fresh) = bill.cost_usd.and(bill.token_prices()).unwrap_or_default();
        let place = |tokens: u64| ((tokens as f64 / drift).round() as u64).saturating_sub(unrecorded);
        let cached = bill.usage.cache_read_input_tokens;
        Self {
            cached_until: place(cached),
            missed_until: place(cached.saturating_add(lost_tokens)),
            fresh: Amount { usd: fresh * drift, tokens: drift },
            discount_usd: (fresh - read) * drift,
            miss: Amount { usd: (fresh - read).max(0.0) * drift, tokens: drift },
        }
    }

    /// What some blocks cost, apart from the miss. `size_before` gives how much of them lies before a place.
    pub fn cost(&self, size_before: impl Fn(u64) -> u64) -> Amount {
        let cached = size_before(self.cached_until) as f64;
        let missed = size_before(self.missed_until) as f64 - cached;
        let mut cost = self.fresh.times(size_before(u64::MAX) as f64);
        cost.usd -= self.discount_usd * cached;
        cost.less(self.miss.times(missed))
    }
}
