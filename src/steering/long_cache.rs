//! Asks for the one-hour cache, whose writes cost more and which outlasts most pauses.

use super::measure::{Measure, Seam, Situation, Status};

pub const MEASURE: Measure =
    Measure { key: "long_cache", wordings: &[], status, seam: Seam::Terms, scenario: "second-turn" };

fn status(situation: &Situation) -> Status {
    let settings = situation.settings;
    let is_sold = settings.model.as_ref().is_some_and(|model| settings.terms(model).cache.sells_long);
    if settings.long_cache && !is_sold {
        return Status::off("this model has no one-hour cache");
    }
    Status::switched(settings.long_cache)
}
