//! An action with all that the hooks, the rules and the user need in order to judge it. Nothing has changed yet.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::commands::PreparedCommand;
use super::edits::PreparedEdit;
use super::invocation::{Caller, Invocation};
use super::markers::{ensure_no_secret_is_meant, ensure_unmarked};
use super::reads::PreparedRead;
use super::web::PreparedFetch;
use crate::permission::Access;
use crate::tools::action::{Action, RemoteCall, Task};
use crate::tools::hooks::Advice;
use crate::tools::report::Subject;

pub enum Prepared {
    Read(PreparedRead),
    Edit(PreparedEdit),
    Command(Box<PreparedCommand>),
    Remote(RemoteCall),
    Fetch(PreparedFetch),
    Delegate(Task),
}

impl Prepared {
    pub async fn new(call: &Arc<Invocation>, action: Action) -> Result<Self> {
        Ok(match action {
            Action::Read(read) => Self::Read(PreparedRead::new(call, read)),
            Action::Edit(edit) => Self::Edit(PreparedEdit::new(call, edit).await?),
            Action::Execute(command) => {
                let unmarked = ensure_unmarked("", &command.command)
                    .and_then(|()| ensure_no_secret_is_meant(&command.command, &call.secrets));
                let command = PreparedCommand::new(call, command).await?;
                if matches!(call.caller, Caller::Model) && command.needs_checkpoint() {
                    unmarked.context("Not run")?;
                }
                Self::Command(command.into())
            }
            Action::Remote(remote) => {
                if matches!(call.caller, Caller::Model) {
                    ensure_unmarked("", &remote.shown).context("Not run")?;
                }
                Self::Remote(remote)
            }
            Action::Fetch(fetch) => Self::Fetch(PreparedFetch::new(call, fetch)),
            Action::Delegate(task) => Self::Delegate(task),
        })
    }

    pub async fn permit(&self, call: &Invocation) -> Result<()> {
        match self {
            _ if matches!(call.caller, Caller::User { .. }) => return Ok(()),
            Self::Read(read) if read.is_of_archive(call) => return Ok(()),
            Self::Edit(edit) => return edit.permit(call).await,
            Self::Command(command) => {
                command.permit_unprotected(call).await?;
                if command.permit_credentials(call).await? {
                    return Ok(());
                }
            }
            Self::Fetch(fetch) => {
                fetch.permit(call).await?;
                if !matches!(call.advice.get(), Some(Advice::Ask(_))) {
                    return Ok(());
                }
            }
            _ => {}
        }
        match self.question(call) {
            Some((access, subject)) => Ok(call.permit(access, subject).await?),
            None => Ok(()),
        }
    }

    /// For a patch, that of its first file.
    pub fn access(&self, call: &Invocation) -> Option<Access> {
        match self {
            Self::Edit(edit) => edit.files().first().map(|change| Access::Change(change.file.clone())),
            _ => self.question(call).map(|(access, _)| access),
        }
    }

    fn question(&self, call: &Invocation) -> Option<(Access, Subject)> {
        match self {
            Self::Read(read) => Some(read.access(call)),
            Self::Command(command) => Some(command.access()),
            Self::Fetch(fetch) => fetch.access(),
            Self::Delegate(task) => {
                Some((Access::Delegate(task.agent_type.clone()), Subject::Text(task.prompt.clone())))
            }
            Self::Remote(remote) => {
                Some((Access::Remote { names: remote.names.clone() }, Subject::Text(remote.shown.clone())))
            }
            Self::Edit(_) => None,
        }
    }

    /// The files, or the folder, that it reads or changes.
    pub fn touched(&self) -> Vec<PathBuf> {
        match self {
            Self::Read(read) => vec![read.target.real.clone()],
            Self::Edit(edit) => edit.files().iter().map(|change| change.file.real.clone()).collect(),
            Self::Command(_) | Self::Remote(_) | Self::Fetch(_) | Self::Delegate(_) => Vec::new(),
        }
    }
}
