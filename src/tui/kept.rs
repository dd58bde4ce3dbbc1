//! A part of the screen as it was last drawn, so that a key which changes nothing there costs only a copy.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use super::controls::{Click, Controls};
use super::theme::Theme;
use super::ui::Ui;

#[derive(Default)]
pub struct Kept(Option<Picture>);

struct Picture {
    area: Rect,
    theme: Theme,
    /// The rows that the drawing took, from the top of `area`.
    drawn: Rect,
    cells: Vec<Cell>,
    /// The number of the first control, and what each does.
    controls: (usize, Vec<Click>),
    time: Timestamp,
    /// `None` if time does not change it.
    lasts: Option<Duration>,
}

impl Kept {
    pub fn forget(&mut self) {
        self.0 = None;
    }

    /// For what changes faster than anyone reads it.
    pub fn forget_after(&mut self, age: Duration) {
        if let Some(picture) = &mut self.0 {
            picture.lasts = Some(picture.lasts.map_or(age, |lasts| lasts.min(age)));
        }
    }

    /// `draw` returns the part of `area` that it took, and so does this.
    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        ui: &Ui,
        draw: impl FnOnce(&mut Buffer) -> Rect,
    ) -> Rect {
        let holds = |picture: &&Picture| {
            (picture.area, &picture.theme) == (area, &ui.theme)
                && picture.lasts.is_none_or(|lasts| ui.since(picture.time) < lasts)
        };
        if let Some(picture) = self.0.as_ref().filter(holds) {
            return picture.copy_to(buf, ui);
        }
        let (first, others) = (ui.controls.next_number(), ui.take_next_frame());
        let drawn = draw(buf).intersection(buf.area);
        let lasts = ui.take_next_frame();
        others.into_iter().chain(lasts).for_each(|wait| ui.redraw_in(wait));
        let cells = drawn.positions().map(|position| buf[position].clone()).collect();
        let controls = (first, ui.controls.starting_at(first));
        self.0 = Some(Picture { area, theme: ui.theme.clone(), drawn, cells, controls, time: ui.now, lasts });
        drawn
    }
}

impl Picture {
    fn copy_to(&self, buf: &mut Buffer, ui: &Ui) -> Rect {
        let (first, clicks) = &self.controls;
        let marks = Vec::from_iter(clicks.iter().map(|click| ui.controls.style(*click)));
        for (position, kept) in self.drawn.positions().zip(&self.cells) {
            let Some(cell) = buf.cell_mut(position) else { continue };
            cell.clone_from(kept);
            if let Some(mark) =
                Controls::number_in(kept).and_then(|number| marks.get(number.checked_sub(*first)?))
            {
                cell.underline_color = mark.underline_color.unwrap_or_default();
            }
        }
        if let Some(lasts) = self.lasts {
            ui.redraw_in(lasts.saturating_sub(ui.since(self.time)));
        }
        self.drawn
    }
}
