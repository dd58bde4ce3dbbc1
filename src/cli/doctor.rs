//! `tiller doctor`

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use crossterm::terminal;

use super::{Overrides, block_on, print};
use crate::catalog::{Provider, catalog_date};
use crate::message::ModelRef;
use crate::permission::{DeniedFiles, Rights};
use crate::programs;
use crate::provider::{Client, choose_model, list_models};
use crate::secrets::Secrets;
use crate::settings::Finding;
use crate::settings::{Layers, Places};
use crate::text::{count, counted, duration, nearest, visible};
use crate::tui;
use crate::tui::ui::Ui;
use crate::workspace::{Exceptions, Sandbox, choose_sandbox, try_sandbox};

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Fine,
    Note,
    /// A run would fail.
    Problem,
}

use Grade::{Fine, Note, Problem};

/// Prints each finding as it is made, since a provider may be slow to answer.
#[derive(Default)]
struct Checkup {
    has_problem: bool,
}

pub fn run(overrides: &Overrides) -> Result<ExitCode> {
    let places = Places::find()?;
    let mut checkup = Checkup::default();
    print(format_args!("tiller {} on {} {}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH))?;
    print("\nFiles")?;
    checkup.files(&places)?;
    match overrides.layers() {
        Ok(layers) => {
            checkup.survey(&layers)?;
            if let Err(error) = Ui::default().apply_settings(&layers) {
                checkup.report(Problem, &format!("{error:#}"))?;
            }
            print("\nProvider")?;
            block_on(checkup.provider(&layers))?;
            print("\nSandbox")?;
            checkup.sandbox(&layers)?;
        }
        Err(error) => checkup.report(Problem, &format!("{error:#}"))?,
    }
    print("\nTerminal")?;
    checkup.terminal()?;
    Ok(ExitCode::from(u8::from(checkup.has_problem)))
}

impl Checkup {
    fn report(&mut self, grade: Grade, finding: &str) -> Result<()> {
        self.has_problem |= grade == Problem;
        let mark = match grade {
            Fine => "ok",
            Note => "note",
            Problem => "FAIL",
        };
        print(format_args!("  {mark:4}  {}", visible(finding)))
    }

    fn files(&mut self, places: &Places) -> Result<()> {
        for (what, file) in [
            ("user settings", places.user_file()),
            ("project settings", places.project_file()),
            ("keys", places.keys_file()),
        ] {
            self.report(
                Fine,
                &format!("{what}: {}{}", file.display(), if file.exists() { "" } else { " (absent)" }),
            )?;
        }
        match try_writing(&places.data) {
            Ok(()) => self.report(Fine, &format!("data: {}", places.data.display())),
            Err(error) => self.report(
                Problem,
                &format!("cannot write to {}: {error:#}; set TILLER_DATA_DIR", places.data.display()),
            ),
        }
    }

    /// Each file that was found, with what became of each part of it.
    fn survey(&mut self, layers: &Layers) -> Result<()> {
        let (places, secrets) = (layers.places(), Secrets::of(layers));
        let survey = crate::supplied::survey(layers);
        let found = survey.findings.into_iter().map(|Finding { file, item, is_used }| {
            if is_used { (file, Fine, "used", item) } else { (file, Note, "not supported", item) }
        });
        let waiting = survey
            .claims
            .iter()
            .map(|claim| (claim.file.clone(), Note, "waiting for trust", claim.describe(places)));
        let mut lines: Vec<_> = found.chain(waiting).collect();
        lines.sort_by(|a, b| (&a.0, a.2).cmp(&(&b.0, b.2)));
        for (file, grade, state, item) in lines {
            self.report(grade, &secrets.redact(&format!("{}: {state}: {item}", places.label(&file))))?;
        }
        if !survey.claims.is_empty() {
            self.report(Note, "`tiller trust` accepts all that is waiting")?;
        }
        survey.faults.iter().try_for_each(|fault| self.report(Note, fault))
    }

    async fn provider(&mut self, layers: &Layers) -> Result<()> {
        let (settings, places) = (layers.settings(), layers.places());
        let (model, reason) = match &settings.model {
            Some(model) => (model.clone(), format!("set by the {} layer", layers.layer_of("model"))),
            None => match choose_model(settings, places).await {
                Some(chosen) => (chosen.model, format!("chosen because {}", chosen.reason)),
                None => {
                    return self.report(
                        Problem,
                        "there is no model, key or local server; run `tiller` to set one up",
                    );
                }
            },
        };
        self.report(Fine, &format!("model: {model}, {reason}"))?;
        let client = match Client::new(&model, settings, places, "") {
            Ok(client) => client,
            Err(error) => return self.report(Problem, &format!("{error:#}")),
        };
        let provider = Provider::named(&model.provider, settings)?;
        let source = match provider.key(places)?.map(|key| key.variable) {
            Some(Some(variable)) => format!("from {variable}"),
            Some(None) if let Some(accounts) = provider.accounts(places) => {
                format!("signed in as {}", accounts.in_use()?.name())
            }
            Some(None) => "stored".to_owned(),
            None if provider.key_command.is_some() => "from `api_key_command`".to_owned(),
            None => "none".to_owned(),
        };
        self.report(Fine, &format!("server: {}, key: {source}", client.origin()))?;
        self.check_model_list(&client, &model, layers).await?;

        let info = client.info().await;
        let unknown = |key: &str| format!("unknown; set `{key}` under [models.\"{model}\"]");
        match info.context_window {
            Some(window) => self.report(Fine, &format!("window: {} tokens", count(window))),
            None => self.report(Note, &format!("window: {}", unknown("context_window"))),
        }?;
        for warning in client.warnings() {
            self.report(Note, &warning)?;
        }
        match client.terms().list_rates() {
            Some(rates) => {
                let source = match client.terms().priced_as() {
                    None => "your settings".to_owned(),
                    Some(listed) if *listed == model => format!("the catalog of {}", catalog_date()),
                    Some(listed) => format!("the catalog of {}, as {listed}", catalog_date()),
                };
                let (input, output) = (rates.input, rates.output);
                self.report(
                    Fine,
                    &format!("price: ${input} in and ${output} out a million tokens, from {source}"),
                )
            }
            None if info.has_price => self.report(Fine, "price: reported with each reply"),
            None => self.report(Note, &format!("price: {}", unknown("price"))),
        }
    }

    /// Asks for the list of models, which costs nothing.
    async fn check_model_list(&mut self, client: &Client, model: &ModelRef, layers: &Layers) -> Result<()> {
        let started = Instant::now();
        let models = match list_models(&model.provider, layers.settings(), layers.places()).await {
            Ok(models) => models,
            Err(_) => {
                return match client.probe().await {
                    Ok(()) => {
                        self.report(Note, "it answers, but lists no models, so the name is not checked")
                    }
                    Err(why) => {
                        self.report(Problem, &format!("it does not list models or take requests. {why}"))
                    }
                };
            }
        };
        self.report(
            Fine,
            &format!(
                "it answers in {}, with {}",
                duration(started.elapsed()),
                counted(models.len(), "model")
            ),
        )?;
        let names = models.iter().map(|listing| listing.model.name.trim_end_matches(":latest"));
        match nearest(&model.name, names).filter(|name| *name != model.name.trim_end_matches(":latest")) {
            Some(name) => {
                self.report(Note, &format!("it does not list {}; the nearest is {name}", model.name))
            }
            None => Ok(()),
        }
    }

    fn sandbox(&mut self, layers: &Layers) -> Result<()> {
        let (places, settings) = (layers.places(), layers.settings());
        programs::passed_over().iter().try_for_each(|warning| self.report(Note, warning))?;
        let choice = choose_sandbox(places, settings);
        let Some(kind) = choice.kind else {
            let why = choice.why_none().unwrap_or_default();
            return self.report(Note, &format!("none, so commands need your approval: {why}"));
        };
        match choice.advice() {
            Some(advice) => self.report(Note, &advice),
            None => self.report(Fine, &format!("commands run under {}", kind.name())),
        }?;
        let DeniedFiles { hidden, read_only, .. } = Rights { settings, places, yolo: false }.denied_files();
        let sandbox =
            Sandbox::new(kind, places, settings, &Exceptions { hidden, read_only, ..Exceptions::default() });
        for file in sandbox.unprotected() {
            self.report(Note, &format!("it cannot hold your deny rule for {}", places.label(&file)))?;
        }
        match try_sandbox(sandbox) {
            Ok(()) => Ok(()),
            Err(error) => self.report(Problem, &format!("with your rules it fails to start: {error:#}")),
        }
    }

    fn terminal(&mut self) -> Result<()> {
        let variable = |name| env::var(name).unwrap_or_default();
        let kind = variable("TERM");
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() || kind == "dumb" {
            return self
                .report(Note, "this is no terminal that can show the full screen; `tiller --plain` and `tiller -p` need none");
        }
        let (columns, rows) = terminal::size().unwrap_or_default();
        self.report(Fine, &format!("{kind}, {columns} columns by {rows} rows"))?;
        let colours = match variable("COLORTERM").as_str() {
            _ if !variable("NO_COLOR").is_empty() => "off, since NO_COLOR is set",
            "truecolor" | "24bit" => "24-bit",
            _ if kind.contains("256") => "256",
            _ => "16",
        };
        self.report(Fine, &format!("colours: {colours}"))?;
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].map(variable).into_iter().find(|name| !name.is_empty());
        if locale.is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8")) {
            self.report(Fine, "text: UTF-8")
        } else {
            self.report(Note, "the locale is not UTF-8, so lines and bars may look wrong; set LANG")
        }?;
        let lacking = tui::is_in_tmux().then(tui::missing_tmux_settings);
        let is_told = lacking.as_ref().map_or_else(terminal::supports_keyboard_enhancement, |_| Ok(true));
        match is_told {
            _ if let Some(lines) = lacking.as_ref().filter(|lines| !lines.is_empty()) => {
                self.report(Note, &format!("keys: under tmux, Shift+Enter needs {}", lines.join(" and ")))
            }
            Ok(true) => self.report(Fine, "keys: Shift+Enter is told from Enter"),
            _ => self.report(Note, "keys: Shift+Enter may arrive as Enter; Ctrl+J also makes a new line"),
        }?;
        if tui::is_in_tmux() {
            self.report(Note, "under tmux, copying needs `set -g set-clipboard on`")?;
        }
        Ok(())
    }
}

/// Leaves nothing behind, not even the folder.
fn try_writing(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|folder| folder.exists()).context("no part of it exists")?;
    Ok(fs::write(tempfile::NamedTempFile::new_in(existing)?, "test")?)
}
