//! The event loop: it joins the terminal, the agent and the screen.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use crossterm::event::Event as InputEvent;
use jiff::Timestamp;
use tokio::process::Command;
use tokio_util::task::TaskTracker;

use super::app::App;
use super::clipboard;
use super::console::{Console, ConsoleEvent};
use super::demo::Tour;
use super::opening::{self, OpenSession, Opening};
use super::pane::{Effect, LoopCommand};
use super::session_view::SessionView;
use super::slash::SlashCommand;
use super::ui::Ui;
use crate::agent::{Event, Handle, Launch, OpenError};
use crate::session::Level;
use crate::settings::{Assignment, Layers, Settings};
use crate::text::{count, counted, dollars, one_line};
use crate::workspace::Scratch;

/// What a new session takes over from the one before, since the user would not expect them to change.
const KEPT_BY_NEW: [&str; 4] = ["model", "reasoning_effort", "permission_mode", "theme"];

/// Few enough that a key never waits long behind them.
const EVENTS_AT_ONCE: usize = 64;

pub struct EventLoop {
    console: Console,
    ui: Ui,
    agent: Handle,
    app: App,
    /// Input that came while the session was opening. It is handled before any newer input.
    typed_ahead: VecDeque<InputEvent>,
    /// The agents of sessions that were left, while their processes end.
    closing: TaskTracker,
}

impl EventLoop {
    pub fn new(console: Console, mut ui: Ui, session: OpenSession, typed_ahead: Vec<InputEvent>) -> Self {
        ui.now = Timestamp::now();
        let app = App::new(session.view, &ui);
        let closing = TaskTracker::new();
        // It still takes tasks. Closing only lets `wait` return whenever none is left.
        closing.close();
        let mut event_loop =
            Self { console, ui, agent: session.agent, app, typed_ahead: typed_ahead.into(), closing };
        event_loop.apply_settings();
        event_loop
    }

    pub fn submit(&mut self, prompt: &str) {
        self.app.submit(prompt, &self.ui);
    }

    pub fn pick_session(&mut self, draft: &str) {
        self.app.set_draft(draft, &self.ui);
        self.apply(self.app.run(SlashCommand::Resume, &self.ui));
    }

    pub fn start_tour(&mut self, tour: Tour) {
        self.app.tour = Some(tour);
        self.apply(Vec::new());
    }

    pub async fn run(mut self) -> ExitCode {
        let mut events = Vec::new();
        let status = loop {
            if let ControlFlow::Break(status) = self.run_loop_commands().await {
                break status;
            }
            if let Some(input) = self.typed_ahead.pop_front() {
                self.app.on_input(input, &self.ui);
                continue;
            }
            self.console.guess_pastes = self.app.enter_sends(&self.ui);
            tokio::select! {
                biased;
                event = self.console.next(&self.ui) => {
                    self.ui.now = Timestamp::now();
                    match event {
                        ConsoleEvent::Input(event) => self.app.on_input(event, &self.ui),
                        ConsoleEvent::Woken => self.app.on_wake(&self.ui),
                        ConsoleEvent::Frame => self.console.draw(&self.ui, |area, buf| self.app.draw(area, buf, &self.ui)),
                        ConsoleEvent::End(status) => break status,
                    }
                }
                received = self.agent.events.recv_many(&mut events, EVENTS_AT_ONCE) => {
                    if received == 0 {
                        break 1;
                    }
                    for event in events.drain(..) {
                        self.on_event(&event);
                    }
                }
            }
        };
        drop(self.console);
        self.app.save_unsent_to_history(&self.ui);
        let mut session = self.app.session;
        // An interrupted reply is billed too.
        for event in self.agent.close().await.iter() {
            session.on_event(event);
        }
        self.closing.wait().await;
        let _ = io::stdout().write_all(exit_summary(&session, self.app.tour.is_some()).as_bytes());
        status.into()
    }

    fn on_event(&mut self, event: &Event) {
        self.ui.now = Timestamp::now();
        self.app.on_event(event, &self.ui);
        if let Event::State(_) = event {
            self.apply_settings();
        }
        self.console.draw_soon();
    }

    fn apply_settings(&mut self) {
        let applied = self.ui.apply_settings(&self.app.session.state.layers);
        self.console.capture_mouse(self.app.session.settings().mouse);
        self.report(applied);
    }

    fn apply(&mut self, effects: Vec<Effect>) {
        self.app.apply(effects, None, &self.ui);
    }

    fn report(&mut self, result: Result<()>) {
        self.apply(Effect::show_if_error(result));
    }

