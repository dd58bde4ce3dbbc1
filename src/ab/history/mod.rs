//! `--from-git`: scenarios made from the commits whose tests show what they mended.

mod commit;
mod passed_over;
mod test_files;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;
use toml_edit::{Array, DocumentMut, table, value};

use super::scenario::{Files, GitRevision, Scenario};
use super::site::Site;
use crate::disk::replace_file;
use crate::settings::Layers;
use crate::supplied::ScenarioFile;
use crate::text::{counted, one_line};
use crate::workspace::git;
use commit::Commit;
use passed_over::{PassedOver, Reason};
use test_files::TestFiles;

/// After this many commits in a row whose own tests fail, the older ones are taken to fail too.
const MOST_BROKEN: usize = 20;
/// If this many fail before any is kept, the failure is shown at once, so that the user need not wait for the rest.
const EARLY_BROKEN: usize = 3;
/// Without its fix a test may hang, so it gets this many times as long as it took with it, and a minute more.
const PATIENCE: u64 = 10;

/// What the command line asks for.
pub struct Recipe {
    pub wanted: usize,
    pub test: String,
    pub setup: Option<String>,
    pub test_files: Vec<String>,
    pub out: PathBuf,
}

pub struct PastCommits<'a> {
    recipe: Recipe,
    layers: &'a Layers,
    root: PathBuf,
    out: PathBuf,
    ids: Vec<String>,
    test_files: TestFiles,
    pub yolo: bool,
    pub cancel: CancellationToken,
}

impl<'a> PastCommits<'a> {
    /// Of the repository around the present folder.
    pub fn open(recipe: Recipe, layers: &'a Layers) -> Result<Self> {
        ensure!(!recipe.test.trim().is_empty(), "--test needs the command that runs the tests");
        let root = git::text(&layers.places().cwd, &["rev-parse", "--show-toplevel"]);
        let root = PathBuf::from(root.context("--from-git has to be run in a git repository")?);
        let (ids, test_files) = (Commit::ids(&root)?, TestFiles::new(&recipe.test_files)?);
        let out =
            scenario_folder(&recipe.out).with_context(|| format!("cannot use {}", recipe.out.display()))?;
        Ok(Self { recipe, layers, root, out, ids, test_files, yolo: false, cancel: CancellationToken::new() })
    }

    /// Tries the commits, newest first, with a line to `print` for each whose tests it ran. Returns how many it kept.
    pub async fn make_scenarios(&self, print: fn(&str) -> Result<()>, warn: fn(&str)) -> Result<usize> {
        if self.root != self.layers.places().cwd {
            warn(&format!("the commands run at the root of a copy of {}", self.root.display()));
        }
        let (mut kept, mut broken_in_a_row, mut passed_over) = (0, 0, PassedOver::default());
        for id in &self.ids {
            let commit = Commit::read(&self.root, id.clone())?;
            let tried = self.try_commit(&commit).await;
            // Most commits are passed over without waiting for anything, which would leave a signal unheard.
            tokio::task::yield_now().await;
            if self.cancel.is_cancelled() {
                break;
            }
            let tell = |outcome: &str| {
                print(&format!("{} {outcome} ({})", commit.short_id(), one_line(commit.subject(), 60)))
            };
            match tried.unwrap_or_else(|error| Err(Reason::Unreadable(error))) {
                Ok(text) => {
                    tell(&self.save(&commit, &text)?)?;
                    (kept, broken_in_a_row) = (kept + 1, 0);
                }
                Err(reason) => {
                    if reason.output().is_some() {
                        broken_in_a_row += 1;
                    } else if matches!(reason, Reason::PassesWithoutIt) {
                        broken_in_a_row = 0;
                    }
                    if reason.was_run() {
                        tell(&format!("passed over: {reason}"))?;
                    }
                    passed_over.add(&commit, &reason);
                    if (kept, broken_in_a_row) == (0, EARLY_BROKEN)
                        && reason.output().is_some()
                        && let Some(failure) = passed_over.commonest_failure()
                    {
                        warn(&format!("{failure}\ngoing on with older commits; Ctrl+C stops"));
                    }
                }
            }
            if broken_in_a_row == MOST_BROKEN {
                warn(&format!(
                    "stopped after {MOST_BROKEN} commits in a row on which the commands fail; check --test and --setup"
                ));
            }
            if kept == self.recipe.wanted || broken_in_a_row == MOST_BROKEN {
                break;
            }
        }
        if let Some(failure) = passed_over.commonest_failure() {
            warn(&failure);
        }
        print(&self.summary(kept, &passed_over))?;
        Ok(kept)
    }

    fn summary(&self, kept: usize, passed_over: &PassedOver) -> String {
        let next = if kept == 0 && passed_over.commonest_failure().is_some() {
            "Check --test against the failure above; if the tests need dependencies, give --setup.".to_owned()
        } else if kept == 0 {
            "If the tests have unusual names, give --test-files; if they need dependencies, --setup."
                .to_owned()
        } else {
            let out = self.recipe.out.to_string_lossy();
            let out = shlex::try_quote(&out).unwrap_or_default();
            format!("Read their prompts, then run: tiller ab -s {out} --flag KEY")
        };
        format!("{passed_over}\nKept {kept} of {}. {next}", counted(kept + passed_over.count(), "commit"))
    }

