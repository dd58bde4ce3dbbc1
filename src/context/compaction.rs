//! Deciding how to make a history smaller. All sizes here are estimates, before calibration.

use std::sync::Arc;

use super::carried::{self, Room, ends_work, fit};
use super::{Block, Context};
use crate::message::{Content, Part};
use crate::session::{Body, Change, Entry, EntryId, Origin, Purpose, Setup, Tag};

/// The most of the recent history that a compaction keeps word for word.
const MAX_KEPT_TOKENS: u64 = 20_000;
/// The most that the user's older prompts may take beside a summary.
const MAX_REQUESTS_TOKENS: u64 = 8000;
const BYTES_A_TOKEN: u64 = 4;
/// A result this small is never what fills a window.
const MIN_SHRUNK_TOKENS: u64 = 200;

/// The size from which a prompt nearly fills the window. The rest is for the reply.
pub fn compact_at(window: u64) -> u64 {
    window - (window / 5).min(40_000)
}

pub struct Compaction {
    blocks: Vec<Block>,
    setup_tokens: u64,
    /// Where the exchange begins that the model has yet to answer.
    last_exchange: usize,
    /// The user's messages of the latest turn.
    request: Vec<EntryId>,
    /// That turn has ended well, so they are no longer in hand.
    is_request_done: bool,
    plan: Option<EntryId>,
    setup: Option<Arc<Setup>>,
    /// Those of the whole branch that something may be carried over from.
    entries: Arc<Vec<Arc<Entry>>>,
    /// The most tokens that a request may hold.
    room: u64,
}

impl Context {
    /// The tags that the next request adds to the last one. `None` if it differs in any other way.
    pub fn added_tags(&self) -> Option<impl Iterator<Item = Tag>> {
        let model = self.setup.as_ref().map(|setup| &setup.model);
        let last = self.newest_first().find(|entry| match &entry.body {
            Body::Request(request) => request.purpose != Purpose::Ping,
            body => matches!(body, Body::Rewrite(_)),
        })?;
        if !matches!(&last.body, Body::Request(request) if request.purpose != Purpose::Compaction) {
            return None;
        }
        let items = &self.history.items;
        let sent = items.iter().rposition(|item| item.entry.id <= last.id).map_or(0, |at| at + 1);
        Some(items[sent..].iter().filter_map(move |item| Some(item.for_model(model)?.tag)))
    }

    /// The model has yet to reply in the latest turn.
    pub fn is_at_turn_start(&self) -> bool {
        let items = self.history.items.iter().rev();
        let mut in_turn = items.take_while(|item| Some(item.entry.id) >= self.history.turn_start);
        !in_turn.any(|item| matches!(item.tag().origin, Origin::Assistant | Origin::Summary))
    }

    /// A summary was asked for in this turn, and none came of it.
    pub fn compaction_failed_in_turn(&self) -> bool {
        let in_turn = self.newest_first().take_while(|entry| Some(entry.id) >= self.history.turn_start);
        let mut asked = in_turn.filter_map(|entry| match &entry.body {
            Body::Request(request) if request.purpose == Purpose::Compaction => Some(true),
            Body::Rewrite(rewrite) if matches!(rewrite.change, Change::Compact { .. }) => Some(false),
            _ => None,
        });
        asked.next().unwrap_or(false)
    }

    pub fn compaction(&self, room: u64) -> Compaction {
        let blocks: Vec<Block> = self.blocks().collect();
        let turn_start = self.turn_start();
        let entries = self.history.to_carry.clone();
        let in_turn = &entries[entries.partition_point(|entry| Some(entry.id) < turn_start)..];
        let messages = in_turn.iter().filter(|entry| matches!(entry.body, Body::User(_)));
        let mut plan = Compaction {
            request: messages.map(|entry| entry.id).collect(),
            is_request_done: self.history.is_work_done,
            plan: self.approved_plan(),
            setup: self.setup.clone(),
            setup_tokens: self.setup_tokens(),
            last_exchange: blocks.len(),
            blocks,
            entries,
            room,
        };
        if plan.blocks.last().is_some_and(|block| !is_assistant(block)) {
            let in_turn: Vec<usize> =
                plan.exchanges().filter(|at| source(&plan.blocks[*at]) >= turn_start).collect();
            let last_reply = in_turn.iter().rfind(|at| is_assistant(&plan.blocks[**at]));
            plan.last_exchange = last_reply.or(in_turn.first()).copied().unwrap_or(plan.blocks.len());
        }
        plan
    }
}

