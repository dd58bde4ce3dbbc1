//! How MCP servers are configured: in the settings, and in the files of other programs.

mod foreign;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::expand;

/// What is not set is not written, since trust is kept for the written form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables that it gets even if they hold keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    /// Absolute, below `~`, or relative to the project's root.
    pub cwd: Option<String>,
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub oauth: Option<OAuthClient>,
    /// Seconds until it must have listed its tools.
    pub startup_timeout: Option<u32>,
    /// Seconds for one call.
    pub timeout: Option<u32>,
    pub enabled: Option<bool>,
    /// Only these tools, by the server's own names.
    pub enabled_tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disabled_tools: Vec<String>,
}

/// For a server at which a client cannot simply register itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
}

impl McpServer {
    pub fn startup_timeout(&self) -> Duration {
        Duration::from_secs(self.startup_timeout.unwrap_or(15).into())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(120).into())
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn offers(&self, tool: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.enabled_tools.as_ref().is_none_or(lists) && !lists(&self.disabled_tools)
    }

    /// The address or the command line, as configured.
    pub fn target(&self) -> String {
        let words = self.url.iter().chain(&self.command).chain(&self.args);
        words.map(|word| shlex::try_quote(word).unwrap_or_default()).collect::<Vec<_>>().join(" ")
    }

    /// With `${NAME}` and `${NAME:-default}` taken from the environment.
    pub fn expanded(&self) -> Result<Self> {
        let mut server = self.clone();
        let words = server.command.iter_mut().chain(&mut server.args).chain(&mut server.url);
        let oauth = (server.oauth.iter_mut())
            .flat_map(|oauth| oauth.client_id.iter_mut().chain(&mut oauth.client_secret));
        let values = server.env.values_mut().chain(server.headers.values_mut());
        for text in words.chain(&mut server.cwd).chain(oauth).chain(values) {
            *text = expand(text)?;
        }
        Ok(server)
    }
}
