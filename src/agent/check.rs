//! The check before a turn ends.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Activity, Agent, Event, Flow};
use crate::session::{Body, Guidance, Level, Origin, Outcome, ToolResult};
use crate::steering::{CHECK, CHECK_RETRIES, check_failure};
use crate::text::{duration, one_line};

const COMMAND_COLUMNS: usize = 80;

impl Agent {
    /// The steps of a turn, and more of them for as long as its check fails.
    pub(super) async fn checked_steps(&mut self) -> Flow<()> {
        self.children.changed.clear();
        let flow = self.steps_until_check_passes().await;
        flow.and(self.dismiss_stand_in())
    }

    async fn steps_until_check_passes(&mut self) -> Flow<()> {
        let mut failures = 0;
        loop {
            self.steps().await?;
            let Some(command) = self.settings().check_command().map(|command| self.redact(command)) else {
                return Ok(());
            };
            if !self.turn_changed_files().await {
                return Ok(());
            }
            let shown = one_line(&command, COMMAND_COLUMNS);
            let result = self.run_check(&shown).await?;
            if !result.is_error {
                let took = duration(Duration::from_millis(result.duration_ms));
                return self.log_remark(Level::Info, format!("the check passed in {took}: {shown}"));
            }
            failures += 1;
            let is_last = failures > CHECK_RETRIES;
            let text = check_failure(&command, &result.text, &self.changed_files(), is_last);
            self.log(Body::Guidance(Guidance::once(Origin::Measure(CHECK.key.into()), CHECK.key, text)))?;
            if is_last {
                return Err(Outcome::Failed(format!(
                    "the check `{shown}` still fails after {CHECK_RETRIES} more tries; the changes stay, so go on \
                     with /continue or take them back with /undo"
                )));
            }
            self.log_remark(
                Level::Warning,
                format!("the check failed, so the model tries again ({failures} of {CHECK_RETRIES})"),
            )?;
            self.escalate()?;
        }
    }

    /// Undo knows of the changes of sub-agents and hooks, and the log of those from before a `/continue`.
    async fn turn_changed_files(&mut self) -> bool {
        let turn = &self.folds.branch.turn;
        let is_logged = turn.checks > 0
            || turn.calls().any(|(_, result)| result.diff.is_some() || result.changed.is_some());
        is_logged || self.shared.undo.turn_may_have_changes().await
    }

    fn changed_files(&self) -> Vec<&str> {
        let own = self.folds.branch.turn.calls().flat_map(|(_, result)| result.changed_paths());
        Vec::from_iter(BTreeSet::from_iter(own.chain(self.children.changed.iter().map(String::as_str))))
    }

    async fn run_check(&mut self, shown: &str) -> Flow<ToolResult> {
        self.emit(Event::Activity(Activity::Busy(format!("checking with {shown}"))));
        let checks_before = self.folds.branch.turn.checks;
        let command = self.settings().check_command().unwrap_or_default().to_owned();
        let result = self
            .serve_keeping_warm(tokio::spawn(
                self.toolbox.clone().run_check(command, self.work.cancel.clone()),
            ))
            .await?;
        self.work.check()?;
        if self.folds.branch.turn.checks == checks_before {
            return Err(Outcome::Failed(format!(
                "the check `{shown}` did not run, so the changes are unchecked; allow it or unset `check`. {}",
                result.text
            )));
        }
        Ok(result)
    }
}
