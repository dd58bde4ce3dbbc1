//! The ways into the full screen.

use std::process::ExitCode;

use anyhow::Result;
use crossterm::event::Event;
use jiff::Timestamp;

use super::connect::{ConnectOutcome, ConnectScreen};
use super::console::{Console, ConsoleEvent};
use super::demo::{DemoProject, Tour};
use super::event_loop::EventLoop;
use super::keys::{Action, Scope};
use super::opening::{self, OpenSession, Opening};
use super::ui::Ui;
use crate::agent::{Launch, OpenError};
use crate::settings::{Assignment, Layers, SaveTo};

pub struct Options {
    /// Sent at once, unless it is empty.
    pub prompt: String,
    pub pick_session: bool,
}

/// Refuses what the full screen could not start with, while the terminal is still untouched.
pub fn check(layers: &Layers) -> Result<()> {
    Console::check()?;
    Ui::default().apply_settings(layers)
}

pub(super) fn take_terminal(layers: &Layers) -> Result<(Console, Ui)> {
    let mut ui = Ui::default();
    ui.apply_settings(layers)?;
    Ok((Console::open(layers.settings().mouse)?, ui))
}

/// Without a model, it starts on the set-up screen. A session that cannot be opened gives an [`OpenError`].
pub async fn run(launch: Launch, options: Options) -> Result<ExitCode> {
    let (mut console, mut ui) = take_terminal(&launch.layers)?;
    let (session, typed_ahead) = match opening::wait(&mut console, &mut ui, launch.clone(), async {}).await {
        Opening::Finished(Ok(session), typed_ahead) => (session, typed_ahead),
        Opening::Finished(Err(OpenError::NoModel), _) => {
            match set_up(&mut console, &mut ui, &launch).await? {
                FirstRun::Opened(session) => (session, Vec::new()),
                FirstRun::Demo => return play_demo(console, ui, &launch.layers).await,
                FirstRun::Ended(status) => return Ok(status.into()),
            }
        }
        Opening::Finished(Err(error), _) => return Err(error.into()),
        Opening::Cancelled(_) => return Ok(ExitCode::SUCCESS),
        Opening::Exit(status) => return Ok(status.into()),
    };
    let mut event_loop = EventLoop::new(console, ui, *session, typed_ahead);
    if options.pick_session {
        event_loop.pick_session(&options.prompt)
    } else {
        event_loop.submit(&options.prompt)
    }
    Ok(event_loop.run().await)
}

/// `own` gives the demo the user's theme and keys, and nothing else.
pub async fn demo(own: &Layers) -> Result<ExitCode> {
    let (console, ui) = take_terminal(own)?;
    play_demo(console, ui, own).await
}

async fn play_demo(console: Console, ui: Ui, own: &Layers) -> Result<ExitCode> {
    let project = DemoProject::create(own).await?;
    let launch = Launch { layers: project.layers.clone(), resume: None, yolo: false, interactive: true };
    let mut event_loop = EventLoop::new(console, ui, opening::open(launch).await?, Vec::new());
    event_loop.start_tour(Tour::new(project.script.clone()));
    Ok(event_loop.run().await)
}

enum FirstRun {
    Opened(Box<OpenSession>),
    Demo,
    Ended(u8),
}

async fn set_up(console: &mut Console, ui: &mut Ui, launch: &Launch) -> Result<FirstRun> {
    let mut setup = ConnectScreen::new(launch.layers.clone(), true);
    loop {
        let event = console.next(ui).await;
        ui.now = Timestamp::now();
        match event {
            ConsoleEvent::Input(Event::Key(key)) => {
                match ui.keys.action_while_typing(&[Scope::Global], key) {
                    Some(Action::Cancel) => return Ok(FirstRun::Ended(0)),
                    Some(Action::Suspend) => console.suspend().await?,
                    _ => match setup.handle_key(key, ui) {
                        Some(ConnectOutcome::Connected(choice)) => {
                            match save_and_open(&choice, launch.clone()).await {
                                Ok(session) => return Ok(FirstRun::Opened(Box::new(session))),
                                Err(error) => setup.show_error(&error),
                            }
                        }
                        Some(ConnectOutcome::Demo) => return Ok(FirstRun::Demo),
                        Some(ConnectOutcome::Cancelled) => return Ok(FirstRun::Ended(0)),
                        None => {}
                    },
                }
            }
            ConsoleEvent::Input(Event::Paste(text)) => setup.paste(&text),
            ConsoleEvent::Input(_) | ConsoleEvent::Woken => {}
            ConsoleEvent::Frame => console.draw(ui, |area, buf| setup.show(area, buf, ui)),
            ConsoleEvent::End(status) => return Ok(FirstRun::Ended(status)),
        }
    }
}

async fn save_and_open(choice: &[Assignment], mut launch: Launch) -> Result<OpenSession> {
    for assignment in choice {
        launch.layers.save(assignment, SaveTo::User)?;
    }
    Ok(opening::open(launch).await?)
}
