//! The inspector: each request block by block, and what cost the session the most.

mod blocks;
mod changes;
mod dropping;
mod other_log;
mod rows;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;
mod view;

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Context;
use crossterm::event::{KeyCode, KeyEvent, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::background::Background;
use super::keys::{Action, Scope};
use super::pager::Pager;
use super::pane::{Ctx, Effect, Pane};
use super::widgets::List;
use crate::accounting::{BlockId, Finding, FindingSubject, Ledger, Spending};
use crate::agent::Event;
use crate::session::{Body, Log, Origin, sent_body};
use crate::tui::pager::Loading;
use blocks::{Blocks, ListRow, Order};
use dropping::DropState;
use other_log::OtherLog;
use timeline::Timeline;

const FINDINGS: usize = 50;

#[derive(Default)]
pub struct Inspector {
    /// A log other than the open session's. Nothing in it can be dropped.
    other_log: Option<Rc<OtherLog>>,
    /// The other log, while it is being read.
    loading: Option<Background<OtherLog>>,
    /// `None` follows the last request.
    pinned: Option<usize>,
    focus: Focus,
    order: Order,
    opened: HashSet<Origin>,
    list: List,
    findings_list: List,
    timeline: Timeline,
    dropping: DropState,
    message: Option<&'static str>,
    key_was_pressed: bool,
    derived: Derived,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Focus {
    #[default]
    Blocks,
    Findings,
}

/// All that is worked out from the ledger. Each part is kept until what it depends on changes.
#[derive(Default)]
struct Derived {
    requests: usize,
    spending: Spending,
    findings: Vec<Finding>,
    blocks_at: Option<usize>,
    blocks: Blocks,
    rows_are_current: bool,
    height: usize,
    rows: Vec<ListRow>,
}

/// The log that is inspected, and the screen that it is on.
struct Inspected<'a> {
    ctx: &'a Ctx<'a>,
    ledger: &'a Ledger,
    path: &'a Path,
    /// The place of the request in view.
    at: usize,
}

impl Inspector {
    pub fn of_log(log: &Log, path: &Path) -> Self {
        Self { other_log: Some(Rc::new(OtherLog::of(log, path))), ..Self::default() }
    }

    pub fn of_file(name: &str, ctx: &Ctx) -> Self {
        let (unread, loading) = OtherLog::load(name, ctx);
        Self { other_log: Some(Rc::new(unread)), loading: Some(loading), ..Self::default() }
    }

    fn with_inspected<T>(&mut self, ctx: &Ctx, act: impl FnOnce(&mut Self, &Inspected) -> T) -> T {
        if let Some(loaded) = self.loading.as_mut().and_then(|loading| loading.arrived().next()) {
            (self.other_log, self.loading) = (Some(Rc::new(loaded)), None);
        }
        let other_log = self.other_log.clone();
        let (ledger, path) = match &other_log {
            Some(other_log) => (&other_log.ledger, &other_log.path),
            None => (&ctx.session.ledger, &ctx.session.path),
        };
        let at = self.pinned.unwrap_or(ledger.requests().len().saturating_sub(1));
        let inspected = Inspected { ctx, ledger, path, at };
        self.refresh(&inspected);
        act(self, &inspected)
    }

    fn refresh(&mut self, inspected: &Inspected) {
        let (ledger, was_on, derived) = (inspected.ledger, self.chosen_row_block(), &mut self.derived);
        if derived.requests != ledger.requests().len() {
            derived.requests = ledger.requests().len();
            derived.spending = ledger.spending();
            derived.findings = ledger.findings(&derived.spending, FINDINGS);
            derived.blocks_at = None;
        }
        if let Some(request) =
            ledger.requests().get(inspected.at).filter(|_| derived.blocks_at != Some(inspected.at))
        {
            derived.blocks = Blocks::of(request, ledger, &derived.spending);
            (derived.blocks_at, derived.rows_are_current) = (Some(inspected.at), false);
        }
        if !std::mem::replace(&mut derived.rows_are_current, true) {
            derived.rows = derived.blocks.rows(self.order, &self.opened, derived.height);
            let same = derived
                .rows
                .iter()
                .position(|row| matches!(row, ListRow::Block(item) if Some(item.block) == was_on));
            self.list.selected = same.unwrap_or(self.list.selected).min(derived.rows.len().saturating_sub(1));
        }
    }

    fn chosen_row_block(&self) -> Option<BlockId> {
        match self.derived.rows.get(self.list.selected)? {
            ListRow::Block(item) => Some(item.block),
            ListRow::Group(..) => None,
        }
    }

    fn chosen_finding(&self) -> Option<&Finding> {
        self.derived.findings.get(self.findings_list.selected).filter(|_| self.focus == Focus::Findings)
    }

    fn chosen_block(&self) -> Option<BlockId> {
        match self.chosen_finding().map(|finding| finding.subject) {
            Some(FindingSubject::Block(block)) => Some(block),
            Some(_) => None,
            None => self.chosen_row_block(),
        }
    }

    fn go_to(&mut self, at: usize) {
        self.pinned = Some(at).filter(|at| at + 1 < self.derived.requests);
    }

    fn go_to_break(&mut self, mut among: impl Iterator<Item = usize>, inspected: &Inspected) {
        match among.find(|at| inspected.ledger.requests()[*at].cache_break.is_some()) {
            Some(at) => self.go_to(at),
            None => self.message = Some("There is no further cache break that way."),
        }
    }

    fn act(&mut self, action: Action, inspected: &Inspected) -> Option<Effect> {
        let (at, requests) = (inspected.at, self.derived.requests);
        let stride = (requests / 10).max(10);
        match action {
            Action::Close => return Some(Effect::Close),
            Action::Accept => return self.open(inspected),
            Action::Drop => return self.drop_or_restore(inspected),
            Action::ShowBody => return self.show_body(inspected, true),
            Action::ShowRawBody => return self.show_body(inspected, false),
            Action::ShowChanges => return self.show_changes(inspected),
            Action::EarlierRequest => self.go_to(at.saturating_sub(1)),
            Action::LaterRequest => self.go_to(at + 1),
            Action::MuchEarlier => self.go_to(at.saturating_sub(stride)),
            Action::MuchLater => self.go_to(at + stride),
            Action::EarlierBreak => self.go_to_break((0..at).rev(), inspected),
            Action::LaterBreak => self.go_to_break(at + 1..requests, inspected),
            Action::Costliest if self.focus == Focus::Blocks => self.focus = Focus::Findings,
            Action::Costliest => self.focus = Focus::Blocks,
            Action::Sort => {
                (self.order, self.focus, self.list) = (self.order.next(), Focus::Blocks, List::default());
                (self.derived.rows, self.derived.rows_are_current) = (Vec::new(), false);
            }
            _ if self.focus == Focus::Blocks => drop(self.list.on_action(action, self.derived.rows.len())),
            _ => drop(self.findings_list.on_action(action, self.derived.findings.len())),
        }
        None
    }

    fn open(&mut self, inspected: &Inspected) -> Option<Effect> {
        if let Some(block) = self.chosen_block() {
            let tag = inspected.ledger.tag(block);
            let text =
                inspected.ledger.text(tag).unwrap_or_else(|| "The log has lost this block's text.".into());
            return Some(Effect::open(Pager::text(&inspected.ledger.label(tag), &text)));
        }
        match (
            self.chosen_finding().map(|finding| finding.subject),
            self.derived.rows.get(self.list.selected),
        ) {
            (Some(FindingSubject::Breaks(at)), _) => {
                self.focus = Focus::Blocks;
                self.go_to(at);
            }
            (None, Some(ListRow::Group(group, _))) => {
                let origin = &self.derived.blocks.groups[*group].origin;
                if !self.opened.remove(origin) {
                    self.opened.insert(origin.clone());
                }
                self.derived.rows_are_current = false;
            }
            _ => {}
        }
        None
    }

    fn drop_or_restore(&mut self, inspected: &Inspected) -> Option<Effect> {
        if self.other_log.is_some() {
            return self.show_message("This log is only being read. Resume it to drop a result.");
        }
        let command = self
            .chosen_block()
            .and_then(|block| self.dropping.toggle(inspected.ledger.tag(block), inspected.ctx));
        command
            .map(Effect::Agent)
            .or_else(|| self.show_message("Only a tool result that is still in the context can be dropped."))
    }

    fn show_body(&mut self, inspected: &Inspected, indented: bool) -> Option<Effect> {
        let (log, request) = (inspected.path.to_owned(), inspected.ledger.requests().get(inspected.at)?.id);
        let title = format!(
            "Request {} as sent, {}",
            inspected.at + 1,
            if indented { "indented" } else { "byte for byte" }
        );
        Some(Effect::open(Loading::new(title, inspected.ctx, move || {
            let body = sent_body(&log, request)
                .context("No body was kept for this request. tiller keeps those that it sends itself.")?;
            let pretty = indented.then(|| serde_json::from_str::<serde_json::Value>(&body).ok()).flatten();
            Ok(pretty.map_or(body, |json| format!("{json:#}")))
        })))
    }

    fn show_changes(&mut self, inspected: &Inspected) -> Option<Effect> {
        let requests = inspected.ledger.requests();
        let diff = changes::changes(
            inspected.ledger,
            requests.get(..inspected.at)?.last(),
            requests.get(inspected.at)?,
        );
        if diff.is_empty() {
            return self.show_message("This request has the same blocks as the one before.");
        }
        Some(Effect::open(Pager::diff(&format!("What changed in request {}", inspected.at + 1), &diff)))
    }

    fn show_message(&mut self, message: &'static str) -> Option<Effect> {
        self.message = Some(message);
        None
    }
}

impl Pane for Inspector {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.with_inspected(ctx, |this, inspected| this.view(area, buf, inspected));
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        (self.message, self.key_was_pressed) = (None, true);
        let action = ctx.keys.action(&[Scope::Inspector, Scope::List], key);
        Vec::from_iter(
            action.and_then(|action| self.with_inspected(ctx, |this, inspected| this.act(action, inspected))),
        )
    }

    fn on_event(&mut self, event: &Event, _ctx: &Ctx) -> Vec<Effect> {
        match event {
            Event::Logged(entry) => match &entry.body {
                Body::Rewrite(rewrite) => self.dropping.on_change(Some(&rewrite.change)),
                Body::Reply(_) | Body::ToolResult(_) => self.dropping.on_change(None),
                _ => {}
            },
            Event::State(_) => self.dropping.on_change(None),
            _ => {}
        }
        Vec::new()
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        match (mouse.kind, self.timeline.request_at(mouse.column, mouse.row)) {
            (MouseEventKind::Down(_) | MouseEventKind::Drag(_), Some(at)) => self.go_to(at),
            (MouseEventKind::ScrollUp, _) => return self.on_key(KeyCode::Up.into(), ctx),
            (MouseEventKind::ScrollDown, _) => return self.on_key(KeyCode::Down.into(), ctx),
            _ => {}
        }
        Vec::new()
    }
}
