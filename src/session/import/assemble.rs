//! From an imported conversation to the entries of a log whose history any provider accepts.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::conversation::{Conversation, Item, Step, SubagentRequest};
use super::prices::Prices;
use super::warnings;
use crate::message::{ModelRef, Part, plain_name};
use crate::session::{
    Body, CacheDiagnosis, Cause, Change, Delta, EntryId, Log, Notice, Outcome, Purpose, Reply, Request,
    Rewrite, Stop, SubagentNews, ToolResult,
};

const NO_RESULT: &str = "The imported log holds no result for this call.";

/// The longest that every provider takes.
const MAX_ID_BYTES: usize = 40;

pub(super) fn assemble(id: String, conversation: Conversation, prices: &Prices) -> Log {
    let Conversation { items, subagent_requests, cwd, .. } = conversation;
    let mut builder = LogBuilder {
        log: Log::new(id, cwd),
        prices,
        ids: HashSet::new(),
        calls: HashMap::new(),
        subagents: HashMap::new(),
        setup: None,
    };
    for request in &subagent_requests {
        builder.subagents.entry(request.agent.clone()).or_default().requests_left += 1;
    }
    let mut subagent_requests = subagent_requests.into_iter().peekable();
    builder.log.header.created = items.first().map(|(time, _)| *time).unwrap_or_default();
    // The last entry after each number of items.
    let mut tips = vec![None];
    for (time, item) in items {
        while let Some(request) = subagent_requests.next_if(|request| request.time < time) {
            builder.subagent(request);
        }
        let tip = |place: usize| tips.get(place).copied().flatten();
        match item {
            Item::User(message) => drop(builder.log.push(time, Body::User(message))),
            Item::Guidance(guidance) => drop(builder.log.push(time, Body::Guidance(guidance))),
            Item::Step(step) => builder.step(time, *step),
            Item::ClearedResults(calls) => {
                let results = calls.iter().filter_map(|id| Some(builder.calls.get(id)?.result)).collect();
                builder.rewrite(time, Cause::Microcompaction, Change::Stub(results));
            }
            Item::Compaction { summary, keep_from } => {
                let keep_from = keep_from.map(|index| EntryId(tip(index).map_or(1, |id: EntryId| id.0 + 1)));
                builder.rewrite(
                    time,
                    Cause::Compaction,
                    Change::Compact { summary, keep_from, finished: Vec::new() },
                );
            }
            Item::Rewind(place) => builder.rewrite(time, Cause::Rewind, Change::Rewind(tip(place))),
        }
        tips.push(builder.log.entries.last().map(|entry| entry.id));
    }
    for request in subagent_requests {
        builder.subagent(request);
    }
    builder.log
}

struct LogBuilder<'a> {
    log: Log,
    prices: &'a Prices,
    ids: HashSet<String>,
    /// By the id that the other agent gave them.
    calls: HashMap<String, LoggedCall>,
    /// By the id that the other agent gave them.
    subagents: HashMap<String, Subagent>,
    /// The model and the effort of the last billed request.
    setup: Option<(ModelRef, String)>,
}

#[derive(Default)]
struct Subagent {
    /// Present once its start is logged.
    call_id: Option<String>,
    requests_left: usize,
}

struct LoggedCall {
    id: String,
    result: EntryId,
}

