//! The side pane: the meter, under it the tool calls, and at its foot the best advice.

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::Meter;
use crate::agent::Event;
use crate::tui::adviser::Adviser;
use crate::tui::calls::ToolPane;
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect, Pane};
use crate::tui::widgets::{put, spread, take_bottom, take_top, wrap_words};

/// A shorter session has too little to go by.
const ADVICE_FROM: usize = 10;

pub struct SidePane {
    meter: Meter,
    calls: ToolPane,
    adviser: Adviser,
    /// The rows of the meter, as last drawn.
    meter_height: u16,
}

impl SidePane {
    pub fn new(ctx: &Ctx) -> Self {
        let adviser = Adviser::unasked(&ctx.session.ledger);
        Self {
            meter: Meter::new(Default::default(), ctx),
            calls: ToolPane::default(),
            adviser,
            meter_height: 0,
        }
    }

    pub fn meter_height(&self) -> u16 {
        self.meter_height
    }

    /// Unfolds the turn of this call, by its place in the transcript. `None` follows the latest.
    pub fn follow(&mut self, call: Option<usize>) {
        self.calls.follow(call);
    }

    /// The meter alone, in one or two rows.
    pub fn draw_folded(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        ctx.control_area(buf, area, Click::Key(Action::Inspect));
        for (row, line) in self.meter.folded_lines(area.width.into(), ctx).into_iter().enumerate() {
            put(buf, area, row, line);
        }
    }

    fn advice_lines(&mut self, width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
        let (session, theme) = (ctx.session, &ctx.theme);
        if !session.is_busy() && session.ledger.requests().len() >= ADVICE_FROM {
            self.adviser.keep_up(&session.header, &session.entries, &session.ledger, ctx);
        }
        let mut open = self.adviser.advice(ctx).into_iter().flatten().filter(|one| !one.is_taken);
        let Some(best) = open.next().cloned() else { return Vec::new() };
        let when = if self.adviser.is_behind(&session.ledger) { ", earlier" } else { "" };
        let rows = wrap_words(&best.text, width.saturating_sub(2)).into_iter().take(2).enumerate();
        let mut lines = Vec::from_iter(rows.map(|(at, row)| {
            Line::from(vec![Span::styled(if at == 0 { "▲ " } else { "  " }, theme.warning), Span::raw(row)])
        }));
        let key = Span::styled(ctx.keys.label(Action::Inspect), theme.key);
        lines.push(spread(
            vec![Span::styled(format!("  {}", best.price), theme.warning), Span::styled(when, theme.muted)],
            key,
            width,
        ));
        lines
    }
}

impl Pane for SidePane {
    fn draw(&mut self, mut area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let (meter, advice) = (self.meter.lines(area, ctx), self.advice_lines(area.width.into(), ctx));
        let top = take_top(&mut area, meter.len(), 0);
        let has_room = usize::from(area.height) >= advice.len() + 4;
        let foot = take_bottom(&mut area, if has_room { advice.len() } else { 0 }, 0);
        take_bottom(&mut area, usize::from(!foot.is_empty()), 7);
        self.meter_height = top.height;
        for (place, lines) in [(top, meter), (foot, advice)] {
            ctx.control_area(buf, place, Click::Key(Action::Inspect));
            for (row, line) in lines.into_iter().enumerate() {
                put(buf, place, row, line);
            }
        }
        self.calls.draw(area, buf, ctx);
    }

    fn on_key(&mut self, _key: KeyEvent, _ctx: &Ctx) -> Vec<Effect> {
        Vec::new()
    }

    fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        self.meter.on_event(event, ctx);
        self.calls.on_event(event, ctx);
        Vec::new()
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        self.calls.on_mouse(mouse, ctx)
    }
}
