//! A turn: ask, act, steer, until the model is done or a limit is reached.

use super::{Activity, Agent, Event, Flow};
use crate::message::Content;
use crate::session::{Body, Level, Notice, Outcome, Purpose, UserMessage};
use crate::steering::{self, Decision, Situation};

#[derive(PartialEq)]
enum Joins {
    NewTurn,
    RunningTurn,
}

impl Agent {
    /// Starts a turn with the waiting messages.
    pub(super) async fn run_turn(&mut self) {
        let flow = async {
            self.answer_crashed_calls()?;
            self.run_start_hooks().await?;
            if !self.admit_next_message(Joins::NewTurn).await? {
                return Err(Outcome::Interrupted);
            }
            self.family.renew_subagent_steps();
            self.undoable_steps().await
        };
        let flow = flow.await;
        self.end_turn(flow);
    }

    pub(super) async fn continue_turn(&mut self) {
        if self.folds.branch.outcome == Some(Outcome::MaxIterations) {
            // As a new turn, which has steps of its own and is rid of the order to stop.
            self.pending.messages.insert(0, UserMessage::new("Go on."));
            return self.run_turn().await;
        }
        let last = self.folds.context.last_block();
        if last.is_none_or(|block| matches!(*block.content, Content::Assistant(_))) {
            self.remark(Level::Info, "the last turn is complete; send a message to go on");
            return self.emit(Event::Activity(Activity::Idle));
        }
        let flow = self.undoable_steps().await;
        self.end_turn(flow);
    }

    pub(super) async fn steps(&mut self) -> Flow<()> {
        self.await_environment().await?;
        self.tell_of_date_and_branch();
        let mut extensions = 0;
        loop {
            self.follow_parent();
            self.run_start_hooks().await?;
            while self.admit_next_message(Joins::RunningTurn).await? {}
            self.follow_touched_files().await?;
            self.log_guidance()?;
            if !self.folds.branch.turn.has_steps_left(self.settings()) || !self.take_shared_step() {
                return self.close_spent_turn().await;
            }
            let reply = self.ask(Purpose::Step).await?;
            self.rename_sandbox().await;
            let ran = self.run_calls(&reply).await;
            ran.and(self.check_subagents_price())?;
            let nudged = self.steer()?;
            if reply.calls().next().is_none()
                && !nudged
                && !self.run_stop_hooks(&reply.text(), &mut extensions).await?
            {
                return Ok(());
            }
        }
    }

    /// Logs what the measures make of the last step. Returns whether any of them spoke.
    fn steer(&mut self) -> Flow<bool> {
        let tools = self.folds.context.setup().map_or(&[][..], |setup| &setup.tools);
        let decisions =
            steering::after_step(Situation { settings: self.settings(), tools }, &self.folds.branch.turn);
        let call_id = self.folds.branch.turn.latest_calls().last().map(|call| call.id.clone());
        let spoke = !decisions.is_empty();
        for (key, decision) in decisions {
            match decision {
                Decision::Notice(text) => self.log(Body::Notice(Notice {
                    measure: key.to_owned(),
                    text,
                    call_id: call_id.clone(),
                }))?,
                Decision::Stop(reason) => return Err(Outcome::Failed(reason)),
            }
        }
        Ok(spoke)
    }

    async fn close_spent_turn(&mut self) -> Flow<()> {
        self.log(Body::Notice(steering::closing_notice()))?;
        self.ask(Purpose::Closing).await?;
        self.answer_open_calls("Not run: the turn had ended.")?;
        Err(Outcome::MaxIterations)
    }

    /// Returns false if none waits. The user may take one back while it is made ready.
    async fn admit_next_message(&mut self, joins: Joins) -> Flow<bool> {
        loop {
            self.fetch_server_prompt().await?;
            let Some(typed) = self.pending.messages.first().cloned() else { return Ok(false) };
            let message = self.complete_prompt(&typed).await?;
            if self.pending.messages.first() == Some(&typed) {
                let mid_turn = joins == Joins::RunningTurn;
                self.log(Body::User(UserMessage { mid_turn, attachments: typed.attachments, ..message }))?;
                // Only now, so that a message that cannot be logged goes back to the editor.
                self.pending.messages.remove(0);
                self.emit(Event::Waiting(self.pending.messages.clone()));
                return Ok(true);
            }
        }
    }

    pub(super) fn end_turn(&mut self, flow: Flow<()>) {
        let outcome = flow.err().unwrap_or(Outcome::Done);
        // After an interrupt, a waiting message is one that was typed since, and starts the next turn.
        if !matches!(outcome, Outcome::Done | Outcome::Interrupted) {
            self.return_waiting();
        }
        if let Err(unlogged) = self.log(Body::TurnEnded { outcome }) {
            self.remark(Level::Error, unlogged.to_string());
        }
        self.emit(Event::Activity(Activity::Idle));
    }
}
