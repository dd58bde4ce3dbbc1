//! Running the hooks of one occasion side by side.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::invocation::Invocation;
use super::sandboxing::{sandbox_for, supervisor_for};
use super::watching::watched;
use crate::permission::{Access, Rights, Script, Verdict};
use crate::settings::{Hook, HookEvent, PermissionMode, Permissions, Rule, Settings};
use crate::text::{one_line, strip_escapes};
use crate::tools::approvals::Refusal;
use crate::tools::hooks::{Changed, Occasion, Printed, Ruling, Unstarted, agent_type_names, run_process};
use crate::tools::report::{Report, Subject};
use crate::tools::shell::{ENV_FILE, EnvFile, environment};
use crate::workspace::{Launch, Sandbox};

pub struct HookBatch {
    call: Arc<Invocation>,
    occasion: Occasion,
    hooks: Vec<Hook>,
}

impl HookBatch {
    /// `None` if no hook matches. `access` is what a tool's call would touch.
    pub fn new(call: &Arc<Invocation>, occasion: Occasion, access: Option<&Access>) -> Option<Self> {
        let names: Vec<_> = occasion.names.iter().map(String::as_str).collect();
        let mut hooks: Vec<Hook> = Vec::new();
        for hook in call.settings.hooks.get(&occasion.event)?.iter().filter(|hook| hook.matches(&names)) {
            let applies = hook
                .only_if
                .as_ref()
                .is_none_or(|rule| access.is_some_and(|access| covers(rule, access, call)));
            if applies && !hooks.iter().any(|known| known.command == hook.command) {
                hooks.push(hook.clone());
            }
        }
        (!hooks.is_empty()).then(|| Self { call: call.clone(), occasion, hooks })
    }

    /// Adds a field to what the hooks read.
    pub fn tell(&mut self, field: &str, value: Value) {
        self.occasion.fields[field] = value;
    }

    /// What is meant for the user or the model is reported on the way. An interrupt leaves the ruling empty.
    pub async fn run(self) -> Ruling {
        let (background, awaited) = self.hooks.iter().cloned().partition::<Vec<_>, _>(|hook| hook.is_async);
        if !background.is_empty() {
            let run = Self { call: self.call.clone(), occasion: self.occasion.clone(), hooks: background };
            tokio::spawn(async move { run.gather().await });
        }
        let run = Self { hooks: awaited, ..self };
        let ruling = run.call.cancel.run_until_cancelled(run.gather()).await.unwrap_or_default();
        // A turn that is ending anyway just ends.
        if let Some(reason) = &ruling.stop {
            let reason = format!("a {} hook ended the turn: {reason}", run.occasion.event);
            let is_ending = matches!(
                run.occasion.event,
                HookEvent::Stop | HookEvent::SubagentStop | HookEvent::SessionEnd
            );
            run.call.owner.reporter.send(if is_ending {
                Report::Warning(reason)
            } else {
                Report::StopTurn(reason)
            });
        }
        ruling
    }

    async fn gather(&self) -> Ruling {
        let Self { call, occasion: Occasion { event, .. }, hooks } = self;
        let (input, mut ruling) = (self.input(), Ruling::default());
        let name = |hook: &Hook| format!("the {event} hook `{}`", one_line(&hook.command, 60));
        let mut running = Vec::new();
        for hook in hooks {
            match call.settings.pins.get(&hook.command).into_iter().flatten().find(|pin| !pin.holds()) {
                None => running.push(async { (name(hook), self.start(hook, &name(hook), &input).await) }),
                Some(pin) => {
                    let file = call.owner.shared.places.label(&pin.path);
                    let why = format!(
                        "{} did not run, since {file} has changed; the user can review it with /trust",
                        name(hook)
                    );
                    ruling.did_not_run(*event, why);
                }
            }
        }
        for (name, printed) in join_all(running).await {
            match printed {
                Ok(printed) => ruling.take(*event, &name, printed),
                Err(error) if error.is::<Unstarted>() => {
                    ruling.did_not_run(*event, format!("{name} failed: {error:#}"))
                }
                Err(error) => ruling.messages.push(format!("{name} failed: {error:#}")),
            }
        }
        let texts = ruling.objections.iter_mut().chain(&mut ruling.context).chain(&mut ruling.output);
        for text in texts {
            *text = call.cap_text(std::mem::take(text)).await;
        }
        for text in ruling.messages.iter_mut().chain(&mut ruling.stop) {
            *text = one_line(&call.redact(&strip_escapes(text)), 2000);
        }
        for message in &ruling.messages {
            call.owner.reporter.send(Report::Warning(message.clone()));
        }
        // What was meant for a prompt that is dropped goes with it.
        let is_dropped = *event == HookEvent::UserPromptSubmit && !ruling.objections.is_empty();
        for text in ruling.context.iter().filter(|text| !text.trim().is_empty() && !is_dropped) {
            call.owner.reporter.send(Report::HookContext { event: *event, text: text.clone() });
        }
        ruling
    }

