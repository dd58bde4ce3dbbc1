//! A log as entries. Reading one at once is following it for a single step.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::bookmark::Bookmark;
use super::caveats::Caveats;
use super::conversation::{Depth, Limit};
use super::format::Format;
use super::reading::{Content, Reading, cannot_read};
use super::translation::{Translation, redact};
use crate::secrets::Secrets;
use crate::session::{Entry, Header, Log, subagent_log};
use crate::settings::Settings;

pub struct Imported {
    pub format: &'static Format,
    pub log: Log,
    pub caveats: Caveats,
}

/// Reads a log in any known format. The settings give the prices that the log lacks.
pub fn read(path: &Path, settings: &Settings, secrets: Option<&Secrets>) -> Result<Imported> {
    ensure!(
        !path.is_dir(),
        "{} is a folder; give one log, or add up all of its logs with `tiller usage`",
        path.display()
    );
    let mut reading = Reading::new(path, Depth::Whole, false);
    reading.advance().and_then(|_| imported(reading, settings, secrets)).with_context(|| cannot_read(path))
}

/// `path` names the session, and tells where the files are that belong to it.
pub fn parse(text: &str, path: &Path, settings: &Settings) -> Result<Imported> {
    let mut reading = Reading::new(path, Depth::Whole, false);
    reading.take_text(text)?;
    imported(reading, settings, None)
}

fn imported(reading: Reading, settings: &Settings, secrets: Option<&Secrets>) -> Result<Imported> {
    let Content { format, mut conversation, own, .. } = reading.content;
    let format = format.context("it is empty")?;
    if let Some(own) = own {
        let mut log = own.finish()?.with_missing_reply();
        redact(&mut log.entries, secrets)?;
        let caveats = Caveats { skipped_rows: log.damaged.len(), ..Caveats::default() };
        return Ok(Imported { format, log, caveats });
    }
    ensure!(!conversation.items.is_empty(), "it holds no conversation");
    let (header, mut translation) = (conversation.header(&reading.path), Translation::default());
    let caveats = translation.update(&mut conversation, settings, secrets, false)?;
    Ok(Imported { format, log: Log { header, ..translation.assembler.log }, caveats })
}

/// Follows a log, and those of its sub-agents, while an agent writes them. It blocks.
pub struct Follower {
    reading: Reading,
    translation: Translation,
    settings: Settings,
    secrets: Secrets,
    /// As the last update left them.
    entries: Vec<Arc<Entry>>,
}

/// A call that is running has no result yet, and a sub-agent no ending.
pub struct Update {
    /// So many of the entries so far stay. The others are replaced, as when a reply has grown.
    pub kept: usize,
    pub entries: Vec<Arc<Entry>>,
    pub header: Header,
    pub format: &'static Format,
    pub caveats: Caveats,
    /// Of the user's plan, as last logged.
    pub limits: Vec<Limit>,
    /// The context window, if the log gives it.
    pub window: Option<u64>,
}

impl Follower {
    pub fn new(path: &Path, settings: &Settings, secrets: Secrets) -> Self {
        let reading = Reading::new(path, Depth::Whole, true);
        let (translation, settings) = (Translation::default(), settings.clone());
        Self { reading, translation, settings, secrets, entries: Vec::new() }
    }

    /// `None` if nothing is new, or there is no log yet.
    pub fn poll(&mut self) -> Result<Option<Update>> {
        let is_missing = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::NotFound)
        };
        match self.reading.advance() {
            Ok(true) => self.update(),
            Err(error) if !is_missing(&error) => Err(error),
            Err(_) if !self.entries.is_empty() => bail!("this session's log has been deleted or moved"),
            _ => Ok(None),
        }
        .with_context(|| cannot_read(&self.reading.path))
    }

    fn update(&mut self) -> Result<Option<Update>> {
        let Content { format: Some(format), conversation, own, .. } = &mut self.reading.content else {
            return Ok(None);
        };
        let secrets = Some(&self.secrets);
        let (header, all, caveats) = if let Some(own) = own {
            let log = &mut own.log;
            let known = self.entries.iter().zip(&log.entries).take_while(|(a, b)| Arc::ptr_eq(a, b)).count();
            redact(&mut log.entries[known..], secrets)?;
            (
                log.header.clone(),
                &log.entries,
                Caveats { skipped_rows: log.damaged.len(), ..Caveats::default() },
            )
        } else {
            let caveats = self.translation.update(conversation, &self.settings, secrets, true)?;
            (conversation.header(&self.reading.path), &self.translation.assembler.log.entries, caveats)
        };
        let kept = self.entries.iter().zip(all).take_while(|(a, b)| Arc::ptr_eq(a, b) || a == b).count();
        self.entries.clone_from(all);
        let (limits, window) = (conversation.limits.clone(), conversation.window);
        Ok(Some(Update { kept, entries: all[kept..].to_vec(), header, format, caveats, limits, window }))
    }

    /// The log of the sub-agent with this name, or in tiller's own format with this `log`.
    pub fn subagent_log(&self, name: &str) -> Option<PathBuf> {
        let Content { own, conversation, .. } = &self.reading.content;
        match own {
            Some(_) => Some(subagent_log(&self.reading.path, name)),
            None => conversation.subagent_logs.get(name).cloned(),
        }
    }

    /// Of the last update.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark::of(&self.reading, &self.settings)
    }
}
