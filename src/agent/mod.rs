//! The agent: one task that takes commands, runs turns and writes the log.

mod archive;
mod calls;
mod cap;
mod check;
mod commands;
mod compaction;
mod effort;
mod environment;
mod family;
mod folds;
mod guidance;
mod hooks;
mod inline;
mod instructions;
mod keep_warm;
mod model;
mod open;
mod protocol;
mod questions;
mod real_calls;
mod recovery;
mod request;
mod rules;
mod sending;
mod servers;
mod settings;
mod shifts;
mod side_question;
mod state;
mod subagents;
mod turn;
mod undo;

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::task::JoinError;

pub use crate::provider::Delta;
pub use cap::SharedCap;
pub use open::{Handle, Launch, OpenError, open};
pub use protocol::{Activity, Command, Event, IdleCommand, State};

use crate::context::SetupInputs;
use crate::secrets::Secrets;
use crate::session::{Body, Cause, Change, EntryId, Level, Outcome, Rewrite, Writer};
use crate::settings::{Layers, Settings};
use crate::supplied::Supplied;
use crate::tools::{Report, ServerStatus, Shared, Toolbox};
use folds::Folds;
use state::{FrontEnd, LastSent, Pending, Work};

/// The early end of a turn travels as an error.
type Flow<T> = Result<T, Outcome>;

impl From<anyhow::Error> for Outcome {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl From<JoinError> for Outcome {
    fn from(error: JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}

struct Agent {
    writer: Writer,
    folds: Folds,
    layers: Layers,
    /// The settings in force, for calls that are already running.
    live_settings: watch::Sender<Arc<Settings>>,
    supplied: Arc<Supplied>,
    setup_inputs: SetupInputs,
    model: model::Model,
    /// The one before it. Two that take turns keep their connections, and what their servers have said.
    former_model: Option<model::Model>,
    sent: LastSent,

    shared: Arc<Shared>,
    toolbox: Toolbox,
    reports: UnboundedReceiver<Report>,
    servers: Vec<ServerStatus>,

    front_end: FrontEnd,
    work: Work,
    pending: Pending,
    questions: questions::Questions,
    side_questions: side_question::SideQuestions,

    family: Arc<family::Family>,
    /// Only a sub-agent has one.
    parent: Option<subagents::ParentLink>,
    children: subagents::Children,
}

impl Agent {
    async fn run(mut self) {
        self.start_servers();
        while !self.front_end.has_gone {
            self.work = Work::default();
            let settled = self.settle_guidance().await;
            self.report_failure(settled);
            if self.front_end.is_interactive && std::mem::take(&mut self.front_end.is_stale) {
                self.probe_sandbox_and_model().await;
            } else if let Some(command) = self.pending.commands.pop_front() {
                self.perform(command).await;
            } else if !self.pending.messages.is_empty() {
                self.run_turn().await;
            } else {
                self.idle().await;
            }
        }
        self.end_side_questions().await;
        self.run_end_hooks().await;
        self.end_processes();
        self.shared.undo.close().await;
        // Freeing a long session would hold the screen.
        let folds = std::mem::take(&mut self.folds);
        tokio::task::spawn_blocking(move || drop(folds));
    }

    async fn idle(&mut self) {
        let applied = self.apply_pending_rewrites();
        self.report_failure(applied);
        let ping = keep_warm::sleep_until(self.next_ping());
        tokio::select! {
            () = ping => {
                let pinged = self.ping().await;
                self.report_failure(pinged);
            }
            command = self.front_end.commands.recv() => match command {
                Some(Command::Prompt(message)) => self.pending.messages.push(message),
                command => self.on_command(command),
            },
            Some(report) = self.reports.recv() => self.on_report(report),
            Some(answered) = self.side_questions.running.join_next() => self.on_side_answer(answered),
        }
    }

    /// Waits for `work` while it serves commands and the tools' reports. The work watches `cancel` itself.
    async fn serve_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let done = loop {
            tokio::select! {
                biased;
                command = self.front_end.commands.recv(), if !self.front_end.has_gone => self.on_command(command),
                Some(report) = self.reports.recv() => self.on_report(report),
                Some(event) = self.children.events.recv() => self.on_child_event(event),
                Some(answered) = self.side_questions.running.join_next() => self.on_side_answer(answered),
                done = &mut work => break done,
            }
        };
        while let Ok(report) = self.reports.try_recv() {
            self.on_report(report);
        }
        done
    }

    /// Like [`Self::serve_during`], for work that can simply be dropped.
    async fn serve_until_cancelled<T>(&mut self, work: impl Future<Output = T>) -> Flow<T> {
        let cancel = self.work.cancel.clone();
        let done = self.serve_during(cancel.run_until_cancelled(work)).await;
        self.work.check()?;
        done.ok_or(Outcome::Interrupted)
    }

    fn log(&mut self, body: Body) -> Flow<()> {
        self.log_with_id(body).map(drop)
    }

    fn log_with_id(&mut self, body: Body) -> Flow<EntryId> {
        let entry = self.writer.append(body)?;
        self.folds.apply(&entry);
        self.family.purse.lock().note(&entry);
        self.emit(Event::Logged(entry.clone()));
        Ok(entry.id)
    }

    fn rewrite(&mut self, cause: Cause, change: Change) -> Flow<()> {
        self.log_rewrite(Rewrite::new(cause, change))
    }

    fn log_remark(&mut self, level: Level, text: impl Into<String>) -> Flow<()> {
        self.log(Body::Remark { level, text: text.into() })
    }

    /// Like [`Self::log_remark`], for a line that is not worth logging or could not be logged.
    fn remark(&self, level: Level, text: impl Into<String>) {
        self.emit(Event::Remark(level, text.into()));
    }

    fn remark_once(&mut self, level: Level, text: &str) {
        if self.front_end.is_news(text) {
            self.remark(level, self.redact(text));
        }
    }

    fn emit(&self, event: Event) {
        // A front end that has gone is noticed through its commands.
        let _ = self.front_end.events.send(event);
    }

    fn settings(&self) -> &Arc<Settings> {
        self.layers.settings()
    }

    /// Without provider keys, for what is logged or shown.
    fn redact(&self, text: &str) -> String {
        Secrets::of(&self.layers).redact(text).into_owned()
    }

    fn publish_state(&self) {
        self.live_settings.send_replace(self.settings().clone());
        self.lead_subagents();
        self.emit(Event::State(Arc::new(State {
            layers: self.layers.clone(),
            setup_inputs: self.setup_inputs.clone(),
            yolo: self.shared.yolo,
            sandbox: self.front_end.sandbox.clone(),
            servers: self.servers.clone(),
            effort: self.effort_plan().in_force,
            context_window: self.model.window(),
            compact_at: self.compaction_size(),
        })));
    }
}
