//! Breaks a line into the rows that it takes at a width.

use std::ops::Range;

use ratatui::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

use super::line::{Line, Mark, Shape};

const TAB_COLUMNS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Rises through a line's rows. Outside tables it is the row's first byte.
    pub key: usize,
    /// Parts of the line's text, each with its column.
    pub pieces: Vec<(usize, Range<usize>)>,
}

/// Each grapheme with its byte and the columns that it takes.
pub fn glyphs(text: &str) -> impl Iterator<Item = (usize, &str, usize)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &text[at..];
        let glyph = match rest.as_bytes() {
            [0..0x80] | [0..0x80, 0..0x80, ..] => &rest[..1],
            _ => rest.graphemes(true).next()?,
        };
        let start = at;
        at += glyph.len();
        Some((start, glyph, if glyph == "\t" { TAB_COLUMNS } else { glyph.cell_width().into() }))
    })
}

pub fn columns(text: &str) -> usize {
    glyphs(text).map(|(_, _, width)| width).sum()
}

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

    /// At least one.
    pub(super) fn rows(&self, width: usize) -> Vec<Row> {
        let (_, indent) = self.margin_at(width);
        let row = |bytes: Range<usize>| Row { key: bytes.start, pieces: vec![(indent, bytes)] };
        let (text, room) = (self.text(), width - indent);
        match &self.shape {
            Shape::Cells(table) if let Some(rows) = table.rows(text, indent, room) => rows,
            Shape::Prose | Shape::Cells(_) => breaks(text, room, true).into_iter().map(row).collect(),
            Shape::Verbatim | Shape::Code(..) => breaks(text, room, false).into_iter().map(row).collect(),
            Shape::Clipped | Shape::Rule | Shape::Underline(_) => vec![row(0..text.len())],
        }
    }
}

/// Ranges that cover `text`, at least one. A space at a break hangs over the edge.
pub fn breaks(text: &str, width: usize, between_words: bool) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let (mut start, mut used) = (0, 0);
    // The last byte before which a row may end, and the columns up to it.
    let mut chance = None;
    let mut may_break = false;
    for (at, glyph, columns) in glyphs(text) {
        let hangs = between_words && glyph == " ";
        // Scripts of wide characters are written without spaces.
        let may_start = (may_break || columns > 1) && !"、。，！？：；）」』".contains(glyph);
        if between_words && !hangs && may_start && at > start {
            chance = Some((at, used));
        }
        while !hangs && used + columns > width && at > start {
            let (end, before) = chance.take().unwrap_or((at, used));
            rows.push(start..end);
            (start, used) = (end, used - before);
        }
        used += columns;
        may_break = hangs || columns > 1;
    }
    rows.push(start..text.len());
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, width: usize, between_words: bool) -> Vec<&str> {
        breaks(text, width, between_words).into_iter().map(|bytes| &text[bytes]).collect()
    }

    #[test]
    fn prose_breaks_between_words_and_inside_those_too_long() {
        assert_eq!(wrapped("one two three", 7, true), ["one two ", "three"]);
        assert_eq!(wrapped("a bcdefgh", 4, true), ["a ", "bcde", "fgh"]);
        assert_eq!(wrapped("one two", 5, false), ["one t", "wo"]);
    }

    #[test]
    fn wide_characters_stay_whole() {
        assert_eq!(wrapped("日本語。です", 7, true), ["日本", "語。で", "す"]);
        assert_eq!(wrapped("a👩‍💻e\u{301}", 1, false), ["a", "👩‍💻", "e\u{301}"]);
    }
}
