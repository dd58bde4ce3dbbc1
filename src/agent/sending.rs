//! Sending a request once, and logging it with its reply.

use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::cap::Admission;
use super::{Agent, Event, Flow};
use crate::context::Block;
use crate::message::{Content, Part, Prompt, ToolKind, ToolSpec};
use crate::provider::{Attempt, Client, Failure};
use crate::session::{Bill, Body, Conditions, EntryId, Level, Outcome, Purpose, Reply, Request, Stop, Tag};
use crate::settings::Policy;
use crate::text::count;

/// A request that has been encoded, and that the cap has room for.
pub(super) struct ReadyRequest<'a> {
    pub purpose: Purpose,
    pub client: Client,
    pub prompt: &'a Prompt,
    pub tags: &'a [Tag],
    pub body: String,
    pub admission: &'a Admission,
}

impl Agent {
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
        let admission = &self.admit(&tags).await?;
        let ready = ReadyRequest { purpose, client, prompt: &prompt, tags: &tags, body, admission };
        let (mut reply, attempt) = self.send(ready, self.work.cancel.clone()).await?;
        if purpose.is_conversation() {
            self.sent.last.insert(reply.model.clone(), (prompt, tags));
        } else {
            self.sent.last.clear();
        }

        let mut parts = attempt.parts;
        let will_run = purpose == Purpose::Step && attempt.end.is_ok();
        let text_calls = self.folds.real_callers.text_calls_of(&reply.model);
        let repairs =
            if will_run { self.toolbox.repair(&mut parts, &reply.stop, text_calls) } else { Vec::new() };
        reply.parts = self.with_unique_ids(parts, reply.request.0);
        let truncated = (reply.bill)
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

    /// Logs the request and sends it. The caller logs the reply, with as many of the attempt's parts as it keeps.
    pub(super) async fn send(
        &mut self,
        ready: ReadyRequest<'_>,
        cancel: CancellationToken,
    ) -> Flow<(Reply, Attempt)> {
        let ReadyRequest { purpose, client, prompt, tags, body, admission } = ready;
        let request = self.log_request(purpose, prompt, tags, admission.estimate)?;
        self.writer.keep_sent(request, &body)?;
        let (started, events) = (Instant::now(), self.front_end.events.clone());
        let show = move |delta| {
            if purpose.is_conversation() {
                _ = events.send(Event::Delta(delta));
            }
        };
        let attempt = self.serve_during(client.clone().send(body, show, cancel)).await;
        let reply = Reply {
            request,
            purpose,
            model: prompt.model.clone(),
            parts: Vec::new(),
            stop: attempt.stop(),
            bill: client.bill(&attempt, self.folds.ledger.attempt_size()),
            duration_ms: started.elapsed().as_millis() as u64,
            diagnosis: attempt.diagnosis.clone(),
        };
        Ok((reply, attempt))
    }

    pub(super) fn mark_for_cache(&self, prompt: &mut Prompt, tags: &[Tag]) {
        if let Some(setup) = self.folds.context.setup().filter(|_| self.model.client.terms().cache.is_marked)
        {
            prompt.cache_marks = self.folds.ledger.cache_marks(setup, tags);
        }
    }

    fn log_request(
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
        if !self.front_end.is_news(&format!("truncation by {}", self.model.name)) {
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
