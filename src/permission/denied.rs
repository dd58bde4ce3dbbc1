//! The files that deny rules cover, for the sandbox to hide or protect.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::matches::{MAX_MATCHES, MAX_VISITED, Matches};
use super::paths::{Matching, holds_at_any_depth};
use super::verdict::Rights;
use crate::settings::{Places, Rule, RuleScope};
use crate::text::{count, one_line};
use crate::workspace::{Host, System, added_folders, git};

#[derive(Default)]
pub struct DeniedFiles {
    pub hidden: Vec<PathBuf>,
    /// The tracked files inside `hidden` folders.
    pub tracked: Vec<PathBuf>,
    /// Folders with too many entries to hide.
    pub exposed: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// For the user: where the rules do not hold for commands.
    pub gaps: Vec<String>,
}

impl Rights<'_> {
    /// Blocks. Folders are searched only if some rule has a wildcard or a bare name.
    pub fn denied_files(&self) -> DeniedFiles {
        let mut all = self.denied_in_project(|_| true);
        for project in added_folders(self.settings, self.places) {
            let places = &Places { project, ..self.places.clone() };
            let more = Rights { places, ..*self }.denied_in_project(holds_at_any_depth);
            all.hidden.extend(more.hidden);
            all.tracked.extend(more.tracked);
            all.exposed.extend(more.exposed);
            all.read_only.extend(more.read_only);
            all.gaps.extend(more.gaps);
        }
        all
    }

    fn denied_in_project(&self, counts: fn(&Rule) -> bool) -> DeniedFiles {
        let [mut unreadable, unchangeable] =
            [RuleScope::Reading, RuleScope::Changing].map(|scope| self.denied_by(scope, counts));
        let mut denied = DeniedFiles::default();
        if unreadable.is_cut_short || unchangeable.is_cut_short {
            denied.gaps.push(format!(
                "your deny rules with wildcards do not hold for commands beyond {MAX_MATCHES} matches or {} files; name \
                 folders instead",
                count(MAX_VISITED as u64)
            ));
        }
        unreadable.paths.retain(|path| !Host::is_of_a_process(path));
        denied.hidden = self.untracked(unreadable.paths.clone());
        let tracked =
            Vec::from_iter(unreadable.paths.into_iter().filter(|path| !denied.hidden.contains(path)));
        if !tracked.is_empty() {
            denied.gaps.push(format!(
                "despite your deny rules, commands can read {}, since git tracks that; untrack it to have it hidden, \
                 though git's history will still show it",
                self.names_of(&tracked)
            ));
            self.hide_what_is_untracked(
                Vec::from_iter(tracked.iter().filter(|path| path.is_dir()).cloned()),
                &mut denied,
            );
        }
        denied.read_only = [unchangeable.paths, tracked].concat();
        denied.read_only.retain(|path| !denied.hidden.iter().any(|hidden| path.starts_with(hidden)));
        denied
    }

    /// One tracked `.gitkeep` must not expose what lies beside it. Each file that is hidden or shown takes a mount,
    /// which would follow a link.
    fn hide_what_is_untracked(&self, folders: Vec<PathBuf>, denied: &mut DeniedFiles) {
        let mut untracked = listed_by_git(&self.places.project, &["--others", "--directory"], &folders);
        untracked.retain(|path| !path.is_symlink());
        if untracked.len() <= MAX_MATCHES {
            return denied.hidden.extend(untracked);
        }
        let tracked = listed_by_git(&self.places.project, &[], &folders);
        if tracked.len() <= MAX_MATCHES && !tracked.iter().any(|path| path.is_symlink()) {
            denied.hidden.extend(folders);
            denied.tracked = tracked;
        } else {
            denied.gaps.push(format!(
                "the sandbox hides only {MAX_MATCHES} of the untracked entries in {}, since git tracks a link or over \
                 {MAX_MATCHES} files there; give the untracked ones a folder of their own",
                self.names_of(&folders)
            ));
            denied.hidden.extend(untracked.into_iter().take(MAX_MATCHES));
            denied.exposed = folders;
        }
    }

    fn names_of(&self, paths: &[PathBuf]) -> String {
        one_line(&Vec::from_iter(paths.iter().map(|path| self.places.label(path))).join(", "), 200)
    }

    /// Those that can be hidden. git would take a hidden file for deleted or broken, and could commit that.
    pub fn untracked(&self, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        let tracked = listed_by_git(&self.places.project, &[], &paths);
        paths.retain(|path| !tracked.iter().any(|file| file.starts_with(path)));
        paths
    }

    fn denied_by(&self, scope: RuleScope, counts: fn(&Rule) -> bool) -> Matches {
        // A rule without a pattern switches a tool off, and says nothing of files.
        let rules = self
            .settings
            .permissions
            .deny
            .iter()
            .filter(|rule| rule.scope() == scope && rule.pattern.is_some() && counts(rule));
        Matches::of(&Vec::from_iter(rules.map(|rule| self.pattern(rule, Matching::Wide))), self.places)
    }
}

/// The tracked files at or below `paths`, unless `options` ask for others.
fn listed_by_git(project: &Path, options: &[&str], paths: &[PathBuf]) -> Vec<PathBuf> {
    let inside = paths.iter().filter_map(|path| path.strip_prefix(project).ok());
    let specs: Vec<String> = inside.map(|path| format!(":(literal){}", path.display())).collect();
    if specs.is_empty() {
        return Vec::new();
    }
    let specs = Vec::from_iter(specs.iter().map(String::as_str));
    let arguments = [&["ls-files", "-z"], options, &["--"], &specs].concat();
    let listing = git::output(project, &arguments).unwrap_or_default();
    git::records(&listing)
        .map(|name| project.join(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name))))
        .collect()
}
