//! The rows of the tool calls, as a ledger with a bar and a cost in each.

use std::ops::Range;
use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::sheet::{Absence, Cost, Sheet};
use super::state_mark;
use crate::report::{Scale, Unit};
use crate::text::{compact_count, counted, duration, one_line, shorten};
use crate::transcript::{CallRecord, CallState};
use crate::tui::pane::Ctx;
use crate::tui::widgets::{Column, table_row};

/// From this width on, a row has room for the call's time.
const TIMED_FROM: usize = 70;
const FIGURE_WIDTH: usize = 6;

#[derive(Clone, PartialEq, Eq)]
pub enum Row {
    /// One turn or several, by their places in the sheet.
    Turns {
        turns: Range<usize>,
        is_open: bool,
    },
    Call(usize),
    /// A call, and one that its script made.
    ScriptCall(usize, usize),
}

impl Row {
    /// A call's own row, and those of the latest calls that its script made.
    pub fn of_call(call: usize, latest: usize, ctx: &Ctx) -> impl DoubleEndedIterator<Item = Self> + use<> {
        let made = ctx.session.transcript.calls().get(call).map_or(0, CallRecord::script_call_count);
        [Self::Call(call)]
            .into_iter()
            .chain((made.saturating_sub(latest)..made).map(move |at| Self::ScriptCall(call, at)))
    }

    fn calls(&self, sheet: &Sheet) -> Range<usize> {
        match self {
            Self::Turns { turns, .. } => {
                sheet.turns[turns.start].calls.start..sheet.turns[turns.end - 1].calls.end
            }
            Self::Call(call) => *call..call + 1,
            Self::ScriptCall(..) => 0..0,
        }
    }
}

/// What the rows of one list share.
pub struct Rows<'a> {
    sheet: &'a Sheet,
    /// The bars leave out open turns, whose calls would be lost beside them.
    bars: Scale,
    figures: Scale,
    ctx: &'a Ctx<'a>,
}

impl<'a> Rows<'a> {
    pub fn new(sheet: &'a Sheet, rows: &[Row], ctx: &'a Ctx<'a>) -> Self {
        let unit = Unit::of_bill(ctx.session.ledger.shares().total());
        let cost = |row: &Row| sheet.cost(row.calls(sheet)).total();
        let with_bars = rows.iter().filter(|row| !matches!(row, Row::Turns { is_open: true, .. }));
        Self { sheet, bars: unit.scale(with_bars.map(cost)), figures: unit.scale(rows.iter().map(cost)), ctx }
    }

