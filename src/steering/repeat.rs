//! Notices, and then stops, a model that makes the same call with the same result again and again.

use super::measure::{Decision, Measure, Seam, Situation, Status};
use super::turn::TurnProgress;
use crate::session::ToolResult;

const NOTICE_AT: usize = 3;
const STOP_AT: usize = 6;

pub const MEASURE: Measure = Measure {
    key: "repeat_guard",
    wordings: &[
        "[The same call gave the same result three times in a row. Repeating it will not help: try another way, or \
           say what blocks you.]",
    ],
    status: |situation| Status::switched(situation.settings.repeat_guard),
    seam: Seam::AfterStep(guard),
    scenario: "fix",
};

fn guard(turn: &TurnProgress, _: &Situation) -> Option<Decision> {
    let (last, outcome) = turn.calls().next_back()?;
    let (input, output) = (last.input(), comparable(outcome));
    let repeats = turn.calls().rev().take_while(|(call, result)| {
        let same_arguments = call.arguments == last.arguments || (!input.is_empty() && call.input() == input);
        call.name == last.name && same_arguments && !result.waited && comparable(result) == output
    });
    let now = repeats.count();
    let before = now.saturating_sub(turn.latest_calls().len());
    if before < now && now >= STOP_AT {
        let tool = &last.name;
        return Some(Decision::Stop(format!(
            "repeat_guard stopped the turn: the same {tool} call gave the same result {now} times in a row; \
             tell the model what to try instead"
        )));
    }
    (before < NOTICE_AT && now >= NOTICE_AT).then(|| Decision::Notice(MEASURE.text()))
}

/// The file that holds a long output has a new name each time.
fn comparable(result: &ToolResult) -> String {
    match &result.full_output {
        Some(file) => result.text.replace(&*file.to_string_lossy(), ""),
        None => result.text.clone(),
    }
}
