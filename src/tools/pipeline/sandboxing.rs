//! Choosing a command's sandbox, and telling the model when the sandbox may have been in its way.

use std::borrow::Cow;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use super::credentials::Credentials;
use super::invocation::Invocation;
use crate::permission::{Access, DeniedFiles, Rights, Script};
use crate::settings::{PermissionMode, Places, Rule, Settings};
use crate::tools::mcp::Channel;
use crate::tools::report::{Report, Subject};
use crate::workspace::{
    CommandRun, Destination, Exceptions, Host, Lease, Sandbox, SandboxKind, System, refused_localhost_port,
};

/// In the data folder, once the user has been told how to get bubblewrap.
const ADVISED: &str = "advised-bubblewrap";

/// Blocks. `ports` are those of the machine's localhost that it may reach.
pub fn sandbox_for(
    call: &Invocation,
    script: &Script,
    places: &Places,
    ports: &[u16],
    credentials: &Credentials,
) -> Option<Sandbox> {
    let mut settings = Cow::Borrowed(&*call.settings);
    if settings.permission_mode == PermissionMode::Plan && !script.is_read_only() {
        // It runs only if the user approves, and a test run has to write its build.
        settings.to_mut().permission_mode = PermissionMode::Ask;
    }
    let mut exceptions = credentials.exceptions(call);
    if settings.permission_mode != PermissionMode::Plan {
        Sandbox::create_hooks_folders(places);
        exceptions.ports = ports.to_vec();
        exceptions.sockets.extend(call.shared().channel.lock().as_ref().map(Channel::socket));
        exceptions.saves_git_config = script.saves_git_config();
    }
    with_rules(call, places, &settings, exceptions)
}

/// In plan mode, the sandbox in which any command may run, if there can be one. Blocks.
pub fn sealed_sandbox(call: &Invocation, places: &Places, credentials: &Credentials) -> Option<Sandbox> {
    with_rules(call, places, &call.settings, credentials.exceptions(call))
        .filter(|sandbox| sandbox.is_sealed && sandbox.keeps_project(places))
}

fn with_rules(
    call: &Invocation,
    places: &Places,
    settings: &Settings,
    exceptions: Exceptions,
) -> Option<Sandbox> {
    let shared = call.shared();
    let choice = shared.processes.choice(places, &call.settings);
    let kind = choice.kind?;
    if let Some(advice) = choice.advice()
        && File::create_new(places.data.join(ADVISED)).is_ok()
    {
        call.owner.reporter.send(Report::Warning(advice));
    }
    let DeniedFiles { hidden, tracked, exposed, read_only, gaps } =
        Rights { places, ..call.rights() }.denied_files();
    for gap in gaps.into_iter().filter(|gap| shared.gaps_told.lock().insert(gap.clone())) {
        call.owner.reporter.send(Report::Warning(gap));
    }
    Some(Sandbox::new(
        kind,
        places,
        settings,
        &Exceptions { hidden, tracked, exposed, read_only, ..exceptions },
    ))
}

/// Asks whether commands may run although the sandbox cannot protect these files.
pub async fn permit_unprotected(call: &Invocation, kind: SandboxKind, files: &[PathBuf]) -> Result<()> {
    // Held, so that sub-agents do not all ask.
    let mut is_accepted = call.shared().accepts_unprotected.lock().await;
    if !*is_accepted {
        let names: Vec<_> = files.iter().map(|file| call.shared().places.label(file)).collect();
        let reason = match kind {
            SandboxKind::Landlock => {
                "Landlock cannot hold your deny rules for these files, so any command could reach them. Bubblewrap can."
            }
            SandboxKind::Bubblewrap | SandboxKind::Seatbelt => {
                "These hold too many files for the sandbox to protect, so any command could reach some of them."
            }
        };
        let risk = Access::Risk { reason: reason.to_owned(), rule: Some(Rule::UNPROTECTED) };
        call.permit(risk, Subject::Text(names.join(", "))).await?;
        *is_accepted = true;
    }
    Ok(())
}

/// Blocks, to set the sandbox up.
pub fn supervisor_for(call: &Invocation, script: &Script, sandbox: Option<Sandbox>) -> Result<Lease> {
    let shared = call.shared();
    let Some(sandbox) = sandbox else { return shared.processes.unsandboxed() };
    shared.processes.sandboxed(sandbox, &shared.places, &script.written_files(&shared.places.cwd))
}

/// A line for the result, if the attempt looks as though the sandbox stopped it.
pub async fn hint(
    call: &Invocation,
    sandbox: &Sandbox,
    attempt: &CommandRun<'_>,
    command: &str,
) -> Option<String> {
    if attempt.failed
        && sandbox.has_private_loopback()
        && !sandbox.is_sealed
        && let Some(port) = refused_machine_port(call, attempt.output, command)
    {
        return Some(ask_for_port(call, port, command).await);
    }
    sandbox.hint(attempt)
}

/// A connection to the sandbox's own localhost passes no proxy, so it is only seen to fail afterwards.
fn refused_machine_port(call: &Invocation, output: &str, command: &str) -> Option<u16> {
    let mut in_reach = call.rights().localhost_ports();
    for (job, handle) in call.shared().jobs.running() {
        if handle.supervisor.has_private_loopback() {
            in_reach.extend(job.servers.iter().map(|server| server.port()));
        }
    }
    let is_machines = |port| !in_reach.contains(&port) && Host::has_listener(port);
    refused_localhost_port(output, command, &call.shared().places.project, is_machines)
}

async fn ask_for_port(call: &Invocation, port: u16, command: &str) -> String {
    let destination = Destination::localhost(port);
    let subject = Subject::Connection { to: destination.to_string(), asker: command.to_owned() };
    let fact = format!("Port {port} is open on the user's machine, but the sandbox has its own localhost");
    match call.permit(Access::Connect(destination), subject).await {
        Ok(()) => {
            call.shared().ports_for_next_command.lock().push(port);
            format!("[{fact}. The user has now allowed it: run the part that failed again.]")
        }
        Err(refusal) => format!("[{fact}. It stays closed: {}.]", refusal.why()),
    }
}
