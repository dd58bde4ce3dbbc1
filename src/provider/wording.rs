//! What providers state only in the words of an error. All text here is in lower case.

use std::sync::LazyLock;

use regex::Regex;

pub(super) fn mentions(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

/// The whole number that follows `lead`, with or without commas.
pub(super) fn number_after(words: &str, lead: &str) -> Option<u64> {
    words.split(lead).skip(1).find_map(|rest| {
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
        digits.replace(',', "").parse().ok()
    })
}

/// The whole number before the last `unit` that has one, since a limit follows the size that broke it.
pub(super) fn number_before(words: &str, unit: &str) -> Option<u64> {
    words.rmatch_indices(unit).find_map(|(at, _)| {
        let digits =
            words[..at].trim_end().rsplit(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').next()?;
        digits.replace(',', "").parse().ok()
    })
}

/// In seconds, from "try again in 1m3.5s" or "retry after 7 seconds".
pub(super) fn stated_wait(words: &str) -> Option<f64> {
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^ ?([0-9]+(?:\.[0-9]+)?) ?(ms|milliseconds?|hours?|h|minutes?|mins?|m|seconds?|secs?|s)")
            .expect("the pattern is valid")
    });
    let leads = ["try again in", "try again after", "retry in", "retry after", "please wait"];
    leads.iter().find_map(|lead| {
        let mut rest = words.split_once(lead)?.1;
        let mut total = None;
        while let Some(found) = AMOUNT.captures(rest) {
            let unit = match &found[2] {
                "ms" | "millisecond" | "milliseconds" => 0.001,
                "h" | "hour" | "hours" => 3600.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                _ => 1.0,
            };
            *total.get_or_insert(0.0) += found[1].parse::<f64>().ok()? * unit;
            rest = &rest[found[0].len()..];
        }
        total
    })
}