    /// For the right end of a heading.
    pub fn column_names(ctx: &Ctx) -> Span<'static> {
        Span::styled("size · so far", ctx.theme.muted)
    }

    pub fn line(&self, row: &Row, width: usize) -> Line<'static> {
        let (theme, calls) = (&self.ctx.theme, self.ctx.session.transcript.calls());
        let (bar_width, time_width) = ((width / 7).min(24), if width >= TIMED_FROM { 7 } else { 0 });
        let cost = self.sheet.cost(row.calls(self.sheet));
        let [mut bar, mut tokens, mut amount] = self.figures(cost, bar_width);
        if matches!(row, Row::Turns { is_open: true, .. }) {
            bar = Span::default();
        }
        // A narrow pane gives a name the room of a bar that is too small to show.
        let bar_width = if time_width == 0 && bar.content.trim().is_empty() { 0 } else { bar_width };
        let name_width = width.saturating_sub(bar_width + time_width + 2 * FIGURE_WIDTH + 3);
        let (name, ms) = match row {
            Row::Turns { turns, is_open } => {
                (self.turns_name(turns, *is_open, row.calls(self.sheet).len(), name_width), None)
            }
            Row::Call(call) => {
                let Some(call) = calls.get(*call) else { return Line::default() };
                let subagent = self.ctx.session.ledger.subagents().of_call(call.id());
                if let Some(absence) = self.sheet.absence(call) {
                    tokens =
                        Span::styled(if absence == Absence::Masked { "masked" } else { "gone" }, theme.muted);
                }
                let name = subagent.map_or(call.name(), |one| &one.name);
                let name = self.call_name("", call.state, name, call.summary(), name_width);
                (name, call.result().map(|result| result.duration_ms))
            }
            Row::ScriptCall(call, at) => {
                let Some(made) = calls.get(*call).and_then(|call| call.script_call(*at)) else {
                    return Line::default();
                };
                // In brackets, since they never entered the context.
                (tokens, amount) =
                    (Span::styled(format!("({})", compact_count(made.tokens)), theme.muted), Span::default());
                let state = if made.is_error { CallState::Failed } else { CallState::Done };
                let name = self.call_name(
                    "  ",
                    state,
                    made.name.trim_start_matches("mcp__"),
                    &made.arguments,
                    name_width,
                );
                (name, Some(made.duration_ms))
            }
        };
        let mut line = table_row(&[Column::left(name_width)], [name], width);
        if time_width > 0 {
            let time = ms.map(|ms| duration(Duration::from_millis(ms))).unwrap_or_default();
            line.push_span(Span::styled(format!("{time:>time_width$}"), theme.muted));
        }
        let columns = [
            Column::left(0),
            Column::left(bar_width),
            Column::right(FIGURE_WIDTH),
            Column::right(FIGURE_WIDTH),
        ];
        line.extend(table_row(&columns, [Span::default(), bar, tokens, amount], width));
        line
    }

    fn figures(&self, cost: Cost, bar_width: usize) -> [Span<'static>; 3] {
        let theme = &self.ctx.theme;
        let tokens = if cost.tokens > 0 { compact_count(cost.tokens) } else { String::new() };
        let amount = if self.figures.share(cost.total()) > 0.0 {
            self.figures.short(cost.total())
        } else {
            String::new()
        };
        let is_small = amount.starts_with('<');
        [
            theme.ink(cost.part()).thin_bar(self.bars.share(cost.total()), bar_width),
            Span::styled(tokens, theme.muted),
            Span::styled(amount, if is_small { theme.muted } else { Style::new() }),
        ]
    }

    fn turns_name(&self, turns: &Range<usize>, is_open: bool, calls: usize, width: usize) -> Line<'static> {
        let theme = &self.ctx.theme;
        let [first, last] = [turns.start, turns.end - 1].map(|at| self.sheet.turns[at].number);
        let name = if first == last { format!("turn {first}") } else { format!("turns {first}-{last}") };
        let forms = [
            format!(" · {}", counted(calls, "call")),
            format!(" {}", counted(calls, "call")),
            format!(" × {calls}"),
        ];
        let calls =
            forms.into_iter().find(|form| name.len() + form.chars().count() + 2 <= width).unwrap_or_default();
        Line::from(vec![
            Span::styled(if is_open { "▾ " } else { "▸ " }, theme.muted),
            Span::styled(name, if is_open { theme.strong } else { Style::new() }),
            Span::styled(calls, theme.muted),
        ])
    }

    fn call_name(
        &self,
        indent: &'static str,
        state: CallState,
        name: &str,
        summary: &str,
        width: usize,
    ) -> Line<'static> {
        let (ctx, (mark, role)) = (self.ctx, state_mark(state));
        // A watched call may never end, if its agent was killed, and a spinner would keep the screen busy.
        let mark =
            if state == CallState::Running && ctx.session.watched.is_none() { ctx.spinner() } else { mark };
        let mut line = Line::from(vec![
            Span::raw(indent),
            Span::styled(mark, role.style(&ctx.theme)),
            Span::styled(format!(" {} ", one_line(name, width)), ctx.theme.muted),
        ]);
        let room = width.saturating_sub(line.width());
        // In a narrow pane, a file's name says more than the dots for its folder.
        let short = shorten(summary, room + 2);
        let name = short.strip_prefix("…/").filter(|name| !name.contains('/'));
        line.push_span(name.map_or_else(|| shorten(summary, room), |name| one_line(name, room)));
        line
    }
}
