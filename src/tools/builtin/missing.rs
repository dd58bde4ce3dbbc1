//! What to say of a path that names no file.

use std::path::{Path, PathBuf};

use crate::permission::ReadRules;
use crate::text::{nearest, some_of};
use crate::workspace::{Located, walker};

/// An error must not take as long as a search.
const MAX_VISITED: usize = 20_000;
const MAX_NAMED: usize = 12;

/// Names a similar file beside it, or the same name elsewhere, or else what the nearest folder holds.
pub fn missing(file: &Located, cwd: &Path, rules: &ReadRules) -> String {
    let name = file.real.file_name().unwrap_or_default();
    let folder = file.real.ancestors().find(|folder| folder.is_dir()).unwrap_or(cwd);
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_VISITED);
    let mut beside: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|path| !rules.exclude(path)).collect();
    beside.sort();
    let names: Vec<&str> = beside.iter().filter_map(|path| path.file_name()?.to_str()).collect();

    let wanted = name.to_string_lossy();
    let is_like = |near: &&str| strsim::jaro_winkler(&near.to_lowercase(), &wanted.to_lowercase()) > 0.85;
    if file.real.parent() == Some(folder)
        && let Some(near) = nearest(&wanted, names.iter().copied()).filter(is_like)
    {
        return format!("there is no such file; beside it is {near}");
    }
    let visited = walker(cwd).build().flatten().filter(|entry| entry.depth() > 0).take(MAX_VISITED);
    let namesakes = visited.filter(|entry| entry.file_name() == name && !rules.exclude(entry.path()));
    let mut elsewhere: Vec<String> = namesakes.map(|entry| shown(entry.path(), cwd)).collect();
    elsewhere.sort();
    if !elsewhere.is_empty() {
        return format!(
            "there is no such file, but that name exists; call again with the path {}",
            listed(&elsewhere)
        );
    }
    let folder = if folder == cwd { "the working folder".to_owned() } else { shown(folder, cwd) };
    format!("there is no such file; {folder} holds {}", listed(&names))
}

fn shown(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).display().to_string()
}

fn listed(names: &[impl AsRef<str>]) -> String {
    if names.is_empty() { "nothing".to_owned() } else { some_of(names, MAX_NAMED) }
}
