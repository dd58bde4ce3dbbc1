//! `/undo`, where commands changed files: each with a tick, since some may be the user's own work.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use crate::agent::IdleCommand;
use crate::text::{one_line, some_of};
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu, spread};
use crate::workspace::Preview;

const NAMED_LOSSES: usize = 5;
const PROMPT_WIDTH: usize = 60;

struct Ticks {
    preview: Arc<Preview>,
    preface: String,
    ticked: Vec<bool>,
}

pub fn offer_undo(preview: &Arc<Preview>) -> Effect {
    let mut preface = "What you saved while a command ran is listed too. Untick what should stay.".to_owned();
    if !preview.passed_over.is_empty() {
        preface = format!(
            "This is the turn \"{}\". Later ones changed only caches or logs, which stay: {}. {preface}",
            one_line(&preview.prompt, PROMPT_WIDTH),
            some_of(&preview.passed_over, NAMED_LOSSES)
        );
    }
    if !preview.lost.is_empty() {
        preface += &format!(" No copy, so these stay: {}.", some_of(&preview.lost, NAMED_LOSSES));
    }
    if let Some(gap) = &preview.gap {
        preface += &format!(" Not recorded: {gap}.");
    }
    let ticked = preview.files.iter().map(|file| file.is_ticked).collect();
    let ticks = Ticks { preview: preview.clone(), preface: one_line(&preface, 1000), ticked };
    Picker::open(ticks, Menu::without_search(0..preview.files.len()))
}

impl Choices for Ticks {
    type Item = usize;

    const CLICK: Action = Action::Tick;

    fn title(&self) -> &str {
        if self.preview.passed_over.is_empty() {
            "Take back the last turn that changed files"
        } else {
            "Take back an earlier turn"
        }
    }

    fn preface(&self) -> &str {
        &self.preface
    }

    fn hints(&self, chosen: Option<&usize>) -> Vec<Hint<'static>> {
        let is_ticked = chosen.is_some_and(|at| self.ticked[*at]);
        vec![
            (Action::Accept, "take back the ticked"),
            (Action::Tick, if is_ticked { "untick" } else { "tick" }),
        ]
    }

    fn row(&mut self, at: &usize, width: usize, ctx: &Ctx) -> Line<'static> {
        let (file, tick) = (&self.preview.files[*at], if self.ticked[*at] { 'x' } else { ' ' });
        let name = format!("[{tick}] {}", one_line(&file.shown, width.saturating_sub(4)));
        spread(name, Span::styled(file.note.clone(), ctx.theme.muted), width)
    }

    fn act(&mut self, action: Action, menu: &mut Menu<usize>, _: &Ctx) -> Vec<Effect> {
        match (action, menu.chosen()) {
            (Action::Tick, Some(at)) => {
                self.ticked[*at] ^= true;
                Vec::new()
            }
            (Action::Accept, _) => {
                let ticked = self.preview.files.iter().zip(&self.ticked).filter(|(_, is_ticked)| **is_ticked);
                let files = ticked.map(|(file, _)| file.path.clone()).collect();
                vec![Effect::Close, IdleCommand::UndoChosen { turn: self.preview.turn, files }.into()]
            }
            _ => Vec::new(),
        }
    }
}
