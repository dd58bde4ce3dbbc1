//! Cutting an area into parts, whatever its size.

use ratatui::layout::{Margin, Rect};

fn spare_rows(area: Rect, rows: usize, keep: u16) -> u16 {
    area.height.saturating_sub(keep).min(u16::try_from(rows).unwrap_or(u16::MAX))
}

/// Cuts up to `rows` rows off the bottom of `area`, leaving it at least `keep`.
pub fn take_bottom(area: &mut Rect, rows: usize, keep: u16) -> Rect {
    let height = spare_rows(*area, rows, keep);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Cuts up to `rows` rows off the top of `area`, leaving it at least `keep`.
pub fn take_top(area: &mut Rect, rows: usize, keep: u16) -> Rect {
    let top = Rect { height: spare_rows(*area, rows, keep), ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    top
}

/// With a blank column on each side, where there is room for it.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(u16::from(area.width >= 20), 0))
}
