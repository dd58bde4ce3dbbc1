//! What the agent does on each command.

use super::model::Model;
use super::{Activity, Agent, Command, Event, Flow};
use crate::session::{
    Body, Cause, Change, EntryId, Level, Outcome, Rewrite, Shift, UserAction, UserActionKind,
};
use crate::settings::Claim;
use crate::settings::{Assignment, Layer, Layers, SaveTo};
use crate::steering::AtWork;
use crate::supplied::{self, Supplied};
use crate::text::counted;
use crate::tools::EndedBy;

impl Agent {
    /// Serves a command at once, or puts it off until the agent is idle. `None` means that the front end has gone.
    pub(super) fn on_command(&mut self, command: Option<Command>) {
        let mut flow = Ok(());
        match command.unwrap_or(Command::Close) {
            Command::Prompt(message) => {
                self.pending.messages.push(message);
                self.emit(Event::Waiting(self.pending.messages.clone()));
            }
            Command::SideQuestion(question) if self.work.in_turn && self.has_logged_model() => {
                flow = self.ask_beside_turn(&question)
            }
            Command::TakeBack => self.return_waiting(),
            Command::Interrupt => {
                self.work.cancel.cancel();
                self.return_waiting();
                self.cancel_queued();
            }
            Command::Close => {
                self.work.cancel.cancel();
                self.front_end.has_gone = true;
            }
            Command::Answer { id, answer } => self.answer(id, answer),
            Command::Set(assignment) => {
                flow = self.set(&assignment);
                self.emit(Event::Set(flow.clone().map_err(|why| why.to_string())));
            }
            Command::Save(assignment, to) => flow = self.save(&assignment, to),
            Command::Unset(path) => flow = self.unset(path),
            Command::SaveRule(list, rule, holds) => flow = self.save_rule(list, &rule, holds),
            Command::RemoveRule(rule) => flow = self.remove_rule(&rule),
            Command::Rename(name) => flow = self.log(Body::Named { name: self.redact(&name) }),
            Command::Drop(result) => {
                self.pending.rewrites.push(Rewrite::new(Cause::Drop, Change::Stub(vec![result])))
            }
            Command::Restore(result) => {
                self.pending.rewrites.push(Rewrite::new(Cause::Drop, Change::Restore(vec![result])));
            }
            Command::EndJob(id) => _ = self.shared.jobs.end(id, EndedBy::User),
            Command::StopSubagent(call_id) => self.stop_subagent(call_id),
            Command::KeepSlowCommands => self.shared.jobs.keep_slow_commands(),
            Command::Background if self.shared.jobs.send_to_background() => {}
            Command::Background => self.remark(Level::Info, "no command is running"),
            // Put off, it would restart the turn the moment that the user interrupts it.
            Command::Continue if self.work.in_turn => self.remark(Level::Info, "the turn is still running"),
            command => {
                if self.work.in_turn
                    && !self.work.cancel.is_cancelled()
                    && !matches!(command, Command::Queue(_))
                {
                    self.remark(Level::Info, "that waits for the turn to end");
                }
                self.pending.commands.push_back(command);
                self.publish_queue();
            }
        }
        self.report_failure(flow);
    }

    /// Carries out a command that needs the agent idle.
    pub(super) async fn perform(&mut self, command: Command) {
        self.publish_queue();
        let flow = match command {
            Command::Queue(message) => {
                self.pending.messages.push(message);
                return self.run_turn().await;
            }
            Command::Continue => return self.continue_turn().await,
            Command::ApprovePlan { fresh } => match self.approve_plan(fresh) {
                Ok(()) if !self.pending.messages.is_empty() => return self.run_turn().await,
                flow => flow,
            },
            Command::SideQuestion(question) => self.ask_between_turns(&question).await,
            Command::Reload => self.reload().await,
            Command::ListClaims => self.list_claims().await,
            Command::Trust(claims) => self.trust(&claims).await,
            Command::Compact(focus) => self.compact_on_request(&focus).await,
            Command::Shell(command) => self.run_shell(command).await,
            Command::Rewind { tip, files } => self.rewind(tip, files).await,
            Command::Undo => self.undo().await,
            Command::OfferUndo => self.offer_undo().await,
            Command::UndoChosen { turn, files } => self.undo_chosen(turn, files).await,
            Command::Redo => self.redo().await,
            Command::UndoFile(path) => self.undo_file(path).await,
            Command::RestoreFile(number) => self.restore_file(number).await,
            Command::Diff => self.show_diff().await,
            Command::Prompt(_)
            | Command::TakeBack
            | Command::Interrupt
            | Command::Answer { .. }
            | Command::Set(_)
            | Command::Save(..)
            | Command::Unset(_)
            | Command::SaveRule(..)
            | Command::RemoveRule(_)
            | Command::Rename(_)
            | Command::Drop(_)
            | Command::Restore(_)
            | Command::EndJob(_)
            | Command::StopSubagent(_)
            | Command::Background
            | Command::KeepSlowCommands
            | Command::Close => return self.on_command(Some(command)),
        };
        self.report_failure(flow);
        self.emit(Event::Activity(Activity::Idle));
    }

