//! The hooks before and after a call.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::changes::FileChange;
use super::checkpoint::checkpointed;
use super::hook_batch::HookBatch;
use super::invocation::{Caller, Invocation, NOT_RUN};
use super::prepared::Prepared;
use crate::permission::Access;
use crate::session::{ChangedFiles, Intent, SeenFile, ToolResult};
use crate::settings::{HookEvent, PATCH_TOOL};
use crate::text::one_line;
use crate::tools::arguments::Arguments;
use crate::tools::hooks::{
    Advice, FileUse, Occasion, foreign_call, foreign_change, foreign_response, own_arguments,
};
use crate::tools::report::Report;
use crate::tools::seen::seen_as;
use crate::workspace::{Located, is_binary, read_existing};

/// A call as hooks see it. A patch is one for each of its files.
pub struct Hooked {
    names: Vec<String>,
    input: Value,
    access: Option<Access>,
    change: Option<FileUse>,
}

impl Hooked {
    fn all(call: &Invocation, arguments: &Arguments, prepared: &Prepared) -> Vec<Self> {
        let of_change =
            |change: &FileChange| FileUse::Change { old: change.old.clone(), new: change.new.clone() };
        if let (PATCH_TOOL, Prepared::Edit(edit)) = (call.tool.as_str(), prepared) {
            let each = edit.files().iter().map(|change| {
                let (names, input) =
                    foreign_change(&change.file.real, change.old.as_deref(), change.new.as_deref());
                let access = Some(Access::Change(change.file.clone()));
                Self { names, input, access, change: Some(of_change(change)) }
            });
            return each.collect();
        }
        let (mut names, input) = foreign_call(&call.tool, arguments, &call.shared().places.cwd);
        if let Prepared::Remote(remote) = prepared {
            names.clone_from(&remote.names);
        }
        let change = match prepared {
            Prepared::Edit(edit) => edit.files().first().map(of_change),
            _ => None,
        };
        vec![Self { names, input, access: prepared.access(call), change }]
    }

    /// Only for a hook that matches, since it may read a file and work out a diff.
    async fn response(&mut self, call: &Arc<Invocation>, result: &ToolResult) -> Result<Value> {
        let (input, result, change) = (self.input.clone(), result.clone(), self.change.take());
        let read = result.seen.as_ref().map(|seen| seen.path.clone());
        let respond = move |_: &Invocation| {
            let text = || read_existing(&read?).ok()?.filter(|bytes| !is_binary(bytes)).map(FileUse::Read);
            Ok(foreign_response(&input, &result, change.or_else(text)))
        };
        call.blocking(respond).await
    }

    fn hooks(&self, call: &Arc<Invocation>, event: HookEvent) -> Option<HookBatch> {
        let fields =
            json!({ "tool_name": self.names.first(), "tool_input": self.input, "tool_use_id": call.id });
        HookBatch::new(call, Occasion { event, names: self.names.clone(), fields }, self.access.as_ref())
    }
}

