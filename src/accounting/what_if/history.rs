//! A log's entries as they would be if some settings had had other values from the start.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::correction::Size;
use crate::accounting::ledger::Ledger;
use crate::accounting::pricing::Pricing;
use crate::context::Context;
use crate::message::{Effort, ModelRef, ToolKind, ToolSpec};
use crate::session::{
    Aside, AsideKind, Bill, Body, Cause, Change, Delta, Entry, EntryId, Log, Notice, Origin, Purpose, Reply,
    Request, Rewrite, Run, Section, Setup, Stop, Tag,
};
use crate::settings::Settings;
use crate::steering::{
    self, BUDGET_WARNINGS, COMPACT_AT, Decision, MASKING, STRIPPING, Situation, TurnProgress,
};

/// The model is taken to read this much again after a compaction, or half of what went if that is less.
const REREAD_TOKENS: u64 = 12_000;
/// And one in so many of the tokens that are masked.
const REREAD_ONE_IN: u64 = 4;

/// The two figures above, for a report.
pub const ALLOWANCE: &str =
    "It allows for reading again 12,000 tokens after each compaction, and a quarter of what is masked.";

pub(super) struct History<'a> {
    pub ledger: Ledger,
    actual: &'a Ledger,
    context: Context,
    settings: &'a Settings,
    /// The settings whose effects are made anew. Those of all others are taken from the log.
    keys: Vec<&'a str>,
    /// The tools that decide whether a measure applies.
    tools: Vec<ToolSpec>,
    turn: TurnProgress,
    /// A step has ended, and the measures have not seen it yet.
    step_ended: bool,
    /// The log has no setup of its own, as another agent's never has.
    invents_setup: bool,
    last_request: Option<EntryId>,
    sent: Vec<Tag>,
    /// The blocks of the last billed request, each with the size up to its end.
    cached: Vec<(Tag, u64)>,
    /// At least this many leading blocks are the same in `sent` and `cached`.
    unchanged: usize,
}

impl<'a> History<'a> {
    pub fn new(log: &Log, actual: &'a Ledger, settings: &'a Settings, keys: &[&'a str]) -> Self {
        let mut keys = keys.to_vec();
        let has_warnings = |entry: &Arc<Entry>| matches!(&entry.body, Body::Notice(notice) if notice.measure == BUDGET_WARNINGS.key);
        if keys.contains(&"max_iterations") {
            keys.push(BUDGET_WARNINGS.key);
        } else if settings.budget_warnings && log.entries.iter().any(has_warnings) {
            // They were on, under a limit that the log does not record.
            keys.retain(|key| *key != BUDGET_WARNINGS.key);
        }
        Self {
            ledger: Ledger::default(),
            actual,
            context: Context::default(),
            settings,
            keys,
            // Every coding agent has a shell.
            tools: vec![ToolSpec::new("bash", ToolKind::Execute, "", Value::Null, &[])],
            turn: TurnProgress::default(),
            step_ended: false,
            invents_setup: true,
            last_request: None,
            sent: Vec::new(),
            cached: Vec::new(),
            unchanged: 0,
        }
    }

    /// Any entry but a request.
    pub fn take(&mut self, entry: &Arc<Entry>) {
        match &entry.body {
            Body::Rewrite(Rewrite { cause, change: Change::Setup(setup), .. }) => {
                self.invents_setup = false;
                self.set_up(entry, cause.clone(), Setup::clone(setup));
            }
            Body::Rewrite(Rewrite { cause, .. }) if self.keys.contains(&cause.name()) => {}
            Body::Notice(Notice { measure, .. }) if self.keys.contains(&measure.as_str()) => {}
            Body::Guidance(guidance)
                if guidance.amends.is_some() && self.keys.contains(&guidance.origin.name()) => {}
            Body::Rewrite(Rewrite { change: Change::Strip(notices), .. })
                if !self.context.stale_notices().any(|(id, _)| notices.contains(&id)) => {}
            Body::Rewrite(Rewrite { change: Change::Compact { .. }, .. })
                if self.keys.contains(&COMPACT_AT.key) => {}
            _ => self.apply(entry.clone()),
        }
    }

    /// Of the request that just went out. Call it once for each billed request.
    pub fn size(&mut self) -> Size {
        let still_equal = self.cached.iter().zip(&self.sent).skip(self.unchanged);
        let kept = self.unchanged + still_equal.take_while(|((old, _), new)| old == *new).count();
        self.cached.truncate(kept);
        let shared = self.cached.last().map_or(0, |(_, end)| *end);
        let mut all = shared;
        for tag in &self.sent[kept..] {
            all += self.actual.size_of(tag);
            self.cached.push((tag.clone(), all));
        }
        self.unchanged = self.sent.len();
        Size { all, shared }
    }

    /// `None` before the first setup.
    pub fn pricing(&self, now: Timestamp) -> Option<Pricing<'_>> {
        self.context.setup().map(|_| Pricing::as_logged(&self.ledger, &self.context, self.settings, now))
    }

