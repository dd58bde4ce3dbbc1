//! The split as a list that unfolds: parts, their groups, and a group's own calls or blocks.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::accounting::{Amount, BillPart, BlockId, Group, Ledger, Spending, Split};
use crate::report::{Scale, Unit, group_label, headline, remark, rest_label};
use crate::text::{compact_count, counted, percent, shorten};
use crate::tui::theme::Theme;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Column, List, table_row, wrap_words};

/// A group below this share of the bill gets a row only in a part that the user has unfolded.
const SMALLEST_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    Part(BillPart),
    /// By its place in the part.
    Group(BillPart, usize),
    /// The groups from this place on.
    Rest(BillPart, usize),
    Block(BillPart, BlockId),
}

#[derive(Default)]
pub struct SplitList {
    pub list: List,
    /// How many groups the user has asked to see of a part. The others get what room is left.
    chosen_counts: HashMap<BillPart, usize>,
    /// By name.
    open_group: Option<(BillPart, String)>,
    rows: Vec<Row>,
}

impl SplitList {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn chosen(&self) -> Option<Row> {
        self.rows.get(self.list.selected).copied()
    }

    /// Folds or unfolds the chosen row.
    pub fn toggle(&mut self, split: &Split) {
        match self.chosen() {
            Some(Row::Part(part)) if self.is_unfolded(part) => _ = self.chosen_counts.insert(part, 0),
            Some(Row::Part(part) | Row::Rest(part, _)) => _ = self.chosen_counts.insert(part, usize::MAX),
            Some(Row::Group(part, at)) => {
                let group = split.groups(part).get(at).map(|group| (part, group.name.clone()));
                self.open_group = group.filter(|group| Some(group) != self.open_group.as_ref());
            }
            Some(Row::Block(..)) | None => {}
        }
    }

    fn is_unfolded(&self, part: BillPart) -> bool {
        self.rows.iter().any(|row| matches!(row, Row::Group(of, _) if *of == part))
    }

    /// Fills `room` with the dearest groups, whatever their part.
    pub fn lay_out(&mut self, split: &Split, room: usize) {
        let unit = Unit::of_bill(split.shares.total());
        let least = unit.value(split.shares.total()) * SMALLEST_SHARE;
        let all = BillPart::ALL.map(|part| split.groups(part));
        let rows_for = |at: usize, count: usize| if count == 0 { 0 } else { (count + 1).min(all[at].len()) };
        let mut counts = BillPart::ALL
            .map(|part| self.chosen_counts.get(&part).copied().unwrap_or(0).min(split.groups(part).len()));
        loop {
            let used = all.len() + (0..all.len()).map(|at| rows_for(at, counts[at])).sum::<usize>();
            let next = (0..all.len()).filter(|at| !self.chosen_counts.contains_key(&BillPart::ALL[*at]));
            let next =
                next.filter(|at| used + rows_for(*at, counts[*at] + 1) - rows_for(*at, counts[*at]) <= room);
            let next = next.filter_map(|at| Some((at, unit.value(all[at].get(counts[at])?.amount))));
            let Some((at, _)) = next.filter(|(_, value)| *value >= least).max_by(|a, b| a.1.total_cmp(&b.1))
            else {
                break;
            };
            counts[at] += 1;
        }
        let chosen = self.chosen();
        self.rows.clear();
        for ((part, groups), count) in BillPart::ALL.into_iter().zip(all).zip(counts) {
            self.rows.push(Row::Part(part));
            // One group is shorter said than "1 other".
            let count = if count > 0 && count + 1 == groups.len() { count + 1 } else { count };
            for (at, group) in groups[..count].iter().enumerate() {
                self.rows.push(Row::Group(part, at));
                if self.open_group.as_ref().is_some_and(|(of, name)| (*of, name) == (part, &group.name)) {
                    self.rows.extend(group.blocks.iter().map(|block| Row::Block(part, *block)));
                }
            }
            self.rows.extend((count > 0 && count < groups.len()).then_some(Row::Rest(part, count)));
        }
        let same = self.rows.iter().position(|row| Some(*row) == chosen);
        self.list.selected = same.unwrap_or(self.list.selected).min(self.rows.len() - 1);
    }

