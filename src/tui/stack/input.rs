//! Where input goes. Each layer, from the top, takes a key or passes it down, and the main screen gets the rest.

use std::time::Duration;

use crossterm::event::{Event, KeyEvent, MouseEvent};

use super::Stack;
use crate::tui::app::{run_command, screen_of};
use crate::tui::controls::Click;
use crate::tui::keys::{Action, Scope};
use crate::tui::pane::{Ctx, Effect, LoopCommand, Pane};
use crate::tui::ui::Ui;

/// How soon a key has to come again to count as pressed twice.
const TWICE_WITHIN: Duration = Duration::from_secs(2);

impl Stack {
    pub fn on_input(&mut self, event: Event, ui: &Ui) {
        match (event, self.layers.len().checked_sub(1)) {
            (Event::Key(key), _) => self.on_key(key, self.layers.len(), ui),
            (Event::Mouse(mouse), _) => self.on_mouse(mouse, ui),
            (Event::Paste(text), Some(top)) => {
                self.with_layer(top, ui, |pane, ctx| pane.on_paste(&text, ctx))
            }
            (Event::Paste(text), None) => self.tell_main(ui, |main, ctx| main.on_paste(&text, ctx)),
            _ => {}
        }
    }

    pub fn enter_sends(&mut self, ui: &Ui) -> bool {
        self.layers.is_empty() && self.main.as_mut().is_some_and(|main| main.enter_sends(ui))
    }

    fn tell_layer(&mut self, at: usize, ui: &Ui, act: impl FnOnce(&mut dyn Pane, &Ctx) -> Vec<Effect>) {
        let effects = self.with_layer(at, ui, act);
        self.apply_from(effects, Some(at), ui);
    }

    /// The key is offered to the lowest `height` layers.
    fn on_key(&mut self, key: KeyEvent, height: usize, ui: &Ui) {
        let pressed = self.pressed.take().filter(|(_, time)| ui.since(*time) < TWICE_WITHIN);
        let pressed = pressed.map(|(action, _)| action);
        let global = ui.keys.action_while_typing(&[Scope::Global], key);
        if global.is_some() && self.layers.last().is_some_and(|top| top.key == global) {
            return self.close_top(ui);
        }
        match (self.layers[..height].iter().rposition(|layer| layer.pane.takes(key, ui)), global) {
            (Some(at), _) => self.tell_layer(at, ui, |pane, ctx| pane.on_key(key, ctx)),
            (None, Some(Action::Cancel)) => self.cancel(pressed == global, ui),
            (None, Some(Action::Suspend)) => self.loop_commands.push(LoopCommand::Suspend),
            (None, Some(Action::Redraw)) => self.loop_commands.push(LoopCommand::Repaint),
            // Without a session, the other screens have nothing to show.
            (None, Some(action)) if self.main.is_some() || action == Action::Help => {
                let screen = screen_of(action, &Ctx { ui, session: &self.session });
                self.apply(Vec::from_iter(screen), ui);
            }
            (None, _) => self.tell_main(ui, |main, ctx| main.on_key(key, pressed, ctx)),
        }
    }

    fn cancel(&mut self, is_repeat: bool, ui: &Ui) {
        if is_repeat || self.main.is_none() {
            return self.loop_commands.push(LoopCommand::Quit);
        }
        if self.layers.is_empty() {
            self.tell_main(ui, |main, ctx| main.cancel(ctx));
        } else {
            self.close_top(ui);
        }
        self.apply(Effect::ask_to_press_again(Action::Cancel, "quit", ui), ui);
    }

    /// A click on a control goes to whatever drew it.
    fn on_mouse(&mut self, mouse: MouseEvent, ui: &Ui) {
        let control = ui.controls.under(mouse);
        let height = match control {
            Some((number, _)) => self.layers.partition_point(|layer| layer.first_control <= number),
            None if self.drawer.is_some_and(|drawer| !drawer.contains((mouse.column, mouse.row).into())) => 0,
            None => self.layers.len(),
        };
        match (control.map(|(_, click)| click), height.checked_sub(1)) {
            (Some(Click::Key(action)), _) => {
                if let Some(key) = ui.keys.keys(action).next() {
                    self.on_key(key.into(), height, ui);
                }
            }
            (Some(Click::Command(command)), _) => {
                self.apply(run_command(command, &Ctx { ui, session: &self.session }), ui)
            }
            (_, Some(at)) => self.tell_layer(at, ui, |pane, ctx| pane.on_mouse(mouse, ctx)),
            (_, None) => self.tell_main(ui, |main, ctx| main.on_mouse(mouse, ctx)),
        }
    }
}
