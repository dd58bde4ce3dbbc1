//! Gemini CLI's chats. Older versions write one JSON object. Newer ones append rows, in which a message comes again
//! whole whenever it changes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::content::{Content, call, reasoning};
use super::conversation::{Conversation, Depth, Metered, SubagentRequest, model};
use super::rows::{rows, with_text};
use crate::message::{Usage, plain_name};

/// Holds a project's chats, and for each a folder with those of its sub-agents.
pub const CHATS_FOLDER: &str = "chats";

/// The whole chat, or a row that is no message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record<'a> {
    session_id: Option<String>,
    project_hash: Option<String>,
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
    #[serde(rename = "$set", borrow)]
    set: Option<Box<Record<'a>>>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    content: Value,
    #[serde(default)]
    thoughts: Vec<Thought>,
    #[serde(default)]
    tool_calls: Vec<Call>,
    tokens: Option<TokenCounts>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thought {
    subject: String,
    description: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Call {
    id: String,
    name: String,
    args: Value,
    result: Value,
    status: String,
    /// Of the sub-agent that it started.
    agent_id: Option<String>,
    timestamp: Option<Timestamp>,
}

/// The input includes what was cached, and the output leaves out the thoughts.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct TokenCounts {
    input: u64,
    cached: u64,
    tool: u64,
    output: u64,
    thoughts: u64,
}

enum Event {
    Message(Box<Message>),
    /// Takes back the message with this id and all after it.
    Rewind(String),
    /// The history was replaced by this text.
    Compaction(String),
}

#[derive(Default)]
struct Chat {
    events: Vec<Event>,
    /// By a message's id, its place among the events.
    places: HashMap<String, usize>,
    session_id: Option<String>,
    project_hash: Option<String>,
    skipped: usize,
}

/// What leads from a chat to those of its sub-agents.
struct Ties {
    session_id: Option<String>,
    /// By a sub-agent's id, the call that started it.
    calls: HashMap<String, String>,
}

pub(super) fn read(text: &str, path: &Path, conversation: &mut Conversation) {
    let Ties { session_id, mut calls } = read_chat(text, path, conversation);
    let folder = session_id.map(|id| path.with_file_name(&*plain_name(&id)));
    let files = folder.into_iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let mut files: Vec<PathBuf> = files.map(|file| file.path()).filter(|file| is_chat(file)).collect();
    files.sort();
    let (mut requests, mut known) = (Vec::new(), HashSet::new());
    for file in files {
        let mut own = Conversation::new(Depth::Bills);
        if with_text(&file, |text| Ok(read_chat(text, &file, &mut own))).is_err() {
            continue;
        }
        conversation.caveats.skipped_rows += own.caveats.skipped_rows;
        let agent = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let call_id = calls.remove(&agent);
        // A chat that was resumed after an upgrade is there in both forms.
        let new = own.requests().filter(|(.., metered)| known.insert((agent.clone(), metered.id.clone())));
        requests.extend(new.map(|(time, model, metered)| SubagentRequest {
            time,
            agent: agent.clone(),
            call_id: call_id.clone(),
            model: model.clone(),
            metered: metered.clone(),
        }));
    }
    conversation.caveats.unrecorded_subagents += calls.len();
    conversation.add_subagents(requests);
}

fn is_chat(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "json" || end == "jsonl") && file.is_file()
}

fn read_chat(text: &str, path: &Path, conversation: &mut Conversation) -> Ties {
    let mut chat = Chat::default();
    if let Ok(whole) = serde_json::from_str(text) {
        chat.add_record(whole);
    } else {
        for row in rows(text) {
            if let Ok(message) = serde_json::from_str(row) {
                chat.add_message(message);
            } else if let Ok(record) = serde_json::from_str(row) {
                chat.add_record(record);
            } else {
                chat.skipped += 1;
            }
        }
    }
    conversation.caveats.skipped_rows += chat.skipped;
    conversation.cwd = project_root(path).or(chat.project_hash).unwrap_or_default().into();
    // By a message's id, how many items there were before it.
    let mut starts = HashMap::new();
    let mut calls = HashMap::new();
    for event in chat.events {
        match event {
            Event::Message(message) => {
                starts.insert(message.id.clone(), conversation.items.len());
                calls.extend(
                    message.tool_calls.iter().filter_map(|one| Some((one.agent_id.clone()?, one.id.clone()))),
                );
                let outcome = read_message(conversation, *message);
                conversation.count_if_skipped(outcome);
            }
            Event::Rewind(id) => conversation.rewind(starts.get(&id).copied().unwrap_or(0)),
            Event::Compaction(summary) => conversation.compact(summary, None),
        }
    }
    Ties { session_id: chat.session_id, calls }
}

