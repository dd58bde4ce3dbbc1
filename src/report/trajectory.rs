//! A session in ATIF, the format in which Harbor takes an agent's trajectory.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::accounting::{Ledger, SubagentUse};
use crate::message::{ModelRef, Part};
use crate::readers::Format;
use crate::session::{Body, Guidance, Log, Notice, Reply, UserAction, subagent_log};

#[derive(Serialize)]
pub struct Trajectory {
    schema_version: &'static str,
    session_id: String,
    trajectory_id: String,
    agent: Agent,
    steps: Vec<Step>,
    final_metrics: FinalMetrics,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subagent_trajectories: Vec<Trajectory>,
}

#[derive(Serialize)]
struct Agent {
    name: &'static str,
    version: &'static str,
    model_name: Option<ModelRef>,
}

#[derive(Serialize)]
struct Step {
    step_id: usize,
    timestamp: Timestamp,
    source: Source,
    message: String,
    #[serde(flatten)]
    reply: Option<ReplyFields>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    System,
    User,
    Agent,
}

#[derive(Serialize)]
struct ReplyFields {
    model_name: ModelRef,
    reasoning_content: Option<String>,
    tool_calls: Vec<Call>,
    observation: Option<Observation>,
    metrics: Option<Metrics>,
}

#[derive(Serialize)]
struct Call {
    tool_call_id: String,
    function_name: String,
    arguments: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<CallResult>,
}

#[derive(Serialize)]
struct CallResult {
    source_call_id: String,
    content: String,
    subagent_trajectory_ref: Option<[Reference; 1]>,
}

#[derive(Serialize)]
struct Reference {
    trajectory_id: String,
}

/// Here the prompt includes its cached part.
#[derive(Serialize)]
struct Metrics {
    prompt_tokens: u64,
    cached_tokens: u64,
    completion_tokens: u64,
    cost_usd: Option<f64>,
}

/// With sub-agents, summaries and pings.
#[derive(Serialize)]
struct FinalMetrics {
    total_prompt_tokens: u64,
    total_cached_tokens: u64,
    total_completion_tokens: u64,
    total_cost_usd: Option<f64>,
    total_steps: usize,
}

impl Trajectory {
    /// `path` is that of the log, beside which those of its sub-agents lie.
    pub fn of(log: &Log, path: &Path, format: &Format) -> Self {
        let ledger = Ledger::of(&log.entries);
        let read = |one: &SubagentUse| {
            let path = subagent_log(path, &one.log);
            let child = Self::of(&Log::read(&path).ok()?, &path, format);
            Some((one.call_id.clone(), child)).filter(|(_, child)| !child.steps.is_empty())
        };
        let children: Vec<_> = ledger.subagents().all().iter().filter_map(read).collect();
        let (steps, totals) = (steps(log, &children), ledger.with_subagents());
        Self {
            schema_version: "ATIF-v1.8",
            session_id: log.header.id.clone(),
            trajectory_id: log.header.id.clone(),
            agent: Agent {
                name: format.name,
                version: if format.is_own() { env!("CARGO_PKG_VERSION") } else { "unknown" },
                model_name: ledger.requests().first().map(|request| request.model.clone()),
            },
            final_metrics: FinalMetrics {
                total_prompt_tokens: totals.usage.prompt_tokens(),
                total_cached_tokens: totals.usage.cache_read_input_tokens,
                total_completion_tokens: totals.usage.output_tokens,
                total_cost_usd: totals.cost_usd(),
                total_steps: steps.len(),
            },
            steps,
            subagent_trajectories: children.into_iter().map(|(_, child)| child).collect(),
        }
    }
}

/// In the order in which things happened, abandoned branches included, since they were billed.
fn steps(log: &Log, children: &[(String, Trajectory)]) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for entry in &log.entries {
        let (source, message, reply) = match &entry.body {
            Body::User(message) => (Source::User, message.full_text(), None),
            Body::UserAction(UserAction { text, .. }) => (Source::User, text.clone(), None),
            Body::Guidance(Guidance { text, .. }) | Body::Notice(Notice { text, .. }) => {
                (Source::System, text.clone(), None)
            }
            Body::Reply(reply) if reply.is_said() || reply.bill.is_some() => {
                (Source::Agent, reply.text(), Some(ReplyFields::of(reply)))
            }
            Body::ToolResult(result) => {
                let mut replies = steps.iter_mut().rev().filter_map(|step| step.reply.as_mut());
                let made_it = |reply: &&mut ReplyFields| {
                    reply.tool_calls.iter().any(|call| call.tool_call_id == result.call_id)
                };
                let Some(reply) = replies.find(made_it) else { continue };
                let child = children.iter().find(|(call_id, _)| *call_id == result.call_id);
                reply.observation.get_or_insert_default().results.push(CallResult {
                    source_call_id: result.call_id.clone(),
                    content: result.text.clone(),
                    subagent_trajectory_ref: child
                        .map(|(_, child)| [Reference { trajectory_id: child.trajectory_id.clone() }]),
                });
                continue;
            }
            _ => continue,
        };
        steps.push(Step { step_id: steps.len() + 1, timestamp: entry.time, source, message, reply });
    }
    steps
}

impl ReplyFields {
    fn of(reply: &Reply) -> Self {
        let reasoning =
            reply.parts.iter().filter(|part| matches!(part, Part::Reasoning { .. })).map(Part::text);
        let calls = reply.calls().map(|call| Call {
            tool_call_id: call.id.clone(),
            function_name: call.name.clone(),
            arguments: call.input(),
        });
        Self {
            model_name: reply.model.clone(),
            reasoning_content: Some(Vec::from_iter(reasoning).join("\n\n")).filter(|text| !text.is_empty()),
            tool_calls: calls.collect(),
            observation: None,
            metrics: reply.bill.map(|bill| Metrics {
                prompt_tokens: bill.usage.prompt_tokens(),
                cached_tokens: bill.usage.cache_read_input_tokens,
                completion_tokens: bill.usage.output_tokens,
                cost_usd: bill.cost_usd,
            }),
        }
    }
}
