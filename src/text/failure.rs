//! Picks the lines of a failed command's output that name the failure.

use std::sync::LazyLock;

use regex::Regex;

/// How test runners, compilers and shells report one.
static NAMES_A_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let at_start = r"^\s*(?:(?:--- )?FAIL|ERROR|[Ee]rror[:\[ ]|fatal|panic|not ok|E   |✗|✘|×|●)";
    let within = r"(?:Error|Exception): |: (?:fatal )?error[: ]|panicked at|FAILED|not found$|No such file";
    Regex::new(&format!("{at_start}|{within}")).expect("the pattern is valid")
});

/// At most `limit` of the lines, in order: the first that name a failure, and the last, which sums up. Where
/// none names one, the last lines.
pub fn failure_lines<'a>(printed: &[&'a str], limit: usize) -> Vec<&'a str> {
    // Rules and carets say nothing without their neighbours.
    let mut lines =
        Vec::from_iter(printed.iter().copied().filter(|line| line.contains(char::is_alphanumeric)));
    if lines.len() <= limit + 1 {
        return lines;
    }
    let names_one = |at: usize| NAMES_A_FAILURE.is_match(lines[at]);
    // Rust gives a panic's message and an error's place on the next line.
    let goes_on = |at: usize| {
        at > 0
            && (lines[at - 1].ends_with(':') || lines[at].trim_start().starts_with("--> "))
            && names_one(at - 1)
    };
    let last = lines.len() - 1;
    let named = (0..last).filter(|at| names_one(*at) || goes_on(*at)).take(limit.saturating_sub(1));
    let named = Vec::from_iter(named.map(|at| lines[at]));
    if named.is_empty() { lines.split_off(lines.len() - limit) } else { [named, vec![lines[last]]].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn previewed(output: &str) -> Vec<String> {
        let padded = format!("{}{output}", "test_error_handling ... ok\n".repeat(9));
        failure_lines(&Vec::from_iter(padded.lines()), 4).into_iter().map(str::to_owned).collect()
    }

    #[test]
    fn the_failure_is_named_and_rules_are_skipped() {
        let unittest = "=====\nFAIL: test_cap\n-----\nTraceback:\n  f()\n  ^^^\nAssertionError: 3 != 2\n-----\nRan 9\nFAILED (failures=1)";
        assert_eq!(previewed(unittest), ["FAIL: test_cap", "AssertionError: 3 != 2", "FAILED (failures=1)"]);
        let rustc =
            "error[E0308]: mismatched types\n --> a.rs:1:2\n  |\n1 | x\n  | ^\nerror: could not compile";
        assert_eq!(
            previewed(rustc),
            ["error[E0308]: mismatched types", " --> a.rs:1:2", "error: could not compile"]
        );
    }

    #[test]
    fn without_such_a_line_the_end_shows() {
        assert_eq!(previewed("a\nb\n---\nc\nd"), ["a", "b", "c", "d"]);
    }
}
