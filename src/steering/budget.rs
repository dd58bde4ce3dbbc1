//! Warnings as a turn uses up its steps, and the request that closes it.

use super::measure::{Decision, Measure, Seam, Situation, Status};
use super::turn::TurnProgress;
use crate::session::Notice;
use crate::settings::Settings;

const CAUTION_PERCENT: u64 = 70;
const URGENT_PERCENT: u64 = 90;
const CAUTION: &str =
    "[BUDGET: Iteration {step}/{limit}. Steps left: {left}. Keep working, on what matters most first.]";
const URGENT: &str = "[BUDGET WARNING: Iteration {step}/{limit}. Steps left: {left}. Finish the essential part now, \
                      then give your final answer.]";

/// What raises the closing instruction.
pub const CLOSING_KEY: &str = "max_iterations";

pub const MEASURE: Measure = Measure {
    key: "budget_warnings",
    wordings: &[CAUTION, URGENT],
    status: |situation| Status::switched(situation.settings.budget_warnings),
    seam: Seam::AfterStep(warn),
    scenario: "second-turn",
};

/// Under a small limit, the percentage alone would be reached only when no step is left.
pub fn first_warned_step(settings: &Settings) -> u64 {
    let limit = u64::from(settings.max_iterations.get());
    (limit * CAUTION_PERCENT).div_ceil(100).min(limit - 1).max(1)
}

fn warn(turn: &TurnProgress, situation: &Situation) -> Option<Decision> {
    let (step, limit) = (turn.steps.len() as u64, u64::from(situation.settings.max_iterations.get()));
    if turn.latest_calls().is_empty() || step < first_warned_step(situation.settings) {
        return None;
    }
    let is_urgent = step * 100 >= limit * URGENT_PERCENT || step + 1 >= limit;
    let text = if is_urgent { URGENT } else { CAUTION };
    Some(Decision::Notice(
        (text.replace("{step}", &step.to_string()))
            .replace("{limit}", &limit.to_string())
            .replace("{left}", &limit.saturating_sub(step).to_string()),
    ))
}

pub fn closing_notice() -> Notice {
    let text = include_str!("../../assets/prompts/closing.md").trim_end().to_owned();
    Notice { measure: CLOSING_KEY.to_owned(), text, call_id: None }
}
