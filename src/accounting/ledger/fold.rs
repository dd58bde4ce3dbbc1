//! The fold itself: it follows each request and charges its bill to the blocks that it carried.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::billed::Billed;
use super::block::{BlockId, MAX_TOKENS, SizedBlock, apportion};
use super::breaks::BreakDetector;
use super::calibration::Calibration;
use super::index::Index;
use super::prefixes::{CacheId, Prefixes};
use super::receipts::Receipts;
use super::stack::Stack;
use super::tariff::Tariff;
use crate::accounting::shares::{Amount, BillPart, Shares};
use crate::accounting::subagents::Subagents;
use crate::accounting::totals::Totals;
use crate::message::{ModelRef, Usage};
use crate::session::{
    Bill, Body, Change, Delta, Entry, EntryId, Purpose, Reply, Request, Run, SideAnswer, SubagentNews, Tag,
};
use crate::steering::{KEEP_WARM, LONG_CACHE};

#[derive(Clone, Default)]
pub struct Ledger {
    pub(super) index: Index,
    pub(super) blocks: Vec<SizedBlock>,
    pub(super) ids: HashMap<Tag, BlockId>,
    /// By its entry, the block of each tool result that was sent whole.
    pub(super) results: HashMap<EntryId, BlockId>,
    pub(super) attempt: Outgoing,
    pub(super) stack: Stack,
    pub(super) calibration: Calibration,
    pub(super) requests: Vec<Billed>,
    /// How many of them came before the last rewrite, other than one for a single model.
    pub(super) before_last_rewrite: usize,
    /// Of its own conversation.
    total: Totals,
    by_model: Vec<(ModelRef, Totals)>,
    /// These three include sub-agents.
    session: Totals,
    pub(super) shares: Shares,
    pub(super) receipts: Receipts,
    subagents: Subagents,
    side_questions: Totals,
    /// The latest side question, if it sent a rewritten history before any request did, and when that goes cold.
    pub(super) cached_aside: Option<(EntryId, Timestamp)>,
    /// Of the requests for the summary that the next compaction will use.
    summaries_usd: f64,
    pub(super) breaks: BreakDetector,
    pub(super) prefixes: Prefixes,
}

/// The last request that went out, billed or not.
#[derive(Clone, Default)]
pub(super) struct Outgoing {
    pub id: Option<EntryId>,
    pub time: Timestamp,
    /// Its model, until the reply comes or, after a crash, the next turn starts.
    pub in_flight: Option<ModelRef>,
    /// Empty if the log lost the list that it builds on.
    pub blocks: Vec<BlockId>,
    /// At least this many leading blocks are as in the last billed request.
    unchanged: usize,
}

impl Ledger {
    pub fn of(entries: &[Arc<Entry>]) -> Self {
        let mut ledger = Self::default();
        for entry in entries {
            ledger.apply(entry);
        }
        ledger
    }

