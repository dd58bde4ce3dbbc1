//! Keeping the history within the context window, and small enough to be cheap.

use super::request::Retries;
use super::{Activity, Agent, Event, Flow};
use crate::context::compact_at as window_limit;
use crate::provider::{Failure, FailureKind};
use crate::repair::{bare_calls, may_be_meant};
use crate::session::{Cause, Change, Level, Outcome, Purpose, Reply, Stop};
use crate::settings::{CompactAt, HookEvent};
use crate::steering::{COMPACT_AT, EarlyCompaction, Moment, NextRequest};
use crate::text::count;
use crate::tools::SessionSource;

/// Overflows of one request that are each answered with a smaller history.
const MAX_OVERFLOWS: u32 = 3;

/// Text this short before a call may only lead into that call.
const LEAD_IN_BYTES: usize = 300;

#[derive(Clone, Copy)]
enum Need<'a> {
    /// The next request would not fit without it.
    Urgent,
    Optional {
        focus: &'a str,
    },
}

impl Agent {
    /// The history still fits, so the turn goes on whatever comes of this.
    pub(super) async fn compact_early(&mut self) -> Flow<()> {
        if !self.hooks_allow_compaction(None).await? {
            return Ok(());
        }
        match self.compact_if_summarised(Cause::of(COMPACT_AT.key), "").await {
            Err(Outcome::Failed(reason)) if !self.work.cancel.is_cancelled() => self.log_remark(
                Level::Warning,
                format!("the turn goes on without its early compaction: {reason}"),
            ),
            flow => flow,
        }
    }

    /// For a history that fits, and so is better left alone than replaced with less than a summary.
    async fn compact_if_summarised(&mut self, cause: Cause, focus: &str) -> Flow<()> {
        let limit = self.summary_limit();
        self.compact(cause, Need::Optional { focus }, limit, limit).await.map(drop)
    }

    /// The size from which a step within a turn compacts.
    pub(super) fn compaction_size(&self) -> Option<u64> {
        let early = EarlyCompaction::of(Some(self.model.client.terms()), self.settings());
        early.map(|early| early.within_turn).into_iter().chain(self.model.window().map(window_limit)).min()
    }

    /// Compacts, since the next request would nearly fill the window.
    pub(super) async fn fit_window(&mut self) -> Flow<()> {
        let (Some(window), Some(room)) = (self.model.window(), self.pricing().map(|next| next.room())) else {
            return Ok(());
        };
        self.tell_hooks_of_compaction().await?;
        let before = self.folds.context.tokens();
        let compacted = self.compact(Cause::Compaction, Need::Urgent, room, self.summary_limit()).await?;
        let gained_nothing = compacted
            && self.folds.context.tokens() >= before
            && self.pricing().is_some_and(|next| next.fills_window());
        // Near the limit the provider is the judge, since the estimate may be too high.
        if gained_nothing
            || self.folds.context.tokens() > self.folds.ledger.as_estimate(window.saturating_add(window / 4))
        {
            let (needed, window, advice) = (count(self.projected_tokens()), count(window), self.advice());
            return Err(Outcome::Failed(format!(
                "the request needs about {needed} tokens of a context window of {window}, and compaction gains nothing; {advice}"
            )));
        }
        Ok(())
    }

    pub(super) async fn recover_from_overflow(
        &mut self,
        window: Option<u64>,
        overflows: u32,
        message: &str,
    ) -> Flow<()> {
        self.learn_window(window);
        // Whatever the window is, what was just sent is too much.
        let refused = self.folds.context.tokens();
        let limit =
            self.model.window().map_or(refused, |window| self.folds.ledger.as_estimate(window).min(refused));
        let room = window_limit(limit);
        if overflows <= MAX_OVERFLOWS {
            let shrunk = self.shrink_results(room)?;
            if shrunk && self.folds.context.tokens() <= room {
                return Ok(());
            }
            self.tell_hooks_of_compaction().await?;
            if self.compact(Cause::Compaction, Need::Urgent, room, limit.saturating_sub(1)).await? || shrunk {
                return Ok(());
            }
        }
        Err(Outcome::Failed(format!(
            "{message}\nThe context window is full, and compaction gains nothing; {}",
            self.advice()
        )))
    }

    pub(super) async fn compact_on_request(&mut self, focus: &str) -> Flow<()> {
        let limit = self.summary_limit();
        if self.folds.context.compaction(limit).cut().is_none() {
            self.remark(Level::Info, "there is nothing to compact");
            return Ok(());
        }
        if !self.hooks_allow_compaction(Some(focus)).await? {
            return Ok(());
        }
        self.prepare(Moment::Summary).await?;
        self.compact_if_summarised(Cause::Compaction, focus).await
    }

    fn shrink_results(&mut self, room: u64) -> Flow<bool> {
        let shrinks = self.folds.context.compaction(room).shrinks();
        let any = !shrinks.is_empty();
        for shrink in shrinks {
            self.rewrite(Cause::Compaction, shrink)?;
        }
        Ok(any)
    }

