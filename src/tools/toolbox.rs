//! One agent's tools. Of a reply's calls, reads run side by side, and so do sub-agents. Anything else
//! runs alone and in order, and no command runs after an edit that failed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use anyhow::{Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::action::{Action, ShellCommand};
use super::hooks::{Occasion, Ruling};
use super::pipeline::Subagent;
use super::pipeline::{self, Caller, Invocation, Owner};
use super::report::{Report, Reporter};
use super::scripts::ScriptCalls;
use super::seen::SeenFiles;
use super::shared::Shared;
use super::tool::Tool;
use crate::message::{MCP_PREFIX, Part, ToolCall, ToolKind, ToolSpec};
use crate::repair::{TextCalls, repair_reply};
use crate::session::{Intent, Repair, Stop, ToolResult};
use crate::settings::Settings;
use crate::supplied::AgentType;

const READS_AT_ONCE: usize = 8;
const SUBAGENTS_AT_ONCE: usize = 4;
const OWN_COMMAND_LIMIT: Duration = Duration::from_mins(30);
const AFTER_FAILED_EDIT: &str =
    "Not run: an edit before it in this reply failed. Mend that, and send this again.";

#[derive(Clone)]
pub struct Toolbox {
    owner: Owner,
    tools: Arc<[Tool]>,
}

/// The calls of one reply.
pub struct Batch {
    pub calls: Vec<ToolCall>,
    pub seen_files: SeenFiles,
    pub takes_images: bool,
    pub cancel: CancellationToken,
}

impl Toolbox {
    pub fn new(
        shared: Arc<Shared>,
        tools: Vec<Tool>,
        settings: watch::Receiver<Arc<Settings>>,
        reporter: Reporter,
    ) -> Self {
        Self { owner: Owner { shared, settings, reporter, subagent: None }, tools: tools.into() }
    }

    pub fn for_subagent(
        &self,
        name: &str,
        agent_type: &AgentType,
        settings: watch::Receiver<Arc<Settings>>,
        reporter: Reporter,
    ) -> Self {
        let subagent = Some(Arc::new(Subagent { name: name.to_owned(), agent_type: agent_type.clone() }));
        Self {
            owner: Owner { settings, reporter, subagent, ..self.owner.clone() },
            tools: self.tools.clone(),
        }
    }

