//! The JSON that a headless run prints. These shapes are a promise to scripts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::accounting::Totals;
use crate::agent::{Event, State};
use crate::message::{Part, Usage};
use crate::session::ToolResult;
use crate::session::{Body, Change, Entry, EntryId, Level, Origin, Outcome, Purpose, Reply, Rewrite, Setup};
use crate::steering::{BUDGET_WARNINGS, ENFORCEMENT, Measure, RUBRIC};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Line {
    System { subtype: &'static str, session_id: String, cwd: String, model: String, tools: Vec<String> },
    Assistant(Said),
    User(Said),
    Result(Summary),
}

#[derive(Serialize)]
pub struct Said {
    session_id: String,
    message: Message,
    /// For a sub-agent, the call that started it.
    parent_tool_use_id: Option<String>,
}

#[derive(Serialize)]
struct Message {
    role: &'static str,
    content: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Text { text: String },
    ToolUse { id: String, name: String, input: Map<String, Value> },
    ToolResult { tool_use_id: String, content: String, is_error: bool },
}

#[derive(Serialize)]
pub struct Summary {
    subtype: &'static str,
    is_error: bool,
    result: String,
    session_id: String,
    num_turns: usize,
    duration_ms: u128,
    total_cost_usd: Option<f64>,
    usage: Usage,
    usage_estimated: bool,
    cumulative_input_tokens: u64,
    steering: Steering,
}

#[derive(Serialize)]
struct Steering {
    code_mode_rubric: bool,
    tool_use_enforcement: bool,
    stripped_warnings: Vec<String>,
}

impl Message {
    fn of_reply(reply: &Reply) -> Self {
        let content = reply.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(Item::Text { text: text.clone() }),
            Part::Call(call) => {
                Some(Item::ToolUse { id: call.id.clone(), name: call.name.clone(), input: call.input() })
            }
            Part::Reasoning { .. } => None,
        });
        let usage = Some(reply.bill.map(|bill| bill.usage).unwrap_or_default());
        Self { role: "assistant", content: content.collect(), usage }
    }

    fn of_result(result: &ToolResult) -> Self {
        let item = Item::ToolResult {
            tool_use_id: result.call_id.clone(),
            content: result.text.clone(),
            is_error: result.is_error,
        };
        Self { role: "user", content: vec![item], usage: None }
    }
}

/// A fold over the events of one run.
pub struct Run {
    started: Instant,
    session_id: String,
    state: Option<Arc<State>>,
    init_is_sent: bool,
    session_totals: Totals,
    warnings: HashMap<EntryId, String>,
    setup: Option<Arc<Setup>>,

    run_totals: Totals,
    steps: usize,
    stripped: Vec<String>,
    answer: String,
    outcome: Outcome,
}

