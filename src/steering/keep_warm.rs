//! Sends the last request again shortly before its cache expires, where a miss would cost well more.

use std::time::Duration;

use super::measure::{Act, Measure, Moment, NextRequest, Pause, Seam, Situation, Status};
use crate::catalog::CacheTerms;
use crate::settings::{KeepWarm, Settings};

pub const MEASURE: Measure = Measure {
    key: "keep_cache_warm",
    wordings: &[],
    status,
    seam: Seam::Requests(&[ping]),
    scenario: "second-turn",
};

/// The least that every protocol takes as a cap on the reply.
pub const PING_OUTPUT_TOKENS: u64 = 16;
const MOST_PINGS: usize = 3;
/// So that even all the pings of a pause cost less than the miss that they prevent.
const MISS_OVER_PING: f64 = 4.0;
const LONGEST_LEAD: Duration = Duration::from_secs(30);

fn status(situation: &Situation) -> Status {
    let settings = situation.settings;
    let terms = settings.model.as_ref().map(|model| settings.terms(model));
    match settings.keep_cache_warm {
        KeepWarm::Off => Status::switched(false),
        _ if terms.as_ref().is_some_and(|terms| terms.cache.is_guess) => {
            Status::off("the lifetime of this model's cache is unknown; set cache_lifetime_s")
        }
        _ if terms.as_ref().is_some_and(|terms| !terms.can_ping(settings.reasoning_effort)) => {
            Status::off("a short reply would lose this model's cache, or cannot be asked for")
        }
        KeepWarm::InTurn => Status::on("while a command or a question is pending"),
        KeepWarm::Always => Status::on("during a turn and after it"),
    }
}

fn ping(next: &dyn NextRequest, settings: &Settings, moment: Moment) -> Option<Act> {
    let Moment::Pause { in_turn } = moment else { return None };
    let needed = if in_turn { KeepWarm::InTurn } else { KeepWarm::Always };
    if settings.keep_cache_warm < needed {
        return None;
    }
    let Pause { since, last, effort, pings_so_far } = next.pause()?;
    let of_waiting = next.shifts().waiting_model().map(|model| settings.terms(model));
    let terms = of_waiting.as_ref().or(next.terms())?;
    // One that read nothing from the cache has paid in full, and so would the next.
    let has_missed = pings_so_far > 0 && last.usage.cache_read_input_tokens == 0;
    let can_work = !terms.cache.is_guess && terms.can_ping(effort) && last.cache_reported && !has_missed;
    let (rates, tokens) = (last.rates?, last.usage.prompt_tokens());
    let miss = tokens as f64 * (rates.cache_write.max(rates.input) - rates.cache_read);
    let ping = tokens as f64 * rates.cache_read + PING_OUTPUT_TOKENS as f64 * rates.output;
    let pays =
        pings_so_far < MOST_PINGS && tokens >= CacheTerms::SMALLEST_PROMPT && miss > MISS_OVER_PING * ping;
    let lifetime = Duration::from_secs(last.cache_lifetime_s);
    let due = since.checked_add(lifetime - LONGEST_LEAD.min(lifetime / 4)).ok()?;
    (can_work && pays).then_some(Act::Ping(due))
}