    pub(super) fn report_failure(&self, flow: Flow<()>) {
        match flow {
            Ok(()) | Err(Outcome::Interrupted) => {}
            Err(outcome) => self.remark(Level::Error, outcome.to_string()),
        }
    }

    fn publish_queue(&self) {
        self.emit(Event::Queued(self.pending.commands.iter().cloned().collect()));
    }

    /// Gives the front end back the messages that wait for the next step, and those queued for after the turn.
    pub(super) fn return_waiting(&mut self) {
        let mut returned = std::mem::take(&mut self.pending.messages);
        for command in std::mem::take(&mut self.pending.commands) {
            match command {
                Command::Queue(message) => returned.push(message),
                command => self.pending.commands.push_back(command),
            }
        }
        if !returned.is_empty() {
            self.emit(Event::Waiting(Vec::new()));
            self.publish_queue();
            self.emit(Event::Returned(returned));
        }
    }

    fn cancel_queued(&mut self) {
        if !self.pending.commands.is_empty() {
            self.remark(
                Level::Info,
                format!("cancelled {}", counted(self.pending.commands.len(), "queued command")),
            );
            self.pending.commands.clear();
            self.publish_queue();
        }
    }

    pub(super) fn set(&mut self, assignment: &Assignment) -> Flow<()> {
        // The user's choice of a model or an effort holds at once.
        if self.at_work() != AtWork::Own && ["model", "reasoning_effort"].contains(&assignment.key().as_str())
        {
            self.adopt_settings(self.layers.with_stand_in(None)?.with(assignment)?)?;
            self.log(Body::Shift { kind: Shift::TakeBack })?;
        } else {
            self.adopt_settings(self.layers.with(assignment)?)?;
        }
        if assignment.key() == "borrow" {
            self.pending.commands.push_back(Command::Reload);
        }
        let value = assignment.value.to_string();
        if self.redact(&value) != value {
            self.remark(
                Level::Info,
                "that value holds a key, so it is not logged and will not outlast a resume",
            );
            return Ok(());
        }
        self.log(Body::Setting { key: assignment.key(), value })
    }

    fn unset(&mut self, path: Vec<String>) -> Flow<()> {
        let mut layers = self.layers.clone();
        let file = layers.unset(&path)?;
        self.adopt_settings(layers)?;
        match file {
            Some(file) => {
                self.remark(Level::Info, format!("took {} out of {}", path.join("."), file.display()))
            }
            None => self.log(Body::Unset { path })?,
        }
        Ok(())
    }

    fn save(&mut self, assignment: &Assignment, to: SaveTo) -> Flow<()> {
        let mut layers = self.layers.clone();
        let file = layers.save(assignment, to)?;
        let adopted = self.adopt_settings(layers);
        self.remark(Level::Info, self.redact(&format!("saved {assignment} to {}", file.display())));
        adopted
    }

