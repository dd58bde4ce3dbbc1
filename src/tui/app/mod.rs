//! The main screen of one session. It does no input or output of its own: events and keys come in,
//! frames and commands for the event loop go out.

mod commands;
mod input;
mod layout;
mod messages;
mod outbox;
mod panes;
mod pending;
mod plan_offer;
#[cfg(test)]
mod tests;
mod welcome;

use jiff::Timestamp;

use super::demo::Tour;
use super::editor::Editor;
use super::keys::Action;
use super::pane::{Ctx, Effect, LoopCommand, Pane};
use super::pickers::CapOffer;
use super::session_view::SessionView;
use super::status::Stopwatch;
use super::ui::Ui;
use crate::agent::{Command, Event};
use crate::session::{Body, Level, Outcome};
use crate::text::counted;
use crate::tui::subagent::SubagentPage;
pub use layout::transcript_area;
use messages::Messages;
use outbox::Outbox;
use panes::Panes;
use pending::Pending;
use plan_offer::PlanOffer;

pub struct App {
    pub session: SessionView,
    pub loop_commands: Vec<LoopCommand>,
    pub tour: Option<Tour>,
    panes: Panes,
    editor: Editor,
    /// The last is on top, and takes the keys.
    overlays: Vec<Box<dyn Pane>>,
    messages: Messages,
    outbox: Outbox,
    pending: Pending,
    plan_offer: Option<PlanOffer>,
    stopwatch: Stopwatch,
    /// The last key, if it is one that does more when pressed again.
    pressed: Option<(Action, Timestamp)>,
    /// The side panes are hidden though they would fit, or shown though they do not.
    side_panes_toggled: bool,
}

impl App {
    pub fn new(session: SessionView, ui: &Ui) -> Self {
        Self {
            panes: Panes::new(&Ctx { ui, session: &session }),
            plan_offer: PlanOffer::new(&Ctx { ui, session: &session }),
            editor: Editor::new(session.places()),
            session,
            loop_commands: Vec::new(),
            tour: None,
            overlays: Vec::new(),
            messages: Messages::default(),
            outbox: Outbox::default(),
            pending: Pending::default(),
            stopwatch: Stopwatch::default(),
            pressed: None,
            side_panes_toggled: false,
        }
    }

    pub fn draft(&self) -> String {
        self.editor.text()
    }

    pub fn set_draft(&mut self, text: &str, ui: &Ui) {
        self.editor.set(text, &Ctx { ui, session: &self.session });
    }

    /// As if the text had been typed and sent.
    pub fn submit(&mut self, text: &str, ui: &Ui) {
        self.set_draft(text, ui);
        let effects = self.send(Command::Prompt, ui);
        self.apply(effects, None, ui);
    }

    /// Puts what was never sent in the history, so that leaving loses nothing.
    pub fn save_unsent_to_history(&mut self, ui: &Ui) {
        let ctx = Ctx { ui, session: &self.session };
        for message in self.pending.messages().rev() {
            self.editor.prepend(&message.text, &ctx);
        }
        self.editor.clear(&ctx);
    }

    pub fn on_event(&mut self, event: &Event, ui: &Ui) {
        if let Event::Activity(_) = event {
            let turn = if self.session.is_busy() { self.stopwatch.turn } else { ui.now };
            self.stopwatch = Stopwatch { turn, activity: ui.now };
        }
        self.session.on_event(event);
        if let Event::Activity(_) | Event::State(_) = event {
            self.plan_offer = PlanOffer::new(&Ctx { ui, session: &self.session });
        }
        for index in (0..self.overlays.len()).rev() {
            let effects = self.overlays[index].on_event(event, &Ctx { ui, session: &self.session });
            self.apply(effects, Some(index), ui);
        }
        let mut effects = self.panes.on_event(event, &Ctx { ui, session: &self.session });
        effects.extend(self.respond_to(event, ui));
        self.apply(effects, None, ui);
    }

    fn respond_to(&mut self, event: &Event, ui: &Ui) -> Vec<Effect> {
        match event {
            Event::Say(level, text) => return vec![Effect::Message(*level, text.clone())],
            Event::Waiting(messages) => self.pending.waiting.clone_from(messages),
            Event::Queued(commands) => self.pending.queued.clone_from(commands),
            Event::Returned(messages) => {
                return messages
                    .iter()
                    .rev()
                    .map(|message| Effect::PrependToDraft(message.text.clone()))
                    .collect();
            }
            Event::Question { question, .. } => {
                return vec![
                    LoopCommand::Notify(format!("{} waits for your approval", question.asker())).into(),
                ];
            }
            Event::Logged(entry) => {
                if let Body::TurnEnded { outcome } = &entry.body {
                    return self.turn_ended(outcome, ui);
                }
            }
            _ => {}
        }
        Vec::new()
    }

    fn turn_ended(&mut self, outcome: &Outcome, ui: &Ui) -> Vec<Effect> {
        if let Some(tour) = &mut self.tour {
            tour.turn_ended();
        }
        let mut effects = Vec::new();
        if *outcome == Outcome::MaxCost
            && let Some(offer) = CapOffer::new(&Ctx { ui, session: &self.session })
        {
            if self.editor.is_empty() {
                effects.push(Effect::open(offer));
            } else {
                // An Enter that was meant for the draft must not raise the cap.
                effects.push(Effect::Message(
                    Level::Warning,
                    "/continue raises the spending cap and goes on".to_owned(),
                ));
            }
        }
        effects.push(LoopCommand::NotifyIfAway(outcome.to_string()).into());
        effects
    }

    /// Takes in the results of work on other threads.
    pub fn on_wake(&mut self, ui: &Ui) {
        let mut effects = self.outbox.send_ready();
        effects.extend(Effect::show_if_error(self.editor.poll(&Ctx { ui, session: &self.session })));
        self.apply(effects, None, ui);
    }

    /// `from` is the place in the stack of the overlay that asked.
    pub fn apply(&mut self, effects: Vec<Effect>, mut from: Option<usize>, ui: &Ui) {
        for effect in effects {
            match effect {
                Effect::Agent(command) => self.loop_commands.push(LoopCommand::Agent(command)),
                Effect::Open(overlay) => self.overlays.push(overlay),
                Effect::OpenSubagent(call_id) => {
                    match SubagentPage::open(call_id, &Ctx { ui, session: &self.session }) {
                        Ok(page) => self.overlays.push(Box::new(page)),
                        Err(error) => self.messages.add(Level::Error, format!("{error:#}"), ui.now),
                    }
                }
                Effect::Close => drop(from.take().map(|index| self.overlays.remove(index))),
                Effect::Copy(text) => {
                    self.messages.add(
                        Level::Info,
                        format!("Copied {}", counted(text.lines().count(), "line")),
                        ui.now,
                    );
                    self.loop_commands.push(LoopCommand::Copy(text));
                }
                Effect::Message(level, text) => self.messages.add(level, text, ui.now),
                Effect::PrependToDraft(text) => {
                    self.editor.prepend(&text, &Ctx { ui, session: &self.session })
                }
                Effect::Loop(command) => self.loop_commands.push(command),
            }
        }
        if self.editor.is_empty()
            && let Some(line) = self.tour.as_mut().and_then(Tour::take_line)
        {
            self.set_draft(&line, ui);
        }
    }
}
