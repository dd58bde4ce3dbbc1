//! Breaks a line into the rows that it takes at a width.

use std::ops::Range;

use super::line::{Line, Mark, Shape};
use super::row::WrappedRow;
use crate::tui::widgets::{Wrap, columns, wrap};

/// Longer rows are hard to read.
const WIDEST_PROSE: usize = 100;
/// Between a text and its trailer.
const TRAILER_GAP: usize = 2;

impl Line {
    /// The innermost marks that leave half of `width` to the text, and the columns that they take.
    pub(super) fn margin_at(&self, width: usize) -> (&[Mark], usize) {
        let (mut first, mut used) = (self.margin.len(), 0);
        while first > 0 && used + columns(&self.margin[first - 1].text) <= width / 2 {
            first -= 1;
            used += columns(&self.margin[first].text);
        }
        (&self.margin[first..], used)
    }

    /// The columns of its trailer, or none if that would leave the text less than half of `width`.
    pub(super) fn trailer_at(&self, width: usize) -> usize {
        let wanted: usize = self.trailer.iter().map(|(text, _)| columns(text)).sum();
        let room = width - self.margin_at(width).1;
        let fits = if self.text().is_empty() { wanted <= room } else { wanted + TRAILER_GAP <= room / 2 };
        if fits { wanted } else { 0 }
    }

    /// The column at which its text has to end.
    pub(super) fn end_at(&self, width: usize) -> usize {
        match self.trailer_at(width) {
            trailer if trailer == 0 || self.text().is_empty() => width,
            trailer => width - trailer - TRAILER_GAP,
        }
    }

    /// Never empty.
    pub(super) fn rows(&self, width: usize) -> Vec<WrappedRow> {
        let (_, indent) = self.margin_at(width);
        let row = |bytes: Range<usize>| WrappedRow { key: bytes.start, pieces: vec![(indent, bytes)] };
        let (text, room) = (self.text(), self.end_at(width) - indent);
        match &self.shape {
            Shape::Cells(table) if let Some(rows) = table.rows(text, indent, room) => rows,
            Shape::Cells(_) => wrap(text.trim_end(), room, Wrap::Words).into_iter().map(row).collect(),
            Shape::Prose => wrap(text, room.min(WIDEST_PROSE), Wrap::Words).into_iter().map(row).collect(),
            Shape::Verbatim | Shape::Code(..) => {
                wrap(text, room, Wrap::Anywhere).into_iter().map(row).collect()
            }
            Shape::Diff(..) => wrap(text, room, Wrap::EditableWords).into_iter().map(row).collect(),
            Shape::Clipped | Shape::Rule | Shape::Underline(_) => vec![row(0..text.len())],
        }
    }
}
