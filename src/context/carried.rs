//! What a compaction carries over beside the summary. It comes from the log each time, since a summary of a summary
//! loses it in the end.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::pastes::without_output;
use crate::message::{ToolCall, ToolKind, ToolSpec};
use crate::session::{Body, Entry, Outcome, UserMessage};
use crate::text::head_and_tail;

/// A message this short, such as "go on", leaves the request before it in hand.
const FOLLOW_UP_BYTES: usize = 200;
/// So many of the latest prompts are kept without a cut, since the work may still be theirs.
const RECENT_PROMPTS: usize = 5;
const SKILL_FILE: &str = "/skill.md";

/// Bytes for the prompts of earlier turns.
pub(super) struct Room {
    /// For a request whose turn was cut short and is being taken up again.
    pub in_hand: usize,
    pub recent: usize,
    pub older: usize,
}

/// The rest of this file needs no other entries, and these are few.
pub(super) fn may_come_from(entry: &Entry) -> bool {
    match &entry.body {
        Body::User(_) => true,
        Body::Reply(reply) => reply.calls().any(names_skill_file),
        Body::ToolResult(result) => result.is_error,
        _ => ends_work(entry),
    }
}

fn names_skill_file(call: &ToolCall) -> bool {
    call.arguments.to_ascii_lowercase().contains(SKILL_FILE)
}

/// The user's prompts among `left_out`, oldest first. `later` is the rest of the branch.
pub(super) fn prompts(left_out: &[Arc<Entry>], later: &[Arc<Entry>], mut room: Room) -> String {
    let mut is_in_hand = true;
    let (mut whole, mut older) = (Vec::new(), Vec::new());
    let newest_first = later.iter().rev().map(|entry| (entry, false));
    for (entry, is_left_out) in newest_first.chain(left_out.iter().rev().map(|entry| (entry, true))) {
        is_in_hand &= !ends_work(entry);
        let Body::User(message) = &entry.body else { continue };
        if is_left_out {
            let in_hand =
                is_in_hand.then(|| message.full_text()).filter(|text| take(&mut room.in_hand, text));
            let is_whole = in_hand.is_some();
            let text = format!("User: {}", in_hand.unwrap_or_else(|| without_output(message)));
            let is_recent = older.is_empty() && whole.len() < RECENT_PROMPTS;
            if older.is_empty() && (is_whole || (is_recent && take(&mut room.recent, &text))) {
                whole.push(text);
            } else {
                older.push(text);
            }
        }
        is_in_hand &= message.mid_turn || is_follow_up(message);
    }
    older.reverse();
    whole.extend((!older.is_empty()).then(|| fit(&older, room.older)));
    whole.reverse();
    whole.join("\n\n")
}

fn is_follow_up(message: &UserMessage) -> bool {
    message.text.len() < FOLLOW_UP_BYTES && message.attachments.is_empty()
}

fn take(room: &mut usize, text: &str) -> bool {
    room.checked_sub(text.len()).map(|left| *room = left).is_some()
}

/// The model has done what it was asked to, as far as it can tell.
pub(super) fn ends_work(entry: &Entry) -> bool {
    matches!(entry.body, Body::TurnEnded { outcome: Outcome::Done })
}

/// A line for each skill whose file the model read, or that the user called as a command.
pub(super) fn skills(entries: &[Arc<Entry>], tools: &[ToolSpec]) -> String {
    let failed = entries.iter().filter_map(|entry| match &entry.body {
        Body::ToolResult(result) if result.is_error => Some(&result.call_id),
        _ => None,
    });
    let failed: HashSet<_> = failed.collect();
    let mut paths = BTreeSet::new();
    for entry in entries {
        match &entry.body {
            Body::User(message) => paths.extend(message.skill_path().map(str::to_owned)),
            Body::Reply(reply) if reply.is_said() => {
                let calls = reply.calls().filter(|call| names_skill_file(call));
                paths.extend(
                    calls.filter(|call| !failed.contains(&call.id)).flat_map(|call| files_read(call, tools)),
                );
            }
            _ => {}
        }
    }
    let lines = paths.iter().filter(|path| !path.contains('*')).filter_map(|path| {
        let name = path.rsplit('/').nth(1)?;
        path.to_ascii_lowercase().ends_with(SKILL_FILE).then(|| format!("- {name} ({path})"))
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn files_read(call: &ToolCall, tools: &[ToolSpec]) -> Vec<String> {
    match tools.iter().find(|tool| tool.name == call.name).map(|tool| tool.kind) {
        Some(ToolKind::Read) => vec![call.subject()],
        Some(ToolKind::Execute) => {
            let words = shlex::split(&call.subject()).unwrap_or_default();
            words.iter().flat_map(|word| word.split([';', '|', '&'])).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    }
}

/// Joins paragraphs into about `bytes`. Long ones lose their middle first, and then the whole does.
pub(super) fn fit(paragraphs: &[String], bytes: usize) -> String {
    let length = |each: usize| paragraphs.iter().map(|text| text.len().min(each) + 2).sum::<usize>();
    let mut each = bytes;
    while each > 200 && length(each) > bytes {
        each = each / 4 * 3;
    }
    let shorten = |text: &str, limit| match head_and_tail(text, limit) {
        Some((head, tail)) => format!("{head} [middle cut by tiller] {tail}"),
        None => text.to_owned(),
    };
    shorten(&paragraphs.iter().map(|text| shorten(text, each)).collect::<Vec<_>>().join("\n\n"), bytes)
}
