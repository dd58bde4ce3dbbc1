//! What `grep` and `glob` share: a parallel walk whose findings come out sorted, and cut to a size.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkState};
use parking_lot::Mutex;

use super::missing::missing;
use crate::text::{check_glob, count, counted};
use crate::tools::action::ReadScope;
use crate::workspace::walker;

pub const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 24_000;

/// File names as the model writes them: without a slash, at any depth.
pub struct Names {
    written: String,
    glob: GlobMatcher,
}

impl Names {
    pub fn new(pattern: &str) -> Result<Self> {
        check_glob(pattern).map_err(|why| anyhow!("The glob is not valid: {why}."))?;
        let anchored = if pattern.contains('/') { pattern.to_owned() } else { format!("**/{pattern}") };
        let glob = GlobBuilder::new(anchored.trim_start_matches("./")).literal_separator(true).build();
        Ok(Self {
            written: pattern.to_owned(),
            glob: glob.context("The glob is not valid")?.compile_matcher(),
        })
    }
}

/// What one file gave.
#[derive(Default)]
pub struct Hits {
    /// At most `MAX_LINES`.
    pub lines: Vec<String>,
    pub total: usize,
}

/// Only the files that sort first are kept, so that memory stays flat.
#[derive(Default)]
pub struct Findings {
    first: BTreeMap<PathBuf, Vec<String>>,
    kept: usize,
    total: usize,
    unreadable: usize,
    ruled_out: usize,
    /// Where the search went, in words.
    searched: String,
}

/// Calls a visitor, of which each thread gets its own, with every file under the target and its shown name.
pub fn walk<V>(scope: &ReadScope, names: Option<&Names>, visitor: impl Fn() -> V) -> Result<Findings>
where
    V: FnMut(&DirEntry, &Path) -> Result<Hits> + Send,
{
    let ReadScope { target: root, rules, .. } = scope;
    ensure!(root.real.exists(), "Cannot search {}: {}", root.shown, missing(root, scope.cwd, rules));
    let findings = Mutex::<Findings>::default();
    let (present, visited) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    walker(&root.real).build_parallel().run(|| {
        let (mut visit, findings) = (visitor(), &findings);
        Box::new(move |entry| {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
                Ok(entry) => {
                    let path = entry.path();
                    let shown = path.strip_prefix(scope.cwd).unwrap_or(path);
                    let below = path.strip_prefix(&root.real).unwrap_or(path);
                    let wanted =
                        names.is_none_or(|Names { glob, .. }| glob.is_match(below) || glob.is_match(shown));
                    present.fetch_add(1, Ordering::Relaxed);
                    if wanted && rules.exclude(path) {
                        findings.lock().ruled_out += 1;
                    } else if wanted {
                        visited.fetch_add(1, Ordering::Relaxed);
                        match visit(&entry, shown) {
                            Ok(found) if found.total == 0 => {}
                            Ok(found) => findings.lock().add(shown, found),
                            Err(_) => findings.lock().unreadable += 1,
                        }
                    }
                }
                Err(_) => findings.lock().unreadable += 1,
            }
            if scope.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let [present, visited] = [present, visited].map(|count| count.load(Ordering::Relaxed));
    Ok(Findings { searched: searched(scope, names, present, visited), ..findings.into_inner() })
}

/// Says what a search covered, and how to widen it.
fn searched(scope: &ReadScope, names: Option<&Names>, present: usize, visited: usize) -> String {
    let is_everything = scope.target.real == scope.cwd;
    let place = if is_everything { "the working folder" } else { &scope.target.shown };
    let files = counted(present, "file");
    let mut text = match names {
        _ if scope.target.real.is_file() && visited > 0 => format!("Searched {place}."),
        Some(names) => {
            format!("{visited} of {files} in {place} fit `{}`, ignored files aside.", names.written)
        }
        None => format!("Searched {files} in {place}, ignored files aside."),
    };
    if !is_everything {
        text += " Leave out path to search the whole working folder.";
    }
    text
}

impl Findings {
    fn add(&mut self, path: &Path, found: Hits) {
        self.total += found.total;
        self.kept += found.lines.len();
        self.first.insert(path.to_owned(), found.lines);
        while let Some(last) =
            self.first.last_entry().filter(|last| self.kept - last.get().len() >= MAX_LINES)
        {
            self.kept -= last.remove().len();
        }
    }

    /// `what` names the lines, in the plural, and `nothing` is the sentence for none.
    pub fn describe(self, what: &str, nothing: &str) -> String {
        let mut bytes = 0;
        let fits = |line: &String| {
            bytes += line.len();
            bytes <= MAX_BYTES
        };
        let mut lines: Vec<String> =
            self.first.into_values().flatten().take(MAX_LINES).take_while(fits).collect();
        if self.total == 0 {
            lines.push(format!("{nothing} {}", self.searched));
        } else if lines.len() < self.total {
            let (shown, total) = (lines.len(), count(self.total as u64));
            lines.push(format!("[The first {shown} of {total} {what}; the rest is cut. Narrow the search.]"));
        }
        if self.ruled_out > 0 {
            lines.push(format!(
                "[Left out by the user's rules, or as credentials: {}.]",
                counted(self.ruled_out, "file")
            ));
        }
        if self.unreadable > 0 {
            lines.push(format!("[Could not be read: {}.]", counted(self.unreadable, "path")));
        }
        lines.join("\n")
    }
}
