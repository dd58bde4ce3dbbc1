//! The prices behind a bill.

use jiff::{SignedDuration, Timestamp};

use crate::catalog::CacheTerms;
use crate::message::Rates;
use crate::session::Bill;

/// The proportions in which most prices stand.
pub const USUAL_RATES: Rates = Rates { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 };

impl Bill {
    /// When the provider forgets the prompt of a request that went out at this time.
    pub fn cold_at(&self, sent: Timestamp) -> Timestamp {
        let lifetime = SignedDuration::from_secs(self.cache_lifetime_s.try_into().unwrap_or(i64::MAX));
        sent.checked_add(lifetime).unwrap_or(Timestamp::MAX)
    }

    pub fn has_estimates(&self) -> bool {
        self.estimated || self.output_estimated
    }

    /// Prices that add up to the cost. Where only the cost is known, they stand in the usual proportions.
    pub fn rates_charged(&self) -> Option<Rates> {
        let Some(cost) = self.cost_usd else { return self.rates };
        let rates = self.rates.unwrap_or(USUAL_RATES);
        let factor = cost / rates.cost(&self.usage);
        if factor.is_finite() { Some(rates.times(factor)) } else { self.rates }
    }

    /// What its writes to the one-hour cache cost beyond those to the short one. `None` if it made none.
    pub(super) fn long_cache_premium(&self) -> Option<f64> {
        let (rates, written) = (self.rates?, self.usage.cache_creation_input_tokens);
        let premium = rates.cache_write - rates.input * CacheTerms::SHORT_WRITE_FACTOR;
        let is_long = self.cache_lifetime_s == CacheTerms::LONG_LIFETIME.as_secs() && premium > 0.0;
        (is_long && written > 0).then(|| premium * written as f64 / 1e6)
    }

    /// In USD: the price of a cached input token, and the average price of an uncached one.
    pub fn token_prices(&self) -> Option<(f64, f64)> {
        let rates = self.rates_charged()?;
        let written = self.usage.cache_creation_input_tokens as f64;
        let written_share = written / (written + self.usage.input_tokens as f64).max(1.0);
        let fresh = rates.input + (rates.cache_write - rates.input) * written_share;
        Some((rates.cache_read / 1e6, fresh / 1e6))
    }
}
