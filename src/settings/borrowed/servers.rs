//! The files in which Claude Code and Codex keep their MCP servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Borrowed, Source, read_json};
use crate::disk::read_text;
use crate::settings::mcp::McpServer;
use crate::settings::places::Places;
use crate::text::one_line;

type Entries = BTreeMap<String, Map<String, Value>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listing {
    #[serde(alias = "servers")]
    mcp_servers: Entries,
    disabled_mcp_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
    projects: BTreeMap<PathBuf, Listing>,
}

impl Borrowed {
    pub(super) fn read_mcp_json(&mut self, source: &Source) {
        self.read_servers(source, |_| Ok(read_json::<Listing>(&source.file)?.mcp_servers));
    }

    /// `~/.claude.json`. A program writes it, mostly with state of its own, and it can grow to megabytes.
    pub(super) fn read_claude_state(&mut self, source: &Source, places: &Places) {
        self.read_servers(source, |all| {
            let mut listing: Listing = serde_json::from_slice(&fs::read(&source.file)?)?;
            for project in
                places.root_to_cwd().into_iter().filter_map(|folder| listing.projects.remove(folder))
            {
                listing.mcp_servers.extend(project.mcp_servers);
                all.disabled_servers
                    .extend(project.disabled_mcp_servers.into_iter().chain(project.disabled_mcpjson_servers));
            }
            Ok(listing.mcp_servers)
        });
    }

    pub(super) fn read_codex(&mut self, source: &Source) {
        self.read_servers(source, |all| {
            // The error's text would quote the line, which may hold a key.
            let parsed = read_text(&source.file)?.parse::<toml::Table>();
            let mut keys = parsed.map_err(|error| anyhow::anyhow!("{}", error.message()))?;
            let servers = keys.remove("mcp_servers").map(toml::Value::try_into).transpose()?;
            // The other two are Codex's notes to itself.
            for key in keys.keys().filter(|key| !["projects", "notice"].contains(&key.as_str())) {
                all.survey.unsupported(&source.file, one_line(key, 60));
            }
            Ok(servers.unwrap_or_default())
        });
        let hooks = source.file.with_file_name("hooks.json");
        if hooks.is_file() {
            self.survey.unsupported(&hooks, "hooks");
        }
    }

    fn read_servers(&mut self, source: &Source, read: impl FnOnce(&mut Self) -> Result<Entries>) {
        if !source.file.is_file() {
            return;
        }
        let entries = read(self).unwrap_or_else(|error| {
            self.survey.faults.push(format!("skipped {}: {error:#}", source.file.display()));
            Entries::new()
        });
        for (name, entry) in entries {
            let (server, left_out) = McpServer::from_foreign(&entry);
            // One that is switched off would ask for trust in order to do nothing.
            if let Some(value) = toml::Value::try_from(&server).ok().filter(|_| server.is_enabled()) {
                self.offer(source, &["mcp", &name], value);
                for key in left_out {
                    self.survey.unsupported(&source.file, one_line(&format!("{name}.{key}"), 80));
                }
            }
        }
    }
}
