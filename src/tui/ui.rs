//! What any drawing needs, whether a session is open or not.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Position;
use tokio::sync::Notify;

use super::keys::Keymap;
use super::page::Highlighter;
use super::theme::Theme;

#[derive(Default)]
pub struct Ui {
    pub theme: Theme,
    pub keys: Keymap,
    /// The time of the input or the frame at hand.
    pub now: Timestamp,
    /// Work on another thread calls `notify_one` on a clone of this to get a frame drawn.
    pub wake: Arc<Notify>,
    pub highlighter: Highlighter,
    /// Where the frame that is being drawn leaves the cursor. Each overlay starts with it hidden.
    pub cursor: Cell<Option<Position>>,
    next_frame: Cell<Option<Duration>>,
}

impl Ui {
    /// For something that changes with time alone. It holds for one frame, so an idle screen has no timer.
    pub fn redraw_in(&self, wait: Duration) {
        self.next_frame.set(Some(self.next_frame.get().map_or(wait, |other| other.min(wait))));
    }

    pub fn take_next_frame(&self) -> Option<Duration> {
        self.next_frame.take()
    }

    /// The time from `then` to now, or none if the clock went back.
    pub fn since(&self, then: Timestamp) -> Duration {
        self.now.duration_since(then).try_into().unwrap_or_default()
    }

    /// The mark of something under way.
    pub fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
        const STEP_MS: u16 = 125;
        self.redraw_in(Duration::from_millis(STEP_MS.into()));
        FRAMES[(self.now.as_millisecond() / i64::from(STEP_MS)).unsigned_abs() as usize % FRAMES.len()]
    }
}
