//! The one event loop: it joins the terminal, the agent and the stack of layers.

mod external_editor;
mod link;
mod sessions;

use std::collections::VecDeque;
use std::future::pending;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Context, Result};
use crossterm::event::Event as InputEvent;
use jiff::Timestamp;
use tokio_util::task::TaskTracker;

use super::console::{Console, ConsoleEvent};
use super::demo::DemoProject;
use super::pane::{Ctx, Effect, LoopCommand, Pane};
use super::session_view::SessionView;
use super::stack::Stack;
use super::ui::Ui;
use super::{clipboard, opening};
use crate::agent::{Command, Event, Launch};
use crate::text::{count, counted, dollars, one_line};
use link::Link;
use sessions::Opening;
pub use sessions::next_layers;

/// What the command line asks of the first session.
#[derive(Default)]
pub struct Options {
    /// Sent at once, unless it is empty.
    pub prompt: String,
    pub pick_session: bool,
}

pub struct EventLoop {
    console: Console,
    ui: Ui,
    stack: Stack,
    agent: Option<Link>,
    opening: Option<Opening>,
    /// Input that came while a session was opening. It is handled before any newer input.
    typed_ahead: VecDeque<InputEvent>,
    /// The agents of sessions that were left, while their processes end.
    closing: TaskTracker,
    /// What tiller was started with.
    launch: Launch,
    options: Options,
    demo: Option<DemoProject>,
    /// The demo was chosen on the set-up screen, to which its end returns.
    returns_to_set_up: bool,
}

impl EventLoop {
    /// Takes over the terminal, with nothing to show yet.
    pub fn new(launch: Launch, options: Options) -> Result<Self> {
        let mut ui = Ui::default();
        ui.now = Timestamp::now();
        ui.apply_settings(&launch.layers)?;
        let closing = TaskTracker::new();
        // It still takes tasks. Closing only lets `wait` return whenever none is left.
        closing.close();
        Ok(Self {
            console: Console::open(launch.layers.settings().mouse)?,
            ui,
            stack: Stack::new(SessionView::empty(launch.layers.clone())),
            agent: None,
            opening: None,
            typed_ahead: VecDeque::new(),
            closing,
            launch,
            options,
            demo: None,
            returns_to_set_up: false,
        })
    }

    pub async fn run(mut self) -> Result<ExitCode> {
        let status = self.serve().await?;
        drop(self.console);
        self.stack.tell_main(&self.ui, |main, ctx| main.save_unsent_to_history(ctx));
        let mut session = self.stack.session;
        if let Some(agent) = self.agent {
            // An interrupted reply is billed too.
            for event in agent.close().await.iter() {
                session.on_event(event);
                if let Some(warning) = event.warning() {
                    let _ = writeln!(io::stdout(), "{}", one_line(warning, 500));
                }
            }
        }
        self.closing.wait().await;
        let _ = io::stdout().write_all(exit_summary(&session, self.demo.is_some()).as_bytes());
        Ok(status.into())
    }

    /// Returns the exit status.
    async fn serve(&mut self) -> Result<u8> {
        let mut events = Vec::new();
        // Streamed text shows only in the next frame, so the pieces until then are taken in one go.
        let mut is_streaming = false;
        loop {
            if self.run_loop_commands().await.is_break() || self.stack.is_empty() {
                return Ok(0);
            }
            let is_opening = self.opening.is_some();
            if !is_opening && let Some(input) = self.typed_ahead.pop_front() {
                self.stack.on_input(input, &self.ui);
                continue;
            }
            self.console.guess_pastes = is_opening || self.stack.enter_sends(&self.ui);
            let agent = self.agent.as_mut().filter(|_| !is_opening && !is_streaming);
            tokio::select! {
                biased;
                opened = or_never(self.opening.as_mut().map(|opening| &mut opening.work)) => {
                    self.ui.now = Timestamp::now();
                    self.on_opened(opened)?;
                }
                event = self.console.next(&self.ui) => {
                    if std::mem::take(&mut is_streaming) {
                        self.take_waiting_events();
                    }
                    if let ControlFlow::Break(status) = self.on_console_event(event) {
                        return Ok(status);
                    }
                }
                received = or_never(agent.map(|agent| agent.receive(&mut events))) => {
                    if received == 0 {
                        return Ok(1);
                    }
                    is_streaming = matches!(events.as_slice(), [Event::Delta(_)]);
                    for event in events.drain(..) {
                        self.on_event(&event);
                    }
                }
            }
        }
    }

    fn take_waiting_events(&mut self) {
        for event in self.agent.as_mut().map(Link::waiting).unwrap_or_default() {
            self.on_event(&event);
        }
    }

