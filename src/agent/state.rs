//! What an agent holds besides its log. None of it outlasts the process.

use std::collections::{HashMap, HashSet, VecDeque};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::instructions::Touched;
use super::{Command, Event, Flow, IdleCommand};
use crate::message::{ModelRef, Prompt};
use crate::session::{Conditions, Guidance, Outcome, Rewrite, Tag, UserMessage};
use crate::tools::SessionSource;

/// Whoever gives the commands and gets the events. For a sub-agent that is its parent.
pub(super) struct FrontEnd {
    pub commands: UnboundedReceiver<Command>,
    pub events: UnboundedSender<Event>,
    pub is_interactive: bool,
    pub has_gone: bool,
    /// The name that it shows for the sandbox. Empty until that has been tried.
    pub sandbox: String,
    /// The sandbox or the model's window has yet to be found out for it.
    pub is_stale: bool,
    /// What is said only once, and has been.
    told: HashSet<String>,
}

impl FrontEnd {
    pub fn new(commands: UnboundedReceiver<Command>, events: UnboundedSender<Event>) -> Self {
        Self {
            commands,
            events,
            is_interactive: false,
            has_gone: false,
            sandbox: String::new(),
            is_stale: true,
            told: HashSet::new(),
        }
    }

    /// True the first time for each topic.
    pub fn is_news(&mut self, topic: &str) -> bool {
        self.told.insert(topic.to_owned())
    }
}

/// The present piece of work: a turn, or a command that needs the agent idle.
#[derive(Default)]
pub(super) struct Work {
    pub in_turn: bool,
    pub cancel: CancellationToken,
    /// Why it was cancelled, if not by the user.
    pub fault: Option<Outcome>,
}

impl Work {
    /// Nothing may run that the log cannot record.
    pub fn stop_unless_logged(&mut self, logged: Flow<()>) {
        if let Err(outcome) = logged {
            self.fault = Some(outcome);
            self.cancel.cancel();
        }
    }

    /// Fails once the work is cancelled.
    pub fn check(&self) -> Flow<()> {
        if self.cancel.is_cancelled() {
            return Err(self.fault.clone().unwrap_or(Outcome::Interrupted));
        }
        Ok(())
    }
}

/// What waits for its moment.
#[derive(Default)]
pub(super) struct Pending {
    /// For the next step.
    pub messages: Vec<UserMessage>,
    /// For the agent to be idle.
    pub commands: VecDeque<IdleCommand>,
    /// For the request in flight, whose reasoning is bound to the history as sent.
    pub rewrites: Vec<Rewrite>,
    /// For the next request, since a call and its result must not be parted.
    pub guidance: Vec<Guidance>,
    pub touched: Touched,
    /// Why the hooks for a session's start have yet to run.
    pub start_hooks: Option<SessionSource>,
    /// For a new session's first request.
    pub git_status: Option<JoinHandle<Option<String>>>,
}

impl Pending {
    /// Those that wait for the next step, then those that are queued for after the turn.
    pub fn take_messages(&mut self) -> Vec<UserMessage> {
        let mut messages = std::mem::take(&mut self.messages);
        for command in std::mem::take(&mut self.commands) {
            match command {
                IdleCommand::Prompt(message) => messages.push(message),
                command => self.commands.push_back(command),
            }
        }
        messages
    }
}

/// What the next request or ping needs of the earlier ones.
#[derive(Default)]
pub(super) struct LastSent {
    /// Each model's last request of the conversation, for a ping to send again.
    pub last: HashMap<ModelRef, (Prompt, Vec<Tag>)>,
    /// As they were last logged, before redaction.
    pub conditions: Option<Conditions>,
}
