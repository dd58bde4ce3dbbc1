//! What every pane and layer implements, what it is given, and what it can ask for in return.

use std::ops::Deref;
use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::background::Background;
use super::keys::{Action, Scope};
use super::session_view::SessionView;
use super::ui::Ui;
use crate::agent::{Command, Event, IdleCommand};
use crate::session::Level;
use crate::settings::{Assignment, Layer, SaveTo};

/// What a pane may read. It derefs to [`Ui`]: `ctx.theme`, `ctx.keys`.
#[derive(Clone, Copy)]
pub struct Ctx<'a> {
    pub ui: &'a Ui,
    pub session: &'a SessionView,
}

impl Deref for Ctx<'_> {
    type Target = Ui;

    fn deref(&self) -> &Ui {
        self.ui
    }
}

/// How a layer stands to what is below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// What is below is dimmed, but for the status rows.
    Over,
    /// On a wide screen it stands below the bill, beside the transcript. Elsewhere it is `Over`.
    Drawer,
    /// It has the whole screen to itself.
    Alone,
}

pub trait Pane: 'static {
    /// `area` may have any size, zero included.
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx);

    fn place(&self) -> Place {
        Place::Over
    }

    /// Whether, as a layer, it takes this key or passes it down.
    fn takes(&self, key: KeyEvent, ui: &Ui) -> bool {
        ui.keys.action_while_typing(&[Scope::Global], key).is_none()
    }

    /// For a sub-agent's page, the id of its call and its session, which the layers opened from it are given.
    fn subagent(&self) -> Option<(&str, &SessionView)> {
        None
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect>;

    /// `ctx.session` has already taken the event in.
    fn on_event(&mut self, _event: &Event, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    /// The layer as `--plain` prints it. `None` if it needs the full screen.
    fn as_lines(&mut self, _ctx: &Ctx) -> Option<Lines> {
        None
    }

    /// Takes what was typed in answer to those lines. `None` if it is no answer.
    fn on_line(&mut self, _line: &str, _ctx: &Ctx) -> Option<Vec<Effect>> {
        None
    }

    /// Takes in the results of work on other threads.
    fn on_wake(&mut self, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    /// A watched session has been folded anew, and any of its entries may have changed.
    fn on_refold(&mut self, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    fn on_paste(&mut self, _text: &str, _ctx: &Ctx) {}

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.on_key(KeyCode::Up.into(), ctx),
            MouseEventKind::ScrollDown => self.on_key(KeyCode::Down.into(), ctx),
            _ => Vec::new(),
        }
    }
}

#[derive(Default)]
pub struct Lines {
    pub text: String,
    pub takes_answer: bool,
    /// It has more to show after the next wake.
    pub is_loading: bool,
}

/// Asked on each wake of the screen, until it has its effects.
pub type Awaited = Box<dyn FnMut(&Ctx) -> Option<Vec<Effect>>>;

/// What a pane asks the stack to do.
pub enum Effect {
    Agent(Command),
    Open(Box<dyn Pane>),
    /// Opens a layer that this action's key closes again.
    OpenScreen(Action, Box<dyn Pane>),
    /// Opens the page of the sub-agent that this call started.
    OpenSubagent(String),
    /// Puts a watched session in the place of the present one. If it is another, the layers above the asker close.
    Show(Box<SessionView>),
    /// Tells the layers that a watched session has been folded anew.
    Refolded,
    /// Closes the layer that asks for it. Given again, it closes the next below.
    Close,
    /// Puts text on the clipboard, and says so.
    Copy(String),
    /// Shows a passing message above the editor.
    Message(Level, String),
    ClearMessages,
    /// This action does more if its key comes again at once.
    ExpectRepeat(Action),
    Await(Awaited),
    /// Puts text in the editor, before what is there.
    PrependToDraft(String),
    Loop(LoopCommand),
}

/// What only the event loop can do, since it holds the terminal and the agent.
#[derive(Debug)]
pub enum LoopCommand {
    Agent(Command),
    Copy(String),
    /// Opens this log, or else a new session.
    OpenSession(Option<PathBuf>),
    /// Saves what was chosen on the set-up screen, and opens the first session.
    SaveAndOpen(Vec<Assignment>),
    OpenDemo,
    GiveUpOpening,
    Notify(String),
    /// Like [`Self::Notify`], if the terminal is not in focus.
    NotifyIfAway(String),
    EditDraft,
    /// Opens a file in the user's editor, and reloads afterwards.
    EditFile(PathBuf),
    Suspend,
    Repaint,
    Quit,
}

impl From<IdleCommand> for Effect {
    fn from(command: IdleCommand) -> Self {
        Self::Agent(command.into())
    }
}

impl From<LoopCommand> for Effect {
    fn from(command: LoopCommand) -> Self {
        Self::Loop(command)
    }
}

impl Effect {
    pub fn open(layer: impl Pane) -> Self {
        Self::Open(Box::new(layer))
    }

    /// Does `work` on another thread, and then what `then` makes of its result.
    pub fn beside<T: Send + 'static>(
        ui: &Ui,
        work: impl FnOnce() -> T + Send + 'static,
        mut then: impl FnMut(T, &Ctx) -> Vec<Self> + 'static,
    ) -> Self {
        let mut work = Background::once(ui, work);
        Self::Await(Box::new(move |ctx| work.arrived().next().map(|result| then(result, ctx))))
    }

    pub fn ask_to_press_again(action: Action, to: &str, ui: &Ui) -> Vec<Self> {
        let text = format!("Press {} again to {to}", ui.keys.label(action));
        vec![Self::ExpectRepeat(action), Self::Message(Level::Info, text)]
    }

    pub fn show_error(error: anyhow::Error) -> Vec<Self> {
        vec![Self::Message(Level::Error, format!("{error:#}"))]
    }

    pub fn show_if_error(result: anyhow::Result<()>) -> Vec<Self> {
        match result {
            Ok(()) => Vec::new(),
            Err(error) => Self::show_error(error),
        }
    }

    /// Changes a setting for this session.
    pub fn set(key: &str, value: impl Into<toml::Value>) -> Self {
        Self::Agent(Command::Set(Assignment::of(&[key], value)))
    }

    pub fn save(key: &str, value: impl Into<toml::Value>) -> Self {
        Self::Agent(Command::Save(Assignment::of(&[key], value), SaveTo::User))
    }

    /// Saves a setting for the user, and for this session too where a stronger layer would hide it.
    pub fn save_and_apply(key: &str, value: &str, ctx: &Ctx) -> Vec<Self> {
        let is_hidden = !matches!(ctx.session.state.layers.layer_of(key), Layer::Default | Layer::User);
        [Self::save(key, value)].into_iter().chain(is_hidden.then(|| Self::set(key, value))).collect()
    }
}
