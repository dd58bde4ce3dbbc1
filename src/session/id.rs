//! How entries name each other.

use serde::{Deserialize, Serialize};

/// Rises through a log, so that ids also give the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EntryId(pub u64);
