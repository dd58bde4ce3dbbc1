//! What `--what-if` adds to a report.

use anyhow::Result;
use serde::Serialize;

use crate::accounting::{ALLOWANCE, Ledger, Replayer};
use crate::message::Usage;
use crate::report::hand_over::no_cheaper_model;
use crate::settings::{Assignment, Settings};
use crate::text::{Table, count, dollars, one_line};

const HELD_FIXED: &str = "This is an estimate that holds the model's actions fixed: it cannot show a change in \
                          behaviour. `tiller ab` can.";

#[derive(Serialize)]
pub struct WhatIf {
    settings: Vec<String>,
    actions_held_fixed: bool,
    usage: Usage,
    cost_usd: Option<f64>,
    /// The part of that cost which allows for reading again what a summary or a stub has replaced.
    allowance_usd: f64,
    cache_breaks: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    #[serde(skip)]
    repriced: bool,
}

fn breaks(ledger: &Ledger) -> usize {
    ledger.requests().iter().filter(|request| request.cache_break.is_some()).count()
}

impl WhatIf {
    /// `settings` already hold the changes.
    pub(super) fn new(replayer: &Replayer, changes: &[Assignment], settings: &Settings) -> Result<Self> {
        let keys: Vec<String> = changes.iter().map(Assignment::row_key).collect();
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        Replayer::check(settings, &keys)?;
        let variant = replayer.replay(settings, &keys);
        let models = Vec::from_iter(variant.by_model().iter().map(|(model, _)| model.clone()));
        Ok(Self {
            settings: changes.iter().map(ToString::to_string).collect(),
            actions_held_fixed: true,
            usage: variant.with_subagents().usage,
            cost_usd: variant.with_subagents().cost_usd(),
            allowance_usd: variant.known_cost_usd()
                - replayer.replay_without_allowance(settings, &keys).known_cost_usd(),
            cache_breaks: breaks(&variant),
            note: no_cheaper_model(settings, &keys, &models),
            repriced: keys.contains(&"model"),
        })
    }

    pub(super) fn title(&self) -> String {
        one_line(&format!("What if {}", self.settings.join(" and ")), 200)
    }

    pub(super) fn caveat(&self) -> String {
        let mut sentences = Vec::from_iter(self.note.into_iter().chain([HELD_FIXED]));
        let allowance = format!("{ALLOWANCE} That comes to {}.", dollars(self.allowance_usd));
        if self.allowance_usd != 0.0 {
            sentences.push(&allowance);
        }
        if self.repriced {
            sentences.push(
                "The token counts are those of the session's own model, with its tokenizer and cache hits.",
            );
        }
        sentences.join(" ")
    }

    pub(super) fn table(&self, actual: &Ledger) -> Table {
        let change = |was: f64, now: f64| {
            if was > 0.0 { format!("{:+.1}%", 100.0 * (now - was) / was) } else { String::new() }
        };
        let counts = |name: &str, was: u64, now: u64| {
            vec![name.to_owned(), count(was), count(now), change(was as f64, now as f64)]
        };
        let billed = actual.with_subagents();
        let cost_change =
            billed.cost_usd().zip(self.cost_usd).map(|(was, now)| change(was, now)).unwrap_or_default();

        Table::new(&["", ">as it ran", ">what if", ">change"]).with([
            vec!["cost".to_owned(), dollars(billed.cost_usd()), dollars(self.cost_usd), cost_change],
            counts("input tokens", billed.usage.prompt_tokens(), self.usage.prompt_tokens()),
            counts("not read from the cache", billed.usage.fresh_tokens(), self.usage.fresh_tokens()),
            counts("cache breaks", breaks(actual) as u64, self.cache_breaks as u64),
        ])
    }
}
