//! Takes notices out of the history once their turn has ended. Left in, they steer every later turn.

use super::budget;
use super::measure::{Measure, NextRequest, Seam, Status};
use crate::session::{Cause, Change, EntryId, Rewrite};
use crate::settings::Settings;

pub const MEASURE: Measure = Measure {
    key: "strip_budget_warnings",
    wordings: &[],
    status: |situation| Status::switched(situation.settings.strip_budget_warnings),
    seam: Seam::History(strip),
    scenario: "second-turn",
};

/// The rewrites that strip the notices of earlier turns: one for each cause, earliest first.
fn strip(next: &dyn NextRequest, settings: &Settings) -> Vec<Rewrite> {
    let mut by_cause: Vec<(&str, Vec<EntryId>)> = Vec::new();
    for (id, notice) in next.stale_notices() {
        let is_warning = notice.measure == budget::MEASURE.key;
        if is_warning && !settings.strip_budget_warnings {
            continue;
        }
        let cause = if is_warning { MEASURE.key } else { &notice.measure };
        match by_cause.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, ids)) => ids.push(id),
            None => by_cause.push((cause, vec![id])),
        }
    }
    by_cause.into_iter().map(|(cause, ids)| Rewrite::new(Cause::of(cause), Change::Strip(ids))).collect()
}
