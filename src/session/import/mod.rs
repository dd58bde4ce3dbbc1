//! Reading the logs of other agents. Each reader fills a [`Conversation`], which becomes ordinary entries.

mod assemble;
mod bills;
mod caveats;
mod claude_code;
mod codex;
mod content;
mod conversation;
mod format;
mod gemini;
mod messages;
mod pi;
mod prices;
mod rows;
mod warnings;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Log, Section};
use crate::settings::{Secrets, Settings};
pub use bills::{Bills, Charge, PROMPT_CHARS};
pub use caveats::Caveats;
pub use claude_code::SUBAGENTS_FOLDER;
use conversation::{Conversation, Depth};
pub use format::{Format, is_tiller_log};
pub use gemini::CHATS_FOLDER;
use prices::Prices;
use rows::{rows, with_text};

pub struct Imported {
    pub format: Format,
    /// Unless the format is tiller's own, its requests list no blocks yet.
    pub log: Log,
    /// As much of the system prompt as the file shows.
    pub preamble: Vec<Section>,
    pub caveats: Caveats,
}

impl Imported {
    pub fn redact(&mut self, secrets: &Secrets) -> Result<()> {
        for entry in &mut self.log.entries {
            let mut body = serde_json::to_value(&entry.body)?;
            if secrets.redact_json(&mut body) {
                Arc::make_mut(entry).body = serde_json::from_str(&body.to_string())?;
            }
        }
        for section in &mut self.preamble {
            section.text = secrets.redact(&section.text).into_owned().into();
        }
        Ok(())
    }
}

/// Reads a log in any known format. The settings give the prices that the log lacks.
pub fn read(path: &Path, settings: &Settings) -> Result<Imported> {
    with_text(path, |text| parse(text, path, settings)).with_context(|| cannot_read(path))
}

/// The same for a report, which would cut or escape a secret past knowing.
pub fn read_redacted(path: &Path, settings: &Settings, secrets: &Secrets) -> Result<Imported> {
    let read = |text: &str| {
        let mut imported = parse(text, path, settings)?;
        // Most logs hold none, which their text tells far sooner.
        if let Cow::Owned(_) = secrets.redact(text) {
            imported.redact(secrets)?;
        }
        Ok(imported)
    };
    with_text(path, read).with_context(|| cannot_read(path))
}

/// Reads only the bills, several times as fast. They are the same as those of [`read`].
pub fn read_bills(path: &Path, settings: &Settings) -> Result<Bills> {
    with_text(path, |text| parse_bills(text, path, settings)).with_context(|| cannot_read(path))
}

pub fn parse_bills(text: &str, path: &Path, settings: &Settings) -> Result<Bills> {
    let format = format_of(text)?;
    match read_conversation(format, text, path, Depth::Bills)? {
        Some(conversation) => Ok(Bills::of_conversation(format, conversation, settings)),
        None => Bills::of_tiller_log(text),
    }
}

/// `path` names the session, and tells where the files are that belong to it.
pub fn parse(text: &str, path: &Path, settings: &Settings) -> Result<Imported> {
    let format = format_of(text)?;
    let Some(mut conversation) = read_conversation(format, text, path, Depth::Whole)? else {
        let log = Log::parse(text.as_bytes(), path)?.with_missing_reply();
        let caveats = Caveats { skipped_rows: log.damaged.len(), ..Caveats::default() };
        return Ok(Imported { format, log, preamble: Vec::new(), caveats });
    };
    ensure!(!conversation.items.is_empty(), "it holds no conversation");
    let prices = Prices::of(&mut conversation, settings);
    let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Imported {
        format,
        preamble: std::mem::take(&mut conversation.preamble),
        caveats: conversation.caveats,
        log: assemble::assemble(id, conversation, &prices),
    })
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn format_of(text: &str) -> Result<Format> {
    ensure!(rows(text).next().is_some(), "it is empty");
    Format::of(text)
}

/// `None` for tiller's own format, which needs no translation.
fn read_conversation(format: Format, text: &str, path: &Path, depth: Depth) -> Result<Option<Conversation>> {
    let mut conversation = Conversation::new(depth);
    match format {
        Format::Tiller => return Ok(None),
        Format::ClaudeCode => claude_code::read(text, path, &mut conversation),
        Format::Pi => pi::read(text, &mut conversation),
        Format::Codex => codex::read(text, &mut conversation),
        Format::Gemini => gemini::read(text, path, &mut conversation),
        Format::Messages => messages::read(text, &mut conversation)?,
    }
    Ok(Some(conversation))
}
