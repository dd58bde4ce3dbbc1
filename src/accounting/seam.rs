//! What the policies see of the next request, with its prices. The loop, what-if and the settings screen all ask
//! through here.

use std::ops::Range;

use super::pricing::Pricing;
use super::quote::Cache;
use crate::catalog::Terms;
use crate::context::compact_at as window_limit;
use crate::message::ModelRef;
use crate::session::{Change, EntryId, Notice, Rewrite, Tag};
use crate::steering::{Act, Agenda, Moment, NextRequest, Pause, Shifts};

/// A cache that is said to last five minutes can last an hour.
const SURELY_COLD_LIFETIMES: u32 = 12;

impl Pricing<'_> {
    /// What each policy for the history would do if it came first.
    pub fn all_rewrites(&self) -> Vec<Rewrite> {
        let (mut agenda, mut all) = (Agenda::at(Moment::Summary), Vec::new());
        while let Some(Act::Rewrite(rewrites)) = agenda.next_act(self, self.settings) {
            all.extend(rewrites);
        }
        all
    }
}

impl NextRequest for Pricing<'_> {
    fn model(&self) -> Option<&ModelRef> {
        Some(&self.context.setup()?.model)
    }

    fn terms(&self) -> Option<&Terms> {
        Pricing::terms(self)
    }

    fn tags(&self) -> &[Tag] {
        Pricing::tags(self)
    }

    fn cached_blocks(&self) -> usize {
        self.cached_tags().len()
    }

    fn size(&self) -> u64 {
        match (self.ledger.last_reported_size(), self.context.added_tags()) {
            (Some(last), Some(added)) => {
                last.saturating_add(added.map(|tag| self.ledger.tokens_of(&tag)).sum())
            }
            _ => self.ledger.prompt_size(self.tags()),
        }
    }

    fn extends_warm_cache(&self) -> bool {
        self.cache != Cache::Cold
            && self.ledger.last_attempt_was_billed()
            && self.context.added_tags().is_some()
    }

    fn cache_may_remain(&self) -> bool {
        let Some(last) = self.ledger.last_cached().filter(|_| self.cache == Cache::Cold) else {
            return false;
        };
        let same_model = self.context.setup().is_some_and(|setup| setup.model == last.model);
        let idle = self.now.duration_since(last.cached_at).unsigned_abs();
        same_model
            && self.terms().is_some_and(|Terms { cache, .. }| {
                cache.is_guess && idle <= cache.lifetime * SURELY_COLD_LIFETIMES
            })
    }

    fn starts_turn(&self) -> bool {
        self.context.is_at_turn_start()
    }

    fn work_in_hand(&self) -> Option<Range<EntryId>> {
        self.context.work_in_hand()
    }

    fn has_large_arguments(&self, block: &Tag) -> bool {
        self.context.has_large_arguments(block)
    }

    fn compaction_saves(&self) -> u64 {
        self.compaction(self.window).map_or(0, |quote| quote.saved_tokens.try_into().unwrap_or(0))
    }

    fn compaction_failed_in_turn(&self) -> bool {
        self.context.compaction_failed_in_turn()
    }

    fn fills_window(&self) -> bool {
        self.window.is_some_and(|window| self.would_fill(window))
    }

    fn would_fill(&self, window: u64) -> bool {
        self.size() >= window_limit(window)
    }

    fn is_planning(&self) -> bool {
        self.context.knows_of_plan_mode()
    }

    fn shifts(&self) -> &Shifts {
        self.context.shifts()
    }

    fn steps_of_others(&self) -> Option<EntryId> {
        self.context.steps_of_others()
    }

    fn shrinks(&self) -> Vec<Change> {
        self.context.compaction(self.room()).shrinks()
    }

    fn pause(&self) -> Option<Pause<'_>> {
        self.ledger.pause(self.shifts().waiting_model().or(self.model())?, self.now)
    }

    fn requests_so_far(&self) -> usize {
        self.ledger.requests().len()
    }

    fn stale_notices(&self) -> Vec<(EntryId, &Notice)> {
        self.context.stale_notices().collect()
    }

    fn was_restored(&self, result: EntryId) -> bool {
        self.ledger.was_restored(result)
    }

    fn loses_cache(&self, change: Change) -> bool {
        self.quote(change).lost_tokens > 0
    }

    fn pays_after(&self, change: Change) -> Option<usize> {
        self.quote(change).pays_after()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accounting::simulation::{LIFETIME_S, Simulation};
    use crate::session::Cause;
    use crate::settings::Masking;

    /// The steps before which a batch was masked, with its size.
    fn batches(run: &mut Simulation, mode: Masking, results: &[usize]) -> Vec<(usize, usize)> {
        run.settings.mask_old_results = mode;
        let mut batches = Vec::new();
        for (step, words) in results.iter().enumerate() {
            if let Some(Rewrite { cause, change: Change::Stub(results), .. }) =
                run.pricing().all_rewrites().pop()
            {
                batches.push((step, results.len()));
                run.rewrite(cause, Change::Stub(results));
            }
            run.step(*words);
        }
        batches
    }

    #[test]
    fn always_masks_in_batches_and_spares_recent_and_small_results() {
        assert_eq!(batches(&mut Simulation::default(), Masking::Always, &[1500; 12]), [(7, 3), (10, 3)]);
        assert_eq!(batches(&mut Simulation::default(), Masking::Always, &[400; 20]), []);
        assert_eq!(batches(&mut Simulation::default(), Masking::Off, &[1500; 12]), []);
    }

    #[test]
    fn when_cold_waits_for_the_cache_to_go() {
        let mut run = Simulation::default();
        assert_eq!(batches(&mut run, Masking::WhenCold, &[1500; 12]), []);
        // The lifetime of this model's cache is a guess.
        run.pause(LIFETIME_S);
        assert_eq!(run.pricing().all_rewrites(), []);
        run.pause(LIFETIME_S * 11);
        assert_eq!(batches(&mut run, Masking::WhenCold, &[1500; 3]), [(0, 8)]);
    }

    #[test]
    fn when_cheaper_masks_only_what_pays() {
        let huge_then_small = [[20_000].as_slice(), &[10; 7]].concat();
        assert_eq!(batches(&mut Simulation::default(), Masking::WhenCheaper, &huge_then_small), [(5, 1)]);
        assert_eq!(batches(&mut Simulation::default(), Masking::WhenCheaper, &[1500; 8]), []);
    }

    #[test]
    fn a_result_that_the_user_restored_stays() {
        let mut run = Simulation::default();
        let result = run.step(5000);
        assert_eq!(batches(&mut run, Masking::Always, &[10; 5]), [(4, 1)]);
        run.rewrite(Cause::Drop, Change::Restore(vec![result]));
        assert_eq!(batches(&mut run, Masking::Always, &[10; 2]), []);
    }
}
