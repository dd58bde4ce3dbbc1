//! What became of each file that was found, down to the key: used, waiting for trust, or not supported.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::places::Places;
use super::trust::Claim;
use crate::text::some_of;

/// How many names the line at the start gives for each kind.
const MOST_NAMES: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub findings: Vec<Finding>,
    /// What counts only once the user trusts it.
    pub claims: Vec<Claim>,
    /// What was skipped because it is broken, and why. It stops nothing.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub file: PathBuf,
    pub item: String,
    pub is_used: bool,
}

impl Finding {
    /// A hash, since an item may quote a secret.
    fn fingerprint(&self) -> String {
        blake3::hash(format!("{}\0{}", self.file.display(), self.item).as_bytes()).to_hex().to_string()
    }
}

impl Survey {
    pub fn used(&mut self, file: &Path, item: impl Into<String>) {
        self.findings.push(Finding { file: file.to_owned(), item: item.into(), is_used: true });
    }

    pub fn unsupported(&mut self, file: &Path, item: impl Into<String>) {
        self.findings.push(Finding { file: file.to_owned(), item: item.into(), is_used: false });
    }

    pub fn extend(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.claims.extend(other.claims);
        self.faults.extend(other.faults);
    }

    /// The remarks, without what is not supported and has been said before. That stays in `tiller doctor`.
    pub fn news(&self, places: &Places) -> Vec<String> {
        let findings = self.findings.iter().filter(|finding| !finding.is_used);
        let mut news = Self { findings: findings.cloned().collect(), ..self.clone() };
        if news.findings.is_empty() {
            return news.remarks(places);
        }
        let file = places.data.join("told");
        let told = fs::read_to_string(&file).unwrap_or_default();
        let told: HashSet<&str> = told.lines().collect();
        news.findings.retain(|finding| !told.contains(&*finding.fingerprint()));
        let lines: String = news.findings.iter().map(|finding| finding.fingerprint() + "\n").collect();
        // If this cannot be stored, it is said again.
        _ = fs::create_dir_all(&places.data)
            .and_then(|()| File::options().append(true).create(true).open(file)?.write_all(lines.as_bytes()));
        news.remarks(places)
    }

    /// One line on all that is left out, then one for each fault.
    pub fn remarks(&self, places: &Places) -> Vec<String> {
        let waiting = |is_users: bool, whose: &str| {
            let claims = self.claims.iter().filter(|claim| claim.is_users == is_users);
            Some(format!("{whose} {}", listed(claims.map(|claim| claim.assignment.key()))?))
        };
        let waiting = [waiting(false, "this project's"), waiting(true, "your other agents'")];
        let waiting = Vec::from_iter(waiting.into_iter().flatten()).join(" and ");
        let waiting = (!waiting.is_empty())
            .then(|| format!("ignoring {waiting} until you accept them with `tiller trust` or /trust"));

        let left_out = || self.findings.iter().filter(|finding| !finding.is_used);
        let files = listed(left_out().map(|finding| places.label(&finding.file)));
        let items = listed(left_out().map(|finding| finding.item.clone()));
        let unsupported = files
            .zip(items)
            .map(|(files, items)| format!("not supported in {files}: {items} (see `tiller doctor`)"));

        let line = Vec::from_iter(waiting.into_iter().chain(unsupported)).join("; ");
        Some(line).filter(|line| !line.is_empty()).into_iter().chain(self.faults.clone()).collect()
    }
}

fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let mut seen = HashSet::new();
    let names: Vec<_> = names.filter(|name| seen.insert(name.clone())).collect();
    (!names.is_empty()).then(|| some_of(&names, MOST_NAMES))
}
