//! The token meter: the cost, the context, the cache, and a bar for each request. What is empty is left out.

mod live;

use std::cmp::Reverse;
use std::time::Duration;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::pane::{Ctx, Effect, Pane};
use super::widgets::{by_word, column_cell, figure, fitting, origin_bar, origin_word, put, spread};
use crate::accounting::Billed;
use crate::accounting::Totals;
use crate::agent::Event;
use crate::message::Usage;
use crate::session::Origin;
use crate::text::counted;
use crate::text::{compact_count, count, dollars, percent};
use live::LiveEstimate;

/// The names left of the bars for the requests.
const LANE_NAME: usize = 7;
/// The last request's figure, right of them.
const LANE_FIGURE: usize = 7;
/// Of a row, so that the lanes do not touch.
const LANE_HEIGHT: f64 = 0.75;
/// With two origins in each, the largest first.
const LEGEND_ROWS: usize = 3;
/// From this share of the spending cap, the cost is shown as a warning.
const NEAR_CAP: f64 = 0.8;

#[derive(Default)]
pub struct Meter {
    live: LiveEstimate,
}

impl Meter {
    /// The rows that it can fill. With fewer, it leaves out the last.
    pub fn height(&mut self, width: u16, ctx: &Ctx) -> usize {
        self.lines(width.into(), ctx).len()
    }

