//! A nudge for a reply that announces an action and makes no call. A false nudge costs a request and
//! may start unwanted work, so in doubt there is none.

use super::intent::announces;
use super::measure::{Decision, Measure, Seam, Situation, Status};
use super::turn::TurnProgress;
use super::{enforcement, repair};
use crate::session::Stop;
use crate::settings::{PermissionMode, Switch};

pub const MEASURE: Measure = Measure {
    key: "narration_nudge",
    wordings: &[
        "[You announced an action but made no tool call. Make the call now, or give your final answer.]",
    ],
    status,
    seam: Seam::AfterStep(nudge),
    scenario: "fix",
};

fn status(situation: &Situation) -> Status {
    match situation.settings.narration_nudge {
        Switch::Fixed(false) => Status::switched(false),
        _ if situation.tools.is_empty() => Status::off("no tools are loaded"),
        _ if situation.settings.permission_mode == PermissionMode::Plan => {
            Status::off("a plan is meant to announce")
        }
        Switch::Fixed(true) => Status::switched(true),
        Switch::Auto => {
            Status { reason: "follows tool_use_enforcement".to_owned(), ..enforcement::status(situation) }
        }
    }
}

fn nudge(turn: &TurnProgress, situation: &Situation) -> Option<Decision> {
    let step = turn.steps.last().filter(|step| step.calls.is_empty() && step.stop == Stop::Finished)?;
    (turn.may_nudge(MEASURE.key, situation.settings)
        && announces(&step.text)
        && !repair::doubts(step, situation))
    .then(|| Decision::Notice(MEASURE.text()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Example {
        announces: bool,
        text: String,
    }

    /// The false nudges, the misses, and the number of examples of each kind.
    fn errors(examples: &str) -> [(usize, usize); 2] {
        let examples: Vec<Example> =
            examples.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        [false, true].map(|label| {
            let labelled = || examples.iter().filter(|example| example.announces == label);
            (labelled().filter(|example| announces(&example.text) != label).count(), labelled().count())
        })
    }

    #[test]
    fn the_examples_that_it_was_tuned_on_are_all_right() {
        assert_eq!(errors(include_str!("../../tests/data/narration_tuning.jsonl")), [(0, 16), (0, 14)]);
    }

    /// docs/evidence.md gives these rates. Tuning on this set would void them.
    #[test]
    fn the_held_out_error_rates_are_as_documented() {
        assert_eq!(errors(include_str!("../../tests/data/narration_held_out.jsonl")), [(2, 70), (14, 50)]);
    }
}
