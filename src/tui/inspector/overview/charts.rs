//! The overview's two charts, cost and context, with what is chosen lit in both.

use std::collections::HashSet;
use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::accounting::{Amount, BillPart, Billed, Group, Saving, Split, Subject};
use crate::report::{Unit, chart_title, context_of, cost_of};
use crate::session::Purpose;
use crate::text::{compact_count, count};
use crate::tui::inspector::inspected::Inspected;
use crate::tui::inspector::split_list::Row;
use crate::tui::theme::Theme;
use crate::tui::timeline::Timeline;
use crate::tui::widgets::{Columns, Ink, fitting, put, ruled, take_top};

/// For the scale, left of the columns.
const AXIS: u16 = 8;

pub enum Lit<'a> {
    Row(Row),
    Replay(&'a Saving),
}

#[derive(Default)]
pub struct Charts {
    pub timeline: Timeline,
    /// Kept, with the row and the bill that it is of.
    portion: Option<((Row, Amount), Portion)>,
}

/// Of each request, what belongs to one row of the split.
struct Portion {
    part: BillPart,
    cost: Vec<Amount>,
    context: Vec<u64>,
}

impl Portion {
    fn of(row: Row, split: &Split, inspected: &Inspected) -> Self {
        let (ledger, requests) = (inspected.ledger, inspected.ledger.requests());
        let (part, groups, block): (_, &[Group], _) = match row {
            Row::Part(part) => (part, &[], None),
            Row::Group(part, at) => (part, &split.groups(part)[at..=at], None),
            Row::Rest(part, from) => (part, &split.groups(part)[from..], None),
            Row::Block(part, block) => (part, &[], Some(block)),
        };
        if matches!(row, Row::Part(_)) || part == BillPart::Subagents {
            let context = |request| context_of(std::slice::from_ref(request))[part].tokens as u64;
            let cost = requests.iter().map(|request| request.shares[part]).collect();
            return Self { part, cost, context: requests.iter().map(context).collect() };
        }
        let blocks: HashSet<_> =
            groups.iter().flat_map(|group| group.blocks.iter().copied()).chain(block).collect();
        let (mut cost, context): (Vec<Amount>, _) =
            ledger.by_request(|block| blocks.contains(&block)).into_iter().unzip();
        for (cost, request) in cost.iter_mut().zip(requests) {
            *cost += groups.iter().map(|group| apart_from_blocks(group, request)).sum();
        }
        Self { part, cost, context }
    }
}

fn apart_from_blocks(group: &Group, request: &Billed) -> Amount {
    match group.subject {
        Subject::Writing if request.purpose != Purpose::Compaction => Amount::of_output(&request.bill),
        Subject::Misses(_) if request.miss().is_some_and(|miss| miss.title() == group.name) => {
            request.shares[BillPart::CacheMisses]
        }
        _ => Amount::default(),
    }
}

impl Charts {
    pub fn draw(
        &mut self,
        mut area: Rect,
        buf: &mut Buffer,
        split: &Split,
        lit: Option<Lit>,
        inspected: &Inspected,
    ) {
        let (requests, theme, unit) = (inspected.ledger.requests(), &inspected.ctx.theme, inspected.unit());
        self.timeline = Timeline::default();
        if area.height < 4 || area.width < 2 * AXIS {
            return;
        }
        let (width, room) = (usize::from(area.width), usize::from(area.height));
        let columns = Rect { x: area.x + AXIS, width: area.width - AXIS, ..area };
        self.timeline = Timeline::new(0..requests.len(), columns);
        let title =
            Line::from(Span::styled(chart_title(self.timeline.requests_a_column(), unit), theme.title));
        let (cost, context) = match lit {
            Some(Lit::Row(row)) => self.lit(row, split, inspected),
            _ => (
                self.timeline.by_part(requests, cost_of, unit, theme),
                self.timeline.by_part(requests, context_of, Unit::Tokens, theme),
            ),
        };
        let (cost, note) = match lit {
            Some(Lit::Replay(saving)) => self.replayed(saving, requests, theme),
            _ => (cost, request_note(inspected)),
        };
        put(buf, take_top(&mut area, 1, 0), 0, ruled(title, note, width, theme));

        let has_turns = room >= 6;
        let has_marks = has_turns || inspected.pinned.is_some();
        let rows = room - 1 - usize::from(has_marks) - usize::from(has_turns);
        let context_rows = if rows >= 8 { ((rows - 1) * 2 / 5).min(9) } else { 0 };
        let cost_rows = (rows - context_rows - usize::from(context_rows > 0)).min(16);
        let axis = |label: &str, edge: &str| Span::styled(format!("{label:>6} {edge}"), theme.muted);
        let labelled = |label: Span<'static>, mut line: Line<'static>| {
            line.spans.insert(0, label);
            line
        };
        let scaled = |columns: &Columns, rows: usize, unit: Unit| {
            let top = columns.tallest();
            let label = |row| if row == 0 { axis(&unit.show(top), "┤") } else { axis("", "│") };
            Vec::from_iter(
                columns.rows(rows, top).into_iter().enumerate().map(|(row, line)| labelled(label(row), line)),
            )
        };
        let mut lines = scaled(&cost, cost_rows, unit);
        let has_misses = requests.iter().any(|request| request.miss().is_some());
        let marks = self.timeline.marks(requests, inspected.pinned, theme);
        lines.extend(has_marks.then(|| labelled(axis(if has_misses { "misses" } else { "" }, " "), marks)));
        if context_rows > 0 {
            lines.push(ruled(Span::styled("Context", theme.title), context_note(inspected), width, theme));
            lines.extend(scaled(&context, context_rows, Unit::Tokens));
        }
        lines.extend(has_turns.then(|| labelled(axis("turn", " "), self.timeline.turns(requests, theme))));
        for (row, line) in lines.into_iter().enumerate() {
            put(buf, area, row, line);
        }
    }