    /// All of its own tools, whichever of them are switched on. Those of MCP servers are not among them.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec.clone()).collect()
    }

    /// The first stage of the model's calls. It comes before the reply is logged, so that the log, the screen
    /// and the history all hold the calls that run.
    pub fn repair(&self, parts: &mut Vec<Part>, stop: &Stop, text_calls: TextCalls) -> Vec<Repair> {
        let settings = self.owner.settings.borrow();
        if !settings.repair_calls {
            return Vec::new();
        }
        let mut tools = self.specs();
        tools.retain(|tool| settings.allows_tool(&tool.name));
        tools.extend(self.owner.shared.servers.specs());
        repair_reply(parts, stop, &tools, text_calls)
    }

    /// Reports one `Finished` for each call, in their order, whatever happens.
    pub async fn run(self, batch: Batch) {
        let mut seen_files = batch.seen_files.clone();
        let kind = |call: &ToolCall| match self.find(&call.name).map(|tool| tool.spec.kind) {
            Ok(ToolKind::Read | ToolKind::Fetch) => Some(ToolKind::Read),
            Ok(ToolKind::Delegate) => Some(ToolKind::Delegate),
            _ => None,
        };
        let groups: Vec<_> = batch.calls.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b)).collect();
        let is = |call: &ToolCall, kind| {
            self.tools.iter().any(|tool| tool.spec.name == call.name && tool.spec.kind == kind)
        };
        let mut has_failed_edit = false;
        for group in groups {
            if let [call] = group
                && has_failed_edit
                && is(call, ToolKind::Execute)
            {
                self.owner.reporter.send(Report::Finished(ToolResult::error(&call.id, AFTER_FAILED_EDIT)));
                continue;
            }
            let delegates = group.first().and_then(kind) == Some(ToolKind::Delegate);
            // Not a buffered stream, in which a slow call would hold up the start of later ones.
            let places = Semaphore::new(if delegates { SUBAGENTS_AT_ONCE } else { READS_AT_ONCE });
            let mut results = FuturesOrdered::new();
            for call in group {
                let (places, running) = (&places, self.run_call(call, &batch, seen_files.clone()));
                results.push_back(Box::pin(async move {
                    let _place = places.acquire().await;
                    running.await
                }));
            }
            while let Some(result) = results.next().await {
                seen_files.note(&result);
                has_failed_edit |= result.is_error && matches!(group, [call] if is(call, ToolKind::Edit));
                self.owner.reporter.send(Report::Finished(result));
            }
        }
    }

    async fn run_call(&self, call: &ToolCall, batch: &Batch, seen_files: SeenFiles) -> ToolResult {
        let mut invocation = Invocation {
            seen_files,
            takes_images: batch.takes_images,
            ..self.invocation(Caller::Model, &call.id, &call.name, batch.cancel.clone())
        };
        let action = invocation.plan(self.find(&call.name), &call.arguments);
        pipeline::run(invocation, action).await
    }

    /// The user's own command: no question, no sandbox and no time limit.
    pub async fn run_user_command(self, command: String, cancel: CancellationToken) -> ToolResult {
        let invocation = self.invocation(Caller::User { command: command.clone() }, "", "", cancel);
        let action = Action::Execute(ShellCommand { command, ..ShellCommand::default() });
        pipeline::run(invocation, Ok(action)).await
    }

    pub async fn run_check(self, command: String, cancel: CancellationToken) -> ToolResult {
        self.run_for(|command| Intent::Check { command }, command, cancel).await
    }

    /// For a slash command that puts the output into its prompt.
    pub async fn run_inline(self, command: String, cancel: CancellationToken) -> ToolResult {
        self.run_for(|command| Intent::Inline { command }, command, cancel).await
    }

    /// Under the same rules and sandbox as a command of the model's.
    async fn run_for(
        self,
        intent: fn(String) -> Intent,
        command: String,
        cancel: CancellationToken,
    ) -> ToolResult {
        let id = format!("tiller_{:08x}", fastrand::u32(..));
        let mut invocation = self.invocation(Caller::Model, &id, "bash", cancel);
        invocation.caller = Caller::Tiller(intent(invocation.redact(&command)));
        let shell = self.tools.iter().find(|tool| tool.spec.kind == ToolKind::Execute).cloned();
        let arguments = json!({ "command": command, "timeout": OWN_COMMAND_LIMIT.as_secs() });
        let action = invocation.plan(shell.context("There is no shell."), &arguments.to_string());
        pipeline::run(invocation, action).await
    }

    pub async fn run_hooks(self, occasion: Occasion, cancel: CancellationToken) -> Ruling {
        pipeline::run_hooks(Invocation::new(&self.owner, Caller::Model, "", "", cancel), occasion).await
    }

    pub fn subagent_type(&self) -> Option<&str> {
        self.owner.subagent.as_ref().map(|subagent| subagent.agent_type.name.as_str())
    }

    fn invocation(&self, caller: Caller, id: &str, tool: &str, cancel: CancellationToken) -> Invocation {
        let scripts = ScriptCalls { owner: self.owner.clone(), call_id: id.to_owned() };
        Invocation {
            scripts: Some(Arc::new(scripts)),
            ..Invocation::new(&self.owner, caller, id, tool, cancel)
        }
    }

    fn find(&self, name: &str) -> Result<Tool> {
        if name.starts_with(MCP_PREFIX) {
            return self.owner.find_mcp_tool(name);
        }
        let settings = self.owner.settings.borrow();
        let loaded = || self.tools.iter().filter(|tool| settings.allows_tool(&tool.spec.name));
        if let Some(tool) = loaded().find(|tool| tool.spec.name == name) {
            return Ok(tool.clone());
        }
        let mut offered = self.specs();
        settings.retain_offered(&mut offered, settings.model.as_ref());
        if offered.is_empty() {
            bail!("There is no tool {name:?}. Answer without tools.");
        }
        let names: Vec<_> = offered.iter().map(|tool| tool.name.as_str()).collect();
        let shell = offered.iter().find(|tool| tool.kind == ToolKind::Execute);
        let hint = shell.map(|shell| format!(" To run a program, give its command line to {}.", shell.name));
        bail!("There is no tool {name:?}. The tools are: {}.{}", names.join(", "), hint.unwrap_or_default())
    }
}
