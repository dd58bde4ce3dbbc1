//! Following the MCP servers, so that the tool list is whole before a request and steady after it.

use super::{Activity, Agent, Event, Flow};
use crate::session::{Level, Outcome};
use crate::text::{one_line, strip_escapes};
use crate::tools::{PromptCommand, ServerState};

impl Agent {
    pub(super) fn start_servers(&mut self) {
        if let Err(error) = self.shared.start_servers(self.settings()) {
            self.remark(Level::Warning, format!("scripts cannot call MCP tools: {error:#}"));
        }
        self.follow_servers();
    }

    pub(super) fn follow_servers(&mut self) {
        let servers = self.shared.servers.status();
        for server in servers.iter().filter(|server| !self.servers.contains(server)) {
            if let ServerState::Failed(reason) = &server.state {
                self.remark(
                    Level::Warning,
                    format!("going on without the MCP server {}: {reason}", server.name),
                );
            }
        }
        for server in &servers {
            let known = self.servers.iter().find(|known| known.name == server.name);
            if known.is_none_or(|known| known.warnings != server.warnings) {
                for warning in &server.warnings {
                    self.remark(Level::Warning, format!("the MCP server {}: {warning}", server.name));
                }
            }
        }
        self.servers = servers;
        if !self.servers_are_starting() {
            self.setup_inputs
                .mcp
                .update(self.servers.iter().map(|server| (server.name.as_str(), server.tools.as_slice())));
            let servers = self.servers.iter();
            (self.setup_inputs.mcp).instruct(
                servers.filter_map(|server| Some((server.name.as_str(), server.instructions.as_deref()?))),
            );
        }
        self.publish_state();
    }

    pub(super) async fn await_servers(&mut self) -> Flow<()> {
        if self.servers_are_starting() {
            self.emit(Event::Activity(Activity::Busy("waiting for MCP servers".to_owned())));
            let shared = self.shared.clone();
            self.serve_until_cancelled(shared.servers.settled()).await?;
        }
        Ok(())
    }

    /// If the first waiting message calls a server's prompt, puts that prompt in its place.
    pub(super) async fn fetch_server_prompt(&mut self) -> Flow<()> {
        let Some(typed) = self.pending.messages.first().map(|message| message.text.clone()) else {
            return Ok(());
        };
        let Some((name, arguments)) = PromptCommand::called_by(&typed) else { return Ok(()) };
        self.await_servers().await?;
        let (prompt, cancel) = (self.shared.servers.prompt(name)?, self.work.cancel.clone());
        self.emit(Event::Activity(Activity::Busy(format!("fetching /{name}"))));
        let fetched = self.serve_during(prompt.get(arguments, &cancel)).await;
        self.work.check()?;
        let clean = |error| one_line(&self.redact(&strip_escapes(&format!("{error:#}"))), 400);
        let fetched = fetched.map_err(|error| Outcome::Failed(clean(error)))?;
        // It may have been taken back meanwhile.
        if let Some(message) = self.pending.messages.first_mut().filter(|message| message.text == typed) {
            message.text = fetched.text;
            message.attachments.extend(fetched.attachments);
        }
        Ok(())
    }

    fn servers_are_starting(&self) -> bool {
        self.servers.iter().any(|server| server.state == ServerState::Starting)
    }
}
