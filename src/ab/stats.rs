//! The statistics of paired runs. Differences are always treatment minus control. The unit that is tested
//! and resampled is the pair where there is one task, and the task where there are several.

use std::cmp::Ordering;

use fastrand::Rng;

use crate::report::Verdict;

pub const ALPHA: f64 = 0.05;
/// With five units, the smallest two-sided p is 2/32.
pub const FEWEST_UNITS: usize = 6;
/// Beyond this many units, sign flips are sampled.
const MOST_EXACT: usize = 30;
const SAMPLED_FLIPS: u32 = 100_000;
const RESAMPLES: usize = 5000;
/// The normal quantiles for a two-sided test at 5% and for a power of 80%, added.
const Z_SUM: f64 = 1.96 + 0.8416;

/// The noise that estimates assume, as the deviation of the logarithm of a run's cost. Two runs of one
/// arm then differ by a factor of two or more one time in three.
pub const RUN_NOISE: f64 = 0.5;
/// Likewise, how much a setting's effect varies from task to task.
pub const TASK_NOISE: f64 = 0.2;

/// How the treatment differed from the control in one unit.
#[derive(Clone, Copy)]
pub struct Difference {
    /// What is tested.
    cost: f64,
    /// The plain difference in what was spent.
    spent: f64,
    /// In the number of correct runs.
    correct: f64,
}

/// What one arm's runs in a unit came to.
#[derive(Clone, Copy, Default)]
pub struct Score {
    pub cost: f64,
    pub correct: usize,
}

impl Difference {
    pub fn of_pair([control, treatment]: [Score; 2]) -> Self {
        let spent = treatment.cost - control.cost;
        Self { cost: spent, spent, correct: treatment.correct as f64 - control.correct as f64 }
    }

    /// Its cost is relative, or the few largest tasks would decide alone.
    pub fn of_task(scores: [Score; 2]) -> Self {
        let (plain, both) = (Self::of_pair(scores), scores[0].cost + scores[1].cost);
        Self { cost: if both > 0.0 { plain.spent / both } else { 0.0 }, ..plain }
    }
}

pub struct TestResults {
    pub cost_p: f64,
    pub correct_p: f64,
    pub verdict: Verdict,
}

pub fn test(units: &[Difference], rng: &mut Rng) -> TestResults {
    let costs: Vec<_> = units.iter().map(|unit| unit.cost).collect();
    let gains: Vec<_> = units.iter().map(|unit| unit.correct).filter(|gain| *gain != 0.0).collect();
    let cost_p = sign_flip(&costs, rng);
    // Where all are of one size, McNemar's is the same test, and stays exact however many there are.
    let correct_p = if gains.iter().all(|gain| gain.abs() == 1.0) {
        let gained = gains.iter().filter(|gain| **gain > 0.0).count();
        mcnemar(gained, gains.len() - gained)
    } else {
        sign_flip(&gains, rng)
    };
    let sign = |of: fn(&Difference) -> f64| {
        units.iter().map(of).sum::<f64>().partial_cmp(&0.0).unwrap_or(Ordering::Equal)
    };
    // Most tasks being cheaper is no saving if the bill went up.
    let cost =
        Some(sign(|unit| unit.cost)).filter(|cost| cost_p <= ALPHA && *cost == sign(|unit| unit.spent));
    let verdict = match (sign(|unit| unit.correct), cost) {
        (Ordering::Greater, _) if correct_p <= ALPHA => Verdict::Better,
        (Ordering::Less, _) if correct_p <= ALPHA => Verdict::Worse,
        (Ordering::Greater | Ordering::Equal, Some(Ordering::Less)) => Verdict::Better,
        (Ordering::Less | Ordering::Equal, Some(Ordering::Greater)) => Verdict::Worse,
        _ => Verdict::Inconclusive,
    };
    TestResults { cost_p, correct_p, verdict }
}

/// The share of the cost whose saving would be found about four times in five, given the assumed noise and runs
/// that are all correct. `None` if there can be no verdict.
pub fn detectable_saving(tasks: usize, rounds: usize) -> Option<f64> {
    let of_pair = 2.0 * RUN_NOISE.powi(2);
    let (units, variance) = match tasks {
        1 => (rounds, of_pair),
        _ => (tasks, of_pair / rounds as f64 + TASK_NOISE.powi(2)),
    };
    // Three units fewer make up for the normal approximation; the simulation checks that.
    (units >= FEWEST_UNITS).then(|| 1.0 - (-Z_SUM * (variance / (units as f64 - 3.0)).sqrt()).exp())
}

