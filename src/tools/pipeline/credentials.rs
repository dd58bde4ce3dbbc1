//! The stores of credentials and a command: hiding them, giving it those that it uses, and saying when it missed one.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;
use tokio::time::timeout;

use super::invocation::Invocation;
use crate::disk::create_private_folder;
use crate::permission::{Access, Found, Script, Use, Verdict, text_of};
use crate::programs;
use crate::secrets::Secrets;
use crate::tools::approvals::Refusal;
use crate::tools::host_gate::HostGate;
use crate::tools::report::Subject;
use crate::workspace::{CommandRun, Destination, Exceptions, SNAPSHOTS};

const HELPER_TIME: Duration = Duration::from_secs(15);

/// Of one sandboxed command.
#[derive(Default)]
pub struct Credentials {
    hidden: Vec<Found>,
    used: Option<Arc<Use>>,
    /// No rule settles it, so the user sees the hosts that only the command names.
    needs_question: bool,
    is_granted: AtomicBool,
    sockets: Vec<PathBuf>,
    pub variables: Vec<(OsString, OsString)>,
}

impl Credentials {
    /// Blocks.
    pub fn of(call: &Invocation, script: &Script) -> Self {
        let (rights, shared) = (call.rights(), call.shared());
        // Only what exists can be hidden or shown, and these would otherwise appear under a running sandbox.
        for folder in [&shared.places.data.join(SNAPSHOTS), &shared.session.folder]
            .into_iter()
            .filter(|folder| folder.is_absolute())
        {
            _ = create_private_folder(folder);
        }
        let found = Found::all(&shared.places);
        let used = rights.use_of_stores(script, &found).map(Arc::new);
        let needs_question = used.as_ref().is_some_and(|used| rights.to_use(script, used) != Verdict::Allow);
        Self { hidden: rights.hidden_among(found), used, needs_question, ..Self::default() }
    }

    /// Whether this has settled that the command may run. With nobody to ask, it may still run without them.
    pub async fn permit(&self, call: &Invocation, script: &Arc<Script>, subject: Subject) -> Result<bool> {
        let Some(used) = self.used.clone() else { return Ok(false) };
        match call.permit(Access::CommandWithStores { script: script.clone(), used }, subject).await {
            Ok(()) => self.is_granted.store(true, Ordering::Relaxed),
            Err(Refusal::Unattended(_)) => return Ok(false),
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(true)
    }

    /// Opens what has been granted, and returns whether that is anything. `ports` are those of the machine's localhost.
    pub async fn open(
        &mut self,
        call: &Arc<Invocation>,
        gate: &HostGate,
        ports: &mut Vec<u16>,
    ) -> Result<bool> {
        let Some(used) = self.used.take_if(|_| self.is_granted.load(Ordering::Relaxed)) else {
            return Ok(false);
        };
        let named: &[Destination] = if self.needs_question { &used.named_hosts } else { &[] };
        gate.expect(&used.hosts, named);
        ports.extend(used.hosts.iter().chain(named).filter(|to| to.host.is_localhost()).map(|to| to.port));
        let (mut files, mut printed) = (Vec::new(), String::new());
        for Found { store, paths, sockets, .. } in &used.stores {
            self.sockets.extend(sockets.iter().cloned());
            if let Some(helper) = &store.helper {
                printed += &run_helper(helper, &call.shared().session.folder).await;
            }
            if !store.stays_hidden {
                // Two stores may share a file.
                self.hidden.retain(|found| found.store.name != store.name);
                self.hidden.iter_mut().for_each(|found| found.paths.retain(|path| !paths.contains(path)));
                files.extend(paths.iter().cloned());
            }
        }
        for line in printed.lines() {
            match line.split_once('=') {
                _ if line.starts_with('/') => self.sockets.push(line.into()),
                Some((name, value)) if env::var_os(name).is_none() => {
                    self.variables.push((name.into(), value.into()))
                }
                _ => {}
            }
        }
        call.blocking(move |call| {
            let texts = files.iter().map(|file| text_of(file)).chain([printed]);
            texts.for_each(|text| Secrets::remember_from(&text, &call.shared().places));
            Ok(true)
        })
        .await
    }

    pub fn exceptions(&self, call: &Invocation) -> Exceptions {
        let stores = self.hidden.iter().flat_map(|found| found.paths.clone()).collect();
        Exceptions {
            stores: call.rights().untracked(stores),
            shown: self.shown(call).collect(),
            sockets: self.sockets.clone(),
            ..Exceptions::default()
        }
    }

    fn shown(&self, call: &Invocation) -> impl Iterator<Item = PathBuf> {
        let session = &call.shared().session;
        self.hidden
            .iter()
            .flat_map(|found| found.shown.clone())
            .chain([session.folder.clone(), session.log.clone()])
    }

    /// A line for the model, if a hidden store may be why the command went as it did.
    pub fn hint(
        &self,
        call: &Invocation,
        script: &Script,
        command: &str,
        attempt: &CommandRun,
    ) -> Option<String> {
        let home = env::home_dir().unwrap_or_default();
        // As it may stand behind `~` or `$HOME`.
        let ending = |path: &Path| {
            format!("/{}", path.strip_prefix(&home).or(path.strip_prefix("/")).unwrap_or(path).display())
        };
        let shown =
            Vec::from_iter(self.shown(call).filter(|path| path.is_absolute()).map(|path| ending(&path)));
        let [command, output] = [command, attempt.output]
            .map(|text| shown.iter().fold(text.to_owned(), |text, path| text.replace(path, "")));
        let (lower_case, failed) = (output.to_lowercase(), attempt.failed || attempt.timed_out);
        let complains =
            failed || ["no such file", "permission denied"].iter().any(|sign| lower_case.contains(sign));
        let was_missed = |found: &&Found| {
            let is_named = |text: &str| found.paths.iter().any(|path| text.contains(&ending(path)));
            let is_used = self
                .used
                .iter()
                .flat_map(|used| &used.stores)
                .any(|used| used.store.name == found.store.name);
            let has_sign =
                !script.is_read_only() && found.store.signs.iter().any(|sign| lower_case.contains(sign));
            let is_out_of_reach = !found.paths.is_empty() || !found.sockets.is_empty();
            (is_named(&command) && (complains || output.is_empty()))
                || (is_named(&output) && complains)
                || (failed && is_out_of_reach && (is_used || has_sign))
        };
        let missed = Vec::from_iter(self.hidden.iter().filter(was_missed));
        let names = Vec::from_iter(missed.iter().map(|found| found.store.name.as_str())).join(" and ");
        let has_agent = missed.iter().any(|found| found.store.stays_hidden || !found.sockets.is_empty());
        let agent = if has_agent { " and their agent" } else { "" };
        let way = match self.used {
            Some(_) => "Nobody was there to allow them; tell the user",
            None => "If the task needs them, run only that part with `unsandboxed: true`",
        };
        (!missed.is_empty())
            .then(|| format!("[The sandbox hides the user's {names}{agent}, which may be the cause. {way}.]"))
    }
}

/// What it prints. If it fails, the command will say what it lacks.
async fn run_helper(script: &str, folder: &Path) -> String {
    let mut shell = Command::from(programs::shell(script));
    shell.arg("sh").arg(folder).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(HELPER_TIME, shell.output()).await.ok().and_then(Result::ok);
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
