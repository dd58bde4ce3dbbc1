//! The three live panes and the approvals, with the lines between them.

use crossterm::event::{KeyEvent, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::layout::Cover;
use super::welcome;
use crate::agent::Event;
use crate::tui::approval::Approvals;
use crate::tui::calls::ToolPane;
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::meter::Meter;
use crate::tui::pane::{Ctx, Effect, Pane};
use crate::tui::transcript::TranscriptPane;
use crate::tui::widgets::{padded, put, take_top};

/// A drawer leaves at least these rows of the meter in view, which hold the bill.
const BILL_ROWS: u16 = 6;
const DRAWER_ROWS: u16 = 34;

pub struct Panes {
    pub transcript: TranscriptPane,
    pub approvals: Approvals,
    tools: ToolPane,
    meter: Meter,
    /// As last drawn, for the mouse.
    tools_area: Rect,
}

impl Panes {
    pub fn new(ctx: &Ctx) -> Self {
        Self {
            transcript: TranscriptPane::new(ctx),
            approvals: Approvals::default(),
            tools: ToolPane::default(),
            meter: Meter::default(),
            tools_area: Rect::ZERO,
        }
    }

    pub fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        let panes: [&mut dyn Pane; 4] =
            [&mut self.transcript, &mut self.tools, &mut self.meter, &mut self.approvals];
        panes.into_iter().flat_map(|pane| pane.on_event(event, ctx)).collect()
    }

    /// The pane, if any, that gets this key before the editor does.
    pub fn key_target(&mut self, key: KeyEvent, ctx: &Ctx) -> Option<&mut dyn Pane> {
        if self.transcript.has_focus() {
            return Some(&mut self.transcript);
        }
        self.approvals.wants(key, ctx).then_some(&mut self.approvals)
    }

    pub fn paste_target(&mut self) -> Option<&mut dyn Pane> {
        if self.transcript.has_focus() {
            return Some(&mut self.transcript);
        }
        self.approvals.takes_text().then_some(&mut self.approvals)
    }

    /// For a key that the editor has no use for.
    pub fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        self.transcript.on_key(key, ctx).into_iter().chain(self.tools.on_key(key, ctx)).collect()
    }

    pub fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        let pane: &mut dyn Pane = match mouse.kind {
            // A selection goes on wherever the mouse strays.
            MouseEventKind::Drag(_) | MouseEventKind::Up(_) => &mut self.transcript,
            _ if self.approvals.is_open() => &mut self.approvals,
            _ if self.tools_area.contains(Position::new(mouse.column, mouse.row)) => &mut self.tools,
            _ => &mut self.transcript,
        };
        pane.on_mouse(mouse, ctx)
    }

    /// With a drawer, returns its room.
    pub fn draw_side_by_side(
        &mut self,
        [left, mut right]: [Rect; 2],
        cover: Cover,
        buf: &mut Buffer,
        ctx: &Ctx,
    ) -> Option<Rect> {
        self.draw_transcript(left, buf, ctx);
        let divider = Rect { width: 1, ..right }.intersection(right);
        for row in divider.rows() {
            put(buf, row, 0, Span::styled("│", ctx.theme.border));
        }
        let side = Rect { x: divider.right(), width: right.width - divider.width, ..right };
        self.draw_side(side, buf, ctx);
        let meter_rows = self.meter.height(padded(side).width, ctx);
        let above = meter_rows.min(right.height.saturating_sub(DRAWER_ROWS).max(BILL_ROWS).into());
        take_top(&mut right, above, 0);
        (cover == Cover::Drawer).then_some(right)
    }

    pub fn draw_side(&mut self, mut area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let (kept_for_tools, meter_rows) = (area.height / 3, self.meter.height(padded(area).width, ctx));
        let meter = take_top(&mut area, meter_rows, kept_for_tools);
        self.tools_area = padded(area);
        self.tools.draw(self.tools_area, buf, ctx);
        ctx.control_area(buf, meter, Click::Key(Action::Inspect));
        self.meter.draw(padded(meter), buf, ctx);
    }

    pub fn draw_folded(&mut self, transcript: Rect, meter: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.tools_area = Rect::ZERO;
        self.draw_transcript(transcript, buf, ctx);
        self.meter.draw(padded(meter), buf, ctx);
    }

    fn draw_transcript(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.transcript.draw(padded(area), buf, ctx);
        if ctx.session.transcript.items().is_empty() && !ctx.session.is_busy() {
            welcome::draw(padded(area), buf, ctx);
        }
    }
}
