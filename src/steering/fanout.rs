//! One notice when a turn makes many similar calls. Unlike the rubric, it costs nothing until then.

use super::measure::{Decision, Measure, Seam, Situation, Status};
use super::turn::TurnProgress;
use crate::message::{ToolCall, ToolKind};

const SIMILAR_CALLS: usize = 10;

pub const MEASURE: Measure = Measure {
    key: "fanout_nudge",
    wordings: &[
        "[That makes {count} similar {tool} calls. If more are to come, write one bash script that does the rest and \
           prints only the result.]",
    ],
    status: |situation| Status::switched_with_bash(situation.settings.fanout_nudge, situation),
    seam: Seam::AfterStep(nudge),
    scenario: "fanout",
};

fn nudge(turn: &TurnProgress, situation: &Situation) -> Option<Decision> {
    if turn.times_raised(MEASURE.key) > 0 {
        return None;
    }
    let group = |call: &ToolCall| group(call, ToolKind::among(situation.tools, &call.name));
    let groups: Vec<String> =
        turn.calls().filter(|(_, result)| !result.waited).filter_map(|(call, _)| group(call)).collect();
    let similar =
        |call: &ToolCall| group(call).map_or(0, |own| groups.iter().filter(|other| **other == own).count());
    let (call, count) = turn
        .latest_calls()
        .iter()
        .map(|call| (call, similar(call)))
        .find(|(_, count)| *count >= SIMILAR_CALLS)?;
    Some(Decision::Notice(
        MEASURE.text().replace("{count}", &count.to_string()).replace("{tool}", &call.name),
    ))
}

/// Calls are similar if they use one tool, or for commands, one program. Changes are in no group,
/// since they are reviewed one by one.
fn group(call: &ToolCall, kind: ToolKind) -> Option<String> {
    match kind {
        ToolKind::Edit => None,
        ToolKind::Execute => {
            let command = call.subject();
            let mut programs = command.split("&&").filter_map(|part| part.split_whitespace().next());
            programs.find(|program| *program != "cd").map(|program| format!("{} {program}", call.name))
        }
        ToolKind::Read | ToolKind::Fetch | ToolKind::Delegate | ToolKind::Other => Some(call.name.clone()),
    }
}
