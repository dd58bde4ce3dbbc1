//! The next request as it stands, against which changes are priced.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::ledger::Ledger;
use super::quote::{Cache, Quote};
use super::rates::USUAL_RATES;
use crate::catalog::{CacheTerms, Terms};
use crate::context::{Context, compact_at as window_limit};
use crate::message::Rates;
use crate::session::{Body, Cause, Change, Origin, Rewrite, Setup, Tag, Voids};
use crate::settings::Settings;
use crate::steering::NextRequest;
use crate::text::money;

/// About what a compaction's summary comes to.
pub(super) const SUMMARY_TOKENS: usize = 2000;

pub struct Pricing<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) settings: &'a Settings,
    pub(super) context: Cow<'a, Context>,
    /// `context` without the changes that are not in the log yet.
    logged: &'a Context,
    pub(super) cache: Cache,
    pub(super) now: Timestamp,
    pub(super) window: Option<u64>,
    terms: OnceCell<Cow<'a, Terms>>,
    /// These two take time in proportion to the context, and most requests need neither.
    tags: OnceCell<Vec<Tag>>,
    cached: OnceCell<usize>,
}

/// An estimate for the input of a request.
pub struct RequestPrice {
    pub tokens: u64,
    /// With the cache as it is now, and for each later request. `None` without a price.
    pub usd: Option<(f64, f64)>,
}

impl<'a> Pricing<'a> {
    /// `setup` is the one that the next request will have, which the log may not have yet.
    pub fn new(
        ledger: &'a Ledger,
        context: &'a Context,
        setup: &Setup,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let as_logged = Self::as_logged(ledger, context, settings, now);
        match as_logged.placed(setup) {
            Cow::Borrowed(_) => as_logged,
            Cow::Owned(next) => {
                Self { context: Cow::Owned(next), ..Self::as_logged(ledger, context, settings, now) }
            }
        }
    }

    pub fn as_logged(
        ledger: &'a Ledger,
        context: &'a Context,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let (logged, context, cache) = (context, Cow::Borrowed(context), cache_state(ledger, settings, now));
        let (terms, tags, cached) = Default::default();
        Self { ledger, settings, context, logged, cache, now, window: None, terms, tags, cached }
    }

    /// In place of those that the settings give its model.
    pub fn with_terms(self, terms: &'a Terms) -> Self {
        Self { terms: Cow::Borrowed(terms).into(), ..self }
    }

    pub fn with_window(self, window: Option<u64>) -> Self {
        Self { window, ..self }
    }

    /// The reasoning that goes with this change. Where no cache is left to keep, all of it does.
    pub fn voided_by(&self, change: &Change) -> Voids {
        if self.cache == Cache::Cold && !self.cache_may_remain() && !self.shifts().own_model_waits() {
            Voids::All
        } else {
            self.context.voided_by(change)
        }
    }

    /// The rewrite that would be logged for this change. The cache may hold its very stubs from before a rewind.
    pub(super) fn supposed(&self, cause: Cause, change: Change) -> Rewrite {
        let (voids, usual) = (self.voided_by(&change), Rewrite::supposed(cause, change));
        Rewrite { voids, archive: self.ledger.archive().map(str::to_owned).or(usual.archive), ..usual }
    }

    pub(super) fn after(&self, change: Change) -> Context {
        self.context.after_entries([Body::Rewrite(self.supposed(Cause::Drop, change))])
    }

    /// A drop, a restore, or with [`Change::Setup`], a flipped flag or another model.
    pub fn quote(&self, change: Change) -> Quote {
        match change {
            Change::Setup(setup) => self.quote_setup(setup),
            change => self.quote_for(&self.after(change)),
        }
    }

