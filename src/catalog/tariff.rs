//! How a provider's charges depart from its list prices.

use std::collections::BTreeMap;

use jiff::civil::{Date, DateTime, Weekday};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tariff {
    /// In times the list price.
    pub flex: Option<f64>,
    /// Likewise, by how a model's name starts. The longest match holds.
    pub priority: BTreeMap<String, f64>,
    pub off_peak: Option<OffPeak>,
}

/// List prices hold in the peak hours of working days, and a share of them at all other times.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OffPeak {
    from: Date,
    share: f64,
    /// Each from its first hour to the one after its last, in UTC.
    peak_hours: Vec<(i8, i8)>,
    holidays: Vec<Date>,
}

impl OffPeak {
    pub fn share_at(&self, time: DateTime) -> f64 {
        let is_working_day = !matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday)
            && !self.holidays.contains(&time.date());
        let is_peak =
            is_working_day && self.peak_hours.iter().any(|(from, to)| (*from..*to).contains(&time.hour()));
        if is_peak || time.date() < self.from { 1.0 } else { self.share }
    }
}
