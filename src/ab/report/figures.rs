//! The figures in which two arms are compared.

use fastrand::Rng;
use serde::Serialize;

use crate::ab::run::{Arm, Run};
use crate::ab::stats;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CostUnit {
    Usd,
    Tokens,
}

#[derive(Serialize)]
pub struct Estimate {
    pub difference: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

/// How a figure is written.
#[derive(Clone, Copy, PartialEq)]
pub enum FigureKind {
    Share,
    Count,
    Cost(CostUnit),
}

type OfRun = fn(&Run) -> Option<f64>;

pub struct Figure {
    pub key: &'static str,
    pub label: &'static str,
    pub kind: FigureKind,
    of_run: OfRun,
    pub summary: Summary,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Summary {
    Mean,
    Median,
    PerSolved,
}

pub const FIGURES: [Figure; 13] = {
    use {FigureKind::*, Summary::*};
    const USD: FigureKind = Cost(CostUnit::Usd);
    const TOKENS: FigureKind = Cost(CostUnit::Tokens);
    const fn figure(
        key: &'static str,
        label: &'static str,
        kind: FigureKind,
        of_run: OfRun,
        summary: Summary,
    ) -> Figure {
        Figure { key, label, kind, of_run, summary }
    }
    let correct: OfRun = |run| Some(f64::from(u8::from(run.correct)));
    let input: OfRun = |run| Some(run.input_tokens as f64);
    let calls: OfRun = |run| Some(run.tool_calls as f64);
    let requests: OfRun = |run| Some(run.requests as f64);
    let cost: OfRun = |run| run.cost_usd;
    let tokens: OfRun = |run| Some(CostUnit::Tokens.of(run));
    [
        figure("share_correct", "correct", Share, correct, Mean),
        figure("mean_input_tokens", "input tokens, mean", Count, input, Mean),
        figure("median_input_tokens", "input tokens, median", Count, input, Median),
        figure("mean_tool_calls", "tool calls, mean", Count, calls, Mean),
        figure("median_tool_calls", "tool calls, median", Count, calls, Median),
        figure("mean_requests", "requests, mean", Count, requests, Mean),
        figure("median_requests", "requests, median", Count, requests, Median),
        figure("mean_cost_usd", "cost, mean", USD, cost, Mean),
        figure("median_cost_usd", "cost, median", USD, cost, Median),
        figure("cost_per_solved_usd", "cost per solved task", USD, cost, PerSolved),
        figure("mean_tokens", "all tokens, mean", TOKENS, tokens, Mean),
        figure("median_tokens", "all tokens, median", TOKENS, tokens, Median),
        figure("tokens_per_solved", "tokens per solved task", TOKENS, tokens, PerSolved),
    ]
};

pub type Pair<'a> = [&'a Run; 2];

impl CostUnit {
    pub fn key_of_mean(self) -> &'static str {
        match self {
            Self::Usd => "mean_cost_usd",
            Self::Tokens => "mean_tokens",
        }
    }

    pub fn of(self, run: &Run) -> f64 {
        match self {
            Self::Usd => run.cost_usd.unwrap_or_default(),
            Self::Tokens => run.input_tokens as f64 + run.output_tokens as f64,
        }
    }
}

impl Figure {
    pub fn of(&self, pairs: &[Pair], arm: Arm) -> Option<f64> {
        let runs = || pairs.iter().map(|pair| pair[arm as usize]);
        let values: Vec<f64> = runs().map(self.of_run).collect::<Option<_>>()?;
        match self.summary {
            Summary::Mean => stats::mean(&values),
            Summary::Median => stats::median(&values),
            Summary::PerSolved => {
                let solved = runs().filter(|run| run.correct).count();
                (solved > 0).then(|| values.iter().sum::<f64>() / solved as f64)
            }
        }
    }

    /// Each of `units` is resampled whole.
    pub fn estimate(&self, units: &[&[Pair]], seed: u64) -> Estimate {
        let difference = |units: &[&[Pair]]| {
            let pairs = units.concat();
            Some(self.of(&pairs, Arm::Treatment)? - self.of(&pairs, Arm::Control)?)
        };
        Estimate {
            difference: difference(units),
            interval: stats::interval(units, &mut Rng::with_seed(seed), difference),
        }
    }
}
