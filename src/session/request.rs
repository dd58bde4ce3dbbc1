//! A request to the model, how it ended, and its bill.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CacheDiagnosis, Conditions, Delta, EntryId, Tag};
use crate::message::{ModelRef, Part, Rates, ServiceTier, ToolCall, Usage};

/// Logged before each attempt goes out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub purpose: Purpose,
    pub model: ModelRef,
    /// The request whose list `blocks` builds on.
    pub base: Option<EntryId>,
    /// In the order in which caches match: tools, system prompt, history.
    pub blocks: Delta<Tag>,
    /// For its input alone. It stands as the bill if a kill keeps the reply out of the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Bill>,
    /// Absent while they are as for the request before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Arc<Conditions>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Step,
    /// Asks where things stand once the steps are spent. Its calls are not run.
    Closing,
    /// Asks for a summary to go on from. Its reply is no part of the history.
    Compaction,
    /// Sends the last request again, to keep its cache. Its reply is no part of the history.
    Ping,
}

impl Purpose {
    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Step | Self::Closing)
    }
}

/// How an attempt ended, and what it cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub request: EntryId,
    pub purpose: Purpose,
    pub model: ModelRef,
    pub parts: Vec<Part>,
    pub stop: Stop,
    /// Absent when the provider refused the request outright, which costs nothing.
    pub bill: Option<Bill>,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "CacheDiagnosis::is_empty")]
    pub diagnosis: CacheDiagnosis,
}

impl Reply {
    /// A summary, a ping and a failed attempt are billed, but are no part of the conversation.
    pub fn is_said(&self) -> bool {
        self.purpose.is_conversation() && !matches!(self.stop, Stop::Failed(_))
    }

    /// What the user should know of a reply that is less than it seems.
    pub fn shortfall(&self) -> Option<&'static str> {
        match self.stop {
            _ if !self.is_said() => None,
            Stop::OutputLimit => Some("the reply was cut by the model's output limit"),
            Stop::Refusal => Some("the provider refused or filtered the reply"),
            Stop::Finished if self.calls().next().is_none() && self.text().trim().is_empty() => {
                Some("the model's reply was empty")
            }
            Stop::Finished | Stop::Interrupted | Stop::Failed(_) => None,
        }
    }

    pub fn text(&self) -> String {
        Part::prose(&self.parts)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            Part::Text { .. } | Part::Reasoning { .. } => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Finished,
    OutputLimit,
    Refusal,
    /// By the user. Only the text so far is kept.
    Interrupted,
    /// With the reason. Nothing of the reply is kept.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub usage: Usage,
    /// The provider reported no usage, or only a part.
    pub estimated: bool,
    /// Another agent's log has only a placeholder for the output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_estimated: bool,
    /// False where the provider says nothing of its cache, which is not the same as a miss.
    pub cache_reported: bool,
    /// How long the provider keeps this prompt cached, from the request's start.
    pub cache_lifetime_s: u64,
    /// The cache trails the prompt, and promises no hit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache_best_effort: bool,
    #[serde(default, skip_serializing_if = "ServiceTier::is_standard")]
    pub tier: ServiceTier,
    /// The prices in force when the request ended.
    pub rates: Option<Rates>,
    pub cost_usd: Option<f64>,
}
