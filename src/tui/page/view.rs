//! Which rows of a text are in view. The position is a place in the text rather than a count of
//! rows, so that neither new text nor a resize moves what is being read.

use ratatui::layout::{Position, Rect};

use super::line::Line;
use super::row::WrappedRow;
use crate::tui::keys::Action;
use crate::tui::widgets::glyphs;

/// Text in sections, which need not be made into lines until they are asked for.
pub trait Source {
    fn sections(&self) -> usize;

    fn lines(&mut self, section: usize) -> &[Line];
}

impl Source for Vec<Line> {
    fn sections(&self) -> usize {
        1
    }

    fn lines(&mut self, _: usize) -> &[Line] {
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TextPosition {
    pub section: usize,
    pub line: usize,
    pub byte: usize,
}

impl TextPosition {
    /// Just past the last line.
    pub fn end(source: &dyn Source) -> Self {
        Self { section: source.sections(), ..Self::default() }
    }

    pub fn at(self, byte: usize) -> Self {
        Self { byte, ..self }
    }

    pub fn line(self, source: &mut dyn Source) -> Option<&Line> {
        (self.section < source.sections()).then(|| source.lines(self.section).get(self.line))?
    }

    pub fn next_line(self, source: &mut dyn Source) -> Option<Self> {
        Self { line: self.line + 1, byte: 0, ..self }.or_next(source)
    }

    pub fn previous_line(mut self, source: &mut dyn Source) -> Option<Self> {
        while self.line == 0 {
            self.section = self.section.min(source.sections()).checked_sub(1)?;
            self.line = source.lines(self.section).len();
        }
        Some(Self { line: self.line - 1, byte: 0, ..self })
    }

    /// This spot, or the first after it that exists.
    pub fn or_next(mut self, source: &mut dyn Source) -> Option<Self> {
        while self.line(source).is_none() {
            self = Self { section: self.section + 1, ..Self::default() };
            if self.section >= source.sections() {
                return None;
            }
        }
        Some(self)
    }
}

#[derive(Default)]
pub struct View {
    /// Where it was last drawn.
    pub(super) area: Rect,
    /// Without one, the view keeps to the end of the text.
    top: Option<TextPosition>,
    /// Whether scrolling to the end makes the view keep to it.
    follows: bool,
}

impl View {
    pub fn from_start() -> Self {
        Self { top: Some(TextPosition::default()), ..Self::default() }
    }

    pub fn following() -> Self {
        Self { follows: true, ..Self::default() }
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn is_at_start(&self) -> bool {
        self.top == Some(TextPosition::default())
    }

    pub fn stop_following(&mut self, source: &mut dyn Source) {
        self.top = Some(self.top(source));
    }

    pub(super) fn follow_if_at_end(&mut self, source: &mut dyn Source) {
        self.scroll(source, 0);
    }

    /// Keeps its place when a section is put in before `section`.
    pub fn make_room(&mut self, section: usize) {
        if let Some(top) = self.top.as_mut().filter(|top| top.section >= section) {
            top.section += 1;
        }
    }

    /// Whether the action was one that scrolls.
    pub fn on_action(&mut self, action: Action, source: &mut dyn Source) -> bool {
        let page = self.height().saturating_sub(2).max(1) as isize;
        match action {
            Action::Up | Action::ScrollUp => self.scroll(source, -1),
            Action::Down | Action::ScrollDown => self.scroll(source, 1),
            Action::PageUp | Action::ScrollPageUp => self.scroll(source, -page),
            Action::PageDown | Action::ScrollPageDown => self.scroll(source, page),
            Action::Top | Action::ScrollTop => self.go_to(source, Some(TextPosition::default())),
            Action::Bottom | Action::ScrollBottom => self.go_to(source, None),
            _ => return false,
        }
        true
    }

    pub fn scroll(&mut self, source: &mut dyn Source, rows: isize) {
        let top = self.top(source);
        let wanted = match usize::try_from(rows) {
            Ok(rows) => self.rows_from(source, top, rows + 1).get(rows).map(|(spot, _)| *spot),
            Err(_) => Some(self.back(source, top, rows.unsigned_abs())),
        };
        self.go_to(source, wanted);
    }

    fn go_to(&mut self, source: &mut dyn Source, wanted: Option<TextPosition>) {
        let last = self.last_top(source);
        self.top = wanted.filter(|spot| *spot < last).or((!self.follows).then_some(last));
    }

    /// Scrolls so that `spot` has `above` rows over it, unless it is in view already.
    pub(super) fn reveal(&mut self, source: &mut dyn Source, spot: TextPosition, above: usize) {
        let Some((row, _)) = self.rows_from(source, spot, 1).pop() else { return };
        let top = if self.rows(source).iter().any(|(shown, _)| *shown == row) {
            self.top(source)
        } else {
            self.back(source, row, above).min(self.last_top(source))
        };
        self.top = Some(top);
    }

    pub(super) fn height(&self) -> usize {
        self.area.height.into()
    }

    pub(super) fn rows(&self, source: &mut dyn Source) -> Vec<(TextPosition, WrappedRow)> {
        let top = self.top(source);
        self.rows_from(source, top, self.height())
    }

    /// The last section in view, unless the view keeps to the end.
    pub fn last_section(&self, source: &mut dyn Source) -> Option<usize> {
        self.top.and_then(|_| self.rows(source).pop()).map(|(spot, _)| spot.section)
    }

    /// How many rows lie below the view, counting no further than `limit`.
    pub fn rows_below(&self, source: &mut dyn Source, limit: usize) -> usize {
        let Some(top) = self.top else { return 0 };
        self.rows_from(source, top, self.height() + limit).len().saturating_sub(self.height())
    }

    /// How many rows the text takes at `width`, counting no further than `limit`.
    pub fn rows_needed(source: &mut dyn Source, width: u16, limit: usize) -> usize {
        let view = Self { area: Rect { width, ..Rect::ZERO }, ..Self::default() };
        view.rows_from(source, TextPosition::default(), limit).len()
    }

    /// The character nearest to a cell of the screen.
    pub(super) fn spot_at(&self, source: &mut dyn Source, cell: Position) -> Option<TextPosition> {
        let rows = self.rows(source);
        let (spot, row) = rows.get(usize::from(cell.y.saturating_sub(self.area.y))).or(rows.last())?;
        let column = usize::from(cell.x.saturating_sub(self.area.x));
        let (start, bytes) = row.pieces.iter().rfind(|(start, _)| *start <= column).or(row.pieces.first())?;
        let mut end = *start;
        let under = glyphs(&spot.line(source)?.text()[bytes.clone()]).find(|(_, _, columns)| {
            end += columns;
            end > column
        });
        Some(spot.at(under.map_or(bytes.end, |(at, ..)| bytes.start + at)))
    }

    fn top(&self, source: &mut dyn Source) -> TextPosition {
        // The line may be gone, since a section can fold.
        let kept = self.top.and_then(|top| {
            top.line(source).map(|_| top).or(TextPosition { line: 0, byte: 0, ..top }.or_next(source))
        });
        kept.unwrap_or_else(|| self.last_top(source))
    }

    /// The top of the last screenful.
    fn last_top(&self, source: &mut dyn Source) -> TextPosition {
        let end = TextPosition::end(source);
        self.back(source, end, self.height().max(1))
    }

    /// Up to `count` rows, from the one that holds `from`.
    fn rows_from(
        &self,
        source: &mut dyn Source,
        from: TextPosition,
        count: usize,
    ) -> Vec<(TextPosition, WrappedRow)> {
        let mut placed = Vec::new();
        let mut next = from.or_next(source);
        while let Some(spot) = next.filter(|_| placed.len() < count) {
            let rows = self.rows_of(source, spot);
            let first = rows.partition_point(|row| row.key <= spot.byte).saturating_sub(1);
            placed.extend(rows.into_iter().skip(first).map(|row| (spot.at(row.key), row)));
            next = spot.next_line(source);
        }
        placed.truncate(count);
        placed
    }

    /// The row `count` above the one that holds `spot`, or the first.
    fn back(&self, source: &mut dyn Source, mut spot: TextPosition, mut count: usize) -> TextPosition {
        let mut rows = self.rows_of(source, spot);
        let mut index = rows.partition_point(|row| row.key <= spot.byte).saturating_sub(1);
        while count > index {
            let Some(before) = spot.previous_line(source) else { return spot.at(0) };
            count -= index;
            (spot, rows) = (before, self.rows_of(source, before));
            index = rows.len();
        }
        rows.get(index - count).map_or(spot, |row| spot.at(row.key))
    }

    fn rows_of(&self, source: &mut dyn Source, spot: TextPosition) -> Vec<WrappedRow> {
        spot.line(source).map(|line| line.rows(self.area.width.into())).unwrap_or_default()
    }
}
