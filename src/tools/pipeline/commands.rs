//! Carrying out a shell command: where it runs, and what its result says.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};

use super::credentials::Credentials;
use super::invocation::{Caller, Invocation, NOT_RUN};
use super::sandboxing::{hint, permit_unprotected, sandbox_for, sealed_sandbox, supervisor_for};
use super::users_shell::Inheritance;
use super::watching::watched;
use crate::permission::{Access, Script, Verdict};
use crate::secrets::Secrets;
use crate::session::ToolResult;
use crate::settings::PermissionMode;
use crate::text::{duration, for_shell};
use crate::tools::action::ShellCommand;
use crate::tools::host_gate::HostGate;
use crate::tools::panics::contain;
use crate::tools::report::{Job, Report, Subject};
use crate::tools::shell::{
    EndedBy, Exit, JobCause, JobControl, JobStart, NewJob, Running, TimeLimit, Waited, misused_id, names_job,
};
use crate::workspace::{Capture, CommandRun, Ending, Launch, Lease, Located, Output, Sandbox, Streams};

pub struct PreparedCommand {
    asked: ShellCommand,
    cwd: PathBuf,
    /// The command as the rules and the user see it: behind a `cd`, if it runs in another folder.
    shown: String,
    script: Arc<Script>,
    /// The id, if all it does is `kill ID`.
    kills: Option<u32>,
    sandbox: Option<Sandbox>,
    /// That of `sandbox`, once it has been asked for.
    supervisor: Option<JoinHandle<Result<Lease>>>,
    /// What a rule covers, but the sandbox cannot protect.
    unprotected: Vec<PathBuf>,
    credentials: Credentials,
    /// Those of the call, and of any credentials that it was given.
    secrets: Arc<Secrets>,
    /// Whether the model asked to leave a sandbox that would otherwise hold it.
    leaves_sandbox: bool,
    /// Its sandbox stands in for the question that plan mode would ask.
    is_sealed: bool,
    /// The ports of the machine's localhost that it may reach.
    ports: Vec<u16>,
    /// Lines for the end of its result.
    notes: Vec<String>,
    to_background: watch::Receiver<()>,
}

impl PreparedCommand {
    pub async fn new(call: &Arc<Invocation>, asked: ShellCommand) -> Result<Self> {
        call.interruptible(move |call| Self::prepare(call, asked)).await
    }

    /// Blocks, to set the sandbox up.
    fn prepare(call: &Invocation, asked: ShellCommand) -> Result<Self> {
        let shared = call.shared();
        let places = shared.folders.current();
        let mut notes = Vec::new();
        if places.cwd != shared.places.cwd {
            notes.push(format!(
                "[The working folder is gone; commands now start in {}]",
                places.cwd.display()
            ));
        }
        let cwd = match &asked.cwd {
            Some(written) => Located::new(&places.cwd, written).real,
            None => places.cwd.clone(),
        };
        ensure!(cwd.is_dir(), "Not run: {} is not a folder.", cwd.display());
        let mut shown = asked.command.clone();
        let mut script = Script::parse(&shown);
        let kills = script.kills();
        if cwd != shared.places.cwd {
            let folder = cwd.strip_prefix(&shared.places.cwd).unwrap_or(&cwd).to_string_lossy();
            shown = format!("cd {}\n{shown}", shlex::try_quote(&folder)?);
            script = Script::parse(&shown);
        }

        let mut ports = call.rights().localhost_ports();
        let (mut sandbox, mut credentials) = (None, Credentials::default());
        let is_users = matches!(call.caller, Caller::User { .. });
        let is_planning = call.settings.permission_mode == PermissionMode::Plan;
        // No sandbox keeps a command from ending a job.
        let may_end_job = asked.command.contains("kill") && names_job(&asked.command, &shared.jobs);
        if is_planning
            && matches!(call.caller, Caller::Model)
            && !asked.unsandboxed
            && !may_end_job
            && !script.is_read_only()
        {
            credentials = Credentials::of(call, &Script::default());
            sandbox = sealed_sandbox(call, &places, &credentials);
        }
        let is_sealed = sandbox.is_some();
        if !is_sealed && !is_users && call.rights().to_leave_sandbox(&script) != Verdict::Allow {
            ports.extend(mem::take(&mut *shared.ports_for_next_command.lock()));
            credentials = Credentials::of(call, &script);
            sandbox = sandbox_for(call, &script, &places, &ports, &credentials);
        }
        // In plan mode, asking to leave leads only as far as the usual sandbox.
        let leaves_sandbox =
            sandbox.take_if(|sandbox| asked.unsandboxed && (!is_planning || sandbox.is_sealed)).is_some();
        let unprotected = sandbox.as_ref().map(Sandbox::unprotected).unwrap_or_default();
        let to_background = match call.caller {
            // A check that became a job would count as passed.
            Caller::Tiller(_) => watch::channel(()).1,
            _ => shared.jobs.background_requests(),
        };
        Ok(Self {
            asked,
            cwd,
            shown,
            script: script.into(),
            kills,
            sandbox,
            supervisor: None,
            unprotected,
            credentials,
            secrets: call.secrets.clone(),
            leaves_sandbox,
            is_sealed,
            ports,
            notes,
            to_background,
        })
    }

