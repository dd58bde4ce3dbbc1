//! A session over time: its requests in as many columns as a chart has room for.

use std::ops::Range;

use crate::accounting::{Amount, BillPart, Billed, Shares};

/// Every column stands for equally many requests, so that its area is money.
pub fn stretches(requests: Range<usize>, room: usize) -> Vec<Range<usize>> {
    let each = requests.len().div_ceil(room.max(1)).max(1);
    requests.clone().step_by(each).map(|first| first..requests.end.min(first + each)).collect()
}

pub fn cost_of(requests: &[Billed]) -> Shares {
    let mut shares = Shares::default();
    for request in requests {
        shares += request.shares;
    }
    shares
}

/// The tokens of the largest of these requests, by the part that pays for them.
pub fn context_of(requests: &[Billed]) -> Shares {
    let largest = requests.iter().max_by_key(|request| request.bill.usage.prompt_tokens());
    let mut shares = Shares::default();
    for (origin, tokens) in largest.iter().flat_map(|request| &request.origins) {
        shares[BillPart::of(origin)] += Amount { usd: 0.0, tokens: *tokens as f64 };
    }
    shares
}

/// One cell of a stacked column. It can show two layers: one in its glyph, and one behind that.
#[derive(Debug, PartialEq, Eq)]
pub struct Cell {
    /// How much of it the column fills, from 1 to 8.
    pub filled: usize,
    pub lower: usize,
    /// In a full cell: the layer above, and the eighths that are left for the lower one.
    pub upper: Option<(usize, usize)>,
}

impl Cell {
    /// `layers` are shares of the chart's height, from the bottom up. Row 0 is the top. Anything above zero shows.
    pub fn of(layers: &[f64], row: usize, rows: usize) -> Option<Self> {
        let (height, floor) = ((rows * 8) as f64, (rows.saturating_sub(row + 1) * 8) as f64);
        let within = |share: f64| (share * height - floor).clamp(0.0, 8.0);
        let total: f64 = layers.iter().sum();
        let filled = (within(total).round() as usize).max(usize::from(floor == 0.0 && total > 0.0));
        let mut top = 0.0;
        let mut inside = Vec::from_iter(layers.iter().enumerate().map(|(at, share)| {
            top += share;
            (at, within(top) - within(top - share))
        }));
        inside.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (&(most, first), second) = (inside.first().filter(|_| filled > 0)?, inside.get(1));
        Some(match second.filter(|(_, eighths)| filled == 8 && *eighths >= 0.5) {
            Some(&(next, second)) => {
                let own = if most < next { first } else { second };
                let eighths = ((own / (first + second) * 8.0).round() as usize).clamp(1, 7);
                Self { filled, lower: most.min(next), upper: Some((most.max(next), eighths)) }
            }
            None => Self { filled, lower: most, upper: None },
        })
    }

    /// The layer that has most of it.
    pub fn main_layer(&self) -> usize {
        self.upper.filter(|(_, eighths)| *eighths < 4).map_or(self.lower, |(upper, _)| upper)
    }

    pub fn glyph(eighths: usize) -> &'static str {
        [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.min(8)]
    }
}

/// What tells a part from the others where there is no colour.
pub fn texture(part: BillPart) -> &'static str {
    match part {
        BillPart::ToolResults => "█",
        BillPart::ModelOutput => "▒",
        BillPart::CacheMisses => "▓",
        BillPart::Subagents => "▚",
        BillPart::Other => "░",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_fills_from_the_bottom_and_a_full_cell_shows_two_layers() {
        let [top, bottom] = [0, 1].map(|row| Cell::of(&[0.125, 0.625], row, 2));
        assert_eq!(top, Some(Cell { filled: 4, lower: 1, upper: None }));
        assert_eq!(bottom, Some(Cell { filled: 8, lower: 0, upper: Some((1, 2)) }));
        let filled = [0.0, 1e-9, f64::NAN, 7.0].map(|share| Cell::of(&[share], 0, 1).map(|cell| cell.filled));
        assert_eq!(filled, [None, Some(1), None, Some(8)]);
    }

    #[test]
    fn every_request_is_in_one_column() {
        assert_eq!(stretches(0..7, 3), [0..3, 3..6, 6..7]);
    }
}
