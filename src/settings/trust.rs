//! What a project's file may set before the user trusts it. Trust covers single values, so that
//! changing another does not revoke it.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::pins::Pin;
use super::table::InProject;
use super::{Assignment, Places, Row, Settings};

/// A value of a project's, or of another agent's, that the table does not mark as harmless.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub assignment: Assignment,
    pub file: PathBuf,
    /// From the user's own files for another agent. It is trusted once, for all projects.
    pub is_users: bool,
    /// Trusted for its file, and not for the project.
    pub(super) is_for_file: bool,
    pub(super) pins: Vec<Pin>,
}

impl Claim {
    pub fn new(assignment: Assignment, file: &Path) -> Self {
        Self { assignment, file: file.to_owned(), is_users: false, is_for_file: false, pins: Vec::new() }
    }

    /// What a scenario's settings need trust for, beside the user's. It holds from whichever project the scenario is run.
    pub fn of_scenario(file: &Path, settings: Table, user: &Settings) -> Vec<Self> {
        let claims = itemise(settings, user).into_iter().filter(|(_, needs_trust)| *needs_trust);
        claims.map(|(item, _)| Self::in_scenario(item, file)).collect()
    }

    pub fn in_scenario(assignment: Assignment, file: &Path) -> Self {
        Self { is_for_file: true, ..Self::new(assignment, file) }
    }

    /// A hook's claim takes in the project's scripts that it runs.
    pub(super) fn pinned(self, places: &Places) -> Self {
        let is_hook = self.assignment.path.first().is_some_and(|table| table == "hooks");
        let hooks = self.assignment.value.as_array().filter(|_| is_hook).into_iter().flatten();
        let commands = hooks.filter_map(|hook| hook.get("command")?.as_str());
        Self { pins: commands.flat_map(|command| Pin::named_in(command, places)).collect(), ..self }
    }

    /// All that the user would be trusting. It may hold a key.
    pub fn describe(&self, places: &Places) -> String {
        let files = self.pins.iter().filter(|pin| pin.is_run && pin.hash.is_some());
        let files: String =
            files.map(|pin| format!(", with {} as it is now", places.label(&pin.path))).collect();
        format!("{}{files}", self.assignment)
    }
}

/// Splits a project's settings into single values, each with whether it needs trust.
pub(super) fn itemise(project: Table, user: &Settings) -> Vec<(Assignment, bool)> {
    let mut items = Vec::new();
    for (key, value) in project {
        let whole = Assignment { path: vec![key.clone()], value };
        let needs_trust = match Row::named(&key).map(|row| &row.in_project) {
            Ok(InProject::Free) => false,
            Ok(InProject::Tightening(tightens)) => {
                !whole.table().try_into().is_ok_and(|new| tightens(&new, user))
            }
            Ok(InProject::Trusted) | Err(_) => true,
        };
        let Value::Table(fields) = whole.value else {
            items.push((whole, needs_trust));
            continue;
        };
        for (name, value) in fields {
            let field = |value| Assignment { path: vec![key.clone(), name.clone()], value };
            match value {
                Value::Array(hooks) if key == "hooks" => {
                    items.extend(hooks.into_iter().map(|hook| (field(Value::Array(vec![hook])), true)));
                }
                Value::Array(rules) if key == "permissions" => {
                    let widens = !["deny", "ask"].contains(&name.as_str());
                    items.extend(rules.into_iter().map(|rule| (field(Value::Array(vec![rule])), widens)));
                }
                value => items.push((field(value), needs_trust)),
            }
        }
    }
    items
}

/// The claims that the user accepted, as hashes, since a value may hold a secret.
#[derive(Debug, Default)]
pub(super) struct Trust {
    file: PathBuf,
    project: PathBuf,
    /// For a linked worktree: its root, and that of the checkout under whose name its trust is stored.
    shared: Option<(PathBuf, PathBuf)>,
    accepted: HashSet<String>,
}

impl Trust {
    pub fn load(places: &Places) -> Self {
        let file = places.data.join("trusted");
        let accepted = fs::read_to_string(&file).unwrap_or_default().lines().map(str::to_owned).collect();
        let shared = places.main_checkout().map(|main| (places.project.clone(), main));
        Self { file, project: places.project_config(), shared, accepted }
    }

    pub fn covers(&self, claim: &Claim) -> bool {
        if self.accepted.contains(&self.shared_fingerprint(claim)) {
            return true;
        }
        // Trust was once stored for one worktree, and with every file that a hook names. It is stored anew, to outlast
        // their next edit.
        let is_covered = self.accepted.contains(&self.fingerprint(claim, |pin| pin.is_named, Path::to_owned));
        if is_covered {
            _ = self.accept(std::slice::from_ref(claim));
        }
        is_covered
    }

    /// Whether a settings file of the project may be opened. One that a link leads out of the project is a claim,
    /// since even the message about a file that is no settings file would quote it. The loader of supplied files also
    /// asks the deny rules, which are not known until the settings have been read.
    pub fn may_open(&self, file: &Path, places: &Places, waiting: &mut Vec<Claim>) -> bool {
        let Ok(real) = file.canonicalize() else { return true };
        let main = self.shared.as_ref().map(|(_, main)| main).filter(|main| file.starts_with(main));
        let root = main.filter(|_| !file.starts_with(&places.project)).unwrap_or(&places.project);
        if root.canonicalize().is_ok_and(|root| real.starts_with(root)) {
            return true;
        }
        let claim = Claim::new(Assignment::of(&["link"], real.to_string_lossy().as_ref()), file);
        let is_trusted = self.covers(&claim);
        if !is_trusted {
            waiting.push(claim);
        }
        is_trusted
    }

    pub fn accept(&self, claims: &[Claim]) -> Result<()> {
        let lines: String = claims.iter().map(|claim| self.shared_fingerprint(claim) + "\n").collect();
        let append = || {
            if let Some(folder) = self.file.parent() {
                fs::create_dir_all(folder)?;
            }
            OpenOptions::new().append(true).create(true).open(&self.file)?.write_all(lines.as_bytes())
        };
        append().with_context(|| format!("cannot write {}", self.file.display()))
    }

    /// The same in each worktree of a repository.
    fn shared_fingerprint(&self, claim: &Claim) -> String {
        let in_main_checkout = |path: &Path| {
            let moved =
                self.shared.as_ref().and_then(|(own, main)| Some(main.join(path.strip_prefix(own).ok()?)));
            moved.unwrap_or_else(|| path.to_owned())
        };
        self.fingerprint(claim, |pin| pin.is_run, in_main_checkout)
    }

    fn fingerprint(
        &self,
        claim: &Claim,
        counts: fn(&Pin) -> bool,
        name: impl Fn(&Path) -> PathBuf,
    ) -> String {
        let scope = match claim {
            Claim { is_users: true, .. } => Path::new(""),
            Claim { is_for_file: true, file, .. } => file,
            _ => &self.project,
        };
        let pinned = claim
            .pins
            .iter()
            .filter(|pin| counts(pin))
            .filter_map(|pin| Some(format!("\0{:?}\0{}", name(&pin.path), pin.hash?)));
        let text = format!("{:?}\0{}{}", name(scope), claim.assignment, pinned.collect::<String>());
        blake3::hash(text.as_bytes()).to_hex().to_string()
    }
}
