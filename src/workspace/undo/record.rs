//! What one turn changed, as it is stored.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::content_id::ContentId;
use super::state::{Author, COPY_LIMIT, Difference, Identity, Reason, State};
use super::store::Store;
use crate::session::EntryId;

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The message that began the turn.
    pub turn: EntryId,
    pub status: Status,
    /// git's HEAD before and after the turn, where that is known.
    pub head_before: Option<String>,
    pub head_after: Option<String>,
    /// The first format knew no folders. Those made since this time go with their last file.
    pub folders_since: Option<SystemTime>,
    /// What was not recorded, if anything.
    #[serde(default)]
    pub gap: Option<String>,
    /// Sorted by path.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Applied,
    /// An undo or a redo has begun and not ended. Either can go on from here.
    Partial,
    Undone,
}

impl Record {
    pub fn new(turn: EntryId, head_before: Option<String>) -> Self {
        let differences = Vec::new();
        Self {
            turn,
            status: Status::Applied,
            head_before,
            head_after: None,
            folders_since: None,
            gap: None,
            differences,
        }
    }

    pub fn parse(json: &[u8], store: &Store) -> serde_json::Result<Self> {
        serde_json::from_slice(json).or_else(|error| {
            serde_json::from_slice(json).map(|old: FirstFormat| old.upgrade(store)).or(Err(error))
        })
    }

    pub fn is_worth_undoing(&self) -> bool {
        self.gap.is_some() || self.differences.iter().any(|it| !it.taken_back && !it.is_incidental())
    }

    pub fn is_worth_redoing(&self) -> bool {
        self.differences
            .iter()
            .any(|it| !it.taken_back && !it.spared && !it.is_incidental() && !it.is_unknown())
    }

    pub fn contents(&self) -> impl Iterator<Item = (ContentId, u64)> {
        self.differences.iter().flat_map(|it| [it.before.content(), it.after.content()]).flatten()
    }

    /// Adds what a later call did.
    pub fn extend(&mut self, later: Vec<Difference>) {
        let mut by_path: BTreeMap<_, _> =
            self.differences.drain(..).map(|it| (it.path.clone(), it)).collect();
        for mut difference in later {
            // The turn's own change is kept apart from what came after it, so undo finds the file changed since.
            let is_own = |it: &Difference| it.by.is_the_turn() && !it.taken_back;
            let earlier = by_path.get(&difference.path).filter(|it| is_own(it));
            if earlier.is_some_and(|earlier| !is_own(&difference) || is_seen_again(earlier, &difference)) {
                continue;
            }
            let leads_on = |earlier: &Difference| {
                !earlier.taken_back
                    && is_own(earlier) == is_own(&difference)
                    && !matches!(difference.before, State::Skipped(Reason::History, _))
            };
            if let Some(earlier) = by_path.remove(&difference.path).filter(leads_on) {
                // A scan sees a file tool's change again.
                if earlier.after == difference.after || difference.by == Author::FileTool {
                    difference.by = earlier.by;
                }
                difference.is_ignored |= earlier.is_ignored;
                difference.is_longer_log &= earlier.is_longer_log;
                // A file tool can write a file that a scan skips, or one while a command runs.
                let follows = earlier.after.is_same(&difference.before)
                    || earlier.after.is_same(&difference.after)
                    || matches!(earlier.after, State::Skipped(Reason::NoRoom | Reason::Unreadable, _))
                    || matches!(
                        (&earlier.after, &difference.before),
                        (State::File { .. }, State::Skipped(..))
                    );
                difference.interleaved = earlier.interleaved || !follows;
                if follows {
                    (difference.before, difference.time_before) = (earlier.before, earlier.time_before);
                    difference.links = difference.links.min(earlier.links);
                }
                if difference.before.is_same(&difference.after)
                    && !difference.interleaved
                    && !difference.is_unknown()
                {
                    continue;
                }
            }
            by_path.insert(difference.path.clone(), difference);
        }
        self.differences = by_path.into_values().collect();
    }
}

/// A scan sees a file tool's write too, and knows less of it if it skips the file.
fn is_seen_again(earlier: &Difference, later: &Difference) -> bool {
    let size = earlier.after.content().map(|(_, size)| size).filter(|_| earlier.by == Author::FileTool);
    size.is_some() && size == later.after.identity().map(|identity| identity.size)
}

#[derive(Deserialize)]
struct FirstFormat {
    turn: EntryId,
    began: SystemTime,
    undone: bool,
    changes: BTreeMap<PathBuf, FirstPair>,
}

#[derive(Deserialize)]
struct FirstPair {
    before: Option<FirstState>,
    after: Option<FirstState>,
}

#[derive(Deserialize)]
struct FirstState {
    hash: ContentId,
    size: u64,
    /// A link has none, and its target is stored as content.
    mode: Option<u32>,
}

impl FirstFormat {
    fn upgrade(self, store: &Store) -> Record {
        let state = |old: Option<FirstState>| match old {
            None => State::Absent,
            Some(FirstState { size, .. }) if size > COPY_LIMIT => {
                State::Skipped(Reason::TooLarge, Identity::default())
            }
            Some(FirstState { hash, size, mode: Some(mode) }) => State::File { id: hash, size, mode },
            Some(FirstState { hash, mode: None, .. }) => match store.load(hash) {
                Ok(Some(target)) => State::Link(OsString::from_vec(target).into()),
                Ok(None) | Err(_) => State::Skipped(Reason::Unreadable, Identity::default()),
            },
        };
        let difference = |(path, pair): (PathBuf, FirstPair)| {
            Difference::new(path, state(pair.before), state(pair.after), u64::MAX)
        };
        Record {
            status: if self.undone { Status::Undone } else { Status::Applied },
            folders_since: Some(self.began),
            differences: self.changes.into_iter().map(difference).collect(),
            ..Record::new(self.turn, None)
        }
    }
}