    /// The cost and the context, with a row's share in its colour and the rest faint.
    fn lit(&mut self, row: Row, split: &Split, inspected: &Inspected) -> (Columns, Columns) {
        let (requests, theme, unit) = (inspected.ledger.requests(), &inspected.ctx.theme, inspected.unit());
        let key = (row, split.shares.total());
        self.portion.take_if(|(known, _)| *known != key);
        let (_, portion) = self.portion.get_or_insert_with(|| (key, Portion::of(row, split, inspected)));
        // "All else" is grey itself.
        let style = if portion.part == BillPart::Other { theme.strong } else { theme.part(portion.part) };
        let inks = vec![Ink { style, fill: "█" }, theme.faint_ink()];
        let cost = self.timeline.columns(inks.clone(), |stretch| {
            let own = unit.value(portion.cost[stretch.clone()].iter().copied().sum());
            vec![own, (unit.value(cost_of(&requests[stretch]).total()) - own).max(0.0)]
        });
        let context = self.timeline.columns(inks, |stretch| {
            let size = |at: &usize| requests[*at].bill.usage.prompt_tokens();
            let largest = stretch.max_by_key(size).unwrap_or_default();
            vec![
                portion.context[largest] as f64,
                size(&largest).saturating_sub(portion.context[largest]) as f64,
            ]
        });
        (Columns { is_about_first: true, ..cost }, Columns { is_about_first: true, ..context })
    }

    /// The replayed bill over the real one, and its legend.
    fn replayed(&self, saving: &Saving, requests: &[Billed], theme: &Theme) -> (Columns, Line<'static>) {
        let inks = [
            Ink { style: theme.warning, fill: "█" },
            theme.faint_ink(),
            Ink { style: theme.error, fill: "▓" },
        ];
        let values = |stretch: Range<usize>| {
            let real: f64 = requests[stretch.clone()].iter().map(|request| request.shares.total().usd).sum();
            // The replay leaves sub-agents as they were, and knows nothing of requests that came after it.
            let saved =
                stretch.filter_map(|at| Some(requests[at].bill.cost_usd? - saving.by_request.get(at)?));
            let saved: f64 = saved.sum();
            vec![real - saved.max(0.0), saved.max(0.0), (-saved).max(0.0)]
        };
        let names = inks.iter().zip(["replayed", "saved", "added"]);
        let legend = names.map(|(ink, name)| {
            Line::from(vec![Span::styled(ink.fill, ink.style), Span::styled(format!(" {name}"), theme.muted)])
        });
        (
            Columns { is_about_first: true, ..self.timeline.columns(inks.into(), values) },
            fitting(legend, usize::MAX, theme),
        )
    }
}

/// Of the request that the user has stepped to.
fn request_note(inspected: &Inspected) -> Line<'static> {
    let Some((at, request)) =
        inspected.pinned.and_then(|at| Some((at, inspected.ledger.requests().get(at)?)))
    else {
        return Line::default();
    };
    let cost = inspected.unit().spell(request.shares.total());
    let miss = request.miss().map(|miss| format!(" · {}", miss.title().to_lowercase())).unwrap_or_default();
    format!("▲ request {} · {cost}{miss}", count(at as u64 + 1)).into()
}

fn context_note(inspected: &Inspected) -> Line<'static> {
    let request = inspected.ledger.requests().get(inspected.at());
    let size = compact_count(request.map_or(0, |request| request.bill.usage.prompt_tokens()));
    let when = if inspected.pinned.is_some() { "▲" } else { "last" };
    Span::styled(format!("{when} {size} tokens"), inspected.ctx.theme.muted).into()
}
