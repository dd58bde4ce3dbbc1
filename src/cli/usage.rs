//! `tiller usage`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::inspect::{print_paragraph, write_page};
use super::{Overrides, misuse, print, print_json};
use crate::headless::print_stderr;
use crate::readers::Logs;
use crate::report::{Grouping, Paper, Progress, Since, UsageReport};
use crate::secrets::Secrets;
use crate::settings::Assignment;

/// Work that ends sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct Usage {
    /// Logs, or folders to search for them. By default, where tiller, Claude Code, pi, Codex, Gemini CLI and opencode keep theirs
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to split the totals
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Count from this day on: 2026-01-31, or 7d for the last seven days
    #[arg(long, value_name = "DATE")]
    since: Option<Since>,
    /// Price the same actions under another setting or model. Repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    what_if: Vec<Assignment>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write a self-contained page with a chart
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Usage {
    pub fn run(self) -> Result<ExitCode> {
        let layers = Overrides::default().layers()?;
        let changed = Overrides { set: self.what_if.clone(), model: None }.layers()?;
        let logs = if self.paths.is_empty() {
            Logs::in_usual_places(&layers.places().data)
        } else {
            Logs::at(&self.paths).map_err(misuse)?
        };

        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
        let progress = |Progress { task, done, total }| {
            if bar.elapsed() > PATIENCE {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(task);
            }
            true
        };
        let mut report = UsageReport::read(logs, self.since, layers.settings(), &progress);
        report.redact(Secrets::search(layers.settings(), layers.places()));
        if !self.what_if.is_empty() {
            report.what_if = Some(
                report
                    .find_what_if(&self.what_if, layers.settings(), changed.settings(), &progress)
                    .map_err(misuse)?,
            );
        }
        let is_printed = !self.json && self.html.is_none();
        if is_printed {
            bar.suspend(|| print(report.printed_totals(Paper::of_stdout())))?;
        }
        report.analysis = report.analyse(layers.settings(), &progress);
        bar.finish_and_clear();

        for reason in &report.skipped_files {
            print_stderr(reason);
        }
        if let Some(page) = &self.html {
            write_page(page, &report.html(self.by), &self.paths)?;
        }
        if self.json {
            print_json(&report.json(self.by))?;
        } else if is_printed {
            print_paragraph(&report.printed_rest(self.by, Paper::of_stdout()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
