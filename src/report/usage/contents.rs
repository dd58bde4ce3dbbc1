//! What the printed report, the page and the screen have in common.

use std::path::Path;

use super::grouping::Grouping;
use super::sum::{SessionUsage, UsageReport};
use crate::accounting::Totals;
use crate::report::scale::{Scale, Unit};
use crate::text::{compact_count, count, counted, money, one_line, percent, shorten};

pub(super) const SESSIONS_SHOWN: usize = 10;
const KEY_WIDTH: usize = 40;

impl UsageReport {
    /// The numbers of sessions and requests, and the days that they span.
    pub fn outline(&self) -> String {
        let Some((first, last)) = self.first_and_last_day else {
            return match self.since {
                Some(since) => format!("No log has a billed request since {}.", since.0),
                None => "No log with a billed request was found.".to_owned(),
            };
        };
        let days = if first == last { first.to_string() } else { format!("{first} to {last}") };
        format!(
            "{} · {} · {days}",
            counted(self.sessions.len(), "session"),
            counted(self.totals.requests, "request")
        )
    }

    /// A name, a figure and a remark for each total.
    pub fn figures(&self) -> [(&'static str, String, String); 3] {
        let usage = self.totals.usage;
        let cached = percent(usage.cache_read_input_tokens as f64, usage.prompt_tokens() as f64);
        [
            ("cost", with_plus(money(self.totals.known_cost_usd), &self.totals), String::new()),
            ("input tokens", compact_count(usage.prompt_tokens()), format!("{cached} cached")),
            ("output tokens", compact_count(usage.output_tokens), String::new()),
        ]
    }

    pub fn unit(&self) -> Unit {
        Unit::of_bill(self.totals.amount())
    }

    /// What a chart shows: the cost, or the tokens where nothing has a price.
    pub(super) fn amount(&self, totals: &Totals) -> f64 {
        self.unit().value(totals.amount())
    }

    /// For the cost of each session.
    pub fn session_scale(&self) -> Scale {
        self.unit().scale(self.sessions.first().map(|costliest| costliest.totals.amount()))
    }

    pub const GROUP_HEADINGS: [&str; 5] = [">requests", ">input", ">cached", ">output", ">cost"];

    /// For each group: its name, a cell for each of [`Self::GROUP_HEADINGS`], and its amount as a share of the largest.
    pub fn group_rows(&self, grouping: Grouping) -> Vec<(Vec<String>, f64)> {
        let groups = self.groups(grouping);
        let scale = self.unit().scale(groups.iter().map(|(_, totals)| totals.amount()));
        let rows = groups.into_iter().map(|(key, totals)| {
            let usage = totals.usage;
            let cells = vec![
                shorten(&one_line(key, 1000), KEY_WIDTH),
                count(totals.requests as u64),
                compact_count(usage.prompt_tokens()),
                percent(usage.cache_read_input_tokens as f64, usage.prompt_tokens() as f64),
                compact_count(usage.output_tokens),
                cost(totals, scale),
            ];
            (cells, scale.share(totals.amount()))
        });
        rows.collect()
    }

    /// What a reader has to know to trust the figures.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.unit() == Unit::Money {
            notes.push(
                "Costs are as logged, or else at API list prices. A subscription bills otherwise.".to_owned(),
            );
        }
        if self.shows_a_saving() {
            notes.push(self.savings_method());
        }
        if let Some(sessions) = self.analysis.split_sample {
            let sessions = counted(sessions, "session");
            notes.push(format!(
                "The split is scaled up from {sessions}, drawn by cost. Its counts are of those alone."
            ));
        }
        if self.totals.unpriced_requests > 0 {
            let models: Vec<_> = self.unpriced_models.iter().map(ToString::to_string).collect();
            notes.push(format!(
                "No price is known for {} to {}; give one under [models] in config.toml.",
                counted(self.totals.unpriced_requests, "request"),
                one_line(&models.join(", "), 200),
            ));
        }
        if self.estimated_requests > 0 {
            let requests = counted(self.estimated_requests, "request");
            notes.push(format!("The logs lack the final counts of {requests}, which are estimated."));
        }
        if self.repeated_requests > 0 {
            notes.push(format!(
                "Left out {} that another file repeats.",
                counted(self.repeated_requests, "request")
            ));
        }
        notes.extend(self.caveats.notes());
        if !self.skipped_files.is_empty() {
            notes.push(format!(
                "Skipped {} that could not be read.",
                counted(self.skipped_files.len(), "file")
            ));
        }
        if !self.unread_agents.is_empty() {
            notes.push(format!(
                "Not counted, since tiller does not read their logs: {}.",
                self.unread_agents.join(", ")
            ));
        }
        notes
    }
}

fn cost(totals: &Totals, scale: Scale) -> String {
    let shown = if scale.unit == Unit::Money { scale.show(totals.amount()) } else { money(0.0) };
    with_plus(shown, totals)
}

/// With a plus if some of the requests have no price.
fn with_plus(cost: String, totals: &Totals) -> String {
    match totals.cost_usd() {
        Some(_) => cost,
        None if totals.known_cost_usd > 0.0 => cost + "+",
        None => "unknown".to_owned(),
    }
}

impl SessionUsage {
    pub const HEADINGS: [&str; 5] = [">cost", "last day", "agent", "project", "first prompt"];

    pub fn cells(&self, scale: Scale, prompt_width: usize) -> Vec<String> {
        let project = Path::new(&self.project).file_name().unwrap_or_default().to_string_lossy();
        vec![
            cost(&self.totals, scale),
            self.last_day.to_string(),
            self.format.name.to_owned(),
            one_line(&project, 18),
            one_line(&self.first_prompt, prompt_width),
        ]
    }

    pub fn printable_path(&self) -> String {
        one_line(&self.path.to_string_lossy(), 4096)
    }
}
