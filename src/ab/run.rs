//! The record of one run: a line of an experiment's results, and an item of its JSON.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const CAP_REACHED: &str = "the cap leaves too little for a run; resume with a higher --max-cost";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arm {
    Control,
    Treatment,
}

impl Arm {
    pub const BOTH: [Self; 2] = [Self::Control, Self::Treatment];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Finished,
    /// Out of steps, time, context or its own cap, or stopped for repeating itself.
    Limit,
    ProviderFailure,
    /// By an interrupt, a crash or the experiment's cap, which say nothing of the arm.
    Cut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Counted from 1.
    pub pair: usize,
    pub arm: Arm,
    pub status: RunStatus,
    /// Why it did not finish.
    pub reason: Option<String>,
    pub correct: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub tool_calls: usize,
    pub requests: usize,
    pub cost_usd: Option<f64>,
    /// `None` where the flag is no steering measure.
    pub fired: Option<usize>,
    pub session_id: String,
    /// Its log, for `tiller inspect`.
    pub path: PathBuf,
}

impl Run {
    pub fn counts(&self) -> bool {
        matches!(self.status, RunStatus::Finished | RunStatus::Limit)
    }

    pub fn outcome(&self) -> &'static str {
        match (self.status, self.correct) {
            (RunStatus::Finished, true) => "correct",
            (RunStatus::Finished, false) => "wrong",
            (RunStatus::Limit, true) => "correct, at a limit",
            (RunStatus::Limit, false) => "wrong, at a limit",
            (RunStatus::ProviderFailure, _) => "the provider failed",
            (RunStatus::Cut, _) => "cut short",
        }
    }
}
