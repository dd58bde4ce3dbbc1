//! What finished experiments found, kept so that a setting can be shown with its evidence.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::disk::Lines;
use crate::message::ModelRef;
use crate::settings::Row;
use crate::steering::Measure;
use crate::text::{counted, one_line};

/// Of the treatment, against the control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Inconclusive,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// One line of `ab/verdicts.jsonl` in the data folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub key: String,
    pub model: ModelRef,
    pub control: String,
    pub treatment: String,
    pub scenario: String,
    pub pairs: usize,
    pub verdict: Verdict,
    pub time: Timestamp,
}

impl Evidence {
    pub fn save(&self, data: &Path) -> Result<()> {
        let path = file(data);
        (Lines::open(&path).and_then(|mut lines| lines.append(self)))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Verdicts(Vec<Evidence>);

impl Verdicts {
    /// Reads what it can: a missing file or a damaged line is only a verdict less.
    pub fn load(data: &Path) -> Self {
        Self(Lines::read(&file(data)))
    }

    pub fn latest(&self, key: &str, model: Option<&ModelRef>) -> Option<&Evidence> {
        self.0.iter().rfind(|found| found.key == key && Some(&found.model) == model)
    }

    /// The latest verdict on a setting for this model, or else the command that would get one.
    pub fn describe(&self, key: &str, model: Option<&ModelRef>) -> String {
        let Some(found) = self.latest(key, model) else {
            return format!("not measured: {}", command(key));
        };
        let Evidence { verdict, treatment, control, scenario, pairs, time, .. } = found;
        let (pairs, day) = (counted(*pairs, "pair"), time.strftime("%Y-%m-%d"));
        one_line(&format!("{verdict}: {treatment} against {control} ({scenario}, {pairs}, {day})"), 200)
    }
}

/// A setting that is no switch is tried with the last of its choices.
fn command(key: &str) -> String {
    let scenario = match Measure::named(key) {
        Some(measure) => measure.scenario,
        None if key == "mcp_exposure" => "mcp-fanout",
        None => "TASKS",
    };
    let choices = Row::named(key).map_or(&[][..], |row| row.choices);
    let value = choices.last().filter(|_| !choices.contains(&"true"));
    let value = value.map(|value| format!("={}", value.trim_matches('"'))).unwrap_or_default();
    let key = shlex::try_quote(key).unwrap_or_default();
    format!("tiller ab -s {scenario} --flag {key}{value}")
}

fn file(data: &Path) -> PathBuf {
    data.join("ab/verdicts.jsonl")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_latest_verdict_for_the_model_is_shown_or_else_the_command() -> Result<()> {
        let data = tempfile::tempdir()?;
        fs::create_dir(data.path().join("ab"))?;
        fs::write(file(data.path()), "{\"torn")?;
        let model = |name: &str| ModelRef { provider: "local".into(), name: name.into() };
        for (name, verdict) in [("a", Verdict::Worse), ("a", Verdict::Better), ("b", Verdict::Inconclusive)] {
            let evidence = Evidence {
                key: "code_mode_rubric".into(),
                model: model(name),
                control: "false".into(),
                treatment: "true".into(),
                scenario: "small".into(),
                pairs: 8,
                verdict,
                time: Timestamp::UNIX_EPOCH,
            };
            evidence.save(data.path())?;
        }
        let shown = |name| Verdicts::load(data.path()).describe("code_mode_rubric", Some(&model(name)));
        assert_eq!(shown("a"), "better: true against false (small, 8 pairs, 1970-01-01)");
        assert_eq!(shown("c"), "not measured: tiller ab -s fanout --flag code_mode_rubric");
        Ok(())
    }
}
