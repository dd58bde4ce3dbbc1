//! `tiller ab`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser as Range;
use tokio_util::sync::CancellationToken;

use super::inspect::write_page;
use super::{Overrides, block_on, misuse, print, print_json};
use crate::ab::{
    Bench, Comparison, Design, Experiment, Forecast, MOST_SCENARIOS, PastCommits, Plan, Recipe, Runner,
    Scenario, Services,
};
use crate::agent::OpenError;
use crate::headless::print_stderr;
use crate::provider::choose_model;
use crate::report::Paper;
use crate::settings::{Assignment, Layers, Usd};
use crate::signals::Signals;
use crate::workspace::choose_sandbox;

const DEFAULT_CAP_USD: f64 = 10.0;

#[derive(Args)]
pub struct Ab {
    /// small, large, fanout, fix, second-turn, mcp-fanout, explore, your own FILE.toml, or a folder of them. Repeatable
    #[arg(short, long, default_value = "small")]
    scenario: Vec<String>,
    /// The runs in each arm, for each scenario [default: 8, or 3 with several scenarios]
    #[arg(short = 'n', long, value_parser = Range::<usize>::new().range(1..=1000))]
    runs: Option<usize>,
    #[command(flatten)]
    overrides: Overrides,
    /// The setting to test: KEY compares false with true, KEY=VALUE the present value with that one
    #[arg(long, value_name = "KEY[=VALUE]", default_value = "code_mode_rubric")]
    flag: String,
    /// Run the control against itself, to show the noise
    #[arg(long)]
    aa: bool,
    /// Use the provider's half-price tier, which is slower
    #[arg(long, conflicts_with_all = ["resume", "from_git"])]
    flex: bool,
    /// Seeds the fixtures and the statistics
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The runs at a time
    #[arg(short, long, default_value_t = 1, value_parser = Range::<usize>::new().range(1..=64))]
    jobs: usize,
    /// The most that the whole experiment may cost [default: 10]
    #[arg(long, value_name = "USD", value_parser = usd)]
    max_cost: Option<Usd>,
    /// Start without asking. So do --json and --max-cost
    #[arg(short, long)]
    yes: bool,
    /// Go on with an experiment, or report a finished one again; without an ID, the newest
    #[arg(short, long, value_name = "ID", conflicts_with_all = ["scenario", "runs", "flag", "aa", "seed", "model", "set"])]
    resume: Option<Option<String>>,
    /// Run the model's commands without a sandbox
    #[arg(long)]
    yolo: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write the report as a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    from_git: FromGit,
}

#[derive(Args)]
#[command(next_help_heading = "Scenarios from this repository's history")]
struct FromGit {
    /// Write up to N scenarios, from the newest commits that make a failing test pass. No model is asked
    #[arg(
        id = "from_git",
        long = "from-git",
        value_name = "N",
        value_parser = Range::<usize>::new().range(1..=MOST_SCENARIOS as u64),
        requires_all = ["test", "out"],
        conflicts_with_all = ["scenario", "runs", "flag", "aa", "seed", "model", "jobs", "max_cost", "resume", "json", "markdown", "html"],
    )]
    wanted: Option<usize>,
    /// Runs the tests, at the repository's root and without the network
    #[arg(long, value_name = "COMMAND", requires = "from_git")]
    test: Option<String>,
    /// Where to write the scenarios
    #[arg(long, value_name = "FOLDER", requires = "from_git")]
    out: Option<PathBuf>,
    /// Installs the dependencies in each fresh copy, and may use the network
    #[arg(long, value_name = "COMMAND", requires = "from_git")]
    setup: Option<String>,
    /// The files that are tests, as a line of .gitignore would name them, if not the usual ones. Repeatable
    #[arg(long, value_name = "PATTERN", requires = "from_git")]
    test_files: Vec<String>,
}

impl FromGit {
    fn recipe(&self) -> Option<Recipe> {
        Some(Recipe {
            wanted: self.wanted?,
            test: self.test.clone()?,
            out: self.out.clone()?,
            setup: self.setup.clone(),
            test_files: self.test_files.clone(),
        })
    }
}

fn usd(text: &str) -> Result<Usd, String> {
    text.trim_start_matches('$')
        .parse::<f64>()
        .map_err(|_| "give an amount of dollars, such as 2.50".to_owned())?
        .try_into()
}

impl Ab {
    pub fn run(self) -> Result<ExitCode> {
        let user = self.overrides.layers()?;
        for remark in &crate::supplied::Supplied::load(&user).survey.remarks(user.places()) {
            print_stderr(remark);
        }
        if let Some(recipe) = self.from_git.recipe() {
            return block_on(self.make_scenarios(recipe, &user));
        }
        block_on(async {
            let (mut experiment, bench) = match &self.resume {
                Some(id) => self.resume(id.as_deref(), &user).await,
                None => self.begin(&user).await.map(|(experiment, bench)| (experiment, Some(bench))),
            }
            .map_err(misuse)?;
            let mut status = ExitCode::SUCCESS;
            if let Some(bench) = &bench {
                status = self.run_experiment(bench, &mut experiment).await?;
            }
            let report = Comparison::of(&experiment);
            // A verdict from a run that was stopped when it looked good would not be honest.
            if let Some(evidence) =
                report.evidence().filter(|_| bench.is_some() && status == ExitCode::SUCCESS)
            {
                evidence
                    .save(&user.places().data)
                    .unwrap_or_else(|error| print_stderr(&format!("{error:#}")));
            }
            match (self.json, self.markdown) {
                (true, _) => print_json(&report)?,
                (_, true) => print(report.markdown())?,
                _ => print(report.printed(Paper::of_stdout()))?,
            }
            if let Some(page) = &self.html {
                let again = "`tiller ab --resume --html FILE` writes it without running anything again";
                write_page(page, &report.html(), &[]).map_err(|error| anyhow!("{error:#}; {again}"))?;
            }
            Ok(if status == ExitCode::SUCCESS && !report.has_pairs() { ExitCode::FAILURE } else { status })
        })
    }

