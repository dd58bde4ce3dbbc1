//! The report for a terminal, and in Markdown.

use super::figures::{CostUnit, FIGURES, Figure, FigureKind, Summary};
use super::{ArmFigures, ArmReport, Comparison, TaskReport};
use crate::ab::run::{Arm, Run};
use crate::report::{Paper, bar};
use crate::text::{Table, count, counted, dollars, escape_markdown, money, one_line, shorten};

const NAME_WIDTH: usize = 34;
const BAR_WIDTH: usize = 32;

impl FigureKind {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.0}%", 100.0 * value),
            Self::Cost(CostUnit::Usd) => dollars(value),
            Self::Count | Self::Cost(CostUnit::Tokens) if value < 100.0 => format!("{value:.1}"),
            Self::Count | Self::Cost(CostUnit::Tokens) => count(value.round() as u64),
        }
    }

    fn signed(self, value: f64) -> String {
        format!("{}{}", if value < 0.0 { "-" } else { "+" }, self.show(value.abs()))
    }
}

impl Comparison<'_> {
    pub fn printed(&self, paper: Paper) -> String {
        let verdict = paper.bold(&self.verdict_sentence());
        let mut parts = vec![format!("{verdict}\n{}", self.small_print().join("\n")), self.plan.title()];
        if self.has_pairs() {
            let (title, arms) = self.per_solved();
            let bars = arms.map(|(name, share, words)| vec![name.to_owned(), bar(share, BAR_WIDTH), words]);
            parts.push(paper.table(title, &Table::new(&["", "", ""]).with(bars)));
            // Among tasks of different sizes, a plot of all runs would show little else.
            let spread = self.tasks_table().map_or_else(|| self.plot(), |table| table.plain(""));
            parts.extend([self.figures_table().plain(""), spread, self.runs_table().plain("")]);
        }
        parts.extend([paper.table("Not counted", &self.excluded_table()), paper.faint(&self.footer())]);
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let verdict = format!("**{}**", escape_markdown(&self.verdict_sentence()));
        let mut parts = vec![verdict, escape_markdown(&self.plan.title()), self.figures_table().markdown()];
        parts.extend(self.tasks_table().map(|table| table.markdown()));
        if !self.excluded.is_empty() {
            parts.push(format!("Not counted: {}.", counted(self.excluded.len(), "run")));
        }
        parts.extend(self.small_print().iter().map(|line| escape_markdown(&line.replace('`', ""))));
        parts.join("\n\n")
    }

    pub(super) fn footer(&self) -> String {
        let spent = self.spent_usd.map(|usd| format!(" It cost {} in all.", money(usd))).unwrap_or_default();
        format!("Experiment {}.{spent} `tiller inspect SESSION` opens any run.", self.id)
    }

    /// As headings of columns of numbers.
    fn arm_headings(&self) -> [String; 2] {
        Arm::BOTH.map(|arm| format!(">{}", self.plan.arm_name(arm)))
    }

    pub(super) fn figures_table(&self) -> Table {
        let shown = FIGURES
            .iter()
            .filter(|figure| !matches!(figure.kind, FigureKind::Cost(unit) if unit != self.cost_unit));
        let fired = self.control.sums.fired.zip(self.treatment.sums.fired).map(|(control, treatment)| {
            let cells =
                ["times the measure fired".to_owned(), count(control as u64), count(treatment as u64)];
            cells.into_iter().chain([String::new(), String::new()]).collect()
        });
        let [off, on] = self.arm_headings();
        Table::new(&["", &off, &on, ">difference", ">95% interval"])
            .with(shown.map(|figure| self.row(figure)).chain(fired))
    }

    fn row(&self, figure: &Figure) -> Vec<String> {
        let (kind, change) = (figure.kind, &self.differences[figure.key]);
        let cell = |side: &ArmReport| match side.sums.figures[figure.key] {
            _ if kind == FigureKind::Share => format!("{} of {}", side.sums.correct, side.runs.len()),
            None if figure.summary == Summary::PerSolved => "none solved".to_owned(),
            value => value.map(|value| kind.show(value)).unwrap_or_default(),
        };
        let base =
            self.control.sums.figures[figure.key].filter(|base| *base > 0.0 && kind != FigureKind::Share);
        let difference = change.difference.map(|difference| {
            let relative = base.map(|base| format!(" ({:+.0}%)", 100.0 * difference / base));
            kind.signed(difference) + &relative.unwrap_or_default()
        });
        let interval =
            change.interval.map(|[low, high]| format!("{} to {}", kind.signed(low), kind.signed(high)));
        let [difference, interval] = [difference, interval].map(|cell| cell.unwrap_or("-".to_owned()));
        vec![figure.label.to_owned(), cell(&self.control), cell(&self.treatment), difference, interval]
    }

    pub(super) fn tasks_table(&self) -> Option<Table> {
        let key = self.cost_unit.key_of_mean();
        let row = |task: &TaskReport| {
            let cell = |side: &ArmFigures| match side.figures[key] {
                Some(cost) => {
                    format!(
                        "{}, {} of {}",
                        FigureKind::Cost(self.cost_unit).show(cost),
                        side.correct,
                        task.pairs.len()
                    )
                }
                None => "-".to_owned(),
            };
            let change = match (task.control.figures[key], task.treatment.figures[key]) {
                (Some(control), Some(treatment)) if control > 0.0 => {
                    format!("{:+.0}%", 100.0 * (treatment / control - 1.0))
                }
                _ => "-".to_owned(),
            };
            vec![shorten(task.name, NAME_WIDTH), cell(&task.control), cell(&task.treatment), change]
        };
        let [off, on] = self.arm_headings();
        let headings = ["scenario: mean cost, correct", &off, &on, ">cost"];
        self.plan.has_several_tasks().then(|| Table::new(&headings).with(self.scenarios.iter().map(row)))
    }

    fn runs_table(&self) -> Table {
        let cells = |run: &Run| {
            let cost = FigureKind::Cost(self.cost_unit).show(self.cost_unit.of(run));
            [one_line(&run.session_id, 40), format!("{} {cost}", super::plot::mark(run))]
        };
        let rows = self.control.runs.iter().zip(&self.treatment.runs).map(|(control, treatment)| {
            [self.pair_label(control)].into_iter().chain(cells(control)).chain(cells(treatment)).collect()
        });
        let [off, on] = Arm::BOTH.map(|arm| format!("session, {}", self.plan.arm_name(arm)));
        Table::new(&["pair", &off, "", &on, ""]).with(rows)
    }

    pub(super) fn pair_label(&self, run: &Run) -> String {
        if self.plan.has_several_tasks() {
            format!("{} {}", run.pair, shorten(self.plan.task_name(run.pair), 8))
        } else {
            run.pair.to_string()
        }
    }

    pub(super) fn excluded_table(&self) -> Table {
        Table::new(&["pair", "arm", "session", "why"]).with(self.excluded.iter().map(|run| {
            let why = match &run.reason {
                _ if run.counts() => "its partner is missing".to_owned(),
                Some(reason) => format!("{}: {reason}", run.outcome()),
                None => run.outcome().to_owned(),
            };
            vec![
                self.pair_label(run),
                self.plan.arm_name(run.arm).to_owned(),
                one_line(&run.session_id, 40),
                one_line(&why, 100),
            ]
        }))
    }
}
