//! Claude Code's transcripts. One response is spread over several rows that share a message id.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::content::{Block, Content};
use super::draft::{Draft, USUAL_CACHE_LIFETIME_S, model};
use crate::message::Usage;
use crate::session::Stop;

/// Rows that hold nothing of the conversation.
const BOOKKEEPING: &[&str] = &[
    "system",
    "summary",
    "progress",
    "file-history-snapshot",
    "queue-operation",
    "custom-title",
    "last-prompt",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    parent_uuid: Option<String>,
    timestamp: Option<Timestamp>,
    cwd: Option<PathBuf>,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Option<String>,
    model: String,
    content: Content,
    stop_reason: Option<String>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation: Option<Writes>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Writes {
    ephemeral_5m_input_tokens: u64,
    ephemeral_1h_input_tokens: u64,
}

#[derive(Default)]
struct Reader {
    /// By message id.
    steps: HashMap<String, usize>,
    /// A sub-agent's own file is all side chain. Among other rows, it is another conversation.
    reads_sidechain: Option<bool>,
    caches_for_an_hour: bool,
}

pub(super) fn read(text: &str, draft: &mut Draft) {
    let mut reader = Reader::default();
    draft.each_row(text, |draft, mut row: Row| {
        // A resumed session repeats the rows that it came from.
        if row.uuid.as_ref().is_some_and(|id| draft.has_read(id)) {
            return Some(());
        }
        draft.now = row.timestamp.unwrap_or(draft.now);
        if let Some(cwd) = row.cwd.take().filter(|_| draft.items.is_empty()) {
            draft.cwd = cwd;
        }
        let id = row.uuid.clone();
        let known = reader.row(draft, row);
        draft.mark(id);
        known
    });
}

impl Reader {
    fn row(&mut self, draft: &mut Draft, row: Row) -> Option<()> {
        match row.kind.as_str() {
            "user" | "assistant"
                if *self.reads_sidechain.get_or_insert(row.is_sidechain) != row.is_sidechain =>
            {
                None
            }
            "user" => user(draft, row),
            "assistant" => self.reply(draft, row.message),
            kind => BOOKKEEPING.contains(&kind).then_some(()),
        }
    }

    fn reply(&mut self, draft: &mut Draft, message: Message) -> Option<()> {
        // Claude Code writes these itself, for an error or an interruption.
        if message.model == "<synthetic>" {
            return Some(());
        }
        let mut start = || draft.start_step(model("anthropic", &message.model), "", None);
        let index = match message.id {
            Some(id) => *self.steps.entry(id).or_insert_with(start),
            None => start(),
        };
        let step = draft.add_parts(index, message.content.parts())?;
        match message.stop_reason.as_deref() {
            Some("max_tokens") => step.stop = Stop::OutputLimit,
            Some("refusal") => step.stop = Stop::Refusal,
            _ => {}
        }
        let Some(counts) = message.usage else { return Some(()) };
        let writes = counts.cache_creation.unwrap_or_default();
        if writes.ephemeral_1h_input_tokens != writes.ephemeral_5m_input_tokens {
            self.caches_for_an_hour = writes.ephemeral_1h_input_tokens > writes.ephemeral_5m_input_tokens;
        }
        step.cache_lifetime_s = if self.caches_for_an_hour { 3600 } else { USUAL_CACHE_LIFETIME_S };
        step.usage = Some(Usage {
            input_tokens: counts.input_tokens.unwrap_or(0),
            cache_read_input_tokens: counts.cache_read_input_tokens.unwrap_or(0),
            cache_creation_input_tokens: counts.cache_creation_input_tokens.unwrap_or(0),
            output_tokens: counts.output_tokens.unwrap_or(0),
        });
        Some(())
    }
}

fn user(draft: &mut Draft, row: Row) -> Option<()> {
    let content = row.message.content;
    if row.is_compact_summary {
        draft.compact(content.text(), None);
        return Some(());
    }
    let (mut has_results, mut all_placed) = (false, true);
    for block in &content.0 {
        if let Block::ToolResult { tool_use_id, content, is_error } = block {
            has_results = true;
            all_placed &= draft.result(tool_use_id, content, *is_error == Some(true)).is_some();
        }
    }
    // Parallel results each hang from their own call, so only a typed message can start a branch.
    let is_typed = !has_results && !row.is_meta;
    if is_typed && row.parent_uuid.is_some() {
        draft.follow(row.parent_uuid.as_deref());
    }
    draft.user(&content, !is_typed);
    all_placed.then_some(())
}