    async fn begin(&self, user: &Layers) -> Result<(Experiment, Bench)> {
        let scenarios = Scenario::load_all(&self.scenario, user)?;
        let mut user =
            if self.flex { user.with(&Assignment::of(&["service_tier"], "flex"))? } else { user.clone() };
        for scenario in &scenarios {
            let layers = Plan::layers(&user, scenario)?;
            if layers.settings().model.is_none() {
                let chosen =
                    choose_model(layers.settings(), layers.places()).await.ok_or(OpenError::NoModel)?;
                user = user.with(&Assignment::model(&chosen.model))?;
            }
        }
        // More tasks tell more than more runs of each.
        let rounds = self.runs.unwrap_or(if scenarios.len() == 1 { 8 } else { 3 });
        let design = Design { flag: self.flag.clone(), rounds, seed: self.seed, aa: self.aa };
        let plan = Plan::new(&design, &scenarios, &user)?;
        if self.flex {
            plan.check_flex(user.settings())?;
        }
        let bench = self.bench(plan, scenarios, &user)?;
        self.announce_and_ask(&bench.plan, None, &user)?;
        Ok((Experiment::create(&user.places().data, &bench.plan)?, bench))
    }

    /// A complete experiment needs no bench.
    async fn resume(&self, id: Option<&str>, user: &Layers) -> Result<(Experiment, Option<Bench>)> {
        let mut experiment = Experiment::resume(&user.places().data, id)?;
        experiment.settle().await?;
        if experiment.is_complete() {
            return Ok((experiment, None));
        }
        let bench = self.bench(experiment.plan.clone(), experiment.plan.reload_scenarios(user)?, user)?;
        self.announce_and_ask(&bench.plan, Some(&experiment), user)?;
        Ok((experiment, Some(bench)))
    }

    fn cap_usd(&self) -> f64 {
        self.max_cost.map_or(DEFAULT_CAP_USD, |cap| cap.0)
    }

    fn announce_and_ask(&self, plan: &Plan, resumed: Option<&Experiment>, user: &Layers) -> Result<()> {
        let forecast =
            Forecast { plan, resumed, jobs: self.jobs, cap_usd: self.cap_usd(), data: &user.places().data };
        forecast.lines().iter().for_each(|line| print_stderr(line));
        let has_agreed = self.yes || self.json || self.max_cost.is_some();
        if has_agreed || !can_ask() { Ok(()) } else { ask("Start the runs?") }
    }

    fn bench(&self, plan: Plan, scenarios: Vec<Scenario>, user: &Layers) -> Result<Bench> {
        let mut bench = Bench::new(plan, scenarios, user)?;
        bench.yolo = self.goes_without_sandbox(bench.layers())?;
        Ok(bench)
    }

    fn goes_without_sandbox<'a>(&self, all: impl IntoIterator<Item = &'a Layers>) -> Result<bool> {
        if self.yolo {
            return Ok(true);
        }
        let mut kinds: Vec<_> = all.into_iter().collect();
        kinds.dedup_by_key(|layers| layers.settings().sandbox.kind);
        let missing =
            kinds.iter().find_map(|layers| choose_sandbox(layers.places(), layers.settings()).why_none());
        missing.as_deref().map(ask_to_go_without_sandbox).transpose()?;
        Ok(missing.is_some())
    }

    async fn run_experiment(&self, bench: &Bench, experiment: &mut Experiment) -> Result<ExitCode> {
        let runner = Runner { bench, experiment, jobs: self.jobs, cap_usd: self.cap_usd(), print_stderr };
        until_signal(&bench.cancel, async { runner.run().await.map(|()| ExitCode::SUCCESS) }).await
    }

    async fn make_scenarios(&self, recipe: Recipe, user: &Layers) -> Result<ExitCode> {
        let mut history = PastCommits::open(recipe, user).map_err(misuse)?;
        history.yolo = self.goes_without_sandbox([user]).map_err(misuse)?;
        let making = async {
            let kept = history.make_scenarios(|line| print(line), print_stderr).await?;
            Ok(if kept == 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        };
        until_signal(&history.cancel, making).await
    }
}

/// A signal cancels the work, which then has time to end what it started.
async fn until_signal(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<ExitCode>>,
) -> Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let mut work = std::pin::pin!(work);
    tokio::select! {
        ending = &mut work => Ok(ending.unwrap_or_else(stopped)),
        status = signals.next() => {
            cancel.cancel();
            // After a signal, the error of what it cut short is expected.
            _ = work.await;
            Ok(status)
        }
    }
}

fn stopped(error: anyhow::Error) -> ExitCode {
    print_stderr(&format!("stopped: {error:#}"));
    ExitCode::FAILURE
}

fn ask_to_go_without_sandbox(why: &str) -> Result<()> {
    let risk = format!("there is no sandbox ({why}), so commands would run with all of your rights");
    if !can_ask() {
        bail!("{risk}; pass --yolo to accept that");
    }
    ask(&format!("{risk}. Go on?"))
}

fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Anything but a yes is an error.
fn ask(question: &str) -> Result<()> {
    print_stderr(&format!("{question} [y/N]"));
    let answer =
        io::stdin().lines().next().transpose().context("cannot read the answer")?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was run");
    Ok(())
}

pub fn scenario_services(seed: u64, list: bool) -> Result<ExitCode> {
    let services = Services::new(seed);
    if list {
        print(services.listing())?
    } else {
        services.serve()?
    }
    Ok(ExitCode::SUCCESS)
}
