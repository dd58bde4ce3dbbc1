//! What the model is told of the machine, the repository and the date.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::{Agent, Flow};
use crate::context::environment_section;
use crate::session::{Guidance, Origin};
use crate::settings::Layers;
use crate::text::one_line;
use crate::workspace::git;

/// In a huge repository, the first request goes out without the status rather than wait for it.
const STATUS_WAIT: Duration = Duration::from_secs(3);
/// The branch, then this many changed files.
const STATUS_FILES: usize = 10;

/// As a task, so that git starts only after the first frame. `None` where the project is no repository.
pub(super) fn start_git_status(layers: &Layers) -> JoinHandle<Option<String>> {
    let places = layers.places().clone();
    let status = move || {
        if !places.project.join(".git").exists() {
            return None;
        }
        let status = git::text(&places.cwd, &["status", "--short", "--branch", "--no-ahead-behind"]).ok()?;
        Some(shortened(&status))
    };
    tokio::spawn(async { tokio::task::spawn_blocking(status).await.ok()? })
}

fn shortened(status: &str) -> String {
    let mut lines = status.lines();
    // The first columns are part of the format, and `one_line` would trim them.
    let shorten = |line: &str| match line.split_at_checked(3) {
        Some((state, name)) => format!("{state}{}", one_line(name, 120)),
        None => line.to_owned(),
    };
    let mut shown: Vec<String> = lines.by_ref().take(1 + STATUS_FILES).map(shorten).collect();
    match lines.count() {
        0 if shown.len() == 1 => shown.push("(clean)".to_owned()),
        0 => {}
        more => shown.push(format!("({more} more)")),
    }
    shown.join("\n")
}

pub(super) fn today() -> String {
    jiff::ZonedDateTime::now().date().to_string()
}

impl Agent {
    /// The system prompt has those of the session's start, and stays as it is for the cache's sake.
    pub(super) fn tell_of_date_and_branch(&mut self) {
        let inputs = &self.setup_inputs;
        let branch = inputs.branch().map(|first| (first, git::branch(&self.layers.places().project)));
        let facts = [("date", inputs.date().map(|first| (first, Some(today())))), ("git branch", branch)];
        let news = facts.into_iter().filter_map(|(topic, values)| {
            let (first, now) = values?;
            let now = now?;
            let text = format!("[The {topic} is now {now}.]");
            let is_known = match self.folds.context.standing_guidance(&Origin::System, topic) {
                Some(told) => told.text == text,
                None => first == now,
            };
            (!is_known).then(|| Guidance::standing(Origin::System, topic, text))
        });
        self.pending.guidance.extend(Vec::from_iter(news));
    }

    pub(super) async fn await_environment(&mut self) -> Flow<()> {
        let Some(mut status) = self.pending.git_status.take() else { return Ok(()) };
        let waited = self.serve_until_cancelled(tokio::time::timeout(STATUS_WAIT, &mut status)).await;
        let status = match waited {
            Ok(Ok(Ok(Some(status)))) => Some(self.redact(&status)),
            Ok(_) => None,
            Err(outcome) => {
                // A finished task cannot be awaited again.
                self.pending.git_status = Some(start_git_status(&self.layers));
                return Err(outcome);
            }
        };
        self.setup_inputs.environment = Some(environment_section(std::env::consts::OS, status.as_deref()));
        self.publish_state();
        Ok(())
    }
}
