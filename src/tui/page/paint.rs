//! Draws the rows in view, in the theme's styles.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use regex::Regex;

use super::line::{Line, MarkKind, Shape};
use super::row::WrappedRow;
use super::view::{Source, TextPosition, View};
use crate::tui::role::{Role, TextStyle, style_at_byte};
use crate::tui::theme::Theme;
use crate::tui::ui::Ui;
use crate::tui::widgets::{columns, glyphs};

/// What is marked on top of the text's own styles.
#[derive(Default)]
pub(super) struct Highlights<'a> {
    pub selection: Range<TextPosition>,
    pub matches: Option<&'a Regex>,
}

impl View {
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui, source: &mut dyn Source) {
        self.draw_marked(area, buf, ui, source, &Highlights::default());
    }

    pub(super) fn draw_marked(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        ui: &Ui,
        source: &mut dyn Source,
        marked: &Highlights,
    ) {
        self.area = area;
        if area.is_empty() {
            return;
        }
        for ((spot, row), area) in self.rows(source).into_iter().zip(area.rows()) {
            if let Some(line) = spot.line(source) {
                let mut painter = RowPainter { buf, area, ui };
                painter.margin(line, &row);
                painter.trailer(line, &row);
                painter.body(line, &row, spot, marked);
            }
        }
    }
}

/// Draws in one row.
struct RowPainter<'a> {
    buf: &'a mut Buffer,
    area: Rect,
    ui: &'a Ui,
}

impl RowPainter<'_> {
    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn margin(&mut self, line: &Line, row: &WrappedRow) {
        let mut column = 0;
        for mark in line.margin_at(self.width()).0 {
            let style = themed(mark.role.into(), &self.ui.theme);
            if matches!(mark.role, Role::Added | Role::Removed | Role::UserBar) {
                self.fill(" ", column..self.width(), Style { bg: style.bg, ..Style::new() });
            }
            if mark.kind == MarkKind::Bar || (row.key == 0 && !line.continues) {
                self.write(column, &mark.text, |_| style);
            }
            column += columns(&mark.text);
        }
    }

    fn trailer(&mut self, line: &Line, row: &WrappedRow) {
        let mut column = self.width() - line.trailer_at(self.width());
        for (text, role) in line.trailer.iter().filter(|_| row.key == 0) {
            let style = role.style(&self.ui.theme);
            self.write(column, text, |_| style);
            column += columns(text);
        }
    }

    fn body(&mut self, line: &Line, row: &WrappedRow, spot: TextPosition, marked: &Highlights) {
        let (theme, (_, indent)) = (&self.ui.theme, line.margin_at(self.width()));
        self.area.width = line.end_at(self.width()) as u16;
        let mut colours = Vec::new();
        match &line.shape {
            Shape::Rule => self.fill("─", indent..self.width(), theme.border),
            Shape::Underline(table) => {
                for (start, width) in table.fit(self.width() - indent).unwrap_or_default() {
                    self.fill("─", indent + start..indent + start + width, theme.border);
                }
            }
            Shape::Code(code, index) => colours = self.ui.highlighter.styles(code, *index, &self.ui.wake),
            Shape::Diff(code, index) if theme.diff_added.bg.is_some() => {
                colours = self.ui.highlighter.styles(code, *index, &self.ui.wake)
            }
            _ => {}
        }
        let matches = marked.matches.iter().flat_map(|pattern| pattern.find_iter(line.text()));
        let matches = Vec::from_iter(matches.map(|found| found.range()));
        let style_at = |byte| {
            let own = || themed(line.style_at_byte(byte), theme);
            let coloured = || themed(style_at_byte(&colours, byte), theme);
            match byte {
                _ if marked.selection.contains(&spot.at(byte)) => theme.selection,
                _ if matches.iter().any(|found| found.contains(&byte)) => theme.found,
                _ if colours.is_empty() => own(),
                // A diff keeps the backgrounds that mark its changes.
                _ => Style { fg: None, ..own() }.patch(coloured()),
            }
        };
        if line.text().is_empty() && marked.selection.contains(&spot) {
            self.write(indent, " ", style_at);
        }
        for (column, bytes) in &row.pieces {
            let cut = self.write(*column, &line.text()[bytes.clone()], |at| style_at(bytes.start + at));
            match (cut, &line.shape) {
                (Some(column), Shape::Clipped) => self.ellipsis(column),
                (_, Shape::Cells(_)) => self.bars_between_cells(*column, &line.text()[bytes.clone()]),
                _ => {}
            }
        }
    }

    /// If the text does not fit, returns the column of the last glyph that does.
    fn write(&mut self, mut column: usize, text: &str, style_at: impl Fn(usize) -> Style) -> Option<usize> {
        let mut last = column;
        for (at, glyph, width) in glyphs(text).filter(|(.., width)| *width > 0) {
            if column + width > self.width() {
                return Some(last);
            }
            match glyph {
                "\t" => self.fill(" ", column..column + width, style_at(at)),
                _ => self.fill(glyph, column..column + 1, style_at(at)),
            }
            (last, column) = (column, column + width);
        }
        None
    }

    /// Tabs are left in a row only where its table is too wide for columns.
    fn bars_between_cells(&mut self, mut column: usize, text: &str) {
        for (_, glyph, width) in glyphs(text) {
            if glyph == "\t" {
                self.fill("│", column + 1..column + 2, self.ui.theme.border);
            }
            column += width;
        }
    }

    fn ellipsis(&mut self, column: usize) {
        self.fill("…", column..column + 1, Style::new());
    }

    fn fill(&mut self, symbol: &str, columns: Range<usize>, style: Style) {
        for column in columns.start..columns.end.min(self.width()) {
            if let Some(cell) = self.buf.cell_mut((self.area.x + column as u16, self.area.y)) {
                cell.set_symbol(symbol).set_style(style);
            }
        }
    }
}

fn themed(TextStyle(role, modifier): TextStyle, theme: &Theme) -> Style {
    role.style(theme).add_modifier(modifier)
}
