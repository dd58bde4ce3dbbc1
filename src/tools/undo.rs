//! The checkpoints, for async callers. All of their work is done off the agent's thread, in order.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::report::{Report, Reporter};
use super::shell::Jobs;
use crate::session::{ChangedFiles, EntryId};
use crate::settings::Places;
use crate::workspace::{Checkpoints, FileWrite, Journal, Privacy};

#[derive(Clone)]
pub struct Undo {
    checkpoints: Arc<Mutex<Checkpoints>>,
    jobs: Jobs,
    /// The session's own, so that the user hears of a sub-agent's command too.
    reporter: Reporter,
}

impl Undo {
    pub(super) fn new(places: &Places, session_folder: &Path, jobs: Jobs, reporter: Reporter) -> Self {
        Self { checkpoints: Arc::new(Checkpoints::new(places, session_folder).into()), jobs, reporter }
    }

    /// Changes from now on belong to the turn that this message began.
    pub async fn begin_turn(&self, message: EntryId) {
        _ = self.run(move |checkpoints| checkpoints.begin_turn(message)).await;
    }

    pub async fn turn_may_have_changes(&self) -> bool {
        self.run(Checkpoints::turn_may_have_changes).await.unwrap_or(true)
    }

    /// Once the last job has ended, what changes is no longer its doing.
    pub fn note_jobs(&self) {
        if self.jobs.running().is_empty() {
            let undo = self.clone();
            tokio::spawn(async move { undo.run(Checkpoints::follow_jobs).await });
        }
    }

    /// Comes after every process has ended.
    pub async fn close(&self) {
        let record_the_last = |checkpoints: &mut Checkpoints| {
            checkpoints.has_jobs = false;
            checkpoints.follow_jobs();
        };
        _ = self.run(record_the_last).await;
    }

    /// Returns a warning, if not all of the turn can be undone.
    pub async fn end_turn(&self) -> Option<String> {
        self.run(Checkpoints::end_turn).await.ok()?
    }

    pub async fn with_journal<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Journal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(move |checkpoints| checkpoints.with_journal(work)).await?
    }

    pub(super) async fn before_command(&self, privacy: Privacy, cancel: CancellationToken) {
        if let Ok(Some(warning)) =
            self.run(move |checkpoints| checkpoints.before_command(privacy, &cancel)).await
        {
            self.reporter.send(Report::Warning(warning));
        }
    }

    pub(super) async fn after_command(&self) -> ChangedFiles {
        self.run(Checkpoints::after_command).await.unwrap_or_default()
    }

    /// Changes, creates and deletes these files, all of them or none.
    pub(super) async fn save(&self, writes: Vec<FileWrite>, privacy: Privacy) -> Result<()> {
        self.run(move |checkpoints| checkpoints.save(writes, &privacy)).await?
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Checkpoints) -> T + Send + 'static,
    ) -> Result<T> {
        let mut checkpoints = self.checkpoints.clone().lock_owned().await;
        // Before the work, so that all that a job did precedes the look that no longer counts on it.
        checkpoints.has_jobs = !self.jobs.running().is_empty();
        Ok(tokio::task::spawn_blocking(move || work(&mut checkpoints)).await?)
    }
}
