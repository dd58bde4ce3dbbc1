//! What any drawing needs, whether a session is open or not.

use std::cell::{Cell, RefCell};
use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossterm::event::MouseEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;
use tokio::sync::Notify;

use super::controls::{Click, Controls};
use super::highlight::Highlighter;
use super::keys::Keymap;
use super::theme::{Shade, Theme};
use crate::settings::{Layer, Layers};

#[derive(Default)]
pub struct Ui {
    pub theme: Theme,
    pub theme_name: String,
    /// Known once the terminal has answered.
    pub background: Option<Shade>,
    pub keys: Keymap,
    /// The time of the input or frame that is being handled.
    pub now: Timestamp,
    /// Work on another thread calls `notify_one` on a clone of this to get a frame drawn.
    pub wake: Arc<Notify>,
    pub highlighter: Highlighter,
    /// Where the frame that is being drawn leaves the cursor. Each layer starts with it hidden.
    pub cursor: Cell<Option<Position>>,
    /// The terminal's title, as the frame that is being drawn leaves it.
    pub title: RefCell<String>,
    pub controls: Controls,
    next_frame: Cell<Option<Duration>>,
}

impl Ui {
    /// Takes the keys and the theme from the settings.
    pub fn apply_settings(&mut self, layers: &Layers) -> Result<()> {
        let settings = layers.settings();
        self.keys = Keymap::new(&settings.keys)?;
        // By the convention of NO_COLOR, what the user has configured wins over it.
        let is_colourless = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            && matches!(layers.layer_of("theme"), Layer::Default | Layer::Project);

        let has_true_colour =
            env::var("COLORTERM").is_ok_and(|value| ["truecolor", "24bit"].contains(&&*value));
        let is_free = has_true_colour && layers.layer_of("theme") == Layer::Default;
        let name = match self.background {
            _ if is_colourless => "mono",
            Some(Shade::Dark) if is_free => "dusk",
            Some(Shade::Light) if is_free => "paper",
            _ => &settings.theme,
        };
        self.theme =
            if is_colourless { Theme::colourless() } else { Theme::load(name, &layers.places().config)? };
        if self.background == Some(Shade::Light) && self.theme == Theme::default() {
            self.theme = Theme::default_on_light();
        }
        self.theme_name = name.to_owned();
        Ok(())
    }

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

    /// The current frame of the spinner. Using it schedules the next.
    pub fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
        const STEP_MS: u16 = 125;
        self.redraw_in(Duration::from_millis(STEP_MS.into()));
        FRAMES[(self.now.as_millisecond() / i64::from(STEP_MS)).unsigned_abs() as usize % FRAMES.len()]
    }

    /// Makes text take a click, for the frame that is being drawn.
    pub fn control<'a>(&self, text: impl Into<Line<'a>>, click: Click) -> Line<'a> {
        let (mut line, mark) = (text.into(), self.controls.style(click));
        for span in &mut line.spans {
            span.style = line.style.patch(span.style).patch(mark);
        }
        line
    }

    /// Makes a rectangle take a click. Controls that are drawn in it afterwards keep their own.
    pub fn control_area(&self, buf: &mut Buffer, area: Rect, click: Click) {
        buf.set_style(area, self.controls.style(click));
    }

    pub fn clicked(&self, mouse: MouseEvent) -> Option<Click> {
        self.controls.under(mouse).map(|(_, click)| click)
    }
}
