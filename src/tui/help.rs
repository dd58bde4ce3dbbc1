//! Every key and command, from the tables that bind them.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::effect::Effect;
use super::keys::{self, Action, Scope};
use super::pane::{Ctx, Pane};
use super::slash;
use super::ui::Ui;
use super::widgets::{centered, frame, put};

#[derive(Default)]
pub struct Help {
    top: usize,
}

fn lines(ui: &Ui) -> Vec<Line<'static>> {
    let row = |left: String, doc| {
        Line::from(vec![Span::styled(format!("{left:30}"), ui.theme.key), Span::raw(doc)])
    };
    let keys = keys::TABLE.iter().map(|key| row(ui.keys.label(key.action), key.doc));
    keys.chain(slash::TABLE.iter().map(|slash| row(format!("/{}", slash.names[0]), slash.doc))).collect()
}

impl Pane for Help {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let inner = frame(centered(area, 100, area.height), buf, ctx, "Help", &[(Action::Close, "close")]);
        for (row, line) in lines(ctx).into_iter().skip(self.top).enumerate() {
            put(buf, inner, row, line);
        }
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        match ctx.keys.action(&[Scope::List], key) {
            Some(Action::Close) => return vec![Effect::Close],
            Some(Action::Up) => self.top = self.top.saturating_sub(1),
            Some(Action::Down) => self.top += 1,
            _ => {}
        }
        Vec::new()
    }
}
