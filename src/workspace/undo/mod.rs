//! Remembering what each turn did to the files, and taking that back.
//!
//! A file tool saves through [`Checkpoints::save`], which knows what it changed. While a command or a job runs, the
//! project is scanned into a `tree` where the `watch` has heard of changes, and the `snapshot` has the content of its
//! files. What differs goes into the session's `journal`. To undo, `plan` decides what may be touched and `restore` does it.

mod checkpoints;
mod cipher;
mod content_id;
mod fault;
mod history;
mod ignored;
mod journal;
mod others;
mod pins;
mod plan;
mod preview;
mod record;
mod repository;
mod restore;
mod revert;
mod review;
mod save;
mod scan;
mod snapshot;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod turn;
mod watch;

use std::path::Path;
use std::sync::Arc;

pub use checkpoints::Checkpoints;
pub use journal::Journal;
pub use preview::Preview;
pub use revert::Restored;
pub use review::Review;
pub use save::FileWrite;
use save::Saver;

use crate::secrets::Secrets;
use crate::settings::Places;

/// The name of each folder that holds copies of the user's files.
pub const SNAPSHOTS: &str = "snapshots";

/// What must not be copied as it is.
#[derive(Clone)]
pub struct Privacy {
    /// A copy that holds one of these is encrypted.
    pub secrets: Arc<Secrets>,
    /// Whether a rule denies reading a path. It is then not copied at all.
    pub is_denied: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
}

/// Makes whole what a killed tiller left half written. Returns what the user should know.
pub fn recover_writes(places: &Places) -> Vec<String> {
    let notes = Saver::new(&places.data).recover().into_iter();
    notes.map(|note| note.unwrap_or_else(|error| error.to_string())).collect()
}
