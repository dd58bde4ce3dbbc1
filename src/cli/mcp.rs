//! `tiller mcp`

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};

use super::login::visit;
use super::{Overrides, block_on, misuse, print};
use crate::secrets::Secrets;
use crate::secrets::stored_sign_in;
use crate::settings::{Assignment, Layers, McpServer, Places, SaveTo};
use crate::text::visible;
use crate::tools::{Login, sign_out};

#[derive(Subcommand)]
pub enum Mcp {
    /// Add a server, or replace the one of that name
    Add(Add),
    /// List the configured servers, without starting them
    List,
    /// Remove a server
    Remove {
        /// The server's name
        name: String,
        /// From the project's settings instead of your own
        #[arg(long)]
        project: bool,
    },
    /// Sign in to a server, in the browser
    Login {
        /// The server's name
        name: String,
    },
    /// Forget the sign-in to a server
    Logout {
        /// The server's name
        name: String,
    },
}

#[derive(Args)]
pub struct Add {
    /// What to call the server; it becomes part of its tools' names
    name: String,
    /// A variable for the server's environment. `${NAME}` in a value is filled in when it starts
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = |text: &str| pair(text, '='))]
    env: Vec<(String, String)>,
    /// A header for a server over HTTP
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = |text: &str| pair(text, ':'))]
    header: Vec<(String, String)>,
    /// Save to the project's settings instead of your own
    #[arg(long)]
    project: bool,
    /// The server's URL, or its command and arguments (after `--`, if any start with a dash)
    #[arg(required = true, value_name = "URL|COMMAND")]
    target: Vec<String>,
}

fn pair(text: &str, separator: char) -> Result<(String, String), String> {
    let (name, value) = text.split_once(separator).ok_or(format!("there is no `{separator}` in it"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl Mcp {
    pub fn run(self) -> Result<ExitCode> {
        let mut layers = Overrides::default().layers()?;
        let place = |project| if project { SaveTo::Project } else { SaveTo::User };
        match self {
            Self::List => list(&layers)?,
            Self::Login { name } => {
                let (server, _) = remote_server(&layers, &name).map_err(misuse)?;
                block_on(login(layers.places(), &server))
                    .with_context(|| format!("cannot sign in to {name}"))?;
                print(format_args!("Signed in to {name}. In a running session, /reload connects to it."))?;
            }
            Self::Logout { name } => {
                let (_, url) = remote_server(&layers, &name).map_err(misuse)?;
                let news = if sign_out(layers.places(), &url)? {
                    "Signed out of"
                } else {
                    "You were not signed in to"
                };
                print(format_args!("{news} {name}."))?;
            }
            Self::Add(add) => {
                let (path, to) = (vec!["mcp".to_owned(), add.name.clone()], place(add.project));
                let file =
                    layers.save(&Assignment { path, value: toml::Value::try_from(add.server())? }, to)?;
                print(format_args!("saved to {}", file.display()))?;
            }
            Self::Remove { name, project } => match layers.remove("mcp", &name, place(project))? {
                Some(file) => print(format_args!("removed from {}", file.display()))?,
                None => {
                    let whose = if project { "the project's" } else { "your own" };
                    return Err(misuse(anyhow!(
                        "{whose} settings have no MCP server {name:?}; try with or without --project, or edit .mcp.json"
                    )));
                }
            },
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Add {
    fn server(self) -> McpServer {
        let mut words = self.target.into_iter();
        let first = words.next();
        let is_url =
            first.as_ref().is_some_and(|word| word.starts_with("http://") || word.starts_with("https://"));
        let (url, command) = if is_url { (first, None) } else { (None, first) };
        let (env, headers) = (BTreeMap::from_iter(self.env), BTreeMap::from_iter(self.header));
        McpServer { command, args: words.collect(), env, url, headers, ..McpServer::default() }
    }
}

fn list(layers: &Layers) -> Result<()> {
    let is_signed_in = |name| {
        let sign_in = remote_server(layers, name).and_then(|(_, url)| stored_sign_in(layers.places(), &url));
        sign_in.is_ok_and(|sign_in| !sign_in.is_empty())
    };
    let trusted = layers.settings().mcp.iter().map(|(name, server)| {
        let note = match server.is_enabled() {
            false => " (switched off)",
            true if is_signed_in(name) => " (signed in)",
            true => "",
        };
        format!("{name}: {}{note}", server.target())
    });
    let untrusted =
        layers.survey().claims.into_iter().filter_map(|claim| match claim.assignment.path.as_slice() {
            [key, name] if key == "mcp" => {
                let target = claim.assignment.value.clone().try_into::<McpServer>().ok()?.target();
                let whose = if claim.is_users { "another agent's" } else { "this project's" };
                Some(format!("{name}: {target} ({whose}; ignored until `tiller trust`)"))
            }
            _ => None,
        });
    let lines: Vec<String> = trusted.chain(untrusted).collect();
    if lines.is_empty() {
        print("There are no MCP servers; `tiller mcp add` adds one.")
    } else {
        print(visible(&Secrets::of(layers).redact(&lines.join("\n"))))
    }
}

/// Its entry with the variables filled in, and its address.
fn remote_server(layers: &Layers, name: &str) -> Result<(McpServer, String)> {
    let server = layers.settings().mcp.get(name).with_context(|| {
        format!("there is no MCP server {name:?}, or it waits for `tiller trust`; see `tiller mcp list`")
    })?;
    let server = server.expanded()?;
    let url = server.url.clone().with_context(|| format!("{name} has no `url`, so it has no sign-in"))?;
    Ok((server, url))
}

async fn login(places: &Places, server: &McpServer) -> Result<()> {
    let login = Login::begin(places, server).await?;
    login.finish(&visit(&login.visit).await?).await
}
