//! What an attempt cost.

use jiff::Timestamp;

use super::stream::Attempt;
use crate::catalog::{Sale, Terms};
use crate::message::Usage;
use crate::session::Bill;
use crate::settings::Capability;

pub(super) fn bill(
    attempt: &Attempt,
    estimated_prompt_tokens: u64,
    terms: &Terms,
    time: Timestamp,
) -> Option<Bill> {
    let reported = &attempt.reported;
    let mut usage = reported.usage;
    if attempt.end.is_err() && usage == Usage::default() && attempt.output_tokens == 0 {
        return None;
    }
    let has_input = usage.prompt_tokens() > 0;
    if !has_input {
        usage.cache_read_input_tokens = attempt.likely_cached.min(estimated_prompt_tokens);
        usage.input_tokens = estimated_prompt_tokens - usage.cache_read_input_tokens;
    }
    if !reported.is_final {
        usage.output_tokens = usage.output_tokens.max(attempt.output_tokens);
    }
    // Only the end of a reply says which tier served it.
    let tier = if reported.is_final || !reported.tier.is_standard() { reported.tier } else { terms.tier };
    let rates = terms.rates_for(Sale { tier, ..terms.sale(usage.prompt_tokens(), time) });
    Some(Bill {
        usage,
        estimated: !(has_input && reported.is_final),
        output_estimated: false,
        cache_reported: has_input && reported.has_cache_counts,
        cache_lifetime_s: terms.cache.lifetime.as_secs(),
        cache_best_effort: terms.can(Capability::BestEffortCache),
        tier,
        rates,
        cost_usd: reported.cost_usd.or(rates.map(|rates| rates.cost(&usage))),
    })
}
