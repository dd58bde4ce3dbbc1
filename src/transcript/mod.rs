//! What a person reads of a session: a fold over its entries, the same live and resumed.

mod call;
mod export;
mod notes;
mod notices;
mod side_question;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use call::{CallRecord, CallState};
pub use notices::Notices;

use crate::message::{Part, ToolKind};
use crate::session::{
    Body, Change, Entry, EntryId, Guidance, Intent, Level, Purpose, Reply, Rewrite, Setup, UserAction,
    UserActionKind, branch,
};
use crate::steering::CHECK;

#[derive(Default)]
pub struct Transcript {
    /// Abandoned branches too, since a rewind may return to one.
    entries: Vec<Arc<Entry>>,
    items: Vec<Item>,
    calls: Vec<CallRecord>,
    /// The calls without a result, by id.
    open: HashMap<String, usize>,
    setup: Option<Arc<Setup>>,
    /// Each answered request, with the item before which its reply came.
    requests: Vec<(usize, EntryId)>,
    /// The item of each notice that is still in the history.
    notices: HashMap<EntryId, usize>,
    turn: TurnItems,
}

/// The items of the present turn that later entries change.
#[derive(Default)]
struct TurnItems {
    warnings: Option<usize>,
    receipt: Option<usize>,
}

pub enum Item {
    User(EntryText),
    Answer(EntryText),
    Reasoning(EntryText),
    /// A `!command` and its output.
    Shell(EntryText),
    /// What a compaction left of the history.
    Summary(EntryText),
    /// An index into [`Transcript::calls`].
    Call(usize),
    Note(Level, String),
    /// A note of what a steering measure put in or took out.
    Steered(String),
    Notices(Notices),
    /// The end of a turn, by its entry. There is none left once the turn has gone on.
    Receipt(Option<EntryId>),
}

/// Text that stays in its entry, so that the transcript holds no second copy of the log.
pub struct EntryText {
    entry: Arc<Entry>,
    part: usize,
}

/// What an entry did to the items that were there before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Altered {
    Items(Vec<usize>),
    Everything,
}

impl EntryText {
    pub fn id(&self) -> EntryId {
        self.entry.id
    }

    pub fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }

    pub fn text(&self) -> &str {
        match &self.entry.body {
            Body::User(message) => message.as_typed(),
            Body::UserAction(UserAction { text, .. })
            | Body::Guidance(Guidance { text, .. })
            | Body::Rewrite(Rewrite { change: Change::Compact { summary: text, .. }, .. }) => text,
            Body::SideAnswer(answer) => &answer.text,
            Body::Reply(reply) => reply.parts.get(self.part).map_or("", Part::text),
            _ => "",
        }
    }

    /// The paths of what was attached to a user's message.
    pub fn attachments(&self) -> Vec<&str> {
        use crate::session::Attachment::{File, Image};
        let Body::User(message) = &self.entry.body else { return Vec::new() };
        message.attachments.iter().map(|(File { path, .. } | Image { path, .. })| path.as_str()).collect()
    }
}

impl Transcript {
    pub fn new(entries: Vec<Arc<Entry>>) -> Self {
        let branch = branch(&entries, entries.last().map(|last| last.id));
        let mut transcript = Self { entries, ..Self::default() };
        for entry in branch {
            transcript.fold(&entry);
        }
        // A rewind keeps the setup, though it may have been logged on the branch that was left.
        transcript.setup = transcript.entries.iter().rev().find_map(|entry| match &entry.body {
            Body::Rewrite(Rewrite { change: Change::Setup(setup), .. }) => Some(setup.clone()),
            _ => None,
        });
        transcript
    }

    pub fn apply(&mut self, entry: &Arc<Entry>) -> Altered {
        self.entries.push(entry.clone());
        if let Body::Rewrite(Rewrite { change: Change::Rewind(_), .. }) = entry.body {
            *self = Self::new(std::mem::take(&mut self.entries));
            return Altered::Everything;
        }
        Altered::Items(self.fold(entry))
    }

