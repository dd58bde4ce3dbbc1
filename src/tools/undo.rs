//! Where the tools meet the checkpoints. All of that work is done off the agent's thread, in order.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::task::JoinHandle;

use super::Toolbox;
use super::call::{Call, NOT_RUN};
use crate::session::EntryId;
use crate::workspace::{Checkpoints, Journal, Turn};

impl Toolbox {
    /// Changes from now on belong to the turn that this message began.
    pub fn begin_turn(&self, message: EntryId) {
        *self.turn.lock() = Some(Turn::beginning(message));
    }

    /// Returns a warning, if not all of the turn can be undone.
    pub async fn end_turn(self) -> Option<String> {
        self.turn.lock().take();
        let mut checkpoints = self.checkpoints.clone().lock_owned().await;
        if checkpoints.is_idle() {
            return None;
        }
        tokio::task::spawn_blocking(move || checkpoints.end_turn()).await.ok()?
    }

    pub async fn with_journal<T: Send + 'static>(
        self,
        work: impl FnOnce(&Journal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.queue(move |checkpoints| work(&checkpoints.journal)).await.await?
    }

    /// Returns once `work` is next in line, with a handle that need not be waited for.
    async fn queue<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Checkpoints) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let mut checkpoints = self.checkpoints.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut checkpoints))
    }
}

impl Call {
    /// Does work that may change any file in the project, and records what it changed.
    pub(super) async fn undoable<T>(self: &Arc<Self>, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.checkpoint(|checkpoints, turn, call| {
            checkpoints.before_command(turn, &call.secrets, &call.cancel)
        })
        .await;
        ensure!(!self.cancel.is_cancelled(), NOT_RUN);
        let outcome = work.await;
        // Waited for, or what the user changes next would be taken for this work.
        self.checkpoint(|checkpoints, _, _| checkpoints.after_command()).await;
        outcome
    }

    /// Waits for `work`, which is skipped outside a turn.
    pub(super) async fn checkpoint(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Checkpoints, Turn, &Self) + Send + 'static,
    ) {
        self.checkpoint_later(work).await;
        drop(self.toolbox.checkpoints.lock().await);
    }

    /// The same, but the work goes on while the model is asked.
    pub(super) async fn checkpoint_later(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Checkpoints, Turn, &Self) + Send + 'static,
    ) {
        let (call, turn) = (self.clone(), *self.toolbox.turn.lock());
        if let Some(turn) = turn {
            drop(self.toolbox.queue(move |checkpoints| work(checkpoints, turn, &call)).await);
        }
    }
}