    pub fn access(&self) -> (Access, Subject) {
        let script = self.script.clone();
        let access = if self.leaves_sandbox {
            Access::UnsandboxedCommand(script)
        } else if self.is_sealed {
            Access::SealedCommand(script)
        } else {
            Access::Command { script, sandboxed: self.sandbox.is_some() }
        };
        (access, Subject::Command(self.shown.clone()))
    }

    pub fn needs_checkpoint(&self) -> bool {
        !self.script.is_read_only() && self.kills.is_none() && !self.is_sealed
    }

    /// Sets the sandbox up in the background, so that undo can look at the project meanwhile.
    pub fn start_sandbox(&mut self, call: &Arc<Invocation>) {
        self.supervisor = Some(self.find_supervisor(call));
    }

    fn find_supervisor(&self, call: &Arc<Invocation>) -> JoinHandle<Result<Lease>> {
        let (call, script, sandbox) = (call.clone(), self.script.clone(), self.sandbox.clone());
        spawn_blocking(move || contain(|| supervisor_for(&call, &script, sandbox)))
    }

    pub async fn run(mut self, call: &Arc<Invocation>) -> Result<ToolResult> {
        if let Some(id) = self.kills
            && call.shared().jobs.end(id, ender(call))
        {
            return Ok(ToolResult::text(format!("Ended job {id}.")));
        }
        let gate = call.gate(&self.shown, Access::Connect);
        self.open_credentials(call, &gate).await?;
        let sandbox = self.sandbox.clone();
        let work = async {
            let running = self.start(call, &gate).await.context("The command could not be started")?;
            match self.asked.background {
                true => self.start_job(call, running, self.capture(call), &gate, JobCause::Model).await,
                false => self.wait(call, running, &gate).await,
            }
        };
        let (mut result, put_back) = watched(call, sandbox.as_ref(), Box::pin(work)).await?;
        let misuse = misused_id(&self.asked.command, &call.shared().jobs);
        for note in self.notes.into_iter().chain(gate.notes()).chain(put_back).chain(misuse) {
            result.text += &format!("\n{note}");
        }
        Ok(result)
    }

    /// Once for a session or, with "always", for the project.
    pub async fn permit_unprotected(&self, call: &Invocation) -> Result<()> {
        match &self.sandbox {
            Some(sandbox) if !self.unprotected.is_empty() => {
                permit_unprotected(call, sandbox.kind, &self.unprotected).await
            }
            _ => Ok(()),
        }
    }

    /// Whether that question has settled that it may run.
    pub async fn permit_credentials(&self, call: &Invocation) -> Result<bool> {
        Ok(self.sandbox.is_some() && self.credentials.permit(call, &self.script, self.access().1).await?)
    }

