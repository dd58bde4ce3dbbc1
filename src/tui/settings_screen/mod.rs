//! The settings screen: every row of the table, and for each steering measure what it does and costs.

mod detail;
mod info;
mod measures;
mod rows;
mod stripped;
mod view;
mod words;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use toml::Value;

use super::background::Background;
use super::controls::Click;
use super::keys::{Action, Key, Scope};
use super::pager::Pager;
use super::pane::{Ctx, Effect, Pane, Place};
use super::widgets::Input;
use crate::agent::{Command, Event};
use crate::message::plain_name;
use crate::report::Verdicts;
use crate::session::{Body, Level};
use crate::settings::{Assignment, Layer, Layers, OwnMeasure, SaveTo};
use crate::tui::pane::LoopCommand;
use info::SettingInfo;
use rows::{Rows, TABS};

pub struct SettingsScreen {
    /// Includes changes that the agent has not confirmed yet, so that quick key presses build on each other.
    layers: Layers,
    /// Changes that the agent has yet to answer.
    unanswered: usize,
    info: Vec<SettingInfo>,
    stale: bool,
    verdicts: Verdicts,
    reading_verdicts: Background<Verdicts>,
    rows: Rows,
    typing: Option<(Field, Input)>,
    /// By a table's key: what was changed in it here, which is what a save writes.
    table_changes: HashMap<&'static str, Vec<Assignment>>,
    price: Option<Price>,
    message: Option<(Level, String)>,
}

/// What is being typed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Value,
    Filter,
    NewMeasure,
}

/// The price of the change at hand, kept until that change, the session or the cache moves on.
struct Price {
    /// The chosen setting, what is typed for it, and whether the cache was cold.
    asked: (usize, Option<String>, bool),
    offer: Option<(Assignment, String)>,
}

impl SettingsScreen {
    pub fn new(ctx: &Ctx) -> Self {
        let layers = ctx.session.state.layers.clone();
        let data = layers.places().data.clone();
        let info = SettingInfo::of_all(&layers, ctx.session, ctx.now);
        Self {
            rows: Rows::new(&info, 0, ""),
            info,
            verdicts: Verdicts::default(),
            reading_verdicts: Background::once(ctx, move || Verdicts::load(&data)),
            layers,
            unanswered: 0,
            stale: false,
            typing: None,
            table_changes: HashMap::new(),
            price: None,
            message: None,
        }
    }

    fn chosen(&self) -> &SettingInfo {
        &self.info[self.rows.chosen()]
    }

    fn refresh(&mut self, ctx: &Ctx) {
        if let Some(verdicts) = self.reading_verdicts.arrived().next() {
            self.verdicts = verdicts;
        }
        if std::mem::take(&mut self.stale) {
            let chosen = self.chosen().key.clone();
            self.info = SettingInfo::of_all(&self.layers, ctx.session, ctx.now);
            self.rows.refresh(&self.info, &chosen);
            self.price = None;
        }
    }

    fn typed(&self, input: &Input) -> Result<Assignment> {
        if self.chosen().is_table() {
            return input.text().parse();
        }
        ensure!(!input.text().trim().is_empty(), "type a value, or cancel and unset it");
        Assignment::new(&self.chosen().key, input.text())
    }

    /// Prices what is being typed, or else a flip.
    fn update_price(&mut self, ctx: &Ctx) {
        let typed = match &self.typing {
            Some((Field::Value, input)) => Some(input.text().to_owned()),
            _ => None,
        };
        let asked = (self.rows.chosen(), typed, ctx.session.ledger.is_cold(ctx.now));
        if self.price.as_ref().is_some_and(|price| price.asked == asked) {
            return;
        }
        let change = match &self.typing {
            Some((Field::Value, input)) => self.typed(input).ok(),
            _ => self.chosen().flipped(&self.layers, ctx.session),
        };
        let next = change.as_ref().and_then(|change| self.layers.with(change).ok());
        let words = next.and_then(|next| info::price(next.settings(), ctx.session, ctx.now));
        self.price = Some(Price { asked, offer: change.zip(words) });
    }

