//! A log's entries as they would be if some settings had had other values from the start.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::casting::is_edit;
use super::correction::Size;
use super::model::Model;
use super::premise::Premise;
use crate::accounting::ledger::Ledger;
use crate::accounting::pricing::Pricing;
use crate::catalog::CacheTerms;
use crate::context::{Context, with_reasoning_kept};
use crate::message::{Effort, ModelRef, ToolKind, ToolSpec};
use crate::session::{
    Bill, Body, Cause, Change, Delta, Entry, EntryId, Guidance, Log, Notice, Origin, Purpose, Reply, Request,
    Rewrite, Run, Section, Setup, Shift, Stop, Tag, ToolResult, Voids,
};
use crate::settings::Settings;
use crate::steering::{self, Decision, HAND_OVER, Shifts, Situation, TurnProgress};

/// The model is taken to read this much again after a compaction, or half of what went if that is less.
const REREAD_TOKENS: u64 = 12_000;
/// And one in so many of the tokens that are masked.
const REREAD_ONE_IN: u64 = 4;

/// The two figures above, for a report.
pub const ALLOWANCE: &str =
    "It allows for reading again 12,000 tokens after each compaction, and a quarter of what is masked.";

pub(super) struct ChangedHistory<'a> {
    pub ledger: Ledger,
    pub premise: Premise<'a>,
    actual: &'a Ledger,
    cwd: &'a Path,
    context: Context,
    /// The tools that decide whether a measure applies.
    tools: Vec<ToolSpec>,
    turn: TurnProgress,
    /// A step has ended, and the measures have not seen it yet.
    step_ended: bool,
    /// The log has had no setup so far, as another agent's never has.
    pub is_foreign: bool,
    /// What the model read of these again is in the log, so it needs no allowance.
    really_stubbed: HashSet<EntryId>,
    /// The folder that the log's own stubs name.
    archive: Option<&'a str>,
    last_request: Option<EntryId>,
    sent: Vec<Tag>,
    /// The model that got `sent`, and what the others got last.
    pub sent_to: Option<ModelRef>,
    sent_to_others: HashMap<ModelRef, Vec<Tag>>,
    /// How many blocks of `sent` the cache finds, unless it has all of the last billed request.
    found: Option<usize>,
    /// The blocks of the last billed request, each with the size up to its end.
    billed: Vec<(Tag, u64)>,
    /// At least this many leading blocks are the same in `sent` and `billed`.
    unchanged: usize,
}

impl<'a> ChangedHistory<'a> {
    pub fn new(log: &'a Log, actual: &'a Ledger, premise: Premise<'a>) -> Self {
        let (mut really_stubbed, mut archive) = (HashSet::new(), None);
        for entry in &log.entries {
            if let Body::Rewrite(rewrite) = &entry.body {
                archive = archive.or(rewrite.archive.as_deref());
                if let Change::Stub(entries) = &rewrite.change {
                    really_stubbed.extend(entries);
                }
            }
        }
        Self {
            ledger: Ledger::default(),
            premise,
            actual,
            cwd: &log.header.cwd,
            context: Context::default(),
            // Every coding agent has a shell.
            tools: vec![ToolSpec::new("bash", ToolKind::Execute, "", Value::Null, &[])],
            turn: TurnProgress::default(),
            step_ended: false,
            is_foreign: true,
            really_stubbed,
            archive,
            last_request: None,
            sent: Vec::new(),
            sent_to: None,
            sent_to_others: HashMap::new(),
            found: None,
            billed: Vec::new(),
            unchanged: 0,
        }
    }

    /// Any entry but a request. What a measure did is left out if that measure acts anew.
    pub fn take(&mut self, entry: &Arc<Entry>) {
        match &entry.body {
            Body::Rewrite(rewrite @ Rewrite { change: Change::Setup(setup), .. }) => {
                self.is_foreign = false;
                self.set_up(entry, rewrite.clone(), Setup::clone(setup));
            }
            Body::Rewrite(Rewrite { cause, change: Change::Strip(_) | Change::Stub(_), .. })
                if self.premise.remakes(cause.name()) => {}
            Body::Notice(Notice { measure, .. }) if self.premise.remakes(measure) => {}
            Body::Guidance(guidance)
                if guidance.amends.is_some() && self.premise.changes(guidance.origin.name()) => {}
            Body::Rewrite(Rewrite { change: Change::Strip(notices), .. })
                if !self.context.stale_notices().any(|(id, _)| notices.contains(&id)) => {}
            Body::Rewrite(_) if self.is_foreign => self.apply(with_reasoning_kept(entry)),
            Body::ToolResult(result)
                if self.is_foreign
                    && self.premise.changes(HAND_OVER.key)
                    && self.actual.call_of(entry.id).is_some_and(|call| is_edit(call, self.cwd)) =>
            {
                let edit = ToolResult { diff: Some(String::new()), ..result.clone() };
                self.apply(Arc::new(Entry { body: Body::ToolResult(edit), ..**entry }));
            }
            _ => self.apply(entry.clone()),
        }
    }