    pub(super) fn quote_for(&self, next: &Context) -> Quote {
        let tags = next.tags();
        let cached: HashSet<_> = self.cached_tags().iter().collect();
        let sent_afresh = &tags[self.cached_prefix(next, &tags)..];
        let mut lost_tokens = self.tokens(sent_afresh.iter().filter(|tag| cached.contains(tag)));
        // What no block accounts for, as after a request that was cut short, lies somewhere behind the setup.
        if lost_tokens > 0 && next.setup() != self.context.setup() {
            lost_tokens += self.ledger.unrecorded_in(self.tokens(self.tags()));
        }

        let (before, after) = (self.ledger.prompt_size(self.tags()), self.ledger.prompt_size(&tags));
        let known = self.rates(&self.context, before).zip(self.rates(next, after));
        let (old, new) = known.unwrap_or((USUAL_RATES, USUAL_RATES));
        let output = self.ledger.usage().output_tokens as f64 / self.ledger.requests().len().max(1) as f64;
        let request_usd =
            |rates: Rates, tokens| (self.resend_rate(rates) * tokens as f64 + rates.output * output) / 1e6;
        let premium = if self.cache == Cache::Unreported { 0.0 } else { new.cache_write - new.cache_read };
        Quote {
            cache: self.cache,
            lost_tokens,
            saved_tokens: before.cast_signed().saturating_sub(after.cast_signed()),
            priced: known.is_some(),
            lost_usd: premium.max(0.0) * lost_tokens as f64 / 1e6,
            saved_usd: request_usd(old, before) - request_usd(new, after),
            summary_usd: None,
            in_place: None,
        }
    }

    /// The next request, as it stands or after a change.
    pub fn next_request(&self, change: Option<Change>) -> RequestPrice {
        let next = match change {
            None => Cow::Borrowed(&*self.context),
            Some(Change::Setup(setup)) => self.placed(&setup),
            Some(change) => Cow::Owned(self.after(change)),
        };
        let tags = next.tags();
        let tokens = self.ledger.prompt_size(&tags);
        let cached = self.tokens(&tags[..self.cached_prefix(&next, &tags)]).min(tokens);
        let usd = self.rates(&next, tokens).map(|rates| {
            let (resend, fresh) = (self.resend_rate(rates), rates.cache_write.max(rates.input));
            let first = cached as f64 * resend + (tokens - cached) as f64 * fresh;
            (first / 1e6, tokens as f64 * resend / 1e6)
        });
        RequestPrice { tokens, usd }
    }

    /// What `/compact` would do in this window. `None` if there is nothing to compact.
    pub fn compaction(&self, window: Option<u64>) -> Option<Quote> {
        let quote = self.quote(self.compaction_change(self.ledger.summary_limit(window))?);
        let (all, cached) = (self.ledger.prompt_size(self.tags()), self.tokens(self.cached_tags()));
        let rates = self.rates(&self.context, all).unwrap_or(USUAL_RATES);
        let input = cached as f64 * self.resend_rate(rates) + (all - cached) as f64 * rates.input;
        Some(Quote { summary_usd: Some((input + SUMMARY_TOKENS as f64 * rates.output) / 1e6), ..quote })
    }

    /// What going over to `next` costs, if it differs in a measure that adds requests or changes their terms.
    pub fn of_request_measures(&self, next: &Settings, window: Option<u64>) -> Option<String> {
        let model = &self.context.setup()?.model;
        let tokens = self.ledger.prompt_size(self.tags());
        let rates = self.rates(&self.context, tokens);
        let for_context = |rate: f64| money(rate * tokens as f64 / 1e6);
        if next.compact_at != self.settings.compact_at {
            let quote = self.compaction(window).filter(|quote| quote.saved_tokens > 0)?;
            return Some(format!("a compaction now: {quote}"));
        }
        if let Some(rates) = rates.filter(|_| next.keep_cache_warm != self.settings.keep_cache_warm) {
            let miss = rates.cache_write.max(rates.input) - rates.cache_read;
            return Some(format!(
                "a ping costs {}, and a miss {}",
                for_context(rates.cache_read),
                for_context(miss)
            ));
        }
        let terms = next.terms(model);
        if next.long_cache != self.settings.long_cache && terms.cache.sells_long {
            let write = terms.rates(tokens, self.now)?.cache_write;
            return Some(format!(
                "writing this context costs {}, not {}",
                for_context(write),
                for_context(rates?.cache_write)
            ));
        }
        None
    }

    /// The most that a request should hold in this window, before calibration.
    pub fn room(&self) -> u64 {
        self.window.map_or(u64::MAX, |window| self.ledger.as_estimate(window_limit(window)))
    }

