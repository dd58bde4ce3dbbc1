//! The inspector's third tab: what the next request will carry, and dropping several results at one price.

mod map;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::dropping::Presence;
use super::inspected::{Inspected, Outcome, Tab};
use crate::accounting::{Amount, BillPart};
use crate::report::Unit;
use crate::session::{EntryId, Origin, Tag};
use crate::text::{compact_count, counted, percent, shorten};
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::widgets::{
    Column, Hint, List, fitting, put, put_prose, ruled, table_row, take_bottom, take_top,
};
use map::Tile;

#[derive(Default)]
pub struct ContextTab {
    /// The version of the context, and the number of requests, that the blocks are of.
    made_for: Option<(usize, usize)>,
    /// In the order sent, with their tokens.
    blocks: Vec<(Tag, u64)>,
    /// Their places, largest first.
    by_size: Vec<usize>,
    marked: BTreeSet<EntryId>,
    list: List,
}

impl ContextTab {
    pub fn forget(&mut self) {
        self.made_for = None;
    }

    fn refresh(&mut self, inspected: &Inspected) {
        let ledger = inspected.ledger;
        let key = (inspected.dropping.version, ledger.requests().len());
        if self.made_for.replace(key) == Some(key) {
            return;
        }
        let was_on = self.chosen().and_then(|tag| tag.source);
        self.blocks = match ledger.requests().last().filter(|_| inspected.is_read_only()) {
            Some(last) => ledger
                .blocks_of(last)
                .into_iter()
                .map(|(block, tokens)| (ledger.tag(block).clone(), tokens))
                .collect(),
            None => (inspected.ctx.session.context.tags().into_iter())
                .map(|tag| (ledger.tokens_of(&tag), tag))
                .map(|(tokens, tag)| (tag, tokens))
                .collect(),
        };
        self.by_size = (0..self.blocks.len()).collect();
        self.by_size.sort_by_key(|at| Reverse(self.blocks[*at].1));
        let same = self.by_size.iter().position(|at| was_on.is_some() && self.blocks[*at].0.source == was_on);
        self.list.selected = same.unwrap_or(self.list.selected);
    }

    fn chosen(&self) -> Option<&Tag> {
        Some(&self.blocks[*self.by_size.get(self.list.selected)?].0)
    }

    /// The marked results, or else the chosen one.
    fn targets(&self) -> Vec<EntryId> {
        if self.marked.is_empty() {
            Vec::from_iter(self.chosen().and_then(Tag::result))
        } else {
            self.marked.iter().copied().collect()
        }
    }

    fn mark(&mut self) -> Outcome {
        let Some(result) = self.chosen().and_then(Tag::result) else {
            return Outcome::refusal("only a tool result can be dropped; /compact summarises the rest");
        };
        if !self.marked.remove(&result) {
            self.marked.insert(result);
        }
        Outcome::NOTHING
    }

    fn is_marked(&self, tag: &Tag) -> bool {
        tag.result().is_some_and(|result| self.marked.contains(&result))
    }

    /// The context's size, and what it is made of.
    fn heading(&self, width: usize, inspected: &Inspected) -> Line<'static> {
        let theme = &inspected.ctx.theme;
        let tokens = |part| {
            self.blocks
                .iter()
                .filter(|(tag, _)| BillPart::of(&tag.origin) == part)
                .map(|(_, tokens)| *tokens)
                .fold(0, u64::saturating_add)
        };
        let parts = BillPart::ALL.map(|part| (part, tokens(part)));
        let total = parts.iter().map(|(_, tokens)| *tokens).fold(0, u64::saturating_add);
        let name = if inspected.is_read_only() { "Last request" } else { "Context" };
        let title = Span::styled(format!("{name} {}", compact_count(total)), theme.title);
        let legend = parts.into_iter().filter(|(_, tokens)| *tokens > 0).map(|(part, tokens)| {
            let words = format!(" {} {}", part.name(), percent(tokens as f64, total as f64));
            Line::from(vec![
                Span::styled(if theme.has_colour() { "■" } else { "" }, theme.part(part)),
                Span::styled(words, theme.muted),
            ])
        });
        let legend = fitting(legend, width.saturating_sub(title.width() + 3), theme);
        ruled(title, legend, width, theme)
    }

    fn draw_list(&mut self, mut area: Rect, buf: &mut Buffer, inspected: &Inspected) {
        let (ctx, ledger, theme) = (inspected.ctx, inspected.ledger, &inspected.ctx.theme);
        let room = usize::from(area.width).saturating_sub(2 + 4 + 25);
        let name_width = (room * 13 / 20).min((room * 2 / 5).max(42));
        let bar_width = (room - name_width).min(64);
        let columns = [
            Column::left(3),
            Column::left(name_width),
            Column::left(bar_width),
            Column::right(7),
            Column::right(7),
            Column::right(7),
        ];
        let is_priced = inspected.unit() == Unit::Money;
        let titles = ["", "largest first", "", "tokens", "so far", if is_priced { "next" } else { "" }];
        let mut titles = table_row(&columns, titles, usize::MAX).style(theme.muted);
        titles.spans.insert(0, Span::raw("  "));
        put(buf, take_top(&mut area, 1, 1), 0, titles);

        let rate = ledger.requests().last().and_then(|last| last.carrying_rate()).unwrap_or_default();
        let size = |tokens: u64| Amount { usd: rate * tokens as f64, tokens: tokens as f64 };
        let so_far = |at: &usize| ledger.cost_of(&self.blocks[*at].0, inspected.spending);
        let largest = self.by_size.first().map(|at| size(self.blocks[*at].1));
        let (sizes, next) = (Unit::Tokens.scale(largest), Unit::Money.scale(largest));
        let costs = inspected.unit().scale(self.by_size.iter().take(50).map(so_far));
        let mut list = std::mem::take(&mut self.list);
        list.draw(area, buf, ctx, self.by_size.len(), |row, _| {
            let (tag, tokens) = &self.blocks[self.by_size[row]];
            let result = tag.result().filter(|_| !inspected.is_read_only());
            let mark = match result {
                Some(_) if self.is_marked(tag) => {
                    ctx.control(Span::styled("[×]", theme.warning), Click::Button(self.blocks.len() + row))
                }
                Some(_) => {
                    ctx.control(Span::styled("[ ]", theme.muted), Click::Button(self.blocks.len() + row))
                }
                None => Line::default(),
            };
            let is_dropped =
                result.and_then(|result| inspected.dropping.presence(result, ctx)) == Some(Presence::Dropped);
            let kind = match &tag.origin {
                _ if is_dropped || tag.left_out.is_some() => "[masked] ".to_owned(),
                Origin::ToolResults => String::new(),
                origin => format!("{}: ", origin.title()),
            };
            let label = shorten(&ledger.label(tag), name_width.saturating_sub(kind.len()));
            let cells = [
                mark,
                Line::from(vec![Span::styled(kind, theme.muted), Span::raw(label)]),
                theme.ink(BillPart::of(&tag.origin)).thin_bar(sizes.share(size(*tokens)), bar_width).into(),
                compact_count(*tokens).into(),
                costs.short(so_far(&self.by_size[row])).into(),
                Span::styled(if is_priced { next.short(size(*tokens)) } else { String::new() }, theme.muted)
                    .into(),
            ];
            table_row(&columns, cells, usize::MAX)
        });
        self.list = list;
    }
}

