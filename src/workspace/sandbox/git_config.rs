//! Telling the changes to git's config that a command may make, such as a branch's upstream, from those by which
//! git could be made to run a program.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::git::Repository;
use crate::git;
use crate::settings::Places;
use crate::workspace::paths::resolve;

/// In the data folder: a line for each remote whose address a command chose, with its config file.
const ADDED_REMOTES: &str = "remotes-of-commands";
/// Where git pushes a branch that has no upstream.
const DEFAULT_REMOTE: &str = "origin";
/// What git writes into the config of a repository that it has just cloned.
const OF_NEW_REPOSITORY: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.ignorecase core.precomposeunicode core.symlinks extensions.objectformat extensions.refstorage";

#[derive(PartialEq)]
struct Entry {
    /// With its subsection, if it has one.
    key: String,
    value: String,
    /// As git printed it, so that bytes which are no text are compared too.
    record: Vec<u8>,
}

/// What has become of one config file.
pub struct ConfigChange {
    old_text: Vec<u8>,
    old: Vec<Entry>,
    new: Vec<Entry>,
    /// The names of those in `old` whose address no command chose.
    users_remotes: Vec<String>,
    file: PathBuf,
    project: PathBuf,
}

impl ConfigChange {
    /// `None` if git cannot read either version. Blocks.
    pub fn new(
        file: &Path,
        project: &Path,
        old_text: &[u8],
        new: &[u8],
        added: &[AddedRemote],
    ) -> Option<Self> {
        let (old, new) = (entries(old_text)?, entries(new)?);
        let users = remotes(&old).filter(|name| !added.contains(&AddedRemote::new(file, name)));
        let users_remotes = users.map(str::to_owned).collect();
        let (file, project) = (file.to_owned(), project.to_owned());
        Some(Self { old_text: old_text.to_vec(), old, new, users_remotes, file, project })
    }

    pub fn is_harmless(&self) -> bool {
        let is_guarded = |entry: &&Entry| !self.admits(entry);
        // A deleted branch takes its upstream with it, whichever that was.
        let is_of_deleted_branch = |entry: &&Entry| {
            let (section, branch, name) = parts(&entry.key);
            let is_of_it = |new: &Entry| matches!(parts(&new.key), ("branch", other, _) if other == branch);
            section == "branch" && name.ends_with("remote") && !self.new.iter().any(is_of_it)
        };
        let old = self.old.iter().filter(|entry| !is_of_deleted_branch(entry));
        // In their order, since the last of a key's values wins.
        old.filter(is_guarded).eq(self.new.iter().filter(is_guarded))
    }

    /// The old file, with the harmless keys that it lacked.
    pub fn harmless_part(&self) -> Vec<u8> {
        let known = BTreeSet::from_iter(self.old.iter().map(|entry| &entry.key));
        let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let (admitted, refused): (Vec<_>, Vec<_>) =
            self.new.iter().filter(|entry| !known.contains(&entry.key)).partition(|entry| self.admits(entry));
        let mut added = String::new();
        for entry in admitted {
            let (section, subsection, name) = parts(&entry.key);
            // What is left of a remote without its address would stop `git remote add` from making it, and half an
            // upstream is of no use.
            let is_refused =
                |name| refused.iter().any(|other| parts(&other.key) == (section, subsection, name));
            if is_refused("url") || is_refused("remote") {
                continue;
            }
            let subsection = subsection.map(|name| format!(" \"{}\"", quoted(name))).unwrap_or_default();
            added += &format!("\n[{section}{subsection}]\n\t{name} = \"{}\"\n", quoted(&entry.value));
        }
        [&self.old_text, added.as_bytes()].concat()
    }

    pub fn added_remotes(&self) -> impl Iterator<Item = AddedRemote> {
        self.new.iter().filter(|entry| self.admits(entry)).filter_map(|entry| match parts(&entry.key) {
            ("remote", Some(name), "url" | "pushurl") => Some(AddedRemote::new(&self.file, name)),
            _ => None,
        })
    }

