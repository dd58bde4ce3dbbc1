//! Lets a cheaper model or effort finish a turn from its first edit on, and takes the turn back when that fails.

use super::check::{self, ESCALATE};
use super::measure::{Act, Measure, Moment, NextRequest, Seam, Situation, Status};
use super::shifts::AtWork;
use crate::message::ToolKind;
use crate::session::{Cause, Change, Rewrite, Shift};
use crate::settings::{HandOver, Settings};

pub const MEASURE: Measure = Measure {
    key: HandOver::KEY,
    wordings: &[],
    status,
    seam: Seam::Requests(&[hand_over, take_back, leave_out_failed_steps]),
    scenario: "fix",
};

fn status(situation: &Situation) -> Status {
    let settings = situation.settings;
    let Some(own) = settings.own_model().filter(|_| settings.hand_over.is_on()) else {
        return Status::switched(false);
    };
    if !situation.tools.iter().any(|tool| tool.kind == ToolKind::Edit) {
        return Status::off("no tool for edits is loaded");
    }
    match settings.hand_over_from(own).map(|stand_in| stand_in.model) {
        Some(Some(model)) => Status::on(format!("to {model}")),
        Some(None) => Status::on("to another effort"),
        None if settings.hand_over == HandOver::Switch(true) => {
            Status::off("no far cheaper sibling is known; set hand_over.model")
        }
        None => Status::off("it names the model in use"),
    }
}

fn hand_over(next: &dyn NextRequest, settings: &Settings, moment: Moment) -> Option<Act> {
    if moment != Moment::Request || !next.shifts().may_hand_over() || next.is_planning() {
        return None;
    }
    let stand_in = settings.hand_over_from(next.model()?)?;
    let window = stand_in.model.as_ref().and_then(|model| settings.terms(model).window);
    (!window.is_some_and(|window| next.would_fill(window))).then_some(Act::HandOver(stand_in))
}

fn take_back(next: &dyn NextRequest, settings: &Settings, moment: Moment) -> Option<Act> {
    let shifts = next.shifts();
    if moment != Moment::Request || shifts.at_work != AtWork::Cheaper {
        return None;
    }
    let window = next.terms().and_then(|terms| terms.window);
    let is_full = next.fills_window() || window.is_some_and(|window| next.would_fill(window));
    Some(Act::TakeBack(match () {
        () if shifts.check_failed => "the check failed",
        () if !settings.hand_over.is_on() => "the hand-over was switched off",
        () if next.is_planning() => "plan mode has begun",
        // A summary would lose the other model's cache, and what that one still has room for.
        () if is_full && shifts.has_own_cache() => "the history has outgrown the cheaper model's window",
        () => return None,
    }))
}

/// A stronger model mends more when it starts from the files than when it is led by the attempt that failed.
fn leave_out_failed_steps(next: &dyn NextRequest, _: &Settings, moment: Moment) -> Option<Act> {
    let shift = next.shifts().after_failure().filter(|_| moment == Moment::Request)?;
    let cause = Cause::of(if shift == Shift::Escalate { ESCALATE.key } else { MEASURE.key });
    let change = Change::LeaveOut { from: next.steps_of_others()?, note: check::LEFT_OUT.to_owned() };
    Some(Act::Rewrite(vec![Rewrite::new(cause, change)]))
}
