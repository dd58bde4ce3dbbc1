//! The end of a long session, shown while the whole of its log is being read.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::transcript_area;
use super::pane::{Ctx, Pane};
use super::session_view::SessionView;
use super::transcript::TranscriptPane;
use super::ui::Ui;
use crate::agent::{Launch, State};
use crate::session::Log;

pub struct Preview {
    session: SessionView,
    transcript: TranscriptPane,
}

impl Preview {
    /// `None` unless the log is long. If it cannot be read, opening the session says why.
    pub fn of(launch: &Launch, ui: &Ui) -> Option<Self> {
        let path = launch.resume.clone()?;
        let log = Log::read_end(&path)?;
        let state = Arc::new(State::idle(launch.layers.clone()));
        let session = SessionView::new(log.header, path, &log.entries, state);
        let transcript = TranscriptPane::new(&Ctx { ui, session: &session });
        Some(Self { session, transcript })
    }

    pub fn draw(&mut self, screen: Rect, buf: &mut Buffer, ui: &Ui) {
        self.transcript.draw(transcript_area(screen), buf, &Ctx { ui, session: &self.session });
    }
}
