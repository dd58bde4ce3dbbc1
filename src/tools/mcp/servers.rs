//! The configured servers and the state of each. They start side by side.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rmcp::service::{Peer, RoleClient};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Channel;
use super::connect::connect;
use super::schema::{OwnNames, offer};
use crate::message::ToolSpec;
use crate::settings::{McpServer, Secrets, Settings};
use crate::text::one_line;
use crate::tools::{Report, Toolbox};

#[derive(Clone, Debug, PartialEq)]
pub struct ServerStatus {
    pub name: String,
    pub state: ServerState,
    /// Kept when the server dies, so that the tool list does not change under the cache.
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerState {
    Starting,
    Ready,
    /// With the reason.
    Failed(String),
}

#[derive(Default)]
pub struct Servers(watch::Sender<BTreeMap<String, Server>>);

struct Server {
    config: McpServer,
    state: ServerState,
    tools: Vec<Arc<Remote>>,
    /// Dropping it ends the connection and the process.
    _task: AbortOnDropHandle<()>,
}

/// A tool, and the way to reach it.
pub(super) struct Remote {
    pub spec: ToolSpec,
    pub server: String,
    pub own: OwnNames,
    pub peer: Peer<RoleClient>,
    pub timeout: std::time::Duration,
}

impl Servers {
    pub(super) fn tools(&self) -> Vec<Arc<Remote>> {
        self.0.borrow().values().flat_map(|server| server.tools.iter().cloned()).collect()
    }

    pub(super) fn tool(&self, name: &str) -> Option<Arc<Remote>> {
        self.0.borrow().values().flat_map(|server| &server.tools).find(|tool| tool.spec.name == name).cloned()
    }

    pub fn stop(&self) {
        self.0.send_modify(BTreeMap::clear);
    }
}

impl Toolbox {
    /// Starts each server that is new, changed or failed, and stops those that are no longer
    /// configured. An error means only that scripts cannot reach them.
    pub fn start_servers(&self, live_settings: watch::Receiver<Arc<Settings>>) -> Result<()> {
        let settings = live_settings.borrow().clone();
        self.servers.0.send_modify(|servers| {
            servers.retain(|name, server| {
                settings.mcp.get(name) == Some(&server.config)
                    && !matches!(server.state, ServerState::Failed(_))
            });
            for (name, config) in &settings.mcp {
                servers.entry(name.clone()).or_insert_with(|| {
                    let task =
                        tokio::spawn(self.clone().serve(name.clone(), config.clone(), settings.clone()));
                    let (config, _task) = (config.clone(), AbortOnDropHandle::new(task));
                    Server { config, state: ServerState::Starting, tools: Vec::new(), _task }
                });
            }
        });
        let mut channel = self.channel.lock();
        if channel.is_none() && !settings.mcp.is_empty() {
            *channel = Some(Channel::open(self, live_settings)?);
        }
        Ok(())
    }

    pub fn server_status(&self) -> Vec<ServerStatus> {
        let status = |(name, server): (&String, &Server)| ServerStatus {
            name: name.clone(),
            state: server.state.clone(),
            tools: server.tools.iter().map(|tool| tool.spec.clone()).collect(),
        };
        self.servers.0.borrow().iter().map(status).collect()
    }

    /// Returns when no server is still starting. Each has its own time limit.
    pub async fn servers_settled(self) {
        let settled = |servers: &BTreeMap<String, Server>| {
            servers.values().all(|server| server.state != ServerState::Starting)
        };
        let _ = self.servers.0.subscribe().wait_for(settled).await;
    }

    async fn serve(self, name: String, config: McpServer, settings: Arc<Settings>) {
        let secrets = Secrets::gather(&settings, &self.places);
        let error = match connect(&self, &config, &secrets).await {
            Ok((connection, listed)) => {
                let tools = offer(&name, listed).into_iter().map(|(own, spec)| {
                    let (server, peer) = (name.clone(), connection.peer());
                    Arc::new(Remote { spec, server, own, peer, timeout: config.timeout() })
                });
                let tools = tools.collect();
                self.update_server(&name, |server| {
                    (server.state, server.tools) = (ServerState::Ready, tools)
                });
                connection.ended().await
            }
            Err(error) => error,
        };
        let reason = one_line(&secrets.redact(&format!("{error:#}")), 400);
        self.update_server(&name, |server| server.state = ServerState::Failed(reason));
    }

    fn update_server(&self, name: &str, change: impl FnOnce(&mut Server)) {
        self.servers.0.send_modify(|servers| servers.get_mut(name).map_or((), change));
        self.report(Report::Servers);
    }
}
