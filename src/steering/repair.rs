//! The switch for repairing calls, and the nudge for a call written as text that did not run.

use super::measure::{Decision, Measure, Seam, Situation, Status};
use super::turn::{Step, TurnProgress};
use crate::repair::may_be_meant;
use crate::session::{Repair, Stop};

pub const MEASURE: Measure = Measure {
    key: Repair::MEASURE,
    wordings: &[
        "[Your reply holds a tool call written as text, which was not run: text does not run. Only if you meant \
           to make the call, send it as a real tool call with no words before it, in smaller parts if it was cut \
           off. If not, give your final answer without it.]",
    ],
    status,
    seam: Seam::AfterStep(nudge),
    scenario: "fix",
};

fn status(situation: &Situation) -> Status {
    if situation.tools.is_empty() {
        return Status::off("no tools are loaded");
    }
    Status::switched(situation.settings.repair_calls)
}

/// Whether this measure has a word to say on `step`, so that no other need.
pub(super) fn doubts(step: &Step, situation: &Situation) -> bool {
    situation.settings.repair_calls
        && step.calls.is_empty()
        && matches!(step.stop, Stop::Finished | Stop::OutputLimit)
        && may_be_meant(&step.text, situation.tools)
}

fn nudge(turn: &TurnProgress, situation: &Situation) -> Option<Decision> {
    (turn.may_nudge(MEASURE.key, situation.settings) && doubts(turn.steps.last()?, situation))
        .then(|| Decision::Notice(MEASURE.text()))
}
