//! A dot plot with one mark for every run.

use super::Comparison;
use super::figures::{CostUnit, FigureKind};
use crate::ab::run::{Arm, Run};

const WIDTH: usize = 60;

pub(super) fn mark(run: &Run) -> char {
    if run.correct { '●' } else { '×' }
}

impl Comparison<'_> {
    pub(super) fn plot(&self) -> String {
        let (unit, sides) = (self.cost_unit, [&self.control, &self.treatment]);
        let most = sides.iter().flat_map(|side| &side.runs).map(|run| unit.of(run)).fold(0.0, f64::max);
        let what = if unit == CostUnit::Usd { "Cost" } else { "Tokens" };
        let mut lines = vec![format!("{what} of each run (● correct, × not)")];
        for (arm, side) in Arm::BOTH.into_iter().zip(sides) {
            // Runs that fall on one column stack up, so that none hides another.
            let mut rows: Vec<[char; WIDTH]> = Vec::new();
            for run in &side.runs {
                let column = ((unit.of(run) / most * (WIDTH - 1) as f64).round() as usize).min(WIDTH - 1);
                let free = rows.iter().position(|row| row[column] == ' ').unwrap_or(rows.len());
                rows.resize(rows.len().max(free + 1), [' '; WIDTH]);
                rows[free][column] = mark(run);
            }
            for (at, row) in rows.iter().enumerate().rev() {
                let name = if at == 0 { self.plan.arm_name(arm) } else { "" };
                lines.push(format!("{name:9} │{}", String::from_iter(row).trim_end()));
            }
            lines.push(format!(
                "{:9} {}{}",
                "",
                if arm == Arm::Control { '├' } else { '└' },
                "─".repeat(WIDTH)
            ));
        }
        lines.push(format!("{:9}  0{:>2$}", "", FigureKind::Cost(unit).show(most), WIDTH - 1));
        lines.join("\n")
    }
}
