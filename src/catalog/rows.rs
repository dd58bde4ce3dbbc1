//! The catalog: what is known of a model without asking its server.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use parking_lot::Mutex;
use serde::Deserialize;

use super::aliases::makers_names;
use super::prices::DatedPrice;
use super::providers::Weights;
use super::{Provider, Reasoning};
use crate::message::ModelRef;
use crate::settings::Settings;

/// A heading, then one model a line in the order of their names, so that a look-up reads a few lines and parses one.
const ON_SALE: &str = include_str!("../../assets/catalog/models.jsonl");
/// Old logs name these, and clouds may still sell them.
const RETIRED: &str = include_str!("../../assets/catalog/retired.jsonl");
const MONTHS_UNTIL_STALE: i32 = 3;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelRow {
    pub model: ModelRef,
    pub window: u64,
    /// The most tokens in one reply.
    pub output: u64,
    /// Oldest first.
    #[serde(default)]
    pub prices: Vec<DatedPrice>,
    #[serde(default)]
    pub images: bool,
    /// Takes a system message in mid-history.
    #[serde(default)]
    pub system_messages: bool,
    /// Takes a change of effort in mid-history.
    #[serde(default)]
    pub effort_changes: bool,
    /// The maker's own client asks it for short answers.
    #[serde(default)]
    pub low_verbosity: bool,
    #[serde(default)]
    pub reasoning: Reasoning,
}

impl ModelRow {
    pub fn find(provider: &str, name: &str) -> Option<Self> {
        serde_json::from_str(line_of(provider, name)?).ok()
    }

    /// The maker's row of the model that a cloud or a gateway calls `name`.
    pub fn of_maker(name: &str, is_users_server: bool) -> Option<Self> {
        // It takes dozens of searches to find that there is none, and a session asks often.
        type Found = BTreeMap<(String, bool), Option<&'static str>>;
        static FOUND: Mutex<Found> = Mutex::new(BTreeMap::new());
        let line = *FOUND.lock().entry((name.to_owned(), is_users_server)).or_insert_with(|| {
            // A model with open weights costs nothing on a server of the user's.
            let makers = Provider::built_in().iter().filter(|provider| {
                provider.facts.makes.is_some_and(|weights| weights == Weights::Closed || !is_users_server)
            });
            makers_names(name)
                .iter()
                .find_map(|name| makers.clone().find_map(|maker| line_of(&maker.name, name)))
        });
        serde_json::from_str(line?).ok()
    }
}

fn line_of(provider: &str, name: &str) -> Option<&'static str> {
    let model = format!("{provider}/{name}");
    let (_heading, on_sale) = ON_SALE.split_once('\n')?;
    bisect(on_sale, &model).or_else(|| bisect(RETIRED, &model))
}

fn bisect(mut lines: &'static str, model: &str) -> Option<&'static str> {
    loop {
        let before = lines[..lines.floor_char_boundary(lines.len() / 2)].rfind('\n').map_or(0, |at| at + 1);
        let (line, after) = lines[before..].split_once('\n')?;
        lines = match model.cmp(line.split('"').nth(3)?) {
            Ordering::Less => &lines[..before],
            Ordering::Equal => return Some(line),
            Ordering::Greater => after,
        };
    }
}

/// The names of the models that a provider sells.
pub fn catalog_names(provider: &str, settings: &Settings) -> impl Iterator<Item = &'static str> + use<> {
    let known = Provider::named(provider, settings).ok();
    let start = format!("{{\"model\":\"{}/", known.as_ref().map_or(provider, Provider::catalog_name));
    ON_SALE.lines().filter_map(move |line| line.strip_prefix(&start)?.split('"').next())
}

/// The day on which the catalog's source was released.
pub fn catalog_date() -> &'static str {
    ON_SALE.split('"').nth(3).unwrap_or_default()
}

/// What to tell the user once the catalog is too old to be believed.
pub fn stale_catalog(now: Timestamp) -> Option<String> {
    let date: Date = catalog_date().parse().ok()?;
    (Offset::UTC.to_datetime(now).date() > date.saturating_add(MONTHS_UNTIL_STALE.months())).then(|| {
        format!(
            "the catalog of {date} is over three months old, so its prices may be wrong; \
             update tiller, or set `price` under [models.\"PROVIDER/MODEL\"]"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_can_be_found() {
        for line in ON_SALE.lines().skip(1).chain(RETIRED.lines()) {
            let row: ModelRow = serde_json::from_str(line).unwrap();
            assert!(row.prices.is_sorted_by_key(|price| price.from), "{line}");
            assert_eq!(ModelRow::find(&row.model.provider, &row.model.name), Some(row));
        }
    }

    #[test]
    fn the_catalog_is_stale_after_three_months() {
        let date: Date = catalog_date().parse().unwrap();
        let after = |days: i32| Offset::UTC.to_timestamp((date + days.days()).into()).unwrap();
        assert_eq!(stale_catalog(after(88)), None);
        assert!(stale_catalog(after(93)).unwrap().contains(catalog_date()));
    }
}
