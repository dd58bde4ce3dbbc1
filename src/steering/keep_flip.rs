//! Appends a change to the system prompt while a large cache is warm, and makes it in place once that is free.

use super::measure::{Measure, Seam, Status};

pub const MEASURE: Measure = Measure {
    key: "keep_cache_on_flip",
    wordings: &[],
    status: |situation| Status::switched(situation.settings.keep_cache_on_flip),
    seam: Seam::Flip,
    scenario: "second-turn",
};

/// Up to this many cached tokens are given up, since text in the system prompt is heeded best.
pub const MOST_LOST_BY_A_FLIP: u64 = 4000;
