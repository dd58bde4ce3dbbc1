//! Turns the difference between two frames into escape sequences.
//!
//! Ratatui's own backend spells even the 16 basic colours as entries of a palette of 256, which a
//! terminal with 16 colours does not understand.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;
use ratatui::style::{Color, Modifier};

const BASIC: [Color; 16] = {
    use Color::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ]
};

const ATTRIBUTES: [(Modifier, u8); 6] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
    (Modifier::CROSSED_OUT, 9),
];

#[derive(Default)]
pub struct Painter {
    /// What the terminal shows, if that is known.
    shown: Option<(Buffer, Option<Position>)>,
}

impl Painter {
    /// One synchronized update, or nothing if the frame is the same as the last.
    pub fn paint(&mut self, frame: Buffer, cursor: Option<Position>) -> String {
        let mut out = "\x1b[?2026h\x1b[?25l".to_owned();
        let before = match self.shown.take().filter(|(shown, _)| shown.area == frame.area) {
            Some(shown) if shown.1 == cursor && shown.0 == frame => {
                self.shown = Some(shown);
                return String::new();
            }
            Some((shown, _)) => shown,
            None => {
                out += "\x1b[0m\x1b[2J";
                Buffer::empty(frame.area)
            }
        };
        let (mut place, mut look) = (None, None);
        for (x, y, cell) in before.diff(&frame) {
            if place != Some((x, y)) {
                move_to(&mut out, Position { x, y });
            }
            if look.replace(cell.style()) != Some(cell.style()) {
                set_style(&mut out, cell);
            }
            out += cell.symbol();
            // Terminals disagree on the width of much that is not ASCII, so the next cell is placed afresh.
            place = cell.symbol().is_ascii().then_some((x + 1, y));
        }
        out += "\x1b[0m";
        if let Some(cursor) = cursor {
            move_to(&mut out, cursor);
            out += "\x1b[?25h";
        }
        self.shown = Some((frame, cursor));
        out + "\x1b[?2026l"
    }
}

fn move_to(out: &mut String, Position { x, y }: Position) {
    let _ = write!(out, "\x1b[{};{}H", u32::from(y) + 1, u32::from(x) + 1);
}

fn set_style(out: &mut String, cell: &Cell) {
    *out += "\x1b[0";
    for (_, code) in ATTRIBUTES.iter().filter(|(attribute, _)| cell.modifier.contains(*attribute)) {
        let _ = write!(out, ";{code}");
    }
    for (colour, base) in [(cell.fg, 30), (cell.bg, 40)] {
        let _ = match (colour, BASIC.iter().position(|basic| *basic == colour)) {
            (_, Some(index @ ..8)) => write!(out, ";{}", base + index),
            (_, Some(bright)) => write!(out, ";{}", base + 60 + bright - 8),
            (Color::Indexed(index), _) => write!(out, ";{};5;{index}", base + 8),
            (Color::Rgb(red, green, blue), _) => write!(out, ";{};2;{red};{green};{blue}", base + 8),
            _ => Ok(()),
        };
    }
    out.push('m');
}

#[cfg(test)]
mod tests {
    use ratatui::style::Stylize;
    use ratatui::text::Line;

    use super::*;

    #[test]
    fn only_what_changed_is_written() {
        let frame = |word: &'static str| {
            Buffer::with_lines([Line::from(vec!["ab".into(), word.light_red().on_blue()])])
        };
        let mut painter = Painter::default();
        assert!(painter.paint(frame("cd"), None).contains("\x1b[2J"));
        assert_eq!(painter.paint(frame("cd"), None), "");
        assert_eq!(
            painter.paint(frame("cx"), None),
            "\x1b[?2026h\x1b[?25l\x1b[1;4H\x1b[0;91;44mx\x1b[0m\x1b[?2026l"
        );
    }
}