/// The share of all ways to flip the signs that give a sum at least as far from zero.
fn sign_flip(differences: &[f64], rng: &mut Rng) -> f64 {
    let rounding = 1e-9 * differences.iter().map(|one| one.abs()).sum::<f64>();
    let observed = differences.iter().sum::<f64>().abs() - rounding;
    if observed <= 0.0 {
        return 1.0;
    }
    if differences.len() > MOST_EXACT {
        let mut flipped = || differences.iter().map(|one| if rng.bool() { *one } else { -one }).sum::<f64>();
        let extreme = (0..SAMPLED_FLIPS).filter(|_| flipped().abs() >= observed).count();
        return (extreme + 1) as f64 / f64::from(SAMPLED_FLIPS + 1);
    }
    // Each half's sums are listed apart and matched by search, and the two tails are mirror images.
    let (left, right) = differences.split_at(differences.len() / 2);
    let (left, mut right) = (signed_sums(left), signed_sums(right));
    right.sort_unstable_by(f64::total_cmp);
    let above: usize = left.iter().map(|a| right.len() - right.partition_point(|b| a + b < observed)).sum();
    2.0 * above as f64 / (left.len() * right.len()) as f64
}

fn signed_sums(values: &[f64]) -> Vec<f64> {
    values
        .iter()
        .fold(vec![0.0], |sums, value| sums.iter().flat_map(|sum| [sum + value, sum - value]).collect())
}

/// The exact test on the pairs in which only one run was correct.
fn mcnemar(gained: usize, lost: usize) -> f64 {
    let n = (gained + lost) as f64;
    // In logarithms, since 2^-n underflows for a large experiment.
    let terms = (0..=gained.min(lost)).scan(-n * std::f64::consts::LN_2, |log, k| {
        let term = log.exp();
        *log += ((n - k as f64) / (k as f64 + 1.0)).ln();
        Some(term)
    });
    (2.0 * terms.sum::<f64>()).min(1.0)
}

