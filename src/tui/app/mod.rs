//! The main screen of one session: the bottom of the stack of layers.

mod activity;
mod commands;
mod header;
mod input;
mod layout;
mod outbox;
mod panes;
mod pending;
mod plan_offer;
mod status;
mod welcome;

use super::demo::Tour;
use super::editor::Editor;
use super::pane::{Ctx, Effect, LoopCommand};
use super::pickers::{CapOffer, ask_about_price, offer_undo, show_changes, show_claims};
use crate::agent::Event;
use crate::session::{Body, Level, Outcome};
use activity::Stopwatch;
pub use commands::{ParsedInput, parse, run, run_command, screen_of};
pub use header::Header;
pub use layout::{Cover, FOLD_UNDER, has_room_for_drawer, side_by_side, transcript_area};
pub use outbox::Outbox;
pub use panes::Panes;
use pending::Pending;
pub use plan_offer::PlanOffer;
pub use status::key_hints;

pub struct App {
    pub tour: Option<Tour>,
    header: Header,
    panes: Panes,
    editor: Editor,
    outbox: Outbox,
    pending: Pending,
    plan_offer: Option<PlanOffer>,
    stopwatch: Stopwatch,
    /// The side panes are hidden though they would fit, or shown though they do not.
    side_panes_toggled: bool,
    /// As last drawn, for the mouse.
    status_row: u16,
}

impl App {
    pub fn new(ctx: &Ctx) -> Self {
        Self {
            panes: Panes::new(ctx),
            plan_offer: PlanOffer::new(ctx),
            editor: Editor::new(ctx.session.places()),
            tour: None,
            outbox: Outbox::default(),
            pending: Pending::default(),
            stopwatch: Stopwatch::default(),
            side_panes_toggled: false,
            header: Header::default(),
            status_row: 0,
        }
    }

    pub fn draft(&self) -> String {
        self.editor.text()
    }

    pub fn set_draft(&mut self, text: &str, ctx: &Ctx) {
        self.editor.set(text, ctx);
    }

    pub fn prepend_to_draft(&mut self, text: &str, ctx: &Ctx) {
        self.editor.prepend(text, ctx);
    }

    /// Lets the demo's tour go on, and puts its next line in an empty editor.
    pub fn follow_tour(&mut self, is_covered: bool, ctx: &Ctx) {
        let Some(tour) = &mut self.tour else { return };
        tour.observe(is_covered, ctx);
        if self.editor.is_empty()
            && let Some(line) = tour.take_line()
        {
            self.set_draft(&line, ctx);
        }
    }

    pub fn is_asking(&self) -> bool {
        self.panes.approvals.is_open()
    }

    /// Puts what was never sent in the history, so that leaving loses nothing.
    pub fn save_unsent_to_history(&mut self, ctx: &Ctx) -> Vec<Effect> {
        for message in self.pending.messages().rev() {
            self.editor.prepend(message.as_typed(), ctx);
        }
        self.editor.clear(ctx);
        Vec::new()
    }

    pub fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        if let Event::Activity(activity) = event {
            self.stopwatch.on_activity(activity, ctx.now);
        }
        if let Event::Activity(_) | Event::State(_) = event {
            self.plan_offer = PlanOffer::new(ctx);
        }
        self.header.on_event(event);
        let mut effects = self.panes.on_event(event, ctx);
        effects.extend(self.respond_to(event, ctx));
        effects
    }

    fn respond_to(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        match event {
            Event::Remark(level, text) => return vec![Effect::Message(*level, text.clone())],
            Event::Waiting(messages) => self.pending.waiting.clone_from(messages),
            Event::Queued(commands) => self.pending.queued.clone_from(commands),
            Event::Returned(messages) => {
                let back = messages.iter().rev();
                return back.map(|message| Effect::PrependToDraft(message.as_typed().to_owned())).collect();
            }
            Event::Question { question, .. } => {
                return vec![
                    LoopCommand::Notify(format!("{} waits for your approval", question.asker())).into(),
                ];
            }
            Event::UndoPreview(preview) => return vec![offer_undo(preview)],
            Event::Diff(review) => return vec![show_changes(review)],
            Event::Claims(claims) => return vec![show_claims(claims, &ctx.session.state.layers)],
            Event::Logged(entry) => {
                if let Body::TurnEnded { outcome } = &entry.body {
                    return self.turn_ended(outcome, ctx);
                }
            }
            _ => {}
        }
        Vec::new()
    }

    fn turn_ended(&mut self, outcome: &Outcome, ctx: &Ctx) -> Vec<Effect> {
        if let Some(tour) = &mut self.tour {
            tour.turn_ended(ctx);
        }
        let mut effects = Vec::new();
        if *outcome == Outcome::MaxCost
            && let Some(offer) = CapOffer::new(ctx)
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
        if let Outcome::NoPrice(model) = outcome {
            effects.push(if self.editor.is_empty() {
                ask_about_price(model)
            } else {
                Effect::Message(Level::Warning, "/continue asks whether to go on without a price".to_owned())
            });
        }
        effects.push(LoopCommand::NotifyIfAway(outcome.to_string()).into());
        effects
    }

    /// Takes in the results of work on other threads.
    pub fn on_wake(&mut self, ctx: &Ctx) -> Vec<Effect> {
        let mut effects = self.outbox.send_ready(ctx);
        effects.extend(Effect::show_if_error(self.editor.poll(ctx)));
        effects
    }
}
