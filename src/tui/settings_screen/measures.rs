//! What a measure, an instruction file or a skill does in this session, and what it has cost.

use jiff::Timestamp;

use crate::accounting::{MeasureUse, Pricing, Spending};
use crate::message::ToolSpec;
use crate::session::{Origin, Section};
use crate::settings::{OwnMeasure, Settings, Switches};
use crate::steering::{Measure, Seam, Situation, Status, own_status};
use crate::text::estimate_tokens;
use crate::tui::session_view::SessionView;

pub struct MeasureInfo {
    pub text: String,
    pub status: Status,
    /// In a word or two.
    pub state: &'static str,
    /// Where its text stands, if that is not simply the system prompt.
    pub place: Option<String>,
    /// Of its text, once. Zero for a measure that only takes away.
    pub tokens: u64,
    pub used: MeasureUse,
}

/// What is worked out once for all of them.
pub struct Measures<'a> {
    settings: &'a Settings,
    session: &'a SessionView,
    tools: Vec<ToolSpec>,
    spending: Spending,
    next: Option<Pricing<'a>>,
}

impl<'a> Measures<'a> {
    pub fn new(settings: &'a Settings, session: &'a SessionView, now: Timestamp) -> Self {
        let setup = session.setup_under(settings);
        let next =
            setup.as_ref().map(|setup| Pricing::new(&session.ledger, &session.context, setup, settings, now));
        let tools = setup.map(|setup| setup.tools).unwrap_or_default();
        Self { settings, session, tools, spending: session.ledger.spending(), next }
    }

    pub fn built_in(&self, measure: &Measure) -> MeasureInfo {
        let ledger = &self.session.ledger;
        let status = (measure.status)(&Situation { settings: self.settings, tools: &self.tools });
        let (tokens, when_active) = match measure.seam {
            Seam::Prompt => return self.of_key(measure.key, measure.text(), status),
            Seam::History(_) | Seam::Requests(_) | Seam::Terms | Seam::Flip | Seam::TurnEnd => (0, "active"),
            Seam::AfterStep(_) => {
                let longest = measure.text().lines().map(estimate_tokens).max();
                (ledger.calibrated(longest.unwrap_or_default(), None), "standing by")
            }
        };
        MeasureInfo {
            text: measure.text().to_owned(),
            state: if status.active { when_active } else { "inactive" },
            status,
            place: None,
            tokens,
            used: ledger.measure_use(measure.key, &self.spending),
        }
    }

    pub fn own(&self, measure: &OwnMeasure) -> MeasureInfo {
        self.of_key(&measure.key(), &measure.text, own_status(measure, self.settings))
    }

    pub fn of_section(&self, section: &Section, switches: &Switches) -> MeasureInfo {
        let carried = self.session.ledger.carried_by(&section.origin, &section.name, &self.spending);
        let used = MeasureUse { fired: carried.requests, carried, ..MeasureUse::default() };
        self.in_prompt(section, Status::switched(switches.is_on(&section.name)), used)
    }

    fn of_key(&self, key: &str, text: &str, status: Status) -> MeasureInfo {
        let section =
            Section { origin: Origin::Measure(key.into()), name: key.to_owned(), text: text.into() };
        self.in_prompt(&section, status, self.session.ledger.measure_use(key, &self.spending))
    }

    fn in_prompt(&self, section: &Section, status: Status, used: MeasureUse) -> MeasureInfo {
        let moving = self.next.as_ref().and_then(|next| next.quote_moving(section));
        let (state, place) = match (status.active, moving) {
            (true, None) => ("injected", None),
            (false, None) => ("not injected", None),
            (true, Some(quote)) => (
                "appended",
                Some(format!(
                    "It stands after the history, and joins the system prompt when that is free. Moving it now: {}",
                    quote.price_now()
                )),
            ),
            (false, Some(quote)) => (
                "withdrawn",
                Some(format!(
                    "One line withdraws it, and its text goes when that is free. Taking it out now: {}",
                    quote.price_now()
                )),
            ),
        };
        let tokens = self.session.ledger.tokens_of(&section.tag());
        MeasureInfo { text: section.text.to_string(), status, state, place, tokens, used }
    }
}