    /// The text of the commit's scenario, if it makes one.
    async fn try_commit(&self, commit: &Commit) -> Result<Result<String, Reason>> {
        let parent = match commit.parents.as_slice() {
            [] => return Ok(Err(Reason::NoParent)),
            [parent] => parent,
            _ => return Ok(Err(Reason::Merge)),
        };
        let changed = commit.changed_files(&self.root, parent)?;
        let (tests, others): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|file| self.test_files.root_of(file).is_some());
        if tests.is_empty() {
            return Ok(Err(Reason::NoTests));
        } else if others.is_empty() {
            return Ok(Err(Reason::OnlyTests));
        } else if commit.message.is_empty() {
            return Ok(Err(Reason::NoMessage));
        }
        // All tests are restored, not only those that changed, so that the model cannot weaken any.
        let files = [commit.files(&self.root)?, tests].concat();
        let restored = files.iter().filter_map(|file| self.test_files.root_of(file)).collect();
        let text = self.scenario_text(commit, parent, &restored);
        let scenario = Scenario::of_file(ScenarioFile::unsaved(
            &self.out.join(commit.file_name()),
            text.clone(),
            self.layers,
        ))?;
        let solution = GitRevision::find(&self.root, &commit.id)?.files()?.only(&others);

        let started = Instant::now();
        if let Err(reason) = self.judge(&scenario, &solution, u32::MAX).await? {
            return Ok(Err(reason));
        }
        let limit_s = u32::try_from(60 + PATIENCE * started.elapsed().as_secs()).unwrap_or(u32::MAX);
        Ok(match self.judge(&scenario, &Files::default(), limit_s).await? {
            Ok(()) => Err(Reason::PassesWithoutIt),
            Err(Reason::FailsWithIt(_)) => Ok(text),
            Err(reason) => Err(reason),
        })
    }

    /// Goes through a run in which the model's work is `change`. Each has a fresh copy, since a build left by
    /// the other could be taken for current.
    async fn judge(&self, scenario: &Scenario, change: &Files, limit_s: u32) -> Result<Result<(), Reason>> {
        let mut site = Site::new(scenario, 0, self.layers, self.yolo, &self.cancel)?;
        if let Err(output) = site.set_up().await? {
            return Ok(Err(Reason::SetupFails(output)));
        }
        let protected = scenario.protected_files(&site.places.cwd)?;
        change.lay(&site.places.cwd)?;
        site.timeout_s = site.timeout_s.min(limit_s);
        Ok(site.test(&protected, "").await?.map_err(Reason::FailsWithIt))
    }

    fn scenario_text(&self, commit: &Commit, parent: &str, restored: &BTreeSet<&Path>) -> String {
        let mut file = DocumentMut::new();
        file["prompts"] = value(Array::from_iter([&commit.message]));
        // The other scenarios tell of later commits.
        file["unreadable"] = value(Array::from_iter(["."]));
        file["fixture"] = table();
        if !self.out.starts_with(&self.root) {
            file["fixture"]["folder"] = value(&*self.root.to_string_lossy());
        }
        file["fixture"]["git"] = value(parent);
        file["fixture"]["repository"] = value(true);
        if let Some(setup) = &self.recipe.setup {
            file["fixture"]["setup"] = value(setup);
            file["fixture"]["network"] = value(true);
        }
        file["judge"] = table();
        file["judge"]["command"] = value(&self.recipe.test);
        file["judge"]["git"] = value(&commit.id);
        let restored = restored.iter().map(|path| path.to_string_lossy().into_owned());
        file["judge"]["restore"] = value(Array::from_iter(restored));
        file.to_string()
    }

    /// Returns what to say of it.
    fn save(&self, commit: &Commit, text: &str) -> Result<String> {
        let name = commit.file_name();
        let path = self.out.join(&name);
        // Its prompt may have been edited.
        if path.exists() {
            return Ok(format!("kept, but {name} is there already and stays as it is"));
        }
        replace_file(&path, text.as_bytes(), 0o666)
            .with_context(|| format!("cannot write {}", path.display()))?;
        // What it asks for came from the user's command line.
        let mut claims = Scenario::of_file(ScenarioFile::unsaved(&path, text.to_owned(), self.layers))?
            .claims(self.layers);
        claims.push(ScenarioFile::claim(&path, &self.root));
        self.layers.clone().trust(&claims)?;
        Ok("kept".to_owned())
    }
}

/// Runs are denied the whole folder, so it has to hold nothing that they need.
fn scenario_folder(path: &Path) -> Result<PathBuf> {
    fs::create_dir_all(path)?;
    let mut entries = fs::read_dir(path)?.flatten().map(|entry| entry.path());
    ensure!(
        !entries.any(|entry| entry.is_dir()),
        "it holds other folders, which runs would be denied with it; give --out a folder of its own"
    );
    Ok(path.canonicalize()?)
}
