//! One session: the editor's requests become commands, and their answers wait for the agent's events.

use std::collections::{HashMap, VecDeque};

use agent_client_protocol_schema::v1::{self as acp, Error, PermissionOptionKind, StopReason};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::options::{assignment, config_options};
use super::prompt::command_for;
use super::updates::Updates;
use super::wire::{Message, Wire, explained};
use crate::agent::{Activity, Command, Event, Handle};

use crate::session::{Body, Outcome, Stop};
use crate::settings::HoldsFor;
use crate::tools::{Answer, Question, QuestionId};

pub struct Session {
    agent: Handle,
    wire: Wire,
    updates: Updates,
    turn: Option<Turn>,
    /// The ids of requests to change an option, in the order in which the agent serves them.
    changes: VecDeque<Option<Value>>,
    /// By the id of the request that asks the editor, each with the rules that "always" would save.
    questions: HashMap<String, (QuestionId, Vec<String>)>,
}

/// A prompt that has not been answered.
struct Turn {
    request: Option<Value>,
    ending: Result<StopReason, String>,
    is_cancelled: bool,
    /// The agent has taken it up, so the next time that it is idle, it is done.
    has_begun: bool,
}

impl Session {
    pub async fn start(mut agent: Handle, wire: Wire) -> Option<Self> {
        let Event::Opened { header, entries, .. } = agent.events.recv().await? else { return None };
        let Event::State(state) = agent.events.recv().await? else { return None };
        let updates = Updates::new(wire.clone(), header.id, entries, state);
        Some(Self { agent, wire, updates, turn: None, changes: VecDeque::new(), questions: HashMap::new() })
    }

    pub fn id(&self) -> &str {
        &self.updates.session_id
    }

    pub fn answer_opening(&self, request: Option<Value>, is_loaded: bool) {
        let options = config_options(&self.updates.state.layers);
        if is_loaded {
            self.updates.replay();
            self.wire.respond(request, Ok(acp::LoadSessionResponse::new().config_options(options)));
        } else {
            self.wire.respond(
                request,
                Ok(acp::NewSessionResponse::new(self.id().to_owned()).config_options(options)),
            );
        }
    }

    pub async fn run(mut self, mut messages: UnboundedReceiver<Message>) {
        self.updates.send_choices();
        loop {
            tokio::select! {
                biased;
                Some(event) = self.agent.events.recv() => self.on_event(&event),
                message = messages.recv() => {
                    let Some(message) = message else { break };
                    if let Err(error) = self.serve(&message) {
                        self.wire.refuse(message.id, error);
                    }
                }
            }
        }
        self.agent.close().await;
        if let Some(turn) = self.turn {
            self.wire.respond(turn.request, Ok(acp::PromptResponse::new(StopReason::Cancelled)));
        }
    }

    fn serve(&mut self, message: &Message) -> Result<(), Error> {
        let invalid = |why| explained(Error::invalid_params(), why);
        let layers = &self.updates.state.layers;
        let command = match message.method.as_deref() {
            Some("session/prompt") if self.turn.is_some() => {
                return Err(explained(
                    Error::invalid_request(),
                    "a turn is running; wait for it, or cancel it",
                ));
            }
            Some("session/prompt") => {
                let (command, warnings) =
                    command_for(message.params::<acp::PromptRequest>()?.prompt, layers).map_err(invalid)?;
                warnings.iter().for_each(|warning| self.updates.remark(warning));
                let request = message.id.clone();
                self.turn = Some(Turn {
                    request,
                    ending: Ok(StopReason::EndTurn),
                    is_cancelled: false,
                    has_begun: false,
                });
                command
            }
            Some("session/set_config_option") => {
                let change = assignment(&message.params()?, layers).map_err(invalid)?;
                self.changes.push_back(message.id.clone());
                Command::Set(change)
            }
            Some(_) => {
                self.turn.iter_mut().for_each(|turn| turn.is_cancelled = true);
                Command::Interrupt
            }
            None => {
                let asked = message.id.as_ref().and_then(|id| self.questions.remove(id.as_str()?));
                let Some((id, rules)) = asked else { return Ok(()) };
                Command::Answer { id, answer: answer(&message.result, rules) }
            }
        };
        self.agent
            .commands
            .send(command)
            .map_err(|_| explained(Error::internal_error(), "the session has ended"))
    }

