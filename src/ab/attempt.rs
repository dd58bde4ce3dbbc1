//! The folder of a run that is under way. It outlasts a kill, so that what the run spent is never lost.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use super::run::{Arm, Run, RunStatus};
use crate::accounting::Ledger;
use crate::disk::create_private_folder;
use crate::session::{Body, Log, Store};
use crate::steering::is_measure;

/// How long a run that was told to end may take.
pub(super) const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);
const PLACE: &str = "place.json";
const PID: &str = "pid";

pub(super) struct RunAttempt {
    pub pair: usize,
    pub arm: Arm,
    /// Laid out like a data folder, so that it holds a store of sessions.
    folder: PathBuf,
}

impl RunAttempt {
    pub fn begin(parent: &Path, pair: usize, arm: Arm) -> Result<Self> {
        let attempt = Self { pair, arm, folder: parent.join(format!("{:08x}", fastrand::u32(..))) };
        let place = serde_json::to_string(&(pair, arm))?;
        create_private_folder(&attempt.sessions())
            .and_then(|()| fs::write(attempt.folder.join(PLACE), place))
            .with_context(|| format!("cannot write {}", attempt.folder.display()))?;
        Ok(attempt)
    }

    pub fn all_in(parent: &Path) -> Vec<Self> {
        let open = |folder: PathBuf| {
            let (pair, arm) = serde_json::from_slice(&fs::read(folder.join(PLACE)).ok()?).ok()?;
            Some(Self { pair, arm, folder })
        };
        fs::read_dir(parent).into_iter().flatten().flatten().filter_map(|entry| open(entry.path())).collect()
    }

    pub fn sessions(&self) -> PathBuf {
        self.folder.join("sessions")
    }

    /// `None` until the run has logged something.
    pub fn log_path(&self) -> Option<PathBuf> {
        Store::new(&self.folder).paths().pop()
    }

    pub fn session_id(&self) -> Option<String> {
        Some(self.log_path()?.file_stem()?.to_string_lossy().into_owned())
    }

    pub fn note_process(&self, pid: Pid) -> Result<()> {
        let path = self.folder.join(PID);
        fs::write(&path, pid.as_raw_nonzero().to_string())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Ends the run's tiller, if that has outlived the experiment.
    pub async fn end_process(&self) {
        let pid = fs::read_to_string(self.folder.join(PID)).ok().and_then(|text| text.parse::<u32>().ok());
        let Some(pid) = pid.and_then(|pid| Pid::from_raw(i32::try_from(pid).ok()?)) else { return };
        for signal in [Signal::TERM, Signal::KILL] {
            // Only the run locks its log, so while it does, the id has not passed to another process.
            if self.is_log_locked() {
                _ = kill_process(pid, signal);
            }
            let ended = async {
                while self.is_log_locked() {
                    tokio::time::sleep(POLL).await;
                }
            };
            _ = tokio::time::timeout(GRACE, ended).await;
        }
    }

    fn is_log_locked(&self) -> bool {
        let log = self.log_path().and_then(|path| File::open(path).ok());
        log.is_some_and(|log| matches!(log.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// What the run has spent so far. It stands as cut short until it is known to have ended.
    pub fn tally(&self, log: &Log, flag: &str) -> Run {
        let ledger = Ledger::of(&log.entries);
        let totals = ledger.with_subagents();
        let calls = log.entries.iter().map(|entry| match &entry.body {
            Body::Reply(reply) if reply.is_said() => reply.calls().count(),
            _ => 0,
        });
        Run {
            pair: self.pair,
            arm: self.arm,
            status: RunStatus::Cut,
            reason: Some("the experiment broke off".to_owned()),
            correct: false,
            input_tokens: totals.usage.prompt_tokens(),
            output_tokens: totals.usage.output_tokens,
            tool_calls: calls.sum(),
            requests: totals.requests,
            cost_usd: totals.cost_usd(),
            fired: is_measure(flag).then(|| ledger.measure_use(flag, &ledger.spending()).fired),
            session_id: log.header.id.clone(),
            path: PathBuf::new(),
        }
    }

    /// Moves the run's session into `sessions`, and removes the rest.
    pub fn archive(self, sessions: &Path) -> Result<()> {
        let archive = || {
            for entry in fs::read_dir(self.sessions()).into_iter().flatten().flatten() {
                fs::rename(entry.path(), sessions.join(entry.file_name()))?;
            }
            fs::remove_dir_all(&self.folder)
        };
        archive().with_context(|| format!("cannot move {} to {}", self.folder.display(), sessions.display()))
    }
}
