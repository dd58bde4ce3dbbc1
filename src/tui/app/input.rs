//! Where a key goes on the main screen: to a pane that wants it, or else the editor.

use crossterm::event::{KeyCode, KeyEvent, MouseEvent};

use super::App;
use super::commands::{self, ParsedInput, run_command};
use super::outbox::SendAs;
use super::status;
use crate::agent::{Command, IdleCommand};
use crate::session::UserMessage;
use crate::settings::PermissionMode;
use crate::tui::controls::Click;
use crate::tui::keys::{Action, Key, Scope};
use crate::tui::pane::{Ctx, Effect, LoopCommand};
use crate::tui::pickers::{pick_prompt, set_mode};
use crate::tui::slash::SlashCommand;
use crate::tui::ui::Ui;

impl App {
    pub fn on_paste(&mut self, text: &str, ctx: &Ctx) -> Vec<Effect> {
        let Some(pane) = self.panes.paste_target() else {
            return Effect::show_if_error(self.editor.paste(text, ctx));
        };
        pane.on_paste(text, ctx);
        Vec::new()
    }

    pub fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        if let Some(Click::Button(switch)) = ctx.clicked(mouse).filter(|_| mouse.row == self.status_row) {
            return status::flip(switch, ctx);
        }
        if self.editor.on_mouse(mouse, ctx) { Vec::new() } else { self.panes.on_mouse(mouse, ctx) }
    }

    pub fn enter_sends(&mut self, ui: &Ui) -> bool {
        self.panes.paste_target().is_none()
            && ui.keys.action(&[Scope::Main], KeyCode::Enter.into()) == Some(Action::Send)
    }

    /// `pressed` is the action of the key just before, if that one expects a repeat.
    pub fn on_key(&mut self, key: KeyEvent, pressed: Option<Action>, ctx: &Ctx) -> Vec<Effect> {
        if let Some(pane) = self.panes.key_target(key, ctx) {
            return pane.on_key(key, ctx);
        }
        let scopes: &[_] = if self.editor.is_empty() { &[Scope::Empty] } else { &[] };
        let action = (ctx.keys.action(scopes, key))
            .or_else(|| ctx.keys.action_while_typing(&[Scope::Main, Scope::Edit], key));
        match (action, Key::from(key).typed()) {
            (Some(action), _) => return self.on_action(action, pressed == Some(action), ctx),
            (None, Some(c)) => self.editor.type_char(c, ctx),
            (None, None) => return self.panes.on_key(key, ctx),
        }
        Vec::new()
    }

    pub fn cancel(&mut self, ctx: &Ctx) -> Vec<Effect> {
        if self.panes.transcript.has_focus() {
            return self.panes.on_key(KeyCode::Esc.into(), ctx);
        }
        if self.editor.is_empty() && ctx.session.is_busy() {
            return vec![Effect::Agent(Command::Interrupt)];
        }
        self.editor.clear(ctx);
        Vec::new()
    }

    fn on_action(&mut self, action: Action, is_repeat: bool, ctx: &Ctx) -> Vec<Effect> {
        if action == Action::LineUp && self.editor.is_empty() && self.pending.has_messages() {
            return vec![Effect::Agent(Command::TakeBack)];
        }
        if self.editor.on_action(action, ctx) {
            return Vec::new();
        }
        let is_busy = ctx.session.is_busy();
        vec![match action {
            Action::Send => return self.send_draft(ctx),
            Action::Queue => return self.send(|message| IdleCommand::Prompt(message).into(), ctx),
            Action::Interrupt if is_busy => Effect::Agent(Command::Interrupt),
            Action::Interrupt if is_repeat && self.editor.is_empty() => {
                return run_command(SlashCommand::Rewind, ctx);
            }
            Action::Interrupt => return vec![Effect::ExpectRepeat(action), Effect::ClearMessages],
            Action::SearchHistory => pick_prompt(self.editor.earlier_prompts()),
            Action::ExternalEditor => LoopCommand::EditDraft.into(),
            Action::TakeBack => Effect::Agent(Command::TakeBack),
            Action::Background if is_busy => Effect::Agent(Command::Background),
            Action::CycleMode => return next_mode(ctx),
            Action::ApprovePlan | Action::ApprovePlanFresh if self.plan_offer.is_some() => {
                IdleCommand::ApprovePlan { fresh: action == Action::ApprovePlanFresh }.into()
            }
            Action::PickModel => return run_command(SlashCommand::Model, ctx),
            Action::SidePanes => {
                self.side_panes_toggled = !self.side_panes_toggled;
                return Vec::new();
            }
            Action::Quit if is_repeat || !is_busy => LoopCommand::Quit.into(),
            Action::Quit => return Effect::ask_to_press_again(action, "stop the turn and quit", ctx),
            _ => return Vec::new(),
        }]
    }

    pub fn send_draft(&mut self, ctx: &Ctx) -> Vec<Effect> {
        self.send(Command::Prompt, ctx)
    }

    /// A draft that cannot be sent stays in the editor, or returns to it.
    fn send(&mut self, send_as: SendAs, ctx: &Ctx) -> Vec<Effect> {
        let draft = self.editor.text();
        if draft.trim().is_empty() {
            return Vec::new();
        }
        let sent = commands::parse(&draft).and_then(|parsed| match parsed {
            ParsedInput::Prompt => {
                Ok(self.outbox.post(UserMessage::new(draft.trim_end()), self.editor.mentions(), send_as, ctx))
            }
            ParsedInput::OwnCommand => {
                Ok(self.outbox.post_command(&draft, self.editor.mentions(), send_as, ctx))
            }
            ParsedInput::Shell(command) => Ok(vec![IdleCommand::Shell(command.to_owned()).into()]),
            ParsedInput::SlashCommand(slash, arguments) => commands::run(slash, arguments, ctx),
        });
        if sent.is_ok() {
            self.editor.clear(ctx);
            if let Some(tour) = &mut self.tour {
                tour.sent(&draft);
            }
        }
        [Effect::ClearMessages].into_iter().chain(sent.unwrap_or_else(Effect::show_error)).collect()
    }
}

fn next_mode(ctx: &Ctx) -> Vec<Effect> {
    let next = match ctx.session.settings().permission_mode {
        PermissionMode::Auto => PermissionMode::Ask,
        PermissionMode::Ask => PermissionMode::Plan,
        PermissionMode::Plan => PermissionMode::Auto,
    };
    set_mode(next, ctx)
}