    /// The meter in one line, for a narrow screen.
    pub fn line(&mut self, width: usize, ctx: &Ctx) -> Line<'static> {
        let context = self.live.context(ctx);
        let parts = by_word(context.iter().map(|(origin, tokens)| (origin, *tokens)));
        let mut gauge = Line::from(Span::styled("context ", ctx.theme.muted));
        match ctx.session.state.context_window {
            Some(window) => {
                let bar_width = (width.saturating_sub(66) / 4).min(8);
                // Without the mark for compaction, since there is no room to explain it.
                gauge.extend(origin_bar(&parts, window, None, bar_width, &ctx.theme));
                gauge.push_span(format!(" {} full", percent(total(&parts) as f64, window as f64)));
            }
            None => gauge.push_span(format!("~{}", compact_count(total(&parts)))),
        }
        let [input, output] = self.tokens(ctx);
        let speed = self.live.speed(ctx).map(Line::from);
        let (streaming, idle) =
            if self.live.streamed().is_some() { (speed, None) } else { (None, cache_clock(ctx)) };
        let parts = [Some(gauge), streaming, idle, Some(input), cached_share(ctx), Some(output)];
        let mut cost = self.cost(ctx);
        if ctx.session.ledger.with_subagents().cost_usd().is_some() {
            cost.spans.insert(0, Span::styled("cost ", ctx.theme.muted));
        }
        let room = width.saturating_sub(cost.width() + 2);
        spread(fitting(parts.into_iter().flatten(), room, &ctx.theme), cost, width)
    }

    fn lines(&mut self, width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
        let (ledger, theme) = (&ctx.session.ledger, &ctx.theme);
        let row = |name: String, value: String| spread(Span::styled(name, theme.muted), value, width);
        let mut lines = vec![spread(Span::styled("Session cost", theme.title), self.cost(ctx), width)];
        let turn_usd = ledger.turn_cost_usd();
        if turn_usd.is_some_and(|usd| usd > 0.0) && turn_usd != ledger.with_subagents().cost_usd() {
            lines.push(row("this turn".to_owned(), self.with_stream(turn_usd, ctx)));
        }
        let subagents = ledger.subagents();
        if !subagents.all().is_empty() {
            lines.push(row(
                counted(subagents.all().len(), "sub-agent"),
                dollars(subagents.totals().cost_usd()),
            ));
        }
        if !ledger.requests().is_empty() || self.live.streamed().is_some() {
            let [input, output] = self.tokens(ctx);
            let speed = self.live.speed(ctx).map(Line::from);
            lines.push(fitting([input, output].into_iter().chain(speed), width, theme));
        }
        lines.extend(self.context_lines(width, ctx));
        for (who, tokens) in [("scripts", ledger.kept_out_by_scripts()), ("sub-agents", subagents.kept_out())]
        {
            lines.extend(
                (tokens > 0).then(|| row(format!("{who} kept out"), format!("~{} tokens", count(tokens)))),
            );
        }
        if let Some(mut clock) = cache_clock(ctx) {
            clock.spans[0] = Span::styled("Cache ", theme.title);
            lines.push(spread(clock, cached_share(ctx).unwrap_or_default(), width));
        }
        if ledger.requests().len() > 1 {
            lines.extend(request_bars(width, ctx));
        }
        lines
    }

    fn context_lines(&mut self, width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
        let context = self.live.context(ctx);
        let mut parts = by_word(context.iter().map(|(origin, tokens)| (origin, *tokens)));
        let (used, state, theme) = (total(&parts), &ctx.session.state, &ctx.theme);
        let mut title = Line::from(Span::styled("Context ", theme.title));
        let mut size = format!("~{} tokens", compact_count(used));
        if let Some(window) = state.context_window {
            title.push_span(format!("{} full", percent(used as f64, window as f64)));
            size = format!("~{} of {}", compact_count(used), compact_count(window));
        }
        let bar = origin_bar(&parts, state.context_window.unwrap_or(used), state.compact_at, width, theme);
        let mut lines = vec![spread(title, size, width), bar];
        parts.retain(|(_, tokens)| *tokens > 0);
        parts.sort_by_key(|(_, tokens)| Reverse(*tokens));
        let entry = |(origin, tokens): &(&Origin, u64)| {
            let name = Span::styled(format!("■ {}", origin_word(origin)), theme.origin(origin));
            spread(name, compact_count(*tokens), width.saturating_sub(2) / 2)
        };
        let legend = parts.chunks(2).take(LEGEND_ROWS);
        lines.extend(
            legend.map(|pair| spread(entry(&pair[0]), pair.get(1).map(entry).unwrap_or_default(), width)),
        );
        if let Some(size) = state.compact_at.filter(|_| state.context_window.is_some()) {
            let meaning = format!(" history is summarised at {}", compact_count(size));
            lines
                .push(Line::from(vec![Span::styled("┃", theme.warning), Span::styled(meaning, theme.muted)]));
        }
        lines
    }

    /// The session's input and output.
    fn tokens(&self, ctx: &Ctx) -> [Line<'static>; 2] {
        let Totals { usage, has_estimates, .. } = ctx.session.ledger.with_subagents();
        let streamed = self.live.streamed();
        let mark = |estimated: bool| if estimated { "~" } else { "" };
        let input = format!("{}{}", mark(has_estimates), count(usage.prompt_tokens()));
        let output = count(usage.output_tokens.saturating_add(streamed.unwrap_or_default()));
        let output = format!("{}{output}", mark(has_estimates || streamed.is_some()));
        [figure("input", input, &ctx.theme), figure("output", output, &ctx.theme)]
    }

    fn cost(&self, ctx: &Ctx) -> Line<'static> {
        let totals = ctx.session.ledger.with_subagents();
        let spent = match totals.cost_usd() {
            None if totals.known_cost_usd > 0.0 => format!("over {}", dollars(totals.known_cost_usd)),
            None => return Line::styled("price unknown", ctx.theme.muted),
            known => self.with_stream(known, ctx),
        };
        let Some(cap) = ctx.session.settings().max_cost_usd else {
            return Span::styled(spent, ctx.theme.strong).into();
        };
        let spent = if totals.known_cost_usd >= cap.0 * NEAR_CAP {
            Span::styled(format!("! {spent}"), ctx.theme.warning)
        } else {
            Span::styled(spent, ctx.theme.strong)
        };
        Line::from(vec![spent, Span::styled(format!(" of {}", dollars(cap.0)), ctx.theme.muted)])
    }

    /// An amount, and the reply so far at the last price known.
    fn with_stream(&self, usd: Option<f64>, ctx: &Ctx) -> String {
        let rates = ctx.session.ledger.requests().last().and_then(|last| last.bill.rates_charged());
        match (usd, self.live.streamed().zip(rates)) {
            (Some(usd), Some((output_tokens, rates))) => {
                format!("~{}", dollars(usd + rates.cost(&Usage { output_tokens, ..Usage::default() })))
            }
            _ => dollars(usd),
        }
    }
}

