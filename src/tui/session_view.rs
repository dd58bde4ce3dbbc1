//! The folds over the agent's events that several panes share.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::{Activity, Event, State};
use crate::context::Context;
use crate::session::{Entry, Header};
use crate::settings::Settings;
use crate::tools::Job;

pub struct SessionView {
    pub header: Header,
    /// The log file.
    pub path: PathBuf,
    /// In the order written, abandoned branches included.
    pub entries: Vec<Arc<Entry>>,
    pub context: Context,
    pub state: Arc<State>,
    pub activity: Activity,
    pub jobs: Vec<Job>,
}

impl SessionView {
    pub fn new(header: Header, path: PathBuf, entries: &[Arc<Entry>], state: Arc<State>) -> Self {
        let mut view = Self {
            header,
            path,
            entries: Vec::new(),
            context: Context::default(),
            state,
            activity: Activity::Idle,
            jobs: Vec::new(),
        };
        entries.iter().for_each(|entry| view.apply(entry));
        view
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Logged(entry) => self.apply(entry),
            Event::State(state) => self.state = state.clone(),
            Event::Activity(activity) => self.activity = activity.clone(),
            Event::Jobs(jobs) => self.jobs.clone_from(jobs),
            _ => {}
        }
    }

    fn apply(&mut self, entry: &Arc<Entry>) {
        self.context.apply(entry);
        self.entries.push(entry.clone());
    }

    pub fn settings(&self) -> &Settings {
        self.state.layers.settings()
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::Idle
    }
}