    /// `None`, unless the hook would run a build file that has changed and the user does not allow that.
    async fn sandbox(&self, hook: &Hook, name: &str) -> Result<Option<Sandbox>> {
        let (call, command) = (&self.call, hook.command.clone());
        let changed = call.blocking(move |call| {
            call.shared().build_files.note(&call.settings);
            Ok(call.shared().build_files.changed(&command))
        });
        let Some(changed) = changed.await? else { return Ok(None) };
        let files = changed.files.join(", ");
        let is_allowed = call.shared().yolo || self.ask(hook, name, changed).await?;
        if is_allowed {
            return Ok(None);
        }
        // In the sandbox it would still decide by what the model wrote.
        ensure!(
            !self.is_guard(hook),
            "{files} has changed; the user can allow that on the full screen, or put it back"
        );
        let script = Script::parse(&hook.command);
        let sandbox = call
            .blocking(move |call| {
                Ok(sandbox_for(call, &script, &call.shared().places, &[], &Credentials::of(call, &script)))
            })
            .await?;
        sandbox
            .with_context(|| format!("{files} has changed, and there is no sandbox to run it in"))
            .map(Some)
    }

    fn is_guard(&self, hook: &Hook) -> bool {
        self.occasion.event == HookEvent::PreToolUse && !hook.is_async
    }

    /// Once for each content of the files, but a guard's no stops only one call. At the session's end nobody is
    /// there to answer.
    async fn ask(&self, hook: &Hook, name: &str, changed: Changed) -> Result<bool> {
        let is_guard = self.is_guard(hook);
        if (changed.is_refused && !is_guard) || self.occasion.event == HookEvent::SessionEnd {
            return Ok(false);
        }
        let files = changed.files.join(", ");
        let otherwise = if is_guard { "the call is refused" } else { "it runs inside" };
        let reason = format!(
            "{files} has changed, and {name} would run it outside the sandbox. Without your yes, {otherwise}."
        );
        let answer = self
            .call
            .permit(Access::Risk { reason, rule: None }, Subject::Command(hook.command.clone()))
            .await;
        let (command, is_allowed) = (hook.command.clone(), answer.is_ok());
        if !matches!(answer, Err(Refusal::Interrupted | Refusal::Withdrawn)) {
            let record = move |call: &Invocation| {
                call.shared().build_files.record_answer(&command, changed, is_allowed);
                Ok(())
            };
            self.call.blocking(record).await?;
        }
        Ok(is_allowed)
    }

    async fn start(&self, hook: &Hook, name: &str, input: &str) -> Result<Printed> {
        let sandbox = self.sandbox(hook, name).await.context(Unstarted)?;
        let shared = &self.call.owner.shared;
        let folder = shared.places.claude_root();
        let mut env = environment(&self.call.secrets);
        env.push(("CLAUDE_PROJECT_DIR".into(), folder.into()));
        let is_start = self.occasion.event == HookEvent::SessionStart;
        let env_file =
            is_start.then(|| EnvFile::blank(&shared.session.folder)).transpose().context(Unstarted)?;
        env.extend(env_file.iter().map(|file| (ENV_FILE.into(), file.path().into())));
        let launch = Launch { command: hook.command.clone(), cwd: folder.into(), env };
        let (call, confined) = (self.call.clone(), sandbox.clone());
        let supervisor = move || supervisor_for(&call, &Script::default(), confined);
        let running = run_process(supervisor, launch, input, hook.time_limit(self.occasion.event));
        let printed = match sandbox {
            Some(sandbox) => watched(&self.call, Some(&sandbox), Box::pin(running)).await?.0,
            None => running.await?,
        };
        if let Some(file) = env_file {
            shared.env_file.take(file, &shared.places);
        }
        Ok(printed)
    }

    fn input(&self) -> String {
        let (shared, mut input) = (&self.call.owner.shared, self.occasion.fields.clone());
        input["hook_event_name"] = json!(self.occasion.event);
        input["session_id"] = json!(shared.session.id);
        input["transcript_path"] = json!(shared.session.log.to_string_lossy());
        input["cwd"] = json!(shared.places.cwd.to_string_lossy());
        input["permission_mode"] = json!(match self.call.settings.permission_mode {
            PermissionMode::Plan => "plan",
            _ if shared.yolo => "bypassPermissions",
            PermissionMode::Ask => "default",
            PermissionMode::Auto => "acceptEdits",
        });
        if let Some(subagent) = &self.call.owner.subagent {
            input["agent_id"] = json!(subagent.name);
            input["agent_type"] = json!(agent_type_names(&subagent.agent_type.name).first());
        }
        input.to_string()
    }
}

/// Whether the rule would stop the call, were it the only one and a deny rule.
fn covers(rule: &Rule, access: &Access, call: &Invocation) -> bool {
    let settings = Settings {
        permissions: Permissions { deny: vec![rule.clone()], ..Permissions::default() },
        ..Settings::default()
    };
    matches!(
        Rights { settings: &settings, places: &call.owner.shared.places, yolo: true }.judge(access),
        Verdict::Deny(_)
    )
}
