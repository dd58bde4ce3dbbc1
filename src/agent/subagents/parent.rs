//! The parent's side: it starts sub-agents, logs their bills, passes their events on, and answers their calls.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::child::{Leash, NewChild};
use super::report::SubagentReport;
use super::role::Role;
use crate::agent::{Agent, Event, Flow};
use crate::message::ToolKind;
use crate::secrets::Secrets;
use crate::session::{Body, Entry, Level, Outcome, SubagentNews, ToolResult};
use crate::text::one_line;
use crate::tools::{Delegation, agent_spec};
use crate::workspace::Capture;

/// The call that started a sub-agent, and one of its events. `None` is the last.
type ChildEvent = (String, Option<Event>);

pub(in crate::agent) struct Children {
    pub events: UnboundedReceiver<ChildEvent>,
    outbox: UnboundedSender<ChildEvent>,
    /// The files that they have changed in this turn.
    pub changed: HashSet<String>,
    /// By call id.
    running: HashMap<String, Running>,
    leashes: Vec<Leash>,
    /// The calls that the user stopped while they waited for their turn.
    stopped: HashSet<String>,
}

struct Running {
    name: String,
    cancel: CancellationToken,
    entries: Vec<Arc<Entry>>,
    result: oneshot::Sender<ToolResult>,
}

impl Default for Children {
    fn default() -> Self {
        let (outbox, events) = mpsc::unbounded_channel();
        let (changed, running, leashes, stopped) = Default::default();
        Self { events, outbox, changed, running, leashes, stopped }
    }
}

impl Children {
    pub fn stop(&mut self, call_id: String) {
        match self.running.get(&call_id) {
            Some(child) => child.cancel.cancel(),
            None => _ = self.stopped.insert(call_id),
        }
    }
}

impl Agent {
    /// Has the tool's description name the types that files add.
    pub(in crate::agent) fn offer_agent_types(&mut self) {
        let mut spec = agent_spec(self.supplied.agent_types.values());
        if let Some(list) = Arc::make_mut(&mut spec.parameters).pointer_mut("/properties/type/description") {
            *list = self.redact(list.as_str().unwrap_or_default()).into();
        }
        if let Some(offered) = self.setup_inputs.tools.iter_mut().find(|tool| tool.kind == ToolKind::Delegate)
        {
            *offered = spec;
        }
    }

