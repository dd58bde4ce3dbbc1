//! Giving a part of a turn to another model or effort, and getting it back.

use super::{Agent, Flow};
use crate::session::{Body, Level, Outcome, Shift};
use crate::settings::StandIn;
use crate::steering::AtWork;

impl Agent {
    pub(super) fn at_work(&self) -> AtWork {
        self.folds.context.shifts().at_work
    }

    /// The request follows with the next [`Self::log_setup`].
    pub(super) fn shift(&mut self, kind: Shift, stand_in: Option<StandIn>) -> Flow<()> {
        self.adopt_settings(self.layers.with_stand_in(stand_in)?)?;
        self.log(Body::Shift { kind })
    }

    pub(super) fn hand_over(&mut self, stand_in: StandIn) -> Flow<()> {
        self.shift(Shift::HandOver, Some(stand_in)).or_else(|outcome| {
            self.log_remark(
                Level::Warning,
                format!("could not hand over, so the turn goes on as it is: {outcome}"),
            )?;
            self.shift(Shift::TakeBack, None)
        })
    }

    pub(super) fn take_back(&mut self, level: Level, reason: &str) -> Flow<()> {
        self.log_remark(level, format!("the hand-over ends early: {reason}"))?;
        self.shift(Shift::TakeBack, None)
    }

    /// A turn does not fail for want of the cheaper model.
    pub(super) fn take_back_or_end(&mut self, outcome: Outcome) -> Flow<()> {
        let is_of_model = matches!(outcome, Outcome::Failed(_) | Outcome::NoPrice(_));
        if !is_of_model || self.at_work() != AtWork::Cheaper || self.work.cancel.is_cancelled() {
            return Err(outcome);
        }
        self.take_back(Level::Warning, &outcome.to_string())
    }

    pub(super) fn escalate(&mut self) -> Flow<()> {
        let stronger = self.settings().escalate.clone();
        if self.at_work() == AtWork::Stronger || !stronger.is_set() {
            return Ok(());
        }
        // The user's own model can still try.
        self.shift(Shift::Escalate, Some(stronger))
            .or_else(|outcome| self.log_remark(Level::Warning, format!("could not escalate: {outcome}")))
    }

    /// When a turn stops, or a session is resumed that a kill stopped.
    pub(super) fn dismiss_stand_in(&mut self) -> Flow<()> {
        if self.at_work() != AtWork::Own {
            self.shift(Shift::Return, None)?;
        }
        if self.folds.context.shifts().pending.is_some() { self.log_setup() } else { Ok(()) }
    }
}
