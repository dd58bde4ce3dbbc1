//! What an experiment found. Serialized, this is the JSON of `tiller ab`, which is a promise.

mod figures;
mod html;
mod plot;
mod printed;
mod verdict;

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use serde::Serialize;

use super::run::{Arm, Run};
use super::stats::{self, Difference, FEWEST_UNITS, Score};
use super::{Experiment, Plan};
use crate::message::ModelRef;
use crate::report::{Evidence, Verdict};
use crate::text::counted;
use figures::{CostUnit, Estimate, FIGURES, Pair};

#[derive(Serialize)]
pub struct Comparison<'a> {
    #[serde(skip)]
    plan: &'a Plan,
    id: &'a str,
    scenario: String,
    model: &'a ModelRef,
    flag: &'a str,
    seed: u64,
    planned_pairs: usize,
    pairs: usize,
    /// What counts once in the tests and the intervals.
    tested_unit: TestedUnit,
    tested_units: usize,
    /// What the verdict and the headline count.
    cost_unit: CostUnit,
    control: ArmReport<'a>,
    treatment: ArmReport<'a>,
    scenarios: Vec<TaskReport<'a>>,
    /// Treatment minus control, by the name of the figure.
    differences: BTreeMap<&'static str, Estimate>,
    cost_p: f64,
    correct_p: f64,
    verdict: Verdict,
    /// For each arm, if the verdict is inconclusive and the arms differ at all.
    runs_needed: Option<usize>,
    /// In its place, where the task is the unit.
    scenarios_needed: Option<usize>,
    /// What was announced at the start.
    detectable_saving: Option<f64>,
    /// Failed or cut attempts, and the runs whose partner is missing.
    excluded: Vec<&'a Run>,
    spent_usd: Option<f64>,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum TestedUnit {
    Pair,
    Scenario,
}

impl TestedUnit {
    fn name(self) -> &'static str {
        match self {
            Self::Pair => "pair",
            Self::Scenario => "scenario",
        }
    }
}

#[derive(Serialize)]
struct TaskReport<'a> {
    name: &'a str,
    /// The numbers of its whole pairs.
    pairs: Vec<usize>,
    control: ArmFigures,
    treatment: ArmFigures,
}

#[derive(Serialize)]
struct ArmReport<'a> {
    value: Option<toml::Value>,
    #[serde(flatten)]
    sums: ArmFigures,
    runs: Vec<&'a Run>,
}

#[derive(Serialize)]
struct ArmFigures {
    correct: usize,
    fired: Option<usize>,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, Option<f64>>,
}

fn runs_of<'a>(pairs: &[Pair<'a>], arm: Arm) -> impl Iterator<Item = &'a Run> {
    pairs.iter().map(move |pair| pair[arm as usize])
}

impl ArmFigures {
    fn of(pairs: &[Pair], arm: Arm) -> Self {
        Self {
            correct: runs_of(pairs, arm).filter(|run| run.correct).count(),
            fired: runs_of(pairs, arm).filter_map(|run| run.fired).reduce(usize::saturating_add),
            figures: FIGURES.iter().map(|figure| (figure.key, figure.of(pairs, arm))).collect(),
        }
    }
}

