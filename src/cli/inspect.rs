//! `tiller inspect`

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{Overrides, block_on, misuse, print};
use crate::ab;
use crate::accounting::Ledger;
use crate::headless::print_stderr;
use crate::readers::{self, Follower, Imported};
use crate::report::{Inspection, Paper, Trajectory};
use crate::secrets::Secrets;
use crate::session::Store;
use crate::settings::{Assignment, Places, Settings};
use crate::text::counted;
use crate::tui;

const IS_A_LOG: &str = "that is a log; give the name of the file to write";

#[derive(Args)]
pub struct Inspect {
    /// A session's id, or a log of tiller, Claude Code, pi, Codex, Gemini CLI or opencode. By default, the newest session
    #[arg(value_name = "ID|FILE")]
    session: Option<PathBuf>,
    /// Print one JSON object, with every request
    #[arg(long)]
    json: bool,
    /// Write a self-contained page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Open the full-screen inspector on it
    #[arg(long, conflicts_with_all = ["json", "html", "what_if"])]
    browse: bool,
    /// Inspect one of its sub-agents instead, counted from 1
    #[arg(long, value_name = "NUMBER")]
    subagent: Option<usize>,
    /// Write the session as a Harbor trajectory
    #[arg(long, value_name = "FILE", conflicts_with = "browse")]
    atif: Option<PathBuf>,
    /// Price the same actions under another setting or model. Repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    what_if: Vec<Assignment>,
}

impl Inspect {
    pub fn run(self) -> Result<ExitCode> {
        let layers = Overrides::default().layers()?;
        let mut path = self.find(layers.places()).map_err(misuse)?;
        if let Some(number) = self.subagent {
            path = find_subagent(&path, number, layers.settings()).map_err(misuse)?;
        }
        let secrets = Secrets::search(layers.settings(), layers.places());
        let Imported { format, log, caveats } =
            readers::read(&path, layers.settings(), Some(&secrets)).map_err(misuse)?;
        if let Some(warning) = log.later_entries() {
            print_stderr(&warning);
        }
        if self.browse {
            tui::check(&layers).map_err(misuse)?;
            return block_on(tui::browse(log, format, &path, layers));
        }
        let mut inspection = Inspection::new(&log, format, caveats, layers.settings());
        if !self.what_if.is_empty() {
            let changed = Overrides { set: self.what_if.clone(), model: None }.layers()?;
            inspection.what_if(&self.what_if, changed.settings()).map_err(misuse)?;
        }
        let is_printed = !self.json && self.html.is_none() && self.atif.is_none();
        if is_printed {
            print(secrets.redact(&inspection.printed_bill(Paper::of_stdout())))?;
        }
        if is_printed || self.json || self.html.is_some() {
            inspection.advise();
        }
        if let Some(file) = &self.atif {
            let trajectory = serde_json::to_string_pretty(&Trajectory::of(&log, &path, format))?;
            write_report(file, &trajectory, std::slice::from_ref(&path))?;
        }
        if let Some(page) = &self.html {
            write_page(page, &inspection.html(), &[path])?;
        }
        if self.json {
            print(secrets.redact(&serde_json::to_string_pretty(&inspection.json())?))?;
        } else if is_printed {
            print_paragraph(&secrets.redact(&inspection.printed_rest(Paper::of_stdout())))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self, places: &Places) -> Result<PathBuf> {
        let store = Store::new(&places.data);
        let Some(name) = &self.session else {
            let newest = store.newest_in(&places.cwd).or_else(|| store.paths().into_iter().next());
            return newest.context(
                "there are no sessions yet; give a log of Claude Code, pi or Codex to inspect that",
            );
        };
        if name.exists() || name.extension().is_some() || name.components().count() > 1 {
            return Ok(name.clone());
        }
        let id = name.to_string_lossy();
        let elsewhere =
            || ab::find_session(&places.data, &id).or_else(|| readers::find_session(&id, &places.data));
        store.find(&id).or_else(|error| elsewhere().ok_or(error))
    }
}

fn find_subagent(parent: &Path, number: usize, settings: &Settings) -> Result<PathBuf> {
    let mut follower = Follower::new(parent, settings, Secrets::default());
    let read = follower.poll()?.with_context(|| format!("there is no session in {}", parent.display()))?;
    let ledger = Ledger::of(&read.entries);
    let all = ledger.subagents().all();
    let one = number.checked_sub(1).and_then(|at| all.get(at));
    let one = one.with_context(|| {
        format!("there is no sub-agent {number}; that session has {}", counted(all.len(), "sub-agent"))
    })?;
    follower.subagent_log(one.log_name()).with_context(|| {
        format!("sub-agent {number} has no log of its own; its bill is in the report on the whole session")
    })
}

/// After a blank line, unless it is empty.
pub(super) fn print_paragraph(text: &str) -> Result<()> {
    if text.is_empty() { Ok(()) } else { print(format_args!("\n{text}")) }
}

pub(super) fn write_page(page: &Path, html: &str, logs: &[PathBuf]) -> Result<()> {
    ensure!(
        page.extension().is_none_or(|end| end != "json"),
        "cannot write {}: {IS_A_LOG}, such as report.html",
        page.display()
    );
    write_report(page, html, logs)
}

/// A report quotes sessions, so it is as private as a log. An old log, or another agent's, may hold secrets.
fn write_report(page: &Path, text: &str, logs: &[PathBuf]) -> Result<()> {
    let write = || {
        let is_among_logs =
            |page: PathBuf| logs.iter().any(|log| log.canonicalize().is_ok_and(|log| log == page));
        let is_log = page.extension().is_some_and(|end| end == "jsonl" || end == "db")
            || page.canonicalize().is_ok_and(is_among_logs);
        ensure!(!is_log, IS_A_LOG);
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(page)?;
        if file.metadata()?.is_file() {
            // Not every file system has modes.
            _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
        }
        let secrets =
            super::Overrides::default().layers().map(|layers| Secrets::of(&layers)).unwrap_or_default();
        Ok(file.write_all(secrets.redact(text).as_bytes())?)
    };
    write().with_context(|| format!("cannot write {}", page.display()))?;
    print_stderr(&format!("wrote {}", page.display()));
    Ok(())
}
