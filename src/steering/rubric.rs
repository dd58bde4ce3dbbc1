//! The code-mode rubric: one script instead of many tool calls.

use super::measure::{Measure, Seam, Status};

pub const MEASURE: Measure = Measure {
    key: "code_mode_rubric",
    wordings: &[include_str!("../../assets/prompts/code_mode_rubric.md")],
    status: |situation| Status::switched_with_bash(situation.settings.code_mode_rubric, situation),
    seam: Seam::Prompt,
    scenario: "fanout",
};
