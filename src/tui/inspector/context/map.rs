//! The context as a map: its blocks in the order sent, each as wide as its tokens, wrapped like text.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::accounting::BillPart;
use crate::text::one_line;
use crate::tui::controls::Click;
use crate::tui::ui::Ui;
use crate::tui::widgets::put;

/// A narrower stretch has no room for a name.
const NAMED_FROM: usize = 6;

pub struct Tile {
    pub part: BillPart,
    pub tokens: u64,
    pub is_chosen: bool,
    pub is_marked: bool,
}

/// A click on a tile is a [`Click::Button`] with its place. `label` is asked only for those that can show one.
pub fn draw(area: Rect, buf: &mut Buffer, ui: &Ui, tiles: &[Tile], label: impl Fn(usize) -> String) {
    let width = usize::from(area.width);
    let (cells, total) = (area.area() as f64, tiles.iter().map(|tile| tile.tokens as f64).sum::<f64>());
    let (mut before, mut start, mut drawn) = (0.0, 0, [0; BillPart::ALL.len()]);
    for (at, tile) in tiles.iter().enumerate() {
        // Rounding the running total keeps the errors from adding up.
        before += tile.tokens as f64;
        let end = (before / total * cells).round() as usize;
        let rows = if end > start { start / width..end.div_ceil(width) } else { 0..0 };
        let stretches = Vec::from_iter(rows.map(|row| start.max(row * width)..end.min((row + 1) * width)));
        let widest = stretches
            .iter()
            .rev()
            .max_by_key(|stretch| stretch.len())
            .filter(|widest| widest.len() >= NAMED_FROM);
        for stretch in &stretches {
            let name = (Some(stretch) == widest).then(|| name_in(&label(at), stretch.len() - 1));
            let span = tile.span(
                drawn[tile.part as usize] % 2 == 1,
                stretch.start == start,
                &name.unwrap_or_default(),
                stretch.len(),
                ui,
            );
            let (x, y) = (area.x + (stretch.start % width) as u16, area.y + (stretch.start / width) as u16);
            put(buf, Rect::new(x, y, stretch.len() as u16, 1), 0, ui.control(span, Click::Button(at)));
        }
        drawn[tile.part as usize] += usize::from(end > start);
        start = end;
    }
}

/// Where the whole label does not fit, a file's name says the most.
fn name_in(label: &str, width: usize) -> String {
    let is_path = label.matches(' ').count() == 1 && label.width() > width;
    one_line(label.rsplit(['/', ' ']).next().filter(|_| is_path).unwrap_or(label), width)
}

impl Tile {
    fn span(&self, is_odd: bool, is_start: bool, name: &str, cells: usize, ui: &Ui) -> Span<'static> {
        let theme = &ui.theme;
        let mut own = if self.is_chosen { theme.warning } else { theme.part(self.part) };
        // Neighbours differ a little, so that a block can be followed from one row into the next.
        if let Some(Color::Rgb(red, green, blue)) = own.fg.filter(|_| is_odd && !self.is_chosen) {
            let [red, green, blue] = [red, green, blue].map(|value| value - value / 5);
            own.fg = Some(Color::Rgb(red, green, blue));
        }
        let (fill, style) = match () {
            () if self.is_marked => ("╱", own),
            () if theme.has_colour() || self.is_chosen => (" ", own.add_modifier(Modifier::REVERSED)),
            () => (if self.part == BillPart::ToolResults { "▒" } else { "░" }, own),
        };
        let edge = if is_start && cells > 1 { "▏" } else { fill };
        Span::styled(format!("{edge}{name}{}", fill.repeat(cells.saturating_sub(name.width() + 1))), style)
    }
}
