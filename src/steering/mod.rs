//! The steering measures, one to a file. All are pure: they see settings and the turn so far, and
//! answer with text or a decision.

mod budget;
mod enforcement;
mod fanout;
mod masking;
mod narration;
mod repeat;
mod rubric;
mod strip;
mod turn;

pub use budget::{CLOSING_KEY, closing_notice};
pub use masking::{maskable, stub};
pub use narration::announces;
pub use strip::strips;
pub use turn::Turn;

use crate::message::ToolSpec;
use crate::settings::Settings;

pub const RUBRIC: &Measure = &rubric::MEASURE;
pub const ENFORCEMENT: &Measure = &enforcement::MEASURE;
pub const BUDGET_WARNINGS: &Measure = &budget::MEASURE;
pub const MASKING: &Measure = &masking::MEASURE;

/// In the order in which they act. Budget warnings come last, since they end a result.
pub const MEASURES: &[&Measure] = &[
    RUBRIC,
    ENFORCEMENT,
    &narration::MEASURE,
    &fanout::MEASURE,
    &repeat::MEASURE,
    BUDGET_WARNINGS,
    &strip::MEASURE,
    MASKING,
];

pub struct Measure {
    /// Its row in the settings table.
    pub key: &'static str,
    /// What it injects. Braces mark what is filled in. A notice is one line, and each line is one wording of it.
    text: &'static str,
    pub status: fn(&Situation) -> Status,
    pub seam: Seam,
    /// The built-in scenario of `tiller ab` in which it has most to act on.
    pub scenario: &'static str,
}

pub enum Seam {
    /// The text joins the system prompt.
    Prompt,
    /// The measure takes something out of the history before a request.
    History,
    AfterStep(fn(&Turn, &Settings) -> Option<Decision>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Tell the model this, for the rest of the turn. The turn goes on even if the step made no call.
    Notice(String),
    /// End the turn as failed, for this reason.
    Stop(String),
}

/// What decides whether a measure applies.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub active: bool,
    /// Why, in words that can follow "injected:" or "not injected:".
    pub reason: String,
}

impl Status {
    fn new(active: bool, reason: impl Into<String>) -> Self {
        Self { active, reason: reason.into() }
    }

    fn switched(on: bool) -> Self {
        Self::new(on, if on { "switched on" } else { "switched off" })
    }

    /// For a measure that points the model to a script.
    fn switched_with_bash(on: bool, situation: &Situation) -> Self {
        if on && !situation.tools.iter().any(|tool| tool.name == "bash") {
            return Self::new(false, "the bash tool is not loaded");
        }
        Self::switched(on)
    }
}

impl Measure {
    pub fn named(key: &str) -> Option<&'static Self> {
        MEASURES.iter().copied().find(|measure| measure.key == key)
    }

    pub fn text(&self) -> &'static str {
        self.text.trim_end()
    }
}

fn active(situation: Situation) -> impl Iterator<Item = &'static Measure> {
    MEASURES.iter().copied().filter(move |measure| (measure.status)(&situation).active)
}

/// The measures whose text belongs in the system prompt.
pub fn in_prompt(situation: Situation) -> impl Iterator<Item = &'static Measure> {
    active(situation).filter(|measure| matches!(measure.seam, Seam::Prompt))
}

/// What the measures make of the step that just ended, each with its key.
pub fn after_step(situation: Situation, turn: &Turn) -> Vec<(&'static str, Decision)> {
    active(situation)
        .filter_map(|measure| match measure.seam {
            Seam::AfterStep(decide) => Some((measure.key, decide(turn, situation.settings)?)),
            Seam::Prompt | Seam::History => None,
        })
        .collect()
}