    fn flip(&mut self, ctx: &Ctx) -> Vec<Effect> {
        let Some(change) = self.chosen().flipped(&self.layers, ctx.session) else {
            self.start_typing();
            return Vec::new();
        };
        self.set(Ok(change))
    }

    fn open_tab(&mut self, tab: usize) {
        (self.rows, self.typing) = (Rows::new(&self.info, tab % TABS.len(), ""), None);
    }

    fn start_typing(&mut self) {
        let chosen = self.chosen();
        let text = match &chosen.value {
            None => String::new(),
            Some(Value::Table(_)) => format!("{}.", chosen.row.key),
            Some(Value::String(word)) => word.clone(),
            Some(value) => value.to_string(),
        };
        self.typing = Some((Field::Value, Input::new(&text)));
    }

    fn set(&mut self, change: Result<Assignment>) -> Vec<Effect> {
        match change.and_then(|change| Ok((self.layers.with(&change)?, change))) {
            Ok((layers, change)) => {
                if self.chosen().is_table() {
                    self.table_changes.entry(self.chosen().row.key).or_default().push(change.clone());
                }
                (self.layers, self.stale, self.typing) = (layers, true, None);
                self.unanswered += 1;
                self.message = Some((Level::Info, format!("{} applies from the next request", change.key())));
                vec![Effect::Agent(Command::Set(change))]
            }
            Err(error) => {
                self.message = Some((Level::Error, format!("{error:#}")));
                Vec::new()
            }
        }
    }

    fn save(&mut self, to: SaveTo) -> Vec<Effect> {
        let SettingInfo { row, value, path, .. } = self.chosen();
        let changes = match value {
            None | Some(Value::Table(_)) => self.table_changes.get(row.key).cloned().unwrap_or_default(),
            Some(value) => vec![Assignment { path: path.clone(), value: value.clone() }],
        };
        if changes.is_empty() {
            self.message = Some((Level::Warning, format!("nothing to save: change {} first", row.key)));
        }
        changes.into_iter().map(|change| Effect::Agent(Command::Save(change, to))).collect()
    }

    fn unset(&mut self) -> Vec<Effect> {
        let chosen = self.chosen();
        let refusal = match chosen.layer {
            Layer::Default => "is not set",
            // One key press must not take a whole table of providers or rules out of a file.
            Layer::User | Layer::Project if chosen.is_table() => "is a table in a file; edit that file",
            _ => return vec![Effect::Agent(Command::Unset(chosen.path.clone()))],
        };
        self.message = Some((Level::Warning, format!("{} {refusal}", chosen.key)));
        Vec::new()
    }

    fn create_measure(&mut self, name: &str) -> Vec<Effect> {
        let name = name.trim().trim_end_matches(".md");
        if plain_name(name) != name {
            self.message = Some((Level::Error, "a name has only letters, digits, - and _".to_owned()));
            return Vec::new();
        }
        self.typing = None;
        let known = self.layers.settings().own_measures.iter().find(|measure| measure.name == name);
        let new = self.layers.places().config.join(OwnMeasure::FOLDER).join(format!("{name}.md"));
        vec![LoopCommand::EditFile(known.map_or(new, |measure| measure.path.clone())).into()]
    }

    fn on_typing_key(&mut self, field: Field, mut input: Input, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        match (ctx.keys.action_while_typing(&[Scope::List], key), field) {
            (Some(Action::Close), Field::Filter) => self.filter(""),
            (Some(Action::Close), _) => {}
            (Some(Action::Accept), Field::Filter) if self.rows.is_empty() => self.filter(""),
            (Some(Action::Accept), Field::Filter) => {}
            (Some(Action::Accept), Field::NewMeasure) => {
                self.typing = Some((field, input.clone()));
                return self.create_measure(input.text());
            }
            (Some(Action::Accept), Field::Value) => {
                let change = self.typed(&input);
                self.typing = Some((field, input));
                return self.set(change);
            }
            (Some(action @ (Action::Up | Action::Down)), Field::Filter) => {
                self.rows.list.on_action(action, self.rows.shown.len());
                self.typing = Some((field, input));
            }
            _ => {
                input.on_key(key, ctx);
                self.go_on_typing(field, input);
            }
        }
        Vec::new()
    }

