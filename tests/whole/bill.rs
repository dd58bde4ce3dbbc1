//! The promise that the total is the server's, and that the split adds up to it.

use serde_json::Value;

use super::world::World;
use crate::inspect::assert_split_adds_up;
use crate::support::Usage;

/// Dollars for a million tokens of fresh input, cache reads, cache writes and output.
const RATES: [f64; 4] = [3.0, 0.3, 3.75, 15.0];

/// As a model's setting.
pub fn price() -> String {
    let [input, read, write, output] = RATES;
    format!(
        "price = {{ input = {input:?}, cache_read = {read:?}, cache_write = {write:?}, output = {output:?} }}"
    )
}

fn cost(usage: &Usage) -> f64 {
    let tokens = [usage.fresh, usage.cache_read, usage.cache_write, usage.output];
    tokens.iter().zip(RATES).map(|(tokens, rate)| *tokens as f64 * rate / 1e6).sum()
}

impl World {
    pub fn check_bill(&self) {
        let log = self.log.as_ref().unwrap().to_str().unwrap();
        let page = self.project.home.join("report.html");
        let report = self.project.run(&["inspect", "--json", "--html", page.to_str().unwrap(), log]).json();
        assert_split_adds_up(&report, "known_cost_usd");

        // The server sent no bill for a request that was cut short. tiller estimates that one, and says so.
        let estimate = |line: &String| {
            let entry: Value = serde_json::from_str(line).unwrap();
            entry.get("bill").unwrap_or(&entry["news"]["bill"])["cost_usd"].as_f64()
        };
        let estimated: f64 = self.logged(r#""estimated":true"#).iter().filter_map(estimate).sum();
        let billed: f64 = self.project.server.billed()[self.billed_before..].iter().map(cost).sum();
        let unexplained = report["known_cost_usd"].as_f64().unwrap() - estimated - billed;
        assert!(unexplained.abs() < 1e-9, "the total is {unexplained} over the server's {billed}");
    }
}
