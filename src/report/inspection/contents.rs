//! What the printed report, the JSON and the page have in common.

use std::sync::Arc;

use anyhow::Result;

use super::what_if::WhatIf;
use crate::accounting::{
    ALLOWANCE, Billed, BlockId, CacheBreak, Carried, Ledger, Replayer, Saving, Spending, Split, Totals,
};
use crate::session::import::{Caveats, Format};
use crate::session::{Log, Origin};
use crate::settings::{Assignment, Settings};
use crate::text::{Table, count, counted, dollars, duration, one_line, percent, shorten};

/// The rows that a list shows.
pub(super) const SHOWN: usize = 10;
pub(super) const FINDINGS_SHOWN: usize = 4;
const LABEL_WIDTH: usize = 56;

const ESTIMATES: &str = "The split by origin and by block is an estimate, \
                         calibrated so that each request adds up to its billed input.";

pub struct Inspection<'a> {
    pub(super) log: &'a Log,
    pub(super) format: Format,
    pub(super) caveats: Caveats,
    pub(super) ledger: Ledger,
    pub(super) spending: Spending,
    pub(super) split: Split,
    pub(super) savings: Vec<Saving>,
    pub(super) what_if: Option<WhatIf>,
}

impl<'a> Inspection<'a> {
    pub fn new(log: &'a Log, format: Format, caveats: Caveats, settings: &Settings) -> Self {
        let ledger = Ledger::of(&log.entries);
        let savings = Replayer::new(log, &ledger).savings(settings);
        let spending = ledger.spending();
        let split = ledger.split(&spending, &log.header.cwd);
        Self { log, format, caveats, spending, split, ledger, savings, what_if: None }
    }

    /// `settings` already hold the changes.
    pub fn what_if(&mut self, changes: &[Assignment], settings: &Settings) -> Result<()> {
        self.what_if = Some(WhatIf::new(&Replayer::new(self.log, &self.ledger), changes, settings)?);
        Ok(())
    }

    pub(super) fn title(&self) -> String {
        one_line(&format!("{} session {}", self.format.name(), self.log.header.id), 100)
    }

    /// The models, the number of requests and turns, and the time that they span.
    pub(super) fn outline(&self) -> String {
        let requests = self.ledger.requests();
        let Some((first, last)) = requests.first().zip(requests.last()) else {
            return "The log records no billed request.".to_owned();
        };
        let mut models: Vec<_> = requests.iter().map(|request| &request.model).collect();
        models.sort();
        models.dedup();
        let models = models.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        format!(
            "{} · {} in {} · {} from {}",
            one_line(&models, 120),
            counted(requests.len(), "request"),
            counted(last.turn, "turn"),
            duration(last.time.duration_since(first.time).unsigned_abs()),
            first.time.strftime("%Y-%m-%d %H:%M UTC"),
        )
    }

