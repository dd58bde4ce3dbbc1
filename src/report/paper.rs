//! Pieces of a printed report, in the colours that the screen has by default.

use std::env;
use std::io::{self, IsTerminal};

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::columns::{Cell, cost_of, stretches, texture};
use super::overview::{Advice, REPLAY_LIMIT, SplitRow, headline};
use super::scale::{Unit, bar};
use crate::accounting::{BillPart, Billed, Group, Split};
use crate::text::{Table, count, one_line};

const WIDEST: usize = 110;
const CHART_ROWS: usize = 5;

/// What a report is printed on.
#[derive(Clone, Copy)]
pub struct Paper {
    width: usize,
    has_colour: bool,
}

impl Paper {
    pub fn of_stdout() -> Self {
        let is_terminal = io::stdout().is_terminal();
        let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        let columns = is_terminal.then(crossterm::terminal::size).and_then(Result::ok);
        let width = columns.map_or(WIDEST, |(columns, _)| usize::from(columns).clamp(60, WIDEST));
        Self { width, has_colour: is_terminal && !is_plain }
    }

    fn styled(self, text: &str, style: ContentStyle) -> String {
        if self.has_colour && !text.is_empty() { style.apply(text).to_string() } else { text.to_owned() }
    }

    pub fn bold(self, text: &str) -> String {
        self.styled(text, ContentStyle::new().bold())
    }

    pub fn faint(self, text: &str) -> String {
        self.styled(text, ContentStyle::new().dim())
    }

    pub(super) fn inked(self, text: &str, part: BillPart) -> String {
        let plain = ContentStyle::new();
        let style = match part {
            BillPart::ToolResults => plain.dark_blue(),
            BillPart::ModelOutput => plain.dark_green(),
            BillPart::CacheMisses => plain.dark_red(),
            BillPart::Subagents => plain.dark_cyan(),
            BillPart::Other => plain.dim(),
        };
        self.styled(text, style)
    }

    /// Nothing, if the body is empty.
    pub fn section(self, title: &str, body: &str) -> String {
        if body.is_empty() { String::new() } else { format!("{}\n{body}", self.bold(title)) }
    }

    pub fn table(self, title: &str, table: &Table) -> String {
        let plain = table.plain("  ");
        let Some((headings, rows)) = plain.split_once('\n') else { return String::new() };
        let headings = if headings.is_empty() { String::new() } else { self.faint(headings) + "\n" };
        self.section(title, &(headings + rows))
    }

    /// The headline, and under it the parts with their groups.
    pub(super) fn split(self, split: &Split, remark: impl Fn(&Group) -> String) -> String {
        let Some((_, headline)) = headline(split) else { return String::new() };
        let (label_width, bar_width) = if self.width >= 100 { (36, 24) } else { (28, self.width - 52) };
        let scale = Unit::of_bill(split.shares.total()).scale(split.shares.parts().map(|(_, amount)| amount));
        let lines = SplitRow::all(split, label_width - 2, remark).into_iter().map(|row| {
            let label = if row.is_group { format!("  {}", row.label) } else { row.label };
            let label = format!("{label}{}", " ".repeat(label_width.saturating_sub(label.width())));
            let bar =
                self.inked(&format!("{:bar_width$}", bar(scale.share(row.amount), bar_width)), row.part);
            let figures = format!("{:>7} {:>4}", scale.show(row.amount), row.percentage);
            let room = self.width.saturating_sub(label_width + bar_width + 18);
            let remark = self.faint(Some(&*row.remark).filter(|remark| remark.width() <= room).unwrap_or(""));
            let [label, figures] =
                [label, figures].map(|text| if row.is_group { text } else { self.bold(&text) });
            format!("  {label} {bar} {figures}  {remark}").trim_end().to_owned()
        });
        format!("{}\n\n{}", self.bold(&headline), Vec::from_iter(lines).join("\n"))
    }

    /// The cost of each request, stacked by part.
    pub(super) fn chart(self, requests: &[Billed], unit: Unit) -> String {
        let stretches = stretches(0..requests.len(), self.width - 12);
        let costs = Vec::from_iter(stretches.iter().map(|stretch| cost_of(&requests[stretch.clone()])));
        let top = costs.iter().map(|shares| unit.value(shares.total())).fold(0.0, f64::max);
        if stretches.len() < 2 || top == 0.0 {
            return String::new();
        }
        let ink = |part, eighths| match eighths {
            8 if !self.has_colour => texture(part).to_owned(),
            _ => self.inked(Cell::glyph(eighths), part),
        };
        let mut lines = Vec::from_iter((0..CHART_ROWS).map(|row| {
            let cells = costs.iter().map(|shares| {
                let layers = Vec::from_iter(shares.parts().map(|(_, amount)| unit.value(amount) / top));
                let cell = Cell::of(&layers, row, CHART_ROWS);
                cell.map_or(" ".to_owned(), |cell| ink(BillPart::ALL[cell.main_layer()], cell.filled))
            });
            let axis = format!("{:>8} │", if row == 0 { unit.show(top) } else { String::new() });
            format!("{}{}", self.faint(&axis), String::from_iter(cells).trim_end())
        }));
        let last = count(requests.len() as u64);
        lines.push(self.faint(&format!("{:10}1{last:>1$}", "", stretches.len().max(last.len() + 2) - 1)));
        let legend = BillPart::ALL.map(|part| format!("{} {}", ink(part, 8), part.name()));
        lines.push(format!("  {}", legend.join("  ")));
        self.section(&chart_title(stretches[0].len(), unit), &lines.join("\n"))
    }

    pub(super) fn advice(self, advice: &[Advice]) -> String {
        let width = advice.iter().map(|one| one.text.width()).max().unwrap_or_default();
        let lines = advice.iter().map(|one| {
            format!(
                "  {:width$}  {}\n    {}",
                one_line(&one.text, 200),
                self.bold(&one.price),
                self.faint(&one.how())
            )
        });
        self.section(&format!("What to do ({REPLAY_LIMIT})"), &Vec::from_iter(lines).join("\n"))
    }
}

/// `each` requests share a column.
pub fn chart_title(each: usize, unit: Unit) -> String {
    let what = if unit == Unit::Money { "Cost" } else { "Tokens" };
    if each > 1 { format!("{what} of every {each} requests") } else { format!("{what} of each request") }
}