    /// Of the request that just went out. Call it once for each billed request.
    pub fn size(&mut self) -> Size {
        let still_equal = self.billed.iter().zip(&self.sent).skip(self.unchanged);
        let kept = self.unchanged + still_equal.take_while(|((old, _), new)| old == *new).count();
        self.billed.truncate(kept);
        let mut all = self.billed.last().map_or(0, |(_, end)| *end);
        for tag in &self.sent[kept..] {
            all += self.actual.size_of(tag);
            self.billed.push((tag.clone(), all));
        }
        self.unchanged = self.sent.len();
        let found = self.billed.get(..self.found.unwrap_or(kept)).unwrap_or_default();
        let shared = found.last().map(|(_, end)| *end).filter(|end| *end >= CacheTerms::SMALLEST_PROMPT);
        Size { all, shared: shared.unwrap_or(0) }
    }

    /// `None` before the first setup.
    pub fn pricing<'s>(&'s self, model: &'s Model, now: Timestamp) -> Option<Pricing<'s>> {
        self.context.setup()?;
        let pricing = Pricing::as_logged(&self.ledger, &self.context, &self.premise.settings, now);
        Some(pricing.with_terms(&model.terms).with_window(model.window(&self.premise)))
    }

    pub fn shifts(&self) -> &Shifts {
        self.context.shifts()
    }

    pub fn model(&self) -> Option<&ModelRef> {
        Some(&self.context.setup()?.model)
    }

    /// Makes a shift that the log does not have.
    pub fn shift(&mut self, beside: &Entry, kind: Shift, to: &ModelRef) {
        self.insert(beside, Body::Shift { kind });
        self.follow_shift(beside, to);
    }

    fn follow_shift(&mut self, beside: &Entry, to: &ModelRef) {
        if let Some(rewrite) = self.context.shift_to_model(to) {
            self.insert(beside, Body::Rewrite(rewrite));
        }
    }

