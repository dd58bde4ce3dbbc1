//! Connecting a model: choose a provider, give a key or an address, test it, choose a model.

mod form;

use anyhow::{Result, anyhow};
use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::keys::Action;
use super::pane::{Ctx, Effect, LoopCommand, Pane};
use super::pickers::model_facts;
use super::ui::Ui;
use super::widgets::{Hint, Menu, centered, frame, put, put_prose, spread};
use super::wordmark::wordmark;
use crate::agent::{Command, Event};
use crate::provider::{ModelListing, catalog_models};
use crate::session::Level;
use crate::settings::{Api, Assignment, Layers, Provider, SaveTo, store_key};
use crate::text::one_line;
use form::{Form, Target};

const WELCOME: &str = "A coding agent that shows where your money goes. It needs a model:";

struct Choice {
    title: String,
    about: String,
    /// Without one, the choice is the demo.
    target: Option<Target>,
}

pub struct ConnectScreen {
    layers: Layers,
    is_first_run: bool,
    choices: Menu<Choice>,
    /// The second step.
    form: Option<Form>,
    /// The third step.
    models: Option<Menu<ModelListing>>,
}

fn choices(layers: &Layers, with_demo: bool) -> Menu<Choice> {
    let settings = layers.settings();
    let choice = |title: &str, about: &str, target| Choice {
        title: one_line(title, 24),
        about: one_line(about, 80),
        target,
    };
    let known =
        Provider::names(settings).filter_map(|name| Provider::named(name, settings).ok()).map(|provider| {
            let about = match provider.key(layers.places()) {
                Ok(Some(_)) => "has a key",
                _ if provider.needs_key => "with an API key",
                _ if provider.local => "a server that you run",
                _ => &provider.base_url,
            };
            choice(&provider.title, about, Some(Target::Known(Box::new(provider.clone()))))
        });
    let others = [(Api::OpenaiChat, "OpenAI-compatible"), (Api::Anthropic, "Anthropic-compatible")]
        .map(|(api, title)| choice(title, "any other address", Some(Target::Other(api))));
    let demo = with_demo.then(|| choice("Try the demo", "scripted: no key, no network, two minutes", None));
    demo.into_iter().chain(known).chain(others).map(|choice| (choice.title.clone(), choice)).collect()
}

impl ConnectScreen {
    pub fn new(layers: Layers, is_first_run: bool) -> Self {
        let choices = choices(&layers, is_first_run);
        Self { layers, is_first_run, choices, form: None, models: None }
    }

    /// Goes back to the form, to show what went wrong.
    fn show_error(&mut self, error: &anyhow::Error) {
        if let Some(form) = &mut self.form {
            (form.test, form.problem, self.models) = (None, Some(format!("{error:#}")), None);
        }
    }

    fn show_models(&mut self, mut models: Vec<ModelListing>) {
        let Some(form) = &mut self.form else { return };
        (form.test, form.problem) = (None, None);
        if let Target::Known(provider) = &form.target {
            models.sort_by_key(|listing| provider.default_model.as_ref() != Some(&listing.model.name));
        }
        self.models = Some(models.into_iter().map(|listing| (listing.model.name.clone(), listing)).collect());
    }

    /// Carries out what a key or a click means at the present step.
    fn act(&mut self, action: Option<Action>, ui: &Ui) -> Vec<Effect> {
        let effects = action.map(|action| self.step(action, ui)).transpose();
        effects.inspect_err(|error| self.show_error(error)).ok().flatten().unwrap_or_default()
    }

    fn step(&mut self, action: Action, ui: &Ui) -> Result<Vec<Effect>> {
        match (&mut self.form, &mut self.models, action) {
            (None, _, Action::Accept) => match self.choices.chosen().map(|choice| choice.target.clone()) {
                Some(Some(target)) => self.form = Some(Form::new(target, &self.layers)),
                Some(None) => return Ok(vec![LoopCommand::OpenDemo.into()]),
                None => {}
            },
            (None, _, Action::Close) => return Ok(vec![Effect::Close]),
            (Some(form), None, Action::Accept) => form.start_test(&self.layers, ui)?,
            (Some(form), None, Action::Keep) => {
                form.assignments()?;
                let models = catalog_models(form.provider(), self.layers.settings());
                self.show_models(models);
            }
            (Some(_), None, Action::Close) => self.form = None,
            (Some(form), Some(models), Action::Accept) => {
                let name = models.chosen().map_or(models.query(), |listing| &listing.model.name);
                if !name.is_empty() {
                    return connect(form, name, self.is_first_run, &self.layers, ui);
                }
            }
            (Some(_), Some(_), Action::Close) => self.models = None,
            _ => {}
        }
        Ok(Vec::new())
    }

