//! Opening a session while the screen stays alive. A long log takes a while to read and to fold.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossterm::event::Event as InputEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::console::{Console, ConsoleEvent};
use super::keys::{Action, Scope};
use super::preview::Preview;
use super::session_view::SessionView;
use super::ui::Ui;
use super::widgets::{Input, hint_line, put};
use crate::agent::{self, Event, Handle, Launch, OpenError};

/// Most sessions open sooner than this, and then nothing flickers.
const SHOWN_AFTER: Duration = Duration::from_millis(150);

pub struct OpenSession {
    pub agent: Handle,
    pub view: SessionView,
}

pub async fn open(launch: Launch) -> Result<OpenSession, OpenError> {
    let mut agent = agent::open(launch).await?;
    let view = first_view(&mut agent).await?;
    Ok(OpenSession { agent, view })
}

/// Folds the two events with which an agent opens.
async fn first_view(agent: &mut Handle) -> Result<SessionView> {
    let (Some(Event::Opened { header, path, entries }), Some(Event::State(state))) =
        (agent.events.recv().await, agent.events.recv().await)
    else {
        bail!("the agent stopped before the session was open");
    };
    // Without a wait, the first frame is drawn before the agent starts its other programs.
    if entries.is_empty() {
        return Ok(SessionView::new(header, path, &entries, state));
    }
    let folding = tokio::task::spawn_blocking(move || SessionView::new(header, path, &entries, state));
    folding.await.context("cannot show the session")
}

pub enum Opening {
    /// With the input that came meanwhile, which is meant for the session.
    Finished(Result<Box<OpenSession>, OpenError>, Vec<InputEvent>),
    /// With the text that was typed meanwhile.
    Cancelled(String),
    /// A signal came; this is the exit status.
    Exit(u8),
}

/// Draws and takes input until the session is open or the user gives up on it.
pub async fn wait(
    console: &mut Console,
    ui: &mut Ui,
    launch: Launch,
    may_start: impl Future<Output = ()>,
) -> Opening {
    let mut preview = Preview::of(&launch, ui);
    let mut opening = pin!(async {
        may_start.await;
        open(launch).await
    });
    let started = Timestamp::now();
    let mut typed_ahead = Vec::new();
    let mut echo = Input::default();
    let mut is_shown = preview.is_some();
    console.guess_pastes = true;
    console.draw_now();
    loop {
        let event = tokio::select! {
            biased;
            opened = &mut opening => {
                console.draw_now();
                return Opening::Finished(opened.map(Box::new), typed_ahead);
            }
            event = console.next(ui) => event,
        };
        ui.now = Timestamp::now();
        match event {
            ConsoleEvent::Input(InputEvent::Key(key)) => {
                match ui.keys.action_while_typing(&[Scope::Global, Scope::Main], key) {
                    Some(Action::Cancel) if is_shown => return Opening::Cancelled(echo.text().to_owned()),
                    Some(Action::Send | Action::NewLine) => echo.paste(" "),
                    _ => _ = echo.on_key(key, ui),
                }
                typed_ahead.push(InputEvent::Key(key));
            }
            ConsoleEvent::Input(InputEvent::Paste(text)) => {
                echo.paste(&text);
                typed_ahead.push(InputEvent::Paste(text));
            }
            ConsoleEvent::Input(_) | ConsoleEvent::Woken => {}
            ConsoleEvent::Frame if !is_shown && ui.since(started) < SHOWN_AFTER => console.skip_frame(),
            ConsoleEvent::Frame => {
                is_shown = true;
                console.draw(ui, |area, buf| draw(area, buf, ui, &echo, preview.as_mut()));
            }
            ConsoleEvent::End(status) => return Opening::Exit(status),
        }
    }
}

fn draw(area: Rect, buf: &mut Buffer, ui: &Ui, echo: &Input, preview: Option<&mut Preview>) {
    let rows = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(3)];
    let [panes, status, editor] = area.layout(&Layout::vertical(rows).horizontal_margin(1));
    if let Some(preview) = preview {
        preview.draw(Rect { height: panes.height, ..area }, buf, ui);
    }
    let mut line =
        Line::from(vec![Span::styled(ui.spinner(), ui.theme.accent), " Opening the session · ".into()]);
    line.extend(hint_line(&[(Action::Cancel, "cancels")], ui));
    put(buf, status, 0, line);
    let [mark, field] = editor.layout(&Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]));
    put(buf, mark, 0, Span::styled("›", ui.theme.accent));
    echo.draw(field, buf, ui, "What you type goes to the session once it is open");
}