    fn go_on_typing(&mut self, field: Field, input: Input) {
        if field == Field::Filter {
            self.filter(input.text());
        }
        self.typing = Some((field, input));
    }

    fn filter(&mut self, words: &str) {
        let chosen = self.chosen().key.clone();
        self.rows = Rows::new(&self.info, self.rows.tab, words);
        if words.is_empty() {
            self.rows.refresh(&self.info, &chosen);
        }
    }
}

impl Pane for SettingsScreen {
    fn place(&self) -> Place {
        Place::Drawer
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.refresh(ctx);
        self.update_price(ctx);
        self.view(area, buf, ctx);
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        self.refresh(ctx);
        self.message = None;
        if let Some((field, input)) = self.typing.take() {
            return self.on_typing_key(field, input, key, ctx);
        }
        match ctx.keys.action(&[Scope::Settings, Scope::List], key) {
            Some(Action::Close) if !self.rows.filter.is_empty() => self.filter(""),
            Some(Action::Close) => return vec![Effect::Close],
            Some(Action::Flip) => return self.flip(ctx),
            Some(Action::Automatic) if let Some(auto) = self.chosen().automatic() => {
                return self.set(Ok(auto));
            }
            Some(Action::NextTab) => self.open_tab(self.rows.tab + 1),
            Some(Action::PreviousTab) => self.open_tab(self.rows.tab + TABS.len() - 1),
            Some(Action::Accept) => self.start_typing(),
            Some(Action::Unset) => return self.unset(),
            Some(Action::Filter) => self.typing = Some((Field::Filter, Input::new(&self.rows.filter))),
            Some(Action::EditMeasure) => match &self.chosen().file {
                Some(file) => return vec![LoopCommand::EditFile(file.clone()).into()],
                None => self.typing = Some((Field::NewMeasure, Input::default())),
            },
            Some(Action::SaveForUser) => return self.save(SaveTo::User),
            Some(Action::SaveForProject) => return self.save(SaveTo::Project),
            Some(Action::ShowSetting) => {
                self.update_price(ctx);
                return vec![Effect::open(Pager::text(&self.chosen().key, &self.detail_text(ctx)))];
            }
            Some(Action::ShowStripped) => {
                return vec![Effect::open(Pager::text("Stripped warnings", &stripped::text(ctx)))];
            }
            Some(action) => _ = self.rows.list.on_action(action, self.rows.shown.len()),
            None => {
                let digit = Key::from(key).typed().and_then(|typed| typed.to_digit(10)?.checked_sub(1));
                if let Some(tab) = digit.map(|digit| digit as usize).filter(|tab| *tab < TABS.len()) {
                    self.open_tab(tab);
                }
            }
        }
        Vec::new()
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        self.refresh(ctx);
        let chosen = self.rows.chosen();
        match ctx.clicked(mouse) {
            Some(Click::Tab(tab)) => self.open_tab(tab),
            Some(Click::Button(row)) => {
                (self.rows.list.selected, self.typing) = (row, None);
                return self.flip(ctx);
            }
            _ => _ = self.rows.list.on_mouse(mouse, ctx),
        }
        // What was typed was meant for the other setting.
        self.typing.take_if(|(field, _)| *field == Field::Value && self.rows.chosen() != chosen);
        Vec::new()
    }

    fn on_event(&mut self, event: &Event, ctx: &Ctx) -> Vec<Effect> {
        match event {
            Event::State(_) => self.unanswered = self.unanswered.saturating_sub(1),
            Event::Remark(level, text) => {
                self.message = Some((*level, text.clone()));
                if *level == Level::Error {
                    self.unanswered = 0;
                }
            }
            Event::Logged(entry)
                if matches!(
                    entry.body,
                    Body::Reply(_) | Body::Rewrite(_) | Body::Notice(_) | Body::Repair(_) | Body::Guidance(_)
                ) => {}
            _ => return Vec::new(),
        }
        if self.unanswered == 0 {
            self.layers = ctx.session.state.layers.clone();
        }
        self.stale = true;
        Vec::new()
    }

    fn on_paste(&mut self, text: &str, _ctx: &Ctx) {
        if let Some((field, mut input)) = self.typing.take() {
            input.paste(text);
            self.go_on_typing(field, input);
        }
    }
}
