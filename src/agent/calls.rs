//! Running a reply's calls, and logging what the tools report.

use super::{Activity, Agent, Event, Flow};
use crate::message::ToolCall;
use crate::repair::is_cut_off;
use crate::session::{Body, Guidance, Level, Outcome, Reply, ToolResult};
use crate::tools::{Batch, Report};

impl Agent {
    pub(super) async fn run_calls(&mut self, reply: &Reply) -> Flow<()> {
        let mut calls: Vec<ToolCall> = reply.calls().cloned().collect();
        calls.pop_if(|last| is_cut_off(last, &reply.stop));
        if !calls.is_empty() {
            self.emit(Event::Activity(Activity::Running { step: self.folds.branch.turn.steps.len() }));
            let batch = Batch {
                calls,
                seen_files: self.folds.branch.seen_files.clone(),
                takes_images: self.takes_images(),
                cancel: self.work.cancel.clone(),
            };
            self.serve_keeping_warm(tokio::spawn(self.toolbox.clone().run(batch))).await?;
            if let Some(fault) = self.work.fault.clone() {
                return Err(fault);
            }
        }
        self.answer_open_calls(
            "Not run: the output limit cut this call off. Send it again, in smaller parts.",
        )?;
        self.work.check()
    }

    pub(super) fn answer_open_calls(&mut self, text: &str) -> Flow<()> {
        let results: Vec<_> =
            self.folds.context.open_calls().map(|call| ToolResult::error(&call.id, text)).collect();
        for result in results {
            self.log(Body::ToolResult(result))?;
        }
        Ok(())
    }

    pub(super) fn on_report(&mut self, report: Report) {
        let logged = self.record(report);
        self.work.stop_unless_logged(logged);
    }

    /// At the session's end. The log says which jobs went with it, for the user and for the model after a resume.
    pub(super) fn end_processes(&mut self) {
        let jobs = self.shared.jobs.running();
        self.shared.shut_down();
        while let Ok(report) = self.reports.try_recv() {
            if matches!(report, Report::Warning(_)) {
                self.on_report(report);
            }
        }
        for (job, _) in jobs {
            let text = format!("{} was ended with the session.", job.name());
            let guidance = Guidance::of_job_end(job.id, &text);
            let logged =
                self.log(Body::Guidance(guidance)).and_then(|()| self.log_remark(Level::Warning, text));
            self.report_failure(logged);
        }
    }

    fn record(&mut self, report: Report) -> Flow<()> {
        match report {
            Report::Starting { entry, logged } => {
                self.log(entry)?;
                let _ = logged.send(());
            }
            Report::Finished(result) => {
                let refusal = self.questions.take_refusal(&result.call_id);
                self.log(Body::ToolResult(ToolResult { refusal, ..result }))?;
            }
            Report::ScriptCall(call) => self.log(Body::ScriptCall(call))?,
            Report::Repair(repair) => self.log(Body::Repair(repair))?,
            Report::Delegate(delegation) => self.start_subagent(delegation)?,
            Report::Output { call_id, tail } => self.emit(Event::Output { call_id, tail }),
            Report::Jobs(jobs) => {
                self.shared.undo.note_jobs();
                self.emit(Event::Jobs(jobs));
            }
            Report::JobEnded { job, failed, text } => {
                self.guide(Guidance::of_job_end(job, &text));
                if failed {
                    self.log(Body::JobFailed { job })?;
                }
                self.log_remark(if failed { Level::Error } else { Level::Info }, text)?;
            }
            Report::Warning(text) => self.log_remark(Level::Warning, text)?,
            Report::Touched(file) => self.pending.touched.files.push(file),
            Report::HookContext { event, text } => self.pass_on_hook(event, &text),
            Report::StopTurn(reason) => return Err(Outcome::Failed(reason)),
            Report::Servers => self.follow_servers(),
            Report::Question { id, question, answer } => self.open_question(id, question, answer),
            Report::QuestionClosed(id) => self.close_question(id),
        }
        Ok(())
    }
}
