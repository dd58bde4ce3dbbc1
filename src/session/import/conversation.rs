//! A conversation as a reader finds it: steps gather their parts and results, in whatever order
//! the rows bring them.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::caveats::Caveats;
use super::content::Content;
use super::rows::Keywords;
use crate::message::{ModelRef, Part, ServiceTier, Usage, plain_name};
use crate::session::{Attachment, Guidance, Origin, Purpose, Section, Stop, ToolResult, UserMessage};

/// How much of a log is wanted.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Depth {
    #[default]
    Whole,
    /// The folder, the first prompt and the usage. A reader may leave out all else.
    Bills,
}

#[derive(Default)]
pub(super) struct Conversation {
    pub depth: Depth,
    pub items: Vec<(Timestamp, Item)>,
    /// Oldest first.
    pub subagent_requests: Vec<SubagentRequest>,
    pub preamble: Vec<Section>,
    pub cwd: PathBuf,
    pub caveats: Caveats,
    has_prompt: bool,
    /// The time of the row being read.
    pub now: Timestamp,
    /// When the conversation last grew, which is when the next request can have started.
    last_growth: Timestamp,
    /// By the id of a row, how many items there were after it.
    item_counts: HashMap<String, usize>,
    /// By the id of a call without a result, its step and its place among that step's parts.
    open_calls: HashMap<String, Vec<(usize, usize)>>,
}

pub(super) enum Item {
    User(UserMessage),
    Guidance(Guidance),
    Step(Box<Step>),
    /// The results of these calls leave the history.
    ClearedResults(Vec<String>),
    /// `keep_from` is the index of the first item that stays.
    Compaction {
        summary: String,
        keep_from: Option<usize>,
    },
    /// Goes on from where there were this many items.
    Rewind(usize),
}

/// A request, its reply, and the results of that reply's calls.
pub(super) struct Step {
    pub purpose: Purpose,
    pub model: ModelRef,
    /// The reasoning level, in the log's own words.
    pub effort: String,
    pub ended: Timestamp,
    pub parts: Vec<Part>,
    pub stop: Stop,
    pub metered: Metered,
    /// By the place of the call among the parts.
    pub results: HashMap<usize, (Timestamp, ToolResult)>,
}

/// What a log says of a request's bill.
#[derive(Clone, Default)]
pub(super) struct Metered {
    /// Tells the request from all others, in whichever file it is repeated.
    pub id: Option<String>,
    pub usage: Usage,
    pub output_estimated: bool,
    /// What the log says each count of the usage cost: input, output, cache read, cache write.
    pub costs: Option<[f64; 4]>,
    /// What it says they cost together.
    pub cost_usd: Option<f64>,
    /// The part of the cache writes that is kept for an hour.
    pub long_cache_share: f64,
    pub tier: ServiceTier,
}

pub(super) struct SubagentRequest {
    pub time: Timestamp,
    /// Its name, which tells it from the others.
    pub agent: String,
    pub call_id: Option<String>,
    pub model: ModelRef,
    pub metered: Metered,
}

impl Conversation {
    pub fn new(depth: Depth) -> Self {
        Self { depth, ..Self::default() }
    }

    /// `keywords` find the rows that bear on the bills.
    pub fn can_pass_over(&self, row: &str, keywords: &Keywords) -> bool {
        self.depth == Depth::Bills && self.has_prompt && !keywords.occur_in(row)
    }

    /// A reader gives `None` for a row that does not parse, or that it does not know.
    pub fn count_if_skipped(&mut self, outcome: Option<()>) {
        self.caveats.skipped_rows += usize::from(outcome.is_none());
    }

    /// The main conversation's, then those of sub-agents.
    pub fn requests(&self) -> impl Iterator<Item = (Timestamp, &ModelRef, &Metered)> {
        let own = self.items.iter().filter_map(|(_, item)| match item {
            Item::Step(step) => Some((step.ended, &step.model, &step.metered)),
            _ => None,
        });
        own.chain(
            self.subagent_requests.iter().map(|request| (request.time, &request.model, &request.metered)),
        )
    }

    fn push(&mut self, item: Item) {
        self.items.push((self.now, item));
        self.last_growth = self.now;
    }

    /// For sub-agents that a log knows only by their ids.
    pub fn add_subagents(&mut self, mut requests: Vec<SubagentRequest>) {
        for request in &mut requests {
            request.agent = format!("agent {}", plain_name(&request.agent));
        }
        requests.sort_by_key(|request| request.time);
        self.subagent_requests = requests;
    }

    pub fn add_section(&mut self, origin: Origin, name: &str, text: &str) {
        self.preamble.push(Section { origin, name: name.to_owned(), text: text.into() });
    }

