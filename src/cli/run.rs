//! `tiller` itself: the agent, on the full screen, in plain lines or headless.

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};

use super::{Command, Overrides, block_on, misuse};
use crate::agent::{self, Launch, OpenError};
use crate::headless::{self, Format};
use crate::session::Store;
use crate::settings::Places;
use crate::tui;

#[derive(Args)]
pub struct Run {
    /// The first message. With -p, piped input is added to it, and `-` waits for that input
    prompt: Vec<String>,
    /// Run one turn without the full screen, and print the answer
    #[arg(short, long)]
    print: bool,
    /// Talk in plain lines, for a screen reader. The default where TERM is dumb
    #[arg(long, conflicts_with = "print")]
    plain: bool,
    #[command(flatten)]
    overrides: Overrides,
    /// Go on with this folder's newest session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    continue_newest: bool,
    /// Go on with a session, by its id or name; without an ID, pick one
    #[arg(short, long, value_name = "ID")]
    resume: Option<Option<String>>,
    /// What -p prints
    #[arg(long, value_name = "FORMAT", requires = "print")]
    output_format: Option<Format>,
    /// No questions and no sandbox; deny rules still hold
    #[arg(long)]
    yolo: bool,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        // After a flag the name of a subcommand is parsed as a prompt, which would be sent and billed.
        if let Some(word) = self.prompt.first().filter(|word| !self.print && Command::has_subcommand(word)) {
            return Err(misuse(anyhow!(
                "`{word}` goes before the flags, as in `tiller {word} --help`; if it begins a prompt, quote the whole prompt"
            )));
        }
        let layers = self.overrides.layers_for_agent()?;
        let resume = self.session(layers.places()).map_err(misuse)?;
        let launch = Launch { layers, resume, yolo: self.yolo, interactive: !self.print };
        if self.print {
            let prompt = headless::read_prompt(&self.prompt, &launch.layers).map_err(misuse)?;
            return block_on(async {
                let agent = agent::open(launch).await.map_err(misuse)?;
                headless::run(agent, prompt, self.output_format.unwrap_or_default()).await
            });
        }
        let options = tui::Options { prompt: self.prompt.join(" "), pick_session: self.resume == Some(None) };
        let is_dumb = io::stdin().is_terminal() && env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        let ended = if self.plain || is_dumb {
            block_on(tui::run_plain(launch, options))
        } else {
            tui::check(&launch.layers).map_err(misuse)?;
            block_on(tui::run(launch, options))
        };
        ended.map_err(|error| if error.is::<OpenError>() { misuse(error) } else { error })
    }

    fn session(&self, places: &Places) -> Result<Option<PathBuf>> {
        let store = Store::new(&places.data);
        match &self.resume {
            Some(Some(id)) => store.find(id).map(Some),
            Some(None) if self.print => {
                Err(anyhow!("with -p, --resume needs a session's id; `tiller sessions` lists them"))
            }
            None if self.continue_newest => store
                .newest_in(&places.cwd)
                .map(Some)
                .context("this folder has no session to continue; leave out -c"),
            _ => Ok(None),
        }
    }
}
