//! Codex's rollout files: the items of the Responses API, with usage in events between them.

mod fork;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::content::{Content, call, reasoning};
use super::conversation::{Conversation, Metered, model};
use super::rows::{Keywords, rows};
use crate::message::{Part, ServiceTier, Usage};
use crate::session::Origin;
use fork::{Fork, time_in_uuid};

/// How the messages start that Codex writes in the user's name, and what they are.
const CONTEXT: [(&str, Origin, &str); 3] = [
    ("<environment_context>", Origin::System, "environment"),
    ("<user_instructions>", Origin::Instructions, "AGENTS.md"),
    ("# AGENTS.md instructions", Origin::Instructions, "AGENTS.md"),
];

/// Rows that hold nothing of the conversation, or repeat what others hold.
const BOOKKEEPING: [&str; 4] =
    ["world_state", "token_usage_record", "inter_agent_communication", "inter_agent_communication_metadata"];

#[derive(Deserialize)]
struct Row<'a> {
    timestamp: Option<Timestamp>,
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Deserialize)]
struct SessionMeta {
    id: Option<String>,
    forked_from_id: Option<String>,
    cwd: Option<PathBuf>,
    model_provider: Option<String>,
    base_instructions: Option<Instructions>,
}

#[derive(Deserialize)]
struct TurnContext {
    turn_id: Option<String>,
    model: String,
    effort: Option<String>,
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct Compacted {
    message: Option<String>,
    replacement_history: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct ThreadSettings {
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct Instructions {
    text: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        role: String,
        content: Content,
    },
    Reasoning {
        summary: Option<Content>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: Value,
    },
    CustomToolCall {
        call_id: String,
        name: String,
        input: String,
    },
    LocalShellCall {
        call_id: String,
        action: Value,
    },
    #[serde(alias = "custom_tool_call_output")]
    FunctionCallOutput {
        call_id: String,
        output: Content,
    },
    /// What the provider runs or keeps itself, and what never reaches it.
    #[serde(alias = "image_generation_call", alias = "tool_search_call", alias = "tool_search_output")]
    #[serde(alias = "compaction", alias = "context_compaction", alias = "ghost_snapshot")]
    WebSearchCall {},
    /// From another agent of the same session.
    AgentMessage {
        content: Content,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    TokenCount {
        info: Option<Totals>,
    },
    ThreadRolledBack {
        num_turns: usize,
    },
    ThreadSettingsApplied {
        thread_settings: ThreadSettings,
    },
    /// The other events repeat the items, for display.
    #[serde(other)]
    Display,
}

#[derive(Deserialize)]
struct Totals {
    total_token_usage: Option<TokenCounts>,
    last_token_usage: Option<TokenCounts>,
}

/// The input includes what was cached.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
struct TokenCounts {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

impl TokenCounts {
    fn since(self, earlier: Self) -> Usage {
        let added = |count: fn(&Self) -> u64| count(&self).saturating_sub(count(&earlier));
        let (read, written) = (added(|c| c.cached_input_tokens), added(|c| c.cache_write_input_tokens));
        Usage {
            input_tokens: added(|c| c.input_tokens).saturating_sub(read).saturating_sub(written),
            cache_read_input_tokens: read,
            cache_creation_input_tokens: written,
            output_tokens: added(|c| c.output_tokens),
        }
    }
}

/// Some versions write a response's usage before its items, and some after.
#[derive(Default)]
struct Reader {
    /// The session's id, once its first row has been read.
    session: Option<String>,
    /// Present while the rows are a copy of the parent's.
    fork: Option<Fork>,
    tier: ServiceTier,
    provider: Option<String>,
    model: String,
    effort: String,
    total: TokenCounts,
    /// The step that further items join.
    open: Option<usize>,
    /// The latest step, while it has no usage.
    unbilled: Option<usize>,
    /// Where each turn that is still in the history began.
    turns: Vec<usize>,
}

pub(super) fn read(text: &str, conversation: &mut Conversation) {
    let mut reader = Reader::default();
    let keywords = Keywords::new(&["\"token_count\"", "\"turn_context\"", "\"thread_settings_applied\""]);
    for line in rows(text) {
        if reader.fork.is_some() || !conversation.can_pass_over(line, &keywords) {
            let outcome = serde_json::from_str(line).ok().and_then(|row| reader.row(conversation, row));
            conversation.count_if_skipped(outcome);
        }
    }
}

impl Reader {
    fn row(&mut self, conversation: &mut Conversation, row: Row) -> Option<()> {
        conversation.now = row.timestamp.unwrap_or(conversation.now);
        let payload = row.payload.get();
        let turn: Option<TurnContext> = match row.kind.as_str() {
            "turn_context" => Some(serde_json::from_str(payload).ok()?),
            _ => None,
        };
        let turn_id = turn.as_ref().and_then(|turn| turn.turn_id.as_deref());
        self.fork.take_if(|fork| !fork.copied(conversation.now, turn.is_some(), turn_id));
        match row.kind.as_str() {
            "session_meta" => self.session_meta(conversation, serde_json::from_str(payload).ok()?),
            "turn_context" => {
                let TurnContext { model, effort, service_tier, .. } = turn?;
                (self.model, self.effort) = (model, effort.unwrap_or_default());
                self.tier = service_tier.as_deref().map_or(self.tier, ServiceTier::named);
            }
            "response_item" => self.item(conversation, serde_json::from_str(payload).ok()?)?,
            "event_msg" => self.event(conversation, serde_json::from_str(payload).ok()?)?,
            "compacted" => {
                let Compacted { message, replacement_history } = serde_json::from_str(payload).ok()?;
                conversation.compact(summary(message, replacement_history), None);
                (self.open, self.unbilled) = (None, None);
            }
            kind => BOOKKEEPING.contains(&kind).then_some(())?,
        }
        Some(())
    }

    fn session_meta(&mut self, conversation: &mut Conversation, meta: SessionMeta) {
        let id = meta.id.unwrap_or_default();
        let is_fork = match &self.session {
            // Early forks do not name their parent, but their copy starts with its first row.
            Some(own) => *own != id && conversation.items.is_empty(),
            None => meta.forked_from_id.is_some(),
        };
        if self.session.is_none() {
            (conversation.cwd, self.provider) = (meta.cwd.unwrap_or_default(), meta.model_provider);
        }
        let own_id = self.session.get_or_insert(id);
        if is_fork && self.fork.is_none() {
            self.fork = Some(Fork::new(time_in_uuid(own_id), conversation.now));
        }
        if let Some(base) = meta.base_instructions.filter(|_| conversation.preamble.is_empty()) {
            conversation.add_section(Origin::System, "base prompt", &base.text);
        }
    }

    fn event(&mut self, conversation: &mut Conversation, event: Event) -> Option<()> {
        match event {
            Event::TokenCount { info: Some(totals) } => self.bill(conversation, totals)?,
            Event::ThreadRolledBack { num_turns } => {
                let undone = self.turns.split_off(self.turns.len().saturating_sub(num_turns));
                conversation.rewind(undone.first().copied().unwrap_or(usize::MAX));
                (self.open, self.unbilled) = (None, None);
            }
            Event::ThreadSettingsApplied { thread_settings } => {
                self.tier =
                    thread_settings.service_tier.as_deref().map(ServiceTier::named).unwrap_or_default();
            }
            Event::TokenCount { info: None } | Event::Display => {}
        }
        Some(())
    }

    fn item(&mut self, conversation: &mut Conversation, item: Item) -> Option<()> {
        let parts: Vec<Part> = match item {
            Item::Message { role, content } if role == "assistant" => content.parts().collect(),
            Item::Reasoning { summary } => vec![reasoning(summary.unwrap_or_default().text())],
            Item::FunctionCall { call_id, name, arguments } => vec![call(call_id, name, arguments)],
            Item::CustomToolCall { call_id, name, input } => {
                vec![call(call_id, name, json!({ "input": input }))]
            }
            Item::LocalShellCall { call_id, action } => vec![call(call_id, "local_shell".to_owned(), action)],
            Item::Message { role, content } => {
                self.message(conversation, &role, &content);
                return Some(());
            }
            Item::FunctionCallOutput { call_id, output } => {
                self.open = None;
                return conversation.add_result(&call_id, &output, false);
            }
            Item::AgentMessage { content } => {
                conversation.add_user_message(&content, true);
                (self.open, self.unbilled) = (None, None);
                return Some(());
            }
            Item::WebSearchCall {} => return Some(()),
            Item::Unknown => return None,
        };
        if self.open.is_none() {
            self.open = Some(self.start_step(conversation));
            self.unbilled = self.open;
        }
        conversation.add_parts(self.open?, parts).map(drop)
    }

    fn message(&mut self, conversation: &mut Conversation, role: &str, content: &Content) {
        let text = content.text();
        let context = CONTEXT.into_iter().find(|(start, ..)| text.trim_start().starts_with(start));
        match context.or((role != "user").then_some(("", Origin::System, "developer message"))) {
            Some((_, origin, name)) if conversation.items.is_empty() => {
                conversation.add_section(origin, name, &text)
            }
            Some(_) => conversation.add_user_message(content, true),
            None => {
                self.turns.push(conversation.items.len());
                conversation.add_user_message(content, false);
            }
        }
        (self.open, self.unbilled) = (None, None);
    }

    fn start_step(&self, conversation: &mut Conversation) -> usize {
        conversation.start_step(
            model(self.provider.as_deref().unwrap_or("openai"), &self.model),
            &self.effort,
            None,
        )
    }

    fn bill(&mut self, conversation: &mut Conversation, totals: Totals) -> Option<()> {
        let before = self.total;
        self.total = totals.total_token_usage.unwrap_or(before);
        // The event is repeated whenever the rate limits change.
        if totals.total_token_usage == Some(before) {
            return Some(());
        }
        let usage = totals
            .last_token_usage
            .map_or(self.total.since(before), |last| last.since(TokenCounts::default()));
        if self.fork.is_some() {
            conversation.caveats.inherited_requests += 1;
            (self.open, self.unbilled) = (None, None);
            return Some(());
        }
        if before == TokenCounts::default() && self.total.input_tokens > usage.prompt_tokens() {
            conversation.caveats.starts_midway = true;
        }
        let waiting = self.unbilled.take();
        let index = waiting.unwrap_or_else(|| self.start_step(conversation));
        self.open = waiting.is_none().then_some(index);
        let session = self.session.as_deref().unwrap_or_default();
        let id = format!("{session} {} {}", conversation.now.as_millisecond(), self.total.input_tokens);
        conversation.step(index)?.metered =
            Metered { id: Some(id), usage, tier: self.tier, ..Metered::default() };
        Some(())
    }
}

/// A compaction on the provider's side leaves its summary encrypted, beside the messages that it kept.
fn summary(message: Option<String>, kept: Option<Vec<Item>>) -> String {
    message.filter(|text| !text.is_empty()).unwrap_or_else(|| {
        let texts = kept.into_iter().flatten().filter_map(|item| match item {
            Item::Message { content, .. } => Some(content.text()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    })
}