fn total(parts: &[(&Origin, u64)]) -> u64 {
    parts.iter().fold(0, |sum, (_, tokens)| sum.saturating_add(*tokens))
}

/// Of the session's input, if any request reported it.
fn cached_share(ctx: &Ctx) -> Option<Line<'static>> {
    let Totals { usage, reports_cache, .. } = ctx.session.ledger.with_subagents();
    let share = percent(usage.cache_read_input_tokens as f64, usage.prompt_tokens() as f64);
    reports_cache.then(|| figure("cached", share, &ctx.theme))
}

/// The one thing here that moves with time alone.
fn cache_clock(ctx: &Ctx) -> Option<Line<'static>> {
    let ledger = &ctx.session.ledger;
    let last = ledger.requests().last().filter(|_| ledger.reports_cache())?;
    let left = Duration::try_from(last.cold_at().duration_since(ctx.now)).unwrap_or_default();
    if left.is_zero() {
        return Some(Line::from(vec![
            Span::styled("cache ", ctx.theme.muted),
            Span::styled("cold", ctx.theme.warning),
        ]));
    }
    ctx.redraw_in(Duration::from_millis(u64::from(left.subsec_millis()) + 1));
    let seconds = left.as_secs();
    Some(figure("cache", format!("warm for {}:{:02}", seconds / 60, seconds % 60), &ctx.theme))
}

/// A column for each of the latest requests, split into lanes that each have their own scale.
fn request_bars(width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
    let (requests, theme) = (ctx.session.ledger.requests(), &ctx.theme);
    let room = width.saturating_sub(LANE_NAME + LANE_FIGURE);
    let shown = &requests[requests.len().saturating_sub(room)..];
    let name = |name: &str| Span::styled(format!("{name:LANE_NAME$}"), theme.muted);
    let lane = |title: &str, style: Style, tokens: fn(&Usage) -> u64| {
        let values = shown.iter().map(|request| tokens(&request.bill.usage));
        let peak = values.clone().max().filter(|peak| *peak > 0)? as f64;
        let cells: String =
            values.clone().map(|value| column_cell(value as f64 / peak * LANE_HEIGHT, 0, 1)).collect();
        let last = values.clone().next_back().map(compact_count).unwrap_or_default();
        Some(spread(vec![name(title), Span::styled(cells, style)], last, width))
    };
    let mark = |request: &Billed| if request.cache_break.is_some() { '×' } else { ' ' };
    let marks: String = shown.iter().map(mark).collect();
    let breaks = Line::from(vec![name("breaks"), Span::styled(marks.clone(), theme.error)]);
    let title =
        spread(Span::styled("Tokens by request", theme.title), Span::styled("latest", theme.muted), width);
    let rows = [
        Some(title),
        lane("output", theme.output, |usage| usage.output_tokens),
        lane("fresh", theme.fresh, Usage::fresh_tokens),
        lane("cached", theme.cached, |usage| usage.cache_read_input_tokens),
        marks.contains('×').then_some(breaks),
    ];
    rows.into_iter().flatten().collect()
}

impl Pane for Meter {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        match area.height {
            0 => {}
            1 => put(buf, area, 0, self.line(area.width.into(), ctx)),
            _ => {
                let lines = self.lines(area.width.into(), ctx).into_iter().enumerate();
                for (row, line) in lines {
                    put(buf, area, row, line);
                }
            }
        }
    }

    fn on_key(&mut self, _key: KeyEvent, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        self.live.on_event(event, ctx);
        Vec::new()
    }
}
