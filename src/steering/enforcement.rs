//! Guidance for models that narrate an action instead of taking it.

use super::measure::{Measure, Seam, Situation, Status};
use crate::settings::{Enforcement, Switch};

/// Fragments of the names of model families that narrate.
const FAMILIES: &[&str] = &["gpt", "codex"];

pub const MEASURE: Measure = Measure {
    key: "tool_use_enforcement",
    // It quotes no announcement and avoids the words "tool call": a small model would copy either as prose.
    wordings: &[include_str!("../../assets/prompts/tool_use_enforcement.md")],
    status,
    seam: Seam::Prompt,
    scenario: "fix",
};

pub(super) fn status(situation: &Situation) -> Status {
    if situation.tools.is_empty() {
        return Status::off("no tools are loaded");
    }
    let fragments: Vec<&str> = match &situation.settings.tool_use_enforcement {
        Enforcement::Switch(Switch::Fixed(on)) => return Status::switched(*on),
        Enforcement::Switch(Switch::Auto) => FAMILIES.to_vec(),
        Enforcement::Names(names) => {
            names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
        }
    };
    Status::by_model_name(&fragments, situation.settings)
}
