//! `tiller login` and `tiller logout`

use std::process::ExitCode;
use std::{io, thread};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use reqwest::Url;
use tokio::sync::mpsc::unbounded_channel;

use super::{Overrides, block_on, misuse, print};
use crate::catalog::Provider;
use crate::headless::print_stderr;
use crate::provider::{ChatGptLogin, USAGE_PAGE, Visit, list_models, privacy_notice, sign_out_of_chatgpt};
use crate::secrets::Accounts;
use crate::settings::Layers;
use crate::text::one_line;
use crate::workspace::{Host, System};

const PROVIDER: &str = "chatgpt";

#[derive(Clone, Copy, ValueEnum)]
pub enum Service {
    Chatgpt,
}

#[derive(Args)]
pub struct Login {
    /// Whose plan to use
    service: Service,
    /// Your own name for another account or workspace, to add it or go back to it. The first is `default`
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
}

fn accounts(layers: &Layers) -> Result<Accounts> {
    Provider::named(PROVIDER, layers.settings())?.accounts(layers.places()).with_context(|| {
        format!(
            "[providers.{PROVIDER}] has an address or a key of its own, so it takes no sign-in; rename it"
        )
    })
}

impl Login {
    pub fn run(self) -> Result<ExitCode> {
        let Self { service: Service::Chatgpt, account } = self;
        let layers = Overrides::default().layers()?;
        let accounts = accounts(&layers).map_err(misuse)?;
        let account = account.map_or_else(|| accounts.in_use(), |label| accounts.labelled(&label));
        let account = account.map_err(misuse)?;
        print(format_args!("Continue with ChatGPT\n\n{}\n", privacy_notice(layers.places())))?;
        block_on(async {
            let login = ChatGptLogin::begin(accounts, account)?;
            let signing_in = async { login.finish(&visit(&login.visit).await?).await };
            let name = signing_in.await.context("cannot sign in to ChatGPT")?.name();
            print(format_args!("\nYou're using your ChatGPT plan, as {name}. Manage usage: {USAGE_PAGE}"))?;
            match list_models(PROVIDER, layers.settings(), layers.places()).await {
                Ok(models) => {
                    print("Choose one of its models with -m or /model:")?;
                    let mut names = models.iter().map(|listing| one_line(&listing.model.to_string(), 200));
                    names.try_for_each(|name| print(format_args!("  {name}")))?;
                }
                Err(error) => print_stderr(&format!("cannot list its models: {error:#}")),
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

pub fn logout() -> Result<ExitCode> {
    let accounts = accounts(&Overrides::default().layers()?).map_err(misuse)?;
    let outcomes = block_on(sign_out_of_chatgpt(&accounts))?;
    if outcomes.is_empty() {
        print("You were not signed in to ChatGPT.")?;
    }
    for (name, revoked) in outcomes {
        print(format_args!("Signed out of ChatGPT as {name}."))?;
        if let Err(error) = revoked {
            print_stderr(&format!(
                "OpenAI did not confirm that it has revoked the tokens ({error:#}); disconnect tiller in ChatGPT's \
                 settings"
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Sends the user to the page, and returns the address that the browser came back to or that the user pasted.
pub async fn visit(visit: &Visit) -> Result<Url> {
    print(format_args!(
        "Sign in at this address:\n\n{}\n\nIf the browser is on another machine, paste here the address that it ends at.",
        visit.page
    ))?;
    visit.open(Host::OPENER);
    let (sender, mut lines) = unbounded_channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut returned = std::pin::pin!(visit.returned());
    loop {
        tokio::select! {
            returned = &mut returned => return returned,
            Some(line) = lines.recv() => match visit.pasted(&line) {
                Ok(url) => return Ok(url),
                Err(error) => print_stderr(&error.to_string()),
            },
        }
    }
}
