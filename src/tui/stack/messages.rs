//! Messages above the editor. Information fades; a warning or an error stays until the next prompt is sent.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::text::Line;

use crate::session::Level;
use crate::tui::ui::Ui;
use crate::tui::widgets::wrap_words;

const INFO_LASTS: Duration = Duration::from_secs(4);
const MOST_KEPT: usize = 4;

#[derive(Default)]
pub struct Messages(Vec<(Level, String, Timestamp)>);

impl Messages {
    pub fn add(&mut self, level: Level, text: String, now: Timestamp) {
        self.0.retain(|(old_level, old, _)| *old_level != Level::Info && *old != text);
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT - 1));
        self.0.push((level, text, now));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// With `only_fresh`, problems fade too.
    pub fn lines(&self, width: u16, only_fresh: bool, ui: &Ui) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for (level, text, time) in &self.0 {
            if only_fresh || *level == Level::Info {
                let Some(left) = INFO_LASTS.checked_sub(ui.since(*time)) else { continue };
                ui.redraw_in(left);
            }
            let style = if *level == Level::Info { ui.theme.accent } else { ui.theme.level(*level) };
            lines.extend(wrap_words(text, width.into()).into_iter().map(|row| Line::styled(row, style)));
        }
        lines
    }
}
