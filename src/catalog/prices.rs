//! What a request costs a token. No other code works out a price.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::Deserialize;

use super::cache::CacheTerms;
use super::tariff::{OffPeak, Tariff};
use crate::message::{Rates, ServiceTier};
use crate::settings::Price;

/// All about one request that bears on its prices.
#[derive(Clone, Copy, Debug)]
pub struct Sale {
    /// Cached tokens included.
    pub prompt_tokens: u64,
    pub time: Timestamp,
    pub tier: ServiceTier,
    /// The part of the cache writes that is kept for an hour.
    pub long_cache_share: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DatedPrice {
    /// The first day on which it holds, in UTC. A model's first price has none.
    pub from: Option<Date>,
    pub price: Price,
    /// In rising order: the prices for a whole request whose prompt is above so many tokens.
    #[serde(default)]
    pub tiers: Vec<(u64, Price)>,
}

#[derive(Clone, Debug)]
pub(super) struct Prices {
    /// Oldest first. Empty if no price is known.
    listed: Vec<DatedPrice>,
    off_peak: Option<&'static OffPeak>,
    flex: Option<f64>,
    priority: Option<f64>,
}

impl Prices {
    /// The user's `own` price holds at all times.
    pub fn new(
        own: Option<&Price>,
        listed: Vec<DatedPrice>,
        tariff: Option<&'static Tariff>,
        name: &str,
    ) -> Self {
        let priority =
            tariff.and_then(|tariff| tariff.priority.iter().rfind(|(start, _)| name.starts_with(*start)));
        Self {
            listed: own.map_or(listed, |price| {
                vec![DatedPrice { from: None, price: price.clone(), tiers: Vec::new() }]
            }),
            off_peak: tariff.filter(|_| own.is_none()).and_then(|tariff| tariff.off_peak.as_ref()),
            flex: tariff.and_then(|tariff| tariff.flex),
            priority: priority.map(|(_, factor)| *factor),
        }
    }

    pub fn latest(&self) -> Option<&DatedPrice> {
        self.listed.last()
    }

    pub fn on(&self, time: Timestamp) -> Option<&DatedPrice> {
        let day = Some(Offset::UTC.to_datetime(time).date());
        self.listed.iter().rfind(|price| price.from <= day)
    }

    pub fn tier_factor(&self, tier: ServiceTier) -> Option<f64> {
        match tier {
            ServiceTier::Standard => Some(1.0),
            ServiceTier::Flex => self.flex,
            ServiceTier::Priority => self.priority,
        }
    }

    pub fn rates(&self, sale: Sale) -> Option<Rates> {
        let DatedPrice { price, tiers, .. } = self.on(sale.time)?;
        let by_size = tiers.iter().rfind(|(above, _)| sale.prompt_tokens > *above);
        let mut rates = by_size.map_or(price, |(_, price)| price).rates();
        let long_write = rates.input * CacheTerms::LONG_WRITE_FACTOR;
        rates.cache_write =
            rates.cache_write * (1.0 - sale.long_cache_share) + long_write * sale.long_cache_share;
        let share =
            self.off_peak.map_or(1.0, |off_peak| off_peak.share_at(Offset::UTC.to_datetime(sale.time)));
        Some(rates.times(share * self.tier_factor(sale.tier).unwrap_or(1.0)))
    }
}

impl Price {
    pub fn rates(&self) -> Rates {
        Rates {
            input: self.input.0,
            output: self.output.0,
            cache_read: self.cache_read.unwrap_or(self.input).0,
            cache_write: self.cache_write.unwrap_or(self.input).0,
        }
    }
}