impl LogBuilder<'_> {
    fn subagent(&mut self, request: SubagentRequest) {
        let SubagentRequest { time, agent, call_id, model, metered } = request;
        let Some(subagent) = self.subagents.get_mut(&agent) else { return };
        let mut news = Vec::new();
        let call_id = subagent.call_id.get_or_insert_with(|| {
            // It has no log that tiller could open.
            let name = agent.clone();
            news.push(SubagentNews::Started { name, model: model.clone(), log: String::new() });
            call_id.and_then(|id| self.calls.get(&id)).map_or(agent, |call| call.id.clone())
        });
        let bill = self.prices.bill(time, &model, &metered);
        news.extend(bill.map(|bill| SubagentNews::Billed { reply: EntryId(0), model, bill }));
        subagent.requests_left -= 1;
        if subagent.requests_left == 0 {
            news.push(SubagentNews::Ended { outcome: Outcome::Done, real_callers: Vec::new() });
        }
        for news in news {
            self.log.push(time, Body::Subagent { call_id: call_id.clone(), news });
        }
    }

    fn rewrite(&mut self, time: Timestamp, cause: Cause, change: Change) {
        self.log.push(time, Body::Rewrite(Rewrite::new(cause, change)));
    }

    fn step(&mut self, started: Timestamp, mut step: Step) {
        let bill = self.prices.bill(started, &step.model, &step.metered);
        if bill.is_some() {
            self.log_model_switch(started, &step);
        }
        let mut results = Vec::new();
        for (place, part) in step.parts.iter_mut().enumerate() {
            let Part::Call(call) = part else { continue };
            let given_id = call.id.clone();
            (call.id, call.name) = (self.unique_id(&call.id), plain_name(&call.name).into_owned());
            let lost = || (step.ended, ToolResult::error("", NO_RESULT));
            let (time, result) = step.results.remove(&place).unwrap_or_else(lost);
            let duration_ms = millis(step.ended, time);
            results.push((given_id, time, ToolResult { call_id: call.id.clone(), duration_ms, ..result }));
        }
        let Step { purpose, model, ended, parts, stop, .. } = step;
        let outcome = match &stop {
            Stop::Interrupted => Outcome::Interrupted,
            Stop::Failed(reason) => Outcome::Failed(reason.clone()),
            Stop::Finished | Stop::OutputLimit | Stop::Refusal => Outcome::Done,
        };
        let request = Request {
            purpose,
            model: model.clone(),
            base: None,
            blocks: Delta(Vec::new()),
            estimate: None,
            conditions: None,
        };
        let request = self.log.push(started, Body::Request(request)).id;
        let duration_ms = millis(started, ended);
        let diagnosis = CacheDiagnosis::default();
        let reply = Reply { request, purpose, model, parts, stop, bill, duration_ms, diagnosis };
        self.log.push(ended, Body::Reply(reply));
        if results.is_empty() && purpose != Purpose::Ping {
            self.log.push(ended, Body::TurnEnded { outcome });
        }
        for (given_id, time, result) in results {
            let call = LoggedCall { id: result.call_id.clone(), result: self.result(time, result) };
            self.calls.insert(given_id, call);
        }
    }

    /// No setup is logged, since a resumed session would take it for its own.
    fn log_model_switch(&mut self, time: Timestamp, step: &Step) {
        match self.setup.replace((step.model.clone(), step.effort.clone())) {
            Some((model, _)) if model != step.model => self.rewrite(time, Cause::Model, Change::Reasoning),
            Some((_, effort)) if effort != step.effort => {
                self.rewrite(time, Cause::of("reasoning_effort"), Change::Reasoning)
            }
            _ => {}
        }
    }

    fn result(&mut self, time: Timestamp, mut result: ToolResult) -> EntryId {
        let warnings = warnings::take(&mut result.text);
        let call_id = Some(result.call_id.clone());
        let id = self.log.push(time, Body::ToolResult(result)).id;
        for text in warnings {
            let notice = Notice { measure: "budget_warnings".to_owned(), text, call_id: call_id.clone() };
            self.log.push(time, Body::Notice(notice));
        }
        id
    }

    fn unique_id(&mut self, id: &str) -> String {
        let plain = plain_name(id);
        let numbered = (self.ids.len()..).map(|n| format!("{plain:.20}_{n}"));
        let mut candidates = [format!("{plain:.MAX_ID_BYTES$}")].into_iter().chain(numbered);
        candidates.find(|id| self.ids.insert(id.clone())).unwrap_or_default()
    }
}

fn millis(from: Timestamp, to: Timestamp) -> u64 {
    u64::try_from(to.duration_since(from).as_millis()).unwrap_or(0)
}
