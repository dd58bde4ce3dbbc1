//! What a measure, an instruction file or a skill does in this session, and what it has cost.

use jiff::Timestamp;

use super::words;
use crate::accounting::{MeasureUse, Pricing, Spending};
use crate::message::ToolSpec;
use crate::report::fan_out;
use crate::session::{Origin, Section};
use crate::settings::{OwnMeasure, Settings, Switches};
use crate::steering::{Measure, Seam, Situation, Status, own_status};
use crate::text::money;
use crate::tui::session_view::SessionView;

pub struct MeasureInfo {
    pub text: String,
    pub status: Status,
    /// Injected, waiting or a count of its acts, or off; with the reason unless that is only its switch.
    pub state: String,
    /// Where its text stands, if that is not simply the system prompt.
    pub place: Option<String>,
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
        if let Seam::Prompt = measure.seam {
            return self.of_key(measure.key, &measure.text(), status);
        }
        let used = ledger.measure_use(measure.key, &self.spending);
        MeasureInfo {
            text: measure.text(),
            state: if status.active {
                words::progress(measure.key, used.fired, self.settings)
            } else {
                with_reason("off", &status)
            },
            status,
            place: None,
            used,
        }
    }

    /// For the rubric: the calls of this session that one script could have made.
    pub fn fan_out(&self) -> Option<String> {
        let split = self.session.ledger.split(&self.spending, &self.session.header.cwd);
        let group = fan_out(&split)?;
        let cost = self.session.ledger.cost_usd().map(|_| format!(", for {}", money(group.amount.usd)));
        Some(format!(
            "This session made {} such calls{}: {}",
            group.count,
            cost.unwrap_or_default(),
            group.name
        ))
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
        let place = moving.map(|quote| {
            let words = if status.active {
                "It is appended after the history, and joins the system prompt when that is free. Moving it now"
            } else {
                "One line withdraws it, and its text goes when that is free. Taking it out now"
            };
            format!("{words}: {}", quote.price_now())
        });
        let state = with_reason(if status.active { "injected" } else { "off" }, &status);
        MeasureInfo { text: section.text.to_string(), status, state, place, used }
    }
}

fn with_reason(state: &str, status: &Status) -> String {
    if *status == Status::switched(status.active) {
        return state.to_owned();
    }
    format!("{state}: {}", status.reason.trim_start_matches("model "))
}
