//! Fits a table's columns to a width.

use std::cell::RefCell;

use pulldown_cmark::Alignment;

use super::wrap::Row;
use crate::tui::widgets::{breaks, columns};

const GAP: usize = 2;
/// With less than this for a column, rows read better as running text.
const NARROWEST: usize = 6;

/// Shared by its rows, so that one that arrives late can widen those before it.
pub struct Table {
    alignments: Vec<Alignment>,
    widths: RefCell<Vec<usize>>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { widths: RefCell::new(vec![1; alignments.len()]), alignments }
    }

    pub fn measure(&self, row: &str) {
        for (width, cell) in self.widths.borrow_mut().iter_mut().zip(row.split('\t')) {
            *width = columns(cell).max(*width);
        }
    }

    /// Each column's start and width. The widest give way first.
    pub fn fit(&self, room: usize) -> Option<Vec<(usize, usize)>> {
        let widths = self.widths.borrow();
        let room = room.checked_sub(widths.len().saturating_sub(1) * GAP)?;
        let fits = |most: &usize| widths.iter().map(|width| width.min(most)).sum::<usize>() <= room;
        let most = (NARROWEST..=room.max(NARROWEST)).take_while(fits).last()?;
        let placed = widths.iter().scan(0, |next, width| {
            let (start, width) = (*next, most.min(*width));
            *next += width + GAP;
            Some((start, width))
        });
        Some(placed.collect())
    }

    pub fn rows(&self, text: &str, indent: usize, room: usize) -> Option<Vec<Row>> {
        let mut rows: Vec<Row> = Vec::new();
        let mut byte = 0;
        for (((start, width), alignment), cell) in
            self.fit(room)?.into_iter().zip(&self.alignments).zip(text.split('\t'))
        {
            for (key, bytes) in breaks(cell, width, true).into_iter().enumerate() {
                let shown = cell[bytes.clone()].trim_end();
                let spare = width.saturating_sub(columns(shown));
                let padding = match alignment {
                    Alignment::None | Alignment::Left => 0,
                    Alignment::Center => spare / 2,
                    Alignment::Right => spare,
                };
                if key == rows.len() {
                    rows.push(Row { key, pieces: Vec::new() });
                }
                let first = byte + bytes.start;
                rows[key].pieces.push((indent + start + padding, first..first + shown.len()));
            }
            byte += cell.len() + 1;
        }
        Some(rows).filter(|rows| !rows.is_empty())
    }
}