/// Returns the call as the hooks leave it, which the rules have yet to judge.
pub async fn before(call: &Arc<Invocation>, mut prepared: Prepared) -> Result<(Prepared, Vec<Hooked>)> {
    if !call.settings.hooks.is_empty() {
        let note = |call: &Invocation| {
            call.shared().build_files.note(&call.settings);
            Ok(())
        };
        call.blocking(note).await?;
    }
    let has_hooks = [HookEvent::PreToolUse, HookEvent::PostToolUse]
        .iter()
        .any(|event| call.settings.hooks.contains_key(event));
    let Some((tool, arguments)) = call.request.as_ref().filter(|_| has_hooks) else {
        return Ok((prepared, Vec::new()));
    };
    let mut hooked = Hooked::all(call, arguments, &prepared);
    let (mut advice, mut input) = (Vec::new(), None);
    for one in &hooked {
        let Some(hooks) = one.hooks(call, HookEvent::PreToolUse) else {
            advice.push(None);
            continue;
        };
        let ruling = hooks.run().await;
        if let Some(reason) = ruling.objection().or(ruling.stop) {
            bail!("Refused by the user's hook: {reason}");
        }
        ensure!(!call.cancel.is_cancelled(), NOT_RUN);
        advice.push(ruling.advice);
        input = ruling.input.or(input);
    }
    // One file's hook cannot allow the others.
    let is_unanimous = advice.iter().all(Option::is_some);
    if let Some(advice) =
        advice.into_iter().flatten().max().filter(|advice| is_unanimous || *advice != Advice::Allow)
    {
        _ = call.advice.set(advice);
    }
    if let Some(input) = input.filter(|input| hooked.iter().any(|one| one.input.as_object() != Some(input))) {
        ensure!(
            call.tool != PATCH_TOOL,
            "Not run: the user's hook changed this call, which it cannot do for a patch."
        );
        let arguments = own_arguments(&call.tool, input);
        let action = tool.plan(arguments.clone()).context("Not run, as the user's hook changed it")?;
        prepared = Prepared::new(call, action).await?;
        hooked = Hooked::all(call, &arguments, &prepared);
        let shown = one_line(&call.redact(&Value::from(arguments).to_string()), 300);
        call.owner
            .reporter
            .send(Report::Warning(format!("a hook changed this call of {} to {shown}", call.tool)));
    }
    Ok((prepared, hooked))
}

/// For a call that has succeeded. What the hooks change in the project is covered by undo.
pub async fn after(call: &Arc<Invocation>, hooked: Vec<Hooked>, mut result: ToolResult) -> ToolResult {
    // It is part of a prompt, and only the guards before it have a say.
    if matches!(call.caller, Caller::Tiller(Intent::Inline { .. })) {
        return result;
    }
    for mut one in hooked {
        let Some(mut hooks) = one.hooks(call, HookEvent::PostToolUse) else { continue };
        hooks.tell("tool_response", one.response(call, &result).await.unwrap_or_default());
        hooks.tell("duration_ms", result.duration_ms.into());
        let file = match &one.access {
            Some(Access::Change(file)) => Some(file),
            _ => None,
        };
        let before = as_it_is(call, file).await;
        let (ruling, changed) = match call.caller {
            // The script's own command has the checkpoint.
            Caller::Script { .. } => (Ok(hooks.run().await), ChangedFiles::default()),
            _ => checkpointed(call, async { Ok(hooks.run().await) }).await,
        };
        let ruling = ruling.unwrap_or_default();
        if let Some(text) = ruling.objection() {
            call.owner.reporter.send(Report::HookContext { event: HookEvent::PostToolUse, text });
        }
        if let Some(text) = ruling.output {
            result = ToolResult { text, printed_lines: None, ..result };
        }
        // Undo does not see an ignored file, or one outside the project.
        let now = as_it_is(call, file).await;
        if changed.total > 0 {
            result.text += &format!("\nA hook then {changed}.");
        } else if let Some(file) = file.filter(|_| now != before) {
            result.text += &format!("\nA hook then changed {}.", file.shown);
        }
    }
    follow_formatter(call, &mut result).await;
    result
}

async fn as_it_is(call: &Arc<Invocation>, file: Option<&Located>) -> Option<SeenFile> {
    let file = file?.clone();
    call.blocking(move |_| Ok(read_existing(&file.real)?.map(|bytes| seen_as(&file, &bytes)))).await.ok()?
}

/// What a hook makes of the model's own change is no news that it has to read before the next one.
async fn follow_formatter(call: &Arc<Invocation>, result: &mut ToolResult) {
    if result.diff.is_none() || !call.settings.hooks.contains_key(&HookEvent::PostToolUse) {
        return;
    }
    for seen in result.seen.iter_mut().chain(&mut result.also_seen) {
        if let Some(now) = as_it_is(call, Some(&Located::new(&seen.path, ""))).await {
            seen.hash = now.hash;
        }
    }
}
