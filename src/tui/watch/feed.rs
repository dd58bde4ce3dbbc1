//! Follows a log beside the screen. Only its new rows are read, but those may change earlier entries, as when a reply
//! is billed after it was logged. So the ledger of the last entries is folded anew, on a copy of that of the rest.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use super::succession::Succession;
use crate::accounting::Ledger;
use crate::agent::State;
use crate::readers::{Follower, Format};
use crate::secrets::Secrets;
use crate::session::Entry;
use crate::text::one_line;
use crate::tui::background::Background;
use crate::tui::pane::Ctx;
use crate::tui::session_view::{SessionView, Watched};

/// A look costs one `stat` a file. Unlike a notification, it works on every file system and before a folder exists.
const LOOK_EVERY: Duration = Duration::from_millis(150);
/// A new row seldom changes an entry further back than this.
const UNSETTLED_ENTRIES: usize = 100;

#[derive(Clone)]
pub enum Source {
    /// This folder's newest session, whichever that comes to be.
    Newest,
    /// This log, until its agent starts another in the same folder.
    Picked {
        log: PathBuf,
        format: &'static Format,
        folder: PathBuf,
    },
    Only(PathBuf),
}

pub struct Feed {
    news: Background<News>,
    /// The thread ends when this is dropped.
    _alive: mpsc::Sender<()>,
    /// There is nothing to show yet, and not because it is still being read.
    pub is_empty: bool,
    /// Why the log could not be read when it last changed.
    pub problem: Option<String>,
}

enum News {
    View(Box<SessionView>),
    Nothing,
    Problem(String),
}

impl Feed {
    pub fn start(source: Source, ctx: &Ctx) -> Self {
        let state = Arc::new(State::idle(ctx.session.state.layers.clone()));
        let (alive, dropped) = mpsc::channel();
        let news = Background::thread(ctx, move |sender| {
            let mut follower = SourceFollower::new(source, state);
            sender.send(follower.look().unwrap_or(News::Nothing));
            while dropped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                if let Some(news) = follower.look() {
                    sender.send(news);
                }
            }
        });
        Self { news, _alive: alive, is_empty: false, problem: None }
    }

    /// The session as it is now, if it has changed.
    pub fn latest(&mut self) -> Option<Box<SessionView>> {
        let mut latest = None;
        for news in self.news.arrived() {
            match news {
                News::View(view) => (latest, self.is_empty, self.problem) = (Some(view), false, None),
                News::Nothing => self.is_empty = true,
                News::Problem(problem) => self.problem = Some(problem),
            }
        }
        latest
    }
}

struct SourceFollower {
    state: Arc<State>,
    secrets: Secrets,
    log: Option<FollowedLog>,
    succession: Option<Succession>,
    /// The last that was told, so that it does not wake the screen at every look.
    problem: Option<String>,
}

impl SourceFollower {
    fn new(source: Source, state: Arc<State>) -> Self {
        let places = state.layers.places();
        let secrets = Secrets::search(state.layers.settings(), places);
        let (path, succession) = match source {
            Source::Newest => (None, Some(Succession::new(&places.cwd, &places.data, None))),
            Source::Picked { log, format, folder } => {
                (Some(log), Some(Succession::new(&folder, &places.data, Some(format))))
            }
            Source::Only(log) => (Some(log), None),
        };
        let log = path.map(|path| FollowedLog::new(path, &state, &secrets));
        Self { state, secrets, log, succession, problem: None }
    }

    fn look(&mut self) -> Option<News> {
        match self.read() {
            Ok(view) => {
                let view = view?;
                self.problem = None;
                Some(News::View(Box::new(view)))
            }
            Err(error) => {
                let problem = one_line(&format!("{error:#}"), 400);
                (self.problem.replace(problem.clone()).as_ref() != Some(&problem))
                    .then_some(News::Problem(problem))
            }
        }
    }

    fn read(&mut self) -> Result<Option<SessionView>> {
        let mut unreadable = None;
        if let Some(succession) = &mut self.succession {
            for found in succession.candidates(self.log.as_ref().map(|log| log.path.as_path())) {
                let mut next = FollowedLog::new(found.path.clone(), &self.state, &self.secrets);
                match next.read(&self.state) {
                    Ok(Some(view)) if !view.entries.is_empty() => {
                        succession.moved_to(&found);
                        self.log = Some(next);
                        return Ok(Some(view));
                    }
                    // Agents leave files that hold no conversation, and open one before they write to it.
                    outcome => {
                        succession.pass_over(found);
                        unreadable = unreadable.or(outcome.err());
                    }
                }
            }
        }
        match &mut self.log {
            Some(log) => log.read(&self.state),
            None => unreadable.map_or(Ok(None), Err),
        }
    }
}

struct FollowedLog {
    path: PathBuf,
    follower: Follower,
    entries: Vec<Arc<Entry>>,
    /// Of the first so many entries.
    settled: (Ledger, usize),
}

impl FollowedLog {
    fn new(path: PathBuf, state: &State, secrets: &Secrets) -> Self {
        let follower = Follower::new(&path, state.layers.settings(), secrets.clone());
        Self { path, follower, entries: Vec::new(), settled: Default::default() }
    }

    /// Of all entries, of which the first `kept` are as they were at the last call.
    fn ledger(&mut self, kept: usize) -> Ledger {
        if kept < self.settled.1 {
            self.settled = Default::default();
        }
        let (settled, done) = &mut self.settled;
        let end = self.entries.len().saturating_sub(UNSETTLED_ENTRIES).max(*done);
        self.entries[*done..end].iter().for_each(|entry| settled.apply(entry));
        *done = end;
        let mut ledger = settled.clone();
        self.entries[end..].iter().for_each(|entry| ledger.apply(entry));
        ledger
    }

    fn read(&mut self, state: &Arc<State>) -> Result<Option<SessionView>> {
        let Some(update) = self.follower.poll()? else { return Ok(None) };
        self.entries.truncate(update.kept);
        self.entries.extend(update.entries);
        let ledger = self.ledger(update.kept);
        let mut view =
            SessionView::read_only(update.header, self.path.clone(), &self.entries, ledger, state.clone());
        view.transcript.show_paths_from(&view.header.cwd);
        let logs = view
            .ledger
            .subagents()
            .all()
            .iter()
            .filter_map(|one| Some((one.call_id.clone(), self.follower.subagent_log(one.log_name())?)));
        view.watched = Some(Watched {
            format: update.format,
            skipped_rows: update.caveats.skipped_rows,
            limits: update.limits,
            window: update
                .window
                .or_else(|| state.layers.settings().terms(&view.ledger.requests().last()?.model).window),
            subagent_logs: HashMap::from_iter(logs),
        });
        Ok(Some(view))
    }
}