impl<'a> ArmReport<'a> {
    fn of(plan: &Plan, pairs: &[Pair<'a>], arm: Arm) -> Self {
        let runs = runs_of(pairs, arm).collect();
        Self { value: plan.setting(1, arm, &plan.flag), sums: ArmFigures::of(pairs, arm), runs }
    }
}

impl<'a> TaskReport<'a> {
    fn of(name: &'a str, pairs: &[Pair]) -> Self {
        let [control, treatment] = Arm::BOTH.map(|arm| ArmFigures::of(pairs, arm));
        Self { name, pairs: pairs.iter().map(|[run, _]| run.pair).collect(), control, treatment }
    }
}

fn difference(pairs: &[Pair], tested: TestedUnit, cost_unit: CostUnit) -> Difference {
    let scores = Arm::BOTH.map(|arm| Score {
        cost: runs_of(pairs, arm).map(|run| cost_unit.of(run)).sum(),
        correct: runs_of(pairs, arm).filter(|run| run.correct).count(),
    });
    match tested {
        TestedUnit::Pair => Difference::of_pair(scores),
        TestedUnit::Scenario => Difference::of_task(scores),
    }
}

impl<'a> Comparison<'a> {
    pub fn of(experiment: &'a Experiment) -> Self {
        let plan = &experiment.plan;
        let whole = |pair| {
            Some([experiment.counted_run(pair, Arm::Control)?, experiment.counted_run(pair, Arm::Treatment)?])
        };
        let pairs: Vec<Pair> = (1..=plan.pairs()).filter_map(whole).collect();
        let mut by_task = vec![Vec::new(); plan.task_count()];
        for pair in &pairs {
            by_task[plan.task_index(pair[0].pair)].push(*pair);
        }
        let (tested_unit, units): (_, Vec<&[Pair]>) = if plan.has_several_tasks() {
            (
                TestedUnit::Scenario,
                by_task.iter().map(Vec::as_slice).filter(|pairs| !pairs.is_empty()).collect(),
            )
        } else {
            (TestedUnit::Pair, pairs.chunks(1).collect())
        };
        // A model that costs nothing is compared in tokens too.
        let usd = pairs.iter().flatten().map(|run| run.cost_usd).sum::<Option<f64>>();
        let cost_unit = if usd.is_some_and(|usd| usd > 0.0) { CostUnit::Usd } else { CostUnit::Tokens };
        let differences: Vec<_> =
            units.iter().map(|pairs| difference(pairs, tested_unit, cost_unit)).collect();
        let tests = stats::test(&differences, &mut Rng::with_seed(plan.seed));
        let needed = stats::units_needed(&differences).filter(|_| tests.verdict == Verdict::Inconclusive);
        let mut report = Self {
            plan,
            id: &plan.id,
            scenario: plan.scenarios_name(),
            model: &plan.model,
            flag: &plan.flag,
            seed: plan.seed,
            planned_pairs: plan.pairs(),
            pairs: pairs.len(),
            tested_unit,
            tested_units: units.len(),
            cost_unit,
            control: ArmReport::of(plan, &pairs, Arm::Control),
            treatment: ArmReport::of(plan, &pairs, Arm::Treatment),
            scenarios: (1..)
                .zip(&by_task)
                .map(|(pair, pairs)| TaskReport::of(plan.task_name(pair), pairs))
                .collect(),
            differences: FIGURES
                .iter()
                .map(|figure| (figure.key, figure.estimate(&units, plan.seed)))
                .collect(),
            cost_p: tests.cost_p,
            correct_p: tests.correct_p,
            verdict: tests.verdict,
            runs_needed: needed.filter(|_| tested_unit == TestedUnit::Pair),
            scenarios_needed: needed.filter(|_| tested_unit == TestedUnit::Scenario),
            detectable_saving: stats::detectable_saving(plan.task_count(), plan.rounds),
            excluded: experiment
                .runs
                .iter()
                .filter(|run| !run.counts() || whole(run.pair).is_none())
                .collect(),
            spent_usd: experiment.runs.iter().map(|run| run.cost_usd).sum(),
            warnings: Vec::new(),
        };
        report.warnings = report.warnings();
        report
    }

    fn warnings(&self) -> Vec<String> {
        let (control, treatment) = (&self.control.sums, &self.treatment.sums);
        let never_fired = !self.plan.is_aa() && control.fired == Some(0) && treatment.fired == Some(0);
        let warnings = [
            (never_fired, format!("{} never fired, so any difference between the arms is noise.", self.flag)),
            (
                self.pairs > 0 && control.correct + treatment.correct == 0,
                "No run was correct, so this compares only the cost of failing.".to_owned(),
            ),
            (
                self.pairs < self.planned_pairs,
                format!("Only {} of {} are whole; `tiller ab --resume {}` runs the rest.", self.pairs, counted(self.planned_pairs, "pair"), self.id),
            ),
            (
                self.tested_units < FEWEST_UNITS,
                format!("Fewer than six {}s can never give a verdict, and their intervals are too narrow.", self.tested_unit.name()),
            ),
            (
                self.plan.is_aa() && self.verdict != Verdict::Inconclusive,
                "The arms are the same, so this verdict is chance; about one such experiment in twenty gets one.".to_owned(),
            ),
        ];
        warnings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
    }

    pub fn has_pairs(&self) -> bool {
        self.pairs > 0
    }

    /// What the settings screen may show of it.
    pub fn evidence(&self) -> Option<Evidence> {
        (self.has_pairs() && !self.plan.is_aa()).then(|| Evidence {
            key: self.flag.to_owned(),
            model: self.model.clone(),
            control: self.plan.shown_value(Arm::Control).to_owned(),
            treatment: self.plan.shown_value(Arm::Treatment).to_owned(),
            scenario: self.scenario.clone(),
            pairs: self.pairs,
            verdict: self.verdict,
            time: Timestamp::now(),
        })
    }
}
