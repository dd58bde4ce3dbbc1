//! What the editor is told of a session, live and when it is loaded.

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    self as acp, ContentChunk, SessionUpdate, ToolCallStatus, ToolCallUpdateFields,
};
use jiff::Timestamp;

use super::cards::Cards;
use super::diffs::{Shown, diffs};
use super::options::config_options;
use super::prompt::available_commands;
use super::wire::Wire;
use crate::accounting::{Ledger, Pricing};
use crate::agent::{Activity, Delta, Event, State};
use crate::context::Context;
use crate::disk::absolute;
use crate::message::ToolKind;
use crate::session::{Body, Entry, Outcome};
use crate::steering::NextRequest;
use crate::text::{duration, one_line};
use crate::tools::{Question, QuestionId, Subject};
use crate::transcript::{Altered, CallRecord, CallState, Item, Transcript};

pub struct Updates {
    pub session_id: String,
    pub state: Arc<State>,
    wire: Wire,
    transcript: Transcript,
    context: Context,
    ledger: Ledger,
    cards: Cards,
    /// The call behind each open question.
    askers: HashMap<QuestionId, String>,
    /// The editor has had the text of the reply that is coming in.
    has_streamed: bool,
    is_compacting: bool,
    sent_options: Vec<acp::SessionConfigOption>,
    sent_commands: Vec<acp::AvailableCommand>,
}

impl Updates {
    pub fn new(wire: Wire, session_id: String, entries: Vec<Arc<Entry>>, state: Arc<State>) -> Self {
        let mut context = Context::default();
        entries.iter().for_each(|entry| context.apply(entry));
        Self {
            session_id,
            wire,
            context,
            ledger: Ledger::of(&entries),
            transcript: Transcript::new(entries),
            cards: Cards::default(),
            askers: HashMap::new(),
            has_streamed: false,
            is_compacting: false,
            sent_options: config_options(&state.layers),
            sent_commands: Vec::new(),
            state,
        }
    }

