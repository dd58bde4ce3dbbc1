//! Measuring text in columns, and breaking it into rows.

use std::ops::Range;

use ratatui::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::visible;

const TAB_COLUMNS: usize = 4;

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

/// Plain prose in rows of at most `width` columns, safe to draw. A longer word is broken.
pub fn wrap_words(text: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in visible(text).lines() {
        let line = Vec::from_iter(line.split_whitespace()).join(" ");
        rows.extend(breaks(&line, width, true).into_iter().map(|row| line[row].trim_end().to_owned()));
    }
    rows
}

/// Ranges that cover `text`, at least one. A space at a break hangs over the edge.
pub fn breaks(text: &str, width: usize, between_words: bool) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let (mut start, mut used) = (0, 0);
    // The last byte before which a row may end, and the columns up to it.
    let mut chance = None;
    let (mut may_break, mut is_opened) = (false, false);
    for (at, glyph, columns) in glyphs(text) {
        let hangs = between_words && glyph == " ";
        // Scripts of wide characters are written without spaces, but for Korean.
        let is_unspaced = columns > 1 && !glyph.starts_with(|c| ('가'..='힣').contains(&c));
        let may_start = (may_break || is_unspaced) && !is_opened && !"、。，！？：；）」』".contains(glyph);
        if between_words && !hangs && may_start && at > start {
            chance = Some((at, used));
        }
        while !hangs && used + columns > width && at > start {
            let (end, before) = chance.take().unwrap_or((at, used));
            rows.push(start..end);
            (start, used) = (end, used - before);
        }
        used += columns;
        may_break = hangs || is_unspaced || glyph == "\t";
        is_opened = "（「『".contains(glyph);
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
        assert_eq!(wrapped("これ「は」", 6, true), ["これ", "「は」"]);
        assert_eq!(wrapped("단어 단위로", 8, true), ["단어 ", "단위로"]);
        assert_eq!(wrapped("日本語。です", 7, true), ["日本", "語。で", "す"]);
        assert_eq!(wrapped("a👩‍💻e\u{301}", 1, false), ["a", "👩‍💻", "e\u{301}"]);
    }

    #[test]
    fn prose_wraps_at_spaces_and_breaks_long_words() {
        assert_eq!(wrap_words("to be abcdefg\n\nx", 5), ["to be", "abcde", "fg", "", "x"]);
    }
}
