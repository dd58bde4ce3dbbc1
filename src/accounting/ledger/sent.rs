//! The last request that went out, and what its bill says of the size of the next one.

use jiff::Timestamp;

use super::billed::Billed;
use super::fold::Ledger;
use super::prefixes::{CacheId, Prefix};
use crate::catalog::CacheTerms;
use crate::message::ModelRef;
use crate::session::{Delta, EntryId, Purpose, Setup, Tag};
use crate::steering::Pause;

/// How far a whole request's estimate is trusted to be off. Past that, the difference is not in the text.
const MIN_SCALE: f64 = 0.3;
const MAX_SCALE: f64 = 3.0;

impl Ledger {
    /// The model of the request that has no reply yet, and when it went out.
    pub(in crate::accounting) fn in_flight(&self) -> Option<(&ModelRef, Timestamp)> {
        Some((self.attempt.in_flight.as_ref()?, self.attempt.time))
    }

    /// Since the last request to this model, if that is still cached and the next one builds on it.
    pub(in crate::accounting) fn pause(&self, model: &ModelRef, now: Timestamp) -> Option<Pause<'_>> {
        let own =
            self.requests[self.before_last_rewrite..].iter().rev().filter(|request| request.model == *model);
        let last =
            own.clone().next().filter(|last| last.purpose != Purpose::Compaction && now <= last.cold_at())?;
        self.last_attempt_was_billed().then(|| Pause {
            since: last.cached_at,
            last: &last.bill,
            effort: self.index.effort_of(model).unwrap_or_default(),
            pings_so_far: own.take_while(|request| request.purpose == Purpose::Ping).count(),
        })
    }

    /// The last request, unless it went to another model than the next will.
    fn last_of_model(&self) -> Option<&Billed> {
        self.requests.last().filter(|last| self.index.model.as_ref().is_none_or(|model| *model == last.model))
    }

    /// A quick guess at the tokens that the next request to `model` reads from the cache.
    pub fn likely_cached(&self, model: &ModelRef, now: Timestamp) -> u64 {
        let is_extended = !self.breaks.saw_rewrite() && !self.is_cold(now);
        let last = self
            .requests
            .last()
            .filter(|last| is_extended && last.model == *model && last.bill.cache_reported);
        last.map_or(0, |last| last.bill.usage.prompt_tokens())
    }

    /// Where a request with these blocks gets marks, apart from its end and that of its setup: after so many
    /// blocks of its history.
    pub fn cache_marks(&self, setup: &Setup, tags: &[Tag]) -> Vec<usize> {
        let cache = CacheId::of(&setup.model, Some(setup.effort));
        let [_, before_notices, built_on, _] = self.prefixes.marks(cache, &self.prefixes_of(tags));
        let head = setup.block_count();
        [before_notices, built_on].into_iter().filter(|at| *at > head).map(|at| at - head).collect()
    }

    /// How many leading blocks a request that went out `now` would read from the cache.
    pub(in crate::accounting) fn found_in_cache(
        &self,
        setup: &Setup,
        tags: &[Tag],
        terms: CacheTerms,
        now: Timestamp,
    ) -> usize {
        let cache = CacheId::of(&setup.model, Some(setup.effort));
        let in_flight = match self.in_flight() {
            Some((model, _)) if CacheId::of(model, self.index.effort_of(model)) == cache => {
                self.prefixes_of(self.attempt_tags())
            }
            _ => Vec::new(),
        };
        self.prefixes.found(cache, &self.prefixes_of(tags), &in_flight, terms, now)
    }

    /// The side question that has put the history in the cache since its last rewrite, if that is still there.
    pub(in crate::accounting) fn cached_aside(&self, now: Timestamp) -> Option<EntryId> {
        self.cached_aside.filter(|(_, cold_at)| now <= *cold_at).map(|(question, _)| question)
    }

    fn prefixes_of<'t>(&self, tags: impl IntoIterator<Item = &'t Tag>) -> Vec<Prefix> {
        self.prefixes.of(tags, &self.blocks, &self.ids)
    }

    /// How to log a request with these blocks: the request that it builds on, and the difference.
    pub fn delta_to(&self, tags: &[Tag]) -> (Option<EntryId>, Delta<Tag>) {
        let sent: Vec<Tag> = self.attempt_tags().cloned().collect();
        (self.attempt.id.filter(|_| !sent.is_empty()), Delta::between(&sent, tags))
    }

    /// What the provider would count for a request with these blocks.
    pub fn prompt_size<'t>(&self, tags: impl IntoIterator<Item = &'t Tag>) -> u64 {
        let recorded = tags.into_iter().map(|tag| self.tokens_of(tag)).sum();
        recorded + self.unrecorded_in(recorded)
    }

    /// The input that no block accounts for, in a request whose blocks come to `recorded`. It may
    /// belong to any block, so it shrinks with them.
    pub(in crate::accounting) fn unrecorded_in(&self, recorded: u64) -> u64 {
        let last = self.calibration.tokens(Some(self.stack.size()), 0);
        let share = (recorded as f64 / last.max(1) as f64).min(1.0);
        (self.calibration.unrecorded_tokens() as f64 * share) as u64
    }

    pub(in crate::accounting) fn last_attempt_was_billed(&self) -> bool {
        self.attempt.in_flight.is_none()
            && self.requests.last().is_some_and(|last| Some(last.id) == self.attempt.id)
    }

    /// The provider's own count for the last request that went out.
    pub(in crate::accounting) fn last_reported_size(&self) -> Option<u64> {
        let last =
            self.last_of_model().filter(|last| self.last_attempt_was_billed() && !last.bill.estimated)?;
        Some(last.bill.usage.prompt_tokens()).filter(|tokens| *tokens > 0)
    }

    /// Of the last request that went out, on the provider's scale.
    pub fn attempt_size(&self) -> u64 {
        self.prompt_size(self.attempt_tags())
    }

    /// Of the last request that went out, before calibration.
    pub fn attempt_estimate(&self) -> u64 {
        self.attempt.blocks.iter().map(|id| self.blocks[id.0].estimate()).sum()
    }

    /// The provider's tokens in the units of tiller's estimates.
    pub fn as_estimate(&self, tokens: u64) -> u64 {
        (tokens as f64 / self.calibration.scale.clamp(MIN_SCALE, MAX_SCALE)) as u64
    }

    /// The most that a request for a summary may hold, before calibration, so that the summary fits after it.
    pub fn summary_limit(&self, window: Option<u64>) -> u64 {
        window.map_or(u64::MAX, |window| self.as_estimate(window - window / 10))
    }

    /// Whether a count of `reported` for the request in flight means that the server dropped a part of it.
    pub fn looks_truncated(&self, reported: u64) -> bool {
        let estimate = self.attempt_estimate();
        let grew = !self.breaks.saw_rewrite() && estimate > self.stack.estimate() + 300;
        let before = self.last_of_model().filter(|last| !last.bill.estimated);
        let count_stood_still =
            before.is_some_and(|last| (1500..=last.bill.usage.prompt_tokens()).contains(&reported));
        let far_below = reported > 0 && estimate > 5000 && (reported as f64) < estimate as f64 * MIN_SCALE;
        (grew && count_stood_still) || far_below
    }

    fn attempt_tags(&self) -> impl Iterator<Item = &Tag> {
        self.attempt.blocks.iter().map(|id| self.tag(*id))
    }
}
