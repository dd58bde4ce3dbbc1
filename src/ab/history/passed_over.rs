//! Why commits made no scenario, summed up.

use std::cmp::Reverse;
use std::fmt;

use super::commit::Commit;
use crate::text::{counted, failure_lines, one_line};

const FAILURE_LINES: usize = 12;

pub(super) enum Reason {
    NoParent,
    Merge,
    NoMessage,
    NoTests,
    OnlyTests,
    Unreadable(anyhow::Error),
    /// With what it printed.
    SetupFails(String),
    FailsWithIt(String),
    PassesWithoutIt,
}

impl Reason {
    /// Of the command that failed.
    pub fn output(&self) -> Option<&str> {
        match self {
            Self::SetupFails(output) | Self::FailsWithIt(output) => Some(output),
            _ => None,
        }
    }

    pub fn was_run(&self) -> bool {
        self.output().is_some() || matches!(self, Self::PassesWithoutIt)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoParent => "it has no parent here",
            Self::Merge => "it is a merge",
            Self::NoMessage => "it has no message",
            Self::NoTests => "it changes no tests",
            Self::OnlyTests => "it changes only tests",
            Self::Unreadable(error) => return f.write_str(&one_line(&format!("{error:#}"), 200)),
            Self::SetupFails(_) => "the set-up command fails",
            Self::FailsWithIt(_) => "the tests fail with all of it",
            Self::PassesWithoutIt => "its tests pass without the rest of it",
        })
    }
}

/// Each list is in the order of the commits, the newest first.
#[derive(Default)]
pub(super) struct PassedOver {
    reasons: Vec<(String, usize)>,
    failures: Vec<TestFailure>,
}

struct TestFailure {
    commit: String,
    lines: Vec<String>,
    /// The first line that names the failure, without the times and counts that differ from run to run.
    kind: String,
}

impl PassedOver {
    pub fn add(&mut self, commit: &Commit, reason: &Reason) {
        let words = reason.to_string();
        match self.reasons.iter_mut().find(|(known, _)| *known == words) {
            Some((_, count)) => *count += 1,
            None => self.reasons.push((words, 1)),
        }
        if let Some(output) = reason.output() {
            let printed = Vec::from_iter(output.lines());
            let kind = failure_lines(&printed, 2).concat().replace(|c: char| c.is_ascii_digit(), "");
            let lines = failure_lines(&printed, FAILURE_LINES).into_iter().map(|line| one_line(line, 300));
            self.failures.push(TestFailure {
                commit: commit.short_id().to_owned(),
                lines: lines.collect(),
                kind,
            });
        }
    }

    pub fn count(&self) -> usize {
        self.reasons.iter().map(|(_, count)| count).sum()
    }

    /// One that many commits share lies in the commands or the machine, and mending it wins them all.
    pub fn commonest_failure(&self) -> Option<String> {
        let alike = |one: &TestFailure| self.failures.iter().filter(|other| other.kind == one.kind).count();
        let failure = self.failures.iter().min_by_key(|one| Reverse(alike(one)))?;
        let others = match alike(failure) - 1 {
            0 => String::new(),
            more => format!(", and {} alike", counted(more, "more commit")),
        };
        Some(format!("how {} fails{others}:\n  {}", failure.commit, failure.lines.join("\n  ")))
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.reasons.is_empty() {
            writeln!(f, "\nPassed over {}:", counted(self.count(), "commit"))?;
        }
        let mut reasons = Vec::from_iter(&self.reasons);
        reasons.sort_by_key(|(_, count)| Reverse(*count));
        reasons.into_iter().try_for_each(|(reason, count)| writeln!(f, "{count:>6}  {reason}"))
    }
}
