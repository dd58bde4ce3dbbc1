//! One request to the model: its preparation, and its attempts until one is answered.

use jiff::Timestamp;

use super::folds::Folds;
use super::{Activity, Agent, Event, Flow};
use crate::accounting::{Placement, Pricing};
use crate::provider::{Failure, FailureKind};
use crate::session::{Body, Cause, Change, Level, Outcome, Purpose, Reply, Workaround};
use crate::steering::{Act, Agenda, KEEP_ON_FLIP, Moment};

/// The failures of one request so far.
#[derive(Default)]
pub(super) struct Retries {
    count: u32,
    dropped_reasoning: bool,
}

impl Agent {
    /// Asks the model to go on from the history, until it answers or cannot.
    pub(super) async fn ask(&mut self, purpose: Purpose) -> Flow<Reply> {
        let mut retries = Retries::default();
        let mut overflows = 0;
        loop {
            self.prepare(Moment::Request).await?;
            // The user may have switched models during a compaction.
            self.log_setup()?;
            self.log_image_support()?;
            let step = self.folds.branch.turn.steps.len() + usize::from(purpose == Purpose::Step);
            self.emit(Event::Activity(Activity::Asking { step }));
            let recovered = match self.attempt(purpose, self.folds.context.blocks().collect()).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(Failure { kind: FailureKind::Overflow { window }, message })) => {
                    if self.folds.context.shifts().own_model_waits() {
                        self.learn_window(window);
                        Err(Outcome::Failed(message))
                    } else {
                        overflows += 1;
                        self.recover_from_overflow(window, overflows, &message).await
                    }
                }
                Ok(Err(failure)) => self.recover(failure, &mut retries).await,
                Err(outcome @ Outcome::NoPrice(_)) => Err(outcome),
                Err(outcome) => return Err(outcome),
            };
            if let Err(outcome) = recovered {
                self.take_back_or_end(outcome)?;
                retries = Retries::default();
            }
        }
    }

    /// Logs whatever has to change in the request before it goes out.
    pub(super) async fn prepare(&mut self, moment: Moment) -> Flow<()> {
        self.work.check()?;
        self.await_servers().await?;
        self.fit_to_model().await?;
        self.apply_pending_rewrites()?;
        let mut agenda = Agenda::at(moment);
        while let Some(act) = self.pricing().and_then(|next| agenda.next_act(&next, self.settings())) {
            match act {
                Act::HandOver(stand_in) => {
                    self.hand_over(stand_in)?;
                    self.fit_to_model().await?;
                }
                Act::TakeBack(reason) => {
                    self.take_back(Level::Info, reason)?;
                    self.fit_to_model().await?;
                }
                Act::Rewrite(rewrites) => rewrites.into_iter().try_for_each(|one| self.log_rewrite(one))?,
                Act::CompactToFit => self.fit_window().await?,
                Act::CompactEarly => self.compact_early().await?,
                Act::Ping(_) => {}
            }
        }
        Ok(())
    }

    pub(super) async fn fit_to_model(&mut self) -> Flow<()> {
        self.learn_model().await?;
        self.log_setup()?;
        self.log_image_support()
    }

    /// `None` before the first setup is logged.
    pub(super) fn pricing(&self) -> Option<Pricing<'_>> {
        let Folds { ledger, context, .. } = &self.folds;
        let logged_model = &context.setup()?.model;
        let next = Pricing::as_logged(ledger, context, self.settings(), Timestamp::now());
        Some(if *logged_model == self.model.name {
            next.with_terms(self.model.client.terms()).with_window(self.model.window())
        } else {
            next
        })
    }

    /// Unless a shift is the cause, the difference that breaks the cache earliest is blamed.
    pub(super) fn log_setup(&mut self) -> Flow<()> {
        let mut setup = self.setup_inputs.setup(self.model.name.clone(), self.settings());
        setup.effort = self.effort_plan().opening;
        if let Some(shift) = self.folds.context.shift_to(&setup) {
            self.log(Body::Rewrite(shift))?;
        }
        let known_cause = self.folds.context.shifts().pending.clone();
        if let Some(Placement::Appended(guidance)) = self.pricing().map(|next| next.placement(&setup)) {
            guidance.into_iter().try_for_each(|guidance| self.log(Body::Guidance(guidance)))?;
            return self.log_effort();
        }
        let cause = match (known_cause, self.folds.context.setup()) {
            (Some(cause), _) => cause,
            (None, Some(logged)) => logged.cause_of_change(&setup).unwrap_or(Cause::of(KEEP_ON_FLIP.key)),
            (None, None) => Cause::Start,
        };
        self.rewrite(cause, Change::Setup(setup.into()))?;
        self.log_effort()
    }

    /// Only once there is an image, so that a session without any has no rewrite for it.
    fn log_image_support(&mut self) -> Flow<()> {
        let (context, text_only) = (&self.folds.context, !self.model.client.takes_images());
        if text_only != context.workarounds().text_only && context.images().next().is_some() {
            self.rewrite(Cause::Workaround, Change::Workaround(Workaround::TextOnly(text_only)))?;
        }
        Ok(())
    }

    pub(super) fn apply_pending_rewrites(&mut self) -> Flow<()> {
        for rewrite in std::mem::take(&mut self.pending.rewrites) {
            self.log_rewrite(rewrite)?;
        }
        Ok(())
    }

    /// Makes another attempt worthwhile, or ends the turn.
    pub(super) async fn recover(&mut self, failure: Failure, retries: &mut Retries) -> Flow<()> {
        if matches!(failure.kind, FailureKind::StaleReasoning) && !retries.dropped_reasoning {
            retries.dropped_reasoning = true;
            return self.rewrite(Cause::Reasoning, Change::Reasoning);
        }
        let context = &self.folds.context;
        if let FailureKind::Objection(objection) = failure.kind
            && let Some(workaround) = objection.workaround(context.images(), context.workarounds())
            && (workaround != Workaround::NoAutoEffort || self.effort_is_own_choice())
        {
            self.remark(Level::Warning, format!("{}; {workaround}", failure.message));
            self.rewrite(Cause::Workaround, Change::Workaround(workaround))?;
            self.publish_state();
            return Ok(());
        }
        retries.count += 1;
        let Some(wait) = failure.retry_wait(retries.count) else {
            return Err(Outcome::Failed(failure.message));
        };
        self.emit(Event::Activity(Activity::Retrying {
            attempt: retries.count,
            wait,
            reason: failure.message,
        }));
        self.serve_until_cancelled(tokio::time::sleep(wait)).await
    }
}
