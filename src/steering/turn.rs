//! The present turn as the measures see it: a fold over its entries.

use crate::message::ToolCall;
use crate::session::{Body, Intent, Purpose, Stop, ToolResult};
use crate::settings::Settings;

/// By one measure in one turn.
const MAX_NUDGES: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct TurnProgress {
    pub steps: Vec<Step>,
    /// How often its check has run.
    pub checks: usize,
    /// The measure of each notice so far.
    raised: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub text: String,
    pub stop: Stop,
    pub calls: Vec<ToolCall>,
    /// In the order of the calls.
    pub results: Vec<ToolResult>,
}

impl TurnProgress {
    pub fn apply(&mut self, body: &Body) {
        match body {
            Body::User(message) if !message.mid_turn => *self = Self::default(),
            Body::Reply(reply) if reply.purpose == Purpose::Step && reply.is_said() => {
                let calls = reply.calls().cloned().collect();
                self.steps.push(Step {
                    text: reply.text(),
                    stop: reply.stop.clone(),
                    calls,
                    results: Vec::new(),
                });
            }
            Body::ToolResult(result) => {
                if let Some(step) = self.steps.last_mut() {
                    step.results.push(result.clone());
                }
            }
            Body::Intent(Intent::Check { .. }) => self.checks += 1,
            Body::Notice(notice) => self.raised.push(notice.measure.clone()),
            _ => {}
        }
    }

    pub fn times_raised(&self, key: &str) -> usize {
        self.raised.iter().filter(|measure| *measure == key).count()
    }

    pub fn has_steps_left(&self, settings: &Settings) -> bool {
        self.steps.len() < settings.max_iterations.get() as usize
    }

    /// Whether this measure may ask for another step in place of the answer.
    pub(super) fn may_nudge(&self, key: &str, settings: &Settings) -> bool {
        self.times_raised(key) < MAX_NUDGES && self.has_steps_left(settings)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (&ToolCall, &ToolResult)> {
        self.steps.iter().flat_map(|step| step.calls.iter().zip(&step.results))
    }

    /// The calls of the step that just ended.
    pub fn latest_calls(&self) -> &[ToolCall] {
        self.steps.last().map_or(&[], |step| &step.calls)
    }
}