    fn admits(&self, Entry { key, value, .. }: &Entry) -> bool {
        match parts(key) {
            ("core", None, "worktree") => {
                let tree = resolve(&self.file.with_file_name("").join(value));
                let below = tree.strip_prefix(&self.project).ok().filter(|below| *below != Path::new(""));
                self.file.iter().any(|part| part == "modules")
                    && below.is_some_and(|below| below.iter().all(|part| part != ".git"))
            }
            ("core" | "extensions", ..) => {
                self.old_text.is_empty() && OF_NEW_REPOSITORY.split_whitespace().any(|known| known == key)
            }
            // These three would send the user's next push elsewhere: to a host that the sandbox keeps commands from,
            // or to a repository on this machine, whose hooks would run.
            ("remote", Some(name), "url" | "pushurl") if remotes(&self.old).any(|old| old == name) => false,
            ("remote", Some(DEFAULT_REMOTE), "url" | "pushurl") if !self.users_remotes.is_empty() => false,
            ("branch", Some(_), "remote" | "pushremote") if !self.may_be_upstream(value) => false,
            _ => is_harmless_setting(key, value),
        }
    }

    /// Where the user has given no remote, there is no place to which a push is expected to go.
    fn may_be_upstream(&self, remote: &str) -> bool {
        remote == "."
            || self.users_remotes.is_empty()
            || self.users_remotes.iter().any(|users| users == remote)
    }
}

fn remotes(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(|entry| match parts(&entry.key) {
        ("remote", name, "url") => name,
        _ => None,
    })
}

/// Whether git runs no program for this setting.
pub fn is_harmless_setting(key: &str, value: &str) -> bool {
    match parts(key) {
        ("remote" | "submodule", Some(_), "url" | "pushurl")
        | ("branch", Some(_), "remote" | "pushremote") => is_plain_address(value),
        // Editors and `gh` keep notes of their own on a branch.
        ("branch", Some(_), name) => name != "mergeoptions",
        ("remote", Some(_), name) => {
            ["fetch", "tagopt", "prune", "promisor", "partialclonefilter", "gh-resolved"].contains(&name)
        }
        ("submodule", Some(_), "update") => !value.starts_with('!'),
        ("submodule", _, "active" | "branch")
        | ("user", None, "name" | "email")
        | ("push", None, "autosetupremote")
        | ("pull", None, "rebase" | "ff")
        | ("lfs", _, "repositoryformatversion" | "access" | "locksverify") => true,
        _ => false,
    }
}

/// For any other kind, git runs a helper that the address names.
fn is_plain_address(address: &str) -> bool {
    let scheme = address.split_once("://").map(|(scheme, _)| scheme);
    let names_helper =
        address.split_once(':').is_some_and(|(start, rest)| rest.starts_with(':') && !start.contains('['));
    !address.starts_with('-')
        && !names_helper
        && scheme.is_none_or(|scheme| ["https", "http", "ssh", "git", "git+ssh", "file"].contains(&scheme))
}

fn parts(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    rest.rsplit_once('.')
        .map_or((section, None, rest), |(subsection, name)| (section, Some(subsection), name))
}

/// By git's own parser, so that nothing is read in two ways. Included files are not followed.
fn entries(text: &[u8]) -> Option<Vec<Entry>> {
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(text).and_then(|()| file.rewind()).ok()?;
    let mut git =
        git::command(Path::new("/"), &["config", "--file", "-", "--no-includes", "--null", "--list"]).ok()?;
    let listing = git.stdin(file).output().ok().filter(|listing| listing.status.success())?;
    let entry = |record: &[u8]| {
        let text = String::from_utf8_lossy(record);
        let (key, value) = text.split_once('\n').unwrap_or((&text, "true"));
        Entry { key: key.to_owned(), value: value.to_owned(), record: record.to_vec() }
    };
    Some(git::records(&listing.stdout).map(entry).collect())
}

/// A remote whose address a command chose. The user's credentials do not open the way to its host.
#[derive(Clone, PartialEq)]
pub struct AddedRemote(String);

impl AddedRemote {
    fn new(config: &Path, name: &str) -> Self {
        Self(format!("{name:?} in {config:?}"))
    }

    pub fn record(&self, places: &Places) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).open(places.data.join(ADDED_REMOTES))?;
        file.write_all(format!("{}\n", self.0).as_bytes())
    }

    /// In any project.
    pub fn recorded(places: &Places) -> Vec<Self> {
        let lines = fs::read_to_string(places.data.join(ADDED_REMOTES)).unwrap_or_default();
        lines.lines().map(|line| Self(line.to_owned())).collect()
    }

    /// Whether this remote of the project is one.
    pub fn is_recorded(name: &str, places: &Places) -> bool {
        let recorded = Self::recorded(places);
        let is_in = |folder: &PathBuf| recorded.contains(&Self::new(&folder.join("config"), name));
        Repository::at(&places.project).folders.iter().any(is_in)
    }
}