    pub fn replay(&self) {
        for item in self.transcript.items() {
            match item {
                Item::User(message) => self.send(SessionUpdate::UserMessageChunk(chunk(message.text()))),
                item => self.send_item(item),
            }
        }
        self.send_usage();
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Logged(entry) => self.on_entry(entry),
            Event::State(state) => {
                self.state = state.clone();
                self.send_choices();
            }
            Event::Activity(Activity::Retrying { wait, reason, .. }) => {
                self.remark(&format!("{reason}; retrying in {}", duration(*wait)))
            }
            Event::Activity(activity) => self.is_compacting = *activity == Activity::Compacting,
            Event::Delta(Delta::Text(text)) if !self.is_compacting => {
                self.stream(SessionUpdate::AgentMessageChunk(chunk(text)))
            }
            Event::Delta(Delta::Reasoning(text)) if !self.is_compacting => {
                self.stream(SessionUpdate::AgentThoughtChunk(chunk(text)))
            }
            Event::Output { call_id, tail } => self.send_progress(call_id, tail),
            Event::Subagent { call_id, event } if let Event::Logged(entry) = &**event => {
                self.on_subagent_entry(call_id, entry)
            }
            Event::QuestionClosed(id) if let Some(call_id) = self.askers.remove(id) => self.settle(&call_id),
            Event::Remark(_, text) => self.remark(text),
            _ => {}
        }
    }

    fn on_subagent_entry(&mut self, parent_call: &str, entry: &Entry) {
        match &entry.body {
            Body::Reply(reply) if let Some(call) = reply.calls().last() => {
                self.send_progress(parent_call, &one_line(&format!("{} {}", call.name, call.subject()), 300));
            }
            Body::ToolResult(result) => {
                let status = if result.is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
                self.end_card(&result.call_id, status);
            }
            _ => {}
        }
    }

    fn end_card(&mut self, call_id: &str, status: ToolCallStatus) {
        if self.cards.end(call_id, status) {
            self.update(call_id, ToolCallUpdateFields::new().status(status));
        }
    }

    /// An editor takes a call that it has allowed to be running, though it may have ended before it asked.
    fn settle(&mut self, call_id: &str) {
        if let Some(ending) = self.cards.ending(call_id) {
            self.end_card(call_id, ending);
        } else if let Some(call) = self.own_call(call_id).filter(|call| call.result().is_some()) {
            self.update(call_id, ToolCallUpdateFields::new().status(status(call)));
        }
    }

    fn own_call(&self, id: &str) -> Option<&CallRecord> {
        self.transcript.calls().iter().rfind(|call| call.id() == id)
    }

    fn on_entry(&mut self, entry: &Arc<Entry>) {
        self.context.apply(entry);
        self.ledger.apply(entry);
        let known = self.transcript.items().len();
        let Altered::Items(altered) = self.transcript.apply(entry) else { return };
        let items = self.transcript.items();
        for item in altered.into_iter().filter_map(|at| items.get(at)) {
            if let Item::Call(call) = item {
                let call = &self.transcript.calls()[*call];
                let mut fields = ToolCallUpdateFields::new().status(status(call));
                if let Some(Shown { content, locations }) = self.outcome(call) {
                    fields = fields.content(content).locations((!locations.is_empty()).then_some(locations));
                }
                self.update(call.id(), fields);
            }
        }
        // The editor shows its user's message, and a failure or an interrupt is the prompt's answer.
        let is_told =
            matches!(entry.body, Body::TurnEnded { outcome: Outcome::Failed(_) | Outcome::Interrupted });
        for item in items.iter().skip(known).filter(|_| !is_told) {
            if !(self.has_streamed && matches!(item, Item::Answer(_) | Item::Reasoning(_))) {
                self.send_item(item);
            }
        }
        if matches!(entry.body, Body::Reply(_) | Body::TurnEnded { .. }) {
            self.has_streamed = false;
            self.send_usage();
        }
        if matches!(entry.body, Body::TurnEnded { .. }) {
            for call_id in self.cards.unfinished() {
                self.end_card(&call_id, ToolCallStatus::Failed);
            }
        }
    }

    fn send_item(&self, item: &Item) {
        match item {
            Item::Answer(answer) => self.send(SessionUpdate::AgentMessageChunk(chunk(answer.text()))),
            Item::Reasoning(thought) => self.send(SessionUpdate::AgentThoughtChunk(chunk(thought.text()))),
            Item::Call(call) => {
                self.send(SessionUpdate::ToolCall(self.call(&self.transcript.calls()[*call])))
            }
            Item::Shell(output) => self
                .send(SessionUpdate::AgentMessageChunk(chunk(&format!("\n\n{}\n\n", fenced(output.text()))))),
            Item::Note(_, text) => self.remark(text),
            Item::User(_) | Item::Summary(_) | Item::Steered(_) | Item::Notices(_) | Item::Receipt(_) => {}
        }
    }

    fn call(&self, call: &CallRecord) -> acp::ToolCall {
        let kind = match call.kind {
            ToolKind::Read if call.tool_call().input().contains_key("pattern") => acp::ToolKind::Search,
            ToolKind::Read => acp::ToolKind::Read,
            ToolKind::Edit => acp::ToolKind::Edit,
            ToolKind::Execute => acp::ToolKind::Execute,
            ToolKind::Fetch => acp::ToolKind::Fetch,
            ToolKind::Delegate => acp::ToolKind::Think,
            ToolKind::Other => acp::ToolKind::Other,
        };
        let input = call.tool_call().input();
        let path = input.get("path").and_then(|path| path.as_str()).filter(|_| call.kind != ToolKind::Other);
        let locations =
            path.map(|path| acp::ToolCallLocation::new(absolute(&self.state.layers.places().cwd, path)));
        acp::ToolCall::new(call.id().to_owned(), format!("{} {}", call.name(), call.summary()))
            .kind(kind)
            .status(status(call))
            .content(self.outcome(call).unwrap_or_default().content)
            .locations(Vec::from_iter(locations))
            .raw_input(serde_json::Value::from(input))
    }

    fn outcome(&self, call: &CallRecord) -> Option<Shown> {
        let result = call.result()?;
        Some(match &result.diff {
            Some(diff) => diffs(diff, &self.state.layers.places().cwd),
            None => shown(&result.text),
        })
    }

    /// First tells the editor of the call, if it has not heard of it.
    pub fn question(&mut self, id: QuestionId, question: &Question) -> acp::ToolCallUpdate {
        let (kind, subject, Shown { mut content, locations }) = match &question.subject {
            Subject::Command(text) => (acp::ToolKind::Execute, text.clone(), shown(text)),
            Subject::Text(text) => (acp::ToolKind::Other, text.clone(), shown(text)),
            Subject::Change { path, diff } => {
                (acp::ToolKind::Edit, path.clone(), diffs(diff, &self.state.layers.places().cwd))
            }
            Subject::Connection { to, asker } => {
                (acp::ToolKind::Fetch, format!("connects to {to}"), shown(asker))
            }
        };
        content.push(question.reason.clone().into());
        let (call_id, mut title) =
            (&question.call_id, format!("{} {}", question.asker(), one_line(&subject, 300)));
        let mut fields = ToolCallUpdateFields::new();
        match self.own_call(call_id) {
            // Each file of a patch is asked about alone, and none is changed unless all are allowed.
            Some(call) if call.tool_call().input().contains_key("patch") && call.summary() != subject => {
                title += &format!(" (the patch changes {})", call.summary());
            }
            Some(_) => {}
            None => {
                fields = fields.kind(kind);
                if self.cards.open(call_id) {
                    self.send(SessionUpdate::ToolCall(
                        acp::ToolCall::new(call_id.clone(), &title).kind(kind),
                    ));
                }
            }
        }
        self.askers.insert(id, call_id.clone());
        let fields =
            fields.title(title).content(content).locations((!locations.is_empty()).then_some(locations));
        acp::ToolCallUpdate::new(call_id.clone(), fields)
    }

    /// The options and the slash commands, if they have changed.
    pub fn send_choices(&mut self) {
        let (options, commands) = (config_options(&self.state.layers), available_commands(&self.state));
        if options != std::mem::replace(&mut self.sent_options, options.clone()) {
            self.send(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options)));
        }
        if commands != std::mem::replace(&mut self.sent_commands, commands.clone()) {
            self.send(SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands)));
        }
    }

    fn send_usage(&self) {
        let settings = self.state.layers.settings();
        let Some(setup) = settings.model.clone().map(|model| self.state.setup_inputs.setup(model, settings))
        else {
            return;
        };
        let used = Pricing::new(&self.ledger, &self.context, &setup, settings, Timestamp::now()).size();
        let size = self.state.context_window.or(self.state.compact_at).unwrap_or(used);
        let cost = self.ledger.with_subagents().cost_usd().map(|usd| acp::Cost::new(usd, "USD"));
        self.send(SessionUpdate::UsageUpdate(acp::UsageUpdate::new(used, size).cost(cost)));
    }

    fn send_progress(&self, call_id: &str, text: &str) {
        if self.transcript.open_call(call_id).is_some() {
            self.update(call_id, ToolCallUpdateFields::new().content(shown(text).content));
        }
    }

    fn update(&self, call_id: &str, fields: ToolCallUpdateFields) {
        self.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call_id.to_owned(), fields)));
    }

    /// tiller's own words, set apart from the model's.
    pub fn remark(&self, text: &str) {
        let quoted = format!("\n\n> tiller: {}\n\n", text.replace('<', "\\<").replace('\n', "\n> "));
        self.send(SessionUpdate::AgentMessageChunk(chunk(&quoted)));
    }

    fn stream(&mut self, update: SessionUpdate) {
        self.has_streamed = true;
        self.send(update);
    }

    fn send(&self, update: SessionUpdate) {
        self.wire.notify("session/update", acp::SessionNotification::new(self.session_id.clone(), update));
    }
}

fn chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.to_owned().into())
}

fn shown(text: &str) -> Shown {
    Shown { content: vec![fenced(text).into()], locations: Vec::new() }
}

/// Editors take text for Markdown.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn status(call: &CallRecord) -> ToolCallStatus {
    match call.state {
        CallState::Waiting => ToolCallStatus::Pending,
        CallState::Running => ToolCallStatus::InProgress,
        CallState::Done => ToolCallStatus::Completed,
        CallState::Failed | CallState::Unanswered => ToolCallStatus::Failed,
    }
}
