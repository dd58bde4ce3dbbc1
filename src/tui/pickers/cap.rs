//! What the screen asks when the spending cap has ended a turn.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use crate::agent::IdleCommand;
use crate::message::ModelRef;
use crate::text::dollars;
use crate::tui::keys::{Action, Scope};
use crate::tui::pane::{Ctx, Effect, Lines, Pane};
use crate::tui::picker::Question;
use crate::tui::widgets::{Input, centered, frame, put};

const LABEL: &str = "New cap: $";

/// The first answer spends nothing, so that a stray Enter does no harm.
pub fn ask_about_price(model: &ModelRef) -> Effect {
    let text = format!(
        "The price of {model} is unknown, so your spending cap cannot hold. Give it a `price` in the settings, or go on without one."
    );
    let go_on = vec![Effect::set("cap_needs_price", false), IdleCommand::Continue.into()];
    Question::new("No price for the cap", &text)
        .answer("Stop here", "nothing is sent to it", Vec::new())
        .answer("Go on", "this session leaves such models uncounted", go_on)
        .open()
}

pub struct CapOffer {
    cap: f64,
    spent: f64,
    amount: Input,
    /// The amount is still tiller's suggestion, which typing replaces.
    untouched: bool,
}

impl CapOffer {
    /// `None` unless the session has reached its cap.
    pub fn new(ctx: &Ctx) -> Option<Self> {
        let (cap, spent) =
            (ctx.session.settings().max_cost_usd?.0, ctx.session.ledger.with_subagents().known_cost_usd);
        let twice_in_cents = (spent * 200.0).ceil().max(1.0);
        let amount = Input::new(&format!("{:.2}", twice_in_cents / 100.0));
        (spent >= cap).then_some(Self { cap, spent, amount, untouched: true })
    }

    fn new_cap(&self) -> Option<f64> {
        self.amount.text().trim().parse().ok().filter(|cap: &f64| cap.is_finite() && *cap > self.spent)
    }

    fn standing(&self) -> String {
        format!("This session has cost {}, and its cap is {}.", dollars(self.spent), dollars(self.cap))
    }

    fn raise(cap: f64) -> Vec<Effect> {
        vec![Effect::Close, Effect::set("max_cost_usd", cap), IdleCommand::Continue.into()]
    }
}

impl Pane for CapOffer {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let hints = [(Action::Accept, "raise it and go on"), (Action::Close, "stop here")];
        let inner = frame(centered(area, 64, 7), buf, ctx, "Spending cap reached", &hints);
        let spent = dollars(self.spent);
        put(buf, inner, 1, self.standing());
        put(buf, inner, 3, Span::styled(LABEL, ctx.theme.strong));
        let row = inner.rows().nth(3).unwrap_or_default();
        let [_, field] =
            Layout::horizontal([Constraint::Length(LABEL.len() as u16), Constraint::Fill(1)]).areas(row);
        self.amount.draw(field, buf, ctx, "");
        if self.new_cap().is_none() {
            put(buf, inner, 4, Span::styled(format!("Give a number above {spent}."), ctx.theme.warning));
        }
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        match (ctx.keys.action_while_typing(&[Scope::List], key), self.new_cap()) {
            (Some(Action::Accept), Some(cap)) => Self::raise(cap),
            (Some(Action::Close), _) => vec![Effect::Close],
            _ => {
                if std::mem::take(&mut self.untouched) && key.code.as_char().is_some() {
                    self.amount = Input::default();
                }
                self.amount.on_key(key, ctx);
                Vec::new()
            }
        }
    }

    fn as_lines(&mut self, _: &Ctx) -> Option<Lines> {
        let ways = format!("Type a new cap above {} to go on, or nothing to stop here.", dollars(self.spent));
        Some(Lines { text: format!("{} {ways}", self.standing()), takes_answer: true, is_loading: false })
    }

    fn on_line(&mut self, line: &str, _: &Ctx) -> Option<Vec<Effect>> {
        self.amount = Input::new(line.trim_start_matches('$'));
        self.new_cap().map(Self::raise)
    }

    fn on_paste(&mut self, text: &str, _: &Ctx) {
        if std::mem::take(&mut self.untouched) {
            self.amount = Input::default();
        }
        self.amount.paste(text);
    }
}
