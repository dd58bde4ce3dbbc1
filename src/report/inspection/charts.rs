//! The page's charts: the cost and the context over the session, as inline SVG.

use super::contents::Inspection;
use crate::accounting::{BillPart, Billed, Shares};
use crate::report::bar_chart::{Bar, BarChart, round_step};
use crate::report::columns::{context_of, cost_of, stretches};
use crate::report::markup::section;
use crate::report::paper::chart_title;
use crate::report::scale::Unit;
use crate::text::count;

const MOST_BARS: usize = 300;

impl Inspection<'_> {
    pub(super) fn charts(&self) -> String {
        let each =
            stretches(0..self.ledger.requests().len(), MOST_BARS).first().map_or(1, |first| first.len());
        section(&chart_title(each, self.unit()), &self.chart(cost_of, self.unit()))
            + &section("Context", &self.chart(context_of, Unit::Tokens))
    }

    fn chart(&self, shares: fn(&[Billed]) -> Shares, unit: Unit) -> String {
        let requests = self.ledger.requests();
        let every = round_step(requests.len() as f64 / 12.0).ceil() as usize;
        let bars = stretches(0..requests.len(), MOST_BARS).into_iter().map(|stretch| {
            let [first, last] = [stretch.start + 1, stretch.end].map(|number| count(number as u64));
            let tick = (stretch.start + 1..=stretch.end).find(|number| number.is_multiple_of(every));
            let stretch = &requests[stretch];
            Bar {
                name: if first == last {
                    format!("request {first}")
                } else {
                    format!("requests {first} to {last}")
                },
                values: shares(stretch).parts().map(|(_, amount)| unit.value(amount)).collect(),
                tick: tick.map(|number| count(number as u64)),
                mark: stretch
                    .iter()
                    .find_map(Billed::miss)
                    .map(|miss| format!("cache miss: {}", miss.title())),
            }
        });
        let layers = BillPart::ALL.map(Some).into();
        BarChart { label: "A bar for each request", layers, bars: bars.collect(), unit, remarks: Vec::new() }
            .svg()
    }
}
