//! Runs the project's check before a turn that changed files may end, and escalates when it fails.

use super::measure::{Measure, Seam, Situation, Status};
use crate::text::some_of;

pub const MEASURE: Measure = Measure {
    key: "check",
    wordings: &[FAILED],
    status: |situation| Status::switched(situation.settings.check_command().is_some()),
    seam: Seam::TurnEnd,
    scenario: "second-turn",
};

pub const ESCALATE: Measure = Measure {
    key: "escalate",
    wordings: &[],
    status: escalation,
    seam: Seam::TurnEnd,
    scenario: "second-turn",
};

const FAILED: &str =
    "The project's check failed. Mend the cause, not the check; it runs again when you finish.";
/// Stands where the steps of a weaker model were.
pub(super) const LEFT_OUT: &str =
    "[Another model worked on the task from here, and its steps are left out. Its changes are in the files.]";
const NAMED_FILES: usize = 50;

/// How often in one turn a failure goes back to the model.
pub const CHECK_RETRIES: usize = 3;

fn escalation(situation: &Situation) -> Status {
    let settings = situation.settings;
    if settings.escalate.is_set() && settings.check_command().is_none() {
        return Status::off("no check is set");
    }
    Status::switched(settings.escalate.is_set())
}

/// What the model is told of a failure. After the last one it is asked for nothing, as the turn is over.
pub fn check_failure(command: &str, output: &str, files: &[&str], is_last: bool) -> String {
    let words = if is_last { "The project's check still failed, so that turn ended." } else { FAILED };
    let files =
        (!files.is_empty()).then(|| format!("\nChanged in this turn: {}", some_of(files, NAMED_FILES)));
    format!("{words}{}\n$ {command}\n{output}", files.unwrap_or_default())
}
