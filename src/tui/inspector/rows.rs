//! The rows of the inspector's lists.

use ratatui::text::{Line, Span};

use super::Inspected;
use super::blocks::{BlockFigures, Group, Order};
use super::dropping::Presence;
use crate::accounting::{Billed, Carried, Finding, FindingSubject};
use crate::session::{Origin, Tag};
use crate::text::{count, counted, dollars, one_line, percent, shorten};
use crate::tui::widgets::{Column, table_row};

pub(super) fn name_width(width: usize) -> usize {
    width.saturating_sub(37).max(20)
}

pub(super) fn columns(width: usize) -> [Column; 5] {
    let name = Column::left(name_width(width));
    [name, Column::right(8), Column::right(6), Column::right(9), Column::right(10)]
}

pub(super) fn figures(
    name: Line<'static>,
    tokens: u64,
    carried: Carried,
    request: &Billed,
    width: usize,
    inspected: &Inspected,
) -> Line<'static> {
    let each_more =
        request.carrying_rate().filter(|_| inspected.has_prices()).map(|rate| dollars(rate * tokens as f64));
    let cells = [
        name,
        count(tokens).into(),
        percent(tokens as f64, request.bill.usage.prompt_tokens() as f64).into(),
        inspected.amount(carried.usd, carried.tokens).into(),
        Span::styled(each_more.unwrap_or_default(), inspected.ctx.theme.muted).into(),
    ];
    table_row(&columns(width), cells, width)
}

pub(super) fn group_name(group: &Group, listed: usize, inspected: &Inspected) -> Line<'static> {
    let theme = &inspected.ctx.theme;
    let name = origin_name(&group.origin, inspected);
    let blocks = match group.items.len() {
        all if all == listed => String::new(),
        all if listed == 0 => format!("  {}", counted(all, "block")),
        all => format!("  top {listed} of {}", count(all as u64)),
    };
    Line::from(vec![name, Span::styled(blocks, theme.muted)])
}

pub(super) fn block_name(
    tag: &Tag,
    order: Order,
    now: Option<Presence>,
    width: usize,
    inspected: &Inspected,
) -> Line<'static> {
    let theme = &inspected.ctx.theme;
    if order == Order::Origin && *tag.name == *tag.origin.name() {
        return origin_name(&tag.origin, inspected).into();
    }
    let mut line = Line::from(match order {
        Order::Origin => Span::raw("  "),
        _ => Span::styled(format!("{:13}", one_line(tag.origin.name(), 12)), theme.origin(&tag.origin)),
    });
    line.extend(match (tag.left_out, now) {
        (None, Some(Presence::Dropped)) => Some(Span::styled("[dropped] ", theme.warning)),
        (Some(_), Some(Presence::Whole)) => Some(Span::styled("[restored] ", theme.success)),
        (Some(_), _) => Some(Span::styled("[stub] ", theme.muted)),
        (None, _) => None,
    });
    line.push_span(shorten(&inspected.ledger.label(tag), width.saturating_sub(line.width())));
    line
}

fn origin_name(origin: &Origin, inspected: &Inspected) -> Span<'static> {
    let theme = &inspected.ctx.theme;
    Span::styled(one_line(origin.name(), 40), theme.origin(origin).patch(theme.strong))
}

pub(super) fn history(item: &BlockFigures, inspected: &Inspected) -> String {
    let requests = counted(item.carried.requests, "request");
    match inspected.ledger.tag(item.block).left_out {
        Some(tokens) => format!("carried by {requests}, keeping out ~{} tokens", count(tokens)),
        None => format!("carried by {requests}"),
    }
}

pub(super) fn finding_name(finding: &Finding, width: usize, inspected: &Inspected) -> Line<'static> {
    let theme = &inspected.ctx.theme;
    let (mark, style) = match finding.subject {
        FindingSubject::Block(block) => {
            let origin = &inspected.ledger.tag(block).origin;
            (kind(origin), theme.origin(origin))
        }
        FindingSubject::Breaks(_) => ("cache", theme.error),
        FindingSubject::Output => ("output", theme.output),
        FindingSubject::Unrecorded => (kind(&Origin::Unrecorded), theme.muted),
    };
    Line::from(vec![
        Span::styled(format!("{mark:8}"), style),
        Span::raw(shorten(&finding.title, width.saturating_sub(8))),
    ])
}

/// What to call one block of an origin.
fn kind(origin: &Origin) -> &'static str {
    match origin {
        Origin::Tools => "schema",
        Origin::System => "system",
        Origin::Instructions | Origin::Skills => "file",
        Origin::Measure(_) => "measure",
        Origin::User => "prompt",
        Origin::Assistant | Origin::Reasoning => "reply",
        Origin::ToolResults => "result",
        Origin::Summary => "summary",
        Origin::Unrecorded => "other",
    }
}

pub(super) fn top_finding_line(finding: &Finding, width: usize, inspected: &Inspected) -> Line<'static> {
    let theme = &inspected.ctx.theme;
    let amount = inspected.amount(finding.usd, finding.tokens as f64);
    let figures = format!(" · ~{amount} · {} of the session", inspected.share_of_session(finding));
    let title = shorten(&finding.title, width.saturating_sub(figures.chars().count() + 10));
    Line::from(vec![
        Span::styled("Costliest ", theme.strong),
        Span::styled(title, theme.warning),
        Span::raw(figures),
    ])
}
