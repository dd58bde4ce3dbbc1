//! What takes whole logs: the split of many sessions, and what other settings would have cost.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::grouping::{Grouping, Since};
use super::parallel::map_in_order;
use super::sum::{Analysis, Progress, Savings, SessionUsage, UsageReport, WhatIfTotal};
use crate::accounting::{ALLOWANCE, Amount, Ledger, Replayer, Saving, Shares, Split, Totals};
use crate::readers::{self, Format};
use crate::report::hand_over::no_cheaper_model;
use crate::report::overview::{Advice, Phrasebook, Whose};
use crate::secrets::Secrets;
use crate::settings::{Assignment, Settings};
use crate::text::{Table, counted, dollars, one_line};

/// A replay takes far longer than reading a log's bills, so the savings come from no more sessions than this.
const SAMPLE: usize = 16;
/// Up to this size in all, every log is split. Beyond it, the split comes from the sample too.
const SPLIT_WHOLE_BYTES: u64 = 64 << 20;
const CHANGES_SHOWN: usize = 3;
const WHAT_IF_METHOD: &str =
    "A replay of every session. It holds the model's actions fixed, so it cannot show a loss of quality.";

/// The sum of one agent's sessions.
struct OfAgent {
    format: &'static Format,
    split: Split,
    changes: Vec<Saving>,
}

impl OfAgent {
    fn new(format: &'static Format) -> Self {
        Self { format, split: Split::default(), changes: Vec::new() }
    }
}

fn add_effect(sums: &mut Vec<Saving>, effect: Saving) {
    match sums.iter_mut().find(|sum| (sum.setting, sum.value) == (effect.setting, effect.value)) {
        Some(sum) => sum.saved_usd += effect.saved_usd,
        None => sums.push(effect),
    }
}

impl UsageReport {
    /// Finds the split and the savings, reading each log once for both.
    pub fn analyse(&self, settings: &Settings, progress: &dyn Fn(Progress) -> bool) -> Analysis {
        let priced = self.sessions.partition_point(|session| session.totals.known_cost_usd > 0.0);
        // Without any price, tokens stand in, and there is nothing to save.
        let sessions = if priced > 0 { &self.sessions[..priced] } else { &self.sessions };
        let sample = sample(sessions, |session| self.amount(&session.totals));
        let bytes: u64 = sessions.iter().filter_map(|one| Some(one.path.metadata().ok()?.len())).sum();
        let to_read = if bytes <= SPLIT_WHOLE_BYTES {
            Vec::from_iter(0..sessions.len())
        } else {
            Vec::from_iter(sample.keys().copied())
        };
        let is_whole = to_read.len() == sessions.len();
        let examine = |at: &usize| {
            let (session, stands_for) = (&sessions[*at], sample.get(at));
            with_replayer(session, settings, &self.secrets, |replayer, actual| {
                let scale = stands_for.map(|usd| usd / actual.with_subagents().known_cost_usd);
                let effects = scale.filter(|scale| scale.is_finite()).map(|scale| {
                    let scaled = |one: Saving| Saving { saved_usd: one.saved_usd * scale, ..one };
                    Vec::from_iter(replayer.effects(settings).into_iter().map(scaled))
                });
                let weight =
                    stands_for.filter(|_| !is_whole).map_or(1.0, |all| all / self.amount(&session.totals));
                let shares = self.shares_in_period(actual).scaled_to(session.totals.amount().times(weight));
                (actual.split(&actual.spending(), Path::new(&session.project)), shares, effects)
            })
        };
        let (mut split, mut changes, mut done) = (Split::default(), Vec::<Saving>::new(), 0);
        let mut agents = BTreeMap::<&str, OfAgent>::new();
        map_in_order(&to_read, examine, |at, examined| {
            let (of_session, shares, effects) = examined.unwrap_or_default();
            let format = sessions[*at].format;
            let agent = agents.entry(format.name).or_insert_with(|| OfAgent::new(format));
            agent.split.absorb(of_session.clone(), shares);
            split.absorb(of_session, shares);
            for effect in effects.into_iter().flatten() {
                add_effect(&mut agent.changes, effect.clone());
                add_effect(&mut changes, effect);
            }
            done += 1;
            progress(Progress { task: "splitting the bill", done, total: to_read.len() })
        });
        let advice = self.advice(agents.into_values().collect(), split.shares.total(), settings);
        split.shares = split.shares.scaled_to(self.totals.amount());
        split.tidy();
        let mut changes = Saving::ranked(changes, self.totals.known_cost_usd);
        changes.truncate(CHANGES_SHOWN);
        let sessions_replayed = sample.len().min(priced);
        let savings = Savings { changes, sessions_replayed, is_sample: sessions_replayed < priced };
        Analysis { split, split_sample: (!is_whole).then_some(to_read.len()), savings, advice }
    }

    /// Each agent gets its own, from its own sessions. `examined` is what their splits come to together.
    fn advice(&self, agents: Vec<OfAgent>, examined: Amount, settings: &Settings) -> Vec<Advice> {
        let are_several = self.sessions.windows(2).any(|pair| pair[0].format.name != pair[1].format.name);
        let (total, mut all) = (self.totals.amount(), Vec::new());
        for OfAgent { format, mut split, changes } in agents {
            split.shares = split.shares.scaled_to(split.shares.total().rescaled(examined, total));
            split.tidy();
            let (changes, whose) =
                (Saving::ranked(changes, total.usd), Whose::new(Phrasebook::of(format), settings));
            let agent = if are_several { format!("{}: ", format.title) } else { String::new() };
            let advice = Advice::of_bill(&split, total, &changes, whose);
            all.extend(advice.into_iter().map(|one| Advice { text: format!("{agent}{}", one.text), ..one }));
        }
        let saved = |one: &Advice| one.replayed.as_ref().map_or(0.0, |saving| saving.saved_usd);
        all.sort_by(|a, b| saved(b).total_cmp(&saved(a)));
        let replayed = all.partition_point(|one| one.replayed.is_some());
        all.drain(replayed.min(CHANGES_SHOWN)..replayed);
        all
    }