    /// For an agent that gives every path whole, so that a narrow row would show only the project's folder.
    pub fn show_paths_from(&mut self, folder: &Path) {
        let folder = Some(Arc::<Path>::from(folder)).filter(|folder| folder.is_absolute());
        self.calls.iter_mut().for_each(|call| call.folder.clone_from(&folder));
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn calls(&self) -> &[CallRecord] {
        &self.calls
    }

    /// The requests that were answered just before this item.
    pub fn requests_before(&self, item: usize) -> impl Iterator<Item = EntryId> {
        let from = self.requests.partition_point(|(at, _)| *at < item);
        self.requests[from..].iter().take_while(move |(at, _)| *at == item).map(|(_, request)| *request)
    }

    /// The call with this id, while it has no result.
    pub fn open_call(&self, id: &str) -> Option<&CallRecord> {
        self.open.get(id).map(|at| &self.calls[*at])
    }

    /// Whether the model or the user has a command in the foreground, as far as the log tells.
    pub fn has_running_command(&self) -> bool {
        let runs = |call: &CallRecord| call.state == CallState::Running && call.kind == ToolKind::Execute;
        self.open.values().any(|at| runs(&self.calls[*at]))
            || self.entries.last().is_some_and(|last| matches!(last.body, Body::Intent(Intent::Shell { .. })))
    }

    /// Newest first.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        self.items.iter().rev().filter_map(|item| match item {
            Item::Answer(entry) => Some(entry.text()),
            _ => None,
        })
    }

    /// Returns the items that the entry changed.
    fn fold(&mut self, entry: &Arc<Entry>) -> Vec<usize> {
        let text = || EntryText { entry: entry.clone(), part: 0 };
        let mut changed = match &entry.body {
            Body::Request(request) if request.purpose == Purpose::Ping => Vec::new(),
            Body::User(_) | Body::Request(_) | Body::TurnEnded { .. } => self.abandon_calls(),
            _ => Vec::new(),
        };
        match &entry.body {
            Body::User(message) => {
                if !message.mid_turn {
                    self.turn = TurnItems::default();
                }
                self.items.push(Item::User(text()))
            }
            Body::UserAction(UserAction { kind: UserActionKind::Shell, .. }) => {
                self.items.push(Item::Shell(text()))
            }
            Body::Guidance(guidance) if guidance.origin.name() == CHECK.key => {
                self.items.push(Item::Shell(text()))
            }
            Body::Reply(reply) => self.push_reply(entry, reply),
            Body::SideQuestion(question) => self.push_side_question(question),
            Body::SideAnswer(answer) => self.push_side_answer(entry, answer),
            Body::Rewrite(Rewrite { change: Change::Compact { .. }, .. }) => {
                self.items.push(Item::Summary(text()));
            }
            Body::ToolStarted { call_id } | Body::Subagent { call_id, .. } => {
                changed.extend(self.open.get(call_id))
            }
            Body::ScriptCall(call) => changed.extend(self.script(&call.script)),
            Body::ToolResult(result) => changed.extend(self.open.remove(&result.call_id)),
            Body::JobFailed { job } => changed.extend(self.starter_of(*job)),
            _ => {}
        }
        for call in &changed {
            self.calls[*call].apply(entry);
        }
        let mut changed = Vec::from_iter(changed.into_iter().map(|call| self.calls[call].item));
        changed.extend(self.push_note(entry));
        match &entry.body {
            Body::Notice(notice) => changed.extend(self.push_notice(entry.id, notice)),
            Body::Rewrite(Rewrite { change: Change::Strip(notices), .. }) => {
                changed.extend(self.strip(notices))
            }
            Body::TurnEnded { .. } => changed.extend(self.push_receipt(entry.id)),
            _ => {}
        }
        if let Body::Rewrite(Rewrite { change: Change::Setup(setup), .. }) = &entry.body {
            self.setup = Some(setup.clone());
        }
        changed
    }

    /// Returns the turn's earlier receipt, which this one replaces.
    fn push_receipt(&mut self, end: EntryId) -> Option<usize> {
        let earlier = self.turn.receipt.replace(self.items.len());
        self.items.push(Item::Receipt(Some(end)));
        earlier.inspect(|at| self.items[*at] = Item::Receipt(None))
    }

    fn push_reply(&mut self, entry: &Arc<Entry>, reply: &Reply) {
        self.requests.push((self.items.len(), reply.request));
        if !reply.is_said() {
            return;
        }
        for (index, part) in reply.parts.iter().enumerate() {
            let text = EntryText { entry: entry.clone(), part: index };
            let item = match part {
                Part::Call(call) => {
                    self.open.insert(call.id.clone(), self.calls.len());
                    let tools = self.setup.as_ref().map_or(&[][..], |setup| &setup.tools);
                    self.calls.push(CallRecord::new(
                        text,
                        self.items.len(),
                        ToolKind::among(tools, &call.name),
                    ));
                    Item::Call(self.calls.len() - 1)
                }
                _ if part.text().trim().is_empty() => continue,
                Part::Text { .. } => Item::Answer(text),
                Part::Reasoning { .. } => Item::Reasoning(text),
            };
            self.items.push(item);
        }
    }

    /// A script in the background goes on calling after its own call has ended.
    fn script(&self, id: &str) -> Option<usize> {
        self.calls.iter().rposition(|call| call.id() == id)
    }

    fn starter_of(&self, job: u32) -> Option<usize> {
        self.calls.iter().rposition(|call| call.result().is_some_and(|result| result.job == Some(job)))
    }

    fn abandon_calls(&mut self) -> Vec<usize> {
        self.open.drain().map(|(_, call)| call).collect()
    }
}
