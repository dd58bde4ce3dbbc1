//! Finding and reading supplied files. Only this file decides what a link, trust and a deny rule mean for one.

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use super::search::{self, Dialect, Kind, Owner};
use crate::disk::read_text;
use crate::permission::{Rights, Verdict};
use crate::secrets::Secrets;
use crate::settings::{Assignment, Claim, Layers, Rule, Survey};
use crate::workspace::{Located, resolve};

const MAX_DEPTH: usize = 5;
/// In one folder. A link may lead to the whole disk.
const MAX_ENTRIES: usize = 5_000;

pub struct Loader<'a> {
    pub(super) layers: &'a Layers,
    pub(super) survey: Survey,
    secrets: OnceCell<Secrets>,
}

/// A file that has been found, and not yet read.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub path: PathBuf,
    pub owner: Owner,
    pub dialect: Dialect,
    /// The folder that was searched.
    pub folder: PathBuf,
    /// The file that leads to this one: its importer, or itself.
    pub named_in: PathBuf,
}

impl Found {
    pub fn at(path: PathBuf, owner: Owner) -> Self {
        let folder = path.parent().unwrap_or(&path).to_owned();
        Self { folder, named_in: path.clone(), path, owner, dialect: Dialect::Tiller }
    }

    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Why a file is not used. Each reads as a clause.
#[derive(Debug, thiserror::Error)]
pub enum Skipped {
    #[error("it leads to {}, which counts once you accept it with `tiller trust` or /trust", .0.display())]
    Untrusted(PathBuf),
    #[error("{0}")]
    Denied(String),
    #[error("it is not text")]
    NotText,
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

impl<'a> Loader<'a> {
    pub fn new(layers: &'a Layers) -> Self {
        Self { layers, survey: Survey::default(), secrets: OnceCell::new() }
    }

    /// The weakest first, and in one folder by path.
    pub(super) fn find(&mut self, kind: Kind) -> Vec<Found> {
        let mut found = Vec::new();
        for (folder, owner, dialect) in search::folders(kind, self.layers) {
            for path in self.walk(&folder, kind) {
                found.push(Found { folder: folder.clone(), dialect, ..Found::at(path, owner) });
            }
        }
        found
    }

    fn walk(&mut self, folder: &Path, kind: Kind) -> Vec<PathBuf> {
        if !folder.is_dir() {
            return Vec::new();
        }
        let mut walk = ignore::WalkBuilder::new(folder);
        let depth = if kind == Kind::Skills { 2 } else { MAX_DEPTH };
        walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(depth));
        let mut entries = walk.sort_by_file_path(Path::cmp).build();
        let mut files = Vec::new();
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            match entry {
                Ok(entry) if is_wanted(&entry, kind) => files.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => self.survey.faults.push(format!("skipped {error}")),
            }
        }
        if entries.next().is_some() {
            let folder = folder.display();
            self.survey
                .faults
                .push(format!("only the first {MAX_ENTRIES} entries of {folder} were looked at"));
        }
        files
    }

    /// The text without secrets, ready for the model. What is skipped goes into the survey.
    pub(super) fn text(&mut self, file: &Found) -> Option<String> {
        match self.read(file) {
            Ok(text) => {
                Some(self.secrets.get_or_init(|| Secrets::of(self.layers)).redact(&text).into_owned())
            }
            Err(why) => {
                self.skip(file, why);
                None
            }
        }
    }

    pub(super) fn skip(&mut self, file: &Found, why: impl Into<anyhow::Error>) {
        let why = why.into();
        // Its claim speaks for it.
        if !matches!(why.downcast_ref(), Some(Skipped::Untrusted(_))) {
            self.survey.faults.push(format!("skipped {}: {why:#}", file.path.display()));
        }
    }

    /// The text as it was written.
    pub(super) fn read(&mut self, file: &Found) -> Result<String, Skipped> {
        let text = read_text(&self.admit(file)?)?;
        if text.contains('\0') { Err(Skipped::NotText) } else { Ok(text) }
    }

    /// Where the file really is, if it may be read. A repository must not be able to send the user's other
    /// files to the model, by a link or by naming them.
    pub(super) fn admit(&mut self, file: &Found) -> Result<PathBuf, Skipped> {
        let (settings, places) = (self.layers.settings(), self.layers.places());
        let located = Located::new(&places.cwd, &file.path.to_string_lossy());
        let real = located.real.clone();
        // The user put it there to be read, whatever a rule says of that folder.
        if file.owner == Owner::User && real.starts_with(resolve(&file.folder)) {
            return Ok(real);
        }
        let below = real.strip_prefix(&places.project);
        // Git's own folder comes with no clone, and may hold a token.
        let is_inside = below.is_ok_and(|below| !below.iter().any(|part| part.eq_ignore_ascii_case(".git")));
        match (Rights { settings, places, yolo: false }).to_read(Rule::READ, &located) {
            Verdict::Deny(why) => Err(Skipped::Denied(why)),
            _ if file.owner == Owner::User => Ok(real),
            Verdict::Allow if is_inside => Ok(real),
            Verdict::Allow | Verdict::Ask { .. } => {
                let claim = Assignment::of(&["imports"], real.to_string_lossy().as_ref());
                if self.claim(claim, &file.named_in) { Ok(real) } else { Err(Skipped::Untrusted(real)) }
            }
        }
    }

    /// Whether the user trusts what a project's file asks for. If not, it waits in the survey.
    pub(super) fn claim(&mut self, assignment: Assignment, file: &Path) -> bool {
        let claim = Claim::new(assignment, file);
        let is_trusted = self.layers.trusts(&claim);
        if !is_trusted && !self.survey.claims.contains(&claim) {
            self.survey.claims.push(claim);
        }
        is_trusted
    }
}

/// A README is for people.
fn is_wanted(entry: &ignore::DirEntry, kind: Kind) -> bool {
    let path = entry.path();
    let has_name = match kind {
        Kind::Skills => entry.depth() == 2 && entry.file_name().eq_ignore_ascii_case("SKILL.md"),
        _ => {
            path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
                && path.file_stem().is_some_and(|stem| stem != "README")
        }
    };
    has_name && entry.file_type().is_some_and(|kind| kind.is_file())
}
