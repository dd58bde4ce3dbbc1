//! Telling the model what has changed since its system prompt was sent.

use super::{Agent, Flow};
use crate::context::plan_approval;
use crate::session::{Body, Cause, Guidance, Level, UserMessage};
use crate::settings::PermissionMode;

impl Agent {
    pub(super) fn guide(&mut self, guidance: Guidance) {
        self.pending.guidance.push(guidance);
    }

    pub(super) fn log_guidance(&mut self) -> Flow<()> {
        let planning = self.settings().permission_mode == PermissionMode::Plan;
        let mode = self.folds.context.mode_guidance(planning, self.parent.is_some());
        let folders = self.folder_guidance();
        if (folders.is_some() || self.folds.context.setup().is_none()) && self.parent.is_none() {
            self.log_inherited_settings()?;
        }
        self.pending.guidance.splice(..0, mode.into_iter().chain(folders));
        self.log_pending_guidance()
    }

    /// Between turns nothing waits in memory, where a resumed session would lack it.
    pub(super) async fn settle_guidance(&mut self) -> Flow<()> {
        self.follow_touched_files().await?;
        self.log_pending_guidance()
    }

    fn log_pending_guidance(&mut self) -> Flow<()> {
        for guidance in std::mem::take(&mut self.pending.guidance) {
            let text = self.redact(&guidance.text);
            let reminder = guidance.reminder.map(|reminder| self.redact(&reminder));
            self.log(Body::Guidance(Guidance { text, reminder, ..guidance }))?;
        }
        Ok(())
    }

    /// Leaves plan mode and starts the work. With `fresh`, only the user's requests and the plan go along.
    pub(super) fn approve_plan(&mut self, fresh: bool) -> Flow<()> {
        let Some(plan) = self.folds.context.proposed_plan() else {
            self.remark(Level::Info, "there is no plan to approve; ask for one in plan mode");
            return Ok(());
        };
        if self.settings().permission_mode == PermissionMode::Plan {
            self.set(&self.layers.working_mode())?;
        }
        if fresh {
            // First, or the compaction would say again that plan mode is on.
            self.log_guidance()?;
            self.rewrite(Cause::Compaction, self.folds.context.fresh_start())?;
        }
        self.guide(plan_approval(&plan, fresh));
        self.pending.messages.insert(0, UserMessage::new("Carry out the plan."));
        Ok(())
    }
}
