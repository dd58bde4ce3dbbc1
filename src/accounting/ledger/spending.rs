//! The bill of a whole session, split among blocks, origins and measures.

use std::collections::BTreeMap;

use super::block::{BlockId, Carried};
use super::fold::Ledger;
use crate::accounting::shares::Amount;
use crate::session::{EntryId, Origin, Tag};
use crate::steering::{MEASURES, Measure};

/// The costs of the origins and of the output add up to [`Ledger::known_cost_usd`].
#[derive(Clone, Debug, Default)]
pub struct Spending {
    blocks: Vec<Carried>,
    /// Costliest first.
    pub origins: Vec<(Origin, Carried)>,
    pub output_usd: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MeasureUse {
    /// Notices raised, blocks taken out, summaries, pings, or for a part of the system prompt, the requests that had it.
    pub fired: usize,
    pub carried: Carried,
    /// Of the cache breaks that it caused.
    pub breaks_usd: f64,
    /// Of its summaries or pings, or what it added to the price of other requests.
    pub requests_usd: f64,
}

impl MeasureUse {
    pub fn usd(&self) -> f64 {
        self.carried.usd + self.breaks_usd + self.requests_usd
    }
}

impl Spending {
    pub fn block(&self, id: BlockId) -> Carried {
        self.blocks.get(id.0).copied().unwrap_or_default()
    }

    /// Every block that was billed, costliest first.
    pub fn costliest(&self) -> Vec<(BlockId, Carried)> {
        let blocks = self.blocks.iter().enumerate().map(|(at, carried)| (BlockId(at), *carried));
        let mut blocks: Vec<_> = blocks.filter(|(_, carried)| carried.requests > 0).collect();
        blocks.sort_by(|a, b| b.1.compare(&a.1));
        blocks
    }

    pub fn origin(&self, origin: &Origin) -> Carried {
        self.origins
            .iter()
            .find(|(other, _)| other == origin)
            .map(|(_, carried)| *carried)
            .unwrap_or_default()
    }
}

impl Ledger {
    /// Takes time in proportion to the session, so keep the answer until the next request.
    pub fn spending(&self) -> Spending {
        let blocks = self.stack.carried(&self.blocks);
        let mut origins = BTreeMap::<&Origin, Carried>::new();
        let mut output_usd = 0.0;
        for request in &self.requests {
            let price = request.bill.rates_charged().map_or(0.0, |rates| rates.output / 1e6);
            output_usd += price * request.bill.usage.output_tokens as f64;
            for (origin, tokens) in &request.origins {
                *origins.entry(origin).or_default() +=
                    Carried { requests: 1, tokens: *tokens as f64, ..Carried::default() };
            }
        }
        let mut rest = self.known_cost_usd() - output_usd;
        for (block, carried) in self.blocks.iter().zip(&blocks) {
            origins.entry(&block.tag.origin).and_modify(|sum| {
                sum.usd += carried.usd;
                sum.missed += carried.missed;
            });
            rest -= carried.usd;
        }
        origins.entry(&Origin::Unrecorded).and_modify(|sum| sum.usd += rest.max(0.0));
        let mut origins: Vec<_> = origins.into_iter().map(|(origin, sum)| (origin.clone(), sum)).collect();
        origins.sort_by(|a, b| b.1.compare(&a.1));
        Spending { blocks, origins, output_usd }
    }

    pub fn measure_use(&self, key: &str, spending: &Spending) -> MeasureUse {
        let carried = spending.origin(&Origin::Measure(key.into()));
        let breaks = self.requests.iter().filter_map(|request| request.cache_break.as_ref());
        MeasureUse {
            fired: self.index.fired.get(key).copied().unwrap_or(carried.requests),
            carried,
            requests_usd: self.index.requests_usd.get(key).copied().unwrap_or_default(),
            breaks_usd: breaks.filter(|one| one.cause == key).filter_map(|one| one.cost_usd).sum(),
        }
    }

    /// The keys of the built-in measures, and of whatever else has steered this session.
    pub fn measure_keys<'a>(&self, spending: &'a Spending) -> Vec<&'a str> {
        let others = spending.origins.iter().filter_map(|(origin, _)| match origin {
            Origin::Measure(key) if Measure::named(key).is_none() => Some(&**key),
            _ => None,
        });
        MEASURES.iter().map(|measure| measure.key).chain(others).collect()
    }

    /// Of all versions of one instruction file or skill.
    pub fn carried_by(&self, origin: &Origin, name: &str, spending: &Spending) -> Carried {
        let mut sum = Carried::default();
        for (block, carried) in self.blocks.iter().zip(&spending.blocks) {
            if block.tag.origin == *origin && *block.tag.name == *name {
                sum += *carried;
            }
        }
        sum
    }

    /// What sending a tool result whole has cost so far, apart from misses.
    pub fn result_cost(&self, result: EntryId, spending: &Spending) -> Amount {
        self.results.get(&result).map(|block| spending.block(*block).own()).unwrap_or_default()
    }

    /// The same for any block. Nothing if it has not been sent.
    pub fn cost_of(&self, tag: &Tag, spending: &Spending) -> Amount {
        self.ids.get(tag).map(|block| spending.block(*block).own()).unwrap_or_default()
    }

    /// The tokens of a tool result. `None` until a billed request has carried it whole.
    pub fn result_size(&self, result: EntryId) -> Option<u64> {
        let size = self.blocks[self.results.get(&result)?.0].size?;
        Some(self.calibration.tokens(Some(size), 0))
    }

    /// The size of a block when it was measured.
    pub fn size(&self, block: BlockId) -> u64 {
        self.blocks[block.0].tokens()
    }
}
