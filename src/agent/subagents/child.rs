//! Making a sub-agent, and its side of the work.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::role::Role;
use crate::agent::folds::Folds;
use crate::agent::model::Model;
use crate::agent::{Agent, Event, FrontEnd};
use crate::context::SetupInputs;
use crate::session::{Body, UserMessage, Writer};
use crate::settings::{Layers, Settings};
use crate::supplied::AgentType;
use crate::tools::Reporter;

/// A sub-agent's tie to its parent.
pub(in crate::agent) struct ParentLink {
    /// Its own name, such as `explore 2`.
    pub name: String,
    layers: watch::Receiver<Layers>,
    /// The steps that all sub-agents of a turn have together: as many as their parent.
    shared_steps: u32,
}

/// The parent's end of that tie, which keeps the sub-agent's rights within its own.
pub(super) struct Leash {
    role: Role,
    layers: watch::Sender<Layers>,
    /// Straight to its tools, so that a change holds for a call that already waits.
    settings: watch::Sender<Arc<Settings>>,
}

impl Leash {
    pub fn follow(&self, parents: &Layers) -> Result<()> {
        let layers = self.role.layers(parents)?;
        self.settings.send_replace(layers.settings().clone());
        self.layers.send_replace(layers);
        Ok(())
    }

    /// A background job outlasts the sub-agent that started it.
    pub fn is_in_use(&self) -> bool {
        !self.settings.is_closed()
    }
}

pub(super) struct NewChild {
    pub agent: Agent,
    pub leash: Leash,
    pub events: UnboundedReceiver<Event>,
}

impl Agent {
    /// Touches neither the disk nor the network.
    pub(super) fn make_child(&self, name: &str, role: Role, writer: Writer) -> Result<NewChild> {
        let layers = role.layers(&self.layers)?;
        let model = Model::connect(&layers, &writer.log().header.id)?;
        let settings = watch::Sender::new(layers.settings().clone());
        let (reporter, reports) = Reporter::channel();
        let (event_outbox, events) = mpsc::unbounded_channel();
        let followed = watch::Sender::new(layers.clone());
        let agent = Agent {
            writer,
            folds: Folds { real_callers: self.folds.real_callers.clone(), ..Folds::default() },
            live_settings: watch::Sender::new(layers.settings().clone()),
            layers,
            supplied: self.supplied.clone(),
            setup_inputs: self.child_setup_inputs(&role.agent_type),
            model,
            former_model: None,
            sent: Default::default(),
            shared: self.shared.clone(),
            toolbox: self.toolbox.for_subagent(name, &role.agent_type, settings.subscribe(), reporter),
            reports,
            servers: Vec::new(),
            front_end: FrontEnd::new(mpsc::unbounded_channel().1, event_outbox),
            work: Default::default(),
            pending: Default::default(),
            questions: Default::default(),
            side_questions: Default::default(),
            family: self.family.clone(),
            parent: Some(ParentLink {
                name: name.to_owned(),
                layers: followed.subscribe(),
                shared_steps: self.settings().max_iterations.get(),
            }),
            children: Default::default(),
        };
        let leash = Leash { role, layers: followed, settings };
        Ok(NewChild { agent, leash, events })
    }

    fn child_setup_inputs(&self, agent_type: &AgentType) -> SetupInputs {
        let mut inputs = self.setup_inputs.for_subagent(&self.redact(&agent_type.prompt));
        let admitted = self.servers.iter().map(|server| {
            let tools = server.tools.iter().filter(|tool| agent_type.tools.admits(&tool.name));
            (server.name.as_str(), Vec::from_iter(tools.cloned()))
        });
        let admitted: Vec<_> = admitted.collect();
        inputs.mcp.update(admitted.iter().map(|(server, tools)| (*server, tools.as_slice())));
        let has_tools =
            |name: &str| admitted.iter().any(|(server, tools)| *server == name && !tools.is_empty());
        let servers = self.servers.iter().filter(|server| has_tools(&server.name));
        inputs.mcp.instruct(
            servers.filter_map(|server| Some((server.name.as_str(), server.instructions.as_deref()?))),
        );
        inputs
    }

    /// A sub-agent's whole life. Its events end when it has let go of its log.
    pub(super) async fn run_task(mut self, prompt: String, cancel: CancellationToken) {
        // It takes no commands, but a closed channel would mean that the front end has gone.
        let (_commands, inbox) = mpsc::unbounded_channel();
        (self.front_end.commands, self.work.cancel) = (inbox, cancel);
        self.announce_session();
        // Its changes belong to its parent's turn, for undo and for the check.
        self.work.in_turn = true;
        let flow = async {
            self.log(Body::User(UserMessage::new(self.redact(&prompt))))?;
            self.steps().await
        };
        let flow = flow.await;
        self.end_turn(flow);
        // The writer waits for the disk as it goes.
        tokio::task::spawn_blocking(move || drop(self));
    }

    /// Takes on what the user has changed in the parent's settings.
    pub(in crate::agent) fn follow_parent(&mut self) {
        let Some(ParentLink { layers, .. }) = &mut self.parent else { return };
        if layers.has_changed().unwrap_or(false) {
            self.layers = layers.borrow_and_update().clone();
            self.publish_state();
        }
    }

    /// Whether the budget that sub-agents share lets this agent begin a step.
    pub(in crate::agent) fn take_shared_step(&self) -> bool {
        self.parent.as_ref().is_none_or(|link| self.family.take_subagent_step(link.shared_steps))
    }

    pub(in crate::agent) fn subagent_name(&self) -> Option<&str> {
        self.parent.as_ref().map(|link| link.name.as_str())
    }
}