    fn apply(&mut self, entry: Arc<Entry>) {
        self.step_ended = match entry.body {
            Body::ToolResult(_) => true,
            Body::Request(Request { purpose: Purpose::Ping, .. }) => self.step_ended,
            Body::User(_) | Body::Request(_) => false,
            _ => self.step_ended,
        };
        self.context.apply(&entry);
        self.ledger.apply(&entry);
        self.turn.apply(&entry.body);
    }

    fn insert(&mut self, beside: &Entry, body: Body) {
        self.apply(added_entry(beside, body));
    }

    fn set_up(&mut self, beside: &Entry, cause: Cause, mut setup: Setup) {
        if self.keys.contains(&"tools") {
            setup.tools.retain(|tool| !self.settings.switches_off(&tool.name));
        }
        if !self.invents_setup {
            self.tools = setup.tools.clone();
        }
        let model = self
            .settings
            .model
            .clone()
            .filter(|_| self.keys.contains(&"model"))
            .unwrap_or(setup.model.clone());
        let settings = Settings { model: Some(model), ..self.settings.clone() };
        setup.system.retain(
            |section| !matches!(&section.origin, Origin::Measure(key) if self.keys.contains(&&**key)),
        );
        let measures = steering::in_prompt(Situation { settings: &settings, tools: &self.tools });
        let sections = measures
            .into_iter()
            .filter(|(key, _)| self.keys.contains(&key.as_str()))
            .map(Section::of_measure);
        let after_base = setup.system.len().min(1);
        setup.system.splice(after_base..after_base, sections);
        if self.keys.contains(&"instructions") || self.keys.contains(&"skills") {
            setup.system.append(&mut setup.switched_off);
            setup.switch_off(self.settings);
        }
        if self.context.setup().is_none_or(|present| **present != setup) {
            self.insert(beside, Body::Rewrite(Rewrite::new(cause, Change::Setup(Arc::new(setup)))));
        }
    }

    /// What the loop does before a request.
    pub fn prepare(&mut self, entry: &Entry, request: &Request) {
        if request.purpose == Purpose::Ping {
            return;
        }
        if self.invents_setup && self.context.setup().is_none_or(|setup| setup.model != request.model) {
            let setup = Setup {
                model: request.model.clone(),
                effort: Effort::Default,
                tools: Vec::new(),
                system: Vec::new(),
                switched_off: Vec::new(),
                folder: None,
            };
            self.set_up(entry, Cause::Start, setup);
        }
        self.raise_notices(entry);
        self.rewrite(entry);
    }

    pub fn send(&mut self, beside: &Entry, purpose: Purpose, model: &ModelRef) {
        let added = match purpose {
            Purpose::Ping => Some(Vec::new()),
            Purpose::Step | Purpose::Closing | Purpose::Compaction => {
                self.context.added_tags().map(Vec::from_iter)
            }
        };
        let blocks = match added {
            Some(added) => {
                let kept = Run::Keep(0, self.sent.len());
                self.sent.extend_from_slice(&added);
                Delta([kept].into_iter().chain(added.into_iter().map(Run::New)).collect())
            }
            None => {
                let before = std::mem::replace(&mut self.sent, self.context.tags());
                Delta::between(&before, &self.sent)
            }
        };
        self.unchanged = self.unchanged.min(blocks.shared_prefix());
        let base = self.last_request.replace(beside.id);
        let request = Body::Request(Request { base, blocks, purpose, model: model.clone(), estimate: None });
        self.insert(beside, request);
    }

