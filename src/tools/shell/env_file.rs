//! `CLAUDE_ENV_FILE`: shell code, from the user or a `SessionStart` hook, that prepares every command. It is run
//! once, where the next command runs, and what it leaves behind is kept.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::definitions::{Definitions, LIST_BASH, quoted};
use super::environment::{environment, is_passed};
use crate::disk::create_private_folder;
use crate::secrets::Secrets;
use crate::settings::Places;
use crate::tools::hooks::run_process;
use crate::workspace::{Launch, Lease};

pub const ENV_FILE: &str = "CLAUDE_ENV_FILE";
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct EnvFile {
    /// Code that has yet to run.
    pending: Mutex<String>,
    /// Held while it runs.
    running: tokio::sync::Mutex<()>,
    /// `None` for one that was unset.
    variables: Mutex<BTreeMap<String, Option<String>>>,
    definitions: Mutex<Vec<Arc<Definitions>>>,
}

impl Default for EnvFile {
    fn default() -> Self {
        let users = env::var(ENV_FILE).ok().filter(|file| !file.is_empty());
        let pending = users.map(|file| format!(". {}\n", quoted(&file))).unwrap_or_default().into();
        let (running, variables, definitions) = Default::default();
        Self { pending, running, variables, definitions }
    }
}

impl EnvFile {
    /// For one hook to write to. No sandbox can write to `folder`.
    pub fn blank(folder: &Path) -> Result<NamedTempFile> {
        create_private_folder(folder)?;
        Ok(NamedTempFile::new_in(folder)?)
    }

    /// Takes what the hook wrote, and removes the file, since it may hold secrets.
    pub fn take(&self, file: NamedTempFile, places: &Places) {
        let code = String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).replace("\r\n", "\n");
        // The hook may have printed one too.
        Secrets::remember_from(&code.replace("export ", ""), places);
        if !code.trim().is_empty() {
            *self.pending.lock() += &format!("{code}\n");
        }
    }

    pub fn environment(&self, secrets: &Secrets) -> Vec<(OsString, OsString)> {
        let (mut env, variables) = (environment(secrets), self.variables.lock());
        env.retain(|(name, _)| !name.to_str().is_some_and(|name| variables.contains_key(name)));
        let set = variables.iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into())));
        env.extend(set.filter(|(name, value): &(OsString, OsString)| is_passed(name, value, secrets)));
        env
    }

    pub fn definitions(&self) -> Vec<Arc<Definitions>> {
        self.definitions.lock().clone()
    }

    /// Runs the code that is new, if there is any, and returns its complaints.
    pub async fn catch_up(&self, supervisor: &Lease, secrets: &Secrets, places: &Places) -> Option<String> {
        let _running = self.running.lock().await;
        let code = Some(self.pending.lock().clone()).filter(|code| !code.is_empty())?;
        let outcome = self.run(&code, supervisor.clone(), secrets, places).await;
        // Only now, so that an interrupt loses nothing.
        self.pending.lock().drain(..code.len());
        Some(outcome.unwrap_or_else(|error| format!("{error:#}")))
    }

    async fn run(&self, code: &str, supervisor: Lease, secrets: &Secrets, places: &Places) -> Result<String> {
        let command = format!("exec 7>&1 >/dev/null\n{LIST_BASH}set +f; eval \"$(cat)\" 7>&-\n{LIST_BASH}");
        let launch = Launch { command, cwd: places.cwd.clone().into(), env: self.environment(secrets) };
        let printed = run_process(move || Ok(supervisor), launch, code, TIME_LIMIT).await?;
        let [before, mut after] = <[_; 2]>::try_from(Definitions::parse(&printed.stdout))
            .ok()
            .with_context(|| format!("it ended its shell, so nothing was set. {}", printed.stderr))?;
        let (set, mut variables) = (std::mem::take(&mut after.variables), self.variables.lock());
        variables.extend(
            before.variables.keys().filter(|name| !set.contains_key(*name)).map(|name| (name.clone(), None)),
        );
        for (name, variable) in set {
            if before.variables.get(&name).is_none_or(|old| old.value != variable.value) {
                Secrets::remember_variable(&name, &variable.value, places);
                variables.insert(name, Some(variable.value));
            }
        }
        self.definitions.lock().push(after.into());
        Ok(printed.stderr)
    }
}
