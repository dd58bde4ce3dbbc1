//! What leaves the context is kept in plain text files, which the stubs and the summaries name.

use serde_json::Value;

use crate::message::{Image, Part, ToolCall};
use crate::session::{Body, Entry, EntryId, ToolResult};

/// A shorter string is not much longer than its stub.
const LARGE_STRING_BYTES: usize = 600;

/// All that the compactions so far have left out. Each writes it anew, so that one search covers them all.
pub(super) const HISTORY_FILE: &str = "history.txt";

pub struct ArchiveFile {
    pub name: String,
    pub text: String,
}

pub(super) fn result_name(id: EntryId) -> String {
    format!("{}.txt", id.0)
}

pub(super) fn result_file(id: EntryId, result: &ToolResult) -> ArchiveFile {
    ArchiveFile { name: result_name(id), text: with_images(&result.text, &result.images) }
}

/// Replaces each large string among a call's arguments with `stub` of its file. Returns the new
/// arguments with those files, or `None` if no string is large.
pub(super) fn take_large_arguments(
    call: &ToolCall,
    (reply, part): (EntryId, usize),
    stub: impl Fn(&ArchiveFile) -> String,
) -> Option<(String, Vec<ArchiveFile>)> {
    let mut arguments = Value::Object(call.input());
    let mut files = Vec::new();
    for (_, text) in strings("", &mut arguments) {
        if text.len() >= LARGE_STRING_BYTES {
            let name = format!("{}-{part}-{}.txt", reply.0, files.len());
            let file = ArchiveFile { name, text: std::mem::take(text) };
            *text = stub(&file);
            files.push(file);
        }
    }
    (!files.is_empty()).then(|| (arguments.to_string(), files))
}

/// A conversation as one text, in which `grep` finds each line as it was.
pub(super) fn history_file<'a>(entries: impl Iterator<Item = &'a Entry>) -> ArchiveFile {
    let sections = entries.flat_map(|entry| match &entry.body {
        Body::User(message) => vec![section("User", &with_images(&message.full_text(), message.images()))],
        Body::UserAction(aside) => vec![section("User", &aside.text)],
        Body::Guidance(guidance) => vec![section(&guidance.topic, &guidance.text)],
        Body::Reply(reply) if reply.is_said() => reply.parts.iter().filter_map(reply_section).collect(),
        Body::ToolResult(result) => vec![section("Result", &with_images(&result.text, &result.images))],
        _ => Vec::new(),
    });
    ArchiveFile { name: HISTORY_FILE.to_owned(), text: sections.collect() }
}

fn section(heading: &str, text: &str) -> String {
    format!("## {heading}\n{text}\n\n")
}

fn reply_section(part: &Part) -> Option<String> {
    match part {
        _ if part.text().trim().is_empty() => None,
        Part::Text { text, .. } => Some(section("You", text)),
        Part::Reasoning { text, .. } => Some(section("Your reasoning", text)),
        Part::Call(call) => Some(section(&format!("You called {}", call.name), &plain_arguments(call))),
    }
}

/// The images lie in the folder above the archive.
fn with_images<'a>(text: &str, images: impl IntoIterator<Item = &'a Image>) -> String {
    images.into_iter().fold(text.to_owned(), |text, image| format!("{text}\n[Image: ../{}]", image.blob))
}

/// A string that JSON would escape stands below it, as it is.
fn plain_arguments(call: &ToolCall) -> String {
    let mut arguments = Value::Object(call.input());
    let mut below = String::new();
    for (key, text) in strings("", &mut arguments) {
        if text.contains(['\n', '\t', '"', '\\']) {
            below += &format!("\n### {key}\n{}", std::mem::replace(text, "(below)".to_owned()));
        }
    }
    if below.is_empty() { call.arguments.clone() } else { format!("{arguments}{below}") }
}

/// Every string in a value, with the key that it stands under.
fn strings<'a>(key: &'a str, value: &'a mut Value) -> Vec<(&'a str, &'a mut String)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(items) => items.iter_mut().flat_map(|item| strings(key, item)).collect(),
        Value::Object(fields) => fields.iter_mut().flat_map(|(key, field)| strings(key, field)).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