    pub(super) fn summary_limit(&self) -> u64 {
        self.ledger.summary_limit(self.window)
    }

    /// With a summary of the usual length.
    pub(super) fn compaction_change(&self, room: u64) -> Option<Change> {
        let plan = self.context.compaction(room);
        Some(plan.change(plan.cut()?, "word ".repeat(SUMMARY_TOKENS)))
    }

    /// The tokens of the next request. They add up to the size by which compaction is decided.
    pub fn origins(&self) -> BTreeMap<Origin, u64> {
        let mut origins = BTreeMap::new();
        for tag in self.tags() {
            *origins.entry(tag.origin.clone()).or_default() += self.ledger.tokens_of(tag);
        }
        let unrecorded = self.ledger.unrecorded_in(origins.values().sum());
        if unrecorded > 0 {
            origins.insert(Origin::Unrecorded, unrecorded);
        }
        origins
    }

    pub(super) fn tags(&self) -> &[Tag] {
        self.tags.get_or_init(|| self.context.tags())
    }

    /// The leading tags that the provider has cached.
    pub(super) fn cached_tags(&self) -> &[Tag] {
        &self.tags()[..*self.cached.get_or_init(|| self.cached_prefix(&self.context, self.tags()))]
    }

    fn cached_prefix(&self, context: &Context, tags: &[Tag]) -> usize {
        let Some(setup) = context.setup().filter(|_| self.cache != Cache::Cold) else { return 0 };
        let cache = self.terms_under(setup).cache;
        let found = self.ledger.found_in_cache(setup, tags, cache, self.now);
        let found = found.max(self.found_aside(setup, tags, cache));
        // Of the caches that find any prefix, some have no least size.
        let is_too_short =
            cache.look_back.is_some() && self.tokens(&tags[..found]) < CacheTerms::SMALLEST_PROMPT;
        if is_too_short { 0 } else { found }
    }

    /// How many of these a side question has cached. The log does not list its blocks, so the ledger cannot say.
    fn found_aside(&self, setup: &Setup, tags: &[Tag], cache: CacheTerms) -> usize {
        let is_same_cache = |own: &Setup| (&own.model, own.effort) == (&setup.model, setup.effort);
        let question = self.ledger.cached_aside(self.now);
        let Some(question) = question.filter(|_| self.logged.setup().is_some_and(|own| is_same_cache(own)))
        else {
            return 0;
        };
        let mut sent = self.logged.tags();
        sent.retain(|tag| tag.source.is_none_or(|(entry, _)| entry < question));
        let shared = sent.iter().zip(tags).take_while(|(sent, tag)| sent == tag).count();
        let marks = [sent.len(), setup.block_count()];
        match cache.look_back {
            None => shared,
            Some(_) => marks.into_iter().find(|mark| cache.is_marked && *mark <= shared).unwrap_or(0),
        }
    }

    /// Of its model. `None` before the first setup.
    pub(super) fn terms(&self) -> Option<&Terms> {
        let model = &self.context.setup()?.model;
        Some(self.terms.get_or_init(|| Cow::Owned(self.settings.terms(model))))
    }

    pub(super) fn terms_under(&self, setup: &Setup) -> Cow<'_, Terms> {
        let own = self.context.setup().filter(|own| own.model == setup.model).and_then(|_| self.terms());
        own.map_or_else(|| Cow::Owned(self.settings.terms(&setup.model)), Cow::Borrowed)
    }

    fn tokens<'t>(&self, tags: impl IntoIterator<Item = &'t Tag>) -> u64 {
        tags.into_iter().map(|tag| self.ledger.tokens_of(tag)).sum()
    }

    fn rates(&self, context: &Context, tokens: u64) -> Option<Rates> {
        let setup = context.setup()?;
        self.terms_under(setup).rates(tokens, self.now).or_else(|| {
            self.ledger.requests().last().filter(|last| last.model == setup.model)?.bill.rates_charged()
        })
    }

    /// The price of a token that the request before also had.
    fn resend_rate(&self, rates: Rates) -> f64 {
        if self.cache == Cache::Unreported { rates.input } else { rates.cache_read }
    }
}

