//! What the settings screen says of a setting: its value, what its measure does, and the price of a change.

use std::path::PathBuf;

use jiff::Timestamp;
use toml::Value;

use super::measures::{MeasureInfo, Measures};
use crate::accounting::Pricing;
use crate::context::{Context, McpOffer, SKILLS_HEADING, SetupInputs};
use crate::session::{Change, Origin, Setup};
use crate::settings::{self, Assignment, Exposure, Group, HandOver, Layer, Layers, Row, Settings, Switches};
use crate::steering::{Measure, RUBRIC};
use crate::text::{count, counted, dollars, one_line};
use crate::tui::session_view::SessionView;

const AUTO: &str = "\"auto\"";
const EXPOSURE: &str = "mcp_exposure";

pub struct SettingInfo {
    pub row: &'static Row,
    /// The row's key, and for one of the user's files, its name.
    pub path: Vec<String>,
    pub key: String,
    pub doc: String,
    pub value: Option<Value>,
    pub layer: Layer,
    pub measure: Option<MeasureInfo>,
    /// Of one of the user's own measures.
    pub file: Option<PathBuf>,
    /// What this session says for or against it.
    pub evidence: Option<String>,
    /// How many measures of the user's own are listed under it.
    own_measures: usize,
}

impl SettingInfo {
    /// Each row of the table, followed by the files that it switches.
    pub fn of_all(layers: &Layers, session: &SessionView, now: Timestamp) -> Vec<Self> {
        let settings = layers.settings();
        let measures = Measures::new(settings, session, now);
        // What can be saved is the user's choice, and not a model that stands in for a part of this turn.
        let chosen = layers.with_stand_in(None).unwrap_or_else(|_| layers.clone());
        let mut all = Vec::new();
        for row in settings::TABLE {
            let file = |name: &str, doc: &str, measure: MeasureInfo| Self {
                value: Some(measure.status.active.into()),
                measure: Some(measure),
                ..Self::new(row, &[row.key, name], doc, layers)
            };
            let sections = |origin: Origin, switches: &Switches| {
                let sections = session.state.setup_inputs.from_files.iter();
                let named =
                    sections.filter(|section| section.origin == origin && section.name != SKILLS_HEADING);
                Vec::from_iter(
                    named.map(|section| file(&section.name, "", measures.of_section(section, switches))),
                )
            };
            all.push(Self {
                value: chosen.settings().get(row.key),
                own_measures: if row.key == "measures" { settings.own_measures.len() } else { 0 },
                evidence: match row.key {
                    EXPOSURE => Some(exposures(settings, session)),
                    HandOver::KEY => cheaper_model(settings),
                    key if key == RUBRIC.key => measures.fan_out(),
                    _ => None,
                },
                measure: Measure::named(row.key).map(|measure| measures.built_in(measure)),
                ..Self::new(row, &[row.key], &row.doc().replace('`', ""), layers)
            });
            match row.key {
                "measures" => all.extend(settings.own_measures.iter().map(|own| Self {
                    file: Some(own.path.clone()),
                    ..file(&own.name, &own.description, measures.own(own))
                })),
                "instructions" => all.extend(sections(Origin::Instructions, &settings.instructions)),
                "skills" => all.extend(sections(Origin::Skills, &settings.skills)),
                _ => {}
            }
        }
        all
    }

    fn new(row: &'static Row, path: &[&str], doc: &str, layers: &Layers) -> Self {
        let named = Assignment::of(path, true);
        Self {
            row,
            key: named.key(),
            layer: layers.layer_of_path(&named.path),
            path: named.path,
            doc: doc.to_owned(),
            value: None,
            measure: None,
            file: None,
            evidence: None,
            own_measures: 0,
        }
    }

    /// One of the user's files goes by its name.
    pub fn title(&self) -> String {
        match self.path.as_slice() {
            [_, name] => one_line(name, 400),
            _ => settings::title_of(&self.key),
        }
    }

    pub fn is_file(&self) -> bool {
        self.path.len() > 1
    }

    pub fn matches(&self, filter: &str) -> bool {
        let text = format!("{:?} {} {} {}", self.row.group, self.key, self.title(), self.doc).to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// Whether it is on, for a setting that Space switches on and off. That is its effect, also under `auto`.
    pub fn switch(&self) -> Option<bool> {
        match (&self.value, &self.measure) {
            (Some(Value::Boolean(on)), _) => Some(*on),
            _ if !self.row.choices.contains(&"true") => None,
            (_, Some(measure)) => Some(measure.status.active),
            // A table that switches single files.
            (_, None) => Some(true),
        }
    }

    pub fn automatic(&self) -> Option<Assignment> {
        let is_offered = !self.is_file() && self.row.choices.contains(&AUTO);
        Assignment::new(self.row.key, AUTO)
            .ok()
            .filter(|auto| is_offered && Some(&auto.value) != self.value.as_ref())
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Some(Value::Table(_)))
    }

    pub fn short_value(&self) -> String {
        match &self.value {
            _ if self.own_measures > 0 => counted(self.own_measures, "file"),
            None => "unset".to_owned(),
            Some(Value::Table(_)) => match self.entries().len() {
                0 => "none".to_owned(),
                some => counted(some, "value"),
            },
            Some(Value::String(word)) => one_line(word, 80),
            Some(value) => one_line(&value.to_string(), 80),
        }
    }

