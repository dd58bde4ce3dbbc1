//! Taking back a turn's changes to files, and telling the model.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Activity, Agent, Event, Flow};
use crate::session::{Body, EntryId, Intent, Level, UserAction, UserActionKind};
use crate::text::some_of;
use crate::workspace::{Journal, Restored};

const NAMED_FILES: usize = 20;

impl Agent {
    /// Runs the steps of a turn so that their changes can be undone as one.
    pub(super) async fn undoable_steps(&mut self) -> Flow<()> {
        let mut entries = self.writer.log().entries.iter();
        if let Some(first) =
            entries.rfind(|entry| matches!(&entry.body, Body::User(message) if !message.mid_turn))
        {
            self.shared.undo.begin_turn(first.id).await;
        }
        self.work.in_turn = true;
        let flow = self.checked_steps().await;
        self.work.in_turn = false;
        let shared = self.shared.clone();
        // A full disk may be the very thing to warn of.
        if let Some(warning) = self.serve_during(shared.undo.end_turn()).await
            && self.log_remark(Level::Warning, self.redact(&warning)).is_err()
        {
            self.remark(Level::Warning, warning);
        }
        flow
    }

    pub(super) async fn offer_undo(&mut self) -> Flow<()> {
        match self.with_journal(Journal::preview).await? {
            Some(mut preview) => {
                let first = self.writer.log().entries.iter().rfind(|entry| entry.id == preview.turn);
                if let Some(Body::User(message)) = first.map(|entry| &entry.body) {
                    preview.prompt = self.redact(message.typed.as_ref().unwrap_or(&message.text));
                }
                self.emit(Event::UndoPreview(Arc::new(preview)));
            }
            None => self.undo_by(Journal::undo).await?,
        }
        Ok(())
    }

    /// Without a list, to stop once is the only way not to take back an earlier turn unseen.
    pub(super) async fn undo(&mut self) -> Flow<()> {
        let caches = self.with_journal(Journal::pass_over_caches).await?;
        if caches.is_empty() {
            return self.undo_by(Journal::undo).await;
        }
        let text = format!(
            "the last turn changed only caches or logs, which stay: {}; /undo again takes back the last turn \
             that changed more",
            listed(&caches)
        );
        self.remark(Level::Warning, text);
        Ok(())
    }

    pub(super) async fn undo_chosen(&mut self, turn: EntryId, files: HashSet<PathBuf>) -> Flow<()> {
        self.undo_by(move |journal| journal.undo_chosen(turn, &files)).await
    }

    async fn undo_by(
        &mut self,
        work: impl FnOnce(&Journal) -> Result<Option<Restored>> + Send + 'static,
    ) -> Flow<()> {
        match self.restore(work, "/undo", "took back the last changes to").await? {
            None => self.remark(Level::Info, "there is no change to undo"),
            Some(restored) if restored.files.is_empty() && !restored.can_retry => self.remark(
                Level::Warning,
                "/undo cannot take back the last turn, and changed nothing; /undo again goes on to the turn before",
            ),
            Some(_) => {}
        }
        Ok(())
    }

    pub(super) async fn redo(&mut self) -> Flow<()> {
        if self.restore(Journal::redo, "/redo", "brought back the undone changes to").await?.is_none() {
            self.remark(Level::Info, "there is no change to redo");
        }
        Ok(())
    }

    pub(super) async fn undo_file(&mut self, path: PathBuf) -> Flow<()> {
        let work = move |journal: &Journal| journal.take_back(&path).map(Some);
        self.restore(work, "/diff", "took back the session's changes to").await.map(drop)
    }

    pub(super) async fn restore_file(&mut self, number: usize) -> Flow<()> {
        let work = move |journal: &Journal| journal.bring_back(number).map(Some);
        self.restore(work, "/diff", "restored an undone version of").await.map(drop)
    }

    /// Comes after the rewind itself. The model no longer knows of these changes, so it is not told.
    pub(super) async fn rewind_files(&mut self, tip: Option<EntryId>) -> Flow<()> {
        self.log(Body::Intent(Intent::Undo))?;
        match self.with_journal(move |journal| journal.undo_after(tip)).await? {
            Some(restored) => {
                self.remark(Level::Info, format!("took back the changes to {}", listed(&restored.files)));
                self.warn_of_left(&restored, "/undo");
            }
            None => self.remark(Level::Info, "no file has been changed since then"),
        }
        Ok(())
    }

    pub(super) async fn show_diff(&mut self) -> Flow<()> {
        let mut review = self.with_journal(Journal::review).await?;
        review.diff = self.redact(&review.diff);
        self.emit(Event::Diff(Arc::new(review)));
        Ok(())
    }

    /// Does the work of `command`, and tells the user and the model. `None` if there was none.
    async fn restore(
        &mut self,
        work: impl FnOnce(&Journal) -> Result<Option<Restored>> + Send + 'static,
        command: &str,
        did: &str,
    ) -> Flow<Option<Restored>> {
        // A new session has nothing to undo, and is to leave no file.
        if !self.writer.log().entries.is_empty() {
            self.log(Body::Intent(Intent::Undo))?;
        }
        let Some(restored) = self.with_journal(work).await? else { return Ok(None) };
        if !restored.files.is_empty() {
            let text = self.redact(&format!("{command} {did} {}.", listed(&restored.files)));
            self.log(Body::UserAction(UserAction { kind: UserActionKind::Undo, text }))?;
        }
        self.warn_of_left(&restored, command);
        Ok(Some(restored))
    }

    fn warn_of_left(&self, restored: &Restored, command: &str) {
        let left: Vec<String> = restored.left.iter().map(|(path, why)| format!("{path} ({why})")).collect();
        if !left.is_empty() {
            self.remark(Level::Warning, format!("left alone: {}", listed(&left)));
        }
        for gap in &restored.gaps {
            self.remark(Level::Warning, format!("not recorded: {gap}"));
        }
        if !restored.files.is_empty() && !self.shared.jobs.running().is_empty() {
            self.remark(Level::Info, "a job is still running, and may change files again; /jobs ends it");
        }
        if restored.can_retry {
            self.remark(
                Level::Warning,
                format!("this is not finished; mend the cause, and try {command} again"),
            );
        }
        if let Some((then, now)) = &restored.moved_head {
            let [then, now] = [then, now].map(|commit| commit.get(..8).unwrap_or("no commit"));
            let text = format!(
                "git's HEAD has moved from {then} to {now}, and {command} does not move it, so the files and \
                 the branch may disagree; see `git status`"
            );
            self.remark(Level::Warning, text);
        }
    }

    async fn with_journal<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Journal) -> Result<T> + Send + 'static,
    ) -> Flow<T> {
        self.emit(Event::Activity(Activity::Busy("going through the changed files".to_owned())));
        let shared = self.shared.clone();
        Ok(self.serve_during(shared.undo.with_journal(work)).await?)
    }
}

fn listed(files: &[String]) -> String {
    if files.is_empty() { "no file".to_owned() } else { some_of(files, NAMED_FILES) }
}
