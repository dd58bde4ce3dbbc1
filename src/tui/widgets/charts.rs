//! Bars and columns. A part of the bill has one colour in all of them, or without colour, one texture.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::accounting::{BillPart, Shares};
use crate::report::{Cell, Unit, bar, share_out, texture};
use crate::tui::theme::Theme;

/// What a bar or a layer of a column is drawn with.
#[derive(Clone, Copy)]
pub struct Ink {
    pub style: Style,
    /// The glyph of a full cell.
    pub fill: &'static str,
}

impl Theme {
    pub fn part(&self, part: BillPart) -> Style {
        match part {
            BillPart::ToolResults => self.part_results,
            BillPart::ModelOutput => self.part_output,
            BillPart::CacheMisses => self.part_misses,
            BillPart::Subagents => self.part_subagents,
            BillPart::Other => self.part_other,
        }
    }

    pub fn has_colour(&self) -> bool {
        self.part_results.fg.is_some()
    }

    pub fn ink(&self, part: BillPart) -> Ink {
        // In a chosen row, reversing would make a bar of the gap after it.
        let style = self.part(part).remove_modifier(Modifier::REVERSED);
        Ink { style, fill: if self.has_colour() { "█" } else { texture(part) } }
    }

    /// For what stands behind the thing that a chart is about.
    pub fn faint_ink(&self) -> Ink {
        Ink { style: self.border, fill: if self.has_colour() { "█" } else { "░" } }
    }
}

impl Ink {
    /// Exactly `width` columns, of which the bar fills `share`.
    pub fn bar(self, share: f64, width: usize) -> Span<'static> {
        // Without colour, a solid bar would vanish in a chosen row.
        let fill = if self.fill == "█" && self.style.fg.is_none() && self.style.add_modifier.is_empty() {
            "▉"
        } else {
            self.fill
        };
        Span::styled(format!("{:width$}", bar(share, width).replace('█', fill)), self.style)
    }

    /// For a row that belongs to the one above it, and for lists in which full bars would run into each other.
    pub fn thin_bar(self, share: f64, width: usize) -> Span<'static> {
        let halves = (share.min(1.0) * (width * 2) as f64).round() as usize;
        Span::styled(format!("{:width$}", "━".repeat(halves / 2) + &"╸".repeat(halves % 2)), self.style)
    }

    /// The colour that it can have behind another ink's glyph.
    fn background(self) -> Option<Color> {
        self.style.fg.filter(|_| !self.style.add_modifier.contains(Modifier::DIM))
    }
}

/// The parts side by side, in so many cells.
pub fn stacked_bar(shares: &Shares, unit: Unit, cells: usize, theme: &Theme) -> Line<'static> {
    let values = Vec::from_iter(shares.parts().map(|(_, amount)| unit.value(amount)));
    let inks = BillPart::ALL.map(|part| theme.ink(part));
    let runs = inks.into_iter().zip(share_out(cells, &values));
    // Lower than a row, so that it does not run into a bar above it.
    let fill = |ink: Ink| if theme.has_colour() { "▆" } else { ink.fill };
    runs.map(|(ink, cells)| Span::styled(fill(ink).repeat(cells), ink.style)).collect()
}

/// Stacked columns on one scale.
pub struct Columns {
    /// From the bottom of a column to its top.
    pub inks: Vec<Ink>,
    /// For each column, a value for each ink.
    pub values: Vec<Vec<f64>>,
    /// The cells that each column takes. Where all have three or more, the last is a gap.
    pub widths: Vec<usize>,
    /// The chart is about its lowest layer, which is then exact in a cell that can show only one.
    pub is_about_first: bool,
}

impl Columns {
    pub fn tallest(&self) -> f64 {
        self.values.iter().map(|column| column.iter().sum()).fold(0.0, f64::max)
    }

    /// From the top down. A column as tall as `top` fills them all.
    pub fn rows(&self, rows: usize, top: f64) -> Vec<Line<'static>> {
        let layers = |column: &Vec<f64>| Vec::from_iter(column.iter().map(|value| value / top));
        let columns = Vec::from_iter(self.values.iter().map(layers));
        let gap = usize::from(self.widths.iter().all(|width| *width > 2));
        let spans = |cell: Option<Cell>, width: usize| {
            let (glyph, style) = cell.map_or((" ", Style::new()), |cell| self.paint(&cell));
            [Span::styled(glyph.repeat(width - gap), style), Span::raw(" ".repeat(gap))]
        };
        let row = |row| {
            let cells = columns.iter().map(|layers| self.cell(layers, row, rows));
            cells.zip(&self.widths).flat_map(|(cell, width)| spans(cell, *width)).collect()
        };
        (0..rows).map(row).collect()
    }

    fn cell(&self, layers: &[f64], row: usize, rows: usize) -> Option<Cell> {
        let all = Cell::of(layers, row, rows)?;
        let first = layers.get(..1).filter(|_| self.is_about_first && all.filled < 8);
        first.and_then(|first| Cell::of(first, row, rows)).or(Some(all))
    }

    fn paint(&self, cell: &Cell) -> (&'static str, Style) {
        let behind = cell.upper.and_then(|(upper, eighths)| Some((self.inks[upper].background()?, eighths)));
        let ink = self.inks[cell.main_layer()];
        match behind {
            Some((colour, eighths)) => (Cell::glyph(eighths), self.inks[cell.lower].style.bg(colour)),
            None if cell.filled == 8 => (ink.fill, ink.style),
            None => (Cell::glyph(cell.filled), ink.style),
        }
    }
}

/// As many of the parts as fit in `width`, in order, with dots between them.
pub fn fitting<'a>(parts: impl IntoIterator<Item = Line<'a>>, width: usize, theme: &Theme) -> Line<'a> {
    let mut line = Line::default();
    for part in parts {
        if line.spans.is_empty() {
            line.extend(part);
        } else if line.width() + 3 + part.width() <= width {
            line.push_span(Span::styled(" · ", theme.muted));
            line.extend(part);
        }
    }
    line
}

/// A dimmed name, then its figure.
pub fn figure(name: &str, value: impl Into<String>, theme: &Theme) -> Line<'static> {
    Line::from(vec![Span::styled(format!("{name} "), theme.muted), Span::raw(value.into())])
}

/// `left ────── right`. The right side gives way first.
pub fn ruled<'a>(
    left: impl Into<Line<'a>>,
    right: impl Into<Line<'a>>,
    width: usize,
    theme: &Theme,
) -> Line<'a> {
    let (mut line, mut right): (Line, Line) = (left.into(), right.into());
    if right.width() == 0 || line.width() + right.width() + 3 > width {
        right = Line::default();
    } else {
        right.spans.insert(0, Span::raw(" "));
    }
    let rule = "─".repeat(width.saturating_sub(line.width() + right.width() + 1));
    line.extend((!rule.is_empty()).then(|| Span::styled(format!(" {rule}"), theme.border)));
    line.extend(right);
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_colour_each_part_has_its_texture() {
        let mut shares = Shares::default();
        shares[BillPart::ToolResults].tokens = 6.0;
        shares[BillPart::CacheMisses].tokens = 3.0;
        shares[BillPart::Other].tokens = 1.0;
        assert_eq!(stacked_bar(&shares, Unit::Tokens, 10, &Theme::colourless()).to_string(), "██████▓▓▓░");
    }
}
