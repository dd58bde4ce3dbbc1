//! The border of a layer, with its title and its keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{clip, put};
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::ui::Ui;

/// An action, and a word or two for what it does here.
pub type Hint<'a> = (Action, &'a str);

/// A box of at most this size in the middle of `area`.
pub fn centered(area: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(area.width), height.min(area.height));
    Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height)
}

/// `Enter choose · Esc close`, with the keys as they are bound. A click on one does what its key does.
/// A hint without words shares those of the next: `↑↓ choose`.
pub fn hint_line(hints: &[Hint], ui: &Ui) -> Line<'static> {
    let (mut line, mut is_apart) = (Line::default(), false);
    for (action, what) in hints {
        let key = ui.keys.label(*action);
        if !key.is_empty() {
            line.extend(is_apart.then(|| Span::styled(" · ", ui.theme.muted)));
            is_apart = !what.is_empty();
            // Keys with long names would run into each other.
            let words = if is_apart || key.chars().count() > 1 { format!(" {what}") } else { String::new() };
            let hint = vec![Span::styled(key, ui.theme.key), Span::styled(words, ui.theme.muted)];
            line.extend(ui.control(hint, Click::Key(*action)));
        }
    }
    line
}

/// `[1 Overview]  2 Requests`, each of which is a [`Click::Tab`].
pub fn tabs(names: &[&str], chosen: usize, ui: &Ui) -> Line<'static> {
    let tab = |(at, name): (usize, &&str)| {
        let spans = if at == chosen {
            vec![Span::styled(format!("[{} {name}]", at + 1), ui.theme.selected)]
        } else {
            vec![
                Span::styled(format!(" {} ", at + 1), ui.theme.key),
                Span::styled(format!("{name} "), ui.theme.muted),
            ]
        };
        ui.control(spans, Click::Tab(at))
    };
    names.iter().enumerate().flat_map(tab).collect()
}

/// Clears `area`, draws a border around it, and returns the room inside. The hints stand in the bottom
/// border, and above it where they need more rows.
pub fn frame(area: Rect, buf: &mut Buffer, ui: &Ui, title: &str, hints: &[Hint]) -> Rect {
    frame_titled(area, buf, ui, Span::styled(title, ui.theme.title).into(), Line::default(), hints)
}

/// A [`frame`] with `left` and, where there is room, `right` in its top border.
pub fn frame_titled(area: Rect, buf: &mut Buffer, ui: &Ui, left: Line, right: Line, hints: &[Hint]) -> Rect {
    Clear.render(area, buf);
    if area.width < 8 || area.height < 3 {
        return area;
    }
    Block::bordered().border_type(BorderType::Rounded).border_style(ui.theme.border).render(area, buf);
    let edges = area.inner(Margin::new(1, 0));
    let mut label = |row: usize, column: u16, line: Line| {
        let room = edges.width - column;
        let mut line = clip(line, usize::from(room).saturating_sub(2));
        if line.width() > 0 {
            line.spans.insert(0, Span::raw(" "));
            line.push_span(" ");
            let place = Rect::new(edges.x + column, edges.y + row as u16, line.width() as u16, 1);
            Clear.render(place, buf);
            put(buf, place, 0, line);
        }
    };
    if let Some(column) =
        usize::from(edges.width).checked_sub(right.width() + 2).filter(|at| *at > left.width() + 2)
    {
        label(0, column as u16, right);
    }
    label(0, 0, left);
    let mut inner = area.inner(Margin::new(2, 1));
    let mut rows = hint_rows(hints, inner.width.into(), ui);
    rows.truncate(usize::from(area.height / 6).max(1));
    inner.height -= rows.len().saturating_sub(1) as u16;
    for (at, line) in rows.into_iter().enumerate() {
        label(usize::from(inner.height) + 1 + at, 0, line);
    }
    inner
}

/// The hints in as many rows of `width` as they need.
pub fn hint_rows(mut hints: &[Hint], width: usize, ui: &Ui) -> Vec<Line<'static>> {
    let mut rows = Vec::new();
    while !hints.is_empty() {
        let fitting = (1..=hints.len()).rfind(|n| hint_line(&hints[..*n], ui).width() <= width);
        let (row, rest) = hints.split_at(fitting.unwrap_or(1));
        rows.push(hint_line(row, ui));
        hints = rest;
    }
    rows
}