fn cache_state(ledger: &Ledger, settings: &Settings, now: Timestamp) -> Cache {
    let is_cold = match ledger.in_flight() {
        Some((model, since)) => {
            now.duration_since(since).unsigned_abs() > settings.terms(model).cache.lifetime
        }
        None if ledger.requests().is_empty() => return Cache::Empty,
        None => ledger.is_cold(now) && ledger.cached_aside(now).is_none(),
    };
    let is_unreported =
        ledger.requests().last().is_some_and(|last| !last.bill.cache_reported && !last.bill.estimated);
    if is_cold {
        Cache::Cold
    } else if is_unreported {
        Cache::Unreported
    } else {
        Cache::Warm
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accounting::simulation::{LIFETIME_S, Simulation};

    /// A large result with a larger one after it, both cached.
    fn session(priced: bool) -> (Simulation, Change) {
        let mut run = Simulation::default();
        let results = [2000, 4000, 10]
            .map(|words| run.step_billed(words, |bill| bill.rates = bill.rates.filter(|_| priced)));
        (run, Change::Stub(vec![results[0]]))
    }

    #[test]
    fn a_drop_costs_what_was_quoted_and_pays_when_the_formula_says() {
        let (mut run, drop) = session(true);
        let quote = run.pricing().quote(drop.clone());
        assert_eq!(
            quote.to_string(),
            "costs 2.8¢ in lost cache (6.0k tokens) · saves 0.1¢ a request (2.9k tokens) · pays after 24 requests"
        );
        run.rewrite(Cause::Drop, drop);
        run.step(10);
        let billed = run.last().cache_break.as_ref().unwrap().lost_tokens;
        assert!(billed.abs_diff(quote.lost_tokens) < 40, "{billed} for {quote:?}");
    }

    #[test]
    fn it_is_free_when_cold_and_in_tokens_without_a_price() {
        let (mut run, drop) = session(false);
        assert_eq!(
            run.pricing().quote(drop.clone()).to_string(),
            "loses 6.0k cached tokens · saves 2.9k tokens a request"
        );
        run.pause(LIFETIME_S);
        assert_eq!(
            run.pricing().quote(drop).to_string(),
            "free: the cache is cold · saves 2.9k tokens a request"
        );
    }

    #[test]
    fn flipping_back_before_a_request_loses_nothing() {
        let (mut run, _) = session(true);
        let sent = run.setup();
        let mut flipped = sent.clone();
        flipped.system[0].text = "another prompt".into();
        assert!(run.pricing().quote(Change::Setup(flipped.clone().into())).lost_tokens > 9000);
        run.rewrite(Cause::Reload, Change::Setup(flipped.clone().into()));
        let pricing = Pricing::new(&run.ledger, &run.context, &flipped, &run.settings, run.now);
        assert_eq!(pricing.quote(Change::Setup(sent.into())).lost_tokens, 0);
    }

    #[test]
    fn a_flip_in_mid_turn_is_quoted_with_the_request_in_flight() {
        for is_first in [true, false] {
            let mut run = Simulation::default();
            if !is_first {
                run.step(2000);
                run.step(4000);
            }
            let mut flipped = run.setup();
            flipped.system[0].text = "another prompt".into();
            let flip = Change::Setup(flipped.into());
            let request = run.send();
            let quote = run.pricing().quote(flip.clone());
            run.answer(request, 10, |_| {});
            run.rewrite(Cause::Reload, flip);
            run.step(10);
            let billed = run.last().cache_break.as_ref().unwrap().lost_tokens;
            assert!(billed.abs_diff(quote.lost_tokens) <= 40 + billed / 20, "{billed} for {quote:?}");
            assert_eq!(quote.cache, Cache::Warm);
        }
    }

    #[test]
    fn another_model_loses_the_whole_cache_and_a_compaction_pays_for_its_summary() {
        let (run, _) = session(true);
        let other = Setup { model: "some/other".parse().unwrap(), ..run.setup() };
        let lost = run.pricing().quote(Change::Setup(other.into())).lost_tokens;
        assert_eq!(lost, run.last().bill.usage.prompt_tokens());
        let words = run.pricing().compaction(None).unwrap().to_string();
        assert!(words.starts_with("no cache is lost · the summary costs about 4."), "{words}");
    }
}
