//! What happens before a request, and in the pause before the next. The loop carries it out, and a replay prices it.

use jiff::Timestamp;

use super::MEASURES;
use super::measure::{Act, HistoryPolicy, Moment, NextRequest, RequestPolicy, Seam};
use crate::settings::Settings;

/// The policies in their order: hand over, strip, mask, cut, compact, ping. Each is asked once.
pub struct Agenda {
    moment: Moment,
    asked: usize,
}

enum Stage {
    History(HistoryPolicy),
    Requests(RequestPolicy),
}

impl Agenda {
    pub fn at(moment: Moment) -> Self {
        Self { moment, asked: 0 }
    }

    /// Carry each act out before asking for the next, since it changes what that one would lose.
    /// Each policy reads its own switch: nudges are stripped, and a window has to fit, whatever is set.
    pub fn next_act(&mut self, next: &dyn NextRequest, settings: &Settings) -> Option<Act> {
        policies().skip(self.asked).find_map(|policy| {
            self.asked += 1;
            let act = match policy {
                Stage::History(_) if matches!(self.moment, Moment::Pause { .. }) => None,
                Stage::History(rewrites) => Some(Act::Rewrite(rewrites(next, settings))),
                Stage::Requests(decide) => decide(next, settings, self.moment),
            };
            act.filter(|act| *act != Act::Rewrite(Vec::new()))
        })
    }

    /// When the next ping of this pause is due, if there is to be one.
    pub fn next_ping(next: &dyn NextRequest, settings: &Settings, in_turn: bool) -> Option<Timestamp> {
        match Self::at(Moment::Pause { in_turn }).next_act(next, settings)? {
            Act::Ping(time) => Some(time),
            _ => None,
        }
    }
}

fn policies() -> impl Iterator<Item = Stage> {
    MEASURES.iter().flat_map(|measure| {
        let (history, requests): (_, &[RequestPolicy]) = match measure.seam {
            Seam::History(policy) => (Some(policy), &[]),
            Seam::Requests(policies) => (None, policies),
            Seam::Prompt | Seam::Terms | Seam::Flip | Seam::AfterStep(_) | Seam::TurnEnd => (None, &[]),
        };
        history.map(Stage::History).into_iter().chain(requests.iter().copied().map(Stage::Requests))
    })
}
