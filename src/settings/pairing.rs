//! Which models share a turn.

use super::{HandOver, Settings, StandIn};
use crate::message::ModelRef;

impl Settings {
    /// The model that the user chose, whichever is at work.
    pub fn own_model(&self) -> Option<&ModelRef> {
        self.replaced_model.as_ref().or(self.model.as_ref())
    }

    pub(super) fn let_stand_in(&mut self, stand_in: &StandIn) {
        if let Some(model) = &stand_in.model {
            self.replaced_model = self.model.replace(model.clone());
        }
        self.reasoning_effort = stand_in.reasoning_effort.unwrap_or(self.reasoning_effort);
    }

    /// These settings with the hand-over on. A model that they name for it stays.
    pub fn with_hand_over(&self) -> Self {
        let hand_over = if self.hand_over.is_on() { self.hand_over.clone() } else { HandOver::Switch(true) };
        Self { hand_over, ..self.clone() }
    }
}
