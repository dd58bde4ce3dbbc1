//! The sessions to go on with.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ratatui::text::{Line, Span};

use super::{age, leave_for};
use crate::agent::Command;
use crate::report::Listing;
use crate::secrets::Secrets;
use crate::session::{Level, Store};
use crate::text::{counted, money, one_line};
use crate::tui::background::Background;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu, spread};

const NAME_COLUMNS: usize = 200;

struct Sessions {
    /// Each log is read whole for its cost, so they come in one by one, newest first.
    listings: Background<Option<Listing>>,
    /// The menu that is not shown: that of all folders, or that of this one.
    other: Menu<Listing>,
    shows_all: bool,
    unreadable: usize,
}

pub fn pick_session(ctx: &Ctx) -> Effect {
    let store = Store::new(&ctx.session.places().data);
    let listings = Background::thread(ctx, move |sender| {
        Listing::all(&store).all(|listing| sender.send(listing.ok()));
    });
    Picker::open(
        Sessions { listings, other: Menu::default(), shows_all: false, unreadable: 0 },
        Menu::default(),
    )
}

/// Goes on in a copy of this session. Without a `name`, it is called after this one.
pub fn fork_session(name: &str, ctx: &Ctx) -> Result<Effect> {
    let session = ctx.session;
    ensure!(!session.is_busy(), "a running turn cannot be forked; wait for it, or stop it first");
    let title = session.title().context("there is nothing to fork yet")?;
    let name = if name.is_empty() { format!("{} (fork)", one_line(title, 60)) } else { name.to_owned() };
    let (state, path, header) = (session.state.clone(), session.path.clone(), session.header.clone());
    let fork = move || {
        let name = one_line(&Secrets::of(&state.layers).redact(&name), NAME_COLUMNS);
        Store::new(&state.layers.places().data).fork(&path, &header, name)
    };
    Ok(Effect::beside(ctx, fork, go_to))
}

/// To find a session by its name, every log has to be read.
pub fn resume_session(id: &str, ctx: &Ctx) -> Effect {
    let (store, id) = (Store::new(&ctx.session.places().data), id.to_owned());
    Effect::beside(ctx, move || store.find(&id), go_to)
}

fn go_to(log: Result<PathBuf>, ctx: &Ctx) -> Vec<Effect> {
    log.map_or_else(Effect::show_error, |log| vec![leave_for(Some(log), ctx)])
}

pub fn rename_session(name: &str) -> Result<Vec<Effect>> {
    let name = one_line(name, NAME_COLUMNS);
    ensure!(!name.is_empty(), "give the session's new name after /rename");
    let message = Effect::Message(Level::Info, format!("this session is now called {name}"));
    Ok(vec![Effect::Agent(Command::Rename(name)), message])
}

impl Choices for Sessions {
    type Item = Listing;

    const NOTE_ROWS: u16 = 1;
    const LEAST_ROWS: u16 = 16;

    fn title(&self) -> &str {
        if self.shows_all { "Resume a session from any folder" } else { "Resume a session" }
    }

    fn hints(&self, _: Option<&Listing>) -> Vec<Hint<'static>> {
        vec![
            (Action::Accept, "resume"),
            (Action::Widen, if self.shows_all { "this folder" } else { "all folders" }),
        ]
    }

    fn none(&self, _: &str) -> &str {
        if self.listings.has_ended() { "no earlier session" } else { "reading…" }
    }

    fn is_loading(&self) -> bool {
        !self.listings.has_ended()
    }

    fn refresh(&mut self, menu: &mut Menu<Listing>, ctx: &Ctx) {
        let (here, everywhere) =
            if self.shows_all { (&mut self.other, menu) } else { (menu, &mut self.other) };
        for listing in self.listings.arrived() {
            let Some(listing) = listing else {
                self.unreadable += 1;
                continue;
            };
            if listing.path == ctx.session.path || listing.title().is_empty() {
                continue;
            }
            let text = format!(
                "{} {} {}",
                listing.name.as_deref().unwrap_or_default(),
                listing.first_prompt,
                listing.id
            );
            everywhere.push(&format!("{text} {}", listing.cwd.display()), listing.clone());
            if listing.cwd == ctx.session.places().cwd {
                here.push(&text, listing);
            }
        }
    }

    fn row(&mut self, listing: &Listing, width: usize, ctx: &Ctx) -> Line<'static> {
        let facts = format!(
            "{:>8}  {:>8}",
            age(ctx, listing.updated),
            listing.cost_usd.map_or("unknown".to_owned(), money)
        );
        spread(one_line(listing.title(), width), Span::styled(facts, ctx.theme.muted), width)
    }

    fn note(&mut self, menu: &Menu<Listing>, _: &Ctx) -> String {
        let unreadable =
            (self.unreadable > 0).then(|| format!("{} could not be read", counted(self.unreadable, "log")));
        let about = menu.chosen().map(|listing| {
            let model = listing.model.as_ref().map(ToString::to_string).unwrap_or_default();
            let requests = counted(listing.requests, "request");
            one_line(&format!("{} · {model} · {requests} · {}", listing.id, listing.cwd.display()), 300)
        });
        Vec::from_iter(unreadable.into_iter().chain(about)).join(" · ")
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Listing>, ctx: &Ctx) -> Vec<Effect> {
        match (action, menu.chosen()) {
            (Action::Accept, Some(listing)) => {
                return vec![Effect::Close, leave_for(Some(listing.path.clone()), ctx)];
            }
            (Action::Widen, _) => {
                self.shows_all = !self.shows_all;
                std::mem::swap(menu, &mut self.other);
            }
            _ => {}
        }
        Vec::new()
    }
}
