//! One cap for the runs of an experiment, which are processes of their own: a file that each changes under a lock.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Room, Spend};

/// In the experiment's folder, and as a link to that in each run's data folder.
const FILE: &str = "spending.json";

pub struct SharedCap(PathBuf);

#[derive(Serialize, Deserialize)]
struct AllRuns {
    cap_usd: f64,
    /// By a run's session.
    runs: HashMap<String, Spend>,
}

impl SharedCap {
    pub fn create(folder: &Path, cap_usd: f64) -> Result<Self> {
        let path = folder.join(FILE);
        let text = serde_json::to_string(&AllRuns { cap_usd, runs: HashMap::new() })?;
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path))
    }

    /// Puts every session that is started with this data folder under the cap.
    pub fn extend_to(&self, data: &Path) -> Result<()> {
        Ok(symlink(&self.0, data.join(FILE))?)
    }

    pub(super) fn of_run(data: &Path) -> Option<Self> {
        Some(data.join(FILE)).filter(|link| link.is_symlink()).map(Self)
    }

    pub fn is_reached(&self) -> Result<bool> {
        self.change(|spending| spending.room() == Room::None)
    }

    /// For a run that has ended. A request that it left in flight is taken to have cost its estimate.
    pub fn settle(&self, session: &str) -> Result<()> {
        self.change(|spending| {
            if let Some(spend) = spending.runs.get_mut(session) {
                spend.billed_usd += std::mem::take(&mut spend.in_flight_usd);
            }
        })
    }

    /// Counts `usd` more as in flight, if there is room.
    pub(super) fn reserve(&self, session: &str, spend: Spend, usd: f64) -> Result<Room> {
        self.change(|spending| {
            spending.runs.insert(session.to_owned(), spend);
            let room = spending.room();
            if room == Room::Enough {
                let in_flight_usd = spend.in_flight_usd + usd;
                spending.runs.insert(session.to_owned(), Spend { in_flight_usd, ..spend });
            }
            room
        })
    }

    pub(super) fn report(&self, session: &str, spend: Spend) -> Result<()> {
        self.change(|spending| _ = spending.runs.insert(session.to_owned(), spend))
    }

    fn change<T>(&self, change: impl FnOnce(&mut AllRuns) -> T) -> Result<T> {
        let under_lock = || {
            let mut file = File::options().read(true).write(true).open(&self.0)?;
            file.lock()?;
            let mut old = String::new();
            file.read_to_string(&mut old)?;
            let mut spending = serde_json::from_str(&old)?;
            let outcome = change(&mut spending);
            // Padded, so that one write replaces all of it and a kill cannot come between two.
            let mut new = serde_json::to_vec(&spending)?;
            new.resize(new.len().max(old.len()), b' ');
            file.rewind()?;
            file.write_all(&new)?;
            anyhow::Ok(outcome)
        };
        under_lock().with_context(|| format!("cannot keep the experiment's spending in {}", self.0.display()))
    }
}

impl AllRuns {
    fn room(&self) -> Room {
        let sum = |part: fn(&Spend) -> f64| self.runs.values().map(part).sum();
        let all =
            Spend { billed_usd: sum(|run| run.billed_usd), in_flight_usd: sum(|run| run.in_flight_usd) };
        all.room_under(self.cap_usd)
    }
}
