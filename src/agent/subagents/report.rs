//! What a parent's model is told of a sub-agent, from the sub-agent's log.

use std::collections::HashMap;
use std::sync::Arc;

use crate::agent::real_calls::RealCallers;
use crate::session::{Body, Entry, Outcome, Purpose, Reply, Stop, SubagentNews, ToolResult};
use crate::text::{counted, one_line, without_middle};
use crate::workspace::{Capture, Output};

/// Of the words of one that did not finish.
const PARTIAL_BYTES: usize = 8000;
const CALLS_NAMED: usize = 30;

pub(super) struct SubagentReport {
    pub outcome: Outcome,
    /// What the parent logs of the end.
    pub news: SubagentNews,
    result: ToolResult,
}

impl SubagentReport {
    /// Like a command's output: only the head and tail of a long one, and a file with the whole.
    pub fn result(&self, mut capture: Capture) -> ToolResult {
        capture.push(self.result.text.as_bytes());
        let Output { text, whole } = capture.finish();
        ToolResult { full_output: whole, is_error: self.result.is_error, ..ToolResult::text(text) }
    }

    pub fn of(entries: &[Arc<Entry>]) -> Self {
        let replies = entries.iter().filter_map(|entry| match &entry.body {
            Body::Reply(reply) if reply.is_said() => Some(reply),
            _ => None,
        });
        let replies: Vec<&Reply> = replies.collect();
        let outcome = outcome(entries, replies.last().copied());
        let news =
            SubagentNews::Ended { outcome: outcome.clone(), real_callers: RealCallers::among(entries) };
        let cause = match &outcome {
            Outcome::Done => {
                let text = replies.last().map(|reply| reply.text()).unwrap_or_default();
                return Self { outcome, news, result: ToolResult::text(text) };
            }
            Outcome::Interrupted => "was stopped by the user. Do not start it again unasked".to_owned(),
            Outcome::MaxIterations => "ran out of steps".to_owned(),
            Outcome::MaxCost => "was stopped by the spending cap".to_owned(),
            Outcome::NoPrice(model) => {
                format!("was stopped, since the spending cap needs a price for {model}")
            }
            Outcome::Failed(reason) => format!("failed: {}", reason.trim_end_matches('.')),
        };
        let had = [("What it had said", words(&replies)), ("Its calls", calls(entries, &replies))];
        let had = had.into_iter().filter(|(_, text)| !text.is_empty());
        let had: String = had.map(|(title, text)| format!("\n\n{title}:\n{text}")).collect();
        let verdict = if had.is_empty() {
            "It has no findings"
        } else {
            "What follows is partial, not a finished report"
        };
        let text = format!("[The sub-agent {cause}. {verdict}.]{had}");
        Self { outcome, news, result: ToolResult { is_error: true, ..ToolResult::text(text) } }
    }
}

/// A turn that ended well, but without a whole answer, counts as failed.
fn outcome(entries: &[Arc<Entry>], last: Option<&Reply>) -> Outcome {
    let logged = entries.iter().rev().find_map(|entry| match &entry.body {
        Body::TurnEnded { outcome } => Some(outcome.clone()),
        _ => None,
    });
    match (logged, last.and_then(Reply::shortfall)) {
        (None, _) => Outcome::Failed("tiller stopped while it worked".to_owned()),
        (Some(Outcome::Done), Some(shortfall)) => Outcome::Failed(shortfall.to_owned()),
        (Some(outcome), _) => outcome,
    }
}

/// Its closing summary if it wrote one, and else all that it said.
fn words(replies: &[&Reply]) -> String {
    let spoken: Vec<_> = replies.iter().filter(|reply| !reply.text().trim().is_empty()).collect();
    if let Some(last) =
        spoken.last().filter(|last| last.purpose == Purpose::Closing && last.stop == Stop::Finished)
    {
        return last.text();
    }
    let all = spoken.iter().map(|reply| reply.text()).collect::<Vec<_>>().join("\n\n");
    without_middle(&all, PARTIAL_BYTES)
}

/// The parent has to know what may have changed.
fn calls(entries: &[Arc<Entry>], replies: &[&Reply]) -> String {
    let mut states = HashMap::new();
    for entry in entries {
        match &entry.body {
            Body::ToolStarted { call_id } => states.insert(call_id, " (outcome unknown)"),
            Body::ToolResult(result) if states.contains_key(&result.call_id) => {
                states.insert(&result.call_id, if result.is_error { " (failed)" } else { "" })
            }
            _ => None,
        };
    }
    let lines = replies.iter().flat_map(|reply| reply.calls()).map(|call| {
        let label = one_line(&format!("{} {}", call.name, call.subject()), 120);
        format!("- {label}{}", states.get(&call.id).unwrap_or(&" (not run)"))
    });
    let mut lines: Vec<String> = lines.collect();
    let earlier = lines.len().saturating_sub(CALLS_NAMED);
    if earlier > 0 {
        lines.splice(..earlier, [format!("- {}", counted(earlier, "earlier call"))]);
    }
    lines.join("\n")
}
