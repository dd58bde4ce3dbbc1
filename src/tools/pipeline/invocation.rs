//! One call on its way through the pipeline. Tools never see it.

use std::sync::Arc;
use std::sync::OnceLock;

use anyhow::ensure;
use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::permission::{Access, Rights};
use crate::secrets::Secrets;
use crate::session::Intent;
use crate::settings::Settings;
use crate::supplied::AgentType;
use crate::tools::action::Action;
use crate::tools::approvals::{PermissionRequest, Refusal};
use crate::tools::arguments::{self, Arguments};
use crate::tools::hooks::Advice;
use crate::tools::host_gate::HostGate;
use crate::tools::mcp::ScriptHandler;
use crate::tools::panics::contain;
use crate::tools::report::{Reporter, Subject};
use crate::tools::seen::SeenFiles;
use crate::tools::shared::Shared;
use crate::tools::shell::push_output;
use crate::tools::tool::Tool;
use crate::workspace::Destination;
use crate::workspace::{Capture, Located};

pub(super) const NOT_RUN: &str = "Not run: the user interrupted.";

/// The agent that a call belongs to.
#[derive(Clone)]
pub struct Owner {
    pub shared: Arc<Shared>,
    /// Read afresh for each call, so that a rule saved for one covers the next.
    pub settings: watch::Receiver<Arc<Settings>>,
    pub reporter: Reporter,
    pub subagent: Option<Arc<Subagent>>,
}

pub struct Subagent {
    /// Such as `explore 2`.
    pub name: String,
    pub agent_type: AgentType,
}

impl Owner {
    pub fn admits(&self, tool: &str) -> bool {
        self.subagent.as_ref().is_none_or(|subagent| subagent.agent_type.tools.admits(tool))
    }

    pub fn find_mcp_tool(&self, name: &str) -> Result<Tool> {
        let tool = self.shared.servers.find(name)?;
        ensure!(self.admits(&tool.spec.name), "{name} is not one of this sub-agent's tools.");
        Ok(tool)
    }
}

pub enum Caller {
    Model,
    /// Through `tiller call`, from a command that is running.
    Script {
        arguments: String,
    },
    /// tiller itself, which has only the model's rights.
    Tiller(Intent),
    /// With `!command`.
    User {
        command: String,
    },
}

pub struct Invocation {
    pub owner: Owner,
    pub caller: Caller,
    /// For a script, that of the call that runs it.
    pub id: String,
    pub tool: String,
    pub settings: Arc<Settings>,
    pub secrets: Arc<Secrets>,
    pub cancel: CancellationToken,
    pub seen_files: SeenFiles,
    pub takes_images: bool,
    /// Serves the scripts of a command that this call starts.
    pub scripts: Option<Arc<dyn ScriptHandler>>,
    /// For the hooks, which may change the arguments. `None` for the user's own command, which they do not see.
    pub request: Option<(Tool, Arguments)>,
    pub advice: OnceLock<Advice>,
}

impl Invocation {
    pub fn new(owner: &Owner, caller: Caller, id: &str, tool: &str, cancel: CancellationToken) -> Self {
        let settings = owner.settings.borrow().clone();
        Self {
            owner: owner.clone(),
            caller,
            id: id.to_owned(),
            tool: tool.to_owned(),
            secrets: Arc::new(Secrets::gather(&settings, &owner.shared.places)),
            settings,
            cancel,
            seen_files: SeenFiles::default(),
            takes_images: false,
            scripts: None,
            request: None,
            advice: OnceLock::new(),
        }
    }

    /// Notes what was asked for, and works out its action.
    pub fn plan(&mut self, tool: Result<Tool>, arguments: &str) -> Result<Action> {
        let (tool, arguments) = self.request.insert((tool?, arguments::parse(arguments)?));
        tool.plan(arguments.clone())
    }

    /// Treats text like a command's output: no keys, no escape codes, and only the head and tail of a long one.
    pub async fn cap_text(&self, text: String) -> String {
        let capture = push_output(self.capture(), text.into_bytes()).await;
        capture.map_or_else(
            |error| format!("{error:#}"),
            |capture| self.redact(capture.finish().text.trim_end()),
        )
    }

    /// With those of `.env` files that are new.
    pub(super) async fn search_secrets(&self) -> Arc<Secrets> {
        let (settings, places) = (self.settings.clone(), self.shared().places.clone());
        let found = tokio::task::spawn_blocking(move || Secrets::search(&settings, &places)).await;
        found.map_or_else(|_| self.secrets.clone(), Arc::new)
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text).into_owned()
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.owner.shared
    }

    pub(super) fn rights(&self) -> Rights<'_> {
        Rights { settings: &self.settings, places: &self.shared().places, yolo: self.shared().yolo }
    }

    pub(super) fn locate(&self, path: &str) -> Located {
        Located::new(&self.shared().places.cwd, path)
    }

    pub(super) fn capture(&self) -> Capture {
        Capture::new(self.shared().output_path(), self.secrets.clone())
    }

    /// `asker` is what the user is shown with a question about a host.
    pub(super) fn gate(&self, asker: &str, connecting: fn(Destination) -> Access) -> Arc<HostGate> {
        let (approvals, settings) = (self.shared().approvals.clone(), self.owner.settings.clone());
        HostGate::new(approvals, settings, self.id.clone(), self.tool.clone(), self.redact(asker), connecting)
    }

    pub(super) async fn permit(&self, access: Access, subject: Subject) -> Result<(), Refusal> {
        let subject = match subject {
            Subject::Command(command) => Subject::Command(self.redact(&command)),
            Subject::Change { path, diff } => Subject::Change { path, diff: self.redact(&diff) },
            Subject::Connection { to, asker } => Subject::Connection { to, asker: self.redact(&asker) },
            Subject::Text(text) => Subject::Text(self.redact(&text)),
        };
        let (call_id, tool, settings) = (self.id.clone(), self.tool.clone(), self.owner.settings.clone());
        let permitted = self.shared().approvals.permit(PermissionRequest {
            call_id,
            tool,
            access,
            subject,
            settings,
            advice: self.advice.get().cloned(),
        });
        self.cancel.run_until_cancelled(permitted).await.unwrap_or(Err(Refusal::Interrupted))
    }

    /// Does blocking work off the agent's thread, to its end.
    pub(super) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        tokio::task::spawn_blocking(move || contain(|| work(&call))).await?
    }

    /// The same for work that changes nothing, and so can be left behind on an interrupt.
    pub(super) async fn interruptible<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.cancel.run_until_cancelled(self.blocking(work)).await.context("Interrupted by the user.")?
    }
}