impl Compaction {
    /// The places where the history can be cut without parting a call from its result.
    fn exchanges(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.blocks.len()).filter(|at| match &*self.blocks[*at].content {
            Content::User { .. } => source(&self.blocks[*at]).is_some(),
            Content::Assistant(_) => *at == 0 || !is_assistant(&self.blocks[at - 1]),
            Content::Result { .. } | Content::Appendix(_) => false,
        })
    }

    /// The request in hand stays word for word.
    fn is_request(&self, block: &Block) -> bool {
        !self.is_request_done
            && block.tag.origin == Origin::User
            && source(block).is_some_and(|id| self.request.contains(&id))
    }

    /// What is left for exchanges and the summary.
    fn free_tokens(&self) -> u64 {
        let request = self.blocks.iter().filter(|block| self.is_request(block)).map(|block| block.tag.tokens);
        self.room.saturating_sub(self.setup_tokens + request.sum::<u64>())
    }

    /// Cuts for the results of the latest exchange, where they would not fit even after a compaction.
    pub fn shrinks(&self) -> Vec<Change> {
        let mut results: Vec<&Block> = self.blocks[self.last_exchange..]
            .iter()
            .filter(|b| b.tag.origin == Origin::ToolResults)
            .collect();
        results.sort_by_key(|block| block.tag.tokens);
        let mut allowed = self.free_tokens() / 3 * 2;
        let mut changes = Vec::new();
        for (index, block) in results.iter().enumerate() {
            let share = (allowed / (results.len() - index) as u64).max(MIN_SHRUNK_TOKENS);
            allowed = allowed.saturating_sub(share.min(block.tag.tokens));
            if let (Content::Result { text, .. }, Some(result)) = (&*block.content, source(block))
                && block.tag.tokens > share + MIN_SHRUNK_TOKENS / 2
            {
                changes.push(Change::Shrink {
                    result,
                    bytes: (text.len() as u64 * share / block.tag.tokens) as usize,
                });
            }
        }
        changes
    }

    /// Where the part that is kept begins. `None` if a summary would replace nothing.
    pub fn cut(&self) -> Option<usize> {
        let budget = (self.free_tokens() / 4).min(size(&self.blocks) / 3).min(MAX_KEPT_TOKENS);
        let mut cut = self.last_exchange;
        // A call's own arguments cannot be shrunk, so an exchange too large to keep is summarised too.
        let last_exchange =
            self.blocks[cut..].iter().filter(|block| !self.is_request(block)).map(|block| block.tag.tokens);
        if last_exchange.sum::<u64>() > self.free_tokens().max(MIN_SHRUNK_TOKENS * 5) {
            // A notice that stands alone at the end is what the model has to answer.
            let is_notice = |block: &Block| {
                matches!((&block.tag.origin, &*block.content), (Origin::Measure(_), Content::User { .. }))
            };
            cut = self.blocks.len() - usize::from(self.blocks.last().is_some_and(is_notice));
        }
        let replaces_something = |cut: usize| {
            self.blocks[..cut]
                .iter()
                .any(|block| !self.is_request(block) && block.tag.origin != Origin::Summary)
        };
        let mut kept = size(&self.blocks[cut..]);
        for start in self.exchanges().rev().filter(|start| *start < self.last_exchange) {
            kept += size(&self.blocks[start..cut]);
            if kept > budget || !replaces_something(start) {
                break;
            }
            cut = start;
        }
        replaces_something(cut).then_some(cut)
    }

    /// What stands in for a summary that the model does not write.
    pub fn excerpts(&self, cut: usize) -> String {
        let older = &self.blocks[..cut];
        digest(older, (self.free_tokens() / 4).min(size(older) / 4).min(MAX_KEPT_TOKENS))
    }

    pub fn change(&self, cut: usize, mut summary: String) -> Change {
        let keep_from = self.blocks.get(cut).and_then(source);
        let in_hand = self.request.first().copied().filter(|_| !self.is_request_done);
        let before = |first: Option<EntryId>| {
            self.entries
                .split_at(self.entries.partition_point(|entry| first.is_none_or(|first| entry.id < first)))
        };
        let (left_out, later) = before(keep_from.into_iter().chain(in_hand).min());
        let bytes = |tokens: u64| tokens.saturating_mul(BYTES_A_TOKEN) as usize;
        let free = self.free_tokens();
        let room = Room {
            in_hand: bytes(free / 4),
            recent: bytes((free / 8).min(MAX_KEPT_TOKENS)),
            older: bytes((free / 8).min(MAX_REQUESTS_TOKENS)),
        };
        let tools = self.setup.as_ref().map_or(&[][..], |setup| &setup.tools);
        for (heading, text) in [
            (
                "Skills in use. Read one again before you go on with its work:",
                carried::skills(before(keep_from).0, tools),
            ),
            ("What the user said in earlier turns:\n", carried::prompts(left_out, later, room)),
        ] {
            if !text.is_empty() {
                summary += &format!("\n\n{heading}\n{text}");
            }
        }
        let plan = self.plan.filter(|plan| before(Some(*plan)).1.iter().any(|entry| ends_work(entry)));
        let request = self.request.iter().copied().filter(|_| self.is_request_done);
        Change::Compact { summary, keep_from, finished: plan.into_iter().chain(request).collect() }
    }

    /// A change that keeps nothing but the user's requests, of which the latest is about to be worked on.
    pub fn change_all(mut self, summary: String) -> Change {
        self.is_request_done = false;
        self.change(self.blocks.len(), summary)
    }

    /// The history for a request that asks for the summary, within `limit` tokens. The whole history
    /// reuses the cache best, then its start; only a digest of it reuses none.
    pub fn request(&self, cut: usize, focus: &str, limit: u64) -> Vec<Block> {
        let mut instruction = include_str!("../../assets/prompts/compaction.md").trim_end().to_owned();
        if !focus.trim().is_empty() {
            instruction += &format!("\nGive most attention to: {}", focus.trim());
        }
        let limit = limit.saturating_sub(self.setup_tokens);
        match [&self.blocks[..], &self.blocks[..cut]].into_iter().find(|blocks| size(blocks) <= limit) {
            Some(blocks) => {
                blocks.iter().cloned().chain([Block::written(Origin::Summary, instruction)]).collect()
            }
            None => vec![Block::written(
                Origin::Summary,
                format!("{}\n\n{instruction}", digest(&self.blocks[..cut], limit)),
            )],
        }
    }
}

/// The history as plain text of about `limit` tokens.
fn digest(blocks: &[Block], limit: u64) -> String {
    let lines = Vec::from_iter(blocks.iter().filter_map(|block| match &*block.content {
        Content::User { text, .. } => Some(format!("User: {text}")),
        Content::Assistant(Part::Text { text, .. }) => Some(format!("You: {text}")),
        Content::Assistant(Part::Call(call)) => Some(format!("You called: {} {}", call.name, call.arguments)),
        Content::Result { text, .. } => Some(format!("Result: {text}")),
        Content::Assistant(Part::Reasoning { .. }) | Content::Appendix(_) => None,
    }));
    let length: usize = lines.iter().map(String::len).sum();
    let share = limit.max(MIN_SHRUNK_TOKENS) as f64 / size(blocks).max(1) as f64;
    fit(&lines, (length as f64 * share) as usize)
}

fn size(blocks: &[Block]) -> u64 {
    blocks.iter().map(|block| block.tag.tokens).sum()
}

fn source(block: &Block) -> Option<EntryId> {
    block.tag.source.map(|(entry, _)| entry)
}

fn is_assistant(block: &Block) -> bool {
    matches!(*block.content, Content::Assistant(_))
}
