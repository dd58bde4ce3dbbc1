//! Fuzzy search over the project's paths, on a thread, so that typing never waits for it.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use crate::disk::absolute;
use crate::tui::background::{Background, ResultSender};
use crate::tui::ui::Ui;
use crate::workspace::walker;

const MOST_PATHS: usize = 500_000;
const MOST_MATCHES: usize = 50;
/// How long the walk goes on before it answers from what it has.
const WALK_SLICE: Duration = Duration::from_millis(80);

pub struct Matches {
    pub query: String,
    /// Best first. Those of folders end in a slash.
    pub paths: Vec<String>,
}

/// Lists the files once; a new search sees new ones.
pub struct PathSearch {
    queries: Sender<String>,
    pub matches: Background<Matches>,
}

impl PathSearch {
    pub fn start(cwd: &Path, ui: &Ui) -> Self {
        let (queries, asked) = mpsc::channel();
        let cwd = cwd.to_owned();
        Self { queries, matches: Background::thread(ui, move |sender| serve(&cwd, &asked, sender)) }
    }

    pub fn ask(&self, query: &str) {
        let _ = self.queries.send(query.to_owned());
    }
}

fn serve(cwd: &Path, asked: &Receiver<String>, sender: &ResultSender<Matches>) {
    let mut walk = project_paths(cwd).peekable();
    let mut paths = Vec::new();
    let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
    let Ok(mut query) = asked.recv() else { return };
    loop {
        let until = Instant::now() + WALK_SLICE;
        while Instant::now() < until
            && let Some(path) = walk.next()
        {
            paths.push(path);
        }
        query = asked.try_iter().last().unwrap_or(query);
        let paths = if query.starts_with(['/', '~']) || query.starts_with("../") || query.starts_with("./") {
            best(&folder_entries(cwd, &query), &query, &mut matcher)
        } else {
            best(&paths, &query, &mut matcher)
        };
        if !sender.send(Matches { query: query.clone(), paths }) {
            return;
        }
        if walk.peek().is_none() {
            let Ok(next) = asked.recv() else { return };
            query = next;
        }
    }
}

fn project_paths(cwd: &Path) -> impl Iterator<Item = String> {
    walker(cwd).build().flatten().skip(1).take(MOST_PATHS).filter_map(move |entry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some(format!("{}{slash}", entry.path().strip_prefix(cwd).ok()?.to_str()?))
    })
}

/// A path that starts outside the project is completed one folder at a time.
fn folder_entries(cwd: &Path, query: &str) -> Vec<String> {
    let folder = &query[..query.rfind('/').map_or(0, |slash| slash + 1)];
    let entries = fs::read_dir(absolute(cwd, folder)).into_iter().flatten().flatten();
    let name = |entry: fs::DirEntry| {
        Some(format!(
            "{folder}{}{}",
            entry.file_name().to_str()?,
            if entry.path().is_dir() { "/" } else { "" }
        ))
    };
    entries.filter_map(name).collect()
}

fn best(paths: &[String], query: &str, matcher: &mut Matcher) -> Vec<String> {
    let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let mut chars = Vec::new();
    let mut ranked: Vec<_> = (paths.iter().filter(|path| !(*path == query && query.ends_with('/'))))
        .filter_map(|path| {
            let score = pattern.score(Utf32Str::new(path, &mut chars), matcher)?;
            let depth = path.trim_end_matches('/').matches('/').count();
            Some((path != query, Reverse(score), depth, path.starts_with('.'), path))
        })
        .collect();
    if ranked.len() > MOST_MATCHES {
        ranked.select_nth_unstable(MOST_MATCHES);
        ranked.truncate(MOST_MATCHES);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., path)| path.clone()).collect()
}
