//! Going from one session to another, by way of the set-up screen where there is no model.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use jiff::Timestamp;

use super::EventLoop;
use super::link::Link;
use crate::agent::{Command, Event, Launch, OpenError};
use crate::session::Level;
use crate::settings::{Assignment, KEPT_BY_NEW, Layers, RuleList, SaveTo, Settings};
use crate::tui::app::run_command;
use crate::tui::connect::ConnectScreen;
use crate::tui::demo::{DemoProject, Tour};
use crate::tui::opening::{self, OpenSession, Waiting};
use crate::tui::pane::Effect;
use crate::tui::preview::Preview;
use crate::tui::session_view::SessionView;
use crate::tui::slash::SlashCommand;
use crate::tui::stack::Stack;

/// Most sessions open sooner than this, and then nothing flickers.
const SHOWN_AFTER: Duration = Duration::from_millis(150);

/// With the demo's scratch project, if it starts the demo.
type Opened = Result<(OpenSession, Option<DemoProject>), OpenError>;

pub struct Opening {
    pub work: Pin<Box<dyn Future<Output = Opened>>>,
    /// Until then, the screen stays as it was.
    pub shown_from: Timestamp,
}

impl EventLoop {
    fn start_opening(&mut self, preview: Option<Preview>, work: impl Future<Output = Opened> + 'static) {
        let shown_from = if preview.is_some() { Timestamp::MIN } else { Timestamp::now() + SHOWN_AFTER };
        self.opening = Some(Opening { work: Box::pin(work), shown_from });
        self.apply(vec![Effect::open(Waiting::new(preview))]);
        self.console.draw_now();
    }

    /// A session that is open stays so until the new one is.
    pub fn open_session(&mut self, launch: Launch) {
        let closing = self.closing.clone();
        self.start_opening(Preview::of(&launch, &self.ui), async move {
            // A session that was just left holds its log until its agent has ended.
            closing.wait().await;
            Ok((opening::open(launch).await?, None))
        });
    }

    pub fn open_demo(&mut self) {
        let own = self.launch.layers.clone();
        self.start_opening(None, async move {
            let project = DemoProject::create(&own).await?;
            let launch =
                Launch { layers: project.layers.clone(), resume: None, yolo: false, interactive: true };
            Ok((opening::open(launch).await?, Some(project)))
        });
    }

    pub(super) fn tour_has_ended(&self) -> bool {
        self.stack.main.as_ref().and_then(|main| main.tour.as_ref()).is_some_and(Tour::has_ended)
    }

    pub(super) fn return_to_set_up(&mut self) {
        if let Some(agent) = self.agent.take() {
            // The scratch folder goes once its agent has ended.
            let demo = self.demo.take();
            self.closing.spawn(async move { (agent.close().await, demo) });
        }
        self.stack = Stack::new(SessionView::empty(self.launch.layers.clone()));
        self.apply_settings();
        self.open_set_up();
    }

    fn open_set_up(&mut self) {
        self.typed_ahead.clear();
        self.apply(vec![Effect::open(ConnectScreen::new(self.launch.layers.clone(), true))]);
    }

    pub(super) fn save_and_open(&mut self, choice: Vec<Assignment>) {
        let mut launch = self.launch.clone();
        let save = move || {
            for assignment in &choice {
                launch.layers.save(assignment, SaveTo::User)?;
            }
            anyhow::Ok(launch)
        };
        self.start_opening(None, async move {
            let launch = tokio::task::spawn_blocking(save).await.map_err(Error::from)??;
            Ok((opening::open(launch).await?, None))
        });
    }

    /// Opens this log, or else a new session.
    pub(super) fn switch(&mut self, resume: Option<PathBuf>) -> Result<()> {
        let old = &self.stack.session;
        ensure!(resume.as_ref() != Some(&old.path), "that is the session you are in");
        let layers = next_layers(&old.state.layers, resume.is_none())?;
        self.open_session(Launch { layers, resume, yolo: old.state.yolo, interactive: true });
        Ok(())
    }

    pub(super) fn stop_opening(&mut self) {
        self.opening = None;
        self.stack.close_top(&self.ui);
        self.stack.on_wake(&self.ui);
        self.console.draw_now();
    }

    /// Fails if the screen has nothing left to show.
    pub(super) fn on_opened(&mut self, opened: Opened) -> Result<()> {
        self.stop_opening();
        let error = match opened {
            Ok((session, demo)) => {
                self.enter_session(session, demo);
                return Ok(());
            }
            Err(OpenError::NoModel) if self.stack.is_empty() => {
                self.open_set_up();
                return Ok(());
            }
            Err(error) if self.stack.is_empty() => return Err(error.into()),
            Err(OpenError::NoModel) => anyhow!("that session has no model; choose one with /connect"),
            Err(OpenError::Other(error)) => error,
        };
        self.stack.on_event(&Event::Remark(Level::Error, format!("{error:#}")), &self.ui);
        Ok(())
    }

    fn enter_session(&mut self, session: OpenSession, demo: Option<DemoProject>) {
        _ = session.agent.commands.send(Command::KeepSlowCommands);
        let mut old = std::mem::replace(&mut self.stack, Stack::with_main(session.view, &self.ui));
        if let Some(agent) = self.agent.replace(Link::new(session.agent)) {
            self.closing.spawn(agent.close());
        }
        self.apply_settings();
        let mut tour = demo.as_ref().map(|demo| Tour::new(demo.script.clone()));
        if let Some(main) = &mut old.main {
            self.set_draft(&main.draft());
            tour = tour.or(main.tour.take());
        } else if demo.is_none() {
            self.follow_options();
        }
        self.demo = demo.or(self.demo.take());
        old.tell_main(&self.ui, |main, ctx| main.save_unsent_to_history(ctx));
        let hint = (!old.session.entries.is_empty())
            .then(|| format!("/resume {} returns to the session you left", old.session.header.id));
        self.stack.tell_main(&self.ui, |main, _| {
            main.tour = tour;
            Vec::from_iter(hint.map(|hint| Effect::Message(Level::Info, hint)))
        });
        // Freeing a long session would hold the screen.
        let session = old.session;
        if !session.entries.is_empty() {
            tokio::task::spawn_blocking(move || drop(session));
        }
    }

    /// Does what the command line asked of the first session.
    fn follow_options(&mut self) {
        let options = std::mem::take(&mut self.options);
        self.set_draft(&options.prompt);
        self.stack.tell_main(&self.ui, |main, ctx| {
            if options.pick_session { run_command(SlashCommand::Resume, ctx) } else { main.send_draft(ctx) }
        });
    }
}

pub fn next_layers(old: &Layers, is_new: bool) -> Result<Layers> {
    let mut layers = old.without_session()?;
    for key in KEPT_BY_NEW.into_iter().filter(|_| is_new) {
        let value = |settings: &Arc<Settings>| settings.get(key);
        if let Some(kept) =
            value(old.settings()).filter(|kept| Some(kept) != value(layers.settings()).as_ref())
        {
            layers = layers.with(&Assignment::of(&[key], kept))?;
        }
    }
    let folders = old.session_folders();
    if is_new && !folders.is_empty() {
        layers = layers.with(&RuleList::Folders.adding(folders))?;
    }
    Ok(layers)
}
