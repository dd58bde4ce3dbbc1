//! The report as one page that loads nothing and runs nothing.

use jiff::ToSpan;

use super::contents::SESSIONS_SHOWN;
use super::grouping::Grouping;
use super::sum::{SessionUsage, UsageReport};
use crate::report::bar_chart::{Bar, BarChart};
use crate::report::markup::{advice, escape, figures, page, section, split, table};
use crate::text::Table;

const MOST_PERIODS: usize = 366;
const TICKS: usize = 8;
const PROMPT_WIDTH: usize = 60;

impl UsageReport {
    /// The chosen grouping comes first, and then each other that is not by time.
    pub fn html(&self, chosen: Grouping) -> String {
        let mut body = String::new();
        if !self.sessions.is_empty() {
            let period = if chosen.is_by_time() { chosen } else { Grouping::Day };
            body += &split(&self.analysis.split, |_| String::new());
            body += &self.chart(period);
            body += &advice(&self.analysis.advice);
            if let Some((title, rows, method)) = self.what_if_table() {
                body += &section(&title, &format!("{}<p>{}</p>", table(&rows), escape(&method)));
            }
            body += &figures(&self.figures());
            let sessions = self
                .sessions
                .iter()
                .take(SESSIONS_SHOWN)
                .map(|session| session.cells(self.session_scale(), PROMPT_WIDTH));
            body +=
                &section("Costliest sessions", &table(&Table::new(&SessionUsage::HEADINGS).with(sessions)));
            let others = Grouping::ALL.into_iter().filter(|other| *other != chosen && !other.is_by_time());
            for grouping in [chosen].into_iter().chain(others) {
                let headings = [&[grouping.name()], &Self::GROUP_HEADINGS[..]].concat();
                let rows = self.group_rows(grouping).into_iter().map(|(cells, _)| cells);
                body +=
                    &section(&format!("By {}", grouping.name()), &table(&Table::new(&headings).with(rows)));
            }
        }
        let notes = [self.notes(), self.skipped_files.clone()].concat();
        page(
            &format!("Where {} went", self.unit().spell(self.totals.amount())),
            "tiller usage",
            &self.outline(),
            &body,
            &notes,
        )
    }

    /// Every period, those without a request too. Where they are too many to draw, it takes longer ones.
    fn chart(&self, finest: Grouping) -> String {
        let Some((first, last)) = self.first_and_last_day else { return String::new() };
        let periods_of = |grouping: Grouping| {
            let days = first.series(1.day()).take_while(|day| *day <= last).take(MOST_PERIODS * 32);
            let mut periods: Vec<String> = days.filter_map(|day| grouping.period(day)).collect();
            periods.dedup();
            (grouping, periods)
        };
        let longer = Grouping::ALL.into_iter().skip_while(|other| *other != finest);
        let fitting = longer
            .filter(|other| other.is_by_time())
            .map(periods_of)
            .find(|(_, all)| all.len() <= MOST_PERIODS);
        let mut remarks = Vec::new();
        let (grouping, periods) = fitting.unwrap_or_else(|| {
            remarks.push("months without a request are left out".to_owned());
            (
                Grouping::Month,
                self.groups(Grouping::Month).into_iter().map(|(name, _)| name.to_owned()).collect(),
            )
        });
        // A label is wider than the widest bar.
        let every = periods.len().div_ceil(TICKS).max(2);
        let bars = periods.into_iter().enumerate().map(|(at, period)| {
            let totals = self.groups.get(&grouping).and_then(|groups| groups.get(&period));
            Bar {
                values: vec![totals.map_or(0.0, |totals| self.amount(totals))],
                tick: at.is_multiple_of(every).then(|| period.clone()),
                name: period,
                mark: None,
            }
        });
        let label = format!("A bar for each {}", grouping.name());
        let chart =
            BarChart { label: &label, layers: vec![None], bars: bars.collect(), unit: self.unit(), remarks };
        section(&format!("Each {}", grouping.name()), &chart.svg())
    }
}
