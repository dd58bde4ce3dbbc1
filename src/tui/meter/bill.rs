//! The meter's first rows: the total, a bar for each part, and the tokens.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Meter;
use crate::accounting::{Amount, Totals};
use crate::message::Usage;
use crate::report::Unit;
use crate::text::{count, money, percent};
use crate::tui::pane::Ctx;
use crate::tui::widgets::{figure, fitting, spread};

const NAME_WIDTH: usize = 13;
const AMOUNT_WIDTH: usize = 7;
const SHARE_WIDTH: usize = 5;
/// From this share of the spending cap, the total is shown as a warning.
const NEAR_CAP: f64 = 0.8;

impl Meter {
    pub(super) fn bill_lines(&self, width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
        let (shares, theme, unit) = (ctx.session.ledger.shares(), &ctx.theme, self.unit(ctx));
        let mut title = Line::from(Span::styled("Bill ", theme.title));
        title.extend(self.total(ctx));
        let turn = self.this_turn(ctx).filter(|turn| title.width() + turn.width() < width);
        let mut lines = vec![spread(title, turn.unwrap_or_default(), width)];

        let scale = unit.scale(shares.parts().map(|(_, amount)| amount));
        let bar_width = width.saturating_sub(NAME_WIDTH + AMOUNT_WIDTH + SHARE_WIDTH);
        for ((part, amount), share) in shares.parts().zip(unit.percentages(&shares)) {
            let is_nothing = unit.value(amount) == 0.0;
            let style = if is_nothing { theme.muted } else { Style::new() };
            lines.push(Line::from(vec![
                Span::styled(format!("{:NAME_WIDTH$}", part.name()), style),
                theme.ink(part).bar(scale.share(amount), bar_width),
                Span::styled(format!("{:>AMOUNT_WIDTH$}", scale.short(amount)), style),
                Span::styled(format!("{:>SHARE_WIDTH$}", if is_nothing { "" } else { &share }), theme.muted),
            ]));
        }
        let [input, output] = self.tokens(count, ctx);
        let tokens = [figure("input", input, theme), figure("output", output, theme)];
        lines.push(fitting(tokens.into_iter().chain(cached_share(ctx)), width, theme));
        lines
    }

    /// `$4.29 of $10`
    pub(super) fn total(&self, ctx: &Ctx) -> Line<'static> {
        let (totals, theme) = (ctx.session.ledger.with_subagents(), &ctx.theme);
        let spent = match totals.cost_usd() {
            None if totals.known_cost_usd > 0.0 => format!("over {}", money(totals.known_cost_usd)),
            None => return Span::styled("price unknown", theme.muted).into(),
            Some(_) => self.with_stream(totals.amount(), Unit::Money, ctx),
        };
        let is_listed = ctx.session.phrasebook().is_some() || ctx.session.is_on_plan();
        let listed = is_listed.then(|| Span::styled(" list price", theme.muted));
        let Some(cap) = ctx.session.settings().max_cost_usd.filter(|_| ctx.session.watched.is_none()) else {
            return Line::from_iter([Span::styled(spent, theme.strong)].into_iter().chain(listed));
        };
        let spent = if totals.known_cost_usd >= cap.0 * NEAR_CAP {
            Span::styled(format!("! {spent}"), theme.warning.patch(theme.strong))
        } else {
            Span::styled(spent, theme.strong)
        };
        let cap = format!(" of {}", money(cap.0).trim_end_matches(".00"));
        Line::from_iter([spent, Span::styled(cap, theme.muted)].into_iter().chain(listed))
    }

    fn this_turn(&self, ctx: &Ctx) -> Option<Line<'static>> {
        let receipt = ctx.session.ledger.receipts().last().filter(|last| last.totals.requests > 0)?;
        let unit = if receipt.totals.cost_usd().is_some() { self.unit(ctx) } else { Unit::Tokens };
        let name = if ctx.session.is_busy() { "this turn" } else { "last turn" };
        Some(figure(name, self.with_stream(receipt.totals.amount(), unit, ctx), &ctx.theme))
    }

    /// The session's input and output.
    pub(super) fn tokens(&self, show: fn(u64) -> String, ctx: &Ctx) -> [String; 2] {
        let Totals { usage, has_estimates, .. } = ctx.session.ledger.with_subagents();
        let streamed = self.live.streamed();
        let marked = |tokens, is_estimate| format!("{}{}", if is_estimate { "~" } else { "" }, show(tokens));
        let output = usage.output_tokens.saturating_add(streamed.unwrap_or_default());
        [marked(usage.prompt_tokens(), has_estimates), marked(output, has_estimates || streamed.is_some())]
    }

    /// An amount, and the reply so far at the last price known.
    fn with_stream(&self, mut amount: Amount, unit: Unit, ctx: &Ctx) -> String {
        let Some(output_tokens) = self.live.streamed() else { return unit.show(unit.value(amount)) };
        let rates = ctx.session.ledger.requests().last().and_then(|last| last.bill.rates_charged());
        let usd = rates.map_or(0.0, |rates| rates.cost(&Usage { output_tokens, ..Usage::default() }));
        amount += Amount { usd, tokens: output_tokens as f64 };
        format!("~{}", unit.show(unit.value(amount)))
    }
}

/// Of the session's input, if any request reported it.
fn cached_share(ctx: &Ctx) -> Option<Line<'static>> {
    let Totals { usage, reports_cache, .. } = ctx.session.ledger.with_subagents();
    let share = percent(usage.cache_read_input_tokens as f64, usage.prompt_tokens() as f64);
    reports_cache.then(|| figure("cached", share, &ctx.theme))
}
