//! Finding the files on the disk that patterns match.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::paths::PathPattern;
use crate::settings::Places;
use crate::workspace::resolve;

/// Each one is a mount.
pub const MAX_MATCHES: usize = 200;
/// The search is made for every command.
pub const MAX_VISITED: usize = 200_000;

#[derive(Default)]
pub(super) struct Matches {
    /// The outermost ones, with their links resolved.
    pub paths: Vec<PathBuf>,
    pub is_cut_short: bool,
}

impl Matches {
    /// A link that leads out of the project is not followed: a command could plant one, and so hide a file
    /// without which the sandbox cannot start.
    pub fn of(patterns: &[PathPattern], places: &Places) -> Self {
        let (mut all, project) = (Self::default(), &places.project);
        let stays = |pattern: &&PathPattern| {
            !pattern.named_start().starts_with(project) || pattern.start().starts_with(project)
        };
        let (whole, mut searched): (Vec<_>, Vec<_>) =
            patterns.iter().filter(stays).partition(|pattern| pattern.is_whole_place());
        searched.sort_by_key(|pattern| pattern.start());
        for together in searched.chunk_by(|a, b| a.start() == b.start()) {
            all.search(together, project);
        }
        all.paths.extend(whole.iter().map(|pattern| pattern.start().to_owned()).filter(|path| path.exists()));
        all.paths.sort();
        all.paths.dedup();
        all
    }

    /// The nearest first, so that a limit cuts off what lies deepest.
    fn search(&mut self, patterns: &[&PathPattern], project: &Path) {
        let depth = patterns.iter().map(|pattern| pattern.depth()).max().unwrap_or_default();
        let mut folders = VecDeque::from([(patterns[0].start().to_owned(), 1)]);
        // Counted for each start, so that one rule cannot use up what those for other places need.
        let (mut visited, most) = (0, self.paths.len() + MAX_MATCHES);
        while let Some((folder, level)) = folders.pop_front() {
            let entries: Vec<DirEntry> = folder.read_dir().into_iter().flatten().flatten().collect();
            if level > 1 && depth == usize::MAX && is_of_a_tool(&folder, &entries) {
                continue;
            }
            for entry in entries {
                visited += 1;
                let path = entry.path();
                let is_match = patterns.iter().any(|pattern| pattern.matches(&path));
                if visited > MAX_VISITED || (is_match && self.paths.len() == most) {
                    self.is_cut_short = true;
                    return;
                } else if is_match {
                    let real = resolve(&path);
                    let leaves_project = path.starts_with(project) && !real.starts_with(project);
                    self.paths.extend(
                        (!leaves_project && !project.starts_with(&real) && real.exists()).then_some(real),
                    );
                } else if level < depth && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back((path, level + 1));
                }
            }
        }
    }
}

/// Dependencies, caches and git's own. They are large, and `*.pem` does not mean the certificates that pip needs.
fn is_of_a_tool(folder: &Path, entries: &[DirEntry]) -> bool {
    [".git", "node_modules"].iter().any(|name| folder.ends_with(name))
        || entries
            .iter()
            .any(|entry| ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| entry.file_name() == *mark))
}
