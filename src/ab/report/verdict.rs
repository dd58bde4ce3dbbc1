//! The verdict in words, with which every form of the report begins.

use super::figures::{CostUnit, FigureKind};
use super::{ArmReport, Comparison};
use crate::ab::run::Arm;
use crate::ab::stats::ALPHA;
use crate::report::Verdict;
use crate::text::{counted, one_line};

impl Comparison<'_> {
    /// `Verdict: better. …`, with the reason.
    pub(super) fn verdict_sentence(&self) -> String {
        if !self.has_pairs() {
            return "Verdict: inconclusive. No pair of runs is whole.".to_owned();
        }
        let key = self.cost_unit.key_of_mean();
        let [off, on] = [&self.control, &self.treatment].map(|arm| arm.sums.figures[key].unwrap_or_default());
        let change = if off > 0.0 { (100.0 * (on / off - 1.0)).round() } else { 0.0 };
        let cost = match self.cost_unit {
            _ if change == 0.0 => "cost the same a run".to_owned(),
            CostUnit::Usd => {
                format!("was {}% {} a run", change.abs(), if change < 0.0 { "cheaper" } else { "dearer" })
            }
            CostUnit::Tokens => {
                format!("took {}% {} tokens a run", change.abs(), if change < 0.0 { "fewer" } else { "more" })
            }
        };
        let (before, after, runs) = (self.control.sums.correct, self.treatment.sums.correct, self.pairs);
        let is_trade_off = (change < 0.0 && after < before) || (change > 0.0 && after > before);
        let solved = match (after == before, is_trade_off) {
            (true, _) => format!("and both arms solved {after} of {runs}"),
            (_, true) => format!("but it solved {after} of {runs} against {before} of {runs}"),
            (_, false) => format!("and it solved {after} of {runs} against {before} of {runs}"),
        };
        let why = match self.verdict {
            Verdict::Better | Verdict::Worse => String::new(),
            Verdict::Inconclusive if is_trade_off && self.cost_p <= ALPHA => {
                ", so neither arm wins".to_owned()
            }
            Verdict::Inconclusive if change == 0.0 && after == before => String::new(),
            Verdict::Inconclusive => {
                format!(
                    ". {} cannot tell that from chance",
                    counted(self.tested_units, self.tested_unit.name())
                )
            }
        };
        let arm = match self.plan.arm_name(Arm::Treatment) {
            _ if self.plan.is_aa() => "The second arm".to_owned(),
            name if self.plan.is_switch() => format!("With {} {name}, it", self.flag),
            _ => format!("With {}={}, it", self.flag, self.plan.shown_value(Arm::Treatment)),
        };
        one_line(&format!("Verdict: {}. {arm} {cost}, {solved}{why}.", self.verdict), 500)
    }

    /// The tests behind the verdict, what would settle it, and the warnings.
    pub(super) fn small_print(&self) -> Vec<String> {
        let p = |p: f64| if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") };
        let unit = self.tested_unit.name();
        let (units, cost, correct) = (counted(self.tested_units, unit), p(self.cost_p), p(self.correct_p));
        let mut lines = vec![format!("Tested on {units}: cost {cost}, correctness {correct}.")];
        let needed = (self.runs_needed.map(|runs| format!("{runs} runs an arm")))
            .or(self.scenarios_needed.map(|scenarios| counted(scenarios, "scenario")));
        lines.extend(match (self.verdict, needed) {
            (Verdict::Better | Verdict::Worse, _) => None,
            (_, Some(needed)) => Some(format!(
                "If the difference seen is real, about {needed} would show it four times in five."
            )),
            (_, None) if self.tested_units < 2 => {
                Some(format!("It takes two {unit}s to estimate how many are needed."))
            }
            (_, None) => Some(
                "The arms came out the same, so no number of runs can be expected to tell them apart."
                    .to_owned(),
            ),
        });
        lines.extend(self.warnings.iter().map(|warning| format!("Warning: {}", one_line(warning, 300))));
        lines
    }

    /// The title of the headline figure, and for each arm: its name, its share of the larger, and the figure in words.
    pub(super) fn per_solved(&self) -> (&'static str, [(&'static str, f64, String); 2]) {
        let (title, key) = match self.cost_unit {
            CostUnit::Usd => ("Cost per solved task", "cost_per_solved_usd"),
            CostUnit::Tokens => ("Tokens per solved task", "tokens_per_solved"),
        };
        let larger = [&self.control, &self.treatment].map(|side| side.sums.figures[key].unwrap_or_default());
        let row = |arm, side: &ArmReport| {
            let value = side.sums.figures[key];
            let figure =
                value.map(|value| FigureKind::Cost(self.cost_unit).show(value) + ", ").unwrap_or_default();
            let share = value.unwrap_or_default() / larger[0].max(larger[1]).max(f64::MIN_POSITIVE);
            (
                self.plan.arm_name(arm),
                share,
                format!("{figure}{} of {} solved", side.sums.correct, self.pairs),
            )
        };
        (title, [row(Arm::Control, &self.control), row(Arm::Treatment, &self.treatment)])
    }
}
