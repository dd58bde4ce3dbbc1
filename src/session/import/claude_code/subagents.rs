//! The requests of a session's sub-agents. Depending on its version, Claude Code keeps them in `progress` rows,
//! among the session's own rows, in files of their own, or in several of these.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::response::{Message, Output, TokenCounts};
use crate::message::Usage;
use crate::session::import::conversation::{Conversation, SubagentRequest, model};
use crate::session::import::rows::{Keywords, rows, with_text};

pub const SUBAGENTS_FOLDER: &str = "subagents";

/// A row of a sub-agent's conversation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SubagentRow<'a> {
    pub uuid: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub agent_id: Option<String>,
    #[serde(borrow)]
    pub message: Message<'a>,
}

/// What the result of the call that started a sub-agent says of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    agent_id: String,
    /// Of its last request alone.
    usage: Option<TokenCounts>,
}

#[derive(Default)]
pub(super) struct Subagents {
    responses: Vec<(SubagentRequest, Output)>,
    /// By message id, the place among the responses.
    places: HashMap<String, usize>,
    rows: HashSet<String>,
    /// By a sub-agent's id, the call that started it.
    calls: BTreeMap<String, String>,
    outcomes: Vec<(Timestamp, String, Outcome)>,
}

impl Subagents {
    pub fn add_row(&mut self, row: SubagentRow, call_id: Option<String>, now: Timestamp) {
        let (agent, message) = (row.agent_id.unwrap_or_default(), row.message);
        if let Some(call_id) = &call_id {
            self.calls.entry(agent.clone()).or_insert_with(|| call_id.clone());
        }
        let Some(counts) = message.usage.as_ref().filter(|_| !message.is_synthetic()) else { return };
        let metered = counts.metered(message.id.clone(), 0.0);
        let next = self.responses.len();
        let place = message.id.clone().map_or(next, |id| *self.places.entry(id).or_insert(next));
        if place == next {
            let (time, model) = (row.timestamp.unwrap_or(now), model("anthropic", &message.model));
            let request = SubagentRequest { time, agent, call_id, model, metered: metered.clone() };
            self.responses.push((request, Output::default()));
        }
        let (request, output) = &mut self.responses[place];
        if metered.usage.output_tokens > request.metered.usage.output_tokens {
            request.metered = metered;
        }
        if row.uuid.is_none_or(|id| self.rows.insert(id)) || message.stop_reason.is_some() {
            output.add(&message);
        }
    }

    pub fn add_outcome(&mut self, outcome: Outcome, call_id: &str, now: Timestamp) {
        self.calls.entry(outcome.agent_id.clone()).or_insert_with(|| call_id.to_owned());
        self.outcomes.push((now, call_id.to_owned(), outcome));
    }

    /// Reads the files in `SESSION/subagents/`, and those that early versions put beside the session's.
    pub fn read_files(&mut self, log: &Path, now: Timestamp) {
        let folder = log.with_extension("").join(SUBAGENTS_FOLDER);
        let mut files: Vec<PathBuf> = Vec::new();
        if folder.is_dir() {
            let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
            files.extend(walk.flatten().map(ignore::DirEntry::into_path));
        }
        let ids = self.calls.keys().filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        files.extend(ids.map(|id| log.with_file_name(format!("agent-{id}.jsonl"))));
        files.retain(|file| file.extension().is_some_and(|end| end == "jsonl") && file.is_file());
        files.sort();
        let keywords = Keywords::new(&["\"usage\""]);
        for file in files {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let agent = name.trim_start_matches("agent-");
            // A sub-agent whose file cannot be read is reported as unrecorded.
            _ = with_text(&file, |text| {
                for line in rows(text).filter(|line| keywords.occur_in(line)) {
                    if let Ok(mut row) = serde_json::from_str::<SubagentRow>(line) {
                        row.agent_id.get_or_insert_with(|| agent.to_owned());
                        self.add_row(row, None, now);
                    }
                }
                Ok(())
            });
        }
    }

    /// `is_own` tells the main conversation's responses, which a sub-agent that was forked from it repeats.
    pub fn finish(self, conversation: &mut Conversation, is_own: impl Fn(&str) -> bool) {
        let mut requests = Vec::new();
        for (mut request, output) in self.responses {
            if !request.metered.id.as_deref().is_some_and(&is_own) {
                output.correct(&mut request.metered, None);
                request.call_id = request.call_id.or_else(|| self.calls.get(&request.agent).cloned());
                requests.push(request);
            }
        }
        for (time, call_id, outcome) in self.outcomes {
            add_last_request(&mut requests, time, call_id, outcome);
        }
        let recorded: HashSet<&str> = requests.iter().map(|request| request.agent.as_str()).collect();
        conversation.caveats.unrecorded_subagents +=
            self.calls.keys().filter(|agent| !recorded.contains(agent.as_str())).count();
        conversation.add_subagents(requests);
    }
}

/// A `progress` row is written only for a response with a call, so the one that ends a sub-agent has none.
fn add_last_request(requests: &mut Vec<SubagentRequest>, time: Timestamp, call_id: String, outcome: Outcome) {
    let Outcome { agent_id: agent, usage: Some(counts) } = outcome else { return };
    let metered = counts.metered(Some(call_id.clone()), 0.0);
    let of_agent = || requests.iter().filter(|request| request.agent == agent);
    let input = |usage: Usage| Usage { output_tokens: 0, ..usage };
    if of_agent().any(|request| input(request.metered.usage) == input(metered.usage)) {
        return;
    }
    // Without another request its model is unknown, and most of its bill too.
    if let Some(model) = of_agent().next_back().map(|request| request.model.clone()) {
        requests.push(SubagentRequest { time, agent, call_id: Some(call_id), model, metered });
    }
}
