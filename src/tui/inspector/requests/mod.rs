//! The inspector's second tab: one request, block by block.

mod blocks;
mod changes;
mod rows;
mod summary;

use std::collections::HashSet;

use anyhow::Context;
use crossterm::event::{MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::inspected::{Inspected, Outcome, Tab};
use crate::accounting::{Billed, BlockId};
use crate::report::cost_of;
use crate::session::{Origin, sent_body};
use crate::tui::keys::Action;
use crate::tui::pager::{Loading, Pager};
use crate::tui::pane::Effect;
use crate::tui::timeline::Timeline;
use crate::tui::widgets::{Hint, List, put, put_prose, ruled, take_bottom, take_top};
use blocks::{Blocks, ListRow, Order};
use rows::{Table, history};

#[derive(Default)]
pub struct RequestsTab {
    order: Order,
    opened: HashSet<Origin>,
    list: List,
    timeline: Timeline,
    /// With the place of its request, and the number of requests then.
    blocks: (Option<(usize, usize)>, Blocks),
    /// With the height that they were made for.
    rows: (Option<usize>, Vec<ListRow>),
}

impl RequestsTab {
    pub fn forget(&mut self) {
        self.blocks.0 = None;
    }

    fn refresh(&mut self, request: &Billed, height: usize, inspected: &Inspected) {
        let (key, was_on) = (Some((inspected.at(), inspected.ledger.requests().len())), self.chosen_block());
        if self.blocks.0 != key {
            (self.blocks, self.rows.0) =
                ((key, Blocks::of(request, inspected.ledger, inspected.spending)), None);
        }
        if self.rows.0 != Some(height) {
            let rows = self.blocks.1.rows(self.order, &self.opened, height);
            let same =
                rows.iter().position(|row| matches!(row, ListRow::Block(item) if Some(item.block) == was_on));
            self.list.selected = same.unwrap_or(self.list.selected).min(rows.len().saturating_sub(1));
            self.rows = (Some(height), rows);
        }
    }

    fn chosen_block(&self) -> Option<BlockId> {
        match self.rows.1.get(self.list.selected)? {
            ListRow::Block(item) => Some(item.block),
            ListRow::Group(..) => None,
        }
    }

    fn open(&mut self, inspected: &Inspected) -> Outcome {
        match self.rows.1.get(self.list.selected) {
            Some(ListRow::Block(item)) => return inspected.open(inspected.ledger.tag(item.block)),
            Some(ListRow::Group(group, _)) => {
                let origin = &self.blocks.1.groups[*group].origin;
                if !self.opened.remove(origin) {
                    self.opened.insert(origin.clone());
                }
                self.rows.0 = None;
            }
            None => {}
        }
        Outcome::NOTHING
    }

    /// What the chosen row has cost, and what to do about it.
    fn draw_detail(&self, mut area: Rect, buf: &mut Buffer, request: &Billed, inspected: &Inspected) {
        let (ledger, ctx) = (inspected.ledger, inspected.ctx);
        let phrasebook = inspected.phrasebook();
        let on_origin =
            |origin: &Origin| phrasebook.map_or_else(|| origin.advice(), |book| book.on_origin(origin));
        let (about, advice) = match (self.rows.1.get(self.list.selected), request.miss()) {
            (Some(ListRow::Block(item)), _) => {
                (history(item, inspected), on_origin(&ledger.tag(item.block).origin))
            }
            (Some(_), Some(miss)) if self.list.selected == 0 => (
                "About the miss".to_owned(),
                phrasebook.map_or(miss.advice(), |book| book.on_miss(miss)).to_owned(),
            ),
            (Some(ListRow::Group(group, _)), _) => {
                let origin = &self.blocks.1.groups[*group].origin;
                (origin.title().to_owned(), on_origin(origin))
            }
            (None, _) => return,
        };
        let result = self
            .chosen_block()
            .filter(|_| !inspected.is_read_only())
            .and_then(|block| ledger.tag(block).result());
        let text = match result.and_then(|result| inspected.dropping.offer(&[result], ctx)) {
            Some(offer) => (format!("{} {offer}", ctx.keys.label(Action::Drop)), ctx.theme.accent),
            None => (advice, Style::new()),
        };
        let title = ruled(Span::styled(about, ctx.theme.title), "", area.width.into(), &ctx.theme);
        put(buf, take_top(&mut area, 1, 1), 0, title);
        put_prose(buf, area, &[text]);
    }
}

fn show_body(request: &Billed, indented: bool, inspected: &Inspected) -> Effect {
    let (log, request) = (inspected.path().to_owned(), request.id);
    let form = if indented { "indented" } else { "byte for byte" };
    let title = format!("Request {} as sent, {form}", inspected.at() + 1);
    Effect::open(Loading::new(title, inspected.ctx, move || {
        let body = sent_body(&log, request)
            .context("No body was kept for this request. tiller keeps those that it sends itself.")?;
        let pretty = indented.then(|| serde_json::from_str::<serde_json::Value>(&body).ok()).flatten();
        Ok(pretty.map_or(body, |json| format!("{json:#}")))
    }))
}

fn show_changes(request: &Billed, inspected: &Inspected) -> Outcome {
    let diff =
        changes::changes(inspected.ledger, inspected.ledger.requests()[..inspected.at()].last(), request);
    if diff.is_empty() {
        return Outcome::refusal("this request has the same blocks as the one before");
    }
    Effect::open(Pager::diff(&format!("What changed in request {}", inspected.at() + 1), &diff)).into()
}

impl Tab for RequestsTab {
    fn hints(&self, inspected: &Inspected) -> Vec<Hint<'static>> {
        let mut hints = vec![
            (Action::EarlierRequest, ""),
            (Action::LaterRequest, "request"),
            (Action::Accept, "open"),
            (Action::Drop, "drop"),
            (Action::ShowBody, "body"),
            (Action::ShowChanges, "changes"),
        ];
        hints.retain(|(action, _)| *action != Action::Drop || !inspected.is_read_only());
        hints
    }

    fn draw(&mut self, mut area: Rect, buf: &mut Buffer, inspected: &Inspected) {
        let (requests, theme) = (inspected.ledger.requests(), &inspected.ctx.theme);
        let Some(request) = requests.get(inspected.at()) else { return };
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let chart = take_top(&mut area, if height < 14 { 0 } else { (height / 6).min(8) }, 0);
        self.timeline = Timeline::new(0..requests.len(), chart);
        let columns = self.timeline.by_part(requests, cost_of, inspected.unit(), theme);
        let mut lines = columns.rows(usize::from(chart.height).saturating_sub(1), columns.tallest());
        lines.push(self.timeline.marks(requests, Some(inspected.at()), theme));
        for (row, line) in lines.into_iter().enumerate() {
            put(buf, chart, row, line);
        }

        let detail = take_bottom(&mut area, (height / 6).min(3), 3);
        let mut lines = summary::lines(request, width, inspected);
        lines.truncate(usize::from(area.height / 3));
        lines.extend((height >= 30).then(Default::default));
        let head = take_top(&mut area, lines.len() + 1, 1);
        self.refresh(request, area.height.into(), inspected);
        let table = Table::new(request, &self.blocks.1, self.order, width.saturating_sub(2), inspected);
        lines.push(table.titles());
        for (row, line) in lines.into_iter().enumerate() {
            put(buf, head, row, line);
        }
        self.list.draw(area, buf, inspected.ctx, self.rows.1.len(), |at, _| table.line(self.rows.1[at]));
        self.draw_detail(detail, buf, request, inspected);
    }

    fn act(&mut self, action: Action, inspected: &Inspected) -> Outcome {
        let Some(request) = inspected.ledger.requests().get(inspected.at()) else { return Outcome::NOTHING };
        // Keys can come faster than frames.
        self.refresh(request, self.rows.0.unwrap_or(20), inspected);
        match action {
            Action::Accept => return self.open(inspected),
            Action::Drop => {
                let result = self.chosen_block().and_then(|block| inspected.ledger.tag(block).result());
                return inspected.drop_or_restore(result.as_slice());
            }
            Action::ShowBody => return show_body(request, true, inspected).into(),
            Action::ShowRawBody => return show_body(request, false, inspected).into(),
            Action::ShowChanges => return show_changes(request, inspected),
            Action::Sort => {
                (self.order, self.list, self.rows) = (self.order.next(), List::default(), Default::default())
            }
            _ => _ = self.list.on_action(action, self.rows.1.len()),
        }
        Outcome::NOTHING
    }

    fn on_mouse(&mut self, mouse: MouseEvent, inspected: &Inspected) -> Outcome {
        let (place, was_on) = (Position::new(mouse.column, mouse.row), self.list.selected);
        match (mouse.kind, self.timeline.request_at(place, inspected.ledger.requests())) {
            (MouseEventKind::Down(_) | MouseEventKind::Drag(_), Some(request)) => inspected.point_at(request),
            _ if self.list.on_mouse(mouse, inspected.ctx)
                && (self.list.selected == was_on || self.chosen_block().is_none()) =>
            {
                self.open(inspected)
            }
            _ => Outcome::NOTHING,
        }
    }
}