impl Run {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            session_id: String::new(),
            state: None,
            init_is_sent: false,
            session_totals: Totals::default(),
            warnings: HashMap::new(),
            setup: None,
            run_totals: Totals::default(),
            steps: 0,
            stripped: Vec::new(),
            answer: String::new(),
            outcome: Outcome::Failed("the agent stopped before the turn's end".to_owned()),
        }
    }

    /// Returns the lines of `stream-json` for this event.
    pub fn apply(&mut self, event: &Event) -> Vec<Line> {
        match event {
            Event::Opened { header, entries, .. } => {
                self.session_id = header.id.clone();
                for entry in entries.iter() {
                    self.apply_to_session(entry);
                }
            }
            Event::State(state) => self.state = Some(state.clone()),
            // The end of a turn cannot be logged when the disk is the trouble.
            Event::Remark(Level::Error, text) => self.outcome = Outcome::Failed(text.clone()),
            Event::Subagent { call_id, event } if let Event::Logged(entry) = &**event => {
                return Vec::from_iter(self.line(&entry.body, Some(call_id)));
            }
            Event::Logged(entry) => {
                self.apply_to_session(entry);
                self.run_totals.apply(entry);
                return Vec::from_iter(self.apply_to_run(&entry.body));
            }
            _ => {}
        }
        Vec::new()
    }

    /// What concerns the whole session.
    fn apply_to_session(&mut self, entry: &Entry) {
        self.session_totals.apply(entry);
        match &entry.body {
            Body::Notice(notice) if notice.measure == BUDGET_WARNINGS.key => {
                self.warnings.insert(entry.id, notice.text.clone());
            }
            Body::Rewrite(Rewrite { change: Change::Setup(setup), .. }) => self.setup = Some(setup.clone()),
            Body::Guidance(guidance) if let Some(setup) = &mut self.setup => {
                Arc::make_mut(setup).amend(guidance)
            }
            _ => {}
        }
    }

    /// What concerns this run.
    fn apply_to_run(&mut self, body: &Body) -> Option<Line> {
        match body {
            // Only now is the tool list final.
            Body::Request(_) => return self.init(),
            Body::Reply(reply) if reply.is_said() => self.count_reply(reply),
            Body::Rewrite(Rewrite { change: Change::Strip(notices), .. }) => {
                self.stripped.extend(notices.iter().filter_map(|id| self.warnings.get(id).cloned()));
            }
            Body::TurnEnded { outcome } => self.outcome = outcome.clone(),
            _ => {}
        }
        self.line(body, None).filter(|_| self.init_is_sent)
    }

    fn count_reply(&mut self, reply: &Reply) {
        self.steps += usize::from(reply.purpose == Purpose::Step);
        let is_final = reply.purpose == Purpose::Closing || reply.calls().next().is_none();
        self.answer = if is_final { reply.text() } else { String::new() };
    }

    fn line(&self, body: &Body, parent_call: Option<&String>) -> Option<Line> {
        let said = |message| Said {
            session_id: self.session_id.clone(),
            message,
            parent_tool_use_id: parent_call.cloned(),
        };
        match body {
            Body::Reply(reply) if reply.is_said() => Some(Line::Assistant(said(Message::of_reply(reply)))),
            Body::ToolResult(result) => Some(Line::User(said(Message::of_result(result)))),
            _ => None,
        }
    }

    /// The first line, unless it has been given.
    pub fn init(&mut self) -> Option<Line> {
        let layers = &self.state.as_ref()?.layers;
        (!std::mem::replace(&mut self.init_is_sent, true)).then(|| Line::System {
            subtype: "init",
            session_id: self.session_id.clone(),
            cwd: layers.places().cwd.to_string_lossy().into_owned(),
            model: layers.settings().model.as_ref().map(ToString::to_string).unwrap_or_default(),
            tools: self.setup.iter().flat_map(|setup| &setup.tools).map(|tool| tool.name.clone()).collect(),
        })
    }

    pub fn answer(&self) -> &str {
        &self.answer
    }

    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    pub fn result(&self) -> Line {
        let injected = |measure: &Measure| {
            let origin = Origin::Measure(measure.key.into());
            self.setup.iter().flat_map(|setup| &setup.system).any(|section| section.origin == origin)
        };
        let is_error = self.outcome != Outcome::Done;
        let has_answer = !is_error || (self.outcome == Outcome::MaxIterations && !self.answer.is_empty());
        Line::Result(Summary {
            subtype: match self.outcome {
                Outcome::Done => "success",
                Outcome::MaxIterations => "error_max_turns",
                Outcome::MaxCost | Outcome::NoPrice(_) => "error_max_budget_usd",
                Outcome::Interrupted | Outcome::Failed(_) => "error_during_execution",
            },
            is_error,
            result: if has_answer { self.answer.clone() } else { self.outcome.to_string() },
            session_id: self.session_id.clone(),
            num_turns: self.steps,
            duration_ms: self.started.elapsed().as_millis(),
            total_cost_usd: self.run_totals.cost_usd(),
            usage: self.run_totals.usage,
            usage_estimated: self.run_totals.has_estimates,
            cumulative_input_tokens: self.session_totals.usage.prompt_tokens(),
            steering: Steering {
                code_mode_rubric: injected(RUBRIC),
                tool_use_enforcement: injected(ENFORCEMENT),
                stripped_warnings: self.stripped.clone(),
            },
        })
    }
}