    /// The model has replied in this turn and has yet to end it.
    pub fn is_in_turn(&self) -> bool {
        !self.context.is_at_turn_start()
    }

    /// Bills a request that the log does not have. Its reply is no part of the history.
    pub fn answer_added(&mut self, beside: &Entry, purpose: Purpose, model: &ModelRef, bill: Bill) {
        let (request, model, parts) = (beside.id, model.clone(), Vec::new());
        let reply = Reply {
            request,
            purpose,
            model,
            parts,
            stop: Stop::Finished,
            bill: Some(bill),
            duration_ms: 0,
            diagnosis: Default::default(),
        };
        self.ledger.apply(&added_entry(beside, Body::Reply(reply)));
    }

    pub fn compact(&mut self, beside: &Entry, change: Change) {
        let before = self.tokens();
        self.insert(beside, Body::Rewrite(Rewrite::supposed(Cause::of(COMPACT_AT.key), change)));
        self.read_again(beside, REREAD_TOKENS.min(before.saturating_sub(self.tokens()) / 2));
    }

    fn mask(&mut self, beside: &Entry, rewrite: Rewrite) {
        let masked =
            |history: &Self| -> u64 { history.context.blocks().filter_map(|block| block.tag.left_out).sum() };
        let before = masked(self);
        self.insert(beside, Body::Rewrite(Rewrite::supposed(rewrite.cause, rewrite.change)));
        self.read_again(
            beside,
            self.actual.calibrated(masked(self).saturating_sub(before), None) / REREAD_ONE_IN,
        );
    }

    fn read_again(&mut self, beside: &Entry, tokens: u64) {
        // Each of these words is estimated at one token.
        let words = tokens * 1000 / self.actual.calibrated(1000, None).max(100);
        let aside = Aside { kind: AsideKind::Shell, text: "word ".repeat(words as usize) };
        self.insert(beside, Body::Aside(aside));
    }

    fn tokens(&self) -> u64 {
        self.context.blocks().map(|block| self.actual.tokens_of(&block.tag)).sum()
    }

    fn raise_notices(&mut self, beside: &Entry) {
        let Some(call) = self.turn.latest_calls().last().filter(|_| self.step_ended) else { return };
        let call_id = Some(call.id.clone());
        for (key, decision) in
            steering::after_step(Situation { settings: self.settings, tools: &self.tools }, &self.turn)
        {
            if let Decision::Notice(text) = decision
                && self.keys.contains(&key)
            {
                self.insert(
                    beside,
                    Body::Notice(Notice { measure: key.to_owned(), text, call_id: call_id.clone() }),
                );
            }
        }
    }

    fn rewrite(&mut self, beside: &Entry) {
        if self.keys.is_empty() {
            return;
        }
        for policy in steering::history_policies() {
            let rewrites = self.pricing(beside.time).map(|pricing| pricing.rewrites(policy));
            for rewrite in rewrites.unwrap_or_default() {
                // Warnings that the replay raised have no strip in the log.
                let strips_ours = rewrite.cause.is(STRIPPING.key) && self.keys.contains(&BUDGET_WARNINGS.key);
                if !strips_ours && !self.keys.contains(&rewrite.cause.name()) {
                    continue;
                }
                if rewrite.cause.is(MASKING.key) {
                    self.mask(beside, rewrite);
                } else {
                    self.insert(beside, Body::Rewrite(rewrite));
                }
            }
        }
    }
}

/// The new entry shares the id of the one beside it, so that the log's own ids keep their meaning.
/// Naming itself as the parent keeps all entries of that id on the branch.
fn added_entry(beside: &Entry, body: Body) -> Arc<Entry> {
    Arc::new(Entry { id: beside.id, parent: Some(beside.id), time: beside.time, body })
}
