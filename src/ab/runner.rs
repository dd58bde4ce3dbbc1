//! Works through an experiment's runs, within its cap, saving each as it ends.

use std::collections::{HashMap, VecDeque};

use anyhow::{Result, anyhow, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indicatif::{ProgressBar, ProgressStyle};

use super::run::{Arm, CAP_REACHED, Run, RunStatus};
use super::trial::Trial;
use super::{Bench, Experiment, Plan};
use crate::text::{count, counted, dollars, one_line};

/// How often a whole run is tried. Within one, the agent already retries each request.
const ATTEMPTS: usize = 2;
/// After this many pairs in a row that the provider failed, it is taken to be down.
const MOST_LOST_PAIRS: usize = 3;

pub struct Runner<'a> {
    pub bench: &'a Bench,
    pub experiment: &'a mut Experiment,
    pub jobs: usize,
    pub cap_usd: f64,
    /// Writes a line to stderr.
    pub print_stderr: fn(&str),
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(usize, Arm)>,
    failures: HashMap<(usize, Arm), usize>,
    lost_in_a_row: usize,
    /// Why no further run starts.
    stop: Option<anyhow::Error>,
}

impl Runner<'_> {
    /// An error says why it stopped early. What had ended by then is saved.
    pub async fn run(self) -> Result<()> {
        let mut queue = Queue { waiting: self.experiment.remaining().collect(), ..Queue::default() };
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {elapsed}");
        let bar = ProgressBar::new(queue.waiting.len() as u64)
            .with_style(style.unwrap_or(ProgressStyle::default_bar()));
        bar.enable_steady_tick(std::time::Duration::from_secs(1));
        let bench = self.bench;
        let cap = &self.experiment.share_cap(self.cap_usd)?;
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < self.jobs && queue.stop.is_none() && !bench.cancel.is_cancelled() {
                let Some((pair, arm)) = queue.waiting.pop_front() else { break };
                let attempt = cap.is_reached().and_then(|is_reached| {
                    ensure!(!is_reached, CAP_REACHED);
                    self.experiment.begin_attempt(pair, arm)
                });
                match attempt {
                    Ok(attempt) => {
                        running.push(async move { (Trial::run(bench, &attempt, cap).await, attempt) })
                    }
                    Err(error) => queue.stop = Some(error),
                }
            }
            let Some((run, attempt)) = running.next().await else { break };
            if let Some(Err(error)) = attempt.session_id().map(|session| cap.settle(&session)) {
                queue.stop.get_or_insert(error);
            }
            let saved = run.and_then(|run| {
                bar.suspend(|| (self.print_stderr)(&progress(&run, &bench.plan)));
                queue.record(&run);
                self.experiment.record(run, attempt)
            });
            if let Err(error) = saved {
                queue.stop.get_or_insert(error);
            }
            bar.set_position(
                bar.length().unwrap_or(0).saturating_sub((queue.waiting.len() + running.len()) as u64),
            );
        }
        bar.finish_and_clear();
        let settled = self.experiment.settle().await;
        match queue.stop {
            Some(error) => Err(error),
            None => settled,
        }
    }
}

impl Queue {
    fn record(&mut self, run: &Run) {
        match run.status {
            RunStatus::Finished | RunStatus::Limit => self.lost_in_a_row = 0,
            RunStatus::Cut => _ = self.stop.get_or_insert(anyhow!(run.reason.clone().unwrap_or_default())),
            RunStatus::ProviderFailure => self.record_failure(run),
        }
    }

    fn record_failure(&mut self, run: &Run) {
        let failures = self.failures.entry((run.pair, run.arm)).or_default();
        *failures += 1;
        if *failures < ATTEMPTS {
            return self.waiting.push_front((run.pair, run.arm));
        }
        self.waiting.retain(|(pair, _)| *pair != run.pair);
        self.lost_in_a_row += 1;
        if self.lost_in_a_row >= MOST_LOST_PAIRS {
            let reason = run.reason.as_deref().unwrap_or_default();
            self.stop.get_or_insert(anyhow!("the provider keeps failing: {reason}"));
        }
    }
}

fn progress(run: &Run, plan: &Plan) -> String {
    let cost = run.cost_usd.map(|usd| format!(", {}", dollars(usd))).unwrap_or_default();
    let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let (input, calls) = (count(run.input_tokens), counted(run.tool_calls, "call"));
    let task = plan.has_several_tasks().then(|| format!(" on {}", one_line(plan.task_name(run.pair), 60)));
    let (pair, arm, outcome, task) =
        (run.pair, plan.arm_name(run.arm), run.outcome(), task.unwrap_or_default());
    format!("pair {pair} {arm:3} {outcome}{task} ({input} input tokens, {calls}{cost}){reason}")
}
