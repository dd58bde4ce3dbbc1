//! Asking the terminal for its background. Nothing waits for the answer: it arrives among the keys.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use crate::tui::theme::Shade;

pub const QUESTION: &str = "\x1b]11;?\x1b\\";

/// The answer starts with an escape and a bracket, which reads as this key.
pub fn may_start_answer(event: &Event) -> bool {
    *event == Event::Key(KeyEvent::new(KeyCode::Char(']'), KeyModifiers::ALT))
}

/// `text` is what follows that key, as in `11;rgb:ffff/ffff/dddd`.
pub fn shade_of_answer(text: &str) -> Option<Shade> {
    let (_, channels) = text.strip_prefix("11;rgb")?.split_once(':')?;
    let mut brightness = 0.0;
    for (channel, weight) in channels.split('/').zip([0.299, 0.587, 0.114]) {
        let most = 16_f64.powi(channel.len().try_into().ok()?) - 1.0;
        brightness += f64::from(u16::from_str_radix(channel, 16).ok()?) / most * weight;
    }
    Some(if brightness > 0.5 { Shade::Light } else { Shade::Dark })
}