    pub(in crate::agent) fn start_subagent(&mut self, delegation: Delegation) -> Flow<()> {
        let Delegation { call_id, task, cancel, result } = delegation;
        let number = self.folds.ledger.subagents().all().len() + 1;
        // A number alone could come again, if a power cut took the end of this log.
        let log = format!("{number}-{:06x}", fastrand::u32(..1 << 24));
        let name = format!("{} {number}", task.agent_type);
        let NewChild { agent, leash, mut events } =
            match self.prepare_child(&call_id, &task.agent_type, &name, &log) {
                Ok(child) => child,
                Err(error) => {
                    _ = result.send(ToolResult::error(&call_id, format!("Not run: {error:#}.")));
                    return Ok(());
                }
            };
        let news = SubagentNews::Started { name: name.clone(), model: agent.model.name.clone(), log };
        self.log(Body::Subagent { call_id: call_id.clone(), news })?;

        let cancel = cancel.child_token();
        tokio::spawn(agent.run_task(task.prompt, cancel.clone()));
        self.children.leashes.retain(Leash::is_in_use);
        self.children.leashes.push(leash);
        self.children.running.insert(call_id.clone(), Running { name, cancel, entries: Vec::new(), result });
        let outbox = self.children.outbox.clone();
        tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                _ = outbox.send((call_id.clone(), Some(event)));
            }
            _ = outbox.send((call_id, None));
        });
        Ok(())
    }

    fn prepare_child(&mut self, call_id: &str, agent_type: &str, name: &str, log: &str) -> Result<NewChild> {
        anyhow::ensure!(
            !self.children.stopped.remove(call_id),
            "the user stopped it. Do not start it again unasked"
        );
        let steps = self.settings().max_iterations.get();
        anyhow::ensure!(
            self.family.has_subagent_steps(steps),
            "the sub-agents of this turn have used the {steps} steps that they share. Go on without one"
        );
        let types = &self.supplied.agent_types;
        let found = types.get(agent_type).with_context(|| {
            let names: Vec<_> = types.keys().map(String::as_str).collect();
            format!("there is no type {agent_type:?}. The types are: {}", names.join(", "))
        })?;
        let (role, notes) = Role::new(found, &self.model.name, self.settings());
        if !notes.is_empty() {
            self.remark_once(
                Level::Warning,
                &format!("the sub-agent {agent_type}: {}", one_line(&notes.join("; "), 600)),
            );
        }
        let child = self.make_child(name, role, self.writer.for_subagent(log));
        child.inspect_err(|error| {
            self.remark_once(Level::Warning, &format!("the sub-agent {agent_type} cannot start: {error:#}"))
        })
    }

    /// Gives each sub-agent the settings that are now in force.
    pub(in crate::agent) fn lead_subagents(&self) {
        for leash in self.children.leashes.iter().filter(|leash| leash.is_in_use()) {
            if let Err(error) = leash.follow(&self.layers) {
                self.remark(Level::Error, format!("the sub-agents cannot follow these settings: {error:#}"));
                self.work.cancel.cancel();
            }
        }
    }

    pub(in crate::agent) fn on_child_event(&mut self, (call_id, event): ChildEvent) {
        let logged = match event {
            Some(event) => self.pass_on(call_id, event),
            None => self.end_subagent(call_id),
        };
        self.work.stop_unless_logged(logged);
    }

    fn pass_on(&mut self, call_id: String, event: Event) -> Flow<()> {
        let Some(child) = self.children.running.get_mut(&call_id) else { return Ok(()) };
        let name = child.name.clone();
        match &event {
            Event::Remark(Level::Warning | Level::Error, text) => self.remark_once(Level::Warning, text),
            Event::Logged(entry) => {
                child.entries.push(entry.clone());
                self.log_subagent_bill(&call_id, entry)?;
                if let Body::ToolResult(result) = &entry.body {
                    self.children.changed.extend(result.changed_paths().map(str::to_owned));
                }
                if let Body::Remark { level: Level::Warning | Level::Error, text } = &entry.body {
                    self.log_remark(Level::Warning, format!("{name}: {text}"))?;
                }
            }
            _ => {}
        }
        self.emit(Event::Subagent { call_id, event: Box::new(event) });
        Ok(())
    }

    pub(super) fn log_subagent_bill(&mut self, call_id: &str, entry: &Entry) -> Flow<()> {
        let Body::Reply(reply) = &entry.body else { return Ok(()) };
        let Some(bill) = reply.bill else { return Ok(()) };
        let news = SubagentNews::Billed { reply: entry.id, model: reply.model.clone(), bill };
        self.log(Body::Subagent { call_id: call_id.to_owned(), news })
    }

    fn end_subagent(&mut self, call_id: String) -> Flow<()> {
        let Some(child) = self.children.running.remove(&call_id) else { return Ok(()) };
        let report = SubagentReport::of(&child.entries);
        let (outcome, result) = (&report.outcome, report.result(self.report_capture()));
        if !matches!(outcome, Outcome::Done | Outcome::Interrupted) {
            self.log_remark(Level::Warning, format!("{} did not finish: {outcome}", child.name))?;
        }
        self.log(Body::Subagent { call_id, news: report.news })?;
        _ = child.result.send(result);
        Ok(())
    }

    pub(super) fn report_capture(&self) -> Capture {
        Capture::new(self.shared.output_path(), Arc::new(Secrets::of(&self.layers)))
    }
}