    /// `mid_turn` is for what an agent adds in the user's name.
    pub fn add_user_message(&mut self, content: &Content, mid_turn: bool) {
        let attach = |image| Attachment::Image { path: "image".to_owned(), image };
        let attachments: Vec<_> = content.images().into_iter().map(attach).collect();
        let text = content.text();
        if !text.trim().is_empty() || !attachments.is_empty() {
            let message = UserMessage { attachments, mid_turn, ..UserMessage::new(text) };
            self.has_prompt |= is_prompt(&message);
            self.push(Item::User(message));
        }
    }

    pub fn add_guidance(&mut self, guidance: Guidance) {
        self.push(Item::Guidance(guidance));
    }

    pub fn clear_results(&mut self, call_ids: Vec<String>) {
        self.push(Item::ClearedResults(call_ids));
    }

    pub fn add_note(&mut self, text: String) {
        self.push(Item::User(UserMessage { mid_turn: true, ..UserMessage::new(text) }));
    }

    /// Returns the index of the new step.
    pub fn start_step(&mut self, model: ModelRef, effort: &str, started: Option<Timestamp>) -> usize {
        let step = Step {
            purpose: Purpose::Step,
            model,
            effort: effort.to_owned(),
            ended: self.now,
            parts: Vec::new(),
            stop: Stop::Finished,
            metered: Metered::default(),
            results: HashMap::new(),
        };
        let started = started.unwrap_or(if self.items.is_empty() { self.now } else { self.last_growth });
        self.items.push((started, Item::Step(Box::new(step))));
        self.last_growth = self.now;
        self.items.len() - 1
    }

    pub fn step(&mut self, index: usize) -> Option<&mut Step> {
        match self.items.get_mut(index)? {
            (_, Item::Step(step)) => Some(step),
            _ => None,
        }
    }

    pub fn add_parts(&mut self, index: usize, parts: impl IntoIterator<Item = Part>) -> Option<&mut Step> {
        let (_, Item::Step(step)) = self.items.get_mut(index)? else { return None };
        for part in parts {
            if let Part::Call(call) = &part {
                // An id that comes again belongs to the newer step.
                let open = self.open_calls.entry(call.id.clone()).or_default();
                open.retain(|(step, _)| *step == index);
                open.push((index, step.parts.len()));
            }
            step.parts.push(part);
        }
        (step.ended, self.last_growth) = (self.now, self.now);
        Some(step)
    }

    /// `None` if no call waits for it.
    pub fn add_result(&mut self, call_id: &str, content: &Content, is_error: bool) -> Option<()> {
        if self.depth == Depth::Bills {
            return Some(());
        }
        let open = self.open_calls.get_mut(call_id).filter(|open| !open.is_empty())?;
        let (step, part) = open.remove(0);
        let result =
            ToolResult { text: content.text(), images: content.images(), is_error, ..ToolResult::default() };
        let now = self.now;
        self.step(step)?.results.insert(part, (now, result));
        self.last_growth = now;
        Some(())
    }

    pub fn compact(&mut self, summary: String, first_kept_row: Option<&str>) {
        let keep_from =
            first_kept_row.and_then(|id| self.item_counts.get(id)).map(|place| place.saturating_sub(1));
        self.push(Item::Compaction { summary, keep_from });
    }

    pub fn rewind(&mut self, place: usize) {
        if place < self.items.len() {
            self.push(Item::Rewind(place));
        }
    }

    /// Rewinds to the parent row, unless that is the last one. `None` is the start of the conversation.
    pub fn branch_from(&mut self, parent_row: Option<&str>) {
        if let Some(place) = parent_row.map_or(Some(0), |id| self.item_counts.get(id).copied()) {
            self.rewind(place);
        }
    }

    /// For a row that the agent adds by itself. Within a turn those hang from any earlier row, without a rewind.
    pub fn branch_if_a_turn_is_left(&mut self, parent_row: Option<&str>) {
        let Some(&place) = parent_row.and_then(|id| self.item_counts.get(id)) else { return };
        let starts_turn =
            |(_, item): &(Timestamp, Item)| matches!(item, Item::User(message) if !message.mid_turn);
        if self.items[place..].iter().any(starts_turn) {
            self.rewind(place);
        }
    }

    /// Records the id of the row just read, so that later rows can name it as their parent.
    pub fn remember_row(&mut self, row: Option<String>) {
        self.item_counts.extend(row.map(|id| (id, self.items.len())));
    }

    pub fn has_read(&self, row: &str) -> bool {
        self.item_counts.contains_key(row)
    }
}

/// Whether a message can name a session. Agents wrap their own commands and notices in tags.
pub(super) fn is_prompt(message: &UserMessage) -> bool {
    !message.mid_turn && !message.text.trim_start().starts_with('<')
}

pub(super) fn model(provider: &str, name: &str) -> ModelRef {
    let or_unknown = |word: &str| if word.trim().is_empty() { "unknown" } else { word.trim() }.to_owned();
    ModelRef { provider: or_unknown(provider).replace('/', "-"), name: or_unknown(name) }
}
