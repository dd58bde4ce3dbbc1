//! The narration of the demo. It offers each scene's line once the scene before has played.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use super::script::{Scene, Script};
use crate::accounting::Receipt;
use crate::text::{compact_count, counted};
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;
use crate::tui::transcript::price_of;
use crate::tui::widgets::{columns, spread, wrap_words};

const RECEIPT_COLUMNS: usize = 44;

pub struct Tour {
    script: Arc<Script>,
    scene: usize,
    is_playing: bool,
    is_offered: bool,
    has_ended: bool,
    /// Of the scenes' prompts so far.
    receipts: Vec<Receipt>,
}

impl Tour {
    pub fn new(script: Arc<Script>) -> Self {
        Self {
            script,
            scene: 0,
            is_playing: false,
            is_offered: false,
            has_ended: false,
            receipts: Vec::new(),
        }
    }

    fn scene(&self) -> &Scene {
        &self.script.scenes[self.scene]
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The line to put in an empty editor, once for each time that something was sent.
    pub fn take_line(&mut self) -> Option<String> {
        let is_due = !self.is_playing && !std::mem::replace(&mut self.is_offered, true);
        is_due.then(|| self.scene().line.clone())
    }

    pub fn sent(&mut self, line: &str) {
        self.is_offered = false;
        if line.trim() != self.scene().line {
            return;
        }
        if self.scene().replies.is_empty() && !self.scene().opens {
            self.advance();
        } else {
            self.is_playing = true;
        }
    }

    /// Ends a scene that waits for a flip, or for its screen to close.
    pub fn observe(&mut self, is_covered: bool, ctx: &Ctx) {
        let is_flipped = |key: &String| ctx.session.settings().get(key) == Some(true.into());
        if self.scene().flip.as_ref().is_some_and(is_flipped)
            || (self.scene().opens && self.is_playing && !is_covered)
        {
            self.advance();
        }
    }

    pub fn turn_ended(&mut self, ctx: &Ctx) {
        if self.is_playing && !self.scene().opens {
            self.receipts.extend(ctx.session.ledger.receipts().last().cloned());
            self.advance();
        }
    }

    fn advance(&mut self) {
        (self.is_playing, self.is_offered) = (false, false);
        self.has_ended = self.scene + 1 == self.script.scenes.len();
        self.scene += usize::from(!self.has_ended);
    }

    pub fn lines(&self, width: usize, is_covered: bool, ctx: &Ctx) -> Vec<Line<'static>> {
        let label = format!("┃ Demo {}/{}  ", self.scene + 1, self.script.scenes.len());
        let (room, indent) = (width.saturating_sub(columns(&label)), format!("{:1$}", "┃", columns(&label)));
        let mut lines = Vec::from_iter(wrap_words(&self.scene().caption, room).into_iter().map(Line::from));
        let next = match (self.scene().flip.is_some(), is_covered) {
            (true, false) => Some(Action::Settings),
            (true, true) => Some(Action::Flip),
            (false, true) => Some(Action::Close),
            (false, false) => (!self.is_playing).then_some(Action::Send),
        };
        if let Some(action) = next {
            let mut ask =
                Line::from(Span::styled(format!("Press {}.", ctx.keys.label(action)), ctx.theme.selected));
            // Under a layer, a click would not reach that layer.
            if !is_covered {
                ask = ctx.control(ask, Click::Key(action));
            }
            match lines.last_mut().filter(|last| last.width() + 1 + ask.width() <= room) {
                Some(last) => last.extend([Span::raw(" ")].into_iter().chain(ask)),
                None => lines.push(ask),
            }
        }
        if let (Some(names), [first, second, ..]) = (&self.scene().compares, &self.receipts[..]) {
            lines.splice(..0, side_by_side(names, [first, second], room, ctx));
        }
        for (row, line) in lines.iter_mut().enumerate() {
            let label = if row == 0 { label.clone() } else { indent.clone() };
            line.spans.insert(0, Span::styled(label, ctx.theme.warning.patch(ctx.theme.strong)));
        }
        lines
    }
}

/// Each with its name and price, a bar on their common scale, and what its calls brought in.
fn side_by_side(names: &[String; 2], receipts: [&Receipt; 2], width: usize, ctx: &Ctx) -> [Line<'static>; 3] {
    let (theme, half) = (&ctx.theme, (width.saturating_sub(3) / 2).min(RECEIPT_COLUMNS));
    let dearest =
        receipts.iter().map(|receipt| receipt.totals.known_cost_usd).fold(f64::MIN_POSITIVE, f64::max);
    let [left, right] = [0, 1].map(|at| {
        let receipt = receipts[at];
        let cells = (receipt.totals.known_cost_usd / dearest * half as f64).ceil() as usize;
        let (calls, tokens) = (counted(receipt.calls, "call"), compact_count(receipt.result_tokens));
        let name =
            vec![Span::styled(names[at].clone(), theme.strong), Span::styled(" (scripted)", theme.muted)];
        [
            spread(name, Span::styled(price_of(receipt), theme.strong), half),
            spread(Span::styled("▇".repeat(cells), theme.accent), "", half),
            spread(format!("{calls}, {tokens} tokens read"), "", half),
        ]
    });
    let bar = || Span::styled(" │ ", theme.border);
    [0, 1, 2].map(|row| left[row].iter().cloned().chain([bar()]).chain(right[row].iter().cloned()).collect())
}