    /// Takes other settings, unless their model cannot be used.
    pub(super) fn adopt_settings(&mut self, mut layers: Layers) -> Flow<()> {
        // Only the user switches a session's model; a changed file does not.
        if layers.layer_of("model") < Layer::CommandLine
            && let Some(present) = self.settings().own_model()
            && layers.settings().own_model() != Some(present)
        {
            layers = layers.with(&Assignment::model(present))?;
        }
        let fresh = Model::connect(&layers, self.writer.log().header.cache_key());
        // A stored key may have been replaced, which no setting shows.
        let has_new_key = fresh.as_ref().is_ok_and(|fresh| !fresh.client.has_key_of(&self.model.client));
        if has_new_key || !self.model.is_made_from(layers.settings()) {
            let fresh = fresh?;
            let known = (self.former_model.take()).filter(|former| {
                former.is_made_from(layers.settings()) && fresh.client.has_key_of(&former.client)
            });
            self.former_model = Some(std::mem::replace(&mut self.model, known.unwrap_or(fresh)));
            self.front_end.is_stale |= self.model.info.is_none();
        }
        self.front_end.is_stale |= layers.settings().sandbox != self.settings().sandbox;
        self.pending.touched.is_stale |= layers.settings().instructions != self.settings().instructions;
        let servers_changed = layers.settings().mcp != self.settings().mcp;
        self.layers = layers;
        self.publish_state();
        if servers_changed {
            self.start_servers();
        }
        Ok(())
    }

    async fn list_claims(&mut self) -> Flow<()> {
        let mut layers = self.layers.clone();
        let survey = move || layers.reload().map(|()| (supplied::survey(&layers).claims, layers));
        let surveyed = self.serve_until_cancelled(tokio::task::spawn_blocking(survey)).await?;
        let (claims, layers) = surveyed.map_err(anyhow::Error::from)??;
        // A script that the user's own hook names needs no trust, but this takes in its new content.
        if claims.is_empty() && layers.settings().pins != self.settings().pins {
            self.reload().await?;
        }
        self.emit(Event::Claims(claims));
        Ok(())
    }

    async fn trust(&mut self, claims: &[Claim]) -> Flow<()> {
        self.layers.clone().trust(claims)?;
        self.reload().await?;
        self.remark(Level::Info, format!("trusted {}", counted(claims.len(), "item")));
        Ok(())
    }

    async fn reload(&mut self) -> Flow<()> {
        let mut layers = self.layers.clone();
        let load = move || layers.reload().map(|()| (Supplied::load(&layers), layers));
        // No command is served meanwhile, since one that changed a setting would be undone here.
        let (supplied, layers) = tokio::task::spawn_blocking(load).await.map_err(anyhow::Error::from)??;
        let warnings = supplied.survey.news(layers.places());
        self.adopt_settings(layers.with_measures(supplied.measures.clone())?)?;
        self.setup_inputs.from_files = supplied.sections.clone();
        self.supplied = supplied.into();
        self.pending.touched.is_stale = true;
        self.offer_agent_types();
        self.publish_state();
        self.start_servers();
        for warning in warnings {
            self.remark(Level::Warning, warning);
        }
        self.remark(Level::Info, "read the instruction files, skills and settings again");
        self.log_changed_setup()
    }

    async fn rewind(&mut self, tip: Option<EntryId>, with_files: bool) -> Flow<()> {
        self.rewrite(Cause::Rewind, Change::Rewind(tip))?;
        // What a reload told the model may have stayed on the other branch.
        self.pending.touched.is_stale = true;
        self.log_changed_setup()?;
        if with_files { self.rewind_files(tip).await } else { Ok(()) }
    }

    /// At once, so that a resume keeps it.
    fn log_changed_setup(&mut self) -> Flow<()> {
        if self.folds.context.setup().is_none() {
            return Ok(());
        }
        self.log_setup()?;
        let logged = self.folds.context.logged_inputs().unwrap_or_default().from_files;
        let sections = &self.setup_inputs.from_files;
        if logged.len() == sections.len() && sections.iter().all(|section| logged.contains(section)) {
            return Ok(());
        }
        self.log(Body::Reloaded { sections: sections.clone() })
    }

    async fn run_shell(&mut self, command: String) -> Flow<()> {
        self.emit(Event::Activity(Activity::Busy(format!("running {command}"))));
        let running = self.toolbox.clone().run_user_command(command.clone(), self.work.cancel.clone());
        let result = self.serve_during(running).await;
        self.log_shell_output(&command, &result.text)?;
        match result.changed {
            Some(changed) => self.log_remark(Level::Info, format!("{changed}; /diff shows how")),
            None => Ok(()),
        }
    }

    pub(super) fn log_shell_output(&mut self, command: &str, output: &str) -> Flow<()> {
        let text = self.redact(&format!("I ran this in the shell:\n$ {command}\n{output}"));
        self.log(Body::UserAction(UserAction { kind: UserActionKind::Shell, text }))
    }
}
