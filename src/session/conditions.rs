//! What shapes a request, other than its setup and its history.

use serde::{Deserialize, Serialize};

use crate::settings::Policy;

/// Logged with the first request, and with each one for which they have changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub policy: Policy,
    pub window: Option<u64>,
    /// tiller stays open between turns, so it can ping then.
    pub is_interactive: bool,
    /// The body of a request whose prompt is a placeholder. It shows all that a setting, the catalog or the
    /// server adds to a body or takes out of it.
    pub frame: String,
}
