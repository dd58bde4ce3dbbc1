//! Settling what an earlier process left open.

use std::collections::BTreeSet;

use super::{Agent, Flow};
use crate::context::OUTCOME_UNKNOWN;
use crate::message::ToolCall;
use crate::session::{Body, Guidance, Intent, ToolResult};

impl Agent {
    pub(super) fn settle_earlier_process(&mut self) -> Flow<()> {
        // It may have ended between a touch and the next request.
        self.pending.touched.files.extend(self.folds.branch.seen_files.paths().cloned());
        self.tell_of_lost_jobs();
        self.answer_crashed_calls()?;
        self.note_crashed_command()?;
        for answer in self.writer.log().missing_side_answers() {
            self.log(Body::SideAnswer(answer))?;
        }
        self.dismiss_stand_in()
    }

    /// Bills the request and answers the calls that a crash left open. None is run again.
    pub(super) fn answer_crashed_calls(&mut self) -> Flow<()> {
        if let Some(reply) = self.writer.log().missing_reply() {
            self.log(Body::Reply(reply))?;
        }
        let mut reports = self.recover_subagents()?;
        let log = self.writer.log();
        let settle = |call: &ToolCall| {
            if let Some(report) = reports.remove(&call.id) {
                return report;
            }
            let started = |body: &Body| matches!(body, Body::ToolStarted { call_id } if *call_id == call.id);
            // In a damaged log, the intent itself may be what was lost.
            let may_have_run =
                !log.damaged.is_empty() || log.entries.iter().rev().any(|entry| started(&entry.body));
            ToolResult::error(
                &call.id,
                if may_have_run { OUTCOME_UNKNOWN } else { "Not run: tiller stopped first." },
            )
        };
        let results: Vec<_> = self.folds.context.open_calls().map(settle).collect();
        for result in results {
            self.log(Body::ToolResult(result))?;
        }
        Ok(())
    }

    /// Tells of a `!command` that a crash cut short.
    fn note_crashed_command(&mut self) -> Flow<()> {
        let entries = self.writer.log().entries.iter();
        let last = entries.rev().map(|entry| &entry.body).find(|body| {
            matches!(body, Body::Intent(Intent::Shell { .. }) | Body::UserAction(_) | Body::Request(_))
        });
        let Some(Body::Intent(Intent::Shell { command })) = last.cloned() else { return Ok(()) };
        self.log_shell_output(&command, "[tiller stopped while this ran, so its outcome is unknown]")
    }

    /// A job does not outlive tiller, and the model may be counting on one.
    fn tell_of_lost_jobs(&mut self) {
        let mut running = BTreeSet::new();
        for entry in &self.writer.log().entries {
            match &entry.body {
                Body::ToolResult(result) => running.extend(result.job),
                Body::Guidance(Guidance { ended_job: Some(job), .. }) => _ = running.remove(job),
                _ => {}
            }
        }
        for job in running {
            self.guide(Guidance::of_job_end(job, &format!("Job {job} is no longer running.")));
        }
    }
}
