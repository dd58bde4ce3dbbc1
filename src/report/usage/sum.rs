//! Adding up the bills of many logs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::grouping::{Grouping, Since};
use super::parallel::map_in_order;
use super::seen::Seen;
use crate::accounting::{Saving, Split, Totals};
use crate::message::ModelRef;
use crate::readers::{self, Bills, Caveats, Format, Logs, PROMPT_CHARS};
use crate::report::overview::Advice;
use crate::secrets::Secrets;
use crate::settings::Settings;

#[derive(Clone, Default)]
pub struct UsageReport {
    pub totals: Totals,
    /// Those that added a request, costliest first.
    pub sessions: Vec<SessionUsage>,
    /// For each file that was left out, its name and the reason.
    pub skipped_files: Vec<String>,
    pub analysis: Analysis,
    pub what_if: Option<WhatIfTotal>,
    pub(super) since: Option<Since>,
    pub(super) first_and_last_day: Option<(Date, Date)>,
    pub(super) groups: HashMap<Grouping, BTreeMap<String, Totals>>,
    pub(super) repeated_requests: usize,
    pub(super) estimated_requests: usize,
    pub(super) unpriced_models: BTreeSet<ModelRef>,
    pub(super) unread_agents: Vec<&'static str>,
    pub(super) caveats: Caveats,
    pub(super) secrets: Secrets,
}

#[derive(Clone)]
pub struct SessionUsage {
    pub path: PathBuf,
    pub format: &'static Format,
    pub project: String,
    pub first_prompt: String,
    pub last_day: Date,
    /// Of the requests that count: those in the period that no other file gave first.
    pub totals: Totals,
}

/// What takes whole logs to work out, and so comes after the totals.
#[derive(Clone, Default)]
pub struct Analysis {
    pub split: Split,
    /// How many sessions the split was scaled up from. `None` if it is of them all.
    pub(super) split_sample: Option<usize>,
    pub savings: Savings,
    pub advice: Vec<Advice>,
}

#[derive(Clone, Default, Serialize)]
pub struct Savings {
    pub(super) changes: Vec<Saving>,
    pub(super) sessions_replayed: usize,
    /// The result was scaled up from a part of the sessions.
    pub(super) is_sample: bool,
}

#[derive(Clone, Serialize)]
pub struct WhatIfTotal {
    pub(super) settings: Vec<String>,
    pub(super) actions_held_fixed: bool,
    pub(super) cost_usd: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) note: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub task: &'static str,
    pub done: usize,
    pub total: usize,
}

impl UsageReport {
    /// Stops early if `progress` returns false.
    pub fn read(
        logs: Logs,
        since: Option<Since>,
        settings: &Settings,
        progress: &dyn Fn(Progress) -> bool,
    ) -> Self {
        let Logs { files, errors, unread_agents } = logs;
        let mut report = Self { since, skipped_files: errors, unread_agents, ..Self::default() };
        let (zone, mut seen, mut done) = (TimeZone::system(), Seen::default(), 0);
        let read = |path: &PathBuf| readers::read_bills(path, settings);
        // A request that a session and its sub-agent both hold counts for the session.
        let mut of_subagents = Vec::new();
        map_in_order(&files, read, |path, bills| {
            match bills {
                Ok(bills) if bills.is_subagent => of_subagents.push((path.clone(), bills)),
                Ok(bills) => report.add(path, bills, &zone, &mut seen),
                Err(error) => report.skipped_files.push(format!("{error:#}")),
            }
            done += 1;
            progress(Progress { task: "reading logs", done, total: files.len() })
        });
        for (path, bills) in of_subagents {
            report.add(&path, bills, &zone, &mut seen);
        }
        report.sessions.sort_by(|a, b| costlier_first(&a.totals, &b.totals));
        report.skipped_files.sort();
        report
    }

    /// Also for the analysis to come. A prompt that was cut may end in the start of a secret.
    pub fn redact(&mut self, secrets: Secrets) {
        for SessionUsage { first_prompt: prompt, .. } in &mut self.sessions {
            if prompt.chars().count() == PROMPT_CHARS {
                prompt.truncate(secrets.settled_length(prompt));
            }
            *prompt = secrets.redact(prompt).into_owned();
        }
        self.secrets = secrets;
    }

    fn add(&mut self, path: &Path, bills: Bills, zone: &TimeZone, seen: &mut Seen) {
        let Bills { format, is_subagent, cwd, first_prompt, charges, caveats } = bills;
        let project =
            if cwd.as_os_str().is_empty() { "unknown".to_owned() } else { cwd.display().to_string() };
        let mut parts = BTreeMap::<(Date, &ModelRef), Totals>::new();
        for charge in &charges {
            let day = zone.to_datetime(charge.time).date();
            if self.since.is_some_and(|since| day < since.0) {
                continue;
            }
            if seen.insert(charge) {
                parts.entry((day, &charge.model)).or_default().add(&charge.bill);
                self.estimated_requests += usize::from(charge.bill.has_estimates());
            } else {
                self.repeated_requests += usize::from(!is_subagent);
            }
        }
        let Some(&(last_day, _)) = parts.keys().next_back() else { return };
        let mut totals = Totals::default();
        for ((day, model), part) in parts {
            totals += part;
            for grouping in Grouping::ALL {
                let key = match grouping {
                    Grouping::Day | Grouping::Week | Grouping::Month => {
                        grouping.period(day).unwrap_or_default()
                    }
                    Grouping::Project => project.clone(),
                    Grouping::Model => model.to_string(),
                    Grouping::Agent => format.name.to_owned(),
                };
                *self.groups.entry(grouping).or_default().entry(key).or_default() += part;
            }
            if part.unpriced_requests > 0 {
                self.unpriced_models.insert(model.clone());
            }
            let (first, last) = self.first_and_last_day.unwrap_or((day, day));
            self.first_and_last_day = Some((first.min(day), last.max(day)));
        }
        self.totals += totals;
        self.caveats += caveats;
        self.sessions.push(SessionUsage {
            path: path.to_owned(),
            format,
            project,
            first_prompt,
            last_day,
            totals,
        });
    }

    /// Periods in the order of time, and other groups costliest first.
    pub fn groups(&self, grouping: Grouping) -> Vec<(&str, &Totals)> {
        let groups = self.groups.get(&grouping).into_iter().flatten();
        let mut groups: Vec<_> = groups.map(|(key, totals)| (key.as_str(), totals)).collect();
        if !grouping.is_by_time() {
            groups.sort_by(|a, b| costlier_first(a.1, b.1));
        }
        groups
    }
}

fn costlier_first(a: &Totals, b: &Totals) -> std::cmp::Ordering {
    b.known_cost_usd.total_cmp(&a.known_cost_usd).then(b.usage.prompt_tokens().cmp(&a.usage.prompt_tokens()))
}
