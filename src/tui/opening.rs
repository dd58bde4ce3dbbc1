//! Opening a session while the screen stays alive. A long log takes a while to read and to fold.

use anyhow::{Context, Result, bail};
use crossterm::event::{Event as InputEvent, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::keys::{Action, Scope};
use super::pane::{Ctx, Effect, LoopCommand, Pane, Place};
use super::preview::Preview;
use super::session_view::SessionView;
use super::ui::Ui;
use super::widgets::{Input, hint_line, put};
use crate::agent::{self, Event, Handle, Launch, OpenError};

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

/// The layer that shows until the session is open. It echoes what is typed, which the event loop keeps for the session.
pub struct Waiting {
    preview: Option<Preview>,
    echo: Input,
    is_shown: bool,
}

impl Waiting {
    pub fn new(preview: Option<Preview>) -> Self {
        Self { is_shown: preview.is_some(), preview, echo: Input::default() }
    }
}

impl Pane for Waiting {
    fn place(&self) -> Place {
        Place::Alone
    }

    fn takes(&self, _: KeyEvent, _: &Ui) -> bool {
        true
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.is_shown = true;
        let rows = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(3)];
        let [_, status, editor] = area.layout(&Layout::vertical(rows).horizontal_margin(1));
        if let Some(preview) = &mut self.preview {
            preview.draw(area, buf, ctx);
        }
        let spinner = Span::styled(ctx.spinner(), ctx.theme.accent);
        let mut line = Line::from(vec![spinner, " Opening the session · ".into()]);
        line.extend(hint_line(&[(Action::Cancel, "cancels")], ctx));
        put(buf, status, 0, line);
        let [mark, field] = editor.layout(&Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]));
        put(buf, mark, 0, Span::styled("›", ctx.theme.accent));
        self.echo.draw(field, buf, ctx, "What you type goes to the session once it is open");
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        match ctx.keys.action_while_typing(&[Scope::Global, Scope::Main], key) {
            Some(Action::Cancel) if self.is_shown => {
                let typed = Some(self.echo.text().to_owned()).filter(|typed| !typed.is_empty());
                return [LoopCommand::GiveUpOpening.into()]
                    .into_iter()
                    .chain(typed.map(Effect::PrependToDraft))
                    .collect();
            }
            Some(Action::Send | Action::NewLine) => self.echo.paste(" "),
            _ => _ = self.echo.on_key(key, ctx),
        }
        Vec::new()
    }

    fn on_paste(&mut self, text: &str, _: &Ctx) {
        self.echo.paste(text);
    }
}

/// Whether this input is kept for a session that is still opening.
pub fn is_typing(event: &InputEvent) -> bool {
    matches!(event, InputEvent::Key(_) | InputEvent::Paste(_))
}
