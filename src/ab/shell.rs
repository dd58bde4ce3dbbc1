//! A scenario's own commands. A judge runs what the model wrote, so they get the model's sandbox.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::message::ToolCall;
use crate::settings::{Permissions, Places, Rule, RuleScope, Settings};
use crate::tools::{
    Answer, Batch, Report, Reporter, SeenFiles, SessionFiles, Shared, Toolbox, builtin_tools,
};
use crate::workspace::SETTINGS_FOLDERS;

pub(super) struct Shell<'a> {
    pub places: &'a Places,
    pub settings: &'a Settings,
    /// Opens the network, whatever the settings say.
    pub network: bool,
    pub yolo: bool,
    pub timeout_s: u32,
    pub cancel: &'a CancellationToken,
}

impl Shell<'_> {
    /// The inner error holds what a command that failed printed, and how it ended.
    pub async fn run(&self, command: &str, variables: &[(&str, String)]) -> Result<Result<(), String>> {
        let mut script = String::new();
        for (name, value) in variables {
            script += &format!("export {name}={}\n", shlex::try_quote(&value.replace('\0', ""))?);
        }
        let arguments =
            serde_json::json!({ "command": script + command, "timeout": self.timeout_s }).to_string();
        let call = ToolCall { id: "scenario".to_owned(), name: "bash".to_owned(), arguments, echo: None };
        // The providers tell which variables hold keys. Of the rules, only those that keep the user's own files
        // private bind the scenario.
        let Settings { providers, pass_env, mut sandbox, permissions, .. } = self.settings.clone();
        sandbox.network |= self.network;
        let guards_users_file = |rule: &Rule| {
            rule.scope() == RuleScope::Reading
                && rule.pattern.as_ref().is_some_and(|path| path.starts_with(['/', '~']))
        };
        let deny = permissions.deny.into_iter().filter(guards_users_file).collect();
        // A set-up may bring settings folders with it.
        let allow = SETTINGS_FOLDERS.map(|name| Rule::new(RuleScope::Changing, name.to_owned())).into();
        let permissions = Permissions { allow, deny, ..Permissions::default() };
        let settings = Settings { providers, pass_env, sandbox, permissions, ..Settings::default() };
        let settings = watch::Sender::new(Arc::new(settings));
        let batch = Batch {
            calls: vec![call],
            seen_files: SeenFiles::default(),
            takes_images: false,
            cancel: self.cancel.clone(),
        };

        let (reporter, mut reports) = Reporter::channel();
        let files = SessionFiles { folder: self.places.data.join("commands"), ..SessionFiles::default() };
        let shared = Shared::new(self.places, files, self.yolo, &reporter);
        let toolbox = Toolbox::new(shared.clone(), builtin_tools(), settings.subscribe(), reporter);
        let follow = async {
            loop {
                match reports.recv().await? {
                    Report::Finished(result) => return Some(result),
                    Report::Starting { logged, .. } => _ = logged.send(()),
                    Report::Question { answer, .. } => _ = answer.send(Answer::Unattended),
                    _ => {}
                }
            }
        };
        let ((), result) = tokio::join!(toolbox.run(batch), follow);
        tokio::task::spawn_blocking(move || shared.shut_down()).await?;
        let result = result.context("the command gave no result")?;
        Ok(if result.is_error { Err(result.text) } else { Ok(()) })
    }
}
