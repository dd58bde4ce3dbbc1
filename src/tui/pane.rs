//! What every pane and overlay has in common.

use std::ops::Deref;

use crossterm::event::{KeyCode, KeyEvent, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::effect::Effect;
use super::session_view::SessionView;
use super::ui::Ui;
use crate::agent::Event;

/// What the frame lends to a pane. It reads as a [`Ui`] too: `ctx.theme`, `ctx.keys`.
#[derive(Clone, Copy)]
pub struct Ctx<'a> {
    pub ui: &'a Ui,
    pub session: &'a SessionView,
}

impl Deref for Ctx<'_> {
    type Target = Ui;

    fn deref(&self) -> &Ui {
        self.ui
    }
}

pub trait Pane {
    /// `area` may have any size, zero included. An overlay gets the whole screen but the status line.
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx);

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect>;

    /// `ctx.session` has already taken the event in.
    fn on_event(&mut self, _event: &Event, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    fn on_paste(&mut self, _text: &str, _ctx: &Ctx) {}

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.on_key(KeyCode::Up.into(), ctx),
            MouseEventKind::ScrollDown => self.on_key(KeyCode::Down.into(), ctx),
            _ => Vec::new(),
        }
    }
}
