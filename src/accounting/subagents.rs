//! What each sub-agent cost and kept out of the context, from its parent's log alone.

use std::collections::HashMap;

use super::totals::Totals;
use crate::message::ModelRef;
use crate::session::{Body, Entry, EntryId, Outcome, SubagentNews};
use crate::text::compact_count;
use crate::text::money;

#[derive(Clone, Debug)]
pub struct SubagentUse {
    /// The parent's call.
    pub call_id: String,
    /// Its type and its number in the session, such as `explore 2`.
    pub name: String,
    pub model: ModelRef,
    /// The name of its log.
    pub log: String,
    pub totals: Totals,
    /// By how many tokens its prompts grew: all that it read and wrote, apart from its task and its report.
    pub kept_out: u64,
    /// `None` while it works, and after a kill until the session is resumed.
    pub outcome: Option<Outcome>,
    /// The last reply in its own log whose bill is counted here.
    pub last_billed: Option<EntryId>,
    last_prompt_tokens: Option<u64>,
}

impl SubagentUse {
    /// By which its log is found. Other agents' sub-agents have only their own name.
    pub fn log_name(&self) -> &str {
        if self.log.is_empty() { &self.name } else { &self.log }
    }

    /// What it cost and spared its parent, in a line.
    pub fn figures(&self) -> String {
        let cost = self.totals.cost_usd().map_or("price unknown".to_owned(), money);
        format!("{cost} · {} tokens kept out", compact_count(self.kept_out))
    }

    /// How it ended, in a word or two.
    pub fn ending(&self) -> &'static str {
        match self.outcome {
            None => "unfinished",
            Some(Outcome::Done) => "done",
            Some(Outcome::Interrupted) => "stopped",
            Some(Outcome::MaxIterations) => "out of steps",
            Some(Outcome::MaxCost) => "at the cap",
            Some(Outcome::NoPrice(_)) => "without a price",
            Some(Outcome::Failed(_)) => "failed",
        }
    }
}

#[derive(Clone, Default)]
pub struct Subagents {
    all: Vec<SubagentUse>,
    by_call: HashMap<String, usize>,
    totals: Totals,
    kept_out: u64,
}

impl Subagents {
    pub(super) fn apply(&mut self, entry: &Entry) {
        let Body::Subagent { call_id, news } = &entry.body else { return };
        self.totals.apply(entry);
        match (news, self.by_call.get(call_id).map(|at| &mut self.all[*at])) {
            (SubagentNews::Started { name, model, log }, _) => {
                self.by_call.insert(call_id.clone(), self.all.len());
                self.all.push(SubagentUse {
                    call_id: call_id.clone(),
                    name: name.clone(),
                    model: model.clone(),
                    log: log.clone(),
                    totals: Totals::default(),
                    kept_out: 0,
                    outcome: None,
                    last_billed: None,
                    last_prompt_tokens: None,
                });
            }
            (SubagentNews::Billed { reply, bill, .. }, Some(one)) => {
                let prompt = bill.usage.prompt_tokens();
                let growth = prompt.saturating_sub(one.last_prompt_tokens.replace(prompt).unwrap_or(prompt));
                one.totals.add(bill);
                one.last_billed = Some(*reply);
                one.kept_out = one.kept_out.saturating_add(growth);
                self.kept_out = self.kept_out.saturating_add(growth);
            }
            (SubagentNews::Ended { outcome, .. }, Some(one)) => one.outcome = Some(outcome.clone()),
            // Its start was on a damaged line.
            (_, None) => {}
        }
    }

    /// In the order in which they started.
    pub fn all(&self) -> &[SubagentUse] {
        &self.all
    }

    pub fn of_call(&self, call_id: &str) -> Option<&SubagentUse> {
        self.by_call.get(call_id).map(|at| &self.all[*at])
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn kept_out(&self) -> u64 {
        self.kept_out
    }
}