    /// With what was granted, it needs another sandbox.
    async fn open_credentials(&mut self, call: &Arc<Invocation>, gate: &HostGate) -> Result<()> {
        if self.credentials.open(call, gate, &mut self.ports).await? {
            let (script, ports, credentials) =
                (self.script.clone(), self.ports.clone(), mem::take(&mut self.credentials));
            let sandbox;
            (sandbox, self.credentials) = call
                .blocking(move |call| {
                    let places = call.shared().folders.current();
                    Ok((
                        sandbox_for(call, &script, &places, &ports, &credentials)
                            .context("The sandbox is gone")?,
                        credentials,
                    ))
                })
                .await?;
            (self.sandbox, self.supervisor) = (Some(sandbox), None);
            self.secrets = call.search_secrets().await;
        }
        Ok(())
    }

    fn capture(&self, call: &Invocation) -> Capture {
        Capture::new(call.shared().output_path(), self.secrets.clone())
    }

    async fn start(&mut self, call: &Arc<Invocation>, gate: &Arc<HostGate>) -> Result<Running> {
        let shared = call.shared();
        let supervisor = self.supervisor.take().unwrap_or_else(|| self.find_supervisor(call)).await??;
        let inheriting = Inheritance::of(call, &self.asked.command, &self.script, &supervisor);
        let Inheritance { prelude, secrets, note } =
            call.cancel.run_until_cancelled(inheriting).await.context(NOT_RUN)??;
        self.secrets = secrets.unwrap_or(self.secrets.clone());
        self.notes.extend(note);
        let mut env = shared.env_file.environment(&call.secrets);
        env.extend(self.credentials.variables.iter().cloned());
        if let (Some(channel), Some(scripts)) = (&*shared.channel.lock(), &call.scripts) {
            env.extend(channel.admit(scripts.clone())?);
        }
        let mut job_ports = Vec::new();
        for (job, handle) in shared.jobs.running() {
            job_ports.extend(job.servers.iter().map(|server| (server.port(), handle.clone())));
        }
        let (mut command, mut streams) = (self.asked.command.clone(), Streams::default());
        if let Some(prelude) = prelude {
            command = prelude.attach(&mut streams)?;
        }
        if let Some(JobControl { functions, input }) =
            JobControl::serve(&self.asked.command, &shared.jobs, ender(call))?
        {
            command.insert_str(0, &functions);
            streams.input = Some(input);
        }
        env.extend(shared.network.prepare(&supervisor, gate.clone(), &self.ports, job_ports).await?);
        let launch = Launch { command, cwd: self.cwd.clone().into(), env };
        let process = call.blocking(move |_| Arc::clone(&supervisor).start(launch, streams)).await?;
        Running::new(process.handle, process.ending, process.output)
    }

    async fn wait(
        &mut self,
        call: &Invocation,
        running: Running,
        gate: &Arc<HostGate>,
    ) -> Result<ToolResult> {
        let show = |tail| call.owner.reporter.send(Report::Output { call_id: call.id.clone(), tail });
        let jobs = &call.shared().jobs;
        // A wait for a job would only make a second one.
        let is_wait = self.script.only_waits() && names_job(&self.asked.command, jobs);
        let becomes_job = self.asked.has_default_limit && jobs.keeps_slow_commands() && !is_wait;
        let limit = self.asked.time_limit.map(|limit| TimeLimit { limit, gate, becomes_job });
        let ended = match running
            .wait(self.capture(call), limit, &call.cancel, &mut self.to_background, show)
            .await
        {
            Ok(Waited::StillRunning(command, cause)) => {
                return self.start_job(call, command.0, command.1, gate, cause).await;
            }
            Ok(Waited::Ended(exit, output)) => Ok((exit, output)),
            Err(error) => Err(error),
        };
        gate.close();
        let (exit, output) = ended?;
        self.explain(call, &exit, &output.text, gate).await;
        let jobs: Vec<Job> = jobs.running().into_iter().map(|(job, _)| job).collect();
        Ok(ToolResult { waited: self.waits_for_job(&jobs), ..result(&exit, output) })
    }

