//! A task to measure on: its files, its prompts, and how its outcome is judged.

mod files;
mod format;
mod generate;
mod git;
mod handbook;
mod services;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::{Regex, RegexBuilder};

pub use files::Files;
pub use git::GitRevision;
pub use services::Services;

use crate::disk::absolute;
use crate::settings::{Assignment, Claim, Layers};
use crate::supplied::ScenarioFile;
use crate::text::nearest;
use format::Definition;

const BUILT_IN: &[(&str, &str)] = &[
    ("small", include_str!("../../../assets/scenarios/small.toml")),
    ("large", include_str!("../../../assets/scenarios/large.toml")),
    ("fanout", include_str!("../../../assets/scenarios/fanout.toml")),
    ("fix", include_str!("../../../assets/scenarios/fix.toml")),
    ("second-turn", include_str!("../../../assets/scenarios/second-turn.toml")),
    ("mcp-fanout", include_str!("../../../assets/scenarios/mcp-fanout.toml")),
    ("explore", include_str!("../../../assets/scenarios/explore.toml")),
];
pub const MOST_SCENARIOS: usize = 500;

pub struct Scenario {
    /// A built-in's name, or the whole path of a file.
    pub(super) source: String,
    pub(super) definition: Definition,
    /// Where relative paths start.
    pub(super) folder: PathBuf,
    pub(super) pattern: Option<Regex>,
    pub(super) hidden: Files,
    /// What is left out of the fixture, and kept from the model.
    secret_paths: Vec<PathBuf>,
    start: Start,
    /// Where the judge's files come from, if not from the fixture.
    tests: Option<GitRevision>,
    text: String,
    /// For the places that it names outside its own folder or repository.
    path_claims: Vec<Claim>,
}

/// The files with which every run starts.
enum Start {
    /// Read once, so that every run gets the same.
    Files(Files),
    Git(GitRevision),
}

