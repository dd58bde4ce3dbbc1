//! Fitting styled text into rows.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::visible;

/// Draws a line in a row of `area`, counted from its top, if it has that row.
pub fn put<'a>(buf: &mut Buffer, area: Rect, row: usize, line: impl Into<Line<'a>>) {
    if let Some(row) = area.rows().nth(row) {
        clip(line.into(), row.width.into()).render(row, buf);
    }
}

/// At most `width` columns of a line, ending in an ellipsis where it is cut.
pub fn clip(mut line: Line<'_>, width: usize) -> Line<'_> {
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    for span in std::mem::take(&mut line.spans) {
        if let Some(left) = room.checked_sub(span.width()) {
            room = left;
            line.spans.push(span);
            continue;
        }
        let fits = |grapheme: &&str| room.checked_sub(grapheme.width()).map(|left| room = left).is_some();
        let start: String = span.content.graphemes(true).take_while(fits).collect();
        line.spans.push(Span::styled(start + if width > 0 { "…" } else { "" }, span.style));
        break;
    }
    line
}

/// One line of `width` columns with `right` at its end. `left` gives way first.
pub fn spread<'a>(left: impl Into<Line<'a>>, right: impl Into<Line<'a>>, width: usize) -> Line<'a> {
    let right = clip(right.into(), width);
    let room = width.saturating_sub(right.width());
    let left = clip(left.into(), room.saturating_sub(usize::from(right.width() > 0)));
    let gap = Span::raw(" ".repeat(room.saturating_sub(left.width())));
    let spans = |line: Line<'a>| {
        line.spans.into_iter().map(move |span| {
            let style = line.style.patch(span.style);
            span.style(style)
        })
    };
    spans(left).chain([gap]).chain(spans(right)).collect()
}

/// Plain prose in rows of at most `width` columns, safe to draw. A longer word is broken.
pub fn wrap_words(text: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in visible(text).lines() {
        let mut row = String::new();
        for word in line.split_whitespace() {
            if !row.is_empty() && row.width() + 1 + word.width() > width {
                rows.push(std::mem::take(&mut row));
            }
            row.extend((!row.is_empty()).then_some(' '));
            for grapheme in word.graphemes(true) {
                if !row.is_empty() && row.width() + grapheme.width() > width {
                    rows.push(std::mem::take(&mut row));
                }
                row.push_str(grapheme);
            }
        }
        rows.push(row);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_left_side_gives_way() {
        assert_eq!(spread("ab", "1", 6).to_string(), "ab   1");
        assert_eq!(spread("日本語です", "12", 9).to_string(), "日本…  12");
        assert_eq!(spread("ab", "12", 0).to_string(), "");
    }

    #[test]
    fn prose_wraps_at_spaces_and_breaks_long_words() {
        assert_eq!(wrap_words("to be abcdefg\n\nx", 5), ["to be", "abcde", "fg", "", "x"]);
    }
}