    /// The frame's title, the words at its top, and its keys.
    fn heading(&self) -> (String, &'static str, Vec<Hint<'static>>) {
        let chosen = self.choices.chosen().map(|choice| choice.title.clone()).unwrap_or_default();
        let back = (Action::Close, "back");
        match (&self.form, &self.models) {
            (None, _) if self.is_first_run => (
                "Welcome to tiller".to_owned(),
                WELCOME,
                vec![(Action::Accept, "choose"), (Action::Close, "quit")],
            ),
            (None, _) => (
                "Connect".to_owned(),
                "Choose a provider:",
                vec![(Action::Accept, "choose"), (Action::Close, "close")],
            ),
            (Some(_), None) => {
                let hints = vec![(Action::Accept, "test"), (Action::Keep, "go on untested"), back];
                (chosen, "The test asks for the list of models, which costs nothing.", hints)
            }
            (Some(_), Some(_)) => (
                chosen,
                "Choose a model. /model changes it later.",
                vec![(Action::Accept, "save and start"), back],
            ),
        }
    }

    fn show(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui) {
        match self.form.as_mut().and_then(|form| form.test.as_mut()?.arrived().next()) {
            Some(Ok(models)) => self.show_models(models),
            Some(Err(error)) => self.show_error(&error),
            None => {}
        }
        let (title, words, hints) = self.heading();
        let body_rows = match (&self.form, &self.models) {
            (_, Some(models)) => models.height().max(6),
            (Some(_), None) => 8,
            (None, None) => self.choices.height(),
        };
        let place = centered(area, 76, body_rows.saturating_add(5));
        if self.is_first_run && place.y > area.y + 3 {
            let above =
                Rect { x: place.x + 2, y: place.y - 3, width: place.width.saturating_sub(2), height: 2 };
            for (row, line) in wordmark(ui).into_iter().enumerate() {
                put(buf, above, row, line);
            }
        }
        let inner = frame(place, buf, ui, &title, &hints);
        let gap = u16::from(inner.height > 8);
        let rows = [Constraint::Length(gap), Constraint::Length(1 + gap), Constraint::Fill(1)];
        let [_, top, body] = Layout::vertical(rows).areas(inner);
        put_prose(buf, top, &[(words.to_owned(), Default::default())]);
        match (&self.form, &mut self.models) {
            (_, Some(models)) => models.draw(
                body,
                buf,
                ui,
                "none is listed so; what you type is the name",
                |listing, width| {
                    spread(
                        one_line(&listing.model.name, width),
                        Span::styled(model_facts(listing), ui.theme.muted),
                        width,
                    )
                },
            ),
            (Some(form), None) => form.draw(body, buf, ui, &self.layers),
            (None, None) => {
                self.choices.draw(body, buf, ui, "no such provider", |Choice { title, about, .. }, _| {
                    Line::from(vec![format!("{title:25}").into(), Span::styled(about, ui.theme.muted)])
                })
            }
        }
    }
}

/// Stores the key beside the screen, and then saves the settings, the model last.
fn connect(form: &Form, model: &str, is_first_run: bool, layers: &Layers, ui: &Ui) -> Result<Vec<Effect>> {
    let mut choice = form.assignments()?;
    choice.push(Assignment::of(&["model"], format!("{}/{model}", form.provider())));
    let save = move || {
        if is_first_run {
            return vec![LoopCommand::SaveAndOpen(choice.clone()).into()];
        }
        let saves = choice.iter().map(|one| Command::Save(one.clone(), SaveTo::User));
        saves.chain(choice.last().cloned().map(Command::Set)).map(Effect::Agent).collect()
    };
    let mut effects = Vec::from_iter((!is_first_run).then_some(Effect::Close));
    match form.key().map(str::to_owned) {
        Some(key) => {
            let (places, provider) = (layers.places().clone(), form.provider().to_owned());
            let store = move || store_key(&places, &provider, &key);
            effects.push(Effect::beside(ui, store, move |stored, _| {
                stored.map_or_else(Effect::show_error, |_| save())
            }));
        }
        None => effects.extend(save()),
    }
    Ok(effects)
}

impl Pane for ConnectScreen {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.show(area, buf, ctx);
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        let action = match (&mut self.form, &mut self.models) {
            (_, Some(models)) => models.on_key(key, ctx),
            (Some(form), None) => form.on_key(key, ctx),
            (None, None) => self.choices.on_key(key, ctx),
        };
        self.act(action, ctx)
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        let action = match (&mut self.form, &mut self.models) {
            (_, Some(models)) => models.on_mouse(mouse, ctx),
            (Some(form), None) => {
                form.on_mouse(mouse, ctx);
                None
            }
            (None, None) => self.choices.on_mouse(mouse, ctx),
        };
        self.act(action, ctx)
    }

    fn on_paste(&mut self, text: &str, _: &Ctx) {
        match (&mut self.form, &mut self.models) {
            (_, Some(models)) => models.paste(text),
            (Some(form), None) => form.paste(text),
            (None, None) => self.choices.paste(text),
        }
    }

    /// On the first run, an error is why the chosen model did not open.
    fn on_event(&mut self, event: &Event, _: &Ctx) -> Vec<Effect> {
        match event {
            Event::Say(Level::Error, why) if self.is_first_run && self.form.is_none() => {
                return vec![Effect::Message(Level::Error, why.clone())];
            }
            Event::Say(Level::Error, why) if self.is_first_run => self.show_error(&anyhow!("{why}")),
            _ => {}
        }
        Vec::new()
    }
}
