//! Connecting a model: choose a provider, give a key or an address or sign in, test it, choose a model.

mod form;
mod sign_in;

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
use crate::catalog::Provider;
use crate::provider::{ModelListing, catalog_models};
use crate::secrets::store_key;
use crate::session::Level;
use crate::settings::{Api, Assignment, Layers, SaveTo};
use crate::text::one_line;
use form::{Form, Target};
use sign_in::SignIn;

const WELCOME: &str = "A coding agent that shows where your money goes. It needs a model:";

struct Choice {
    title: String,
    about: String,
    /// Without one, the choice is the demo.
    target: Option<Target>,
}

/// How the chosen provider is reached.
enum Access {
    Form(Box<Form>),
    SignIn(Box<SignIn>),
}

pub struct ConnectScreen {
    layers: Layers,
    is_first_run: bool,
    choices: Menu<Choice>,
    /// The second step.
    access: Option<Access>,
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
                Ok(Some(_)) if provider.issuer.is_some() => "signed in",
                _ if provider.issuer.is_some() => "sign in, and use your plan",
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
        Self { layers, is_first_run, choices, access: None, models: None }
    }

    /// Goes back to the second step, to show what went wrong.
    fn show_error(&mut self, error: &anyhow::Error) {
        let problem = Some(format!("{error:#}"));
        match &mut self.access {
            Some(Access::Form(form)) => (form.test, form.problem) = (None, problem),
            Some(Access::SignIn(sign_in)) => sign_in.problem = problem,
            None => {}
        }
        self.models = None;
    }

    fn show_models(&mut self, mut models: Vec<ModelListing>) {
        if let Some(Access::Form(form)) = &mut self.access {
            (form.test, form.problem) = (None, None);
            if let Target::Known(provider) = &form.target {
                models.sort_by_key(|listing| provider.default_model.as_ref() != Some(&listing.model.name));
            }
        }
        self.models = Some(models.into_iter().map(|listing| (listing.model.name.clone(), listing)).collect());
    }

    /// Carries out what a key or a click means at the present step.
    fn act(&mut self, action: Option<Action>, ui: &Ui) -> Vec<Effect> {
        let effects = action.map(|action| self.step(action, ui)).transpose();
        effects.inspect_err(|error| self.show_error(error)).ok().flatten().unwrap_or_default()
    }

    fn step(&mut self, action: Action, ui: &Ui) -> Result<Vec<Effect>> {
        match (&mut self.access, &mut self.models, action) {
            (None, _, Action::Accept) => match self.choices.chosen().map(|choice| choice.target.clone()) {
                Some(Some(target)) => self.access = Some(Access::to(target, &self.layers)),
                Some(None) => return Ok(vec![LoopCommand::OpenDemo.into()]),
                None => {}
            },
            (None, _, Action::Close) => return Ok(vec![Effect::Close]),
            (Some(Access::SignIn(sign_in)), None, Action::Accept) => return sign_in.accept(&self.layers, ui),
            (Some(Access::Form(form)), None, Action::Accept) => form.start_test(&self.layers, ui)?,
            (Some(Access::Form(form)), None, Action::Keep) => {
                form.assignments()?;
                let models = catalog_models(form.provider(), self.layers.settings());
                self.show_models(models);
            }
            (Some(_), None, Action::Close) => self.access = None,
            (Some(access), Some(models), Action::Accept) => {
                let name = models.chosen().map_or(models.query(), |listing| &listing.model.name);
                if !name.is_empty() {
                    return connect(access, name, self.is_first_run, &self.layers, ui);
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
        match (&self.access, &self.models) {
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
            (Some(Access::SignIn(sign_in)), None) => {
                let (words, hint) = sign_in.heading();
                (chosen, words, vec![hint, back])
            }
            (Some(Access::Form(form)), None) => {
                let hints = vec![(Action::Accept, form.next_step()), (Action::Keep, "go on untested"), back];
                (chosen, "The test asks for the list of models, which costs nothing.", hints)
            }
            (Some(access), Some(_)) => {
                let words = match access {
                    Access::Form(_) => "Choose a model. /model changes it later.",
                    Access::SignIn(_) => "You're using your ChatGPT plan. Choose a model.",
                };
                (chosen, words, vec![(Action::Accept, "save and start"), back])
            }
        }
    }

    fn show(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui) {
        match self.access.as_mut().and_then(Access::arrived) {
            Some(Ok(models)) => self.show_models(models),
            Some(Err(error)) => self.show_error(&error),
            None => {}
        }
        let (title, words, hints) = self.heading();
        let body_rows = match (&self.access, &self.models) {
            (_, Some(models)) => models.height().max(6),
            (Some(Access::Form(_)), None) => 8,
            (Some(Access::SignIn(_)), None) => SignIn::ROWS,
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
        match (&self.access, &mut self.models) {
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
            (Some(Access::SignIn(sign_in)), None) => sign_in.draw(body, buf, ui),
            (Some(Access::Form(form)), None) => form.draw(body, buf, ui, &self.layers),
            (None, None) => {
                self.choices.draw(body, buf, ui, "no such provider", |Choice { title, about, .. }, _| {
                    Line::from(vec![format!("{title:25}").into(), Span::styled(about, ui.theme.muted)])
                })
            }
        }
    }
}

impl Access {
    fn to(target: Target, layers: &Layers) -> Self {
        match &target {
            Target::Known(provider) if let Some(accounts) = provider.accounts(layers.places()) => {
                Self::SignIn(SignIn::new(&provider.name, accounts).into())
            }
            _ => Self::Form(Form::new(target, layers).into()),
        }
    }

    fn arrived(&mut self) -> Option<Result<Vec<ModelListing>>> {
        match self {
            Self::Form(form) => form.test.as_mut()?.arrived().next(),
            Self::SignIn(sign_in) => sign_in.arrived(),
        }
    }
}

/// Stores the key beside the screen, and then saves the settings, the model last.
fn connect(
    access: &Access,
    model: &str,
    is_first_run: bool,
    layers: &Layers,
    ui: &Ui,
) -> Result<Vec<Effect>> {
    let (provider, mut choice, key) = match access {
        Access::Form(form) => (form.provider(), form.assignments()?, form.key()),
        Access::SignIn(sign_in) => (sign_in.provider.as_str(), Vec::new(), None),
    };
    choice.push(Assignment::of(&["model"], format!("{provider}/{model}")));
    let save = move || {
        if is_first_run {
            return vec![LoopCommand::SaveAndOpen(choice.clone()).into()];
        }
        let saves = choice.iter().map(|one| Command::Save(one.clone(), SaveTo::User));
        saves.chain(choice.last().cloned().map(Command::Set)).map(Effect::Agent).collect()
    };
    let mut effects = Vec::from_iter((!is_first_run).then_some(Effect::Close));
    match key.map(str::to_owned) {
        Some(key) => {
            let (places, provider) = (layers.places().clone(), provider.to_owned());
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
        let action = match (&mut self.access, &mut self.models) {
            (_, Some(models)) => models.on_key(key, ctx),
            (Some(Access::Form(form)), None) => form.on_key(key, ctx),
            (Some(Access::SignIn(sign_in)), None) => sign_in.on_key(key, ctx),
            (None, None) => self.choices.on_key(key, ctx),
        };
        self.act(action, ctx)
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        let action = match (&mut self.access, &mut self.models) {
            (_, Some(models)) => models.on_mouse(mouse, ctx),
            (Some(Access::SignIn(_)), None) => None,
            (Some(Access::Form(form)), None) => {
                form.on_mouse(mouse, ctx);
                None
            }
            (None, None) => self.choices.on_mouse(mouse, ctx),
        };
        self.act(action, ctx)
    }

    fn on_paste(&mut self, text: &str, _: &Ctx) {
        match (&mut self.access, &mut self.models) {
            (_, Some(models)) => models.paste(text),
            (Some(Access::Form(form)), None) => form.paste(text),
            (Some(Access::SignIn(sign_in)), None) => sign_in.paste(text),
            (None, None) => self.choices.paste(text),
        }
    }

    /// On the first run, an error is why the chosen model did not open.
    fn on_event(&mut self, event: &Event, _: &Ctx) -> Vec<Effect> {
        match event {
            Event::Remark(Level::Error, why) if self.is_first_run && self.access.is_none() => {
                return vec![Effect::Message(Level::Error, why.clone())];
            }
            Event::Remark(Level::Error, why) if self.is_first_run => self.show_error(&anyhow!("{why}")),
            _ => {}
        }
        Vec::new()
    }
}