    fn shares_in_period(&self, ledger: &Ledger) -> Shares {
        let Some(Since(first_day)) = self.since else { return ledger.shares() };
        let (zone, mut shares) = (TimeZone::system(), Shares::default());
        for request in ledger.requests().iter().filter(|one| zone.to_datetime(one.time).date() >= first_day) {
            shares += request.shares;
        }
        shares
    }

    /// Replays every session. `changed` is `settings` with the changes.
    pub fn find_what_if(
        &self,
        changes: &[Assignment],
        settings: &Settings,
        changed: &Settings,
        progress: &dyn Fn(Progress) -> bool,
    ) -> Result<WhatIfTotal> {
        let keys: Vec<String> = changes.iter().map(Assignment::row_key).collect();
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        Replayer::check(changed, &keys)?;
        let cost = |session: &SessionUsage| {
            with_replayer(session, settings, &self.secrets, |replayer, actual| {
                replayer.replay(changed, &keys).with_subagents().known_cost_usd
                    * session.share_of(actual.with_subagents())
            })
        };
        let mut costs = Vec::new();
        map_in_order(&self.sessions, cost, |_, cost| {
            costs.push(cost);
            progress(Progress { task: "replaying sessions", done: costs.len(), total: self.sessions.len() })
        });
        let models = match &changed.model {
            Some(model) if keys.contains(&"model") => vec![model.clone()],
            _ => self.groups(Grouping::Model).iter().filter_map(|(model, _)| model.parse().ok()).collect(),
        };
        Ok(WhatIfTotal {
            settings: changes.iter().map(ToString::to_string).collect(),
            actions_held_fixed: true,
            cost_usd: costs.into_iter().try_fold(0.0, |sum, cost| cost.map(|usd| sum + usd))?,
            note: no_cheaper_model(changed, &keys, &models),
        })
    }

    /// A title, a table and a method, for `--what-if`.
    pub(super) fn what_if_table(&self) -> Option<(String, Table, String)> {
        let (WhatIfTotal { settings, cost_usd, note, .. }, billed) =
            (self.what_if.as_ref()?, self.totals.known_cost_usd);
        let change =
            if billed > 0.0 { format!("{:+.1}%", 100.0 * (cost_usd / billed - 1.0)) } else { String::new() };
        Some((
            one_line(&format!("What if {}", settings.join(" and ")), 200),
            Table::new(&[">as it ran", ">what if", ">change"]).with([vec![
                dollars(billed),
                dollars(*cost_usd),
                change,
            ]]),
            Vec::from_iter(note.iter().copied().chain([WHAT_IF_METHOD])).join(" "),
        ))
    }

    /// A saving is advised only to an agent that has a way to take it.
    pub(super) fn shows_a_saving(&self) -> bool {
        self.analysis.advice.iter().any(|advice| advice.replayed.is_some())
    }

    pub(super) fn savings_method(&self) -> String {
        let sessions = counted(self.analysis.savings.sessions_replayed, "session");
        let scaled =
            if self.analysis.savings.is_sample { " drawn by cost, scaled to the whole bill" } else { "" };
        format!(
            "Each saving is an estimate: a replay of {sessions}{scaled}, with that one change. \
             It cannot show a loss of quality. {ALLOWANCE}"
        )
    }
}

impl SessionUsage {
    /// How much of its log counts: the rest is before the period, or is counted for another file.
    fn share_of(&self, whole: Totals) -> f64 {
        if whole.known_cost_usd > 0.0 {
            self.totals.known_cost_usd / whole.known_cost_usd
        } else {
            self.totals.usage.prompt_tokens() as f64 / whole.usage.prompt_tokens().max(1) as f64
        }
    }
}

fn with_replayer<T>(
    session: &SessionUsage,
    settings: &Settings,
    secrets: &Secrets,
    replay: impl FnOnce(&Replayer, &Ledger) -> T,
) -> Result<T> {
    let log = readers::read(&session.path, settings, Some(secrets))?.log;
    let actual = Ledger::of(&log.entries);
    Ok(replay(&Replayer::new(&log, &actual), &actual))
}

/// By its place, each with the part of the bill that it stands for. The sessions come costliest first. Those that cost
/// more than an equal part stand for themselves, and the others are drawn at equal steps along their bill.
fn sample(sessions: &[SessionUsage], cost: impl Fn(&SessionUsage) -> f64) -> BTreeMap<usize, f64> {
    let mut left: f64 = sessions.iter().map(&cost).sum();
    let mut sample = BTreeMap::new();
    for (at, session) in sessions.iter().enumerate() {
        let places = (SAMPLE - sample.len()) as f64;
        if sessions.len() > SAMPLE && (places <= 1.0 || cost(session) < left / places) {
            break;
        }
        left -= cost(session);
        sample.insert(at, cost(session));
    }
    let step = left / (SAMPLE - sample.len()) as f64;
    let mut to_next = step / 2.0;
    for (at, session) in sessions.iter().enumerate().skip(sample.len()) {
        to_next -= cost(session);
        if to_next < 0.0 {
            sample.insert(at, step);
            to_next += step;
        }
    }
    sample
}
