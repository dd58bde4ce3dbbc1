//! The sub-agents of a session, as a table and as JSON.

use serde::Serialize;

use super::contents::Inspection;
use crate::message::{ModelRef, Usage};
use crate::report::scale::Unit;
use crate::text::{Table, count, counted, one_line};

/// These shapes are a promise.
#[derive(Serialize)]
pub(super) struct Subagent<'a> {
    name: &'a str,
    call_id: &'a str,
    model: &'a ModelRef,
    ending: &'static str,
    requests: usize,
    usage: Usage,
    cost_usd: Option<f64>,
    kept_out_tokens: u64,
}

impl Inspection<'_> {
    pub(super) fn subagents_json(&self) -> Vec<Subagent<'_>> {
        let all = self.ledger.subagents().all().iter();
        all.map(|one| Subagent {
            name: &one.name,
            call_id: &one.call_id,
            model: &one.model,
            ending: one.ending(),
            requests: one.totals.requests,
            usage: one.totals.usage,
            cost_usd: one.totals.cost_usd(),
            kept_out_tokens: one.kept_out,
        })
        .collect()
    }

    pub(super) fn subagents_table(&self) -> Table {
        let all = self.ledger.subagents().all();
        let scale = Unit::Money.scale(all.iter().map(|one| one.totals.amount()));
        let rows = all.iter().map(|one| {
            vec![
                one_line(&one.name, 32),
                one_line(&one.model.to_string(), 40),
                count(one.totals.requests as u64),
                one.totals.cost_usd().map_or("unknown".to_owned(), |_| scale.show(one.totals.amount())),
                count(one.kept_out),
                one.ending().to_owned(),
            ]
        });
        Table::new(&["sub-agent", "model", ">requests", ">cost", ">tokens kept out", ""]).with(rows)
    }

    pub(super) fn subagents_note(&self) -> Option<String> {
        let count = self.ledger.subagents().all().len();
        (count > 0).then(|| {
            format!(
                "The cost and token totals include {}; all else is of the main conversation. \
                 `--subagent NUMBER` inspects one.",
                counted(count, "sub-agent")
            )
        })
    }
}