    pub fn awaits_results(&self) -> bool {
        self.context.open_calls().next().is_some()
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

    fn set_up(&mut self, beside: &Entry, rewrite: Rewrite, mut setup: Setup) {
        let premise = &self.premise;
        if premise.changes("tools") {
            setup.tools.retain(|tool| !premise.settings.switches_off(&tool.name));
        }
        if !self.is_foreign {
            self.tools = setup.tools.clone();
        }
        let settings = Settings { model: Some(setup.model.clone()), ..premise.settings.clone() };
        setup
            .system
            .retain(|section| !matches!(&section.origin, Origin::Measure(key) if premise.changes(key)));
        let measures = steering::in_prompt(Situation { settings: &settings, tools: &self.tools });
        let sections = measures.into_iter().filter(|(key, _)| premise.changes(key)).map(Section::of_measure);
        let after_base = setup.system.len().min(1);
        setup.system.splice(after_base..after_base, sections);
        if premise.changes("instructions") || premise.changes("skills") {
            setup.system.append(&mut setup.switched_off);
            setup.switch_off(&premise.settings);
        }
        if self.context.setup().is_none_or(|present| **present != setup)
            || self.context.amendments().next().is_some()
        {
            self.insert(beside, Body::Rewrite(Rewrite { change: Change::Setup(Arc::new(setup)), ..rewrite }));
        }
    }

    /// Another agent's log gets a setup for each model, and the step that has ended gets its notices.
    pub fn catch_up(&mut self, beside: &Entry, model: &ModelRef) {
        self.follow_shift(beside, model);
        if self.is_foreign && self.context.setup().is_none_or(|setup| setup.model != *model) {
            let setup = Setup {
                model: model.clone(),
                effort: Effort::Default,
                tools: Vec::new(),
                system: Vec::new(),
                switched_off: Vec::new(),
                folder: None,
            };
            self.set_up(beside, Rewrite::new(Cause::Start, Change::Setup(Arc::new(setup.clone()))), setup);
        }
        let Some(call) = self.turn.latest_calls().last().filter(|_| self.step_ended) else { return };
        let call_id = Some(call.id.clone());
        self.step_ended = false;
        let situation = Situation { settings: &self.premise.settings, tools: &self.tools };
        for (key, decision) in steering::after_step(situation, &self.turn) {
            if let Decision::Notice(text) = decision
                && self.premise.remakes(key)
            {
                self.insert(
                    beside,
                    Body::Notice(Notice { measure: key.to_owned(), text, call_id: call_id.clone() }),
                );
            }
        }
    }

    pub fn send(&mut self, beside: &Entry, purpose: Purpose, model: &ModelRef, cache: CacheTerms) {
        let other = self.sent_to.replace(model.clone()).filter(|last| last != model);
        let has_switched = other.is_some();
        let added = match purpose {
            _ if has_switched => None,
            Purpose::Ping => Some(Vec::new()),
            _ => self.context.added_tags().map(Vec::from_iter),
        };
        let blocks = match added {
            Some(added) => {
                let kept = Run::Keep(0, self.sent.len());
                self.sent.extend_from_slice(&added);
                Delta([kept].into_iter().chain(added.into_iter().map(Run::New)).collect())
            }
            None => {
                let repeated = self.sent_to_others.remove(model).filter(|_| purpose == Purpose::Ping);
                let before =
                    std::mem::replace(&mut self.sent, repeated.unwrap_or_else(|| self.context.tags()));
                let blocks = Delta::between(&before, &self.sent);
                self.sent_to_others.extend(other.map(|other| (other, before)));
                blocks
            }
        };
        self.unchanged = self.unchanged.min(blocks.shared_prefix());
        // Another model has a cache of its own, though the blocks are the same.
        let is_rewritten = self.ledger.requests().last().is_some_and(|last| last.model != *model)
            || self.unchanged < self.billed.len();
        self.found = match (self.context.setup(), self.ledger.last_cached()) {
            _ if purpose == Purpose::Ping => Some(self.sent.len()),
            // Whether the whole cache went cold is for the bill to say.
            (Some(setup), Some(last)) if is_rewritten => {
                Some(self.ledger.found_in_cache(setup, &self.sent, cache, beside.time.min(last.cold_at())))
            }
            _ => None,
        };
        let (base, model) = (self.last_request.replace(beside.id), model.clone());
        let request = Request { base, blocks, purpose, model, estimate: None, conditions: None };
        self.insert(beside, Body::Request(request));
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

    /// Makes a rewrite that the log does not have, with the allowance for it.
    pub fn rewrite(&mut self, beside: &Entry, mut rewrite: Rewrite) {
        // As in the log that it is compared with: tiller's earliest lost all reasoning at each rewrite.
        if !self.is_foreign && self.premise.recorded.is_none() {
            rewrite.voids = Voids::All;
        }
        rewrite.archive = self.archive.map(str::to_owned).or(rewrite.archive);
        let (change, tokens, masked) = (rewrite.change.clone(), self.tokens(), self.masked_anew());
        self.insert(beside, Body::Rewrite(rewrite));
        let tokens = match change {
            Change::Compact { .. } => REREAD_TOKENS.min(tokens.saturating_sub(self.tokens()) / 2),
            Change::Stub(_) => {
                self.actual.calibrated(self.masked_anew().saturating_sub(masked), None) / REREAD_ONE_IN
            }
            _ => 0,
        };
        // Each of these words is estimated at one token.
        let words = tokens * 1000 / self.actual.calibrated(1000, None).max(100);
        if words > 0 && self.premise.reads_again {
            let text = "word ".repeat(words as usize);
            self.insert(beside, Body::Guidance(Guidance::once(Origin::User, "read again", text)));
        }
    }

    fn tokens(&self) -> u64 {
        self.context.blocks().map(|block| self.actual.tokens_of(&block.tag)).sum()
    }

    fn masked_anew(&self) -> u64 {
        let is_new = |tag: &Tag| tag.source.is_some_and(|(entry, _)| !self.really_stubbed.contains(&entry));
        self.context.blocks().filter(|block| is_new(&block.tag)).filter_map(|block| block.tag.left_out).sum()
    }
}

/// The new entry shares the id of the one beside it, so that the log's own ids keep their meaning.
/// Naming itself as the parent keeps all entries of that id on the branch.
fn added_entry(beside: &Entry, body: Body) -> Arc<Entry> {
    Arc::new(Entry { id: beside.id, parent: Some(beside.id), time: beside.time, body })
}
