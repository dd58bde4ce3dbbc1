//! A request's blocks as a table, with a bar in each row.

use ratatui::text::{Line, Span};

use super::blocks::{BlockFigures, Blocks, Group, ListRow, Order};
use crate::accounting::{Amount, BillPart, Billed};
use crate::report::{Scale, Unit};
use crate::session::{Origin, Tag};
use crate::text::{count, counted, one_line, percent, shorten};
use crate::tui::controls::Click;
use crate::tui::inspector::dropping::Presence;
use crate::tui::inspector::inspected::Inspected;
use crate::tui::keys::Action;
use crate::tui::widgets::{Column, table_row};

/// Of the four columns of figures, with the gaps between all.
const FIGURES_WIDTH: usize = 32;

pub struct Table<'a> {
    request: &'a Billed,
    blocks: &'a Blocks,
    order: Order,
    name_width: usize,
    bar_width: usize,
    so_far: Scale,
    next: Scale,
    inspected: &'a Inspected<'a>,
}

impl<'a> Table<'a> {
    pub fn new(
        request: &'a Billed,
        blocks: &'a Blocks,
        order: Order,
        width: usize,
        inspected: &'a Inspected<'a>,
    ) -> Self {
        let room = width.saturating_sub(FIGURES_WIDTH);
        let name_width = (room * 7 / 10).clamp(20, (room * 2 / 5).max(42));
        let so_far = inspected.unit().scale(blocks.groups.iter().map(|group| group.carried.own()));
        let next = Unit::Money.scale(blocks.groups.iter().map(|group| next_cost(request, group.tokens)));
        let bar_width = room.saturating_sub(name_width).min(64);
        Self { request, blocks, order, name_width, bar_width, so_far, next, inspected }
    }

    fn row(&self, cells: [Line<'static>; 6]) -> Line<'static> {
        let [name, bar] = [self.name_width, self.bar_width].map(Column::left);
        let columns = [name, bar, Column::right(8), Column::right(5), Column::right(7), Column::right(7)];
        table_row(&columns, cells, usize::MAX)
    }

    /// A click on them sorts otherwise.
    pub fn titles(&self) -> Line<'static> {
        let (ctx, order) = (self.inspected.ctx, self.order);
        let title = |text: &str, is_sorted: bool| match is_sorted {
            true => Span::styled(format!("▾{text}"), ctx.theme.strong).into(),
            false => Span::styled(text.to_owned(), ctx.theme.muted).into(),
        };
        let mut name: Line = match order {
            Order::Origin => title("by kind", true),
            Order::Sent => title("as sent", true),
            Order::Tokens | Order::Cost => title("block", false),
        };
        name.push_span(Span::styled(format!("  {}", ctx.keys.label(Action::Sort)), ctx.theme.key));
        name.push_span(Span::styled(" sorts", ctx.theme.muted));
        let mut line = self.row([
            name,
            Line::default(),
            title("tokens", order == Order::Tokens),
            title("share", false),
            title("so far", order == Order::Cost),
            title(if self.so_far.unit == Unit::Money { "next" } else { "" }, false),
        ]);
        line.spans.insert(0, Span::raw("  "));
        ctx.control(line, Click::Key(Action::Sort))
    }

    pub fn line(&self, row: ListRow) -> Line<'static> {
        let theme = &self.inspected.ctx.theme;
        let (name, origin, tokens, carried) = match row {
            ListRow::Group(group, listed) => {
                let group = &self.blocks.groups[group];
                (self.group_name(group, listed), &group.origin, group.tokens, group.carried)
            }
            ListRow::Block(BlockFigures { block, tokens, carried }) => {
                let tag = self.inspected.ledger.tag(block);
                (self.block_name(tag), &tag.origin, tokens, carried)
            }
        };
        let is_heading = self.order == Order::Origin && matches!(row, ListRow::Group(..));
        let largest = match self.order {
            Order::Origin => self.blocks.groups.first().map(|group| group.tokens),
            _ => self.blocks.groups.iter().flat_map(|group| &group.items).map(|item| item.tokens).max(),
        };
        let (ink, share) =
            (theme.ink(BillPart::of(origin)), tokens as f64 / largest.unwrap_or(1).max(1) as f64);
        let next = if self.so_far.unit == Unit::Money {
            self.next.short(next_cost(self.request, tokens))
        } else {
            String::new()
        };
        self.row([
            name,
            if is_heading { ink.bar(share, self.bar_width) } else { ink.thin_bar(share, self.bar_width) }
                .into(),
            count(tokens).into(),
            Span::styled(percent(tokens as f64, self.request.bill.usage.prompt_tokens() as f64), theme.muted)
                .into(),
            self.so_far.short(carried.own()).into(),
            Span::styled(next, theme.muted).into(),
        ])
    }

    fn group_name(&self, group: &Group, listed: usize) -> Line<'static> {
        let theme = &self.inspected.ctx.theme;
        let blocks = match group.items.len() {
            all if all == listed => String::new(),
            all if listed == 0 => format!("  {}", counted(all, "block")),
            all => format!("  top {listed} of {}", count(all as u64)),
        };
        Line::from(vec![Span::styled(group.origin.title(), theme.strong), Span::styled(blocks, theme.muted)])
    }

    fn block_name(&self, tag: &Tag) -> Line<'static> {
        let (inspected, theme) = (self.inspected, &self.inspected.ctx.theme);
        let mut line = Line::from(match (self.order, &tag.origin) {
            (Order::Origin, origin) if *tag.name == *origin.name() => {
                Span::styled(format!("{} ", origin.title()), theme.strong)
            }
            (Order::Origin, _) => Span::raw("  "),
            (_, Origin::ToolResults) => Span::default(),
            (_, origin) => Span::styled(format!("{}: ", origin.title()), theme.muted),
        });
        let result = tag.result().filter(|_| !inspected.is_read_only());
        line.extend(
            match (tag.left_out, result.and_then(|result| inspected.dropping.presence(result, inspected.ctx)))
            {
                (None, Some(Presence::Dropped)) => Some(Span::styled("[dropped] ", theme.warning)),
                (Some(_), Some(Presence::Whole)) => Some(Span::styled("[restored] ", theme.success)),
                (Some(_), _) => Some(Span::styled("[masked] ", theme.muted)),
                (None, _) => None,
            },
        );
        line.push_span(shorten(&inspected.ledger.label(tag), self.name_width.saturating_sub(line.width())));
        line
    }
}

/// What these tokens add to a further request like this one.
fn next_cost(request: &Billed, tokens: u64) -> Amount {
    Amount { usd: request.carrying_rate().unwrap_or_default() * tokens as f64, tokens: tokens as f64 }
}

pub fn history(item: &BlockFigures, inspected: &Inspected) -> String {
    let (tag, times) = (inspected.ledger.tag(item.block), counted(item.carried.requests, "time"));
    let kept_out =
        tag.left_out.map(|tokens| format!(", keeping out ~{} tokens", count(tokens))).unwrap_or_default();
    format!("{}: sent {times}{kept_out}", one_line(&inspected.ledger.label(tag), 32))
}
