//! The meter's context: its size against the point of the summary, its cache, and the next request's price.

use std::time::Duration;

use ratatui::text::{Line, Span};

use super::Meter;
use crate::accounting::Shares;
use crate::catalog::Terms;
use crate::report::Unit;
use crate::steering::EarlyCompaction;
use crate::text::{compact_count, money};
use crate::tui::pane::Ctx;
use crate::tui::widgets::{figure, ruled, spread, stacked_bar};

/// The sizes at which the history is summarised.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    at_turn_start: u64,
    within_turn: u64,
}

impl Limits {
    pub fn of(terms: Option<&Terms>, ctx: &Ctx) -> Option<Self> {
        // When a watched agent will summarise is not known.
        if let Some(watched) = &ctx.session.watched {
            return watched.window.map(|window| Self { at_turn_start: window, within_turn: window });
        }
        let (within_turn, settings) = (ctx.session.state.compact_at?, ctx.session.settings());
        let early = EarlyCompaction::of(terms, settings);
        Some(Self {
            at_turn_start: early.map_or(within_turn, |early| early.at_turn_start.min(within_turn)),
            within_turn,
        })
    }
}

impl Meter {
    pub(super) fn context_lines(&mut self, width: usize, ctx: &Ctx) -> [Line<'static>; 3] {
        let (context, limits, theme) = (self.live.context(ctx), self.limits, &ctx.theme);
        let tokens = context.total().tokens as u64;
        let title = Span::styled(format!("Context {}", compact_count(tokens)), theme.title);
        [
            ruled(title, cache_clock(ctx).unwrap_or_default(), width, theme),
            context_bar(&context, limits, width, ctx),
            spread(
                self.next_price(ctx).unwrap_or_default(),
                summary_note(tokens, limits, ctx).unwrap_or_default(),
                width,
            ),
        ]
    }

    /// Of the next request's input. While a reply streams, its speed stands there.
    pub(super) fn next_price(&mut self, ctx: &Ctx) -> Option<Line<'static>> {
        let speed = self.live.speed(ctx).map(Line::from);
        speed.or_else(|| self.live.next_usd(ctx).map(|usd| figure("next", money(usd), &ctx.theme)))
    }
}

/// When a context of this size will next be summarised.
pub(super) fn summary_note(tokens: u64, limits: Option<Limits>, ctx: &Ctx) -> Option<Line<'static>> {
    let (limits, is_busy) = (limits?, ctx.session.is_busy());
    if ctx.session.watched.is_some() {
        return Some(figure("window", compact_count(limits.within_turn).replace(".0", ""), &ctx.theme));
    }
    if !is_busy && tokens >= limits.at_turn_start {
        return Some(Span::styled("summary is due", ctx.theme.warning).into());
    }
    let limit = if is_busy { limits.within_turn } else { limits.at_turn_start };
    Some(figure("summary at", compact_count(limit).replace(".0", ""), &ctx.theme))
}

/// The line marks the summary that comes next: that at a turn's start, or during a turn, the later one at the bar's end.
pub(super) fn context_bar(
    context: &Shares,
    limits: Option<Limits>,
    width: usize,
    ctx: &Ctx,
) -> Line<'static> {
    let (tokens, theme) = (context.total().tokens, &ctx.theme);
    let Some((limits, room)) = limits.zip(width.checked_sub(1)) else {
        return stacked_bar(context, Unit::Tokens, width, theme);
    };
    let cells =
        |tokens: f64| ((tokens / limits.within_turn.max(1) as f64 * room as f64).ceil() as usize).min(room);
    let filled = cells(tokens);
    let mark = if ctx.session.is_busy() { room } else { cells(limits.at_turn_start as f64).max(filled) };
    let mut bar = stacked_bar(context, Unit::Tokens, filled, theme);
    bar.push_span(Span::styled("·".repeat(mark - filled), theme.muted));
    bar.push_span(Span::styled("┃", if mark == filled { theme.warning } else { theme.strong }));
    bar.push_span(Span::styled("·".repeat(room - mark), theme.border));
    bar
}

/// The one thing in the meter that moves with time alone.
pub(super) fn cache_clock(ctx: &Ctx) -> Option<Line<'static>> {
    let ledger = &ctx.session.ledger;
    let last = ledger.last_cached().filter(|_| ledger.reports_cache())?;
    let left = Duration::try_from(last.cold_at().duration_since(ctx.now)).unwrap_or_default();
    if left.is_zero() {
        return Some(Span::styled("cache cold", ctx.theme.warning).into());
    }
    ctx.redraw_in(Duration::from_millis(u64::from(left.subsec_millis()) + 1));
    let seconds = left.as_secs();
    Some(figure("warm", format!("{}:{:02}", seconds / 60, seconds % 60), &ctx.theme))
}