    pub fn apply(&mut self, entry: &Arc<Entry>) {
        self.index.apply(entry);
        self.session.apply(entry);
        self.receipts.apply(entry, self.index.turn);
        self.subagents.apply(entry);
        match &entry.body {
            Body::User(message) if !message.mid_turn => self.attempt.in_flight = None,
            Body::Subagent { news: SubagentNews::Billed { bill, .. }, .. } => {
                let mut shares = Shares::default();
                shares[BillPart::Subagents] = Amount::of_bill(bill);
                self.book(shares);
            }
            Body::SideQuestion(_) if self.before_last_rewrite == self.requests.len() => {
                self.cached_aside =
                    Some((entry.id, self.cached_aside.map_or(Timestamp::MIN, |(_, cold)| cold)));
            }
            Body::SideAnswer(SideAnswer { question, model, bill: Some(bill), renews_cache, .. }) => {
                if let Some(asked) =
                    self.index.entry(*question).map(|asked| asked.time).filter(|_| *renews_cache)
                {
                    self.renew_cache(model, asked);
                    if let Some((_, cold_at)) = self.cached_aside.as_mut().filter(|(id, _)| id == question) {
                        *cold_at = bill.cold_at(asked);
                    }
                }
                self.totals_of(model).add(bill);
                self.side_questions.add(bill);
                let mut shares = Shares::default();
                shares[BillPart::Other] = Amount::of_bill(bill);
                self.book(shares);
            }
            Body::Rewrite(rewrite) => {
                self.breaks.note(rewrite);
                self.cached_aside = None;
                if rewrite.for_model.is_none() {
                    self.before_last_rewrite = self.requests.len();
                }
                if let Change::Compact { .. } = rewrite.change {
                    self.index.count(rewrite.cause.name(), std::mem::take(&mut self.summaries_usd));
                }
            }
            Body::Request(request) => self.send(entry, request),
            Body::Reply(reply) => {
                self.attempt.in_flight = None;
                if let Some(bill) = &reply.bill {
                    self.total.add(bill);
                    self.totals_of(&reply.model).add(bill);
                    self.charge(entry, reply, bill);
                }
            }
            _ => {}
        }
    }

    fn renew_cache(&mut self, model: &ModelRef, time: Timestamp) {
        let mut extended = self.requests[self.before_last_rewrite..].iter_mut();
        let Some(last) = extended.rfind(|request| request.model == *model) else { return };
        let before = last.cold_at();
        last.cached_at = last.cached_at.max(time);
        self.prefixes.renew(CacheId::of(model, self.index.effort_of(model)), before, last.cold_at());
    }

    fn totals_of(&mut self, model: &ModelRef) -> &mut Totals {
        let at = self.by_model.iter().position(|(known, _)| known == model).unwrap_or_else(|| {
            self.by_model.push((model.clone(), Totals::default()));
            self.by_model.len() - 1
        });
        &mut self.by_model[at].1
    }

    fn send(&mut self, entry: &Entry, request: &Request) {
        self.cached_aside = None;
        if let Some(conditions) = &request.conditions {
            self.breaks.note_conditions(conditions);
        }
        let runs = request.blocks.0.iter().map(|run| match run {
            Run::Keep(start, length) => Run::Keep(*start, *length),
            Run::New(tag) => Run::New(self.intern(tag)),
        });
        let delta = Delta(runs.collect());
        let attempt = &mut self.attempt;
        if request.base != attempt.id || request.base.is_none() {
            attempt.blocks.clear();
        }
        if !delta.apply(&mut attempt.blocks) {
            attempt.blocks.clear();
        }
        attempt.unchanged = attempt.unchanged.min(delta.shared_prefix()).min(attempt.blocks.len());
        (attempt.id, attempt.time) = (Some(entry.id), entry.time);
        attempt.in_flight = Some(request.model.clone());
    }

    fn intern(&mut self, tag: &Tag) -> BlockId {
        *self.ids.entry(tag.clone()).or_insert_with(|| {
            let id = BlockId(self.blocks.len());
            self.blocks.push(SizedBlock { tag: tag.clone(), size: None });
            if let Some(result) = tag.result()
                && tag.left_out.is_none()
            {
                self.results.insert(result, id);
            }
            id
        })
    }

