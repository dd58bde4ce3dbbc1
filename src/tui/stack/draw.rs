//! A frame, from the bottom layer to the top.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::Stack;
use crate::tui::app::{Cover, has_room_for_drawer};
use crate::tui::pane::{Ctx, Place};
use crate::tui::ui::Ui;
use crate::tui::widgets::{padded, put, take_bottom};

impl Stack {
    pub fn draw(&mut self, screen: Rect, buf: &mut Buffer, ui: &Ui) {
        ui.controls.clear();
        let alone = self.layers.iter().rposition(|layer| layer.pane.place() == Place::Alone);
        let is_drawer = matches!(&self.layers[..], [only] if only.pane.place() == Place::Drawer);
        let cover = match self.layers.len() {
            0 => Cover::Nothing,
            _ if is_drawer && self.main.is_some() && has_room_for_drawer(screen) => Cover::Drawer,
            _ => Cover::All,
        };
        let mut messages = self.messages.lines(padded(screen).width, cover == Cover::All, ui);
        let mut room = screen;
        if let Some(main) = self.main.as_mut().filter(|_| alone.is_none()) {
            let question = Line::styled("An approval is waiting behind this", ui.theme.warning);
            messages.extend((cover != Cover::Nothing && main.is_asking()).then_some(question));
            let own = if cover == Cover::All { Vec::new() } else { std::mem::take(&mut messages) };
            room = main.draw(screen, buf, own, cover, &Ctx { ui, session: &self.session });
        }
        self.drawer = (cover == Cover::Drawer).then_some(room);
        for at in 0..self.layers.len() {
            self.layers[at].first_control = ui.controls.next_number();
            if alone.is_none_or(|alone| at >= alone) {
                ui.cursor.set(None);
                if alone != Some(at) && (at > 0 || self.main.is_some()) {
                    // This also takes the numbers of the controls out of what is covered.
                    buf.set_style(room, Style::reset().patch(ui.theme.border));
                }
                self.with_layer(at, ui, |pane, ctx| pane.draw(room, buf, ctx));
            }
        }
        let bottom = take_bottom(&mut { screen }, messages.len(), screen.height / 2);
        Clear.render(bottom, buf);
        for (row, line) in messages.into_iter().enumerate() {
            put(buf, padded(bottom), row, line);
        }
        ui.controls.locate(buf);
    }
}
