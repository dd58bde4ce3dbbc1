//! The sessions to watch: those that are active in any folder, and the latest of this one.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use ratatui::text::{Line, Span};

use super::feed::Source;
use crate::accounting::Totals;
use crate::readers::{self, Found};
use crate::secrets::Secrets;
use crate::settings::Layers;
use crate::text::{counted, money, one_line};
use crate::tui::background::Background;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::pickers::age;
use crate::tui::widgets::{Hint, Menu, spread};

/// A session is active if it was written to within this time.
const ACTIVE: Duration = Duration::from_secs(60 * 60);
const EARLIER_SHOWN: usize = 20;

/// Opens the screen on a session.
type Watch = fn(Source, &Ctx) -> Effect;

struct Session {
    found: Found,
    folder: PathBuf,
    first_prompt: String,
    totals: Totals,
}

struct Sessions {
    /// They come in one by one, newest first. `None` for a log that cannot be read.
    sessions: Background<Option<Session>>,
    unreadable: usize,
    watch: Watch,
}

pub fn pick_watched(watch: Watch, ctx: &Ctx) -> Effect {
    let layers = ctx.session.state.layers.clone();
    let sessions = Background::thread(ctx, move |sender| {
        let (places, secrets) = (layers.places(), Secrets::of(&layers));
        let mut logs = readers::logs_since(SystemTime::now() - ACTIVE, &places.data);
        let mut here = readers::logs_of(&places.cwd, &places.data);
        here.retain(|log| logs.iter().all(|active| active.path != log.path));
        logs.extend(here.into_iter().take(EARLIER_SHOWN));
        logs.sort_by_key(|log| Reverse(log.modified));
        logs.into_iter().all(|found| sender.send(Session::read(found, &layers, &secrets)));
    });
    Picker::open(Sessions { sessions, unreadable: 0, watch }, Menu::default())
}

impl Session {
    fn read(found: Found, layers: &Layers, secrets: &Secrets) -> Option<Self> {
        let bills = readers::read_bills(&found.path, layers.settings()).ok()?;
        let mut totals = Totals::default();
        bills.charges.iter().for_each(|charge| totals.add(&charge.bill));
        let first_prompt = secrets.redact(&bills.first_prompt).into_owned();
        Some(Self { found, folder: bills.cwd, first_prompt, totals })
    }
}

impl Choices for Sessions {
    type Item = Session;

    const NOTE_ROWS: u16 = 1;
    const LEAST_ROWS: u16 = 12;

    fn title(&self) -> &str {
        "Watch a session"
    }

    fn hints(&self, _: Option<&Session>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "watch")]
    }

    fn none(&self, query: &str) -> &str {
        match query {
            _ if !self.sessions.has_ended() => "reading…",
            "" => "no session is active, and this folder has none",
            _ => "nothing matches",
        }
    }

    fn refresh(&mut self, menu: &mut Menu<Session>, _: &Ctx) {
        for session in self.sessions.arrived() {
            match session {
                Some(one) if one.first_prompt.is_empty() && one.totals.requests == 0 => {}
                Some(one) => {
                    let text =
                        format!("{} {} {}", one.found.format.title, one.folder.display(), one.first_prompt);
                    menu.push(&text, one);
                }
                None => self.unreadable += 1,
            }
        }
    }

    fn row(&mut self, session: &Session, width: usize, ctx: &Ctx) -> Line<'static> {
        let written = Timestamp::try_from(session.found.modified).unwrap_or_default();
        let mark = if ctx.since(written) <= ACTIVE { "● " } else { "  " };
        let folder = one_line(&session.folder.file_name().unwrap_or_default().to_string_lossy(), 14);
        let left = vec![
            Span::styled(mark, ctx.theme.accent),
            Span::styled(format!("{:12} {folder:14} ", session.found.format.title), ctx.theme.muted),
            Span::raw(one_line(&session.first_prompt, width)),
        ];
        let when =
            if session.found.path == ctx.session.path { "watching".to_owned() } else { age(ctx, written) };
        let cost = session.totals.cost_usd().map_or("unknown".to_owned(), money);
        spread(left, Span::styled(format!("{when:>8}  {cost:>8}"), ctx.theme.muted), width)
    }

    fn note(&mut self, menu: &Menu<Session>, _: &Ctx) -> String {
        let unreadable =
            (self.unreadable > 0).then(|| format!("{} could not be read", counted(self.unreadable, "log")));
        let about = menu.chosen().map(|one| {
            one_line(&format!("{} · {}", counted(one.totals.requests, "request"), one.folder.display()), 300)
        });
        Vec::from_iter(unreadable.into_iter().chain(about)).join(" · ")
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Session>, ctx: &Ctx) -> Vec<Effect> {
        let Some(Session { found, folder, .. }) = menu.chosen().filter(|_| action == Action::Accept) else {
            return Vec::new();
        };
        let source = Source::Picked { log: found.path.clone(), format: found.format, folder: folder.clone() };
        // The second closes the screen under the picker.
        vec![Effect::Close, Effect::Close, (self.watch)(source, ctx)]
    }
}