    fn on_event(&mut self, event: &Event) {
        match event {
            Event::Set(outcome) => {
                let options = config_options(&self.updates.state.layers);
                let outcome = outcome.as_ref().map(|()| acp::SetSessionConfigOptionResponse::new(options));
                let request = self.changes.pop_front().flatten();
                self.wire.respond(request, outcome.map_err(|why| explained(Error::invalid_params(), why)));
            }
            Event::Question { id, question } => self.ask(*id, question),
            Event::QuestionClosed(closed) => self.questions.retain(|_, (id, _)| id != closed),
            _ => {}
        }
        self.updates.on_event(event);
        if let Some(turn) = self.turn.take_if(|turn| turn.is_ended_by(event)) {
            let ending = if turn.is_cancelled { Ok(StopReason::Cancelled) } else { turn.ending };
            let outcome =
                ending.map(acp::PromptResponse::new).map_err(|why| explained(Error::internal_error(), why));
            self.wire.respond(turn.request, outcome);
        }
    }

    fn ask(&mut self, id: QuestionId, question: &Question) {
        let mut options =
            vec![acp::PermissionOption::new("once", "Allow once", PermissionOptionKind::AllowOnce)];
        if !question.rules.is_empty() {
            let name = format!("Always allow {}", question.rules.join(", "));
            let everywhere =
                question.suits_all_projects().then(|| ("everywhere", format!("{name} in all projects")));
            for (id, name) in [("always", name)].into_iter().chain(everywhere) {
                options.push(acp::PermissionOption::new(id, name, PermissionOptionKind::AllowAlways));
            }
        }
        options.push(acp::PermissionOption::new("no", "Refuse", PermissionOptionKind::RejectOnce));
        let request_id = format!("{}/{}", self.id(), id.0);
        let call = self.updates.question(id, question);
        let request = acp::RequestPermissionRequest::new(self.id().to_owned(), call, options);
        self.wire.request(&request_id, "session/request_permission", request);
        self.questions.insert(request_id, (id, question.rules.clone()));
    }
}

impl Turn {
    fn is_ended_by(&mut self, event: &Event) -> bool {
        match event {
            Event::Activity(Activity::Idle) => return self.has_begun,
            // It was taken back before the agent came to it.
            Event::Returned(_) => return self.is_cancelled && !self.has_begun,
            Event::Queued(_) => self.has_begun = true,
            Event::Logged(entry) => match &entry.body {
                Body::User(_) => self.has_begun = true,
                Body::Reply(reply) => {
                    self.ending = Ok(match reply.stop {
                        Stop::OutputLimit => StopReason::MaxTokens,
                        Stop::Refusal => StopReason::Refusal,
                        _ => StopReason::EndTurn,
                    });
                }
                Body::TurnEnded { outcome } => {
                    self.has_begun = true;
                    match outcome {
                        Outcome::Done => {}
                        Outcome::Interrupted => self.ending = Ok(StopReason::Cancelled),
                        Outcome::MaxIterations | Outcome::MaxCost => {
                            self.ending = Ok(StopReason::MaxTurnRequests)
                        }
                        Outcome::NoPrice(_) => self.ending = Err(outcome.to_string()),
                        Outcome::Failed(_) if self.ending == Ok(StopReason::Refusal) => {}
                        Outcome::Failed(why) => self.ending = Err(why.clone()),
                    }
                }
                _ => {}
            },
            _ => {}
        }
        false
    }
}

/// Anything but a plain yes is a no: an error and a cancelled question too.
fn answer(result: &Value, rules: Vec<String>) -> Answer {
    match acp::RequestPermissionResponse::deserialize(result).map(|response| response.outcome) {
        Ok(acp::RequestPermissionOutcome::Selected(chosen)) if &*chosen.option_id.0 == "once" => Answer::Once,
        Ok(acp::RequestPermissionOutcome::Selected(chosen)) if &*chosen.option_id.0 == "always" => {
            Answer::Always(rules, HoldsFor::ThisProject)
        }
        Ok(acp::RequestPermissionOutcome::Selected(chosen)) if &*chosen.option_id.0 == "everywhere" => {
            Answer::Always(rules, HoldsFor::AllProjects)
        }
        _ => Answer::No(String::new()),
    }
}
