//! What an agent and its sub-agents have to agree on at every moment, and so cannot wait for events to tell.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cap::Purse;

#[derive(Default)]
pub(super) struct Family {
    /// Of the whole session, for its one spending cap.
    pub purse: Arc<Mutex<Purse>>,
    /// The steps that the sub-agents of the present turn have begun.
    subagent_steps: Mutex<u32>,
    /// The calls since the start, each with the name of the sub-agent that made it.
    callers: Mutex<HashMap<String, Option<String>>>,
}

impl Family {
    /// For a new turn of the parent's.
    pub fn renew_subagent_steps(&self) {
        *self.subagent_steps.lock() = 0;
    }

    pub fn has_subagent_steps(&self, budget: u32) -> bool {
        *self.subagent_steps.lock() < budget
    }

    /// Returns false if the budget has none left.
    pub fn take_subagent_step(&self, budget: u32) -> bool {
        let is_left = self.has_subagent_steps(budget);
        *self.subagent_steps.lock() += u32::from(is_left);
        is_left
    }

    /// Questions and refusals go by a call's id, so no two agents may use the same.
    pub fn has_call(&self, id: &str) -> bool {
        self.callers.lock().contains_key(id)
    }

    pub fn add_call(&self, id: &str, subagent: Option<&str>) {
        self.callers.lock().insert(id.to_owned(), subagent.map(str::to_owned));
    }

    pub fn subagent_calling(&self, id: &str) -> Option<String> {
        self.callers.lock().get(id)?.clone()
    }
}
