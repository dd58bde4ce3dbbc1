//! One call on its way through the pipeline, with the steps that every tool takes.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Answer, Question, Report, Subject, Toolbox};
use crate::permission::{Rights, Verdict};
use crate::session::ToolResult;
use crate::settings::{Secrets, Settings};
use crate::workspace::Located;

pub const NOT_RUN: &str = "Not run: the user interrupted.";

pub struct Call {
    pub toolbox: Toolbox,
    pub id: String,
    pub tool: String,
    pub settings: Arc<Settings>,
    pub secrets: Arc<Secrets>,
    pub cancel: CancellationToken,
    started: OnceLock<Instant>,
}

impl Call {
    pub fn new(
        toolbox: Toolbox,
        id: &str,
        tool: &str,
        settings: Arc<Settings>,
        cancel: CancellationToken,
    ) -> Arc<Self> {
        let secrets = Arc::new(Secrets::gather(&settings, &toolbox.places));
        let (id, tool) = (id.to_owned(), tool.to_owned());
        Arc::new(Self { toolbox, id, tool, settings, secrets, cancel, started: OnceLock::new() })
    }

    pub fn rights(&self) -> Rights<'_> {
        Rights { settings: &self.settings, places: &self.toolbox.places, yolo: self.toolbox.yolo }
    }

    pub fn locate(&self, path: &str) -> Located {
        Located::new(&self.toolbox.places.cwd, path)
    }

    /// Carries out a verdict, asking the user if it says so. The error is for the model.
    pub async fn permit(&self, verdict: Verdict, subject: Subject) -> Result<()> {
        self.ask(verdict, subject).await.map_err(|refusal| match refusal {
            Refusal::Unattended(reason) => {
                anyhow!("Refused: this needs permission, and nobody is there to ask. {reason}")
            }
            _ => anyhow!("Refused: {}.", refusal.why()),
        })
    }

    pub async fn ask(&self, verdict: Verdict, subject: Subject) -> Result<(), Refusal> {
        let (reason, rules) = match verdict {
            Verdict::Allow => return Ok(()),
            Verdict::Deny(reason) => return Err(Refusal::Denied(reason)),
            Verdict::Ask { reason, rules } => (reason, rules),
        };
        let subject = self.without_keys(subject);
        let question = Question {
            call_id: self.id.clone(),
            tool: self.tool.clone(),
            reason: reason.clone(),
            subject,
            rules,
        };
        let ask = async {
            let _alone = self.toolbox.asking.lock().await;
            let (answer, answered) = oneshot::channel();
            self.toolbox.report(Report::Question { question, answer });
            answered.await.ok()
        };
        match self.cancel.run_until_cancelled(ask).await.flatten() {
            Some(Answer::Once | Answer::Always) => Ok(()),
            Some(Answer::No(why)) => Err(Refusal::ByUser(why)),
            Some(Answer::Unattended) => Err(Refusal::Unattended(reason)),
            None => Err(Refusal::Interrupted),
        }
    }

    fn without_keys(&self, subject: Subject) -> Subject {
        let redact = |text: String| self.secrets.redact(&text).into_owned();
        match subject {
            Subject::Command(command) => Subject::Command(redact(command)),
            Subject::Change { path, diff } => Subject::Change { path, diff: redact(diff) },
            Subject::Text(text) => Subject::Text(redact(text)),
        }
    }

    /// Permits and starts a call that only reads `file`.
    pub async fn start_reading(&self, file: &Located) -> Result<()> {
        self.permit(self.rights().to_read(&self.tool, file), Subject::Text(file.shown.clone())).await?;
        self.start().await
    }

    /// Returns once the log says that the call runs.
    pub async fn start(&self) -> Result<()> {
        let (logged, answered) = oneshot::channel();
        self.toolbox.report(Report::Starting { call_id: self.id.clone(), logged });
        let answer = self.cancel.run_until_cancelled(answered).await.context(NOT_RUN)?;
        answer.ok().context("Not run: the session's log could not be written.")?;
        self.start_clock();
        Ok(())
    }

    pub fn start_clock(&self) {
        self.started.get_or_init(Instant::now);
    }

    /// Does blocking work off the agent's thread, to its end.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        tokio::task::spawn_blocking(move || work(&call)).await?
    }

    /// The same for work that changes nothing, and so can be left behind on an interrupt.
    pub async fn reading<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.cancel.run_until_cancelled(self.blocking(work)).await.context("Interrupted by the user.")?
    }

    /// The last stage: whatever a tool returned becomes a result that is safe to log and to send.
    pub fn shape(&self, outcome: Result<ToolResult>) -> ToolResult {
        let result = outcome.unwrap_or_else(|error| ToolResult::error(&self.id, format!("{error:#}")));
        result.seen.iter().for_each(|file| self.toolbox.remember(file));
        ToolResult {
            call_id: self.id.clone(),
            text: self.secrets.redact(&result.text).into_owned(),
            diff: result.diff.map(|diff| self.secrets.redact(&diff).into_owned()),
            duration_ms: self.started.get().map_or(0, |started| started.elapsed().as_millis() as u64),
            ..result
        }
    }
}

pub enum Refusal {
    Denied(String),
    /// With the user's words, which may be empty.
    ByUser(String),
    /// With the reason for the question.
    Unattended(String),
    Interrupted,
}

impl Refusal {
    /// As a clause.
    pub fn why(&self) -> String {
        match self {
            Self::Denied(reason) => reason.clone(),
            Self::ByUser(words) if words.trim().is_empty() => {
                "the user said no; do not try another way".to_owned()
            }
            Self::ByUser(words) => format!("the user said no: {}", words.trim().trim_end_matches('.')),
            Self::Unattended(_) => "nobody is there to ask".to_owned(),
            Self::Interrupted => "the user interrupted".to_owned(),
        }
    }
}

pub fn told(text: impl Into<String>) -> ToolResult {
    ToolResult { text: text.into(), ..ToolResult::default() }
}