/// The units with which an effect as large as the one seen would be found four times in five.
pub fn units_needed(units: &[Difference]) -> Option<usize> {
    let needed = |values: Vec<f64>| {
        let mean = mean(&values)?;
        let variance =
            values.iter().map(|one| (one - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0);
        // Two more make up for the normal approximation in small samples.
        Some(Z_SUM.powi(2) * variance / mean.powi(2) + 2.0).filter(|n| *n < 1e6).map(|n| n.ceil() as usize)
    };
    let for_cost = needed(units.iter().map(|unit| unit.cost).collect());
    let for_correct = needed(units.iter().map(|unit| unit.correct).collect());
    // Where cost and correctness point opposite ways, only correctness can decide.
    let sum = |of: fn(&Difference) -> f64| units.iter().map(of).sum::<f64>();
    let at_odds = sum(|unit| unit.cost) * sum(|unit| unit.correct) > 0.0;
    let fewest = for_cost.filter(|_| !at_odds).into_iter().chain(for_correct).min()?;
    Some(fewest.max(FEWEST_UNITS).max(units.len() + 1))
}

/// The 95% percentile interval of a statistic over resampled units. `None` with a single unit, or
/// if the statistic is undefined too often for both ends to be known.
pub fn interval<T: Copy>(
    units: &[T],
    rng: &mut Rng,
    statistic: impl Fn(&[T]) -> Option<f64>,
) -> Option<[f64; 2]> {
    if units.len() < 2 {
        return None;
    }
    let mut resample =
        || statistic(&units.iter().map(|_| units[rng.usize(..units.len())]).collect::<Vec<_>>());
    let mut values: Vec<_> = (0..RESAMPLES).filter_map(|_| resample()).collect();
    values.sort_by(f64::total_cmp);
    // An undefined value could lie at either end.
    let tail = (RESAMPLES / 40).checked_sub(RESAMPLES - values.len())?;
    Some([values[tail], values[values.len() - 1 - tail]])
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    mean(sorted.get(sorted.len().checked_sub(1)? / 2..=sorted.len() / 2)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(pairs: &[(usize, f64, Ordering)]) -> Verdict {
        let pairs = pairs.iter().flat_map(|&(times, cost, correct)| {
            vec![Difference { cost, spent: cost, correct: f64::from(correct as i8) }; times]
        });
        test(&pairs.collect::<Vec<_>>(), &mut Rng::with_seed(1)).verdict
    }

    #[test]
    fn the_exact_tests_match_counting_by_hand() {
        let rng = &mut Rng::with_seed(1);
        assert_eq!(sign_flip(&[1.0, 2.0, 3.0], rng), 2.0 / 8.0);
        assert_eq!(sign_flip(&[0.1, 0.2, -0.1, 0.4], rng), 6.0 / 16.0);
        assert_eq!(
            [sign_flip(&[], rng), sign_flip(&[0.0; 9], rng), mcnemar(0, 0), mcnemar(700, 700)],
            [1.0; 4]
        );
        assert!((mcnemar(1, 9) - 22.0 / 1024.0).abs() < 1e-12);
    }

    #[test]
    fn sampled_flips_agree_with_the_binomial() {
        let signs: Vec<_> = (0..40).map(|n| if n < 14 { -1.0 } else { 1.0 }).collect();
        assert!((sign_flip(&signs, &mut Rng::with_seed(1)) - mcnemar(14, 26)).abs() < 0.005);
    }

    #[test]
    fn a_verdict_takes_six_pairs_and_puts_correctness_first() {
        use Ordering::{Equal, Greater, Less};
        assert_eq!(verdict(&[(5, -1.0, Greater)]), Verdict::Inconclusive);
        assert_eq!(verdict(&[(6, -1.0, Equal)]), Verdict::Better);
        assert_eq!(verdict(&[(6, 1.0, Equal)]), Verdict::Worse);
        assert_eq!(verdict(&[(6, 1.0, Greater)]), Verdict::Better);
        assert_eq!(verdict(&[(6, -1.0, Less)]), Verdict::Worse);
        assert_eq!(verdict(&[(9, -1.0, Equal), (1, -1.0, Less)]), Verdict::Inconclusive);
        assert_eq!(verdict(&[(9, 1.0, Equal), (1, 1.0, Greater)]), Verdict::Inconclusive);
    }

    #[test]
    fn a_smaller_effect_needs_more_pairs() {
        let needed = |costs: &[f64]| {
            units_needed(&Vec::from_iter(costs.iter().map(|&cost| Difference {
                cost,
                spent: cost,
                correct: 0.0,
            })))
        };
        assert_eq!(
            [needed(&[-5.0, -5.0]), needed(&[-3.0, 1.0]), needed(&[-1.0, 1.0]), needed(&[1.0])],
            [Some(6), Some(65), None, None]
        );
    }

    #[test]
    fn an_interval_spans_about_two_standard_errors() {
        let values: Vec<_> = (0..100).map(|n| f64::from(n % 2)).collect();
        let [low, high] = interval(&values, &mut Rng::with_seed(1), mean).unwrap();
        assert!((low - 0.4).abs() < 0.015 && (high - 0.6).abs() < 0.015, "{low} {high}");
        assert_eq!(
            interval(&[0.0, 1.0], &mut Rng::with_seed(1), |two| mean(two).filter(|mean| *mean > 0.0)),
            None
        );
        assert_eq!(
            [median(&[3.0, 1.0, 9.0]), median(&[1.0, 2.0]), median(&[])],
            [Some(3.0), Some(1.5), None]
        );
    }

    #[test]
    fn each_task_weighs_the_same_but_a_higher_bill_is_no_saving() {
        let verdict = |costs: &[(usize, f64, f64)]| {
            let task = |control, treatment| {
                Difference::of_task([control, treatment].map(|cost| Score { cost, correct: 1 }))
            };
            let tasks =
                costs.iter().flat_map(|&(times, control, treatment)| vec![task(control, treatment); times]);
            test(&Vec::from_iter(tasks), &mut Rng::with_seed(1)).verdict
        };
        assert_eq!(verdict(&[(12, 2.0, 1.0), (1, 100.0, 110.0)]), Verdict::Better);
        assert_eq!(verdict(&[(12, 2.0, 1.0), (1, 100.0, 120.0)]), Verdict::Inconclusive);
    }
}
