//! What a pane asks of the frame around it.

use super::overlay::Overlay;
use crate::agent::Command;
use crate::session::Level;

pub enum Effect {
    Agent(Command),
    Open(Box<Overlay>),
    /// Closes the overlay that asks for it.
    Close,
    /// Puts text on the clipboard, and says so.
    Copy(String),
    /// Shows a passing message above the editor.
    Say(Level, String),
}

impl Effect {
    pub fn open(overlay: impl Into<Overlay>) -> Self {
        Self::Open(Box::new(overlay.into()))
    }
}
