//! The models to switch to, each with what switching would cost.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use ratatui::text::{Line, Span};

use crate::accounting::Quote;
use crate::catalog::Provider;
use crate::message::ModelRef;
use crate::provider::{ModelListing, catalog_models, list_models};
use crate::session::Level;
use crate::settings::Settings;
use crate::text::{compact_count, one_line};
use crate::tui::background::Background;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu, spread};

/// From this width on, a row has the window and the prices.
const WIDE: usize = 68;

#[derive(Default)]
struct Models {
    listed: HashSet<ModelRef>,
    /// What the servers say they have. The catalog's models are shown without waiting for them.
    served: Vec<Background<Vec<ModelListing>>>,
    quotes: HashMap<ModelRef, Option<Quote>>,
}

/// The window, and the prices for a million tokens in and out.
pub fn model_facts(listing: &ModelListing) -> String {
    let window = listing.context_window.map(compact_count).unwrap_or_default();
    let price = listing.rates.map(|rates| format!("${:.2}/{:.2}", rates.input, rates.output));
    format!("{window:>6} {:>13}", price.unwrap_or_default())
}

fn quote(model: &ModelRef, ctx: &Ctx) -> Option<Quote> {
    ctx.session
        .quote_under(&Settings { model: Some(model.clone()), ..ctx.session.settings().clone() }, ctx.now)
}

pub fn pick_model(ctx: &Ctx) -> Effect {
    let (settings, places) = (ctx.session.settings(), ctx.session.places());
    let (mut models, mut menu) = (Models::default(), Menu::default());
    models.add(
        &mut menu,
        settings.model.iter().map(|model| ModelListing {
            model: model.clone(),
            context_window: ctx.session.state.context_window.or(settings.terms(model).window),
            rates: settings.terms(model).list_rates(),
        }),
    );
    let is_usable = |provider: &Provider| {
        settings.providers.contains_key(&provider.name)
            || settings.model.as_ref().is_some_and(|model| model.provider == provider.name)
            || (provider.local && settings.find_local_servers)
            || matches!(provider.key(places), Ok(Some(_)))
    };
    let providers = Provider::names(settings).filter_map(|name| Provider::named(name, settings).ok());
    for Provider { name, .. } in providers.filter(is_usable) {
        models.add(&mut menu, catalog_models(&name, settings));
        let state = ctx.session.state.clone();
        models.served.push(Background::task(ctx, async move {
            list_models(&name, state.layers.settings(), state.layers.places()).await.unwrap_or_default()
        }));
    }
    Picker::open(models, menu)
}

pub fn switch_model(model: &ModelRef, ctx: &Ctx) -> Result<Vec<Effect>> {
    let provider = Provider::named(&model.provider, ctx.session.settings())?;
    let has_key = provider.key(ctx.session.places())?.is_some();
    let need = if provider.issuer.is_some() { "a sign-in" } else { "a key" };
    ensure!(has_key || !provider.needs_key, "{} needs {need}; /connect stores one", provider.title);
    let price = quote(model, ctx).map(|quote| format!(" · {quote}")).unwrap_or_default();
    Ok(vec![
        Effect::set("model", model.to_string()),
        Effect::Message(Level::Info, format!("Using {model}{price}")),
    ])
}

/// A model that no list has can be typed in full.
fn chosen(menu: &Menu<ModelListing>) -> Option<ModelRef> {
    menu.chosen().map(|listing| listing.model.clone()).or_else(|| menu.query().parse().ok())
}

impl Models {
    fn add(&mut self, menu: &mut Menu<ModelListing>, listings: impl IntoIterator<Item = ModelListing>) {
        for listing in listings {
            if self.listed.insert(listing.model.clone()) {
                menu.push(&listing.model.to_string(), listing);
            }
        }
    }
}

impl Choices for Models {
    type Item = ModelListing;

    const NOTE_ROWS: u16 = 2;

    fn title(&self) -> &str {
        "Model"
    }

    fn hints(&self, _: Option<&ModelListing>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "switch"), (Action::Keep, "switch and make default")]
    }

    fn none(&self, query: &str) -> &str {
        match query.parse::<ModelRef>() {
            Ok(_) => "not listed, but it can be used as typed",
            Err(_) => "no such model; type PROVIDER/MODEL, or add a provider with /connect",
        }
    }

    fn headings(&self, width: usize) -> String {
        if width < WIDE {
            return String::new();
        }
        format!("{:>6} {:>13}{:>12}", "window", "in/out per 1M", "to switch")
    }

    fn is_loading(&self) -> bool {
        !self.served.iter().all(Background::has_ended)
    }

    fn refresh(&mut self, menu: &mut Menu<ModelListing>, _: &Ctx) {
        let served: Vec<_> = self.served.iter_mut().flat_map(Background::arrived).flatten().collect();
        self.add(menu, served);
    }

    fn row(&mut self, listing: &ModelListing, width: usize, ctx: &Ctx) -> Line<'static> {
        let price =
            match self.quotes.entry(listing.model.clone()).or_insert_with(|| quote(&listing.model, ctx)) {
                _ if ctx.session.settings().model.as_ref() == Some(&listing.model) => "in use".to_owned(),
                Some(quote) => quote.price_now(),
                None => "free".to_owned(),
            };
        let facts = if width >= WIDE { model_facts(listing) } else { String::new() };
        let right = Line::from(vec![Span::styled(facts, ctx.theme.muted), format!("{price:>12}").into()]);
        spread(one_line(&listing.model.to_string(), width), right, width)
    }

    fn note(&mut self, menu: &Menu<ModelListing>, _: &Ctx) -> String {
        let quote = chosen(menu).and_then(|model| self.quotes.get(&model)?.as_ref());
        quote.map(|quote| format!("Estimate: {quote}")).unwrap_or_default()
    }

    fn act(&mut self, action: Action, menu: &mut Menu<ModelListing>, ctx: &Ctx) -> Vec<Effect> {
        let (Action::Accept | Action::Keep, Some(model)) = (action, chosen(menu)) else { return Vec::new() };
        let save = (action == Action::Keep).then(|| Effect::save("model", model.to_string()));
        match switch_model(&model, ctx) {
            Ok(effects) => effects.into_iter().chain(save).chain([Effect::Close]).collect(),
            Err(error) => Effect::show_error(error),
        }
    }
}