    /// Breaks with the exit status when it is time to quit.
    async fn run_loop_commands(&mut self) -> ControlFlow<u8> {
        for command in std::mem::take(&mut self.app.loop_commands) {
            let notifications = self.app.session.settings().notifications;
            let mut result = Ok(());
            match command {
                // An agent that has stopped ends the loop by closing its events.
                LoopCommand::Agent(command) => drop(self.agent.commands.send(command)),
                LoopCommand::Copy(text) => {
                    result = self.console.copy(&text).context("cannot copy");
                    clipboard::copy(text);
                }
                LoopCommand::OpenSession(log) => match self.switch(log).await {
                    Ok(flow) => flow?,
                    Err(error) => result = Err(error),
                },
                LoopCommand::NotifyIfAway(_) if self.console.is_focused() => {}
                LoopCommand::Notify(text) | LoopCommand::NotifyIfAway(text) => {
                    self.console.notify(notifications, &text)
                }
                LoopCommand::EditDraft => result = self.edit_draft().await,
                LoopCommand::EditFile(file) => result = self.edit_file(&file).await,
                LoopCommand::Suspend => result = self.console.suspend().await,
                LoopCommand::Repaint => self.console.repaint(),
                LoopCommand::Quit => return ControlFlow::Break(0),
            }
            self.ui.now = Timestamp::now();
            self.report(result);
        }
        ControlFlow::Continue(())
    }

    /// Opens this log, or else a new session. The old session stays open until the new one is.
    async fn switch(&mut self, resume: Option<PathBuf>) -> Result<ControlFlow<u8>> {
        let old = &self.app.session;
        ensure!(resume.as_ref() != Some(&old.path), "that is the session you are in");
        let layers = next_layers(&old.state.layers, resume.is_none())?;
        let launch = Launch { layers, resume, yolo: old.state.yolo, interactive: true };
        // A session that was just left holds its log until its agent has ended.
        match opening::wait(&mut self.console, &mut self.ui, launch, self.closing.wait()).await {
            Opening::Finished(opened, typed_ahead) => {
                self.typed_ahead.extend(typed_ahead);
                match opened {
                    Ok(session) => self.replace_session(*session),
                    Err(OpenError::NoModel) => bail!("that session has no model; choose one with /connect"),
                    Err(OpenError::Other(error)) => return Err(error),
                }
            }
            Opening::Cancelled(typed) => {
                self.typed_ahead.clear();
                if !typed.is_empty() {
                    self.apply(vec![Effect::PrependToDraft(typed)]);
                }
            }
            Opening::Exit(status) => return Ok(ControlFlow::Break(status)),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn replace_session(&mut self, session: OpenSession) {
        let mut old = std::mem::replace(&mut self.app, App::new(session.view, &self.ui));
        self.closing.spawn(std::mem::replace(&mut self.agent, session.agent).close());
        self.app.set_draft(&old.draft(), &self.ui);
        old.save_unsent_to_history(&self.ui);
        self.app.tour = old.tour;
        self.apply_settings();
        if !old.session.entries.is_empty() {
            let hint = format!("/resume {} returns to the session you left", old.session.header.id);
            self.apply(vec![Effect::Message(Level::Info, hint)]);
        }
        // Freeing a long session would hold the screen.
        let session = old.session;
        tokio::task::spawn_blocking(move || drop(session));
    }

    async fn edit_draft(&mut self) -> Result<()> {
        let folder = Scratch::new()?;
        let file = folder.path().join("prompt.md");
        fs::write(&file, self.app.draft())?;
        self.run_editor(&file).await.context("the draft is as it was")?;
        let text = encoding_rs::UTF_8.decode(&fs::read(&file)?).0.replace("\r\n", "\n");
        self.app.set_draft(text.trim_end_matches('\n'), &self.ui);
        Ok(())
    }

    async fn edit_file(&mut self, file: &Path) -> Result<()> {
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.run_editor(file).await?;
        _ = self.agent.commands.send(crate::agent::Command::Reload);
        Ok(())
    }

    async fn run_editor(&mut self, file: &Path) -> Result<()> {
        let named = |variable| env::var(variable).ok().filter(|editor| !editor.trim().is_empty());
        let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".to_owned());
        // The variable may hold arguments, as in `code --wait`.
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("exec {editor} \"$0\"")).arg(file);
        let succeeded = self.console.run_in_foreground(&mut command).await?;
        ensure!(succeeded, "`{editor}` failed; $VISUAL or $EDITOR names the editor");
        Ok(())
    }
}

fn next_layers(old: &Layers, is_new: bool) -> Result<Layers> {
    let mut layers = old.without_session()?;
    for key in KEPT_BY_NEW.into_iter().filter(|_| is_new) {
        let value = |settings: &Arc<Settings>| settings.get(key);
        if let Some(kept) =
            value(old.settings()).filter(|kept| Some(kept) != value(layers.settings()).as_ref())
        {
            layers = layers.with(&Assignment::of(&[key], kept))?;
        }
    }
    Ok(layers)
}

fn exit_summary(session: &SessionView, is_demo: bool) -> String {
    // The demo's /model can reach a real provider, and then the bill is real too.
    if is_demo && session.ledger.requests().iter().all(|request| request.model.provider == "demo") {
        return "That was a script: no model ran and nothing was spent. Run `tiller` to connect one.\n"
            .to_owned();
    }
    if session.entries.is_empty() {
        return String::new();
    }
    let totals = session.ledger.with_subagents();
    let usage = totals.usage;
    format!(
        "Cost: {} for {} ({} tokens in, {} out)\nResume: tiller -r {}\n",
        dollars(totals.cost_usd()),
        counted(totals.requests, "request"),
        count(usage.prompt_tokens()),
        count(usage.output_tokens),
        one_line(&session.header.id, 200),
    )
}
