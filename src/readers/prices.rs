//! From what another agent's log says of a request to its bill.

use std::collections::HashMap;
use std::mem::take;

use jiff::Timestamp;

use super::caveats::Caveats;
use super::conversation::{Conversation, Metered};
use crate::catalog::{CacheTerms, Sale, Terms, stale_catalog};
use crate::message::{ModelRef, Rates, ServiceTier};
use crate::session::Bill;
use crate::settings::{Capability, Settings};

/// The prices of the models that one log names.
#[derive(Default)]
pub(super) struct Prices(HashMap<ModelRef, ModelPrices>);

struct ModelPrices {
    terms: Terms,
    /// A request shows only the prices of what it used, so these are gathered from all of the model's.
    recorded: [Option<f64>; 4],
}

impl Prices {
    /// Marks the whole conversation as changed if the log has implied a price that was unknown.
    pub fn update(&mut self, conversation: &mut Conversation, settings: &Settings) -> Caveats {
        let (caveats, has_changed) = self.learn(conversation, settings);
        if has_changed {
            conversation.changed_from = 0;
        }
        caveats
    }

    /// Returns all of the conversation's caveats, and whether a price has changed.
    pub fn learn(&mut self, conversation: &Conversation, settings: &Settings) -> (Caveats, bool) {
        let before =
            Vec::from_iter(self.0.iter_mut().map(|(model, it)| (model.clone(), take(&mut it.recorded))));
        let mut caveats = conversation.caveats;
        caveats += conversation.caveats_beside;
        for (time, model, metered) in conversation.requests() {
            let unknown = || ModelPrices { terms: settings.terms(model), recorded: [None; 4] };
            let prices = self.0.entry(model.clone()).or_insert_with(unknown);
            for (known, implied) in prices.recorded.iter_mut().zip(implied_rates(metered)) {
                *known = known.or(implied);
            }
            let is_listed = metered.cost_usd.is_none() && prices.terms.priced_as().is_some();
            caveats.at_stale_prices += usize::from(is_listed && stale_catalog(time).is_some());
            if metered.tier == ServiceTier::Priority {
                caveats.priority_requests += 1;
                caveats.priority_at_standard_price += usize::from(!prices.terms.has_price_for(metered.tier));
            }
        }
        (caveats, before.iter().any(|(model, recorded)| self.0[model].recorded != *recorded))
    }

    /// `None` for a request that used nothing, as an aborted one.
    pub fn bill(&self, time: Timestamp, model: &ModelRef, metered: &Metered) -> Option<Bill> {
        let (usage, recorded) = (metered.is_billed().then_some(metered.usage)?, metered.recorded_usd());
        let (terms, rates) = (&self.0.get(model)?.terms, self.rates(time, model, metered));
        let lifetime = match terms.cache {
            _ if metered.long_cache_share > 0.5 => CacheTerms::LONG_LIFETIME,
            // The log says which cache the other agent asked for, whatever tiller would.
            CacheTerms { is_long: true, .. } => CacheTerms::SHORT_LIFETIME,
            CacheTerms { lifetime, .. } => lifetime,
        };
        Some(Bill {
            usage,
            estimated: false,
            output_estimated: metered.output_estimated,
            cache_reported: true,
            cache_lifetime_s: lifetime.as_secs(),
            cache_best_effort: terms.can(Capability::BestEffortCache),
            tier: metered.tier,
            rates,
            cost_usd: recorded.or(rates.map(|rates| rates.cost(&usage))),
        })
    }

    /// The prices that the log implies come first, since they were in force when it was written.
    fn rates(&self, time: Timestamp, model: &ModelRef, metered: &Metered) -> Option<Rates> {
        let prices = self.0.get(model)?;
        let listed = prices.terms.rates_for(Sale {
            prompt_tokens: metered.usage.prompt_tokens(),
            time,
            tier: metered.tier,
            long_cache_share: metered.long_cache_share,
        });
        let own = implied_rates(metered);
        let rate = |at: usize, listed: Option<f64>| own[at].or(prices.recorded[at]).or(listed);
        let input = rate(0, listed.map(|rates| rates.input))?;
        Some(Rates {
            input,
            output: rate(1, listed.map(|rates| rates.output))?,
            cache_read: rate(2, listed.map(|rates| rates.cache_read)).unwrap_or(input),
            cache_write: rate(3, listed.map(|rates| rates.cache_write)).unwrap_or(input),
        })
    }
}

fn implied_rates(metered: &Metered) -> [Option<f64>; 4] {
    let (usage, costs) = (metered.usage, metered.costs.unwrap_or_default());
    let counts = [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_input_tokens,
        usage.cache_creation_input_tokens,
    ];
    std::array::from_fn(|at| {
        Some(costs[at] * 1e6 / counts[at] as f64).filter(|rate| rate.is_finite() && *rate > 0.0)
    })
}
