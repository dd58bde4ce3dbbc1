//! How amounts are written and drawn: one unit for a bill, and one scale for a chart or a column.

use crate::accounting::{Amount, BillPart, Shares};
use crate::text::{compact_count, money};

/// Tokens stand in for money where nothing has a price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    Money,
    #[default]
    Tokens,
}

impl Unit {
    pub fn of_bill(total: Amount) -> Self {
        if total.usd > 0.0 { Self::Money } else { Self::Tokens }
    }

    pub fn value(self, amount: Amount) -> f64 {
        match self {
            Self::Money => amount.usd,
            Self::Tokens => amount.tokens,
        }
    }

    /// For a figure that stands alone.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Money => money(value),
            Self::Tokens => compact_count(value.round() as u64),
        }
    }

    /// For a sentence.
    pub fn spell(self, amount: Amount) -> String {
        self.show(self.value(amount)) + if self == Self::Tokens { " tokens" } else { "" }
    }

    pub fn scale(self, amounts: impl IntoIterator<Item = Amount>) -> Scale {
        Scale { unit: self, largest: amounts.into_iter().map(|one| self.value(one)).fold(0.0, f64::max) }
    }

    /// Whole percentages that make 100, in the order of the parts.
    pub fn percentages(self, shares: &Shares) -> Vec<String> {
        let values = Vec::from_iter(shares.parts().map(|(_, amount)| self.value(amount)));
        let percentages = values.iter().zip(share_out(100, &values));
        let show = |(value, share): (&f64, usize)| match share {
            0 if *value > 0.0 => "<1%".to_owned(),
            share => format!("{share}%"),
        };
        percentages.map(show).collect()
    }

    /// The parts that cost anything, largest first, with their percentages.
    pub fn largest(self, shares: &Shares) -> Vec<(BillPart, String)> {
        let mut parts = Vec::from_iter(shares.parts().zip(self.percentages(shares)));
        parts.retain(|((_, amount), _)| self.value(*amount) > 0.0);
        parts.sort_by(|((_, a), _), ((_, b), _)| b.compare(a));
        parts.into_iter().map(|((part, _), share)| (part, share)).collect()
    }
}

/// Gives out `count` whole things in proportion to the weights, each to whoever is furthest below their share.
pub fn share_out(count: usize, weights: &[f64]) -> Vec<usize> {
    let sum: f64 = weights.iter().sum();
    let mut given = vec![0; weights.len()];
    let lack = |at: usize, given: &[usize]| weights[at] / sum * count as f64 - given[at] as f64;
    for _ in 0..if sum > 0.0 { count } else { 0 } {
        if let Some(neediest) = (0..given.len()).max_by(|a, b| lack(*a, &given).total_cmp(&lack(*b, &given)))
        {
            given[neediest] += 1;
        }
    }
    given
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub unit: Unit,
    largest: f64,
}

impl Scale {
    /// Of the largest amount.
    pub fn share(self, amount: Amount) -> f64 {
        if self.largest > 0.0 { self.unit.value(amount) / self.largest } else { 0.0 }
    }

    /// For a column, all of whose figures have one unit and precision.
    pub fn show(self, amount: Amount) -> String {
        let (value, cents) = (self.unit.value(amount), amount.usd * 100.0);
        match (self.unit, self.largest) {
            _ if value <= 0.0 => "–".to_owned(),
            (Unit::Tokens, _) => self.unit.show(value),
            (Unit::Money, 0.5..) if cents < 0.5 => "<$0.01".to_owned(),
            (Unit::Money, 0.5..) => format!("${value:.2}"),
            (Unit::Money, 0.01..) if cents < 0.05 => "<0.1¢".to_owned(),
            (Unit::Money, 0.01..) => format!("{cents:.1}¢"),
            (Unit::Money, _) if cents < 0.005 => "<0.01¢".to_owned(),
            (Unit::Money, _) => format!("{cents:.2}¢"),
        }
    }

    /// The same for the screen's columns, which have room for six characters.
    pub fn short(self, amount: Amount) -> String {
        match (self.unit, amount.usd) {
            (Unit::Money, 99.995..) => format!("${:.0}", amount.usd),
            _ => self.show(amount),
        }
    }
}

/// A bar that fills `share` of `width` columns. Anything above zero shows.
pub fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.min(1.0) * (width * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_has_one_unit() {
        let column = |all: [f64; 3]| {
            let all = all.map(|usd| Amount { usd, tokens: 1.0 });
            all.map(|amount| Unit::Money.scale(all).show(amount))
        };
        assert_eq!(column([2.9, 0.069, 0.001]), ["$2.90", "$0.07", "<$0.01"]);
        assert_eq!(column([0.31, 0.069, 0.0]), ["31.0¢", "6.9¢", "–"]);
    }

    #[test]
    fn shares_make_the_whole() {
        assert_eq!(share_out(100, &[1.0, 1.0, 1.0]).iter().sum::<usize>(), 100);
        assert_eq!(share_out(4, &[0.0, 0.0]), [0, 0]);
    }
}
