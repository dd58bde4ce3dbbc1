//! The search through earlier prompts.

use ratatui::text::Line;

use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu};

struct Prompts;

pub fn pick_prompt<'a>(prompts: impl Iterator<Item = &'a str>) -> Effect {
    Picker::open(Prompts, prompts.map(|prompt| (prompt, prompt.to_owned())).collect())
}

impl Choices for Prompts {
    type Item = String;

    fn title(&self) -> &str {
        "Earlier prompts"
    }

    fn hints(&self, _: Option<&String>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "edit")]
    }

    fn row(&mut self, prompt: &String, width: usize, _: &Ctx) -> Line<'static> {
        one_line(prompt, width).into()
    }

    fn act(&mut self, action: Action, menu: &mut Menu<String>, _: &Ctx) -> Vec<Effect> {
        match (action, menu.chosen()) {
            (Action::Accept, Some(prompt)) => vec![Effect::Close, Effect::PrependToDraft(prompt.clone())],
            _ => Vec::new(),
        }
    }
}