    fn on_console_event(&mut self, event: ConsoleEvent) -> ControlFlow<u8> {
        self.ui.now = Timestamp::now();
        match event {
            ConsoleEvent::Input(event) => {
                if self.opening.is_some() && opening::is_typing(&event) {
                    self.typed_ahead.push_back(event.clone());
                }
                self.stack.on_input(event, &self.ui);
            }
            // What it brings could open a layer. Results are taken in once the wait has ended.
            ConsoleEvent::Woken if self.opening.is_some() => {}
            ConsoleEvent::Woken => self.stack.on_wake(&self.ui),
            ConsoleEvent::Background(shade) => {
                self.ui.background = Some(shade);
                self.apply_settings();
            }
            ConsoleEvent::Frame if self.opening.as_ref().is_some_and(|one| self.ui.now < one.shown_from) => {
                self.console.skip_frame()
            }
            ConsoleEvent::Frame => {
                self.console.draw(&self.ui, |area, buf| self.stack.draw(area, buf, &self.ui))
            }
            ConsoleEvent::End(status) => return ControlFlow::Break(status),
        }
        ControlFlow::Continue(())
    }

    fn on_event(&mut self, event: &Event) {
        self.ui.now = Timestamp::now();
        self.stack.on_event(event, &self.ui);
        if let Event::State(_) = event {
            self.apply_settings();
        }
        self.console.draw_soon();
    }

    fn apply_settings(&mut self) {
        let applied = self.ui.apply_settings(&self.stack.session.state.layers);
        self.console.capture_mouse(self.stack.session.settings().mouse);
        self.apply(Effect::show_if_error(applied));
    }

    pub fn apply(&mut self, effects: Vec<Effect>) {
        self.stack.apply(effects, &self.ui);
    }

    pub fn open_layer<P: Pane>(&mut self, make: impl FnOnce(&Ctx) -> P) {
        let layer = make(&Ctx { ui: &self.ui, session: &self.stack.session });
        self.apply(vec![Effect::open(layer)]);
    }

    fn set_draft(&mut self, text: &str) {
        self.stack.tell_main(&self.ui, |main, ctx| {
            main.set_draft(text, ctx);
            Vec::new()
        });
    }

    fn send(&mut self, command: Command) {
        if let Some(agent) = &mut self.agent {
            agent.send(command, self.stack.session.places());
        }
    }

    /// Breaks when it is time to quit.
    async fn run_loop_commands(&mut self) -> ControlFlow<()> {
        for command in std::mem::take(&mut self.stack.loop_commands) {
            let notifications = self.stack.session.settings().notifications;
            let mut result = Ok(());
            match command {
                LoopCommand::Agent(command) => self.send(command),
                LoopCommand::Copy(text) => {
                    result = self.console.copy(&text).context("cannot copy");
                    clipboard::copy(text);
                }
                LoopCommand::OpenSession(log) => result = self.switch(log),
                LoopCommand::SaveAndOpen(_) if self.opening.is_some() => {}
                LoopCommand::SaveAndOpen(choice) => self.save_and_open(choice),
                LoopCommand::OpenDemo => {
                    self.returns_to_set_up = true;
                    self.open_demo();
                }
                LoopCommand::Quit if self.returns_to_set_up && self.tour_has_ended() => {
                    self.return_to_set_up()
                }
                LoopCommand::GiveUpOpening => {
                    self.typed_ahead.clear();
                    self.stop_opening();
                }
                LoopCommand::NotifyIfAway(_) if self.console.is_focused() => {}
                LoopCommand::Notify(text) | LoopCommand::NotifyIfAway(text) => {
                    self.console.notify(notifications, &text)
                }
                LoopCommand::EditDraft => result = self.edit_draft().await,
                LoopCommand::EditFile(file) => result = self.edit_file(&file).await,
                LoopCommand::Suspend => result = self.console.suspend().await,
                LoopCommand::Repaint => self.console.repaint(),
                LoopCommand::Quit => return ControlFlow::Break(()),
            }
            self.ui.now = Timestamp::now();
            self.apply(Effect::show_if_error(result));
        }
        ControlFlow::Continue(())
    }
}

async fn or_never<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => pending().await,
    }
}

pub fn exit_summary(session: &SessionView, is_demo: bool) -> String {
    // The demo's /model can reach a real provider, and then the bill is real too.
    if is_demo && session.ledger.requests().iter().all(|request| request.model.provider == "demo") {
        return "That was a script: no model ran and nothing was spent. Run `tiller` to connect one.\n"
            .to_owned();
    }
    if session.entries.is_empty() || session.watched.is_some() {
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
