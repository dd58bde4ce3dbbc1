//! The configured servers and the state of each. They start side by side.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::connect::Connector;
use super::link::Link;
use super::names::Namer;
use super::offer::Offer;
use super::prompts::{PromptCommand, ServerPrompt};
use super::search;
use crate::message::ToolSpec;
use crate::secrets::Secrets;
use crate::settings::{McpServer, Places, Settings};
use crate::text::{nearest, one_line, strip_escapes};
use crate::tools::report::{Report, Reporter};
use crate::tools::tool::Tool;
use crate::workspace::Processes;

#[derive(Clone, Debug, PartialEq)]
pub struct ServerStatus {
    pub name: String,
    pub state: ServerState,
    /// Kept when the server dies, so that the tool list does not change under the cache.
    pub tools: Vec<ToolSpec>,
    pub prompts: Vec<PromptCommand>,
    pub instructions: Option<String>,
    /// What of it is left out.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerState {
    /// Or being checked.
    Starting,
    Ready,
    SwitchedOff,
    /// With the reason.
    Failed(String),
}

#[derive(Clone)]
pub struct Servers {
    by_name: watch::Sender<BTreeMap<String, Server>>,
    places: Places,
    processes: Arc<Processes>,
    reporter: Reporter,
}

struct Server {
    config: McpServer,
    namer: Namer,
    state: ServerState,
    offer: Offer,
    /// Has the task check the server, and restart it unless it is sound.
    check: Arc<Notify>,
    /// Dropping it ends the connection and the process.
    _task: Option<AbortOnDropHandle<()>>,
}

impl Servers {
    pub(in crate::tools) fn new(places: Places, processes: Arc<Processes>, reporter: Reporter) -> Self {
        Self { by_name: watch::Sender::default(), places, processes, reporter }
    }

    /// Starts each server that is new, changed, failed or hung, and stops those that are no longer configured.
    pub(in crate::tools) fn start(&self, settings: &Arc<Settings>) {
        let namer = |name: &str| Namer::new(name, settings.mcp.keys());
        self.by_name.send_modify(|servers| {
            servers.retain(|name, server| {
                settings.mcp.get(name) == Some(&server.config)
                    && namer(name) == server.namer
                    && !matches!(server.state, ServerState::Failed(_))
            });
            for server in servers.values_mut().filter(|server| server.state == ServerState::Ready) {
                server.state = ServerState::Starting;
                server.check.notify_one();
            }
            for (name, config) in &settings.mcp {
                servers.entry(name.clone()).or_insert_with(|| {
                    let check = Arc::<Notify>::default();
                    let serve =
                        self.clone().serve(name.clone(), namer(name), settings.clone(), check.clone());
                    let _task = config.is_enabled().then(|| AbortOnDropHandle::new(tokio::spawn(serve)));
                    let state =
                        if config.is_enabled() { ServerState::Starting } else { ServerState::SwitchedOff };
                    Server {
                        config: config.clone(),
                        namer: namer(name),
                        state,
                        offer: Offer::default(),
                        check,
                        _task,
                    }
                });
            }
        });
    }

    pub(in crate::tools) fn stop(&self) {
        self.by_name.send_modify(BTreeMap::clear);
    }

    pub(in crate::tools) fn find(&self, name: &str) -> Result<Tool> {
        let servers = self.by_name.borrow();
        let tools = || servers.values().flat_map(|server| &server.offer.tools);
        tools().find(|tool| tool.spec.name == name).cloned().with_context(|| {
            match nearest(name, tools().map(|tool| tool.spec.name.as_str())) {
                Some(meant) => format!("There is no tool {name:?}. Did you mean {meant}?"),
                None => format!("There is no tool {name:?}. No MCP server offers any."),
            }
        })
    }

    /// By the name of its command.
    pub fn prompt(&self, name: &str) -> Result<ServerPrompt> {
        let servers = self.by_name.borrow();
        let prompts = || servers.values().flat_map(|server| &server.offer.prompts);
        prompts().find(|prompt| prompt.command.name == name).cloned().with_context(|| {
            match nearest(name, prompts().map(|prompt| prompt.command.name.as_str())) {
                Some(meant) => format!("there is no command /{name}; did you mean /{meant}?"),
                None => format!("there is no command /{name}; no MCP server offers a prompt"),
            }
        })
    }

    pub(in crate::tools) fn specs(&self) -> Vec<ToolSpec> {
        self.by_name
            .borrow()
            .values()
            .flat_map(|server| &server.offer.tools)
            .map(|tool| tool.spec.clone())
            .collect()
    }

    /// What `tiller tools` prints.
    pub(in crate::tools) fn search(&self, query: &str) -> Result<String, String> {
        let servers = self.by_name.borrow();
        let specs: Vec<_> =
            servers.values().flat_map(|server| &server.offer.tools).map(|tool| &tool.spec).collect();
        search::describe(&specs, query)
            .ok_or_else(|| format!("no tool matches {query:?}; `tiller tools` lists all {}", specs.len()))
    }

    pub fn status(&self) -> Vec<ServerStatus> {
        let status = |(name, server): (&String, &Server)| ServerStatus {
            name: name.clone(),
            state: server.state.clone(),
            tools: server.offer.tools.iter().map(|tool| tool.spec.clone()).collect(),
            prompts: server.offer.prompts.iter().map(|prompt| prompt.command.clone()).collect(),
            instructions: server.offer.instructions.clone(),
            warnings: server.offer.warnings.clone(),
        };
        self.by_name.borrow().iter().map(status).collect()
    }

    /// Returns when no server is still starting. Each has its own time limit.
    pub async fn settled(&self) {
        let settled = |servers: &BTreeMap<String, Server>| {
            servers.values().all(|server| server.state != ServerState::Starting)
        };
        _ = self.by_name.subscribe().wait_for(settled).await;
    }

    async fn serve(self, name: String, namer: Namer, settings: Arc<Settings>, check: Arc<Notify>) {
        let error = loop {
            if let Err(error) = self.run_until_unsound(&name, &namer, &settings, &check).await {
                break error;
            }
        };
        let secrets = Secrets::gather(&settings, &self.places);
        let reason = one_line(&secrets.redact(&strip_escapes(&format!("{error:#}"))), 400);
        self.update(&name, |server| server.state = ServerState::Failed(reason));
    }

    /// An error means that the server could not start, or has ended by itself.
    async fn run_until_unsound(
        &self,
        name: &str,
        namer: &Namer,
        settings: &Settings,
        check: &Notify,
    ) -> Result<()> {
        let (config, secrets) = (&settings.mcp[name].expanded()?, &Secrets::gather(settings, &self.places));
        let connector = Connector { name, config, places: &self.places, secrets, processes: &self.processes };
        let (connection, inventory) = connector.connect().await?;
        let link = Arc::new(Link::new(name, connection.peer(), config.timeout()));
        let offer = Offer::new(inventory, &link, config, namer, secrets);
        self.update(name, |server| (server.state, server.offer) = (ServerState::Ready, offer));
        let fails_a_check = async {
            check.notified().await;
            while link.is_sound().await {
                self.update(name, |server| server.state = ServerState::Ready);
                check.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = fails_a_check => Ok(()),
            error = connection.ended() => Err(error),
        }
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut Server)) {
        self.by_name.send_modify(|servers| {
            if let Some(server) = servers.get_mut(name) {
                change(server);
            }
        });
        self.reporter.send(Report::Servers);
    }
}
