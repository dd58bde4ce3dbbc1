//! The screen's words for what measures do. A key without an entry gets plain ones.

use crate::settings::Settings;
use crate::steering::{BUDGET_WARNINGS, first_warned_step};

/// A measure's key, what it waits for, and the word that follows the count of its acts.
const ACTS: &[(&str, &str, &str)] = &[
    ("budget_warnings", "the step limit", "sent"),
    ("strip_budget_warnings", "an old warning", "stripped"),
    ("narration_nudge", "a missing call", "sent"),
    ("repair_calls", "a faulty call", "repaired"),
    ("fanout_nudge", "a fan-out", "sent"),
    ("repeat_guard", "a repeated call", "sent"),
    ("check", "a changed file", "failed"),
    ("escalate", "a failed check", "escalated"),
    ("hand_over", "the first edit", "handed over"),
    ("mask_old_results", "old results", "masked"),
    ("compact_at", "a long history", "summarised"),
    ("keep_cache_warm", "a pause", "refreshed"),
    ("keep_cache_on_flip", "a flip", "appended"),
    ("long_cache", "a request", "cached"),
];

/// For a measure that is on and is no part of the system prompt: how often it has acted, or what it waits for.
pub fn progress(key: &str, fired: usize, settings: &Settings) -> String {
    let (_, event, done) =
        ACTS.iter().find(|(known, ..)| *known == key).unwrap_or(&("", "its moment", "done"));
    match fired {
        0 if key == BUDGET_WARNINGS.key => {
            format!("waiting for step {} of {}", first_warned_step(settings), settings.max_iterations)
        }
        0 => format!("waiting for {event}"),
        fired => format!("{fired} {done}"),
    }
}
