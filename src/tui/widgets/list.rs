//! A list with one chosen row. It holds the position alone, and asks only for the rows in view.

use crossterm::event::{MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::put;
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::ui::Ui;

#[derive(Clone, Debug, Default)]
pub struct List {
    pub selected: usize,
    /// Another list has the keys, so no row is marked.
    pub unfocused: bool,
    top: usize,
    /// As last drawn.
    area: Rect,
    len: usize,
}

impl List {
    pub fn at(selected: usize) -> Self {
        Self { selected, ..Self::default() }
    }

    /// Whether the action was one that moves.
    pub fn on_action(&mut self, action: Action, len: usize) -> bool {
        let page = usize::from(self.area.height).max(1);
        let wanted = match action {
            Action::Up => self.selected.saturating_sub(1),
            Action::Down => self.selected.saturating_add(1),
            Action::PageUp => self.selected.saturating_sub(page),
            Action::PageDown => self.selected.saturating_add(page),
            Action::Top => 0,
            Action::Bottom => len,
            _ => return false,
        };
        self.selected = wanted.min(len.saturating_sub(1));
        true
    }

    /// Moves with the wheel or to a click, and returns whether a row was clicked.
    pub fn on_mouse(&mut self, mouse: MouseEvent, ui: &Ui) -> bool {
        match (mouse.kind, ui.clicked(mouse)) {
            (MouseEventKind::ScrollUp, _) if !self.unfocused => _ = self.on_action(Action::Up, self.len),
            (MouseEventKind::ScrollDown, _) if !self.unfocused => _ = self.on_action(Action::Down, self.len),
            (_, Some(Click::Row(row))) if self.area.contains(Position::new(mouse.column, mouse.row)) => {
                self.selected = row;
                return true;
            }
            _ => {}
        }
        false
    }

    /// `row` gets an index and the columns that it may fill.
    pub fn draw<'a>(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        ui: &Ui,
        len: usize,
        mut row: impl FnMut(usize, usize) -> Line<'a>,
    ) {
        (self.area, self.len) = (area, len);
        let page = usize::from(area.height);
        self.selected = self.selected.min(len.saturating_sub(1));
        self.top = self.top.min(len.saturating_sub(page)).min(self.selected);
        self.top = self.top.max((self.selected + 1).saturating_sub(page));
        let end = len.min(self.top + page);
        for (index, place) in (self.top..end).zip(area.rows()) {
            ui.control_area(buf, place, Click::Row(index));
            let mut line = row(index, usize::from(area.width).saturating_sub(2));
            let chosen = index == self.selected && !self.unfocused;
            let mark = match index {
                _ if chosen => Span::styled("› ", ui.theme.accent),
                _ if index == self.top && index > 0 => Span::styled("↑ ", ui.theme.muted),
                _ if index + 1 == end && end < len => Span::styled("↓ ", ui.theme.muted),
                _ => Span::raw("  "),
            };
            line.spans.insert(0, mark);
            if chosen {
                // Dim on top of a colour can hardly be read.
                for span in &mut line.spans {
                    if span.style == ui.theme.muted {
                        span.style = span.style.not_bold().not_dim();
                    }
                }
                line.style = line.style.patch(ui.theme.selected);
            }
            put(buf, place, 0, line);
        }
    }
}
