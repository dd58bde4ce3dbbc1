//! The transcript pane: the conversation so far, and the reply that is streaming.

mod calls;
mod commands;
mod costs;
mod folding;
mod items;
mod narrator;
mod reads;
mod sections;

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

pub use commands::{copy, export};
pub use costs::price_of;
pub use narrator::{Narrator, labelled};

use super::calls::open_call;
use super::keys::{Action, Scope};
use super::page::{Click, Reader, View};
use super::pane::{Ctx, Effect, Pane};
use super::widgets::{hint_line, put};
use crate::agent::{Activity, Event};
use crate::message::ToolKind;
use crate::session::Body;
use crate::transcript::{Altered, Item};
use sections::Sections;

pub struct TranscriptPane {
    reader: Reader,
    sections: Sections,
}

impl TranscriptPane {
    pub fn new(ctx: &Ctx) -> Self {
        Self { reader: Reader::new(View::following()), sections: Sections::new(ctx) }
    }

    /// Whether it wants every key, for a search or a selection.
    pub fn has_focus(&self) -> bool {
        self.reader.is_busy()
    }

    /// While it is scrolled back, the latest call that is in view or above it.
    pub fn last_call_in_view(&mut self, ctx: &Ctx) -> Option<usize> {
        let section = self.reader.view.last_section(&mut self.sections.source(ctx))?;
        Some(ctx.session.transcript.calls().partition_point(|call| call.item <= section).saturating_sub(1))
    }

    pub fn scroll(&mut self, action: Action, ctx: &Ctx) {
        self.reader.on_action(action, &mut self.sections.source(ctx));
    }

    fn on_logged(&mut self, body: &Body, ctx: &Ctx) {
        let Altered::Items(altered) = &ctx.session.altered else { return *self = Self::new(ctx) };
        if let Body::Reply(_) = body {
            // Each bill corrects the sizes of results. An edit shows none.
            for call in ctx.session.transcript.calls().iter().filter(|call| call.kind != ToolKind::Edit) {
                self.sections.invalidate(call.item);
            }
        }
        for item in altered.iter() {
            self.sections.invalidate(*item);
            self.sections.invalidate_run_at(*item, ctx);
        }
        let (known, is_scrolled_back) = (self.sections.items(), !self.reader.view.is_following());
        self.sections.add_new_items(ctx);
        match body {
            Body::Reply(_) => self.sections.finish_streaming(known, is_scrolled_back, ctx),
            Body::User(_) | Body::UserAction(_) | Body::SideQuestion(_)
                if !self.sections.is_streaming() && !is_mid_turn(body) =>
            {
                self.reader.view.on_action(Action::Bottom, &mut self.sections.source(ctx));
            }
            _ => {
                for section in known..self.sections.items() {
                    self.reader.view.make_room(section);
                }
            }
        }
    }
}

/// A message that waited for its step arrives whenever it may, so it must not move the view.
fn is_mid_turn(body: &Body) -> bool {
    matches!(body, Body::User(message) if message.mid_turn)
}

impl Pane for TranscriptPane {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let source = &mut self.sections.source(ctx);
        // The last row stays blank, for the search bar or the hint that leads back to the latest.
        let has_spare_row = area.height > 1 && !self.reader.is_busy();
        self.reader.draw(Rect { height: area.height - u16::from(has_spare_row), ..area }, buf, ctx, source);
        if has_spare_row && self.reader.view.rows_below(source, 1) > 0 {
            let mut way_back = hint_line(&[(Action::ScrollBottom, "latest")], ctx);
            way_back.spans.insert(0, Span::styled("↓ ", ctx.theme.accent));
            put(buf, area, usize::from(area.height) - 1, way_back.right_aligned());
        }
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        if self.reader.is_busy() {
            return Vec::from_iter(
                self.reader.on_key(key, ctx, &mut self.sections.source(ctx)).map(Effect::Copy),
            );
        }
        match ctx.keys.action(&[Scope::Transcript], key) {
            Some(Action::Unfold) => self.sections.unfold_all(),
            Some(Action::CopyAnswer) => return vec![copy("", ctx)],
            Some(action) => drop(self.reader.on_action(action, &mut self.sections.source(ctx))),
            None => {}
        }
        Vec::new()
    }

    fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        match event {
            Event::Logged(entry) => self.on_logged(&entry.body, ctx),
            Event::Delta(delta) => self.sections.stream(delta, !self.reader.view.is_following(), ctx),
            Event::Activity(Activity::Idle) => {
                self.sections.finish_streaming(self.sections.items(), false, ctx)
            }
            Event::Output { call_id, .. } | Event::Subagent { call_id, .. }
                if let Some(call) = ctx.session.transcript.open_call(call_id) =>
            {
                self.sections.invalidate(call.item);
            }
            _ => {}
        }
        Vec::new()
    }

    fn on_refold(&mut self, ctx: &Ctx) -> Vec<Effect> {
        self.sections.refold(ctx);
        Vec::new()
    }

    fn on_paste(&mut self, text: &str, ctx: &Ctx) {
        self.reader.on_paste(text, &mut self.sections.source(ctx));
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        match self.reader.on_mouse(mouse, &mut self.sections.source(ctx)) {
            Some(Click::Copied(text)) => return vec![Effect::Copy(text)],
            Some(Click::OnSection(section)) => match ctx.session.transcript.items().get(section) {
                Some(Item::Call(_)) if self.sections.open_run(section, ctx) => {}
                Some(Item::Call(call)) => return vec![open_call(*call, ctx)],
                Some(
                    Item::Reasoning(_) | Item::Summary(_) | Item::Shell(_) | Item::User(_) | Item::Notices(_),
                ) => self.sections.toggle_fold(section),
                _ => {}
            },
            None => {}
        }
        Vec::new()
    }
}
