//! `/trust`: each item that waits for trust, in full, and accepting all of them or one.

use std::sync::Arc;

use ratatui::text::Line;

use crate::agent::IdleCommand;
use crate::secrets::Secrets;
use crate::session::Level;
use crate::settings::{Claim, Layers};
use crate::text::{counted, one_line};
use crate::tui::keys::Action;
use crate::tui::pager::Pager;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu};

pub fn show_claims(claims: &[Claim], layers: &Layers) -> Effect {
    if claims.is_empty() {
        return Effect::Message(Level::Info, "nothing is waiting for trust".to_owned());
    }
    let (places, secrets) = (layers.places(), Secrets::of(layers));
    let describe = |claim: &Claim| secrets.redact(&claim.describe(places)).into_owned();
    let mut text =
        "These count only once you trust them. Hooks and MCP servers run outside the sandbox.".to_owned();
    for of_file in claims.chunk_by(|a, b| a.file == b.file) {
        text += &format!("\n\n{}", places.label(&of_file[0].file));
        text.extend(of_file.iter().map(|claim| format!("\n  {}", describe(claim))));
    }
    let all = (format!("all of it: {}", counted(claims.len(), "item")), claims.to_vec());
    let each = claims.iter().map(|claim| (describe(claim), vec![claim.clone()]));
    let choices: Arc<[Choice]> = [all].into_iter().chain(each).collect();
    let choose = move || {
        let menu = choices.iter().map(|choice| (&choice.0, choice.clone())).collect();
        vec![Effect::Close, Picker::open(Claims, menu)]
    };
    Effect::open(Pager::text("Waiting for trust", &text).on_accept("choose what to trust", choose))
}

/// A row's text, and what it stands for.
type Choice = (String, Vec<Claim>);

struct Claims;

impl Choices for Claims {
    type Item = Choice;

    fn title(&self) -> &str {
        "Trust"
    }

    fn hints(&self, _: Option<&Choice>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "trust")]
    }

    fn row(&mut self, (text, _): &Choice, width: usize, _: &Ctx) -> Line<'static> {
        Line::raw(one_line(text, width))
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Choice>, _: &Ctx) -> Vec<Effect> {
        match (action, menu.chosen()) {
            (Action::Accept, Some((_, claims))) => {
                vec![Effect::Close, IdleCommand::Trust(claims.clone()).into()]
            }
            _ => Vec::new(),
        }
    }
}
