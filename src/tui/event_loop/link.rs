//! The line to the agent. The agent shares the screen's thread, so a command that saves a setting waits
//! here while another program has the settings locked.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use crate::agent::{Command, Event, Handle};
use crate::settings::{HeldRule, Places, RuleSource, is_being_edited};
use crate::tools::Answer;

/// Few enough that a key never waits long behind them.
const EVENTS_AT_ONCE: usize = 64;
const RETRY_AFTER: Duration = Duration::from_millis(20);

pub struct Link {
    agent: Handle,
    /// In order, each with the files that it may write.
    held: VecDeque<(Command, Vec<PathBuf>)>,
}

impl Link {
    pub fn new(agent: Handle) -> Self {
        Self { agent, held: VecDeque::new() }
    }

    pub fn send(&mut self, command: Command, places: &Places) {
        let files = match &command {
            Command::Interrupt => return drop(self.agent.commands.send(command)),
            Command::Save(..) | Command::Unset(_) => vec![places.user_file(), places.project_file()],
            Command::Answer { answer: Answer::Always(_, holds), .. } | Command::SaveRule(.., holds) => {
                vec![places.saved_rules_file(*holds)]
            }
            Command::RemoveRule(HeldRule { source: RuleSource::File(file), .. }) => vec![file.clone()],
            _ => Vec::new(),
        };
        self.held.push_back((command, files));
        self.release();
    }

    /// An agent that has stopped ends the loop by closing its events, so a failure to send is ignored.
    fn release(&mut self) {
        while let Some((command, _)) =
            self.held.pop_front_if(|(_, files)| !files.iter().any(|file| is_being_edited(file)))
        {
            _ = self.agent.commands.send(command);
        }
    }

    /// Returns how many events came, which is none once the agent has stopped.
    pub async fn receive(&mut self, events: &mut Vec<Event>) -> usize {
        loop {
            self.release();
            tokio::select! {
                biased;
                received = self.agent.events.recv_many(events, EVENTS_AT_ONCE) => return received,
                () = async { tokio::time::sleep(RETRY_AFTER).await }, if !self.held.is_empty() => {}
            }
        }
    }

    /// The first of the events that have come already.
    pub fn waiting(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.agent.events.try_recv().ok()).take(EVENTS_AT_ONCE).collect()
    }

    /// Returns the events that were still to come.
    pub async fn close(mut self) -> Vec<Event> {
        while !self.held.is_empty() {
            tokio::time::sleep(RETRY_AFTER).await;
            self.release();
        }
        self.agent.close().await
    }
}
