//! Compacts when the window is nearly full, or long before, since every request pays for the whole context again.

use super::measure::{Act, Measure, Moment, NextRequest, Seam, Situation, Status};
use crate::catalog::Terms;
use crate::session::{Cause, Rewrite};
use crate::settings::{CompactAt, Settings};
use crate::text::count;

/// Between turns a summary interrupts no work, so it comes earlier there.
const AUTO_AT_TURN_START: u64 = 100_000;
const AUTO_WITHIN_TURN: u64 = 150_000;

pub const MEASURE: Measure = Measure {
    key: "compact_at",
    wordings: &[],
    status,
    seam: Seam::Requests(&[shrink, fit_window, compact_early]),
    scenario: "large",
};

fn status(situation: &Situation) -> Status {
    let settings = situation.settings;
    let terms = settings.model.as_ref().map(|model| settings.terms(model));
    match EarlyCompaction::of(terms.as_ref(), settings) {
        None => Status::off("only a nearly full window compacts"),
        Some(EarlyCompaction { at_turn_start, within_turn }) if at_turn_start == within_turn => {
            Status::on(format!("from {} tokens", count(within_turn)))
        }
        Some(EarlyCompaction { at_turn_start, within_turn }) => {
            let (start, within) = (count(at_turn_start), count(within_turn));
            Status::on(format!("from {start} tokens when a turn starts, and {within} within one"))
        }
    }
}

/// The sizes from which a request is compacted although it fits the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EarlyCompaction {
    pub at_turn_start: u64,
    pub within_turn: u64,
}

impl EarlyCompaction {
    pub fn of(terms: Option<&Terms>, settings: &Settings) -> Option<Self> {
        match settings.compact_at {
            CompactAt::Window => None,
            CompactAt::Tokens(tokens) => {
                Some(Self { at_turn_start: tokens.get(), within_turn: tokens.get() })
            }
            CompactAt::Auto => {
                // The request for the summary has to stay under the dearer price too.
                let tier =
                    terms.filter(|_| settings.replaced_model.is_none()).and_then(Terms::first_price_tier);
                let most = tier.map_or(u64::MAX, |tier| tier - tier / 10);
                Some(Self {
                    at_turn_start: AUTO_AT_TURN_START.min(most),
                    within_turn: AUTO_WITHIN_TURN.min(most),
                })
            }
        }
    }
}

fn shrink(next: &dyn NextRequest, _: &Settings, moment: Moment) -> Option<Act> {
    (moment == Moment::Request && next.fills_window()).then(|| {
        Act::Rewrite(next.shrinks().into_iter().map(|cut| Rewrite::new(Cause::Compaction, cut)).collect())
    })
}

fn fit_window(next: &dyn NextRequest, _: &Settings, moment: Moment) -> Option<Act> {
    (moment == Moment::Request && next.fills_window()).then_some(Act::CompactToFit)
}

fn compact_early(next: &dyn NextRequest, settings: &Settings, moment: Moment) -> Option<Act> {
    // A stand-in's dearer tier costs less than the other's lost cache. A replay's settings do not show one.
    let terms = next.terms().filter(|_| !next.shifts().own_model_waits());
    let early = EarlyCompaction::of(terms, settings).filter(|_| moment == Moment::Request)?;
    let size = next.size();
    let is_large = size >= early.within_turn || (size >= early.at_turn_start && next.starts_turn());
    // Where little can go, as behind a huge prompt, every step would pay for a summary.
    (is_large && !next.compaction_failed_in_turn() && next.compaction_saves() >= size / 3)
        .then_some(Act::CompactEarly)
}