    /// Summarises the older history, so that the rest fits `room`, with a request of at most `limit`.
    /// Returns false if there is nothing to summarise.
    async fn compact(&mut self, cause: Cause, need: Need<'_>, room: u64, mut limit: u64) -> Flow<bool> {
        let (is_optional, focus) = match need {
            Need::Urgent => (false, ""),
            Need::Optional { focus } => (true, focus),
        };
        let is_chosen_size =
            cause.is(COMPACT_AT.key) && matches!(self.settings().compact_at, CompactAt::Tokens(_));
        let mut retries = Retries::default();
        let mut misses = 0;
        let spent_before = self.folds.ledger.known_cost_usd();
        loop {
            // The user may have switched models since the last attempt.
            self.log_setup()?;
            let plan = self.folds.context.compaction(room);
            let Some(cut) = plan.cut() else { return Ok(false) };
            self.emit(Event::Activity(Activity::Compacting));
            let is_last = misses == MAX_OVERFLOWS;
            match self.attempt(Purpose::Compaction, plan.request(cut, focus, limit)).await? {
                Ok(reply) if self.is_summary(&reply) => {
                    self.log_compaction(cause, plan.change(cut, reply.text()), spent_before).await?;
                    return Ok(true);
                }
                // Once more as it was, since a smaller request would lose the cache and some of the history.
                Ok(_) if is_optional && misses == 0 => {
                    misses += 1;
                    continue;
                }
                // A size that the user chose holds as a window does, even if the model would rather work on.
                Ok(reply) if is_optional && !(is_chosen_size && reply.calls().next().is_some()) => {
                    return Err(Outcome::Failed(
                        "the model wrote no whole summary, and the history is as it was".to_owned(),
                    ));
                }
                // To stop here would stop every later turn here too.
                Ok(_) if is_last || is_optional => {
                    let news =
                        "the model wrote no whole summary, so excerpts of the earlier work stand in for one";
                    self.log_remark(Level::Warning, news)?;
                    self.log_compaction(cause, plan.change(cut, plan.excerpts(cut)), spent_before).await?;
                    return Ok(true);
                }
                Ok(_) => {}
                Err(Failure { kind: FailureKind::Overflow { .. }, message }) if is_last => {
                    return Err(Outcome::Failed(format!("compaction failed: {message}; {}", self.advice())));
                }
                Err(Failure { kind: FailureKind::Overflow { window }, .. }) => self.learn_window(window),
                Err(failure) => {
                    self.recover(failure, &mut retries).await?;
                    continue;
                }
            }
            misses += 1;
            // Ever steeper, since an unknown window may be a small part of the history.
            limit = (self.folds.ledger.attempt_estimate() / u64::from(misses + 1)).min(self.summary_limit());
        }
    }

    async fn log_compaction(&mut self, cause: Cause, change: Change, spent_before: f64) -> Flow<()> {
        let summary_usd = self.folds.ledger.known_cost_usd() - spent_before;
        let news =
            self.pricing().map(|next| next.quote(change.clone()).compaction_news(next.size(), summary_usd));
        self.rewrite(cause, change)?;
        self.log_remark(Level::Info, news.unwrap_or_default())?;
        if self.parent.is_none() && self.settings().hooks.contains_key(&HookEvent::SessionStart) {
            self.pending.start_hooks = Some(SessionSource::Compact);
            self.run_start_hooks().await?;
            self.log_guidance()?;
        }
        Ok(())
    }

    pub(super) fn learn_window(&mut self, stated: Option<u64>) {
        if stated.is_some() {
            self.model.stated_window = stated;
            self.publish_state();
        }
    }

    fn summary_limit(&self) -> u64 {
        self.folds.ledger.summary_limit(self.model.window())
    }

    fn advice(&self) -> String {
        let (all, setup) = (self.folds.context.tokens(), self.folds.context.setup_tokens());
        if setup <= all / 2 {
            return "send a shorter message, switch to a model with a larger window, or start a new session"
                .to_owned();
        }
        format!(
            "the system prompt and the tools alone take about {} tokens, so shorten the instruction files and \
             /reload, load fewer tools, or switch to a model with a larger window",
            count(setup)
        )
    }

    fn projected_tokens(&self) -> u64 {
        self.pricing().map_or(0, |next| next.size())
    }

    /// A model may ignore the request and go on working. "Let me read the next file" must not replace the history,
    /// nor must a summary that was cut off.
    fn is_summary(&self, reply: &Reply) -> bool {
        let (text, tools) = (reply.text(), self.folds.context.setup().map_or(&[][..], |setup| &setup.tools));
        let has_call = reply.calls().next().is_some() || may_be_meant(&text, tools);
        let goes_on = (has_call && text.len() < LEAD_IN_BYTES) || bare_calls(&text, tools).is_some();
        !text.trim().is_empty() && reply.stop == Stop::Finished && !goes_on
    }
}
