//! What the editor is told of a session, live and when it is loaded.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    self as acp, ContentChunk, SessionUpdate, ToolCallStatus, ToolCallUpdateFields,
};
use jiff::Timestamp;

use super::diffs::diffs;
use super::options::config_options;
use super::prompt::available_commands;
use super::wire::Wire;
use crate::accounting::{Ledger, Pricing};
use crate::agent::{Activity, Delta, Event, State};
use crate::context::Context;
use crate::message::ToolKind;
use crate::session::{Body, Entry, Outcome};
use crate::steering::NextRequest;
use crate::text::{duration, one_line};
use crate::tools::{Question, Subject};
use crate::transcript::{Altered, CallRecord, CallState, Item, Transcript};
use crate::workspace::absolute;

pub struct Updates {
    pub session_id: String,
    pub state: Arc<State>,
    wire: Wire,
    transcript: Transcript,
    context: Context,
    ledger: Ledger,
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
                self.note(&format!("{reason}; retrying in {}", duration(*wait)))
            }
            Event::Activity(activity) => self.is_compacting = *activity == Activity::Compacting,
            Event::Delta(Delta::Text(text)) if !self.is_compacting => {
                self.stream(SessionUpdate::AgentMessageChunk(chunk(text)))
            }
            Event::Delta(Delta::Reasoning(text)) if !self.is_compacting => {
                self.stream(SessionUpdate::AgentThoughtChunk(chunk(text)))
            }
            Event::Output { call_id, tail } => self.send_progress(call_id, tail),
            Event::Subagent { call_id, event } => {
                if let Event::Logged(entry) = &**event
                    && let Body::Reply(reply) = &entry.body
                    && let Some(call) = reply.calls().last()
                {
                    self.send_progress(call_id, &one_line(&format!("{} {}", call.name, call.subject()), 300));
                }
            }
            Event::Say(_, text) => self.note(text),
            _ => {}
        }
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
                let fields = ToolCallUpdateFields::new()
                    .status(status(call))
                    .content(call.result().map(|_| self.content(call)));
                self.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(
                    call.id().to_owned(),
                    fields,
                )));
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
            Item::Note(_, text) => self.note(text),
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
            .content(self.content(call))
            .locations(Vec::from_iter(locations))
            .raw_input(serde_json::Value::from(input))
    }

    fn content(&self, call: &CallRecord) -> Vec<acp::ToolCallContent> {
        match call.result() {
            Some(result) if let Some(diff) = &result.diff => diffs(diff, &self.state.layers.places().cwd),
            Some(result) => vec![fenced(&result.text).into()],
            None => Vec::new(),
        }
    }

    pub fn question(&self, question: &Question) -> acp::ToolCallUpdate {
        let (subject, mut content) = match &question.subject {
            Subject::Command(text) | Subject::Text(text) => (text.clone(), vec![fenced(text).into()]),
            Subject::Change { path, diff } => (path.clone(), diffs(diff, &self.state.layers.places().cwd)),
            Subject::Connection { to, asker } => (format!("connects to {to}"), vec![fenced(asker).into()]),
        };
        content.push(question.reason.clone().into());
        let title = format!("{} {}", question.asker(), one_line(&subject, 300));
        acp::ToolCallUpdate::new(
            question.call_id.clone(),
            ToolCallUpdateFields::new().title(title).content(content),
        )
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
            let fields = ToolCallUpdateFields::new().content(vec![fenced(text).into()]);
            self.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call_id.to_owned(), fields)));
        }
    }

    /// tiller's own words, set apart from the model's.
    pub fn note(&self, text: &str) {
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
