//! An experiment's folder: its plan, its results as they come, and the session of every run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Plan;
use super::attempt::RunAttempt;
use super::run::{Arm, Run};
use crate::agent::SharedCap;
use crate::disk::{Lines, create_private_folder};
use crate::session::{Log, Store, UNDER_WAY};

const PLAN: &str = "plan.json";
const RESULTS: &str = "results.jsonl";

pub struct Experiment {
    pub plan: Plan,
    /// Every attempt, in the order in which they ended.
    pub(super) runs: Vec<Run>,
    /// Laid out like a data folder, so that it holds a store of sessions.
    folder: PathBuf,
    /// Holds its attempts until they are recorded.
    under_way: PathBuf,
    /// Held for its lock.
    _plan_file: File,
}

impl Experiment {
    pub fn create(data: &Path, plan: &Plan) -> Result<Self> {
        let folder = data.join("ab").join(&plan.id);
        let text = serde_json::to_string_pretty(plan)?;
        create_private_folder(&folder.join("sessions"))
            .and_then(|()| fs::write(folder.join(PLAN), text))
            .with_context(|| format!("cannot write {}", folder.display()))?;
        Self::open(data, folder)
    }

    /// Without an id, the newest.
    pub fn resume(data: &Path, id: Option<&str>) -> Result<Self> {
        let fits = |folder: &PathBuf| id.is_none_or(|id| folder.ends_with(id));
        match (folders(data).into_iter().find(fits), id) {
            (Some(folder), _) => Self::open(data, folder),
            (None, Some(id)) => bail!("there is no experiment {id:?} in {}", data.join("ab").display()),
            (None, None) => bail!("there is no experiment to resume"),
        }
    }

    fn open(data: &Path, folder: PathBuf) -> Result<Self> {
        let cannot = || format!("cannot open the experiment {}", folder.display());
        let file = File::open(folder.join(PLAN)).with_context(cannot)?;
        file.try_lock().ok().context("another tiller is running it").with_context(cannot)?;
        let plan: Plan = serde_json::from_reader(&file).with_context(cannot)?;
        // A line that a crash cut short is skipped, so its run is done again.
        let runs = Lines::read(&folder.join(RESULTS));
        let under_way = data.join(UNDER_WAY).join(&plan.id);
        Ok(Self { plan, runs, folder, under_way, _plan_file: file })
    }

    pub(super) fn begin_attempt(&self, pair: usize, arm: Arm) -> Result<RunAttempt> {
        RunAttempt::begin(&self.under_way, pair, arm)
    }

    pub(super) fn record(&mut self, mut run: Run, attempt: RunAttempt) -> Result<()> {
        let sessions = self.folder.join("sessions");
        // A kill may have come between the line and the move.
        if !self.runs.iter().any(|known| known.session_id == run.session_id) {
            run.path = sessions.join(format!("{}.jsonl", run.session_id));
            let path = self.folder.join(RESULTS);
            let saved = Lines::open(&path).and_then(|mut lines| lines.append(&run));
            self.runs.push(run);
            saved.with_context(|| format!("cannot write {}", path.display()))?;
        }
        attempt.archive(&sessions)
    }

    /// Records what was spent by the attempts that a kill or an error left without a result.
    pub async fn settle(&mut self) -> Result<()> {
        for attempt in RunAttempt::all_in(&self.under_way) {
            attempt.end_process().await;
            match attempt.log_path().and_then(|path| Log::read(&path).ok()) {
                Some(log) => {
                    self.record(attempt.tally(&log.with_missing_reply(), &self.plan.flag), attempt)?
                }
                None => attempt.archive(&self.folder.join("sessions"))?,
            }
        }
        _ = fs::remove_dir(&self.under_way);
        Ok(())
    }

    pub(super) fn counted_run(&self, pair: usize, arm: Arm) -> Option<&Run> {
        self.runs.iter().find(|run| (run.pair, run.arm) == (pair, arm) && run.counts())
    }

    /// The runs still to do.
    pub(super) fn remaining(&self) -> impl Iterator<Item = (usize, Arm)> {
        let all = (1..=self.plan.pairs()).flat_map(|pair| self.plan.order(pair).map(|arm| (pair, arm)));
        all.filter(|(pair, arm)| self.counted_run(*pair, *arm).is_none())
    }

    pub fn is_complete(&self) -> bool {
        self.remaining().next().is_none()
    }

    /// What is left of the cap for the runs to come. The attempts that do not count have spent of it too.
    pub(super) fn share_cap(&self, cap_usd: f64) -> Result<SharedCap> {
        SharedCap::create(
            &self.folder,
            cap_usd - self.runs.iter().filter_map(|run| run.cost_usd).sum::<f64>(),
        )
    }
}

/// Newest first.
fn folders(data: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(data.join("ab")).into_iter().flatten().flatten();
    let made = |folder: PathBuf| Some((folder.join(PLAN).metadata().ok()?.modified().ok()?, folder));
    let mut folders: Vec<_> = entries.filter_map(|entry| made(entry.path())).collect();
    folders.sort();
    folders.into_iter().rev().map(|(_, folder)| folder).collect()
}

/// Of the runs of the newest experiment with this plan's model and scenarios that has any.
pub(super) fn earlier_run_costs(data: &Path, plan: &Plan) -> Vec<f64> {
    let costs = |folder: PathBuf| {
        let earlier: Plan = serde_json::from_slice(&fs::read(folder.join(PLAN)).ok()?).ok()?;
        let names =
            |plan: &Plan| Vec::from_iter((1..=plan.task_count()).map(|at| plan.task_name(at).to_owned()));
        let tier = |plan: &Plan| plan.task(1).settings.service_tier;
        let is_alike =
            earlier.model == plan.model && tier(&earlier) == tier(plan) && names(&earlier) == names(plan);
        let runs: Vec<Run> = is_alike.then(|| Lines::read(&folder.join(RESULTS)))?;
        let costs = Vec::from_iter(runs.iter().filter(|run| run.counts()).filter_map(|run| run.cost_usd));
        (!costs.is_empty()).then_some(costs)
    };
    folders(data).into_iter().find_map(costs).unwrap_or_default()
}

/// The log of a run of any experiment.
pub fn find_session(data: &Path, id: &str) -> Option<PathBuf> {
    folders(data).iter().find_map(|folder| Store::new(folder).find(id).ok())
}
