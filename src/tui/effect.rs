//! What a pane asks of the frame around it.

use std::path::PathBuf;

use super::overlay::Overlay;
use super::pane::Ctx;
use crate::agent::Command;
use crate::session::Level;
use crate::settings::{Assignment, Layer, SaveTo};

pub enum Effect {
    Agent(Command),
    Open(Box<Overlay>),
    /// Closes the overlay that asks for it.
    Close,
    /// Puts text on the clipboard, and says so.
    Copy(String),
    /// Shows a passing message above the editor.
    Say(Level, String),
    /// Puts text in the editor, before what is there.
    Draft(String),
    Errand(Errand),
}

/// What only the event loop can do, since it holds the terminal and the agent.
#[derive(Debug)]
pub enum Errand {
    Agent(Command),
    Copy(String),
    /// Opens this log, or else a new session.
    Switch(Option<PathBuf>),
    Notify(String),
    /// Like [`Self::Notify`], if the terminal is not in focus.
    NotifyIfAway(String),
    EditDraft,
    Suspend,
    Repaint,
    Quit,
}

impl From<Errand> for Effect {
    fn from(errand: Errand) -> Self {
        Self::Errand(errand)
    }
}

impl Effect {
    pub fn open(overlay: impl Into<Overlay>) -> Self {
        Self::Open(Box::new(overlay.into()))
    }

    pub fn failed(error: anyhow::Error) -> Vec<Self> {
        vec![Self::Say(Level::Error, format!("{error:#}"))]
    }

    /// Nothing, unless the result is an error.
    pub fn report(result: anyhow::Result<()>) -> Vec<Self> {
        result.map_or_else(Self::failed, |()| Vec::new())
    }

    /// Changes a setting for this session.
    pub fn set(key: &str, value: impl Into<toml::Value>) -> Self {
        Self::Agent(Command::Set(Assignment::of(&[key], value)))
    }

    pub fn save(key: &str, value: impl Into<toml::Value>) -> Self {
        Self::Agent(Command::Save(Assignment::of(&[key], value), SaveTo::User))
    }

    /// Saves a setting for the user, and for this session too where a stronger layer would hide it.
    pub fn keep(key: &str, value: &str, ctx: &Ctx) -> Vec<Self> {
        let is_hidden = !matches!(ctx.session.state.layers.layer_of(key), Layer::Default | Layer::User);
        [Self::save(key, value)].into_iter().chain(is_hidden.then(|| Self::set(key, value))).collect()
    }
}
