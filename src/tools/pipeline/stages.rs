//! The order of the stages: prepare, hooks, permit, log the intent, checkpoint, run, shape, hooks.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio::sync::oneshot;

use super::call_hooks;
use super::checkpoint::checkpointed;
use super::hook_batch::HookBatch;
use super::invocation::NOT_RUN;
use super::invocation::{Caller, Invocation};
use super::prepared::Prepared;
use crate::secrets::Secrets;
use crate::session::{Body, Intent, ToolResult};
use crate::settings::HookEvent;
use crate::tools::action::Task;
use crate::tools::action::{Action, RemoteScope};
use crate::tools::hooks::{Occasion, Ruling};
use crate::tools::panics::contain_async;
use crate::tools::report::Delegation;
use crate::tools::report::Report;
use crate::tools::shell::push_output;
use crate::workspace::Output;

/// Whatever happens, the result is safe to log and to send. `action` is an error if the call made no sense.
pub async fn run(mut call: Invocation, action: Result<Action>) -> ToolResult {
    // A task touches no file, and a race of threads would number sub-agents out of the order of their calls.
    if !matches!(action, Ok(Action::Delegate(_))) {
        call.secrets = call.search_secrets().await;
    }
    let may_make_secrets = matches!(action, Ok(Action::Execute(_)));
    let call = Arc::new(call);
    let (mut started, mut hooked, mut touched) = (None, Vec::new(), Vec::new());
    let outcome = contain_async(async {
        ensure!(!call.cancel.is_cancelled(), NOT_RUN);
        let prepared;
        (prepared, hooked) = call_hooks::before(&call, Prepared::new(&call, action?).await?).await?;
        prepared.permit(&call).await?;
        touched = prepared.touched();
        log_intent(&call).await?;
        started = Some(Instant::now());
        checkpoint_and_run(&call, prepared).await
    })
    .await;
    let secrets = if may_make_secrets { call.search_secrets().await } else { call.secrets.clone() };
    let result = shape(&call, &secrets, outcome, started);
    if result.is_error {
        return result;
    }
    for path in touched {
        call.owner.reporter.send(Report::Touched(path));
    }
    call_hooks::after(&call, hooked, result).await
}

/// The hooks of an event other than a call. Those at a turn's end often format, so undo covers them.
pub async fn run_hooks(call: Invocation, occasion: Occasion) -> Ruling {
    let (call, event) = (Arc::new(call), occasion.event);
    let Some(hooks) = HookBatch::new(&call, occasion, None) else { return Ruling::default() };
    match event {
        HookEvent::Stop | HookEvent::SubagentStop => {
            let (ruling, changed) = checkpointed(&call, async { Ok(hooks.run().await) }).await;
            if changed.total > 0 {
                call.owner.reporter.send(Report::HookContext { event, text: format!("It {changed}.") });
            }
            ruling.unwrap_or_default()
        }
        _ => hooks.run().await,
    }
}

/// Returns once the log says that the call runs.
async fn log_intent(call: &Invocation) -> Result<()> {
    let entry = match &call.caller {
        Caller::Model => Body::ToolStarted { call_id: call.id.clone() },
        Caller::Script { arguments } => Body::Intent(Intent::ScriptCall {
            script: call.id.clone(),
            name: call.tool.clone(),
            arguments: call.redact(arguments),
        }),
        Caller::Tiller(intent) => Body::Intent(intent.clone()),
        Caller::User { command } => Body::Intent(Intent::Shell { command: call.redact(command) }),
    };
    let (logged, confirmation) = oneshot::channel();
    call.owner.reporter.send(Report::Starting { entry, logged });
    let confirmed = call.cancel.run_until_cancelled(confirmation).await.context(NOT_RUN)?;
    confirmed.ok().context("Not run: the session's log could not be written.")
}

async fn checkpoint_and_run(call: &Arc<Invocation>, prepared: Prepared) -> Result<ToolResult> {
    match prepared {
        Prepared::Read(read) => read.run(call).await,
        Prepared::Edit(edit) => edit.save(call).await,
        Prepared::Command(mut command) if command.needs_checkpoint() => {
            command.start_sandbox(call);
            with_changes(call, command.run(call)).await
        }
        Prepared::Command(command) => command.run(call).await,
        Prepared::Fetch(fetch) => fetch.run(call).await,
        Prepared::Delegate(task) => delegate(call, task).await,
        Prepared::Remote(remote) => {
            let running =
                (remote.run)(RemoteScope { cancel: call.cancel.clone(), takes_images: call.takes_images });
            match call.caller {
                // The script's own command has the checkpoint, and the result does not enter the context.
                Caller::Script { .. } => running.await,
                Caller::Model | Caller::Tiller(_) | Caller::User { .. } => {
                    capped(call, with_changes(call, running).await).await
                }
            }
        }
    }
}

/// The sub-agent watches the call's token itself, so that what it had comes back after an interrupt.
async fn delegate(call: &Invocation, task: Task) -> Result<ToolResult> {
    let (result, ended) = oneshot::channel();
    let delegation = Delegation { call_id: call.id.clone(), task, cancel: call.cancel.clone(), result };
    call.owner.reporter.send(Report::Delegate(delegation));
    ended.await.ok().context("The sub-agent's report was lost, since the session's log could not be written.")
}

async fn with_changes(
    call: &Invocation,
    work: impl Future<Output = Result<ToolResult>>,
) -> Result<ToolResult> {
    let (outcome, changed) = checkpointed(call, work).await;
    outcome.map(|result| ToolResult { changed: (changed.total > 0).then_some(changed), ..result })
}

/// Treats a result or an error like a command's output: no escape codes, and only the head and tail of a long one.
async fn capped(call: &Invocation, outcome: Result<ToolResult>) -> Result<ToolResult> {
    let result = outcome.unwrap_or_else(|error| ToolResult::error(&call.id, format!("{error:#}")));
    let Output { text, whole } = push_output(call.capture(), result.text.into_bytes()).await?.finish();
    Ok(ToolResult { text, full_output: whole, ..result })
}

fn shape(
    call: &Invocation,
    secrets: &Secrets,
    outcome: Result<ToolResult>,
    started: Option<Instant>,
) -> ToolResult {
    let result = outcome.unwrap_or_else(|error| ToolResult::error(&call.id, format!("{error:#}")));
    ToolResult {
        call_id: call.id.clone(),
        text: secrets.redact(&result.text).into_owned(),
        diff: result.diff.map(|diff| secrets.redact(&diff).into_owned()),
        changed: result.changed.map(|mut changed| {
            changed.diff = secrets.redact(&changed.diff).into_owned();
            changed
        }),
        duration_ms: started.map_or(0, |started| started.elapsed().as_millis() as u64),
        ..result
    }
}
