//! One run: the real binary in a fresh copy of the fixture, and the judging of what it did.

use std::os::unix::fs::symlink;

use anyhow::{Context, Result, anyhow};

use super::answer::agrees;
use super::attempt::RunAttempt;
use super::bench::Bench;
use super::child::{Child, ChildTurn};
use super::run::{CAP_REACHED, Run, RunStatus};
use super::site::Site;
use crate::agent::SharedCap;
use crate::message::ServiceTier;
use crate::session::{Body, Log, Outcome, Stop};
use crate::settings::{Settings, edit_file};
use crate::text::one_line;

/// A run on the flex tier gets so many times as long.
const FLEX_SLOWDOWN: u32 = 4;

pub(super) struct Trial<'a> {
    bench: &'a Bench,
    attempt: &'a RunAttempt,
    settings: Settings,
    site: Site<'a>,
}

impl<'a> Trial<'a> {
    pub async fn run(bench: &'a Bench, attempt: &'a RunAttempt, cap: &SharedCap) -> Result<Run> {
        let Bench { plan, yolo, cancel, .. } = bench;
        let (scenario, layers) = &bench.scenarios[plan.task_index(attempt.pair)];
        let site = Site::new(scenario, plan.fixture_seed(attempt.pair), layers, *yolo, cancel)?;
        let trial = Self { bench, attempt, settings: bench.settings(attempt.pair, &site)?, site };
        trial.configure()?;
        cap.extend_to(&trial.site.places.data)?;
        trial.run_and_judge().await
    }

    fn configure(&self) -> Result<()> {
        let places = &self.site.places;
        let text = toml::to_string(&self.settings)?;
        edit_file(&places.user_file(), |document| {
            text.parse().map(|parsed| *document = parsed).map_err(Into::into)
        })?;
        Ok(symlink(self.attempt.sessions(), places.data.join("sessions"))?)
    }

    async fn run_and_judge(&self) -> Result<Run> {
        let Site { scenario, places, .. } = &self.site;
        let name = self.bench.plan.task_name(self.attempt.pair);
        self.site.set_up().await?.map_err(|printed| anyhow!("the `setup` of {name} failed:\n{printed}"))?;
        let truth = self.site.truth().await?;
        self.bench.plan.own_files.lay(places, self.is_on())?;
        let protected = scenario.protected_files(&places.cwd)?;

        let (mut run, answer) = self.converse().await?;
        run.correct = run.counts()
            && truth.is_none_or(|truth| agrees(&answer, &truth))
            && scenario.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&answer))
            && self.site.test(&protected, &answer).await?.is_ok();
        // The interrupt may have reached a later prompt or the judge.
        if self.bench.cancel.is_cancelled() {
            (run.status, run.correct) = (RunStatus::Cut, false);
        }
        Ok(run)
    }

    fn is_on(&self) -> bool {
        self.bench.plan.value(self.attempt.arm) != Some("false")
    }

    fn own_cap_usd(&self) -> f64 {
        let cap = self.bench.plan.setting(self.attempt.pair, self.attempt.arm, "max_cost_usd");
        cap.and_then(|cap| cap.try_into().ok()).unwrap_or(f64::INFINITY)
    }

    /// Also on the command line, where a fixture's own settings file cannot override them.
    fn assignments(&self) -> Result<Vec<String>> {
        let plan = &self.bench.plan;
        let shared =
            toml::Table::try_from(&self.settings)?.into_iter().filter(|(_, value)| !value.is_table());
        let flag = plan.value(self.attempt.arm).map(|value| format!("{}={value}", plan.flag));
        let flag = plan.own_files.instead_of_flag().filter(|_| self.is_on()).or(flag);
        // Without a price, tokens are compared.
        let unpriced = "cap_needs_price=false".to_owned();
        Ok(shared.map(|(key, value)| format!("{key}={value}")).chain(flag).chain([unpriced]).collect())
    }

    fn is_on_flex(&self) -> bool {
        self.settings.service_tier == ServiceTier::Flex
    }

    /// Gives each prompt in turn. Returns the run, not yet judged, and its last answer.
    async fn converse(&self) -> Result<(Run, String)> {
        let Site { scenario, places, timeout_s, .. } = &self.site;
        let child = Child {
            attempt: self.attempt,
            places,
            assignments: self.assignments()?,
            yolo: self.bench.yolo,
            timeout_s: timeout_s.saturating_mul(if self.is_on_flex() { FLEX_SLOWDOWN } else { 1 }),
            cancel: &self.bench.cancel,
        };
        let mut last = None;
        for prompt in &scenario.definition.prompts {
            let turn = child.turn(prompt, last.is_some()).await?;
            let run = self.record(&turn)?;
            let goes_on = run.counts();
            last = Some((run, turn.answer));
            if !goes_on {
                break;
            }
        }
        last.context("the scenario has no prompt")
    }

    fn record(&self, turn: &ChildTurn) -> Result<Run> {
        let path =
            self.attempt.log_path().with_context(|| format!("a run could not start: {}", turn.complaint))?;
        let log = Log::read(&path)?.with_missing_reply();
        let run = self.attempt.tally(&log, &self.bench.plan.flag);
        let (status, reason) = self.status(&log, turn, run.cost_usd.unwrap_or_default());
        Ok(Run { status, reason, ..run })
    }

    fn status(&self, log: &Log, turn: &ChildTurn, spent_usd: f64) -> (RunStatus, Option<String>) {
        let mut of_turn = log
            .entries
            .iter()
            .rev()
            .map(|entry| &entry.body)
            .take_while(|body| !matches!(body, Body::User(_)));
        let outcome = of_turn.clone().find_map(|body| match body {
            Body::TurnEnded { outcome } => Some(outcome),
            _ => None,
        });
        let last_stop = of_turn.find_map(|body| match body {
            Body::Reply(reply) => Some(&reply.stop),
            _ => None,
        });
        let (status, reason) = match outcome {
            Some(Outcome::Done) => return (RunStatus::Finished, None),
            _ if self.bench.cancel.is_cancelled() => (RunStatus::Cut, Outcome::Interrupted.to_string()),
            // A queue says nothing of the arm.
            _ if turn.timed_out && self.is_on_flex() => {
                (RunStatus::ProviderFailure, "it ran out of time on the flex tier".to_owned())
            }
            _ if turn.timed_out => (RunStatus::Limit, "it ran out of time".to_owned()),
            None | Some(Outcome::Interrupted) => {
                (RunStatus::Cut, format!("a run broke off. {}", turn.complaint))
            }
            Some(Outcome::MaxCost) if spent_usd < self.own_cap_usd() => {
                (RunStatus::Cut, CAP_REACHED.to_owned())
            }
            // The agent passes a provider's failure on as it is, and adds to that of a full context window.
            Some(Outcome::Failed(reason)) if last_stop == Some(&Stop::Failed(reason.clone())) => {
                (RunStatus::ProviderFailure, reason.clone())
            }
            Some(
                limit
                @ (Outcome::Failed(_) | Outcome::MaxCost | Outcome::NoPrice(_) | Outcome::MaxIterations),
            ) => (RunStatus::Limit, limit.to_string()),
        };
        (status, Some(one_line(&reason, 300)))
    }
}
