//! The report for scripts. These shapes are a promise.

use jiff::civil::Date;
use serde::Serialize;

use super::contents::SESSIONS_SHOWN;
use super::grouping::Grouping;
use super::sum::UsageReport;
use super::sum::{Savings, WhatIfTotal};
use crate::accounting::{Split, Totals};
use crate::message::Usage;

#[derive(Serialize)]
struct UsageJson<'a> {
    sessions: usize,
    #[serde(flatten)]
    sum: Sum,
    split: &'a Split,
    estimated_requests: usize,
    repeated_requests: usize,
    by: &'static str,
    groups: Vec<Group<'a>>,
    costliest_sessions: Vec<Session<'a>>,
    savings: &'a Savings,
    #[serde(skip_serializing_if = "Option::is_none")]
    what_if: Option<&'a WhatIfTotal>,
    skipped_files: &'a [String],
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Sum {
    requests: usize,
    usage: Usage,
    /// Of the requests that have a price.
    cost_usd: f64,
    unpriced_requests: usize,
}

#[derive(Serialize)]
struct Group<'a> {
    key: &'a str,
    #[serde(flatten)]
    sum: Sum,
}

#[derive(Serialize)]
struct Session<'a> {
    path: String,
    agent: &'static str,
    project: &'a str,
    first_prompt: &'a str,
    last_day: Date,
    #[serde(flatten)]
    sum: Sum,
}

impl From<&Totals> for Sum {
    fn from(totals: &Totals) -> Self {
        Self {
            requests: totals.requests,
            usage: totals.usage,
            cost_usd: totals.known_cost_usd,
            unpriced_requests: totals.unpriced_requests,
        }
    }
}

impl UsageReport {
    pub fn json(&self, grouping: Grouping) -> impl Serialize {
        let groups = self.groups(grouping).into_iter().map(|(key, totals)| Group { key, sum: totals.into() });
        let sessions = self.sessions.iter().take(SESSIONS_SHOWN).map(|session| Session {
            path: session.path.to_string_lossy().into_owned(),
            agent: session.format.name,
            project: &session.project,
            first_prompt: &session.first_prompt,
            last_day: session.last_day,
            sum: (&session.totals).into(),
        });
        UsageJson {
            sessions: self.sessions.len(),
            sum: (&self.totals).into(),
            split: &self.analysis.split,
            estimated_requests: self.estimated_requests,
            repeated_requests: self.repeated_requests,
            by: grouping.name(),
            groups: groups.collect(),
            costliest_sessions: sessions.collect(),
            savings: &self.analysis.savings,
            what_if: self.what_if.as_ref(),
            skipped_files: &self.skipped_files,
            notes: [self.notes(), self.notes_on_savings()].concat(),
        }
    }

    /// The JSON lists every saving under tiller's own setting, where the other reports give each agent its own advice.
    fn notes_on_savings(&self) -> Vec<String> {
        if self.analysis.savings.changes.is_empty() {
            return Vec::new();
        }
        let mut notes = Vec::from_iter((!self.shows_a_saving()).then(|| self.savings_method()));
        if self.sessions.iter().any(|session| !session.format.is_own()) {
            notes.push(
                "The savings name settings of tiller's, which do not apply in another agent.".to_owned(),
            );
        }
        notes
    }
}
