//! Requests along a chart's axis, and the charts that the meter and the inspector draw over them.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::theme::Theme;
use super::widgets::{Columns, Ink};
use crate::accounting::{BillPart, Billed, Shares};
use crate::report::{Unit, stretches};

/// Of a column in a narrow chart.
const WIDEST_STEP: usize = 4;

#[derive(Clone, Default)]
pub struct Timeline {
    /// The requests of each column.
    stretches: Vec<Range<usize>>,
    /// The cells of each, counted from the left.
    cells: Vec<Range<usize>>,
    /// Where the columns stand.
    area: Rect,
}

impl Timeline {
    pub fn new(requests: Range<usize>, area: Rect) -> Self {
        let stretches = stretches(requests, area.width.into());
        let (count, width) = (stretches.len(), usize::from(area.width));
        // Single requests may take a cell more or less to fill the chart. Sums may not, since their area is money.
        let used = match width / count.max(1) {
            1 | 2 if stretches.first().is_some_and(|first| first.len() == 1) => width,
            step => count * step.clamp(1, WIDEST_STEP.max(width / 16)),
        };
        let cells = (0..count).map(|at| at * used / count..(at + 1) * used / count).collect();
        Self { stretches, cells, area }
    }

    pub fn requests_a_column(&self) -> usize {
        self.stretches.first().map_or(1, Range::len)
    }

    pub fn columns(&self, inks: Vec<Ink>, values: impl Fn(Range<usize>) -> Vec<f64>) -> Columns {
        Columns {
            is_about_first: false,
            inks,
            values: self.stretches.iter().cloned().map(values).collect(),
            widths: self.cells.iter().map(Range::len).collect(),
        }
    }

    /// Stacked by the parts of the bill.
    pub fn by_part(
        &self,
        requests: &[Billed],
        of: fn(&[Billed]) -> Shares,
        unit: Unit,
        theme: &Theme,
    ) -> Columns {
        self.columns(BillPart::ALL.map(|part| theme.ink(part)).into(), |stretch| {
            of(&requests[stretch]).parts().map(|(_, amount)| unit.value(amount)).collect()
        })
    }

    /// A cross under each miss, and a pointer under the `chosen` request.
    pub fn marks(&self, requests: &[Billed], chosen: Option<usize>, theme: &Theme) -> Line<'static> {
        let mark = |(stretch, cells): (&Range<usize>, &Range<usize>)| {
            let has_miss = requests[stretch.clone()].iter().any(|request| request.miss().is_some());
            let (mark, style) = match chosen {
                Some(chosen) if stretch.contains(&chosen) => ("▲", theme.strong),
                _ => (if has_miss { "×" } else { " " }, theme.part_misses),
            };
            Span::styled(format!("{mark:^0$}", cells.len()), style)
        };
        self.stretches.iter().zip(&self.cells).map(mark).collect()
    }

    /// `1─────2───3──`, with each number where its turn starts, as far as there is room.
    pub fn turns(&self, requests: &[Billed], theme: &Theme) -> Line<'static> {
        let (mut line, mut used, mut shown) = (Line::default(), 0, 0);
        let width = self.cells.last().map_or(0, |last| last.end);
        for (at, stretch) in self.stretches.iter().enumerate() {
            let (turn, start) = (requests[stretch.end - 1].turn, self.cells[at].start);
            let number = turn.to_string();
            if std::mem::replace(&mut shown, turn) != turn
                && (at == 0 || start > used + 1)
                && start + number.len() <= width
            {
                line.push_span(Span::styled("─".repeat(start - used), theme.border));
                used = start + number.len();
                line.push_span(Span::styled(number, theme.muted));
            }
        }
        line.push_span(Span::styled("─".repeat(width.saturating_sub(used)), theme.border));
        line
    }

    /// The dearest request of the column at a place on the screen.
    pub fn request_at(&self, place: Position, requests: &[Billed]) -> Option<usize> {
        let offset = self.area.contains(place).then(|| usize::from(place.x - self.area.x))?;
        let stretch = self
            .stretches
            .get(self.cells.partition_point(|cells| cells.end <= offset))?
            .clone()
            .filter(|at| *at < requests.len());
        stretch.max_by(|a, b| requests[*a].shares.total().compare(&requests[*b].shares.total()))
    }
}
