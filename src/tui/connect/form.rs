//! What it takes to reach one provider, and the test of it.

use anyhow::{Result, ensure};
use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use crate::catalog::Provider;
use crate::provider::{ModelListing, list_models, try_key};
use crate::settings::{Api, Assignment, Layers};
use crate::tui::background::Background;
use crate::tui::controls::Click;
use crate::tui::keys::{Action, Scope};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Input, put, put_prose};

#[derive(Clone)]
pub enum Target {
    Known(Box<Provider>),
    Other(Api),
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Name,
    Address,
    Key,
}

pub struct Form {
    pub target: Target,
    fields: Vec<(Field, Input)>,
    focus: usize,
    /// Says where a key already is, or whether one is needed.
    key_hint: String,
    has_key: bool,
    pub test: Option<Background<Result<Vec<ModelListing>>>>,
    pub problem: Option<String>,
}

impl Form {
    pub fn new(target: Target, layers: &Layers) -> Self {
        let address = |url| (Field::Address, Input::new(url));
        let (mut fields, key) = match &target {
            Target::Known(provider) => {
                let fields = Vec::from_iter((!provider.needs_key).then(|| address(&provider.base_url)));
                (fields, provider.key(layers.places()).ok().flatten())
            }
            Target::Other(_) => (vec![(Field::Name, Input::new("custom")), address("")], None),
        };
        fields.push((Field::Key, Input::secret()));
        let key_hint = match (key.as_ref().map(|key| &key.variable), &target) {
            (Some(Some(variable)), _) => format!("${variable} is set, and wins over a key given here"),
            (Some(None), _) => "leave empty to keep the stored key".to_owned(),
            (None, Target::Known(provider)) if provider.needs_key => "paste it here".to_owned(),
            (None, _) => "leave empty if the server needs none".to_owned(),
        };
        Self { target, fields, focus: 0, key_hint, has_key: key.is_some(), test: None, problem: None }
    }

    fn value(&self, field: Field) -> Option<&str> {
        self.fields.iter().find(|(which, _)| *which == field).map(|(_, input)| input.text().trim())
    }

    pub fn provider(&self) -> &str {
        match &self.target {
            Target::Known(provider) => &provider.name,
            Target::Other(_) => self.value(Field::Name).unwrap_or_default(),
        }
    }

    pub fn key(&self) -> Option<&str> {
        self.value(Field::Key).filter(|key| !key.is_empty())
    }

    /// The settings that the form amounts to, apart from the key.
    pub fn assignments(&self) -> Result<Vec<Assignment>> {
        let name = self.provider();
        ensure!(
            !name.is_empty() && !name.contains(['/', ' ']),
            "the name has to be one word without a slash"
        );
        let address = self.value(Field::Address).map(|typed| {
            let typed = typed.trim_end_matches('/');
            if typed.contains("://") {
                typed.to_owned()
            } else {
                format!("{}://{typed}", usual_scheme(typed))
            }
        });
        ensure!(self.value(Field::Address) != Some(""), "give the server's address");
        let set = |key, value: toml::Value| Assignment::of(&["providers", name, key], value);
        Ok(match &self.target {
            Target::Known(provider) => {
                ensure!(self.key().is_some() || self.has_key || !provider.needs_key, "give a key");
                let moved = address.filter(|address| address != provider.base_url.trim_end_matches('/'));
                Vec::from_iter(moved.map(|address| set("base_url", address.into())))
            }
            Target::Other(api) => {
                let is_built_in = Provider::built_in().iter().any(|provider| provider.name == name);
                ensure!(!is_built_in, "`{name}` is the name of a built-in provider; choose another");
                vec![
                    set("api", toml::Value::try_from(api)?),
                    set("base_url", address.unwrap_or_default().into()),
                ]
            }
        })
    }

    pub fn start_test(&mut self, layers: &Layers, ui: &Ui) -> Result<()> {
        let layers =
            self.assignments()?.iter().try_fold(layers.clone(), |layers, change| layers.with(change))?;
        let (name, key) = (self.provider().to_owned(), self.key().map(str::to_owned));
        self.test = Some(Background::task(ui, async move {
            match key {
                Some(key) => try_key(&name, &key, layers.settings(), layers.places()).await,
                None => list_models(&name, layers.settings(), layers.places()).await,
            }
        }));
        Ok(())
    }

    /// What Enter does.
    pub fn next_step(&self) -> &'static str {
        if self.focus + 1 < self.fields.len() { "next field" } else { "test" }
    }

    /// Edits and moves. An action that is about the whole form is the caller's.
    pub fn on_key(&mut self, key: KeyEvent, ui: &Ui) -> Option<Action> {
        let last = self.fields.len() - 1;
        match ui.keys.action_while_typing(&[Scope::Picker, Scope::List], key) {
            Some(Action::Up) => self.focus = self.focus.saturating_sub(1),
            Some(Action::Down | Action::Widen) => self.focus = last.min(self.focus + 1),
            Some(Action::Accept) if self.focus < last => self.focus += 1,
            action @ Some(Action::Accept | Action::Close | Action::Keep) => return action,
            _ => {
                self.fields[self.focus].1.on_key(key, ui);
                self.test = None;
            }
        }
        None
    }

    pub fn on_mouse(&mut self, mouse: MouseEvent, ui: &Ui) {
        if let Some(Click::Row(field)) = ui.clicked(mouse) {
            self.focus = field.min(self.fields.len() - 1);
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.fields[self.focus].1.paste(text);
        self.test = None;
    }

    pub fn draw(&self, area: Rect, buf: &mut Buffer, ui: &Ui, layers: &Layers) {
        let [fields, notes] =
            Layout::vertical([Constraint::Length(self.fields.len() as u16 + 1), Constraint::Fill(1)])
                .areas(area);
        let mut cursor = None;
        for (index, ((field, input), row)) in self.fields.iter().zip(fields.rows()).enumerate() {
            ui.control_area(buf, row, Click::Row(index));
            let (label, hint) = match field {
                Field::Name => ("Name", "the PROVIDER in PROVIDER/MODEL"),
                Field::Address => ("Address", "such as http://127.0.0.1:8080/v1"),
                Field::Key => ("Key", self.key_hint.as_str()),
            };
            let [name, value] = Layout::horizontal([Constraint::Length(9), Constraint::Fill(1)]).areas(row);
            put(
                buf,
                name,
                0,
                Span::styled(label, if index == self.focus { ui.theme.selected } else { ui.theme.muted }),
            );
            input.draw(value, buf, ui, hint);
            cursor = ui.cursor.take().filter(|_| index == self.focus).or(cursor);
        }
        ui.cursor.set(cursor);
        let note = match (&self.test, &self.problem) {
            (Some(_), _) => (format!("{} Asking for its models", ui.spinner()), ui.theme.accent),
            (None, Some(problem)) => (problem.clone(), ui.theme.error),
            (None, None) => {
                let file = layers.places().keys_file();
                (format!("A key is stored in {}, which only you can read.", file.display()), ui.theme.muted)
            }
        };
        put_prose(buf, notes, &[note]);
    }
}

/// A server on a port of its own seldom has a certificate.
fn usual_scheme(address: &str) -> &'static str {
    let host = address.split('/').next().unwrap_or_default();
    if host.contains(':') || host == "localhost" { "http" } else { "https" }
}