    /// A sum over sessions has no ledger, and so no remarks.
    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        ui: &Ui,
        split: &Split,
        ledger: Option<(&Ledger, &Spending)>,
    ) {
        let unit = Unit::of_bill(split.shares.total());
        let (theme, scale) = (&ui.theme, unit.scale(split.shares.parts().map(|(_, amount)| amount)));
        let percentages = unit.percentages(&split.shares);
        let unfolded = BillPart::ALL.map(|part| self.is_unfolded(part));
        self.list.draw(area, buf, ui, self.rows.len(), |at, width| {
            let name_width = (width * 3 / 10).clamp(26, 48);
            let (Row::Part(part) | Row::Group(part, _) | Row::Rest(part, _) | Row::Block(part, _)) =
                self.rows[at];
            let (groups, whole) = (split.groups(part), &percentages[part as usize]);
            let muted = |text: String| Line::from(Span::styled(text, theme.muted));
            let (name, amount, remark) = match self.rows[at] {
                Row::Part(_) => {
                    let remark = if unfolded[part as usize] { String::new() } else { names(groups) };
                    (part_name(part, groups, unfolded[part as usize], theme), split.shares[part], remark)
                }
                Row::Group(_, at) => {
                    let remark = ledger.map(|(ledger, spending)| remark(&groups[at], ledger, spending));
                    let name = format!("    {}", group_label(&groups[at], name_width - 4));
                    (name.into(), groups[at].amount, remark.unwrap_or_default())
                }
                Row::Rest(_, from) => {
                    let amount = groups[from..].iter().map(|group| group.amount).sum();
                    (muted(format!("    {}", rest_label(&groups[from..]))), amount, String::new())
                }
                Row::Block(_, block) => {
                    let Some((ledger, spending)) = ledger else { return Line::default() };
                    let (label, carried) = (ledger.label(ledger.tag(block)), spending.block(block));
                    let (size, times) =
                        (compact_count(ledger.size(block)), counted(carried.requests, "time"));
                    let name = muted(format!("      {}", shorten(&label, name_width - 6)));
                    (name, carried.own(), format!("{size} tokens, sent {times}"))
                }
            };
            let is_part = matches!(self.rows[at], Row::Part(_));
            let share = match unit.value(amount) {
                0.0 => String::new(),
                _ if is_part || (groups.len() == 1 && amount == groups[0].amount) => whole.clone(),
                value => percent(value, unit.value(split.shares.total())),
            };
            let figures = Figures { part, is_part, amount, share, remark };
            figures.line(name, name_width, width, scale, theme)
        });
    }
}

struct Figures {
    part: BillPart,
    is_part: bool,
    amount: Amount,
    share: String,
    remark: String,
}

impl Figures {
    fn line(
        self,
        name: Line<'static>,
        name_width: usize,
        width: usize,
        scale: Scale,
        theme: &Theme,
    ) -> Line<'static> {
        let bar_width = (width.saturating_sub(name_width + 14) * 2 / 5).max(width / 5).min(64);
        let (ink, share) = (theme.ink(self.part), scale.share(self.amount));
        let bar = if self.is_part { ink.bar(share, bar_width) } else { ink.thin_bar(share, bar_width) };
        let style = if self.is_part && !self.share.is_empty() { theme.strong } else { Style::new() };
        let cells = [
            name,
            bar.into(),
            Span::styled(scale.short(self.amount), style).into(),
            Span::styled(self.share, style).into(),
        ];
        let columns = [Column::left(name_width), Column::left(bar_width), Column::right(7), Column::right(4)];
        let mut line = table_row(&columns, cells, width);
        let room = width.saturating_sub(line.width() + 2);
        // A list of names loses its last ones, and a remark its first clause. Nothing is cut short.
        let starts = self.remark.rmatch_indices(" · ").map(|(end, _)| &self.remark[..end]);
        let clause = self.remark.split_once(", ").filter(|_| !self.is_part).map(|(_, rest)| rest);
        let mut forms = [self.remark.as_str()].into_iter().chain(starts).chain(clause);
        let remark = forms.find(|form| Span::raw(*form).width() <= room).unwrap_or_default();
        line.push_span(Span::styled(format!("  {remark}"), theme.muted));
        line
    }
}

fn part_name(part: BillPart, groups: &[Group], is_unfolded: bool, theme: &Theme) -> Line<'static> {
    let (mark, style) = match groups {
        [] => ("  ", theme.muted),
        _ => (if is_unfolded { "▾ " } else { "▸ " }, theme.strong),
    };
    Line::from(vec![Span::styled(mark, theme.muted), Span::styled(part.name(), style)])
}

fn names(groups: &[Group]) -> String {
    Vec::from_iter(groups.iter().take(3).map(|group| group_label(group, 32))).join(" · ")
}

/// In at most two rows, with the words up to its share in the part's colour.
pub fn headline_lines(split: &Split, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let Some((part, sentence)) = headline(split) else { return Vec::new() };
    let style = if part == BillPart::Other { theme.strong } else { theme.part(part).patch(theme.strong) };
    let rows = wrap_words(&sentence, width).into_iter().take(2).enumerate();
    let line = |(at, row): (usize, String)| {
        let (subject, rest) = row.split_at(row.find('%').filter(|_| at == 0).map_or(0, |end| end + 1));
        Line::from(vec![Span::styled(subject.to_owned(), style), Span::styled(rest.to_owned(), theme.strong)])
    };
    rows.map(line).collect()
}
