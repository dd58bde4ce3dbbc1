//! Putting back what commands do to the files that their sandbox cannot protect: under Landlock git's hooks
//! and config and the settings folders, and under every kind those of them that do not exist yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::settings::Places;
use crate::tools::report::{Report, Reporter};
use crate::workspace::{AddedRemote, Processes, Sandbox, Saved};

/// How often the files are looked at while only jobs run.
const LOOK_EVERY: Duration = Duration::from_millis(1500);
const NAMED: usize = 5;

pub struct Watch {
    places: Places,
    processes: Arc<Processes>,
    reporter: Reporter,
    /// For the versions that were taken away.
    aside: PathBuf,
    state: Mutex<State>,
    /// Held while the user is asked about a change.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// For as long as any sandboxed process runs.
    saved: Option<Saved>,
    /// The commands and hooks that a call is waiting for.
    in_foreground: usize,
    is_followed: bool,
}

/// Counts as a command in the foreground until it is dropped.
pub struct Foreground(Arc<Watch>);

impl Drop for Foreground {
    fn drop(&mut self) {
        self.0.state.lock().in_foreground -= 1;
    }
}

impl Watch {
    pub fn new(places: &Places, processes: Arc<Processes>, reporter: Reporter, aside: PathBuf) -> Arc<Self> {
        let (state, asking) = Default::default();
        Arc::new(Self { places: places.clone(), processes, reporter, aside, state, asking })
    }

    /// Before a command starts. Blocks.
    pub fn begin(self: &Arc<Self>, sandbox: Option<&Sandbox>) -> Foreground {
        let mut state = self.state.lock();
        if let Some(sandbox) = sandbox {
            let saved = state.saved.get_or_insert_default();
            saved.follow_submodules(&self.places.project);
            saved.add(&sandbox.watched, &sandbox.git_configs);
            saved.recorded_remotes = AddedRemote::recorded(&self.places);
        }
        state.in_foreground += 1;
        Foreground(self.clone())
    }

    /// After a command. What one outside the sandbox did was allowed, unless another ran beside it.
    /// Returns a line for the model. Blocks.
    pub fn end(&self, was_sandboxed: bool) -> Option<String> {
        // Asked first: once nothing runs, nothing can change after the look.
        let is_busy = self.processes.sandboxes_are_busy();
        let changed = self.changed();
        let mut note = None;
        if was_sandboxed {
            note = self.put_back(&changed);
        } else if self.state.lock().in_foreground == 1 {
            self.accept(&changed);
        }
        let mut state = self.state.lock();
        if !is_busy && state.in_foreground == 1 {
            state.saved = None;
        }
        note
    }

    /// Deals with what has changed between commands, which may be a job's doing or the user's.
    /// `ask` tells whether the user keeps the named files as they are.
    pub async fn settle<F: Future<Output = bool>>(self: &Arc<Self>, ask: impl FnOnce(String) -> F) {
        let _asking = self.asking.lock().await;
        let watch = self.clone();
        let is_between = self.state.lock().is_between_commands();
        if !is_between {
            return;
        }
        let changed = spawn_blocking(move || watch.changed()).await.unwrap_or_default();
        if changed.is_empty() {
            return;
        }
        let (keeps, watch) = (ask(self.name(&changed)).await, self.clone());
        _ = spawn_blocking(move || if keeps { watch.accept(&changed) } else { _ = watch.put_back(&changed) })
            .await;
    }

    /// Settles now and then, until no job and no other process is left in a sandbox.
    pub async fn follow<F: Future<Output = bool>>(self: Arc<Self>, ask: impl Fn(String) -> F) {
        if !self.state.lock().starts_following() {
            return;
        }
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let processes = self.processes.clone();
            let is_busy = spawn_blocking(move || processes.sandboxes_are_busy()).await.unwrap_or_default();
            self.settle(&ask).await;
            let watch = self.clone();
            if !is_busy && spawn_blocking(move || watch.stops_following()).await.unwrap_or(true) {
                return;
            }
        }
    }

    fn stops_following(&self) -> bool {
        let is_over = !self.processes.sandboxes_are_busy() && self.changed().is_empty();
        let mut state = self.state.lock();
        if is_over && state.in_foreground == 0 {
            (state.saved, state.is_followed) = (None, false);
        }
        !state.is_followed
    }

    /// Once every process has ended. Blocks.
    pub fn finish(&self) {
        self.put_back(&self.changed());
        self.state.lock().saved = None;
    }

    fn changed(&self) -> Vec<PathBuf> {
        let Some(saved) = &mut self.state.lock().saved else { return Vec::new() };
        saved.follow_submodules(&self.places.project);
        let changed = saved.changed(&self.places.project);
        self.record_remotes(saved);
        changed
    }

    fn record_remotes(&self, saved: &mut Saved) {
        saved.recorded_remotes.extend(saved.added_remotes.iter().cloned());
        if let Err(error) = saved.added_remotes.drain(..).try_for_each(|remote| remote.record(&self.places)) {
            let warning = format!(
                "a command set a remote of git's, so look at `git remote -v`; noting it failed: {error}"
            );
            self.reporter.send(Report::Warning(warning));
        }
    }

    /// Blocks.
    pub fn new_folders(&self) -> Vec<PathBuf> {
        self.state.lock().saved.as_ref().map(Saved::new_folders).unwrap_or_default()
    }

    /// Blocks.
    pub fn accept_below(&self, folder: &Path) {
        self.accept(&Vec::from_iter(self.changed().into_iter().filter(|file| file.starts_with(folder))));
    }

    /// These were changed with the user's leave. Blocks.
    pub fn accept(&self, changed: &[PathBuf]) {
        if let Some(saved) = &mut self.state.lock().saved {
            saved.accept(changed);
        }
    }

    fn put_back(&self, changed: &[PathBuf]) -> Option<String> {
        let mut state = self.state.lock();
        let saved = state.saved.as_mut().filter(|_| !changed.is_empty())?;
        let aside = self.aside.join(format!("{:08x}", fastrand::u32(..)));
        let git = self.places.project.join(".git");
        let has_lost_repository =
            changed.iter().any(|path| path.starts_with(&git)) && !git.join("HEAD").exists();
        let failures = saved.put_back(changed, &self.places.project, &aside);
        self.record_remotes(saved);
        let files = self.name(changed);
        let kept = if aside.exists() {
            format!(" The changed files are in {}", aside.display())
        } else {
            String::new()
        };
        self.reporter
            .send(Report::Warning(format!("put back {files}, which commands may not change.{kept}")));
        for (path, error) in failures {
            let warning =
                format!("{} could not be put back, so look at it: {error}", self.places.label(&path));
            self.reporter.send(Report::Warning(warning));
            saved.accept(&[path]);
        }
        if has_lost_repository {
            return Some(
                "[Commands must not remove the repository. Leave .git as it is, and tell the user.]"
                    .to_owned(),
            );
        }
        Some(format!(
            "[The sandbox undid the change to {files}: git's hooks and config, agents' settings and what a rule \
             denies are protected. If the task needs it, use a file tool or `unsandboxed: true`.]"
        ))
    }

    fn name(&self, paths: &[PathBuf]) -> String {
        let names: Vec<_> = paths.iter().take(NAMED).map(|path| self.places.label(path)).collect();
        match paths.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }
}

impl State {
    fn is_between_commands(&self) -> bool {
        self.saved.is_some() && self.in_foreground == 0
    }

    fn starts_following(&mut self) -> bool {
        self.saved.is_some() && !std::mem::replace(&mut self.is_followed, true)
    }
}
