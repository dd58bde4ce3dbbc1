//! What a provider says of its cache.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheDiagnosis {
    /// The next request names it, to be compared with this one. Kept only for a server that compares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    /// The provider's word for why this request missed, such as `tools_changed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub miss_reason: Option<String>,
}

impl CacheDiagnosis {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