    /// What a table holds, as `KEY = VALUE` lines. Headers, variables and addresses may hold secrets, and are hidden.
    pub fn entries(&self) -> Vec<String> {
        fn walk(path: &str, value: &Value, hidden: bool, lines: &mut Vec<String>) {
            match value {
                Value::Table(table) => {
                    for (name, value) in table {
                        let hidden = hidden || ["headers", "env"].contains(&name.as_str());
                        walk(&format!("{path}.{}", toml_edit::Key::new(name)), value, hidden, lines);
                    }
                }
                Value::Array(items) if items.is_empty() => {}
                Value::String(url) if url.contains("://") && url.contains(['@', '?']) => {
                    lines.push(format!("{path} = (hidden)"))
                }
                _ if hidden => lines.push(format!("{path} = (hidden)")),
                _ => lines.push(format!("{path} = {value}")),
            }
        }
        let mut lines = Vec::new();
        for value in self.value.iter() {
            walk(self.row.key, value, false, &mut lines);
        }
        lines
    }

    /// The value that a flip leads to. It passes over one that `auto` amounts to, since that would change nothing.
    pub fn flipped(&self, layers: &Layers, session: &SessionView) -> Option<Assignment> {
        if let Some(on) = self.switch() {
            return Some(Assignment { path: self.path.clone(), value: (!on).into() });
        }
        let (now, choices) = (self.value.as_ref().map(Value::to_string), self.row.offered(layers.settings()));
        let at = choices.iter().position(|choice| Some(*choice) == now.as_deref());
        let onward = choices.iter().cycle().skip(at.map_or(0, |at| at + 1)).take(choices.len());
        let mut onward =
            onward.filter_map(|choice| Some((*choice, Assignment::new(self.row.key, choice).ok()?)));
        let (choice, next) = onward.next()?;
        // The mode `auto` is one of its own, and stands for no other.
        if self.row.group == Group::Rights || ![Some(choice), now.as_deref()].contains(&Some(AUTO)) {
            return Some(next);
        }
        let present = session.setup_under(layers.settings());
        let differs = |change: &Assignment| {
            layers.with(change).is_ok_and(|changed| session.setup_under(changed.settings()) != present)
        };
        let mut all = [next.clone()].into_iter().chain(onward.map(|(_, change)| change));
        Some(all.find(differs).unwrap_or(next))
    }
}

/// The one that a hand-over goes to, or would if it were switched on.
fn cheaper_model(settings: &Settings) -> Option<String> {
    let model = settings.with_hand_over().hand_over_from(settings.own_model()?)?.model?;
    Some(format!("The cheaper model is {model}."))
}

fn exposures(settings: &Settings, session: &SessionView) -> String {
    let setup_inputs = &session.state.setup_inputs;
    let without = SetupInputs { mcp: McpOffer::default(), ..setup_inputs.clone() };
    let Some(model) = settings.model.as_ref().filter(|_| without != *setup_inputs) else {
        return "No MCP server offers a tool, so each way costs nothing.".to_owned();
    };
    let way = |(name, mcp_exposure)| {
        let settings = Settings { mcp_exposure, ..settings.clone() };
        let size = |setup_inputs: &SetupInputs| {
            Context::default()
                .after(Change::Setup(setup_inputs.setup(model.clone(), &settings).into()))
                .tokens()
        };
        let tokens = session.ledger.calibrated(size(setup_inputs).saturating_sub(size(&without)), None);
        let usd = |rate: f64| dollars(rate * tokens as f64 / 1e6);
        let price = settings
            .terms(model)
            .rates(0, jiff::Timestamp::now())
            .map(|rates| format!(", {} cached, {} fresh", usd(rates.cache_read), usd(rates.cache_write)));
        format!("{name}: ~{} tokens a request{}", count(tokens), price.unwrap_or_default())
    };
    [("direct", Exposure::Direct), ("code", Exposure::Code), ("auto", Exposure::Auto)].map(way).join("\n")
}

/// What it would cost to go on under other settings, in the words of every other quote.
pub fn price(next: &Settings, session: &SessionView, now: Timestamp) -> Option<String> {
    let present = session.pricing(now)?;
    if let Some(price) = present.of_request_measures(next, session.state.context_window) {
        return Some(price);
    }
    let setup = session.setup_under(next)?;
    let change = match session.setup_under(session.settings()) {
        Some(same) if same == setup => history_change(next, &setup, session, now),
        _ => Some(Change::Setup(setup.into())),
    };
    Some(
        change.map_or("free: the next request stays as it is".to_owned(), |change| {
            present.quote(change).briefly()
        }),
    )
}

/// What the measures that work on the history would do at once, which they would not do now.
fn history_change(next: &Settings, setup: &Setup, session: &SessionView, now: Timestamp) -> Option<Change> {
    let rewrites =
        |settings| Pricing::new(&session.ledger, &session.context, setup, settings, now).all_rewrites();
    let anyway = rewrites(session.settings());
    rewrites(next).into_iter().find(|rewrite| !anyway.contains(rewrite)).map(|rewrite| rewrite.change)
}
