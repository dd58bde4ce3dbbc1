//! What a call would touch, and how to run it. Each kind of action is handed only what it needs.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use reqwest::{StatusCode, Url};
use tokio_util::sync::CancellationToken;

use crate::permission::ReadRules;
use crate::secrets::Secrets;
use crate::session::ToolResult;
use crate::text::TextFile;
use crate::workspace::Located;

pub enum Action {
    Read(FileRead),
    /// In order, and all or none.
    Edit(Vec<FileEdit>),
    Execute(ShellCommand),
    Remote(RemoteCall),
    Fetch(WebFetch),
    Delegate(Task),
}

/// Reading a file, or what lies below a folder.
pub struct FileRead {
    /// As the model wrote it.
    pub path: String,
    /// May block.
    pub run: ReadFn,
}

pub type ReadFn = Box<dyn FnOnce(&ReadScope) -> Result<ToolResult> + Send + Sync>;

pub struct ReadScope<'a> {
    pub target: &'a Located,
    pub cwd: &'a Path,
    /// What a search has to leave out.
    pub rules: &'a ReadRules,
    /// For text that is cut before the pipeline redacts it, since half a key is no longer recognised.
    pub secrets: &'a Secrets,
    pub cancel: &'a CancellationToken,
    pub takes_images: bool,
}

/// Changing a file. The tool works out the new content, and the pipeline saves it.
pub struct FileEdit {
    /// As the model wrote it.
    pub path: String,
    /// Where the new content goes instead, as the model wrote it.
    pub move_to: Option<String>,
    pub revise: ReviseFn,
}

impl FileEdit {
    pub fn new(path: String, revise: impl FnOnce(&EditScope) -> Result<Revision> + Send + 'static) -> Self {
        Self { path, move_to: None, revise: Box::new(revise) }
    }
}

pub type ReviseFn = Box<dyn FnOnce(&EditScope) -> Result<Revision> + Send>;

pub struct EditScope<'a> {
    pub file: &'a Located,
    /// The file as it is, if there is one.
    pub old: Option<&'a TextFile>,
    pub cwd: &'a Path,
    /// What an error must not name.
    pub rules: &'a ReadRules,
    /// For an error that quotes a part of the file.
    pub secrets: &'a Secrets,
}

/// A file's new content, and what the model is told once it is saved.
pub struct Revision {
    /// `None` deletes the file.
    pub bytes: Option<Vec<u8>>,
    /// It could overwrite text that the call does not quote, so the model must have seen the file as it is.
    pub needs_read: bool,
    pub summary: String,
}

#[derive(Default)]
pub struct ShellCommand {
    pub command: String,
    /// As the model wrote it.
    pub cwd: Option<String>,
    pub time_limit: Option<Duration>,
    /// Nobody chose the limit, so the command may outlast it as a job.
    pub has_default_limit: bool,
    pub background: bool,
    pub unsandboxed: bool,
}

/// Getting a page. The pipeline downloads it, and the tool makes a result of it.
pub struct WebFetch {
    pub url: Url,
    /// May block.
    pub show: Box<dyn FnOnce(Download) -> Result<ToolResult> + Send + Sync>,
}

pub struct Download {
    /// After any redirects.
    pub url: Url,
    pub status: StatusCode,
    /// As the server states it, which it may not.
    pub content_type: String,
    pub bytes: Vec<u8>,
    pub takes_images: bool,
}

/// Work for a sub-agent.
pub struct Task {
    pub prompt: String,
    pub agent_type: String,
}

/// A call to another program, whose effects tiller cannot know.
pub struct RemoteCall {
    /// Each name by which a rule may mean the tool. The first is the one that the model knows.
    pub names: Vec<String>,
    /// The arguments, for a question.
    pub shown: String,
    pub run: RemoteFn,
}

pub type RemoteFn = Box<dyn FnOnce(RemoteScope) -> BoxFuture<'static, Result<ToolResult>> + Send + Sync>;

pub struct RemoteScope {
    pub cancel: CancellationToken,
    pub takes_images: bool,
}

impl Action {
    pub fn read(
        path: String,
        run: impl FnOnce(&ReadScope) -> Result<ToolResult> + Send + Sync + 'static,
    ) -> Self {
        Self::Read(FileRead { path, run: Box::new(run) })
    }

    pub fn edit(path: String, revise: impl FnOnce(&EditScope) -> Result<Revision> + Send + 'static) -> Self {
        Self::Edit(vec![FileEdit::new(path, revise)])
    }
}
