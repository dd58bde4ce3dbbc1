//! The command line: one file for each subcommand.

mod ab;
mod demo;
mod doctor;
mod import;
mod inspect;
mod login;
mod mcp;
mod models;
mod run;
mod scripts;
mod sessions;
mod statusline;
mod trust;
mod usage;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::headless::print_stderr;
use crate::message::ModelRef;
use crate::settings::{Assignment, Layers, Places};

const AFTER_HELP: &str = "\
Exit status: 0 done, 1 the run failed or reached a limit, 2 wrong usage or configuration, 128+N on signal N.

Environment:
  TILLER_CONFIG_DIR  The folder of config.toml, AGENTS.md, commands and skills
  TILLER_DATA_DIR    The folder of sessions and experiments";

/// A coding agent that shows where every token went
#[derive(Parser)]
#[command(name = "tiller", version, after_help = AFTER_HELP, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Run,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a scripted tour, which needs no key and no network
    Demo,
    /// List, delete or prune sessions
    Sessions(sessions::Sessions),
    /// List models, with their windows and prices
    Models(models::Models),
    /// Sign in with ChatGPT, to use your plan in place of a key
    Login(login::Login),
    /// Sign out of ChatGPT
    Logout { service: Option<login::Service> },
    /// Show where the tokens of a session went
    Inspect(inspect::Inspect),
    /// Add up what the sessions of tiller and other agents cost
    Usage(usage::Usage),
    /// Follow this folder's newest session of any agent, with what it costs, as it runs
    Watch {
        /// Follow this log instead
        file: Option<std::path::PathBuf>,
    },
    /// Print a line for Claude Code's status line, from its JSON on stdin
    Statusline(statusline::Statusline),
    /// Make a session from another agent's log, and print its id
    Import(import::Import),
    /// Measure whether a setting pays, by running a task with and without it
    Ab(Box<ab::Ab>),
    /// Check the settings, the provider, the sandbox and the terminal
    Doctor(Overrides),
    /// The MCP server of the scenario mcp-fanout
    #[command(hide = true)]
    ScenarioServices {
        seed: u64,
        #[arg(long)]
        list: bool,
    },
    /// Parses a PDF for `read` and `fetch`
    #[command(hide = true)]
    PdfPages { first: u64, most: usize },
    /// Accept what this project's settings, and your other agents', ask for
    Trust {
        /// Accept what these scenarios ask for instead: files, or folders of them
        scenarios: Vec<String>,
    },
    /// Serve an editor over the Agent Client Protocol
    Acp {
        #[command(flatten)]
        overrides: Overrides,
        /// No questions and no sandbox; deny rules still hold
        #[arg(long)]
        yolo: bool,
    },
    /// Add, list or remove MCP servers
    #[command(subcommand)]
    Mcp(mcp::Mcp),
    /// In a script that the model runs: find MCP tools, with their parameters
    Tools {
        /// Words to look for in names and descriptions
        query: Vec<String>,
    },
    /// In a script that the model runs: call an MCP tool and print its result
    Call {
        /// A name that `tiller tools` prints
        tool: String,
        /// A JSON object, or `-` to read one from stdin
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(hide = true)]
    Man,
}

/// The flags that change settings.
#[derive(Args, Default)]
struct Overrides {
    /// The model to use
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelRef>,
    /// Change any setting: a TOML value, or a bare word as a string. Repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Assignment>,
}

impl Overrides {
    fn assignments(&self) -> Vec<Assignment> {
        self.set.iter().cloned().chain(self.model.iter().map(Assignment::model)).collect()
    }

    fn layers(&self) -> Result<Layers> {
        crate::supplied::with_measures(&self.layers_for_agent()?)
    }

    /// Without the user's own measures, which an agent reads with its other files.
    fn layers_for_agent(&self) -> Result<Layers> {
        Places::find().and_then(|places| Layers::load(places, &self.assignments())).map_err(misuse)
    }
}

/// Wrong usage or configuration, which has an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Misuse(anyhow::Error);

fn misuse(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Misuse(error.into()).into()
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    dispatch(cli).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::from(128 + rustix::process::Signal::PIPE.as_raw() as u8);
        }
        print_stderr(&format!("{error:#}"));
        ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    let Some(command) = cli.command else { return cli.run.run() };
    match command {
        Command::Sessions(sessions) => sessions.run(),
        Command::Models(models) => models.run(),
        Command::Login(login) => login.run(),
        Command::Logout { service: None | Some(login::Service::Chatgpt) } => login::logout(),
        Command::Inspect(inspect) => inspect.run(),
        Command::Usage(usage) => usage.run(),
        Command::Watch { file } => watch::run(file),
        Command::Statusline(statusline) => Ok(statusline.run()),
        Command::Import(import) => import.run(),
        Command::Ab(ab) => ab.run(),
        Command::Doctor(overrides) => doctor::run(&overrides),
        Command::ScenarioServices { seed, list } => ab::scenario_services(seed, list),
        Command::PdfPages { first, most } => {
            crate::tools::print_pdf_pages(first, most).map(|()| ExitCode::SUCCESS)
        }
        Command::Trust { scenarios } => trust::run(&scenarios),
        Command::Acp { overrides, yolo } => block_on(crate::acp::run(overrides.assignments(), yolo)),
        Command::Demo => demo::run(),
        Command::Mcp(mcp) => mcp.run(),
        Command::Tools { query } => scripts::tools(&query),
        Command::Call { tool, arguments } => scripts::call(tool, arguments),
        Command::Man => {
            clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tiller", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let done = runtime.block_on(work);
    runtime.block_on(crate::provider::await_renewal());
    // A search or a name look-up that was abandoned must not hold up the exit.
    runtime.shutdown_background();
    done
}

/// Writes a line to stdout. A closed pipe is an error that ends the program quietly.
fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}
