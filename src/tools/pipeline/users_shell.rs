//! What a command takes over from the user's own shell, and from `CLAUDE_ENV_FILE`.

use std::sync::Arc;

use anyhow::Result;

use super::invocation::{Caller, Invocation};
use crate::permission::Script;
use crate::secrets::Secrets;
use crate::text::{one_line, strip_escapes};
use crate::tools::report::Report;
use crate::tools::shell::{ENV_FILE, Prelude, calls_unknown};
use crate::workspace::Lease;

#[derive(Default)]
pub struct Inheritance {
    pub prelude: Option<Prelude>,
    /// If there may be more of them now.
    pub secrets: Option<Arc<Secrets>>,
    /// For the end of the result.
    pub note: Option<String>,
}

impl Inheritance {
    pub async fn of(
        call: &Arc<Invocation>,
        command: &str,
        script: &Arc<Script>,
        supervisor: &Lease,
    ) -> Result<Self> {
        let (shared, mut inheritance) = (call.shared(), Self::default());
        let complaints = shared.env_file.catch_up(supervisor, &call.secrets, &shared.places).await;
        let mut sources = shared.env_file.definitions();
        if let Some(rc_file) = shared.rc_file.get() {
            let mut outcome = rc_file.soon().await;
            let script = script.clone();
            let is_needed =
                !matches!(outcome, Some(Ok(_))) && call.blocking(move |_| Ok(calls_unknown(&script))).await?;
            if is_needed {
                outcome = rc_file.whenever().await;
            }
            match outcome {
                Some(Ok(defined)) => sources.insert(0, defined),
                Some(Err(why)) if is_needed => {
                    inheritance.note =
                        Some(format!("[The user's shell functions and aliases are missing: {why}.]"));
                }
                _ => {}
            }
        }
        inheritance.prelude = match call.caller {
            Caller::User { .. } => Prelude::for_user(command, &sources),
            _ => Prelude::for_model(command, script, &sources),
        };
        if complaints.is_some() || inheritance.prelude.is_some() {
            let secrets = inheritance.secrets.insert(call.search_secrets().await);
            if let Some(complaints) = complaints.filter(|complaints| !complaints.is_empty()) {
                let complaints = one_line(&secrets.redact(&strip_escapes(&complaints)), 500);
                call.owner.reporter.send(Report::Warning(format!("{ENV_FILE}: {complaints}")));
            }
        }
        Ok(inheritance)
    }
}
