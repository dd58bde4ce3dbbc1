//! One request to the model: its preparation, its attempts and its bill.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use tokio::sync::mpsc;

use super::folds::Folds;
use super::{Activity, Agent, Delta, Event, Flow};
use crate::accounting::{Placement, Pricing};
use crate::context::Block;
use crate::message::{Content, Part, Prompt, ToolKind, ToolSpec};
use crate::provider::{Failure, FailureKind};
use crate::session::{
    Bill, Body, Cause, Change, Conditions, EntryId, Level, Outcome, Purpose, Reply, Request, Stop, Tag,
    Workaround,
};
use crate::settings::Policy;
use crate::steering::{Act, Agenda, KEEP_ON_FLIP, Moment};
use crate::text::count;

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

    /// Sends `blocks` once, and logs the request and how it ended.
    pub(super) async fn attempt(
        &mut self,
        purpose: Purpose,
        blocks: Vec<Block>,
    ) -> Flow<Result<Reply, Failure>> {
        let (mut prompt, tags) = self.folds.context.request(blocks).ok_or(Outcome::Interrupted)?;
        let client = self.model.client.clone();
        self.mark_for_cache(&mut prompt, &tags);
        let body = client.encode(&prompt, self.folds.context.workarounds());
        let admission = self.admit(&tags).await?;
        let model = prompt.model.clone();
        let request = self.log_request(purpose, &prompt, &tags, admission.estimate)?;
        if purpose.is_conversation() {
            self.sent.last.insert(model.clone(), (prompt, tags));
        } else {
            self.sent.last.clear();
        }
        self.writer.keep_sent(request, &body)?;

        let started = Instant::now();
        let (deltas, mut arriving) = mpsc::unbounded_channel::<Delta>();
        let screen = purpose.is_conversation().then(|| self.front_end.events.clone());
        let forward = async move {
            while let Some(delta) = arriving.recv().await {
                if let Some(screen) = &screen {
                    // A front end that has gone is noticed through its commands.
                    let _ = screen.send(Event::Delta(delta));
                }
            }
        };
        let sending = client.clone().send(body, deltas, self.work.cancel.clone());
        let (attempt, ()) = self.serve_during(futures_util::future::join(sending, forward)).await;

        let bill = client.bill(&attempt, self.folds.ledger.attempt_size());
        let stop = attempt.end.clone().unwrap_or_else(|failure| Stop::Failed(failure.message));
        let mut parts = attempt.parts;
        let will_run = purpose == Purpose::Step && attempt.end.is_ok();
        let text_calls = self.folds.real_callers.text_calls_of(&model);
        let repairs = if will_run { self.toolbox.repair(&mut parts, &stop, text_calls) } else { Vec::new() };
        let reply = Reply {
            request,
            purpose,
            model,
            parts: self.with_unique_ids(parts, request.0),
            stop,
            bill,
            duration_ms: started.elapsed().as_millis() as u64,
            diagnosis: attempt.diagnosis,
        };
        let truncated = bill
            .filter(|bill| !bill.estimated && self.folds.ledger.looks_truncated(bill.usage.prompt_tokens()));
        self.log(Body::Reply(reply.clone()))?;
        for repair in repairs {
            self.log(Body::Repair(repair))?;
        }
        if let Some(bill) = truncated {
            self.warn_of_truncation(bill.usage.prompt_tokens())?;
        }
        if let Err(outcome) = self.work.check() {
            self.answer_open_calls("Not run: the user interrupted.")?;
            return Err(outcome);
        }
        if reply.stop == Stop::Refusal && purpose == Purpose::Step {
            let why = attempt.refusal.map(|why| format!(" ({})", why.trim_end_matches('.')));
            let why = why.unwrap_or_default();
            return Err(Outcome::Failed(format!(
                "the model declined to answer{why}; reword the request, /rewind, or switch models"
            )));
        }
        Ok(attempt.end.map(|_| reply))
    }

    pub(super) fn mark_for_cache(&self, prompt: &mut Prompt, tags: &[Tag]) {
        if let Some(setup) = self.folds.context.setup().filter(|_| self.model.client.terms().cache.is_marked)
        {
            prompt.cache_marks = self.folds.ledger.cache_marks(setup, tags);
        }
    }

    pub(super) fn log_request(
        &mut self,
        purpose: Purpose,
        prompt: &Prompt,
        tags: &[Tag],
        estimate: Option<Bill>,
    ) -> Flow<EntryId> {
        let (base, blocks) = self.folds.ledger.delta_to(tags);
        // A ping to the model that waits leaves them as they are.
        let changed = (prompt.model == self.model.name)
            .then(|| self.conditions(prompt))
            .filter(|present| self.sent.conditions.as_ref() != Some(present));
        let conditions = (changed.as_ref())
            .map(|present| Arc::new(Conditions { frame: self.redact(&present.frame), ..*present }));
        let model = prompt.model.clone();
        let id =
            self.log_with_id(Body::Request(Request { purpose, model, base, blocks, estimate, conditions }))?;
        self.sent.conditions = changed.or(self.sent.conditions.take());
        Ok(id)
    }

    fn conditions(&self, prompt: &Prompt) -> Conditions {
        const SOME: &str = "…";
        let placeholder = Prompt {
            model: prompt.model.clone(),
            effort: prompt.effort,
            effort_changes: Vec::new(),
            system: SOME.to_owned(),
            tools: vec![ToolSpec::new("tool", ToolKind::Execute, SOME, serde_json::json!({}), &[])],
            history: vec![Arc::new(Content::User { text: SOME.to_owned(), images: Vec::new() })],
            previous_response: None,
            cache_marks: Vec::new(),
        };
        Conditions {
            policy: Policy::of(self.settings()),
            window: self.model.window(),
            is_interactive: self.front_end.is_interactive,
            frame: self.model.client.encode(&placeholder, self.folds.context.workarounds()),
        }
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

    /// Some servers send no id, or the same one in every reply.
    fn with_unique_ids(&mut self, mut parts: Vec<Part>, request: u64) -> Vec<Part> {
        for (index, part) in parts.iter_mut().enumerate() {
            let Part::Call(call) = part else { continue };
            if call.id.is_empty() || self.folds.call_ids.contains(&call.id) || self.family.has_call(&call.id)
            {
                call.id = format!("call_{request}_{index}_{:06x}", fastrand::u32(..1 << 24));
            }
            self.family.add_call(&call.id, self.subagent_name());
        }
        parts
    }

    fn warn_of_truncation(&mut self, reported: u64) -> Flow<()> {
        if std::mem::replace(&mut self.model.warned_of_truncation, true) {
            return Ok(());
        }
        let (reported, sent, model) =
            (count(reported), count(self.folds.ledger.attempt_estimate()), &self.model.name);
        self.log_remark(
            Level::Warning,
            format!(
                "the server counted {reported} input tokens where about {sent} were sent, so it may be truncating the \
                 history silently. Raise its window (for Ollama, OLLAMA_CONTEXT_LENGTH), or set `context_window` under \
                 [models.\"{model}\"] so that tiller compacts in time"
            ),
        )
    }
}
