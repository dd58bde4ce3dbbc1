//! What the agent does on each command.

use super::{Activity, Agent, Command, Event, Flow, IdleCommand};
use crate::session::{Body, Cause, Change, EntryId, Level, Outcome, Rewrite, UserAction, UserActionKind};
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
            Command::WhenIdle(command) => flow = self.put_off(command),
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
            Command::StopSubagent(call_id) => self.children.stop(call_id),
            Command::KeepSlowCommands => self.shared.jobs.keep_slow_commands(),
            Command::Background if self.shared.jobs.send_to_background() => {}
            Command::Background => self.remark(Level::Info, "no command is running"),
        }
        self.report_failure(flow);
    }

    fn put_off(&mut self, command: IdleCommand) -> Flow<()> {
        match &command {
            _ if !self.work.in_turn => {}
            IdleCommand::SideQuestion(question) if self.has_logged_model() => {
                return self.ask_beside_turn(question);
            }
            // Put off, it would restart the turn the moment that the user interrupts it.
            IdleCommand::Continue => {
                self.remark(Level::Info, "the turn is still running");
                return Ok(());
            }
            IdleCommand::Prompt(_) => {}
            _ if self.work.cancel.is_cancelled() => {}
            _ => self.remark(Level::Info, "that waits for the turn to end"),
        }
        self.pending.commands.push_back(command);
        self.publish_queue();
        Ok(())
    }

    pub(super) async fn perform(&mut self, command: IdleCommand) {
        self.publish_queue();
        let flow = match command {
            IdleCommand::Prompt(message) => {
                self.pending.messages.push(message);
                return self.run_turn().await;
            }
            IdleCommand::Continue => return self.continue_turn().await,
            IdleCommand::ApprovePlan { fresh } => match self.approve_plan(fresh) {
                Ok(()) if !self.pending.messages.is_empty() => return self.run_turn().await,
                flow => flow,
            },
            IdleCommand::SideQuestion(question) => self.ask_between_turns(&question).await,
            IdleCommand::Reload => self.reload().await,
            IdleCommand::ListClaims => self.list_claims().await,
            IdleCommand::Trust(claims) => self.trust(&claims).await,
            IdleCommand::Compact(focus) => self.compact_on_request(&focus).await,
            IdleCommand::Shell(command) => self.run_shell(command).await,
            IdleCommand::Rewind { tip, files } => self.rewind(tip, files).await,
            IdleCommand::Undo => self.undo().await,
            IdleCommand::OfferUndo => self.offer_undo().await,
            IdleCommand::UndoChosen { turn, files } => self.undo_chosen(turn, files).await,
            IdleCommand::Redo => self.redo().await,
            IdleCommand::UndoFile(path) => self.undo_file(path).await,
            IdleCommand::RestoreFile(number) => self.restore_file(number).await,
            IdleCommand::Diff => self.show_diff().await,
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
        let returned = self.pending.take_messages();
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

    async fn rewind(&mut self, tip: Option<EntryId>, with_files: bool) -> Flow<()> {
        self.rewrite(Cause::Rewind, Change::Rewind(tip))?;
        // What a reload told the model may have stayed on the other branch.
        self.pending.touched.is_stale = true;
        self.log_changed_setup()?;
        if with_files { self.rewind_files(tip).await } else { Ok(()) }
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