    fn charge(&mut self, entry: &Entry, reply: &Reply, bill: &Bill) {
        if self.attempt.id != Some(reply.request) {
            self.attempt = Outgoing { id: Some(reply.request), time: entry.time, ..Outgoing::default() };
        }
        let shared = self.stack.shared_with(&self.attempt.blocks, self.attempt.unchanged);
        self.attempt.unchanged = self.attempt.blocks.len();
        let removed = self.stack.truncate(shared, &self.blocks);
        let added = &self.attempt.blocks[shared..];
        let new_model = self.requests.last().is_some_and(|last| last.model != reply.model);
        let first_sent = Vec::from_iter(added.iter().filter(|id| self.blocks[id.0].size.is_none()));
        let new_tokens = self.calibration.measure(&mut self.blocks, added, &self.stack, bill, new_model);
        for id in added {
            self.stack.push(*id, &self.blocks);
        }
        for SizedBlock { tag, size } in first_sent.into_iter().map(|id| &self.blocks[id.0]) {
            let result = tag.result().filter(|_| tag.left_out.is_none());
            if let Some(turn) = result.and_then(|result| self.receipts.place_of(result)) {
                self.receipts.0[turn].result_tokens += self.calibration.tokens(*size, 0);
            }
        }

        let unrecorded = self.calibration.unrecorded;
        if reply.purpose != Purpose::Ping {
            self.calibration.last_output = bill.usage.output_tokens.min(MAX_TOKENS);
        }
        let mut request = Billed {
            id: reply.request,
            time: self.attempt.time,
            cached_at: self.attempt.time,
            turn: self.index.turn.max(1),
            purpose: reply.purpose,
            model: reply.model.clone(),
            bill: *bill,
            duration_ms: reply.duration_ms,
            origins: self.stack.origins(bill.usage.prompt_tokens(), unrecorded),
            cache_break: None,
            shares: Shares::default(),
            spent: self.session.amount(),
            tariff: Tariff::default(),
            drift: self.calibration.drift_of_others(),
            blocks: self.stack.top(),
        };
        // If the first removed block is still there, the change is the block inserted before it.
        let first_changed = removed.map(|old| if added.contains(&old) { added[0] } else { old });
        // During a hand-over, a ping goes to the model that waits.
        let is_by_ping =
            [self.requests.last(), Some(&request)].iter().flatten().any(|one| one.purpose == Purpose::Ping);
        let takes_turns = self.breaks.shift.is_some() || (is_by_ping && !self.breaks.saw_rewrite());
        let before = self.requests.iter().rfind(|last| !takes_turns || last.model == reply.model);
        request.cache_break = self
            .breaks
            .check(before, &request, new_tokens, first_changed)
            .map(|miss| miss.explained_by(reply.diagnosis.miss_reason.as_ref()));
        self.prefixes.note(
            (CacheId::of(&reply.model, self.index.effort_of(&reply.model)), request.cold_at()),
            shared,
            added.iter().map(|id| (*id, &self.blocks[id.0].tag)),
            bill.usage.cache_read_input_tokens > 0,
        );
        let lost_tokens = request.miss().map_or(0, |miss| miss.lost_tokens);
        request.tariff = Tariff::new(bill, lost_tokens, self.stack.size(), unrecorded);
        self.stack.charge(&request.tariff);
        let shares = self.shares_of(&request);
        self.requests.push(request);
        self.book(shares);
        self.count_for_measures(reply.purpose, bill);
    }

    /// Of the request whose blocks are on the stack.
    fn shares_of(&self, request: &Billed) -> Shares {
        let mut shares = Shares::default();
        for part in [BillPart::ToolResults, BillPart::ModelOutput] {
            shares[part] = request.tariff.cost(|place| self.stack.size_before(place, part));
        }
        if request.purpose != Purpose::Compaction {
            shares[BillPart::ModelOutput] += Amount::of_output(&request.bill);
        }
        if let Some(miss) = request.miss() {
            let usd = request.bill.cost_usd.and(miss.cost_usd).unwrap_or_default();
            shares[BillPart::CacheMisses] = Amount { usd, tokens: miss.lost_tokens as f64 };
        }
        let whole = Amount::of_bill(&request.bill);
        shares[BillPart::Other] = whole.less(shares.total());
        shares.scaled_to(whole)
    }

    fn book(&mut self, shares: Shares) {
        self.shares += shares;
        if let Some(receipt) = self.receipts.0.last_mut() {
            receipt.shares += shares;
        }
        if let Some(request) = self.requests.last_mut() {
            request.shares += shares;
        }
    }