    /// A name, a figure and a remark for each total.
    pub(super) fn totals(&self) -> [(&'static str, String, String); 4] {
        let totals = self.ledger.with_subagents();
        let usage = totals.usage;
        let cost = match totals.cost_usd() {
            None if self.is_priced() => format!("at least {}", dollars(totals.known_cost_usd)),
            cost => dollars(cost),
        };
        let split = format!(
            "{} cached, {} written to the cache, {} fresh",
            percent(usage.cache_read_input_tokens as f64, usage.prompt_tokens() as f64),
            count(usage.cache_creation_input_tokens),
            count(usage.input_tokens),
        );
        let lost_usd: f64 = self.breaks().filter_map(|(_, _, one)| one.cost_usd).sum();
        let lost = format!(
            "{} beyond a hit, {} of the bill",
            dollars(lost_usd),
            percent(lost_usd, totals.known_cost_usd)
        );
        let mut parts = format!("{} of it for output", dollars(self.spending.output_usd));
        if totals.requests > self.ledger.requests().len() {
            let usd = dollars(totals.known_cost_usd - self.ledger.known_cost_usd());
            let requests = counted(totals.requests - self.ledger.requests().len(), "request");
            parts += &format!(", and {usd} for {requests} of sub-agents");
        }
        let if_priced = |text: String| if self.is_priced() { text } else { String::new() };
        [
            ("cost", cost, if_priced(parts)),
            ("input tokens", count(usage.prompt_tokens()), split),
            ("output tokens", count(usage.output_tokens), String::new()),
            (
                "cache breaks",
                count(self.breaks().count() as u64),
                if lost_usd > 0.0 { lost } else { String::new() },
            ),
        ]
    }

    pub(super) fn is_priced(&self) -> bool {
        let totals = self.ledger.with_subagents();
        totals.unpriced_requests < totals.requests
    }

    /// Turns an amount into `None` if nothing has a price.
    pub(super) fn if_priced(&self) -> impl Fn(f64) -> Option<f64> + use<> {
        let is_priced = self.is_priced();
        move |usd| is_priced.then_some(usd)
    }

    /// With the number of its request, counted from 1.
    pub(super) fn breaks(&self) -> impl Iterator<Item = (usize, &Billed, &CacheBreak)> {
        (1..)
            .zip(self.ledger.requests())
            .filter_map(|(n, request)| Some((n, request, request.cache_break.as_ref()?)))
    }

    pub(super) fn costliest_results(&self) -> Vec<(BlockId, Carried)> {
        let is_result = |(id, _): &(BlockId, Carried)| self.ledger.tag(*id).origin == Origin::ToolResults;
        self.spending.costliest().into_iter().filter(is_result).take(SHOWN).collect()
    }

    pub(super) fn label(&self, block: BlockId) -> String {
        self.ledger.label(self.ledger.tag(block))
    }

    pub(super) fn text(&self, block: BlockId) -> Arc<str> {
        self.ledger.text(self.ledger.tag(block)).unwrap_or_default()
    }

    pub(super) fn savings_table(&self) -> Table {
        let rows =
            self.savings.iter().map(|saving| saving.cells(self.ledger.with_subagents().known_cost_usd));
        Table::new(&[">saved", ">share", "setting", ""]).with(rows)
    }

    pub(super) fn origins_table(&self) -> Table {
        let (input, price) = (self.ledger.usage().prompt_tokens() as f64, self.if_priced());
        Table::new(&["origin", ">tokens", ">share", ">cost"]).with(self.spending.origins.iter().map(
            |(origin, sum)| {
                let name = one_line(origin.name(), LABEL_WIDTH);
                vec![name, count(sum.tokens as u64), percent(sum.tokens, input), dollars(price(sum.usd))]
            },
        ))
    }

    pub(super) fn results_table(&self) -> Table {
        let price = self.if_priced();
        let rows = self.costliest_results().into_iter().map(|(id, carried)| {
            let label = shorten(&self.label(id), LABEL_WIDTH);
            vec![
                label,
                count(self.ledger.size(id)),
                count(carried.requests as u64),
                dollars(price(carried.usd)),
            ]
        });
        Table::new(&["call", ">tokens", ">requests", ">cost"]).with(rows)
    }

    /// The costliest, in the order in which they happened.
    pub(super) fn breaks_table(&self, limit: usize) -> (String, Table) {
        let mut breaks: Vec<_> = self.breaks().collect();
        let title = if breaks.len() > limit {
            format!("Cache breaks (the {limit} costliest of {})", count(breaks.len() as u64))
        } else {
            "Cache breaks".to_owned()
        };
        let usd = |one: &CacheBreak| one.cost_usd.unwrap_or_default();
        breaks.sort_by(|(.., a), (.., b)| usd(b).total_cmp(&usd(a)).then(b.lost_tokens.cmp(&a.lost_tokens)));
        breaks.truncate(limit);
        breaks.sort_by_key(|(number, ..)| *number);
        let rows = breaks.into_iter().map(|(number, _, one)| {
            vec![
                count(number as u64),
                one.printable_cause(),
                duration(std::time::Duration::from_secs(one.idle_s)).replace("0ms", "0s"),
                count(one.lost_tokens),
                dollars(one.cost_usd),
                one.first_changed.map(|block| shorten(&self.label(block), 32)).unwrap_or_default(),
            ]
        });
        (
            title,
            Table::new(&[">request", "cause", ">after", ">tokens lost", ">cost", "first change"]).with(rows),
        )
    }

    pub(super) fn measures_table(&self) -> Table {
        let price = self.if_priced();
        let keys = self.ledger.measure_keys(&self.spending).into_iter();
        let used = keys.map(|key| (key, self.ledger.measure_use(key, &self.spending)));
        let rows = used.filter(|(_, used)| used.fired > 0).map(|(key, used)| {
            let cost = dollars(price(used.usd()));
            vec![
                one_line(key, LABEL_WIDTH),
                count(used.fired as u64),
                count(used.carried.tokens as u64),
                cost,
            ]
        });
        Table::new(&["measure", ">fired", ">tokens", ">cost"]).with(rows)
    }

    /// What a reader has to know to trust the figures.
    pub(super) fn notes(&self) -> Vec<String> {
        let requests = self.ledger.requests();
        let estimated = requests.iter().filter(|request| request.bill.estimated).count();
        let Totals { unpriced_requests: unpriced, has_estimates, .. } = self.ledger.with_subagents();
        let mut notes = Vec::new();
        if !requests.is_empty() {
            let totals = match self.format {
                _ if has_estimates => "Totals are partly estimated.",
                Format::Tiller => "Totals are as billed.",
                _ => "Token counts are as logged.",
            };
            notes.push(format!("{totals} {ESTIMATES}"));
            // Most such logs do not say how they were paid for.
            if self.format != Format::Tiller && self.is_priced() {
                notes.push(
                    "Costs are API list prices. Under a subscription, they are not what you paid.".to_owned(),
                );
            }
            if self.caveats.starts_midway {
                notes.push("The log starts midway. What came before it is counted as unrecorded.".to_owned());
            } else if self.format != Format::Tiller {
                notes.push(
                    "The size of the system prompt and tools is inferred from the first request.".to_owned(),
                );
            }
        }
        if !self.savings.is_empty() {
            notes.push(format!("Each saving is a replay with that one change, which cannot show a loss of quality. {ALLOWANCE}"));
        }
        if estimated > 0 {
            notes.push(format!(
                "The usage of {} was not reported, and is estimated.",
                counted(estimated, "request")
            ));
        }
        let placeholders = requests.iter().filter(|request| request.bill.output_estimated).count();
        if placeholders > 0 {
            let requests = counted(placeholders, "request");
            notes.push(format!("The log has only a placeholder for the output of {requests}, so it is estimated from the text."));
        }
        if unpriced > 0 {
            let unpriced = counted(unpriced, "request");
            notes.push(format!(
                "No price is known for {unpriced}; `--what-if model=PROVIDER/MODEL` applies one."
            ));
        }
        notes.extend(self.subagents_note());
        notes.extend(self.unfinished_subagents_note());
        notes.extend(self.caveats.notes());
        notes
    }
}