/// The chat names its project only by a hash. The path is in a file beside the folder `chats`.
fn project_root(log: &Path) -> Option<String> {
    let chats = log.ancestors().find(|folder| folder.ends_with(CHATS_FOLDER))?;
    let marker = Some(chats.with_file_name(".project_root")).filter(|file| file.is_file())?;
    Some(std::fs::read_to_string(marker).ok()?.trim().to_owned())
}

impl Chat {
    fn add_record(&mut self, record: Record) {
        let Record { session_id, project_hash, messages, set, rewind_to } = record;
        self.skipped += usize::from(project_hash.is_none() && set.is_none() && rewind_to.is_none());
        self.session_id = self.session_id.take().or(session_id);
        self.project_hash = self.project_hash.take().or(project_hash);
        self.events.extend(rewind_to.map(Event::Rewind));
        let rows = set.map_or(messages, |set| set.messages);
        let messages: Vec<Message> =
            rows.iter().filter_map(|row| serde_json::from_str(row.get()).ok()).collect();
        self.skipped += rows.len() - messages.len();
        // The history is written anew after it was compressed, and then starts with a message not seen before.
        if !self.places.is_empty()
            && messages.first().is_some_and(|first| !self.places.contains_key(&first.id))
        {
            let texts: Vec<_> = messages.iter().map(|message| text_of(&message.content)).collect();
            self.places.extend(messages.into_iter().map(|message| (message.id, self.events.len())));
            self.events.push(Event::Compaction(texts.join("\n\n")));
            return;
        }
        for message in messages {
            self.add_message(message);
        }
    }

    fn add_message(&mut self, message: Message) {
        let place = *self.places.entry(message.id.clone()).or_insert(self.events.len());
        match self.events.get_mut(place) {
            Some(Event::Message(known)) if message.tokens.is_some() || known.tokens.is_none() => {
                **known = message
            }
            Some(_) => {}
            None => self.events.push(Event::Message(message.into())),
        }
    }
}

fn read_message(conversation: &mut Conversation, message: Message) -> Option<()> {
    conversation.now = message.timestamp.unwrap_or(conversation.now);
    match message.kind.as_str() {
        "user" => conversation.add_user_message(&Content::of(text_of(&message.content)), false),
        "gemini" => read_reply(conversation, message)?,
        // These are shown to the user, and never sent.
        "info" | "warning" | "error" => {}
        _ => return None,
    }
    Some(())
}

fn read_reply(conversation: &mut Conversation, message: Message) -> Option<()> {
    let thoughts: Vec<_> = message
        .thoughts
        .iter()
        .map(|thought| format!("{}\n{}", thought.subject, thought.description))
        .collect();
    let thinking = (!thoughts.is_empty()).then(|| reasoning(thoughts.join("\n\n")));
    let calls = message.tool_calls.iter().map(|one| call(one.id.clone(), one.name.clone(), one.args.clone()));
    let parts = thinking.into_iter().chain(Content::of(text_of(&message.content)).parts()).chain(calls);
    let index = conversation.start_step(model("gemini", &message.model.unwrap_or_default()), "", None);
    let counts = message.tokens.unwrap_or_default();
    let usage = Usage {
        input_tokens: counts.input.saturating_sub(counts.cached).saturating_add(counts.tool),
        cache_read_input_tokens: counts.cached,
        cache_creation_input_tokens: 0,
        output_tokens: counts.output.saturating_add(counts.thoughts),
    };
    conversation.add_parts(index, parts)?.metered =
        Metered { id: Some(message.id), usage, ..Metered::default() };
    for one in message.tool_calls.iter().filter(|one| !one.result.is_null()) {
        conversation.now = one.timestamp.unwrap_or(conversation.now);
        conversation.add_result(&one.id, &Content::of(result_text(&one.result)), one.status == "error")?;
    }
    Some(())
}

/// Content is a string, a part, or a list of either.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        part if part["thought"] == true => String::new(),
        part => part["text"].as_str().unwrap_or_default().to_owned(),
    }
}

fn result_text(result: &Value) -> String {
    if let Value::Array(parts) = result {
        return parts.iter().map(result_text).collect::<Vec<_>>().join("\n");
    }
    let response = &result["functionResponse"]["response"];
    match response["output"].as_str().or(response["error"].as_str()) {
        Some(text) => text.to_owned(),
        None if response.is_null() => text_of(result),
        None => response.to_string(),
    }
}
