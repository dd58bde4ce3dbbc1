//! The model that serves a logged request in a replay, and its bill.

use super::premise::Premise;
use crate::accounting::ledger::Billed;
use crate::catalog::{CacheTerms, Sale, Terms};
use crate::message::{ModelRef, Rates, Usage};
use crate::session::Bill;
use crate::steering::{COMPACT_AT, LONG_CACHE};

pub(super) struct Model {
    pub terms: Terms,
    name: ModelRef,
    /// Of its requests in the log.
    largest_prompt: u64,
}

impl Model {
    pub fn new(name: &ModelRef, largest_prompt: u64, premise: &Premise) -> Self {
        Self { terms: premise.settings.terms(name), name: name.clone(), largest_prompt }
    }

    /// `None` too where the log's own compactions stand.
    pub fn window(&self, premise: &Premise) -> Option<u64> {
        let window = match &premise.recorded {
            _ if premise.logged_model.as_ref() != Some(&self.name) => self.terms.window,
            Some(recorded) if premise.changes("models") => self.terms.window.or(recorded.window),
            Some(recorded) => recorded.window,
            // The session may have had a larger window than the catalog knows.
            None => self.terms.window.filter(|window| *window >= self.largest_prompt),
        };
        window.filter(|_| premise.remakes(COMPACT_AT.key))
    }

    /// For `request`, had it come to `usage`.
    pub fn bill(&self, request: &Billed, mut usage: Usage, premise: &Premise) -> Bill {
        let (logged, cache) = (&request.bill, self.terms.cache);
        let is_another = self.name != request.model;
        // The prices that the log records no longer hold.
        let is_repriced = is_another || premise.changes("models");
        let was_long = logged.cache_lifetime_s >= CacheTerms::LONG_LIFETIME.as_secs()
            // Some caches last as long for free.
            && logged.rates.is_none_or(|rates| rates.cache_write > rates.input)
            && premise.recorded.as_ref().is_none_or(|recorded| recorded.policy.long_cache);
        let is_long = if premise.changes(LONG_CACHE.key) && cache.sells_long && self.terms.has_price() {
            cache.is_long
        } else {
            was_long && (cache.sells_long || !is_another)
        };
        let listed = |prompt_tokens| {
            let (time, tier) = (request.time, logged.tier);
            self.terms.rates_for(Sale { prompt_tokens, time, tier, long_cache_share: f64::from(is_long) })
        };
        let (was, tokens) = (logged.usage.prompt_tokens(), usage.prompt_tokens());
        let rates = match (logged.rates_charged(), listed(was), listed(tokens)) {
            (_, _, Some(listed)) if is_repriced => Some(listed),
            (Some(mut charged), Some(from), Some(to)) => {
                if is_long != was_long {
                    charged.cache_write = moved(charged.input, from.input, from.cache_write);
                }
                Some(in_other_tier(charged, from, to))
            }
            (charged, ..) => charged,
        };
        // Such a cache charges for all that is new as a write.
        if is_another && cache.look_back.is_some() && usage.cache_creation_input_tokens == 0 {
            usage.cache_creation_input_tokens = std::mem::take(&mut usage.input_tokens);
        }
        let has_other_lifetime = is_long != was_long || (is_repriced && !is_long && !cache.is_guess);
        let cache_lifetime_s =
            if has_other_lifetime { cache.lifetime.as_secs() } else { logged.cache_lifetime_s };
        Bill { usage, rates, cache_lifetime_s, cost_usd: rates.map(|rates| rates.cost(&usage)), ..*logged }
    }
}

fn moved(charged: f64, from: f64, to: f64) -> f64 {
    if from > 0.0 { charged * (to / from) } else { charged }
}

/// The prices that were charged, moved as the list prices move from one tier to another.
fn in_other_tier(charged: Rates, from: Rates, to: Rates) -> Rates {
    Rates {
        input: moved(charged.input, from.input, to.input),
        output: moved(charged.output, from.output, to.output),
        cache_read: moved(charged.cache_read, from.cache_read, to.cache_read),
        cache_write: moved(charged.cache_write, from.cache_write, to.cache_write),
    }
}
