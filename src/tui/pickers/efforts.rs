//! The efforts that the model has, each with what changing to it would cost.

use anyhow::{Context, Result, ensure};
use ratatui::text::{Line, Span};

use crate::accounting::Quote;
use crate::catalog::Terms;
use crate::message::{Effort, ModelRef};
use crate::session::Level;
use crate::settings::{Row, Settings};
use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu, spread};

const KEY: &str = "reasoning_effort";

struct Efforts {
    title: String,
    terms: Terms,
}

type Quoted = (Effort, Option<Quote>);

fn named(name: &str) -> Option<Effort> {
    toml::Value::from(name.trim_matches('"').to_lowercase()).try_into().ok()
}

/// The model, its terms and the efforts to choose from.
fn offer(settings: &Settings) -> Result<(&ModelRef, Terms, Vec<Effort>)> {
    let model = settings.own_model().context("no model is set; choose one with /model")?;
    let terms = settings.terms(model);
    ensure!(
        terms.reasons() || terms.reasoning.is_none(),
        "{model} does not reason, so it has no effort to choose"
    );
    Ok((model, terms, Row::named(KEY)?.offered(settings).into_iter().filter_map(named).collect()))
}

fn quote(reasoning_effort: Effort, ctx: &Ctx) -> Option<Quote> {
    ctx.session.quote_under(&Settings { reasoning_effort, ..ctx.session.settings().clone() }, ctx.now)
}

pub fn pick_effort(ctx: &Ctx) -> Result<Effect> {
    let (model, terms, efforts) = offer(ctx.session.settings())?;
    let menu = efforts.into_iter().map(|effort| (effort.name(), (effort, quote(effort, ctx)))).collect();
    Ok(Picker::open(Efforts { title: format!("Effort of {}", one_line(&model.name, 50)), terms }, menu))
}

pub fn use_effort(name: &str, ctx: &Ctx) -> Result<Vec<Effect>> {
    let (model, terms, efforts) = offer(ctx.session.settings())?;
    let effort = named(name).with_context(|| {
        let names = Vec::from_iter(efforts.into_iter().map(Effort::name)).join(", ");
        format!("{:?} is no effort; choose one of {names}", one_line(name, 40))
    })?;
    let level = terms.effort(effort).name();
    let why = match effort {
        Effort::Auto => " (auto)".to_owned(),
        _ if terms.has_effort(effort) => String::new(),
        _ => format!(", since {} lacks {}", model.name, effort.name()),
    };
    let price = quote(effort, ctx).map(|quote| format!(" · {quote}")).unwrap_or_default();
    Ok(vec![
        Effect::set(KEY, effort.name()),
        Effect::Message(Level::Info, format!("Effort {level}{why}{price}")),
    ])
}

impl Efforts {
    fn meaning(&self, effort: Effort) -> String {
        let is_partial = self.terms.reasoning.as_ref().is_some_and(|reasoning| reasoning.between_tools);
        match (effort, self.terms.effort(effort)) {
            (_, Effort::Default) => "left to the provider".to_owned(),
            (Effort::Auto, level) => format!("{}, as in the maker's own client", level.name()),
            (Effort::Off, _) if is_partial => "thinks only between tools".to_owned(),
            _ => String::new(),
        }
    }
}

impl Choices for Efforts {
    type Item = Quoted;

    const NOTE_ROWS: u16 = 1;

    fn title(&self) -> &str {
        &self.title
    }

    fn hints(&self, _: Option<&Quoted>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "use"), (Action::Keep, "use and make default")]
    }

    fn headings(&self, _: usize) -> String {
        "to switch".to_owned()
    }

    fn row(&mut self, (effort, quote): &Quoted, width: usize, ctx: &Ctx) -> Line<'static> {
        let price = match quote {
            _ if *effort == ctx.session.settings().reasoning_effort => "in use".to_owned(),
            Some(quote) => quote.price_now(),
            None => "free".to_owned(),
        };
        let name = Span::raw(format!("{:9}", effort.name()));
        spread(Line::from(vec![name, Span::styled(self.meaning(*effort), ctx.theme.muted)]), price, width)
    }

    fn note(&mut self, menu: &Menu<Quoted>, _: &Ctx) -> String {
        menu.chosen()
            .and_then(|(_, quote)| *quote)
            .map(|quote| format!("Estimate: {quote}"))
            .unwrap_or_default()
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Quoted>, ctx: &Ctx) -> Vec<Effect> {
        let (Action::Accept | Action::Keep, Some((effort, _))) = (action, menu.chosen()) else {
            return Vec::new();
        };
        let save = (action == Action::Keep).then(|| Effect::save(KEY, effort.name()));
        match use_effort(effort.name(), ctx) {
            Ok(effects) => effects.into_iter().chain(save).chain([Effect::Close]).collect(),
            Err(error) => Effect::show_error(error),
        }
    }
}
