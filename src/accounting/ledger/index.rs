//! The log's entries by id, and counts of what the measures did.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::message::{Effort, ModelRef, ToolCall};
use crate::session::{Body, Change, Entry, EntryId, Intent, Repair, Rewrite, Shift};
use crate::steering::{CHECK, ESCALATE, HAND_OVER, KEEP_ON_FLIP};
use crate::text::one_line;

/// A notice that was taken out of the history.
#[derive(Clone, Debug, PartialEq)]
pub struct Stripped {
    pub measure: String,
    /// The turn that raised it.
    pub turn: usize,
    /// The call whose result it ended, in a few words.
    pub call: Option<String>,
    pub text: String,
}

#[derive(Clone, Default)]
pub(super) struct Index {
    pub turn: usize,
    /// By a measure's key: its notices, rewrites and requests.
    pub fired: HashMap<String, usize>,
    /// By a measure's key: what its requests cost, or added to the cost of others.
    pub requests_usd: HashMap<String, f64>,
    /// Of each model's latest setup.
    efforts: HashMap<ModelRef, Effort>,
    /// Of the setup.
    pub model: Option<ModelRef>,
    /// The earliest logs show an escalation only by its setup.
    has_shifts: bool,
    pub restored: HashSet<EntryId>,
    /// The folder that the latest stubs name.
    pub archive: Option<String>,
    entries: Vec<Indexed>,
    /// By call id: the reply that last used it.
    replies: HashMap<String, EntryId>,
    pub stripped: Vec<Stripped>,
    pub kept_out: u64,
}

#[derive(Clone)]
struct Indexed {
    entry: Arc<Entry>,
    turn: usize,
    /// For a result or its notice, the reply that made the call.
    reply: Option<EntryId>,
}

impl Index {
    pub fn apply(&mut self, entry: &Arc<Entry>) {
        match &entry.body {
            Body::User(message) if !message.mid_turn => self.turn += 1,
            Body::Reply(reply) => self.replies.extend(reply.calls().map(|call| (call.id.clone(), entry.id))),
            Body::ScriptCall(call) => self.kept_out = self.kept_out.saturating_add(call.tokens),
            Body::Notice(notice) => *self.fired.entry(notice.measure.clone()).or_default() += 1,
            Body::Repair(_) => *self.fired.entry(Repair::MEASURE.to_owned()).or_default() += 1,
            Body::Intent(Intent::Check { .. }) => self.count(CHECK.key, 0.0),
            Body::Guidance(guidance) if guidance.amends.is_some() => self.count(KEEP_ON_FLIP.key, 0.0),
            Body::Shift { kind } => {
                self.has_shifts = true;
                match kind {
                    Shift::HandOver => self.count(HAND_OVER.key, 0.0),
                    Shift::Escalate => self.count(ESCALATE.key, 0.0),
                    Shift::TakeBack | Shift::Return => {}
                }
            }
            Body::Rewrite(rewrite) => self.rewrite(rewrite),
            _ => {}
        }
        let reply = call_id(entry).and_then(|id| self.replies.get(id)).copied();
        self.entries.push(Indexed { entry: entry.clone(), turn: self.turn, reply });
    }

    pub fn effort_of(&self, model: &ModelRef) -> Option<Effort> {
        self.efforts.get(model).copied()
    }

    pub fn count(&mut self, key: &str, usd: f64) {
        *self.fired.entry(key.to_owned()).or_default() += 1;
        *self.requests_usd.entry(key.to_owned()).or_default() += usd;
    }

    fn rewrite(&mut self, rewrite: &Rewrite) {
        self.archive = rewrite.archive.clone().or(self.archive.take());
        match &rewrite.change {
            Change::Setup(setup) => {
                self.efforts.insert(setup.model.clone(), setup.effort);
                self.model = Some(setup.model.clone());
                if rewrite.cause.is(ESCALATE.key) && !self.has_shifts {
                    self.count(ESCALATE.key, 0.0);
                }
            }
            Change::Restore(results) => self.restored.extend(results),
            Change::Stub(results) => {
                *self.fired.entry(rewrite.cause.name().to_owned()).or_default() += results.len()
            }
            Change::Strip(notices) => {
                let stripped: Vec<_> = notices.iter().filter_map(|id| self.notice(*id)).collect();
                // Stripping its own notices does not count as a measure firing again.
                let of_others = stripped.iter().filter(|notice| !rewrite.cause.is(&notice.measure)).count();
                *self.fired.entry(rewrite.cause.name().to_owned()).or_default() += of_others;
                self.stripped.extend(stripped);
            }
            _ => {}
        }
    }

    pub fn entry(&self, id: EntryId) -> Option<&Entry> {
        Some(&self.get(id)?.entry)
    }

    fn get(&self, id: EntryId) -> Option<&Indexed> {
        self.entries.binary_search_by_key(&id, |indexed| indexed.entry.id).ok().map(|at| &self.entries[at])
    }

    /// The call that an entry answers.
    pub fn call(&self, id: EntryId) -> Option<&ToolCall> {
        let indexed = self.get(id)?;
        let Body::Reply(reply) = &self.get(indexed.reply?)?.entry.body else { return None };
        reply.calls().find(|call| Some(&call.id) == call_id(&indexed.entry))
    }

    fn notice(&self, id: EntryId) -> Option<Stripped> {
        let indexed = self.get(id)?;
        let Body::Notice(notice) = &indexed.entry.body else { return None };
        Some(Stripped {
            measure: notice.measure.clone(),
            turn: indexed.turn.max(1),
            call: self.call(id).map(call_label),
            text: notice.text.clone(),
        })
    }
}

fn call_id(entry: &Entry) -> Option<&String> {
    match &entry.body {
        Body::ToolResult(result) => Some(&result.call_id),
        Body::Notice(notice) => notice.call_id.as_ref(),
        _ => None,
    }
}

pub(super) const LABEL_WIDTH: usize = 160;

pub(super) fn call_label(call: &ToolCall) -> String {
    one_line(&format!("{} {}", call.name, call.subject()), LABEL_WIDTH)
}