impl Scenario {
    /// A folder stands for the scenarios in it.
    pub fn load_all(names: &[String], user: &Layers) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for name in names {
            match built_in(name) {
                Some(_) => files.push(name.clone()),
                None => files.extend(ScenarioFile::all_in(name, user)?),
            }
        }
        ensure!(
            files.len() <= MOST_SCENARIOS,
            "an experiment takes up to {MOST_SCENARIOS} scenarios, not {}",
            files.len()
        );
        let mut scenarios: Vec<Self> = Vec::new();
        for name in files {
            let scenario = Self::load(&name, user)?;
            let is_new = scenarios.iter().all(|known| known.source != scenario.source);
            ensure!(is_new, "the scenario {name} is given twice; for more runs of it, raise -n");
            scenarios.push(scenario);
        }
        Ok(scenarios)
    }

    pub(super) fn load(name: &str, user: &Layers) -> Result<Self> {
        if let Some(text) = built_in(name) {
            return Self::parse(name.to_owned(), text.to_owned(), None);
        }
        if !absolute(&user.places().cwd, name).is_file() && !name.ends_with(".toml") {
            let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
            let meant = nearest(name, names.iter().copied()).unwrap_or_default();
            bail!(
                "there is no scenario {name:?}; did you mean `{meant}`? Give {}, FILE.toml or a folder",
                names.join(", ")
            );
        }
        let scenario = ScenarioFile::read(name, user).and_then(Self::of_file);
        scenario.with_context(|| format!("cannot use the scenario {name}"))
    }

    pub(super) fn of_file(file: ScenarioFile) -> Result<Self> {
        Self::parse(file.path.to_string_lossy().into_owned(), file.text.clone(), Some(file))
    }

    fn parse(source: String, text: String, mut file: Option<ScenarioFile>) -> Result<Self> {
        let definition: Definition = toml::from_str(&text)?;
        definition.check()?;
        let Definition { fixture, judge, unreadable, .. } = &definition;
        let path = file.as_ref().map(|file| file.path.clone());
        let folder = path.as_deref().and_then(Path::parent).unwrap_or(Path::new("/")).to_owned();
        let missing = |path: &Path| format!("there is no folder {}", path.display());
        let mut find = |path: &PathBuf| {
            let found = file.as_mut().map(|file| file.locate(path)).transpose()?;
            found.filter(|found| found.exists()).with_context(|| missing(path))
        };
        let hidden = judge.hidden.as_ref().map(&mut find).transpose()?;
        let given = fixture.folder.as_ref().map(&mut find).transpose()?;
        let kept_back = |path: &PathBuf| {
            absolute(&folder, &path.to_string_lossy()).canonicalize().with_context(|| missing(path))
        };
        let mut secret_paths: Vec<_> = unreadable.iter().map(kept_back).collect::<Result<_>>()?;
        secret_paths.extend(path.into_iter().chain(hidden.clone()));
        let path_claims = file.map(ScenarioFile::claims).unwrap_or_default();
        let revision = |name: &str| GitRevision::find(given.as_ref().unwrap_or(&folder), name);
        let start = match (&fixture.git, &given) {
            (Some(name), _) => Start::Git(revision(name)?),
            (None, Some(given)) => Start::Files(Files::of_folder(given)?.without(given, &secret_paths)),
            (None, None) => Start::Files(Files::default()),
        };
        let tests = judge.git.as_deref().map(revision).transpose()?;
        let pattern = judge
            .pattern
            .as_deref()
            .map(|pattern| RegexBuilder::new(pattern).multi_line(true).crlf(true).build());
        let pattern = pattern.transpose()?;
        let hidden = hidden.as_deref().map(Files::of_folder).transpose()?.unwrap_or_default();
        Ok(Self {
            source,
            definition,
            folder,
            pattern,
            hidden,
            secret_paths,
            start,
            tests,
            text,
            path_claims,
        })
    }

    /// What its file asks for beyond a harmless setting, and the user has not accepted.
    pub fn claims(&self, user: &Layers) -> Vec<Claim> {
        if built_in(&self.source).is_some() {
            return Vec::new();
        }
        let file = Path::new(&self.source);
        let mut claims = Claim::of_scenario(file, self.definition.settings.clone(), user.settings());
        if self.definition.fixture.network {
            claims.push(Claim::in_scenario(Assignment::of(&["fixture", "network"], true), file));
        }
        claims.extend(self.path_claims.clone());
        claims.retain(|claim| !user.trusts(claim));
        claims
    }

    fn with_files<T>(&self, act: impl FnOnce(&Files) -> T) -> Result<T> {
        Ok(match &self.start {
            Start::Files(files) => act(files),
            Start::Git(revision) => act(&revision.files()?.without(&revision.root, &self.secret_paths)),
        })
    }

    /// Tells whether a resumed experiment still has the same task.
    pub(super) fn digest(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.text.as_bytes());
        self.with_files(|files| files.hash(&mut hasher))?;
        self.hidden.hash(&mut hasher);
        if let Some(tests) = &self.tests {
            hasher.update(tests.id.as_bytes());
        }
        Ok(hasher.finalize().to_hex().to_string())
    }

    /// What would give the task away.
    pub(super) fn unreadable_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.secret_paths.clone();
        match (&self.start, &self.tests) {
            (Start::Git(revision), _) | (Start::Files(_), Some(revision)) => {
                paths.extend(revision.history_paths()?)
            }
            (Start::Files(_), None) => {}
        }
        Ok(paths)
    }

    pub(super) fn lay_fixture(&self, folder: &Path, seed: u64) -> Result<()> {
        self.with_files(|files| files.lay(folder))??;
        if let Some(generator) = self.definition.fixture.generate {
            generator.files(seed).lay(folder)?;
        }
        if self.definition.fixture.repository {
            git::commit_all(folder)?;
        }
        Ok(())
    }

    /// What is put back before judging, given the fresh fixture.
    pub(super) fn protected_files(&self, fixture: &Path) -> Result<Files> {
        let paths = &self.definition.judge.restore;
        match &self.tests {
            Some(revision) => Ok(revision.files()?.only(paths)),
            None => Files::of_paths(fixture, paths),
        }
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}