impl Tab for ContextTab {
    fn hints(&self, inspected: &Inspected) -> Vec<Hint<'static>> {
        let changes = [(Action::Mark, "mark"), (Action::Drop, "drop or restore")].into_iter();
        changes.filter(|_| !inspected.is_read_only()).chain([(Action::Accept, "open")]).collect()
    }

    fn draw(&mut self, mut area: Rect, buf: &mut Buffer, inspected: &Inspected) {
        self.refresh(inspected);
        let (ctx, width, height) = (inspected.ctx, usize::from(area.width), usize::from(area.height));
        put(buf, take_top(&mut area, 1, 1), 0, self.heading(width, inspected));
        let chosen = self.by_size.get(self.list.selected).copied();
        let tiles = self.blocks.iter().enumerate().map(|(at, (tag, tokens))| Tile {
            part: BillPart::of(&tag.origin),
            tokens: *tokens,
            is_chosen: Some(at) == chosen,
            is_marked: self.is_marked(tag),
        });
        let label = |at: usize| inspected.ledger.label(&self.blocks[at].0);
        map::draw(take_top(&mut area, (height / 3).min(14), 3), buf, ctx, &Vec::from_iter(tiles), label);
        take_top(&mut area, usize::from(height >= 24), 3);
        let mut foot = take_bottom(&mut area, if inspected.is_read_only() { 0 } else { 3 }, 3);
        self.draw_list(area, buf, inspected);

        let title = if self.marked.is_empty() {
            "Dropping".to_owned()
        } else {
            format!("{} marked", counted(self.marked.len(), "result"))
        };
        put(
            buf,
            take_top(&mut foot, 1, 1),
            0,
            ruled(Span::styled(title, ctx.theme.title), "", width, &ctx.theme),
        );
        let text = match (!foot.is_empty()).then(|| inspected.dropping.offer(&self.targets(), ctx)).flatten()
        {
            Some(offer) => (format!("{} {offer}", ctx.keys.label(Action::Drop)), ctx.theme.accent),
            None => (
                "Mark tool results to drop them together: the cache is then lost only once.".to_owned(),
                ctx.theme.muted,
            ),
        };
        put_prose(buf, foot, &[text]);
    }

    fn act(&mut self, action: Action, inspected: &Inspected) -> Outcome {
        self.refresh(inspected);
        match action {
            Action::Accept => self.chosen().map_or(Outcome::NOTHING, |tag| inspected.open(tag)),
            Action::Mark if !inspected.is_read_only() => self.mark(),
            Action::Drop => {
                let targets = self.targets();
                self.marked.clear();
                inspected.drop_or_restore(&targets)
            }
            _ => {
                self.list.on_action(action, self.by_size.len());
                Outcome::NOTHING
            }
        }
    }

    fn on_mouse(&mut self, mouse: MouseEvent, inspected: &Inspected) -> Outcome {
        let was_on = self.list.selected;
        match inspected.ctx.clicked(mouse) {
            // The buttons after the map's tiles are the rows' boxes.
            Some(Click::Button(button)) if button >= self.blocks.len() => {
                self.list.selected = button - self.blocks.len();
                return self.mark();
            }
            Some(Click::Button(tile)) => {
                self.list.selected = self.by_size.iter().position(|at| *at == tile).unwrap_or(was_on)
            }
            _ if self.list.on_mouse(mouse, inspected.ctx) && self.list.selected == was_on => {
                return self.act(Action::Accept, inspected);
            }
            _ => {}
        }
        Outcome::NOTHING
    }
}