    async fn start_job(
        &mut self,
        call: &Invocation,
        running: Running,
        capture: Capture,
        gate: &Arc<HostGate>,
        cause: JobCause,
    ) -> Result<ToolResult> {
        let (command, is_under_way) = (call.redact(&self.asked.command), cause != JobCause::Model);
        let new = NewJob { running, command, capture, gate: gate.clone(), is_under_way };
        let JobStart { job: Job { id, output, servers, .. }, first_output, ending } =
            call.shared().jobs.adopt(new).await?;
        let how = match cause {
            JobCause::Model => "Started".to_owned(),
            JobCause::User => "The user sent this to the background, as".to_owned(),
            JobCause::TimeLimit(limit) => format!("Not done after {}, so this goes on as", duration(limit)),
        };
        let mut lines = vec![match ending {
            Some(_) => format!("Job {id} ended at once. Its output is in {}", for_shell(&output)),
            None => {
                format!(
                    "{how} job {id}; end it with `kill {id}`, or `wait` for it. Its output goes to {}",
                    for_shell(&output)
                )
            }
        }];
        lines.extend(servers.iter().map(|server| format!("[For the user: {server}]")));
        let printed_lines = Some(lines.len()..lines.len() + first_output.lines().count());
        lines.extend(Some(first_output.clone()).filter(|text| !text.is_empty()));
        if let Some(ending) = ending {
            lines.push(Exit::Ended(ending).describe());
            self.explain(call, &Exit::Ended(ending), &first_output, gate).await;
        } else if let JobCause::TimeLimit(limit) = cause {
            self.explain(call, &Exit::TimedOut(limit), &first_output, gate).await;
        }
        let is_error = ending.is_some_and(|ending| ending != Ending::Exit(0));
        Ok(ToolResult { is_error, printed_lines, job: Some(id), ..ToolResult::text(lines.join("\n")) })
    }

    /// Notes what the sandbox may have had to do with how the command went.
    async fn explain(&mut self, call: &Invocation, exit: &Exit, output: &str, gate: &HostGate) {
        // One that only reads may well print the same words, from a log or from source code.
        let is_suspect =
            !self.script.is_read_only() || (matches!(exit, Exit::TimedOut(_)) && output.is_empty());
        let Some(sandbox) = &self.sandbox else { return };
        let attempt = CommandRun {
            output,
            failed: matches!(exit, Exit::Ended(_)) && !exit.succeeded(),
            timed_out: matches!(exit, Exit::TimedOut(_)),
            job_running: !call.shared().jobs.running().is_empty(),
        };
        if let Some(note) = self.credentials.hint(call, &self.script, &self.shown, &attempt) {
            self.notes.push(note);
        } else if is_suspect && gate.notes().is_empty() {
            // What the proxy saw is no guess, and the way on is a rule rather than leaving the sandbox.
            self.notes.extend(hint(call, sandbox, &attempt, &self.shown).await);
        }
    }

    fn waits_for_job(&self, jobs: &[Job]) -> bool {
        let command = &self.asked.command;
        let polls = command
            .split_whitespace()
            .any(|word| ["sleep", "curl", "kill", "wait", "ps", "pgrep"].contains(&word));
        let reads =
            |job: &Job| command.contains(&*job.output.file_name().unwrap_or_default().to_string_lossy());
        self.script.only_waits() && jobs.iter().any(|job| polls || reads(job))
    }
}

fn ender(call: &Invocation) -> EndedBy {
    if matches!(call.caller, Caller::User { .. }) { EndedBy::User } else { EndedBy::Model }
}

fn result(exit: &Exit, output: Output) -> ToolResult {
    let printed = output.text.trim_end().trim_start_matches('\n');
    let text = format!("{printed}\n{}", exit.describe());
    ToolResult {
        is_error: !exit.succeeded(),
        printed_lines: Some(0..printed.lines().count()),
        full_output: output.whole,
        ..ToolResult::text(text.trim_start_matches('\n'))
    }
}
