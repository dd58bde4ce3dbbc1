//! The steering measures, one to a file. All are pure: they see settings and the turn so far, and
//! answer with text or a decision.

mod agenda;
mod budget;
mod check;
mod compact_at;
mod enforcement;
mod fanout;
mod hand_over;
mod intent;
mod keep_flip;
mod keep_warm;
mod long_cache;
mod masking;
mod measure;
mod narration;
mod own;
mod repair;
mod repeat;
mod rubric;
mod shifts;
mod strip;
mod turn;

use crate::settings::OwnMeasure;

pub use agenda::Agenda;
pub use budget::{CLOSING_KEY, closing_notice, first_warned_step};
pub use check::{CHECK_RETRIES, check_failure};
pub use compact_at::EarlyCompaction;
pub use keep_flip::MOST_LOST_BY_A_FLIP;
pub use keep_warm::PING_OUTPUT_TOKENS;
pub use masking::{argument_stub, stub};
pub use measure::{Act, Decision, Measure, Moment, NextRequest, Pause, Seam, Situation, Status};
pub use own::own_status;
pub use shifts::{AtWork, Shifts};
pub use turn::TurnProgress;

pub const RUBRIC: &Measure = &rubric::MEASURE;
pub const ENFORCEMENT: &Measure = &enforcement::MEASURE;
pub const BUDGET_WARNINGS: &Measure = &budget::MEASURE;
pub const HAND_OVER: &Measure = &hand_over::MEASURE;
pub const STRIPPING: &Measure = &strip::MEASURE;
pub const MASKING: &Measure = &masking::MEASURE;
pub const COMPACT_AT: &Measure = &compact_at::MEASURE;
pub const LONG_CACHE: &Measure = &long_cache::MEASURE;
pub const KEEP_WARM: &Measure = &keep_warm::MEASURE;
pub const KEEP_ON_FLIP: &Measure = &keep_flip::MEASURE;
pub const CHECK: &Measure = &check::MEASURE;
pub const ESCALATE: &Measure = &check::ESCALATE;

/// In the order in which they act. Budget warnings come last, since they end a result.
pub const MEASURES: &[&Measure] = &[
    RUBRIC,
    ENFORCEMENT,
    &repair::MEASURE,
    &narration::MEASURE,
    &fanout::MEASURE,
    &repeat::MEASURE,
    BUDGET_WARNINGS,
    HAND_OVER,
    STRIPPING,
    MASKING,
    COMPACT_AT,
    LONG_CACHE,
    KEEP_WARM,
    KEEP_ON_FLIP,
    CHECK,
    ESCALATE,
];

impl Measure {
    pub fn named(key: &str) -> Option<&'static Self> {
        MEASURES.iter().copied().find(|measure| measure.key == key)
    }
}

fn active(situation: Situation) -> impl Iterator<Item = &'static Measure> {
    MEASURES.iter().copied().filter(move |measure| (measure.status)(&situation).active)
}

/// The key and the text of each measure that belongs in the system prompt.
pub fn in_prompt(situation: Situation<'_>) -> Vec<(String, &str)> {
    let built_in = active(situation).filter(|measure| matches!(measure.seam, Seam::Prompt));
    let settings = situation.settings;
    let own = settings.own_measures.iter().filter(|measure| own_status(measure, settings).active);
    let own = own.map(|measure| (measure.key(), measure.text.as_str()));
    let texts = |measure: &Measure| {
        let key = measure.key;
        measure.wordings.iter().map(move |text| (key.to_owned(), text.trim_end()))
    };
    built_in.flat_map(texts).chain(own).collect()
}

/// Whether the key is that of a measure, built in or the user's own.
pub fn is_measure(key: &str) -> bool {
    Measure::named(key).is_some() || key.starts_with(OwnMeasure::KEY_PREFIX)
}

/// What the measures make of the step that just ended, each with its key.
pub fn after_step(situation: Situation, turn: &TurnProgress) -> Vec<(&'static str, Decision)> {
    active(situation)
        .filter_map(|measure| match measure.seam {
            Seam::AfterStep(decide) => Some((measure.key, decide(turn, &situation)?)),
            _ => None,
        })
        .collect()
}