    fn count_for_measures(&mut self, purpose: Purpose, bill: &Bill) {
        let usd = bill.cost_usd.unwrap_or_default();
        match purpose {
            Purpose::Step | Purpose::Closing => self.summaries_usd = 0.0,
            Purpose::Compaction => self.summaries_usd += usd,
            Purpose::Ping => self.index.count(KEEP_WARM.key, usd),
        }
        if let Some(premium) = bill.long_cache_premium() {
            self.index.count(LONG_CACHE.key, premium);
        }
    }

    /// Oldest first. An attempt that was refused outright cost nothing and is not among them.
    pub fn requests(&self) -> &[Billed] {
        &self.requests
    }

    pub fn subagents(&self) -> &Subagents {
        &self.subagents
    }

    pub fn side_questions(&self) -> Totals {
        self.side_questions
    }

    /// All that the session was billed. The ledger's other figures leave sub-agents and side questions out.
    pub fn with_subagents(&self) -> Totals {
        self.session
    }

    pub fn usage(&self) -> Usage {
        self.total.usage
    }

    /// `None` if any request has no price.
    pub fn cost_usd(&self) -> Option<f64> {
        self.total.cost_usd()
    }

    /// What the requests that have a price cost.
    pub fn known_cost_usd(&self) -> f64 {
        self.total.known_cost_usd
    }

    /// Some of the usage is tiller's estimate, since the provider gave none.
    pub fn has_estimates(&self) -> bool {
        self.total.has_estimates
    }

    pub fn reports_cache(&self) -> bool {
        self.total.reports_cache
    }

    /// The request whose cache the next one builds on: the last to its model, or else the last of all.
    pub fn last_cached(&self) -> Option<&Billed> {
        self.index.model.as_ref().and_then(|model| self.last_to(model)).or(self.requests.last())
    }

    pub fn last_to(&self, model: &ModelRef) -> Option<&Billed> {
        self.requests.iter().rfind(|request| request.model == *model)
    }

    /// What each model was billed, in the order of their first requests.
    pub fn by_model(&self) -> &[(ModelRef, Totals)] {
        &self.by_model
    }

    /// The provider has forgotten that prompt by now.
    pub fn is_cold(&self, now: Timestamp) -> bool {
        self.last_cached().is_some_and(|last| now > last.cold_at())
    }

    pub fn tag(&self, block: BlockId) -> &Tag {
        &self.blocks[block.0].tag
    }

    /// The blocks of a request in order, with their tokens. These add up to the billed input, less
    /// what its origins put down as unrecorded.
    pub fn blocks_of(&self, request: &Billed) -> Vec<(BlockId, u64)> {
        let ids = self.stack.list(request.blocks);
        let mut tokens = vec![0; ids.len()];
        for (origin, total) in &request.origins {
            let places: Vec<_> = (0..ids.len()).filter(|at| self.tag(ids[*at]).origin == *origin).collect();
            let sizes: Vec<_> = places.iter().map(|at| self.blocks[ids[*at].0].tokens()).collect();
            for (at, share) in places.into_iter().zip(apportion(*total, &sizes)) {
                tokens[at] = share;
            }
        }
        ids.into_iter().zip(tokens).collect()
    }

    /// An estimate on the provider's scale. For a tool result that was sent, its measured size instead.
    pub fn calibrated(&self, estimate: u64, result: Option<EntryId>) -> u64 {
        let size = result.and_then(|result| self.blocks[self.results.get(&result)?.0].size);
        self.calibration.tokens(size, estimate)
    }

    /// In the units of [`Billed::drift`].
    pub(in crate::accounting) fn size_of(&self, tag: &Tag) -> u64 {
        self.calibration.size(self.ids.get(tag).and_then(|id| self.blocks[id.0].size), tag.tokens)
    }

    /// A block's size on the provider's scale, whether or not it was ever sent.
    pub fn tokens_of(&self, tag: &Tag) -> u64 {
        let size = self.ids.get(tag).and_then(|id| self.blocks[id.0].size);
        self.calibration.tokens(size, tag.tokens)
    }
}
