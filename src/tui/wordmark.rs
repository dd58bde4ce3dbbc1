//! tiller's name in large letters, for the screens that greet.

use ratatui::text::Line;

use super::ui::Ui;

pub fn wordmark(ui: &Ui) -> [Line<'static>; 2] {
    ["▀█▀ █ █   █   █▀▀ █▀█", " █  █ █▄▄ █▄▄ ██▄ █▀▄"].map(|row| Line::styled(row, ui.theme.accent))
}
