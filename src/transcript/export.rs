//! The transcript as a Markdown document.

use std::time::Duration;

use super::{CallRecord, Item, Transcript};
use crate::text::{count, duration, visible};

impl Transcript {
    pub fn markdown(&self, session_id: &str) -> String {
        let mut blocks = vec![format!("# tiller session {session_id}")];
        let mut in_assistant_section = false;
        for item in &self.items {
            match item {
                Item::User(_) | Item::Shell(_) => in_assistant_section = false,
                Item::Answer(_) | Item::Reasoning(_) | Item::Call(_) if !in_assistant_section => {
                    in_assistant_section = true;
                    blocks.push("## Assistant".to_owned());
                }
                _ => {}
            }
            blocks.extend(self.exported(item));
        }
        // The file may well be printed to a terminal.
        visible(&blocks.join("\n\n")).into_owned() + "\n"
    }

    fn exported(&self, item: &Item) -> Option<String> {
        Some(match item {
            Item::User(entry) => {
                let paths = entry.attachments().into_iter().map(|path| format!("\n\nAttached: `{path}`"));
                format!("## User\n\n{}{}", entry.text().trim_end(), String::from_iter(paths))
            }
            Item::Answer(entry) => entry.text().trim_end().to_owned(),
            Item::Reasoning(entry) => quoted("Reasoning", entry.text()),
            Item::Summary(entry) => quoted("Compacted to this summary", entry.text()),
            Item::Shell(entry) => format!("## User\n\n{}", fenced("", entry.text())),
            Item::Call(at) => exported_call(&self.calls[*at]),
            Item::Note(_, text) | Item::Steered(text) => quoted("Note", text),
            Item::Notices(notices) => {
                let label = if notices.are_stripped {
                    "Told the model, and later stripped"
                } else {
                    "Told the model"
                };
                quoted(label, &notices.texts.join("\n"))
            }
            Item::Receipt(_) => return None,
        })
    }
}

fn exported_call(call: &CallRecord) -> String {
    let input = fenced("json", &call.tool_call().arguments);
    let Some(result) = call.result() else { return format!("**{}** (no result)\n\n{input}", call.name()) };
    let facts = format!(
        "{}{}, about {} tokens",
        if result.is_error { "failed, " } else { "" },
        duration(Duration::from_millis(result.duration_ms)),
        count(call.tokens().unwrap_or_default()),
    );
    let diff = result.diff.as_ref().map(|diff| format!("\n\n{}", fenced("diff", diff))).unwrap_or_default();
    format!("**{}** ({facts})\n\n{input}\n\n{}{diff}", call.name(), fenced("", &result.text))
}

fn quoted(label: &str, text: &str) -> String {
    format!("> *{label}:* {}", text.trim().replace('\n', "\n> "))
}

/// A code block that no run of backticks in `text` can close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
